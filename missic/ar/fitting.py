"""Autoregressions with gaps, by the exact Gaussian likelihood."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..core.criteria import CRITERIA, Criterion, as_criterion
from ..core.model import Params, as_vector
from ..core.optimise import maximise
from ..core.run import MAX_ITER, TOLERANCE, Options
from ..errors import DataError, warn
from ..inputs.series import read_series
from ..inputs.values import read_count
from .design import Design, read_exog
from .layout import Layout
from .model import ARModel
from .results import ARFit, ARSelection
from .starts import climb_orders, count_restarts, longest_block_start
from .structure import Wishes, choose_design

HIGHEST_ORDER = 400
MOST_BAND_CELLS = 10**9
# In simulation, extra starts did not let an order win by BIC from this far behind.
MARGIN = 10


def fit_ar(
    y: Any,
    order: int,
    *,
    mean: bool = True,
    exog: Any = None,
    trend: bool = False,
    seasonal: bool | int = False,
    period: float | None = None,
    difference: int = 0,
    freq: Any = None,
    start: Params | None = None,
    method: str = "accelerated",
    max_iter: int = MAX_ITER,
    tol: float = TOLERANCE,
) -> ARFit:
    """Fit a Gaussian autoregression to a series with any pattern of gaps, by its exact likelihood.

    The model is a regression on a mean, ``exog``, a trend and a season. Its errors, or their
    differences, follow a stationary autoregression.

    Parameters
    ----------
    y : array_like or Series
        The values, with NaN, None, ``pd.NA`` or a mask in the gaps. Steps that a pandas index
        skips are gaps too.
    order : int
        The number of lags, at most 400. Order p needs 2p + 1 observed values, and one more for
        each term of the regression.
    mean : bool
        Whether to estimate a mean. If not, it is zero. A difference leaves it out either way.
    exog : DataFrame, Series or array_like, optional
        Numeric regressors, with a value at every step, even where ``y`` has a gap. They are
        matched to ``y`` by their index; with none, or the default one, row by row.
    trend : bool
        Whether to fit a straight line in time. With a difference, it is the drift.
    seasonal : bool or int
        Whether to fit a season, or its number of harmonics. True means all of them up to 12, which
        for a period of up to 25 is a free level for each step of the season.
    period : float, optional
        The length of the season in steps. Dates imply a day for hours and minutes, a week for days
        and weekdays, and a year for weeks, months, quarters and decimal years. A season follows
        the local clock.
    difference : {0, 1}
        With 1, the errors' differences are the autoregression, and the likelihood is conditional
        on the first observed value. Results stay on the scale of ``y``.
    freq : str, offset or number, optional
        The step of the index, where it cannot be inferred or should be finer. It is not the
        length of a season.
    start : sequence or mapping, optional
        The only starting point, laid out as ``params``. By default the accelerated method climbs
        through the lower orders, with further starts where gaps are heavy, and plain EM starts
        from the longest run without gaps.
    method : {"accelerated", "em"}
        The accelerated method takes no M-steps: it climbs l by BFGS, with the exact score that
        each E-step gives. ``"em"`` is plain EM, with a numerical M-step.
    max_iter : int
        The most E-steps for one run.
    tol : float
        BFGS stops once the top is predicted to lie within ``100 * tol`` standard errors. Plain EM
        stops once a step moves no standardised parameter by more than ``tol / sqrt(n)``.

    Returns
    -------
    ARFit
        The estimates, with ``impute``, ``forecast``, ``summary`` and plots.

    Examples
    --------
    >>> import missic
    >>> y = missic.drop_share(missic.simulate_ar([1.4, -0.49], 2000, seed=1), 0.2, seed=2)
    >>> fit = missic.fit_ar(y, order=2)
    >>> fit.params[["ar.L1", "ar.L2"]].round(1).tolist()
    [1.4, -0.5]
    >>> list(fit.forecast(3))
    ['mean', 'se', 'lower', 'upper']
    """
    options, order = Options(method, max_iter, tol), read_count(order, "order")
    wishes = {"trend": trend, "seasonal": seasonal, "difference": difference}
    design = _read(y, freq, exog, mean, period, wishes)
    fit = _fit_orders(design, [order], options, start)[order]
    fit.give_warnings()
    return fit


def select_ar(
    y: Any,
    max_order: int | None = None,
    *,
    orders: Iterable[int] | None = None,
    mean: bool = True,
    exog: Any = None,
    trend: bool | str = "auto",
    seasonal: bool | int | str = "auto",
    period: float | None = None,
    difference: int | str = "auto",
    criterion: str | Criterion = "bic",
    freq: Any = None,
    method: str = "accelerated",
    max_iter: int = MAX_ITER,
    tol: float = TOLERANCE,
) -> ARSelection:
    """Choose the structure of a series with gaps, then the order of its autoregression.

    The model is a regression on a mean, ``exog``, a trend and a season. Its errors, or their
    differences, follow a stationary autoregression. Whatever is ``"auto"`` is decided first, and
    is kept only on clear evidence from at least 20 values. Then every order is scored on the same
    values. For a stationary autoregression, pass ``trend=False, seasonal=False, difference=0``.

    Where gaps are heavy, the likelihood can have several maxima, and each order is climbed from
    extra starts. A search by BIC with anything on ``"auto"`` spares them for orders far behind,
    until another criterion is asked for.

    Parameters
    ----------
    y : array_like or Series
        The values, with NaN, None, ``pd.NA`` or a mask in the gaps. Steps that a pandas index
        skips are gaps too.
    max_order : int, optional
        Try orders 0 to this. The default is 10, or a fifth of the observed values if that is less.
    orders : iterable of int, optional
        Try these orders instead.
    mean : bool
        Whether to estimate a mean. If not, it is zero, and each ``"auto"`` means no.
    exog : DataFrame, Series or array_like, optional
        Numeric regressors, with a value at every step, even where ``y`` has a gap. They are
        matched to ``y`` by their index; with none, or the default one, row by row.
    trend : {"auto", True, False}
        Whether to fit a straight line in time. With a difference, it is the drift.
    seasonal : "auto", bool or int
        Whether to fit a season, or its number of harmonics. True means all of them up to 12.
        ``"auto"`` needs two full seasons, and chooses the number too.
    period : float, optional
        The length of the season in steps. Dates imply a day for hours and minutes, a week for days
        and weekdays, and a year for weeks, months, quarters and decimal years. A season follows
        the local clock. ``seasonal="auto"`` also tries a week for hours and a year for days, and
        keeps the stronger season. With no dates and no period, it tries none.
    difference : {"auto", 0, 1}
        Whether to difference the errors once. Results stay on the scale of ``y``. Under "auto",
        the selection's forecasts and imputations also weigh a model that drifts, whatever the
        orders and the other arguments: see :class:`ARSelection`.
    criterion : str or Criterion
        What ranks the orders: a name in `CRITERIA`, or a `Criterion`.
    freq : str, offset or number, optional
        The step of the index, where it cannot be inferred or should be finer. It is not the
        length of a season.
    method : {"accelerated", "em"}
        The accelerated method takes no M-steps: it climbs l by BFGS, with the exact score that
        each E-step gives. ``"em"`` is plain EM, with a numerical M-step.
    max_iter : int
        The most E-steps for one run.
    tol : float
        BFGS stops once the top is predicted to lie within ``100 * tol`` standard errors. Plain EM
        stops once a step moves no standardised parameter by more than ``tol / sqrt(n)``.

    Returns
    -------
    ARSelection
        The ranking. Its summary and ``best.structure`` say what was chosen.

    Examples
    --------
    >>> import numpy as np
    >>> import missic
    >>> y = missic.drop_share(missic.simulate_ar([1.4, -0.49], 2000, seed=1), 0.2, seed=2)
    >>> selection = missic.select_ar(y, max_order=10)
    >>> selection.best.order
    2
    >>> selection.criteria().shape
    (11, 12)
    >>> missic.select_ar(y + 0.05 * np.arange(2000)).best.structure
    {'trend': True, 'seasonal': False, 'period': None, 'difference': 0}
    """
    options, ranked_by = Options(method, max_iter, tol), as_criterion(criterion)
    wishes = {"trend": trend, "seasonal": seasonal, "difference": difference}
    design = _read(y, freq, exog, mean, period, wishes)
    if orders is None:
        if max_order is None:
            spare = (
                int(np.count_nonzero(~np.isnan(design.series.values))) - len(design.terms) + mean
            )
            max_order = max(0, min(10, spare // 5))
        orders = range(read_count(max_order, "max_order") + 1)
    elif max_order is not None:
        raise ValueError("Give max_order or orders, not both.")
    if not np.iterable(orders):
        raise TypeError(f"orders must be a list of orders, not {orders!r}. See also max_order.")
    # A huge range is refused by its ends, without being listed.
    if isinstance(orders, range) and len(orders) > HIGHEST_ORDER + 1:
        orders = [orders[0], orders[-1]]
    wanted = sorted({read_count(order, "Each order") for order in orders})
    if not wanted:
        raise ValueError("orders is empty. Give at least one.")
    is_quick = mean and "auto" in wishes.values() and ranked_by == CRITERIA["bic"]
    may_drift = mean and difference == "auto"
    return _search(design, wanted, options, ranked_by, may_drift, MARGIN if is_quick else np.inf)


def _search(
    design: Design,
    orders: list[int],
    options: Options,
    criterion: Criterion,
    may_drift: bool,
    margin: float,
) -> ARSelection:
    fits = _fit_orders(design, orders, options, margin=margin)
    selection = ARSelection(fits, criterion, largest := fits[orders[-1]])
    selection.may_drift = may_drift and largest.n_obs >= 8 + len(design.terms)
    if margin < np.inf and any(count_restarts(largest.model.layout, orders[-1])):
        settings = design, orders, options, criterion, may_drift
        selection.full_search = partial(_search, *settings, np.inf)
    return selection


def _read(y: Any, freq: Any, exog: Any, mean: bool, period: Any, wishes: Wishes) -> Design:
    if not isinstance(mean, bool | np.bool_):
        raise TypeError(
            f"mean must be True or False, not {mean!r}. To fix the mean at a known value, "
            "subtract it and pass mean=False."
        )
    series = read_series(y, freq)
    rows = y.index if isinstance(y, pd.Series | pd.DataFrame) else series.given
    regressors = {} if exog is None else read_exog(exog, rows, series.labels())
    return choose_design(series, regressors, mean, period, wishes)


def _fit_orders(
    design: Design,
    orders: list[int],
    options: Options,
    start: Params | None = None,
    margin: float = np.inf,
) -> dict[int, ARFit]:
    places = np.flatnonzero(~np.isnan(design.series.values))
    _check_order(orders[-1], len(places), int(places[-1] - places[0]) + 1, len(design.terms))
    spacings = np.diff(places)
    if orders[-1] and spacings.min() > 1 and (stride := int(np.gcd.reduce(spacings))) > 1:
        lost = "the signs of odd lags" if stride % 2 == 0 else "the coefficients"
        warn(f"Values are observed only at multiples of {stride} steps: {lost} are not identified.")
    layout = Layout(design, orders[-1])
    if start is None and options.method == "accelerated":
        climbed = climb_orders(layout, orders[-1], options, margin)
        return {m.order: ARFit(m, run) for m, run in climbed if m.order in orders}
    fits = {}
    for order in orders:
        model = ARModel(layout, order)
        if start is None:
            model.start = longest_block_start(model)
        else:
            model.start = model.to_theta(as_vector(start, model.param_names))
        fits[order] = ARFit(model, maximise(model, options))
    return fits


def _check_order(order: int, n_obs: int, n: int, terms: int) -> None:
    # With fewer values, some deterministic series passes through them all.
    if order > (supported := (n_obs - 1 - terms) // 2):
        most = min(supported, HIGHEST_ORDER)
        advice = f"The largest order that fits is {most}" if most >= 0 else "Use fewer terms"
        raise DataError(
            f"Order {order} needs {2 * order + 1 + terms} observed values and the series has "
            f"{n_obs}. {advice}."
        )
    limit = min(HIGHEST_ORDER, MOST_BAND_CELLS // max(n - n_obs, 1) - 1)
    if order > limit:
        raise DataError(f"Order {order} is too high: with {n - n_obs:,} gaps the limit is {limit}.")
