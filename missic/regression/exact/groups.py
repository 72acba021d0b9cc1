"""Rows grouped by their gaps, so that a candidate's exact likelihood has a cost free of n."""

from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Array, Indices, Mask
from ...inputs.formulas import Expression
from ..design import RegressionDesign, product
from .kernels import Groups

Gaps = dict[Expression, Mask]
NONLINEAR = -1


class Grouping:
    """The ``groups`` of a standardised matrix's rows that have gaps, and those rows' ``places``.

    ``is_stuck`` marks the columns that cannot follow some row's gaps: they are not linear in them,
    or the gap is in a column that is not ``modelled``.
    """

    def __init__(
        self, design: RegressionDesign, matrix: Array, gaps: Gaps, modelled: list[int]
    ) -> None:
        self.places, sizes = _sort(design, matrix, gaps)
        rows, bounds = np.ascontiguousarray(matrix.T[self.places]), np.append(0, sizes.cumsum())
        firsts = self.places[bounds[:-1]]
        source, slope = _moves(design, matrix[:, firsts], {f: gaps[f][firsts] for f in gaps})
        is_stuck = ~np.isin(source, [0, *modelled])
        self.is_stuck, is_moved = is_stuck.any(axis=0), ~is_stuck & (slope != 0)
        starts, moved = np.append(0, is_moved.sum(axis=1).cumsum()), np.nonzero(is_moved)[1]
        owners = np.take_along_axis(is_moved.cumsum(axis=1) - 1, source, axis=1)[is_moved]
        # Compiled code need not check an unsigned index for a negative value.
        moved, owners = np.array([moved, owners], dtype=np.uint64)
        self.groups: Any = Groups(rows, bounds, sizes, starts, moved, owners, slope[is_moved])

    def compressed(self) -> Groups:
        """Swap each tall group for the triangular factor that has the same cross-products."""
        rows, bounds, sizes, *moves = self.groups
        width, is_kept = rows.shape[1], np.ones(len(rows), dtype=bool)
        for group in np.flatnonzero(sizes > width):
            first, stop = bounds[group : group + 2]
            rows[first : first + width] = np.linalg.qr(rows[first:stop], mode="r")
            is_kept[first + width : stop] = False
        bounds = np.append(0, np.minimum(np.diff(bounds), width).cumsum())
        return Groups(rows[is_kept], bounds, sizes, *moves)


def _sort(design: RegressionDesign, matrix: Array, gaps: Gaps) -> tuple[Indices, Indices]:
    """Bring together the rows with the same gaps, and the same values of what multiplies them."""
    patterns = np.array([np.zeros(matrix.shape[1], dtype=bool), *gaps.values()])
    places = np.flatnonzero(patterns.any(axis=0))
    pairs = {(f, g): None for part in design.parts for f in part if f in gaps for g in part}
    multipliers = (matrix[c] * gaps[f] for f, g in pairs if f != g for c in design.parts[g,])
    group = np.zeros(len(places), dtype=np.int64)
    for key in chain(np.packbits(patterns, axis=0), multipliers):
        codes, levels = pd.factorize(key[places])
        group = pd.factorize(group * len(levels) + codes)[0]
    sizes = np.bincount(group)
    # Narrow integers sort in linear time.
    return places[group.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")], sizes


def _moves(design: RegressionDesign, matrix: Array, gaps: Gaps) -> tuple[Indices, Array]:
    """For each row and column, give the column whose gap moves it, if any, and the slope."""
    raw = matrix * design.unit[:, None] + design.centre[:, None]
    raw[np.abs(raw) <= 1e-14 * np.abs(design.centre[:, None])] = 0.0
    source, slope = np.zeros(raw.T.shape, dtype=np.int64), np.zeros(raw.T.shape)
    for part, columns in design.parts.items():
        for factor in gaps.keys() & part:
            own, cells = design.parts[factor,], (np.argwhere(gaps[factor]), columns)
            if len(part) == 1:
                source[cells], slope[cells] = own, 1.0
            elif len(own) > 1:
                source[cells] = NONLINEAR
            else:
                source[cells] = np.where(source[cells] == 0, own, NONLINEAR)
                others = [raw[design.parts[f,]][:, gaps[factor]] for f in part if f != factor]
                slope[cells] = product(others).T * design.unit[own] / design.unit[columns]
    return source, slope
