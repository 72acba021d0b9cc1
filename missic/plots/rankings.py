"""Plots of a selection's scores."""

from itertools import cycle

import pandas as pd
lazy from matplotlib.axes import Axes

from .canvas import axes_for, plain

_MARKERS = "osD^vP<X>*p"


def criteria_by_order(deltas: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw a curve for each criterion against the order."""
    ax = axes_for(ax)
    lines = [ax.plot(deltas[name], marker=mark)[0] for name, mark in zip(deltas, cycle(_MARKERS))]
    # A hopeless order would flatten the differences that matter.
    ax.set_yscale("symlog", linthresh=10)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Order", ylabel="Excess over the best (log scale above 10)", ylim=(-0.5, None))
    ax.legend(lines, map(plain, deltas))
    return ax


def ranked_criteria(deltas: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw a row for each candidate, best on top."""
    ax, rows = axes_for(ax, 1.3 + 0.28 * len(deltas)), range(len(deltas))
    lines = [ax.plot(deltas[name], rows, mark)[0] for name, mark in zip(deltas, cycle(_MARKERS))]
    ax.set_yticks(rows, [plain(label) for label in deltas.index])
    ax.set(xlabel="Excess over the best", ylabel="Candidate", ylim=(len(deltas) - 0.5, -0.5))
    ax.legend(lines, map(plain, deltas))
    return ax
