"""A formula means what it means to formulaic and statsmodels."""

import tracemalloc

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal
from statsmodels.formula.api import ols

import missic

pytestmark = pytest.mark.filterwarnings("error::missic.FitWarning")
ENGINES = ["flexible", "linear"]
FACTORS = [
    ["x", "{x**2}", "np.log(x)", "center(x)", "poly(x, 2)", "bs(x, df=4, include_intercept=True)"],
    ["`odd name`", "Q('odd name')", "{`odd name` / x}", "np.exp(`odd name`)"],
    ["g", "C(g)", "C(g, contr.sum)", "C(g, Treatment('c'))", "I(g.map({'a': 1, 'b': 2, 'c': 5}))"],
    ["h", "C(k)", "C(t.dt.year)"],
    ["b", "I(~b)", "I(b & c)", "{z > 0}"],
]


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 900
    numbers = {name: rng.normal(size=n) for name in ["y", "z", "odd name"]}
    return pd.DataFrame(numbers).assign(
        x=rng.uniform(1, 3, n),
        g=rng.choice(list("abc"), n),
        h=pd.Categorical(rng.choice(list("uv"), n), ["v", "u"]),
        k=rng.integers(3, size=n),
        b=rng.random(n) < 0.6,
        c=rng.random(n) < 0.7,
        t=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(700, size=n), "D"),
    )


def coefficients(fit):
    return fit.params.drop("sigma2")


@pytest.mark.parametrize("covariates", ENGINES)
@pytest.mark.parametrize("seed", range(40))
def test_random_formulas_give_formulaics_own_fit(table, seed, covariates):
    rng = np.random.default_rng(seed)
    factors = [str(rng.choice(kind)) for kind in FACTORS]
    picks = [rng.choice(5, rng.integers(1, 4), replace=False) for _ in range(rng.integers(1, 5))]
    terms = [str(rng.choice([":", "*"])).join(factors[i] for i in pick) for pick in picks]
    formula = f"{rng.choice(['y', '{y - z}'])} ~ {rng.choice([0, 1])} + {' + '.join(terms)}"
    fit = missic.fit_regression(formula, table, covariates=covariates)
    # statsmodels treats a boolean as a category, and formulaic must be told to.
    boolean, told = factors[-1], formula
    for sign in ("+ ", ":", "*"):
        told = told.replace(sign + boolean, f"{sign}C({boolean.strip('{}')})")
    told = told.replace("C(b)s(", "bs(")
    y, x = formulaic.model_matrix(told, table, context={})
    expected = np.linalg.lstsq(x, y)[0][:, 0]
    assert len(coefficients(fit)) == x.shape[1]
    assert_allclose(coefficients(fit), expected, rtol=1e-5, atol=1e-6)
    if told == formula:
        assert list(coefficients(fit).index) == list(x.columns)
    assert_allclose(fit.predict(table[:50])["mean"], (x @ expected)[:50], atol=1e-6)


@pytest.mark.parametrize("covariates", ENGINES)
@pytest.mark.parametrize(
    "formula", ["y ~ 0 + g + h + x:g", "y ~ x:g + x:h + x:b", "y ~ 0 + g:h + b + {x**2}"]
)
def test_each_candidate_means_what_its_label_means(table, formula, covariates):
    for label, fit in missic.select_regression(formula, table, covariates=covariates).fits.items():
        if fit.terms:
            peer = ols(label.replace("{x ** 2}", "I(x**2)"), table).fit()
            assert fit.loglik == pytest.approx(peer.llf)
            assert len(coefficients(fit)) == len(peer.params)
            assert_allclose(fit.predict(table)["mean"], peer.fittedvalues, atol=1e-8)


def test_a_boolean_keeps_its_name_and_has_a_slope_for_each_value(table):
    assert list(coefficients(missic.fit_regression("y ~ b", table)).index) == ["Intercept", "b"]
    found = coefficients(missic.fit_regression("y ~ x:b", table))
    assert_series_equal(found, ols("y ~ x:b", table).fit().params)


@pytest.mark.parametrize("response", ["np.log(`Solar.R`)", "{`Solar.R`.abs()}", "Q('Solar.R')"])
def test_the_dot_leaves_out_what_the_response_reads(air, response):
    fit = missic.fit_regression(f"{response} ~ . - Day", air)
    assert fit.terms == ["Ozone", "Wind", "Temp", "Month"]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("x + x**2", r"I\(x\*\*2\)"),
        ("z + (x)^3", r"I\(x\*\*2\)"),
        ("np.log(x)**2", r"I\(np.log\(x\)\*\*2\)"),
        ("x*x", r"I\(x\*\*2\)"),
        (". - Z", "'Z' matches no column"),
        ("x + x-ray", "'ray' matches no column"),
        ("x - np.log(w)", "matches no column"),
        ("x | z", "one part"),
        ("2:x", r"'2' matches no column.*inside I\(\)"),
    ],
)
def test_what_formulaic_would_drop_is_refused(table, terms, message):
    with pytest.raises(missic.DataError, match=message):
        missic.fit_regression(f"y ~ {terms}", table)


