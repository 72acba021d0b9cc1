import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import missic


def scores(y, **options):
    return missic.select_ar(y, max_order=4, **options).criteria()


def test_presidents_as_they_are(approval):
    before = approval.copy()
    assert missic.select_ar(approval, max_order=4).choices(["bic", "aic"]) == {"bic": 1, "aic": 3}
    assert_series_equal(approval, before)


CONTAINERS = {
    "list with None": lambda p: [None if np.isnan(v) else v for v in p],
    "tuple with pd.NA": lambda p: tuple(pd.NA if np.isnan(v) else v for v in p),
    "generator": lambda p: (v for v in p),
    "masked": lambda p: np.ma.masked_equal(p.fillna(-999).to_numpy(int), -999),
    "nullable": lambda p: p.astype("Int64"),
    "object": lambda p: p.astype("Int64").astype(object),
    "decimals": lambda p: [None if np.isnan(v) else Decimal(v) for v in p],
    "numbers as text": lambda p: p.astype("Int64").astype("string"),
    "float32": lambda p: p.to_numpy("float32"),
    "frame": lambda p: p.to_frame(),
    "column vector": lambda p: p.to_numpy()[:, None],
    "dropped rows of a named index": lambda p: p.rename_axis("quarter").dropna(),
    "every second row of a table": lambda p: p.set_axis(pd.Index(np.arange(1, 240, 2))),
    "dict": lambda p: p.to_dict(),
    "polars": lambda p: pl.Series(p.to_numpy(), nan_to_null=True),
    "arrow": lambda p: p.astype("float64[pyarrow]"),
    "padded": lambda p: np.r_[[np.nan] * 100, p, [np.nan] * 100],
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_any_container_gives_the_same_criteria(approval, name):
    assert_frame_equal(scores(CONTAINERS[name](approval)), scores(approval))


def dates(freq, start="1945-01-01", **options):
    return pd.date_range(start, periods=123, freq=freq, name="when", **options)


INDEXES = {
    **{freq: dates(freq) for freq in ["QS", "QE", "QS-FEB", "MS", "ME", "2MS", "BME", "YS", "YE"]},
    **{freq: dates(freq) for freq in ["W", "2W", "4W", "D", "3D", "B", "h", "15min", "ms"]},
    "mid-month": dates(pd.DateOffset(months=1), "1945-01-15 09:00"),
    "days across a clock change": dates("D", "2021-02-01", tz="Europe/Paris"),
    "hours across a clock change": dates("h", "2021-10-29", tz="Europe/Paris"),
    **{
        f"{freq} periods": pd.period_range("1945", periods=123, freq=freq)
        for freq in ["Q", "M", "Y", "W", "D", "2h"]
    },
    "weekday periods": dates("B").to_period("D"),
    "years": pd.Index(np.arange(1400, 2015, 5), name="year"),
    "decimal years": pd.Index(1945 + np.arange(123) / 4),
    "durations": pd.timedelta_range(0, periods=123, freq="10s"),
}


@pytest.mark.parametrize("name", INDEXES)
def test_dropped_steps_are_restored(approval, name):
    index = INDEXES[name]
    y = approval.set_axis(index[:120]).dropna()
    assert_frame_equal(scores(y), scores(approval))
    fit = missic.fit_ar(y, 1)
    assert list(fit.impute().index) == list(index[1:120])
    assert list(fit.forecast(3).index) == list(index[120:])
    assert fit.impute().index.name == index.name
    assert "restored as gaps: 5" in fit.summary().facts["Frequency"]


@pytest.mark.parametrize(
    "index",
    [dates("QS").astype(str), pd.Index(dates("QS").date), np.round(1945 + np.arange(123) / 12, 3)],
)
def test_dates_as_text_objects_or_rounded_years(approval, index):
    assert_frame_equal(scores(approval.set_axis(index[:120]).dropna()), scores(approval))


def in_utc(freq, start, zone):
    return dates(freq, start, tz=zone).tz_convert("UTC")


MONTHS = dates("MS")
NEARLY_REGULAR = {
    "the middle of each month": MONTHS + pd.to_timedelta(MONTHS.days_in_month / 2, unit="D"),
    "the middle of each quarter": dates("QS") + pd.Timedelta("45D"),
    "days in UTC, spring": in_utc("D", "2021-02-01", "America/New_York"),
    "days in UTC that change date, spring": in_utc("D", "2021-02-01", "Europe/London"),
    "days in UTC that change date, autumn": in_utc("D", "2021-09-01", "Europe/London"),
    "weekdays in UTC": in_utc("B", "2021-02-01 16:00", "America/New_York"),
    "weeks in UTC": in_utc("W", "2021-02-01", "Europe/London"),
    "months in UTC": in_utc("MS", "2001-07-01", "Europe/Paris").tz_localize(None),
    "dates in Arrow": dates("D").astype("timestamp[us][pyarrow]"),
}


@pytest.mark.parametrize("name", NEARLY_REGULAR)
def test_labels_near_a_grid_give_the_fit_of_the_plain_array(approval, name):
    index = pd.DatetimeIndex(NEARLY_REGULAR[name].tolist())
    y = approval.set_axis(NEARLY_REGULAR[name][:120]).dropna()
    assert_frame_equal(scores(y), scores(approval))
    fit = missic.fit_ar(y, 1)
    found = fit.impute().index.append(fit.forecast(3).index)
    assert y.index.isin(found).all()
    assert abs(found - index[1:]).max() < (index[1] - index[0]) / 4


def test_row_numbers_that_skip_are_ambiguous(approval):
    with pytest.raises(missic.DataError, match=r"freq=1\..*to_numpy"):
        missic.fit_ar(approval.dropna(), 1)
    assert_frame_equal(scores(approval.dropna(), freq=1), scores(approval))


@pytest.mark.parametrize(("place", "year"), [(0, 2042), (100, 2004), (199, 2025)])
def test_a_mistyped_year_is_named(place, year):
    minutes = pd.date_range("2024-05-01", periods=200, freq="min")
    index = minutes.delete(place).insert(place, minutes[place].replace(year=year))
    with pytest.raises(missic.DataError, match=str(index[place])):
        missic.fit_ar(pd.Series(NOISE, index), 1)


def test_a_mostly_empty_grid_must_be_named():
    y = pd.Series(
        np.r_[NOISE[:100], [np.nan] * 300, NOISE[100:]], pd.date_range("2020", periods=500)
    )
    with pytest.raises(missic.DataError, match="more than half"):
        missic.fit_ar(y.dropna(), 1)
    assert missic.fit_ar(y.dropna(), 1, freq="D").loglik == missic.fit_ar(y, 1).loglik


@pytest.mark.parametrize(
    ("index", "freq", "message"),
    [
        (dates("D"), "ms", "50 million"),
        (dates("D"), "-1D", "positive"),
        (range(123), "D", "number"),
    ],
)
def test_an_impossible_freq_is_refused(approval, index, freq, message):
    with pytest.raises(missic.DataError, match=message):
        missic.fit_ar(approval.set_axis(index[:120]), 1, freq=freq)


def test_a_code_for_gaps_shows_in_the_summary(approval):
    assert missic.fit_ar(approval.fillna(-999), 1).summary().facts["Range"] == "-999 to 87"


def test_a_coefficient_of_exactly_zero_has_no_root():
    fit = missic.fit_ar([1, 0, -1, 0] * 10, 1)
    assert fit.params["ar.L1"] == pytest.approx(0, abs=1e-12)
    assert "AR(1)" in str(fit.summary())


def test_shuffled_or_reversed_dates_are_put_in_order(approval):
    y = approval.set_axis(dates("QS")[:120])
    expected = missic.fit_ar(y, 2).forecast(2)
    for other in (y.sample(frac=1, random_state=1), y[::-1]):
        assert_frame_equal(missic.fit_ar(other, 2).forecast(2), expected, check_freq=False)


def test_freq_overrides_inference(approval):
    y = approval.set_axis(dates("B")[:120])
    assert (missic.fit_ar(y, 1).n, missic.fit_ar(y, 1, freq="D").n) == (119, 165)
    with pytest.raises(ValueError, match="not on the grid"):
        missic.fit_ar(y, 1, freq="W")


def shifted(index, place, by):
    return index.delete(place).insert(place, index[place] + by)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (shifted(dates("h"), 50, pd.Timedelta("30min")), "freq="),
        (shifted(dates("MS"), 50, pd.Timedelta("9D")), "freq="),
        (pd.to_datetime(np.random.default_rng(1).uniform(0, 1e6, 123).round(), unit="s"), "freq="),
        (np.cumsum(np.resize([2, 3], 123)), "freq="),
        (shifted(dates("D"), 50, pd.Timedelta("1D")), "repeats 1945-02-21"),
        (np.random.default_rng(1).permutation(123), "not in order"),
        (dates("D").insert(4, pd.NaT), "no label at position 4"),
        (dates("D").strftime("%d/%m/%Y"), "pd.to_datetime"),
        (pd.MultiIndex.from_product([range(31), range(4)]), "to_numpy"),
        (shifted(dates("s"), 119, pd.Timedelta("3650D")), "1954-12-30 00:01:59"),
    ],
)
def test_an_ambiguous_index_is_refused(approval, index, message):
    with pytest.raises(ValueError, match=message):
        missic.select_ar(approval.set_axis(index[:120]))


