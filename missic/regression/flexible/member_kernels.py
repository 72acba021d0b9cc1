"""The other half of the law's Gibbs sampler: the parameters, given complete rows and classes."""

import math

import numpy as np
from numpy.random import Generator

from ...arrays import Array, Indices, U, kernel
from .row_kernels import Member, draw_normal

# The priors on offer, as imaginary rows that follow the regression of all classes together.
# They run from "each class has its own" to "all share one".
INTERCEPT_ROWS, SLOPE_ROWS = (0.1, 0.5, 1.0, 1000.0), (0.5, 5.0, 100.0, 1000.0)
PRIORS = len(SLOPE_ROWS)
# Likewise for the residual variance, with the share of the pooled one that those rows have.
VARIANCE_PRIORS = ((2.0, 0.2), (20.0, 0.6))
# Without these, tied values or collinear columns would have no variance left.
RIDGE, VARIANCE_FLOOR = 0.3, 0.002
# Shapes of the gamma priors on the odds. The smaller one lets a class hold a single level.
PAIR_PRIOR, CLASS_PRIOR = 2.0, 1.0


@kernel
def draw_member(
    rows: Array, classes: Indices, starts: Indices, odds: Array, rng: Generator
) -> Member:
    """Draw the parameters. The last draw's ``odds`` become the new ones, in place."""
    categories, first = len(starts) - 1, starts[-1]
    numbers, size = rows.shape[1] - categories, len(odds) - first
    features, causes = first + numbers, np.empty((categories + 1, len(rows)), np.int64)
    for j in range(categories + 1):
        for r in range(len(rows)):
            causes[j, r] = rows[r, j - 1] if j else first + classes[r]
        if j:
            draw_odds(causes[: j + 1], starts[j - 1], starts[j], odds, rng)
    sums = np.zeros((features, features, size))
    _add_products(rows, classes, categories, sums)
    root, counts = _draw_pooled(sums, first, len(rows), rng), sums[0, 0]
    roots, heights, slopes = _posterior_roots(sums, root), np.empty(size), np.empty(features)
    whitener, precision = np.zeros((features, numbers * size)), np.zeros((numbers, numbers, size))
    for k in range(size):
        heights[k] = math.log(rng.standard_gamma(counts[k] + 1))
    for j in range(numbers):
        spare = rng.chisquare(max(len(rows) - first - j + categories, 2))
        prior, scales = _draw_scales(roots, root, counts, first + j, spare, rng)
        for k in range(size):
            slopes[first + j], heights[k] = scales[k], heights[k] + math.log(scales[k])
            draw_normal(roots, prior * size + k, first + j, slopes, rng)
            for feature in range(first + j + 1):
                whitener[feature, j * size + k] = slopes[feature]
            for a in range(j + 1):
                for b in range(a + 1):
                    precision[a, b, k] += slopes[first + a] * slopes[first + b]
    return Member(heights, whitener, precision, odds)


@kernel
def _add_products(rows: Array, classes: Indices, categories: int, sums: Array) -> None:
    """Add each row's products of features to its class's lower triangle."""
    where, what = np.zeros(rows.shape[1] + 1, np.uint64), np.ones(rows.shape[1] + 1)
    for r in range(len(rows)):
        for j in range(rows.shape[1]):
            where[j + 1] = rows[r, j] if j < categories else len(sums) - rows.shape[1] + j
            what[j + 1] = 1.0 if j < categories else rows[r, j]
        k = U(classes[r])
        for a in range(len(where)):
            feature, value = where[a], what[a]
            for b in range(a + 1):
                sums[feature, where[b], k] += value * what[b]


@kernel
def _factorise(matrices: Array) -> None:
    """Overwrite the lower triangle of each matrix with its Cholesky factor."""
    for i in range(len(matrices)):
        for j in range(i + 1):
            for before in range(j):
                for k in range(matrices.shape[2]):
                    matrices[i, j, k] -= matrices[i, before, k] * matrices[j, before, k]
            for k in range(matrices.shape[2]):
                entry = matrices[i, j, k]
                matrices[i, j, k] = entry / matrices[j, j, k] if j < i else max(entry, 1e-12) ** 0.5


