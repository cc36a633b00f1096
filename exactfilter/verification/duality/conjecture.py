"""A user's duality, read from SymPy objects, and its two sides in plain SymPy."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import sympy
from sympy.core.function import AppliedUndef

from exactfilter.arithmetic.parameters import Parameter, parameter
from exactfilter.errors import ExactFilterError, shown
from exactfilter.verification.duality.formulas import (
    UNDEFINED,
    Place,
    any_count,
    are_symbols,
    as_tuple,
    closed,
    finite,
    read_formula,
    sums_as_series,
)
from exactfilter.verification.duality.generator import Generator
from exactfilter.verification.duality.hypergeometric import Series, polynomials_as_series
from exactfilter.verification.duality.integrals import worked_out
from exactfilter.verification.duality.jumps import Jump, Jumps, read_jumps
from exactfilter.verification.duality.normal_form import cancels
from exactfilter.verification.duality.poles import divisors, with_signs

type Point = Sequence[int | sympy.Expr]  # the counts, as numbers or formulas
type States = Mapping[sympy.Symbol | tuple[sympy.Symbol, ...], Iterable[Parameter]]

MAX_STATES = 10_000


class Conjecture:
    """A h(., m) = sum over jumps of rate * (h(., m + step) - h(., m)) + sum over flow of speed * dh/ds - killing * h.

    It is claimed at the counts where h is finite, and at each of `states`, which give values to the `discrete`
    variables.
    """

    def __init__(
        self,
        generator: sympy.Expr,
        h: sympy.Expr,
        jumps: Jumps,
        counts: Sequence[sympy.Symbol] | sympy.Symbol,
        flow: Mapping[sympy.Symbol, Parameter] | None = None,
        states: States | None = None,
        killing: Parameter = 0,
    ) -> None:
        self.counts = as_tuple(counts)
        if not self.counts or not are_symbols(self.counts):
            raise ExactFilterError(f"counts must be distinct SymPy symbols, as in [m1, m2], not {shown(counts)}")
        self._anywhere = {m: any_count() for m in self.counts}
        self.h = closed(sums_as_series(read_formula(h, "h"), self.counts), self._anywhere)
        self.generator = Generator(generator)
        self.variables = self.generator.variables
        if not isinstance(jumps, Mapping) or not isinstance(flow or {}, Mapping) or not are_symbols([*(flow or {})]):
            raise ExactFilterError("jumps must map steps to rates, as in {(-1, 0): m1}, and flow symbols to speeds")
        self.jumps = read_jumps(jumps, self.counts)
        self.flow = {symbol: read_formula(speed, "a flow") for symbol, speed in (flow or {}).items()}
        self.killing = closed(read_formula(killing, "killing"), self._anywhere)
        self.rates = [*(jump.rate for jump in self.jumps), *self.flow.values(), self.killing]
        self._check_roles()
        self.states = _listed({} if states is None else states, self.variables)
        self.discrete = tuple(self.states[0])
        self.generator.check_states(self.states)
        indices = [index for jump in self.jumps for index, _, _ in jump.ranges]
        self.parameters = sympy.Tuple(self.h, *self.rates).free_symbols
        self.parameters -= {*self.counts, *self.variables, *self.flow, *indices}

    def _check_roles(self) -> None:
        generator = self.generator.expression
        dual_side = sympy.Tuple(*self.rates)
        symbols = sympy.Tuple(generator, self.h, dual_side, *self.counts, *self.flow).free_symbols
        names = [str(symbol) for symbol in symbols if not symbol.is_Dummy]
        if len(set(names)) < len(names):
            raise ExactFilterError("two symbols share a name but not their assumptions; define each symbol once")
        if generator.has(*self.counts, *self.flow) or dual_side.has(*self.variables):
            raise ExactFilterError("keep the dual's state out of the generator, and the signal's out of the rates")
        if not self.h.has(*self.variables) or not self.h.has(*self.counts) or self.h.has(AppliedUndef):
            raise ExactFilterError(f"h must be an explicit formula in {self.variables} and the counts {self.counts}")

    @functools.cached_property
    def h_as_series(self) -> sympy.Expr:
        """h with series for its orthogonal polynomials. That may add poles, but changes no finite value."""

        def is_count(degree: sympy.Expr) -> bool:
            anywhere = degree.xreplace(self._anywhere)
            return bool(anywhere.is_integer and anywhere.is_nonnegative)

        return polynomials_as_series(self.h, is_count)

    def place(self, point: Point) -> Place:
        """The counts, with their values at `point`."""
        return dict(zip(self.counts, map(sympy.sympify, point), strict=True))

    def moves(self, point: Point) -> Iterator[tuple[sympy.Expr, tuple[int, ...]]]:
        """The rate, as a formula in the counts, and the target of each jump from these numbers."""
        for jump in self.jumps:
            yield from jump.moves(point)

    def at(self, formula: sympy.Expr, point: Point) -> sympy.Expr:
        """`formula` at the counts `point`. A pole is an error."""
        return finite(formula, self.place(point))

    def is_finite_at(self, point: Point) -> bool:
        """Whether h is defined at these counts, which makes them a state of the dual."""
        return not worked_out(self.h.xreplace(self.place(point))).has(*UNDEFINED)

    def without_jumps(self, h: sympy.Expr, point: Point) -> sympy.Expr:
        """The flow and the killing, on h as it is at `point`."""
        drift = sympy.Add(*(self.at(speed, point) * h.diff(s) for s, speed in self.flow.items()))
        return drift - self.at(self.killing, point) * h

    def dual_side(self, point: Point) -> sympy.Expr:
        """The dual's generator on h. A jump at rate zero does not happen, whatever h is at its target."""
        h = self.at(self.h, point)
        terms = [self.without_jumps(h, point)]
        for formula, target in self.moves(point):
            rate = self.at(formula, point)
            if self.is_finite_at(target):
                terms.append(rate * (self.at(self.h, target) - h))
            elif not cancels(rate):
                raise ExactFilterError(
                    f"h is undefined at the counts {target}, which the dual reaches from {tuple(point)} at rate "
                    f"{shown(rate)}; cancel the pole, or make that rate zero"
                )
        return sympy.Add(*terms)

    @functools.cached_property
    def exceptions(self) -> list[sympy.Expr]:
        """Formulas in the counts and parameters. Where one is zero, a rate or h after a jump may have a pole."""
        found = []
        still = (sympy.S.Zero,) * len(self.counts)
        other_rates = [Jump(self.counts, still, rate) for rate in (*self.flow.values(), self.killing)]
        for jump in [*self.jumps, *other_rates]:
            start, end, in_counts = jump.anywhere()
            of_rate = divisors(jump.rate, start)
            if jump.ranges:  # such as Gamma(k - alpha), whose poles only bound the range of the parameter
                of_rate = [d for d in of_rate if all(symbol.is_integer for symbol in d.free_symbols)]
            found += [d.xreplace(in_counts) for d in (*divisors(self.h, end, start), *of_rate)]
        return [divisor for divisor in dict.fromkeys(found) if not divisor.has(*self.variables, *self.flow)]

    @functools.cached_property
    def h_divisors(self) -> list[sympy.Expr]:
        """Where one is zero h may have a pole, in the counts or in the discrete variables."""
        return divisors(self.h, self._anywhere | {x: x - any_count() for x in self.discrete})

    @property
    def formulas_suffice(self) -> bool:
        """Whether an identity of formulas in the signal holds at each of its states: h has no pole to hide there."""
        return not any(divisor.has(*self.discrete) for divisor in self.h_divisors)

    def with_value(self, symbol: sympy.Symbol, value: int) -> Conjecture:
        """The same conjecture at one value of a parameter."""
        generator, h, killing = (x.subs(symbol, value) for x in (self.generator.expression, self.h, self.killing))
        flow = {s: speed.subs(symbol, value) for s, speed in self.flow.items()}
        states: States = {self.discrete: [tuple(state.values()) for state in self.states]}
        special = Conjecture(generator, h, {}, self.counts, flow, states, killing)
        special.jumps = [dataclasses.replace(jump, rate=jump.rate.subs(symbol, value)) for jump in self.jumps]
        return special

    def last_counts(self) -> list[int] | None:
        """The counts beyond which h is infinite, if for each m it has 1/ff(N, m), 1/binomial(N, m) or F(-m; -N)."""
        bounds = []
        for base, power in (factor.as_base_exp() for factor in sympy.Mul.make_args(self.h)):
            if power.is_negative and base.func in (sympy.ff, sympy.binomial):
                bounds.append(base.args)
            elif power.is_positive and isinstance(base, Series):
                upper, lower, _ = base.parts
                others = [a for a in upper if -a not in self.counts and (a.is_number or a.has(*self.counts))]
                if all(with_signs(a).is_positive for a in others):  # nothing else ends the series
                    lengths = [-a for a in upper if -a in self.counts]
                    bounds += [(-b, lengths[0]) for b in lower if len(lengths) == 1]
        last = {count: int(size) for size, count in bounds if size.is_Integer and size >= 0}
        return [last[m] for m in self.counts] if last.keys() >= {*self.counts} else None


def _listed(states: States, variables: Sequence[sympy.Symbol]) -> list[Place]:
    """Every combination of the values in `states`."""
    usage = f"states must map variables among {variables} to their values, as in {{x: range(3)}}"
    if not isinstance(states, Mapping):
        raise ExactFilterError(usage)
    named = [x for key in states for x in as_tuple(key)]
    if not are_symbols(named) or not {*named} <= {*variables}:
        raise ExactFilterError(usage)
    listed: list[Place] = [{}]
    for key, values in states.items():
        given = values if isinstance(values, Iterable) and not isinstance(values, str) else ()
        rows = list(map(as_tuple, itertools.islice(given, MAX_STATES + 1)))
        if {len(row) for row in rows} != {len(as_tuple(key))}:
            raise ExactFilterError(usage)
        if len(listed) * len(rows) > MAX_STATES:
            raise ExactFilterError(f"states may hold at most {MAX_STATES:,} combinations of values")
        places = [{x: parameter(v, "a state") for x, v in zip(as_tuple(key), row, strict=True)} for row in rows]
        listed = [{**state, **place} for state in listed for place in places]
    return listed
