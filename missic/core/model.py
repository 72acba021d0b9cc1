"""The one contract between the core and a model, built in or the user's own."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arrays import Array
from ..errors import listing
from .information import Information, curvature_scale, jacobian
from .run import Options, Run

Params = ArrayLike | Mapping[str, float]


def as_vector(params: Params, names: list[str], preface: str = "") -> Array:
    """Read parameters given by name or in order."""
    if isinstance(params, Mapping | pd.Series) and set(params.keys()) == set(names):
        params = [params[name] for name in names]
    try:
        vector = np.array(params, dtype=float).ravel()
    except TypeError, ValueError:
        vector = np.empty(0)
    if params is None or isinstance(params, pd.Series) or len(vector) != len(names):
        raise ValueError(
            f"{preface.format(params)}Give one number, not an array, for each of the parameters "
            f"{listing(names)}."
        )
    return vector


class EMModel:
    """One candidate, bound to its data. The built-in models follow this contract too.

    Your model needs ``start``, ``n``, `e_step`, `m_step` and `q`. ``theta`` is a one-dimensional
    array in the order of ``start``. The model need not inherit from this class, unless it is to
    replace one of the numerical defaults that follow `q` with a formula.

    Attributes
    ----------
    start : mapping or sequence
        The first guess. A mapping also names the parameters.
    n : int
        The number of units in the complete data.
    loglik : method, optional
        ``loglik(theta)`` gives the observed-data log-likelihood.
    n_obs : int, optional
        The number of observed responses. The default is ``n``.
    n_params : int, optional
        The number of free parameters, if ``theta`` has more entries than that. Such a model is
        ranked by l and this count, and has no standard errors or trace.
    other_starts : list, optional
        Further guesses, laid out as ``start``. The fit is the highest sound maximum that any of
        them reaches. Comparing them needs ``loglik``.
    fixed_params : mapping, optional
        The values at which this model holds those parameters of the largest model that it lacks.
        The default for each is zero. :func:`select` uses them where there is no ``loglik``.
    """

    start: Any
    n: int
    loglik: Any = None
    other_starts: Iterable[Any] = ()
    fixed_params: Mapping[str, float] = {}

    def e_step(self, theta: Array) -> Any:
        """Return whatever Q needs to know of the missing data, given ``theta``."""
        raise NotImplementedError("A model needs an e_step.")

    def m_step(self, stats: Any) -> Any:
        """Return the ``theta`` that maximises Q."""
        raise NotImplementedError("A model needs an m_step.")

    def q(self, theta: Array, stats: Any) -> float:
        """Return Q at ``theta``, with every constant that differs between candidates."""
        raise NotImplementedError("A model needs a q.")

    @cached_property
    def n_obs(self) -> int:
        return self.n

    @cached_property
    def n_params(self) -> int:
        return len(self.param_names)

    @cached_property
    def param_names(self) -> list[str]:
        if isinstance(self.start, Mapping | pd.Series):
            return list(self.start.keys())
        return [f"theta{place}" for place in range(np.size(np.array(self.start, object)))]

    def e_step_and_loglik(self, theta: Array) -> tuple[Any, float]:
        """Return both at once. l is -inf outside the parameter space, and NaN if there is none."""
        try:
            stats = self.e_step(theta.copy())
            loglik = float(self.loglik(theta.copy())) if self.loglik else 0.0
        except ArithmeticError, ValueError:
            return None, -math.inf
        if not math.isfinite(loglik + self.q_or_nan(theta, stats)):
            return None, -math.inf
        return stats, loglik if self.loglik else math.nan

    def q_or_nan(self, theta: Array, stats: Any) -> float:
        """Return Q, or NaN outside the parameter space."""
        try:
            return math.nan if stats is None else float(self.q(theta.copy(), stats))
        except ArithmeticError, ValueError:
            return math.nan

    def argmax_q(self, stats: Any) -> Array:
        """Return the M-step's result as an array."""
        return as_vector(self.m_step(stats), self.param_names, "m_step returned {!r}. ")

    def max_q(self, stats: Any) -> float:
        """Return the maximum of Q."""
        return self.q_or_nan(self.argmax_q(stats), stats)

    def fast_climb(self, start: Array, options: Options) -> Run | None:
        """Reach a maximum by the model's own accelerated method. The default, None, is SQUAREM."""
        return None

    def step_scale(self, theta: Array) -> Array:
        """Return a rough complete-data standard error for each parameter, from Q's curvature."""
        return self._curvatures(theta)[0]

    def on_boundary(self, theta: Array) -> list[str]:
        """Name the parameters along which Q is flat up to the edge of the space."""
        bends = self._curvatures(theta)[1]
        return [self.param_names[place] for place in np.flatnonzero(bends == 0)]

    def has_collapsed(self, run: Run) -> bool:
        """Say whether a run ended on a spike of the likelihood, such as a variance of zero."""
        theta = run.thetas[-1]
        (scale, bends), before = self._curvatures(theta), self.step_scale(run.thetas[:2][-1])
        # A spike's width is rounding error: that of a variance, or the root of it for a mean.
        widths = [1e-12 * before, 1e-14 * abs(theta), np.minimum(1e-5 * before, 1e-6 * abs(theta))]
        return bool(((bends > 0) & (scale < widths)).any())

    def rounding_error(self, theta: Array, loglik: float) -> float:
        """Return the largest change in the log-likelihood that rounding could explain."""
        return 1e-7 + 1e-12 * abs(loglik)

    def find_information(self, theta: Array, stats: Any) -> Information:
        """Return I_oc and I_m, from the two second derivatives of Q (Oakes 1999)."""
        if self.n_params < len(theta) or self.on_boundary(theta):
            return Information(*np.full((2, len(theta), len(theta)), np.nan))
        steps = 3e-3 * self.step_scale(theta)

        def slope(at: Array, given: Any) -> Array:
            return jacobian(partial(self.q_or_nan, stats=given), at, steps)

        complete = -jacobian(partial(slope, given=stats), theta, steps)
        missing = jacobian(lambda at: slope(theta, self.e_step_and_loglik(at)[0]), theta, steps)
        return Information(complete, missing)

    def to_params(self, theta: Array) -> Array:
        """Turn ``theta``, which may be chosen for numerical comfort, into what users see."""
        return theta

    def to_params_jacobian(self, theta: Array) -> Array:
        """Differentiate `to_params`."""
        return np.eye(len(theta))

    def to_theta(self, params: Array) -> Array:
        """Invert `to_params`."""
        return params

    def _curvatures(self, theta: Array) -> Array:
        known = vars(self).setdefault("_known_curvatures", {})
        if theta.tobytes() not in known:
            q = partial(self.q_or_nan, stats=self.e_step_and_loglik(theta)[0])
            found = [curvature_scale(q, theta, axis) for axis in np.eye(len(theta))]
            known[theta.tobytes()] = np.array(found).T
        return np.asarray(known[theta.tobytes()])


class StandardisedModel(EMModel):
    """A built-in model: its data have unit scale, and one pass gives both its E-step and l."""

    def e_step(self, theta: Array) -> Any:
        return self.e_step_and_loglik(theta)[0]

    def loglik(self, theta: Array) -> float:
        return self.e_step_and_loglik(theta)[1]

    def step_scale(self, theta: Array) -> Array:
        return np.full(len(theta), self.n**-0.5)
