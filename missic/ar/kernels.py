"""Compiled E-step and Q for a regression whose errors are a Gaussian autoregression.

``theta`` is (slopes, u_1..u_p, log sigma2). tanh(u_k) is a partial autocorrelation, so every
``theta`` is stationary. ``a`` is the lag polynomial (1, -phi_1..-phi_p). A difference is one more
partial autocorrelation, equal to 1, in front: it multiplies ``a`` by 1 - B.

The errors x have precision matrix P / sigma2, where P is banded, and x'Px = a'Da for a matrix D
of lagged products (Box and Jenkins). An E-step adds the gaps' expected share to those products.
What it returns is a series without gaps, whose likelihood is Q, so one function evaluates both.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import EPSILON, LOG_2PI, Array, Indices, U, kernel

# Below this share of the series' variance, a'Da is rounding error.
SMALLEST_VARIANCE = 1e-12
LARGEST_U = 17.0


class Sums(NamedTuple):
    """All that the likelihood needs to know of the regressors and the series."""

    # A row for each regressor, then the series. Its gaps and a margin at both ends hold zeros.
    columns: Array
    gaps: Indices
    # At [lag, i, j], the sum of column i times column j, both that much earlier and later.
    products: Array
    # At [side, t, i], column i at t steps from the start or the end.
    ends: Array
    # What the variance of values filled by an earlier E-step adds to D.
    spread: Array
    n: int
    difference: int
    # 1 if the first column is all ones, which saves looking at it; else 0.
    ones: int


class Conditional(NamedTuple):
    """The law of the gaps given the rest."""

    fill: Array
    # The covariance over sigma2 of gap i with gap i + d, at [i, d] for d below widths[i].
    band: Array
    widths: Indices
    # The columns' inner products under the observed values' precision, times sigma2.
    gram: Array
    log_det: float


@kernel
def dot(left: Array, right: Array) -> float:
    """Sum the products in order, so that every processor rounds alike."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def levinson(u: Array, difference: int) -> Array:
    """Return a table whose row k is ``a`` for the first k partial autocorrelations."""
    table = np.zeros((len(u) + difference + 1, len(u) + difference + 1))
    table[0, 0] = 1.0
    for k in range(1, len(table)):
        partial = math.tanh(u[k - 1 - difference]) if k > difference else 1.0
        for j in range(k + 1):
            table[k, j] = table[k - 1, j] - partial * table[k - 1, k - j]
    return table


