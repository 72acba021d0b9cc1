"""Fitting and ranking a user's own EM models."""

import copy
import math
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from .arrays import Array
from .core.criteria import Criterion, as_criterion
from .core.em_fit import EMFit
from .core.information import jacobian
from .core.model import EMModel, Params, as_vector
from .core.optimise import maximise
from .core.run import MAX_ITER, TOLERANCE, Options
from .core.selection import Selection
from .errors import DataError, check_choice, listing
from .integration import integrate_logliks

_REQUIRED = ("start", "n", "e_step", "m_step", "q")
_OPTIONAL = ("loglik", "n_obs", "n_params", "other_starts", "fixed_params")
LATENT_NOTE = "The missing data are latent variables, or are assumed missing at random (MAR)."
AT_SADDLE = (
    "EM stopped at a saddle point of the likelihood, not a maximum (DM has an eigenvalue above 1): "
    "try another start"
)
NOT_STATIONARY = (
    "EM stopped where Q or the log-likelihood still slopes: look for a fault in e_step, m_step, q "
    "or loglik, or for a parameter that the others determine"
)
MISMATCH = (
    "q and loglik have different slopes, which a correct EM cannot have: each must be a sum over "
    "the data, not a mean or a multiple of one"
)


def _as_model(given: Any, start: Params | None = None) -> EMModel:
    """Check a user's model, and give it the contract's defaults without changing it."""
    lacking = [name for name in _REQUIRED if not hasattr(given, name)]
    if lacking or isinstance(given, type):
        raise TypeError(
            "A model is an object with start, n, e_step, m_step and q. "
            + (f"This one lacks {listing(lacking)}." if lacking else "This is its class.")
        )
    if isinstance(given, EMModel):
        model = copy.copy(given)
    else:
        model, members = EMModel(), (*_REQUIRED, *_OPTIONAL)
        vars(model).update({name: getattr(given, name) for name in members if hasattr(given, name)})
    names = model.param_names
    if not 2 <= model.n_obs <= model.n:
        raise DataError(f"A model needs 2 <= n_obs <= n, not n_obs={model.n_obs}, n={model.n}.")
    if not 1 <= model.n_params <= len(names):
        raise ValueError("A model needs at least one free parameter, and no more than start has.")
    starts = [model.start, *model.other_starts] if start is None else [start]
    if len(starts) > 1 and not model.loglik:
        raise ValueError("other_starts needs a loglik method, to tell which maximum is highest.")
    if isinstance(model.start, Mapping):
        starts = [{**model.start, **s} if isinstance(s, Mapping) else s for s in starts]
    first, *others = (model.to_theta(as_vector(each, names)) for each in starts)
    _try_steps(model, first)
    vars(model).update(start=first, other_starts=others, n=int(model.n), n_obs=int(model.n_obs))
    return model


def _try_steps(model: EMModel, start: Array) -> None:
    """Call each method with no guard, so that a fault in the user's code shows its traceback."""
    stats = model.e_step(start.copy())
    values = {"Q": model.q(start.copy(), stats)}
    if model.loglik:
        values["loglik"] = model.loglik(start.copy())
    for name, value in values.items():
        if value is None or np.ndim(value):
            raise TypeError(f"{name} must be one number, summed over the data.")
        if not math.isfinite(value):
            raise DataError(f"{name} is not finite at the start, {start.tolist()}.")
    model.argmax_q(stats)


