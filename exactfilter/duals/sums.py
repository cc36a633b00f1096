"""The sum of two duals: both act at once."""

import dataclasses
import operator

import sympy

from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.ranges import Ranges
from exactfilter.arithmetic.sensitivity import Extent, Sensitivity
from exactfilter.duals import forward
from exactfilter.duals.clock import Clocked
from exactfilter.duals.dual import Dual, Tail
from exactfilter.priors.prior import Prior


class Sum(Clocked):
    """What `first + second` gives. Their rates add.

    >>> import exactfilter as ef
    >>> (ef.Kingman(1) + ef.Redraw("beta")).jump_rates(3)
    {2: 9/2, 0: beta}
    """

    def __init__(self, first: Dual, second: Dual) -> None:
        self.first, self.second, self._parts = first, second, (first, second)
        self.reaches_every_total = first.reaches_every_total or second.reaches_every_total
        clocks = {part.clock for part in self._parts if not (part.frozen or part.forgets_at_once)}  # those suit any
        self.forgets_at_once = not clocks
        self.clock = clocks.pop() if len(clocks) == 1 else None
        tails = [part.tail for part in self._parts if part.tail and not part.frozen]
        self.tail = _FasterTail(tails[0]) if tails and self.clock is not None else None

    def __repr__(self) -> str:
        return f"{self.first!r} + {self.second!r}"

    def jump_rates(self, total: int) -> dict[int, sympy.Expr]:
        first, second = (part.rates_from(total) for part in self._parts)
        return {end: first.get(end, 0) + second.get(end, 0) for end in sorted(first | second, reverse=True)}

    def leaving_formula(self, total: sympy.Expr) -> sympy.Expr | None:
        first, second = (sympy.S.Zero if part.frozen else part.leaving_formula(total) for part in self._parts)
        return None if first is None or second is None else first + second

    def leaving_rate(self, total: int) -> sympy.Expr:
        rate = self.first.leaving_rate(total) + self.second.leaving_rate(total)
        return forward.canonical(rate) if self.clock is None else rate

    def leaving_values(self, arithmetic: Arithmetic, totals: range) -> list[Value]:
        return list(map(operator.add, *(part.leaving_values(arithmetic, totals) for part in self._parts), strict=True))

    @property
    def frozen(self) -> bool:
        return self.first.frozen and self.second.frozen

    def is_known_to_suit(self, prior: Prior) -> bool:
        return all(part.is_known_to_suit(prior) for part in self._parts)

    def part_to_check(self, prior: Prior) -> Dual:
        """Reversibility is linear in the rates."""
        doubtful = [part.part_to_check(prior) for part in self._parts if not part.is_known_to_suit(prior)]
        return doubtful[0] if len(doubtful) == 1 else self

    def inputs_up_to(self, top: int) -> list[sympy.Expr]:
        return [*self.first.inputs_up_to(top), *self.second.inputs_up_to(top)]

    def ranges_up_to(self, top: int) -> Ranges:
        return self.first.ranges_up_to(top) | self.second.ranges_up_to(top)

    def paces(self) -> list[sympy.Expr]:
        return [*self.first.paces(), *self.second.paces()]

    def sensitivity(self, extent: Extent) -> Sensitivity | None:
        """Mark each jump with the part that made it. The density of a path is then a product of one for each part."""
        first, second = (part.sensitivity(extent) for part in self._parts)
        return first and second and first + second


@dataclasses.dataclass(frozen=True)
class _FasterTail:
    """Parts with one clock commute. Let the one with the `slower` tail act first; the other can only take away more."""

    slower: Tail

    def bounds(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, lowest: int) -> Array:
        return self.slower.bounds(arithmetic, start, gap, lowest)

    def log_bound(self, start: int, gap: float, end: int) -> float:
        return self.slower.log_bound(start, gap, end)

    def likely(self, start: int, gap: float, bits: float) -> range:
        return range(self.slower.likely(start, gap, bits).stop)
