"""Giving the formula's own regression a place in the law.

The mixture follows a curve by straight pieces, which blurs it. A second law keeps the mixture's
covariates, and takes the response from the regression on all the candidates' terms. Its sampler
lets each row choose between its last completion and fresh ones from the mixture.

A *helper* is a column that no term reads: an auxiliary, or part of a computed response. Helpers
join the terms in that regression, which suits a cause of the response. In the law's *wide* form,
those that are numbers follow the response instead, each by its own regression, which suits an echo.
"""

import math

import numpy as np
from tqdm import tqdm

from ...arrays import Array, Mask
from ..dependence import dependences, independent
from .columns import Cells
from .completions import Completions, SortedRows, interleaved
from .families import climb_on, log_density
from .law import CHAINS, last_of
from .threads import in_threads

# Each round draws proposals and updates the mixture. Each of its turns updates the regressions.
TURNS, FEWEST_TURNS, MOST_EXTRA_TURNS = 2, 16, 48
# How far the formula's log-likelihood may trail the mixture's, by the noise of their draws.
BENEFIT_OF_DOUBT = 5.0
# Chains share each call to formulaic, as far as memory allows.
_ROWS_PER_GROUP = 200_000


class Resampled(Completions):
    """Completions under the second law, wherever it fits no worse than the mixture."""

    def complete(self, count: int) -> Cells:
        design, each = self.design, math.ceil(count / CHAINS)
        # The mixture already holds straight lines in its own columns.
        if not (self.has_curves or (design.family == "poisson" and design.incomplete)):
            return super().complete(count)
        table = SortedRows(self.join(self.values, design.values), self.places)
        # The first chain goes alone, and decides. With only one target the two forms are the same.
        forms = [_Chain(self, table, 0, each, is_wide) for is_wide in (False, True)]
        first = max(self._run(table, forms[: len(forms[1].targets)]), key=_Chain.lead)
        if not first.lead() > -BENEFIT_OF_DOUBT:
            return super().complete(count)
        found, size = [first.cells()], max(_ROWS_PER_GROUP // design.n, 1)
        for start in tqdm(range(1, CHAINS, size), "Completing the table", leave=False, delay=2):
            group = range(start, CHAINS)[:size]
            chains = [_Chain(self, table, number, each, first is forms[1]) for number in group]
            found += map(_Chain.cells, self._run(table, chains))
        return interleaved(found, count)

    def _run(self, table: SortedRows, chains: list[_Chain]) -> list[_Chain]:
        while np.mean([chain.turns_wanted() for chain in chains]) > len(chains[0].leads):
            tables = in_threads(_Chain.propose, chains, "Proposing")
            cells, every = table.cells(np.vstack(tables)), np.ones(len(table.rows), bool)
            matrices = np.array([*self.matrices(self.rows, self.values, cells, every)])
            tasks = [*zip(chains, tables, np.split(matrices, len(chains)), strict=True)]
            in_threads(lambda task: _Chain.choose(*task), tasks, "Choosing")
        return chains


class _Chain:
    """A Gibbs sampler under the second law.

    Attributes
    ----------
    targets : list
        The places in a row of the response, and of the helpers that follow it.
    helpers : list
        The places of the columns that the regressions add to the design's. Where helpers follow
        the response, its score comes before them, so that they may follow it by a curve.
    veil : array
        Added to the rows, this makes the two laws' densities comparable. It spreads each count
        over its unit, and hides the column that would give a computed response away.
    kept : list
        The completed tables of the last ``count`` turns.
    leads : list
        The second law's lead over the mixture in log density, on the rows that have a response.
    """

    def __init__(
        self, source: Completions, table: SortedRows, number: int, count: int, is_wide: bool
    ) -> None:
        self.design, self.law = design, law = source.design, source.law
        self.member, self.rng = law.chains[number][0], law.stream(number, 2)
        # Empty rows sort last, and only the first n take part.
        self.table, self.rows, self.n = table, table.rows, np.count_nonzero(source.is_used)
        self.is_gappy: Mask = np.isnan(self.rows[: self.n]).sum(axis=1) > 0
        read = {n for term in design.terms for f in term for n in design.variables[f].sources}
        own = [n for n in design.variables[design.response].sources if n not in read][:1]
        helpers = [j for name, j in source.places.items() if name not in {*read, *own}]
        numbers = [j for j in helpers if is_wide and not law.supports[j].levels]
        self.targets = [-1, *numbers]
        self.helpers = [j for j in helpers if j not in numbers] + self.targets * bool(numbers)
        self.veil = np.zeros(self.rows.shape)
        self.veil[: self.n, -1] = (self.rng.random(self.n) - 0.5) * (design.family == "poisson")
        self.veil[:, [source.places[name] for name in own if design.response.is_code]] = np.nan
        self.is_seen = ~np.isnan(self.rows[:, -1])
        self.shown = np.where(self.is_seen[:, None], self.rows + self.veil, self.rows)
        self.kept, self.count = [*law.draw(self.shown, [self.member], 1, self.rng)], count
        self.leads: list[float] = []

    def lead(self) -> float:
        """Average the last few leads."""
        return float(np.mean(self.leads[-6:]))

    def cells(self) -> Cells:
        """Return the kept completions."""
        return self.table.cells(np.array(last_of(self.kept, self.count)))

    def turns_wanted(self) -> float:
        """Say how long to run. A chain that is catching up from far behind settles slowly."""
        first, last = (self.leads[0], self.leads[-1]) if self.leads else (0, 0)
        behind = np.clip(-first / max(self.n / 10, 100), 0, 1) * (last > first / 2)
        return max(FEWEST_TURNS, 6 + self.count) + MOST_EXTRA_TURNS * float(behind)

    def propose(self) -> Array:
        """Return the last completed table, then fresh ones: more where they are cheap."""
        count, shown = int(np.clip(10_000 // self.n, 3, 25)), self.shown.copy()
        # The first row has the lowest response, which the mixture's scale can set so far apart that
        # its class only repeats its last completion. So every other round proposes blind to it.
        self.is_blind = len(self.leads) // TURNS % 2 and np.isfinite(shown[0, self.targets]).all()
        shown[0, self.targets if self.is_blind else []] = np.nan
        fresh = self.law.draw(shown, [self.member], count, self.rng)
        return np.where(np.isnan(self.rows), [self.kept[-1], *fresh], self.rows)

    def choose(self, tables: Array, matrices: Array) -> None:
        """Let each row pick among the tables, whose design ``matrices`` are given."""
        design, law, n = self.design, self.law, self.n
        helpers = [law.supports[j].regressors(tables[:, :n, j]) for j in self.helpers]
        matrices = np.hstack([matrices[..., self.table.order[:n]], *helpers])
        centre, unit = design.centre[design.target], design.unit[design.target]
        if design.response.is_code:
            tables[:, :n, -1] = centre + unit * matrices[:, design.target]
        # A complete row is the same in every table.
        shown, gappy = (tables + self.veil)[:, :n], self.is_gappy
        mixture = law.density(shown[:1], self.targets, self.member, self.rng).repeat(len(shown), 0)
        mixture[1:, gappy] = law.density(shown[1:, gappy], self.targets, self.member, self.rng)
        mixture += np.log(unit) * (design.family == "gaussian")
        mixture[:, 0] *= not self.is_blind
        picks = np.zeros(len(self.rows), np.int64)
        for turn in range(TURNS):
            densities, is_heard = self._regress(matrices[picks[:n], :, np.arange(n)].T, matrices)
            ratios = densities - mixture
            picks[:n] = (ratios + self.rng.gumbel(size=ratios.shape)).argmax(axis=0)
            picks[n:] = 1 + turn
            self.kept = [*self.kept, tables[picks, np.arange(len(picks))]][-self.count :]
            voters = 1 + np.flatnonzero((self.is_seen[:n] & is_heard)[1:])
            self.leads.append(ratios[picks[voters], voters].sum())
        table = (self.kept[-1] + np.nan_to_num(self.veil))[:n]
        self.member = law.step(table, self.member, self.rng)

    def _regress(self, table: Array, matrices: Array) -> tuple[Array, Mask | bool]:
        """Draw the regressions on one table. Give their summed log densities, and the rows used."""
        design, places, total = self.design, np.arange(len(table)), np.zeros(matrices[:, 0].shape)
        # Each target is regressed on the independent columns before it in this order.
        order = np.delete(places, [design.target, *design.aliases]).tolist()
        later = order[len(order) - len(self.targets) :] if len(self.targets) > 1 else []
        order.insert(len(order) - len(later), design.target)
        free = independent(table[order])
        others = [order[k] for k in free if k < order.index(design.target)]
        if 2 * len(others) + 2 >= design.n_obs:
            return total - np.inf, True
        # A row of great leverage would hold the curve to its last completion, and be held by it.
        # A yes or no holds little, and leaving rows out could separate the rest.
        leverages = (np.linalg.qr(table[others].T)[0] ** 2).sum(axis=1)
        is_heard = ~self.is_gappy | (leverages < 0.1 + 2 * leverages.mean())
        is_heard |= design.family == "binomial" or bool(dependences(table[others][:, is_heard]))
        table = table[:, is_heard]
        for target in [design.target, *later[1:]]:
            is_helper, mask = target != design.target, np.zeros(len(places), bool)
            mask[[order[k] for k in free if k < order.index(target)]] = True
            family = "gaussian" if is_helper else design.family
            found, variance = climb_on(family, target, table, mask[None], 0.1), 1.0
            if family == "gaussian":
                # A helper that copies a term would otherwise have no variance.
                squares = is_helper - 2 * found.logliks[0, 0]
                variance = squares / self.rng.chisquare(table.shape[1] - mask.sum())
            if not (found.has_settled[0] and variance > 0):
                return total - np.inf, True
            # The symmetric root does not depend on the signs that LAPACK gives the axes.
            sizes, axes = np.linalg.eigh(variance * found.covariance[0])
            noise = (axes * np.sqrt(np.abs(sizes))) @ axes.T @ self.rng.standard_normal(len(mask))
            eta = (found.beta[0] + noise * mask) @ matrices
            total += log_density(family, matrices[:, target], eta, variance)
        return total, is_heard
