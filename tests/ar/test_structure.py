"""The automatic choices, and whether intervals cover."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import missic
from tests.ar.known import known_variances
from tests.conftest import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:.*near the unit circle")
NOTHING = {"trend": False, "seasonal": False, "period": None, "difference": 0}
TIME = np.arange(240)
SEASON = 2 * np.cos(2 * np.pi * TIME / 12) + np.sin(4 * np.pi * TIME / 12)


def monthly(values, seed):
    y = pd.Series(values, pd.date_range("2000", periods=len(values), freq="MS"))
    return missic.drop_share(y, 0.2, seed=seed + 10_000)


@pytest.mark.parametrize("coefficients", [[], [0.8], [-0.8], [1.4, -0.49], [1.386, -0.64]])
def test_a_stationary_series_is_seldom_given_a_structure(coefficients):
    series = (
        monthly(missic.simulate_ar(coefficients, 100, seed=seed), seed) for seed in range(300)
    )
    assert np.mean([missic.select_ar(y, 0).best.structure != NOTHING for y in series]) <= 0.05


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda noise: noise + TIME / 20, {"trend": True}),
        (lambda noise: noise + SEASON, {"period": 12}),
        (lambda noise: noise + SEASON + TIME / 20, {"trend": True, "period": 12}),
        (lambda noise: noise.cumsum(), {"difference": 1}),
        (
            lambda noise: (noise + 1).cumsum() + SEASON,
            {"difference": 1, "trend": True, "period": 12},
        ),
    ],
)
def test_a_clear_structure_is_usually_found(make, expected):
    series = (monthly(make(missic.simulate_ar([0.4], 240, seed=seed)), seed) for seed in range(50))
    found = (missic.select_ar(y, 0).best.structure | {"seasonal": False} for y in series)
    assert np.mean([structure == NOTHING | expected for structure in found]) >= 0.6


@pytest.mark.parametrize(
    ("freq", "period"),
    [
        ("QE", 4),
        ("MS", 12),
        ("BME", 12),
        ("W", 52.18),
        ("D", 7),
        ("B", 5),
        ("h", 24),
        ("15min", 96),
    ],
)
def test_the_period_comes_from_the_index(freq, period):
    index = pd.date_range("2001-02-01", periods=240, freq=freq, tz="Europe/Paris")
    y = pd.Series(
        3 * np.sin(2 * np.pi * TIME / period) + missic.simulate_ar([], 240, seed=1), index
    )
    forms = [y, y.drop(index[[5, 50]])] + [y.tz_localize(None).to_period()] * (freq[0] != "B")
    assert {missic.select_ar(form).best.structure["period"] for form in forms} == {period}


def test_days_may_repeat_by_the_year():
    days = pd.date_range("2020", periods=1380)
    truth = 10 * np.sin(2 * np.pi * days.dayofyear / 365.25)
    y = pd.Series(truth + missic.simulate_ar([0.5], 1380, seed=1), days)
    assert_allclose(missic.select_ar(y[:1200]).forecast(180)["mean"], truth[1200:], atol=2)


def test_a_season_follows_the_local_clock():
    hours = pd.date_range("2021-03-01", "2021-11-03", freq="h", tz="Europe/Paris")
    truth = 5.0 * (hours.hour == 8)
    y = pd.Series(truth + missic.simulate_ar([], len(hours), sigma2=0.09, seed=1), hours)
    assert_allclose(missic.select_ar(y[:-120]).forecast(120)["mean"], truth[-120:], atol=0.2)


def test_decimal_years_imply_a_period_and_positions_do_not():
    y = SEASON + missic.simulate_ar([], 240, seed=1)
    assert missic.select_ar(pd.Series(y, 1969 + TIME / 12)).best.structure["period"] == 12
    assert "no season was tried" in missic.select_ar(y).summary().facts["Structure"]


def test_the_weekly_co2_series_as_it_comes():
    co2 = pd.read_csv(ROOT / "data/co2.csv", index_col="week", parse_dates=True)["co2"]
    selection = missic.select_ar(co2[:-52])
    assert "period=52.18, difference=1" in selection.summary().facts["Structure"]
    assert (selection.forecast(52)["mean"] - co2[-52:]).abs().max() < 1.5
    again = missic.fit_ar(co2[:-52], selection.best_label, **selection.best.structure)
    assert_allclose(again.params, selection.best.params, atol=1e-6)


def test_without_a_mean_nothing_is_chosen():
    y = monthly(missic.simulate_ar([0.4], 240, seed=1) + SEASON + TIME / 20, 1)
    assert missic.select_ar(y, mean=False).best.structure == NOTHING


def test_a_month_that_is_never_observed_is_bridged():
    y = monthly(missic.simulate_ar([], 240, sigma2=0.01, seed=1) + SEASON, 1).mask(TIME % 12 == 3)
    assert_allclose(missic.select_ar(y).impute()["mean"], SEASON, atol=0.5)


@pytest.mark.filterwarnings("ignore::missic.FitWarning")
@pytest.mark.parametrize("exact", [TIME * 1.0, 1e9 - TIME / 3, SEASON, SEASON + TIME])
def test_a_series_without_noise_is_continued(exact):
    found = missic.select_ar(monthly(exact[:200], 1)).forecast(40)
    assert_allclose(found["mean"], exact[200:], atol=1e-5)


@pytest.mark.filterwarnings("ignore::missic.FitWarning")
@pytest.mark.parametrize("exact", [np.exp(TIME / 10), TIME**4.0, np.sin(TIME / 25)])
def test_a_smooth_curve_gets_finite_intervals(exact):
    selection = missic.select_ar(missic.drop_share(exact, 0.2, seed=1))
    assert np.isfinite(pd.concat([selection.impute(), selection.forecast(5)])).all(axis=None)


@pytest.mark.parametrize("period", [4, 7])
def test_so_does_one_seen_at_every_second_step(period):
    y = np.where(np.arange(300) % 2, np.nan, np.arange(300) ** 2)
    with pytest.warns(missic.FitWarning):
        selection = missic.select_ar(y, period=period)
    assert np.isfinite(selection.forecast(5)).all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seasonal": True}, "period=12"),
        ({"period": 12}, "needs seasonal=True"),
        ({"seasonal": True, "period": 1}, "at least 2"),
        ({"seasonal": "yes", "period": 4}, "whole number"),
        ({"trend": "ct"}, "Unknown trend"),
        ({"difference": 2}, "Unknown difference"),
        ({"seasonal": True, "period": 24}, "Use fewer terms"),
    ],
)
def test_bad_structures_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        missic.fit_ar(missic.simulate_ar([], 20, seed=1), 1, **options)


@pytest.mark.parametrize("coefficients", [[0.5], [0.9], [1.8, -0.81]])
def test_intervals_cover_in_a_short_series(coefficients):
    def covered(rng):
        truth = missic.simulate_ar(coefficients, 60, mean=10, seed=rng)
        y = missic.drop_share(truth[:50], 0.2, seed=rng)
        fit = missic.fit_ar(y, len(coefficients))
        tables = [fit.impute(), fit.forecast(10), fit.conf_int()]
        lower, upper = np.vstack([table.to_numpy()[:, -2:] for table in tables]).T
        truth = np.r_[truth, 10, coefficients, 1]
        inside = (lower <= truth) & (truth <= upper)
        return inside[:50][np.isnan(y)].mean(), inside[50:60].mean(), *inside[60:]

    coverage = np.mean(missic.replicate(covered, 600, seed=1, n_jobs=1, progress=False), axis=0)
    assert (coverage > [0.92, 0.92, 0.9, *[0.9] * len(coefficients), 0.9]).all(), coverage
    assert (coverage < 0.98).all(), coverage


@pytest.mark.parametrize("seed", range(5))
def test_intervals_are_centred_at_the_restricted_estimate(seed):
    y = missic.drop_share(missic.simulate_ar([0.6], 60, seed=seed), 0.2, seed=seed)
    t = np.flatnonzero(~np.isnan(y))

    def deviance(root):
        inverse, x = np.linalg.inv(root ** np.abs(t - t[:, None])), np.c_[t**0, t]
        gram = x.T @ inverse @ x
        errors = y[t] - x @ np.linalg.solve(gram, x.T @ inverse @ y[t])
        log_dets = np.linalg.slogdet(gram)[1] - np.linalg.slogdet(inverse)[1]
        return (len(t) - 2) * np.log(errors @ inverse @ errors) + log_dets

    fit, expected = missic.fit_ar(y, 1, trend=True), min(np.arange(0, 1, 0.002), key=deviance)
    assert abs(fit.conf_int().loc["ar.L1"].mean() - expected) < 0.15 * fit.bse["ar.L1"]
    assert expected - fit.params["ar.L1"] > 0.3 * fit.bse["ar.L1"]


def test_widths_do_not_jump_once_a_series_is_long_enough_to_fix_its_lags():
    y = missic.simulate_ar([0.5], 14_000, seed=1)
    for fit in (missic.fit_ar(y[:12_000], 1), missic.fit_ar(y, 1)):
        known = known_variances(fit, y[: fit.n], 20)[-20:]
        assert_allclose(fit.forecast(20)["se"] ** 2, known, rtol=1e-3)
