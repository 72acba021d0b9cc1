"""Fitted regressions, and what they say about gaps and new rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri
lazy from matplotlib.figure import Figure

from ..arrays import Array
from ..core.fit import Fit
from ..core.selection import Selection
from ..inputs.formulas import Formula, term_name
from ..inputs.values import read_count
from ..intervals import Moments
from ..plots.completions import completed_values
from ..plots.fits import residual_checks


class RegressionFit(Fit):
    """A fitted regression, with parameters ``Intercept``, the terms' columns, and ``sigma2``.

    Only a Gaussian response has ``sigma2``. Intervals allow for the gaps and for the estimation of
    the parameters, but not for any search. Compare scores only within one selection.

    By default ``loglik`` is G, the maximum of the response's log-likelihood averaged over the
    completed tables, and ``trace`` is T = tr(U⁻¹V), for Rubin's within and total covariances.
    In a search of curves T can be less: see :func:`select_regression`. ``sigma2`` has the divisor
    n - p. The summary gives each parameter's fraction of missing information, ``fmi``, and the
    error that the finite number of draws leaves in it, ``mc_error``.

    With ``covariates="linear"`` or ``"independent"`` it is also an :class:`EMFit`. Then ``loglik``,
    ``n_params`` and ``all_params`` include the covariate model, a chain of regressions of each
    incomplete covariate on those before it, and ``sigma2`` has the divisor n.
    """

    formula: Formula
    # The engine that fitted it, which holds what the candidates share.
    engine: Any

    @property
    def terms(self) -> list[str]:
        """The terms, without the intercept."""
        return [term_name(term) for term in self.formula.terms]

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give intervals of level ``1 - alpha``: t for a coefficient, chi-squared for ``sigma2``.

        Returns
        -------
        DataFrame
            Columns ``lower`` and ``upper``, and a row for each parameter.
        """
        table = super().conf_int(alpha)
        if "sigma2" in table.index:
            sigma2, se, scale = self.params.iloc[-1], self.bse.iloc[-1], self.t_law[1][-1]
            quantiles = chdtri(2 * (sigma2 / scale) ** 2, [alpha / 2, 1 - alpha / 2])
            table.iloc[-1] = sigma2 * (2 * (sigma2 / se) ** 2 / quantiles)
        return table

    def predict(self, new: Any, alpha: float = 0.05) -> pd.DataFrame:
        """Predict the response of new rows, which may have gaps.

        A column that this model does not use may be left out.

        Returns
        -------
        DataFrame
            ``mean``, ``se``, ``lower`` and ``upper`` for each row. ``mean`` is on the response's
            scale, so a probability if it is binomial. The interval is then for that probability,
            and otherwise for a new observation. It widens with the row's gaps.
        """
        rows = self.engine.read(new)
        return self.engine.predictions(self.moments(rows), rows.index, alpha)

    def impute(self, alpha: float = 0.05) -> pd.DataFrame:
        """Fill the response and each incomplete covariate, given the rest of its row.

        Returns
        -------
        DataFrame
            Its columns have two levels: ``result["mean"]`` is the filled table, and ``"se"``,
            ``"lower"`` and ``"upper"`` have its shape. Observed values come back as they are. For
            a category, ``"mean"`` holds the likeliest level and ``"probability"`` its chance.
            The exact likelihood fills a transformed variable, and the default its source columns.
        """
        return self.engine.impute(lambda moments: moments(self), alpha)

    def completions(self, count: int | None = None) -> list[pd.DataFrame]:
        """Draw completed copies of the data, for any other analysis by multiple imputation.

        Every gap in a column that some candidate reads, or in an auxiliary one, gets a possible
        value. An analysis that uses other columns should name them as ``auxiliary``.

        Returns
        -------
        list of DataFrame
            ``count`` tables with the data's index, columns and types. The default is 20, or all
            the ``imputations`` that were given.
        """
        count = count if count is None else read_count(count, "count", 1)
        return list(self._completions.tables(count))

    def plot_completions(self) -> Figure:
        """Draw each incomplete column's completed values beside its observed ones.

        They differ where the gaps depend on other columns. Look for values that are not credible.

        Returns
        -------
        matplotlib Figure
        """
        source = self._completions
        columns = {
            name: (column.dropna(), source.decode(name, source.cells[name].ravel()))
            for name, column in source.columns.items()
            if column.hasnans
        }
        if not columns:
            raise ValueError("The data have no gaps, so nothing was completed.")
        return completed_values(columns)

    @property
    def _completions(self) -> Any:
        if self.engine.completions is None:
            raise ValueError('Completions come from the flexible law. Pass covariates="flexible".')
        return self.engine.completions

    @property
    def resid(self) -> "pd.Series[float]":
        """Standardised errors in predicting each response from its row's observed covariates."""
        return pd.Series(self._residuals()[1], self.engine.design.index, name="resid")

    def plot_residuals(self) -> Figure:
        """Draw the residuals against the fitted values, and against normal quantiles.

        Returns
        -------
        matplotlib Figure
        """
        fitted, residuals = self._residuals()
        return residual_checks(residuals, fitted, "Fitted value")

    def _residuals(self) -> tuple[Array, Array]:
        """Return the fitted values and the residuals."""
        design, found = self.engine.design, self.moments(self.engine.read(None), False)
        response = design.values[design.response][:, 0]
        if design.family == "binomial":
            response = (response - design.centre[design.target]) / design.unit[design.target]
        return found.mean, (response - found.mean) / np.sqrt(found.variance)

    def moments(self, rows: Any, is_new: bool = True) -> Moments:
        raise NotImplementedError

    def data_facts(self) -> dict[str, str]:
        design = self.engine.design
        complete = np.count_nonzero(design.observed(range(len(design.names))))
        empty = len(design.index) - design.n
        counts = {factor: np.count_nonzero(is_gap) for factor, is_gap in design.gaps.items()}
        gaps = [f"{f.text} {k:,} ({k / design.n:.1%})" for f, k in counts.items()]
        sources = {n: c for each in design.variables.values() for n, c in each.sources.items()}
        numbers = {name: c.to_numpy() for name, c in sources.items() if c.dtype == float}
        ranges = [f"{n} {np.fmin.reduce(v):g} to {np.fmax.reduce(v):g}" for n, v in numbers.items()]
        lost = {*design.span(self.formula)} - {*design.columns(self.formula)}
        facts = {
            "Data": f"{design.n:,} rows, {complete:,} complete, {design.n_obs:,} with a response"
            + f"; {empty:,} empty rows left out" * bool(empty),
            "Gaps": ", ".join(gaps) or "none",
            "Ranges": ", ".join(ranges),
            "Not estimable": ", ".join(design.names[column] for column in sorted(lost)),
        }
        return {name: fact for name, fact in (facts | self.engine.facts()).items() if fact}


