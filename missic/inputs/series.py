"""Reading a time series."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import DataError
from .grids import count_from, find_grid, refuse
from .values import check_variation, read_numbers


class TimeSeries(NamedTuple):
    """Values that are ``step`` apart, with NaN in the gaps. The ``given`` labels fill ``slots``."""

    values: Array
    name: str
    given: Any
    step: Any
    slots: Any

    def labels(self) -> Any:
        """Label every slot, keeping the user's own labels."""
        if len(self.given) == len(self.values):
            return self.given
        grid = count_from(self.given[0], self.step, len(self.values))
        return self.given.union(grid.delete(self.slots)).rename(self.given.name)

    def future_labels(self, steps: int) -> Any:
        """Label the slots after the end."""
        return count_from(self.given[-1], self.step, steps + 1)[1:].rename(self.given.name)


def read_series(y: Any, freq: Any = None) -> TimeSeries:
    """Read any one-dimensional container, placing a pandas index on its regular grid."""
    column = _as_column(y)
    values, index = read_numbers(column, "The series"), read_labels(column.index)
    check_variation(values, "The series")
    if not index.is_monotonic_increasing:
        # Shuffled row numbers are what sorting a table by date leaves behind.
        if index.dtype.kind in "if":
            refuse("is not in order. If it is time, use y.sort_index()")
        values, index = values[index.argsort()], index.sort_values()
    step, slots = find_grid(index, freq)
    placed = np.full(slots[-1] + 1, np.nan)
    placed[slots] = values
    return TimeSeries(placed, "y" if column.name is None else str(column.name), index, step, slots)


def read_labels(index: Any) -> Any:
    """Return an index as distinct dates, periods, durations or numbers."""
    if index.dtype not in (np.int64, np.float64) and not hasattr(index, "freq"):
        # This widens narrow numbers, whose differences would overflow, and drops foreign types.
        index = pd.Index(index.tolist(), name=index.name, tupleize_cols=False)
    if index.inferred_type in ("string", "date", "datetime"):
        # Only year-first dates are safe to read: 01/02 could be either month.
        with suppress(ValueError):
            index = pd.to_datetime(index, format="ISO8601")
    if index.hasnans:
        refuse(f"has no label at position {index.isna().argmax()}")
    if index.dtype.kind not in "ifMm" and not isinstance(index, pd.PeriodIndex):
        refuse(f"starts with {index[0]!r}. Make it dates (pd.to_datetime), periods or numbers")
    if not index.is_unique:
        refuse(f"repeats {index[index.duplicated()][0]}. Keep one value for each step")
    return index


def _as_column(y: Any) -> "pd.Series[Any]":
    if not pd.api.types.is_list_like(y, allow_sets=False):
        raise TypeError(f"The series must be a list, array or Series, not {type(y).__name__}.")
    if not isinstance(y, pd.Series | pd.DataFrame | Mapping):
        y = np.atleast_1d(np.squeeze(y)) if hasattr(y, "__array__") else np.array(list(y), object)
    if np.shape(y)[1:] not in [(), (1,)]:
        raise DataError(f"Pass a series of one dimension, not {getattr(y, 'columns', y.shape)}.")
    return pd.Series(y.squeeze(axis=1) if np.ndim(y) == 2 else y, copy=False)
