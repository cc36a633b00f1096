"""Works out finite sums, and integrals of polynomials against Beta, gamma and normal kernels and atoms.

Each rule is a classical identity. `sympy.integrate` is never called, since it can hang and can be wrong.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sympy
from sympy import S

from exactfilter.errors import ExactFilterError, TooLargeError, shown
from exactfilter.verification.duality.hypergeometric import Series
from exactfilter.verification.duality.rational_functions import RationalFunction, in_field

T = sympy.Dummy("t")  # the variable of every integral, once its range is a standard one
MAX_TERMS = 10_000


class NoClosedForm(ExactFilterError):
    """The integral or sum is none of those that are known here."""


class _Kernel(NamedTuple):
    """t^at_zero (1 - t)^at_one exp(exponent). Whole powers are left to the rational function beside it."""

    at_zero: sympy.Expr = S.Zero
    at_one: sympy.Expr = S.Zero
    exponent: sympy.Expr = S.Zero


def worked_out(formula: sympy.Expr) -> sympy.Expr:
    """`formula` without integrals and sums. Parameters are taken to be such that the integrals converge.

    >>> r, x = sympy.symbols("r x")
    >>> worked_out(sympy.Integral(((x + r) ** 2 - x**2) / r, (r, 0, 1)))
    2*x + 1/2
    """
    if not formula.has(sympy.Integral, sympy.Sum):
        return formula
    if isinstance(formula, sympy.Sum):
        return worked_out(unrolled(formula))
    if isinstance(formula, sympy.Integral):
        return functools.reduce(_integral, formula.limits, worked_out(formula.function))
    return formula.func(*map(worked_out, formula.args))


def unrolled(total: sympy.Sum) -> sympy.Expr:
    """The terms of a sum whose limits are numbers."""
    return sympy.Add(*(total.function.xreplace(indices) for indices in index_values(total.limits[::-1])))


def index_values(ranges: Sequence[Sequence[sympy.Expr]]) -> Iterator[dict[sympy.Symbol, sympy.Expr]]:
    """The values of indices (k, first, last), whose limits may depend on the indices before them."""
    if not ranges:
        yield {}
        return
    (index, first, last), *later = ranges
    if not (length := last - first + 1).is_Integer:
        raise NoClosedForm(
            f"a sum from {shown(first)} to {shown(last)} has no fixed number of terms; give its limits numbers, "
            "or list the signal's values in states"
        )
    if length > MAX_TERMS:
        raise TooLargeError(f"a sum or a family of jumps may have at most {MAX_TERMS:,} terms, not {shown(length)}")
    for value in (first + j for j in range(length)):
        for others in index_values([sympy.Tuple(*limits).xreplace({index: value}) for limits in later]):
            yield {index: value, **others}


def _integral(integrand: sympy.Expr, limits: Sequence[sympy.Expr]) -> sympy.Expr:
    variable, low, high = limits
    if low == S.Infinity or high == -S.Infinity:
        return -_integral(integrand, (variable, high, low))
    integrand, total = _without_atoms(integrand, variable, low, high)
    if low.is_infinite and high.is_infinite:
        rule = _on_the_line
        standard = integrand.xreplace({variable: T})
    elif low.is_infinite or high.is_infinite:
        rule = _on_the_half_line
        standard = integrand.xreplace({variable: low + T if high.is_infinite else high - T})
    else:
        rule = _on_the_interval
        standard = (high - low) * integrand.xreplace({variable: low + (high - low) * T})
    for kernel, factor in _by_kernel(standard).items():
        at_zero, at_one, coefficients = _polynomial(factor, split_at_one=rule is _on_the_interval)
        if coefficients:
            moments = rule(_Kernel(kernel.at_zero + at_zero, kernel.at_one + at_one, kernel.exponent))
            total += sympy.Add(*map(sympy.Mul, coefficients, moments, strict=False))
    return total


def _without_atoms(
    integrand: sympy.Expr, variable: sympy.Symbol, low: sympy.Expr, high: sympy.Expr
) -> tuple[sympy.Expr, sympy.Expr]:
    """The integrand without its Dirac deltas, and their part of the integral."""
    names = {delta: sympy.Dummy() for delta in integrand.atoms(sympy.DiracDelta) if delta.has(variable)}
    form = integrand.xreplace(names)
    total = S.Zero
    for delta, name in names.items():
        slope = delta.args[0].diff(variable)
        weight = form.diff(name)
        if len(delta.args) > 1 or not slope.is_number or weight.has(*names.values()):
            raise _unknown(delta)
        place = -delta.args[0].subs(variable, 0) / slope
        if place in (low, high):
            raise ExactFilterError(
                f"an atom at {shown(place)}, an end of its integral, is ambiguous; write it as a term"
            )
        orientation = sympy.sign(high - low) if (high - low).is_number else S.One
        is_outside = ((place - low) * (high - place)).is_extended_negative
        if not is_outside:
            total += orientation * weight.xreplace({variable: place}) / abs(slope)
    return form.xreplace(dict.fromkeys(names.values(), S.Zero)), total


def _unknown(part: sympy.Expr) -> NoClosedForm:
    return NoClosedForm(
        f"cannot work out an integral with {shown(part.xreplace({T: sympy.Symbol('t')}))}; the known integrals are "
        "those of polynomials against Beta, gamma and normal densities and atoms"
    )


def _by_kernel(node: sympy.Expr) -> dict[_Kernel, sympy.Expr]:
    """`node` as a sum of kernels, each times a rational function of t."""
    if not node.has(T) or node == T or (node.is_Pow and node.exp.is_Integer and node.base.is_rational_function(T)):
        return {_Kernel(): node}
    found: defaultdict[_Kernel, sympy.Expr] = defaultdict(lambda: S.Zero)
    if node.is_Add:
        for kernel, factor in (pair for term in node.args for pair in _by_kernel(term).items()):
            found[kernel] += factor
    elif node.is_Mul or (node.is_Pow and node.exp.is_Integer and node.exp > 0):
        parts = node.args if node.is_Mul else [node.base] * node.exp
        for choice in itertools.product(*(_by_kernel(part).items() for part in parts)):
            kernels, factors = zip(*choice, strict=True)
            kernel, whole = _split(*(sympy.Add(*column) for column in zip(*kernels, strict=True)))
            found[kernel] += whole * sympy.Mul(*factors)
    elif node.func is sympy.exp and node.exp.is_polynomial(T):
        constant, exponent = sympy.expand(node.exp).as_independent(T, as_Add=True)
        found[_Kernel(exponent=exponent)] = sympy.exp(constant)
    elif node.is_Pow and not node.exp.has(T) and node.base.is_rational_function(T):
        at_zero, at_one, coefficients = _polynomial(node.base, split_at_one=True)
        if len(coefficients) != 1 or max(abs(at_zero), abs(at_one)) > 1:  # the root of t^2 is not t
            raise _unknown(node)
        kernel, whole = _split(at_zero * node.exp, at_one * node.exp, S.Zero)
        found[kernel] = whole * coefficients[0] ** node.exp
    elif node.func is sympy.binomial and node.args[1].is_Integer:
        return _by_kernel(sympy.expand_func(node))
    else:
        raise _unknown(node)
    return found


def _split(at_zero: sympy.Expr, at_one: sympy.Expr, exponent: sympy.Expr) -> tuple[_Kernel, sympy.Expr]:
    """The kernel without its whole powers, and those."""
    p, q = sympy.expand(at_zero), sympy.expand(at_one)
    i, j = sympy.floor(p.as_coeff_Add()[0]), sympy.floor(q.as_coeff_Add()[0])
    return _Kernel(p - i, q - j, exponent), T**i * (1 - T) ** j


def _polynomial(quotient: sympy.Expr, split_at_one: bool) -> tuple[int, int, list[sympy.Expr]]:
    """i, j and c such that `quotient` is t^i (1 - t)^j (c[0] + c[1] t + ...), with i and j as large as can be."""
    field, value = in_field(quotient, T)
    if not value:
        return 0, 0, []
    t = field.variables[T]
    axis = field.axis(T)
    orders = [0, 0]
    for root, factor in enumerate([t, field.constant(1) - t] if split_at_one else [t]):
        while value.numerator.subs({axis: root}).is_zero():
            value /= factor
            orders[root] += 1
        while value.denominator.subs({axis: root}).is_zero():
            value *= factor
            orders[root] -= 1
    if value.denominator.degrees()[axis]:
        raise _unknown(sympy.Mul(*field.factors(RationalFunction(value.denominator**0, value.denominator))))
    coefficients = []
    while value:
        constant = RationalFunction(value.numerator.subs({axis: 0}), value.denominator)
        coefficients.append(sympy.Mul(*field.factors(constant)))
        value = RationalFunction((value.numerator - constant.numerator) / t.numerator, value.denominator)
    return orders[0], orders[1], coefficients


def require_convergence(*exponents: sympy.Expr) -> None:
    """Refuse unless each exponent can be positive at all counts, which are the unnamed whole symbols."""
    for exponent in map(sympy.expand, exponents):
        counts = [symbol for symbol in exponent.atoms(sympy.Dummy) if symbol.is_integer]
        if exponent.xreplace(dict.fromkeys(counts, S.Zero)).is_nonpositive:
            raise NoClosedForm(
                "an integral diverges, or its terms converge only together; keep a difference such as "
                "f(x + r) - f(x) inside one integral, and check the powers in its density"
            )
        if not all(exponent.diff(count).is_nonnegative for count in counts):
            raise NoClosedForm("an integral may diverge at large counts")


def _on_the_interval(kernel: _Kernel) -> Iterator[sympy.Expr]:
    """The kernel's moments: Euler's Beta integral, and Kummer's for 1F1."""
    p, q = kernel.at_zero + 1, kernel.at_one + 1
    tilt = kernel.exponent.diff(T)
    if tilt.has(T):
        raise _unknown(sympy.exp(kernel.exponent))
    require_convergence(p, q)
    moment = sympy.gamma(p) * sympy.gamma(q) / sympy.gamma(p + q)
    for j in itertools.count():
        yield moment * Series.of([p + j], [p + q + j], tilt)
        moment *= (p + j) / (p + q + j)


