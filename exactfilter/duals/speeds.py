"""A speed that changes with time. It only stretches time, so a model sees each gap as the integral of the speed."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol, Self

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.numbers import sign
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.ranges import Ranges
from exactfilter.data.calendar import read_time, shows_fractions
from exactfilter.data.samples import Data
from exactfilter.errors import ExactFilterError, shown
from exactfilter.parametric import Parametric


class ByTime(Protocol):
    """A mapping from times of any one type to speeds."""

    def items(self) -> Iterable[tuple[object, Parameter]]:
        """Each time with its speed."""


type SpeedLike = Parameter | ByTime | Speeds


class Speeds(Parametric):
    """Each speed holds from its time on, and the first holds before its time too.

    >>> Speeds({0: "1/2", "3/4": "s"}).elapsed(sympy.Integer(-1), sympy.Integer(1))
    s/4 + 7/8
    """

    _arguments = ("by_time",)

    def __init__(self, by_time: Mapping[object, Parameter], name: str = "the speed") -> None:
        self.by_time = {written: parameters.nonnegative(speed, name) for written, speed in by_time.items()}
        self._scale = Data(dict.fromkeys(by_time, ()))
        if len(self._scale) != len(by_time):
            raise ExactFilterError(f"{name} is given twice for one time, in {shown(list(by_time))}")
        among_fractions = shows_fractions(by_time)
        speeds = {read_time(written, among_fractions).value: speed for written, speed in self.by_time.items()}
        self.times, self.calendar = self._scale.times, self._scale.calendar
        self.speeds = tuple(speeds[time] for time in self.times)

    def elapsed(self, start: sympy.Expr, end: sympy.Expr) -> sympy.Expr:
        """The integral of the speed from `start` to `end`, which is no earlier and may be infinite."""
        if end is sympy.oo:
            return self.elapsed(start, self.settled(start)) if self.speeds[-1] == 0 else end
        changes = self.times[1:]
        first = bisect.bisect(changes, False, key=lambda change: precedes(start, change))
        within = itertools.takewhile(lambda change: precedes(change, end), changes[first:])
        spans = itertools.pairwise([start, *within, end])
        return sympy.Add(*(speed * (b - a) for speed, (a, b) in zip(self.speeds[first:], spans, strict=False)))

    def settled(self, time: sympy.Expr) -> sympy.Expr:
        """The first time from `time` on after which the speed stays as it is."""
        return self.times[-1] if precedes(time, self.times[-1]) else time

    def time_of(self, written: object) -> sympy.Expr:
        """A time that is written like those of the changes."""
        return self._scale.times_of([written])[0]

    def check(self, data: Data) -> None:
        """Refuse data whose times are written in another way."""
        data.times_of(self.by_time)

    def inputs(self) -> Iterator[sympy.Expr]:
        """The speeds and their times."""
        return iter((*self.speeds, *self.times))

    def valid_ranges(self, *times: sympy.Expr) -> Ranges:
        """No speed is negative."""
        return super().valid_ranges(*times, *self.speeds)

    def _substituted(self, values: dict[str, sympy.Expr]) -> Self:
        pairs = self.by_time.items()
        return type(self)({time_with(time, values): parameters.substituted(speed, values) for time, speed in pairs})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Speeds) and (self.calendar, *self.inputs()) == (other.calendar, *other.inputs())

    def __hash__(self) -> int:
        return hash(self.speeds)

    def __repr__(self) -> str:
        return repr(self.by_time)


def as_speed(value: SpeedLike, name: str = "the speed") -> sympy.Expr | Speeds:
    """One speed for all times, or `Speeds` from a mapping of several times."""
    if not isinstance(value, Mapping):
        return value if isinstance(value, Speeds) else parameters.nonnegative(value, name)
    if not value:
        raise ExactFilterError(f"{name} is empty; give a number, or one from each time on, as in {{0: 1, 5: 2}}")
    speeds = Speeds(value, name)
    return speeds if len(value) > 1 else speeds.speeds[0]


def time_with(written: object, values: Mapping[str, sympy.Expr]) -> object:
    """A time with values for its symbols. One without symbols stays as it was written, since it may be a date."""
    time = read_time(written, among_fractions=True).value
    return parameters.substituted(time, values) if time.free_symbols else written


def precedes(time: sympy.Expr, other: sympy.Expr) -> bool:
    """Whether `time` is strictly the earlier. Symbols are taken to be positive."""
    gap = other - time
    if not gap.free_symbols:
        return sign(gap) == 1
    gap = gap.xreplace({symbol: sympy.Dummy(positive=True) for symbol in gap.free_symbols})
    if gap.is_positive is None:
        raise ExactFilterError(
            f"cannot tell whether {shown(time)} comes before {shown(other)}; write the times as sums of positive gaps"
        )
    return bool(gap.is_positive)
