"""Where a law stands among the data, and which of them it is given."""

import dataclasses
import functools
from collections.abc import Iterable

from exactfilter.data.samples import Label
from exactfilter.filtering.history import History, Join, Start, Step, labels_of


class Series:
    """A whole history, which the laws at its times share. What they need of it is found once, on demand."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.asked: set[Label] = set()  # the labels of questions so far: work that serves many pays if many are asked

    def __reduce__(self) -> tuple[object, ...]:
        return Series, (self.history,)

    @functools.cached_property
    def pasts(self) -> list[History]:
        """Entry i is the history of the start and i more steps."""
        return list(self.history.backwards())[::-1]

    @functools.cached_property
    def futures(self) -> list[History]:
        """Entry i is the history of the steps after those, run backwards."""
        return list(History.of([Start(), *self.history.steps[:0:-1]]).backwards())

    @functools.cached_property
    def alive(self) -> list[frozenset[Label]]:
        """Entry i holds the labels that are seen both in past i and in future i."""
        found, alive = [], frozenset[Label]()
        for past, future in zip(self.pasts, self.futures, strict=True):
            if labels := labels_of(past.step):
                alive = alive.difference(labels).union(filter(future.has_seen, labels))
            found.append(alive)
        return found


@dataclasses.dataclass(frozen=True)
class Given:
    """The signal after `position` steps of a series, given those alone or, if `smoothed`, given all."""

    series: Series
    position: int
    smoothed: bool = False

    @classmethod
    def all_of(cls, history: History) -> Given:
        """At the end of `history`."""
        return cls(Series(history), history.length - 1)

    @classmethod
    def after(cls, steps: Iterable[Step]) -> Given:
        """After these steps from the prior."""
        return cls.all_of(History.of([Start(), *steps]))

    def __reduce__(self) -> tuple[object, ...]:
        return Given, (self.series, self.position, self.smoothed)

    @property
    def is_last(self) -> bool:
        """Whether the series ends here."""
        return self.position == self.series.history.length - 1

    @property
    def past(self) -> History:
        """The steps up to this position."""
        return self.series.history if self.is_last else self.series.pasts[self.position]

    @property
    def seen_again(self) -> frozenset[Label]:
        """The labels of the past that the series shows again later."""
        return frozenset() if self.is_last else self.series.alive[self.position]

    @functools.cached_property
    def history(self) -> History:
        """The steps that lead to the law: for a smoothed one, the past and a `Join`."""
        if not self.smoothed:
            return self.past
        return History(self.past, Join(self.series.futures[self.position], self.seen_again))

    def followed_by(self, step: Step) -> Given:
        """With one more step at this time."""
        if not self.smoothed:
            return Given.all_of(History(self.past, step))
        steps = self.series.history.steps
        steps.insert(self.position + 1, step)
        return Given(Series(History.of(steps)), self.position + 1, smoothed=True)
