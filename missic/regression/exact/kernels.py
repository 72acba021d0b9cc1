"""Compiled steps for a chain of normal regressions with gaps.

A row w holds a constant, every covariate column, and the response. Each incomplete covariate, and
the response, is regressed on other columns, so the log-density of a row is -w' Omega w / 2, and
the statistics are S, the sum of w w'. ``theta`` lists each equation's coefficients, then its log
variance. For each of its entries, ``targets`` gives the equation's column, and ``columns`` its own,
or -1 for a variance.

A missing value u moves w along its own column, and along any product that it enters: each moves by
its slope times u. Rows whose gaps move the same columns with the same slopes form a group.
"""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import LOG_2PI, Array, Indices, inlined, kernel

# The rows of the scratch space ``work``.
PULL, SHIFT = 0, 1
Layout = tuple[Indices, Indices]
"""``targets`` and ``columns``."""


class Groups(NamedTuple):
    """Group g has ``rows[bounds[g]:bounds[g + 1]]``, which stand for ``sizes[g]`` rows of data.

    ``starts`` cuts up the last three in the same way. They give each column that moves, the place
    among those of the gap that moves it, and its slope.
    """

    rows: Array
    bounds: Indices
    sizes: Indices
    starts: Indices
    moved: Indices
    owners: Indices
    slopes: Array


@kernel
def _sweep(matrix: Array, size: int, k: int) -> float:
    """Sweep the leading block on entry k, and return the pivot. Sweeping all inverts it."""
    pivot, matrix[k, k] = matrix[k, k], 1.0
    for j in range(size):
        matrix[k, j] /= pivot
    for i in range(size):
        if i != k:
            factor, matrix[i, k] = matrix[i, k], 0.0
            for j in range(size):
                matrix[i, j] -= factor * matrix[k, j]
    return pivot


@kernel
def m_step(layout: Layout, products: Array) -> Array:
    """Fit each equation by least squares."""
    targets, columns = layout
    theta, first = np.empty(len(columns)), 0
    for last in range(len(columns)):
        if columns[last] >= 0:
            continue
        # After the response's equation comes the chain, in which each extends the one before.
        if first == 0 or targets[first - 1] == targets[0]:
            swept, done = products.copy(), 0
        for column in columns[first + done : last]:
            _sweep(swept, len(swept), column)
        for j in range(first, last):
            theta[j] = swept[columns[j], targets[last]]
        theta[last] = math.log(swept[targets[last], targets[last]] / products[0, 0])
        done, first = last - first, last + 1
    return theta


@kernel
def precision(layout: Layout, theta: Array, size: int) -> Array:
    """Return Omega. Its first entry takes in the density's constant, since w starts with 1."""
    (targets, columns), omega, residual = layout, np.zeros((size, size)), np.zeros(size)
    for j in range(len(theta)):
        if columns[j] >= 0:
            residual[columns[j]] = -theta[j]
            continue
        residual[targets[j]], inverse = 1.0, math.exp(-theta[j])
        for a in range(size):
            for b in range(size):
                omega[a, b] += inverse * residual[a] * residual[b]
        omega[0, 0] += LOG_2PI + theta[j]
        residual[:] = 0.0
    return omega


@inlined
def _covariance(groups: Groups, g: int, omega: Array, spread: Array) -> tuple[Indices, float]:
    """Return the columns that a group's gaps move, and their entropy. Put their C in ``spread``."""
    own = slice(groups.starts[g], groups.starts[g + 1])
    moved, owner, slope = groups.moved[own], groups.owners[own], groups.slopes[own]
    count, entropy = len(moved), 0.0
    # A gap's own column comes before its products, and gathers their precision.
    for k in range(count):
        for m in range(count):
            spread[k, m] = 0.0
            spread[owner[k], owner[m]] += slope[k] * slope[m] * omega[moved[k], moved[m]]
    for k in range(count):
        if owner[k] == k:
            entropy += (LOG_2PI + 1 - math.log(_sweep(spread, count, k))) / 2
    for k in range(count):
        for m in range(count):
            spread[k, m] = slope[k] * slope[m] * spread[owner[k], owner[m]]
    return moved, entropy


