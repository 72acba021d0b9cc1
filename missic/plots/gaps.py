"""The plot of where data have gaps."""

from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import LinearSegmentedColormap
lazy from matplotlib.patches import Patch

from ..inputs.series import read_series
from .canvas import IMPUTED, MOST_POINTS, OBSERVED, axes_for, plain


def plot_gaps(data: Any, ax: Axes | None = None) -> Axes:
    """Draw where a series, or each column of a table, has gaps.

    Parameters
    ----------
    data : DataFrame, Series or sequence
        A series is first placed on its grid, so that dropped dates show as gaps.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import missic
    >>> missic.plot_gaps([1.0, None, 3.0, 2.0]).get_xlabel()
    'Position'
    """
    is_table = isinstance(data, pd.DataFrame)
    if not is_table:
        series = read_series(data)
        data = pd.DataFrame({series.name: series.values}, series.labels())
    is_gap = data.isna()
    ax = axes_for(ax, 1.5 + 0.3 * is_gap.shape[1])
    # Long data are drawn in bins, shaded by their share of gaps.
    bins = np.arange(len(is_gap)) * min(len(is_gap), MOST_POINTS) // len(is_gap)
    shades = LinearSegmentedColormap.from_list("gaps", [OBSERVED, IMPUTED])
    extent = (-0.5, len(is_gap) - 0.5, is_gap.shape[1] - 0.5, -0.5)
    shares = is_gap.groupby(bins).mean().to_numpy().T
    ax.imshow(shares, shades, vmin=0, vmax=1, aspect="auto", interpolation="none", extent=extent)
    labels = [f"{plain(name)} ({share:.0%} missing)" for name, share in is_gap.mean().items()]
    ax.set_yticks(range(len(labels)), labels)
    ax.set(xlabel="Row" if is_table else "Position", ylabel="Variable")
    if not is_table and not isinstance(is_gap.index, pd.RangeIndex):
        ticks = np.unique(np.linspace(0, len(is_gap) - 1, 4).round().astype(int))
        ax.set_xticks(ticks, is_gap.index[ticks].astype(str))
        ax.set_xlabel(plain(is_gap.index.name or "Time"))
    ax.grid(False)
    ax.hlines(np.arange(1, len(labels)) - 0.5, *extent[:2], color="white")
    keys = [Patch(color=OBSERVED, label="observed"), Patch(color=IMPUTED, label="missing")]
    ax.legend(handles=keys, ncols=2, loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    return ax
