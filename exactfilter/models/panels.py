"""Questions about every series of a panel: in blocks, side by side where the model allows, and perhaps in parallel.

Results are correctly rounded. So they do not depend on the blocks, on the route, or on the arithmetic of a worker.
"""

import dataclasses
import functools
import itertools
import logging
import math
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextvars import ContextVar
from typing import Protocol

import numpy as np
import sympy
from flint import arb

from exactfilter.arithmetic.arrays import Integers, Value
from exactfilter.arithmetic.balls import ball
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator, Formula
from exactfilter.arithmetic.precision import accuracy, at_precision, bits_for, checked_digits, rounds_one_way, to_float
from exactfilter.data.panel import Panel
from exactfilter.data.samples import Data, Label
from exactfilter.errors import ExactFilterError, shown
from exactfilter.families.side_by_side import SideBySide
from exactfilter.laws.orderings import is_ordered
from exactfilter.resources import Cost, no_garbage, timed, track

type Row = list[object]  # of one series: balls, or what they round to, and perhaps labels
type Ends = tuple[tuple[int, int], tuple[int, int]]  # a ball's midpoint and radius, in a form that pickles

log = logging.getLogger("exactfilter")

_BLOCK = 8192  # series that go side by side
_PARALLEL_BLOCKS, _LEAST_BLOCK = 32, 16
_SHARING = 256  # series that go one at a time in the same arithmetic, whose caches grow with each
_MORE_DIGITS = (2, 20, 60)  # to tell which way a result rounds; after the last, it is taken for a tie
_DOUBLINGS = 4  # of the digits, for the series that were too unlikely to be proven side by side
_SECONDS_A_STEP = 3e-4  # the least for a series on its own, which is the planning
_PATIENCE_SECONDS = 3  # after these, the pace so far shows how long all will take


class Mapper(Protocol):
    """Makes calls somewhere else, and gives their results in order."""

    def __call__[T](self, calls: Sequence[Callable[[], T]], /) -> list[T]: ...


mapper: ContextVar[Mapper | None] = ContextVar("mapper", default=None)
_blocks_left: ContextVar[float] = ContextVar("blocks left", default=1)


class Source(Protocol):
    """What a panel asks of a model."""

    def _likelihood(self, data: Data, digits: int | None, ordered: bool) -> tuple[Calculator, Formula]: ...

    def _side_by_side(
        self, panel: Panel, times: Sequence[sympy.Expr], labels: Sequence[Label]
    ) -> SideBySide | None: ...

    def _cost_alone(self, arithmetic: Arithmetic, data: Data) -> Cost: ...


