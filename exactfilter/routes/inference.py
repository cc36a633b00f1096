"""Answers questions about one law, each by the cheapest route that applies."""

import dataclasses
import functools
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.data.samples import Label, Sample
from exactfilter.duals.clock import on_its_clock
from exactfilter.duals.dual import Dual
from exactfilter.errors import ExactFilterError
from exactfilter.families.labelled import LabelledCounts
from exactfilter.filtering.filter import outline
from exactfilter.filtering.given import Given
from exactfilter.filtering.plan import Needs
from exactfilter.mixture import Mixture
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, roughly
from exactfilter.routes.by_filter import ByFilter, family_of, on_lattice, on_one_level
from exactfilter.routes.by_marks import by_marks
from exactfilter.routes.by_types import by_types
from exactfilter.routes.route import LOW_POWER, SHARED_BY_TIMES, Counted, Question, Route

log = logging.getLogger("exactfilter")

MIXTURE_ROUTES = (on_one_level, on_lattice)
ROUTES: Sequence[Callable[[Question], Iterable[Route]]] = (by_marks, *MIXTURE_ROUTES, by_types)

_QUICK_SECONDS = 0.003  # not worth planning another route for
_IMPOSSIBLE = (
    "no component allows this sample: the prior rules it out, or a value in it was lost to infinite time or to "
    "pruning. If you pruned, prune less"
)


@dataclasses.dataclass(frozen=True, eq=False)
class Inference:
    """A prior, a dual and the data that a law is given. It holds no results; those are cached with the arithmetic."""

    prior: Prior
    dual: Dual
    given: Given

    @functools.cached_property
    def _dual(self) -> Dual:
        return on_its_clock(self.prior, self.dual)

    @remembered
    def likelihood(self, arithmetic: Arithmetic, extra: Sample) -> Value:
        """The probability of the given data, with `extra` observed at this time too."""
        history = self.given.history
        _prepare(arithmetic, self.prior, history.size + sum(count for _, count in extra))
        value = self._route(arithmetic, *_kind_of(extra)).likelihood(extra)
        if not extra and value.is_zero():
            raise ExactFilterError(_IMPOSSIBLE)
        return value

    @remembered
    def _route(self, arithmetic: Arithmetic, labels: frozenset[Label], low: bool) -> Route:
        self.given.series.asked.update(labels)
        return self._accepted(arithmetic, best_of(self._offers(arithmetic, labels, low)))

    def routes(self, arithmetic: Arithmetic, extra: Sample) -> Iterable[Route]:
        """Every route that applies to the likelihood with `extra`, whatever it costs."""
        return self._offers(arithmetic, *_kind_of(extra))

    def _offers(self, arithmetic: Arithmetic, labels: frozenset[Label], low: bool) -> Iterable[Route]:
        survivors = frozenset(filter(self._family(arithmetic).dies_out, labels))
        prior = self.prior.dirichlet or self.prior
        return self._routes(Question(arithmetic, prior, self._dual, self.given, labels, survivors, low))

    def _routes(self, question: Question) -> Iterator[Route]:
        return (*offer(question) for offer in ROUTES)

    def _filters(self, question: Question) -> Iterator[ByFilter]:
        return (*offer(question) for offer in MIXTURE_ROUTES)

    def marginal(self, arithmetic: Arithmetic, labels: frozenset[Label], steady: bool = False) -> tuple[Prior, Mixture]:
        """Weights with the right law for the masses of `labels`, and the prior to read them with.

        If `steady`, the route does not depend on the arithmetic's speed or on what it has cached.
        """
        _prepare(arithmetic, self.prior, self.given.history.size)
        self.given.series.asked.update(labels)
        routes = self._mixture_routes(arithmetic, labels)
        if steady:
            best = min(routes, key=lambda route: outline(route.family, route.plan).sizes.size)
        else:
            best = best_of(routes)
        return best.family.prior, _possible(self._accepted(arithmetic, best).mixture(labels))

    def _mixture_routes(self, arithmetic: Arithmetic, labels: frozenset[Label]) -> Iterable[ByFilter]:
        question = Question(arithmetic, self.prior.dirichlet or self.prior, self._dual, self.given, labels)
        return (dataclasses.replace(route, for_mixture=True) for route in self._filters(question))

    def marginal_cost(self, arithmetic: Arithmetic, labels: frozenset[Label]) -> Cost:
        """The cost of `marginal`."""
        return best_of(self._mixture_routes(arithmetic, labels)).cost()

    def _accepted[R: Route](self, arithmetic: Arithmetic, route: R) -> R:
        cost = route.cost()
        arithmetic.expect(cost)
        if not cost.affordable:
            cost.require(
                f"The cheapest route ({route.name}, {roughly(route.size)} components)",
                "Ask for fewer digits, pool types or use fewer times" if arithmetic.balls else "Ask for digits",
            )
        if route.name not in (announced := _announced(arithmetic)):
            announced.add(route.name)
            log.info("route: %s (%s, estimated %.2g s)", route.name, arithmetic, cost.seconds)
        return route

    def likelihood_cost(self, arithmetic: Arithmetic) -> Cost:
        """The cost of the likelihood of the given data alone."""
        return best_of(self._offers(arithmetic, frozenset(), low=True)).cost()

    def summary_cost(self, arithmetic: Arithmetic, labels: Sequence[Label]) -> Cost:
        """The cost of the variances of `labels` up to this time. A pass that serves few times is made again."""
        times = min(SHARED_BY_TIMES, (self.given.position + 1) / 2)
        self.given.series.asked.update(labels)
        total, counted = Cost(), Counted(set)
        for label in labels:
            route = best_of(self._offers(arithmetic, frozenset([label]), low=True), counted)
            total += route.cost(counted) * max(1, times / route.reuse)
            route.count(counted)
            if not total.affordable:
                break
        return total

    def _family(self, arithmetic: Arithmetic) -> LabelledCounts:
        return family_of(arithmetic, self.prior, self._dual)

    def listing_cost(self, arithmetic: Arithmetic) -> Cost:
        """The cost of `listing`."""
        return self._family(arithmetic).listing_cost(self.given.history)

    def listing(self, arithmetic: Arithmetic) -> Mixture:
        """The components of Theorem 2, with their weights up to a common factor."""
        cost = self.listing_cost(arithmetic)
        arithmetic.expect(cost)
        if not cost.affordable:
            job = "Listing" if arithmetic.balls else "Writing exactly"
            cost.require(
                f"{job} the {roughly(self.size(arithmetic))} components",
                "Means, variances and the likelihood need no list" if arithmetic.balls else "Ask for digits",
            )
        _prepare(arithmetic, self.prior, self.given.history.size)
        return _possible(self._family(arithmetic).listing(self.given.history))

    def size(self, arithmetic: Arithmetic) -> int:
        """A bound on the number of components, found without listing them. It is exact if they `fill_a_box`."""
        family = self._family(arithmetic)
        return outline(family, family.plan(self.given.history, Needs())).sizes.size

    @property
    def fills_a_box(self) -> bool:
        """Whether every count vector between the least and the greatest is a component."""
        return self._dual.reaches_every_total and not self.given.history.pruned


