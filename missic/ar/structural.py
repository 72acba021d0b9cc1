"""A rival to the autoregressions: errors whose level, slope and season drift, under white noise.

A short autoregression mimics such a series badly. Its differences are stationary, so it is written
as a long autoregression of them, whose coefficients follow from three ratios of variances. The
same kernels then give its likelihood and its predictions.
"""

import math
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
from scipy.special import expit, softmax

from ..arrays import Array
from ..core.fit import Fit
from . import kernels
from .design import Design
from .doubt import Doubt
from .layout import Layout
from .model import ARModel

# The variances on offer, as multiples of that of the level's steps; for the season, of that and
# the noise's together. A finer grid gains nothing.
NOISE, SLOPE, SEASON = (0, 1, 6, 36), (0, 0.1, 2), (0, 0.05, 0.4)
# The share of a change in the slope that outlasts a step, and in the season that outlasts a cycle.
MEMORY = 0.9
_LONGEST_SEASON, _FEWEST_LAGS, _SEASONS_OF_LAGS, _MOST_CELLS = 24, 12, 3, 10**8


class Structural:
    """A design's regression with such errors, at the posterior mean over the ratios on offer."""

    def __init__(self, design: Design, n: int) -> None:
        period = int(design.period) if design.period in range(_LONGEST_SEASON + 1) else 0
        lags = min(max(_FEWEST_LAGS, _SEASONS_OF_LAGS * period + 1), n // 2 - 1, _MOST_CELLS // n)
        layout = Layout(replace(design, difference=1), lags)
        model, restricted = ARModel(layout, lags), []
        thetas = np.array([model.padded(u) for u in _partials(period, lags)])
        for theta in thetas:
            _, loglik, _, gram, _ = kernels.e_step(layout.sums, theta, True)
            restricted.append(loglik - np.linalg.slogdet(gram[:-1, :-1])[1] / 2)
        theta = softmax(restricted) @ thetas
        loglik = kernels.e_step(layout.sums, theta, True)[1]
        self._mean_loglik, ratios = loglik / model.n_obs - layout.log_unit, 2 + bool(period)
        self._n_params, self.lags = len(layout.names) + ratios + 1, lags + 1
        self.gaps = Doubt(model, theta, ratios).gaps

    def weight(self, fit: Fit) -> float:
        """Weigh it against a fit by BIC, taken per value since a difference costs the first."""
        penalty = (self._n_params - fit.n_params) * math.log(fit.n_obs) / 2
        lead = self._mean_loglik * fit.n_obs - fit.loglik - penalty
        # Between two wrong models, chance alone moves the lead by a multiple of this (Vuong 1989).
        return float(expit(lead / math.sqrt(fit.n_obs)))


@cache
def _partials(period: int, lags: int) -> Array:
    """Return u for each choice of ratios: the autoregression nearest to the differences' law."""
    turn, steps = np.exp(1j * np.linspace(0, np.pi, 2049)), np.arange(lags + 1)
    noise, slope = np.abs(1 - turn) ** 2, np.abs(1 - MEMORY * turn) ** -2
    season = noise * np.abs(1 - MEMORY * turn**period) ** -2
    choices = product(NOISE, SLOPE, SEASON if period else [0])
    spectra = [1 + a * noise + b * slope + c * (1 + a) * season for a, b, c in choices]
    covariances = np.fft.irfft(spectra)[:, np.abs(steps - steps[:, None])]
    whiteners = np.linalg.inv(np.linalg.cholesky(covariances))
    # Behind a difference, u has the opposite sign to the partial autocorrelation.
    return np.asarray(np.arctanh(whiteners[:, 1:, 0] / whiteners[:, steps, steps][:, 1:]))
