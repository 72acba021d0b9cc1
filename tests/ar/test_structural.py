"""The structural rival in a selection's averages."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz
from statsmodels.tsa.statespace.structural import UnobservedComponents

import missic

pytestmark = pytest.mark.filterwarnings("ignore:.*near the unit circle")


def level_under_noise(n, rng):
    return rng.normal(size=n).cumsum() + 6**0.5 * rng.normal(size=n)


def drifting_season(n, rng):
    season = 0.5 * rng.normal(size=(n // 12, 12)).cumsum(axis=0) + 3 * rng.normal(size=12)
    return season.ravel() + rng.normal(size=n) + 0.3 * rng.normal(size=n).cumsum()


def drifting_slope(n, rng):
    return missic.simulate_ar([0.9], n, seed=rng).cumsum() + 3 * rng.normal(size=n)


def monthly(values):
    return pd.Series(values, pd.period_range("1900", periods=len(values), freq="M"))


def orders_alone(selection, y, **options):
    return missic.select_ar(y, **selection.best.structure, **options)


def test_where_the_rival_is_true_it_gives_the_kalman_smoother():
    rng = np.random.default_rng(0)
    y = missic.drop_share(level_under_noise(20_000, rng), 0.2, seed=rng)
    selection = missic.select_ar(y, 0)
    assert selection.structural_weight > 0.999
    peer = UnobservedComponents(np.r_[y, [np.nan] * 5], "local level").smooth([6, 1])
    is_gap = np.isnan(peer.model.endog[:, 0])
    ours = pd.concat([selection.impute(), selection.forecast(5)])[is_gap]
    assert_allclose(ours["mean"], peer.level.smoothed[is_gap], atol=0.1)
    assert_allclose(ours["se"], np.sqrt(peer.level.smoothed_cov[is_gap] + 6), rtol=0.03)


@pytest.mark.parametrize("make", [level_under_noise, drifting_season])
def test_a_drifting_series_is_predicted_better_and_covered(make):
    rng, errors, hits = np.random.default_rng(1), [], []
    for _ in range(60):
        values = make(156, rng)
        y = monthly(missic.drop_share(values[:144], 0.2, seed=rng))
        is_unknown, selection = np.r_[y.isna(), [True] * 12], missic.select_ar(y)
        models = [selection, orders_alone(selection, y)]
        found = [pd.concat([each.impute(), each.forecast(12)])[is_unknown] for each in models]
        errors.append([np.mean((each["mean"] - values[is_unknown]) ** 2) for each in found])
        hits.append(
            (found[0]["lower"] < values[is_unknown]) & (values[is_unknown] < found[0].upper)
        )
    assert np.divide(*np.mean(errors, axis=0)) < 0.95
    assert 0.92 < np.concatenate(hits).mean() < 0.98


@pytest.mark.parametrize("make", [drifting_season, drifting_slope])
def test_the_rival_alone_fills_nearly_as_well_as_the_true_model(make):
    rng = np.random.default_rng(3)
    values = make(2400, rng)
    y = missic.drop_share(values, 0.2, seed=rng)
    if make is drifting_season:
        times = np.arange(len(y))
        earlier, is_same = np.minimum.outer(times, times), (times - times[:, None]) % 12 == 0
        covariance = 0.09 * earlier + is_same * (9 + 0.25 * (earlier // 12)) + np.eye(len(y))
    else:
        slopes = toeplitz(0.9 ** np.arange(len(y))) / 0.19
        covariance = slopes.cumsum(axis=0).cumsum(axis=1) + 9 * np.eye(len(y))
    gap = np.isnan(y)
    best = covariance[gap][:, ~gap] @ np.linalg.solve(covariance[~gap][:, ~gap], y[~gap])
    ours = missic.select_ar(monthly(y), 0).impute()["mean"][gap]
    assert np.mean((ours - values[gap]) ** 2) < 1.1 * np.mean((best - values[gap]) ** 2)


@pytest.mark.parametrize(("period", "n"), [(24, 72), (12, 22)])
def test_it_does_not_flatten_a_cycle_that_the_orders_follow(period, n):
    rng, errors = np.random.default_rng(4), []
    for _ in range(30):
        phases = np.arange(n + period) / period + rng.random()
        values = 10 * np.sin(2 * np.pi * phases) + rng.normal(size=len(phases))
        selection = missic.select_ar(values[:n])
        models = [selection, orders_alone(selection, values[:n])]
        errors.append([np.mean((m.forecast(period)["mean"] - values[n:]) ** 2) for m in models])
    assert np.divide(*np.mean(errors, axis=0)) < 1.2


def test_a_tie_in_likelihood_goes_to_the_smaller_model():
    rng = np.random.default_rng(5)
    walks = [rng.normal(size=200).cumsum() + np.arange(200) for _ in range(30)]
    assert np.mean([missic.select_ar(y).structural_weight for y in walks]) < 0.45


def test_a_long_autoregression_gives_it_no_weight():
    y = missic.drop_share(missic.simulate_ar([0.6, -0.3], 20_000, seed=1), 0.2, seed=2)
    selection = missic.select_ar(y)
    assert selection.structural_weight == 0
    assert_allclose(selection.forecast(3), orders_alone(selection, y).forecast(3))


@pytest.mark.parametrize("options", [{"difference": 0}, {"difference": 1}, {"mean": False}])
def test_a_stated_model_is_used_alone(approval, options):
    assert "model that drifts" in str(missic.select_ar(approval))
    selection = missic.select_ar(approval, **options)
    assert selection.structural_weight == 0
    assert "drifts" not in str(selection)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_it_follows_the_units_the_regressors_and_a_pickle(unit):
    rng = np.random.default_rng(2)
    x = rng.normal(size=123)
    y = missic.drop_share(level_under_noise(120, rng), 0.2, seed=rng)
    plain = missic.select_ar(y, exog=x[:120])
    moved = missic.select_ar(unit * (y + 50 + 3 * x[:120]), exog=x[:120])
    assert 0.1 < plain.structural_weight == pytest.approx(moved.structural_weight)
    expected = plain.forecast(3, exog=x[120:])
    found = pickle.loads(pickle.dumps(moved)).forecast(3, exog=x[120:]) / unit
    assert_allclose(found["mean"], expected["mean"] + 50 + 3 * x[120:], rtol=1e-5)
    assert_allclose(found["se"], expected["se"], rtol=1e-4)