@dataclasses.dataclass(frozen=True)
class Likelihoods:
    """The likelihoods of a model's panels, or their `logarithms`."""

    model: Source
    ordered: bool
    logarithms: bool

    def of(self, panel: Data | Panel, digits: int | None, each: bool) -> sympy.Expr | dict[Hashable, sympy.Expr]:
        """That of all the data, or that of `each` series by its name."""
        if isinstance(panel, Data):
            if each:
                raise ExactFilterError("a value for each series needs a panel; read one with by= (--by)")
            calculator, formula = self.model._likelihood(panel, digits, self.ordered)
            return calculator.value(functools.partial(self._through, formula))
        distinct, places = panel.distinct
        repeats = np.bincount(places).tolist()
        if (digits := checked_digits(digits)) is None:
            values = self._exact(distinct, None if each else repeats)
        elif each:
            values = [value for (value,) in rounded_rows(self._enclosed, distinct, digits)]
        else:
            values = [self._total(distinct, repeats, digits)]
        return dict(zip(panel, map(values.__getitem__, places.tolist()), strict=True)) if each else values[0]

    def _finished(self, arithmetic: Arithmetic, likelihood: Value) -> Value:
        return arithmetic.apply(sympy.log, likelihood) if self.logarithms else likelihood

    def _combined(self, values: Sequence[Value], repeats: Sequence[int]) -> Value:
        first, *others = (x * n if self.logarithms else x**n for x, n in zip(values, repeats, strict=True))
        return sum(others, first) if self.logarithms else math.prod(others, start=first)

    def _formulas(self, panel: Panel, digits: int | None) -> tuple[Calculator, list[Formula]]:
        """One for each series, and a calculator that serves them all."""
        pairs = [for_series(name, self.model._likelihood, panel[name], digits, self.ordered) for name in panel]
        inputs = {expression for calculator, _ in pairs for expression in calculator.inputs}
        ranges = frozenset().union(*(calculator.ranges for calculator, _ in pairs))
        return Calculator(inputs, digits, ranges), [functools.partial(self._through, formula) for _, formula in pairs]

    def _through(self, formula: Formula, arithmetic: Arithmetic) -> Value:
        return self._finished(arithmetic, formula(arithmetic))

    def _exact(self, panel: Panel, repeats: Sequence[int] | None) -> list[sympy.Expr]:
        calculator, formulas = self._formulas(panel, None)

        def values(arithmetic: Arithmetic) -> list[Value]:
            each = [formula(arithmetic) for formula in paced(formulas)]
            return each if repeats is None else [self._combined(list(map(arithmetic.as_factor, each)), repeats)]

        return list(calculator.values(values))

    def _enclosed(self, panel: Panel, digits: int) -> list[Row]:
        """A ball for each series, accurate to so many digits."""

        def together(arithmetic: Arithmetic, series: SideBySide, _: Integers) -> list[Row]:
            values = series.likelihoods(arithmetic)
            if not is_ordered(self.ordered):
                values *= series.orderings(arithmetic)
            return [[self._finished(arithmetic, value)] for value in values]

        def alone(part: Panel) -> Iterator[Row]:
            calculator, formulas = self._formulas(part, digits)
            for name, formula in zip(part, formulas, strict=True):
                yield list(for_series(name, calculator.balls, lambda a, f=formula: [f(a)], bits_for(digits)))

        return answers(self.model, panel, self.model._side_by_side(panel, panel.times, ()), digits, together, alone)

    def _total(self, panel: Panel, repeats: Sequence[int], digits: int) -> sympy.Expr:
        """No logarithm is positive, so a sum is as accurate as its terms. A product loses the digits of its length."""
        for more in _MORE_DIGITS:
            working_digits = digits + more + (0 if self.logarithms else len(str(sum(repeats))))
            ends = in_blocks(functools.partial(self._ends, digits=working_digits), panel)
            total = at_precision(bits_for(working_digits) + 64, functools.partial(self._from_ends, ends, repeats))
            if rounds_one_way(total, digits):
                break
        return to_float(total, digits)

    def _from_ends(self, ends: Sequence[Ends], repeats: Sequence[int]) -> arb:
        return ball(self._combined([arb(*pair) for pair in ends], repeats))

    def _ends(self, panel: Panel, digits: int) -> list[Ends]:
        return [_as_ends(value) for row in self._enclosed(panel, digits) for value in _balls(row)]


def _as_ends(value: arb) -> Ends:
    middle, scale = value.mid().man_exp()
    radius, radius_scale = value.rad().man_exp()
    return (int(middle), int(scale)), (int(radius), int(radius_scale))


def _balls(row: Row) -> list[arb]:
    return [cell for cell in row if type(cell) is arb]


def for_series[T](name: Hashable, work: Callable[..., T], *arguments: object) -> T:
    """Do the work. A refusal gains the name of the series."""
    try:
        return work(*arguments)
    except ExactFilterError as error:
        raise type(error)(f"in the series {shown(name)}: {error}") from None


