"""Completed tables: drawn from the flexible law, or brought by the user."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array, Mask
from ..errors import DataError
from ..inputs.formulas import Expression, Term, columns_hint
from ..inputs.tables import Columns, NotFinite, read_column, read_like, read_table
from ..inputs.values import check_variation
from .design import RegressionDesign, Values, product
from .law import CHAINS, Law, default_draws
from .new_rows import NewRows
from .threads import in_threads

Cells = dict[str, Array]
"""For each column, the numbers or codes in its gaps, with a row for each completion."""
FEWEST_VALUES = 5
MOST_WORDS = 50
MOST_DERIVED = 12


class Completions:
    """Fills the gaps of every column that the candidates read, and of the auxiliary ones."""

    def __init__(
        self,
        design: RegressionDesign,
        table: pd.DataFrame,
        family: str,
        auxiliary: list[str],
        seed: int,
        given: Any,
    ) -> None:
        for name in auxiliary:
            if name not in table:
                raise DataError(f"{name!r} is no column. {columns_hint(table.columns)}")
        self.design, self.table, self.family, self.seed = design, table.copy(), family, seed
        self.rows = NewRows(design, None, shows_response=True)
        dates = table.select_dtypes(["datetime", "datetimetz", "timedelta"]).columns
        self.auxiliary = {n: read_column(table, n, False, n in dates) for n in auxiliary}
        read = [*self.auxiliary.items()]
        read += [pair for each in design.variables.values() for pair in each.sources.items()]
        # The response comes last, and a column that is a category anywhere is completed as one.
        read.sort(key=lambda x: (x[0] in design.response.names, x[0], x[1].dtype == "category"))
        self.columns = dict(read)
        others = {name: x for name, x in self.columns.items() if x.dtype != float}
        self.levels = {
            name: pd.factorize(x, sort=True)[1].astype(object) for name, x in others.items()
        }
        self.values = self.encode(self.columns)
        self.is_used = ~np.isnan(self.values).all(axis=1)
        self.are_given, self.has_help = given is not None, given is not None or bool(auxiliary)
        self._given = None if given is None else self._read_given(given)
        self._given_count = len(next(iter(self._given.values()))) if self._given else 0
        for name, values in zip(self.columns, self.values[self.is_used].T, strict=True):
            count = np.count_nonzero(~np.isnan(values))
            if count < min(FEWEST_VALUES, len(values) / 2):
                raise DataError(f"{name!r} is observed in {count} rows, too few. Leave it out.")
            if name in auxiliary:
                check_variation(values, f"Column {name!r}")

    @cached_property
    def law(self) -> Law:
        """The law of a row. Dates, and text with many values, enter it by their rank."""
        levels, joined = [0] * len(self._derived), self.join(self.values, self.design.values)
        for name, column in self.columns.items():
            count = len(self.levels.get(name, ()))
            is_word = column.dtype.kind in "bO" and count <= MOST_WORDS
            levels.append(count if column.dtype == "category" or is_word else 0)
        return Law(joined[self.is_used], levels + [0] * self.design.response.is_code, self.seed)

    @cached_property
    def cells(self) -> Cells:
        """The completions of the table itself."""
        return self._given or self.complete(self.count)

    @property
    def count(self) -> int:
        """How many completions the fits average."""
        return self._given_count or default_draws(self.is_used.sum())

    @property
    def independent(self) -> int:
        """How many completions are independent. The later ones come from their chains in turn."""
        return self._given_count or CHAINS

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

    @cached_property
    def _derived(self) -> list[tuple[Term, int]]:
        """The columns of complete terms that the law would not see otherwise, such as products."""
        design, found = self.design, []
        for part in sorted(design.parts, key=lambda part: sorted(f.text for f in part)):
            size = len(design.complete(design.parts[part]))
            if is_curved(part) and design.response not in part and size <= MOST_DERIVED:
                found += [(part, place) for place in range(size)]
        return found

    def join(self, encoded: Array, values: Values) -> Array:
        """Put the derived terms before some encoded rows, and a transformed response after."""
        derived = [product([values[f].T for f in part])[place] for part, place in self._derived]
        response = self.design.response
        return np.column_stack([*derived, encoded, *[values[response]] * response.is_code])

    @cached_property
    def places(self) -> dict[str, int]:
        """Where `join` puts each of the table's columns."""
        return {name: j for j, name in enumerate(self.columns, len(self._derived))}

    def cells_of(self, joined: Array, tables: Array) -> Cells:
        """Take what some completed tables have in the gaps."""
        return {name: tables[:, np.isnan(joined[:, j]), j] for name, j in self.places.items()}

    def draw(self, joined: Array, count: int) -> Cells:
        """Complete some rows by the mixture. Empty ones sort last, so they change no others."""
        law, order, each = self.law, np.lexsort(joined.T), math.ceil(count / CHAINS)
        rows, back = joined[order], order.argsort()

        def by_chain(chain: int) -> Cells:
            tables = law.draw(rows, law.chains[chain], each, law.stream(chain, 1))
            return self.cells_of(joined, tables[:, back])

        return interleaved(in_threads(by_chain, range(CHAINS), "Completing the table"), count)

    def complete(self, count: int) -> Cells:
        """Complete the table itself."""
        return self.draw(self.join(self.values, self.design.values), count)

    def decode(self, name: str, codes: Array) -> Any:
        """Turn one column's cells, of any shape, into its own kind of value."""
        if name not in self.levels:
            return codes
        levels = np.asarray(self.levels[name])
        return levels[codes.round().astype(int).clip(0, len(levels) - 1)]

    def fill(self, column: "pd.Series[Any]", name: str, codes: Array) -> "pd.Series[Any]":
        """Copy a column with these cells in its gaps."""
        filled, drawn = column.array.copy(), pd.Series(self.decode(name, codes))
        filled[column.isna().to_numpy()] = drawn.astype(column.dtype).array
        return pd.Series(filled, column.index, column.dtype)

    def tables(self, count: int | None) -> Iterator[pd.DataFrame]:
        """Yield copies of the user's table with the gaps filled."""
        count = count or self._given_count or 20
        if self._given and count > self.count:
            raise ValueError(f"Only {self.count} imputations were given.")
        cells = self.cells if count <= self.count else self.complete(count)
        for k in range(count):
            table = self.table.copy()
            for name in (name for name in cells if cells[name].size):
                table[name] = self.fill(table[name], name, cells[name][k])
            yield table

    def matrices(self, rows: NewRows, encoded: Array, cells: Cells, kept: Mask) -> Iterator[Array]:
        """Yield the design's matrix for the ``kept`` rows, under each completion in turn."""
        values = {factor: block[kept] for factor, block in rows.values.items()}
        gaps = {factor: is_gap & kept for factor, is_gap in rows.gaps.items()}
        gaps = {factor: is_gap for factor, is_gap in gaps.items() if is_gap.any()}
        drawn = {f: self._evaluate(f, rows, encoded, cells, is_gap) for f, is_gap in gaps.items()}
        for k in range(len(next(iter(cells.values())))):
            for factor, blocks in drawn.items():
                values[factor][gaps[factor][kept]] = blocks[k]
            yield self.design.standardise(values)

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
            if self._given and isinstance(fault, NotFinite):
                raise
            values = self._nearest(factor, stacked)
        return values.reshape(-1, lacking.sum(), len(variable.names))

    def _nearest(self, factor: Expression, columns: Columns) -> Array:
        """Take the nearest fitted row's value, for a term such as a spline that has no others."""
        from scipy.spatial import KDTree

        values, own = self.design.values[factor], [[*self.columns].index(name) for name in columns]
        is_known = ~np.isnan(values[:, 0])
        points, firsts = np.unique(self.values[is_known][:, own], return_index=True, axis=0)
        spread = np.where(np.ptp(points, axis=0), points.std(axis=0), 1)
        nearest = KDTree(points / spread).query(self.encode(columns)[:, own] / spread)[1]
        return np.asarray(values[is_known][firsts[nearest]])

    def _read_given(self, given: Any) -> Cells:
        tables = [] if isinstance(given, pd.DataFrame | Mapping) else [*map(read_table, given)]
        if len(tables) < 2:
            raise ValueError("imputations must be a list of at least two completed tables.")
        cells: dict[str, list[Array]] = {name: [] for name in self.columns}
        for k, table in enumerate(tables):
            if len(table) != len(self.table) or not {*self.columns} <= {*table}:
                raise DataError(f"Imputation {k} must have the data's rows and columns.")
            values = self.encode({n: read_like(table, n, x) for n, x in self.columns.items()})
            for name, filled, seen in zip(self.columns, values.T, self.values.T, strict=True):
                if not np.allclose(filled, np.where(np.isnan(seen), filled, seen), 1e-6, 0):
                    raise DataError(
                        f"Imputation {k} leaves a gap in {name!r}, or differs from its observed "
                        "values. Fill every gap, and keep the rows in the data's order."
                    )
                cells[name].append(filled[np.isnan(seen)])
        return {name: np.array(drawn) for name, drawn in cells.items()}


def is_curved(part: Term) -> bool:
    """Say whether a part is a product, or a transform of its columns."""
    return len(part) > 1 or any(factor.is_code and not factor.labels for factor in part)


def interleaved(chains: list[Cells], count: int) -> Cells:
    """Take a completion from each chain in turn."""
    stacks = {name: np.stack([each[name] for each in chains], axis=1) for name in chains[0]}
    return {name: np.concatenate(stack)[:count] for name, stack in stacks.items()}
