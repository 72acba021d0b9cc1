"""Rows to predict, with their gaps drawn from the law."""

from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Array
from ...inputs.tables import read_like
from ..new_rows import NewRows
from .completions import Completions
from .law import default_draws


class DrawnRows(NewRows):
    """Rows to predict, whose gaps are drawn if some candidate meets them."""

    def __init__(self, source: Completions, new: Any) -> None:
        super().__init__(source.design, new)
        self.source, self.matrix = source, source.design.standardise(self.values)
        del self.gaps[source.design.response]
        self.is_gappy = np.any([np.zeros(len(self.index), bool), *self.gaps.values()], axis=0)

    @cached_property
    def drawn(self) -> Array:
        """The matrix of the rows that have gaps, under each completion."""
        source, table = self.source, self.source.table if self.table is None else self.table
        columns = {n: read_like(table, n, x) for n, x in source.auxiliary.items() if n in table}
        columns |= {name: x for each in self.sources.values() for name, x in each.items()}
        encoded = source.encode(columns)
        encoded[~self.is_gappy] = 0.0
        count = default_draws(int(source.is_used.sum()))
        cells = source.draw(source.join(encoded, self.values), count)
        return np.array([*source.matrices(self, encoded, cells, self.is_gappy)])

    @cached_property
    def centres(self) -> Array:
        """Its average over them."""
        return np.asarray(self.drawn.mean(axis=0))
