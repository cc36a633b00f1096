"""The forward equations of a falling total, solved in closed form for any rates."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.numbers import proven_ball, sign
from exactfilter.errors import ExactFilterError, PrecisionError, shown
from exactfilter.resources import track

type Terms = dict[sympy.Expr, list[Value]]  # for each rate r, the coefficients of the t^k exp(-r t)


class Falling(Protocol):
    """The rates of a total that only falls."""

    def rates_from(self, total: int) -> dict[int, sympy.Expr]:
        """The rate of each jump."""

    def leaving_rate(self, total: int) -> sympy.Expr:
        """Their sum."""


def solution(arithmetic: Arithmetic, process: Falling, start: int, gap: sympy.Expr, ends: range) -> list[Value]:
    """p(start, l) for l in `ends`."""
    time = arithmetic.number(gap)
    decay = functools.cache(lambda rate: arithmetic.exp(-arithmetic.number(rate) * time))
    row = {
        total: arithmetic.total(arithmetic.polynomial(c)(time) * decay(rate) for rate, c in terms.items())
        for total, terms in expansions(arithmetic, process, start, ends.start)
        if total in ends
    }
    return [row[end] for end in ends]


def expansions(arithmetic: Arithmetic, process: Falling, start: int, lowest: int) -> Iterator[tuple[int, Terms]]:
    """The terms of p(start, l), from the top down to l = `lowest`. Each total feeds those below it."""
    totals = range(start, lowest - 1, -1)
    leaving = {total: canonical(process.leaving_rate(total)) for total in totals}
    _require_told_apart(list(set(leaving.values())))
    number = functools.cache(arithmetic.number)
    inflows: dict[int, Terms] = defaultdict(dict)
    for total in track(totals, "Summing the series"):
        if total < start and total not in inflows:  # it cannot be reached
            yield total, {}
            continue
        own = leaving[total]
        terms = _integrated(arithmetic, number, inflows.pop(total), own) if total < start else {own: [arithmetic.one]}
        yield total, terms
        for end, jump_rate in process.rates_from(total).items():
            if end < lowest:
                continue
            for rate, coefficients in terms.items():
                pairs = itertools.zip_longest(inflows[end].get(rate, []), coefficients, fillvalue=arithmetic.zero)
                inflows[end][rate] = [known + more * number(jump_rate) for known, more in pairs]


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
