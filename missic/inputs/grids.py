"""Placing an index on a regular grid, so that skipped steps become gaps.

The step is the one given, or else the shortest between two labels, read as months, weekdays, days
or a fixed amount, whichever fits best. An inferred grid is refused unless its gaps look accidental.
"""

from math import comb
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from ..errors import DataError

MOST_SLOTS, DAY = 50_000_000, pd.Timedelta(days=1)
# A daily time can be skipped or repeated when the clocks change.
_CLOCK_CHANGES: dict[str, Any] = {"nonexistent": "shift_forward", "ambiguous": True}


def refuse(cause: str) -> NoReturn:
    """Say what is wrong with an index, and how to do without it."""
    raise DataError(f"The index {cause}. If the values are consecutive, pass y.to_numpy().")


def count_from(first: Any, step: Any, size: Any = None, end: Any = None) -> Any:
    """Make ``size`` labels that are ``step`` apart. Dates may run to ``end`` instead."""
    if isinstance(first, pd.Period) and step != first.freq:
        return count_from(first.start_time, step, size).to_period(first.freq)
    if isinstance(first, pd.Period):
        return pd.period_range(first, periods=size)
    if not isinstance(first, pd.Timestamp):
        return pd.Index(first + step * np.arange(size))
    nearest = min(step.rollback(first), step.rollforward(first), key=lambda date: abs(date - first))
    return pd.date_range(nearest, end, size, step, unit=first.unit, **_CLOCK_CHANGES)


def find_grid(index: Any, freq: Any) -> tuple[Any, Any]:
    """Return the step of a rising index, and each label's slot."""
    if index.inferred_type == "period":
        # Days and hours may skip closed times, as dates do. Longer periods are their own step.
        is_own = freq in (None, index.freq, index.freqstr, index.freqstr[0])
        if not is_own or (index[0] + 1).start_time - index[0].start_time <= DAY:
            return find_grid(pd.DatetimeIndex(index.to_timestamp().to_numpy()), freq)
        return index.freq, find_grid(index.astype("int64"), index.freq.n)[1]
    if freq is None and getattr(index, "freq", isinstance(index, pd.RangeIndex)):
        return index.freq if index.dtype.kind == "M" else index[1] - index[0], np.arange(len(index))
    readings = [_measure(index, x) for x in (_likely_steps(index) if freq is None else [freq])]
    step, places = min(readings, key=lambda reading: np.abs(reading[1] - reading[1].round()).max())
    slots = np.rint(places).astype(np.int64)
    # Months written as years to two places are up to 0.12 steps from their slots.
    if (is_off := (np.abs(places - slots) > 0.13) | (np.diff(slots, prepend=-1) == 0)).any():
        refuse(f"has {index[is_off][0]}, which is not on the grid. Resample, or give another freq=")
    if freq is None and slots[-1] >= len(slots):
        _check_gaps(index, step, slots)
    return step, slots


def _likely_steps(index: Any) -> list[Any]:
    jumps = index[1:] - index[:-1]
    least, is_short = jumps.min(), jumps < 1.5 * jumps.min()
    # Gaps make long jumps, but only a stray label makes the shortest one rare or the span vast.
    if is_short.mean() < 0.25 or (index[-1] - index[0]) / least > 4 * len(index):
        odd = np.abs(np.log(jumps / np.median(jumps))).argmax()
        refuse(f"has no clear step: see {index[odd]} and {index[odd + 1]}. Name one with freq=")
    if index.dtype.kind == "f":
        # Decimal years are rounded, so measure the step over the whole span.
        return [(index[-1] - index[0]) / np.rint(jumps / np.mean(jumps[is_short])).to_numpy().sum()]
    if index.dtype.kind != "M" or least < 0.9 * DAY:
        return [least]
    days, n = round(least / DAY), round(least / DAY / 30.4)
    monthly = [*(to_offset(x) * n for x in ("MS", "ME", "BMS", "BME")), pd.DateOffset(months=n)]
    # A grid of months is slow to build, so if the first labels sit on one, try no other.
    met = [step for step in monthly[:4] if n and all(map(step.is_on_offset, index[:24]))]
    return met[:1] or [*monthly * (n > 0), *["B"] * (days == 1), f"{days}D", least]


def _measure(index: Any, step: Any) -> tuple[Any, Any]:
    """Return the step in the index's own terms, and each label's distance from the first in it."""
    first, last, kind = index[0], index[-1], index.dtype.kind
    if kind in "Mm":
        step = to_offset(step) if kind == "M" else pd.Timedelta(to_offset(step))
    elif isinstance(step, str):
        refuse(f"holds numbers, so freq= must be a number, not {step!r}")
    if not 0 < (last - first) / (first + step - first) < MOST_SLOTS:
        refuse(f"needs a positive freq=, and under 50 million steps from {first} to {last}")
    if kind != "M":
        return step, np.asarray((index - first) / step)
    grid = count_from(first, step, end=last + 2 * step)
    return step, np.interp((index - first) / DAY, (grid - first) / DAY, np.arange(len(grid)))


def _check_gaps(index: Any, step: Any, slots: Any) -> None:
    """Refuse skipped steps that may not be time at all: coded dates, other rows, closed hours."""
    # The last one, two or three digits of a coded date stop at 4 quarters, 53 weeks or 366 days.
    for base, most in [(10, 4), (100, 53), (1000, 366)] * (index.dtype.kind in "if"):
        cycles, parts = np.divmod(np.floor(index / step + 0.1), base)
        if 1000 <= cycles[0] < cycles[-1] and parts.max() <= most:
            refuse(f"looks like dates written as numbers. Use pd.to_datetime, or freq={step:g}")
    if index.dtype.kind == "i" and index.name is None:
        refuse(f"skips row numbers, which may be gaps or other rows. For gaps, pass freq={step}")
    for unit, cycle in [("M8[h]", 24), ("M8[D]", 7)] * (index.dtype.kind == "M"):
        every = count_from(index[0], step, slots[-1] + 1).tz_localize(None).to_numpy(unit).view(int)
        seen = pd.unique(every[slots])
        total, kept = len(pd.unique(every % cycle)), len(pd.unique(seen % cycle))
        # Over three cycles, bound the chance that random gaps would empty so much of each.
        if np.ptp(every) >= 3 * cycle and comb(total, kept) * (kept / total) ** len(seen) < 1e-3:
            refuse("always skips the same hours or days. Set freq= to 'bh' or a CustomBusinessDay")
    if slots[-1] >= 2 * len(slots):
        refuse("skips more than half of its steps. If those are gaps, name the step with freq=")
