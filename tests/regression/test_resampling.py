"""The law that takes the response from the formula, and the choice between it and the mixture."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.optimize import minimize
from scipy.stats import norm

import missic
from benchmarks.designs import hide, tight_curve

pytestmark = pytest.mark.filterwarnings("error")


def test_a_square_agrees_with_the_exact_likelihood():
    rng = np.random.default_rng(0)
    x, e = rng.normal(size=(2, 600))
    y, gappy = x + x**2 + e / 3, missic.drop_share(x, 0.4, seed=rng)
    seen, grid = ~np.isnan(gappy), np.linspace(-6, 6, 601)

    def minus_loglik(theta):
        def joint(x, y):
            given = norm.pdf(y, np.polyval(theta[2::-1], x), theta[3] ** 0.5)
            return given * norm.pdf(x, *theta[4:])

        lacking = np.trapezoid(joint(grid, y[~seen, None]), grid)
        return -np.log(joint(x[seen], y[seen])).sum() - np.log(lacking).sum()

    bounds = [(-1, 1), (0.5, 2), (0.5, 2), (0.05, 1), (-1, 1), (0.5, 2)]
    exact = minimize(minus_loglik, [0, 1, 1, 0.1, 0, 1], bounds=bounds).x[:4]
    fit = missic.fit_regression("y ~ x + I(x**2)", {"y": y, "x": gappy})
    # A posterior mean of sigma2 lies above the likelihood's maximum.
    assert (abs(fit.params - exact) < [0.5, 0.5, 0.5, 1] * fit.bse).all(), (fit.params, exact)


@pytest.mark.parametrize(("response", "inverse"), [("y", np.positive), ("np.log(y)", np.exp)])
def test_a_tight_curve_keeps_its_small_variance(response, inverse):
    x, e = np.random.default_rng(1).uniform(-1.7, 1.7, (2, 1000))
    y = missic.drop_share(inverse(x + x**2 / 2 + e / 10), 0.1, seed=2)
    table = {"y": y, "x": missic.drop_share(x, 0.3, seed=3)}
    fit = missic.fit_regression(f"{response} ~ x + I(x**2)", table)
    assert fit.params["sigma2"] == pytest.approx(e.var() / 100, rel=0.15)


def test_a_formula_that_misfits_leaves_the_gaps_to_the_mixture():
    """These counts are far more spread than Poisson's, which must not be blamed on x."""
    rng = np.random.default_rng(2)
    x, extra = rng.normal(size=(2, 500))
    y = rng.poisson(np.exp(2 + x / 2 + extra / 2))
    table = {"y": y, "x": hide(x, y, rng)}
    fits = [missic.fit_regression("y ~ x", table, family=name) for name in ("poisson", "gaussian")]
    assert_frame_equal(*(fit.completions(1)[0] for fit in fits))


def test_empty_rows_and_the_order_of_rows_change_nothing():
    rng = np.random.default_rng(3)
    a, b, e = rng.normal(size=(3, 200))
    table = pd.DataFrame({"y": a * b + e / 3, "a": hide(a, b, rng), "b": b})
    other = table.reindex(rng.permutation(230))
    fits = [missic.fit_regression("y ~ a * b", each) for each in (table, other)]
    assert fits[1].params.to_numpy() == pytest.approx(fits[0].params.to_numpy(), rel=1e-9)
    tables = fits[1].completions(130)
    assert len({each["a"].sum() for each in tables}) == 130
    assert not any(each.isna().any(axis=None) for each in tables)


def test_an_auxiliary_still_fills_the_response():
    rng = np.random.default_rng(4)
    a, b, e, u = rng.normal(size=(4, 1000))
    w = e + 2 * u
    table = {"y": hide(a + b + a * b + e, w, rng, 3), "a": missic.drop_share(a, 0.1, seed=rng)}
    fit = missic.fit_regression("y ~ a * b", table | {"b": b, "w": w}, auxiliary="w")
    assert fit.params["Intercept"] == pytest.approx(e.mean(), abs=0.15)


