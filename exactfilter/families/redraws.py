"""Labelled counts under a dual that forgets everything at once: one component for each possible last redraw."""

import dataclasses
import math
from collections.abc import Collection

import numpy as np
import sympy

from exactfilter.arithmetic.balls import ball
from exactfilter.arithmetic.estimates import estimate
from exactfilter.arithmetic.precision import log2, up_to
from exactfilter.data.samples import Label
from exactfilter.families.bounds import Bounds, Side
from exactfilter.families.labelled import Coefficients
from exactfilter.families.runs import Runs
from exactfilter.filtering.filter import cost_of, filtered, outline
from exactfilter.filtering.history import History, Join, Keep, Observe, Step, Wait
from exactfilter.filtering.plan import Needs
from exactfilter.mixture import Mixture
from exactfilter.resources import Cost, magnitude

_FEW_RUNS = 12
_HEAVY_RUNS = 100  # about so many matter, where there is no forecast
_DIRECT_A_LEVEL = 3  # with two atoms, about so many M(m) for each level do not follow by addition
_OPERATIONS_A_RUN = 250  # for its bound, and for looking up its M(m)


@dataclasses.dataclass(frozen=True)
class _WithRuns(Bounds):
    """The sizes, and a forecast of the components that matter."""

    runs: Runs = dataclasses.field(kw_only=True)
    prepared: tuple[int, ...] = dataclasses.field(kw_only=True)  # each atom's largest count in an M(m) so far


