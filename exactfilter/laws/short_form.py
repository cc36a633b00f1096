"""A law's weights as a paper would write them: one normalizer, and the dual's rates by name."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import cast

import sympy

from exactfilter.arithmetic import counts, parameters, trees
from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.exact import Exact, ExponentialSum, Key
from exactfilter.display.equations import Equation, Equations, shortened
from exactfilter.duals.dual import Dual
from exactfilter.filtering.history import History, Join, Wait

_MOST_EXPONENTS = 200_000


def written(
    rows: Sequence[Sequence[int]],
    weights: Sequence[sympy.Expr],
    normalizer: sympy.Expr,
    history: History,
    dual: Dual | None,
) -> Equations:
    """The components with these `rows` of counts have the `weights` over the `normalizer`."""
    values = list(map(trees.plain, [*weights, normalizer]))
    taken = {name.partition("_")[0] for name in parameters.symbols_of(values)}
    letter = _free(["w", "W"], taken)
    stem = _free(["lambda", "mu", "rho"], taken)
    rates = _Rates(dual, history, stem) if dual else None
    if rates:
        values = [trees.rewritten(value, rates.abbreviated) for value in values]
    *values, normalizer = values
    divisor = normalizer if normalizer == 1 else sympy.Symbol(_free(["Z", "C"], taken))
    names = (sympy.Indexed(letter, *row) if row else sympy.Symbol(letter) for row in rows)
    results = [Equation(name, value / divisor) for name, value in zip(names, values, strict=True)]
    short = shortened(results, [Equation(divisor, normalizer)] if divisor != 1 else [])
    used = rates.used() if rates else []
    if used and dual and (general := _general(dual, stem, values)):
        return dataclasses.replace(short, definitions=[*short.definitions, general], implied=used)
    return dataclasses.replace(short, definitions=[*short.definitions, *used])


def _free(names: Sequence[str], taken: set[str]) -> str:
    return next((name for name in names if name not in taken), names[0] * (2 + max(map(len, taken), default=0)))


def _general(dual: Dual, stem: str, beside: Sequence[sympy.Expr]) -> Equation | None:
    total = counts.index_beside(*dual.inputs(), *beside, letters="nkj")
    rate = dual.leaving_formula(total)
    return None if rate is None else Equation(sympy.Symbol(f"{stem}_{total.name}"), rate)


class _Rates:
    """Every exponent is minus a sum over the gaps, each times the rate of leaving some total."""

    def __init__(self, dual: Dual, history: History, stem: str) -> None:
        self._dual, self._stem = dual, stem
        self._gaps = list(_gaps(history))
        self._exact = exact = Exact([*dual.inputs_up_to(history.size), *(gap for gap, _ in self._gaps)])
        self._totals: dict[frozenset[tuple[Key, object]], tuple[int, ...]] = {}
        self._written: dict[sympy.Expr, sympy.Expr] = {}
        self._used: set[int] = set()
        sums = {_key(exact.zero): (exact.zero, tuple[int, ...]())}
        for gap, top in self._gaps:
            first_totals = {self._rate(total): total for total in range(top, -1, -1)}
            steps = [(-exact.number(rate) * exact.number(gap), total) for rate, total in first_totals.items()]
            if len(sums) * len(steps) > _MOST_EXPONENTS:
                return
            longer = ((so_far + step, (*totals, n)) for so_far, totals in sums.values() for step, n in steps)
            # Of the ways to write one exponent, the last stays: that with the most totals of zero.
            sums = {_key(pair[0]): pair for pair in sorted(longer, key=lambda pair: pair[1].count(0))}
        self._totals = {key: totals for key, (_, totals) in sums.items()}

    def _rate(self, total: int) -> sympy.Expr:
        return self._dual.leaving_rate(total)

    def _name(self, total: int) -> sympy.Expr:
        if (rate := self._rate(total)) == 0 or rate.is_Symbol:
            return rate
        self._used.add(total)
        return sympy.Symbol(f"{self._stem}_{total}")

    def abbreviated(self, node: sympy.Expr) -> sympy.Expr | None:
        """An exponential in the rates' names. One of a plain fraction is short as it is."""
        if not isinstance(node, sympy.exp) or node.args[0].is_Rational:
            return None
        if node not in self._written:
            self._written[node] = node
            if totals := self._totals.get(_key(self._exact.number(node.args[0]))):
                exponent = sympy.Add(*(self._name(n) * gap for n, (gap, _) in zip(totals, self._gaps, strict=True)))
                self._written[node] = sympy.exp(-exponent)
        return self._written[node]

    def used(self) -> list[Equation]:
        """The definitions of the names that were given out."""
        return [Equation(self._name(total), self._rate(total)) for total in sorted(self._used)]


def _key(value: Value) -> frozenset[tuple[Key, object]]:
    return frozenset(cast(ExponentialSum, value).terms.items())


def _gaps(history: History) -> Iterator[tuple[sympy.Expr, int]]:
    """Each gap, and the largest total that enters it."""
    for point in history.backwards():
        if isinstance(point.step, Wait):
            yield point.step.gap, point.size
        elif isinstance(point.step, Join):
            yield from _gaps(point.step.future)
