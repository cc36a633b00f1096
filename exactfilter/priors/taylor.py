"""Taylor coefficients of a Laplace exponent, in balls."""

import itertools
from collections.abc import Sequence

import numpy as np
import sympy
from flint import arb, arb_series

from exactfilter.arithmetic.balls import Program, compiled, enclose
from exactfilter.arithmetic.base import Value, Values, array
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
            inner, power = (
                (function.args[0], sympy.S.Zero) if isinstance(function, sympy.log) else function.as_base_exp()
            )
            if inner.has(U) and not inner.diff(U).has(U) and not power.has(U):
                self._standard.append((scale, inner.subs(U, 0), inner.diff(U), power))
            else:
                others.append(term)
        self._others: Program | None = compiled(sympy.Add(*others)) if others else None

    def at(self, points: Values, orders: Sequence[int]) -> Values:
        """A row for each m of `orders`, which rise from 0: the coefficient of e^m in psi(u (1 + e)) at each u.

        FLINT's series length must exceed the last.
        """
        rows = np.full((len(orders), len(points)), arb(0), object)
        rows[0] = enclose(self._constant)
        for scale, offset, slope, power in self._standard:
            scaled = points * enclose(slope)
            inner = scaled + enclose(offset)
            ratio, exponent = scaled / inner, enclose(power)
            term = (inner**exponent if power != 0 else np.log(inner)) * enclose(scale)
            rows[0] += term
            term = term if power != 0 else enclose(scale)
            for row, (last, m) in enumerate(itertools.pairwise(orders), 1):
                first = last if power != 0 else max(last, 1)  # a logarithm lacks the factor 0
                falling = (-1) ** (m - first) * (first - exponent).rising(m - first)
                binomial_step = falling / arb(last + 1).rising(m - last)
                term = (ratio if m == last + 1 else ratio ** (m - last)) * term * binomial_step
                rows[row] += term
        if self._others is not None:
            series = itertools.chain.from_iterable(_series(self._others, u, orders) for u in points)
            rows += array(series).reshape(len(points), -1).T
        return rows


def _series(program: Program, u: Value, orders: Sequence[int]) -> list[Value]:
    try:
        series = program({U: arb_series([u, u], prec=orders[-1] + 1)})
    except (AttributeError, TypeError):
        raise ExactFilterError("the exponent may use only powers, exp, log, gamma, erf, sin, cos and atan") from None
    except (ValueError, ZeroDivisionError):  # a divisor that may be zero at this precision
        return [arb("nan")] * len(orders)
    return [series[m] for m in orders]