def test_gaps_at_the_ends_are_imputed_and_forecasts_follow_them(approval):
    fit = missic.fit_ar(np.r_[[np.nan] * 100, approval, [np.nan] * 100], 1)
    expected = missic.fit_ar(approval, 1).forecast(102)
    assert len(fit.impute()) == 320
    assert list(fit.forecast(2).index) == [320, 321]
    assert_allclose(pd.concat([fit.impute()[220:], fit.forecast(2)]), expected)


@pytest.mark.parametrize(
    ("unit", "shift"), [(1e9, 0), (1e-9, 0), (-1e100, 0), (1e-100, 0), (1, 1e9)]
)
def test_the_unit_changes_nothing(approval, unit, shift):
    plain, scaled = missic.select_ar(approval), missic.select_ar(approval * unit + shift)
    assert_allclose(scaled.fits[3].params[1:4], plain.fits[3].params[1:4], atol=1e-6)
    units = [abs(unit), 1, 1, 1, unit**2]
    assert_allclose(scaled.fits[3].bse, plain.fits[3].bse * units, rtol=1e-4)
    assert_allclose(scaled.criteria().diff()[1:], plain.criteria().diff()[1:], atol=1e-3)


def test_every_second_value_missing():
    y = missic.simulate_ar([0.8], 2001, seed=1)
    y[1::2] = np.nan
    with pytest.warns(missic.FitWarning, match="signs of odd lags are not identified"):
        best = missic.select_ar(y).best
    assert abs(best.params["ar.L1"]) == pytest.approx(0.8, abs=0.03)


