"""Fitting and ranking regressions on a table with gaps."""

import math
import sys
from collections import ChainMap
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from ..core.criteria import Criterion, as_criterion
from ..core.run import MAX_ITER, TOLERANCE, Options
from ..errors import DataError, check_choice, listing
from ..inputs.formulas import Formula, read_formula
from ..inputs.tables import read_table
from ..inputs.values import read_count
from . import checks
from .design import FAMILIES, RegressionDesign
from .exact.engine import Exact
from .exact.model import Sample
from .flexible.engine import Flexible
from .flexible.given import Given
from .flexible.pooled import NEEDS_LIKELIHOOD
from .flexible.resampling import Resampled
from .results import RegressionFit, RegressionSelection
from .search import Subset, Subsets

_EXACT_ONLY = dict.fromkeys(["q", "pdio", "aic_xy"], NEEDS_LIKELIHOOD)
_SMALL_SAMPLE_BIC = Criterion("bicc", "loglik", "corrected_d", math.log)


def fit_regression(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    auxiliary: str | Iterable[str] = (),
    imputations: Iterable[Any] | None = None,
    seed: int = 0,
    covariates: str | None = None,
    method: str = "accelerated",
    max_iter: int = MAX_ITER,
    tol: float = TOLERANCE,
) -> RegressionFit:
    """Fit a regression to a table with gaps, aiming at the fit that the full data would give.

    One flexible law for the whole row completes the table many times, and the fit maximises the
    response's log-likelihood averaged over those tables. Rows without a response inform the law,
    but enter the regression only if there are auxiliaries or imputations to fill it. So with
    complete covariates and neither of those, this is ordinary least squares or the usual GLM.

    Where incomplete covariates enter a curve, a product or a Poisson mean, the law takes the
    response from the formula itself and any auxiliaries, unless the data speak against that. This
    takes longer.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ a + np.log(b) + bs(c, df=3) + a:C(group)"``, read as formulaic reads it. Any
        column may have gaps. A boolean is a category, whose one contrast keeps its name.
    data : DataFrame, or any table that pandas or narwhals converts
    family : {"gaussian", "binomial", "poisson"}, optional
        The default is binomial for a response with two values, of which the greater or later is
        the event, and otherwise gaussian. The links are the identity, the logit and the log.
        There are no offsets or weights.
    auxiliary : str or list of str
        Columns outside the formula that help to fill its gaps, or explain why there are any. A
        category with over ten levels needs five rows a level, so an identifier is refused.
    imputations : list of tables, optional
        Your own completed copies of ``data``, to use in place of the law's.
    seed : int
        Fixes the draws. The result depends neither on the order of the rows nor on threads.
    covariates : {"flexible", "linear", "independent"}, optional
        The default is ``"flexible"``, or ``"linear"`` if ``method="em"``. The other two are the
        papers' models, fitted by their exact likelihood: the response is Gaussian, and incomplete
        covariates are jointly normal, with a mean that is linear in the complete terms or ignores
        them. Each then enters in one form, alone or times complete variables.
    method : {"accelerated", "em"}
        For the exact likelihood: EM with SQUAREM's jumps along its path, or plain EM.
    max_iter : int
        For the exact likelihood: the most E-steps.
    tol : float
        For the exact likelihood: EM stops when a step moves no coefficient of the standardised
        columns, and no log variance, by more than ``tol / sqrt(n)``. Slow EM is then further than
        that from its maximum.

    Returns
    -------
    RegressionFit

    Examples
    --------
    >>> import numpy as np
    >>> import missic
    >>> x, noise = np.random.default_rng(1).normal(size=(2, 2000))
    >>> data = {"y": 1 + 2 * x + noise, "x": missic.drop_share(x, 0.3, seed=2)}
    >>> fit = missic.fit_regression("y ~ x", data)
    >>> fit.params.round().to_dict()
    {'Intercept': 1.0, 'x': 2.0, 'sigma2': 1.0}
    >>> fit.predict({"x": [3, None]})["se"].round().tolist()
    [1.0, 2.0]
    """
    options, table = Options(method, max_iter, tol), read_table(data)
    formulas = [read_formula(formula, table.columns)]
    request = _Request(covariates, family, auxiliary, imputations, seed, options)
    is_exact = request.is_exact(None)
    design = RegressionDesign(formulas, table, _callers_names(), "gaussian" if is_exact else family)
    fit = request.engine(design, table, formulas, is_exact).widest
    fit.give_warnings()
    return fit


