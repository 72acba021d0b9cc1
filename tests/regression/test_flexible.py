"""The default engine's arithmetic, against statsmodels on the same tables."""

import os
import pickle
import subprocess
import sys
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy.special import expit
from scipy.stats import t

import missic

pytestmark = pytest.mark.filterwarnings("error")
PEERS = {
    "gaussian": smf.ols,
    "binomial": partial(smf.glm, family=sm.families.Binomial()),
    "poisson": partial(smf.glm, family=sm.families.Poisson()),
}
TERMS = "g + x + np.log(size) + x:g"


@pytest.fixture(scope="module")
def full():
    rng, n = np.random.default_rng(0), 300
    x, g = rng.normal(size=n), rng.choice(list("abc"), n)
    eta = x / 2 + (g == "b")
    return pd.DataFrame(
        {
            "gaussian": rng.normal(eta),
            "binomial": rng.binomial(1, expit(eta)),
            "poisson": rng.poisson(np.exp(eta)),
            "x": x,
            "g": g,
            "size": rng.lognormal(x / 2),
            "flag": rng.random(n) < expit(x),
            "count": rng.poisson(2, n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(99, size=n), "D"),
        }
    )


@pytest.fixture(scope="module")
def gappy(full):
    table = full.astype({"flag": "boolean", "count": "Int64", "size": "float32"})
    return table.mask((np.random.default_rng(1).random(full.shape) < 0.15) & (np.arange(9) > 2))


@pytest.mark.parametrize("family", PEERS)
def test_with_complete_covariates_it_is_statsmodels(full, family):
    table, formula = full.assign(y=full[family].mask(full["count"] > 3)), f"y ~ {TERMS}"
    selection = missic.select_regression(formula, table, family=family)
    for label, fit in selection.fits.items():
        peer = PEERS[family](label, table).fit(**{} if family == "gaussian" else {"tol": 1e-13})
        names, count = peer.params.index, len(peer.params) + (family == "gaussian")
        assert_allclose(fit.params[names], peer.params, atol=1e-8)
        assert_allclose(fit.bse[names], peer.bse, rtol=1e-6)
        assert_allclose(fit.pvalues[names], peer.pvalues, atol=1e-6)
        assert_allclose(fit.conf_int().loc[names], peer.conf_int(), atol=1e-6)
        assert_allclose(fit.cov_params().loc[names, names], peer.cov_params(), atol=1e-7)
        bic = -2 * peer.llf + count * np.log(peer.nobs)
        assert selection.table["bic"][label] == pytest.approx(bic, abs=1e-7)
    expected, found = peer.get_prediction(full), fit.predict(full)
    assert_allclose(found["mean"], expected.predicted_mean, atol=1e-7)
    if family != "poisson":
        band = expected.conf_int(obs=True) if family == "gaussian" else expected.conf_int()
        assert_allclose(found[["lower", "upper"]], band, atol=1e-6)
    if family != "gaussian":
        assert_allclose(fit.resid.dropna(), peer.resid_pearson, atol=1e-6)


@pytest.mark.parametrize("family", PEERS)
def test_given_imputations_are_pooled_by_rubins_rules(gappy, family):
    formula, m = f"{family} ~ {TERMS}", 20
    tables = missic.fit_regression(formula, gappy, family=family).completions(m)
    selection = missic.select_regression(formula, gappy, family=family, imputations=tables)
    fit = selection.fits[formula]
    stacked = PEERS[family](formula, pd.concat(tables, ignore_index=True)).fit()
    assert_allclose(fit.params[stacked.params.index], stacked.params, atol=1e-5)
    assert fit.loglik == pytest.approx(stacked.llf / m, abs=1e-2)
    each = [PEERS[family](formula, table).fit() for table in tables]
    within = np.mean([peer.cov_params() for peer in each], axis=0)
    total = within + (1 + 1 / m) * np.cov([peer.params for peer in each], rowvar=False)
    names, lost = stacked.params.index, 1 - within.diagonal() / total.diagonal()
    assert_allclose(fit.bse[names], total.diagonal() ** 0.5, rtol=0.04)
    trace = np.trace(np.linalg.solve(within, total)) + (family == "gaussian")
    assert fit.trace == pytest.approx(trace, rel=0.04)
    assert selection.criteria()["aic"][formula] == pytest.approx(-2 * fit.loglik + 2 * fit.trace)
    table = fit.summary().table.loc[names]
    assert_allclose(table["fmi"], lost, atol=0.04)
    assert_allclose(table["mc_error"], (total.diagonal() * lost / (m + 1)) ** 0.5, rtol=0.15)
    df = 1 / (lost**2 / (m - 1) + 296 / (293 * 294 * (1 - lost)))
    assert_allclose((table["upper"] - table["estimate"]) / table["se"], t.isf(0.025, df), rtol=0.01)


