"""The routes for a history that begins with `Descend`. No other route is offered one.

Forwards, the filter starts from a mixture that is cut with a certificate. Backwards, it gives the probability of the
data as a polynomial in the frequencies at the start. That is finite, so it serves exact results and the shortest gaps.
"""

import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator
from typing import cast

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.data.samples import Label, Sample
from exactfilter.errors import NotExplicitError
from exactfilter.filtering.given import Given
from exactfilter.filtering.history import Descend, Observe, Step, Wait
from exactfilter.mixture import Mixture
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost
from exactfilter.routes.by_filter import ByFilter, on_lattice, on_one_level
from exactfilter.routes.inference import Inference, best_of
from exactfilter.routes.route import Counted, Question, Route

_SHORT_STEPS = 16
_SLOW_SECONDS = 2  # a long series is pulled back only if its first step is slower: each question needs a whole pass


class FromStart(Inference):
    """`prior` is what the weights are measured against. The law at the start is in the first step."""

    @functools.cached_property
    def first(self) -> Descend:
        """The first step."""
        return cast(Descend, self.given.series.history.first)

    def likelihood(self, arithmetic: Arithmetic, extra: Sample) -> Value:
        """The probability of the given data, with `extra` observed at this time too."""
        if any(label not in self.first.initial.labels and not self.arises(label) for label, _ in extra):
            return arithmetic.zero
        return super().likelihood(arithmetic, extra)

    def arises(self, label: Label) -> bool:
        """Whether mutation can bring a type about."""
        return self.prior.dirichlet is not None and self.prior.dirichlet.theta != 0 and self.prior.base.allows(label)

    def _routes(self, question: Question) -> Iterator[Route]:
        forwards = list(self._filters(question)) if question.arithmetic.balls and self.first.gap != 0 else []
        yield from forwards
        is_single = self.given.is_last or self.given.series.history.length <= _SHORT_STEPS
        first_steps = (route.family.price(None, route.plan.first)[1] for route in forwards)
        if is_single or all(cost.seconds > _SLOW_SECONDS for cost in first_steps):
            yield PulledToStart(self, question.arithmetic, question.labels)

    def _filters(self, question: Question) -> Iterator[ByFilter]:
        yield from on_one_level(question)
        yield from on_lattice(question)

    def marginal(self, arithmetic: Arithmetic, labels: frozenset[Label], steady: bool = False) -> tuple[Prior, Mixture]:
        """Weights with the right law for the masses of `labels`, unless the law is a point."""
        if self.first.gap == 0 and (prior := self.first.initial.prior):
            route = next(self.backwards(arithmetic, (), lattice_only=True))
            weights = self.at_start(arithmetic, self._accepted(arithmetic, route))
            others = [label for label in weights.labels if label not in prior.base.atoms]
            possible = weights.rows(weights.columns_of(others).sum(axis=0) == 0)
            return prior, possible.without(others).added(self.first.seen)
        if not arithmetic.balls:
            raise NotExplicitError("after a known start this is an infinite series with no closed form; ask for digits")
        measure, mixture = super().marginal(arithmetic, labels, steady)
        return measure, mixture if self.dual.reaches_every_total else mixture.rows(mixture.levels > 0)

    def marginal_cost(self, arithmetic: Arithmetic, labels: frozenset[Label]) -> Cost:
        """Without bound where the filter cannot run forwards, so that callers turn to moments."""
        return super().marginal_cost(arithmetic, labels) if arithmetic.balls and self.first.gap != 0 else Cost(math.inf)

    def backwards(self, arithmetic: Arithmetic, extra: Sample, lattice_only: bool = False) -> Iterator[ByFilter]:
        """The ways to run the filter from the last sample back to the start, with `extra` at this law's time."""
        given, initial = self.given, self.first.initial
        steps: list[Step] = (given.series.history if given.smoothed else given.past).steps
        steps.insert(given.position + 1, Observe(extra))
        reverse = Given.after([*steps[:0:-1], Wait(self.first.gap)])
        founders = frozenset(label for label in initial.labels if self.prior.base.mass(label) is None)
        seen = frozenset(filter(reverse.history.has_seen, initial.labels))
        question = Question(arithmetic, self.prior, self.dual, reverse, seen, seen & founders)
        one_level = () if lattice_only or founders else on_one_level(question)
        return (dataclasses.replace(route, reuse=1, for_mixture=True) for route in (*one_level, *on_lattice(question)))

    def at_start(self, arithmetic: Arithmetic, route: ByFilter) -> Mixture:
        """The terms of the polynomial that `route` gives, each times its expectation at the start."""
        initial, prior = self.first.initial, route.family.prior
        state = route.mixture(frozenset([*initial.labels, *prior.base.atoms]))
        return initial.weighed(arithmetic, prior, state, self.first.seen)


@dataclasses.dataclass(frozen=True)
class PulledToStart(Route):
    """One backward pass for each question."""

    inference: FromStart
    arithmetic: Arithmetic
    labels: Iterable[Label]
    name = "pulled back to the start"
    reuse = 0.5

    @functools.cached_property
    def _typical(self) -> ByFilter:
        return best_of(self.inference.backwards(self.arithmetic, tuple((label, 1) for label in self.labels)))

    @property
    def size(self) -> int:
        return self._typical.size

    def cost(self, counted: Counted | None = None) -> Cost:
        return self._typical.cost(counted)

    def count(self, counted: Counted) -> None:
        self._typical.count(counted)

    def whole_cost(self) -> Cost:
        return self._typical.whole_cost()

    def likelihood(self, extra: Sample) -> Value:
        inference, arithmetic = self.inference, self.arithmetic
        route = best_of(inference.backwards(arithmetic, extra))
        route.cost().require("This moment", "Use a lower power")
        return inference.at_start(arithmetic, route).values.total()
