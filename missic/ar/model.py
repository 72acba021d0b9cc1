"""The autoregression as an EM model."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..core.information import Information
from ..core.model import StandardisedModel
from ..core.run import Options, Run
from . import kernels
from .layout import Layout
from .newton import PROBLEMS, climb


class Expected(NamedTuple):
    """The expected sums, and the parameters that they were taken at."""

    sums: kernels.Sums
    u: Array


class ARModel(StandardisedModel):
    """A regression with Gaussian AR(order) errors. `kernels` describes its ``theta``."""

    def __init__(self, layout: Layout, order: int) -> None:
        self.layout, self.order, self.difference = layout, order, layout.sums.difference
        self.n, self.n_obs = layout.sums.n - self.difference, layout.n_obs - self.difference
        self.lags, self.n_params = slice(len(layout.names), -1), len(layout.names) + order + 1
        # A guess at the covariance of u, for the next climb to use and improve.
        self.guess: Array | None = None

    @cached_property
    def param_names(self) -> list[str]:
        return [*self.layout.names, *(f"ar.L{lag + 1}" for lag in range(self.order)), "sigma2"]

    def e_step_and_loglik(self, theta: Array) -> tuple[Expected, float]:
        sums, loglik, *_ = kernels.e_step(self.layout.sums, theta, False)
        return Expected(sums, theta[self.lags]), loglik - self.n_obs * self.layout.log_unit

    def m_step(self, stats: Expected, tol: float = 1e-10) -> Array:
        # The first values' stationary law leaves no closed form, so Q is climbed numerically.
        start = self.padded(stats.u[: self.order])
        return climb(stats.sums, start, self._rough_covariance(start), 1000, tol)[0][-1]

    def q(self, theta: Array, stats: Expected) -> float:
        return kernels.e_step(stats.sums, theta, False)[1] - self.n * self.layout.log_unit

    def max_q(self, stats: Expected) -> float:
        # Near the top, the error in the value is the square of that in the place.
        return self.q(self.m_step(stats, 1e-4), stats)

    def find_information(self, theta: Array, stats: Expected) -> Information:
        # The gradient is exact, so one short step will do unless rounding would swamp it.
        is_tame = self._cancellation(theta) < 100 and self.n < 10 * self.n_obs
        moves = np.eye(len(theta)) * (5e-7 if is_tame else 3e-5)
        above, below = theta + moves, theta[None] if is_tame else theta - moves
        points, steps = np.vstack([above, below]), (above - below).diagonal()[:, None]
        slopes = np.array(
            [kernels.gradients(of, points, False)[0] for of in (stats.sums, self.layout.sums)]
        )
        complete, observed = (slopes[:, len(theta) :] - slopes[:, : len(theta)]) / steps
        return Information(complete, complete - observed)

    def fast_climb(self, start: Array, options: Options) -> Run:
        """Maximise the likelihood over u, with the slopes and the variance profiled out."""
        sums, most = self.layout.sums, int(options.max_iter)
        guess = self._rough_covariance(start) if self.guess is None else self.guess
        # A Newton step is the whole distance to the top; an EM step can be a hundredth of it.
        thetas, values, steps, end = climb(sums, start, guess, most, 100 * options.tol)
        shift = self.n_obs * self.layout.log_unit
        return Run(thetas, [value - shift for value in values], steps, PROBLEMS.get(end))

    def has_collapsed(self, run: Run) -> bool:
        # The kernels put a floor under the variance.
        return False

    def rounding_error(self, theta: Array, loglik: float) -> float:
        own = kernels.rounding(self._cancellation(theta), self.n)
        return super().rounding_error(theta, loglik) + own

    def padded(self, u: Array) -> Array:
        """Return a ``theta`` that is zero but for its first partial autocorrelations."""
        theta = np.zeros(self.n_params)
        theta[self.lags][: len(u)] = u
        return theta

    def levinson(self, theta: Array) -> Array:
        """Return the lag polynomials up to this order, the difference included."""
        return kernels.levinson(theta[self.lags], self.difference)

    def coefficients(self, theta: Array) -> Array:
        """Return every term's coefficient, in the series' own unit, for one ``theta`` or many."""
        matrix = self.layout.coefficient_map
        return theta[..., : self.lags.start] @ matrix[:, :-1].T + matrix[:, -1]

    def own_table(self, theta: Array) -> Array:
        """Return the lag polynomials up to this order, without the difference."""
        # Behind a difference, Levinson's recursion turns the sign of each partial autocorrelation.
        return kernels.levinson(theta[self.lags] * (-1) ** self.difference, 0)

    def to_params(self, theta: Array) -> Array:
        slopes, lags = self.coefficients(theta)[self.difference :], -self.own_table(theta)[-1, 1:]
        return np.concatenate([slopes, lags, [math.exp(theta[-1] + 2 * self.layout.log_unit)]])

    def to_params_jacobian(self, theta: Array) -> Array:
        sign, result = (-1) ** self.difference, np.zeros((len(theta), len(theta)))
        table = self.own_table(theta)
        for row, along in zip(result[self.lags], np.eye(self.order + 1)[1:], strict=True):
            row[self.lags] = kernels.pull_back(table, -sign * along)[1:]
        result[: self.lags.start, : self.lags.start] = self.layout.jacobian
        result[-1, -1] = math.exp(theta[-1] + 2 * self.layout.log_unit)
        return result

    def to_theta(self, params: Array) -> Array:
        if not params[-1] > 0:
            raise ValueError(f"sigma2 must be positive, not {params[-1]}.")
        excess = (params - self.to_params(np.zeros(len(params))))[: self.lags.start]
        u = unconstrained(params[self.lags]) * (-1) ** self.difference
        log_variance = math.log(params[-1]) - 2 * self.layout.log_unit
        return np.r_[np.linalg.solve(self.layout.jacobian, excess), u, log_variance]

    def _cancellation(self, theta: Array) -> float:
        return float(np.square(self.levinson(theta)[-1]).sum()) * math.exp(-theta[-1])

    def _rough_covariance(self, theta: Array) -> Array:
        return np.diag(1 / (1 + self.n / np.cosh(theta[self.lags]) ** 2))


def unconstrained(coefficients: Array) -> Array:
    """Find u by Levinson's recursion, run backward; refuse coefficients that are not stationary."""
    partials = np.array(coefficients, dtype=float)
    for k in range(len(partials) - 1, -1, -1):
        if not abs(partials[k]) < 1:
            raise ValueError(
                f"The AR coefficients {np.asarray(coefficients).tolist()} are not stationary."
            )
        partials[:k] = (partials[:k] + partials[k] * partials[:k][::-1]) / (1 - partials[k] ** 2)
    # NumPy's arctanh rounds differently on different processors.
    return np.array([math.atanh(partial) for partial in partials])
