"""A history as the filter sees it: samples and the gaps between them, in order."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import sympy

from exactfilter.arithmetic.base import Arithmetic
from exactfilter.data.samples import Data, Label, Sample
from exactfilter.mixture import Mixture


@dataclasses.dataclass(frozen=True, eq=False)
class Origin:
    """A first event that starts the history from some components of another law, in place of the prior."""

    source: Callable[[Arithmetic], Mixture]
    labels: tuple[Label, ...]
    rows: tuple[tuple[int, ...], ...]

    def mixture(self, arithmetic: Arithmetic) -> Mixture:
        return self.source(arithmetic).only(self.labels, self.rows)


Event: TypeAlias = Sample | sympy.Expr | Origin


@dataclasses.dataclass(frozen=True)
class Viewpoint:
    """The signal after `position` events, given those alone or, if `smoothed`, given all."""

    position: int
    smoothed: bool = False

    def after(self, event: Event, events: Sequence[Event]) -> tuple[tuple[Event, ...], "Viewpoint"]:
        """The conditioning events with one more put in here, and the viewpoint just behind it."""
        later = events[self.position :] if self.smoothed else ()
        return (*events[: self.position], event, *later), Viewpoint(self.position + 1, self.smoothed)


def events_of(data: Data) -> tuple[Event, ...]:
    """Sample i is event 2 i."""
    events: list[Event] = []
    for index, (time, counts) in enumerate(data.items()):
        if index:
            events.append(time - data.times[index - 1])
        events.append(tuple((label, count) for label, count in counts.items() if count))
    return tuple(events)


def gaps_of(events: Iterable[Event]) -> list[sympy.Expr]:
    return [event for event in events if isinstance(event, sympy.Expr)]


def size_of(events: Iterable[Event]) -> int:
    """The number of observations, which bounds the level."""
    return sum(
        max(map(sum, event.rows)) if isinstance(event, Origin) else sum(count for _, count in event)
        for event in events
        if not isinstance(event, sympy.Expr)
    )


def labels_of(event: Event) -> Sequence[Label]:
    if isinstance(event, Origin):
        return event.labels
    return [label for label, _ in event] if isinstance(event, tuple) else ()


def labels_in(events: Iterable[Event]) -> frozenset[Label]:
    return frozenset(label for event in events for label in labels_of(event))
