"""Both sides of a duality as FLINT polynomials, or quotients of them, for many counts in turn."""

import functools
import operator
from collections.abc import Callable, Iterator

import sympy

from exactfilter.lattices.lattice import Counts
from exactfilter.verification.duality.conjecture import Conjecture
from exactfilter.verification.duality.hypergeometric import Series
from exactfilter.verification.duality.rational_functions import FunctionField, RationalFunction, product, quotient

type Formula = Callable[[Counts], RationalFunction]

_REMEMBERED = 1 << 14
_LONGEST_DENOMINATOR = 2000  # in terms; a gcd of longer ones is slow, and cannot be interrupted


class NotRational(Exception):
    """The conjecture needs SymPy."""


class RationalEngine:
    """For conjectures in which h is a rational function once the counts are numbers."""

    def __init__(self, conjecture: Conjecture) -> None:
        self._conjecture = conjecture
        terms = conjecture.generator.terms
        formulas = [conjecture.h_as_series, conjecture.generator.expression, *terms.values(), *conjecture.rates]
        self._moving = {*conjecture.variables, *conjecture.flow}
        self._field = FunctionField(self._moving.union(*map(self._constants, formulas)))
        self._zero, self._one = self._field.constant(0), self._field.constant(1)
        self._compiled = functools.cache(self._compile)
        self._products = functools.cache(lambda start: [self._one])
        self._h = self._compiled(conjecture.h_as_series)
        self._killing = self._compiled(conjecture.killing)
        self._terms = [(self._action(term), self._compiled(factor)(())) for term, factor in terms.items()]
        self._flow = [(self._field.axis(s), self._compiled(speed)) for s, speed in conjecture.flow.items()]

    def holds_at(self, point: Counts) -> bool:
        """True proves the duality at these counts."""
        h = _checked(self._h(point))
        left = self._zero
        for action, coefficient in self._terms:
            left += product(coefficient, action(h))
        right = -(self._killing(point) * h)
        for formula, target in self._conjecture.moves(point):
            if rate := self._compiled(formula)(point):
                right += product(rate, self._h(target) - h)
        for axis, speed in self._flow:
            right += speed(point) * h.derivative(axis)
        return not left - right

    def _action(self, term: sympy.Expr) -> Callable[[RationalFunction], RationalFunction]:
        """What one term of the generator does to h: it takes derivatives, or shifts by polynomials."""
        if term.is_Derivative or term.args == self._conjecture.variables:
            axes = list(map(self._field.axis, term.variables)) if term.is_Derivative else []
            return lambda h: functools.reduce(RationalFunction.derivative, axes, h)
        if not term.is_Function:
            raise NotRational
        shifted = {x: self._compiled(y)(()) for x, y in zip(self._conjecture.variables, term.args, strict=True)}
        if not all(value.denominator.is_one() for value in shifted.values()):
            raise NotRational
        images = [value.numerator for value in (self._field.variables | shifted).values()]
        return lambda h: quotient(h.numerator.compose(*images), h.denominator.compose(*images))

    def _constants(self, formula: sympy.Expr) -> Iterator[sympy.Expr]:
        """Symbols, and parts such as gamma(theta) that are treated as symbols."""
        for node in sympy.preorder_traversal(formula):
            node = sympy.gamma(self._split(node)[0]) if node.func is sympy.gamma else node
            for part in sympy.Mul.make_args(node) if isinstance(node, sympy.Expr) else ():
                is_composite = part.is_Add or (part.is_Pow and part.exp.is_Integer)
                if not (part.is_Rational or is_composite or part.has(*self._conjecture.counts, *self._moving)):
                    yield part

    def _split(self, gamma: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
        """Gamma(start + length) is Gamma(start) (start)_length."""
        start = gamma.args[0].xreplace(dict.fromkeys(self._conjecture.counts, sympy.S.Zero))
        start = sympy.S.One if start.is_Integer else start
        return start, sympy.expand(gamma.args[0] - start)

    def _compile(self, node: sympy.Expr) -> Formula:
        """A function of the counts, which remembers its values by those counts that it depends on."""
        compute = self._translated(node)
        used = [j for j, m in enumerate(self._conjecture.counts) if node.has(m)]
        known: dict[object, RationalFunction] = {}
        key_of = operator.itemgetter(*used) if used else lambda point: None

        def formula(point: Counts) -> RationalFunction:
            if (key := key_of(point)) not in known:
                if len(known) > _REMEMBERED:
                    known.clear()
                known[key] = compute(point)
            return known[key]

        return formula

    def _translated(self, node: sympy.Expr) -> Formula:
        if node.is_Rational:
            return lambda point: self._field.constant(node.p, node.q)
        if node in self._conjecture.counts:
            return lambda point: self._field.constant(point[self._conjecture.counts.index(node)])
        if node in self._field.variables:
            return lambda point: self._field.variables[node]
        if node.func is sympy.gamma and self._split(node)[1] != 0:
            start, length = self._split(node)
            return self._compiled(sympy.gamma(start) * sympy.rf(start, length, evaluate=False))
        if node.func is sympy.factorial:
            return self._compiled(sympy.rf(1, node.args[0], evaluate=False))
        if node.is_Add or node.is_Mul:
            parts = list(map(self._compiled, node.args))
            combine = operator.add if node.is_Add else product
            return lambda point: functools.reduce(combine, [part(point) for part in parts])
        if node.is_Pow:
            base, exponent = map(self._compiled, node.args)
            return lambda point: _checked(base(point) ** _integer(exponent(point)))
        if node.func is sympy.RisingFactorial:
            first, count = map(self._compiled, node.args)
            return lambda point: self._rising(first(point), _integer(count(point)))
        if isinstance(node, Series):
            return functools.partial(self._series, node)
        if node.has(*self._conjecture.counts):  # SymPy evaluates it, perhaps to something rational
            return lambda point: self._compiled(self._conjecture.at(node, point))(point)
        raise NotRational

    def _series(self, series: Series, point: Counts) -> RationalFunction:
        """A series that ends, by Horner's rule."""
        upper, lower, z = series.parts
        degrees = [-self._conjecture.at(a, point) for a in upper]
        if not (degrees := [degree for degree in degrees if degree.is_Integer and degree >= 0]):
            raise NotRational
        total = self._one
        for j in reversed(range(min(degrees))):
            ratio = self._compiled(z)(point) / self._field.constant(j + 1)
            for a in upper:
                ratio *= self._compiled(a)(point) + self._field.constant(j)
            for b in lower:
                ratio /= self._compiled(b)(point) + self._field.constant(j)
            total = self._one + ratio * total
        return total

    def _rising(self, start: RationalFunction, length: int) -> RationalFunction:
        if length < 0:
            return self._one / self._rising(start + self._field.constant(length), -length)
        products = self._products(start)
        while len(products) <= length:
            products.append(products[-1] * (start + self._field.constant(len(products) - 1)))
        return products[length]


def _checked(value: RationalFunction) -> RationalFunction:
    if len(value.denominator) > _LONGEST_DENOMINATOR:
        raise NotRational
    return value


def _integer(value: RationalFunction) -> int:
    number = value.numerator.leading_coefficient()
    if not (value.numerator.is_constant() and value.denominator.is_one() and number.q == 1):
        raise NotRational
    return int(number.p)
