"""A dual whose speed changes with time."""

from collections.abc import Callable
from typing import NoReturn

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.sensitivity import Extent, Sensitivity
from exactfilter.duals.dual import Dual
from exactfilter.duals.speeds import Speeds
from exactfilter.errors import ExactFilterError


class Changing(Dual):
    """It has no rates of its own, so nothing can take it for one speed. Its `steady` form runs on stretched gaps."""

    given_by_formulas = True
    speeds: Speeds

    def __init__(self, at_speed_one: Dual, speeds: Speeds) -> None:
        self.at_speed_one, self.speeds = at_speed_one, speeds

    @property
    def steady(self) -> Dual:
        return self.at_speed_one

    def paces(self) -> list[sympy.Expr]:
        return list(self.speeds.speeds)

    def sensitivity(self, extent: Extent) -> Sensitivity | None:
        """In each gap all rates gain one more factor, the mean speed. That at most doubles the count."""
        if parameters.symbols_of(self.speeds.times):
            return None
        longest = (extent.last - extent.first) * sympy.Add(*self.paces())
        steady = self.at_speed_one.sensitivity(extent._replace(first=sympy.S.Zero, last=longest))
        return steady and Sensitivity(steady.quantities.union(self.paces()), 2 * steady.count)

    def jump_rates(self, total: int) -> NoReturn:
        raise ExactFilterError("this needs one speed for all times, and the speed changes; give the model one speed")

    def inputs_up_to(self, top: int) -> NoReturn:
        self.jump_rates(top)


def at_speed(dual_at: Callable[[sympy.Expr], Dual], speed: sympy.Expr | Speeds) -> Dual:
    """The dual that `dual_at` makes of one speed, at a speed that may change."""
    return Changing(dual_at(sympy.S.One), speed) if isinstance(speed, Speeds) else dual_at(speed)
