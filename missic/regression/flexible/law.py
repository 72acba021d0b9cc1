"""One flexible law for the whole row, from which the gaps are drawn.

It is a mixture. Within a class, each category is a logistic regression on the categories before
it, and each number is a linear regression on the categories and on the numbers before it. The
data decide, number by number, how far the classes' regressions may differ.
"""

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from ...arrays import Array, Indices, Mask
from .kernels import Member, add_products, draw_odds, draw_rows, draw_slopes, factorise
from .support import Support
from .threads import in_threads

MOST_CLASSES, ROWS_PER_FEATURE = 12, 6
# Once a chain has classes, it takes some steps to settle, and then keeps a member from each.
CHAINS, STEPS, KEPT = 10, 12, 5
# For a row that lacks several categories.
SWEEPS = 4
# The priors on offer, as imaginary rows that follow the regression of all classes together.
# They run from "each class has its own" to "all share one".
INTERCEPT_ROWS = np.array([0.1, 0.5, 1.0, 1000.0])
SLOPE_ROWS = np.array([0.5, 5.0, 100.0, 1000.0])
# Likewise for the residual variance, with the share of the pooled one that those rows have.
VARIANCE_ROWS, VARIANCE_SHARES = np.reshape([[2.0, 20.0], [0.2, 0.6]], (2, 2, 1, 1, 1))
# Without these, tied values or collinear columns would have no variance left.
RIDGE, VARIANCE_FLOOR = 0.3, 0.002
Step = TypeVar("Step")


