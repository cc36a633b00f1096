"""A route is one way to the likelihood of a history with a few more observations. It knows nothing of the others."""

import dataclasses
from typing import Protocol

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.data.samples import Label, Sample
from exactfilter.duals.dual import Dual
from exactfilter.filtering.given import Given
from exactfilter.filtering.history import History
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost


@dataclasses.dataclass(frozen=True)
class Question:
    """Something about the masses of `labels`. Components that lack one of the `survivors` add nothing to it."""

    arithmetic: Arithmetic
    prior: Prior
    dual: Dual
    given: Given
    labels: frozenset[Label]
    survivors: frozenset[Label] = frozenset()


class Route(Protocol):
    """A function that takes a `Question` offers the routes that apply to it."""

    @property
    def name(self) -> str:
        """What `--verbose` calls it."""

    @property
    def reuse(self) -> float:
        """About how many questions its work will serve."""

    @property
    def size(self) -> int:
        """The most components that it holds."""

    def cost(self, counted: set[History] | None = None) -> Cost:
        """Of the work that is left. The steps in `counted` are taken as done, and this route's own join them."""

    def whole_cost(self) -> Cost:
        """Of all its work, done or not."""

    def likelihood(self, extra: Sample) -> Value:
        """The probability of the given data with `extra` observed too."""
