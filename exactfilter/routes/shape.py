"""Follows the size of the mixture through a plan without computing it, to estimate each step's cost."""

import functools
import math
import zlib
from collections.abc import Collection

import numpy as np
import sympy

from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.estimates import estimate
from exactfilter.data.samples import Label, Sample
from exactfilter.duals.death import DeathProcess
from exactfilter.duals.dual import Dual, Wait
from exactfilter.mixture import Slot
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, magnitude
from exactfilter.routes import capping
from exactfilter.routes.events import Origin

_STEP_SECONDS = 1.5e-4  # NumPy's overhead, for each step and for each level of a sweep
_LEVEL_SECONDS = 4e-5
_COLUMN_SECONDS = 5e-6


class Shape:
    """Under a death process the components fill a box, cut off at the level `top`. `size` counts them.

    It is exact as long as nothing is lumped, capped or pruned. Under redraws it is an upper bound.
    """

    def __init__(self, arithmetic: Arithmetic, prior: Prior, dual: Dual, one_level: bool) -> None:
        self.arithmetic, self.prior, self.dual, self.one_level = arithmetic, prior, dual, one_level
        self.low: dict[Label, int] = {}
        self.high: dict[Label, int] = {}
        self.top, self.size = 0, 1
        self.terms = 1.0  # in one exact value
        self._exponents = np.zeros(1)
        self._tables: dict[sympy.Expr, int] = {}

    def _cost(self, operations: float, stored: float, terms: float = 1) -> Cost:
        cost = self.arithmetic.cost(magnitude(operations), magnitude(stored), magnitude(self.terms * terms))
        return Cost(cost.seconds + _STEP_SECONDS, cost.bytes + magnitude(self.size) * 12 * len(self.high))

    def reading(self) -> Cost:
        """The cost of one pass over the components."""
        size = magnitude(self.size)
        columns = Cost(len(self.high) * (_COLUMN_SECONDS + size * 1e-8))
        return columns + self._cost(size * (2 + min(len(self.high), 10) / 2), 3 * size)

    def start(self, origin: Origin) -> Cost:
        columns = dict(zip(origin.labels, zip(*origin.rows, strict=True), strict=True))
        self.low = {label: min(column) for label, column in columns.items()}
        self.high = {label: max(column) for label, column in columns.items()}
        self.top, self.size = max(map(sum, origin.rows)), len(origin.rows)
        return self.reading()

    def observe(self, sample: Sample, required: Collection[Label], lumped: Collection[Label]) -> Cost:
        for label in required:
            self.low[label] = max(self.low[label], 1)
        for label, count in sample:
            self.low[label], self.high[label] = self.low.get(label, 0) + count, self.high.get(label, 0) + count
            self.top += count
        before = self.reading()
        for label in lumped:
            for bounds in (self.low, self.high):
                bounds[Slot.LUMPED] = bounds.get(Slot.LUMPED, 0) + bounds.pop(label)
        if isinstance(self.dual, DeathProcess) and (required or lumped):
            self.size = min(self.size, self._points(self.low, self.top))
        return before

    def cap(self, gap: sympy.Expr, survivors: Collection[Label]) -> int | None:
        labels = tuple(self.prior.base.atoms if self.one_level else self.high)
        cap = capping.choose(self.arithmetic, self.prior, self.dual, gap, self.top, labels, len(survivors))
        return cap if cap < self.top else None

    def wait(self, wait: Wait) -> Cost:
        if not isinstance(self.dual, DeathProcess):
            cost = self.reading() + self.prior.evaluation_cost(self.arithmetic, magnitude(self.size), self.top)
            self.size += not wait.survivors
            self._spread(wait.gap, [0, 1] if not wait.survivors else [1])
            self.terms = self.terms if wait.survivors or self.prior.elementary else 2 * self.terms
            return cost
        top, first = self.top, sum(self.low.values())
        if self.one_level:
            self.top = top if wait.cap is None else wait.cap
            cost = self._one_level(wait, top)
        else:
            cost = self._leap(wait) if wait.leap else self._sweep(wait)
            self.top, self.low = top if wait.cap is None else wait.cap, self._floors(wait)
            self.size = self._points(self.low, self.top)
            cost += self._table(wait, first, top)
        self.high = {label: min(count, self.top) for label, count in self.high.items()}
        self._spread(wait.gap, range(top + 1))
        return cost + Cost(magnitude(top) * _LEVEL_SECONDS)

    def leap_is_cheaper(self, wait: Wait) -> bool:
        return wait.cap is not None and not self.one_level and self._leap(wait).seconds < self._sweep(wait).seconds

    def _floors(self, wait: Wait) -> dict[Label, int]:
        return {label: int(label in wait.survivors) for label in self.high}

    def _one_level(self, wait: Wait, top: int) -> Cost:
        cells = len(self.prior.base.atoms)
        widest = min(top, sum(self.high.values()) - max(self.high.values(), default=0))
        self.high = dict.fromkeys(self.prior.base.atoms, self.top)
        self.size = math.comb(self.top + cells - 1, cells - 1)
        slab = magnitude(math.comb(widest + cells - 1, cells - 1))
        down = magnitude(math.comb(widest + cells, cells)) + slab * (top - widest)
        kept = magnitude(math.comb(self.top + cells, cells))
        operations = (cells - 0.5) * down + (cells + 3) * kept
        row = self.dual.row_cost(self.arithmetic, top, wait.gap, range(self.top + 1))
        row = row if self._tables.get(wait.gap) != top else Cost()
        self._tables[wait.gap] = top
        return row + self._cost(operations, 3 * slab + 2 * kept, 1 + top / 4)

    def _table(self, wait: Wait, first: int, top: int) -> Cost:
        if top <= self._tables.get(wait.gap, -1) and first < 30:
            return Cost()
        self._tables[wait.gap] = top * 3 // 2
        rows, width = top - first + 1, min(top, self.top + top - first) + 1
        return self.dual.row_cost(self.arithmetic, top, wait.gap, range(width)) + self.arithmetic.cost(
            magnitude(8 * rows * width), magnitude(rows * min(width, self.top + 1)), top / 3
        )

    def _sweep(self, wait: Wait) -> Cost:
        floors, cap = self._floors(wait), self.top if wait.cap is None else wait.cap
        targets, visited = (magnitude(self._points(floors, level)) for level in (cap, self.top))
        slots = max(1, cap - len(wait.survivors) + 1) * (0.5 if wait.cap is None else 0.8)
        if self.arithmetic.precision and wait.cap is None and sorted([0, 0, *self.high.values()])[-2] > 8:
            slots = min(slots, sum(self.low.values()) + self.arithmetic.precision / 4)  # far sources are dropped
        operations = visited * (self._edges(floors) + 1.5) * (1 + slots / 4) + 6 * (magnitude(self.size) + targets)
        widest_level = min(visited, visited * (1 + len(self.high)) / max(1, 1 + self.top - len(wait.survivors)))
        return self._cost(operations, 4 * targets + 1.5 * slots * widest_level, 1 + self.top / 8)

    def _leap(self, wait: Wait) -> Cost:
        floors, cap = self._floors(wait), wait.cap or 0
        shared = {label: count for label, count in self.low.items() if count > floors[label]}
        points = 1.5 * magnitude(max(self.size, self._points(floors, cap)))
        slots = min(cap, self.top - sum(self.low.values())) / 2 + 1
        moves = sum(min(count + 1, 1 + cap / (1 + len(self.high))) for count in shared.values())
        operations = points * ((self._edges(floors) + 2 * moves) * (1 + slots / 4) + 3 * slots + 15)
        return self._cost(operations + 8 * magnitude(self.size), points * (6 + 1.2 * slots))

    def _edges(self, floors: dict[Label, int]) -> float:
        """How many neighbours a typical point has one level down."""
        return sum(min(1, (high - floors[label]) / 2) for label, high in self.high.items())

    def _points(self, low: dict[Label, int], top: int) -> int:
        """The number of points of the box from `low`, on the levels up to `top`."""
        sides = tuple(sorted(high - low[label] for label, high in self.high.items()))
        return _points_within(sides, top - sum(low.values()))

    def _spread(self, gap: sympy.Expr, totals: Collection[int]) -> None:
        """Count the distinct exponents of an exact value, by trying them at one generic point."""
        if self.arithmetic.precision is not None:
            return
        before = len(self._exponents)
        if before * len(totals) > 100_000 or len(totals) > 2000:
            self.terms = magnitude(self.terms * (1 + math.sqrt(len(totals))))
            return
        rates = [_generic(sum(self.dual.jumps([total]).values(), sympy.S.Zero) * gap) for total in totals]
        sums = np.sort(np.add.outer(self._exponents, rates).ravel())
        self._exponents = sums[np.append(True, np.diff(sums) > 1e-12 * sums[1:])]
        self.terms *= len(self._exponents) / before


def _generic(expression: sympy.Expr) -> float:
    point = {s: sympy.Rational(zlib.crc32(s.name.encode()), 2**32) + 1 for s in expression.free_symbols}
    value = abs(expression.xreplace(point))
    return estimate(value) if value != 0 else 0.0


@functools.lru_cache(maxsize=4096)
def _points_within(sides: tuple[int, ...], room: int) -> int:
    box = math.prod(side + 1 for side in sides)
    if room >= sum(sides):
        return box
    if room * len(sides) > 10**6:
        return box if room > 10**5 else min(box, math.comb(room + len(sides), len(sides)))
    by_level = np.zeros(max(room, 0) + 1)
    by_level[0] = 1
    for side in sides:
        by_level = np.cumsum(by_level)
        by_level[side + 1 :] -= by_level[: max(0, len(by_level) - side - 1)].copy()
        if by_level.max() > 1e100:
            return min(box, math.comb(room + len(sides), len(sides)))
    return max(1, int(by_level.sum()))