@pytest.mark.parametrize("family", PEERS)
@pytest.mark.parametrize(
    ("others", "may_borrow"),
    [(["x * size"], True), (["x + size"], False), (["x * size", "x + count"], False)],
)
def test_a_trace_may_come_from_the_scores_of_a_widest_curve(gappy, family, others, may_borrow):
    formulas = [f"{family} ~ {terms}" for terms in ["1", "x", "size", *others]]
    tables = missic.fit_regression(f"{family} ~ x + size + count", gappy).completions(20)
    stacked = pd.concat(tables, ignore_index=True).astype({"count": float})
    peers = [PEERS[family](formula, stacked).fit() for formula in formulas]

    def lost(peer, at):
        residuals = np.asarray(stacked[family] - at.fittedvalues).reshape(20, -1, 1) / at.scale**0.5
        scores = (peer.model.exog.reshape(20, 300, -1) * residuals).sum(axis=1)
        slopes = 21 * np.sum(np.cov(scores.T) * peer.normalized_cov_params)
        return slopes + (family == "gaussian") * 1.05 * (residuals**2).sum(1).var(ddof=1) / 600

    fits = missic.select_regression(formulas, gappy, family=family, imputations=tables).fits
    least = [min(lost(peer, peer), lost(peer, peers[3] if may_borrow else peer)) for peer in peers]
    assert_allclose([fit.pooled.traces.mean() for fit in fits.values()], least, 0.01, 1e-6)
    # A ranking takes a GLM's scores one Newton step short of the maximum.
    traces = np.add(least, [fit.n_params for fit in fits.values()])
    assert_allclose([fit.trace for fit in fits.values()], traces, rtol=0.04)


def test_an_identifier_is_refused_as_an_auxiliary(gappy):
    named = gappy.assign(who=[f"person {k}" for k in range(len(gappy))])
    with pytest.raises(missic.DataError, match="'who' has too few rows for 300 levels"):
        missic.fit_regression("gaussian ~ x", named, auxiliary="who")


def test_completions_hold_only_possible_values(gappy):
    formula, before = "gaussian ~ g + np.log(size) + flag + C(day.dt.month)", gappy.copy()
    fit = missic.fit_regression(formula, gappy, auxiliary=["count", "day"])
    tables = fit.completions(3)
    for table in tables:
        assert_frame_equal(table.mask(gappy.isna()), before)
        assert table.columns[table.isna().any()].tolist() == ["x"]
        assert (table["size"] > 0).all() and (table["count"] >= 0).all()
        assert set(table["g"]) == set("abc") and table["day"].isin(gappy["day"]).all()
    assert not tables[0].equals(tables[1])
    assert_frame_equal(gappy, before)
    figure = fit.plot_completions()
    assert [ax.get_xlabel() for ax in figure.axes] == ["count", "day", "flag", "g", "size"]
    shares = [bar.get_height() for bar in figure.axes[3].containers[0]]
    assert_allclose(shares, gappy["g"].value_counts(normalize=True).sort_index())
    plt.close(figure)


def test_imputed_values_cover_the_hidden_ones(full, gappy):
    filled = missic.fit_regression("gaussian ~ g + x + size + flag", gappy).impute()
    hidden = gappy["x"].isna()
    assert_series_equal(filled["mean"]["x"][~hidden], full["x"][~hidden])
    assert full["x"].between(filled["lower"]["x"], filled["upper"]["x"])[hidden].mean() > 0.85
    assert filled["mean"]["x"][hidden].corr(full["x"][hidden]) > 0.3
    chances = filled["probability"]["g"]
    assert chances.min() >= 1 / 3 and chances[gappy["g"].isna()].quantile(0.9) < 0.9
    assert (chances[gappy["g"].notna()] == 1).all() and set(filled["mean"]["g"]) == set("abc")


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_only_the_seed_changes_the_result(gappy, family):
    select = partial(missic.select_regression, f"{family} ~ g + x + bs(size, df=4)")
    first, shuffled = select(gappy), select(gappy.sample(frac=1, random_state=0))
    assert_frame_equal(shuffled.criteria(), first.criteria(), rtol=1e-9)
    assert_frame_equal(shuffled.predict(gappy[::-1])[::-1], first.predict(gappy), rtol=0.5)
    assert_frame_equal(pickle.loads(pickle.dumps(first)).predict(gappy), first.predict(gappy))
    other = select(gappy, seed=1).best
    assert 0 < (abs(other.params - first.best.params) / first.best.bse).max() < 0.5


def test_one_thread_gives_the_same_result():
    code = (
        "import missic, numpy as np; x = np.random.default_rng(0).normal(size=(8, 99));"
        "x[1:, :40][x[1:, :40] > 1] = np.nan; x[0] = x[0] > 0;"
        "print(missic.select_regression('y ~ .', dict(zip('yabcdefg', x))).table.round(8).to_csv())"
    )
    outputs = [
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | limits)
        for limits in ({}, {"LOKY_MAX_CPU_COUNT": "1", "OPENBLAS_NUM_THREADS": "1"})
    ]
    assert outputs[0] == outputs[1] and outputs[0].count(b"True") == 128


def test_a_term_of_the_whole_column_keeps_its_fitted_meaning(gappy):
    fits = [
        missic.fit_regression(f"gaussian ~ {x}", gappy) for x in ("center(x)", "{x - x.mean()}")
    ]
    assert_allclose(fits[0].params, fits[1].params, atol=0.01)


