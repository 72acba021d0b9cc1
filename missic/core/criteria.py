"""Information criteria: minus twice a fit term, plus a factor C(n) times a complexity."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ..arrays import Array
from ..errors import check_choice

Multiplier = float | Callable[[int], float]
Prior = str | Callable[[int], float]
Obstacles = Mapping[str, str]
"""Why some criteria cannot rank a set of candidates, by a criterion's name or by its fit term."""


class Scored(Protocol):
    """What a criterion asks of a fit. It reads only the members that its own formula needs."""

    n: int
    n_obs: int
    n_params: int
    n_shared: int
    charged_params: float
    trace: float
    loglik: float
    q: float

    def common_q(self, largest: Any) -> float: ...


def _corrected(fit: Scored) -> float:
    """Add the small-sample term of Hurvich and Tsai, for the parameters of the response's law."""
    own = fit.charged_params - fit.n_shared
    spare = fit.n_obs - own - 1
    return fit.charged_params + own * (own + 1) / spare if spare > 0 else math.inf


_COMPLEXITIES: dict[str, Callable[[Scored], float]] = {
    "d": lambda fit: fit.charged_params,
    "corrected_d": _corrected,
    "trace": lambda fit: fit.trace,
    "scaled_d": lambda fit: fit.n_params * fit.n / fit.n_obs,
    "midpoint": lambda fit: (fit.n_params + fit.trace) / 2,
}
RISSANEN_CONSTANT = 2.865064


def rissanen_prior(k: int) -> float:
    """Return Rissanen's universal prior probability of the positive integer ``k``.

    Examples
    --------
    >>> import missic
    >>> [round(missic.rissanen_prior(k), 4) for k in (1, 2)]
    [0.349, 0.1745]
    """
    if k < 1:
        raise ValueError(f"Rissanen's prior is defined on 1, 2, ..., not {k}.")
    bits, term = 0.0, math.log2(k)
    while term > 0:
        bits, term = bits + term, math.log2(term)
    return 2**-bits / RISSANEN_CONSTANT


@dataclass(frozen=True)
class Criterion:
    """A criterion, ``-2 * fit_term + factor * complexity - 2 * log(prior)``. Lower is better.

    Parameters
    ----------
    name : str
        Its column in tables.
    fit_term : {"loglik", "q", "common_q"}
        l, Q(θ̂ | θ̂), or Q maximised given the estimate of the largest candidate.
    complexity : {"d", "corrected_d", "trace", "scaled_d", "midpoint"}
        d, d + d (d + 1) / (n_obs - d - 1), T, d n / n_obs, or (d + T) / 2.
    factor : float or callable
        C, or a function that gives it from the sample size: n_obs beside l, and n beside Q.
    prior : {None, "uniform", "rissanen"} or callable
        A prior over the candidates, or a function from k to a probability. The smallest candidate
        has k = 1, and each further parameter adds one.
    """

    name: str
    fit_term: str
    complexity: str
    factor: Multiplier
    prior: Prior | None = None

    def __post_init__(self) -> None:
        check_choice("fit term", self.fit_term, ["loglik", "q", "common_q"])
        check_choice("complexity", self.complexity, _COMPLEXITIES)
        if not callable(self.prior):
            check_choice("prior", self.prior, [None, "uniform", "rissanen"])
        if not callable(self.factor) and not 0 <= self.factor < math.inf:
            raise ValueError(f"The factor must be finite and not negative, not {self.factor!r}.")

    def with_prior(self, prior: Prior, name: str | None = None) -> Criterion:
        """Return this criterion with the 2023 paper's prior term added.

        Examples
        --------
        >>> import missic
        >>> missic.CRITERIA["bic_cd"].with_prior("rissanen").name
        'bic_cd_rissanen'
        """
        suffix = prior if isinstance(prior, str) else "prior"
        return replace(self, name=name or f"{self.name}_{suffix}", prior=prior)

    def score(self, fits: Sequence[Scored], largest: Any = None) -> Array:
        """Score each fit. ``largest`` contains the others; only ``common_q`` needs it."""
        scores = np.array([self._score_one(fit, largest) for fit in fits])
        return scores if self.prior is None else scores - 2 * np.log(self._probabilities(fits))

    def obstacle(self, obstacles: Obstacles) -> str | None:
        """Say why this criterion cannot rank some candidates, or None if it can."""
        return obstacles.get(self.name) or obstacles.get(self.fit_term)

    def require(self, obstacles: Obstacles) -> None:
        """Refuse candidates that this criterion cannot rank."""
        if obstacle := self.obstacle(obstacles):
            raise ValueError(f"{self.name} {obstacle}")

    def _score_one(self, fit: Scored, largest: Any) -> float:
        if self.fit_term == "common_q":
            fit_term = fit.common_q(largest) if largest and largest.converged else math.nan
        else:
            fit_term = getattr(fit, self.fit_term)
        size = fit.n_obs if self.fit_term == "loglik" else fit.n
        factor = self.factor(size) if callable(self.factor) else self.factor
        return -2 * fit_term + factor * _COMPLEXITIES[self.complexity](fit)

    def _probabilities(self, fits: Sequence[Scored]) -> list[float]:
        if self.prior == "uniform":
            return [1 / len(fits)] * len(fits)
        prior = self.prior if callable(self.prior) else rissanen_prior
        smallest = min(fit.n_params for fit in fits)
        return [prior(fit.n_params - smallest + 1) for fit in fits]