class Redraws(Coefficients):
    """The prior's M(m) may be costly, and with coefficients it is needed only where it matters."""

    @property
    def lumps(self) -> bool:
        return self.prior.lumps

    def predict(self, state: Mixture, step: Wait) -> Mixture:
        arithmetic, stay = self.arithmetic, self.dual.level_probability(self.arithmetic, 1, 1, step.gap)
        if step.survivors:  # a redraw would lose them
            kept = state.having(step.survivors)
            return kept.with_values(kept.values * stay)
        kept = state.rows(state.levels > 0)
        redrawn = self.total(kept) * (1 - stay) + state.values[state.levels == 0].total()
        if step.capped and arithmetic.balls and len(kept) > _FEW_RUNS and not any(map(self.dies_out, state.labels)):
            # A long run's term is at most a constant on the whole simplex, so no later data can bring it back.
            bounds = kept.values * stay * self.prior.probability_bounds(arithmetic, kept)
            negligible = bounds.log2() < log2(ball(redrawn)) - arithmetic.balls.precision
            kept, redrawn = kept.rows(~negligible), redrawn + up_to(ball(bounds[negligible].total()))
        values = arithmetic.concatenate([kept.values * stay, arithmetic.array([redrawn])])
        return Mixture(kept.labels, np.pad(kept.columns, [(0, 0), (0, 1)]), values)

    def lumped(self, state: Mixture, labels: Collection[Label]) -> Mixture:
        return self.prior.lumped(self.arithmetic, state, labels) if len(state) else state

    def _by_levels(self, history: History) -> History | None:
        """The lumped plan, if its levels tell the components apart: each counts the samples since one redraw."""
        plain = self.lumps and not history.pruned and not isinstance(history.step, Join)
        return self.plan(history, Needs(frozenset())) if plain else None

    def listing(self, history: History) -> Mixture:
        """A long series with thousands of values need not carry a column for each through every step."""
        if (plan := self._by_levels(history)) is None:
            return super().listing(history)
        lumped, labels = self.weights(filtered(self, plan)), history.labels
        rows = dict(zip(lumped.levels.tolist(), range(len(lumped)), strict=True))
        positions, counts = {label: j for j, label in enumerate(labels)}, np.zeros(len(labels), np.int32)
        columns, level = np.zeros((len(labels), len(lumped)), np.int32), 0
        for point in history.backwards():
            if isinstance(point.step, Observe):
                for label, count in point.step.sample:
                    counts[positions[label]] += count
                    level += count
            if level in rows:
                columns[:, rows[level]] = counts
        return Mixture(labels, columns, lumped.values)

    def listing_cost(self, history: History) -> Cost:
        if (plan := self._by_levels(history)) is None:
            return super().listing_cost(history)
        counts = outline(self, plan).sizes.size * history.label_count
        return cost_of(self, plan, self.states) + self.arithmetic.prices.of(indices=counts, stored_indices=3 * counts)

    def price(self, before: Bounds | None, step: Step) -> tuple[Bounds, Cost]:
        """Other priors give M(m) one value at a time. Converting those costs more than machine words would save."""
        atoms = len(self.prior.base.atoms)
        if before is None and atoms and self.arithmetic.balls and not self.lumps:
            before = _WithRuns(runs=Runs.first(atoms), prepared=(0,) * atoms)
        after, cost = super().price(before, step)
        if isinstance(after, _WithRuns):
            after, evaluations = self._forecast(after, step)
            cost += evaluations
        return after, cost if self.prior.dirichlet else Cost(cost.seconds, cost.bytes)

    def _forecast(self, sizes: _WithRuns, step: Step) -> tuple[_WithRuns, Cost]:
        """The runs after a step, and the cost of the M(m) that it needs."""
        runs, cost = sizes.runs, Cost()
        match step:
            case Observe(sample):
                counts = dict(sample)
                of_atoms = [counts.pop(atom, 0) for atom in self.prior.base.atoms]
                runs = runs.observed(np.array([*of_atoms, sum(counts.values())]))
            case Wait(gap) if not step.survivors:
                sizes, cost = self._evaluated(sizes, runs)
                runs = sizes.runs.waited(math.inf if gap is sympy.oo else estimate(self.dual.leaving_rate(1) * gap))
            case Join(future) if isinstance(other := outline(self, future).sizes, _WithRuns):
                _, cost = self._evaluated(sizes, runs.joined(other.runs))
            case Keep():
                runs = runs.only(runs.levels <= max(sizes.top, int(runs.levels.min())))
        return dataclasses.replace(sizes, runs=runs), cost

    def _evaluated(self, sizes: _WithRuns, runs: Runs) -> tuple[_WithRuns, Cost]:
        """With the heavy ones of the `runs`, and the cost of their M(m)."""
        arithmetic, prior = self.arithmetic, self.prior
        assert arithmetic.balls
        heavy = runs.heavy(arithmetic.balls.precision)
        prepared = tuple(np.maximum(sizes.prepared, heavy.counts[:-1].max(axis=1)).tolist())
        rows: float
        if prior.adds_up_two_atoms:
            size = sum(prepared)
            rows = _DIRECT_A_LEVEL * (size - sum(sizes.prepared))
        else:
            unseen = heavy.unseen()
            rows = float(unseen.sum())
            size = round(math.sqrt(np.average(heavy.levels**2.0, weights=unseen)))
        preparing = prior.atoms_cost(arithmetic, prepared) - prior.atoms_cost(arithmetic, sizes.prepared)
        looking_up = arithmetic.cost(_OPERATIONS_A_RUN * int(heavy.many.sum()), 0)
        cost = preparing + looking_up + prior.evaluation_cost(arithmetic, float(rows), size)
        return dataclasses.replace(sizes, runs=heavy, prepared=prepared), cost

    def _price_of_waiting(self, before: Bounds, step: Wait) -> tuple[Bounds, Cost]:
        cost = self._pass_cost(before, len(before.sides))
        if step.survivors:
            return self._spread(before, step, range(1, 2)), cost
        sides = {label: Side(0, side.high) for label, side in before.sides.items()}
        after = self._spread(dataclasses.replace(before, sides=sides, size=before.size + 1), step, range(2))
        if not self.prior.elementary:  # its probabilities do not combine
            exponents = after.exponents._replace(terms=magnitude(2 * after.exponents.terms))
            after = dataclasses.replace(after, exponents=exponents)
        if isinstance(before, _WithRuns):  # the forecast prices M(m)
            return after, cost
        rows = min(before.size, _HEAVY_RUNS) if self.arithmetic.balls else magnitude(before.size)
        return after, cost + self.prior.evaluation_cost(self.arithmetic, rows, before.top)
