"""A regression on completed tables, with its uncertainty by Rubin's rules."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ...arrays import Array, Mask
from ...core.em_fit import EMFit
from ...inputs.formulas import Formula
from ...intervals import Moments
from ..coding import find_coding
from ..results import RegressionFit
from .families import Maximum

NEEDS_LIKELIHOOD = 'needs the exact likelihood. Pass covariates="linear".'
SEPARATED = (
    "there is separation: some terms predict the response perfectly in some rows, so the "
    "likelihood has no maximum. Merge rare levels, or leave such a term out"
)


class Pooled(NamedTuple):
    """For each candidate and table: l, its part of T - d, and its score."""

    maximum: Maximum
    logliks: Array
    traces: Array
    scores: Array


class _Estimates(NamedTuple):
    """The parameters, U, and terms whose cross-products sum to V - U and to the draws' error."""

    values: Array
    within: Array
    between: Array
    noise: Array


class PooledFit(RegressionFit):
    """``loglik`` is G, the maximum of the log-likelihood averaged over the completed tables."""

    def __init__(
        self, engine: Any, formula: Formula, mask: Mask, start: Array, scores: Any, is_sound: bool
    ) -> None:
        self.engine, self.formula, self.title, self._mask = engine, formula, str(formula), mask
        self._is_normal, self._start = engine.family == "gaussian", start
        self.n, self.n_obs = max(engine.n, engine.design.n), engine.design.n_obs
        self.n_params, (self.loglik, lost) = int(np.count_nonzero(mask)) + self._is_normal, scores
        self.trace, self.problem = self.n_params + lost, None if is_sound else SEPARATED

    def __getattr__(self, name: str) -> Any:
        is_exact = name in ("model", "theta", "e_steps") or name in vars(EMFit)
        raise AttributeError(f"{name} {NEEDS_LIKELIHOOD}" if is_exact else name)

    @property
    def charged_params(self) -> float:
        return self.trace

    def common_q(self, largest: Any) -> float:
        return self.loglik

    @cached_property
    def pooled(self) -> Pooled:
        """The fit to full precision, which a ranking does not need."""
        tolerance = 1e-7 if self.converged else np.inf
        return self.engine.pool(self._mask[None], self._start[None], tolerance)

    @cached_property
    def _standardised(self) -> _Estimates:
        """The last parameter is the variance, which only a normal response reports."""
        found, columns = self.pooled.maximum, self.engine.design.columns(self.formula)
        spare, logliks = self.engine.n - len(columns), found.logliks[0]
        scales = -2 * logliks / spare if self._is_normal else np.ones(len(logliks))
        within = np.pad(found.covariance[0][np.ix_(columns, columns)], (0, 1)) * scales.mean()
        within[-1, -1] = 2 * scales.mean() ** 2 / spare
        steps = found.scores[0] @ found.covariance[0][:, columns]
        shifts = np.column_stack([steps, scales - scales.mean()])
        noise = self.engine.noise @ shifts
        between = np.vstack([shifts / len(shifts) ** 0.5, 2**0.5 * noise])
        return _Estimates(np.append(found.beta[0, columns], scales.mean()), within, between, noise)

    @cached_property
    def _reported(self) -> tuple[pd.DataFrame, Array]:
        """Return a table of the parameters in the user's terms, and their correlations."""
        design, found = self.engine.design, self._standardised
        names, matrix, offset = find_coding(design, self.formula, has_link=not self._is_normal)
        matrix = np.pad(matrix, (0, 1))
        matrix[-1, -1] = design.unit[design.target] ** 2
        values = matrix @ found.values + np.append(offset, 0)
        # The square of a standard error can overflow or vanish in extreme units.
        units = np.abs(matrix).max(axis=1)
        matrix /= units[:, None]
        between = found.between @ matrix.T
        total = matrix @ found.within @ matrix.T + between.T @ between
        se, noise = np.sqrt(total.diagonal()), np.linalg.norm(found.noise @ matrix.T, axis=0)
        table = {"estimate": values, "se": units * se, "fmi": ((between / se) ** 2).sum(axis=0)}
        frame = pd.DataFrame(table | {"mc_error": units * noise}, [*names, "sigma2"])
        return frame[: self.n_params], (total / np.outer(se, se))[: self.n_params, : self.n_params]

    @property
    def params(self) -> "pd.Series[float]":
        return self._reported[0]["estimate"].rename(None).copy()

    all_params = params

    @property
    def bse(self) -> "pd.Series[float]":
        return self._reported[0]["se"].rename(None).copy()

    def cov_params(self) -> pd.DataFrame:
        """Return V, Rubin's total covariance of the parameters."""
        bse = self.bse
        return pd.DataFrame(self._reported[1] * np.outer(bse, bse), bse.index, bse.index)

    @property
    def missing_information(self) -> Array:
        """The fractions of information lost to the gaps, largest first."""
        found, own = self._standardised, slice(self.n_params)
        between = found.between[:, own].T @ found.between[:, own]
        ratios = np.linalg.eigvals(np.linalg.solve(found.within[own, own] + between, between))
        return np.sort(ratios.real)[::-1]

    @property
    def df(self) -> Array | float:
        """The degrees of freedom of Barnard and Rubin."""
        spare, lost = self.engine.n - self._mask.sum(), self._reported[0]["fmi"].to_numpy()
        if not self.engine.draws_gaps:
            return float(spare) if self._is_normal else np.inf
        observed = spare * (spare + 1) / (spare + 3) * (1 - lost)
        # Tables from one chain are alike, the more so as more is lost, and count for less.
        count, chains = self.engine.likelihood.count, len(self.engine.noise)
        tables = count / (1 + (count / chains - 1) * lost**2)
        return np.asarray(1 / (1 / observed + lost**2 / (tables - 1)))

    def moments(self, rows: Any, is_new: bool = True) -> Moments:
        design, found, family = self.engine.design, self._standardised, self.engine.family
        link: Any = {"gaussian": np.positive, "binomial": expit, "poisson": np.exp}[family]
        columns, beta = design.columns(self.formula), self.pooled.maximum.beta[0]
        x, mean = rows.matrix[columns], link(beta @ rows.matrix)
        spread = np.zeros(len(mean))
        if rows.has_gaps(self.formula):
            draws, gappy = link(beta @ rows.drawn), rows.is_gappy
            mean[gappy], x[:, gappy] = draws.mean(axis=0), rows.centres[columns]
            spread[gappy] = draws.var(axis=0, ddof=1) * (1 + 1 / len(draws))
        slope = {"gaussian": 1.0, "binomial": mean * (1 - mean), "poisson": mean}[family]
        total = (found.within + found.between.T @ found.between)[:-1, :-1]
        variance = spread + slope**2 * np.einsum("pi,pi->i", total @ x, x) * is_new
        if family == "binomial":
            return Moments(mean, variance if is_new else slope)
        variance += slope * found.values[-1]
        if family == "poisson":
            return Moments(mean, variance)
        unit, df = design.unit[design.target], np.atleast_1d(self.df)[-1]
        return Moments(design.centre[design.target] + unit * mean, unit**2 * variance, df)

    def estimates_table(self) -> pd.DataFrame:
        extra = self._reported[0][["fmi", "mc_error"] if self.engine.draws_gaps else []]
        return super().estimates_table().assign(p=self.pvalues).join(extra)
