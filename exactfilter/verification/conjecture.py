"""A user's duality, read from SymPy objects, and its two sides in plain SymPy."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import sympy
from sympy.core.function import AppliedUndef

from exactfilter.arithmetic.parameters import parameter
from exactfilter.errors import ExactFilterError, shown
from exactfilter.lattice import Counts
from exactfilter.verification.normal_form import cancels


class Conjecture:
    """A h(., m) = sum over jumps of rate * (h(., m + step) - h(., m)) + sum over `flow` of speed * dh/ds.

    `terms` maps each occurrence of the unknown function in the generator to its coefficient.
    """

    def __init__(self, generator: Any, h: Any, jumps: Any, counts: Any, flow: Any) -> None:
        self.counts = tuple(counts) if isinstance(counts, Iterable) else (counts,)
        if not self.counts or not _are_symbols(self.counts):
            raise ExactFilterError(f"counts must be distinct SymPy symbols, as in [m1, m2], not {shown(counts)}")
        self.h, generator = self._formula(h, "h"), self._formula(generator, "the generator")
        self.variables, self.terms = _linear_terms(generator)
        if not isinstance(jumps, Mapping) or not isinstance(flow or {}, Mapping) or not _are_symbols([*(flow or {})]):
            raise ExactFilterError("jumps must map steps to rates, as in {(-1, 0): m1}, and flow symbols to speeds")
        self.jumps = {self._step(step): self._formula(rate, "a rate") for step, rate in jumps.items()}
        self.flow = {symbol: self._formula(speed, "a flow") for symbol, speed in (flow or {}).items()}
        self._check_roles(generator)

    @staticmethod
    def _formula(value: Any, name: str) -> sympy.Expr:
        if isinstance(value, str) or (isinstance(value, sympy.Basic) and value.has(sympy.Integral, sympy.Sum)):
            raise ExactFilterError(f"{name} must be a SymPy expression, with its integrals and sums worked out")
        return parameter(value, name)

    def _step(self, step: Any) -> Counts:
        entries = tuple(step) if isinstance(step, Iterable) else (step,)
        if len(entries) != len(self.counts) or not all(hasattr(entry, "__index__") for entry in entries):
            raise ExactFilterError(f"the step {shown(step)} must have one whole number for each of {self.counts}")
        return tuple(map(int, entries))

    def _check_roles(self, generator: sympy.Expr) -> None:
        dual_side = sympy.Tuple(*self.jumps.values(), *self.flow.values())
        symbols = sympy.Tuple(generator, self.h, dual_side, *self.counts, *self.flow).free_symbols
        if len({str(symbol) for symbol in symbols}) < len(symbols):
            raise ExactFilterError("two symbols share a name but not their assumptions; define each symbol once")
        if generator.has(*self.counts, *self.flow) or dual_side.has(*self.variables):
            raise ExactFilterError("keep the dual's state out of the generator, and the signal's out of the rates")
        if not self.h.has(*self.variables) or not self.h.has(*self.counts) or self.h.has(AppliedUndef):
            raise ExactFilterError(f"h must be an explicit formula in {self.variables} and the counts {self.counts}")

    def generated(self, h: sympy.Expr) -> sympy.Expr:
        """A h."""

        def applied(term: sympy.Expr) -> sympy.Expr:
            if isinstance(term, sympy.Derivative):
                return functools.reduce(sympy.diff, term.variables, h)
            return h.xreplace(dict(zip(self.variables, term.args, strict=True)))

        return sympy.Add(*(coefficient * applied(term) for term, coefficient in self.terms.items()))

    def moves(self, point: Sequence[Any]) -> Iterator[tuple[sympy.Expr, tuple[Any, ...]]]:
        """The rate and target of each jump. One that would make a count negative does not happen."""
        for step, rate in self.jumps.items():
            target = tuple(count + change for count, change in zip(point, step, strict=True))
            if not any(isinstance(count, int) and count < 0 for count in target):
                yield rate, target

    def at(self, formula: sympy.Expr, point: Sequence[Any]) -> sympy.Expr:
        value = formula.xreplace(dict(zip(self.counts, map(sympy.sympify, point), strict=True)))
        if value.has(sympy.nan, sympy.zoo, sympy.oo):
            raise ExactFilterError(f"{shown(formula)} is undefined at the counts {tuple(point)}; cancel its pole")
        return value

    def dual_side(self, point: Sequence[Any]) -> sympy.Expr:
        h = self.at(self.h, point)
        rates = ((self.at(rate, point), target) for rate, target in self.moves(point))
        jumps = (rate * (self.at(self.h, target) - h) for rate, target in rates if rate != 0)
        return sympy.Add(*jumps, *(self.at(speed, point) * h.diff(s) for s, speed in self.flow.items()))

    def sides(self, point: Counts) -> tuple[sympy.Expr, sympy.Expr]:
        return self.generated(self.at(self.h, point)), self.dual_side(point)

    def faces(self) -> list[list[Any]]:
        """For each count: the values at which some jump is impossible, and a symbol for all the others."""
        reaches = [max([0, *(-step[j] for step in self.jumps)]) for j in range(len(self.counts))]
        # Fresh symbols: one that the user declared positive would leave out the first count above the boundary.
        return [[*range(reach), sympy.Dummy(integer=True, nonnegative=True) + reach] for reach in reaches]

    def holds_for_all_counts(self) -> bool:
        """True is a proof. The counts stay symbols, except on the boundary."""
        left = self.generated(self.h)
        try:
            return all(cancels(self.at(left, face) - self.dual_side(face)) for face in itertools.product(*self.faces()))
        except ExactFilterError:  # a pole of the general formula, which particular counts may not have
            return False


def _are_symbols(items: Sequence[Any]) -> bool:
    return all(isinstance(item, sympy.Symbol) for item in items) and len(set(items)) == len(items)


def _linear_terms(generator: sympy.Expr) -> tuple[tuple[sympy.Symbol, ...], dict[sympy.Expr, sympy.Expr]]:
    generator = generator.doit()
    calls = generator.atoms(AppliedUndef)
    plain = [call for call in calls if _are_symbols(call.args)]
    names = {term: sympy.Dummy() for term in calls | generator.atoms(sympy.Derivative)}
    form = generator.xreplace(names)
    terms = {term: form.diff(name) for term, name in names.items() if form.has(name)}
    if (
        len(plain) != 1
        or {(call.func, len(call.args)) for call in calls} != {(plain[0].func, len(plain[0].args))}
        or any(isinstance(term, sympy.Derivative) and term.expr != plain[0] for term in terms)
        or any(coefficient.has(*names.values()) for coefficient in terms.values())
        or form.xreplace(dict.fromkeys(names.values(), sympy.S.Zero)) != 0
    ):
        raise ExactFilterError(
            "the generator must be linear in one unknown function, its derivatives and its shifts, as in "
            "x*(1 - x)*f.diff(x, 2)/2 with f = sympy.Function('f')(x)"
        )
    return plain[0].args, terms
