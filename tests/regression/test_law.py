"""The flexible law, against dense formulas and data whose truth is known."""

import pickle
from itertools import product

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal

from missic.regression.flexible import threads
from missic.regression.flexible.law import Law, default_draws
from missic.regression.flexible.member_kernels import draw_odds
from missic.regression.flexible.row_kernels import Member, draw_rows

LEVELS = [3, 0, 0, 0, 0, 0, 0]


def draw(law, values, count):
    chains, each = enumerate(law.chains), -(-count // len(law.chains))
    return np.vstack([law.draw(values, chain, each, law.stream(k, 1)) for k, chain in chains])


def hide(values, driver, rng):
    chance = expit((driver - driver.mean()) / driver.std() - 0.5)
    return np.where(rng.random(len(values)) < chance, np.nan, values)


def slopes(tables):
    """Least squares of the last column on the others, over all the tables."""
    rows = np.vstack(tables)
    return np.linalg.lstsq(np.c_[np.ones(len(rows)), rows[:, :-1]], rows[:, -1])[0][1:]


@pytest.fixture(scope="module")
def mixed():
    """A category, a flag, a count, a positive number, a proportion, a dose and a response."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(7, 300)) + rng.normal(size=300)
    group, dose = np.digitize(z[0], [-1, 1]), np.array([0.5, 2.5, 10])[np.digitize(z[5], [0, 1])]
    values = np.c_[group, z[1] > 1, np.exp(z[2]).round(), np.exp(z[3]), expit(z[4]), dose, z[6]]
    values[:, :-1][rng.random((300, 6)) < 0.25] = np.nan
    return values


@pytest.fixture(scope="module")
def fitted(mixed):
    return Law(mixed, LEVELS, 0, 4)


def test_a_row_is_drawn_from_its_exact_conditional_law():
    rng, starts, count = np.random.default_rng(1), np.array([1, 4, 6]), 40_000
    effects, odds = rng.normal(size=(2, 3, 6)) / 3, rng.gamma(3, size=(8, 6))
    roots = np.tril(rng.normal(size=(2, 3, 3)) / 2, -1) + np.eye(3) * rng.uniform(1, 2, (2, 3, 1))
    shares, whitener = np.array([0.3, 0.7]), np.concatenate([effects, roots], axis=2)
    precision = roots.mT @ roots
    heights = np.log(shares * np.linalg.det(roots))
    member = Member(heights, whitener.T.reshape(9, 6), precision.T.copy(), odds)
    rows = np.tile([1, 5, 0, 0.4, 0], (count, 1))
    gaps = np.tile([True, False, True, False, True], (count, 1))
    classes, densities = draw_rows(rows, gaps, starts, member, 1, rng)

    weights, means, covariances = [], [], []
    for k, level in product(range(2), range(1, 4)):
        sigma = np.linalg.inv(precision[k])
        mean = -np.linalg.solve(roots[k], effects[k][:, [0, level, 5]].sum(axis=1))
        first = softmax(np.log(odds[6 + k, 1:4]))[level - 1]
        second = softmax(np.log(odds[6 + k, 4:] * odds[level, 4:]))[1]
        weights.append(
            shares[k] * first * second * multivariate_normal.pdf(0.4, mean[1], sigma[1, 1])
        )
        means.append((mean + sigma[1] / sigma[1, 1] * (0.4 - mean[1]))[::2])
        covariances.append((sigma - np.outer(sigma[1], sigma[1]) / sigma[1, 1])[::2, ::2])
    cells = (3 * classes + rows[:, 0] - 1).astype(int)
    assert np.bincount(cells) / count == pytest.approx(weights / np.sum(weights), abs=0.01)
    # The kernel leaves out the constant of the one number that is seen.
    assert densities == pytest.approx(np.log(np.sum(weights) * (2 * np.pi) ** 0.5))
    commonest = np.argmax(weights)
    drawn = rows[cells == commonest][:, [2, 4]]
    assert drawn.mean(axis=0) == pytest.approx(means[commonest], abs=0.03)
    assert np.cov(drawn.T) == pytest.approx(covariances[commonest], abs=0.03)


def test_the_odds_ratio_has_woolfs_mean_and_variance():
    rng, counts, odds = np.random.default_rng(2), np.array([300, 100, 150, 250]), np.ones((6, 5))
    causes = np.repeat([[5, 5, 5, 5], [1, 1, 2, 2], [3, 4, 3, 4]], counts, axis=1)
    ratios = []
    for _ in range(2000):
        draw_odds(causes, 3, 5, odds, rng)
        ratios.append(np.log(odds[1, 3] * odds[2, 4] / (odds[1, 4] * odds[2, 3])))
    assert np.mean(ratios[20:]) == pytest.approx(np.log(5), abs=0.04)
    assert np.var(ratios[20:]) == pytest.approx(np.sum(1 / counts), rel=0.2)


def test_draws_are_possible_values_and_keep_what_was_observed(mixed, fitted):
    before, seen = mixed.copy(), ~np.isnan(mixed)
    tables = draw(fitted, mixed, 12)
    np.testing.assert_array_equal(mixed, before)
    assert np.isfinite(tables).all() and (tables[:, seen] == mixed[seen]).all()
    group, flag, count, positive, proportion, dose, _ = tables.reshape(-1, 7).T
    assert (set(group), set(flag), set(dose)) == ({0, 1, 2}, {0, 1}, {0.5, 2.5, 10})
    assert (count >= 0).all() and (count % 1 == 0).all() and (positive > 0).all()
    assert (proportion > 0).all() and (proportion < 1).all()


def test_draws_survive_reordering_one_thread_and_pickling(mixed, fitted, monkeypatch):
    order = np.random.default_rng(3).permutation(len(mixed))
    monkeypatch.setattr(threads, "cpu_count", lambda: 1)
    other = pickle.loads(pickle.dumps(Law(mixed[order], LEVELS, 0, 4)))
    np.testing.assert_array_equal(draw(other, mixed, 5), draw(fitted, mixed, 5))
    assert (draw(Law(mixed, LEVELS, 1, 4), mixed, 1) != draw(fitted, mixed, 1)).any()


def test_new_rows_may_lack_anything(mixed, fitted):
    rows = np.vstack(draw(fitted, np.full((500, 7), np.nan), 4))
    assert np.bincount(rows[:, 0].astype(int)) / 2000 == pytest.approx([0.24, 0.52, 0.24], abs=0.06)
    assert rows[:, -1].std() == pytest.approx(mixed[:, -1].std(), rel=0.1)
    assert np.corrcoef(rows[:, 0], rows[:, -1])[0, 1] > 0.3


@pytest.mark.parametrize(
    "covariate",
    [lambda z: 3.0 * (z > 1.28), lambda z: np.exp(z) / 2, lambda z: z],
    ids=["rare flag", "lognormal", "normal"],
)
def test_slopes_are_near_the_full_datas_when_the_response_drives_the_gaps(covariate):
    rng, ratios = np.random.default_rng(4), []
    for seed in range(10):
        x = covariate(rng.normal(size=1000))
        y = x + rng.normal(size=1000)
        values = np.c_[hide(x, y, rng), y]
        ratios.append(slopes(draw(Law(values, [0, 0], seed, 4), values, 8)) / slopes([np.c_[x, y]]))
    assert np.mean(ratios) == pytest.approx(1, abs=0.1)


def test_a_curve_is_learned_without_its_formula():
    rng = np.random.default_rng(5)
    x = rng.normal(size=5000)
    values = np.c_[hide(x, rng.normal(size=5000), rng), x**2 + rng.normal(size=5000)]
    tables = draw(Law(values, [0, 0], 0, 4), values, 4)
    assert slopes(tables ** [2, 1]) == pytest.approx(1, abs=0.08)


def test_the_spread_includes_the_laws_own_uncertainty():
    """With 50 of 100 values seen, the mean of the others has variance (1/50 + 1/50) σ²."""
    values = np.r_[np.random.default_rng(6).normal(size=50), np.full(50, np.nan)][:, None]
    means = draw(Law(values, [0], 0, 150), values, 150)[:, 50:, 0].mean(axis=1)
    assert means.var() == pytest.approx(2 / 50 * np.nanvar(values), rel=0.3)


def test_many_levels_and_copied_or_constant_columns():
    rng = np.random.default_rng(7)
    group, x = rng.integers(60, size=900), rng.normal(size=900)
    full = np.c_[group, x, 2 * x, np.ones(900), 3 * rng.normal(size=60)[group] + x]
    values = np.where(rng.random(full.shape) < 0.1, np.nan, full)
    errors = draw(Law(values, [60, 0, 0, 0, 0], 0, 2), values, 10).mean(axis=0) - full
    alone = np.isnan(values) & (np.isnan(values).sum(axis=1, keepdims=True) == 1)
    assert not errors[:, 3].any()
    assert errors[alone[:, 1], 1].std() < 0.15 and errors[alone[:, 4], 4].std() < 0.6


def test_long_tables_get_fewer_draws():
    assert [default_draws(n) for n in (10, 5000, 10**6)] == [100, 40, 20]


def test_a_spike_at_zero_keeps_its_share():
    rng = np.random.default_rng(8)
    spending = np.where(rng.random(1000) < 0.6, 0, rng.lognormal(3, 1, 1000))
    values = np.c_[hide(spending, rng.normal(size=1000), rng), rng.normal(size=1000)]
    drawn = draw(Law(values, [0, 0], 0, 4), values, 4)[:, np.isnan(values[:, 0]), 0]
    assert np.mean(drawn == 0) == pytest.approx(0.6, abs=0.07)


def test_a_response_seen_in_a_tenth_of_the_rows_keeps_its_slope():
    x, noise = np.random.default_rng(9).normal(size=(2, 1000))
    values = np.c_[x, np.where(np.arange(1000) < 100, x + noise / 2, np.nan)]
    tables = draw(Law(values, [0, 0]), values, 20)
    assert slopes(tables) == pytest.approx(slopes([values[:100]]), abs=0.06)


def test_the_responses_density_integrates_to_one(mixed):
    values = mixed[:, [0, 6, 3]]
    fitted, grid = Law(values, [3, 0, 0], 0, 1), np.linspace(-50, 3000, 300_001)
    rows = np.c_[np.ones(len(grid)), np.full(len(grid), 0.3), grid]
    logs = fitted.density(rows[None], [-1], fitted.chains[0][0], fitted.stream(0, 1))
    assert np.trapezoid(np.exp(logs[0]), grid) == pytest.approx(1, abs=0.02)
