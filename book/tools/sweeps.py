"""Repeat an experiment over sample sizes, and show how often each of its events happens."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import binomtest

import missic
from book.tools.results import format_frequency
from book.tools.style import COLORS, criterion_style

Experiment = Callable[[int, np.random.Generator], Mapping[str, Any]]


def sweep(experiment: Experiment, runs: Mapping[int, int], seed: Sequence[int]) -> pd.DataFrame:
    """Call ``experiment(n, rng)`` ``runs[n]`` times at each size. Each result is a row."""
    frames = {
        n: pd.DataFrame(missic.replicate(partial(experiment, n), count, seed=[*seed, n]))
        for n, count in runs.items()
    }
    return pd.concat(frames, names=["n"]).droplevel(1)


def shares(events: pd.DataFrame) -> pd.DataFrame:
    """For each column and each n, give the share of true values and its 95% interval."""
    rows = {}
    for name in events:
        for n, happened in events[name].groupby("n"):
            test = binomtest(int(happened.sum()), len(happened))
            rows[name, n] = (test.statistic, *test.proportion_ci(method="wilson"), test.n)
    index = pd.MultiIndex.from_tuples(list(rows), names=["criterion", "n"])
    columns = ["share", "lower", "upper", "replications"]
    return pd.DataFrame(list(rows.values()), index, columns)


def share_table(found: pd.DataFrame) -> pd.DataFrame:
    """Write `shares` with their standard errors, with sizes down and criteria across."""
    cells = pd.Series(
        list(map(format_frequency, found.share, found.replications, strict=True)), found.index
    )
    # Not `unstack(sort=False)`, which in pandas 2 can put values under the wrong labels.
    names = found.index.unique("criterion")
    wide = pd.DataFrame({name: cells[name] for name in names}).rename_axis("$n$")
    return wide.rename(columns=lambda name: criterion_style(name)["label"])


def draw_shares(ax: Axes, found: pd.DataFrame, joined: bool = True) -> None:
    """Draw `shares` in percent against n: as lines in bands, or as points with bars."""
    for name in found.index.unique("criterion"):
        rows = 100 * found.loc[name]
        if joined:
            ax.plot(rows.share, **criterion_style(name))
            band: dict[str, Any] = {"color": COLORS[name], "alpha": 0.18, "linewidth": 0}
            ax.fill_between(rows.index, rows.lower, rows.upper, **band)
        else:
            ax.plot(rows.share, **criterion_style(name, linestyle=""))
            ax.vlines(rows.index, rows.lower, rows.upper, color=COLORS[name])
    ax.set(xscale="log", xlabel="sample size $n$")
