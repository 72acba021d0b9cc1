import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import norm

import missic
from tests.dense import minus_hessian
from tests.examples import MENG_RUBIN, MURRAY

FULL = "Ozone ~ Solar.R + Wind + Temp"
fit_regression = partial(missic.fit_regression, covariates="linear")
select_regression = partial(missic.select_regression, covariates="linear")


def test_airquality_matches_lavaan(air, reference):
    fits = {tuple(fit.terms): fit for fit in select_regression(FULL, air).fits.values()}
    assert len(fits) == 8
    for expected in reference["airquality"]:
        fit, terms = fits[tuple(expected["terms"])], expected["terms"]
        assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-5)
        assert list(fit.params.index) == ["Intercept", *terms, "sigma2"]
        assert_allclose(fit.params[terms], expected["slopes"], rtol=1e-4)
        assert_allclose(fit.bse[terms], expected["se"], rtol=5e-3)


@pytest.mark.parametrize(
    "terms", ["Wind * Temp", "Wind * C(Month)", "0 + Wind + np.log(Temp)", "1", "Wind + I(Wind**2)"]
)
def test_without_gaps_it_is_least_squares(air, terms):
    frame = air.dropna()
    fit, peer = (
        fit_regression(f"Ozone ~ {terms}", frame),
        smf.ols(f"Ozone ~ {terms}", frame).fit(),
    )
    shrink = peer.df_resid / peer.nobs
    assert_allclose(fit.params[peer.params.index], peer.params, rtol=1e-9)
    assert_allclose(fit.bse[peer.params.index], peer.bse * shrink**0.5, rtol=1e-7)
    assert fit.params["sigma2"] == pytest.approx(peer.scale * shrink)
    assert (fit.loglik, fit.q, fit.trace) == pytest.approx((peer.llf, peer.llf, fit.n_params))
    assert not fit.rate_matrix.any()
    assert_allclose(fit.conf_int().loc[peer.params.index], peer.conf_int(), rtol=1e-6)
    assert_allclose(fit.pvalues[peer.params.index], peer.pvalues, rtol=1e-5)
    band = peer.get_prediction(frame).conf_int(obs=True)
    assert_allclose(fit.predict(frame)[["lower", "upper"]], band, rtol=1e-6)


def test_a_slope_for_each_level_spans_the_same_model(air):
    formula, frame = "Ozone ~ Wind:C(Month)", air.dropna()
    assert fit_regression(formula, frame).loglik == pytest.approx(smf.ols(formula, frame).fit().llf)


def product_data(seed, is_binary):
    rng = np.random.default_rng(seed)
    z = rng.integers(0, 2, 120) * 1.0 if is_binary else rng.normal(1, 1, 120)
    a = 2 + 0.5 * z + rng.normal(size=120)
    b = a - z + rng.normal(size=120)
    y = 1 + a - b + 0.7 * a * z + rng.normal(size=120)
    gappy = {
        name: missic.drop_share(v, 0.25, seed=rng) for name, v in {"y": y, "a": a, "b": b}.items()
    }
    return pd.DataFrame(gappy | {"z": z})


def row_laws(params, frame, is_independent):
    """The normal law of (y, a, b) in each row, from the structural equations."""
    names = ["c", "ya", "yb", "yaz", "vy", "a0", "az", "va", "b0", "bz", "ba", "vb"]
    if is_independent:
        names = [name for name in names if name not in ("az", "bz")]
    p, z = {"az": 0, "bz": 0} | dict(zip(names, params, strict=True)), frame["z"].to_numpy()
    paths = np.zeros((len(z), 3, 3))
    paths[:, 0, 1], paths[:, 0, 2], paths[:, 2, 1] = p["ya"] + p["yaz"] * z, p["yb"], p["ba"]
    total = np.linalg.inv(np.eye(3) - paths)
    own = np.stack([p["c"] + 0 * z, p["a0"] + p["az"] * z, p["b0"] + p["bz"] * z], axis=1)
    noise = np.abs([p["vy"], p["va"], p["vb"]])
    return np.einsum("nij,nj->ni", total, own), (total * noise) @ total.swapaxes(1, 2)


