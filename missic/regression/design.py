"""The columns that all candidates share, and how a table fills them."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array, Mask
from ..errors import DataError, listing
from ..inputs.formulas import Expression, Formula, Term, term_name
from ..inputs.tables import MOST_COLUMNS, Variable
from ..inputs.values import check_variation
from .dependence import dependences

Values = dict[Expression, Array]
Context = Mapping[str, Any]
FAMILIES = ["gaussian", "binomial", "poisson"]


class RegressionDesign:
    """The constant, every variable, and every product that some candidate uses.

    Candidates are fitted in this one basis, in which a category is always its contrasts: ``x:g``
    spans ``x`` and its products with them. `find_coding` gives a formula's own coefficients.

    Attributes
    ----------
    matrix : array
        The standardised columns, one to a row, with each gap at its variable's mean. It leaves out
        the table's rows in which nothing was observed. Counts stay as they are, and a binomial
        response is 0 or 1.
    parts : dict
        The places in ``matrix`` of each product of variables.
    aliases : dict
        For each column of a product that the data cannot estimate, the relation that fixes it.
    """

    def __init__(
        self, formulas: list[Formula], table: pd.DataFrame, context: Context, family: str | None
    ) -> None:
        self.response, self.index = formulas[0].response, table.index
        self.terms = list(dict.fromkeys(term for formula in formulas for term in formula.terms))
        factors = dict.fromkeys([*itertools.chain(*self.terms), self.response])
        self.variables = {factor: Variable(factor, table, context) for factor in factors}
        self.values = {factor: each.values for factor, each in self.variables.items()}
        self._check_variables()
        response = self.values[self.response]
        self.family = choose_family(family, self.response.text, response)
        gaps = {factor: np.isnan(block[:, 0]) for factor, block in self.values.items()}
        self.is_used = ~np.all(list(gaps.values()), axis=0)
        self.gaps = {f: is_gap for f in factors if (is_gap := gaps[f][self.is_used]).any()}
        self.incomplete = [factor for factor in self.gaps if factor != self.response]

        self.labels: list[tuple[str, ...]] = []
        self.factors: list[Term] = []
        self.parts: dict[Term, list[int]] = {}
        for part in [(), *zip(factors)]:
            self._add(part)
        self.target = self.parts[self.response,][0]
        self.n, self.n_obs = int(self.is_used.sum()), int((~gaps[self.response]).sum())
        self._spans = {t: [c for p in self.spanned(t) for c in self._add(p)] for t in self.terms}
        self.names = [":".join(labels) or "Intercept" for labels in self.labels]
        self._placeholders = {f: np.nanmean(block, axis=0) for f, block in self.values.items()}
        self.centre, self.unit = np.zeros(len(self.names)), np.ones(len(self.names))
        self.matrix = self.standardise(self.values)
        if self.n < len(table):
            self.matrix = self.matrix[:, self.is_used]
        self.aliases = dict(self._find_aliases())
        # Without an intercept, centring would change the model.
        if all(0 in self.span(formula) for formula in formulas):
            self.centre[1:] = self.matrix[1:].mean(axis=1)
        squares = [np.mean((row - x) ** 2) for row, x in zip(self.matrix, self.centre, strict=True)]
        self.unit = np.sqrt([square or 1.0 for square in squares])
        if self.family != "gaussian":
            low, high = np.unique(response)[:2] if self.family == "binomial" else (0, 1)
            self.centre[self.target], self.unit[self.target] = low, high - low
        self.matrix -= self.centre[:, None]
        self.matrix /= self.unit[:, None]

    def span(self, formula: Formula) -> list[int]:
        """List the columns that a candidate spans, with the constant first."""
        columns = dict.fromkeys(column for term in formula.terms for column in self._spans[term])
        return list(dict.fromkeys([0] * (formula.has_intercept or 0 in columns) + [*columns]))

    def columns(self, formula: Formula) -> list[int]:
        """List those of them that can be estimated."""
        span = self.span(formula)
        return [c for c in span if c not in self.aliases or np.delete(self.aliases[c], span).any()]

    def complete(self, columns: Iterable[int]) -> list[int]:
        """List those of some columns that have no gaps."""
        return [c for c in columns if self.gaps.keys().isdisjoint(self.factors[c])]

    def observed(self, columns: Iterable[int]) -> Mask:
        """Mark the rows of ``matrix`` in which all these columns are known."""
        factors = {factor for column in columns for factor in self.factors[column]}
        gaps = [is_gap for factor, is_gap in self.gaps.items() if factor in factors]
        return ~reduce(np.logical_or, gaps, np.zeros(self.n, dtype=bool))

    def relations(self, columns: list[int], rows: Mask) -> dict[int, Any]:
        """Find those of some columns that earlier ones determine, in some rows.

        Each comes with weights on all columns, whose sum is zero there. Its own weight is -1.
        """
        found = dependences(self.matrix[columns].compress(rows, axis=1))
        return {columns[i]: np.bincount(columns, w, len(self.names)) for i, w in found.items()}

    def standardise(self, values: Values) -> Array:
        """Lay other rows of the same variables out as ``matrix`` is."""
        filled = {f: np.where(np.isnan(v), self._placeholders[f], v).T for f, v in values.items()}
        matrix = np.ones((len(self.names), len(values[self.response])))
        for part, places in itertools.islice(self.parts.items(), 1, None):
            matrix[places] = product([filled[factor] for factor in part])
        matrix -= self.centre[:, None]
        return np.divide(matrix, self.unit[:, None], out=matrix)

    def rescaling(self, columns: Any, target: int | None) -> tuple[Array, Array]:
        """Give the affine map from standardised coefficients to raw ones. A link has no target."""
        unit, centre = (1.0, 0.0) if target is None else (self.unit[target], self.centre[target])
        is_constant, ratios = np.array(columns) == 0, unit / self.unit[columns]
        shifts = np.outer(is_constant, ratios * self.centre[columns])
        return np.diag(ratios) - shifts, centre * is_constant

    def spanned(self, term: Term) -> list[Term]:
        """List the products that a term spans: it, and it without any of its categories."""
        choices = [[(f,), ()] if self.variables[f].spans_constant else [(f,)] for f in term]
        return sorted((sum(picked, ()) for picked in itertools.product(*choices)), key=len)

    def _add(self, part: Term) -> list[int]:
        part = next((known for known in self.parts if {*known} == {*part}), part)
        if part not in self.parts:
            names = [self.variables[factor].names for factor in part]
            first, stop = len(self.labels), len(self.labels) + math.prod(map(len, names))
            if stop > MOST_COLUMNS:
                raise DataError(
                    f"With {term_name(part)!r} the candidates need {stop:,} columns, over the "
                    f"limit of {MOST_COLUMNS}."
                )
            self.labels += combinations(names)
            self.factors += [part] * (stop - first)
            self.parts[part] = list(range(first, stop))
        return self.parts[part]

    def _find_aliases(self) -> Iterable[tuple[int, Array]]:
        """Find what a product with a category loses where some of its cells have too few rows."""
        for part, own in self.parts.items():
            if len(part) < 2 or not any(self.variables[factor].is_categorical for factor in part):
                continue
            lower = [c for c, factors in enumerate(self.factors) if {*factors} < {*part}]
            rows = self.observed([*own, self.target])
            for column, weights in self.relations(lower + own, rows).items():
                # A variable far from zero is nearly constant, and must not pass for an empty cell.
                error, size = (np.abs([weights @ self.matrix, self.matrix[column]]) * rows).max(1)
                if column in own and error <= 1e-11 * size:
                    yield column, weights

    def _check_variables(self) -> None:
        predictors = {factor.text for term in self.terms for factor in term}
        if self.response.text in predictors:
            raise DataError(f"{self.response.text!r} is both the response and a predictor.")
        if taken := {"Intercept", "sigma2"} & predictors:
            raise DataError(f"{listing(taken)} is the name of a parameter. Rename that column.")
        for factor, variable in self.variables.items():
            if not variable.names:
                raise DataError(f"Column {factor.text!r} is constant: it has only one level.")
            for name, column in zip(variable.names, variable.values.T, strict=True):
                check_variation(column, f"Column {name!r}")
        if len(self.variables[self.response].names) > 1:
            raise DataError(
                f"The response {self.response.text!r} must be one column of numbers, or have two "
                "levels."
            )


def choose_family(family: str | None, name: str, response: Array) -> str:
    """Default to binomial for two values, and refuse a response that the family cannot give."""
    values = np.unique(response[~np.isnan(response)])
    if family == "binomial" and len(values) > 2:
        raise DataError(f"A binomial response has two values, and {name!r} has {len(values):,}.")
    if family == "poisson" and (values != np.abs(values.round())).any():
        raise DataError(f"A Poisson response is a count, and {name!r} holds other numbers.")
    return family or ("binomial" if len(values) == 2 else "gaussian")


def combinations(lists: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
    """Take one item from each list in every way. The first varies fastest, as in formulaic."""
    return [picked[::-1] for picked in itertools.product(*lists[::-1])]


def product(blocks: list[Array]) -> Array:
    """Multiply the rows of some blocks in the order of `combinations`."""
    return reduce(lambda fast, slow: np.vstack([fast * row for row in slow]), blocks)
