"""The dual's table, in the forms that thinning multiplies by. One table serves every step with its gap."""

import functools

import sympy

from exactfilter.arithmetic.arrays import Array
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.duals.dual import Dual

_KEPT_GAPS = 30
_CHEAP_ENTRIES = 40_000


class DualTable:
    """The rows p(L, .) for L in `starts`, as far as the total `widest`."""

    def __init__(self, arithmetic: Arithmetic, dual: Dual, gap: sympy.Expr, starts: range, widest: int) -> None:
        self.starts, self.widest = starts, widest
        self.rows = dual.table(arithmetic, starts, gap, widest)
        self._factorials = arithmetic.factorials(starts[-1])
        self._inverses = 1 / self._factorials
        self.for_sweep = functools.cache(self._for_sweep)
        self.for_axes = functools.cache(self._for_axes)

    def covers(self, starts: range, widest: int) -> bool:
        """Whether it has these rows, this far."""
        return starts[0] in self.starts and starts[-1] in self.starts and min(widest, starts[-1]) <= self.widest

    def _for_sweep(self, start: int) -> Array:
        """p(L, l) l! / L!"""
        row = self.rows[start]
        return row * self._factorials[: len(row)] * self._inverses[start]

    def _for_axes(self, start: int) -> Array:
        """p(L, l) / C(L, l)"""
        row = self.for_sweep(start)
        return row * self._factorials[start::-1][: len(row)]


def table_for(arithmetic: Arithmetic, dual: Dual, gap: sympy.Expr, starts: range, widest: int) -> DualTable:
    """A table that covers these rows. In balls, one that replaces another looks ahead, so that a series builds few."""
    recent = _recent(arithmetic, dual)
    table = recent.pop(gap, None)
    if table and not table.covers(starts, widest) and arithmetic.balls and dual.tail:
        starts, widest = _looking_ahead(table, starts, widest)
    if not table or not table.covers(starts, widest):
        table = DualTable(arithmetic, dual, gap, starts, widest)
    recent[gap] = table
    if len(recent) > _KEPT_GAPS:
        del recent[next(iter(recent))]
    return table


def _looking_ahead(old: DualTable, starts: range, widest: int) -> tuple[range, int]:
    """The rows and the width of a table to replace `old`: with room to grow, if that is cheap."""
    top = starts[-1] * 3 // 2 if starts[-1] > old.starts[-1] else old.starts[-1]
    wider = range(min(old.starts[0], starts[0]), top + 1)
    if len(wider) * top >= max(_CHEAP_ENTRIES, 4 * len(starts) * starts[-1]):
        return starts, widest
    if widest >= starts[-1]:  # no cap
        return wider, top
    return wider, max(old.widest, widest * 5 // 4)


def foresee(arithmetic: Arithmetic, dual: Dual, gap: sympy.Expr, top: int) -> None:
    """Build the table up to `top` now, if that is cheap, so that a growing series builds no smaller ones first."""
    if arithmetic.balls and dual.tail and 0 < top * top < _CHEAP_ENTRIES and gap not in _recent(arithmetic, dual):
        table_for(arithmetic, dual, gap, range(1, top + 1), top)


@remembered
def _recent(arithmetic: Arithmetic, dual: Dual) -> dict[sympy.Expr, DualTable]:
    return {}
