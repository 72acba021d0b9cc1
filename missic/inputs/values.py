"""Reading one column of numbers, with NaN for every way of saying "missing"."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import DataError

GAP_ADVICE = "Mark gaps with NaN or None; read_csv takes na_values= and decimal=."


def read_numbers(column: "pd.Series[Any]", what: str) -> Array:
    """Copy a column as floats, or refuse it at the first value that is not a finite number."""
    numbers = column
    if column.dtype.kind in "OSU":
        numbers = pd.to_numeric(column.astype(object).where(column.notna()), errors="coerce")
    if numbers.dtype.kind not in "fiub":
        raise TypeError(f"{what} must hold real numbers, not {numbers.dtype}.")
    values = numbers.to_numpy(dtype=float, na_value=np.nan, copy=True)
    is_bad = np.isinf(values) | (pd.isna(numbers.values) != pd.isna(column.values))
    check_entries(column, is_bad, what, f"which is not a finite number. {GAP_ADVICE}")
    return values


def check_entries(column: "pd.Series[Any]", is_bad: Any, what: str, fault: str) -> None:
    """Refuse a column at the first of some entries."""
    if is_bad.any():
        raise DataError(f"{what} has {describe_entry(column, int(is_bad.argmax()))}, {fault}")


def describe_entry(column: "pd.Series[Any]", place: int) -> str:
    """Say what is at a place, and where that is."""
    value, label = column.iloc[[place]].astype(object).item(), column.index[place]
    is_positional = isinstance(label, Integral) and label == place
    return f"{value!r} at position {place}" + ("" if is_positional else f" (index {label})")


def check_variation(values: Array, what: str) -> None:
    """Refuse a column that is empty, constant, or too large or small to square."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if low > high:
        raise DataError(f"{what} is empty or all missing: it has no observed value.")
    size = max(-low, high)
    # Squares of values beyond this range overflow or vanish.
    if size > 1e150 or 0 < size < 1e-150:
        raise DataError(f"{what} has values of size {size:g}, beyond 1e±150. Change its unit.")
    if high - low <= 4 * np.spacing(size):
        raise DataError(f"{what} is constant, with no variation: every observed value is {low:g}.")


def read_count(value: Any, name: str, least: int = 0) -> int:
    """Refuse an argument that is not a whole number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)
