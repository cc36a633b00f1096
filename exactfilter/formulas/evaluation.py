"""Proven digits of a formula at given values of its symbols."""

import functools
from collections.abc import Iterable, Mapping

import sympy
from flint import arb

from exactfilter.arithmetic import derivatives, parameters, ranges, sums, trees
from exactfilter.arithmetic.balls import compiled
from exactfilter.arithmetic.numbers import deepest, proven_ball
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import GUARD_BITS, accuracy, bits_for, checked_digits, to_float
from exactfilter.errors import ExactFilterError, shown
from exactfilter.formulas.singularities import at_infinity, ball_at, continued
from exactfilter.resources import check_deadline, timed


class Formula:
    """A user's expression or text, or a result of ours, with its symbols by name and the ranges that it knows."""

    def __init__(self, form: Parameter) -> None:
        self.expression = derivatives.carried_out(parameters.parameter(form, "the expression"))
        self.ranges = ranges.known_to(form)
        self._symbols = set(self.expression.free_symbols)
        self.names = sorted({symbol.name for symbol in self._symbols})
        for node in trees.parts(self.expression):
            if isinstance(node, sympy.Derivative):
                raise ExactFilterError(f"cannot prove digits of the derivative of {shown(node.expr)}")
        self._has_integral = self.expression.has(sympy.Integral)

    @functools.cached_property
    def _program(self) -> sums.Program:
        return compiled(self.expression)

    def known_from(self, names: Iterable[str]) -> tuple[list[ranges.Range], list[sympy.Symbol]]:
        """The ranges that values for these `names` decide, and the symbols of those and of the expression."""
        given = set(names)
        decided = [bound for bound in self.ranges if parameters.symbols_of([bound.quantity]).keys() <= given]
        return decided, sorted(self._symbols.union(*(bound.quantity.free_symbols for bound in decided)), key=str)

    def require_values(self, given: Iterable[str], example: str) -> None:
        """Refuse unless every symbol is among the `given` names."""
        if missing := sorted(set(self.names) - set(given)):
            raise ExactFilterError(f"give a number for {shown(', '.join(missing))}, as in {example}{missing[0]}=1)")

    def ball(self, values: Mapping[str, sympy.Expr], bits: int) -> arb:
        """An enclosure of relative accuracy `bits`, at exact numbers."""
        ranges.require(self.ranges, values)
        point = {symbol: values[symbol.name] for symbol in self._symbols}
        return timed(lambda: self._ball(point, bits))

    def _ball(self, point: Mapping[sympy.Symbol, sympy.Expr], bits: int) -> arb:
        """Balls first: substituting in SymPy is slow, and is needed only for exact zeros and integrals."""
        if sympy.oo in point.values():
            return proven_ball(at_infinity(self.expression, point), bits)
        if self._has_integral:
            return proven_ball(self.expression.xreplace(point), bits)
        expression = self.expression
        program = self._program
        precision = bits + GUARD_BITS
        is_regular = False
        while precision <= 2 * deepest(bits):
            check_deadline()
            ball = ball_at(program, point, precision)
            reached = accuracy([ball])
            if reached >= bits and ball.is_finite():
                return ball
            if not ball.is_finite() and not is_regular and precision > 2 * bits:
                expression = continued(expression, point)
                program = compiled(expression)
                is_regular = True
            elif 2 < reached < bits:  # the ball shows how many bits were lost
                precision += bits - reached + GUARD_BITS
            else:
                precision *= 3
        return proven_ball(sums.unrolled(expression, point, compiled), bits)


def exact_value(value: Parameter, name: str) -> sympy.Expr:
    """The value of a symbol, which may be plus infinity."""
    return sympy.oo if parameters.is_infinite(value) else parameters.parameter(value, name)


def evaluate(expression: Parameter, /, digits: int = 15, **values: Parameter) -> sympy.Expr:
    """Proven digits of a closed form, with its symbols given by name.

    It may have sums, products, cases and derivatives. At a removable singularity, or at an infinite time, the
    value is the limit.

    >>> evaluate("1 - exp(-theta*t)", digits=20, theta=2, t="1e-50")
    2.0000000000000000000e-50
    >>> evaluate("Sum(binomial(n, k)*(exp(k*x) - 1)/x, (k, 0, n))", n=3, x=0)
    12.0000000000000
    """
    formula = Formula(expression)
    wanted = checked_digits(digits) or 15
    exact = {name: exact_value(value, name) for name, value in values.items()}
    numbers = {name: value for name, value in exact.items() if not value.free_symbols}
    formula.require_values(numbers, "evaluate(form, ")
    return to_float(formula.ball(numbers, bits_for(wanted)), wanted)
