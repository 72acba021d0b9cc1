"""Completed values beside observed ones."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from .canvas import IMPUTED, OBSERVED, new_figure, plain


def completed_values(columns: Mapping[str, tuple["pd.Series[Any]", Any]]) -> Figure:
    """Draw a panel for each column, from its observed values and its completed ones."""
    width = min(len(columns), 3)
    height = math.ceil(len(columns) / width)
    figure, axes = new_figure(height, width, size=(1 + 2.4 * width, 0.5 + 2.3 * height))
    for ax in np.ravel(axes)[len(columns) :]:
        ax.remove()
    for ax, (name, (observed, drawn)) in zip(np.ravel(axes), columns.items(), strict=False):
        samples, bins = [observed.to_numpy(), drawn], 20
        if observed.dtype != float:
            levels = pd.factorize(observed, sort=True)[1].astype(object)
            samples = [levels.get_indexer(pd.Index(sample, dtype="object")) for sample in samples]
            edges: Any = np.arange(len(levels) + 1) - 0.5
            ticks, bins = np.arange(0, len(levels), math.ceil(len(levels) / 8)), edges
            ax.set_xticks(ticks, [plain(level) for level in levels[ticks]], rotation=30, ha="right")
        shares = [np.full(len(sample), 1 / len(sample)) for sample in samples]
        ax.hist(samples, bins, weights=shares, color=[OBSERVED, IMPUTED])
        ax.set(xlabel=plain(name), ylabel="Share of values")
    figure.legend(ax.containers, ["observed", "completed"], ncols=2, loc="outside upper right")
    return figure
