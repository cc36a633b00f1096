"""A user's duality, read from SymPy objects, and its two sides in plain SymPy."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import sympy
from sympy.core.function import AppliedUndef

from exactfilter.arithmetic.parameters import Parameter, parameter
from exactfilter.errors import ExactFilterError, shown
from exactfilter.lattice import Counts
from exactfilter.verification.normal_form import cancels
from exactfilter.verification.poles import Place, divisors

Point: TypeAlias = Sequence[int | sympy.Expr]  # the counts, as numbers or formulas
Jumps: TypeAlias = Mapping[int, Parameter] | Mapping[Counts, Parameter]
States: TypeAlias = Mapping[sympy.Symbol | tuple[sympy.Symbol, ...], Iterable[Parameter]]

MAX_STATES = 10_000
_UNDEFINED = (sympy.nan, sympy.zoo, sympy.oo, -sympy.oo)


class Conjecture:
    """A h(., m) = sum over jumps of rate * (h(., m + step) - h(., m)) + sum over `flow` of speed * dh/ds.

    It is claimed at the counts where h is finite, and at each of `states`, which give values to the `discrete`
    variables. `terms` maps each occurrence of the unknown function in the generator to its coefficient.
    """

    def __init__(
        self,
        generator: sympy.Expr,
        h: sympy.Expr,
        jumps: Jumps,
        counts: Sequence[sympy.Symbol] | sympy.Symbol,
        flow: Mapping[sympy.Symbol, Parameter] | None = None,
        states: States | None = None,
    ) -> None:
        self.counts = _as_tuple(counts)
        if not self.counts or not _are_symbols(self.counts):
            raise ExactFilterError(f"counts must be distinct SymPy symbols, as in [m1, m2], not {shown(counts)}")
        self.h, generator = _formula(h, "h"), _formula(generator, "the generator")
        self.variables, self.terms = _linear_terms(generator)
        if not isinstance(jumps, Mapping) or not isinstance(flow or {}, Mapping) or not _are_symbols([*(flow or {})]):
            raise ExactFilterError("jumps must map steps to rates, as in {(-1, 0): m1}, and flow symbols to speeds")
        self.jumps = {self._step(step): _formula(rate, "a rate") for step, rate in jumps.items()}
        self.flow = {symbol: _formula(speed, "a flow") for symbol, speed in (flow or {}).items()}
        self._check_roles(generator)
        self.states = _listed({} if states is None else states, self.variables)
        self.discrete = tuple(self.states[0])
        self._check_states()
        self.parameters = sympy.Tuple(self.h, *self.jumps.values(), *self.flow.values()).free_symbols
        self.parameters -= {*self.counts, *self.variables, *self.flow}

    def _step(self, step: int | Counts) -> Counts:
        entries = _as_tuple(step)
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

    def _check_states(self) -> None:
        if any(isinstance(term, sympy.Derivative) and {*term.variables} & {*self.discrete} for term in self.terms):
            raise ExactFilterError("the generator has a derivative in a variable that states makes discrete")
        known = {tuple(state.values()) for state in self.states}
        for state in self.states if self.discrete else ():
            for _, _, target in self._signal_moves(state):
                if tuple(target[x] for x in self.discrete) not in known:
                    raise ExactFilterError(f"the generator leads from {state} to {target}, which is not among states")

    def _signal_moves(self, state: Place) -> Iterator[tuple[sympy.Expr, Sequence[sympy.Symbol], Place]]:
        """For each term that acts at `state`: its coefficient, the derivatives it takes, and where it looks."""
        for term, formula in self.terms.items():
            coefficient = finite(formula, state)
            if not state or not cancels(coefficient):
                call, derivatives = (term.expr, term.variables) if term.is_Derivative else (term, ())
                target = (argument.xreplace(state) for argument in call.args)
                yield coefficient, derivatives, dict(zip(self.variables, target, strict=True))

    def signal_side(self, h: sympy.Expr, state: Place) -> sympy.Expr:
        """A h at `state`."""
        moves = self._signal_moves(state)
        return sympy.Add(*(c * finite(functools.reduce(sympy.diff, by, h), target) for c, by, target in moves))

    def moves(self, point: Point) -> Iterator[tuple[sympy.Expr, Counts]]:
        """The rate and target of each jump. One that would make a count negative does not happen."""
        for step, rate in self.jumps.items():
            target = tuple(count + change for count, change in zip(point, step, strict=True))
            if not any(isinstance(count, int) and count < 0 for count in target):
                yield rate, target

    def _place(self, point: Point) -> Place:
        return dict(zip(self.counts, map(sympy.sympify, point), strict=True))

    def at(self, formula: sympy.Expr, point: Point) -> sympy.Expr:
        """`formula` at the counts `point`. A pole is an error."""
        return finite(formula, self._place(point))

    def is_finite_at(self, point: Point) -> bool:
        """Whether h is defined at these counts, which makes them a state of the dual."""
        return not self.h.xreplace(self._place(point)).has(*_UNDEFINED)

    def dual_side(self, point: Point) -> sympy.Expr:
        """The dual's generator on h. A jump at rate zero does not happen, whatever h is at its target."""
        h = self.at(self.h, point)
        terms = [self.at(speed, point) * h.diff(s) for s, speed in self.flow.items()]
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

    def faces(self) -> list[Point]:
        """For each count: the values at which some jump is impossible, and a symbol for all the others."""
        depths = [max([0, *(-step[j] for step in self.jumps)]) for j in range(len(self.counts))]
        return [[*range(depth), _any_count() + depth] for depth in depths]

    def cancels_for_all_counts(self) -> bool:
        """Whether the sides cancel with symbolic counts. That is a proof, except where `exceptions` vanish."""
        try:
            left = self.signal_side(self.h, {})
            return all(cancels(self.at(left, face) - self.dual_side(face)) for face in itertools.product(*self.faces()))
        except ExactFilterError:  # a pole of the general formula, which particular counts may not have
            return False

    @functools.cached_property
    def exceptions(self) -> list[sympy.Expr]:
        """Formulas in the counts and parameters. Where one is zero, a rate or h after a jump may have a pole."""
        found = []
        for step, rate in [*self.jumps.items(), *(((0,) * len(self.counts), speed) for speed in self.flow.values())]:
            free, lowest = [_any_count() for _ in step], [max(0, -change) for change in step]
            start = self._place([k + low for k, low in zip(free, lowest, strict=True)])
            end = {m: start[m] + change for m, change in zip(self.counts, step, strict=True)}
            in_counts = {k: m - low for k, m, low in zip(free, self.counts, lowest, strict=True)}
            found += [d.xreplace(in_counts) for d in (*divisors(self.h, end, start), *divisors(rate, start))]
        return [divisor for divisor in dict.fromkeys(found) if not divisor.has(*self.variables, *self.flow)]

    @functools.cached_property
    def h_divisors(self) -> list[sympy.Expr]:
        """Where one is zero h may have a pole, in the counts or in the discrete variables."""
        of_either_sign = {x: x - _any_count() for x in self.discrete}
        return divisors(self.h, {m: _any_count() for m in self.counts} | of_either_sign)

    def with_value(self, symbol: sympy.Symbol, value: int) -> "Conjecture":
        """The same conjecture at one value of a parameter."""
        generator = sympy.Add(*(coefficient * term for term, coefficient in self.terms.items()))
        jumps = {step: rate.subs(symbol, value) for step, rate in self.jumps.items()}
        flow = {s: speed.subs(symbol, value) for s, speed in self.flow.items()}
        states: States = {self.discrete: [tuple(state.values()) for state in self.states]}
        return Conjecture(generator.subs(symbol, value), self.h.subs(symbol, value), jumps, self.counts, flow, states)

    def last_counts(self) -> list[int] | None:
        """The counts beyond which h is infinite, if it divides by ff(N, m) or binomial(N, m) for every count m."""
        last: dict[sympy.Expr, int] = {}
        for base, power in (factor.as_base_exp() for factor in sympy.Mul.make_args(self.h)):
            if power.is_negative and base.func in (sympy.ff, sympy.binomial):
                size, count = base.args
                last |= {count: int(size)} if size.is_Integer and size >= 0 else {}
        return [last[m] for m in self.counts] if last.keys() >= {*self.counts} else None


