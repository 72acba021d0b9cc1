import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.tsa.arima.model import ARIMA

import missic
from tests.ar.known import known_variances
from tests.dense import DenseAR, minus_hessian, stationary_coefficients

pytestmark = pytest.mark.filterwarnings("ignore:.*near the unit circle")
STATIONARY = {"trend": False, "seasonal": False, "difference": 0}


def check_against_reference(fit, expected):
    assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-5)
    estimates = [expected["mean"], *expected["ar"], expected["sigma2"]]
    assert_allclose(fit.params, estimates, rtol=1e-4)
    assert_allclose(fit.bse[:-1], [expected["se_mean"], *expected["se_ar"]], rtol=5e-3)


def test_presidents_match_the_reference(approval, reference):
    fits = missic.select_ar(approval, max_order=4).fits
    for expected in reference["presidents"]:
        fit = fits[expected["order"]]
        check_against_reference(fit, expected)
        assert (fit.q, fit.trace) == pytest.approx((expected["q"], expected["trace"]), abs=2e-3)
    filled = fits[1].impute().iloc[[0, 14, 15]]
    assert_allclose(filled["mean"], [81.575, 49.140, 59.016], atol=1e-3)
    known = known_variances(fits[1], approval)[[0, 14, 15]]
    assert_allclose(np.sqrt(known), [9.245, 8.188, 8.188], atol=1e-3)


def test_masked_sunspots_match_the_reference(sunspots, reference):
    t = np.arange(500)
    y = sunspots[:500].mask(((t * t + 3 * t) % 11 < 3) & (t > 0) & (t < 499))
    for expected in reference["sunspots_masked"]:
        check_against_reference(missic.fit_ar(y, expected["order"]), expected)


PATTERNS = {
    "none": [],
    "scattered": [3, 7, 8, 15, 21, 22, 23, 30, 33],
    "at the ends": [0, 1, 12, 38, 39],
    "just inside the ends": [1, 2, 4, 35, 37, 38],
    "long runs": [*range(5, 17), *range(24, 30)],
}


def random_case(seed, pattern):
    rng = np.random.default_rng(seed)
    order, has_mean = seed % 5, bool(seed % 2)
    coefficients = stationary_coefficients(rng.uniform(-0.7, 0.7, order))
    y = missic.simulate_ar(coefficients, 40, sigma2=4, mean=3 * has_mean, seed=rng)
    y[PATTERNS[pattern]] = np.nan
    other = np.r_[[2.5] * has_mean, coefficients, 3.0]
    return y, missic.fit_ar(y, order, mean=has_mean), has_mean, other


def trimmed(y):
    return y[np.isfinite(y).argmax() : len(y) - np.isfinite(y[::-1]).argmax()]


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("seed", range(10))
def test_likelihood_q_and_moments_match_dense_formulas(seed, pattern):
    y, fit, has_mean, other = random_case(seed, pattern)
    dense = DenseAR(trimmed(y), has_mean)
    assert fit.loglik == pytest.approx(dense.loglik(fit.params), abs=1e-8)
    assert fit.loglik_at(other) == pytest.approx(dense.loglik(other), abs=1e-8)
    assert fit.q == pytest.approx(dense.q(fit.params, fit.params), abs=1e-8)
    assert fit.q_at(fit.params, other) == pytest.approx(dense.q(fit.params, other), abs=1e-8)
    mean, covariance = DenseAR(np.r_[y, [np.nan] * 6], has_mean).conditional(fit.params)
    found = pd.concat([fit.impute(), fit.forecast(6)])
    assert_allclose(found["mean"], mean, atol=1e-8)
    assert_allclose(known_variances(fit, y, 6), covariance.diagonal(), atol=1e-8)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("seed", [1, 2, 3, 4])
def test_information_and_trace_match_dense_hessians(seed, pattern):
    y, fit, has_mean, _ = random_case(seed, pattern)
    dense, steps = DenseAR(trimmed(y), has_mean), 1e-3 * fit.bse.to_numpy()
    observed = minus_hessian(dense.loglik, fit.params, steps)
    complete = minus_hessian(lambda params: dense.q(params, fit.params), fit.params, steps)
    assert_allclose(fit.bse, np.sqrt(np.linalg.inv(observed).diagonal()), rtol=1e-4)
    trace = np.trace(complete @ np.linalg.inv(observed))
    assert fit.trace == pytest.approx(trace, rel=1e-4)
    # Meng and Rubin's identity, with DM from EM steps and no information matrix.
    for method in ("numerical", "sem"):
        rate = fit.estimate_rate(method)
        excess = np.trace(rate @ np.linalg.inv(np.eye(fit.n_params) - rate))
        assert fit.n_params + excess == pytest.approx(trace, rel=1e-3)


