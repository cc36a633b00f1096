"""A dual is the law of the total. This is what the filter needs of it, and what follows for users."""

import abc
import functools
import itertools
import weakref
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Protocol, Self, cast

import numpy as np
import sympy

from exactfilter.arithmetic import counts, parameters
from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.balls import Balls
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.estimates import estimate
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import refine
from exactfilter.arithmetic.ranges import Kind, Ranges, each
from exactfilter.arithmetic.sensitivity import Extent, Sensitivity
from exactfilter.data.calendar import as_horizon
from exactfilter.duals import formulas, forward
from exactfilter.duals.rates import Rates, Total, require_total
from exactfilter.duals.speeds import Speeds
from exactfilter.duals.transition_table import TransitionTable
from exactfilter.errors import ExactFilterError, NotExplicitError, shown
from exactfilter.lattices.lattice import Counts, Lattice
from exactfilter.parametric import Parametric
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, magnitude, timed, track
lazy from exactfilter.duals.sums import Sum

_SYMBOLS_UP_TO = 6  # the rates up to this total show which symbols a dual has that is given by code
_WAY_OUT = "Use smaller counts, or ask for digits and fewer of them"


class Tail(Hashable, Protocol):
    """A bound on the chance that many survive a gap. With it the filter can cap the levels."""

    def bounds(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, lowest: int) -> Array:
        """For each end from `lowest` >= 1 to `start`, a proven bound on the chance of so many survivors or more."""

    def log_bound(self, start: int, gap: float, end: int) -> float:
        """An estimate of the logarithm of one of them, which falls with `end` once it is negative."""

    def likely(self, start: int, gap: float, bits: float) -> range:
        """An estimate of the ends whose probability is above 2^-bits."""


