"""The information matrices, the rate of EM, and the trace that links them."""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from ..arrays import Array

# A fraction of missing information this close to 1 is within the error of numerical derivatives.
SINGULAR = 1e-6
_SEM_ITERATIONS = 10_000
_SEM_TOLERANCE = 1e-8


class Information:
    """The complete-data information I_oc and its missing part I_m = I_oc - I_o.

    Attributes
    ----------
    fractions : array
        The eigenvalues of DM in rising order: the fractions of missing information.
    is_definite : bool
        Whether I_o is positive definite. If not, the trace and the covariance are NaN.
    trace : float
        tr(I_oc I_o^-1).
    """

    def __init__(self, complete: Array, missing: Array) -> None:
        self.complete, self.missing = (complete + complete.T) / 2, (missing + missing.T) / 2
        failed: int = not math.isfinite(self.complete.sum() + self.missing.sum())
        if not failed:
            self.fractions, self._axes, failed = lapack.dsygvd(self.missing, self.complete)
        if failed:
            self.fractions, self._axes = np.full(len(complete), np.nan), complete * np.nan
        self.is_definite = bool(self.fractions[-1] < 1 - SINGULAR)
        self._kept = 1 - self.fractions if self.is_definite else self.fractions * np.nan
        self.trace = float((1 / self._kept).sum())

    @property
    def covariance(self) -> Array:
        """The inverse of I_o."""
        return (self._axes / self._kept) @ self._axes.T

    @property
    def rate_matrix(self) -> Array:
        """DM = I_oc^-1 I_m."""
        return self._axes @ self._axes.T @ self.missing


def jacobian(function: Callable[[Array], Array | float], point: Array, steps: Array) -> Array:
    """Differentiate by central differences, with outputs in rows and inputs in columns."""
    above, below = point + np.diag(steps), point - np.diag(steps)
    changes = np.array([function(row) for row in above]) - [function(row) for row in below]
    return np.asarray(changes.T / (above - below).diagonal())


def curvature_scale(q: Callable[[Array], float], point: Array, axis: Array) -> tuple[float, bool]:
    """Return how far along an axis ``q`` falls by a half, and whether it bends before it ends."""
    centre, step, wall = q(point), 1e-3 * (float(abs(point @ axis)) or 1.0), math.inf
    for _ in range(60):
        bend = abs(q(point + step * axis) + q(point - step * axis) - 2 * centre)
        if not math.isfinite(bend):
            wall, step = step, step / 10
        elif bend > 0.1 and step > 1e-14 * abs(point @ axis):
            step /= 10
        elif bend > 1e-4:
            return step / math.sqrt(bend), True
        elif 10 * step >= 0.99 * wall:
            break
        else:
            step *= 10
    return step, False


def supplemented_em(em_map: Callable[[Array], Array], estimate: Array, scale: Array) -> Array:
    """Estimate DM by the SEM algorithm of Meng and Rubin (1991).

    EM is run from a point near the estimate. At each iterate, each coordinate in turn replaces
    its value in the estimate, and one EM step from there gives a column of difference ratios.
    A column is final once it stops changing.
    """
    # In units of ``scale``, with a row for each coordinate that is replaced.
    ratios, change = np.full((len(scale), len(scale)), np.inf), np.full(len(scale), np.inf)
    fixed_point, iterate = em_map(estimate), estimate + scale / 10
    for _ in range(_SEM_ITERATIONS):
        # A coordinate with no missing information lands on the estimate at once and gives 0 / 0.
        offsets = np.maximum(np.abs(iterate - estimate), 1e-5 * scale)
        points = estimate + np.diag(np.copysign(offsets, iterate - estimate))
        for k in np.flatnonzero(~(change < _SEM_TOLERANCE)):
            found = (em_map(points[k]) - fixed_point) / (points[k] - estimate)[k] * scale[k] / scale
            change[k], ratios[k] = np.abs(found - ratios[k]).max(), found
        if not (change >= _SEM_TOLERANCE).any():
            break
        iterate = em_map(iterate)
    return np.where(change < _SEM_TOLERANCE, ratios.T * scale[:, None] / scale, np.nan)
