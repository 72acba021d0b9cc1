"""Rows whose response is to be predicted, read once for any number of candidates."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, listing
from ..inputs.formulas import Expression, Formula
from ..inputs.tables import Variable, read_like, read_table
from .design import RegressionDesign


class NewRows:
    """Each variable in some rows, and why any could not be read. None gives the fitted rows."""

    def __init__(self, design: RegressionDesign, new: Any, shows_response: bool = False) -> None:
        new = [new] if isinstance(new, pd.Series) else new
        self.table = None if new is None else read_table(new)
        self.index = design.index if self.table is None else self.table.index
        self.values = dict(design.values)
        self.sources = {factor: each.sources for factor, each in design.variables.items()}
        self.absent: dict[Expression, list[str]] = {}
        self.faults: dict[Expression, DataError] = {}
        if not shows_response:
            self.values[design.response] = np.full((len(self.index), 1), np.nan)
            del self.sources[design.response]
        if self.table is not None:
            for factor in self.sources:
                self._read(design.variables[factor], self.table)
        self.gaps = {f: gap for f, v in self.values.items() if (gap := np.isnan(v[:, 0])).any()}

    def _read(self, variable: Variable, table: pd.DataFrame) -> None:
        factor = variable.factor
        if lacking := [name for name in variable.sources if name not in table]:
            self.absent[factor], table = lacking, table.assign(**dict.fromkeys(lacking))
        try:
            self.sources[factor] = {n: read_like(table, n, x) for n, x in variable.sources.items()}
            self.values[factor] = variable.extend(self.sources[factor])
        except DataError as fault:
            # It matters only to the candidates that need this variable.
            self.faults[factor] = fault
            self.values[factor] = np.full((len(table), len(variable.names)), np.nan)

    def has_gaps(self, formula: Formula) -> bool:
        """Say whether a candidate meets gaps in these rows; refuse them if it cannot use them."""
        needed = [factor for term in formula.terms for factor in term if factor in self.gaps]
        for factor in needed:
            if factor in self.absent:
                raise DataError(
                    f"The new rows lack {listing(self.absent[factor])}, which {formula} uses. If "
                    "it is unknown, add it as a column of NaN. A selection averages over its "
                    "candidates; its best fit needs only its own columns."
                )
        # Any variable can help to fill a gap.
        for factor in [*needed, *self.faults] if needed else []:
            if factor in self.faults:
                raise self.faults[factor]
        return bool(needed)
