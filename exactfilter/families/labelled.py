"""What the families of labelled counts share: their states are mixtures of the posteriors H(.|m)."""

import abc
import dataclasses
import functools
from collections.abc import Collection, Container

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.data.samples import Label, Sample
from exactfilter.duals.dual import Dual
from exactfilter.families.bounds import Bounds
from exactfilter.filtering.filter import Family, cost_of, filtered, outline
from exactfilter.filtering.history import History, Join, Keep, Lump, Observe, Start, Step, Wait
from exactfilter.filtering.plan import Needs, Planner
from exactfilter.mixture import Mixture, Slot
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, magnitude


class LabelledCounts(Family[Mixture, Bounds]):
    """A state holds the weights of Theorem 2, or else its `Coefficients`. Each subclass has its own `predict`."""

    def __init__(self, arithmetic: Arithmetic, prior: Prior, dual: Dual) -> None:
        super().__init__(arithmetic)
        self.prior, self.dual = prior, dual
        self.dies_out = functools.cache(lambda label: prior.base.mass(label) is None)
        self._planner = Planner(self.dies_out, still=dual.frozen)

    @property
    def lumps(self) -> bool:
        """Whether labels may be lumped."""
        return self.prior.dirichlet is not None

    def plan(self, history: History, needs: Needs) -> History:
        """The steps that meet `needs` with the least work."""
        return self._planner.plan(history, needs if self.lumps else needs._replace(labels=None))

    def start(self, step: Start) -> Mixture:
        return Mixture.single(self.arithmetic)

    def repeats(self, labels: Container[Label], sample: Sample) -> list[Label]:
        """The values of a sample that a component must have: a non-atomic base never gives the same value again."""
        return [label for label, _ in sample if label in labels and self.dies_out(label)]

    def reduce(self, state: Mixture, step: Lump | Keep) -> Mixture:
        if isinstance(step, Keep):
            return state.added(dict.fromkeys(step.labels, 0)).only(step.labels, step.rows)
        return self.lumped(state, step.labels)

    def lumped(self, state: Mixture, labels: Collection[Label]) -> Mixture:
        """A smaller state that gives the same probability to every sample without `labels`."""
        return state.lumped(labels)

    def compatible(self, past: Mixture, future: Mixture) -> tuple[Mixture, Mixture]:
        """A value that is seen on both sides is present on both."""
        shared = [x for x in past.labels if x in future.positions and not isinstance(x, Slot) and self.dies_out(x)]
        return past.having(shared), future.having(shared)

    @abc.abstractmethod
    def weights(self, state: Mixture) -> Mixture:
        """The state's components with their weights."""

    def nbytes(self, state: Mixture) -> int:
        return state.nbytes

    def likelihood(self, plan: History, extra: Sample) -> Value:
        """The probability of the data, with `extra` observed at the end of the plan."""
        return self.total(self.update(filtered(self, plan), Observe(extra)))

    def likelihood_cost(self, plan: History, done: Container[History]) -> Cost:
        """The cost of `likelihood`."""
        return cost_of(self, plan, done)

    def listing(self, history: History) -> Mixture:
        """The components of Theorem 2, none lumped and none capped, with their weights."""
        return self.weights(filtered(self, self.plan(history, Needs())))

    def listing_cost(self, history: History) -> Cost:
        """The cost of `listing`."""
        return cost_of(self, self.plan(history, Needs()), self.states)

    def price(self, before: Bounds | None, step: Step) -> tuple[Bounds, Cost]:
        before = after = before or Bounds()
        match step:
            case Wait():
                return self._price_of_waiting(before, step)
            case Join(future):
                other = outline(self, future).sizes
                after = before.joined(other)
                return after, self._join_cost(before, other, after) + self._pass_cost(after, len(after.sides))
            case Observe(sample):
                after = before.observed(sample, self.repeats(before.sides, sample))
                return after, self._pass_cost(before, len(sample))
            case Lump(labels):
                after = before.lumped(labels)
            case Keep():
                after = before.kept(step)
        return after, self._pass_cost(before, 2)

    @abc.abstractmethod
    def _price_of_waiting(self, before: Bounds, step: Wait) -> tuple[Bounds, Cost]: ...

    def _spread(self, bounds: Bounds, step: Wait, totals: range) -> Bounds:
        """With the exponents that an exact value gains from these totals."""
        if self.arithmetic.balls:
            return bounds
        some = totals[:: 1 + len(totals) // 500]
        exponents = [self.dual.leaving_rate(total) * step.gap for total in some]
        return dataclasses.replace(bounds, exponents=bounds.exponents.spread(exponents))

    def _pass_cost(self, bounds: Bounds, factors: int) -> Cost:
        """The cost of one pass over the components that multiplies each by so many factors."""
        size, columns = magnitude(bounds.size * bounds.sheets), len(bounds.sides)
        return self.arithmetic.prices.of(
            calls=20 + 8 * factors,
            entries=size * (1 + min(factors, 10) / 2),
            indices=size * (3 + columns),
            stored=3 * size,
            stored_indices=3 * size * columns,
            terms=bounds.exponents.terms,
        )

    def _join_cost(self, past: Bounds, future: Bounds, both: Bounds) -> Cost:
        """`Mixture.times` writes out the box as one polynomial, or else multiplies pair by pair."""
        pairs, box = magnitude(past.size * future.size), self._box_size(both)
        if self.arithmetic.balls and 10 * box <= pairs:
            return self.arithmetic.cost(min(pairs / 8, 60 * box) + 25 * box, 6 * box)
        return self.arithmetic.prices.of(
            entries=4 * pairs,
            indices=25 * pairs,
            stored=3 * pairs,
            stored_indices=8 * pairs,
            terms=both.exponents.terms,
        )

    def _box_size(self, bounds: Bounds) -> float:
        return magnitude(bounds.filled(bounds.sides, sum(side.high for side in bounds.sides.values())).size)


class Coefficients(LabelledCounts):
    """A state holds each weight over the prior's M(m): the coefficients of its density, which is a polynomial."""

    def update(self, state: Mixture, step: Observe) -> Mixture:
        return state.having(self.repeats(state.positions, step.sample)).added(step.sample)

    def join(self, past: Mixture, future: Mixture) -> Mixture:
        past, future = self.compatible(past, future)
        return past.times(self.arithmetic, future)

    def weights(self, state: Mixture) -> Mixture:
        return state.with_values(self.prior.weights(self.arithmetic, state)) if len(state) else state

    def total(self, state: Mixture) -> Value:
        return self.prior.expectation(self.arithmetic, state) if len(state) else self.arithmetic.zero
