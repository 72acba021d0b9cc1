"""A series and its regressors, standardised and summed for the kernels."""

import math
from functools import cached_property

import numpy as np

from ..arrays import Array, Indices, kernel
from ..errors import DataError, listing
from .design import Design
from .kernels import Sums


class Layout:
    """Orthonormal regressors, and what least squares on them leaves of the series, at unit size.

    Gaps at the two ends are cut off: they carry no information, but would add to n and to Q.
    A column that repeats the ones before it is refused, except that a wave is dropped.
    With a difference, the first column is the constant, and it has no parameter.
    """

    def __init__(self, design: Design, order: int, may_drop_trend: bool = False) -> None:
        is_gap, difference = np.isnan(design.series.values), design.difference
        start, stop = int(is_gap.argmin()), len(is_gap) - int(is_gap[::-1].argmin())
        gaps, self.is_seen = is_gap[start:stop].nonzero()[0], 1.0 - is_gap[start:stop]
        self.n_obs = stop - start - len(gaps)
        columns = np.concatenate([design.columns(start, stop), [design.series.values[start:stop]]])
        columns[-1, gaps] = 0
        floors = np.abs(columns).max(axis=1) * ([1e-10] * len(design.terms) + [1e-17])
        factor = _orthonormalise(columns, self.is_seen, self.n_obs, floors)
        if design.exog and factor[-1, -1] < 1e4 * floors[-1]:
            raise DataError(f"The series is fitted exactly by exog, {listing(design.exog)}.")
        if len(repeats := np.flatnonzero(factor.diagonal()[:-1] == floors[:-1])):
            for term in (design.terms[place] for place in repeats):
                if term in design.exog or (term == "trend" and not may_drop_trend):
                    raise DataError(
                        f"Where the series is observed, {term!r} is constant or is a combination "
                        "of the columns before it. Leave one of them out."
                    )
            design = design.without([design.terms[place] for place in repeats])
            kept = np.delete(np.arange(len(columns)), repeats)
            columns, factor = columns[kept], factor[np.ix_(kept, kept)]
        columns[-1, gaps], self.log_unit = 0, math.log(factor[-1, -1])
        self.design, self.factor, self.names = design, factor, design.terms[difference:]
        self.sums = summed(columns[difference:], gaps, order + difference, difference)

    @cached_property
    def coefficient_map(self) -> Array:
        """The matrix that takes (slopes of ``theta``, 1) to every term's coefficient."""
        scaled = np.eye(len(self.factor))[:-1, self.sums.difference :] * self.factor[-1, -1]
        scaled[:, -1] = self.factor[:-1, -1]
        return np.asarray(np.linalg.solve(self.factor[:-1, :-1], scaled), dtype=float)

    @property
    def jacobian(self) -> Array:
        """The derivative of the named coefficients in the slopes of ``theta``."""
        return self.coefficient_map[self.sums.difference :, :-1]

    @cached_property
    def run_lengths(self) -> Indices:
        """The number of observed values before each gap, and after the last."""
        edges = np.concatenate([[-1], self.sums.gaps, [self.sums.n]])
        return np.asarray(edges[1:] - edges[:-1] - 1)

    def windows(self, order: int) -> int:
        """Count the stretches of order + 1 values that have no gap."""
        return int(np.maximum(self.run_lengths - order, 0).sum())


def summed(columns: Array, gaps: Indices, lags: int, difference: int) -> Sums:
    """Take the sums of columns whose last, the series, is zero in its gaps."""
    products, spread = lagged_products(columns, lags), np.zeros((lags + 1, lags + 1))
    margin, ones = np.zeros((len(columns), lags)), int((columns[0] == 1).all())
    padded = np.concatenate([margin, columns, margin], axis=1)
    ends = np.array([columns.T[:lags], columns.T[::-1][:lags]])
    products = np.add(products, products.mT, order="C")
    return Sums(padded, gaps, products, ends, spread, columns.shape[1], difference, ones)


def lagged_products(columns: Array, lags: int) -> Array:
    """Return, at [lag, i, j], the sum of columns[i, t] * columns[j, t + lag]."""
    size, n = columns.shape
    padded = np.concatenate([columns, np.zeros((size, lags))], axis=1)
    later = np.ndarray((lags + 1, size, n), float, padded, strides=(8, *padded.strides))
    # BLAS rounds differently on each processor, which would flip choices in simulations.
    return np.asarray(np.einsum("it,ljt->lij", columns, later) if size < 3 else columns @ later.mT)


@kernel
def _orthonormalise(columns: Array, is_seen: Array, n_obs: int, floors: Array) -> Array:
    """Run Gram-Schmidt in place, over the observed values, and return the triangular factor.

    A column with no more than its floor left becomes zero.
    """
    factor = np.zeros((len(columns), len(columns)))
    for j in range(len(columns)):
        for i in range(j + 1):
            overlap = 0.0
            for t in range(len(is_seen)):
                overlap += is_seen[t] * columns[i, t] * columns[j, t]
            if i < j:
                factor[i, j] = weight = overlap / n_obs
                for t in range(len(is_seen)):
                    columns[j, t] -= weight * columns[i, t]
        factor[j, j] = max(math.sqrt(overlap / n_obs), floors[j])
        weight = 1 / factor[j, j] if factor[j, j] > floors[j] else 0.0
        for t in range(len(is_seen)):
            columns[j, t] *= weight
    return factor
