"""Taylor coefficients of a Laplace exponent, in balls."""

import itertools
from collections.abc import Sequence
from typing import cast

import sympy
from flint import arb, arb_series

from exactfilter.arithmetic.balls import Balls, compiled, enclose
from exactfilter.arithmetic.objects import ObjectArray
from exactfilter.arithmetic.sums import Program
from exactfilter.errors import ExactFilterError
from exactfilter.priors.normalized import U


class Expansion:
    """Logarithms and powers of a + b u are expanded by formula, and other terms by power series arithmetic."""

    def __init__(self, exponent: sympy.Expr) -> None:
        self._standard: list[tuple[sympy.Expr, sympy.Expr, sympy.Expr, sympy.Expr]] = []
        self._constant, varying = exponent.as_independent(U, as_Add=True)
        others = []
        for term in sympy.Add.make_args(varying):
            scale, function = term.as_independent(U, as_Add=False)
            is_logarithm = isinstance(function, sympy.log)
            inner, power = (function.args[0], sympy.S.Zero) if is_logarithm else function.as_base_exp()
            if inner.has(U) and not inner.diff(U).has(U) and not power.has(U):
                self._standard.append((scale, inner.subs(U, 0), inner.diff(U), power))
            else:
                others.append(term)
        self._others: Program | None = compiled(sympy.Add(*others)) if others else None

    def at(self, balls: Balls, points: Sequence[arb], orders: Sequence[int]) -> list[ObjectArray]:
        """A row for each m of `orders`, which rise from 0: the coefficient of e^m in psi(u (1 + e)) at each u.

        FLINT's series length must exceed the last.
        """
        rows = [balls.array([arb(0) if m else enclose(self._constant)] * len(points)) for m in orders]
        for scale, offset, slope, power in self._standard:
            scaled = balls.array(points) * enclose(slope)
            inner = scaled + enclose(offset)
            ratio, exponent = scaled / inner, enclose(power)
            term = (inner.power(exponent) if power != 0 else inner.map(arb.log)) * enclose(scale)
            rows[0] += term
            if power == 0:
                term = balls.array([enclose(scale)] * len(points))
            for row, (last, m) in enumerate(itertools.pairwise(orders), 1):
                first = last if power != 0 else max(last, 1)  # a logarithm lacks the factor 0
                falling = (-1) ** (m - first) * (first - exponent).rising(m - first)
                binomial_step = falling / arb(last + 1).rising(m - last)
                term = ratio.power(m - last) * term * binomial_step
                rows[row] += term
        if self._others is not None:
            by_order = zip(*(_series(self._others, u, orders) for u in points), strict=True)
            rows = [row + balls.array(others) for row, others in zip(rows, by_order, strict=True)]
        return rows


def _series(program: Program, u: arb, orders: Sequence[int]) -> list[arb]:
    try:
        variable = cast(arb, arb_series([u, u], prec=orders[-1] + 1))  # a program takes series as it does balls
        series = cast(arb_series, program({U: variable}))
    except AttributeError, TypeError:
        raise ExactFilterError("the exponent may use only powers, exp, log, gamma, erf, sin, cos and atan") from None
    except ValueError, ZeroDivisionError:  # a divisor that may be zero at this precision
        return [arb("nan")] * len(orders)
    return [series[m] for m in orders]