@inlined
def _dot(left: Array, i: int, right: Array, j: int, count: int) -> float:
    """Multiply the starts of two rows. At this size a call to BLAS would cost more."""
    total = 0.0
    for a in range(count):
        total += left[i, a] * right[j, a]
    return total


@inlined
def _shift(rows: Array, r: int, moved: Indices, omega: Array, spread: Array, work: Array) -> None:
    """Put in ``work[SHIFT]`` the way from row r to its conditional mean, -C Omega w."""
    for k, column in enumerate(moved):
        work[PULL, k] = _dot(omega, column, rows, r, len(omega))
    for k in range(len(moved)):
        work[SHIFT, k] = -_dot(spread, k, work, PULL, len(moved))


@inlined
def _add(matrix: Array, moved: Indices, spread: Array, weight: float) -> None:
    """Add a multiple of C to the rows and columns that move."""
    for k, column in enumerate(moved):
        for m, other in enumerate(moved):
            matrix[column, other] += weight * spread[k, m]


@kernel
def e_step(groups: Groups, base: Array, layout: Layout, theta: Array) -> tuple[Array, float]:
    """Return E[S] and l = Q + entropy. ``base`` is S with every gap at its placeholder."""
    rows, omega, entropy = groups.rows, precision(layout, theta, len(base)), 0.0
    spread, work, half = np.empty_like(base), np.empty_like(base), np.zeros_like(base)
    for g, size in enumerate(groups.sizes):
        moved, each = _covariance(groups, g, omega, spread)
        entropy += size * each
        for r in range(groups.bounds[g], groups.bounds[g + 1]):
            _shift(rows, r, moved, omega, spread, work)
            for k in range(len(moved)):
                column, shift = moved[k], work[SHIFT, k]
                for a in range(len(base)):
                    half[column, a] += shift * rows[r, a]
                for m in range(len(moved)):
                    half[column, moved[m]] += shift * work[SHIFT, m] / 2
        _add(half, moved, spread, size / 2)
    products = base + (half + half.T)
    loglik = entropy - (omega * products).sum() / 2
    return products, loglik if math.isfinite(loglik) else -math.inf


@kernel
def fill(groups: Groups, omega: Array) -> tuple[Array, Array]:
    """Return the rows' conditional means, and each group's conditional variances."""
    rows, spread, work = groups.rows, np.empty_like(omega), np.empty_like(omega)
    means, variances = rows.copy(), np.zeros((len(groups.sizes), len(omega)))
    for g in range(len(groups.sizes)):
        moved, _ = _covariance(groups, g, omega, spread)
        for r in range(groups.bounds[g], groups.bounds[g + 1]):
            _shift(rows, r, moved, omega, spread, work)
            for k, column in enumerate(moved):
                means[r, column] += work[SHIFT, k]
                variances[g, column] = spread[k, k]
    return means, variances


@kernel
def score_moments(groups: Groups, means: Array, omega: Array, pairs: Indices) -> Array:
    """For each pair (b, d), sum C[b, d] (m m' + C / 2) over rows with mean m and covariance C.

    That fixes the covariance of any two quadratic forms in w.
    """
    spread, moment, width = np.empty_like(omega), np.empty_like(omega), len(omega)
    result, entries = np.zeros((len(pairs), width * width)), moment.reshape(width * width)
    places = np.full((width, width), -1)
    for place in range(len(pairs)):
        places[pairs[place, 0], pairs[place, 1]] = place
    for g, size in enumerate(groups.sizes):
        moved, _ = _covariance(groups, g, omega, spread)
        entries[:] = 0.0
        for r in range(groups.bounds[g], groups.bounds[g + 1]):
            for a in range(width):
                for c in range(width):
                    moment[a, c] += means[r, a] * means[r, c]
        _add(moment, moved, spread, size / 2)
        for k, column in enumerate(moved):
            for m, other in enumerate(moved):
                place, weight = places[column, other], spread[k, m]
                for entry in range(len(entries) if place >= 0 else 0):
                    result[place, entry] += weight * entries[entry]
    return result.reshape(len(pairs), width, width)
