"""A route is one way to the likelihood of a history with a few more observations. It knows nothing of the others."""

import abc
import collections
import dataclasses
import itertools
from typing import Protocol

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.data.samples import Label, Sample
from exactfilter.duals.dual import Dual
from exactfilter.filtering.given import Given
from exactfilter.filtering.history import History, Join
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost

Counted = collections.defaultdict[object, set[History]]  # for each family, the steps that are paid for
LOW_POWER = 2
SHARED_BY_TIMES = 4  # work that serves all the times of a series counts for this share of its cost


@dataclasses.dataclass(frozen=True)
class Question:
    """Something about the masses of `labels`. Components that lack one of the `survivors` add nothing to it."""

    arithmetic: Arithmetic
    prior: Prior
    dual: Dual
    given: Given
    labels: frozenset[Label]
    survivors: frozenset[Label] = frozenset()
    low: bool = False  # whether it is a moment in which no power is above `LOW_POWER`

    @property
    def demand(self) -> int:
        """A guess at how many labels will be asked about: twice as many as have been."""
        return 2 * len(self.given.series.asked) if self.labels else 1

    @property
    def times(self) -> int:
        """The reuse of work that serves other times as well."""
        return 1 if self.given.is_last else SHARED_BY_TIMES


class Route(Protocol):
    """A function that takes a `Question` offers the routes that apply to it."""

    name: str  # what `--verbose` calls it
    reuse: float  # about how many questions its work will serve

    @property
    @abc.abstractmethod
    def size(self) -> int:
        """The most components that it holds."""

    @abc.abstractmethod
    def cost(self, counted: Counted | None = None) -> Cost:
        """Of the work that is left; or, given the steps that are `counted`, of the others."""

    @abc.abstractmethod
    def count(self, counted: Counted) -> None:
        """Add its steps to those that are `counted`."""

    @abc.abstractmethod
    def whole_cost(self) -> Cost:
        """Of all its work, done or not."""

    def surely_exceeds(self, seconds: float) -> bool:
        """Whether a part of its work is seen to take longer. It is then spared the pricing of the rest."""
        return False

    @abc.abstractmethod
    def likelihood(self, extra: Sample) -> Value:
        """The probability of the given data with `extra` observed too."""


def count_steps(plan: History, counted: set[History]) -> None:
    """Add the steps of a plan, and of a future that it joins."""
    for side in (plan, plan.step.future) if isinstance(plan.step, Join) else (plan,):
        counted.update(list(itertools.takewhile(lambda point: point not in counted, side.backwards())))