class Dual(Parametric, abc.ABC):
    """A process on count vectors whose total is Markov and only falls, and whose survivors are a uniform subset.

    A subclass needs only `jump_rates`. All else has a default that is right, and may give way to a faster one.
    """

    _made_exact = (str, float)  # an int stays one, so that its comparisons with a total are 1 or 0
    tail: Tail | None = None
    reaches_every_total = False  # whether p(m, n) > 0 for all n <= m, so that the components fill a box
    forgets_at_once = False  # whether every jump goes to zero, so that there is one component for each time
    speeds: Speeds | None = None  # if its speed changes with time
    clock: sympy.Expr | None = None  # a positive theta, if the generator is a function of that of Kingman(theta)
    given_by_formulas = False  # whether it is a `Parametric` value; one that is given by code equals only itself

    @abc.abstractmethod
    def jump_rates(self, total: int) -> Mapping[int, Parameter]:
        """The rate of jumping from `total` >= 1 to each lower total. Those left out are zero."""

    def __add__(self, other: Dual) -> Dual:
        return Sum(self, other) if isinstance(other, Dual) else NotImplemented

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) if self.given_by_formulas else self is other

    def __hash__(self) -> int:
        return super().__hash__() if self.given_by_formulas else id(self)

    def __reduce__(self) -> tuple[object, ...]:
        return super().__reduce__() if self.given_by_formulas else (object.__new__, (type(self),), vars(self))

    def __repr__(self) -> str:
        stored = all(hasattr(self, name) for name in self._arguments)
        return super().__repr__() if stored else f"{type(self).__name__}(...)"

    def inputs(self) -> Iterator[sympy.Expr]:
        if self.given_by_formulas:
            return super().inputs()
        rates = (rate for total in range(1, _SYMBOLS_UP_TO + 1) for rate in self._rates_if_any(total))
        return iter({symbol for rate in rates for symbol in rate.free_symbols})

    def _rates_if_any(self, total: int) -> list[sympy.Expr]:
        """A fault in the rates matters only once the data reach it."""
        try:
            return list(self.rates_from(total).values())
        except ExactFilterError, LookupError:
            return []

    def _substituted(self, values: dict[str, sympy.Expr]) -> Self:
        if self.given_by_formulas:
            return super()._substituted(values)
        return cast(Self, _Substituted(self, values)) if values.keys() & self.symbols.keys() else self

    def valid_ranges(self, *times: sympy.Expr) -> Ranges:
        return super().valid_ranges(*times) if self.given_by_formulas else each(Kind.NONNEGATIVE, *times)

    def ranges_up_to(self, top: int) -> Ranges:
        """What a closed form for totals up to `top` asks of its symbols, beyond `valid_ranges`: no negative rate."""
        totals = range(top + 1 if self.symbols else 0)
        return each(Kind.NONNEGATIVE, *(rate for total in totals for rate in self.rates_from(total).values()))

    @property
    def steady(self) -> Dual:
        """The dual that runs on the gaps of a history. It is this one, unless the speed changes."""
        return self

    @property
    def frozen(self) -> bool:
        """Whether it is known that nothing ever happens."""
        return False

    def is_known_to_suit(self, prior: Prior) -> bool:
        """Whether it is a theorem that this dual is reversible under `prior`. Other pairs are checked first."""
        return self.frozen

    def part_to_check(self, prior: Prior) -> Dual:
        """A dual, as simple as may be, that is reversible under `prior` exactly if this one is."""
        return self

    def rate_at(self, total: int | sympy.Expr) -> sympy.Expr | None:
        """The rate of leaving a total, which may be a symbol, if this is a death process with one formula for it."""
        return None

    def leaving_formula(self, total: sympy.Expr) -> sympy.Expr | None:
        """The rate of leaving a total from 1 up that is a symbol, if one formula gives it."""
        return self.rate_at(total)

    def total_formula(self, passage: formulas.Passage) -> sympy.Expr | None:
        """p(m, n) between totals that are symbols, if it has a formula that holds for all of them."""
        return None

    def rates_from(self, total: int) -> dict[int, sympy.Expr]:
        """`jump_rates`, checked and exact, without the zeros."""
        return self._checked_rates(total).jumps

    def leaving_rate(self, total: int) -> sympy.Expr:
        """The sum of the rates from `total`."""
        return self._checked_rates(total).leaving

    def leaving_values(self, arithmetic: Arithmetic, totals: range) -> list[Value]:
        """`leaving_rate` at each of the `totals`, as values."""
        return [arithmetic.number(self.leaving_rate(total)) for total in totals]

    def _checked_rates(self, total: int) -> Rates:
        known = _known_rates.setdefault(self, {})
        if total not in known:
            argument = total if self.given_by_formulas else Total(total)
            known[total] = Rates.checked(total, self.jump_rates(argument) if total else {})
        return known[total]

    def jumps(self, counts: Sequence[int]) -> dict[Counts, sympy.Expr]:
        """The rate of each jump out of the vector `counts`."""
        lattice, rates = Lattice(counts), self.rates_from(sum(counts))
        return {point: rate * share for end, rate in rates.items() for point, share in lattice.level(end)}

    def inputs_up_to(self, top: int) -> list[sympy.Expr]:
        """The expressions that an arithmetic has to know for totals up to `top`. A negative rate there is refused."""
        require_total(self, top)
        totals = track(range(top + 1), "Reading the rates")
        return timed(lambda: list({part for total in totals for part in self._checked_rates(total).inputs}))

    def paces(self) -> list[sympy.Expr]:
        """Rates that set its time scale, which a fit starts on that of the data."""
        return []

    def sensitivity(self, extent: Extent) -> Sensitivity | None:
        """That of a path's density: a rate for each jump, times the exponential of minus the integrated rate."""
        self.inputs_up_to(extent.size)  # refuses too large a total
        rates = [self.rates_from(total).values() for total in range(extent.size + 1)]
        exponent = sympy.Add(*itertools.chain(*rates)) * (extent.last - extent.first)
        return Sensitivity(frozenset(itertools.chain(*rates)), extent.size + 2 * exponent)

    def series(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> list[Value]:
        """p(start, l) for l in `ends`, as sums of exponentials. In balls they may cancel."""
        return forward.solution(arithmetic, self, start, gap, ends)

    def series_cost(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Cost:
        """The cost of `series`."""
        jumps = len(self.rates_from(start))
        return arithmetic.cost(10 * jumps * magnitude(start - ends.start) ** 2, jumps * start, 2)

    def row(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Array:
        """p(start, l) between totals, for l in `ends`, none above `start`. The gap is not zero."""
        if not start:
            return arithmetic.array([arithmetic.one])
        if arithmetic.balls:
            return self._tight_series(arithmetic, arithmetic.balls.precision, start, gap, ends)
        return arithmetic.array(self.series(arithmetic, start, gap, ends))

    def row_cost(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Cost:
        """The cost of `row`."""
        return self.series_cost(arithmetic, start, gap, ends)

    def lost_bits(self, start: int, ends: range) -> int | None:
        """A guess at how many bits `series` loses, if there is one."""
        return None

    @remembered
    def _tight_series(self, arithmetic: Arithmetic, bits: int, start: int, gap: sympy.Expr, ends: range) -> Array:
        """Sum the series with as many more bits as it loses. In a long row, two entries show cheaply how many."""
        lost = self.lost_bits(start, ends)
        precision = bits + 16 + (lost or 0)

        def attempt(some: range, trial: int) -> tuple[Array, int]:
            nonlocal precision
            precision, balls = trial, Balls(trial)
            self.series_cost(balls, start, gap, some).require("This time span", "Use smaller counts")
            row = balls.array(self.series(balls, start, gap, some))
            return row, row.accuracy()

        if len(ends) > 40 and lost is None:
            probe = refine(functools.partial(attempt, ends[:1]), bits + 8, precision)
            precision = max(bits + 16, precision - max(0, probe.accuracy() - bits - 16))
            refine(functools.partial(attempt, ends[len(ends) // 5 :][:1]), bits + 8, precision)
        return arithmetic.array(refine(functools.partial(attempt, ends), bits, precision) * 1)  # the product rounds

    def likely_row(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, cap: int, bits: int) -> Array:
        """The whole row, in which entries above `cap` or below 2^-bits need only be bounded."""
        return self.row(arithmetic, start, gap, range(start + 1))

    def likely_row_cost(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, cap: int, bits: int) -> Cost:
        """The cost of `likely_row`."""
        return self.row_cost(arithmetic, start, gap, range(start + 1))

    def table(self, arithmetic: Arithmetic, starts: range, gap: sympy.Expr, widest: int) -> dict[int, Array]:
        """The rows for `starts`, each as far as the total `widest`."""
        return {start: self.row(arithmetic, start, gap, range(min(start, widest) + 1)) for start in starts}

    def table_cost(self, arithmetic: Arithmetic, starts: range, gap: sympy.Expr, widest: int) -> Cost:
        """The cost of `table`."""
        top = self.row_cost(arithmetic, starts[-1], gap, range(min(starts[-1], widest) + 1))
        return Cost(top.seconds * (1 + len(starts) / 3), top.bytes * len(starts))

    def draw_total(self, rng: np.random.Generator, total: int, gap: float) -> int:
        """A random total after `gap`, in doubles."""
        while rates := self.rates_from(total):
            wait, end = min((rng.exponential() / estimate(rate), end) for end, rate in rates.items())
            if wait > gap:
                break
            total, gap = end, gap - wait
        return total

    def level_probability(self, arithmetic: Arithmetic, start: int, end: int, gap: sympy.Expr) -> Value:
        """p(start, end) between totals, for any gap."""
        if gap == 0 or self.frozen or end > start or start == 0:
            return arithmetic.number(int(start == end))
        if gap is sympy.oo:
            return self.resting_totals(arithmetic, start).get(end, arithmetic.zero)
        arithmetic.require(self.row_cost(arithmetic, start, gap, range(end, end + 1)), "This probability", _WAY_OUT)
        return self.row(arithmetic, start, gap, range(end, end + 1))[0]

    @remembered
    def resting_totals(self, arithmetic: Arithmetic, start: int) -> dict[int, Value]:
        """The totals in which it may end after infinite time, with their probabilities."""
        if self.frozen or self.reaches_every_total:
            return {start if self.frozen else 0: arithmetic.one}
        if not self.forgets_at_once:
            Cost(1e-4 * start).require("Following every jump", "Use smaller counts")
        moving, resting = {start: arithmetic.one}, {}
        while moving:
            total = max(moving)
            chance = moving.pop(total)
            rates = {end: arithmetic.number(rate) for end, rate in self.rates_from(total).items()}
            if not rates:
                resting[total] = chance
            leaving = arithmetic.total(rates.values())
            for end, rate in rates.items():
                moving[end] = moving.get(end, arithmetic.zero) + chance * rate / leaving
        return resting if len(resting) > 1 else dict.fromkeys(resting, arithmetic.one)

    def probability(self, arithmetic: Arithmetic, start: Counts, end: Counts, gap: sympy.Expr) -> Value:
        """p_{m,n} between vectors: that of the totals, times a hypergeometric weight."""
        if end not in Lattice(start):
            return arithmetic.zero
        between_totals = self.level_probability(arithmetic, sum(start), sum(end), gap)
        return between_totals * arithmetic.number(Lattice(start).weight(end))

    def _calculator(self, top: int, gap: sympy.Expr, digits: int | None) -> Calculator:
        return Calculator([*self.inputs_up_to(top), gap], digits, self.valid_ranges(gap) | self.ranges_up_to(top))

    def transition(self, start: Parameter, end: Parameter, time: Parameter, digits: int | None = None) -> sympy.Expr:
        """p_{m,n}(t): the probability that the counts `start` have become `end` after `time`.

        Counts may be symbols, and the time may be infinite.
        """
        start, end, gap = counts.listed(start), counts.listed(end), as_horizon(time)
        if counts.symbolic(start, "the start") or counts.symbolic(end, "the end"):
            return self._for_all_counts(start, end, gap, digits)
        m, n = parameters.count_vector(start, "the start"), parameters.count_vector(end, "the end")
        _require_same_length(m, n)
        return self._calculator(sum(m), gap, digits).value(lambda arithmetic: self.probability(arithmetic, m, n, gap))

    def _for_all_counts(self, start: Parameter, end: Parameter, gap: sympy.Expr, digits: int | None) -> sympy.Expr:
        m, n = counts.vector(start, "the start"), counts.vector(end, "the end")
        _require_same_length(m, n)
        counts.require_apart([*m, *n], [*self.inputs(), gap])
        passage = formulas.Passage(sympy.Add(*m), sympy.Add(*n), gap, tuple(self.inputs()))
        of_totals = sympy.KroneckerDelta(passage.start, passage.end) if self.frozen else self.total_formula(passage)
        if of_totals is None:
            raise NotExplicitError(
                f"{shown(self)} has no formula for all counts at once; give the counts as whole numbers"
            )
        ranges = self.valid_ranges(gap) | each(Kind.COUNT, *m, *n)
        return Calculator([*m, *n], digits, ranges).expression(formulas.between_vectors(of_totals, m, n))

    def transition_table(self, top: int, time: Parameter, digits: int | None = None) -> TransitionTable:
        """The probabilities between all totals from 0 to `top`, as a mapping from pairs."""
        size, gap = parameters.count(top, "the largest total"), as_horizon(time)
        totals = range(size + 1)

        def entries(arithmetic: Arithmetic) -> Array:
            reading = arithmetic.prices.of(entries=size**2 / 2, stored=size**2, terms=size / 3)
            if gap == 0 or self.frozen:
                reading.require("This table", _WAY_OUT)
                on_diagonal = np.concatenate([np.arange(start + 1) == start for start in totals])
                return arithmetic.integers(on_diagonal.astype(int))
            if gap is sympy.oo:
                reading.require("This table", _WAY_OUT)
                pairs = ((start, end) for start in totals for end in range(start + 1))
                return arithmetic.array(self.level_probability(arithmetic, *pair, gap) for pair in pairs)
            arithmetic.require(reading + self.table_cost(arithmetic, totals, gap, size), "This table", _WAY_OUT)
            rows = self.table(arithmetic, totals, gap, size)
            return arithmetic.concatenate([arithmetic.array([arithmetic.one]), *map(rows.__getitem__, totals[1:])])

        return TransitionTable(size, self._calculator(size, gap, digits).values(entries))


def _require_same_length(start: Sequence[object], end: Sequence[object]) -> None:
    if len(start) != len(end):
        raise ExactFilterError(f"the start {shown(list(start))} and the end {shown(list(end))} differ in length")


class _Substituted(Dual):
    """A dual that is given by code, with `values` for the symbols in its rates."""

    def __init__(self, dual: Dual, values: Mapping[str, sympy.Expr]) -> None:
        self.dual, self.values = dual, {name: value for name, value in values.items() if name in dual.symbols}

    def __repr__(self) -> str:
        return f"{self.dual!r}.subs({', '.join(f'{name}={shown(value)}' for name, value in self.values.items())})"

    def jump_rates(self, total: int) -> dict[int, sympy.Expr]:
        return {end: parameters.substituted(rate, self.values) for end, rate in self.dual.rates_from(total).items()}


_known_rates: weakref.WeakKeyDictionary[Dual, dict[int, Rates]] = weakref.WeakKeyDictionary()
