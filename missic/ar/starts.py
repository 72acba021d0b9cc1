"""Where the search for an autoregression's maximum starts."""

import math
from collections.abc import Iterator

import numpy as np

from ..arrays import Array
from ..core.optimise import maximise
from ..core.run import Options, Run
from .layout import Layout, lagged_products, summed
from .model import ARModel, Expected


def climb_orders(
    layout: Layout, max_order: int, options: Options, margin: float
) -> Iterator[tuple[ARModel, Run]]:
    """Fit orders 0, 1, ... in turn. Each starts at the one before, so the likelihood only rises.

    An order gets its extra starts only if its BIC is within ``margin`` of the lowest so far.
    """
    u, covariance, lowest = np.zeros(0), np.eye(max_order) / layout.n_obs, math.inf
    for order, restarts in enumerate(count_restarts(layout, max_order)):
        model, penalty = ARModel(layout, order), order * math.log(layout.n_obs)
        model.start, model.guess = model.padded(u), covariance[:order, :order].copy()
        run = maximise(model, options)
        covariance[:order, :order] = model.guess
        if restarts and penalty - 2 * run.logliks[-1] < lowest + margin:
            model.other_starts = _scattered_starts(model, restarts)
            run, model.other_starts = maximise(model, options, run), ()
        u, lowest = run.thetas[-1][model.lags], min(lowest, penalty - 2 * run.logliks[-1])
        yield model, run


def count_restarts(layout: Layout, max_order: int) -> list[int]:
    """Say how many extra starts each order needs.

    In simulation, a second maximum appears only when few windows of order + 1 values are
    complete, and grows likelier as pairs at the scarcest lag run out and the gaps take over.
    """
    n_gaps = len(layout.sums.gaps)
    if not n_gaps or layout.windows(max_order) >= 16:
        return [0] * (max_order + 1)
    pairs = np.minimum.accumulate(lagged_products(layout.is_seen[None], max_order).ravel())
    # A long, almost empty series would take minutes.
    restarts, most = [0], max(2, 20_000 // n_gaps)
    for order in range(1, max_order + 1):
        support = pairs[order] / order * (layout.n_obs / n_gaps) ** 2
        is_safe = layout.windows(order) >= 16 or support > 64
        # High orders cost far more and are seldom chosen from data this thin.
        effort = 12 / math.sqrt(max(support, 1)) * min(1, 10 / order) ** 2
        restarts.append(0 if is_safe else min(round(effort), most))
    return restarts


def _scattered_starts(model: ARModel, count: int) -> Iterator[Array]:
    """Yield fixed starts: some anywhere, some around the warm one."""
    anywhere = 0.7 / np.sqrt(1 + np.arange(model.order) / 2)
    noise = np.random.default_rng(model.order).normal(size=(count, model.order))
    for index, row in enumerate(noise):
        start, model.guess = model.start.copy(), np.eye(model.order) / model.n_obs
        start[model.lags] = start[model.lags] + row / 2 if index % 3 == 1 else row * anywhere
        yield start


def longest_block_start(model: ARModel) -> Array:
    """Fit the longest run without gaps, as the 2016 paper does, to the order that it supports."""
    sums, lengths = model.layout.sums, model.layout.run_lengths
    longest, margin = int(lengths.argmax()), len(sums.products) - 1
    first, theta = margin + int(lengths[:longest].sum()) + longest, np.zeros(model.n_params)
    block = sums.columns[:, first : first + lengths[longest]]
    order = min(model.order, (block.shape[1] - len(block) + 1) // 4)
    if order > 0 and np.ptp(block[-1]) > 0:
        known = summed(block, sums.gaps[:0], order + sums.difference, sums.difference)
        *fitted, theta[-1] = ARModel(model.layout, order).m_step(Expected(known, np.zeros(order)))
        theta[: len(fitted)] = fitted
    return theta