def ic_q(c_n: Multiplier, name: str = "ic_q") -> Criterion:
    """Return IC_Q = -2Q + C_n d, for a number ``c_n`` or a function of n.

    Examples
    --------
    >>> import math, missic
    >>> missic.ic_q(math.log, "bic_q") == missic.CRITERIA["bic_q"]
    True
    """
    return Criterion(name, "q", "d", c_n)


def ic_cd(c_n: Multiplier, name: str = "ic_cd") -> Criterion:
    """Return IC_cd = -2Q + C_n T, for a number ``c_n`` or a function of n.

    Examples
    --------
    >>> import math, missic
    >>> y = missic.drop_share(missic.simulate_ar([0.7], 400, seed=1), 0.2, seed=2)
    >>> missic.select_ar(y, criterion=missic.ic_cd(math.sqrt)).best.order
    1
    """
    return Criterion(name, "q", "trace", c_n)


def _hannan_quinn(n: int) -> float:
    return 2 * math.log(math.log(n))


_NAMED = [
    Criterion("aic", "loglik", "d", 2),
    Criterion("aicc", "loglik", "corrected_d", 2),
    Criterion("bic", "loglik", "d", math.log),
    Criterion("hqic", "loglik", "d", _hannan_quinn),
    ic_q(2, "aic_q"),
    ic_q(math.log, "bic_q"),
    ic_cd(2, "aic_cd"),
    ic_cd(math.log, "bic_cd"),
    ic_cd(math.log, "sic_cd"),
    Criterion("bic_cd_approx", "q", "scaled_d", math.log),
    Criterion("pdio", "loglik", "trace", 2),
    Criterion("aic_xy", "loglik", "midpoint", 2),
    Criterion("bic_common", "common_q", "trace", math.log),
]
CRITERIA = frozendict({criterion.name: criterion for criterion in _NAMED})
"""The named criteria. ``sic_cd`` is the 2023 paper's name for ``bic_cd``."""

Criteria = str | Criterion | Sequence[str | Criterion]


def as_criterion(criterion: str | Criterion) -> Criterion:
    """Look a criterion up by name, in any case."""
    if isinstance(criterion, Criterion):
        return criterion
    if callable(criterion):
        raise TypeError("To rank by a formula of your own, see Criterion, ic_q and ic_cd.")
    name = criterion.lower() if isinstance(criterion, str) else criterion
    check_choice("criterion", name, CRITERIA)
    return CRITERIA[name]


def as_criteria(criteria: Criteria) -> list[Criterion]:
    """Look up one criterion or several."""
    given = [criteria] if isinstance(criteria, str | Criterion) else criteria
    found = [as_criterion(criterion) for criterion in given]
    if len({criterion.name for criterion in found}) < len(found):
        raise ValueError("Two criteria share a name. Give each its own, as in ic_q(3, 'three').")
    return found
