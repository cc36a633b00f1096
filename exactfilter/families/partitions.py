"""Mixtures over partitions, for a signal that is seen through the sizes of unnamed groups."""

import bisect
import dataclasses
import math

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.estimates import estimate
from exactfilter.data.samples import Sample
from exactfilter.duals.stopped import StoppedKingman
from exactfilter.families import partition_cap
from exactfilter.families.certificate import cut_bits
from exactfilter.families.dual_table import table_for
from exactfilter.families.merging import mixture_of, product
from exactfilter.families.partition_bounds import PartitionBounds
from exactfilter.filtering.filter import Family, outline
from exactfilter.filtering.history import History, Join, Keep, Lump, Observe, Start, Step, Wait
from exactfilter.filtering.plan import Needs, Planner
from exactfilter.lattices import sweep
from exactfilter.lattices.young import Partition, Young, partition_of
from exactfilter.mixture import Mixture
from exactfilter.priors.gibbs import PitmanYor
from exactfilter.priors.partitions import eppf
from exactfilter.resources import Cost

_BITS_A_GROUP = 8  # about how much rarer each further group makes a partition, well past the number in a sample
_LIKELY_SHARE = 0.4  # of the partitions within a cap
_PARENTS = 4


def sizes_in(sample: Sample) -> Partition:
    """All that a sample shows."""
    return partition_of(count for _, count in sample)


