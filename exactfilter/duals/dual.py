"""A dual is the law of the total. This is what the filter needs of it, and what follows for users."""

import abc
import functools
import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import Protocol

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.balls import Balls
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.estimates import estimate
from exactfilter.arithmetic.numbers import sign
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import refine
from exactfilter.arithmetic.rational_functions import generators_of
from exactfilter.arithmetic.sensitivity import Extent, Sensitivity
from exactfilter.data.calendar import as_gap
from exactfilter.duals import forward
from exactfilter.duals.speeds import Speeds
from exactfilter.duals.transition_table import TransitionTable
from exactfilter.errors import ExactFilterError, shown
from exactfilter.lattice import Counts, Lattice
from exactfilter.parametric import Parametric
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, magnitude

MAX_USER_TOTAL = 5_000
_WAY_OUT = "Use smaller counts, or ask for digits and fewer of them"


class Tail(Hashable, Protocol):
    """A bound on the chance that many survive a gap. With it the filter can cap the levels."""

    def ceilings(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, lowest: int) -> Array:
        """For each end from `lowest` >= 1 to `start`, a proven upper bound on p(start, end)."""

    def log_ceiling(self, start: int, gap: float, end: int) -> float:
        """An estimate of the logarithm of one of them, which falls with `end` once it is negative."""

    def likely(self, start: int, gap: float, bits: float) -> range:
        """An estimate of the ends whose probability is above 2^-bits."""


class Dual(Parametric, abc.ABC):
    """A process on count vectors whose total is Markov and only falls, and whose survivors are a uniform subset.

    A subclass needs only `jump_rates`. All else has a default that is right, and may give way to a faster one.
    """

    tail: Tail | None = None
    reaches_every_total = False  # whether p(m, n) > 0 for all n <= m, so that the components fill a box
    forgets_at_once = False  # whether every jump goes to zero, so that there is one component for each time
    speeds: Speeds | None = None  # if its speed changes with time

    @abc.abstractmethod
    def jump_rates(self, total: int) -> Mapping[int, Parameter]:
        """The rate of jumping from `total` >= 1 to each lower total. Those left out are zero."""

    @property
    def steady(self) -> "Dual":
        """The dual that runs on the gaps of a history. It is this one, unless the speed changes."""
        return self

    @property
    def frozen(self) -> bool:
        """Whether it is known that nothing ever happens."""
        return False

    def is_known_to_suit(self, prior: Prior) -> bool:
        """Whether this dual and `prior` are known to be a model. Other pairs are checked before they filter."""
        return self.frozen

    def rate_at(self, total: int | sympy.Expr) -> sympy.Expr | None:
        """The rate of leaving a total, which may be a symbol, if this is a death process with one formula for it."""
        return None

    def rates_from(self, total: int) -> dict[int, sympy.Expr]:
        """`jump_rates`, checked and exact, without the zeros."""
        return _checked_rates(self, total) if total else {}

    def jumps(self, counts: Sequence[int]) -> dict[Counts, sympy.Expr]:
        """The rate of each jump out of the vector `counts`."""
        lattice, rates = Lattice(counts), self.rates_from(sum(counts))
        return {point: rate * share for end, rate in rates.items() for point, share in lattice.level(end)}

    def inputs_up_to(self, top: int) -> list[sympy.Expr]:
        """The expressions that an arithmetic has to know for totals up to `top`."""
        if top > MAX_USER_TOTAL:
            raise ExactFilterError(f"a {type(self).__name__} takes totals up to {MAX_USER_TOTAL:,}, not {top:,}")
        rates = (rate for total in range(top + 1) for rate in self.rates_from(total).values())
        return list({part for rate in rates for part in generators_of(rate)})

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
        return forward.solution(arithmetic, self.rates_from, start, gap, ends)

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

    @remembered
    def _tight_series(self, arithmetic: Arithmetic, bits: int, start: int, gap: sympy.Expr, ends: range) -> Array:
        """Sum the series with as many more bits as it loses. In a long row, two entries show cheaply how many."""
        precision = bits + 16

        def attempt(some: range, trial: int) -> tuple[Array, int]:
            nonlocal precision
            precision, balls = trial, Balls(trial)
            self.series_cost(balls, start, gap, some).require("This time span", "Use smaller counts")
            row = balls.array(self.series(balls, start, gap, some))
            return row, row.accuracy()

        if len(ends) > 40:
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
        arithmetic.require(self.row_cost(arithmetic, start, gap, range(end, end + 1)), "This probability", _WAY_OUT)
        return self.row(arithmetic, start, gap, range(end, end + 1))[0]

    def probability(self, arithmetic: Arithmetic, start: Counts, end: Counts, gap: sympy.Expr) -> Value:
        """p_{m,n} between vectors: that of the totals, times a hypergeometric weight."""
        if end not in Lattice(start):
            return arithmetic.zero
        between_totals = self.level_probability(arithmetic, sum(start), sum(end), gap)
        return between_totals * arithmetic.number(Lattice(start).weight(end))

    def transition(self, start: Parameter, end: Parameter, time: Parameter, digits: int | None = None) -> sympy.Expr:
        """p_{m,n}(t): the probability that the counts `start` have become `end` after `time`."""
        m, n = parameters.count_vector(start, "the start"), parameters.count_vector(end, "the end")
        if len(m) != len(n):
            raise ExactFilterError(f"the start {shown(list(m))} and the end {shown(list(n))} differ in length")
        gap = as_gap(time)
        calculator = Calculator([*self.inputs_up_to(sum(m)), gap], digits, self.valid_ranges(gap))
        return calculator.value(lambda arithmetic: self.probability(arithmetic, m, n, gap))

    def transition_table(self, top: int, time: Parameter, digits: int | None = None) -> TransitionTable:
        """The probabilities between all totals from 0 to `top`, as a mapping from pairs."""
        size, gap = parameters.count(top, "the largest total"), as_gap(time)
        totals = range(size + 1)

        def entries(arithmetic: Arithmetic) -> Array:
            reading = arithmetic.prices.of(entries=size**2 / 2, stored=size**2, terms=size / 3)
            if gap == 0 or self.frozen:
                reading.require("This table", _WAY_OUT)
                return arithmetic.integers(np.concatenate([np.arange(start + 1) == start for start in totals]) * 1)
            arithmetic.require(reading + self.table_cost(arithmetic, totals, gap, size), "This table", _WAY_OUT)
            rows = self.table(arithmetic, totals, gap, size)
            return arithmetic.concatenate([arithmetic.array([arithmetic.one]), *map(rows.__getitem__, totals[1:])])

        return TransitionTable(
            size, Calculator([*self.inputs_up_to(size), gap], digits, self.valid_ranges(gap)).values(entries)
        )


@functools.lru_cache(maxsize=4 * MAX_USER_TOTAL)
def _checked_rates(dual: Dual, total: int) -> dict[int, sympy.Expr]:
    rates = {}
    for end, given in dual.jump_rates(total).items():
        if end not in range(total):
            raise ExactFilterError(f"a dual only falls, and cannot jump from the total {total} to {shown(end)}")
        name = f"the rate at n = {total}" if end == total - 1 else f"the rate from n = {total} to {end}"
        if sign(rate := parameters.nonnegative(given, name)) != 0:
            rates[int(end)] = forward.canonical(rate)
    return rates
