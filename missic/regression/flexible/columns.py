"""A table's columns as numbers, and the design's matrices once their gaps are filled."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.spatial import KDTree

from ...arrays import Array, Mask
from ...errors import DataError
from ...inputs.formulas import Expression, columns_hint
from ...inputs.tables import Columns, NotFinite, read_column
from ...inputs.values import check_variation
from ..design import RegressionDesign
from ..new_rows import NewRows

Cells = dict[str, Array]
"""For each column, the numbers or codes in its gaps, with a row for each completion."""
FEWEST_VALUES = 5
_ROWS_AT_ONCE = 8192


class CodedColumns:
    """The columns that the candidates read and the auxiliary ones, with a code for each label."""

    are_given = False

    def __init__(self, design: RegressionDesign, table: pd.DataFrame, auxiliary: list[str]) -> None:
        for name in auxiliary:
            if name not in table:
                raise DataError(f"{name!r} is no column. {columns_hint(table.columns)}")
        self.design, self.table = design, table.copy()
        self.rows = NewRows(design, None, shows_response=True)
        dates = table.select_dtypes(["datetime", "datetimetz", "timedelta"]).columns
        self.auxiliary = {n: read_column(table, n, False, n in dates) for n in auxiliary}
        read = [*self.auxiliary.items()]
        read += [pair for each in design.variables.values() for pair in each.sources.items()]
        # The response comes last, and a column that is a category anywhere is completed as one.
        read.sort(key=lambda x: (x[0] in design.response.names, x[0], x[1].dtype == "category"))
        self.columns = dict(read)
        others = {name: x for name, x in self.columns.items() if x.dtype != float}
        self.levels = {n: pd.factorize(x, sort=True)[1].astype(object) for n, x in others.items()}
        self.values = self.encode(self.columns)
        self.is_used = ~np.isnan(self.values).all(axis=1)
        for name, values in zip(self.columns, self.values[self.is_used].T, strict=True):
            count = np.count_nonzero(~np.isnan(values))
            if count < min(FEWEST_VALUES, len(values) / 2):
                raise DataError(f"{name!r} is observed in {count} rows, too few. Leave it out.")
            if name in auxiliary:
                check_variation(values, f"Column {name!r}")
                size = len(self.levels[name]) if self.columns[name].dtype == "category" else 0
                if size > max(10, count / FEWEST_VALUES):
                    raise DataError(f"{name!r} has too few rows for {size} levels. Leave it out.")

    def encode(self, columns: Columns) -> Array:
        """Lay columns out for the law. One that is not there is all gaps."""
        values = np.full((len(next(iter(columns.values()))), len(self.columns)), np.nan)
        for name, target in zip(self.columns, values.T, strict=True):
            if name in columns and name in self.levels:
                codes = self.levels[name].get_indexer(pd.Index(columns[name], dtype="object"))
                target[:] = np.where(columns[name].isna(), np.nan, np.maximum(codes, 0))
            elif name in columns:
                target[:] = columns[name].to_numpy(dtype=float, na_value=np.nan)
        return values

    def decode(self, name: str, codes: Array) -> Any:
        """Turn one column's cells, of any shape, into its own kind of value."""
        if name not in self.levels:
            return codes
        levels = np.asarray(self.levels[name])
        return levels[codes.round().astype(int).clip(0, len(levels) - 1)]

    def fill(self, column: "pd.Series[Any]", name: str, codes: Any) -> "pd.Series[Any]":
        """Copy a column with these cells in its gaps."""
        filled, drawn = column.array.copy(), pd.Series(self.decode(name, codes))
        filled[column.isna().to_numpy()] = drawn.astype(column.dtype).array
        return pd.Series(filled, column.index, column.dtype)

    def matrices(self, rows: NewRows, encoded: Array, cells: Cells, kept: Mask) -> Iterator[Array]:
        """Yield the design's matrix for the ``kept`` rows, under each completion in turn."""
        gaps = {f: is_gap for f, is_gap in rows.gaps.items() if is_gap[kept].any()}
        drawn = {f: self._evaluate(f, rows, encoded, cells, gaps[f] & kept) for f in gaps}
        count, step = len(next(iter(cells.values()))), 1 + _ROWS_AT_ONCE // int(kept.sum())
        for first in range(0, count, step):
            size = min(step, count - first)
            values = {f: np.tile(block[kept], (size, 1)) for f, block in rows.values.items()}
            for factor, blocks in drawn.items():
                values[factor][np.tile(gaps[factor][kept], size)] = np.concatenate(
                    blocks[first:][:size]
                )
            yield from np.hsplit(self.design.standardise(values), size)

    def _evaluate(
        self, factor: Expression, rows: NewRows, encoded: Array, cells: Cells, lacking: Mask
    ) -> Array:
        """Compute a variable in the rows that lack it, for all completions in one call."""
        variable, stacked = self.design.variables[factor], {}
        for name, column in rows.sources[factor].items():
            codes = cells[name][:, lacking[np.isnan(encoded[:, [*cells].index(name)])]]
            repeated = column.iloc[np.tile(np.flatnonzero(lacking), len(codes))]
            stacked[name] = self.fill(repeated, name, codes.ravel())
        try:
            values = variable.extend(stacked)
        except DataError as fault:
            if self.are_given and isinstance(fault, NotFinite):
                raise
            values = self._nearest(factor, stacked)
        return values.reshape(-1, lacking.sum(), len(variable.names))

    def _nearest(self, factor: Expression, columns: Columns) -> Array:
        """Take the nearest fitted row's value, for a term such as a spline that has no others."""
        values, own = self.design.values[factor], [[*self.columns].index(name) for name in columns]
        is_known = ~np.isnan(values[:, 0])
        points, firsts = np.unique(self.values[is_known][:, own], return_index=True, axis=0)
        spread = np.where(np.ptp(points, axis=0), points.std(axis=0), 1)
        nearest = KDTree(points / spread).query(self.encode(columns)[:, own] / spread)[1]
        return np.asarray(values[is_known][firsts[nearest]])
