"""Completed tables, drawn from the flexible law."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from ...arrays import Array
from ...inputs.formulas import Term
from ..design import RegressionDesign, Values, product
from .columns import Cells, CodedColumns
from .law import CHAINS, Law, default_draws
from .threads import in_threads

MOST_WORDS = 50
MOST_DERIVED = 12


class SortedRows:
    """Rows in an order that their values fix. Empty ones come last, so they change no others."""

    def __init__(self, joined: Array, places: dict[str, int]) -> None:
        self.order = np.lexsort(joined.T)
        self.rows, back = joined[self.order], self.order.argsort()
        self._gaps = {name: (back[np.isnan(joined[:, j])], j) for name, j in places.items()}

    def cells(self, tables: Array) -> Cells:
        """Take what some completed copies have in the gaps, in the rows' own order."""
        return {name: tables[:, rows, j] for name, (rows, j) in self._gaps.items()}


class Completions(CodedColumns):
    """Fills the gaps of every column that the candidates read, and of the auxiliary ones.

    Attributes
    ----------
    count : int
        How many completions the fits average.
    independent : int
        How many of them are independent. The later ones come from the same chains in turn.
    """

    def __init__(
        self, design: RegressionDesign, table: pd.DataFrame, auxiliary: list[str], seed: int
    ) -> None:
        super().__init__(design, table, auxiliary)
        self.seed, self.has_help = seed, bool(auxiliary)
        self.has_curves = any(is_curved(p) for p in design.parts if {*p} & {*design.incomplete})
        self.count, self.independent = default_draws(int(self.is_used.sum())), CHAINS

    @cached_property
    def cells(self) -> Cells:
        """The completions that the fits average."""
        return self.complete(self.count)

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

    def draw(self, joined: Array, count: int) -> Cells:
        """Complete some rows by the mixture."""
        law, table, each = self.law, SortedRows(joined, self.places), math.ceil(count / CHAINS)

        def by_chain(chain: int) -> Cells:
            return table.cells(law.draw(table.rows, law.chains[chain], each, law.stream(chain, 1)))

        return interleaved(in_threads(by_chain, range(CHAINS), "Completing the table"), count)

    def complete(self, count: int) -> Cells:
        """Complete the table itself."""
        return self.draw(self.join(self.values, self.design.values), count)

    def tables(self, count: int | None) -> Iterator[pd.DataFrame]:
        """Yield copies of the user's table with the gaps filled."""
        count = count or (self.count if self.are_given else 20)
        cells = self.cells if count <= self.count else self.complete(count)
        for k in range(count):
            table = self.table.copy()
            for name in (name for name in cells if cells[name].size):
                table[name] = self.fill(table[name], name, cells[name][k])
            yield table


def is_curved(part: Term) -> bool:
    """Say whether a part is a product, or a transform of its columns."""
    return len(part) > 1 or any(factor.is_code and not factor.labels for factor in part)


def interleaved(chains: list[Cells], count: int) -> Cells:
    """Take a completion from each chain in turn."""
    stacks = {name: np.stack([each[name] for each in chains], axis=1) for name in chains[0]}
    return {name: np.concatenate(stack)[:count] for name, stack in stacks.items()}
