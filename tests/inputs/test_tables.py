import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import missic

FULL = "Ozone ~ Solar.R + Wind + Temp"
NOISE = np.random.default_rng(1).normal(size=153)
IS_EVEN = np.arange(153) % 2 == 0

FORMS = {
    "nullable": lambda air: air.convert_dtypes(),
    "objects": lambda air: air.convert_dtypes().astype(object),
    "empty rows": lambda air: air.reindex(range(-5, 160)),
    "shuffled": lambda air: air.sample(frac=1, random_state=1),
    "repeated index": lambda air: air.set_index("Day"),
    "dict": lambda air: air.to_dict("list"),
    "small integers": lambda air: air.astype({"Temp": "int8"}),
    "unused clutter": lambda air: air.assign(note="n/a", blank=np.nan),
}


@pytest.mark.parametrize("name", FORMS)
def test_any_form_of_a_table_gives_the_same_fit(air, name):
    formula, before = FULL + " + I(Temp**2) + C(Month)", air.copy()
    expected, found = (missic.select_regression(formula, t) for t in (air, FORMS[name](air)))
    assert_frame_equal(found.criteria(), expected.criteria(), atol=1e-4, rtol=0)
    assert_frame_equal(found.best.conf_int(), expected.best.conf_int())
    assert len(found.best.impute()) == len(pd.DataFrame(FORMS[name](air)))
    assert_frame_equal(air, before)


def test_units_and_origins_change_nothing(air):
    moved = air.assign(Wind=air["Wind"] * 1e-9, Temp=air["Temp"] + 1e8, Ozone=air["Ozone"] * 1e9)
    moved["Solar.R"] = air["Solar.R"] * 1e6 + 1e12
    expected, found = (
        missic.select_regression(FULL, t, covariates="linear").criteria().diff()[1:]
        for t in (air, moved)
    )
    assert_allclose(found, expected, atol=1e-4)


def test_noise_gains_nothing_from_its_gaps(air):
    selection = missic.select_regression(
        FULL + " + noise", air.assign(noise=np.where(IS_EVEN, NOISE, np.nan))
    )
    assert {(fit.n, fit.n_obs) for fit in selection.fits.values()} == {(153, 116)}
    assert "noise" not in selection.best.terms
    assert 0 <= selection.fits[FULL + " + noise"].loglik - selection.fits[FULL].loglik < 3


@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_a_categorical_predictor_moves_as_one_term(air, dtype):
    month = air["Month"].map({5: "May", 6: "Jun", 7: "Jul", 8: "Aug", 9: "Sep"}).astype(dtype)
    if dtype == "category":
        month = month.cat.add_categories("Oct")
    frame = air.assign(month=month)
    fits = missic.select_regression("Ozone ~ Solar.R + month", frame, covariates="linear").fits
    assert sorted(len(fit.params) for fit in fits.values()) == [2, 3, 6, 7]
    fit, coded = (
        fits["Ozone ~ Solar.R + month"],
        missic.fit_regression("Ozone ~ Solar.R + C(Month)", air, covariates="linear"),
    )
    assert_allclose(fit.predict(frame.tail(40)), coded.predict(air.tail(40)), atol=1e-4)


@pytest.mark.parametrize(
    ("term", "transform"),
    [
        ("np.log({})", np.log),
        ("center({})", lambda x: x - x.mean()),
        ("halve({})", lambda x: x / 2),
    ],
)
def test_a_transformed_covariate_is_the_normal_one(air, term, transform):
    def halve(x):
        return x / 2

    fit = missic.fit_regression(f"Ozone ~ {term.format('`Solar.R`')}", air, covariates="linear")
    direct = missic.fit_regression(
        "Ozone ~ x", air.assign(x=transform(air["Solar.R"])), covariates="linear"
    )
    assert_allclose([fit.loglik, *fit.params], [direct.loglik, *direct.params])


def gappy(values):
    return pd.Series(values).where(np.arange(153) % 7 > 0)


