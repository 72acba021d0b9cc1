"""A regression with incomplete covariates as an EM model."""

import math
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from ...arrays import EPSILON, Array, Indices
from ...core.information import Information
from ...core.model import StandardisedModel
from ...core.optimise import FELL, LEFT_THE_SPACE
from ...core.run import Run
from ...errors import DataError, listing
from ...inputs.formulas import Expression, Formula, term_name
from .. import checks
from ..coding import Coding, find_coding
from ..dependence import independent
from ..design import RegressionDesign
from . import kernels
from .groups import Grouping

_LOG_TINY_VARIANCE = math.log(1e-8)


class Sample:
    """What all candidates share: the grouped data, and one model for the incomplete covariates.

    Their joint normal law is written as a chain: each is regressed on those before it, and on
    every complete term.
    """

    def __init__(self, design: RegressionDesign, is_independent: bool) -> None:
        _check_linear(design)
        self.design, self.is_independent = design, is_independent
        self.base = design.matrix @ design.matrix.T
        modelled = [*design.incomplete, design.response]
        self.targets = [design.parts[factor,][0] for factor in modelled]
        given = design.complete(sorted({*range(len(self.base))} - {design.target, *design.aliases}))
        # Candidates may code one variable in two ways, such as z and C(z).
        self.given = [given[place] for place in independent(design.matrix[given])]
        predictors = [0] if is_independent else self.given
        chain = [(x, predictors + self.targets[:k]) for k, x in enumerate(self.targets[:-1])]
        self.chain = [(x, column) for x, columns in chain for column in [*columns, -1]]
        for target, columns in chain:
            checks.check_target(design, target, columns)
        for target, columns in chain[-1:]:
            checks.check_independent(design, [*columns, target])
        self.groups = Grouping(design, design.matrix, design.gaps, self.targets).compressed()
        log_units = np.log(design.unit[self.targets])
        self.complete_shift = design.n * float(log_units.sum())
        self.observed_shift = float([design.observed([x]).sum() for x in self.targets] @ log_units)

    @cached_property
    def pairs(self) -> list[Indices]:
        """The pairs of columns that move together in some row, in batches that bound the memory."""
        moves = np.zeros((len(self.groups.sizes), len(self.base)))
        moves[np.arange(len(moves)).repeat(np.diff(self.groups.starts)), self.groups.moved] = 1
        pairs, size = np.argwhere(np.triu(moves.T @ moves)), 2**21 // self.base.size
        return [pairs[first : first + size].copy() for first in range(0, len(pairs), size)]


def _check_linear(design: RegressionDesign) -> None:
    """Refuse anything that is not linear in jointly normal gaps."""
    readers: dict[str, Expression] = {}
    for factor in [*design.incomplete, design.response]:
        variable, is_predictor = design.variables[factor], factor != design.response
        sources = [*variable.sources]
        if factor.is_code:
            sources = [name for name in sources if variable.sources[name][design.is_used].hasnans]
        is_flag = factor.is_code and np.isin(np.nan_to_num(variable.values), (0, 1)).all()
        if (variable.is_categorical or is_flag) and is_predictor:
            _refuse(factor.text, "it is categorical or boolean and has gaps")
        if variable.is_categorical and not variable.is_boolean:
            _refuse(factor.text, "the response must be one column of numbers")
        if len(variable.names) > 1 or (len(sources) > 1 and is_predictor):
            _refuse(factor.text, f"it is a curve in, or mixes, {listing(sources)}")
        for name in sources:
            if (first := readers.setdefault(name, factor)) != factor:
                _refuse(factor.text, f"{name!r} also enters as {first.text!r}")
    for term in design.terms:
        if sum(factor in design.incomplete for factor in term) > 1:
            _refuse(term_name(term), "it multiplies two variables that have gaps")


def _refuse(term: str, reason: str) -> None:
    raise DataError(
        f"{term!r} is not linear in normal gaps, as the exact likelihood needs: {reason}. "
        'Use covariates="flexible".'
    )


