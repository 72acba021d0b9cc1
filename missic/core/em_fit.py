"""A fit by maximum likelihood: its Q, its information and its rate of EM."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import check_choice, warn
from .fit import Fit
from .information import Information, jacobian, supplemented_em
from .model import EMModel, Params, as_vector
from .run import Run


class EMFit(Fit):
    """A model fitted by its exact likelihood. What needs a derivative is computed on first use.

    Attributes
    ----------
    model : EMModel
        The model, bound to its data. For your own, it is a copy, or a wrapper around one.
    theta : array
        The estimate, in the model's own terms.
    e_steps : int
        The number of E-steps in the run that gave the estimate.
    """

    def __init__(self, model: EMModel, run: Run, title: str) -> None:
        self.model, self._run, self.theta = model, run, run.thetas[-1]
        self.title, self.loglik = title, float(run.logliks[-1])
        self.n, self.n_obs, self.n_params = model.n, model.n_obs, model.n_params
        self.problem, self.e_steps = run.problem, run.e_steps
        self._shown = len(self.theta) - self.n_shared

    @property
    def all_params(self) -> "pd.Series[float]":
        """Every free parameter, in the order that the matrices use."""
        return pd.Series(self.model.to_params(self.theta), index=self.model.param_names)

    @property
    def params(self) -> "pd.Series[float]":
        """The maximum likelihood estimates."""
        return pd.Series(self.model.to_params(self.theta)[: self._shown], self._names.copy())

    @property
    def bse(self) -> "pd.Series[float]":
        """Standard errors from the observed information; NaN if it is not positive definite."""
        slope = self.model.to_params_jacobian(self.theta)[: self._shown]
        # The square of a variance's standard error can overflow or vanish in extreme units.
        units = np.abs(slope).max(axis=1)
        slope = slope / units[:, None]
        errors = units * np.sqrt((slope @ self._covariance * slope).sum(axis=1))
        return pd.Series(errors, self._names.copy())

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of `all_params`: the inverse of the observed information."""
        slope, names = self.model.to_params_jacobian(self.theta), self.model.param_names
        return pd.DataFrame(slope @ self._covariance @ slope.T, index=names, columns=names)

    @cached_property
    def q(self) -> float:
        """Q(θ̂ | θ̂), the expected complete-data log-likelihood, with all its constants."""
        return self.model.q_or_nan(self.theta, self.stats)

    @cached_property
    def trace(self) -> float:
        """T = tr(I_oc I_o⁻¹); NaN if the observed information is not positive definite."""
        # A search over thousands of candidates keeps their traces, not their matrices.
        known = vars(self).get("information")
        return self._checked(known or self.model.find_information(self.theta, self.stats)).trace

    @property
    def rate_matrix(self) -> Array:
        """DM, the Jacobian of the plain EM map at the estimate, with outputs in rows."""
        return self._as_reported(self.information.rate_matrix)

    @property
    def missing_information(self) -> Array:
        """The fractions of information lost to the gaps (DM's eigenvalues), largest first."""
        return self.information.fractions[::-1].copy()

    @property
    def complete_information(self) -> Array:
        """I_oc, the expected complete-data information given what was observed."""
        inverse = np.linalg.inv(self.model.to_params_jacobian(self.theta))
        return np.asarray(inverse.T @ self.information.complete @ inverse)

    @property
    def observed_information(self) -> Array:
        """I_o, minus the Hessian of the observed-data log-likelihood."""
        return self.complete_information @ (np.eye(len(self.theta)) - self.rate_matrix)

    @property
    def history(self) -> pd.DataFrame:
        """The log-likelihood and the parameters at each iterate, the start included."""
        rows = [self.model.to_params(theta)[: self._shown] for theta in self._run.thetas]
        history = pd.DataFrame(np.array(rows), columns=self._names)
        history.insert(0, "loglik", self._run.logliks, allow_duplicates=True)
        return history.rename_axis("iteration")

    def estimate_rate(self, method: str = "numerical") -> Array:
        """Estimate DM from EM steps alone, where `rate_matrix` uses the information matrices.

        Parameters
        ----------
        method : {"numerical", "sem"}
            Central differences of the EM map, or Meng and Rubin's supplemented EM.
        """
        check_choice("method", method, ["numerical", "sem"])
        scale = self.model.step_scale(self.theta)
        if method == "sem":
            return self._as_reported(supplemented_em(self._em_map, self.theta, scale))
        return self._as_reported(jacobian(self._em_map, self.theta, 1e-2 * scale))

    def loglik_at(self, params: Params) -> float:
        """Evaluate l at other values of `all_params`."""
        return float(self.model.e_step_and_loglik(self._internal(params))[1])

    def q_at(self, params: Params, given: Params | None = None) -> float:
        """Evaluate Q(params | given). The default ``given`` is the estimate."""
        stats = self.stats if given is None else self.model.e_step(self._internal(given))
        return self.model.q_or_nan(self._internal(params), stats)

    def em_step(self, params: Params) -> "pd.Series[float]":
        """Take one plain EM iteration from ``params``."""
        theta = self._em_map(self._internal(params))
        return pd.Series(self.model.to_params(theta), index=self.model.param_names)

    def common_q(self, largest: EMFit) -> float:
        """Maximise Q(θ | the estimate of ``largest``) over this model, which it must contain."""
        return self.model.max_q(largest.stats)

    @cached_property
    def _names(self) -> "pd.Index[str]":
        return pd.Index(self.model.param_names[: self._shown])

    @cached_property
    def stats(self) -> Any:
        return self.model.e_step_and_loglik(self.theta)[0]

    @cached_property
    def information(self) -> Information:
        return self.model.find_information(self.theta, self.stats)

    def _checked(self, information: Information) -> Information:
        if not information.is_definite:
            warn(
                f"The observed information of the fit {self.title!r} is not positive definite, so "
                "its trace and standard errors are NaN. A parameter may be unidentified."
            )
        return information

    @cached_property
    def _covariance(self) -> Array:
        return self._checked(self.information).covariance

    def _as_reported(self, rate: Array) -> Array:
        slope = self.model.to_params_jacobian(self.theta)
        return np.asarray(slope @ rate @ np.linalg.inv(slope))

    def _internal(self, params: Params) -> Array:
        return self.model.to_theta(as_vector(params, self.model.param_names))

    def _em_map(self, theta: Array) -> Array:
        stats, loglik = self.model.e_step_and_loglik(theta)
        return np.full_like(theta, np.nan) if loglik == -np.inf else self.model.argmax_q(stats)
