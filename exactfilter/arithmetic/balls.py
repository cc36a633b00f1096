"""Ball arithmetic: every value is an interval that contains the truth."""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import cast

import sympy
from flint import arb, arb_poly, fmpq

from exactfilter.arithmetic import derivatives, prices, sums
from exactfilter.arithmetic.arrays import Array, Integers, Value
from exactfilter.arithmetic.objects import ObjectArithmetic, ObjectArray, Vector
from exactfilter.arithmetic.precision import floor_of
from exactfilter.arithmetic.sums import Program
from exactfilter.arithmetic.tails import WithTail
from exactfilter.arithmetic.trees import HeldPower
from exactfilter.errors import ExactFilterError, shown

_CONSTANTS: dict[sympy.Expr, Callable[[], arb]] = {
    sympy.pi: arb.pi,
    sympy.E: arb.const_e,
    sympy.EulerGamma: arb.const_euler,
    sympy.Catalan: arb.const_catalan,
}
_SAME_NAME = "exp log gamma erf erfc erfi sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh zeta"
_FUNCTIONS: dict[Callable[..., sympy.Expr], Callable[..., arb]] = {
    **{getattr(sympy, name): operator.methodcaller(name) for name in _SAME_NAME.split()},
    sympy.Add: lambda *terms: functools.reduce(operator.add, terms),
    sympy.Mul: lambda *factors: functools.reduce(operator.mul, factors),
    sympy.Pow: lambda base, exponent: _raised(base, exponent),
    HeldPower: lambda base, exponent: base**exponent,
    sympy.Abs: abs,
    sympy.Min: lambda *values: functools.reduce(arb.min, values),
    sympy.Max: lambda *values: functools.reduce(arb.max, values),
    sympy.beta: lambda a, b: a.gamma() * b.gamma() * (a + b).rgamma(),
    derivatives.ExpintDerivative: derivatives.expint_derivative,
    sympy.Ei: lambda x: x.ei(),
    sympy.Si: lambda x: x.si(),
    sympy.Ci: lambda x: x.ci(),
    sympy.polygamma: lambda order, x: x.digamma() if order.is_zero() else _polygamma(order, x),
    sympy.loggamma: lambda x: x.lgamma(),
    sympy.factorial: lambda x: (x + 1).gamma(),
    sympy.RisingFactorial: lambda x, length: _rising(x, length),
    sympy.FallingFactorial: lambda x, length: _rising(x - length + 1, length),
    sympy.binomial: lambda n, k: _binomial(n, k),
    sympy.expint: lambda order, x: x.expint(order),
    sympy.uppergamma: lambda order, x: x.gamma_upper(order),
    sympy.lowergamma: lambda order, x: x.gamma_lower(order),
    sympy.besselk: lambda order, x: x.bessel_k(order),
    sympy.betainc_regularized: lambda a, b, low, high: (
        high.beta_lower(a, b, regularized=True) - low.beta_lower(a, b, regularized=True)
    ),
}


def compiled(expression: sympy.Expr) -> Program:
    """A function from values of the symbols, balls, power series or `fmpq`, to an enclosure of `expression`.

    Each distinct subexpression is evaluated once, at the precision in force when the function is called.
    An expression type of our own takes part by having a method `enclosure()`.
    """
    slots: dict[sympy.Expr, int] = {}
    steps: list[tuple[Callable[..., arb], list[int] | None]] = []  # without inputs, a step gets all the values

    def visit(node: sympy.Expr) -> int:
        if isinstance(node, sympy.UnevaluatedExpr):
            return visit(node.args[0])
        if node not in slots:
            steps.append((program, None) if (program := _program(node)) else _step(node, visit))
            slots[node] = len(steps) - 1
        return slots[node]

    def run(values: sums.Point) -> arb:
        results: list[arb] = []
        for action, inputs in steps:
            results.append(action(values) if inputs is None else action(*[results[slot] for slot in inputs]))
        return results[-1]

    visit(expression)
    return run


def _program(node: sympy.Expr) -> Program | None:
    """The program of a node that reads the symbols' values itself; None for one that needs only its arguments."""
    if node.is_Symbol:
        return lambda values: arb(value) if isinstance(value := values[node], fmpq) else value
    if isinstance(node, sympy.Sum | sympy.Product):
        return sums.repeated(node, compiled)
    if isinstance(node, sympy.Piecewise | sympy.KroneckerDelta):
        return sums.by_cases(node, compiled)
    if isinstance(node, sympy.floor | sympy.ceiling):
        argument = sums.exactly(node.args[0], compiled)
        rounded = operator.methodcaller("floor" if node.func is sympy.floor else "ceil")
        return lambda values: arb(rounded(argument(values)))
    if isinstance(node, WithTail):
        return compiled(node.args[0])
    if isinstance(node, sympy.meijerg) and (known := derivatives.from_meijer(node)) is not None:
        return compiled(known)
    return None


