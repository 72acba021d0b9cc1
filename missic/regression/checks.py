"""Refusing data that cannot identify a regression, and naming the columns at fault."""

from itertools import combinations

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import DataError, listing
from .design import RegressionDesign


def check_pairs(design: RegressionDesign) -> None:
    """Refuse two variables that are never observed together."""
    for first, second in combinations(design.gaps, 2):
        if (design.gaps[first] | design.gaps[second]).all():
            raise DataError(
                f"{first.text!r} and {second.text!r} are never observed in the same row, so the "
                "data say nothing of their relation. Leave one out."
            )


def check_target(design: RegressionDesign, target: int, predictors: list[int]) -> None:
    """Refuse an equation whose target is observed on too few rows, or too narrow ones."""
    name, count = design.names[target], design.observed([target]).sum()
    if count <= len(predictors):
        raise DataError(
            f"{name!r} is observed in {count} rows, too few for its {len(predictors)} "
            "coefficients. Use fewer variables."
        )
    categories = [f for f in design.incomplete if design.variables[f].is_categorical]
    for columns in [design.complete(predictors), *([0, *design.parts[f,]] for f in categories)]:
        for weights in design.relations(columns, design.observed([target, *columns])).values():
            raise _refusal(design, weights, f"where {name!r} is observed")


def check_groups(design: RegressionDesign, columns: list[int]) -> None:
    """Refuse a covariate that a whole group of rows lacks, unless it is sparse enough for that."""
    complete = design.complete(columns)
    for factor in design.incomplete:
        is_gap = design.gaps[factor]
        for weights in design.relations(complete, ~is_gap).values():
            size = np.count_nonzero(np.abs(weights @ design.matrix) > 1e-6)
            if is_gap.mean() ** size < 1e-4 and (~is_gap).sum() > 2 * len(complete):
                raise _refusal(design, weights, f"where {factor.text!r} is observed")


def check_independent(design: RegressionDesign, columns: list[int]) -> None:
    """Refuse columns that obey a linear relation wherever they are all observed."""
    for suspects in _suspects(design, columns):
        rows = design.observed(suspects)
        for weights in design.relations(suspects, rows).values():
            if rows.sum() > len(suspects) and all(weights[c] for c in suspects if c):
                raise _refusal(design, weights, "in every row that has them")


def _suspects(design: RegressionDesign, columns: list[int]) -> list[list[int]]:
    if (rows := design.observed(columns)).sum() > len(columns):
        return [[c for c in columns if w[c]] for w in design.relations(columns, rows).values()]
    # With few complete rows, take the hint from correlations computed pair by pair.
    varying = [column for column in columns if column]
    known = {c: np.where(design.observed([c]), design.matrix[c], np.nan)[:20_000] for c in varying}
    vectors = np.linalg.eigh(pd.DataFrame(known).corr().fillna(0).to_numpy())[1]
    leaders = [np.argsort(-np.abs(vector)) for vector in vectors.T[:3]]
    sizes = range(2, min(len(varying), 8) + 1)
    return [[0, *sorted(varying[i] for i in order[:size])] for order in leaders for size in sizes]


def _refusal(design: RegressionDesign, weights: Array, where: str) -> DataError:
    columns = [column for column in np.flatnonzero(weights) if column]
    names, factors = [design.names[c] for c in columns], [design.factors[c] for c in columns]
    fault = f"Columns {listing(names)} are linearly dependent {where}."
    advice = "Leave one out, or centre a variable that enters a power or a product."
    if len(names) == 1:
        fault, advice = f"Column {names[0]!r} is constant {where}.", "Leave it out."
    if design.target in columns:
        advice = "The response is fitted exactly: leave out a column that is derived from it."
    elif all(any(design.variables[f].is_categorical for f in part) for part in factors):
        advice = (
            "A level may have no such row, or two categories may overlap. Merge levels, drop "
            "those rows, or leave a term out."
        )
    return DataError(f"{fault} {advice}")
