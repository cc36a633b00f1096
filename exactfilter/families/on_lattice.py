"""Labelled counts under any dual: prediction spreads each weight over the lattice below it."""

import bisect
import dataclasses
import functools
import math
import operator
from collections.abc import Container, Iterable

import numpy as np

from exactfilter.arithmetic.arrays import Integers, Value
from exactfilter.arithmetic.estimates import estimate
from exactfilter.data.samples import Label, Sample
from exactfilter.duals.dual import Tail
from exactfilter.families import pairing
from exactfilter.families.bounds import Bounds, Side
from exactfilter.families.certificate import Certificate, cut_bits
from exactfilter.families.descent import Descent
from exactfilter.families.kernel import Kernel, foresee, kernel_for
from exactfilter.families.labelled import LabelledCounts
from exactfilter.filtering.filter import cost_of, filtered, outline
from exactfilter.filtering.history import Descend, History, Join, Observe, Step, Wait
from exactfilter.lattices import leap, sweep
from exactfilter.lattices.box import Sides, box_of, count_points, factorials_on
from exactfilter.mixture import Mixture
from exactfilter.resources import Cost, magnitude


@dataclasses.dataclass(frozen=True)
class Thinning:
    """From counts between `low` and `high` on levels up to `top`, to those above `floors` on levels up to `cap`."""

    low: Sides
    high: Sides
    top: int
    floors: Sides
    cap: int
    sheets: int = 1

    def above_floors(self, counts: Sides) -> Sides:
        """The counts without the individuals that must survive."""
        return tuple(map(operator.sub, counts, self.floors))


