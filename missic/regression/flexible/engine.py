"""Regressions on completed tables: one E-step for all candidates, under a wider law than theirs."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
lazy from scipy.stats import nbinom

from ...arrays import Array, Mask
from ...inputs.formulas import Formula
from ...intervals import Moments, half_width, interval_table
from ..design import choose_family
from .completions import Completions
from .drawn_rows import DrawnRows
from .families import climb, climb_on, on_tables
from .pooled import Pooled, PooledFit
from .threads import in_threads


class Flexible:
    """Fits candidates to the same completed tables."""

    def __init__(self, source: Completions, outermost: list[Formula]) -> None:
        self.completions, self.family = source, source.design.family
        self.design = design = source.design
        response = design.values[design.response][:, 0]
        is_complete = np.zeros(len(response), dtype=bool)
        is_complete[design.is_used] = design.observed(range(len(design.names)))
        # A response filled from its own predictors would add only noise, and the law's errors.
        is_kept = source.is_used if source.has_help else ~np.isnan(response)
        self.n, is_drawn = int(is_kept.sum()), is_kept & ~is_complete
        self.draws_gaps = bool(is_drawn.any())
        self._shared = design.matrix[:, is_complete[design.is_used]]
        varying: Iterable[Array] = [self._shared[:, :0]]
        if self.draws_gaps:
            drawn = source.matrices(source.rows, source.values, source.cells, is_drawn)
            varying = map(self._checked, drawn) if source.are_given else drawn
        self.likelihood = on_tables(self.family, self._shared, varying, design.target)
        # Its rows turn the tables' values of any statistic into terms of the mean's variance.
        groups = source.independent if self.draws_gaps else 1
        means = np.arange(self.likelihood.count) % groups == np.arange(groups)[:, None]
        means = means / means.sum(axis=1, keepdims=True)
        self.noise = (means - means.mean(axis=0)) / math.sqrt(max(groups * (groups - 1), 1))
        # Completions can hide a separation of the observed rows, which the complete ones share.
        every = np.arange(len(design.names))[None] != design.target
        self._climb_on = partial(climb_on, self.family, design.target)
        has_link = self.draws_gaps and self.family != "gaussian"
        self._may_separate = has_link and not self._climb_on(self._shared, every).has_settled[0]
        self._reference: Pooled | None = None
        self.widest = self._fit_batch(outermost[:1])[0]
        if source.has_curves and len(outermost) == 1 and self.widest.converged:
            self._reference = self.widest.pooled

    def _checked(self, matrix: Array) -> Array:
        """Refuse an imputed response that the family cannot give."""
        values = np.append(matrix[self.design.target], [0, 1])
        choose_family(self.family, f"{self.design.response.text}, as imputed", values.round(6))
        return matrix

    def fit(self, formulas: list[Formula]) -> list[PooledFit]:
        """Fit some candidates, in batches that stay within a processor's cache."""
        step = int(np.clip(2**20 // len(self.design.names) ** 2, 1, 64))
        batches = [formulas[first : first + step] for first in range(0, len(formulas), step)]
        return [fit for fits in in_threads(self._fit_batch, batches, "Fitting") for fit in fits]

    def _fit_batch(self, formulas: list[Formula]) -> list[PooledFit]:
        masks = np.zeros((len(formulas), len(self.design.names)), dtype=bool)
        for mask, formula in zip(masks, formulas, strict=True):
            mask[self.design.columns(formula)] = True
        found = self.pool(masks, self.likelihood.start(masks), 0.5 if self.draws_gaps else 1e-4)
        is_sound = found.maximum.has_settled | (self.family == "gaussian")
        if self._may_separate:
            for k in np.flatnonzero(is_sound & ~self._climb_on(self._shared, masks).has_settled):
                is_sound[k] = not self._is_separated(masks[k])
        scores = np.c_[found.logliks.mean(axis=1), found.traces.mean(axis=1)].tolist()
        each = zip(formulas, masks, found.maximum.beta, scores, is_sound, strict=True)
        return [PooledFit(self, *fit) for fit in each]

    def _is_separated(self, mask: Mask) -> bool:
        """Say whether many rows are separated, among those that have the columns responsible."""
        design = self.design
        rows = design.matrix[:, design.observed([*np.flatnonzero(mask), design.target])]
        if not 10 * mask.sum() < rows.shape[1] < self.n:
            return False
        found = self._climb_on(rows, mask[None])
        if found.has_settled[0]:
            return False
        is_loose = found.covariance[0].diagonal() > 100
        return bool((is_loose == mask).all()) or self._is_separated(is_loose)

    def pool(self, masks: Mask, start: Array, tolerance: float) -> Pooled:
        """Maximise the average log-likelihood, and find how far each table pulls from there."""
        found = climb(self.likelihood, masks, start, self.likelihood.count, tolerance)
        logliks, scores = found.logliks, found.scores
        if self.family == "gaussian":
            variance = -2 * logliks.mean(axis=1, keepdims=True) / self.n
            log_unit = np.log(self.design.unit[self.design.target])
            logliks = logliks / variance - self.n * (np.log(2 * np.pi * variance) / 2 + log_unit)
            scores = scores / np.sqrt(variance)[..., None]
        traces = self._charges(scores, logliks, found.covariance)
        # A candidate's own scores also vary with any curve that it omits, which would let a false
        # one win. The widest fit's vary with needless terms instead, so the lesser charge counts.
        if widest := self._reference:
            wider = self._charges(widest.scores, widest.logliks, found.covariance)
            traces = np.where((wider.sum(axis=1) < traces.sum(axis=1))[:, None], wider, traces)
        return Pooled(found, logliks, traces, scores)

    def _charges(self, scores: Array, logliks: Array, covariance: Array) -> Array:
        """Give each candidate and table its part of T - d: s'Us, and the like for the variance."""
        charges, count = (scores @ covariance * scores).sum(axis=2), self.likelihood.count
        if self.family == "gaussian":
            charges += 2 * (logliks - logliks.mean(axis=1, keepdims=True)) ** 2 / self.n
        return np.asarray(charges * (count + 1) / max(count - 1, 1))

    def read(self, new: Any) -> DrawnRows:
        """Lay out rows to predict."""
        return DrawnRows(self.completions, new)

    def predictions(self, moments: Moments, index: "pd.Index[Any]", alpha: float) -> pd.DataFrame:
        """Give intervals that hold only possible values."""
        table, mean = interval_table(moments, index, alpha), moments.mean
        if self.family == "binomial":
            mean = mean.clip(1e-15, 1 - 1e-15)
            reach = half_width(alpha, np.inf) * np.sqrt(moments.variance) / (mean * (1 - mean))
            table["lower"], table["upper"] = expit(logit(mean) - reach), expit(logit(mean) + reach)
        elif self.family == "poisson":
            share = np.minimum(mean / moments.variance, 1 - 1e-9)
            law = nbinom(mean * share / (1 - share), share)
            table["lower"], table["upper"] = law.interval(1 - alpha)
        return table

    def impute(self, average: Callable[[Any], Moments], alpha: float) -> pd.DataFrame:
        """Summarise each gap's completions, which are the same for every candidate."""
        source, parts = self.completions, {}
        first = self.design.variables[self.design.response].sources
        for name in dict.fromkeys([*first, *(n for n, x in source.columns.items() if x.hasnans)]):
            column, cells = source.columns[name], source.cells[name]
            if name in source.levels:
                codes = np.arange(len(source.levels[name]))
                shares = np.array([(cells.round() == code).mean(axis=0) for code in codes])
                likeliest = source.fill(source.table[name], name, shares.argmax(axis=0))
                parts["mean", name] = likeliest.array
                parts["probability", name] = np.ones(len(column))
                parts["probability", name][column.isna()] = shares.max(axis=0)
                continue
            mean, se = cells.mean(axis=0), cells.std(axis=0, ddof=1) * (1 + 1 / len(cells)) ** 0.5
            reach, ends = half_width(alpha, len(cells) - 1) * se, np.append(cells, column.dropna())
            lower, upper = np.clip([mean - reach, mean + reach], ends.min(), ends.max())
            for kind, values in {"mean": mean, "se": se, "lower": lower, "upper": upper}.items():
                parts[kind, name] = source.fill(column * (kind != "se"), name, values).array
        order = ["mean", "se", "lower", "upper", "probability"]
        keys = sorted(parts, key=lambda key: order.index(key[0]))
        return pd.DataFrame({key: parts[key] for key in keys}, self.design.index)

    def facts(self) -> dict[str, str]:
        """Describe the response and the completions."""
        response, source = self.design.variables[self.design.response], self.completions
        event = response.names[0] + f" = {np.nanmax(response.values):g}" * (
            not response.is_categorical
        )
        origin = "as given" if source.are_given else f"from a flexible law, with seed {source.seed}"
        return {
            "Family": self.family + f", for the chance of {event}" * (self.family == "binomial"),
            "Completions": f"{self.likelihood.count}, {origin}" * self.draws_gaps,
            "Auxiliary": ", ".join(source.auxiliary),
        }