def test_a_power_of_a_sum_gives_products(table):
    assert missic.fit_regression("y ~ (x + z)**2", table).terms == ["x", "z", "x:z"]


@pytest.mark.parametrize("covariates", ENGINES)
@pytest.mark.parametrize("cell", [("a", "v"), ("a", "u"), ("c", "u")])
@pytest.mark.parametrize("terms", ["g * h", "0 + g:h", "x:g:h + g"])
def test_an_empty_cell_costs_one_column(table, terms, cell, covariates):
    rows = table[(table["g"] != cell[0]) | (table["h"] != cell[1])]
    selection = missic.select_regression(f"y ~ {terms}", rows, covariates=covariates)
    fit = list(selection.fits.values())[-1]
    y, x = formulaic.model_matrix(f"y ~ {terms}", rows)
    assert len(coefficients(fit)) == x.shape[1] - 1
    fitted = x.to_numpy() @ np.linalg.lstsq(x, y)[0][:, 0]
    assert_allclose(x[coefficients(fit).index] @ coefficients(fit), fitted, atol=1e-8)
    assert_allclose(fit.predict(rows)["mean"], fitted, atol=1e-8)
    assert "Not estimable" in fit.summary().facts


def test_a_level_with_one_row_has_no_slope_of_its_own(table):
    rows = table.assign(g=["d", *table["g"][1:]])
    assert "x:g[T.d]" not in missic.fit_regression("y ~ x * g", rows).params
    assert "x:g[d]" in missic.fit_regression("y ~ x:g", rows).params


def test_a_distant_origin_is_not_taken_for_an_empty_cell(table):
    with pytest.raises(missic.DataError, match="linearly dependent"):
        missic.fit_regression("y ~ x * g", table.assign(x=table["x"] + 1e8))


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda rows: pl.from_pandas(rows).lazy(),
        pa.Table.from_pandas,
        lambda rows: rows.to_records(index=False),
        lambda rows: rows.to_dict("records"),
        lambda rows: rows.convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_other_kinds_of_table_give_the_same_fit(table, convert):
    rows, formula = table.assign(x=table["x"].mask(table["z"] > 1)), "y ~ x + g + b + C(t.dt.month)"
    expected, found = (missic.fit_regression(formula, each) for each in (rows, convert(rows)))
    assert_series_equal(found.params, expected.params)
    assert_allclose(found.predict(convert(rows[:9])), expected.predict(rows[:9]))


def test_the_summary_shows_a_code_for_gaps(air):
    summary = missic.fit_regression("Temp ~ Ozone", air.fillna(-999)).summary()
    assert summary.facts["Ranges"] == "Ozone -999 to 168, Temp 56 to 97"


def test_standard_errors_for_many_slopes_take_little_memory():
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=3000), np.arange(3000) % 100
    rows = {"y": x + rng.normal(size=3000), "x": missic.drop_share(x, 0.2, seed=1), "g": g}
    fit = missic.fit_regression("y ~ x * C(g)", rows, covariates="linear")
    tracemalloc.start()
    errors, peak = fit.bse, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e8
    assert errors.filter(like="x:").median() == pytest.approx((2 / 24) ** 0.5, rel=0.3)


def test_the_exact_covariate_model_holds_complete_products():
    z, w, u, e = np.random.default_rng(0).normal(size=(4, 5000))
    x = z * w + u / 2
    rows = {"y": x + z * w + e, "x": missic.drop_share(x, 0.4, seed=1), "z": z, "w": w}
    fit = missic.fit_regression("y ~ x + z*w", rows, covariates="linear")
    assert fit.all_params[["x", "x ~ z:w"]].tolist() == pytest.approx([1, 1], abs=0.08)


def test_a_polars_enum_keeps_its_first_level(table):
    rows = pl.from_pandas(table).with_columns(pl.col("g").cast(pl.Enum(["c", "a", "b"])))
    assert list(missic.fit_regression("y ~ g", rows).params.index[1:3]) == ["g[T.a]", "g[T.b]"]


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
@pytest.mark.parametrize("terms", ["0 + g", "x:C(k)", "0 + C(t.dt.year) + z:I(b & c)"])
def test_nullable_columns_get_a_coefficient_for_each_level(table, terms, backend):
    rows = table.convert_dtypes(dtype_backend=backend)
    expected, found = (missic.fit_regression(f"y ~ {terms}", each) for each in (table, rows))
    assert_series_equal(found.params, expected.params)
