import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from statsmodels.formula.api import ols

import missic


def test_a_category_of_numbers_stays_a_category(air):
    fit = missic.fit_regression("Temp ~ Month", air.astype({"Month": "category"}))
    means = air.groupby("Month")["Temp"].mean()
    assert_allclose(fit.predict({"Month": [9, 5, 7.0]})["mean"], means[[9, 5, 7]])


def test_a_category_of_booleans_stays_a_category(air):
    fit = missic.fit_regression("Temp ~ calm", air.assign(calm=pd.Categorical(air["Wind"] < 9)))
    assert_allclose(fit.predict({"calm": True})["mean"], air["Temp"][air["Wind"] < 9].mean())


def test_a_number_stays_a_number(air):
    fit = missic.fit_regression("Ozone ~ Wind", air)
    expected = fit.predict({"Wind": [2.0, 5.0]})
    assert_frame_equal(fit.predict({"Wind": pd.Categorical([2.0, 5.0])}), expected)
    assert_frame_equal(fit.predict({"Wind": [2.0, 5.0]}), expected)


@pytest.mark.parametrize("form", [dict, pd.Series, lambda row: [row]])
def test_one_row_in_any_form(air, form):
    fit, row = missic.fit_regression("Ozone ~ Solar.R + Wind", air), {"Solar.R": None, "Wind": 7}
    assert_frame_equal(fit.predict(form(row)), fit.predict(pd.DataFrame([row])))


@pytest.mark.parametrize(
    "term",
    ["I(Wind - Wind.mean())", "I(Wind / Wind.max())", "I(Wind.rank())", "C(pd.cut(Wind, 3))"],
)
def test_a_term_that_depends_on_its_whole_column_cannot_be_predicted(air, term):
    fit = missic.fit_regression(f"Temp ~ {term}", air)
    with pytest.raises(missic.DataError, match=r"whole column|level not seen"):
        fit.predict({"Wind": [3.0, 29.0]})


@pytest.mark.parametrize("new", [[3.0, 4.0, 5.0, 20.0], [20.0] * 100])
def test_a_cap_from_a_quantile_is_the_fitted_one_or_refused(air, new):
    fit = missic.fit_regression("Temp ~ np.minimum(Wind, Wind.quantile(0.75))", air)
    if len(new) > 4:
        with pytest.raises(missic.DataError, match="depends on its whole column"):
            fit.predict({"Wind": new})
    else:
        capped = np.minimum(new, air["Wind"].quantile(0.75))
        expected = fit.params.iloc[0] + fit.params.iloc[1] * capped
        assert_allclose(fit.predict({"Wind": new})["mean"], expected)


@pytest.mark.parametrize(
    "term",
    ["center(Wind)", "np.log(Wind)", "C(Wind > 9)", "C(np.floor(Wind / 8))", "bs(Wind, df=4)"],
)
def test_other_terms_predict_as_least_squares_does(air, term):
    new, formula = pd.DataFrame({"Wind": np.array([3.0, 12.0])}), f"Temp ~ {term}"
    found = missic.fit_regression(formula, air).predict(new)["mean"]
    assert_allclose(found, ols(formula, air).fit().predict(new))


def test_an_unseen_level_matters_only_where_it_is_needed(air):
    selection = missic.select_regression(["Ozone ~ Wind", "Ozone ~ Wind + C(Month)"], air)
    small, large = selection.fits.values()
    new = {"Wind": 7, "Month": 12}
    assert_frame_equal(small.predict(new), small.predict({"Wind": 7}))
    for fit, row in [(large, new), (small, new | {"Wind": None})]:
        with pytest.raises(missic.DataError, match="not seen in the fit"):
            fit.predict(row)


def test_a_selection_survives_pickling(air):
    selection = missic.select_regression("np.log(Ozone) ~ np.sqrt(Wind) + C(Month)", air)
    assert_frame_equal(pickle.loads(pickle.dumps(selection)).predict(air), selection.predict(air))


def test_a_fit_is_pickled_with_the_modules_and_functions_that_it_calls(air):
    def halve(x):
        return x / 2

    fit = missic.fit_regression("Temp ~ halve(Wind) + C(pd.cut(Day, [0, 15, 31]))", air)
    assert_frame_equal(pickle.loads(pickle.dumps(fit)).predict(air), fit.predict(air))


def test_a_fault_is_placed_among_the_new_rows(air):
    fit = missic.fit_regression("Temp ~ np.log(Wind)", air)
    with pytest.raises(missic.DataError, match=r"-1\.0 at position 1\. "):
        fit.predict({"Wind": [2.0, -1.0]})