def test_a_response_of_two_incomplete_columns_keeps_its_variance():
    rng = np.random.default_rng(5)
    a, b, z, e = rng.normal(size=(4, 1000))
    columns = {"y": 5 * z + a + b + e, "z": 5 * z, "a": a, "b": b}
    table = {name: missic.drop_share(x, 0.25, seed=rng) for name, x in columns.items()}
    fit = missic.fit_regression("I(y - z) ~ a * b + z", table)
    assert fit.params["sigma2"] == pytest.approx(1, abs=0.25)


def test_the_lowest_response_does_not_trap_its_covariate():
    def variance(rng):
        case = tight_curve(rng, 1000)
        case.table["x"][0], case.table["y"][0] = np.nan, -0.65
        return case.fit().params["sigma2"]

    assert max(missic.replicate(variance, 6, seed=1, n_jobs=1, progress=False)) < 0.016


def test_one_hidden_extreme_does_not_speak_against_the_formula():
    case = tight_curve(np.random.default_rng(7), 1000)
    case.table["x"][0], case.table["y"][0] = np.nan, 4.5 + 4.5**2
    # The mixture alone gives twenty times the truth, or more.
    assert case.fit().params["sigma2"] < 0.05


def test_an_echo_of_the_response_does_not_flatten_a_product():
    def product(rng):
        a, b, e, u = rng.normal(size=(4, 1000))
        y = a + b + a * b + e
        table = {name: missic.drop_share(x, 0.3, seed=rng) for name, x in {"a": a, "b": b}.items()}
        table |= {"w": y + 0.3 * u, "y": hide(y, y + 0.3 * u, rng)}
        return missic.fit_regression("y ~ a * b", table, auxiliary="w").params["a:b"]

    found = missic.replicate(product, 8, seed=1, n_jobs=1, progress=False)
    assert np.mean(found) == pytest.approx(1, abs=0.06)


def test_a_rare_level_of_an_auxiliary_does_not_flatten_a_product():
    def ratio(rng):
        a, b = rng.normal(size=(2, 400))
        table = {name: missic.drop_share(x, 0.3, seed=rng) for name, x in {"a": a, "b": b}.items()}
        table["y"], kinds = rng.logistic(size=400) < a + b + a * b, rng.choice(["p", "q"], 400)
        fit = partial(missic.fit_regression, "y ~ a * b", auxiliary="kind")
        rare, plain = (fit(table | {"kind": [first, *kinds[1:]]}) for first in "rp")
        return rare.params["a:b"] / plain.params["a:b"]

    assert np.mean(missic.replicate(ratio, 6, seed=2, n_jobs=1, progress=False)) > 0.88


def test_one_far_row_with_a_gap_does_not_set_the_curve():
    def shift(rng):
        a, b, e = rng.normal(size=(3, 100))
        table = pd.DataFrame({"y": a + b + a * b + e, "a": a, "b": b})
        near = missic.fit_regression("y ~ a * b", table)
        table.loc[100] = [41, 20, np.nan]
        far = missic.fit_regression("y ~ a * b", table)
        return ((far.params - near.params) / near.bse)["a:b"]

    assert np.abs(missic.replicate(shift, 4, seed=1, n_jobs=1, progress=False)).mean() < 1.5


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_auxiliaries_of_any_kind_give_the_same_result_in_any_order(family):
    rng = np.random.default_rng(6)
    a, b, u = rng.normal(size=(3, 150))
    y = rng.poisson(np.exp(1 + a * b / 3))
    helpers = {"echo": hide(y + u, b, rng), "copy": b, "kind": rng.choice([*"pqr", None], 150)}
    table = pd.DataFrame({"y": hide(y, u, rng), "a": hide(a, b, rng), "b": b} | helpers)
    fits = [
        missic.fit_regression("y ~ a * b", each, family=family, auxiliary=helpers)
        for each in (table, table.reindex(rng.permutation(160)))
    ]
    assert fits[1].params.to_numpy() == pytest.approx(fits[0].params.to_numpy(), rel=1e-7)