NOISE = np.random.default_rng(1).normal(size=200)


@pytest.mark.parametrize("share", [0, 0.2])
@pytest.mark.parametrize(
    "y",
    [
        *(np.resize([1, 6], 200) + size * NOISE for size in (1e-2, 1e-4, 1e-6, 1e-9, 0)),
        *(np.arange(200) + size * NOISE for size in (1, 1e-3, 0)),
        NOISE.cumsum(),
        NOISE.cumsum().cumsum(),
        np.sin(np.arange(200) / 3),
    ],
)
def test_a_series_near_the_unit_circle_gets_a_stationary_fit_and_a_warning(y, share):
    with warnings.catch_warnings(record=True, action="always") as caught:
        selection = missic.select_ar(missic.drop_share(y, share, seed=1), trend=False, difference=0)
    assert any("near the unit circle" in str(warning.message) for warning in caught)
    assert selection.best.order > 0
    assert np.abs(selection.best.roots).min() > 1 - 1e-7
    assert np.isfinite(selection.best.forecast(3)).all(axis=None)


def test_a_short_series_adapts_the_default_and_refuses_too_high_an_order():
    assert list(missic.select_ar(NOISE[:12]).fits) == [0, 1, 2]
    with pytest.raises(ValueError, match="largest order that fits is 5"):
        missic.select_ar(NOISE[:12], max_order=10)
    with pytest.raises(ValueError, match="largest order that fits is 99"):
        missic.select_ar(NOISE, max_order=10**12)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([], "empty"),
        ([None, np.nan], "all missing"),
        ([5, 5, np.nan, 5, 5], "no variation"),
        (np.ones((1, 1)), "no variation"),
        ([1, 2, np.inf], "inf at position 2"),
        ([1, "3,5", 2], "'3,5' at position 1"),
        (pd.Series([1, 2, "n/a"], [1990, 1991, 1992]), r"'n/a' at position 2 \(index 1992\)"),
        (np.ones((5, 2)), "one dimension"),
        (pd.DataFrame({"a": [1], "b": [2]}), "'a', 'b'"),
        ([1j, 2, 3], "real numbers"),
        (pd.Series(dates("D")), "real numbers"),
        ("data.csv", "not str"),
        ([1e200, 2e200, 0], "Change its unit"),
    ],
)
def test_bad_values_are_refused(y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        missic.select_ar(y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_order": -1}, "at least 0"),
        ({"max_order": 2.5}, "whole number"),
        ({"orders": []}, "empty"),
        ({"orders": 3}, "list of orders"),
        ({"orders": [1], "max_order": 2}, "not both"),
        ({"method": "newton"}, "'accelerated', 'em'"),
        ({"max_iter": 0}, "positive integer"),
    ],
)
def test_bad_options_are_refused(approval, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        missic.select_ar(approval, **options)


def test_a_narrow_integer_index_does_not_overflow(approval):
    index = pd.Index(np.arange(-120, 120, 2), dtype="int8", name="t")
    assert_frame_equal(scores(approval.set_axis(index).dropna()), scores(approval))


def test_months_as_rounded_decimal_years(approval):
    y = approval.set_axis((1990 + np.arange(120) / 12).round(2)).dropna()
    assert_frame_equal(scores(y, freq=1 / 12), scores(approval))


def test_a_forecast_crosses_a_time_that_the_clocks_skip(approval):
    index = pd.date_range(end="2024-03-29 02:30", periods=120, tz="Europe/Paris")
    ahead = missic.fit_ar(approval.set_axis(index), 1).forecast(3)
    assert ahead.index.day.tolist() == [30, 31, 1]


def test_a_number_is_not_taken_for_a_yes_to_the_mean(approval):
    with pytest.raises(TypeError, match="True or False"):
        missic.fit_ar(approval, 1, mean=56)
