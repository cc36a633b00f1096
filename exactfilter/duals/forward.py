"""The forward equations of a falling total, solved in closed form for any rates."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeAlias

import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.numbers import proven_ball, sign
from exactfilter.errors import ExactFilterError, PrecisionError, shown
from exactfilter.resources import track

Terms: TypeAlias = dict[sympy.Expr, list[Value]]  # for each rate r, the coefficients of the t^k exp(-r t)


def solution(
    arithmetic: Arithmetic, rates_from: Callable[[int], dict[int, sympy.Expr]], start: int, gap: sympy.Expr, ends: range
) -> list[Value]:
    """p(start, l) for l in `ends`. Each total is solved for in turn, from the top down, and feeds those below it."""
    totals = range(start, ends.start - 1, -1)
    leaving = {total: canonical(sympy.Add(*rates_from(total).values())) for total in totals}
    _require_told_apart(list(set(leaving.values())))
    time, number = arithmetic.number(gap), functools.cache(arithmetic.number)
    decay = functools.cache(lambda rate: arithmetic.exp(-number(rate) * time))
    inflows: dict[int, Terms] = defaultdict(dict)
    row = {}
    for total in track(totals, "Summing the series"):
        own = leaving[total]
        terms = (
            _integrated(arithmetic, number, inflows.pop(total, {}), own) if total < start else {own: [arithmetic.one]}
        )
        if total in ends:
            row[total] = arithmetic.total(arithmetic.polynomial(c)(time) * decay(rate) for rate, c in terms.items())
        for end, jump_rate in rates_from(total).items():
            for rate, coefficients in terms.items() if end >= ends.start else ():
                pairs = itertools.zip_longest(inflows[end].get(rate, []), coefficients, fillvalue=arithmetic.zero)
                inflows[end][rate] = [known + more * number(jump_rate) for known, more in pairs]
    return [row[end] for end in ends]


def _integrated(arithmetic: Arithmetic, number: Callable[[sympy.Expr], Value], inflow: Terms, own: sympy.Expr) -> Terms:
    """The solution of y' = inflow - own y with y(0) = 0."""
    result = {own: [arithmetic.zero, *(c / (k + 1) for k, c in enumerate(inflow.get(own, [])))]}
    for rate, coefficients in inflow.items():
        if rate != own:
            falling = [arithmetic.zero]
            for k in reversed(range(len(coefficients))):
                falling.append((coefficients[k] - (k + 1) * falling[-1]) / (number(own) - number(rate)))
            result[rate] = falling[:0:-1]
            result[own][0] -= falling[-1]
    return result


def canonical(rate: sympy.Expr) -> sympy.Expr:
    """A form in which equal rates look alike. Symbolic rates that differ in it are taken to differ."""
    if rate.is_Rational:
        return rate
    return sympy.expand(rate, factor=True) if rate.is_polynomial() or rate.is_number else sympy.cancel(rate)


def _require_told_apart(rates: Sequence[sympy.Expr]) -> None:
    """Rates are equal or different by proof, never by their balls."""
    numbers = [rate for rate in rates if rate.is_number]
    if all(rate.is_Rational for rate in numbers):
        return
    balls = {rate: proven_ball(rate, 200) for rate in numbers}
    for low, high in itertools.pairwise(sorted(numbers, key=lambda rate: balls[rate].mid())):
        if balls[low].overlaps(balls[high]) and not _provably_different(low, high):
            raise ExactFilterError(
                f"cannot tell whether the rates {shown(low)} and {shown(high)} are equal; simplify the rate"
            )


def _provably_different(first: sympy.Expr, second: sympy.Expr) -> bool:
    try:
        return sign(first - second) != 0
    except PrecisionError:
        return False