class _UserFit(EMFit):
    """A fit whose steps may be faulty, so that its stopping point is examined."""

    @np.errstate(all="ignore")
    def __init__(self, model: EMModel, title: str, options: Options) -> None:
        super().__init__(model, maximise(model, options), title)
        # Taken now, since the data may be global variables, which no copy would keep.
        _ = self.q, self.information
        self._edges = model.on_boundary(self.theta) if self.converged else []
        if self.n_obs == self.n:
            self.assumption = LATENT_NOTE
        # With a constraint on theta, the slopes need not vanish at the maximum.
        if self.converged and self.n_params == len(self.theta):
            self.problem = self._find_problem()

    def _find_problem(self) -> str | None:
        """Say why a fixed point of EM is not a maximum, if it is not."""
        if (np.abs(self._slopes(0.0)) > 0.02).any():
            return NOT_STATIONARY
        if self.model.loglik and not self._edges:
            # Off the top, a wrong factor in either function breaks Fisher's identity.
            of_q, of_loglik = self._slopes(0.5)
            if (np.abs(of_q - of_loglik) > 0.02 + 0.05 * np.abs(of_q)).any():
                return MISMATCH
        return AT_SADDLE if self.information.fractions[-1] > 1 + 1e-4 else None

    def _slopes(self, distance: float) -> Array:
        """Differentiate Q(· | θ), then any l, at a θ so many standard errors from the estimate.

        A slope is NaN where its steps leave the parameter space.
        """
        model, scale = self.model, self.model.step_scale(self.theta)
        theta, steps = self.theta + distance * scale, 3e-3 * scale
        stats = model.e_step_and_loglik(theta)[0]
        slopes = [jacobian(lambda at: model.q_or_nan(at, stats), theta, steps)]
        if model.loglik:
            slopes.append(jacobian(lambda at: model.e_step_and_loglik(at)[1], theta, steps))
        return np.where(np.isfinite(slopes), scale * slopes, np.nan)

    def cautions(self) -> list[str]:
        if not self._edges:
            return []
        return [
            f"In the fit {self.title!r}, {listing(self._edges)} lies on the boundary or does not "
            "affect Q, so there is no trace or standard error."
        ]

    def common_q(self, largest: EMFit) -> float:
        # Only the user knows that the models nest, but a plain contradiction can be caught.
        inner, outer = self.title, largest.title
        try:
            value = super().common_q(largest)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise ValueError(f"{inner!r} cannot use the E-step of {outer!r}.") from error
        fits_better = value > largest.q + 1e-4 + 1e-9 * abs(value)
        if self is not largest and (fits_better or self.n_params >= largest.n_params):
            raise ValueError(f"{outer!r} does not contain {inner!r}: see largest=.")
        return value


def _detach(fits: Iterable[EMFit]) -> None:
    """Give the fits their own copy of the models, so that a later change to the data is unseen."""
    shared: dict[int, Any] = {}
    for each in fits:
        # A model may hold what cannot be copied, such as a module or an open file.
        with suppress(TypeError, copy.Error):
            each.model = copy.deepcopy(each.model, shared)


def fit(
    model: Any,
    *,
    start: Params | None = None,
    method: str = "accelerated",
    max_iter: int = MAX_ITER,
    tol: float = TOLERANCE,
) -> EMFit:
    """Fit your own model by EM.

    A saddle point, a collapsed variance, a falling likelihood or the iteration limit gives a
    warning, and a fit whose ``converged`` is false and whose ``problem`` says which.

    Parameters
    ----------
    model : EMModel
        An object with ``start``, ``n``, ``e_step``, ``m_step``, ``q`` and, if possible, ``loglik``.
    start : sequence or mapping, optional
        The only start. A mapping replaces just the parameters that it names.
    method : {"accelerated", "em"}
        SQUAREM, which extrapolates from pairs of EM steps, or plain EM.
    max_iter : int
        The most E-steps for one run.
    tol : float
        A run ends when an EM step moves no parameter by more than this many complete-data
        standard errors. Where EM is slow, the distance left is many such steps.

    Returns
    -------
    EMFit

    Examples
    --------
    The genetic linkage example of Dempster, Laird and Rubin (1977):

    >>> import numpy as np
    >>> import missic
    >>> class Linkage:
    ...     start, n = {"t": 0.5}, 197
    ...
    ...     def e_step(self, theta):
    ...         return 34 + 125 * theta[0] / (2 + theta[0])
    ...
    ...     def m_step(self, count):
    ...         return [count / (count + 38)]
    ...
    ...     def q(self, theta, count):
    ...         return count * np.log(theta[0]) + 38 * np.log(1 - theta[0])
    >>> result = missic.fit(Linkage())
    >>> print(result.params["t"].round(6), result.rate_matrix.round(4))
    0.626821 [[0.1328]]
    """
    options = Options(method, max_iter, tol)
    result = _UserFit(_as_model(model, start), type(model).__name__, options)
    _detach([result])
    result.give_warnings()
    return result