def default_draws(rows: int) -> int:
    """How many completions to average: more where they are cheap."""
    return 20 * int(np.clip(10_000 // rows, 1, 5))


def last_of(steps: list[Step], count: int) -> list[Step]:
    """List a chain's last steps, with the two that lie furthest apart first."""
    return [steps[-count], *steps[:-count:-1]]


class Law:
    """Draws of the mixture's parameters, from the last steps of independent Gibbs samplers.

    Parameters
    ----------
    values
        One row a case, with NaN in the gaps. The response comes last. Every column needs a value.
    levels
        For each column, 0 if it is a number, else how many levels its codes stand for.
    seed
        Fixes the result, whatever the order of the rows and the number of threads.
    chains
        How many samplers to run.
    """

    def __init__(self, values: Array, levels: Sequence[int], seed: int = 0, chains: int = CHAINS):
        values = values[np.lexsort(values.T)]
        self._supports = list(map(Support, values.T, levels))
        counts = np.array([support.levels for support in self._supports])
        self._columns = np.argsort(counts == 0, kind="stable")
        self._starts, self._seed = np.cumsum([1, *counts[counts > 0]]), seed
        run = partial(self._run_chain, self._encode(values))
        self.chains = in_threads(run, range(chains), "Fitting the law")

    def stream(self, chain: int, use: int) -> Generator:
        """Give a chain the random numbers for one use."""
        return np.random.default_rng([self._seed, chain, use])

    def draw(self, values: Array, members: list[Member], count: int, rng: Generator) -> Array:
        """Complete any rows ``count`` times, by some members in turn."""
        places = np.flatnonzero(np.isnan(values).any(axis=1))
        # With a stream for each task, later rows change no earlier one's draws.
        first, *streams = rng.spawn(1 + count)
        rows, gaps = self._lay_out(self._encode(values[places]), first)
        drawn, tables = np.empty((count, *rows.shape)), np.tile(values, (count, 1, 1))
        for table, stream, member in zip(drawn, streams, cycle(members)):
            draw_rows(rows, gaps, self._starts, member, SWEEPS, stream)
            table[:] = rows
        drawn[..., : len(self._starts) - 1] -= self._starts[:-1]
        for place, (j, lost) in enumerate(zip(self._columns, gaps.T, strict=True)):
            tables[:, places[lost], j] = self._supports[j].decode(drawn[:, lost, place])
        return tables

    def step(self, table: Array, member: Member, rng: Generator) -> Member:
        """Draw the member that follows one, given a completed table."""
        rows, gaps = self._lay_out(self._encode(table), rng)
        classes = draw_rows(rows, gaps, self._starts, member, 1, rng)[0]
        return _draw_member(rows, classes, self._starts, member.odds.copy(), rng)

    def response_density(self, tables: Array, member: Member, rng: Generator) -> Array:
        """Give the log density of each row's last value, given its other known ones."""
        rows, gaps = self._lay_out(self._encode(np.concatenate(tables)), rng)
        joint = draw_rows(rows, gaps, self._starts, member, 1, rng)[1]
        gaps[:, self._columns.argmax()] = True
        rest = draw_rows(rows, gaps, self._starts, member, 1, rng)[1]
        stretch = self._supports[-1].log_stretch(tables[..., -1])
        return np.asarray((joint - rest).reshape(len(tables), -1) + stretch)

    def _encode(self, values: Array) -> Array:
        return np.column_stack([self._supports[j].encode(values[:, j]) for j in self._columns])

    def _lay_out(self, encoded: Array, rng: Generator) -> tuple[Array, Mask]:
        """Give the kernels' rows, with a random one of its column's values in each gap."""
        rows, gaps, places = encoded.copy(), np.isnan(encoded), rng.random(encoded.shape)
        for j, column, lost, place in zip(self._columns, rows.T, gaps.T, places.T, strict=True):
            seen = self._supports[j].encoded
            column[lost] = seen[(place[lost] * len(seen)).astype(int)]
        rows[:, : len(self._starts) - 1] += self._starts[:-1]
        return rows, gaps

    def _run_chain(self, encoded: Array, chain: int) -> list[Member]:
        rng, starts, members = self.stream(chain, 0), self._starts, []
        rows, gaps = self._lay_out(encoded[rng.permutation(len(encoded))], rng)
        width = rows.shape[1] + starts[-1] - 2 * (len(starts) - 1)
        most = min(len(rows) / (ROWS_PER_FEATURE * width), MOST_CLASSES)
        size = 1 + int(most * rng.uniform(0.5, 1))
        classes, odds = np.zeros(len(rows), np.int64), np.ones((starts[-1] + 1, starts[-1]))
        member = _draw_member(rows, classes, starts, odds, rng)
        fewest = int(np.clip(len(rows) / 2, 500, 2000))
        # One class comes first, for longer if a column is sparse: its guesses are slow to fade.
        for step in range(-int(2.5 / max(1 - gaps.mean(axis=0).max(), 0.04)), STEPS + KEPT):
            # Early steps only find the way, so a long table shows them a growing share of its rows.
            used = slice(max(fewest, int(len(rows) * 0.75 ** (STEPS - step))))
            classes = draw_rows(rows[used], gaps[used], starts, member, 1, rng)[0]
            odds = member.odds
            if step == 0:
                apart = rows[used, None] - rng.choice(rows[used], size, replace=False)
                apart[..., : len(starts) - 1] = apart[..., : len(starts) - 1] != 0
                classes = np.einsum("ikj,ikj->ik", apart, apart).argmin(axis=1)
                odds = odds[np.minimum(np.arange(starts[-1] + size), starts[-1])]
            members.append(member := _draw_member(rows[used], classes, starts, odds.copy(), rng))
        return last_of(members, KEPT)


def _draw_member(
    rows: Array, classes: Indices, starts: Indices, odds: Array, rng: Generator
) -> Member:
    """Draw the parameters, given complete rows and their classes."""
    n, categories, first = len(rows), len(starts) - 1, starts[-1]
    causes = np.vstack([first + classes, rows[:, :categories].T.astype(np.int64)]).copy()
    for j in range(categories):
        draw_odds(causes[: j + 2], starts[j], starts[j + 1], odds, rng)
    features, size = first + rows.shape[1] - categories, len(odds) - first
    sums = np.zeros((features, features, size))
    add_products(rows, classes, categories, sums)
    counts, index = sums[0, 0], np.arange(features)
    # The pooled regressions, drawn with their own uncertainty, are the centre of every prior.
    root = np.linalg.cholesky((sums.sum(axis=2) + RIDGE * np.eye(features)) / n)
    noise = rng.standard_normal(root.shape) * (index < (index * (index >= first))[:, None])
    root += root @ noise / n**0.5
    imagined = np.where(index[:, None], SLOPE_ROWS, INTERCEPT_ROWS)
    roots = (root[:, None] * root @ imagined)[..., None] + sums[:, :, None]
    factorise(roots.reshape(features, features, -1), features)
    # From here on, the axes are the prior on the variance, the feature, the prior, and the class.
    after = roots[index, index] ** 2
    before = (root.diagonal()[:, None] ** 2 * imagined)[..., None]
    occam = np.log(after / before).cumsum(axis=0)[first - 1 : -1]
    squares = (after - before + VARIANCE_FLOOR * counts * before / imagined[..., None])[first:]
    spare = rng.chisquare(np.maximum(n - index[first:] + categories, 2))[:, None, None]
    prior = VARIANCE_ROWS * VARIANCE_SHARES * squares.sum(axis=2, keepdims=True) / spare
    freedom, squares = VARIANCE_ROWS + counts, prior + squares
    evidence = gammaln(freedom / 2) - gammaln(VARIANCE_ROWS / 2)
    evidence = evidence + (VARIANCE_ROWS * np.log(prior) - freedom * np.log(squares) - occam) / 2
    evidence = np.hstack(evidence.sum(axis=3))
    kind, picks = np.divmod((evidence + rng.gumbel(size=evidence.shape)).argmax(1), len(SLOPE_ROWS))
    scales = np.sqrt(rng.chisquare(freedom[kind, 0, 0]) / squares[kind, index[: len(picks)], picks])
    slopes = draw_slopes(roots.reshape(features, features, -1), picks, scales, rng)
    heights = np.log(rng.standard_gamma(counts + 1)) + np.log(scales).sum(axis=0)
    precision = np.einsum("jka,jkb->abk", slopes[..., first:], slopes[..., first:], order="C")
    return Member(heights, slopes.reshape(-1, features).T.copy(), precision, odds)
