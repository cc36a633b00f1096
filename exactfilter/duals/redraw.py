"""The dual of the refresh model (Example 1): all observations are forgotten at once."""

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.ranges import Ranges
from exactfilter.arithmetic.sensitivity import Extent, Sensitivity
from exactfilter.duals import formulas
from exactfilter.duals.dual import Dual
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost


class Redraw(Dual):
    """Jumps from any counts straight to zero, at `rate`.

    >>> Redraw("beta").transition([2, 1], [0, 0], "t")
    1 - exp(-beta*t)
    """

    forgets_at_once = given_by_formulas = True

    def __init__(self, rate: parameters.Parameter = 1) -> None:
        self.rate = parameters.nonnegative(rate, "the rate")

    def leaving_formula(self, total: sympy.Expr) -> sympy.Expr:
        return self.rate

    def total_formula(self, passage: formulas.Passage) -> sympy.Expr:
        return formulas.redraw(passage, self.rate)

    def jump_rates(self, total: int) -> dict[int, sympy.Expr]:
        return {0: self.rate}

    def leaving_rate(self, total: int) -> sympy.Expr:
        return self.rate if total else sympy.S.Zero

    def ranges_up_to(self, top: int) -> Ranges:
        return frozenset()

    @property
    def frozen(self) -> bool:
        return bool(self.rate == 0)

    def is_known_to_suit(self, prior: Prior) -> bool:
        return True

    def inputs_up_to(self, top: int) -> list[sympy.Expr]:
        return [self.rate]

    def paces(self) -> list[sympy.Expr]:
        return [self.rate]

    def sensitivity(self, extent: Extent) -> Sensitivity:
        return Sensitivity(frozenset([self.rate]), extent.samples + 2 * self.rate * (extent.last - extent.first))

    def series(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> list[Value]:
        stay = arithmetic.exp(-arithmetic.number(self.rate) * arithmetic.number(gap))
        chances = {0: 1 - stay, start: stay}
        return [chances.get(end, arithmetic.zero) for end in ends]

    def series_cost(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Cost:
        return arithmetic.cost(len(ends), len(ends))