def direct_loglik(params, frame, is_independent):
    mean, covariance = row_laws(params, frame, is_independent)
    error = frame[["y", "a", "b"]].to_numpy() - mean
    seen = ~np.isnan(error)
    covariance = np.where(seen[:, :, None] & seen[:, None], covariance, np.eye(3))
    error = np.nan_to_num(error)[:, :, None]
    squares = (error * np.linalg.solve(covariance, error)).sum()
    return -(seen.sum() * np.log(2 * np.pi) + np.linalg.slogdet(covariance)[1].sum() + squares) / 2


def conditional_rows(params, frame, is_independent):
    rows = frame[["y", "a", "b"]].to_numpy()
    for row, mean, covariance in zip(rows, *row_laws(params, frame, is_independent), strict=True):
        seen = ~np.isnan(row)
        gain = covariance[:, seen] @ np.linalg.inv(covariance[seen][:, seen])
        yield mean + gain @ (row - mean)[seen], covariance - gain @ covariance[seen]


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("covariates", ["linear", "independent"])
def test_products_match_direct_maximisation(is_binary, covariates):
    frame, is_independent = product_data(3, is_binary), covariates == "independent"
    fit = fit_regression("y ~ a + b + a:z", frame, covariates=covariates)
    params = fit.all_params.to_numpy()

    def loglik(point):
        return direct_loglik(point, frame, is_independent)

    direct = minimize(lambda point: -loglik(point), np.ones(fit.n_params))
    assert fit.loglik == pytest.approx(-direct.fun, abs=1e-6)
    assert_allclose(params[:4], direct.x[:4], atol=1e-4)
    steps = 1e-3 * np.sqrt(np.diag(fit.cov_params()))
    observed = minus_hessian(loglik, params, steps)
    assert_allclose(fit.bse, np.sqrt(np.linalg.inv(observed).diagonal()[:5]), rtol=1e-4)
    complete = minus_hessian(fit.q_at, params, steps)
    assert fit.trace == pytest.approx(np.trace(complete @ np.linalg.inv(observed)), rel=1e-4)
    assert_allclose(fit.estimate_rate(), fit.rate_matrix, atol=1e-5)
    assert_allclose(fit.estimate_rate("sem"), fit.rate_matrix, atol=1e-3)

    means, covariances = map(
        np.array, zip(*conditional_rows(params, frame, is_independent), strict=True)
    )
    filled = fit.impute()
    assert_allclose(filled["mean"][["y", "a", "b"]], means, atol=1e-8)
    sizes = np.array([4, 2, 3]) - [0, is_independent, is_independent]
    variances = np.einsum("nii->ni", covariances) * (90 + sizes) / (90 - sizes)
    assert_allclose(filled["se"][["y", "a", "b"]] ** 2, variances, atol=1e-8)
    gaps = frame[["y", "a", "b"]].isna().to_numpy()
    blocks = [c[gap][:, gap] for c, gap in zip(covariances, gaps, strict=True)]
    entropy = sum(np.linalg.slogdet(2 * np.pi * np.e * block)[1] for block in blocks) / 2
    assert fit.q == pytest.approx(fit.loglik - entropy)
    hidden = list(conditional_rows(params, frame.assign(y=np.nan), is_independent))
    mean, se = np.array([(mean[0], covariance[0, 0] ** 0.5) for mean, covariance in hidden]).T
    predicted = fit.predict(frame)
    assert_allclose(predicted["mean"], mean, atol=1e-8)
    assert (predicted["se"] / se).between(1, 1.25).all()
    assert_allclose(fit.resid, (frame["y"] - mean) / se, atol=1e-8)