def select(
    models: Mapping[Any, Any],
    *,
    criterion: str | Criterion = "bic",
    largest: Hashable | None = None,
    method: str = "accelerated",
    max_iter: int = MAX_ITER,
    tol: float = TOLERANCE,
) -> Selection[EMFit]:
    """Fit and rank your own models of the same data.

    Parameters
    ----------
    models : mapping
        Each `EMModel`, by label.
    criterion : str or Criterion
        A name in :data:`CRITERIA`, or a :class:`Criterion`.
    largest : label, optional
        The model that contains all the others. With it, models that have no ``loglik`` are still
        ranked by ``bic``, ``aic``, ``aicc`` or ``hqic``: each fit's ``loglik`` is then found by
        integrating the slope of Q, as a difference from the largest model's. Parameters match by
        name, and one that a model lacks is zero unless its ``fixed_params`` says otherwise.
        ``bic_common`` needs it too, and every ``m_step`` and ``q`` must then accept what the
        largest model's ``e_step`` returns.
    method : {"accelerated", "em"}
        SQUAREM, which extrapolates from pairs of EM steps, or plain EM.
    max_iter : int
        The most E-steps for one run.
    tol : float
        A run ends when an EM step moves no parameter by more than this many complete-data
        standard errors. Where EM is slow, the distance left is many such steps.

    Returns
    -------
    Selection

    Examples
    --------
    Counts with a Poisson mean, or a geometric one, where 5 of 25 are missing:

    >>> import numpy as np
    >>> from scipy import stats
    >>> import missic
    >>> seen, support = np.array([2, 3, 3, 4, 5] * 4), np.arange(500)
    >>> class Counts:
    ...     start, n, n_obs = {"mean": 1.0}, 25, 20
    ...
    ...     def __init__(self, log_pmf):
    ...         self.log_pmf = log_pmf
    ...
    ...     def e_step(self, theta):
    ...         unseen = 5 * np.exp(self.log_pmf(support, theta[0]))
    ...         return np.bincount(seen, minlength=500) + unseen
    ...
    ...     def m_step(self, table):
    ...         return [table @ support / 25]
    ...
    ...     def q(self, theta, table):
    ...         return table @ self.log_pmf(support, theta[0])
    ...
    ...     def loglik(self, theta):
    ...         return self.log_pmf(seen, theta[0]).sum()
    >>> geometric = Counts(lambda k, mean: stats.geom.logpmf(k + 1, 1 / (1 + mean)))
    >>> missic.select({"poisson": Counts(stats.poisson.logpmf), "geometric": geometric}).best_label
    'poisson'
    """
    options, ranked_by = Options(method, max_iter, tol), as_criterion(criterion)
    if not isinstance(models, Mapping) or not models or None in models:
        raise TypeError("Pass a dict from labels to models, as in {'two': two, 'three': three}.")
    if largest is not None:
        check_choice("largest", largest, models)
    checked = {label: _as_model(model) for label, model in models.items()}
    sizes = {label: (model.n, model.n_obs) for label, model in checked.items()}
    if len(set(sizes.values())) > 1:
        raise DataError(f"Candidates must share their data, but (n, n_obs) differ: {sizes}.")
    obstacles, has_loglik = {}, all(model.loglik for model in checked.values())
    if largest is None:
        nesting = "one candidate that contains all the others. If one does, name it with largest=."
        obstacles["common_q"] = f"needs {nesting}"
        if not has_loglik:
            obstacles["loglik"] = (
                f"needs the observed log-likelihood, as each model's loglik, or {nesting} "
                "Failing both, rank by a criterion based on Q, such as 'bic_cd'."
            )
    ranked_by.require(obstacles)
    fits = {label: _UserFit(model, str(label), options) for label, model in checked.items()}
    if largest is not None and not has_loglik:
        try:
            for each, loglik in integrate_logliks(fits.values(), fits[largest]).items():
                each.loglik = loglik
        except DataError as refusal:
            obstacles["loglik"] = f"cannot be found without a loglik method. {refusal}"
    _detach(fits.values())
    return Selection(fits, ranked_by, fits.get(largest), obstacles)
