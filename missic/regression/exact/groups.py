"""Rows grouped by their gaps, so that a candidate's exact likelihood has a cost free of n."""

import numpy as np

from ...arrays import Array, Indices, Mask
from ...inputs.formulas import Expression
from ..design import RegressionDesign, product
from .kernels import Groups

Gaps = dict[Expression, Mask]
KNOWN, STUCK = 0, -1


class Grouping:
    """The ``groups`` of those rows of a standardised matrix that have gaps, and their ``places``.

    ``is_stuck`` marks the columns that cannot follow some row's gaps: they are not linear in them,
    or those gaps are in columns that have no ``law``.
    """

    def __init__(self, design: RegressionDesign, matrix: Array, gaps: Gaps, law: list[int]) -> None:
        self.places, bounds = _sort(design, matrix, gaps)
        firsts = self.places[bounds[:-1]]
        source, slope = _moves(design, matrix[:, firsts], {f: gaps[f][firsts] for f in gaps}, law)
        self.is_stuck, is_moved = np.any(source == STUCK, axis=0), (source > KNOWN) & (slope != 0)
        group, moved = is_moved.nonzero()
        starts = group.searchsorted(np.arange(len(bounds)))
        owners = is_moved.cumsum(axis=1)[group, source[is_moved]] - 1
        # Compiled code need not check an unsigned index for a negative value.
        moved, owners = np.array([moved, owners], dtype=np.uint64)
        rows = np.ascontiguousarray(matrix.T[self.places])
        self.groups = Groups(rows, bounds, np.diff(bounds), starts, moved, owners, slope[is_moved])

    def compressed(self) -> Groups:
        """Swap each tall group for the triangular factor that has the same cross-products."""
        rows, bounds, sizes, starts, moved, owners, slopes = self.groups
        width, is_kept = rows.shape[1], np.ones(len(rows), dtype=bool)
        for group in np.flatnonzero(sizes > width):
            first, stop = bounds[group : group + 2]
            rows[first : first + width] = np.linalg.qr(rows[first:stop], mode="r")
            is_kept[first + width : stop] = False
        bounds = np.append(0, np.minimum(sizes, width).cumsum())
        return Groups(rows[is_kept], bounds, sizes, starts, moved, owners, slopes)


def _sort(design: RegressionDesign, matrix: Array, gaps: Gaps) -> tuple[Indices, Indices]:
    """Sort rows by their gaps and by what multiplies those; say where each group starts or ends."""
    patterns = np.array([np.zeros(matrix.shape[1], dtype=bool), *gaps.values()])
    places = np.flatnonzero(patterns.any(axis=0))
    pairs = {(f, g): None for part in design.parts for f in part if f in gaps for g in part}
    multipliers = (matrix[c] * gaps[f] for f, g in pairs if f != g for c in design.parts[g,])
    keys = [*np.packbits(patterns, axis=0)[:, places], *(each[places] for each in multipliers)]
    order, is_bound = np.lexsort(keys), np.ones(len(places) + 1, dtype=bool)
    is_bound[1:-1] = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    return places[order], np.flatnonzero(is_bound)


def _moves(
    design: RegressionDesign, matrix: Array, gaps: Gaps, law: list[int]
) -> tuple[Indices, Array]:
    """For each row and column, give the column whose gap moves it, and the slope of that move."""
    raw = matrix * design.unit[:, None] + design.centre[:, None]
    raw[np.abs(raw) <= 1e-14 * np.abs(design.centre[:, None])] = 0.0
    source, slope = np.full(raw.T.shape, KNOWN), np.ones(raw.T.shape)
    for factor, part in [(f, each) for each in design.parts for f in each if f in gaps]:
        lacking, own, columns = gaps[factor].nonzero()[0], design.parts[factor,], design.parts[part]
        cells, sources = (lacking[:, None], columns), [c if c in law else STUCK for c in own]
        if len(part) == 1:
            source[cells] = sources
        elif len(own) > 1:
            source[cells] = STUCK
        else:
            source[cells] = np.where(source[cells] == KNOWN, sources, STUCK)
            others = product([raw[design.parts[f,]][:, lacking] for f in part if f != factor])
            slope[cells] = others.T * design.unit[own] / design.unit[columns]
    return source, slope
