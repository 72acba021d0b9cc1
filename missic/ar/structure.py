"""Choosing the trend, the season and the difference, before the order.

A pilot AR(3) around the widest design gives each term's squared t, and its nearest root's distance
from 1. The bars are high, so that a stationary series is seldom given any structure.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import DataError, check_choice
from ..inputs.series import TimeSeries
from ..inputs.values import read_count
from . import kernels
from .design import Design, natural_periods
from .layout import Layout, summed
from .newton import climb

_MOST_HARMONICS = 12
Wishes = dict[str, Any]
"""The arguments ``trend``, ``seasonal`` and ``difference``."""


class _Pilot(NamedTuple):
    gains: dict[str, float]
    distance: float


def choose_design(
    series: TimeSeries, exog: dict[str, Array], mean: bool, period: Any, wishes: Wishes
) -> Design:
    """Follow the user's ``wishes`` for the structure, and decide those that are "auto"."""
    check_choice("trend", wishes["trend"], ["auto", True, False])
    check_choice("difference", wishes["difference"], ["auto", 0, 1])
    if period is not None and not (wishes["seasonal"] and 2 <= period < math.inf):
        raise ValueError(f"period={period!r} must be at least 2, and needs seasonal=True.")
    n_obs = int(np.count_nonzero(~np.isnan(series.values)))
    auto = {name for name, wish in wishes.items() if wish == "auto"}
    if not mean or n_obs < 20 + 2 * len(exog):
        wishes, auto = wishes | dict.fromkeys(auto, False), set()
    count, difference = wishes["seasonal"], int(wishes["difference"] == 1)
    periods = ([period] if period else natural_periods(series)) if count else []
    if count == "auto":
        count = min(_MOST_HARMONICS, n_obs // 6)
        periods = [each for each in periods[:2] if len(series.values) >= 2 * each]
    elif count and not periods:
        raise DataError("The index does not show the length of a season. Give it, as in period=12.")
    count = read_count(_MOST_HARMONICS if count is True else count or 0, "seasonal")
    terms = ["mean"] * bool(mean or difference) + [*exog] + ["trend"] * bool(wishes["trend"])
    designs = [
        Design(terms + _waves(each, count), exog, each, difference, series)
        for each in periods[: 1 + ("seasonal" in auto)] or [0]
    ]
    if not auto:
        return designs[0]
    design, _ = max((_narrowed(each, auto, n_obs) for each in designs), key=lambda found: found[1])
    return design


def _waves(period: float, harmonics: int) -> list[str]:
    # At two steps a cycle, the sine is always zero.
    size = min(2 * harmonics, 2 * int(period / 2) - (period % 2 == 0))
    return [f"{('cos', 'sin')[place % 2]}{place // 2 + 1}" for place in range(size)]


def _narrowed(design: Design, auto: set[str], n_obs: int) -> tuple[Design, float]:
    """Return what a design clearly needs, and the evidence for its season."""
    # A short, slow series often looks like a trend, and its t is far from normal.
    price, reach, shortness = math.log(n_obs), n_obs**-0.5, (100 / n_obs) ** 2
    gains, distance = _pilot(design)
    is_flat = "trend" in auto and gains.get("trend", 0) < 20 + 10 * shortness
    has_trend = "trend" in gains and not is_flat
    # A fitted trend pulls a unit root away from 1, so without one the test is made again.
    may_wander = "difference" in auto and distance < 2 * reach
    if may_wander and (has_trend or _pilot(design.without(["trend"])).distance < reach / 2):
        design = replace(design, difference=1)
        gains = _pilot(design).gains
    if design.difference:
        is_flat = "trend" in auto and gains.get("trend", 0) < price + shortness
    # AIC sets the number of harmonics, once the season has shown that it is there at all.
    waves = [term for term in design.terms if design.harmonic(term) and "seasonal" in auto]
    ranks, net = map(design.harmonic, waves), [gains.get(wave, 0) - 2 for wave in waves]
    totals = np.bincount([0, *ranks], [0, *net]).cumsum()
    count = totals.argmax() if totals.max() > price + 6 else 0
    return design.without(["trend"] * is_flat + waves[2 * count :]), totals[count]


def _pilot(design: Design) -> _Pilot:
    layout = Layout(design, 3, may_drop_trend=True)
    size, sums, covariance = len(layout.names), layout.sums, np.eye(3) / layout.sums.n
    theta = np.zeros(size + 4)
    if size > 4:
        # Steps on the least-squares residuals alone are far cheaper, and end near the top.
        lags = 3 + sums.difference
        alone = summed(sums.columns[size:, lags:-lags], sums.gaps, lags, sums.difference)
        theta[size:] = climb(alone, theta[size:], covariance, 100, 0.1)[0][-1]
    theta = climb(sums, theta, covariance, 100, 0.1)[0][-1]
    # The columns are orthonormal in the order of the terms, so each gain is over those before it.
    *_, gram, rounding = kernels.e_step(sums, theta, False)
    # At a unit root, rounding can cost the precision its definiteness.
    root = np.linalg.cholesky(gram[:-1, :-1] * math.exp(-theta[-1]) + rounding * np.eye(size))
    estimates = theta[:size] + layout.factor[sums.difference : -1, -1] / layout.factor[-1, -1]
    gains = (estimates @ root) ** 2 * (1 - size / layout.n_obs)
    roots = np.roots(kernels.levinson(theta[size:-1], 0)[-1])
    return _Pilot(dict(zip(layout.names, gains.tolist(), strict=True)), min(abs(1 - roots)))