def _on_the_half_line(kernel: _Kernel) -> Iterator[sympy.Expr]:
    """The kernel's moments: the gamma integral."""
    p = kernel.at_zero + 1
    rate = sympy.factor(-kernel.exponent.diff(T))
    if kernel.at_one != 0 or rate.has(T):
        raise _unknown((1 - T) ** kernel.at_one * sympy.exp(kernel.exponent))
    require_convergence(p, rate)
    return (sympy.gamma(p + j) / rate ** (p + j) for j in itertools.count())


def _on_the_line(kernel: _Kernel) -> Iterator[sympy.Expr]:
    """The kernel's moments: those of a normal law."""
    precision = sympy.factor(-kernel.exponent.diff(T, 2))
    power = kernel.at_zero
    if kernel.at_one != 0 or precision.has(T) or not (power.is_Integer and power >= 0):
        raise _unknown(T**power * (1 - T) ** kernel.at_one * sympy.exp(kernel.exponent))
    require_convergence(precision)
    mean = sympy.factor(kernel.exponent.diff(T).subs(T, 0) / precision)
    mass = sympy.sqrt(2 * sympy.pi / precision) * sympy.exp(precision * mean**2 / 2)
    before, moment = S.Zero, S.One
    for j in itertools.count():
        if j >= power:
            yield mass * moment
        before, moment = moment, sympy.expand(mean * moment + j * before / precision)
