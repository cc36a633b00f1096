"""Proves from its structure that a user's Laplace exponent is a Bernstein function, and finds one from a density.

The quadrature's certificate rests on that property, and checking signs of derivatives can only refute it.
"""

import enum
import itertools

import sympy
from flint import arb

from exactfilter.arithmetic.balls import Balls, ball
from exactfilter.arithmetic.numbers import sign
from exactfilter.arithmetic.precision import at_precision
from exactfilter.errors import ExactFilterError, shown
from exactfilter.priors.normalized import S, U
from exactfilter.priors.taylor import Expansion


class Growth(enum.IntEnum):
    """How a Bernstein function behaves for large u."""

    BOUNDED = 0
    UNBOUNDED = 1
    LINEAR = 2


def check(exponent: sympy.Expr, assumed: bool) -> None:
    """Refuse an exponent that does not define a normalized random measure, or is not known to."""
    growth = _growth(exponent)
    if growth is None and not assumed:
        raise ExactFilterError(
            f"cannot prove that {shown(exponent)} is a Bernstein function. Build it from positive sums and "
            "compositions of log(1 + c*u), u**a and (u + c)**a - c**a with 0 < a < 1, and u/(u + c); or, if you have "
            "proved it, pass assume_bernstein=True (--assume-bernstein)."
        )
    at_zero = with_positive_parameters(exponent).subs(U, 0)
    if at_zero.has(sympy.nan, sympy.zoo) or sign(sympy.expand(at_zero)) != 0:
        raise ExactFilterError(f"a Laplace exponent is zero at u = 0, and this one is {shown(at_zero)} there")
    if growth is None and exponent.free_symbols == {U}:
        growth = _probed(exponent)
    if growth is Growth.LINEAR:
        raise ExactFilterError(
            "the exponent has a drift, a part linear in u, so the measure is not discrete; remove it"
        )
    if growth is Growth.BOUNDED:
        raise ExactFilterError("the exponent is bounded, so the total mass can be zero; add a term such as log(1 + u)")


def is_proven(exponent: sympy.Expr) -> bool:
    """Whether its structure shows that its derivative is completely monotone, for valid values of its symbols."""
    return _growth(exponent) is not None


def _positive(constant: sympy.Expr) -> bool:
    """Symbols are taken to be in their valid range, so a symbolic constant passes unless it cannot be positive."""
    if not constant.free_symbols:
        return not constant.has(sympy.nan, sympy.zoo, sympy.I) and sign(constant) == 1
    return with_positive_parameters(constant).is_positive is not False


def with_positive_parameters(formula: sympy.Expr) -> sympy.Expr:
    """The formula with every symbol but u known to be positive."""
    return formula.xreplace({x: sympy.Symbol(x.name, positive=True) for x in formula.free_symbols - {U}})


def _growth(function: sympy.Expr) -> Growth | None:
    """None unless the derivative is shown to be completely monotone."""
    if not function.has(U):
        return Growth.BOUNDED
    if function == U:
        return Growth.LINEAR
    if function.is_Add:
        parts = [_growth(term) for term in function.args]
        return None if None in parts else max(part for part in parts if part is not None)
    constant, rest = function.as_independent(U, as_Add=False)
    if not _positive(constant):
        return Growth.BOUNDED if _completely_monotone(rest) else None
    if constant != 1:
        return _growth(rest)
    if isinstance(rest, sympy.log):
        return _damped(rest.args[0], from_zero=False)
    if rest.is_Pow and not rest.exp.has(U) and _positive(rest.exp) and _positive(1 - rest.exp):
        return _damped(rest.base, from_zero=True)
    numerator, denominator = sympy.fraction(rest)  # g / (g + c)
    offset, varying = denominator.as_independent(U, as_Add=True)
    scale = sympy.cancel(varying / numerator)
    if scale.has(U) or not _positive(scale) or not _positive(offset):
        return None
    return None if _damped(numerator, from_zero=True) is None else Growth.BOUNDED


def _damped(inner: sympy.Expr, from_zero: bool) -> Growth | None:
    """The growth of a logarithm or a root of `inner`."""
    growth = _growth(inner)
    if growth is None:
        return None
    start = with_positive_parameters(inner).subs(U, 0)
    return min(growth, Growth.UNBOUNDED) if _positive(start) or (from_zero and start == 0) else None


def _completely_monotone(function: sympy.Expr) -> bool:
    if function.is_Mul:
        return all(map(_completely_monotone, function.args))
    if isinstance(function, sympy.exp):
        return _growth(-function.args[0]) is not None
    falling = function.is_Pow and not function.exp.has(U) and _positive(-function.exp)
    return bool(falling) and _damped(function.base, from_zero=False) is not None


def _probed(exponent: sympy.Expr) -> Growth:
    """Try to refute an assumption by signs of derivatives, and guess the growth from two far points."""
    expansion, balls, powers = Expansion(exponent), Balls(1024), range(-12, 13)

    def probe() -> Growth:
        rows = expansion.at(balls, [arb(2) ** power for power in powers], range(7))
        for order, index in itertools.product(range(1, 7), range(len(powers))):
            if (-1) ** order * ball(rows[order][index]) > 0:
                raise ExactFilterError(
                    f"{shown(exponent)} is not a Bernstein function: its derivative of order {order} has the wrong "
                    f"sign at u = {2.0 ** powers[index]:g}"
                )
        near, far = map(ball, expansion.at(balls, [arb(2) ** 10**5, arb(2) ** 10**6], [0])[0])
        if far > near * arb(2) ** (9 * 10**5 - 1):
            return Growth.LINEAR
        return Growth.BOUNDED if far < near * (1 + arb(2) ** -60) else Growth.UNBOUNDED

    return at_precision(balls.precision, probe, series_length=7)


def exponent_of(density: sympy.Expr) -> sympy.Expr:
    """The Laplace exponent of a sum of terms c s^(-1 - sigma) exp(-tau s)."""
    positive = sympy.Dummy(positive=True)
    parts = []
    for term in sympy.Add.make_args(sympy.expand(density.xreplace({S: positive}))):
        slope = sympy.expand(sympy.cancel(positive * term.diff(positive) / term))  # -1 - sigma - tau s
        offset, linear = slope.as_independent(positive, as_Add=True)
        sigma, tau = -1 - offset, sympy.cancel(-linear / positive)
        scale = sympy.powsimp(term.subs(positive, 1) * sympy.exp(tau))
        if term == 0 or tau.has(positive) or not _positive(scale):
            raise ExactFilterError(
                f"the Levy density {shown(density)} is not a sum of terms c*s**(-1 - sigma)*exp(-tau*s) with c > 0; "
                "give its laplace_exponent in its place"
            )
        if not _positive(1 - sigma) or not (_positive(tau) or (tau == 0 and _positive(sigma))):
            raise ExactFilterError(f"{shown(density)} is no Levy density: min(1, s) times it has no finite integral")
        if sigma == 0:
            parts.append(scale * sympy.log(1 + U / tau))
        else:
            at_zero = tau**sigma if tau != 0 else 0
            parts.append(scale * sympy.gamma(1 - sigma) / sigma * ((U + tau) ** sigma - at_zero))
    return sympy.Add(*(sympy.expand_mul(part) for part in parts))
