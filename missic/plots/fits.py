"""Plots of one fit."""

import numpy as np
import pandas as pd
from scipy.special import ndtri
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from ..arrays import Array
from .canvas import GUIDE, IMPUTED, MOST_POINTS, OBSERVED, axes_for, new_figure, plain


def filled_series(
    filled: pd.DataFrame, name: str, kind: str, level: float, ax: Axes | None
) -> Axes:
    """Draw observed values as a line, and filled ones, which ``kind`` names, inside their band."""
    ax, index = axes_for(ax), filled.index
    times = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    is_filled = filled["se"].to_numpy() > 0
    # The band reaches the observed neighbours, so that a lone gap has some width.
    touches = np.convolve(is_filled, [1, 1, 1])[1:-1] > 0
    observed, estimated = filled["mean"].mask(is_filled), filled["mean"].where(touches)
    # Lines between thousands of points are slow to draw and only blot the picture.
    is_short = len(filled) < MOST_POINTS
    seen, dot = ("o-", 3) if is_short else ("o", 1)
    if is_short:
        ax.plot(times, estimated, ":", color=IMPUTED, lw=1)
    ax.plot(times, observed, seen, color=OBSERVED, ms=dot, lw=1, label="observed")
    ax.plot(times, estimated.where(is_filled), "s", color=IMPUTED, ms=dot, label=kind)
    band = filled.where(pd.Series(touches, index), axis=0)
    if len(filled) > 10 * MOST_POINTS:
        step = len(filled) // MOST_POINTS
        bins = band.groupby(np.arange(len(filled)) // step)
        times, band = times[::step], bins.agg({"lower": "min", "upper": "max"})
    label = f"{level:.0%} interval"
    ax.fill_between(times, band.lower, band.upper, color=IMPUTED, alpha=0.25, lw=0, label=label)
    ax.set(xlabel=plain(index.name or "Time"), ylabel=plain(name))
    ax.legend(ncols=3, loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def residual_checks(
    residuals: Array, against: Array, xlabel: str, correlations: tuple[Array, Array] | None = None
) -> Figure:
    """Draw standardised residuals, their normal quantiles, and any autocorrelations with counts."""
    figure, axes = new_figure(1, 3 if correlations else 2, size=(8, 2.9))
    is_known = ~np.isnan(residuals)
    residuals, against = residuals[is_known], against[is_known]
    dots = {"color": OBSERVED, "ms": 3, "rasterized": True}
    axes[0].plot(against, residuals, ".", **dots)
    axes[0].axhline(0, color=GUIDE, lw=1)
    axes[0].set(xlabel=xlabel, ylabel="Standardised residual")
    quantiles = ndtri((np.arange(len(residuals)) + 0.5) / len(residuals))
    axes[1].plot(quantiles, np.sort(residuals), ".", **dots)
    axes[1].axline((0, 0), slope=1, color=GUIDE, lw=1)
    axes[1].set(xlabel="Normal quantile", ylabel="Sorted residual")
    if correlations:
        values, pairs = correlations
        lags, bound = np.arange(1, len(values) + 1), 1.96 / np.sqrt(pairs)
        axes[2].fill_between(lags, -bound, bound, color=GUIDE, alpha=0.2, lw=0, step="mid")
        axes[2].bar(lags, values, width=0.5, color=OBSERVED)
        axes[2].locator_params(axis="x", integer=True)
        axes[2].set(xlabel="Lag", ylabel="Autocorrelation (95% band)")
    return figure
