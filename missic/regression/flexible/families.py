"""The response's log-likelihood on completed tables, maximised for many candidates at once.

Every candidate has a coefficient for each of the design's columns, and holds the unused at zero.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ...arrays import Array, Mask

MOST_STEPS = 20
_BLOCK_ROWS = 1024
_pairs = cache(np.triu_indices)
Expansion = tuple[Array, Array, Array]
"""For each candidate: l and its slope on each table, and the information averaged over them."""


class LeastSquares:
    """A normal response with unit variance, for which a table is its cross-products."""

    def __init__(self, shared: Array, varying: Iterable[Array], target: int) -> None:
        self.products = shared @ shared.T + np.array([x @ x.T for x in varying])
        self.target, self.reach, self.count = target, np.ones(len(shared)), len(self.products)

    def start(self, masks: Mask) -> Array:
        """Return coefficients near each candidate's maximum."""
        average = self.products.mean(axis=0)
        return _inverse(average, masks) @ average[self.target]

    def expand(self, beta: Array, count: int, informed: int) -> Expansion:
        """Expand l about some coefficients, on the first ``count`` tables."""
        residual = np.eye(beta.shape[1])[self.target] - beta
        scores = (residual @ self.products[:count]).swapaxes(0, 1)
        squares = np.einsum("ckp,cp->ck", scores, residual)
        return -squares / 2, scores, self.products[:count].mean(axis=0)


class Canonical:
    """A binomial or Poisson response, which each matrix holds unstandardised in row ``target``."""

    def __init__(self, shared: Array, varying: Iterable[Array], target: int, family: str) -> None:
        self.tables, self.target, self.family = [shared, *varying], target, family
        self.count = len(self.tables) - 1
        self.reach = np.max([np.abs(x).max(axis=1, initial=0) for x in self.tables], axis=0)

    def start(self, masks: Mask) -> Array:
        """Return coefficients near each candidate's maximum, by climbing on a few tables."""
        # The first guess is zeros if binomial, and else a weighted fit to the logs of the counts.
        x = np.hstack(self.tables[:2])
        counts = np.ones(x.shape[1]) if self.family == "binomial" else x[self.target] + 0.5
        beta = first = _inverse(x * counts @ x.T, masks) @ (x @ (counts * np.log(counts)))
        for count in sorted({1, self.count // 20} - {0, self.count}):
            found = climb(self, masks, beta, count, 0.9)
            beta = np.where(found.has_settled[:, None], found.beta, first)
        return beta

    def expand(self, beta: Array, count: int, informed: int) -> Expansion:
        """Expand l on the first ``count`` tables, and take the information from ``informed``."""
        size = beta.shape[1]
        logliks, scores = np.zeros((len(beta), count + 1)), np.zeros((len(beta), count + 1, size))
        information, (left, right) = np.zeros((len(beta), size, size)), _pairs(size)
        upper = np.zeros((len(beta), len(left)))
        for k, table in enumerate(self.tables[: count + 1]):
            for first in range(0, table.shape[1], _BLOCK_ROWS):
                x, share = table[:, first : first + _BLOCK_ROWS], 1 / informed if k else 1.0
                totals, response = x @ x[self.target], x[self.target]
                mean, cumulants = _cumulants(self.family, beta @ x, response)
                logliks[:, k] += beta @ totals - cumulants.sum(axis=1)
                scores[:, k] += totals - mean @ x.T
                if k > informed:
                    continue
                weights = mean * (1 - mean) if self.family == "binomial" else mean
                # Many candidates can share the products of each pair of columns.
                if len(beta) > size / 2:
                    upper += share * (weights @ (x[left] * x[right]).T)
                else:
                    upper += share * (x * weights[:, None] @ x.T)[:, left, right]
        information[:, left, right] = information[:, right, left] = upper
        return logliks[:, :1] + logliks[:, 1:], scores[:, :1] + scores[:, 1:], information


Likelihood = LeastSquares | Canonical


def on_tables(family: str, shared: Array, varying: Iterable[Array], target: int) -> Likelihood:
    """Set l up on tables that share some rows."""
    if family == "gaussian":
        return LeastSquares(shared, varying, target)
    return Canonical(shared, varying, target, family)


def log_density(family: str, response: Array, eta: Array, variance: float) -> Array:
    """Give each response's log density at its linear predictor."""
    if family == "gaussian":
        return np.asarray(-(np.log(2 * np.pi * variance) + (response - eta) ** 2 / variance) / 2)
    return response * eta - _cumulants(family, eta, response)[1]


def _cumulants(family: str, eta: Array, response: Array) -> tuple[Array, Array]:
    """Return the means, and what the log density takes from response times ``eta``."""
    mean = np.exp(eta.clip(-300, 300))
    if family == "poisson":
        return mean, mean + gammaln(response + 1)
    total = mean + 1
    return np.divide(mean, total, out=mean), np.log(total, out=total)


class Maximum(NamedTuple):
    """For each candidate: its estimate, l and its slope on each table, and U."""

    beta: Array
    logliks: Array
    scores: Array
    covariance: Array
    has_settled: Mask


def climb(family: Likelihood, masks: Mask, beta: Array, count: int, tolerance: float) -> Maximum:
    """Take Newton steps until the last moves no row's linear predictor by ``tolerance``.

    Under separation each step moves some by about one, so that never happens.
    """
    (candidates, size), beta = masks.shape, beta.copy()
    logliks, scores = np.empty((candidates, count)), np.empty((candidates, count, size))
    covariance, is_active = np.empty((candidates, size, size)), np.ones(candidates, dtype=bool)
    # The information costs most and varies least, so a rough climb takes it from a few tables.
    informed = min(count, 10) if tolerance > 0.1 else count
    for _ in range(MOST_STEPS):
        heights, slopes, information = family.expand(beta[is_active], count, informed)
        covariance[is_active] = inverse = _inverse(information, masks[is_active])
        slope = slopes.mean(axis=1, keepdims=True)
        step = (slope @ inverse)[:, 0]
        logliks[is_active] = heights + np.einsum("ckp,cp->ck", slopes - slope / 2, step)
        scores[is_active], beta[is_active] = slopes - slope, beta[is_active] + step
        is_active[is_active] = ~(np.abs(step) @ family.reach < tolerance)
        if not is_active.any():
            break
    return Maximum(beta, logliks, scores, covariance, ~is_active)


def climb_on(family: str, target: int, rows: Array, masks: Mask, tolerance: float = 0.5) -> Maximum:
    """Fit some candidates to a single table."""
    likelihood = on_tables(family, rows, [rows[:, :0]], target)
    return climb(likelihood, masks, likelihood.start(masks), 1, tolerance)


def _inverse(matrices: Array, masks: Mask) -> Array:
    """Invert each candidate's own block, and leave zeros around it."""
    is_own, identity = masks[:, None] & masks[:, :, None], np.eye(masks.shape[1])
    ridge = 1e-15 * np.trace(matrices, axis1=-2, axis2=-1)[..., None, None] + 1e-100
    return np.linalg.inv(np.where(is_own, matrices + ridge * identity, identity)) * is_own