class RegressionSelection(Selection[RegressionFit]):
    """A ranking of regressions. Each label is a formula, or the name that you gave it."""

    @property
    def term_weights(self) -> "pd.Series[float]":
        """For each term, the summed weight of the candidates that include it."""
        return self._term_weights(lambda fit: fit.terms).sort_values(ascending=False, kind="stable")

    def _notes(self) -> list[str]:
        leaders = self._ranking()[:2]
        fits: list[Any] = [self._fits[place] for place in leaders]
        if len(fits) < 2 or fits[0].engine.completions is None or not fits[0].engine.draws_gaps:
            return super()._notes()
        # A criterion is nearly a mean over the tables, whose spread gives its error.
        scores, terms = self._scores(self.criterion)[leaders], []
        for fit, score in zip(fits, scores, strict=True):
            factor = (score + 2 * fit.loglik) / fit.trace
            terms.append(factor * fit.pooled.traces[0] - 2 * fit.pooled.logliks[0])
        error = np.linalg.norm(fits[0].engine.noise @ (terms[1] - terms[0]))
        note = (
            f"The two leaders are too close for the draws to separate: they differ by "
            f"{scores[1] - scores[0]:.2f}, with a Monte Carlo error of {error:.2f}."
        )
        return [note] if fits[1].converged and scores[1] - scores[0] < 2 * error else []

    def predict(self, new: Any, alpha: float = 0.05) -> pd.DataFrame:
        """Average the candidates' predictions for new rows by weight.

        Returns
        -------
        DataFrame
            Laid out as by :meth:`RegressionFit.predict`. ``se`` includes their disagreement.
        """
        rows = self.best.engine.read(new)
        moments = self._average(lambda fit: fit.moments(rows))
        return self.best.engine.predictions(moments, rows.index, alpha)

    def impute(self, alpha: float = 0.05) -> pd.DataFrame:
        """Fill the gaps. Under the exact likelihood, average the candidates' values by weight.

        Returns
        -------
        DataFrame
            Laid out as by :meth:`RegressionFit.impute`.
        """
        return self.best.engine.impute(self._average, alpha)
