"""How far a likelihood can move when its parameters leave the real line. docs/derivatives.md derives the counts.

A positive quantity *moves by* e if the logarithm of its ratio to its old value, a complex number, is at most e in size.
"""

import dataclasses
import functools
import operator
from collections.abc import Callable, Mapping
from typing import NamedTuple

import sympy
from flint import acb, arb

from exactfilter.arithmetic.balls import enclose
from exactfilter.arithmetic.precision import at_precision, floor_of, log2

_MOST_HALVINGS = 4000
_BLIND_HALVINGS = 8  # when a box meets a singularity, and so does not show how much too large it is

# None has a branch cut, so each is analytic wherever its enclosure is finite.
_MEROMORPHIC: dict[object, Callable[..., acb]] = {
    sympy.Add: lambda *terms: functools.reduce(operator.add, terms),
    sympy.Mul: lambda *factors: functools.reduce(operator.mul, factors),
    **{
        getattr(sympy, name): operator.methodcaller(name)
        for name in ("exp", "sin", "cos", "tan", "sinh", "cosh", "tanh", "gamma", "erf", "erfc")
    },
}


class Extent(NamedTuple):
    """Upper bounds on one series of data."""

    size: int  # observations
    samples: int
    first: sympy.Expr  # the times lie between these two
    last: sympy.Expr
    exposure: sympy.Expr = sympy.S.One  # of any one sample


@dataclasses.dataclass(frozen=True)
class Sensitivity:
    """If each of `quantities` moves by e <= 1 / `count`, the thing described is analytic and moves by `count` e.

    `count` is a formula in the parameters, to be taken where they start.
    """

    quantities: frozenset[sympy.Expr]
    count: sympy.Expr

    def __add__(self, other: Sensitivity) -> Sensitivity:
        """That of a product or a quotient."""
        return Sensitivity(self.quantities | other.quantities, self.count + other.count)

    def __mul__(self, factors: int) -> Sensitivity:
        """That of a product of so many."""
        return Sensitivity(self.quantities, self.count * factors)

    def radii(self, point: Mapping[str, sympy.Expr]) -> dict[str, sympy.Expr] | None:
        """Discs around `point` within which the thing moves by at most 1, however all the names move together.

        None if there are none: a quantity is zero there, or its formula is not known to be analytic.
        """
        moving = [quantity for quantity in self.quantities if quantity.free_symbols]
        count = self.count.xreplace({symbol: point[symbol.name] for symbol in self.count.free_symbols})
        # A relative change of at most 1 / (count + 1) is a move by at most 1 / count.
        parts = at_precision(64, lambda: floor_of(enclose(count).upper()) + 2)
        exponents: dict[str, int] = {}
        for name, value in point.items():
            own = [quantity for quantity in moving if name in map(str, quantity.free_symbols)]
            largest = round(max(0, at_precision(64, functools.partial(_size, value))))
            alone = _shrunk(own, point, {name: largest - parts.bit_length()}, parts)
            if alone is None:
                return None
            exponents |= alone
        together = _shrunk(moving, point, exponents, parts)
        return None if together is None else {name: sympy.Integer(2) ** power for name, power in together.items()}


def _size(value: sympy.Expr) -> float:
    return log2(enclose(value))


def _shrunk(
    quantities: list[sympy.Expr], point: Mapping[str, sympy.Expr], exponents: Mapping[str, int], parts: int
) -> dict[str, int] | None:
    """The radii 2^exponent, halved until no quantity changes by more than one part in `parts`."""
    halvings = 0
    while halvings < _MOST_HALVINGS:
        trial = {name: power - halvings for name, power in exponents.items()}
        bits = 128 + 2 * (halvings + parts.bit_length())
        excess = at_precision(bits, functools.partial(_largest_change, quantities, point, trial, parts))
        if excess <= 1:
            return trial
        useful = excess.is_finite() and excess < parts
        halvings += 1 + int(log2(excess)) if useful else _BLIND_HALVINGS + halvings // 4
    return None


def _largest_change(
    quantities: list[sympy.Expr], point: Mapping[str, sympy.Expr], exponents: Mapping[str, int], parts: int
) -> arb:
    """A bound on the relative change of any quantity, times `parts`; nan if one may be singular or not positive."""
    centre = {name: acb(enclose(value)) for name, value in point.items()}
    square = acb(arb(0, 1), arb(0, 1))
    box = centre | {name: centre[name] + square * arb(2) ** power for name, power in exponents.items()}
    largest = arb(0)
    for quantity in quantities:
        before = _analytic(quantity, centre)
        change = _analytic(quantity, box) / before - 1
        if not (before.real > 0 and change.is_finite()):
            return arb.nan()
        largest = largest.max(change.abs_upper())
    return (largest * parts).upper()


def _analytic(formula: sympy.Expr, box: Mapping[str, acb]) -> acb:
    """An enclosure of `formula` over a complex box. It is finite only if the formula is analytic there."""
    if formula.is_Symbol:
        return box[formula.name]
    if not formula.free_symbols:
        return acb(enclose(formula))
    arguments = [_analytic(argument, box) for argument in formula.args if isinstance(argument, sympy.Expr)]
    if all(argument.is_finite() for argument in arguments):
        if formula.func in _MEROMORPHIC:
            return _MEROMORPHIC[formula.func](*arguments)
        if formula.is_Pow and formula.exp.is_Integer:
            return arguments[0] ** int(formula.exp)
        if formula.func in (sympy.Pow, sympy.log) and arguments[0].real > 0:  # away from the branch cut
            return arguments[0] ** arguments[1] if formula.is_Pow else arguments[0].log()
    return acb(arb.nan())