class OnLattice(LabelledCounts):
    """A state holds weights. Where the plan allows it, negligible components are dropped with a certificate."""

    def descend(self, step: Descend) -> Mixture:
        return Descent.of(self.arithmetic, self.prior, self.dual, step).on_lattice()

    def update(self, state: Mixture, step: Observe) -> Mixture:
        possible = state.having(self.repeats(state.positions, step.sample))
        if step.sample and len(possible):
            chances = self.prior.predictive(self.arithmetic, possible, step.sample)
            possible = possible.with_values(possible.values * chances)
        return possible.added(step.sample)

    def join(self, past: Mixture, future: Mixture) -> Mixture:
        """Over the prior's M(m), weights are the coefficients of a polynomial, and the two polynomials multiply."""
        past, future = map(self._coefficients, self.compatible(past, future))
        both = past.times(self.arithmetic, future)
        return both.with_values(both.values * self.prior.probabilities(self.arithmetic, both))

    def _coefficients(self, state: Mixture) -> Mixture:
        return state.with_values(state.values / self.prior.probabilities(self.arithmetic, state))

    def weights(self, state: Mixture) -> Mixture:
        return state

    def total(self, state: Mixture) -> Value:
        return state.values.total()

    def predict(self, state: Mixture, step: Wait) -> Mixture:
        state = state.having(step.survivors)
        if not (top := int(state.levels.max(initial=0))):
            return state
        certificate, tail = self._certificate(state.labels, step), self.dual.tail
        if certificate is None:
            thinned = self._thinned(state, step, top)
            reached = thinned.values.nonzero()  # pruning, or a dual that skips totals, leaves holes in the box
            return thinned if reached.all() else thinned.rows(reached)

        cap = certificate.cap(tail, top, estimate(step.gap), cut_bits(self.arithmetic)) if tail else top
        overflow = certificate.overflow(self.arithmetic, tail, top, step.gap, cap) if tail else self.arithmetic.zero
        return certificate.trimmed(self.arithmetic, state, self._thinned(state, step, cap), overflow)

    def _certificate(self, labels: Iterable[Label], step: Wait) -> Certificate | None:
        if step.capped and self.arithmetic.balls and self.prior.dirichlet:
            return Certificate.of(self.prior.dirichlet, tuple(labels), len(step.survivors))
        return None

    def _thinned(self, state: Mixture, step: Wait, cap: int) -> Mixture:
        """Theorem 1, for the components up to the level `cap` that have all the survivors."""
        low, high = (tuple(extreme(state.columns, axis=1).tolist()) for extreme in (np.min, np.max))
        floors = tuple(int(label in step.survivors) for label in state.labels)
        starts = range(int(state.levels.min()), int(state.levels.max()) + 1)
        thinning = Thinning(low, high, starts[-1], floors, cap, state.sheet_count)
        kernel = kernel_for(self.arithmetic, self.dual, step.gap, starts, cap)
        may_leap = cap < starts[-1] and state.sheets is None
        leaps = may_leap and self._leap_cost(thinning).seconds < self._sweep_cost(thinning).seconds
        return (self._by_leap if leaps else self._by_sweep)(state, thinning, kernel)

    def _by_sweep(self, state: Mixture, thinning: Thinning, kernel: Kernel) -> Mixture:
        """With a(m) = weight(m) prod m_j!, removing one individual is a plain sum over the neighbours."""
        arithmetic, alive, copies = self.arithmetic, sum(thinning.floors), thinning.sheets
        box = box_of(arithmetic, thinning.above_floors(thinning.high), thinning.top - alive)
        factorials, cap = factorials_on(arithmetic, box, thinning.floors), thinning.cap - alive
        points = box.index(state.columns - _column(thinning.floors))
        places = points if state.sheets is None else points * copies + state.sheets
        sources = arithmetic.scattered(len(box) * copies, places, state.values * factorials[points])
        levels = np.flatnonzero(np.bincount(state.levels)).tolist()
        factors = {level - alive: kernel.for_sweep(level)[alive:] for level in levels}
        swept = sweep.sweep(arithmetic, box if copies == 1 else sweep.Sheets(box, copies), sources, factors, cap)
        columns, factorials = box.columns[:, : box.size(cap)] + _column(thinning.floors), factorials[: box.size(cap)]
        if state.sheets is None:
            return Mixture(state.labels, columns, swept / factorials)
        points, sheets = np.divmod(np.arange(len(swept), dtype=np.int32), copies)
        return Mixture(state.labels, columns.repeat(copies, axis=1), swept * (1 / factorials)[points], sheets)

    def _sweep_cost(self, thinning: Thinning, terms: float = 1) -> Cost:
        alive, sides = sum(thinning.floors), thinning.above_floors(thinning.high)
        top, axes = thinning.top - alive, sum(map(bool, sides))
        points = thinning.sheets * magnitude(count_points(tuple(sorted(sides)), top))
        parents = sum(side / (side + 1) for side in sides) * (1 if top >= sum(sides) else (1 + top) / (1 + top + axes))
        slots = 1 + min(thinning.cap - alive, sum(sides) / 2, top * axes / (axes + 1))
        one_level = sum(thinning.low) == thinning.top
        return sweep.cost(self.arithmetic, points, parents, top, None if one_level else slots, terms)

    def _by_leap(self, state: Mixture, thinning: Thinning, kernel: Kernel) -> Mixture:
        """A survivor is taken out of its slot by C(m, n) = m / n C(m - 1, n - 1)."""
        arithmetic, alive, survivors = self.arithmetic, sum(thinning.floors), np.flatnonzero(thinning.floors)
        cap = thinning.cap - alive
        targets = box_of(arithmetic, tuple(min(side, cap) for side in thinning.above_floors(thinning.high)), cap)
        nothing = arithmetic.array([])
        factors = [
            kernel.for_leap(level)[alive : alive + cap + 1] if level in kernel.starts else nothing
            for level in range(sum(thinning.low), thinning.top + 1)
        ]
        values = arithmetic.times_integers(state.values, state.columns[survivors])
        shared = thinning.above_floors(thinning.low)
        thinned = leap.leap(arithmetic, state.columns - _column(thinning.low), values, shared, factors, targets)
        ones = arithmetic.full(len(targets), arithmetic.one)
        weights = thinned / arithmetic.times_integers(ones, targets.columns[survivors] + 1)
        return Mixture(state.labels, targets.columns + _column(thinning.floors), weights)

    def _leap_cost(self, thinning: Thinning) -> Cost:
        widths, shared = tuple(map(operator.sub, thinning.high, thinning.low)), thinning.above_floors(thinning.low)
        top, cap = thinning.top - sum(thinning.low), thinning.cap - sum(thinning.floors)
        return leap.cost(self.arithmetic, widths, top, shared, cap)

    def price(self, before: Bounds | None, step: Step) -> tuple[Bounds, Cost]:
        if isinstance(step, Descend):
            return Descent.of(self.arithmetic, self.prior, self.dual, step).price_on_lattice()
        return super().price(before, step)

    def _price_of_waiting(self, before: Bounds, step: Wait) -> tuple[Bounds, Cost]:
        if not before.top:
            return before, Cost()
        floors = {label: min(int(label in step.survivors), side.high) for label, side in before.sides.items()}
        low = tuple(max(side.low, floors[label]) for label, side in before.sides.items())
        high = tuple(side.high for side in before.sides.values())
        sides = {label: Side(floors[label], side.high) for label, side in before.sides.items()}
        certificate, tail, cap, top = self._certificate(before.sides, step), self.dual.tail, before.top, before.top
        if certificate and tail:
            gap, needed = estimate(step.gap), sum(certificate.is_value)
            cap = certificate.cap(tail, before.top, gap, cut_bits(self.arithmetic))
            top = max(certificate.slots, min(cap, tail.likely(before.top, gap, cut_bits(self.arithmetic))[-1]))
            for label, (_, most, age) in before.sides.items():
                lasting = (
                    _lasting(tail, min(most, top), age + gap, needed, cut_bits(self.arithmetic)) if most > 2 else most
                )
                sides[label] = Side(floors[label], lasting, age + gap)
        thinning = Thinning(low, high, max(before.top, sum(low)), tuple(floors.values()), cap, before.sheets)
        costs = [self._sweep_cost(thinning, before.exponents.terms * (1 + before.top / 8))]
        costs += [self._leap_cost(thinning)] if cap < before.top and before.sheets == 1 else []
        cost = min(costs, key=operator.attrgetter("seconds")) + self._pass_cost(before, 12 if certificate else 3)
        after = self._spread(before.filled(sides, top), step, range(before.top + 1))
        if before.table and before.table[0] == step.gap and before.top <= before.table[1]:
            return after, cost
        table = self.dual.table_cost(self.arithmetic, range(sum(low), thinning.top + 1), step.gap, cap)
        after = dataclasses.replace(after, table=(step.gap, before.top * 3 // 2))
        if cap < before.top:  # the certificate's factors and the tail's ceilings reach the top, however low the cap
            cost += self.arithmetic.prices.of(entries=40 * before.top, stored=10 * before.top)
        return after, cost + table + self.prior.cost(self.arithmetic, before.top)

    def listing(self, history: History) -> Mixture:
        """Without pruning the total only grows, so the table of the last gap serves all gaps of its length."""
        waits = ((point.step.gap, point.size) for point in history.backwards() if isinstance(point.step, Wait))
        (gap, top), (gap_before, _) = next(waits, (0, 0)), next(waits, (0, 0))
        if gap == gap_before != 0 and not history.pruned:
            foresee(self.arithmetic, self.dual, gap, top)
        return super().listing(history)

    def likelihood(self, plan: History, extra: Sample) -> Value:
        """A smoothed likelihood needs no product of the two sides."""
        match plan.previous, plan.step, self.prior.dirichlet:
            case History() as past, Join(future), prior if prior and self._pairing_cost(plan):
                near, far = filtered(self, past), filtered(self, future)
                if not any(past.has_seen(label) for label, _ in extra):  # the far side is then the same for all labels
                    near, far = far, near
                return pairing.paired(self.arithmetic, prior, self.update(near, Observe(extra)), far).values.total()
        return super().likelihood(plan, extra)

    def likelihood_cost(self, plan: History, done: Container[History]) -> Cost:
        match plan.previous, plan.step:
            case History() as past, Join(future) if cost := self._pairing_cost(plan):
                return cost_of(self, past, done) + cost_of(self, future, done) + cost
        return super().likelihood_cost(plan, done)

    def _pairing_cost(self, plan: History) -> Cost | None:
        """The cost of pairing the two sides of a join, if that is possible and is less than the join's own."""
        if not (plan.previous and isinstance(plan.step, Join) and self.prior.dirichlet and self.arithmetic.balls):
            return None
        past, future = outline(self, plan.previous), outline(self, plan.step.future)
        cost = pairing.cost(self.arithmetic, past.sizes, future.sizes)
        return cost if cost.seconds < 4 * (outline(self, plan).cost.seconds - past.cost.seconds) else None


def _column(counts: Sides) -> Integers:
    return np.array(counts, np.int32)[:, None]


@functools.lru_cache(maxsize=1 << 14)
def _lasting(tail: Tail, count: int, age: float, others: int, bits: int) -> int:
    """About how many of `count` lineages still matter after `age`, beside `others` that must survive."""
    start = count + others
    negligible = min(0.0, tail.log_ceiling(start, age, others)) - bits * math.log(2)
    more = bisect.bisect(
        range(others + 1, start + 1), False, key=lambda n: tail.log_ceiling(start, age, n) < negligible
    )
    return min(count, 1 + more)
