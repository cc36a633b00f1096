"""Turns an expression into applications of the rules of `rounding.py`, on any machine."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence

import sympy

from exactfilter.arithmetic import sums
from exactfilter.arithmetic.ranges import Kind, Range
from exactfilter.arithmetic.tails import AS_GAMMAS
from exactfilter.errors import ExactFilterError, shown
from exactfilter.formulas import rounding
from exactfilter.formulas.rounding import Bounded, Machine, Step, absolute, choose, positive, provided, whole

_FUNCTIONS: dict[type, Callable[[Bounded], Bounded]] = {
    getattr(sympy, name): getattr(rounding, name)
    for name in ["exp", "log", "gamma", "sin", "cos", "atan", "tanh", "erf", "erfc"]
}
_FUNCTIONS[sympy.Abs] = absolute
_MULTIPLIED_OUT = 16  # the highest power


class Unsupported(ExactFilterError):
    """The target has no way to compute a part of the formula."""


class Lowering:
    """One scope: the formula, or the body of a loop in it. What does not depend on the index is left to `outer`."""

    def __init__(
        self, machine: Machine, symbols: Mapping[sympy.Symbol, Bounded], outer: Lowering | None = None
    ) -> None:
        self._machine, self._symbols, self._outer = machine, symbols, outer
        self._known: dict[tuple[sympy.Expr, bool], Bounded] = {}

    def within(self, expression: sympy.Expr, ranges: Iterable[Range]) -> Bounded:
        """The value of the expression, which fails outside the ranges."""
        result = self.value(expression)
        for quantity, kind in sorted(ranges, key=str):
            amount = self.value(quantity, counting=True)
            if kind is Kind.POSITIVE:
                amount = positive(amount) + self._number(-1)
            result = provided(result, whole(amount) if kind is Kind.COUNT else amount)
        return result

    def value(self, node: sympy.Expr, counting: bool = False) -> Bounded:
        """If `counting`, the value is a limit, a length or a condition, and is worth the work of keeping it exact."""
        if node in self._symbols:
            return self._symbols[node]
        key = node, counting and not node.is_Atom
        outer = self._outer
        if key not in self._known:
            is_outside = outer and not node.has_free(*self._symbols)
            if outer and is_outside and (node.is_Symbol or key in outer._known or self._machine.hoists):
                return outer.value(node, counting)
            is_constant = self._is_constant(node)
            self._known[key] = self._machine.constant(node) if is_constant else self._computed(node, counting)
        return self._known[key]

    def _is_constant(self, node: sympy.Expr) -> bool:
        return self._machine.is_constant(node) if self._outer is None else bool(node.is_number)

    def _number(self, number: int) -> Bounded:
        return self.value(sympy.Integer(number))

    def _computed(self, node: sympy.Expr, counting: bool) -> Bounded:
        if node.is_Add:
            return functools.reduce(operator.add, (self.value(term, counting) for term in node.args))
        if node.is_Mul or _is_divisor(node):
            return self._product(sympy.Mul.make_args(node), counting)
        if node.is_Pow:
            return self._power(node.base, node.exp, counting)
        if node.func in _FUNCTIONS:
            return _FUNCTIONS[node.func](self.value(node.args[0], counting))
        if isinstance(node, sympy.Sum | sympy.Product):
            return self._repeated(node)
        if isinstance(node, sympy.Piecewise | sympy.KroneckerDelta):
            return self._by_cases(sums.cases_of(node), counting)
        if node.func is sympy.Max:
            return functools.reduce(rounding.larger, (self.value(x, counting) for x in node.args))
        if node.func is sympy.Min:
            return -functools.reduce(rounding.larger, (self.value(-x, counting) for x in node.args))
        if node.func is sympy.floor:
            return rounding.floor(self.value(node.args[0], counting=True))
        if node.func is sympy.ceiling:
            return -rounding.floor(self.value(-node.args[0], counting=True))
        if node.func in AS_GAMMAS:
            return self._factorial(node)
        name = "an integral" if node.has(sympy.Integral) else f"the function {shown(node.func.__name__)}"
        raise self._unsupported(name)

    def _unsupported(self, part: str) -> Unsupported:
        return Unsupported(
            f"{self._machine.name} has no way to compute {part} with a bound on its error; use ef.lambdify"
        )

    def _by_cases(self, cases: list[tuple[sympy.Expr, sympy.Basic]], counting: bool) -> Bounded:
        if not cases:
            return provided(self._number(0), self._number(-1))  # a failure
        (branch, condition), *others = cases
        chosen = self.value(branch, counting)
        if condition is sympy.true:
            return chosen
        return choose(self._truth(condition), chosen, self._by_cases(others, counting))

    def _product(self, factors: Sequence[sympy.Expr], counting: bool) -> Bounded:
        """It multiplies and divides in turn, to put off overflow."""
        multiply = rounding.multiply_counts if counting else rounding.multiply
        constants, varying = sympy.sift(factors, self._is_constant, binary=True)
        if len(constants) > 1:  # rounded once
            factors = [sympy.Mul(*constants, evaluate=False), *varying]
        below, above = sympy.sift(factors, _is_divisor, binary=True)
        is_negated = above[:1] == [-1]
        first, *others = (above[1:] if is_negated else above) or [sympy.S.One]
        result = self.value(first, counting)
        for divisor, factor in itertools.zip_longest(below, others):
            if divisor is not None:
                result = self._divided(result, divisor.base, -divisor.exp)
            if factor is not None:
                result = multiply(result, self.value(factor, counting))
        return -result if is_negated else result

    def _divided(self, dividend: Bounded, base: sympy.Expr, exponent: sympy.Expr) -> Bounded:
        quotient = dividend / self.value(base if exponent == 1 else sympy.Pow(base, exponent, evaluate=False))
        if base.func is not sympy.factorial:
            return quotient
        is_pole = positive(-whole(self.value(base.args[0], counting=True)))
        return choose(is_pole, dividend * self._number(0), quotient)

    def _power(self, base: sympy.Expr, exponent: sympy.Expr, counting: bool) -> Bounded:
        if base == -1:
            return rounding.alternate(self.value(exponent, counting=True))
        if exponent.is_Integer and 0 < exponent <= _MULTIPLIED_OUT:
            multiply = rounding.multiply_counts if counting else rounding.multiply
            return functools.reduce(multiply, [self.value(base, counting)] * int(exponent))
        return rounding.power(self.value(base), self.value(exponent, counting=True))

    def _factorial(self, node: sympy.Expr) -> Bounded:
        """Loops, so the length has to be whole when the code runs; gamma functions if it plainly is not."""
        start, length = node.args[0], node.args[-1]
        if node.func is sympy.beta or not length.as_coeff_Add()[0].is_Integer:
            return self.value(sympy.Mul(*(sympy.gamma(z) ** power for z, power in AS_GAMMAS[node.func](*node.args))))
        count = self.value(length, counting=True)
        one = self._number(1)
        if node.func is sympy.factorial:
            return provided(self._rising(one, count), count)
        lowest = self.value(start if node.func is sympy.rf else start - length + 1, counting=True)
        if node.func is sympy.binomial:
            product = self._loop(count, one, lambda product, j: product * ((lowest + j) / (one + j)))
            return choose(positive(-whole(count)), self._number(0), product)
        is_negative = positive(-count)
        product = self._rising(choose(is_negative, lowest + count, lowest), count)
        return choose(is_negative, one / product, product)

    def _rising(self, start: Bounded, count: Bounded) -> Bounded:
        return self._loop(count, self._number(1), lambda product, j: product * (start + j))

    def _loop(self, count: Bounded, start: Bounded, step: Step) -> Bounded:
        steps = rounding.steps(count)
        return provided(self._machine.loop(steps, start, step), steps)

    def _repeated(self, node: sympy.Sum | sympy.Product) -> Bounded:
        term, index, first, last = sums.outermost(node)
        if last is sympy.oo:
            raise self._unsupported("an infinite sum")
        combine, empty = (rounding.multiply, 1) if isinstance(node, sympy.Product) else (rounding.add, 0)
        count = self.value(last - first + 1, counting=True)
        start = self.value(first, counting=True)
        is_reversed = positive(-count)
        lowest = whole(choose(is_reversed, start + count, start))

        def step(total: Bounded, j: Bounded) -> Bounded:
            return combine(total, Lowering(self._machine, {index: lowest + j}, self).value(term))

        total = provided(self._loop(count, self._number(empty), step), absolute(lowest))
        # Reversed limits have two readings, which agree only if the terms between them change nothing.
        change = absolute(total + self._number(-empty))
        return choose(is_reversed, provided(total, -change), total)

    def _truth(self, condition: sympy.Basic) -> Bounded:
        """1 or 0."""
        no, yes = self._number(0), self._number(1)
        if isinstance(condition, sympy.And):
            return functools.reduce(lambda a, b: choose(a, b, no), map(self._truth, condition.args))
        if isinstance(condition, sympy.Or):
            return functools.reduce(lambda a, b: choose(a, yes, b), map(self._truth, condition.args))
        if isinstance(condition, sympy.ITE):
            return choose(*map(self._truth, condition.args))
        if condition in (sympy.true, sympy.false):
            return yes if condition else no
        if not condition.is_Relational:
            raise Unsupported(f"cannot decide {shown(condition)}: write conditions with Eq, Ne, <, <=, & and |")
        relation = condition.rel_op
        difference = condition.lhs - condition.rhs
        excess = self.value(difference if relation in (">", "<=") else -difference, counting=True)
        strict = positive(absolute(excess) if relation in ("==", "!=") else excess)
        return strict if relation in (">", "<", "!=") else choose(strict, no, yes)


def _is_divisor(factor: sympy.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Integer and factor.exp < 0)
