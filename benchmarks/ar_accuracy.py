"""Autoregressions under their defaults: errors on real series, false structure and coverage."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import missic
from benchmarks import peers
from benchmarks.measure import Figure
from benchmarks.real_series import SET_ASIDE, TUNING, Case, cases, competition_cases
from benchmarks.samples import SEED

SAMPLES, AHEAD, MISSING = 1_000, 10, 0.2
MODELS = {
    "white noise": [],
    "root 0.5": [0.5],
    "root 0.8": [0.8],
    "root -0.8": [-0.8],
    "double root 0.7": [1.4, -0.49],
    "double root 0.8": [1.6, -0.64],
    "a yearly cycle of modulus 0.8": [1.386, -0.64],
    "root 0.9": [0.9],
    "root -0.9": [-0.9],
    "double root 0.9": [1.8, -0.81],
    "a slow cycle of modulus 0.95": [1.8, -0.9],
}
_repeat = partial(missic.replicate, seed=SEED, progress=False)


def _errors(case: Case, peer: peers.AutoArima) -> dict[str, float]:
    started = time.process_time()
    selection = missic.select_ar(case.seen)
    seconds = time.process_time() - started
    forecasts, fills = {"R": peer.forecast}, {"smoother": peer.smoothed}
    fills["na.interp"] = peer.interpolated
    alone = missic.select_ar(case.seen, **selection.best.structure)
    for suffix, model in {"": selection, " alone": alone}.items():
        forecasts["forecast" + suffix] = model.forecast(len(case.future))["mean"].to_numpy()
        fills["impute" + suffix] = model.impute()["mean"].to_numpy()
    errors = {name: found - case.future for name, found in forecasts.items()}
    errors |= {name: (found - case.past)[np.isnan(case.seen)] for name, found in fills.items()}
    squares = {name: float(np.nanmean(np.square(error))) for name, error in errors.items()}
    ahead = selection.forecast(len(case.future)).assign(truth=case.future).dropna()
    hits = ahead["truth"].between(ahead["lower"], ahead["upper"])
    counts = {"covered": hits.sum(), "steps": len(hits)}
    return squares | counts | {"seconds": seconds, "R seconds": peer.seconds}


def _totals(every: list[Case]) -> pd.DataFrame:
    """Sum each series' mean squared errors and times over its origins."""
    runs = peers.auto_arima([(case.period, len(case.future), case.seen) for case in every])
    missic.select_ar(every[0].seen)
    table = pd.DataFrame(map(_errors, every, runs, strict=True), [case.name for case in every])
    return table.groupby(level=0).sum()


def against_auto_arima() -> Iterator[Figure]:
    """Root mean squared errors on real series with 15% hidden, as geometric means of ratios."""
    listed = {"set aside": cases(SET_ASIDE), "from competitions": competition_cases()}
    groups = {name: _totals([*each]) for name, each in (listed | {"tuning": cases(TUNING)}).items()}
    for group, totals in groups.items():
        totals["the better of the two"] = totals[["smoother", "na.interp"]].min(axis=1)
        ratios = {"forecast over auto.arima's": totals["forecast"] / totals["R"]}
        for rival in ("smoother", "na.interp", "the better of the two"):
            ratios[f"imputation over {rival}"] = totals["impute"] / totals[rival]
        ratios["forecast over the orders' alone"] = totals["forecast"] / totals["forecast alone"]
        ratios["imputation over the orders' alone"] = totals["impute"] / totals["impute alone"]
        for name, ratio in ratios.items():
            logs: Any = np.log(ratio) / 2
            mean = float(np.exp(logs.mean()))
            yield Figure(f"{len(totals)} {group}: {name}", mean, f"× ± {mean * logs.sem():.2f}")
        rates: Any = 100 * totals["covered"] / totals["steps"]
        label = f"{len(totals)} {group}: coverage of 95% forecast intervals"
        yield Figure(label, rates.mean(), f"% ± {rates.sem():.1f}")
    times = pd.concat(groups).sum()
    speed = times["R seconds"] / times["seconds"]
    yield Figure("all series: auto.arima's time over the search's", speed, "×")