@kernel
def _draw_pooled(sums: Array, first: int, n: int, rng: Generator) -> Array:
    """Draw the regressions of all classes together, as the root of one row's products."""
    root = np.zeros((len(sums), len(sums), 1))
    for a in range(len(sums)):
        for b in range(a + 1):
            root[a, b, 0] = (sums[a, b].sum() + RIDGE * (a == b)) / n
    _factorise(root)
    for b in range(len(sums)):
        for number in range(max(first, b + 1), len(sums)):
            error = rng.standard_normal() / math.sqrt(n)
            for a in range(number, len(sums)):
                root[a, b, 0] += root[a, number, 0] * error
    return root[:, :, 0]


@kernel
def _posterior_roots(sums: Array, root: Array) -> Array:
    """Add each prior's imaginary rows to each class's products, and factorise them all."""
    size = sums.shape[2]
    roots = np.zeros((len(sums), len(sums), PRIORS * size))
    for a in range(len(sums)):
        for b in range(a + 1):
            spread = 0.0
            for c in range(1, b + 1):
                spread += root[a, c] * root[b, c]
            for prior in range(PRIORS):
                imagined = INTERCEPT_ROWS[prior] * root[a, 0] * root[b, 0]
                imagined += SLOPE_ROWS[prior] * spread
                for k in range(size):
                    roots[a, b, prior * size + k] = imagined + sums[a, b, k]
    _factorise(roots)
    return roots


@kernel
def _draw_scales(
    roots: Array, root: Array, counts: Array, feature: int, spare: float, rng: Generator
) -> tuple[int, Array]:
    """Draw one number's priors by their evidence, then its inverse residual scale in each class."""
    size, best, chosen = len(counts), -math.inf, (0, 0.0, 0.0)
    squares, unit = np.empty((PRIORS, size)), root[feature, feature] ** 2
    for prior in range(PRIORS):
        occam = 0.0
        for k in range(size):
            at = prior * size + k
            for f in range(feature):
                imagined = SLOPE_ROWS[prior] if f else INTERCEPT_ROWS[prior]
                occam += math.log((roots[f, f, at] / root[f, f]) ** 2 / imagined)
            floor = (VARIANCE_FLOOR * counts[k] - SLOPE_ROWS[prior]) * unit
            squares[prior, k] = roots[feature, feature, at] ** 2 + floor
        for rows, share in VARIANCE_PRIORS:
            # Gumbel noise turns the greatest log evidence into a draw.
            added = rows * share * squares[prior].sum() / spare
            evidence = -math.log(rng.standard_exponential()) - occam / 2
            for k in range(size):
                evidence += math.lgamma((rows + counts[k]) / 2) - math.lgamma(rows / 2)
                evidence += rows * math.log(added) / 2
                evidence -= (rows + counts[k]) * math.log(added + squares[prior, k]) / 2
            if evidence > best:
                best, chosen = evidence, (prior, rows, added)
    (prior, rows, added), scales = chosen, np.empty(size)
    for k in range(size):
        scales[k] = math.sqrt(rng.chisquare(rows + counts[k]) / (added + squares[prior, k]))
    return prior, scales


@kernel
def draw_odds(causes: Indices, first: int, stop: int, odds: Array, rng: Generator) -> None:
    """Redraw the logistic regression of the last of ``causes`` on the others, the class first.

    Its levels run from ``first`` to ``stop``. Once each row's odds are scaled by an exponential
    variable, the posterior of every factor is a gamma.
    """
    last, n = len(causes) - 1, causes.shape[1]
    rates = np.ones((stop - first, n))
    for row in range(n):
        total = 0.0
        for level in range(first, stop):
            for i in range(last):
                rates[level - first, row] *= odds[causes[i, row], level]
            total += rates[level - first, row]
        rates[:, row] *= rng.standard_exponential() / total
    for level in range(first, stop):
        for i in range(last):
            prior = PAIR_PRIOR if i else CLASS_PRIOR
            counts, change = np.zeros(len(odds)), np.zeros(len(odds))
            for row in range(n):
                counts[causes[i, row]] += causes[last, row] == level
                change[causes[i, row]] += rates[level - first, row]
            for cause in range(len(change)):
                if change[cause]:
                    rate = change[cause] + prior * odds[cause, level]
                    change[cause] = rng.standard_gamma(prior + counts[cause]) / rate
                    odds[cause, level] *= change[cause]
            for row in range(n):
                rates[level - first, row] *= change[causes[i, row]]
