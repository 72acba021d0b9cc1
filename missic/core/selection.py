"""Ranking fitted candidates."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from ..arrays import Array, Indices
from ..errors import DataError, listing, warn
from ..intervals import Moments
from ..plots.rankings import ranked_criteria
from ..summary import Summary
from .criteria import CRITERIA, Criteria, Criterion, Obstacles, as_criteria, as_criterion
from .fit import Fit


class Selection[FitType: Fit]:
    """Candidates fitted to the same data, ranked by one criterion.

    A fit that did not converge, or whose criterion is NaN, is listed last and cannot win.

    Attributes
    ----------
    fits : dict
        Each candidate's fit, by label.
    criterion : Criterion
        What they are ranked by.
    """

    _label_name = "model"
    _negligible_weight = 1e-6

    def __init__(
        self,
        fits: Mapping[Any, FitType],
        criterion: Criterion,
        largest: FitType | None,
        obstacles: Obstacles | None = None,
    ) -> None:
        self.fits, self.criterion = dict(fits), criterion
        self._largest, self._obstacles = largest, obstacles or {}
        self._labels = list(fits)
        self._fits: list[Any] = list(fits.values())
        self._converged = np.array([fit.converged for fit in self._fits])
        self._known: dict[Criterion, Array] = {}
        best = self._choice(criterion)
        for problem in dict.fromkeys(fit.problem for fit in self._fits if fit.problem):
            labels = [label for label, fit in fits.items() if fit.problem == problem]
            warn(f"Not ranked: {self._label_name} {listing(labels, 10)}, because {problem}.")
        if best is not None:
            self.fits[best].give_warnings()

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def best_label(self) -> Any:
        """The label of the candidate with the lowest criterion."""
        if (label := self._choice(self.criterion)) is None:
            raise DataError(
                f"No candidate can be ranked by {self.criterion.name}: none both converged and has "
                "a finite value. See the table, and each fit's problem."
            )
        return label

    @property
    def best(self) -> FitType:
        """The fit with the lowest criterion."""
        return self.fits[self.best_label]

    @property
    def weights(self) -> "pd.Series[float]":
        """exp(-delta / 2) for each candidate, scaled to sum to one."""
        return pd.Series(self._weights(), self._index(), name="weight")

    @property
    def table(self) -> pd.DataFrame:
        """The candidates, best first. ``delta`` is the criterion's excess over the best."""
        columns = {
            "n_params": np.array([fit.n_params for fit in self._fits]),
            "loglik": np.array([fit.loglik for fit in self._fits]),
            self.criterion.name: self._scores(self.criterion),
            "delta": self._deltas(self.criterion),
            "weight": self._weights(),
            "converged": self._converged,
        }
        return pd.DataFrame(columns, self._index()).take(self._ranking())

    def criteria(self, criteria: Criteria | None = None) -> pd.DataFrame:
        """Score the candidates by the given criteria or by all that apply."""
        chosen = self._resolve(criteria)
        scores = np.array([self._scores(each) for each in chosen]).T
        return pd.DataFrame(scores, self._index(), [each.name for each in chosen])

    def choices(self, criteria: Criteria | None = None) -> dict[str, Any]:
        """Return the label that each criterion picks, or None where it can rank nothing."""
        return {each.name: self._choice(each) for each in self._resolve(criteria)}

    def unranked(self, criteria: Criteria | None = None) -> dict[str, int]:
        """Count, for each criterion, the fits that did not converge or that it scores as NaN."""
        chosen = self._resolve(criteria)
        return {each.name: int(np.count_nonzero(np.isnan(self._deltas(each)))) for each in chosen}

    def rank_by(self, criterion: str | Criterion) -> Self:
        """Rank the same fits by another criterion."""
        other = copy.copy(self)
        other.criterion = as_criterion(criterion)
        self._scores(other.criterion)
        return other

    def plot(self, criteria: Criteria | None = None, ax: Axes | None = None) -> Axes:
        """Draw each candidate's excess over the best, by this criterion or by those given."""
        chosen = as_criteria(self.criterion if criteria is None else criteria)
        deltas = {each.name: self._deltas(each) for each in chosen}
        return self._draw(pd.DataFrame(deltas, self._index()), ax)

    def summary(self) -> Summary:
        """Describe the data and the ten leading candidates."""
        leader, best = self._fits[self._ranking()[0]], self._choice(self.criterion)
        facts, count = leader.data_facts(), len(self._fits)
        facts["Candidates"] = f"{count:,}" + "; the best 10 are shown" * (count > 10)
        facts["Best"] = "none can be ranked" if best is None else leader.title
        title = f"Selection by {self.criterion.name}"
        return Summary(title, facts, self.table.head(10), [*self._notes(), leader.assumption])

    def _notes(self) -> list[str]:
        if self.criterion.fit_term != "q":
            return []
        return ["Criteria that compare each model's own Q are not consistent; bic is."]

    def _draw(self, deltas: pd.DataFrame, ax: Axes | None) -> Axes:
        return ranked_criteria(deltas.iloc[self._ranking()[:15]], ax)

    def _term_weights(self, terms_of: Callable[[FitType], list[str]]) -> "pd.Series[float]":
        totals: dict[str, float] = {}
        for fit, weight in zip(self._fits, self._weights(), strict=True):
            for term in terms_of(fit):
                totals[term] = totals.get(term, 0.0) + weight
        return pd.Series(totals, name="weight", dtype=float).rename_axis("term")

    def _average(self, moments: Callable[[FitType], Moments]) -> Moments:
        """Mix the candidates' means and variances by weight, counting their disagreement."""
        best, weights = self.best, self._weights()
        leading = moments(best)
        centre = leading.mean
        kept = np.flatnonzero(weights > self._negligible_weight)
        shift = square = centre * 0
        for place, weight in zip(kept, weights[kept] / weights[kept].sum(), strict=True):
            fit = self._fits[place]
            mean, variance, _ = leading if fit is best else moments(fit)
            shift = shift + weight * (mean - centre)
            square = square + weight * (variance + (mean - centre) ** 2)
        return Moments(centre + shift, square - shift**2, leading.df)

    def _resolve(self, criteria: Criteria | None) -> list[Criterion]:
        if criteria is not None:
            return as_criteria(criteria)
        every = {name: each for name, each in CRITERIA.items() if name != "sic_cd"}
        every[self.criterion.name] = self.criterion
        return [each for each in every.values() if not each.obstacle(self._obstacles)]

    def _scores(self, criterion: Criterion) -> Array:
        if criterion not in self._known:
            criterion.require(self._obstacles)
            self._known[criterion] = criterion.score(self._fits, self._largest)
        return self._known[criterion]

    def _deltas(self, criterion: Criterion) -> Array:
        """Return each score's excess over the best, or NaN for a fit that is not ranked."""
        scores = self._scores(criterion)
        scores = np.where(self._converged & np.isfinite(scores), scores, np.nan)
        return np.asarray(scores - np.fmin.reduce(scores))

    def _choice(self, criterion: Criterion) -> Any:
        is_best = self._deltas(criterion) == 0
        return self._labels[is_best.argmax()] if is_best.any() else None

    def _ranking(self) -> Indices:
        return np.argsort(self._deltas(self.criterion), kind="stable")

    def _weights(self) -> Array:
        odds = np.fmax(np.exp(-self._deltas(self.criterion) / 2), 0)
        return np.asarray(odds / max(odds.sum(), 1))

    def _index(self) -> "pd.Index[Any]":
        return pd.Index(self._labels, name=self._label_name, tupleize_cols=False)