def _any_count() -> sympy.Dummy:
    """A fresh symbol: one that the user declared positive would leave out the count zero."""
    return sympy.Dummy(integer=True, nonnegative=True)


def finite(formula: sympy.Expr, place: Place) -> sympy.Expr:
    """`formula` at `place`. A pole is an error."""
    value = formula.xreplace(place)
    if value.has(*_UNDEFINED):
        raise ExactFilterError(f"{shown(formula)} is undefined at {shown(place)}; cancel its pole")
    return value


def _formula(value: Parameter, name: str) -> sympy.Expr:
    if isinstance(value, str) or (isinstance(value, sympy.Basic) and value.has(sympy.Integral, sympy.Sum)):
        raise ExactFilterError(f"{name} must be a SymPy expression, with its integrals and sums worked out")
    return parameter(value, name)


def _as_tuple(value: object) -> tuple[sympy.Expr, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def _are_symbols(items: Sequence[object]) -> bool:
    return all(isinstance(item, sympy.Symbol) for item in items) and len(set(items)) == len(items)


def _listed(states: States, variables: Sequence[sympy.Symbol]) -> list[Place]:
    """Every combination of the values in `states`."""
    usage = f"states must map variables among {variables} to their values, as in {{x: range(3)}}"
    if not isinstance(states, Mapping):
        raise ExactFilterError(usage)
    named = [x for key in states for x in _as_tuple(key)]
    if not _are_symbols(named) or not {*named} <= {*variables}:
        raise ExactFilterError(usage)
    listed: list[Place] = [{}]
    for key, values in states.items():
        given = values if isinstance(values, Iterable) and not isinstance(values, str) else ()
        rows = list(map(_as_tuple, itertools.islice(given, MAX_STATES + 1)))
        if {len(row) for row in rows} != {len(_as_tuple(key))}:
            raise ExactFilterError(usage)
        if len(listed) * len(rows) > MAX_STATES:
            raise ExactFilterError(f"states may hold at most {MAX_STATES:,} combinations of values")
        places = [{x: parameter(v, "a state") for x, v in zip(_as_tuple(key), row, strict=True)} for row in rows]
        listed = [{**state, **place} for state in listed for place in places]
    return listed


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
