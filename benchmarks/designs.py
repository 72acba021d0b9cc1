"""Simulated regressions with a known answer: bias, coverage and false choices under defaults."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

import missic
from benchmarks.measure import Figure
from benchmarks.samples import SEED, full_formula
from missic.montecarlo import standard_error


class Case(NamedTuple):
    """A table with gaps, the formula and options to fit it by, and the true slopes."""

    table: dict[str, Any]
    formula: str
    slopes: dict[str, float]
    options: dict[str, Any] | None = None

    def fit(self) -> missic.RegressionFit:
        """Fit the formula."""
        return missic.fit_regression(self.formula, self.table, **self.options or {})


def hide(values: Any, driver: Any, rng: Generator, strength: float = 1) -> Any:
    """Hide about 40% of the values, more often where the driver is high."""
    scores = (driver - driver.mean()) / driver.std()
    return missic.drop_logistic(values, scores, -0.5, strength, seed=rng)


def rare_flag(rng: Generator, n: int) -> Case:
    """a 0/1 covariate with 10% ones"""
    x = 1.0 * (rng.random(n) < 0.1)
    y = 3 * x + rng.normal(size=n)
    return Case({"y": y, "x": hide(x, y, rng)}, "y ~ x", {"x": 3})


def lognormal(rng: Generator, n: int) -> Case:
    """a lognormal covariate"""
    x = rng.lognormal(size=n)
    y = x / 2 + rng.normal(size=n)
    return Case({"y": y, "x": hide(x, y, rng)}, "y ~ x", {"x": 0.5})


def follows_a_product(rng: Generator, n: int) -> Case:
    """a covariate that follows z·w"""
    z, w, u, e = rng.normal(size=(4, n))
    x = z * w + u
    table = {"y": x + e, "x": missic.drop_share(x, 0.4, seed=rng), "z": z, "w": w}
    return Case(table, "y ~ x + z*w", {"x": 1})


def auxiliary(rng: Generator, n: int) -> Case:
    """a response missing given an auxiliary"""
    x, e, u = rng.normal(size=(3, n))
    a = x + e + u / 2
    table = {"y": hide(x + e, a, rng), "x": x, "a": a}
    return Case(table, "y ~ x", {"x": 1}, {"auxiliary": ["a"]})


def square(rng: Generator, n: int) -> Case:
    """the square of an incomplete covariate"""
    x, e = rng.normal(size=(2, n))
    y = x + x**2 / 2 + e
    return Case({"y": y, "x": hide(x, y, rng)}, "y ~ x + I(x**2)", {"x": 1, "I(x ** 2)": 0.5})


def two_incomplete(rng: Generator, n: int) -> Case:
    """the product of two incomplete covariates"""
    a, b, e = rng.normal(size=(3, n))
    y = a + b + a * b / 2 + e
    table = {"y": y, "a": hide(a, y, rng), "b": missic.drop_share(b, 0.2, seed=rng)}
    return Case(table, "y ~ a*b", {"a": 1, "b": 1, "a:b": 0.5})


def _product(rng: Generator, n: int) -> tuple[Case, Any]:
    """Return y = a + b + ab + e with 30% of a and b missing, and e."""
    a, b, e = rng.normal(size=(3, n))
    table = {"a": missic.drop_share(a, 0.3, seed=rng), "b": missic.drop_share(b, 0.3, seed=rng)}
    return Case(table | {"y": a + b + a * b + e}, "y ~ a*b", {"a": 1, "b": 1, "a:b": 1}), e


def _missing_given(case: Case, w: Any, rng: Generator) -> Case:
    table = case.table | {"y": hide(case.table["y"], w, rng), "w": w}
    return case._replace(table=table, options={"auxiliary": "w"})


def product_and_echo(rng: Generator, n: int) -> Case:
    """a product, with the response missing given a noisy copy of it"""
    case = _product(rng, n)[0]
    return _missing_given(case, case.table["y"] + rng.normal(size=n), rng)


def product_and_cause(rng: Generator, n: int) -> Case:
    """a product, with the response missing given another of its causes"""
    case, e = _product(rng, n)
    return _missing_given(case, e + rng.normal(size=n), rng)


def product_and_difference(rng: Generator, n: int) -> Case:
    """a product, with a response that is the difference of two incomplete columns"""
    case, z = _product(rng, n)[0], 2 * rng.normal(size=n)
    parts = {"y": case.table["y"] + z, "z": z}
    gappy = {name: missic.drop_share(x, 0.15, seed=rng) for name, x in parts.items()}
    return case._replace(table=case.table | gappy, formula="I(y - z) ~ a*b")


def category(rng: Generator, n: int) -> Case:
    """an incomplete category"""
    g = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    x = g / 2 + rng.normal(size=n)
    y = x + np.array([0, 1, -1])[g] + rng.normal(size=n)
    table = {"y": y, "x": x, "g": hide(g, y, rng)}
    return Case(table, "y ~ x + C(g)", {"x": 1, "C(g)[T.1]": 1, "C(g)[T.2]": -1})


def logistic(rng: Generator, n: int) -> Case:
    """a binomial response"""
    x, z = rng.normal(size=(2, n)) + rng.normal(size=n) / 2
    y = 1.0 * (rng.random(n) < expit(x - z))
    return Case({"y": y, "x": hide(x, y, rng), "z": z}, "y ~ x + z", {"x": 1, "z": -1})


def poisson(rng: Generator, n: int) -> Case:
    """a Poisson response"""
    x, z = rng.normal(size=(2, n))
    y = rng.poisson(np.exp(1 + x / 2 - z / 2))
    table = {"y": y, "x": hide(x, y, rng), "z": z}
    return Case(table, "y ~ x + z", {"x": 0.5, "z": -0.5}, {"family": "poisson"})


def tight_curve(rng: Generator, n: int) -> Case:
    """a curve with almost no noise"""
    x, e = rng.normal(size=(2, n))
    table = {"y": x + x**2 + e / 10, "x": missic.drop_share(x, 0.3, seed=rng)}
    return Case(table, "y ~ x + I(x**2)", {"I(x ** 2)": 1, "sigma2": 0.01})


def hidden_tail(rng: Generator, n: int) -> Case:
    """a square whose tails are nearly all hidden"""
    x, e = rng.normal(size=(2, n))
    return Case({"y": x**2 + e, "x": hide(x, x**2 + e, rng, 3)}, "y ~ I(x**2)", {"I(x ** 2)": 1})


DESIGNS = [
    rare_flag,
    lognormal,
    follows_a_product,
    auxiliary,
    square,
    two_incomplete,
    product_and_echo,
    product_and_cause,
    product_and_difference,
    category,
    logistic,
    poisson,
]


def _means(case: str, experiment: Callable[[Generator], Any], count: int) -> Iterator[Figure]:
    """Average each of an experiment's shares over its samples."""
    results = pd.DataFrame(missic.replicate(experiment, count, seed=SEED, progress=False)) * 100
    errors = results.sem().replace(0, 100 * standard_error(0, count))
    for name in results.columns:
        yield Figure(f"{case}: {name}", results[name].mean(), f"% ± {errors[name]:.1f}")


