"""What every fitted model has, however it was fitted."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from ..arrays import Array
from ..errors import warn
from ..intervals import half_width
from ..summary import MAR_NOTE, Summary
from .information import SINGULAR


class Fit:
    """A fitted model.

    Attributes
    ----------
    loglik : float
        The observed-data log-likelihood l at the estimate; NaN if the model has none.
    n_params : int
        The number of free parameters, d.
    n : int
        The size of the complete data.
    n_obs : int
        The number of observed responses.
    problem : str or None
        Why the fit did not reach a maximum, if it did not.
    """

    title: str
    loglik: float
    trace: Any
    n_params: int
    n: int
    n_obs: int
    problem: str | None = None
    # How many of the parameters describe the covariates, alike in every candidate.
    n_shared = 0
    assumption = MAR_NOTE

    def __repr__(self) -> str:
        state = "" if self.converged else ", not converged"
        return f"<Fit of {self.title}: loglik {self.loglik:.3f}{state}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def converged(self) -> bool:
        """Whether the fit reached a maximum."""
        return self.problem is None

    @property
    def params(self) -> "pd.Series[float]":
        """The estimates."""
        raise NotImplementedError

    @property
    def bse(self) -> "pd.Series[float]":
        """Their standard errors."""
        raise NotImplementedError

    @property
    def missing_information(self) -> Array:
        """The fractions of information lost to the gaps, largest first."""
        raise NotImplementedError

    @property
    def df(self) -> Array | float:
        """The degrees of freedom of their t law; infinite for the normal law."""
        return math.inf

    @property
    def charged_params(self) -> float:
        """The number of parameters that AIC and BIC charge for."""
        return self.n_params

    @property
    def pvalues(self) -> "pd.Series[float]":
        """Two-sided p-values for each parameter being zero. They ignore any search."""
        centre, scale = self.t_law
        return pd.Series(2 * stdtr(self.df, -np.abs(centre / scale)), self.params.index)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return intervals of level ``1 - alpha``, as columns ``lower`` and ``upper``."""
        centre, scale = self.t_law
        reach = half_width(alpha, self.df) * scale
        return pd.DataFrame(
            np.c_[centre - reach, centre + reach], self.params.index, ["lower", "upper"]
        )

    def summary(self) -> Summary:
        """Describe the data, the gaps, the estimates and the assumptions behind them."""
        facts = self.data_facts() | self.fit_facts()
        facts["Converged"] = "yes" if self.converged else f"no: {self.problem}"
        notes = [*self.cautions(), "Intervals are at the 95% level.", self.assumption]
        return Summary(self.title, facts, self.estimates_table(), notes)

    # The rest serves summaries and selections, and has no docstring to keep it off the API page.

    @cached_property
    def t_law(self) -> tuple[Array, Array]:
        # Each parameter's centre and scale. A variance could overflow in extreme units.
        return np.asarray(self.params), np.asarray(self.bse)

    def estimates_table(self) -> pd.DataFrame:
        params, columns = self.params, ["estimate", "se", "lower", "upper"]
        return pd.DataFrame(np.c_[params, self.bse, self.conf_int()], params.index, columns)

    def data_facts(self) -> dict[str, str]:
        return {"Data": f"{self.n:,} units" + f", {self.n_obs:,} observed" * (self.n_obs < self.n)}

    def fit_facts(self) -> dict[str, str]:
        count, lost = f"{self.n_params}", "undefined: I_o is not positive definite"
        fractions = np.maximum(self.missing_information, 0)
        if fractions[0] < 1 - SINGULAR:
            count += f" (trace {self.trace:.2f})"
            lost = f"{fractions.mean():.1%} on average, {fractions[0]:.1%} at most"
        loglik = "not given" if math.isnan(self.loglik) else f"{self.loglik:.3f}"
        return {"Log-likelihood": loglik, "Parameters": count, "Missing information": lost}

    def cautions(self) -> list[str]:
        return []

    def give_warnings(self) -> None:
        if not self.converged:
            warn(f"The fit of {self.title} cannot be trusted, because {self.problem}.")
        for caution in self.cautions():
            warn(caution)
