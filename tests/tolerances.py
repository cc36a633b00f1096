"""Comparisons by relative error, which a tiny probability cannot pass by being tiny."""

import sympy


def assert_close(got, want, digits=30):
    got, want = (sympy.N(sympy.Float(x, digits + 30) if isinstance(x, str) else x, digits + 30) for x in (got, want))
    assert abs(got - want) <= abs(want) * sympy.Rational(10, 10**digits), f"{got} is not {want} to {digits} digits"


def multiplied_out(expression):
    """A sum of exponentials in a form that == can compare."""
    return sympy.expand(getattr(expression, "expression", expression))
