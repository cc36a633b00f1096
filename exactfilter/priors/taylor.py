"""Taylor coefficients of a Laplace exponent, in balls."""

import itertools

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

    def at(self, points: Values, order: int) -> Values:
        """Row m is the coefficient of e^m in psi(u (1 + e)) at each u. FLINT's series length must exceed `order`."""
        rows = np.full((order + 1, len(points)), arb(0), object)
        rows[0] = enclose(self._constant)
        for scale, offset, slope, power in self._standard:
            scaled = points * enclose(slope)
            inner = scaled + enclose(offset)
            ratio, exponent = scaled / inner, enclose(power)
            term = (inner**exponent if power != 0 else np.log(inner)) * enclose(scale)
            rows[0] += term
            for m in range(1, order + 1):
                term = ratio * enclose(scale) if m == 1 and power == 0 else term * ratio * ((exponent - (m - 1)) / m)
                rows[m] += term
        if self._others is not None:
            series = itertools.chain.from_iterable(_series(self._others, u, order) for u in points)
            rows += array(series).reshape(len(points), -1).T
        return rows


def _series(program: Program, u: Value, order: int) -> list[Value]:
    try:
        series = program({U: arb_series([u, u], prec=order + 1)})
    except (AttributeError, TypeError):
        raise ExactFilterError("the exponent may use only powers, exp, log, gamma, erf, sin, cos and atan") from None
    except (ValueError, ZeroDivisionError):  # a divisor that may be zero at this precision
        return [arb("nan")] * (order + 1)
    return [series[m] for m in range(order + 1)]