def test_short_series_where_both_ends_overlap():
    y = np.array([0.3, np.nan, -1.2, 0.8, 1.9, -0.4, 0.1, np.nan, 0.7])
    fit, params = missic.fit_ar(y, 3, mean=False), [0.4, -0.3, 0.2, 1.5]
    assert fit.q_at(params, params) == pytest.approx(DenseAR(y, False).q(params, params))


@pytest.mark.parametrize("seed", range(8))
def test_plain_em_climbs_to_the_accelerated_maximum(seed):
    y = missic.drop_share(missic.simulate_ar([1.4, -0.49], 150, seed=seed), 0.3, seed=seed)
    plain, fast = missic.fit_ar(y, seed % 4, method="em"), missic.fit_ar(y, seed % 4)
    assert plain.converged
    assert plain.history["loglik"].diff().min() > -1e-9
    assert plain.loglik == pytest.approx(fast.loglik, abs=1e-8)
    assert_allclose(plain.params, fast.params, atol=1e-4)
    assert_allclose(plain.em_step(plain.history.iloc[0, 1:]), plain.history.iloc[1, 1:], atol=1e-7)


def test_without_gaps_nothing_is_lost(sunspots):
    selection = missic.select_ar(sunspots[:300], max_order=4, **STATIONARY)
    table = selection.criteria()
    for order, fit in selection.fits.items():
        assert not fit.rate_matrix.any()
        peer = ARIMA(sunspots[:300], order=(order, 0, 0)).filter(fit.params.to_numpy())
        for name, value in table.loc[order].items():
            classical = "aic" if name == "pdio" else name.partition("_")[0]
            assert value == pytest.approx(getattr(peer, classical), abs=1e-5)


def varied_series(seed):
    rng = np.random.default_rng([7, seed])
    partials = rng.uniform(-0.85, 0.85, rng.integers(1, 5))
    if seed % 3 == 0:
        partials[0] = rng.choice([-1, 1]) * rng.uniform(0.97, 0.999)
    y = missic.simulate_ar(stationary_coefficients(partials), rng.choice([60, 120, 250]), seed=rng)
    return missic.drop_share(y + 5, rng.uniform(0.1, 0.6), seed=rng), int(rng.integers(1, 6))


@pytest.mark.filterwarnings("ignore")
def test_never_below_statsmodels_and_never_falling_with_order():
    for seed in range(80):
        y, order = varied_series(seed)
        selection = missic.select_ar(y, max_order=8, **STATIONARY)
        assert selection.table["converged"].all(), seed
        assert np.diff([fit.loglik for fit in selection.fits.values()]).min() > -1e-8, seed
        peer = ARIMA(y, order=(order, 0, 0)).fit(cov_type="none", low_memory=True)
        assert selection.fits[order].loglik > peer.llf - 1e-4, seed