def test_plain_em_climbs_to_the_same_maximum():
    frame = product_data(5, False)
    plain, fast = (fit_regression("y ~ a*z + b", frame, method=m) for m in ("em", "accelerated"))
    assert min(fit.history["loglik"].diff().min() for fit in (plain, fast)) > -1e-9
    assert_allclose(plain.params, fast.params, atol=1e-5)
    assert fast.e_steps < plain.e_steps


def test_meng_and_rubins_example_as_a_regression():
    fit = fit_regression("b ~ a", pd.DataFrame(MENG_RUBIN, columns=["a", "b"]))
    marginal = norm.logpdf(MENG_RUBIN[:, 0], *norm.fit(MENG_RUBIN[:, 0])).sum()
    expected = (-101.785632, -119.682221, 7.100649)
    assert (fit.loglik + marginal, fit.q + marginal, fit.trace + 2) == pytest.approx(
        expected, abs=1e-5
    )


def test_murrays_saddle_does_not_trap_a_regression():
    fit = fit_regression("b ~ a", pd.DataFrame(MURRAY, columns=["a", "b"]))
    assert (abs(fit.params["a"]), fit.trace) == pytest.approx((0.5, 15.2), abs=1e-4)


def test_under_mar_slopes_are_unbiased_and_intervals_cover():
    truth = np.array([1.0, -0.5, 0.8])

    def estimate(rng):
        x = rng.normal(size=(500, 3)) + 1.2 * rng.normal(size=(500, 1))
        y = x @ truth + rng.normal(size=500)
        a = missic.drop_logistic(x[:, 0], y, -1, 0.7, seed=rng)
        b = missic.drop_logistic(x[:, 1], x[:, 2], -1, -0.7, seed=rng)
        fit = fit_regression("y ~ a + b + z", {"y": y, "a": a, "b": b, "z": x[:, 2]})
        bounds = fit.conf_int().to_numpy()[1:4]
        return fit.params.to_numpy()[1:4], (bounds[:, 0] < truth) & (truth < bounds[:, 1])

    results = np.array(missic.replicate(estimate, 1500, seed=1, n_jobs=1, progress=False))
    slopes, coverage = results[:, 0], results[:, 1].mean(axis=0)
    assert (np.abs(slopes.mean(axis=0) - truth) < 3 * slopes.std(axis=0) / 1500**0.5).all()
    assert ((coverage > 0.93) & (coverage < 0.97)).all(), coverage


def test_predictions_cover_with_gaps_in_any_covariate():
    def draw(rng, n):
        x = rng.normal(size=(n, 3)) + rng.normal(size=(n, 1))
        return pd.DataFrame(x, columns=list("abz")).assign(y=x @ [1, -1, 2] + rng.normal(size=n))

    def covered(rng):
        train, new = draw(rng, 500), draw(rng, 200)
        train["a"] = missic.drop_share(train["a"], 0.3, seed=rng)
        band = fit_regression("y ~ a + b + z", train).predict(new.mask(rng.random(new.shape) < 0.3))
        return new["y"].between(band["lower"], band["upper"]).mean()

    assert 0.93 < np.mean(missic.replicate(covered, 100, seed=1, n_jobs=1, progress=False)) < 0.97


def test_subsets_respect_marginality_and_keep(air):
    def terms(**options):
        fits = select_regression("Ozone ~ Solar.R * Wind + Temp", air, **options).fits
        return {frozenset(fit.terms) for fit in fits.values()}

    assert len(terms()) == 10
    assert all({"Solar.R", "Wind"} <= each for each in terms() if "Solar.R:Wind" in each)
    assert terms(keep="Temp") == {each for each in terms() if "Temp" in each}
    assert terms(keep=["Wind:Solar.R"]) == {each for each in terms() if "Solar.R:Wind" in each}
    with pytest.raises(ValueError, match=r"'Day'.*'Solar\.R', 'Wind', 'Temp'"):
        terms(keep="Day")


