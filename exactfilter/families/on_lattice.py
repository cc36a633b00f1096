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
from exactfilter.families.bounds import Bounds, Side, TableSize
from exactfilter.families.certificate import Certificate, cut_bits
from exactfilter.families.descent import Descent
from exactfilter.families.dual_table import DualTable, foresee, table_for
from exactfilter.families.labelled import LabelledCounts
from exactfilter.filtering.filter import cost_of, filtered, outline
from exactfilter.filtering.history import Descend, History, Join, Observe, Step, Wait
from exactfilter.lattices import by_axes, sweep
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

    @property
    def alive(self) -> int:
        """The number of individuals that must survive."""
        return sum(self.floors)

    def above_floors(self, counts: Sides) -> Sides:
        """The counts without those individuals."""
        return tuple(map(operator.sub, counts, self.floors, strict=True))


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
        top = int(state.levels.max(initial=0))
        if not top:
            return state
        certificate = self._certificate(state.labels, step)
        if certificate is None:
            thinned = self._thinned(state, step, top)
            reached = thinned.values.nonzero()  # pruning, or a dual that skips totals, leaves holes in the box
            return thinned if reached.all() else thinned.rows(reached)
        cap, overflow = top, self.arithmetic.zero
        if tail := self.dual.tail:
            cap = certificate.cap(tail, top, estimate(step.gap), cut_bits(self.arithmetic))
            overflow = certificate.overflow(self.arithmetic, tail, top, step.gap, cap)
        return certificate.trimmed(self.arithmetic, state, self._thinned(state, step, cap), overflow)

    def _certificate(self, labels: Iterable[Label], step: Wait) -> Certificate | None:
        if step.capped and self.arithmetic.balls and self.prior.dirichlet:
            return Certificate.of(self.prior.dirichlet, tuple(labels), len(step.survivors))
        return None

    def _thinned(self, state: Mixture, step: Wait, cap: int) -> Mixture:
        """Theorem 1, for the components up to the level `cap` that have all the survivors."""
        low = tuple(state.columns.min(axis=1).tolist())
        high = tuple(state.columns.max(axis=1).tolist())
        floors = tuple(int(label in step.survivors) for label in state.labels)
        starts = range(int(state.levels.min()), int(state.levels.max()) + 1)
        thinning = Thinning(low, high, starts[-1], floors, cap, state.sheet_count)
        table = table_for(self.arithmetic, self.dual, step.gap, starts, cap)
        skips_levels = cap < thinning.top and state.sheets is None
        if skips_levels and self._axes_cost(thinning).seconds < self._sweep_cost(thinning).seconds:
            return self._by_axes(state, thinning, table)
        return self._by_sweep(state, thinning, table)

    def _by_sweep(self, state: Mixture, thinning: Thinning, table: DualTable) -> Mixture:
        """With a(m) = weight(m) prod m_j!, removing one individual is a plain sum over the neighbours."""
        arithmetic, alive, copies = self.arithmetic, thinning.alive, thinning.sheets
        box = box_of(arithmetic, thinning.above_floors(thinning.high), thinning.top - alive)
        factorials = factorials_on(arithmetic, box, thinning.floors)
        cap = thinning.cap - alive
        points = box.index(state.columns - _column(thinning.floors))
        places = points if state.sheets is None else points * copies + state.sheets
        sources = arithmetic.scattered(len(box) * copies, places, state.values * factorials[points])
        levels = np.flatnonzero(np.bincount(state.levels)).tolist()
        factors = {level - alive: table.for_sweep(level)[alive:] for level in levels}
        lattice = box if copies == 1 else sweep.Sheets(box, copies)
        swept = sweep.sweep(arithmetic, lattice, sources, factors, cap)
        columns = box.columns[:, : box.size(cap)] + _column(thinning.floors)
        factorials = factorials[: box.size(cap)]
        if state.sheets is None:
            return Mixture(state.labels, columns, swept / factorials)
        points, sheets = np.divmod(np.arange(len(swept), dtype=np.int32), copies)
        return Mixture(state.labels, columns.repeat(copies, axis=1), swept * (1 / factorials)[points], sheets)

    def _sweep_cost(self, thinning: Thinning, terms: float = 1) -> Cost:
        sides = thinning.above_floors(thinning.high)
        top = thinning.top - thinning.alive
        axes = len(sides) - sides.count(0)
        points = thinning.sheets * magnitude(count_points(tuple(sorted(sides)), top))
        parents = sum(side / (side + 1) for side in sides)
        if top < sum(sides):  # the points on the top level have none
            parents *= (1 + top) / (1 + top + axes)
        slots = 1 + min(thinning.cap - thinning.alive, sum(sides) / 2, top * axes / (axes + 1))
        from_one_level = sum(thinning.low) == thinning.top
        return sweep.cost(self.arithmetic, points, parents, top, None if from_one_level else slots, terms)

    def _by_axes(self, state: Mixture, thinning: Thinning, table: DualTable) -> Mixture:
        """A survivor is taken out of its slot by C(m, n) = m / n C(m - 1, n - 1)."""
        arithmetic, alive = self.arithmetic, thinning.alive
        survivors = np.flatnonzero(thinning.floors)
        cap = thinning.cap - alive
        targets = box_of(arithmetic, tuple(min(side, cap) for side in thinning.above_floors(thinning.high)), cap)
        nothing = arithmetic.array([])
        factors = [
            table.for_axes(level)[alive : alive + cap + 1] if level in table.starts else nothing
            for level in range(sum(thinning.low), thinning.top + 1)
        ]
        values = arithmetic.times_integers(state.values, state.columns[survivors])
        shared = thinning.above_floors(thinning.low)
        thinned = by_axes.thinned(arithmetic, state.columns - _column(thinning.low), values, shared, factors, targets)
        ones = arithmetic.full(len(targets), arithmetic.one)
        weights = thinned / arithmetic.times_integers(ones, targets.columns[survivors] + 1)
        return Mixture(state.labels, targets.columns + _column(thinning.floors), weights)

    def _axes_cost(self, thinning: Thinning) -> Cost:
        widths = tuple(map(operator.sub, thinning.high, thinning.low, strict=True))
        shared = thinning.above_floors(thinning.low)
        top = thinning.top - sum(thinning.low)
        return by_axes.cost(self.arithmetic, widths, top, shared, thinning.cap - thinning.alive)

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
        certificate = self._certificate(before.sides, step)
        cap, after = self._after_waiting(before, step, floors, certificate)

        thinning = Thinning(low, high, max(before.top, sum(low)), tuple(floors.values()), cap, before.sheets)
        cost = self._sweep_cost(thinning, before.exponents.terms * (1 + before.top / 8))
        if cap < before.top and before.sheets == 1:
            cost = min(cost, self._axes_cost(thinning), key=operator.attrgetter("seconds"))
        cost += self._pass_cost(before, 12 if certificate else 3)
        if before.table and before.table.gap == step.gap and before.top <= before.table.top:
            return after, cost

        cost += self.dual.table_cost(self.arithmetic, range(sum(low), thinning.top + 1), step.gap, cap)
        cost += self.prior.cost(self.arithmetic, before.top)
        if cap < before.top:  # the certificate's factors and the tail's bounds go up to the top, however low the cap
            cost += self.arithmetic.prices.of(entries=40 * before.top, stored=10 * before.top)
        return dataclasses.replace(after, table=TableSize(step.gap, before.top * 3 // 2)), cost

    def _after_waiting(
        self, before: Bounds, step: Wait, floors: dict[Label, int], certificate: Certificate | None
    ) -> tuple[int, Bounds]:
        """The cap, and the sizes of what is likely to be kept below it."""
        sides = {label: Side(floors[label], side.high) for label, side in before.sides.items()}
        cap = top = before.top
        if certificate and (tail := self.dual.tail):
            gap, bits = estimate(step.gap), cut_bits(self.arithmetic)
            cap = certificate.cap(tail, before.top, gap, bits)
            top = max(certificate.slots, min(cap, tail.likely(before.top, gap, bits)[-1]))
            for label, (_, most, age) in before.sides.items():
                if most > 2:
                    most = _lasting(tail, min(most, top), age + gap, certificate.values, bits)
                sides[label] = Side(floors[label], most, age + gap)
        return cap, self._spread(before.filled(sides, top), step, range(before.top + 1))

    def listing(self, history: History) -> Mixture:
        """Without pruning the total only grows, so the table of the last gap serves all gaps of its length."""
        waits = ((point.step.gap, point.size) for point in history.backwards() if isinstance(point.step, Wait))
        gap, top = next(waits, (0, 0))
        gap_before, _ = next(waits, (0, 0))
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
    negligible = min(0.0, tail.log_bound(start, age, others)) - bits * math.log(2)
    more = bisect.bisect(range(others + 1, start + 1), False, key=lambda n: tail.log_bound(start, age, n) < negligible)
    return min(count, 1 + more)
