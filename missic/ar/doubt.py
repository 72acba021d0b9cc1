"""How much the estimation of the parameters adds to an interval.

Maximum likelihood understates the variance and the memory of a short series, because the fitted
regression absorbs part of both. Less memory also makes the memory look better known. So widths,
and the curvature behind them, are taken at the restricted (REML) estimate. They add the estimate's
own error by the delta method, and get Satterthwaite's degrees of freedom.
"""

import math

import numpy as np

from ..arrays import Array, Indices, U, kernel
from ..intervals import Moments
from .kernels import LARGEST_U, Sums, condition, gradients, levinson
from .model import ARModel

# The size of a numerical difference in u.
_STEP = 1e-3
# Near a unit root the restricted likelihood can rise for ever, and be almost flat.
_MOST_POINTS, _LEAST_CURVATURE, _LEAST_DF = 4, 0.5, 1.5


class Doubt:
    """The error of the estimate ``theta``.

    ``points`` holds the restricted estimate, and then its neighbour along each u that is in doubt.
    Where a few ``ratios`` set every u, they cost their degrees of freedom, and u counts as known.
    """

    def __init__(self, model: ARModel, theta: Array, ratios: int = 0) -> None:
        self.model, self.theta, k = model, theta, model.lags.start
        self.spare = model.n_obs - k - (ratios or model.order)
        # In a long series, the complete windows alone fix each u to 0.01. No width would show that.
        needed = 1e4 * math.cosh(np.abs(theta[model.lags]).max(initial=0)) ** 2
        is_known = ratios or model.layout.windows(model.order + model.difference) >= needed
        count = 0 if is_known else model.order
        free, centre = slice(k, k + count), theta.copy()
        moves = _STEP * np.vstack([0 * theta, np.eye(count, len(theta), k)])
        for _ in range(_MOST_POINTS):
            centre[free] = centre[free].clip(1 - LARGEST_U, LARGEST_U - 1)
            self.points = centre + moves
            scores, grams = gradients(model.layout.sums, self.points, True)
            # Beside a curve with no noise, rounding can leave l undefined. That says nothing of u.
            scores = np.nan_to_num(scores)
            sizes, axes = np.linalg.eigh(grams[:, :-1, :-1])
            precisions = np.maximum(sizes, 1e-12) * np.exp(-self.points[:, -1:])
            bends, turns = np.linalg.eigh((scores[0, free] - scores[1:, free]) / _STEP)
            root = turns / np.sqrt(np.maximum(np.abs(bends), _LEAST_CURVATURE))
            # The restricted likelihood is l less half the log-determinant of the slopes' precision.
            pull = np.log(precisions[0] / precisions[1:]).sum(axis=1) / (2 * _STEP)
            shortfall = (scores[0, free] + pull) @ root
            if shortfall @ shortfall < 0.01:
                break
            centre[free] += np.clip(root @ shortfall, -1, 1)
        self.points[:, -1] += math.log(inflation := model.n_obs / self.spare)
        # Square roots of covariances: that of u, in steps, and that of the slopes at each point.
        self._memory_root = root * math.sqrt(inflation) / _STEP
        self._slope_roots = axes * np.sqrt(inflation / precisions)[:, None]

    def parameters(self, covariance: Array) -> Moments:
        """Return each parameter's law. That of the last is for the log of the variance."""
        model, centre, k = self.model, self.points[0], self.model.lags.start
        spreads = np.square(model.layout.jacobian @ self._slope_roots).sum(axis=2)
        slopes = self._averaged(model.coefficients(self.points)[:, model.difference :], spreads)
        # A coefficient's error shrinks toward a unit root, so it is taken at the estimate itself.
        rows = model.to_params_jacobian(self.theta)[k:]
        rows[-1, -1] = 1
        own = (rows @ covariance * rows).sum(axis=1) * model.n_obs / self.spare
        return Moments(
            np.append(model.to_params(centre)[:-1], centre[-1] + 2 * model.layout.log_unit),
            np.append(slopes.variance, own),
            np.append(slopes.df, [self.spare] * len(own)),
        )

    def gaps(self, values: Array, columns: Array) -> Moments:
        """Return each gap's law given the observed values. ``columns`` are the design's."""
        model, k, count = self.model, self.model.lags.start, len(self.points)
        # After the points come the estimate, and the first point with slopes one error off.
        thetas = np.vstack([self.points, self.theta, self.points[[0] * k]])
        thetas[count + 1 :, :k] += self._slope_roots[0].T
        us, levels = thetas[:, model.lags].copy(), model.coefficients(thetas)
        gaps = np.isnan(values).nonzero()[0]
        fills, ratios = _smooth(values, gaps, columns, levels, us, model.difference)
        noise = np.exp(self.points[:, -1:] + 2 * model.layout.log_unit)
        _, variance, df = self._averaged(fills[:count], ratios[:count] * noise)
        return Moments(fills[count], variance + np.square(fills[count:] - fills[0]).sum(axis=0), df)

    def _averaged(self, means: Array, spreads: Array) -> Moments:
        """Average over u some laws whose means and variances are given at `points`."""
        added = np.square(self._memory_root.T @ (means[1:] - means[0])).sum(axis=0)
        change = np.square(self._memory_root.T @ (spreads[1:] / spreads[0] - 1)).sum(axis=0)
        df = np.maximum(2 / (change + 2 / self.spare), _LEAST_DF)
        return Moments(means[0], spreads[0] + added, df)


@kernel
def _smooth(
    values: Array, gaps: Indices, columns: Array, levels: Array, us: Array, difference: int
) -> tuple[Array, Array]:
    """Return the gaps' means, and their variances over sigma2, for each row of the parameters."""
    p, n = us.shape[1] + difference, len(values)
    fills, ratios = np.empty((len(us), len(gaps))), np.empty((len(us), len(gaps)))
    errors, ends, mix = np.zeros((1, n + 2 * p)), np.zeros((2, p, 1)), np.ones(1)
    # The gaps' law needs neither the products nor the spread.
    sums = Sums(errors, gaps, np.zeros((p + 1, 1, 1)), ends, ratios, n, difference, 0)
    for row in range(len(us)):
        level = np.zeros(n)
        for j in range(len(columns)):
            for t in range(n):
                level[t] += levels[row, j] * columns[j, t]
        for t in range(n):
            errors[0, U(p + t)] = 0.0 if math.isnan(values[t]) else values[t] - level[t]
        for t in range(p):
            ends[0, t, 0], ends[1, t, 0] = errors[0, p + t], errors[0, p + n - 1 - t]
        # A literal False would make numba compile it a second time.
        law = condition(sums, levinson(us[row], difference)[-1], mix, n < 0)
        for i in range(len(gaps)):
            fills[row, i], ratios[row, i] = level[gaps[i]] + law.fill[i], law.band[i, 0]
    return fills, ratios