def select_regression(
    candidates: str | Iterable[str] | Mapping[Any, str],
    data: Any,
    *,
    criterion: str | Criterion | None = None,
    search: str = "exhaustive",
    keep: str | Iterable[str] = (),
    family: str | None = None,
    auxiliary: str | Iterable[str] = (),
    imputations: Iterable[Any] | None = None,
    seed: int = 0,
    covariates: str | None = None,
    method: str = "accelerated",
    max_iter: int = MAX_ITER,
    tol: float = TOLERANCE,
) -> RegressionSelection:
    """Rank regressions on a table with gaps, aiming at the choice that the full data would make.

    All candidates share the same completed tables. A score is -2G + C T: G is the maximum of the
    log-likelihood averaged over them, T the number of parameters inflated by the missing
    information, and C the criterion's factor. Without gaps these are the classical scores.

    T measures how a candidate's scores vary between the tables. Where one candidate contains all
    the others and has a curve or a product of incomplete covariates, the scores are taken at its
    fit if that gives less. A candidate then does not pay for the gaps in a curve that it omits.

    Parameters
    ----------
    candidates : str, list of str, or mapping
        One formula, to search the subsets of its terms; a product is tried only with its
        lower-order terms. Or the formulas to compare, alone or by label.
    data : DataFrame, or any table that pandas or narwhals converts
    criterion : str or Criterion, optional
        The default is ``"bic"``. But BIC overfits badly where the widest candidate has more than
        half as many parameters as there are responses, so there the flexible law's default is
        ``bicc``, which multiplies BIC's penalty by n / (n - T - 1). A criterion that needs each
        model's own Q or likelihood, such as ``"bic_cd"``, selects ``covariates="linear"``.
    search : {"exhaustive", "stepwise"}
        Every subset, for up to 16 terms that are not kept; or a walk that adds and drops terms,
        whose table and weights cover only the candidates that it met.
    keep : str or list of str
        Terms that every subset holds.
    family, auxiliary, imputations, seed, covariates, method, max_iter, tol
        As for :func:`fit_regression`.

    Returns
    -------
    RegressionSelection
        A candidate that separates a binomial or Poisson response is reported, and not ranked.

    Examples
    --------
    >>> import numpy as np
    >>> import missic
    >>> a, b, noise = np.random.default_rng(1).normal(size=(3, 300))
    >>> data = {"y": a + noise, "a": missic.drop_share(a, 0.3, seed=2), "b": b}
    >>> selection = missic.select_regression("y ~ a * b", data)
    >>> list(selection.fits)
    ['y ~ 1', 'y ~ a', 'y ~ b', 'y ~ a + b', 'y ~ a + b + a:b']
    >>> selection.best.terms
    ['a']
    """
    options, table = Options(method, max_iter, tol), read_table(data)
    request = _Request(covariates, family, auxiliary, imputations, seed, options)
    ranked_by = as_criterion("bic" if criterion is None else criterion)
    check_choice("search", search, ["exhaustive", "stepwise"])
    if isinstance(candidates, str):
        subsets = Subsets(candidates, table.columns, keep)
        planned = subsets.every() if search == "exhaustive" else []
        formulas = [subsets.full, subsets.formula(subsets.smallest)]
        labelled = {str(formula): formula for formula in map(subsets.formula, planned)}
    else:
        if search == "stepwise" or list(keep):
            raise ValueError("search= and keep= apply to one formula, not to a list of candidates.")
        labelled = _read_candidates(candidates, table.columns)
        formulas = list(labelled.values())
    is_exact = request.is_exact(ranked_by)
    design = RegressionDesign(formulas, table, _callers_names(), "gaussian" if is_exact else family)
    outermost, obstacles = _outermost(design, formulas), {} if is_exact else _EXACT_ONLY
    if is_exact and len(outermost) > 1:
        obstacles["common_q"] = (
            "needs one candidate that contains all the others. Add one with the terms of all of "
            f"{listing(map(str, outermost), 5)}."
        )
    ranked_by.require(obstacles)
    engine = request.engine(design, table, outermost, is_exact)
    if criterion is None and not is_exact and engine.widest.n_params > design.n_obs / 2:
        ranked_by = _SMALL_SAMPLE_BIC
    with tqdm(engine.fit([*labelled.values()]), "Fitting", len(labelled), False, delay=2) as bar:
        if search == "stepwise":
            fits = _walk(engine, subsets, ranked_by, bar)
        else:
            fits = dict(zip(labelled, bar, strict=True))
    return RegressionSelection(fits, ranked_by, engine.widest, obstacles)