def test_a_fit_does_not_depend_on_the_other_orders_tried():
    y, _ = varied_series(4)
    alone, among = missic.fit_ar(y, 5), missic.select_ar(y, orders=[2, 5, 9], **STATIONARY).fits[5]
    assert_allclose(alone.params, among.params, atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_imputations_forecasts_and_residuals_match_statsmodels(seed):
    y, order = varied_series(seed)
    y[[0, -1]] = np.nan
    fit = missic.fit_ar(y, order)
    peer = ARIMA(y, order=(order, 0, 0)).smooth(fit.params.to_numpy())
    filled, ahead = fit.impute(), fit.forecast(12)
    assert_allclose(filled["mean"], peer.smoothed_state[0] + fit.params["mean"], atol=1e-6)
    assert_allclose(known_variances(fit, y), peer.smoothed_state_cov[0, 0], atol=1e-6)
    assert_allclose(ahead["mean"], peer.forecast(12), atol=1e-6)
    errors = np.where(np.isnan(y), np.nan, peer.standardized_forecasts_error[0])
    assert_allclose(fit.resid, errors, atol=1e-6)


def test_a_long_gap_splits_the_series_into_independent_halves():
    halves = [missic.simulate_ar([0.5, 0.2], 150, seed=seed) for seed in (1, 2)]
    fit = missic.fit_ar(np.r_[halves[0], np.full(200_000, np.nan), halves[1]], 2)
    near = missic.fit_ar(np.r_[halves[0], np.full(500, np.nan), halves[1]], 2)
    assert fit.loglik == pytest.approx(sum(DenseAR(half).loglik(fit.params) for half in halves))
    assert_allclose(fit.bse, near.bse, rtol=1e-3)


def test_a_start_is_checked_and_used(approval):
    start = {"mean": 50, "ar.L1": -0.5, "sigma2": 100}
    assert_allclose(
        missic.fit_ar(approval, 1, start=start, method="em").history.iloc[0, 1:], [50, -0.5, 100]
    )
    assert missic.fit_ar(approval, 1, start=start).loglik == pytest.approx(-416.892273)
    with pytest.raises(ValueError, match="not stationary"):
        missic.fit_ar(approval, 1, start=[50, 1.2, 100])
    with pytest.raises(ValueError, match=r"'mean', 'ar\.L1', 'sigma2'"):
        missic.fit_ar(approval, 1, start=[0.5])


@pytest.mark.parametrize("broken", [0, 300, 2500])
def test_a_forecast_looks_back_as_far_as_the_gaps_require(broken):
    y = missic.simulate_ar([0.0, 0.999], 3000, seed=1)
    # Only values from before this stretch say anything about every second future value.
    y[len(y) - broken :: 2] = np.nan
    fit = missic.fit_ar(y, 2)
    peer = ARIMA(y, order=(2, 0, 0)).smooth(fit.params.to_numpy())
    found, expected = fit.forecast(4), peer.get_forecast(4)
    assert_allclose(found["mean"], expected.predicted_mean, atol=1e-6)
    assert_allclose(found["se"], expected.se_mean, rtol=0.3)


@pytest.mark.parametrize("seed", range(20))
def test_rounding_does_not_move_the_trace_of_a_sharp_fit(seed):
    y = missic.drop_share(missic.simulate_ar([1.4, -0.49], 50, seed=seed), 0.4, seed=seed)
    first, second = (missic.fit_ar(y * unit, 10).trace for unit in (1, 3))
    assert first == pytest.approx(second, abs=0.01)


def test_a_forecast_past_the_limit_is_refused():
    fit = missic.fit_ar(missic.simulate_ar([0.5], 400, seed=1), 100)
    with pytest.raises(missic.DataError, match="the limit is 49,014"):
        fit.forecast(10**7)


def test_plain_em_starts_from_the_longest_run_without_gaps():
    y = missic.simulate_ar([1.4, -0.49], 300, mean=5, seed=1)
    y[[*range(5, 100, 3), 100, 251, *range(255, 295, 4)]] = np.nan
    start = missic.fit_ar(y, 2, method="em").history.iloc[0, 1:]
    assert_allclose(start, ARIMA(y[101:251], order=(2, 0, 0)).fit().params, rtol=2e-3)


def test_a_short_run_starts_only_the_lags_that_it_supports():
    y = missic.simulate_ar([0.6], 300, seed=1)
    y[[*range(5, 100, 3), 100, 113, *range(116, 298, 3)]] = np.nan
    start = missic.fit_ar(y, 6, mean=False, method="em", tol=1e-2).history.iloc[0, 1:]
    *lags, sigma2 = missic.fit_ar(y[101:113], 3, mean=False).params
    assert_allclose(start, [*lags, 0, 0, 0, sigma2], atol=1e-4)


@pytest.mark.filterwarnings("ignore")
def test_restarts_find_maxima_that_one_climb_misses():
    """Count the samples in which any of 30 random starts beats the fit."""
    misses = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y = missic.drop_share(missic.simulate_ar([0.9, -0.5], 100, seed=rng), 0.7, seed=rng)
        starts = ([*stationary_coefficients(rng.uniform(-0.9, 0.9, 5)), 1] for _ in range(30))
        highest = max(missic.fit_ar(y, 5, mean=False, start=start).loglik for start in starts)
        misses += missic.fit_ar(y, 5, mean=False).loglik < highest - 0.01
    assert misses <= 3


@pytest.mark.filterwarnings("ignore")
def test_sparing_restarts_does_not_change_the_default_choice():
    for seed in range(25):
        y = missic.drop_share(missic.simulate_ar([0.9, -0.5, 0.3], 100, seed=seed), 0.6, seed=seed)
        quick = missic.select_ar(y).best
        full = missic.select_ar(y, **quick.structure).best
        assert (quick.order, quick.loglik) == (full.order, pytest.approx(full.loglik, abs=1e-4))


def test_a_selection_notes_what_should_worry_its_reader(sunspots):
    def notes(y, **options):
        return " ".join(missic.select_ar(y, **options).summary().notes)

    assert "try a larger max_order" in notes(sunspots, max_order=2)
    assert "try a larger max_order" not in notes(missic.simulate_ar([0.5], 300, seed=1))
    assert "not consistent" in notes(sunspots, criterion="bic_cd")


@pytest.mark.filterwarnings("ignore::missic.FitWarning")
def test_other_criteria_get_the_restarts_that_bic_was_spared():
    spared = 0
    for seed in range(8):
        y = missic.drop_share(missic.simulate_ar([0.6], 150, seed=seed), 0.7, seed=seed)
        by_bic, by_aic = missic.select_ar(y), missic.select_ar(y, criterion="aic")
        assert by_bic.criteria("aic").equals(by_aic.criteria("aic"))
        assert by_bic.rank_by("aic").table.equals(by_aic.table)
        spared += any(fit.loglik < by_aic.fits[k].loglik - 0.1 for k, fit in by_bic.fits.items())
    assert spared
