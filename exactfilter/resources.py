"""Limits on the time and memory of one computation, and reports of its progress."""

import contextlib
import dataclasses
import gc
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar, copy_context
from typing import Protocol

from exactfilter.errors import ExactFilterError, TooLargeError, shown


class Reporter(Protocol):
    """Passes on the items of a loop, and shows how far it is."""

    def __call__[T](self, items: Sequence[T], description: str) -> Iterable[T]: ...


@dataclasses.dataclass(frozen=True)
class Limits:
    """The most that one computation may need. Both are checked against estimates, and the time against the clock."""

    seconds: float = 600
    gigabytes: float = 2


_limits = ContextVar("limits", default=Limits())  # noqa: B039 - frozen
_deadline: ContextVar[tuple[float, float] | None] = ContextVar("deadline", default=None)  # its time, and its limit
reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)


def current_limits() -> Limits:
    """Those of the innermost `limits` block."""
    return _limits.get()


@contextlib.contextmanager
def limits(seconds: float | None = None, gigabytes: float | None = None) -> Iterator[Limits]:
    """Change the limits inside a `with` block, for this thread. They apply when a value is read.

    >>> with limits(seconds=3600) as raised:
    ...     raised
    Limits(seconds=3600, gigabytes=2)
    """
    changes = {name: value for name, value in [("seconds", seconds), ("gigabytes", gigabytes)] if value is not None}
    for name, value in changes.items():
        if not isinstance(value, int | float) or not value > 0:
            raise ExactFilterError(f"the limit on {name} must be a positive number, not {shown(value)}")
    token = _limits.set(dataclasses.replace(_limits.get(), **changes))
    try:
        yield _limits.get()
    finally:
        _limits.reset(token)


@contextlib.contextmanager
def at_most(seconds: float) -> Iterator[Limits]:
    """Tighter limits, for work that is only worth doing if it is quick. A deadline that is running tightens too."""
    with limits(seconds=min(seconds, _limits.get().seconds)) as tighter:
        token = _deadline.set(_deadline.get() and _earliest_deadline())
        try:
            yield tighter
        finally:
            _deadline.reset(token)


def timed[T](computation: Callable[[], T]) -> T:
    """Run one computation against the clock, in a context of its own, so that no deadline outlives it."""
    context = copy_context()
    context.run(_deadline.set, _earliest_deadline())
    return context.run(computation)


def _earliest_deadline() -> tuple[float, float]:
    seconds = _limits.get().seconds
    own = time.monotonic() + seconds, seconds
    return min(own, _deadline.get() or own)


def check_deadline() -> None:
    """Stop a `timed` computation that has run out of time. Call it wherever a Ctrl-C would do no harm."""
    deadline = _deadline.get()
    if deadline and time.monotonic() > deadline[0]:
        raise TooLargeError(
            f"The computation was stopped at the limit of {deadline[1]:g} s. Ask for fewer digits or a smaller job, "
            "or raise the limits with ef.limits(seconds=) or --max-seconds."
        )


@dataclasses.dataclass(frozen=True)
class Cost:
    """An estimate, made before the work. Steps in sequence add their times and reuse their memory."""

    seconds: float = 0
    bytes: float = 0
    on_arrays: float = 0  # the part of the seconds that is spent inside the arithmetic's arrays

    def __add__(self, other: Cost) -> Cost:
        return Cost(self.seconds + other.seconds, max(self.bytes, other.bytes), self.on_arrays + other.on_arrays)

    def __sub__(self, done: Cost) -> Cost:
        return Cost(self.seconds - done.seconds, self.bytes, self.on_arrays - done.on_arrays)

    def __mul__(self, repeats: float) -> Cost:
        return Cost(self.seconds * repeats, self.bytes, self.on_arrays * repeats)

    @property
    def affordable(self) -> bool:
        """Whether it fits within the limits."""
        allowed = _limits.get()
        return self.seconds <= allowed.seconds and self.bytes <= allowed.gigabytes * 1e9

    def require(self, job: str, way_out: str) -> None:
        """Refuse `job` unless it fits within the limits."""
        check_deadline()
        if not self.affordable:
            allowed = _limits.get()
            raise TooLargeError(
                f"{job} would take about {self.seconds:.2g} s and {self.bytes / 1e9:.2g} GB, past the limits of "
                f"{allowed.seconds:g} s and {allowed.gigabytes:g} GB. {way_out}, or raise the limits with "
                "ef.limits(seconds=, gigabytes=) or --max-seconds and --max-gigabytes."
            )


@contextlib.contextmanager
def no_garbage() -> Iterator[None]:
    """For making many objects that are no garbage. Looking for it among them would take longer than making them."""
    was_collecting = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_collecting:
            gc.enable()


def magnitude(count: float) -> float:
    """A count as a float that is safe to multiply; sizes such as 1e500 occur."""
    return float(min(count, 1e120))


def roughly(count: int) -> str:
    """A count for a message.

    >>> roughly(43680), roughly(3 * 10**500)
    ('43,680', '3.0e500')
    """
    if count < 10**12:
        return f"{count:,}"
    exponent = math.floor(math.log10(count))
    return f"{count / 10**exponent:.1f}e{exponent}"


def track[T](items: Sequence[T], description: str) -> Iterable[T]:
    """Iterate over `items` until the deadline, telling the installed `reporter`, if any, how far the work is."""
    report = reporter.get()
    for item in items if report is None else report(items, description):
        check_deadline()
        yield item