@pytest.fixture
def awkward(air):
    solar = air["Solar.R"]
    return air.assign(
        x=solar,
        w=gappy(air["Wind"]),
        label=gappy(np.where(IS_EVEN, "a", "b")),
        flag=gappy(IS_EVEN).astype("boolean"),
        loose_flag=gappy(IS_EVEN.astype(object)),
        blank_label=np.resize(["a", "b", " "], 153),
        total=air["Wind"] + air["Temp"],
        gappy_total=solar + air["Temp"],
        twice=2 * air["Ozone"],
        constant=3,
        one_level="a",
        empty=np.nan,
        even=np.where(IS_EVEN, NOISE, np.nan),
        odd=np.where(IS_EVEN, np.nan, NOISE),
        rare=np.where(np.arange(153) < 3, NOISE, np.nan),
        unanswered=air["Ozone"].isna(),
        worded=solar.astype(object).fillna("n/a"),
        commas=air["Wind"].astype(str).str.replace(".", ","),
        quoted=air["Temp"].astype(str),
        endless=air["Wind"].replace(8.0, np.inf),
        when=pd.date_range("1973-05-01", periods=153),
    )


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("label", "'label'.* is categorical or boolean and has gaps"),
        ("flag", "'flag'.* is categorical or boolean"),
        ("loose_flag", "'loose_flag'.* is categorical or boolean"),
        ("I(x > 100)", "categorical or boolean"),
        ("C(w > 9)", "categorical or boolean"),
        ("blank_label", "'blank_label' has ' ' at position 2"),
        ("x + I(x**2)", r"'I\(x \*\* 2\)' is not linear"),
        ("poly(x, 2)", r"'poly\(x, 2\)' is not linear"),
        ("x * w", "'x:w' is not linear"),
        ("I(x * w)", r"'I\(x \* w\)' is not linear"),
        ("Wind + Temp + total + Day", "'Wind', 'Temp', 'total' are linearly dependent"),
        ("x + Temp + gappy_total + Day", "'x', 'Temp', 'gappy_total' are linearly dependent"),
        ("twice", "'twice', 'Ozone' are linearly dependent"),
        ("constant", "'constant' is constant"),
        ("one_level", "'one_level' is constant"),
        ("empty", "'empty' is empty"),
        ("even + odd", "'even' and 'odd' are never observed in the same row"),
        ("rare + Wind + Temp", "'rare' is observed in 3 rows"),
        ("unanswered", "'unanswered' is constant where 'Ozone' is observed"),
        ("worded", "'worded' has 'n/a' at position 4"),
        ("commas", "'commas' has '7,4' at position 0"),
        ("quoted", "numbers as text"),
        ("endless", "'endless' has inf at position 1"),
        ("np.log(x - 50)", "not finite where 'x' has 19.0 at position 8"),
        ("when", "real numbers"),
        ("Wnid", "'Wnid' matches no column.*'Wind'"),
        ("np.log(Solar.R)", "backticks"),
        ("I(Wind * tmep)", "tmep.*'Temp'"),
        ("Ozone", "both the response and a predictor"),
        ("Wind +* Temp", "cannot be read"),
    ],
)
def test_awkward_columns_are_refused_by_name(awkward, terms, message):
    with pytest.raises((ValueError, TypeError), match=message):
        missic.select_regression(f"Ozone ~ {terms}", awkward, covariates="linear")
    if "categorical" in message or "not linear" in message:
        return
    with pytest.raises((ValueError, TypeError), match=message):
        missic.select_regression(f"Ozone ~ {terms}", awkward)


def test_a_dependence_is_found_when_no_row_is_complete():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(600, 12)), columns=list("abcdefghijky"))
    frame["k"] = frame["a"] + frame["b"]
    frame = frame.mask(rng.random(frame.shape) < 0.45)
    with pytest.raises(ValueError, match="'a', 'b', 'k' are linearly dependent"):
        missic.fit_regression("y ~ .", frame)


def test_bad_requests_are_refused(air):
    wide = (
        pd.DataFrame(np.random.default_rng(1).normal(size=(100, 30)))
        .add_prefix("x")
        .assign(y=NOISE[:100])
    )
    for candidates, table, options, message in [
        ("y ~ .", wide, {}, 'search="stepwise"'),
        (["Ozone ~ Wind", "Temp ~ Wind"], air, {}, "one response.*'Ozone', 'Temp'"),
        ([], air, {}, "no candidates"),
        ("Wind + Temp", air, {}, "response ~ terms"),
        ("C(Month) ~ Wind", air, {}, "one column of numbers"),
        (FULL, air, {"covariates": "none"}, "'linear', 'independent'"),
        ([FULL], air, {"search": "stepwise"}, "one formula"),
        (FULL, air.head(0), {}, "empty"),
        (FULL, air.to_numpy(), {}, "matches no column"),
        (FULL, pd.concat([air, air["Wind"]], axis=1), {}, "2 columns named 'Wind'"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            missic.select_regression(candidates, table, **options)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Temp ~ I(Ozone.fillna(0))", "cannot see the gaps"),
        ("Temp ~ I(Ozone.cumsum())", "cannot see the gaps"),
        ("Temp ~ trace", "'<LOD' at position 0"),
        ("Temp ~ sigma2", "name of a parameter"),
        ("Temp ~ celsius", "fitted exactly"),
        ("late ~ C(Month)", "Merge levels"),
    ],
)
def test_a_misleading_term_is_refused(air, formula, message):
    late = air["Temp"].where(air["Month"] > 5)
    table = air.assign(sigma2=air["Wind"], celsius=(air["Temp"] - 32) / 1.8, late=late)
    table["trace"] = air["Wind"].astype(str).where(air["Wind"] > 11, "<LOD")
    with pytest.raises(missic.DataError, match=message):
        missic.fit_regression(formula, table)


def test_code_sees_plain_booleans(air):
    table = air.assign(calm=air["Wind"] < 9, excess=air["Temp"] - 78.5)
    with np.errstate(all="ignore"):
        table["flag"] = np.log(table["calm"] * table["excess"]) > 1
    found = missic.fit_regression("Wind ~ I(np.log(calm * excess) > 1)", table)
    assert_allclose(found.params, missic.fit_regression("Wind ~ flag", table).params)
    with pytest.raises(missic.DataError, match="'calm' has False at position 2"):
        missic.fit_regression("Wind ~ np.log(calm * 2)", table)


def test_columns_may_be_named_by_numbers(air):
    table = air[["Ozone", "Wind"]].set_axis(["y", 0], axis=1)
    expected = missic.fit_regression("Ozone ~ Wind", air).params
    assert_allclose(missic.fit_regression("y ~ .", table).params, expected)
    with pytest.raises(missic.DataError, match="named 1"):
        missic.fit_regression("y ~ .", table.rename(columns={0: 1}))