class Partitions(Family[Mixture, PartitionBounds]):
    """A component is the prior given one set partition. A state holds their sizes by rank, with their weights."""

    def __init__(self, arithmetic: Arithmetic, prior: PitmanYor, dual: StoppedKingman) -> None:
        super().__init__(arithmetic)
        self.prior, self.dual = prior, dual
        self._planner = Planner(lambda label: False, still=dual.frozen)

    def plan(self, history: History, capped: bool) -> History:
        """The steps to take. If `capped`, they lead to the right law but not to its single weights."""
        return self._planner.plan(history, Needs(capped=capped and self.arithmetic.balls is not None))

    def start(self, step: Start) -> Mixture:
        return Mixture.single(self.arithmetic)

    def update(self, state: Mixture, step: Observe) -> Mixture:
        if not step.sample:
            return state
        seen = Mixture.single(self.arithmetic, enumerate(sizes_in(step.sample), 1))
        return self._product(self._coefficients(state), seen)

    def join(self, past: Mixture, future: Mixture) -> Mixture:
        return self._product(self._coefficients(past), self._coefficients(future))

    def _coefficients(self, state: Mixture) -> Mixture:
        """The state's density against the prior, as a polynomial."""
        return state.with_values(state.values / eppf(self.arithmetic, self.prior, state))

    def _product(self, left: Mixture, right: Mixture) -> Mixture:
        both = product(self.arithmetic, left, right)
        return both.with_values(both.values * eppf(self.arithmetic, self.prior, both))

    def predict(self, state: Mixture, step: Wait) -> Mixture:
        """The total falls as the dual's does, and those who leave are a uniform subset."""
        arithmetic, cap = self.arithmetic, int(state.levels.max())
        if cap < 2:
            return state
        table = table_for(arithmetic, self.dual, step.gap, range(int(state.levels.min()), cap + 1), cap)
        if step.capped:
            state, cap, lost = partition_cap.before_gap(arithmetic, self.prior, state, table)
        lattice = Young(arithmetic, state.columns, cap)
        sources = arithmetic.scattered(lattice.starts[-1], lattice.places, state.values)
        factors = {level: table.for_sweep(level) for level in np.unique(state.levels).tolist()}
        swept = sweep.sweep(arithmetic, lattice, sources, factors, cap)
        thinned = mixture_of(lattice.columns[:, 1:], swept[1:])  # the empty partition is never reached
        return partition_cap.after_gap(arithmetic, self.prior, thinned, lost) if step.capped else thinned

    def reduce(self, state: Mixture, step: Lump | Keep) -> Mixture:
        assert isinstance(step, Keep), "no plan lumps unnamed groups"
        kept = state.added(dict.fromkeys(step.labels, 0)).only(step.labels, step.rows)
        return mixture_of(kept.columns, kept.values)

    def total(self, state: Mixture) -> Value:
        return state.values.total()

    def nbytes(self, state: Mixture) -> int:
        return state.nbytes

    def price(self, before: PartitionBounds | None, step: Step) -> tuple[PartitionBounds, Cost]:
        before = before or PartitionBounds()
        match step:
            case Wait() if before.top > 1:
                return self._price_of_waiting(before, step)
            case Observe(sample):
                return self._price_of_product(before, PartitionBounds.of(sizes_in(sample)))
            case Join(future):
                return self._price_of_product(before, outline(self, future).sizes)
            case Keep(rows=rows):
                envelope = partition_of(map(max, zip(*rows, strict=True)))
                kept = dataclasses.replace(before, envelope=envelope, top=max(map(sum, rows)), size=len(rows))
                return kept, self.arithmetic.cost(10 * before.size, before.size)
        return before, Cost()

    def _price_of_product(self, left: PartitionBounds, right: PartitionBounds) -> tuple[PartitionBounds, Cost]:
        after = left.times(right)
        terms = max(left.size * right.size, min(after.size * right.selections / 4, left.matchings(right)))
        moves = min(left.size * len(left.envelope), max(left.envelope, default=0)) * len(set(right.envelope))
        words = 1 + min(left.size, after.top) / 40
        return after, self.arithmetic.prices.of(
            calls=100 + 30 * moves + 10 * len(after.envelope),
            entries=4 * terms + 8 * after.size + 2 * after.top,
            indices=terms * (20 + 2 * moves) * words + 60 * after.size,
            stored=2 * terms + 2 * after.top,
            stored_indices=terms * (4 + 4 * words) + after.size * len(after.envelope),
            terms=after.exponents.terms,
        )

    def _price_of_waiting(self, before: PartitionBounds, step: Wait) -> tuple[PartitionBounds, Cost]:
        """Under a cap the sizes are a hopeful guess. The steps themselves check their room as they go."""
        arithmetic, cap, longest = self.arithmetic, before.top, len(before.envelope)
        if step.capped:
            cap = self._likely_cap(before.top, step.gap)
            longest = before.groups + cut_bits(arithmetic) // _BITS_A_GROUP
        points = before.filled(before.top, longest).size
        after = before.filled(cap, longest)
        if step.capped:
            points = min(points, after.size + 2 * before.size) if before.trimmed else points
            after = dataclasses.replace(after, size=1 + after.size * _LIKELY_SHARE, trimmed=True)
        if not arithmetic.balls:
            exponents = [self.dual.rate_at(total) * step.gap for total in range(1, cap + 1, 1 + cap // 500)]
            after = dataclasses.replace(after, exponents=after.exponents.spread(exponents))
        parents = min(_PARENTS, len(before.envelope))
        slots = None if before.size == 1 else 0.8 * cap
        lowest = before.top if before.size == 1 else 1
        linking = arithmetic.prices.of(calls=60 * before.top, indices=points * parents * 30)
        table = self.dual.table_cost(arithmetic, range(lowest, before.top + 1), step.gap, before.top)
        sweeping = sweep.cost(arithmetic, points, parents, before.top, slots, after.exponents.terms)
        return after, table + linking + sweeping

    def _likely_cap(self, top: int, gap: sympy.Expr) -> int:
        negligible = -cut_bits(self.arithmetic) * math.log(2)
        return 1 + bisect.bisect(
            range(2, top + 1), False, key=lambda end: self.dual.tail.log_bound(top, estimate(gap), end) < negligible
        )


@remembered
def family_of(arithmetic: Arithmetic, prior: PitmanYor, dual: StoppedKingman) -> Partitions:
    """The one that all laws in this arithmetic share."""
    return Partitions(arithmetic, prior, dual)
