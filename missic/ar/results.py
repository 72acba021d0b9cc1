"""Fitted autoregressions, and what they say about the gaps and the future."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from ..arrays import Array
from ..core.criteria import Criterion
from ..core.em_fit import EMFit
from ..core.run import Run
from ..core.selection import Selection
from ..errors import DataError, listing
from ..inputs.grids import MOST_SLOTS
from ..inputs.values import read_count
from ..intervals import Moments, interval_table
from ..plots.fits import filled_series, residual_checks
from ..plots.rankings import criteria_by_order
from .design import read_exog
from .doubt import Doubt
from .layout import lagged_products
from .model import ARModel
from .recursions import variance_ratios, whiten
from .structural import Structural

GapLaw = Callable[[Array, Array], Any]
"""The `Moments` of the gaps in some values, given the design's columns there."""


class ARFit(EMFit):
    """A regression on time and ``exog`` whose errors, or their differences, are an autoregression.

    Its parameters are those that it has of: ``mean``, the level at the first step; the columns of
    ``exog``; ``trend``, the rise in one step; the season's waves ``cos1``, ``sin1``, ``cos2``, ...;
    ``ar.L1``, ``ar.L2``, ...; and ``sigma2``. A difference leaves no ``mean``.

    All intervals allow for the estimation of the parameters, though not for the choice of model.
    They are t intervals, with widths from the restricted (REML) estimate and Satterthwaite's
    degrees of freedom.

    Attributes
    ----------
    order : int
        The number of lags.
    structure : dict
        ``trend``, ``seasonal``, ``period`` and ``difference``, as :func:`fit_ar` takes them.
    """

    model: ARModel

    def __init__(self, model: ARModel, run: Run) -> None:
        super().__init__(model, run, f"AR({model.order})")
        self.order, self._design = model.order, model.layout.design
        self._series = self._design.series

    @property
    def structure(self) -> dict[str, Any]:
        design = self._design
        count = max(map(design.harmonic, design.terms), default=0)
        season = {"seasonal": count or False, "period": design.period if count else None}
        return {"trend": "trend" in design.terms, **season, "difference": design.difference}

    @property
    def roots(self) -> Any:
        """The roots of the lag polynomial without the difference, all outside the unit circle."""
        return np.roots(self.model.own_table(self.theta)[-1, ::-1])

    @property
    def df(self) -> Array | float:
        """The degrees of freedom of each parameter's t law."""
        return self._parameters.df

    @property
    def pvalues(self) -> "pd.Series[float]":
        """Two-sided p-values that agree with `conf_int`. They ignore any search."""
        return super().pvalues.mask(self.params.index == "sigma2")

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return intervals of level ``1 - alpha`` for the parameters.

        They are corrected for the bias of a short series, so they are wider than `bse` implies,
        and not quite centred on the estimates.

        Returns
        -------
        DataFrame
            ``lower`` and ``upper`` for each parameter.
        """
        table = super().conf_int(alpha)
        ends = table.to_numpy()
        return pd.DataFrame(np.vstack([ends[:-1], np.exp(ends[-1])]), table.index, table.columns)

    def impute(self, alpha: float = 0.05) -> pd.DataFrame:
        """Estimate every value from the observed ones, with intervals of level ``1 - alpha``.

        Returns
        -------
        DataFrame
            ``mean``, ``se``, ``lower`` and ``upper`` for each step of the series. Observed values
            come back as they are, with ``se`` zero.
        """
        return self._impute(self._doubt.gaps, alpha)

    def forecast(self, steps: int = 1, alpha: float = 0.05, *, exog: Any = None) -> pd.DataFrame:
        """Forecast the steps after the input's end, with intervals of level ``1 - alpha``.

        A fit with regressors needs their future values as ``exog``: a table whose index has the
        steps' labels, or one row for each step.

        Returns
        -------
        DataFrame
            ``mean``, ``se``, ``lower`` and ``upper`` for each step.
        """
        return self._forecast(self._doubt.gaps, self.order, steps, alpha, exog)

    @property
    def resid(self) -> "pd.Series[float]":
        """Standardised one-step prediction errors, independent N(0, 1) if the model is right."""
        values, table = self._series.values, self.model.levinson(self.theta)
        level = self.model.coefficients(self.theta) @ self._design.columns(0, len(values))
        centred = (values - level) / math.sqrt(self.model.to_params(self.theta)[-1])
        errors, first = np.full(len(values), np.nan), int(np.isnan(values).argmin())
        # With a difference, nothing predicts the first value.
        skip = self.model.difference
        ratios = np.append([1.0] * skip, variance_ratios(table[skip:, skip:]))
        errors[first + skip :] = whiten(centred[first:], table, ratios)[skip:]
        return pd.Series(errors, index=self._series.labels(), name="resid")

    def plot(
        self, steps: int = 0, alpha: float = 0.05, ax: Axes | None = None, *, exog: Any = None
    ) -> Axes:
        """Draw the series with its gaps filled, and ``steps`` forecasts, inside their band.

        Forecasts from regressors need their future values as ``exog``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        filled, kind = self.impute(alpha), "imputed" + " or forecast" * bool(steps)
        if steps:
            filled = pd.concat([filled, self.forecast(steps, alpha, exog=exog)])
        return filled_series(filled, self._series.name, kind, 1 - alpha, ax)

    def plot_residuals(self) -> Figure:
        """Draw the residuals in time, against normal quantiles, and their autocorrelations.

        Returns
        -------
        matplotlib.figure.Figure
        """
        errors = np.asarray(self.resid, dtype=np.float64)
        lags = min(max(20, 2 * self.order), len(errors) // 2)
        pairs = lagged_products(1.0 - np.isnan(errors[None]), lags).ravel()
        pairs[pairs == 0] = np.nan
        means = lagged_products(np.nan_to_num(errors[None]), lags).ravel() / pairs
        places = np.arange(len(errors), dtype=np.float64)
        return residual_checks(errors, places, "Position", (means[1:] / means[0], pairs[1:]))

    @cached_property
    def _doubt(self) -> Doubt:
        return Doubt(self.model, self.theta)

    @cached_property
    def _parameters(self) -> Moments:
        return self._doubt.parameters(self._covariance)

    @cached_property
    def t_law(self) -> tuple[Array, Array]:
        # The last is that of the log of the variance.
        mean, variance, _ = self._parameters
        return mean, np.sqrt(variance) if self.information.is_definite else mean * np.nan

    def _impute(self, law: GapLaw, alpha: float) -> pd.DataFrame:
        values, gaps = self._series.values, np.flatnonzero(np.isnan(self._series.values))
        found = law(values, self._design.columns(0, len(values)))
        mean, variance, df = values.copy(), np.zeros(len(values)), np.full(len(values), np.inf)
        mean[gaps], variance[gaps], df[gaps] = found
        return _intervals(mean, variance, df, self._series.labels(), alpha)

    def _forecast(
        self, law: GapLaw, order: int, steps: int, alpha: float, exog: Any
    ) -> pd.DataFrame:
        steps, wanted = read_count(steps, "steps", 1), list(self._design.exog)
        if steps > (limit := MOST_SLOTS * 10 // max(10, (order + len(self._design.terms)) ** 2)):
            raise DataError(f"steps is {steps:,}, and for this model the limit is {limit:,}.")
        labels, n = self._series.future_labels(steps), len(self._series.values)
        future = {} if exog is None else read_exog(exog, labels, labels, wanted)
        if list(future) != wanted:
            needed = f"future values of {listing(wanted)}" if wanted else "no regressors"
            raise DataError(f"This forecast takes {needed} as exog=.")
        recent = _recent(self._series.values, order + self.model.difference)
        columns = self._design.columns(n - len(recent), n + steps, future)
        mean, variance, df = law(np.append(recent, np.full(steps, np.nan)), columns)
        return _intervals(mean[-steps:], variance[-steps:], df[-steps:], labels, alpha)

    def data_facts(self) -> dict[str, str]:
        series, sums, n_obs = self._series, self.model.layout.sums, self.model.layout.n_obs
        first, last = series.given[[0, -1]].astype(str)
        outside, restored = len(series.values) - sums.n, len(series.values) - len(series.given)
        longest = np.diff(np.flatnonzero(self.model.layout.is_seen)).max() - 1
        return {
            "Data": f"{series.name}, {first} to {last}, {n_obs:,} values observed",
            "Range": f"{np.nanmin(series.values):g} to {np.nanmax(series.values):g}",
            "Frequency": f"{getattr(series.step, 'freqstr', series.step)}"
            + f"; skipped steps restored as gaps: {restored:,}" * bool(restored),
            "Gaps": f"{len(sums.gaps):,} of {sums.n:,} ({len(sums.gaps) / sums.n:.1%})"
            + f", longest run {longest:,}" * bool(longest)
            + f"; {outside:,} more at the ends" * bool(outside),
            "Structure": ", ".join(f"{name}={value}" for name, value in self.structure.items())
            + "; no season was tried" * (not self._design.period),
        }

    def cautions(self) -> list[str]:
        nearest = float(np.abs(self.roots).min(initial=np.inf))
        # A random walk's fitted root is within 14 / n of 1 about 95% of the time (Dickey-Fuller).
        # Lags that reach across a season give such roots as a matter of course.
        is_plain = not self.structure["seasonal"]
        if 1 - 1 / nearest > min(0.1, max(0.01, is_plain * 14 / self.n)):
            return []
        return [
            f"{self.title} has a root near the unit circle (modulus {nearest:.4f}). The series "
            "may need a difference, a trend, or a season of another period."
        ]


def _intervals(mean: Array, variance: Array, df: Array, labels: Any, alpha: float) -> pd.DataFrame:
    # Quantiles of t are slow to find, and hardly differ above this.
    least = df.min()
    return interval_table(Moments(mean, variance, least if least > 200 else df), labels, alpha)


def _recent(values: Array, order: int) -> Array:
    """Cut off the distant past: it tells nothing more once ``order`` values in a row are known."""
    size = 32 + 2 * order
    while size < len(values):
        gaps = np.flatnonzero(np.isnan(values[-size:]))
        if np.diff(gaps, prepend=-1, append=size).max() > order:
            break
        size *= 8
    return values[-size:]


class ARSelection(Selection[ARFit]):
    """A ranking of AR orders. Each label is an order.

    `forecast` and `impute` average the orders by weight. Under ``difference="auto"`` they also
    give `structural_weight` to a rival: the same regression, with errors whose level, slope and
    season drift under white noise. Each side's mean counts by its weight times its precision. This
    predicts most real series better. To use the orders alone, pass ``difference=0`` or 1.
    """

    _label_name = "order"
    _negligible_weight = 1e-3
    # A search by BIC may spare starts that another criterion needs. This makes them on demand.
    full_search: Callable[[], ARSelection] | None = None
    may_drift = False

    def rank_by(self, criterion: str | Criterion) -> ARSelection:
        """Rank the same orders by another criterion."""
        return Selection.rank_by(self._full, criterion)

    @cached_property
    def _full(self) -> ARSelection:
        return self.full_search() if self.full_search else self

    def _scores(self, criterion: Criterion) -> Array:
        return Selection._scores(self if criterion == self.criterion else self._full, criterion)

    def _deltas(self, criterion: Criterion) -> Array:
        return Selection._deltas(self if criterion == self.criterion else self._full, criterion)

    @property
    def term_weights(self) -> "pd.Series[float]":
        """For each lag, the summed weight of the orders that include it."""
        return self._term_weights(lambda fit: [f"ar.L{lag + 1}" for lag in range(fit.order)])

    @property
    def structural_weight(self) -> float:
        """The rival's weight, whose log-odds are its lead in BIC divided by 2√n_obs."""
        weight = self._rival.weight(self.best) if self.may_drift else 0.0
        return weight if weight > self._negligible_weight else 0.0

    @cached_property
    def _rival(self) -> Structural:
        return Structural(self.best._design, self.best.n)

    def forecast(self, steps: int = 1, alpha: float = 0.05, *, exog: Any = None) -> pd.DataFrame:
        """Average the models' forecasts by weight, with intervals of level ``1 - alpha``.

        With regressors, pass their future values as ``exog``: a table whose index has the steps'
        labels, or one row for each step.

        Returns
        -------
        DataFrame
            ``mean``, ``se``, ``lower`` and ``upper`` for each step after the input's end. ``se``
            includes the orders' disagreement. Models that weigh under 0.001 are left out.
        """
        order = max(*self.fits, self._rival.lags if self.structural_weight else 0)
        return self.best._forecast(self._mixture, order, steps, alpha, exog)

    def impute(self, alpha: float = 0.05) -> pd.DataFrame:
        """Average the models' imputations by weight, with intervals of level ``1 - alpha``.

        Returns
        -------
        DataFrame
            ``mean``, ``se``, ``lower`` and ``upper`` for each step of the series. ``se`` includes
            the orders' disagreement, and is zero for an observed value. Models that weigh under
            0.001 are left out.
        """
        return self.best._impute(self._mixture, alpha)

    def _mixture(self, values: Array, columns: Array) -> Moments:
        own = self._average(lambda fit: fit._doubt.gaps(values, columns))
        if not (weight := self.structural_weight):
            return own
        # In a product of the two laws, the vaguer has little say. In a mixture, a rival that
        # cannot follow a cycle would flatten its forecast.
        mean, variance, _ = self._rival.gaps(values, columns)
        share = weight / (weight + (1 - weight) * variance / own.variance)
        return Moments(own.mean + share * (mean - own.mean), variance * share / weight, own.df)

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if len(self.fits) > 1 and self._choice(self.criterion) == max(self.fits):
            notes.append("The largest order tried is the best: try a larger max_order.")
        return notes + ["forecast and impute also weigh a model that drifts."] * self.may_drift

    def _draw(self, deltas: pd.DataFrame, ax: Axes | None) -> Axes:
        return criteria_by_order(deltas, ax)