def _slope_errors(
    design: Callable[[Generator, int], Case], n: int, rng: Generator
) -> dict[str, float]:
    case = design(rng, n)
    fit, truth = case.fit(), pd.Series(case.slopes)
    bounds = fit.conf_int().loc[truth.index]
    errors = (fit.params[truth.index] / truth - 1).add_prefix("bias of ")
    return {**errors, "coverage": truth.between(bounds["lower"], bounds["upper"]).mean()}


def slopes(count: int = 300) -> Iterator[Figure]:
    """Relative bias of slopes and coverage of 95% intervals, at n = 1,000 with 40% missing."""
    for design in DESIGNS:
        yield from _means(str(design.__doc__), partial(_slope_errors, design, 1000), count)


def hard_slopes(count: int = 300) -> Iterator[Figure]:
    """The same where the observed rows show little of the relation."""
    small = [(design, 40) for design in (square, two_incomplete, poisson)]
    for design, n in [(tight_curve, 1000), (hidden_tail, 1000), *small]:
        yield from _means(f"{design.__doc__}, n = {n:,}", partial(_slope_errors, design, n), count)


def _normal_table(rng: Generator, n: int, family: str, size: int) -> tuple[pd.DataFrame, Any]:
    """Return a complete table with slopes of 0.3, and the mean of each response."""
    x = rng.normal(size=(n, size)) + rng.normal(size=(n, 1)) / 2
    eta = 0.3 * x.sum(axis=1)
    mean = {"gaussian": eta, "binomial": expit(eta), "poisson": np.exp(1 + eta)}[family]
    draw: Any = {
        "gaussian": rng.normal,
        "binomial": partial(rng.binomial, 1),
        "poisson": rng.poisson,
    }
    return pd.DataFrame(x).add_prefix("x").assign(y=draw[family](mean)), mean


def _with_gaps(table: pd.DataFrame, share: float, rng: Generator) -> pd.DataFrame:
    return table.mask((rng.random(table.shape) < share) & (table.columns != "y"))


def _small_sample(n: int, family: str, covariates: str, rng: Generator) -> dict[str, float]:
    size = 8 if family == "gaussian" else 3
    table, (new, mean) = (
        _normal_table(rng, n, family, size)[0],
        _normal_table(rng, 100, family, size),
    )
    options: Any = {"family": family, "covariates": covariates}
    fit = missic.fit_regression(full_formula(table), _with_gaps(table, 0.2, rng), **options)
    if not fit.converged:
        return {}
    band, bounds = fit.predict(_with_gaps(new, 0.2, rng)), fit.conf_int()
    target = pd.Series(mean if family == "binomial" else new["y"])
    covers = bounds["lower"].le(0.3) & bounds["upper"].ge(0.3)
    found = {"slopes": covers[1 : size + 1].mean()}
    found["predictions"] = target.between(band["lower"], band["upper"]).mean()
    if family == "gaussian":
        found["sigma2"] = bounds["lower"]["sigma2"] < 1 < bounds["upper"]["sigma2"]
    return found