@pytest.mark.parametrize("criterion", ["bic", "bic_cd", "bic_common"])
def test_stepwise_finds_terms_that_matter_only_together(criterion):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.normal(size=(400, 7)), columns=list("abcdefg"))
    frame["b"] = frame["a"] + 0.05 * frame["b"]
    frame["y"] = 12 * (frame["a"] - frame["b"]) + frame["c"] + rng.normal(size=400)
    frame["c"] = missic.drop_share(frame["c"], 0.2, seed=rng)
    walk = select_regression("y ~ .", frame, search="stepwise", criterion=criterion)
    every = select_regression("y ~ .", frame, criterion=criterion)
    assert walk.best_label == every.best_label
    assert {"a", "b", "c"} <= set(walk.best.terms)
    assert len(walk.fits) < len(every.fits) / 2


def test_candidates_may_code_a_complete_variable_differently(air):
    candidates = {"line": "Ozone ~ Solar.R + Month", "levels": "Ozone ~ Solar.R + C(Month)"}
    fits = select_regression(candidates, air).fits
    assert fits["levels"].loglik == pytest.approx(fit_regression(candidates["levels"], air).loglik)
    assert fits["levels"].n_params - fits["line"].n_params == 3


def test_new_rows_need_only_the_models_own_columns(air):
    fit = select_regression(FULL + " + C(Month)", air).fits["Ozone ~ Wind + Temp"]
    predicted = fit.predict({"Wind": [10], "Temp": [80]})
    assert predicted["mean"][0] == pytest.approx(fit.params.iloc[:3] @ [1, 10, 80])
    assert predicted["se"][0] == pytest.approx(fit.params["sigma2"] ** 0.5, rel=0.03)
    with pytest.raises(ValueError, match="lack 'Temp'"):
        fit.predict({"Wind": [10]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Month": 12}, "level not seen"),
        ({"Month": np.nan}, "categorical and has gaps"),
        ({"Wind": np.nan, "Solar.R": np.nan}, "Solar.R:Wind"),
        ({"Wind": "calm"}, "'calm'"),
    ],
)
def test_new_rows_that_cannot_be_predicted_are_refused(air, change, message):
    fit = fit_regression("Ozone ~ Solar.R * Wind + C(Month)", air)
    with pytest.raises(ValueError, match=message):
        fit.predict(air.head(3).assign(**change))


@pytest.mark.parametrize("lacking", [["Temp"], ["Temp", "Wind"]])
def test_a_product_with_a_curve_that_has_gaps_is_refused(air, lacking):
    fit = fit_regression("Ozone ~ Solar.R + bs(Temp, df=3) * Wind", air)
    assert np.isfinite(fit.predict(air.head(3).assign(Wind=np.nan))).all(axis=None)
    with pytest.raises(ValueError, match="not linear in a row's gaps"):
        fit.predict(air.head(3).assign(**dict.fromkeys(lacking, np.nan)))


@pytest.mark.parametrize("seed", range(10))
def test_a_collapsed_variance_is_never_called_converged(seed):
    a, noise = np.random.default_rng(seed).normal(size=(2, 100))
    rows = np.arange(100)
    data = {"a": np.where(rows < 50, a, np.nan), "y": np.where(rows >= 48, a + noise, np.nan)}
    with warnings.catch_warnings(action="ignore", category=missic.FitWarning):
        fit = fit_regression("y ~ a", data)
    assert fit.params["sigma2"] > 1e-6 if fit.converged else "collapsed" in fit.problem


def test_averaged_imputations_mix_the_candidates(air):
    selection = select_regression("Ozone ~ Solar.R + Wind + Temp", air)
    parts = [(selection.weights[label], fit.impute()) for label, fit in selection.fits.items()]
    mean = sum(weight * part["mean"] for weight, part in parts)
    variance = sum(w * (part["se"] ** 2 + (part["mean"] - mean) ** 2) for w, part in parts)
    assert_allclose(selection.impute()["mean"], mean, rtol=1e-6)
    assert_allclose(selection.impute()["se"], variance**0.5, atol=1e-4)
