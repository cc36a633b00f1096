"""Writes powers and gamma functions with symbolic counts as rational functions of a few shared parts.

Only x^(a + b) = x^a x^b and Gamma(z + 1) = z Gamma(z) are used. So what cancels in this form is identically zero.
"""

import functools
from collections.abc import Callable

import sympy

from exactfilter.arithmetic.exact import Exact

AS_GAMMAS: dict[type, Callable[..., list[tuple[sympy.Expr, int]]]] = {
    sympy.factorial: lambda n: [(n + 1, 1)],
    sympy.RisingFactorial: lambda start, length: [(start + length, 1), (start, -1)],
    sympy.FallingFactorial: lambda start, length: [(start + 1, 1), (start - length + 1, -1)],
    sympy.binomial: lambda n, k: [(n + 1, 1), (k + 1, -1), (n - k + 1, -1)],
    sympy.beta: lambda a, b: [(a, 1), (b, 1), (a + b, -1)],
    sympy.gamma: lambda z: [(z, 1)],
}


def cancels(expression: sympy.Expr) -> bool:
    """True proves that `expression` is zero wherever it is defined. False proves nothing."""
    part = functools.cache(lambda *_: sympy.Dummy())

    def gamma(argument: sympy.Expr) -> sympy.Expr:
        constant, rest = sympy.expand(argument).as_coeff_Add()
        steps = sympy.ceiling(constant) - 1
        start = rest + constant - steps
        if start == 1 and steps < 0:
            raise ZeroDivisionError  # a pole, whose inverse would make whole terms vanish
        return (1 if start == 1 else part("gamma", start)) * sympy.rf(start, steps)

    def power(base: sympy.Expr, term: sympy.Expr) -> sympy.Expr:
        times, rest = term.as_coeff_Mul(rational=True)
        whole = times.p // times.q
        unit = rational(base) if rest == 1 and base is not sympy.E else part(base, rest)
        return unit**whole * part(base, rest / times.q) ** (times.p - whole * times.q)

    @functools.cache
    def rational(node: sympy.Expr) -> sympy.Expr:
        if node.is_Rational or node.is_Symbol:
            return node
        if node.is_Add or node.is_Mul:
            return node.func(*map(rational, node.args))
        if node.is_Pow or node.func is sympy.exp or node is sympy.E:
            base, exponent = (node.base, node.exp) if node.is_Pow else (sympy.E, (*node.args, sympy.S.One)[0])
            return sympy.Mul(*(power(base, term) for term in sympy.Add.make_args(sympy.expand(exponent))))
        if node.func in AS_GAMMAS:
            return sympy.Mul(*(gamma(z) ** sign for z, sign in AS_GAMMAS[node.func](*node.args)))
        return part(node)

    try:
        form = rational(expression)
        return Exact([form]).number(form).is_zero()
    except ZeroDivisionError:
        return False