def coverage(count: int = 200) -> Iterator[Figure]:
    """Coverage of 95% intervals with 20% of each covariate missing: 8 if Gaussian, or else 3."""
    laws = [("gaussian", "flexible"), ("gaussian", "linear")]
    for family, covariates in [*laws, ("binomial", "flexible"), ("poisson", "flexible")]:
        for n in (40, 100):
            experiment = partial(_small_sample, n, family, covariates)
            yield from _means(f"{family}, {covariates}, n = {n}", experiment, count)


def sparse_noise(seen: int, rng: Generator) -> dict[str, float]:
    """Search five true terms and a noise column that is seen in some of 200 rows."""
    table = pd.DataFrame(rng.normal(size=(200, 6)), columns=[*"abcde", "noise"])
    table["y"] = table[[*"abcde"]].sum(axis=1) / 2 + rng.normal(size=200)
    table.loc[seen:, "noise"] = np.nan
    terms = missic.select_regression("y ~ .", table).best.terms
    return {"it enters": "noise" in terms, "a true term is lost": not {*"abcde"} <= {*terms}}


def false_product(rng: Generator) -> dict[str, float]:
    """Search y ~ x*z where y follows x alone, which is lognormal and missing given z."""
    z, u, e = rng.normal(size=(3, 2000))
    x = np.exp(0.6 * z + 0.8 * u)
    selection = missic.select_regression("y ~ x*z", {"y": x + e, "x": hide(x, z, rng), "z": z})
    return {"x:z enters": "x:z" in selection.best.terms}


def curve_search(law: str, product: float, rng: Generator) -> dict[str, float]:
    """Search a product and a square on 200 rows, where 30% of a and b is lost.

    The ``law`` is that of the covariates, or "Poisson" for normal ones and counts near 20.
    """
    a, u, e = rng.normal(size=(3, 200))
    table = pd.DataFrame({"a": a, "b": 0.5 * a + 0.87 * u})
    table = table.map(np.exp if law == "lognormal" else float)
    mean, family = table["a"] + table["b"] + product * table["a"] * table["b"], "gaussian"
    table["y"] = mean + e
    if law == "Poisson":
        table["y"], family = rng.poisson(np.exp(3 + mean / 2)), "poisson"
    search = partial(missic.select_regression, "y ~ a*b + I(a**2)", family=family)
    tables = {"one enters": _with_gaps(table, 0.3, rng), "the same without gaps": table}
    curves = {"a:b"} if product else {"a:b", "I(a ** 2)"}
    return {name: bool(curves & {*search(each).best.terms}) for name, each in tables.items()}


def few_rows(rng: Generator) -> dict[str, float]:
    """Search 12 noise terms on 15 rows."""
    table = pd.DataFrame(rng.normal(size=(15, 13)), columns=[*"abcdefghijkly"])
    kept = len(missic.select_regression("y ~ .", table).best.terms)
    return {"terms kept": kept / 12, "8 or more are kept": kept >= 8}


def false_choices(count: int = 100) -> Iterator[Figure]:
    """How often a search keeps what it should not."""
    for seen in (200, 50, 10):
        yield from _means(f"noise seen in {seen} of 200 rows", partial(sparse_noise, seen), count)
    yield from _means("a lognormal covariate, missing given z", false_product, count // 5)
    for law in ("normal", "lognormal", "Poisson"):
        case = f"a false square and product, {law} data"
        yield from _means(case, partial(curve_search, law, 0), 2 * count)
    case = "a weak true product, normal data"
    yield from _means(case, partial(curve_search, "normal", 0.3), count)
    yield from _means("15 rows and 12 noise terms", few_rows, count // 5)


def _squared_errors(n: int, rng: Generator) -> list[float]:
    table = _normal_table(rng, n, "gaussian", 6)[0]
    fit = partial(missic.fit_regression, full_formula(table), _with_gaps(table, 0.3, rng))
    return [((fit(covariates=law).params[1:-1] - 0.3) ** 2).sum() for law in ("flexible", "linear")]


def normal_data(count: int = 100) -> Iterator[Figure]:
    """Mean squared error of six slopes over the exact likelihood's, on normal data 30% missing."""
    for n in (100, 1000):
        errors = missic.replicate(partial(_squared_errors, n), count, seed=SEED, progress=False)
        flexible, exact = np.mean(errors, axis=0)
        yield Figure(f"n = {n:,}", flexible / exact, "×")
