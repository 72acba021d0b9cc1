"""Quasi-Newton ascent on an autoregression's likelihood, whose E-step gives the exact score."""

import math

import numpy as np

from ..arrays import Array, kernel
from ..core.run import LIMIT_REACHED
from .kernels import Sums, dot, e_step

_AT_TOP, _AT_LIMIT, _STUCK = range(3)
PROBLEMS = {
    _AT_LIMIT: LIMIT_REACHED,
    _STUCK: "it did not converge: no step raised the likelihood, though its slope is not zero",
}


@kernel
def climb(
    sums: Sums, start: Array, covariance: Array, max_iter: int, tol: float
) -> tuple[list[Array], list[float], int, int]:
    """Maximise l by BFGS from ``start``, until a step is below ``tol`` standard errors.

    Only u is climbed: each E-step sets the slopes and the variance to their best values.
    ``covariance`` is a first guess at minus the inverse Hessian in u. It is improved in place.
    Returns the iterates, their values, the number of E-steps, and a key to `PROBLEMS`.
    """
    # A literal True would make numba compile e_step a second time.
    thetas, slopes, profile = [start.copy()], len(sums.columns) - 1, sums.n > 0
    _, value, score, _, noise = e_step(sums, thetas[0], profile)
    values, gradient, step = [value], score[slopes:-1], np.zeros(len(covariance))
    gain = smallest = _next_step(covariance, step, gradient, gradient)
    e_steps, stalled, ending = 1, 0, _AT_TOP if value > -math.inf else _STUCK
    while ending == _AT_TOP and gain > tol * tol and not (stalled > 3 and gain < noise):
        if e_steps >= max_iter:
            return thetas, values, e_steps, _AT_LIMIT
        trial, slope = thetas[-1].copy(), dot(step, gradient)
        for i in range(len(step)):
            trial[slopes + i] += step[i]
        _, value, score, _, trial_noise = e_step(sums, trial, profile)
        e_steps += 1
        if value >= values[-1] + 1e-4 * slope - noise:
            gain = _next_step(covariance, step, gradient, score[slopes:-1])
            smallest, stalled = (gain, 0) if gain < smallest else (smallest, stalled + 1)
            gradient, noise = score[slopes:-1], trial_noise
            thetas.append(trial)
            values.append(value)
        elif slope < 1e-3 * noise:
            return thetas, values, e_steps, _STUCK if gain > max(1e-5, 10 * noise) else _AT_TOP
        else:
            # Shrink to the top of the parabola through both values.
            shrink = 0.5 * slope / (slope + values[-1] - value)
            for i in range(len(step)):
                step[i] *= min(shrink, 0.5) if shrink > 0.1 else 0.1
    return thetas, values, e_steps, ending


@kernel
def _next_step(covariance: Array, step: Array, old_gradient: Array, gradient: Array) -> float:
    """Learn from the last step, overwrite it with the next, and return the gain it promises."""
    size, change, pushed = len(step), step.copy(), step.copy()
    for i in range(size):
        change[i] = old_gradient[i] - gradient[i]
    for i in range(size):
        pushed[i] = dot(covariance[i], change)
    curvature, spread = dot(step, change), dot(pushed, change)
    for i in range(size):
        for j in range(size):
            if curvature > 0:
                outer = (1 + spread / curvature) * step[i] * step[j]
                covariance[i, j] += (outer - step[i] * pushed[j] - pushed[i] * step[j]) / curvature
            elif spread > 0:
                # The surface is not concave here, so take longer steps to leave.
                covariance[i, j] *= 2
    longest = 1.0
    for i in range(size):
        step[i] = dot(covariance[i], gradient)
        longest = max(longest, abs(step[i]))
    gain = dot(step, gradient)
    # Parameters are of order one, and a longer step can overshoot onto a plateau. The sign
    # keeps the step uphill if rounding has cost the covariance its definiteness.
    for i in range(size):
        step[i] /= math.copysign(longest, gain)
    return abs(gain)
