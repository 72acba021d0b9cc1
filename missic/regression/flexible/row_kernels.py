"""One half of the law's Gibbs sampler: the classes and gaps, given the parameters.

A row's *features* are a constant, an indicator of each level, and its numbers. The levels of
category ``j`` are the features from ``starts[j]`` to ``starts[j + 1]``. A row is stored as the
feature index of each of its levels, then its numbers. The class is the last axis of every array,
so that the innermost loops run on vector instructions.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...arrays import Array, Indices, Mask, U, inlined, kernel


class Member(NamedTuple):
    """One draw of the mixture's parameters."""

    heights: Array
    """By class: the log of its share times its normal density's constant."""
    whitener: Array
    """By feature, number and class: maps the features to independent standard residuals."""
    precision: Array
    """Of the numbers given the categories: a lower triangle for each class."""
    odds: Array
    """How a level, or in the last rows a class, multiplies the odds of each column's level."""


@inlined
def draw_normal(roots: Array, k: int, last: int, out: Array, rng: Generator) -> None:
    """Given ``out[last]``, draw the entries before it, whose precision has root ``k``."""
    for i in range(last - 1, -1, -1):
        total = rng.standard_normal()
        for j in range(i + 1, last + 1):
            total -= roots[j, i, k] * out[j]
        out[i] = total / roots[i, i, k]


@inlined
def _choose(logs: Array, factors: Array, count: int, rng: Generator) -> tuple[int, float]:
    """Draw a position with the weights ``factors * exp(logs)``, and give the log of their sum."""
    top, total, position = -np.inf, 0.0, 0
    for i in range(count):
        top = max(top, logs[i])
    for i in range(count):
        logs[i] = total = total + factors[i] * np.exp(logs[i] - top)
    target = total * rng.random()
    for i in range(count - 1):
        position += logs[i] < target
    return position, top + np.log(total)


@inlined
def _weigh_levels(row: Array, starts: Indices, odds: Array, weights: Array, chances: Array) -> None:
    """Multiply in each class's chance of the row's levels."""
    weights[:] = 1.0
    for j in range(len(starts) - 1):
        own = int(row[j])
        for k in range(len(chances)):
            total = 0.0
            for level in range(U(starts[j]), U(starts[j + 1])):
                total += weights[level] * odds[U(len(weights) + k), level]
            chances[k] *= weights[own] * odds[len(weights) + k, own] / total
        for level in range(len(weights)):
            weights[level] *= odds[own, level]


@inlined
def _find_residuals(rows: Array, r: int, categories: int, whitener: Array, out: Array) -> None:
    """Find row r's standard residuals, by number and class."""
    numbers = rows.shape[1] - categories
    for i in range(len(out)):
        out[i] = whitener[0, i]
    for j in range(categories):
        level = U(rows[r, j])
        for i in range(len(out)):
            out[i] += whitener[level, i]
    for j in range(numbers):
        value, feature = rows[r, categories + j], U(len(whitener) - numbers + j)
        for i in range(U(j * (len(out) // numbers)), U(len(out))):
            out[i] += value * whitener[feature, i]


@inlined
def _integrate_gaps(
    residuals: Array, absent: Indices, lost: int, k: int, member: Member, block: Array
) -> tuple[float, float]:
    """Factorise class k's squared residuals, a quadratic form in the missing numbers and 1.

    Return their least sum, and the volume that the missing numbers span.
    """
    heights, whitener, precision, _ = member
    size, numbers, squares, volume = len(heights), len(precision), 0.0, 1.0
    for i in range(numbers):
        squares += residuals[U(i * size + k)] ** 2
    for a in range(lost):
        feature, pull = U(len(whitener) - numbers + absent[a]), 0.0
        for i in range(absent[a], numbers):
            pull += residuals[U(i * size + k)] * whitener[feature, U(i * size + k)]
        for b in range(a + 1):
            entry = precision[U(absent[a]), U(absent[b]), k]
            for c in range(b):
                entry -= block[a, c, k] * block[b, c, k]
            block[a, b, k] = entry / block[b, b, k] if b < a else np.sqrt(max(entry, 1e-12))
        for b in range(a):
            pull -= block[a, b, k] * block[lost, b, k]
        block[lost, a, k] = pull = pull / block[a, a, k]
        squares, volume = squares - pull * pull, volume / block[a, a, k]
    return squares, volume


@kernel
def draw_rows(
    rows: Array, gaps: Mask, starts: Indices, member: Member, sweeps: int, rng: Generator
) -> tuple[Indices, Array]:
    """Redraw the gaps in place. Return each row's class, and the log density of what it shows.

    The class and one missing category are drawn together, with the missing numbers integrated
    out, which is exact. A row that lacks several categories visits each ``sweeps`` times.
    """
    categories, numbers, size = len(starts) - 1, len(member.precision), len(member.heights)
    block, drawn = np.empty((numbers + 1, numbers + 1, size)), np.empty(numbers + 1)
    logs, factors = np.empty(starts[-1] * size), np.empty(starts[-1] * size)
    residuals, weights = np.empty(numbers * size), np.empty(starts[-1])
    absent, unknown = np.zeros(numbers + 1, np.int64), np.zeros(categories + 1, np.int64)
    classes, densities = np.zeros(len(rows), np.int64), np.empty(len(rows))
    for r in range(len(rows)):
        lost = unseen = chosen = 0
        for j in range(rows.shape[1]):
            if gaps[r, j] and j < categories:
                unknown[unseen], unseen = j, unseen + 1
            elif gaps[r, j]:
                absent[lost], lost, rows[r, j] = j - categories, lost + 1, 0.0
        for visit in range(unseen * sweeps if unseen > 1 else 1):
            free = unknown[visit % max(unseen, 1)]
            options = starts[free + 1] - starts[free] if unseen else 1
            for option in range(options):
                if unseen:
                    rows[r, free] = starts[free] + option
                _find_residuals(rows, r, categories, member.whitener, residuals)
                for k in range(size):
                    squares, volume = _integrate_gaps(residuals, absent, lost, k, member, block)
                    at = U(option * size + k)
                    logs[at], factors[at] = member.heights[k] - squares / 2, volume
                if categories:
                    chances = factors[option * size : (option + 1) * size]
                    _weigh_levels(rows[r], starts, member.odds, weights, chances)
            chosen, densities[r] = _choose(logs, factors, options * size, rng)
            if unseen:
                rows[r, free] = starts[free] + chosen // size
        classes[r], drawn[lost] = chosen % size, 1.0
        if unseen and lost:
            _find_residuals(rows, r, categories, member.whitener, residuals)
            _integrate_gaps(residuals, absent, lost, classes[r], member, block)
        draw_normal(block, classes[r], lost, drawn, rng)
        for a in range(lost):
            rows[r, categories + absent[a]] = drawn[a]
    return classes, densities