@kernel
def pull_back(table: Array, gradient: Array) -> Array:
    """Turn a gradient in ``a``, in place, into one in u. Entry k is then for row k's partial."""
    for k in range(len(table) - 1, 0, -1):
        partial, total = -table[k, k], 0.0
        for j in range(1, k + 1):
            total -= gradient[j] * table[k - 1, k - j]
        for j in range(1, k // 2 + 1):
            low, high = gradient[j], gradient[k - j]
            gradient[j], gradient[k - j] = low - partial * high, high - partial * low
        gradient[k] = total * (1 - partial * partial)
    return gradient


@kernel
def _normal_equations(sums: Sums, a: Array) -> tuple[Array, Indices, Array, Array]:
    """Return P's block for the gaps as a band, its widths, P times the columns there, their gram.

    P is the Toeplitz matrix of an endless series, less a sum of p squares at either end.
    """
    columns, gaps, products, ends, _, n, _, ones = sums
    p, size, count, margin = len(a) - 1, len(columns), len(gaps), (columns.shape[1] - n) // 2
    weights, tails, gram = np.zeros(p + 1), np.zeros((2 * p, size)), np.zeros((size, size))
    for lag in range(p + 1):
        for t in range(p + 1 - lag):
            weights[lag] += a[t] * a[t + lag] * (1.0 if lag else 0.5)
        for i in range(size):
            for j in range(i, size):
                gram[i, U(j)] += weights[lag] * products[lag, i, U(j)]
    for row in range(2 * p):
        for t in range(p - row // 2):
            for i in range(size):
                tails[row, i] += a[U(row // 2 + 1 + t)] * ends[row & 1, t, i]
        for i in range(size):
            for j in range(i, size):
                gram[i, U(j)] -= tails[row, i] * tails[row, U(j)]
    band, sides = np.empty((count, p + 1)), np.empty((size, count))
    widths, stop = np.empty(count, np.int64), 0
    for j in range(size):
        pull = 0.0
        for i in range(count):
            if j >= ones or i == 0 or gaps[U(i - 1)] < p or gaps[i] + p >= n:
                pull, t = 0.0, margin + gaps[i]
                for lag in range(p + 1):
                    pull += weights[lag] * (columns[j, U(t + lag)] + columns[j, U(t - lag)])
            sides[j, i] = pull
    for i in range(count):
        place = gaps[i]
        while stop < count and gaps[U(stop)] <= place + p:
            stop += 1
        widths[i], band[i, 0] = stop - i, 2 * weights[0]
        for d in range(1, stop - i):
            band[i, U(d)] = weights[U(gaps[U(i + d)] - place)]
        for row in range(2 * p if place < p or place + p >= n else 0):
            for d in range(stop - i):
                other = gaps[i + d]
                s, t = (n - place, n - other) if row & 1 else (place + 1, other + 1)
                if row // 2 + max(s, t) <= p:
                    band[i, d] -= a[row // 2 + s] * a[row // 2 + t]
                    for j in range(0 if d else size):
                        sides[j, i] -= a[row // 2 + s] * tails[row, j]
    return band, widths, sides, gram


@kernel
def _least_squares(gram: Array, mix: Array) -> None:
    """Set ``mix`` to minus the slopes that minimise mix' gram mix. Its last entry stays 1."""
    reduced, size = gram.copy(), len(mix)
    for i in range(size - 1):
        # At a unit root, a regressor can lose all its information.
        reduced[i, i] = 1 / reduced[i, i] if reduced[i, i] > 0 else 0.0
        for j in range(i + 1, size):
            factor = reduced[i, j] * reduced[i, i]
            for k in range(j, size):
                reduced[j, U(k)] -= factor * reduced[i, U(k)]
    for i in range(size - 2, -1, -1):
        mix[i] = 0.0
        for j in range(i + 1, size):
            mix[i] -= reduced[i, j] * reduced[i, i] * mix[j]


@kernel
def condition(sums: Sums, a: Array, mix: Array, profile: bool) -> Conditional:
    """Find the law of the gaps, if the errors are ``mix`` times the columns.

    With ``profile``, ``mix`` is first set to its best value.
    """
    band, widths, sides, gram = _normal_equations(sums, a)
    size, count = sides.shape

    # Factor the band as L D L', solving forward on the way.
    log_det, running = 0.0, 1.0
    for i in range(count):
        running *= band[i, 0]
        if not 1e-100 < running < 1e100:
            log_det, running = log_det + math.log(running), 1.0
        inverse = 1 / band[i, 0]
        for d in range(1, widths[i]):
            factor, row = band[i, U(d)] * inverse, U(i + d)
            for e in range(widths[i] - d):
                band[row, e] -= factor * band[i, U(d + e)]
            band[i, U(d)] = factor
            for j in range(size):
                sides[j, row] -= factor * sides[j, i]
        band[i, 0] = inverse
    for j in range(size):
        for k in range(j + 1):
            explained = 0.0
            for i in range(count):
                explained += sides[j, i] * sides[k, i] * band[i, 0]
            gram[j, k] = gram[k, j] = gram[k, j] - explained
    if profile:
        _least_squares(gram, mix)

    # Solve backward. Takahashi's recursion turns the factor into the same band of the inverse.
    fill, factors = np.zeros(count), np.empty(len(a))
    for j in range(size):
        for i in range(count):
            fill[i] -= mix[j] * sides[j, i]
    for back in range(count):
        i = U(count - 1 - back)
        value, variance = fill[i] * band[i, 0], band[i, 0]
        for back_d in range(1, widths[i]):
            d = U(widths[i] - back_d)
            factor, row = band[i, d], i + d
            factors[d] = factor
            value -= factor * fill[row]
            covariance = -factor * band[row, 0]
            for e in range(1, back_d):
                covariance -= factors[d + U(e)] * band[row, U(e)]
                band[i, d + U(e)] -= factor * band[row, U(e)]
            band[i, d] = covariance
        for d in range(1, widths[i]):
            variance -= factors[U(d)] * band[i, U(d)]
        fill[i], band[i, 0] = value, variance
    return Conditional(fill, band, widths, gram, log_det + math.log(running))


@kernel
def _filled(sums: Sums, law: Conditional, variance: float) -> Sums:
    """Add the gaps' means to the products and the ends, and their covariance to the spread."""
    if len(sums.gaps) == 0:
        return sums
    columns, gaps, products, ends, _, n, difference, ones = sums
    fill, band, widths, _, _ = law
    p, last, margin = band.shape[1] - 1, len(columns) - 1, (columns.shape[1] - n) // 2
    products, ends = products[: p + 1].copy(), ends.copy()
    added, spread, inner = np.zeros((last + 1, p + 1)), np.zeros((p + 1, p + 1)), 0.0
    for j in range(last + 1):
        for i in range(len(gaps)):
            value, t = fill[i], margin + gaps[i]
            if j < ones and p <= gaps[i] < n - p:
                inner += 2 * value
                continue
            for lag in range(p + 1):
                added[j, lag] += value * (columns[j, U(t + lag)] + columns[j, U(t - lag)])
    for i in range(len(gaps)):
        place, value = gaps[i], fill[i]
        for d in range(widths[i]):
            apart = U(gaps[U(i + d)] - place)
            added[last, apart] += value * fill[U(i + d)]
            spread[0, apart] += variance * band[i, d]
        for d in range(widths[i] if place < p or place + p >= n else 0):
            other = gaps[i + d]
            if other < p:
                ends[0, other, last] = fill[i + d]
                spread[place + 1, other + 1] -= variance * band[i, d]
            if place + p >= n:
                ends[1, n - 1 - place, last] = value
                spread[n - other, n - place] -= variance * band[i, d]
    for lag in range(p + 1):
        added[0, lag] += inner
        for j in range(last + 1):
            products[lag, j, last] += added[j, lag]
            products[lag, last, j] += added[j, lag]
        for k in range(p - lag):
            spread[k + 1, k + lag + 1] += spread[k, k + lag]
    return Sums(columns, gaps[:0], products, ends, spread, n, difference, ones)


@kernel
def _half_gradient(sums: Sums, a: Array, mix: Array) -> Array:
    """Return Da for the errors of a series without gaps."""
    p, size = len(a) - 1, len(mix)
    half, ends = np.zeros(p + 1), np.zeros((2, p + 1))
    for t in range(p):
        ends[0, t], ends[1, t] = dot(sums.ends[0, t], mix), dot(sums.ends[1, t], mix)
    for lag in range(p + 1):
        product = 0.0
        for i in range(size):
            for j in range(size):
                product += mix[i] * mix[j] * sums.products[lag, i, j] / 2
        # Each step down a diagonal of D drops one product at either end of the series.
        for i in range(p + 1 - lag):
            j = i + lag
            half[i] += (product + sums.spread[i, j]) * a[j]
            half[j] += (product + sums.spread[i, j]) * a[i] * (lag > 0)
            product -= ends[0, i] * ends[0, j] + ends[1, i] * ends[1, j]
    return half


@kernel
def e_step(sums: Sums, theta: Array, profile: bool) -> tuple[Sums, float, Array, Array, float]:
    """Return the expected sums, l, its gradient, the columns' gram, and l's rounding error.

    With ``profile``, the slopes and the variance in ``theta`` are first set to their best values.
    """
    slopes, n_obs = len(sums.columns) - 1, sums.n - len(sums.gaps) - sums.difference
    u, mix, gradient = theta[slopes:-1], np.empty(slopes + 1), np.zeros(len(theta))
    table = levinson(u, sums.difference)
    for i in range(slopes + 1):
        mix[i] = -theta[i] if i < slopes else 1.0
    a = table[-1]
    law = condition(sums, a, mix, profile)
    for i in range(slopes + 1):
        gradient[i] = dot(law.gram[i], mix)
    squares = dot(mix, gradient)
    for i in range(len(a)):
        for j in range(i, len(a)):
            squares += a[i] * a[j] * sums.spread[i, j] * (1 + (j > i))
    # For a series with no noise, rounding could make this negative and l as large as it likes.
    squares = max(squares, 0.0)
    if profile:
        theta[-1] = math.log(max(squares / n_obs, SMALLEST_VARIANCE))
    variance = math.exp(theta[-1])
    loglik = -(law.log_det + n_obs * (LOG_2PI + theta[-1]) + squares / variance) / 2
    # By Fisher's identity, the gradient of l is that of Q.
    expected = _filled(sums, law, variance)
    by_u = pull_back(table, _half_gradient(expected, a, mix))
    for i in range(slopes):
        theta[i], gradient[i] = -mix[i], gradient[i] / variance
    for k in range(len(u)):
        row = k + 1 + sums.difference
        loglik -= (k + 1) * math.log(math.cosh(u[k])) if abs(u[k]) < LARGEST_U else math.nan
        gradient[slopes + k] = (k + 1) * table[row, row] - by_u[row] / variance
    gradient[-1] = (squares / variance - n_obs) / 2
    loglik = loglik if math.isfinite(loglik) else -math.inf
    return expected, loglik, gradient, law.gram, rounding(dot(a, a) / variance, sums.n)


@kernel
def rounding(cancellation: float, n: int) -> float:
    """Estimate l's rounding error, given how much larger the terms of a'Da are than their sum."""
    return EPSILON * n * (4 + math.sqrt(n) / 8) * (4 + cancellation)


@kernel
def gradients(sums: Sums, points: Array, profile: bool) -> tuple[Array, Array]:
    """Run `e_step` at each row of ``points``, and return the gradients and the grams."""
    size = len(sums.columns)
    result, grams = np.empty(points.shape), np.empty((len(points), size * size))
    for i in range(len(points)):
        _, loglik, gradient, gram, _ = e_step(sums, points[i], profile)
        for j in range(len(gradient)):
            result[i, j] = gradient[j] if loglik > -math.inf else math.nan
        for j in range(size * size):
            grams[i, j] = gram[j // size, j % size]
    return result, grams.reshape(len(points), size, size)
