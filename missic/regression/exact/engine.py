"""Fitting candidates by the exact likelihood, and filling and predicting rows from them."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Array
from ...core.em_fit import EMFit
from ...core.optimise import maximise
from ...core.run import Options
from ...errors import DataError, listing
from ...inputs.formulas import Formula
from ...intervals import Moments, interval_table
from ..new_rows import NewRows
from ..results import RegressionFit
from . import kernels
from .groups import Grouping
from .model import RegressionModel, Sample


class Exact:
    """Fits candidates to shared data. The widest goes first, and its E-step starts the others."""

    predictions = staticmethod(interval_table)
    completions = None

    def __init__(self, sample: Sample, widest: Formula, options: Options) -> None:
        self.sample, self.design, self.options = sample, sample.design, options
        self.widest = ExactFit(self, widest, None)

    def fit(self, formulas: list[Formula]) -> Iterator[ExactFit]:
        """Fit some candidates."""
        for formula in formulas:
            is_widest = formula == self.widest.formula
            yield self.widest if is_widest else ExactFit(self, formula, self.widest.stats)

    def read(self, new: Any) -> _GroupedRows:
        """Lay out rows to predict."""
        return _GroupedRows(self.sample, new)

    def impute(self, average: Callable[[Any], Moments], alpha: float) -> pd.DataFrame:
        """Fill the table's own gaps by each candidate, and combine those by ``average``."""
        design, rows = self.design, _GroupedRows(self.sample, None, shows_response=True)
        factors = [design.response, *design.incomplete]
        wanted = [design.parts[factor,][0] for factor in factors]
        observed = np.hstack([design.values[factor] for factor in factors])
        is_gap = np.isnan(observed)
        seen = np.count_nonzero(~is_gap, axis=0)

        def moments(fit: ExactFit) -> Moments:
            means, variances, _ = rows.conditional(fit, wanted)
            sizes = [np.count_nonzero(fit.model.targets == target) - 1 for target in wanted]
            # Each equation's own error is added at its average over the rows.
            variances *= (seen + sizes) / (seen - sizes)
            return Moments(np.where(is_gap, means, observed), variances, min(seen - sizes))

        return interval_table(average(moments), design.index, alpha, [f.text for f in factors])

    def facts(self) -> dict[str, str]:
        """Describe the covariate model."""
        relation = "ignoring" if self.sample.is_independent else "linear in"
        names = ", ".join(factor.text for factor in self.design.incomplete)
        return {"Covariate model": names and f"{names}: normal, {relation} the complete terms"}


class _GroupedRows(NewRows):
    """Rows grouped by their gaps."""

    def __init__(self, sample: Sample, new: Any, shows_response: bool = False) -> None:
        super().__init__(design := sample.design, new, shows_response)
        self.matrix = design.standardise(self.values)
        # Complete covariates have no model of their own. Gaps in them, in new rows, get the normal
        # law with the fitted data's means and covariances.
        plain = [column for column in sample.given if len(design.factors[column]) < 2]
        self.omega, block = np.zeros_like(sample.base), np.ix_(plain, plain)
        self.omega[block] = np.linalg.inv(sample.base[block] / design.n)
        found = Grouping(design, self.matrix, self.gaps, plain + sample.targets)
        levels = [design.parts[f,] for f in self.gaps if design.variables[f].is_categorical]
        self.unmodelled = {*np.flatnonzero(found.is_stuck)}.union(*levels)
        self.places, self.groups = found.places, found.groups

    def conditional(self, fit: ExactFit, wanted: list[int], errors: Array | None = None) -> Moments:
        """Give some columns' means and variances. ``errors`` is the coefficients' covariance."""
        design, sizes = fit.engine.design, np.diff(self.groups.bounds)
        filled, spreads = kernels.fill(self.groups, fit.model.omega(fit.theta) + self.omega)
        spreads = spreads[:, wanted].repeat(sizes, axis=0)
        if errors is not None:
            spreads += np.einsum("ij,ij->i", filled @ errors, filled)[:, None]
        means, variances = self.matrix[wanted].T, np.zeros((len(self.index), len(wanted)))
        means[self.places], variances[self.places] = filled[:, wanted], spreads
        unit = design.unit[wanted]
        return Moments(design.centre[wanted] + unit * means, unit**2 * variances)


class ExactFit(RegressionFit, EMFit):
    """A regression by maximum likelihood. `all_params` adds the chain of covariate models."""

    model: RegressionModel

    def __init__(self, engine: Exact, formula: Formula, stats: Array | None) -> None:
        model = RegressionModel(engine.sample, formula)
        model.start = model.cold_start() if stats is None else model.m_step(stats)
        self.engine, self.formula, self.n_shared = engine, formula, len(engine.sample.chain)
        super().__init__(model, maximise(model, engine.options), str(formula))

    @cached_property
    def df(self) -> float:
        """The residual degrees of freedom, times the share of ``sigma2``'s information kept."""
        count = len(self.model.predictors)
        share = 2 / self.information.covariance[count, count] / self.n_obs
        return float(np.fmax((self.n_obs - count) * share, 1))

    @property
    def _inflation(self) -> float:
        """The factor by which the squares of `bse` fall short in a small sample."""
        return 1 + len(self.model.predictors) / self.df

    @cached_property
    def t_law(self) -> tuple[Array, Array]:
        return np.asarray(self.params), np.asarray(self.bse) * self._inflation**0.5

    def moments(self, rows: _GroupedRows, is_new: bool = True) -> Moments:
        design, columns = self.engine.design, self.model.predictors
        rows.has_gaps(self.formula)
        if is_new and (lost := [design.names[c] for c in columns if c in rows.unmodelled]):
            raise DataError(
                f"{listing(lost)} is categorical and has gaps, or is not linear in a row's gaps, "
                'so the exact likelihood cannot predict from it. Use covariates="flexible".'
            )
        own, count = np.eye(len(design.names))[:, columns], len(columns)
        errors = own @ self.information.covariance[:count, :count] @ own.T if is_new else None
        mean, variance, _ = rows.conditional(self, [design.target], errors)
        inflation, df = (self._inflation, self.df) if is_new else (1, np.inf)
        return Moments(mean[:, 0], variance[:, 0] * inflation, df)
