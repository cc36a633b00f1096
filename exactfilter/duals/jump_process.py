"""A dual from a user's rates."""

from collections.abc import Callable, Iterator

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.duals.dual import Dual
from exactfilter.duals.rates import Total, exact_rate
from exactfilter.errors import ExactFilterError
from exactfilter.resources import Cost

START, END = sympy.symbols("n k")
_RATE_SECONDS = 5e-5


class JumpProcess(Dual):
    """Jumps from the total n to each total k < n at `rate`: a formula in `n` and `k`, or a function of the two.

    A function gets whole numbers whose quotients are exact, and whose comparisons are 1 or 0.

    >>> JumpProcess(lambda n, k: n / 3 * (k == n - 1) + (k == 0)).jump_rates(4)
    {3: 4/3, 0: 1}
    >>> JumpProcess("c").transition([3], [1], "t")
    exp(-c*t) - exp(-2*c*t)
    """

    _variable = "n"

    def __init__(self, rate: Parameter | Callable[[int, int], Parameter]) -> None:
        self.given_by_formulas = isinstance(rate, sympy.Expr) or not callable(rate)
        if self.given_by_formulas:
            rate = parameters.substituted(parameters.parameter(rate, "the rate"), {"n": START, "k": END})
        self.rate: sympy.Expr = rate  # or a function
        self.rates_from(1)

    def __repr__(self) -> str:
        return super().__repr__() if self.given_by_formulas else f"JumpProcess({getattr(self.rate, '__name__', '...')})"

    def jump_rates(self, total: int) -> dict[int, sympy.Expr]:
        given = ((end, self._rate(total, end)) for end in reversed(range(total)))
        return {end: exact_rate(rate, f"the rate from n = {total} to {end}") for end, rate in given if rate != 0}

    def _rate(self, total: int, end: int) -> Parameter:
        if isinstance(self.rate, sympy.Expr):
            return self.rate.xreplace({START: sympy.Integer(total), END: sympy.Integer(end)})
        try:
            return self.rate(Total(total), Total(end))
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise ExactFilterError(f"the rate function fails at n = {total}, k = {end}: {error}") from error

    def inputs(self) -> Iterator[sympy.Expr]:
        if isinstance(self.rate, sympy.Expr):
            yield from self.rate.free_symbols - {START, END}
        else:
            yield from super().inputs()

    def inputs_up_to(self, top: int) -> list[sympy.Expr]:
        pairs = min(top, 10**6) ** 2 / 2
        Cost(pairs * _RATE_SECONDS, pairs * 200).require(f"Reading every rate up to {top:,}", "Use smaller counts")
        return super().inputs_up_to(top)

    def _substituted(self, values: dict[str, sympy.Expr]) -> JumpProcess:
        return super()._substituted({name: value for name, value in values.items() if name in self.symbols})