def _forecast_errors(coefficients: list[float], n: int, rng: np.random.Generator) -> list[float]:
    values = missic.simulate_ar(coefficients, n + AHEAD, seed=rng)
    default = missic.select_ar(y := missic.drop_share(values[:n], MISSING, seed=rng))
    models = [default, missic.select_ar(y, **default.best.structure)]
    return [np.square(each.forecast(AHEAD)["mean"] - values[n:]).mean() for each in models]


def price_of_the_rival() -> Iterator[Figure]:
    """The default's forecast error over the orders' alone, on true autoregressions."""
    names = ["white noise", "root 0.8", "root -0.9", "double root 0.7", "double root 0.9"]
    names += ["a yearly cycle of modulus 0.8", "a slow cycle of modulus 0.95"]
    for model, n in product(names, [50, 200]):
        errors = np.array(_repeat(partial(_forecast_errors, MODELS[model], n), SAMPLES))
        ratio = np.sqrt(np.divide(*errors.mean(axis=0)))
        error = ratio * np.std(errors / errors.mean(axis=0) @ [0.5, -0.5]) / SAMPLES**0.5
        yield Figure(f"{model}, n = {n:,}", ratio, f"× ± {error:.3f}")


def _has_structure(coefficients: list[float], n: int, rng: np.random.Generator) -> bool:
    values = missic.drop_share(missic.simulate_ar(coefficients, n, seed=rng), MISSING, seed=rng)
    y = pd.Series(values, pd.period_range("1900", periods=n, freq="M"))
    return any(missic.select_ar(y, 0).best.structure.values())


def _is_differenced(n: int, rng: np.random.Generator) -> bool:
    y = missic.drop_share(rng.normal(size=n).cumsum(), MISSING, seed=rng)
    return bool(missic.select_ar(y, 0).best.structure["difference"])


def false_structure() -> Iterator[Figure]:
    """How often a monthly stationary series gets a trend, season or difference: 1,000 samples."""
    for n in (100, 400):
        for name, coefficients in MODELS.items():
            if "0.9" not in name:
                found = _repeat(partial(_has_structure, coefficients, n), SAMPLES)
                yield Figure(f"{name}, n = {n}", 100 * float(np.mean(found)), "%")
        found = _repeat(partial(_is_differenced, n), SAMPLES)
        yield Figure(f"a random walk is differenced, n = {n}", 100 * float(np.mean(found)), "%")


def _covered(coefficients: list[float], n: int, rng: np.random.Generator) -> dict[str, float]:
    values = missic.simulate_ar(coefficients, n + AHEAD, mean=10, seed=rng)
    y = missic.drop_share(values[:n], MISSING, seed=rng)

    def holds(truth: np.ndarray, *tables: pd.DataFrame) -> np.ndarray:
        lower, upper = np.vstack([table.to_numpy()[:, -2:] for table in tables]).T
        return np.asarray((lower <= truth) & (truth <= upper))

    fit = missic.fit_ar(y, len(coefficients))
    hits = holds(np.r_[10, coefficients, 1], fit.conf_int())
    result = {f"parameters/{place}": hit for place, hit in enumerate(hits)}
    models: dict[str, Any] = {"true order": fit, "select_ar": missic.select_ar(y)}
    for name, model in models.items():
        hits = holds(values, model.impute(), model.forecast(AHEAD))
        shares = [hits[:n][np.isnan(y)].mean(), *hits[n:]]
        result |= {f"values, {name}/{place}": share for place, share in enumerate(shares)}
    return result


def ar_coverage() -> Iterator[Figure]:
    """The lowest and highest coverage of 95% intervals in 1,000 samples.

    The values are the gaps together, and each of ten steps ahead.
    """
    names = ["root 0.5", "root 0.9", "root -0.9", "double root 0.7", "double root 0.9"]
    for name, n in [*((name, 50) for name in names), ("root 0.9", 100), ("double root 0.9", 100)]:
        rates = 100 * pd.DataFrame(_repeat(partial(_covered, MODELS[name], n), SAMPLES)).mean()
        for kind, group in rates.groupby(lambda label: label.partition("/")[0]):
            yield Figure(f"{name}, n = {n}: {kind}, lowest", group.min(), "%")
            yield Figure(f"{name}, n = {n}: {kind}, highest", group.max(), "%")
