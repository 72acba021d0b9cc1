"""Repeating an experiment in parallel, with the same result for any number of workers."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

from .core.criteria import Criteria, as_criteria
from .core.selection import Selection
from .errors import DataError, FitWarning
from .inputs.values import read_count

type Experiment[Result] = Callable[[np.random.Generator], Result]
MOST_BATCHES = 50


def replicate[Result](
    experiment: Experiment[Result],
    replications: int,
    *,
    seed: int | Sequence[int] | None = None,
    n_jobs: int | None = -1,
    progress: bool = True,
) -> list[Result]:
    """Call ``experiment(rng)`` many times, each with its own random stream, and list the results.

    A `FitWarning` inside an experiment is not shown, so return ``converged`` if it matters.

    Parameters
    ----------
    experiment : callable
        Takes a NumPy Generator, and draws all its randomness from it.
    replications : int
    seed : int or sequence of int, optional
        Replication i gets the same stream whatever the number of workers or of replications.
    n_jobs : int
        Workers, as in joblib; -1 uses every core. Inside ``joblib.parallel_config("dask")`` the
        work goes to the Dask cluster.
    progress : bool
        Whether to show a progress bar on standard error.

    Examples
    --------
    >>> import missic
    >>> def draw(rng):
    ...     return rng.random()
    >>> options = {"seed": 1, "n_jobs": 1, "progress": False}
    >>> few = missic.replicate(draw, 2, **options)
    >>> few == missic.replicate(draw, 5, **options)[:2]
    True
    """
    count = read_count(replications, "replications", 1)
    if isinstance(seed, np.random.Generator):
        raise TypeError("seed must be a whole number or a list of them: each run gets its own rng.")
    entropy, size = np.random.SeedSequence(seed).entropy, math.ceil(count / MOST_BATCHES)
    batches = (range(count)[first : first + size] for first in range(0, count, size))
    tasks = (delayed(_run_batch)(experiment, entropy, numbers) for numbers in batches)
    results: list[Result] = []
    # Threads share the warning filters, so only this outer block can be trusted to restore them.
    muted = warnings.catch_warnings(action="ignore", category=FitWarning)
    with muted, tqdm(total=count, disable=not progress, leave=False) as bar:
        for batch in Parallel(n_jobs=n_jobs, return_as="generator")(tasks):
            results += batch
            bar.update(len(batch))
    return results


def _run_batch[Result](
    experiment: Experiment[Result], entropy: Any, numbers: range
) -> list[Result]:
    streams = (np.random.SeedSequence(entropy, spawn_key=(number,)) for number in numbers)
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        return [experiment(np.random.default_rng(stream)) for stream in streams]


def standard_error(share: Any, replications: Any) -> Any:
    """Give the Monte Carlo standard error of a share, or of each of an array of them."""
    # At 0% or 100% the usual formula claims certainty, so it is taken one sample further in.
    margin = np.minimum(1 / replications, 0.5)
    inner = np.clip(share, margin, 1 - margin)
    return np.sqrt(inner * (1 - inner) / replications)


class _Outcome(NamedTuple):
    labels: list[Any]
    choices: dict[str, Any]
    unranked: dict[str, int]


def _score(
    experiment: Experiment[Selection[Any]], criteria: Criteria | None, rng: np.random.Generator
) -> _Outcome | DataError:
    try:
        selection = experiment(rng)
    except DataError as refusal:
        return refusal
    if not isinstance(selection, Selection):
        raise TypeError(f"The experiment must return a selection, not {type(selection).__name__}.")
    return _Outcome(list(selection.fits), selection.choices(criteria), selection.unranked(criteria))


def monte_carlo(
    experiment: Experiment[Selection[Any]],
    replications: int,
    *,
    criteria: Criteria | None = None,
    seed: int | Sequence[int] | None = None,
    n_jobs: int | None = -1,
    progress: bool = True,
) -> pd.DataFrame:
    """Count how often each criterion picks each candidate. All criteria share one set of fits.

    Parameters
    ----------
    experiment : callable
        Takes a NumPy Generator, draws a sample, and returns a selection.
    replications : int
    criteria : list of str or Criterion, optional
        The default is all that apply. Those without a trace cost least.
    seed, n_jobs, progress
        As for :func:`replicate`.

    Returns
    -------
    DataFrame
        A row for each ``criterion`` and ``choice``, with its ``count``, its ``frequency`` out of
        all ``replications``, and the Monte Carlo standard error ``se``. For that criterion,
        ``failed_fits`` counts the candidates that could not be ranked, and ``failed_samples`` the
        samples that were refused or gave no choice.

    Examples
    --------
    >>> import missic
    >>> def experiment(rng):
    ...     y = missic.drop_share(missic.simulate_ar([0.7], 300, seed=rng), 0.2, seed=rng)
    ...     return missic.select_ar(y, max_order=2)
    >>> study = missic.monte_carlo(experiment, 50, criteria=["bic"], seed=1, n_jobs=1)
    >>> int(study.loc[study.frequency.idxmax(), "choice"])
    1
    """
    task = partial(_score, experiment, None if criteria is None else as_criteria(criteria))
    results = replicate(task, replications, seed=seed, n_jobs=n_jobs, progress=progress)
    outcomes = [result for result in results if isinstance(result, _Outcome)]
    if not outcomes:
        raise DataError(f"Every sample was refused. The first reason: {results[0]}")
    labels = list(dict.fromkeys(label for outcome in outcomes for label in outcome.labels))
    rows = []
    for name in outcomes[0].choices:
        counts = Counter(outcome.choices.get(name) for outcome in outcomes)
        failures = {
            "replications": replications,
            "failed_fits": sum(outcome.unranked.get(name, 0) for outcome in outcomes),
            "failed_samples": replications - len(outcomes) + counts[None],
        }
        for label in labels:
            share = counts[label] / replications
            error = float(standard_error(share, replications))
            tally = {"count": counts[label], "frequency": share, "se": error}
            rows.append({"criterion": name, "choice": label} | tally | failures)
    return pd.DataFrame(rows)
