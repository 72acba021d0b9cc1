"""One flexible law for the whole row, from which the gaps are drawn.

It is a mixture. Within a class, each category is a logistic regression on the categories before
it, and each number is a linear regression on the categories and on the numbers before it. The
data decide, number by number, how far the classes' regressions may differ.
"""

from collections.abc import Sequence
from functools import partial
from itertools import cycle

import numpy as np
from numpy.random import Generator

from ...arrays import Array, Mask
from .member_kernels import draw_member
from .row_kernels import Member, draw_rows
from .support import Support
from .threads import in_threads

MOST_CLASSES, ROWS_PER_FEATURE = 12, 6
# Once a chain has classes, it takes some steps to settle, and then keeps a member from each.
CHAINS, STEPS, KEPT = 10, 12, 5
# For a row that lacks several categories.
SWEEPS = 4


def default_draws(rows: int) -> int:
    """How many completions to average: more where they are cheap."""
    return 20 * int(np.clip(10_000 // rows, 1, 5))


def last_of[Step](steps: list[Step], count: int) -> list[Step]:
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
        self.supports = list(map(Support, values.T, levels, strict=True))
        counts = np.array([support.levels for support in self.supports])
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
            tables[:, places[lost], j] = self.supports[j].decode(drawn[:, lost, place])
        return tables

    def step(self, table: Array, member: Member, rng: Generator) -> Member:
        """Draw the member that follows one, given a completed table."""
        rows, gaps = self._lay_out(self._encode(table), rng)
        classes = draw_rows(rows, gaps, self._starts, member, 1, rng)[0]
        return draw_member(rows, classes, self._starts, member.odds.copy(), rng)

    def density(self, tables: Array, targets: list[int], member: Member, rng: Generator) -> Array:
        """Give the log density of each row's ``targets``, given its other known values.

        The first target is the response. Any others are numbers, and count by their scores.
        """
        rows, gaps = self._lay_out(self._encode(np.concatenate(tables)), rng)
        joint = draw_rows(rows, gaps, self._starts, member, 1, rng)[1]
        gaps[:, self._columns.argsort()[targets]] = True
        rest = draw_rows(rows, gaps, self._starts, member, 1, rng)[1]
        logs = (joint - rest).reshape(tables.shape[:2]) - len(targets[1:]) * np.log(2 * np.pi) / 2
        return np.asarray(logs + self.supports[-1].log_stretch(tables[..., -1]))

    def _encode(self, values: Array) -> Array:
        return np.column_stack([self.supports[j].encode(values[:, j]) for j in self._columns])

    def _lay_out(self, encoded: Array, rng: Generator) -> tuple[Array, Mask]:
        """Give the kernels' rows, with a random one of its column's values in each gap."""
        rows, gaps, places = encoded.copy(), np.isnan(encoded), rng.random(encoded.shape)
        for j, column, lost, place in zip(self._columns, rows.T, gaps.T, places.T, strict=True):
            seen = self.supports[j].encoded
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
        member = draw_member(rows, classes, starts, odds, rng)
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
            members.append(member := draw_member(rows[used], classes, starts, odds.copy(), rng))
        return last_of(members, KEPT)
