"""Giving the formula's own regression a place in the law.

The mixture follows a curve by straight pieces, which blurs it. A second law keeps the mixture's
covariates, and takes the response from the regression on all the candidates' terms. Its sampler
lets each row choose between its last completion and fresh ones from the mixture.
"""

import math

import numpy as np
from tqdm import tqdm

from ...arrays import Array
from ..dependence import independent
from .columns import Cells
from .completions import Completions, SortedRows, interleaved, is_curved
from .families import climb, log_density, on_tables
from .law import CHAINS, last_of
from .threads import in_threads

# Each round draws proposals and updates the mixture. Each of its turns updates the regression.
TURNS, FEWEST_TURNS, MOST_EXTRA_TURNS = 2, 16, 48
# How far the formula's log-likelihood may trail the mixture's, by the noise of their draws.
BENEFIT_OF_DOUBT = 5.0
# Chains share each call to formulaic, as far as memory allows.
_ROWS_PER_GROUP = 200_000


class Resampled(Completions):
    """Completions under the second law, wherever it fits no worse than the mixture."""

    def complete(self, count: int) -> Cells:
        design, each = self.design, math.ceil(count / CHAINS)
        parts = [part for part in design.parts if {*part} & {*design.incomplete}]
        # The mixture already holds straight lines in its own columns.
        if not any(is_curved(part) or design.family == "poisson" for part in parts):
            return super().complete(count)
        table = SortedRows(self.join(self.values, design.values), self.places)
        found: list[Cells] = []
        # The first chain goes alone, and decides.
        size, least = max(_ROWS_PER_GROUP // design.n, 1), -BENEFIT_OF_DOUBT
        groups = np.split(np.arange(CHAINS), range(1, CHAINS, size))
        for group in tqdm(groups, "Completing the table", leave=False, delay=2):
            chains = [_Chain(self, table, number, each) for number in group]
            while np.mean([chain.turns_wanted() for chain in chains]) > chains[0].turns:
                self._run_round(table, chains)
            if not all(np.mean(chain.leads[-4:]) > least for chain in chains):
                return super().complete(count)
            found += [table.cells(np.array(last_of(chain.kept, each))) for chain in chains]
            least = -np.inf
        return interleaved(found, count)

    def _run_round(self, table: SortedRows, chains: list["_Chain"]) -> None:
        proposals = in_threads(_Chain.propose, chains, "Proposing")
        cells, every = table.cells(np.vstack(proposals)), np.ones(len(table.rows), bool)
        matrices = self.matrices(self.rows, self.values, cells, every)
        own = np.split(np.array([*matrices]), len(chains))
        in_threads(lambda k: chains[k].choose(proposals[k], own[k]), range(len(chains)), "Choosing")


class _Chain:
    """A Gibbs sampler under the second law, on the rows in sorted order.

    Attributes
    ----------
    kept : list
        The completed tables of the last ``count`` turns.
    leads : list
        At each turn, the formula's lead over the mixture in the observed responses' log density.
    """

    def __init__(self, source: Completions, table: SortedRows, number: int, count: int) -> None:
        self.design, self.law, self.family = source.design, source.law, source.design.family
        self.member, self.rng = self.law.chains[number][0], self.law.stream(number, 2)
        # Empty rows sort last, and only the first n take part.
        self.rows, self.n = table.rows, np.count_nonzero(source.is_used)
        self.used = table.order[: self.n]
        self.has_response, design = ~np.isnan(self.rows[:, -1]), source.design
        read = {n for term in design.terms for f in term for n in design.variables[f].sources}
        own = [n for n in design.variables[design.response].sources if n not in read][:1]
        self.helpers = [j for name, j in source.places.items() if name not in {*read, *own}]
        # Added to the rows, this makes the two laws' densities comparable. It spreads each count
        # over its unit, and hides the column that would give a computed response away.
        self.veil = np.zeros(self.rows.shape)
        self.veil[: self.n, -1] = (self.rng.random(self.n) - 0.5) * (self.family == "poisson")
        self.veil[:, [source.places[name] for name in own if design.response.is_code]] = np.nan
        self.leads: list[float] = []
        self.count, self.turns = count, 0
        self.kept = [*self.law.draw(self._shown(), [self.member], 1, self.rng)]

    @property
    def is_blind(self) -> bool:
        """Whether this round proposes without the response, which frees rows that the mixture traps."""
        import os

        k = int(os.environ.get("BLIND", 2))
        return self.turns // TURNS % k == 1

    def _shown(self) -> Array:
        rows = np.where(self.has_response[:, None], self.rows + self.veil, self.rows)
        rows[:, -1] += np.nan if self.is_blind else 0
        return rows

    def turns_wanted(self) -> float:
        """Say how long to run. A chain that is catching up from far behind settles slowly."""
        first, last = (self.leads[0], self.leads[-1]) if self.leads else (0, 0)
        behind = np.clip(-first / max(self.n / 10, 100), 0, 1) * (last > first / 2)
        return max(FEWEST_TURNS, 6 + self.count) + MOST_EXTRA_TURNS * float(behind)

    def propose(self) -> Array:
        """Return the last completed table, then fresh ones: more where they are cheap."""
        count = int(np.clip(10_000 // self.n, 3, 25))
        fresh = self.law.draw(self._shown(), [self.member], count, self.rng)
        return np.where(np.isnan(self.rows), [self.kept[-1], *fresh], self.rows)

    def choose(self, tables: Array, matrices: Array) -> None:
        """Let each row pick among the tables, whose design ``matrices`` are given."""
        design, n, matrices = self.design, self.n, matrices[..., self.used]
        centre, unit = design.centre[design.target], design.unit[design.target]
        if design.response.is_code:
            tables[:, :n, -1] = centre + unit * matrices[:, design.target]
        helpers = [self.law.supports[j].regressors(tables[:, :n, j]) for j in self.helpers]
        matrices, shown = np.hstack([matrices, *helpers]), (tables + self.veil)[:, :n]
        # A blind proposal needs no correction for the mixture's law of the response.
        is_weighed = ~(self.has_response[:n] & self.is_blind)
        is_fresh = is_weighed & np.isnan(self.rows[:n]).any(axis=1)
        mixture = np.zeros(shown.shape[:2])
        for rows, some in [(is_weighed & ~is_fresh, shown[:1]), (is_fresh, shown)]:
            mixture[:, rows] = self.law.response_density(some[:, rows], self.member, self.rng)
        mixture += np.log(unit) * (self.family == "gaussian")
        picks = np.zeros(len(self.rows), np.int64)
        for turn in range(TURNS):
            ratios = self._regress(matrices[picks[:n], :, np.arange(n)].T, matrices) - mixture
            picks[:n] = (ratios + self.rng.gumbel(size=ratios.shape)).argmax(axis=0)
            picks[n:] = 1 + turn
            self.kept = [*self.kept, tables[picks, np.arange(len(picks))]][-self.count :]
            if not self.is_blind:
                self.leads.append(ratios[picks[:n], np.arange(n)][self.has_response[:n]].sum())
            self.turns += 1
        table = (self.kept[-1] + np.nan_to_num(self.veil))[:n]
        self.member = self.law.step(table, self.member, self.rng)

    def _regress(self, table: Array, matrices: Array) -> Array:
        """Draw the regression from its posterior on one table, and give its log densities."""
        target, mask = self.design.target, np.zeros((1, len(table)), bool)
        others = np.delete(np.arange(len(table)), [target, *self.design.aliases])
        mask[0, others[independent(table[others])]] = True
        if 2 * mask.sum() + 2 >= self.design.n_obs:
            return np.full(matrices[:, target].shape, -np.inf)
        likelihood = on_tables(self.family, table, target)
        found = climb(likelihood, mask, likelihood.start(mask), 1, 0.1)
        variance = 1.0
        if self.family == "gaussian":
            variance = -2 * found.logliks[0, 0] / self.rng.chisquare(self.n - mask.sum())
        if not (found.has_settled[0] and variance > 0):
            return np.full(matrices[:, target].shape, -np.inf)
        # The symmetric root does not depend on the signs that LAPACK gives the axes.
        sizes, axes = np.linalg.eigh(variance * found.covariance[0])
        noise = (axes * np.sqrt(np.abs(sizes))) @ axes.T @ self.rng.standard_normal(len(table))
        eta = (found.beta[0] + noise * mask[0]) @ matrices
        return log_density(self.family, matrices[:, target], eta, variance)