class RegressionModel(StandardisedModel):
    """One candidate. `kernels` describes its ``theta``; the response's equation comes first."""

    def __init__(self, sample: Sample, formula: Formula) -> None:
        self.sample, self.formula, design = sample, formula, sample.design
        self.predictors = design.columns(formula)
        self.n, self.n_obs = design.n, design.n_obs
        entries = [(design.target, column) for column in [*self.predictors, -1]] + sample.chain
        self.targets, self.columns = np.array(entries).T.copy()
        self.layout = self.targets, self.columns
        self.n_params = len(entries)

    @cached_property
    def param_names(self) -> list[str]:
        return self._coding.names

    def e_step_and_loglik(self, theta: Array) -> tuple[Array, float]:
        products, loglik = kernels.e_step(self.sample.groups, self.sample.base, self.layout, theta)
        return products, loglik - self.sample.observed_shift

    def m_step(self, stats: Array) -> Array:
        return kernels.m_step(self.layout, stats)

    argmax_q = m_step

    def q(self, theta: Array, stats: Array) -> float:
        return -float((self.omega(theta) * stats).sum()) / 2 - self.sample.complete_shift

    def omega(self, theta: Array) -> Array:
        """Return the precision matrix of a row."""
        return kernels.precision(self.layout, theta, len(self.sample.base))

    def rounding_error(self, theta: Array, loglik: float) -> float:
        # A residual sum of squares cancels as the fit nears perfection.
        size = self.omega(theta).trace()
        return super().rounding_error(theta, loglik) + 64 * EPSILON * self.n * float(size)

    def has_collapsed(self, run: Run) -> bool:
        """Say whether an equation runs exactly through its few complete rows, so l is unbounded."""
        # These steps are exact, so only rounding at a vanishing variance can lower l.
        if run.problem in (FELL, LEFT_THE_SPACE):
            return True
        for target in self.targets[(self.columns < 0) & (run.thetas[-1] < _LOG_TINY_VARIANCE)]:
            predictors = self.columns[(self.targets == target) & (self.columns >= 0)].tolist()
            if self.sample.design.observed([target, *predictors]).sum() <= len(predictors):
                return True
        return False

    def find_information(self, theta: Array, stats: Array) -> Information:
        """Use Louis's formula: I_m is the conditional covariance of the complete-data score."""
        size, groups, is_variance = len(stats), self.sample.groups, self.columns < 0
        equation = np.cumsum(is_variance) - is_variance
        unit_rows = np.eye(size)[self.columns]
        residuals = np.eye(size)[self.targets[is_variance]]
        residuals[equation[~is_variance], self.columns[~is_variance]] = -theta[~is_variance]
        inverse = np.exp(-theta[is_variance])[equation, None]
        # Up to a constant, the score of parameter j in row w is (left[j] @ w) (right[j] @ w).
        left = np.where(is_variance[:, None], residuals[equation] / 2, unit_rows)
        right = residuals[equation] * inverse
        weight = (equation[:, None] == equation) * (1 + (is_variance[:, None] | is_variance))
        complete = weight * inverse * (left @ stats @ left.T)

        left, right = np.asfortranarray(left), np.asfortranarray(right)
        omega, half = self.omega(theta), np.zeros_like(complete)
        means = kernels.fill(groups, omega)[0]
        for pairs in self.sample.pairs:
            moments, (first, second) = kernels.score_moments(groups, means, omega, pairs), pairs.T
            columns = np.flatnonzero(np.bincount(pairs.ravel()))
            forms = left.T[columns, None] * right.T + right.T[columns, None] * left.T
            terms = (moments @ forms[columns.searchsorted(second)]).reshape(len(pairs), -1)
            sums = (columns[:, None] == first) * np.where(first == second, 0.5, 1) @ terms
            half += forms.reshape(-1, len(theta)).T @ sums.reshape(-1, len(theta))
        return Information(complete, half + half.T)

    @cached_property
    def _coding(self) -> Coding:
        """The map from ``theta`` to the user's terms and units, with variances still as logs."""
        design, names, matrices, offsets = self.sample.design, [], [], []
        for target in self.targets[self.columns < 0]:
            own, prefix = self.columns[self.targets == target][:-1], f"{design.names[target]} ~ "
            coding = Coding([design.names[c] for c in own], *design.rescaling(own, target))
            if target == design.target:
                coding, prefix = find_coding(design, self.formula), ""
            names += [prefix + name for name in [*coding.names, "sigma2"]]
            matrices += [coding.matrix, np.ones((1, 1))]
            offsets += [*coding.offset, 2 * math.log(design.unit[target])]
        return Coding(names, block_diag(*matrices), np.array(offsets))

    def to_params(self, theta: Array) -> Array:
        params = self._coding.matrix @ theta + self._coding.offset
        return np.exp(params, out=params, where=self.columns < 0)

    def to_params_jacobian(self, theta: Array) -> Array:
        return self._coding.matrix * np.where(self.columns < 0, self.to_params(theta), 1.0)[:, None]

    def to_theta(self, params: Array) -> Array:
        if not (params[self.columns < 0] > 0).all():
            raise ValueError("Every variance must be positive.")
        logs = np.log(params, out=params.copy(), where=self.columns < 0)
        return np.asarray(np.linalg.solve(self._coding.matrix, logs - self._coding.offset), float)

    def cold_start(self) -> Array:
        """Start from least squares with the gaps at their means."""
        theta = self.m_step(self.sample.base)
        # Symmetric data can put that exactly on a saddle point, which EM would never leave.
        if self.sample.design.gaps:
            theta += 0.01 / math.sqrt(self.n)
        return theta
