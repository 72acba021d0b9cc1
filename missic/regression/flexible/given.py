"""Completed tables that the user brings."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError
from ...inputs.tables import read_like, read_table
from .columns import Cells
from .completions import Completions


class Given(Completions):
    """The user's own imputations. The law only fills the gaps of rows to predict."""

    are_given = True

    def __init__(self, given: Any, *settings: Any) -> None:
        super().__init__(*settings)
        tables = [] if isinstance(given, pd.DataFrame | Mapping) else [*map(read_table, given)]
        if len(tables) < 2:
            raise ValueError("imputations must be a list of at least two completed tables.")
        self.count, self.independent, self.has_help = len(tables), len(tables), True
        read = [self._read(table, k) for k, table in enumerate(tables)]
        self.cells = {name: np.array([each[name] for each in read]) for name in self.columns}

    def complete(self, count: int) -> Cells:
        raise ValueError(f"Only {self.count} imputations were given.")

    def _read(self, table: pd.DataFrame, k: int) -> Cells:
        if len(table) != len(self.table) or not {*self.columns} <= {*table}:
            raise DataError(f"Imputation {k} must have the data's rows and columns.")
        values = self.encode({name: read_like(table, name, x) for name, x in self.columns.items()})
        is_gap = np.isnan(self.values)
        is_right = np.isclose(values, np.where(is_gap, values, self.values), 1e-6, 0).all(axis=0)
        if not is_right.all():
            raise DataError(
                f"Imputation {k} leaves a gap in {[*self.columns][is_right.argmin()]!r}, or changes"
                " its observed values. Fill every gap, and keep the rows in the data's order."
            )
        return {name: values[is_gap[:, j], j] for j, name in enumerate(self.columns)}
