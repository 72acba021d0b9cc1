"""The regression that an autoregression's errors surround: mean, regressors, trend and season."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.offsets import Hour, Minute, Second

from ..arrays import Array, Indices
from ..errors import DataError, listing
from ..inputs.grids import count_from
from ..inputs.series import TimeSeries, read_labels
from ..inputs.values import read_numbers


@dataclass(frozen=True)
class Design:
    """The names of the columns, with the user's own in ``exog``, and what is done to the rest."""

    terms: list[str]
    exog: dict[str, Array]
    period: float
    difference: int
    series: TimeSeries

    def columns(self, start: int, stop: int, future: dict[str, Array] | None = None) -> Array:
        """Return a row for each term. Past the series' end, ``future`` continues ``exog``."""
        times = np.arange(start, stop)
        rows: dict[str, Any] = {"mean": 1, "trend": times}
        if count := max(map(self.harmonic, self.terms), default=0):
            turn = np.exp(2j * np.pi * (self._clock(times) / self.period % 1))
            for harmonic, wave in enumerate(accumulate([turn] * count, np.multiply), 1):
                rows[f"cos{harmonic}"], rows[f"sin{harmonic}"] = wave.real, wave.imag
        for name, past in self.exog.items():
            rows[name] = np.append(past[start:], future[name]) if future else past[start:stop]
        columns = np.empty((len(self.terms), len(times)))
        for column, term in zip(columns, self.terms, strict=True):
            column[:] = rows[term]
        return columns

    def _clock(self, times: Indices) -> Any:
        """A season follows the local clock, even when that jumps."""
        first, step = self.series.given[0], self.series.step
        if not (getattr(first, "tz", None) and isinstance(step, Hour | Minute | Second)):
            return times
        local = count_from(first + int(times[0]) * step, step, len(times)).tz_localize(None)
        return np.asarray((local - first.tz_localize(None)) / step)

    def harmonic(self, term: str) -> int:
        """Say how many times in a season a term's wave repeats; zero if it is no wave."""
        return int(term[3:]) if term not in self.exog and term[-1].isdigit() else 0

    def without(self, dropped: list[str]) -> Design:
        """Leave some terms out."""
        return replace(self, terms=[term for term in self.terms if term not in dropped])


def natural_periods(series: TimeSeries) -> list[float]:
    """Count the steps in those of a day, a week and a year that hold two, shortest first."""
    first = getattr(series.given[0], "start_time", series.given[0])
    if not isinstance(first, pd.Timestamp):
        # Decimal years, as R writes them.
        return (
            [round(1 / series.step, 2)] if isinstance(first, float) and series.step < 0.51 else []
        )
    # Sixty steps make whole weeks of weekdays, and whole years of months.
    first = first.tz_localize(None) + series.step
    days = (first + 60 * series.step - first) / pd.Timedelta(days=60)
    return [round(cycle / days, 2) for cycle in (1, 7, 365.25) if cycle > 1.9 * days]


def read_exog(exog: Any, rows: Any, labels: Any, wanted: Any = None) -> dict[str, Array]:
    """Take the regressors at ``labels``. Those with no index of their own are at ``rows``."""
    table = pd.DataFrame(exog.to_dict() if hasattr(exog, "collect_schema") else exog)
    if table.index.equals(pd.RangeIndex(len(table))) and len(table) == len(rows):
        table = table.set_axis(rows)
    elif not isinstance(exog, pd.Series | pd.DataFrame):
        raise DataError(f"exog has {len(table):,} rows and needs {len(rows):,}, one for each step.")
    names = pd.Index([name if isinstance(name, str) else f"x{name}" for name in table.columns])
    taken = names.duplicated() | names.str.fullmatch(r"mean|trend|sigma2|(sin|cos|ar\.L)\d+")
    if taken.any():
        raise DataError(f"The name {names[taken][0]!r} in exog is taken. Rename that column.")
    if wanted and len(names) == len(wanted) and pd.RangeIndex(len(names)).equals(table.columns):
        names = pd.Index(wanted)
    table = table.set_axis(read_labels(table.index)).set_axis(names, axis=1)
    columns: dict[Any, Array] = {}
    for name, column in table.reindex(index=labels, columns=wanted or names).items():
        columns[name] = read_numbers(column, f"exog takes numbers (see pd.get_dummies): {name!r}")
        if len(absent := labels[np.isnan(columns[name])]):
            raise DataError(
                f"The column {name!r} of exog has no value at {listing(absent.astype(str), 3)}. "
                f"It needs one at every step, gaps included. Its labels start {table.index[:2]}."
            )
    return columns