def _step(node: sympy.Expr, visit: Callable[[sympy.Expr], int]) -> tuple[Callable[..., arb], list[int]]:
    if node.is_Rational:
        return functools.partial(arb, fmpq(node.p, node.q)), []
    if node in _CONSTANTS:
        return _CONSTANTS[node], []
    if hasattr(node, "enclosure"):
        return node.enclosure, []
    if node.is_Pow and node.exp.is_Integer and node.exp > 1:
        return functools.partial(power, exponent=int(node.exp)), [visit(node.base)]
    if node.is_Pow and node.exp.is_Integer and node.exp < 0 and node.base.func in (sympy.gamma, sympy.factorial):
        shift = 1 if node.base.func is sympy.factorial else 0
        times = -int(node.exp)
        return lambda x: power((x + shift).rgamma(), times), [visit(node.base.args[0])]  # zero at a pole
    if node.func in _FUNCTIONS and not (node.func is sympy.zeta and len(node.args) > 1):
        return _FUNCTIONS[node.func], [visit(argument) for argument in node.args]
    raise ExactFilterError(
        f"cannot prove digits of {shown(node)}: it is not a finite real expression in the supported functions"
    )


def _rising(start: arb, length: arb) -> arb:
    """Arb's own divides gamma functions if the length is negative or long, and so fails between their poles."""
    if length.is_integer() and length < 0:
        return 1 / _rising(start + length, -length)
    if length.is_integer() and start + length < 1:
        return (-1) ** length * (1 - start - length).rising(length)
    return start.rising(length)


def _binomial(n: arb, k: arb) -> arb:
    return arb(0) if k.is_integer() and k < 0 else _rising(n - k + 1, k) * (k + 1).rgamma()


def _raised(base: arb, exponent: arb) -> arb:
    is_whole = isinstance(base, arb) and base.contains(0) and isinstance(exponent, arb) and exponent.is_integer()
    return power(base, floor_of(exponent)) if is_whole and 0 <= exponent < 2**64 else base**exponent


def _polygamma(order: arb, x: arb) -> arb:
    """For a whole order above 0; nan for any other."""
    whole = order.unique_fmpz() if order.is_exact() and order > 0 else None
    return arb.nan() if whole is None else (-1) ** int(whole + 1) * (order + 1).gamma() * (order + 1).zeta(x)


def power(base: arb, exponent: int) -> arb:
    """A whole power. Arb's own is nan for a ball around zero."""
    if isinstance(base, arb) and base.contains(0) and exponent > 0 and not base.is_zero():
        return arb(0, (base.abs_upper() ** exponent).abs_upper())
    return base**exponent


def enclose(expression: sympy.Expr | int) -> arb:
    """A ball around a numerical expression, at the precision in force."""
    if isinstance(expression, int):
        return arb(expression)
    return arb(fmpq(expression.p, expression.q)) if expression.is_Rational else compiled(expression)({})


def ball(value: Value) -> arb:
    """A value of an arithmetic that has `balls`, as what it is."""
    return cast(arb, value)


class Balls(ObjectArithmetic):
    """Arb's balls. Use it inside `at_precision`."""

    zero: arb
    one: arb

    def __init__(self, precision: int) -> None:
        super().__init__()
        self.precision, self.balls = precision, self
        self.prices = prices.of_arb(precision)
        self.zero, self.one = arb(0), arb(1)

    def __str__(self) -> str:
        return f"Arb, {self.precision} bits"

    def number(self, expression: sympy.Expr | int) -> arb:
        return enclose(expression)

    def integers(self, values: Integers) -> ObjectArray:
        return self.array(map(arb, values.tolist()))

    def exp(self, exponent: Value) -> arb:
        return ball(exponent).exp()

    def apply(self, function: Callable[..., sympy.Expr], *arguments: Value) -> arb:
        return _FUNCTIONS[function](*arguments)

    def polynomial(self, coefficients: Iterable[Value]) -> Callable[[Value], Value]:
        return cast(Callable[[Value], Value], self.vector(coefficients))

    def vector(self, values: Iterable[Value]) -> Vector:
        return cast(Vector, _polynomial(values))

    def convolve(self, left: Array, right: Array) -> ObjectArray:
        product = (_polynomial(left) * _polynomial(right)).coeffs()
        return self.array(product + [self.zero] * (len(left) + len(right) - 1 - len(product)))

    def bytes_of(self, value: Value) -> int:
        return round(self.prices.value_bytes)


def _polynomial(coefficients: Iterable[Value]) -> arb_poly:
    return arb_poly(cast(list[arb], list(coefficients)))
