"""Turns an expression into applications of the rules of `rounding.py`, on any machine."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence

import sympy

from exactfilter.arithmetic import sums
from exactfilter.arithmetic.ranges import Kind, Range
from exactfilter.arithmetic.tails import AS_GAMMAS
from exactfilter.errors import ExactFilterError, shown
from exactfilter.formulas import rounding
from exactfilter.formulas.rounding import Bounded, Machine

_FUNCTIONS: dict[type, rounding.Rule] = {
    getattr(sympy, name): getattr(rounding, name)
    for name in ["exp", "log", "gamma", "sin", "cos", "atan", "tanh", "erf", "erfc"]
}
_FUNCTIONS[sympy.Abs] = rounding.absolute
_MULTIPLIED_OUT = 16  # the highest power


class Unsupported(ExactFilterError):
    """The target has no way to compute a part of the formula."""


class Lowering:
    """One scope: the formula, or the body of a loop in it. What does not depend on the index is left to `outer`."""

    def __init__(
        self, machine: Machine, symbols: Mapping[sympy.Symbol, Bounded], outer: "Lowering | None" = None
    ) -> None:
        self._machine, self._symbols, self._outer = machine, symbols, outer
        self._known: dict[tuple[sympy.Expr, bool], Bounded] = {}

    def within(self, expression: sympy.Expr, ranges: Iterable[Range]) -> Bounded:
        """The value of the expression, which fails outside the ranges."""
        m, result = self._machine, self.value(expression)
        for quantity, kind in sorted(ranges, key=str):
            amount = self.value(quantity, counting=True)
            if kind is Kind.POSITIVE:
                amount = rounding.add(m, rounding.positive(m, amount), self._number(-1))
            result = rounding.provided(m, result, rounding.whole(m, amount) if kind is Kind.COUNT else amount)
        return result

    def value(self, node: sympy.Expr, counting: bool = False) -> Bounded:
        """If `counting`, the value is a limit, a length or a condition, and is worth the work of keeping it exact."""
        if node in self._symbols:
            return self._symbols[node]
        key = node, counting and not node.is_Atom
        if key not in self._known:
            is_outside = self._outer is not None and not node.has_free(*self._symbols)
            if self._outer is not None and is_outside and (key in self._outer._known or self._machine.hoists):
                return self._outer.value(node, counting)
            if self._outer is not None and node.is_Symbol:
                return self._outer.value(node)
            is_constant = self._is_constant(node)
            self._known[key] = self._machine.constant(node) if is_constant else self._computed(node, counting)
        return self._known[key]

    def _is_constant(self, node: sympy.Expr) -> bool:
        return self._machine.is_constant(node) if self._outer is None else bool(node.is_number)

    def _number(self, number: int) -> Bounded:
        return self.value(sympy.Integer(number))

    def _computed(self, node: sympy.Expr, counting: bool) -> Bounded:
        m = self._machine
        if node.is_Add:
            return functools.reduce(functools.partial(rounding.add, m), (self.value(x, counting) for x in node.args))
        if node.is_Mul or (node.is_Pow and node.exp.is_Integer and node.exp < 0):
            return self._product(sympy.Mul.make_args(node), counting)
        if node.is_Pow:
            return self._power(node.base, node.exp, counting)
        if node.func in _FUNCTIONS:
            return _FUNCTIONS[node.func](m, self.value(node.args[0], counting))
        if isinstance(node, sympy.Sum | sympy.Product):
            return self._repeated(node)
        if isinstance(node, sympy.Piecewise | sympy.KroneckerDelta):
            return self._by_cases(sums.cases_of(node), counting)
        if isinstance(node, sympy.Max | sympy.Min | sympy.floor | sympy.ceiling):
            return self._rounded_or_extreme(node, counting)
        if node.func in AS_GAMMAS:
            return self._factorial(node)
        name = "an integral" if node.has(sympy.Integral) else f"the function {shown(node.func.__name__)}"
        raise Unsupported(f"{m.name} has no way to compute {name} with a bound on its error; use ef.lambdify")

    def _by_cases(self, cases: list[tuple[sympy.Expr, sympy.Basic]], counting: bool) -> Bounded:
        if not cases:
            return rounding.provided(self._machine, self._number(0), self._number(-1))
        (branch, condition), *others = cases
        chosen = self.value(branch, counting)
        if condition is sympy.true:
            return chosen
        return rounding.choose(self._machine, self._truth(condition), chosen, self._by_cases(others, counting))

    def _product(self, factors: Sequence[sympy.Expr], counting: bool) -> Bounded:
        """It multiplies and divides in turn, to put off overflow."""
        m, multiply = self._machine, rounding.multiply_counts if counting else rounding.multiply
        constants, varying = sympy.sift(factors, self._is_constant, binary=True)
        if len(constants) > 1:  # rounded once
            factors = [sympy.Mul(*constants, evaluate=False), *varying]
        below, above = sympy.sift(factors, lambda x: bool(x.is_Pow and x.exp.is_Integer and x.exp < 0), binary=True)
        is_negated = bool(above) and above[0] == -1
        first, *others = above[is_negated:] or [sympy.S.One]
        result = self.value(first, counting)
        for divisor, factor in itertools.zip_longest(below, others):
            if divisor is not None:
                result = self._divided(result, divisor.base, -divisor.exp)
            if factor is not None:
                result = multiply(m, result, self.value(factor, counting))
        return rounding.negate(m, result) if is_negated else result

    def _divided(self, dividend: Bounded, base: sympy.Expr, exponent: sympy.Expr) -> Bounded:
        m = self._machine
        divisor = self.value(base if exponent == 1 else sympy.Pow(base, exponent, evaluate=False))
        quotient = rounding.divide(m, dividend, divisor)
        if base.func is not sympy.factorial:
            return quotient
        is_pole = rounding.positive(m, rounding.negate(m, rounding.whole(m, self.value(base.args[0], counting=True))))
        return rounding.choose(m, is_pole, rounding.multiply(m, dividend, self._number(0)), quotient)

    def _power(self, base: sympy.Expr, exponent: sympy.Expr, counting: bool) -> Bounded:
        m, multiply = self._machine, rounding.multiply_counts if counting else rounding.multiply
        if base == -1:
            return rounding.alternate(m, self.value(exponent, counting=True))
        if exponent.is_Integer and 0 < exponent <= _MULTIPLIED_OUT:
            return functools.reduce(functools.partial(multiply, m), [self.value(base, counting)] * int(exponent))
        return rounding.power(m, self.value(base), self.value(exponent, counting=True))

    def _rounded_or_extreme(self, node: sympy.Expr, counting: bool) -> Bounded:
        m, is_mirrored = self._machine, isinstance(node, sympy.Min | sympy.ceiling)
        is_rounded = isinstance(node, sympy.floor | sympy.ceiling)
        values = [self.value(-x if is_mirrored else x, counting or is_rounded) for x in node.args]
        result = functools.reduce(functools.partial(rounding.larger, m), values)
        result = rounding.floor(m, result) if is_rounded else result
        return rounding.negate(m, result) if is_mirrored else result

    def _factorial(self, node: sympy.Expr) -> Bounded:
        """Loops, so the length has to be whole when the code runs; gamma functions if it plainly is not."""
        m, start, length = self._machine, node.args[0], node.args[-1]
        if node.func is sympy.beta or not length.as_coeff_Add()[0].is_Integer:
            return self.value(sympy.Mul(*(sympy.gamma(z) ** power for z, power in AS_GAMMAS[node.func](*node.args))))
        count = self.value(length, counting=True)
        if node.func is sympy.factorial:
            return rounding.provided(m, self._rising(self._number(1), count), count)
        if node.func is sympy.binomial:
            lowest, one = self.value(start - length + 1, counting=True), self._number(1)

            def step(product: Bounded, j: Bounded) -> Bounded:
                ratio = rounding.divide(m, rounding.add(m, lowest, j), rounding.add(m, one, j))
                return rounding.multiply(m, product, ratio)

            is_negative = rounding.positive(m, rounding.negate(m, rounding.whole(m, count)))
            return rounding.choose(m, is_negative, self._number(0), self._loop(count, one, step))
        lowest = self.value(start if node.func is sympy.rf else start - length + 1, counting=True)
        is_negative = rounding.positive(m, rounding.negate(m, count))
        product = self._rising(rounding.choose(m, is_negative, rounding.add(m, lowest, count), lowest), count)
        return rounding.choose(m, is_negative, rounding.divide(m, self._number(1), product), product)

    def _rising(self, start: Bounded, count: Bounded) -> Bounded:
        m = self._machine
        return self._loop(
            count, self._number(1), lambda product, j: rounding.multiply(m, product, rounding.add(m, start, j))
        )

    def _loop(self, count: Bounded, start: Bounded, step: Callable[[Bounded, Bounded], Bounded]) -> Bounded:
        steps = rounding.steps(self._machine, count)
        return rounding.provided(self._machine, self._machine.loop(steps, start, step), steps)

    def _repeated(self, node: sympy.Sum | sympy.Product) -> Bounded:
        m, (term, index, first, last) = self._machine, sums.outermost(node)
        if last is sympy.oo:
            raise Unsupported(
                f"an infinite sum cannot be written in {m.name} with a bound on its error; use ef.lambdify"
            )
        combine, empty = (rounding.multiply, 1) if isinstance(node, sympy.Product) else (rounding.add, 0)
        count, start = self.value(last - first + 1, counting=True), self.value(first, counting=True)
        is_reversed = rounding.positive(m, rounding.negate(m, count))
        lowest = rounding.whole(m, rounding.choose(m, is_reversed, rounding.add(m, start, count), start))

        def step(total: Bounded, j: Bounded) -> Bounded:
            return combine(m, total, Lowering(m, {index: rounding.add(m, lowest, j)}, self).value(term))

        total = rounding.provided(m, self._loop(count, self._number(empty), step), rounding.absolute(m, lowest))
        # Reversed limits have two readings, which agree only if the terms between them change nothing.
        change = rounding.absolute(m, rounding.add(m, total, self._number(-empty)))
        return rounding.choose(m, is_reversed, rounding.provided(m, total, rounding.negate(m, change)), total)

    def _truth(self, condition: sympy.Basic) -> Bounded:
        """1 or 0."""
        m, no, yes = self._machine, self._number(0), self._number(1)
        if isinstance(condition, sympy.And):
            return functools.reduce(lambda a, b: rounding.choose(m, a, b, no), map(self._truth, condition.args))
        if isinstance(condition, sympy.Or):
            return functools.reduce(lambda a, b: rounding.choose(m, a, yes, b), map(self._truth, condition.args))
        if isinstance(condition, sympy.ITE):
            return rounding.choose(m, *map(self._truth, condition.args))
        if condition in (sympy.true, sympy.false):
            return yes if condition else no
        if not condition.is_Relational:
            raise Unsupported(f"cannot decide {shown(condition)}: write conditions with Eq, Ne, <, <=, & and |")
        is_greater = condition.rel_op in (">", "<=")
        excess = self.value(condition.lhs - condition.rhs if is_greater else condition.rhs - condition.lhs, True)
        strict = rounding.positive(m, rounding.absolute(m, excess) if condition.rel_op in ("==", "!=") else excess)
        return strict if condition.rel_op in (">", "<", "!=") else rounding.choose(m, strict, no, yes)