def answers(
    model: Source,
    panel: Panel,
    series: SideBySide | None,
    digits: int,
    together: Callable[[Arithmetic, SideBySide, Integers], list[Row]],
    alone: Callable[[Panel], Iterator[Row]],
    passes: int = 1,
) -> list[Row]:
    """A row for each series: `together`, in so many `passes`, for those where that is cheaper, and else `alone`."""
    rows: dict[int, Row] = {}

    def attempt(group: SideBySide, members: Integers, arithmetic: Arithmetic) -> list[Row]:
        cost = group.cost(arithmetic) * passes
        steps = len(members) * group.counts.shape[1]
        if (excess := cost.seconds - steps * _SECONDS_A_STEP) > 0:
            typical = panel[panel.names[members[len(members) // 2]]]
            seconds = len(members) * passes * model._cost_alone(arithmetic, typical).seconds
            if excess > seconds:
                arithmetic.expect(Cost(seconds, on_arrays=seconds))  # in machine words, the choice may be the other
                return []
        arithmetic.expect(cost)
        if not cost.affordable:
            return []
        log.info("route: %d series side by side (%s, estimated %.2g s)", len(members), arithmetic, cost.seconds)
        return together(arithmetic, group, members)

    if series is not None:
        largest = panel[panel.names[int(panel.sizes.argmax())]]
        inputs = model._likelihood(largest, digits, True)[0].inputs  # checks the model
        for doubling in range(_DOUBLINGS):
            calculator = Calculator([*inputs, *series.gaps], min(digits << doubling, digits + 100 * doubling))
            unproven = [position for position in np.flatnonzero(panel.sizes).tolist() if position not in rows]
            for members in _alike_in_size(series, unproven):
                found = calculator.consult(functools.partial(attempt, series.take(members), members))
                pairs = zip(members.tolist(), found, strict=False)
                rows |= {position: row for position, row in pairs if accuracy(_balls(row)) >= bits_for(digits)}
    left = [position for position in range(len(panel)) if position not in rows]
    parts = (panel.take(np.array(some)) for some in itertools.batched(left, _SHARING, strict=False))
    others = (*alone(part) for part in parts)
    rows |= {position: next(others) for position in paced(left)}
    return [rows[position] for position in range(len(panel))]


def _alike_in_size(series: SideBySide, positions: list[int]) -> Iterator[Integers]:
    """Groups in order of their largest sample, so that a few deep series do not raise the level of all."""
    largest = series.counts.sum(axis=2).max(axis=1)
    left = np.array(positions, np.intp)
    left = left[np.argsort(largest[left], kind="stable")]
    while len(left):
        end = largest[left].searchsorted(2 * largest[left[len(left) // 2]], "right")
        yield left[:end]
        left = left[end:]


def paced[T](items: Sequence[T]) -> Iterator[T]:
    """Refuse the rest as soon as the first few show that the whole panel would pass the limits."""
    began = time.monotonic()
    for done, item in enumerate(track(items, "Series") if items else ()):
        if done > 1 and (spent := time.monotonic() - began) > _PATIENCE_SECONDS:
            way_out = "Use fewer series or digits, or more processes with ef.parallel() or --workers"
            Cost(spent / done * len(items) * _blocks_left.get()).require("This panel", way_out)
        yield item


def in_blocks[T](work: Callable[[Panel], list[T]], panel: Panel) -> list[T]:
    """The result for each series, from `work` on blocks of them."""
    elsewhere = mapper.get()
    size = _BLOCK
    if elsewhere is not None:
        size = min(_BLOCK, max(_LEAST_BLOCK, math.ceil(len(panel) / _PARALLEL_BLOCKS)))
    blocks = [panel.take(np.arange(start, min(start + size, len(panel)))) for start in range(0, len(panel), size)]
    if elsewhere is not None:
        return [*part for part in elsewhere([functools.partial(work, block) for block in blocks])]

    def here() -> list[T]:
        results: list[T] = []
        for block in track(blocks, "Blocks of series"):
            _blocks_left.set((len(panel) - len(results)) / len(block))
            results += work(block)
        return results

    return timed(here)


def rounded_rows(enclosed: Callable[[Panel, int], list[Row]], panel: Panel, digits: int) -> list[Row]:
    """For each series its row, in which each ball is correctly rounded."""
    return in_blocks(functools.partial(_rounded, enclosed, digits), panel)


def _rounded(enclosed: Callable[[Panel, int], list[Row]], digits: int, panel: Panel) -> list[Row]:
    rows: dict[int, Row] = {}
    left = list(range(len(panel)))
    for more in _MORE_DIGITS:
        rows.update(zip(left, enclosed(panel.take(np.array(left)), digits + more), strict=True))
        left = [position for position in left if not all(rounds_one_way(x, digits) for x in _balls(rows[position]))]
        if not left:
            break
    with no_garbage():
        return [[to_float(cell, digits) if type(cell) is arb else cell for cell in row] for row in rows.values()]
