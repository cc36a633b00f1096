"""Where a formula in the counts can be infinite. Terms that cancel as formulas prove nothing at such a place."""

from collections.abc import Iterator

import sympy
from sympy.functions.special.polynomials import OrthogonalPolynomial

from exactfilter.arithmetic.tails import AS_GAMMAS
from exactfilter.verification.duality.formulas import Place
from exactfilter.verification.duality.hypergeometric import Series

_POLYNOMIALS = (sympy.RisingFactorial, sympy.FallingFactorial, sympy.binomial)  # if the length is a count
_NO_OTHER_POLES = (sympy.exp, OrthogonalPolynomial, sympy.Piecewise, Series)  # than those found in their parts


def divisors(formula: sympy.Expr, place: Place, finite_at: Place | None = None) -> list[sympy.Expr]:
    """Expressions, one of which is zero if `formula` has a pole at `place` though it has none at `finite_at`.

    Those that cannot be zero are left out. A parameter of undeclared sign counts as positive.
    """

    def of(node: sympy.Expr, inverted: bool) -> Iterator[sympy.Expr]:
        if not node.has(*place):
            return
        if node.is_Pow:
            exponent = with_signs(node.exp.xreplace(place))
            yield from of(node.exp, inverted=False)
            if not exponent.is_nonpositive:
                yield from of(node.base, inverted)
            if not exponent.is_nonnegative:
                yield from of(node.base, not inverted)
            return
        if node.is_Mul:
            for factor in node.args:
                yield from of(factor, inverted)
            return
        for operand in _operands(node):
            yield from of(operand, inverted=False)
        if isinstance(node, Series):
            for lower in node.parts[1]:
                yield from gamma_poles(lower.xreplace(place))
        if node.func in AS_GAMMAS:
            yield from of_gammas(node, inverted)
        elif inverted:
            yield node.xreplace(place)
        elif node.is_Function and not isinstance(node, _NO_OTHER_POLES):
            value = node.xreplace(place)
            if not with_signs(value).is_finite:
                yield 1 / value

    def of_gammas(node: sympy.Expr, inverted: bool) -> Iterator[sympy.Expr]:
        if inverted and node.func in (sympy.gamma, sympy.factorial):
            return
        if not inverted and node.func in _POLYNOMIALS and node.args[1].xreplace(place).is_nonnegative:
            return
        for argument, power in AS_GAMMAS[node.func](*node.args):
            above = (power > 0) != inverted
            z = argument.xreplace(place)
            shift = sympy.expand(z - argument.xreplace(finite_at)) if finite_at else sympy.nan
            if shift.is_Integer:  # Gamma(z) is Gamma(z - shift) times or over these factors
                yield from (z + j for j in (range(-shift) if above else range(-shift, 0)))
            elif above:
                yield from gamma_poles(z)

    def gamma_poles(z: sympy.Expr) -> Iterator[sympy.Expr]:
        if not (with_signs(z).is_positive or z.is_integer is False):
            yield 1 / sympy.gamma(z, evaluate=False)

    found = dict.fromkeys(of(formula, inverted=False))
    return [divisor for divisor in found if divisor.has(sympy.Integral, sympy.Sum) or _may_vanish(divisor)]


def _operands(node: sympy.Expr) -> list[sympy.Expr]:
    """Its arguments, without limits and conditions."""
    if isinstance(node, sympy.Integral | sympy.Sum):
        return [node.function]
    if isinstance(node, sympy.Piecewise):
        return [piece for piece, _ in node.args]
    return list(node.args)


def _may_vanish(divisor: sympy.Expr) -> bool:
    is_gamma_pole = divisor.is_Pow and divisor.base.func is sympy.gamma
    return is_gamma_pole or with_signs(divisor).is_zero is not False


def with_signs(formula: sympy.Expr) -> sympy.Expr:
    """`formula` with positive symbols for those of undeclared sign."""
    unsigned = (x for x in formula.free_symbols if x.is_nonnegative is None and x.is_nonpositive is None)
    return sympy.expand_mul(formula.xreplace({x: sympy.Dummy(positive=True, integer=x.is_integer) for x in unsigned}))