def best_of[R: Route](routes: Iterable[R], counted: Counted | None = None) -> R:
    """Work that is done counts too, or a route that was cheap at first would never give way to a better one."""
    best, best_rank = None, (True, math.inf)
    for route in routes:
        is_past_limits, seconds_a_question = best_rank
        if not is_past_limits and route.surely_exceeds(seconds_a_question * route.reuse):
            continue
        left = route.cost(counted)
        if left.seconds < _QUICK_SECONDS and left.affordable:
            return route
        rank = not left.affordable, (route.whole_cost().seconds + left.seconds) / route.reuse
        if best is None or rank < best_rank:
            best, best_rank = route, rank
    assert best, "the lattice always applies"
    return best


def _kind_of(extra: Sample) -> tuple[frozenset[Label], bool]:
    """All that the choice of a route depends on: the labels, and whether every power is low."""
    return frozenset(label for label, _ in extra), all(count <= LOW_POWER for _, count in extra)


@remembered
def _prepare(arithmetic: Arithmetic, prior: Prior, size: int) -> int:
    prior.sample_cost(arithmetic, size).require("So large a sample", "Use smaller counts, or ask for digits")
    return size


@remembered
def _announced(arithmetic: Arithmetic) -> set[str]:
    return set()


def _possible(mixture: Mixture) -> Mixture:
    if not len(mixture):
        raise ExactFilterError(_IMPOSSIBLE)
    return mixture
