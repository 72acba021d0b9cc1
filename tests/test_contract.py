"""What the core does for any model: restarts, parameter counts, collapses and snapshots."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm

import missic
from tests.examples import MURRAY, Bivariate, Linkage, Normal, PoissonMixture

SEEN = np.random.default_rng(1).normal(0.5, 1.4, 60)
SPREADS = {
    "variance": (lambda v: v, lambda v: v),
    "deviation": (np.sqrt, np.square),
    "log": (np.log, np.exp),
}


class NormalMixture:
    """theta is all weights but the last, the means, and some function of the variances."""

    def __init__(self, x, means, spread="variance", from_raw_moments=False):
        self.x, self.n, self.k = x[:, None], len(x), len(means)
        self.pack, self.unpack = SPREADS[spread]
        self.from_raw_moments = from_raw_moments
        self.start = np.r_[[1 / self.k] * (self.k - 1), means, [self.pack(x.var())] * self.k]

    def log_joint(self, theta):
        weights, means, spreads = np.split(theta, [self.k - 1, 2 * self.k - 1])
        log_weights = np.log(np.append(weights, 1 - weights.sum()))
        return log_weights + norm.logpdf(self.x, means, np.sqrt(self.unpack(spreads)))

    def e_step(self, theta):
        return softmax(self.log_joint(theta), axis=1)

    def m_step(self, shares):
        sizes = shares.sum(axis=0)
        means = (shares * self.x).sum(axis=0) / sizes
        squares = self.x**2 - means**2 if self.from_raw_moments else (self.x - means) ** 2
        variances = (shares * squares).sum(axis=0) / sizes
        return np.r_[sizes[:-1] / self.n, means, self.pack(variances)]

    def q(self, theta, shares):
        return (shares * self.log_joint(theta)).sum()

    def loglik(self, theta):
        return logsumexp(self.log_joint(theta), axis=1).sum()

    def least_variance(self, fit):
        return self.unpack(fit.params.to_numpy()[-self.k :]).min()


@pytest.mark.parametrize("from_raw_moments", [False, True])
@pytest.mark.parametrize("spread", SPREADS)
def test_a_collapsed_variance_is_not_ranked(spread, from_raw_moments):
    collapses = 0
    for seed in range(5):
        x = np.random.default_rng(seed).normal(5, 0.3, 60).round(1)
        for means in ([4.6, 5, 5.4], [x.min(), 5, x.max()]):
            model = NormalMixture(x, means, spread, from_raw_moments)
            with warnings.catch_warnings(action="ignore", category=missic.FitWarning):
                selection = missic.select({1: NormalMixture(x, [5]), 3: model}, max_iter=600)
            # From raw moments a variance can round to zero or less, and end the run a step early.
            fit = selection.fits[3]
            with np.errstate(all="ignore"):
                following = model.unpack(model.m_step(model.e_step(fit.params.to_numpy()))[-3:])
            if model.least_variance(fit) < 1e-10 or not following.min() > 0:
                collapses += 1
                assert "collapsed" in fit.problem
                assert selection.best_label == 1
    assert collapses


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize(("distance", "origin"), [(1e2, 0), (1e4, 0), (1e2, 1e8)])
def test_tight_clusters_are_not_taken_for_a_collapse(spread, distance, origin):
    x = origin + np.r_[SEEN, SEEN[::2] + distance]
    model = NormalMixture(x, [x.min(), x.max()], spread)
    fit = missic.fit(model)
    assert fit.converged
    assert model.least_variance(fit) == pytest.approx(min(SEEN.var(), SEEN[::2].var()), rel=1e-5)


def test_other_starts_leave_a_saddle_and_a_collapse():
    model = Bivariate(MURRAY, [0, 0, 0, 0, 0])
    model.other_starts = [[0, 0, 0, 0, 0], [0, 0, 0, 0, 0.1]]
    assert np.tanh(missic.fit(model).params.iloc[4]) == pytest.approx(0.5, abs=1e-5)
    with pytest.warns(missic.FitWarning, match="saddle"):
        missic.fit(model, start=[0, 0, 0, 0, 0])

    x = np.r_[SEEN, SEEN + 9, 4.7, 4.7]
    model = NormalMixture(x, [0, 9])
    sound, spike = model.start, [0.05, 4.7, 4, 1e-3, 20]
    expected = missic.fit(model).loglik
    for model.start, model.other_starts in [(sound, [spike]), (spike, [sound])]:
        assert missic.fit(model).loglik == pytest.approx(expected)
    with pytest.warns(missic.FitWarning, match="collapsed"):
        missic.fit(model, start=spike)


def test_other_starts_need_a_likelihood():
    model = Linkage()
    model.other_starts = [[0.2]]
    with pytest.raises(ValueError, match="other_starts needs a loglik"):
        missic.fit(model)


class TwoFactors:
    """Six variables, twelve loadings and six log variances. A rotation leaves 17 free."""

    n_params = 17

    def __init__(self, x):
        self.n, self.x, self.scatter = len(x), x, x.T @ x / len(x)
        values, vectors = np.linalg.eigh(self.scatter)
        self.start = np.r_[(vectors * values**0.5)[:, -2:].ravel(), np.zeros(6)]

    def law(self, theta):
        loadings = theta[:12].reshape(6, 2)
        return loadings, loadings @ loadings.T + np.diag(np.exp(theta[12:]))

    def e_step(self, theta):
        loadings, covariance = self.law(theta)
        gain = np.linalg.solve(covariance, loadings)
        return self.scatter @ gain, np.eye(2) - gain.T @ loadings + gain.T @ self.scatter @ gain

    def misfit(self, loadings, stats):
        return (self.scatter - (2 * stats[0] - loadings @ stats[1]) @ loadings.T).diagonal()

    def m_step(self, stats):
        loadings = stats[0] @ np.linalg.inv(stats[1])
        return np.r_[loadings.ravel(), np.log(self.misfit(loadings, stats))]

    def q(self, theta, stats):
        misfit = self.misfit(theta[:12].reshape(6, 2), stats) @ np.exp(-theta[12:])
        return -self.n / 2 * (8 * np.log(2 * np.pi) + theta[12:].sum() + misfit + stats[1].trace())

    def loglik(self, theta):
        return multivariate_normal.logpdf(self.x, cov=self.law(theta)[1]).sum()


def test_a_model_may_state_how_many_parameters_are_free():
    rng = np.random.default_rng(1)
    loadings = np.array([[1, 1, 1, 0, 0, 0.3], [0.3, 0, 0, 1, 1, 1]])
    model = TwoFactors(rng.normal(size=(400, 2)) @ loadings + 0.6 * rng.normal(size=(400, 6)))
    row = missic.select({"two": model}).table.loc["two"]
    assert row["converged"]
    assert row["bic"] == pytest.approx(-2 * row["loglik"] + 17 * np.log(400))


def test_weights_that_sum_to_one_may_all_be_listed():
    class EveryWeight(PoissonMixture):
        n_params = 3

        def log_joint(self, theta):
            return super().log_joint(np.delete(theta, 1)) + np.log([1, theta[1] / (1 - theta[0])])

        def m_step(self, table):
            theta = super().m_step(table)
            return np.insert(theta, 1, 1 - theta[0])

    models = {"all": EveryWeight([0.3, 0.7, 1, 2.5]), "free": PoissonMixture([0.3, 1, 2.5])}
    assert_allclose(missic.select(models).table["delta"], 0, atol=1e-6)


def test_a_fit_does_not_follow_later_changes_to_the_data():
    seen = SEEN.copy()
    models = {"fixed": Normal(seen, 100, [0]), "free": Normal(seen, 100, [0, 1])}
    early, late = (missic.select(models, largest="free") for _ in range(2))
    expected = early.criteria(), early.best.loglik_at([0, 1]), early.best.bse
    seen *= 3
    for found, wanted in zip(
        (late.criteria(), late.best.loglik_at([0, 1]), late.best.bse), expected, strict=True
    ):
        assert_allclose(found, wanted)


def test_a_model_that_cannot_be_copied_still_keeps_its_q():
    model = Normal(SEEN.copy(), 100, [0, 1])
    model.library = np
    fit, expected = missic.fit(model), missic.fit(Normal(SEEN, 100, [0, 1]))
    model.seen += 1
    assert (fit.q, fit.trace) == (expected.q, expected.trace)


def test_a_subclass_may_replace_a_default_and_is_left_unchanged():
    class LogVariance(Normal, missic.EMModel):
        def unpack(self, theta):
            return theta[0], np.exp(theta[1])

        def m_step(self, stats):
            return stats[0], np.log(stats[1])

        def to_params(self, theta):
            return np.array(self.unpack(theta))

        def to_params_jacobian(self, theta):
            return np.diag([1, np.exp(theta[1])])

        def to_theta(self, params):
            return np.array([params[0], np.log(params[1])])

    model = LogVariance(SEEN, 100, {"mean": 0, "variance": 1})
    before, fit = set(vars(model)), missic.fit(model)
    assert_allclose(fit.params, [SEEN.mean(), SEEN.var()], rtol=1e-6)
    assert fit.bse["variance"] == pytest.approx(SEEN.var() * (2 / 60) ** 0.5, rel=1e-4)
    assert set(vars(model)) == before


def test_the_built_in_models_follow_the_public_contract(approval, air):
    for fit in (
        missic.fit_ar(approval, 2),
        missic.fit_regression("Ozone ~ Solar.R", air, covariates="linear"),
    ):
        model = fit.model
        assert isinstance(model, missic.EMModel)
        assert model.loglik(fit.theta) == pytest.approx(fit.loglik)
        assert_allclose(model.m_step(model.e_step(fit.theta)), fit.theta, atol=1e-5)
        numerical = missic.EMModel.find_information(model, fit.theta, fit.stats)
        assert numerical.trace == pytest.approx(fit.trace, rel=1e-4)
