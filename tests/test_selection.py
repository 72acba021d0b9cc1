import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import missic

FULL = "Ozone ~ Solar.R + Wind + Temp"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_table_is_ranked_and_weighted(approval):
    selection = missic.select_ar(approval, max_order=4)
    table = selection.table
    assert list(table) == ["n_params", "loglik", "bic", "delta", "weight", "converged"]
    assert list(table.index) == [1, 2, 3, 4, 0]
    odds = np.exp(-(table["bic"] - table["bic"].min()) / 2)
    assert_allclose(table["weight"], odds / odds.sum())
    assert selection.term_weights["ar.L3"] == pytest.approx(table["weight"][[3, 4]].sum())
    assert (selection.rank_by("aic").best.order, selection.best.order) == (3, 1)


def test_ranking_by_bic_takes_no_derivative(approval, monkeypatch):
    monkeypatch.setattr("missic.ar.model.ARModel.find_information", None)
    assert missic.select_ar(approval).table["converged"].all()


def mixture(parts, weights):
    mean = sum(weights[label] * part["mean"] for label, part in parts.items())
    spread = [
        weights[k] * (part["se"] ** 2 + (part["mean"] - mean) ** 2) for k, part in parts.items()
    ]
    return np.c_[mean, np.sqrt(sum(spread))]


def test_averages_are_mixtures(approval, air):
    series = missic.select_ar(approval, max_order=4, criterion="aic", difference=0)
    table = missic.select_regression(FULL, air, criterion="aic")
    for selection, method, arguments in [
        (series, "forecast", [5]),
        (series, "impute", []),
        (table, "predict", [air]),
    ]:
        parts = {label: getattr(fit, method)(*arguments) for label, fit in selection.fits.items()}
        averaged = getattr(selection, method)(*arguments)[["mean", "se"]]
        assert_allclose(averaged, mixture(parts, selection.weights), atol=1e-5)
    with_solar = table.weights[table.weights.index.str.contains("Solar")].sum()
    assert table.term_weights["Solar.R"] == pytest.approx(with_solar)


def test_an_unconverged_fit_cannot_win(approval, air):
    with pytest.warns(missic.FitWarning, match="order 1, 2, because it did not converge"):
        selection = missic.select_ar(approval, max_order=2, max_iter=2)
    assert selection.table["converged"].to_dict() == {0: True, 1: False, 2: False}
    assert selection.weights.tolist() == [1, 0, 0]
    with pytest.warns(missic.FitWarning, match="did not converge"):
        selection = missic.select_regression(FULL, air, covariates="linear", max_iter=2)
    assert not selection.table["converged"].any()
    assert "none can be ranked" in str(selection)
    with pytest.raises(ValueError, match="No candidate can be ranked"):
        _ = selection.best
    with pytest.warns(missic.FitWarning, match="did not converge") as caught:
        assert not missic.fit_ar(approval, 2, max_iter=2).converged
    assert caught[0].filename == __file__


def test_summaries_give_the_data_the_gaps_and_the_assumption(approval, air):
    text = str(missic.fit_ar(approval, 1).summary())
    for part in [
        "114 values observed",
        "5 of 119",
        "1 more at the ends",
        "Missing information",
        "(MAR)",
    ]:
        assert part in text
    text = missic.fit_regression(FULL, air)._repr_html_()
    for part in ["153 rows, 111 complete", "Solar.R 7 (4.6%)", "Missing information", "(MAR)"]:
        assert part in text


def test_users_text_stays_text(air):
    frame = air.rename(columns={"Wind": "<b>x</b>", "Temp": "$a_b", "Solar.R": "c$^"})
    selection = missic.select_regression("Ozone ~ `<b>x</b>` + `$a_b` + `c$^`", frame)
    assert selection.best.terms == ["<b>x</b>", "$a_b", "c$^"]
    assert missic.fit_regression(selection.best_label, frame).terms == selection.best.terms
    for html in (selection._repr_html_(), selection.best._repr_html_()):
        assert "&lt;b&gt;x&lt;/b&gt;" in html
        assert "<b>x</b>" not in html
    series = missic.fit_ar(frame["c$^"].rename("$x^$"), 1)
    # Drawing raises if Matplotlib reads these names as mathematics.
    for ax in (selection.plot(), missic.plot_gaps(frame), series.plot()):
        ax.figure.canvas.draw()
        assert ax.get_xlabel() and ax.get_ylabel()


def test_plots_draw_the_results(approval, air):
    selection = missic.select_ar(approval, max_order=4)
    assert_allclose(
        selection.plot(["bic", "aic"]).lines[0].get_ydata(), selection.table["delta"].sort_index()
    )
    imputed = selection.best.plot(steps=3).lines[2].get_ydata()
    assert np.isfinite(imputed).sum() == 6 + 3
    assert_allclose(missic.plot_gaps(air).images[0].get_array(), air.isna().T)
    panels = selection.best.plot_residuals().axes
    assert_allclose(panels[0].lines[0].get_ydata(), selection.best.resid.dropna())
    fit = missic.fit_regression(FULL, air, covariates="linear")
    predicted = fit.predict(air)
    assert_allclose(fit.resid, (air["Ozone"] - predicted["mean"]) / predicted["se"], rtol=0.1)
    assert len(fit.plot_residuals().axes[1].lines[0].get_ydata()) == 116


def test_results_survive_pickling(approval, air):
    approval.index += 1945
    for selection in (
        missic.select_ar(approval),
        missic.select_regression(FULL + " + C(Month)", air),
    ):
        copy = pickle.loads(pickle.dumps(selection))
        assert_frame_equal(copy.criteria(), selection.criteria())
        assert_frame_equal(copy.best.impute(), selection.best.impute())