@pytest.mark.parametrize("levels", [(0, 1), (1, 2), (False, True), ("no", "yes")])
def test_two_values_give_probabilities(gappy, levels):
    table = gappy.assign(y=gappy["binomial"].map(dict(enumerate(levels))).mask(gappy["day"].isna()))
    fit = missic.fit_regression("y ~ x", table)
    found = fit.predict({"x": [-9, None, 9]})
    assert found["mean"].is_monotonic_increasing and "sigma2" not in fit.params
    assert found.gt(0).all(axis=None) and found.lt(1).all(axis=None)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("other", ["count", "gaussian"])
def test_separation_is_reported_and_not_ranked(gappy, family, other):
    table = gappy.assign(rare=(gappy[family] == 0) & (gappy.index < 40))
    with pytest.warns(missic.FitWarning, match="Not ranked.*separation"):
        selection = missic.select_regression(f"{family} ~ rare + {other}", table, family=family)
    assert all(fit.converged == ("rare" not in fit.terms) for fit in selection.fits.values())
    assert "rare" not in selection.best.terms


@pytest.mark.parametrize("share", [0, 0.2])
def test_a_perfect_predictor_is_reported_with_or_without_gaps(full, share):
    table = {"y": full["x"] > 0, "x": missic.drop_share(full["x"], share, seed=1)}
    with pytest.warns(missic.FitWarning, match="separation"):
        assert missic.select_regression("y ~ x", table).best_label == "y ~ 1"


def test_a_level_whose_events_all_have_gaps_is_not_separated(full):
    rare = full.index < 20
    table = full.assign(rare=rare, x=full["x"].mask(rare & (full["binomial"] == 1)))
    assert missic.fit_regression("binomial ~ x + rare", table).converged


def test_the_summary_says_when_the_draws_cannot_separate_the_leaders(full):
    a, b = missic.drop_share(full["x"], 0.3, seed=1), full["size"]
    pair = [pd.DataFrame({"y": full["gaussian"], "a": u, "b": v}) for u, v in [(a, b), (b, a)]]
    select = partial(missic.select_regression, ["y ~ a", "y ~ b"])
    assert sum("too close" in repr(select(pd.concat(pair), seed=seed)) for seed in range(5)) >= 3
    assert "too close" not in repr(select(pair[0]))


def test_the_exact_likelihood_is_chosen_or_named_where_it_is_needed(gappy):
    select = partial(missic.select_regression, "gaussian ~ x", gappy)
    exact, flexible = select(covariates="linear").best, select()
    for options in [{"criterion": "bic_cd"}, {"criterion": "pdio"}, {"method": "em"}]:
        assert select(**options).best.q == pytest.approx(exact.q)
    assert list(flexible.criteria()) == ["aic", "aicc", "bic", "hqic", "bic_common"]
    for name in ["q", "rate_matrix", "history"]:
        with pytest.raises(AttributeError, match='covariates="linear"'):
            getattr(flexible.best, name)
    with pytest.raises(ValueError, match='covariates="linear"'):
        flexible.rank_by("bic_q")
    with pytest.raises(ValueError, match='covariates="flexible"'):
        exact.completions()


def test_bad_requests_are_refused_by_name(full, gappy):
    table = gappy.assign(rare=full["x"][:4], partial=full["x"].mask(full["flag"]), on=full["flag"])
    table["lost"], table["half"] = full["gaussian"].mask(full["g"] == "c"), full["binomial"][:150]
    for formula, options, message in [
        ("gaussian ~ rare", {}, "'rare' is observed in 4 rows"),
        ("gaussian ~ x", {"auxiliary": ["rare"]}, "'rare' is observed in 4 rows"),
        ("gaussian ~ partial + on", {}, "'on' is constant where 'partial' is observed"),
        ("gaussian ~ x", {"auxiliary": ["z"]}, "'z' is no column"),
        ("gaussian ~ x", {"family": "poisson"}, "'gaussian' holds other numbers"),
        ("poisson ~ x", {"family": "binomial"}, "two values"),
        ("binomial ~ x", {"family": "binomial", "covariates": "linear"}, "Gaussian response"),
        ("lost ~ g", {}, "where 'lost' is observed.*Merge levels"),
        ("gaussian ~ day", {}, r"I\(day.dt.year\)"),
        ("half ~ x", {"imputations": [full.assign(half=table["half"].fillna(0.4))] * 2}, "two val"),
        ("gaussian ~ x", {"imputations": full}, "at least two"),
        ("gaussian ~ x", {"imputations": [full, gappy]}, "Imputation 1 leaves a gap in 'x'"),
        ("gaussian ~ x", {"imputations": [full, full[::-1]]}, "the data's order"),
        ("gaussian ~ x", {"imputations": [full, full[1:]]}, "the data's rows"),
        ("gaussian ~ np.log(size)", {"imputations": [full, gappy.fillna({"size": -1})]}, "finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            missic.fit_regression(formula, table, **options)