class _Request(NamedTuple):
    """The arguments that choose an engine and set it up."""

    covariates: str | None
    family: str | None
    auxiliary: str | Iterable[str]
    imputations: Any
    seed: int
    options: Options

    def is_exact(self, criterion: Criterion | None) -> bool:
        check_choice("covariates", self.covariates, ["flexible", "linear", "independent", None])
        check_choice("family", self.family, [*FAMILIES, None])
        needs_it = self.options.method == "em" or (criterion and criterion.obstacle(_EXACT_ONLY))
        return self.covariates != "flexible" and bool(self.covariates or needs_it)

    def engine(
        self, design: RegressionDesign, table: Any, outermost: list[Formula], is_exact: bool
    ) -> Any:
        auxiliary = [self.auxiliary] if isinstance(self.auxiliary, str) else [*self.auxiliary]
        is_plain = self.imputations is None and self.family in (None, "gaussian") and not auxiliary
        if is_exact and not is_plain:
            raise ValueError(
                "The exact likelihood is for a Gaussian response, without auxiliary= or "
                'imputations=. Use covariates="flexible", and a criterion such as "bic".'
            )
        checks.check_pairs(design)
        for columns in map(design.columns, outermost):
            checks.check_target(design, design.target, columns)
            response = [design.target] * (design.family == "gaussian")
            checks.check_independent(design, columns + response)
            checks.check_groups(design, [] if is_exact else columns)
        if is_exact:
            sample = Sample(design, self.covariates == "independent")
            return Exact(sample, outermost[0], self.options)
        settings = design, table, auxiliary, read_count(self.seed, "seed")
        if self.imputations is None:
            return Flexible(Resampled(*settings), outermost)
        return Flexible(Given(self.imputations, *settings), outermost)


def _walk(engine: Any, subsets: Subsets, criterion: Criterion, bar: Any) -> dict[str, Any]:
    """Return every fit that a stepwise search meets."""
    fits: dict[Subset, Any] = {}

    def score(batch: list[Subset]) -> list[float]:
        # A prior counts parameters from the smallest candidate.
        batch = [subsets.smallest, *batch]
        fresh = [subset for subset in dict.fromkeys(batch) if subset not in fits]
        fits.update(zip(fresh, engine.fit([*map(subsets.formula, fresh)]), strict=True))
        bar.update(len(fresh))
        scores = criterion.score([fits[subset] for subset in batch], engine.widest)
        is_ranked = np.isfinite(scores) & [fits[subset].converged for subset in batch]
        return list(np.where(is_ranked, scores, np.inf)[1:])

    subsets.stepwise(score)
    return {fit.title: fit for fit in fits.values()}


def _outermost(design: RegressionDesign, formulas: list[Formula]) -> list[Formula]:
    """List the candidates that no other contains, widest first."""
    spans = {formula: set(design.span(formula)) for formula in formulas}
    outermost: list[Formula] = []
    for formula in sorted(spans, key=lambda each: -len(spans[each])):
        if not any(spans[formula] <= spans[other] for other in outermost):
            outermost.append(formula)
    return outermost


def _callers_names() -> Mapping[str, Any]:
    """Let a formula call the functions that are visible where the user wrote it."""
    frame = sys._getframe(2)
    return ChainMap(frame.f_locals, frame.f_globals)


def _read_candidates(candidates: Any, columns: Iterable[Any]) -> dict[Any, Formula]:
    texts = candidates if isinstance(candidates, Mapping) else {text: text for text in candidates}
    labelled = {label: read_formula(text, columns) for label, text in texts.items()}
    if not labelled:
        raise ValueError("There are no candidates. Give at least one formula.")
    responses = dict.fromkeys(formula.response.text for formula in labelled.values())
    if len(responses) > 1:
        raise DataError(f"Candidates must share one response. Choose from {listing(responses)}.")
    return labelled
