"""Answers questions about one history, each by the cheapest route that applies."""

import collections
import dataclasses
import functools
import itertools
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from exactfilter.arithmetic.base import Arithmetic, Value, Values
from exactfilter.data.samples import Label, Sample
from exactfilter.duals.death import DeathProcess
from exactfilter.duals.dual import Dual
from exactfilter.duals.kingman import Kingman
from exactfilter.mixture import Mixture
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, magnitude, roughly
from exactfilter.routes.by_types import ByTypes
from exactfilter.routes.events import Event, Origin, Viewpoint, labels_of
from exactfilter.routes.plan import Method, Plan

log = logging.getLogger("exactfilter")

_QUICK_SECONDS = 0.003  # not worth planning another route for
_MAX_EVENTS_BY_TYPES = 15


@dataclasses.dataclass
class ByMixture:
    """The filter run forwards and, to smooth, backwards: the signal is reversible."""

    passes: list[tuple[Plan, int]]
    known: frozenset[Label]

    def __str__(self) -> str:
        return str(self.passes[0][0].method)

    @property
    def prior(self) -> Prior:
        return self.passes[0][0].prior

    @property
    def size(self) -> int:
        return math.prod(plan.sizes[position] for plan, position in self.passes)

    @property
    def peak(self) -> int:
        """The most components at any step."""
        return max(max(plan.sizes[: position + 1]) for plan, position in self.passes)

    @property
    def cost(self) -> Cost:
        return sum((plan.remaining(position) for plan, position in self.passes), self._joining())

    @property
    def whole_cost(self) -> Cost:
        """The cost of this and every other time of the history."""
        return sum((plan.costs[-1] for plan, _ in self.passes), self._joining())

    def _joining(self) -> Cost:
        plan, position = self.passes[0]
        if len(self.passes) == 1 or "mixture" in vars(self):
            return Cost()
        sizes = [magnitude(plan.sizes[position]) for plan, position in self.passes]
        dense = sum(sizes) * 2.0 ** min(plan.dimensions[position], 100)
        if isinstance(plan.dual, DeathProcess) and dense < 1e3 * sum(sizes) and plan.arithmetic.precision:
            return plan.arithmetic.cost(math.prod(sizes) / 8 + 10 * dense, 4 * dense)
        return plan.arithmetic.cost(
            4 * math.prod(sizes), 2 * math.prod(sizes), math.prod(p.terms for p, _ in self.passes)
        )

    @functools.cached_property
    def mixture(self) -> Mixture:
        first, *others = (plan.state(position) for plan, position in self.passes)
        return first.times(self.passes[0][0].arithmetic, others[0]) if others else first

    @functools.cached_property
    def weights(self) -> Values:
        return self.prior.weights(self.passes[0][0].arithmetic, self.mixture)

    def marginal(self, labels: frozenset[Label]) -> Mixture:
        """The mixture with all other labels lumped."""
        others = [label for label in self.mixture.labels if label not in labels]
        return self.prior.lumped(self.passes[0][0].arithmetic, self.mixture, others)

    def likelihoods(self, extras: Sequence[Sample]) -> list[Value]:
        """The probability of the history with each of `extras` observed at the viewpoint."""
        arithmetic, labels = self.passes[0][0].arithmetic, _labels_in(extras)
        mixture = self.marginal(labels) if len(extras) > 1 and len(self.mixture) > 200 else self.mixture
        repeats = {label for label in labels & self.known if self.prior.base.mass(label) is None}
        return [
            self.prior.expectation(arithmetic, mixture.observed(extra, repeats.intersection(labels_of(extra))))
            for extra in extras
        ]


class Inference:
    """A prior, a dual and a history. It holds no results; those are cached with the arithmetic."""

    def __init__(self, prior: Prior, dual: Dual, events: tuple[Event, ...]) -> None:
        self.prior, self.dual, self.events = prior, dual, events
        self.end = Viewpoint(len(events))
        self._first_sighting: dict[Label, int] = {}
        for index, event in enumerate(events):
            for label in labels_of(event):
                self._first_sighting.setdefault(label, index)
        self._fleming_viot = (
            isinstance(prior, Dirichlet)
            and isinstance(dual, Kingman)
            and not any(isinstance(event, Origin) for event in events)
        )

    def labels(self, at: Viewpoint) -> tuple[Label, ...]:
        """The labels in the conditioning data, in order of first sighting."""
        return tuple(label for label, index in self._first_sighting.items() if at.smoothed or index < at.position)

    def likelihoods(self, arithmetic: Arithmetic, at: Viewpoint, extras: Sequence[Sample]) -> list[Value]:
        """The probability of the conditioning data with each of `extras` observed at the viewpoint too."""
        route = self._cheapest(arithmetic, at, _labels_in(extras), by_types=True)
        return route.likelihoods(extras) if isinstance(route, ByMixture) else [route.likelihood(x) for x in extras]

    def marginal(self, arithmetic: Arithmetic, at: Viewpoint, labels: frozenset[Label]) -> tuple[Prior, Mixture]:
        """A mixture with the right law for the masses of `labels`, and the prior to read it with."""
        route: ByMixture = self._cheapest(arithmetic, at, labels, by_types=False)
        return route.prior, route.marginal(labels)

    def listing(self, arithmetic: Arithmetic, at: Viewpoint) -> ByMixture:
        """The components of Theorem 2, none lumped and none capped."""
        route = self.listing_route(arithmetic, at)
        if not route.cost.affordable:
            count = self.size(at) or route.size
            route.cost.require(
                f"{'Listing' if arithmetic.precision else 'Writing exactly'} the {roughly(count)} components",
                "Means, variances and the likelihood need no list" if arithmetic.precision else "Ask for digits",
            )
        return route

    def source(self, at: Viewpoint) -> Callable[[Arithmetic], Mixture]:
        """The listing as a function that pickles."""
        return functools.partial(self._listed_mixture, at)

    def _listed_mixture(self, at: Viewpoint, arithmetic: Arithmetic) -> Mixture:
        return self.listing(arithmetic, at).mixture

    def listing_route(self, arithmetic: Arithmetic, at: Viewpoint) -> ByMixture:
        shared = self._route(arithmetic, at, Method(conditioned=at.smoothed), shared=True)
        if at.smoothed or shared.cost.seconds < 0.05:
            return shared
        own = self._route(arithmetic, at, Method(conditioned=True), shared=False)
        return own if 2 * own.cost.seconds < shared.cost.seconds or not shared.cost.affordable else shared

    def size(self, at: Viewpoint) -> int | None:
        """The number of components of positive weight, if that is known without listing them: they fill a box."""
        if not isinstance(self.dual, DeathProcess) or any(isinstance(event, Origin) for event in self.events):
            return None
        sides = [self.events[: at.position], *([self.events[at.position :][::-1]] * at.smoothed)]
        shared = set.intersection(*({x for event in side for x in labels_of(event)} for side in sides))
        widths: collections.Counter[Label] = collections.Counter()
        for side in sides:
            widths.update(self._widths(side, shared if at.smoothed else set()))
        return math.prod(width + 1 for width in widths.values())

    def _widths(self, events: Sequence[Event], needed: set[Label]) -> dict[Label, int]:
        """For each label, its largest count after `events` less its smallest."""
        gaps = [i for i, e in enumerate(events) if not isinstance(e, tuple) and e != 0 and not self.dual.frozen]
        cut = max(gaps, default=0)
        earlier: collections.Counter[Label] = collections.Counter()
        for event in events[:cut]:
            earlier.update(dict(event) if isinstance(event, tuple) else {})
        again = needed.union(*map(labels_of, events[cut:]))
        return {x: count - (x in again and self.prior.base.mass(x) is None) for x, count in earlier.items()}

    def _cheapest(self, arithmetic: Arithmetic, at: Viewpoint, labels: frozenset[Label], by_types: bool) -> Any:
        keep = frozenset(label for label in labels if label in self._first_sighting)
        routes: list[Any] = [self._shared_route(arithmetic, at, keep, labels)]
        if routes[0].cost.seconds > _QUICK_SECONDS:
            routes.append(self._route(arithmetic, at, Method(conditioned=at.smoothed), shared=True))
            if by_types:
                routes.extend(self._by_types(arithmetic, at, labels))
        # A plan for the data up to this time alone shares little with other times, so it has to gain much.
        if at != self.end and not at.smoothed and min(route.cost.seconds for route in routes) > 0.5:
            methods = self._methods(arithmetic, keep, labels, conditioned=True)
            own = min((self._route(arithmetic, at, m, shared=False) for m in methods), key=lambda r: _rank(r.cost))
            if 10 * own.cost.seconds < routes[0].cost.seconds or not routes[0].cost.affordable:
                routes.append(own)
        best = min(routes, key=lambda route: _rank(route.cost))
        cost = best.cost
        if not cost.affordable:
            cost.require(
                f"The cheapest route ({best}, {roughly(best.peak)} components)",
                "Ask for fewer digits, pool types or use fewer times" if arithmetic.precision else "Ask for digits",
            )
        if arithmetic.cache.get("route") != (announced := (self, str(best))):
            arithmetic.cache["route"] = announced
            precision = f"{arithmetic.precision} bits" if arithmetic.precision else "exact"
            log.info("route: %s (%s, estimated %.2g s)", best, precision, cost.seconds)
        return best

    def _shared_route(
        self, arithmetic: Arithmetic, at: Viewpoint, keep: frozenset[Label], labels: frozenset[Label]
    ) -> ByMixture:
        """The best of the plans for the whole history. One that keeps every label serves later questions too."""
        conditioned = at.smoothed or at == self.end
        routes = [self._route(arithmetic, at, m, True) for m in self._methods(arithmetic, keep, labels, conditioned)]
        repeats = min(len(self._first_sighting), 4) if keep else 1

        def rank(route: ByMixture) -> tuple[bool, float]:
            serves_all = route.passes[0][0].method.keep is None
            return not route.cost.affordable, route.whole_cost.seconds * (1 if serves_all else repeats)

        return min(routes, key=rank)

    def _methods(
        self, arithmetic: Arithmetic, keep: frozenset[Label], labels: frozenset[Label], conditioned: bool
    ) -> Iterator[Method]:
        capped = self._fleming_viot and arithmetic.precision is not None
        yield Method(keep, conditioned, capped)
        if keep:
            yield Method(None, conditioned, capped)
        if self._fleming_viot and labels.union(self._first_sighting) <= set(self._pooled.base.atoms):
            yield Method(None, capped=capped, one_level=True)

    @functools.cached_property
    def _pooled(self) -> Prior:
        """The prior on the cells that the data touch, and one for the rest."""
        atoms = self.prior.base.atoms
        cells = tuple(label for label in self._first_sighting if label in atoms)
        whole = len(atoms) == len(cells) + 1 and self.prior.base.diffuse == 0
        return self.prior if whole else self.prior.with_base(self.prior.base.pooled(cells))

    def _by_types(self, arithmetic: Arithmetic, at: Viewpoint, labels: frozenset[Label]) -> Iterator[ByTypes]:
        past, future = self.events[: at.position], self.events[at.position :] * at.smoothed
        if self._fleming_viot and len(past) + len(future) <= _MAX_EVENTS_BY_TYPES:
            build = functools.partial(ByTypes, arithmetic, self.prior, self.dual, past, future)  # type: ignore[arg-type]
            route = arithmetic.remember((self, at, "by types"), build)
            if route.applies_to(list(labels)):
                yield route

    def _route(self, arithmetic: Arithmetic, at: Viewpoint, method: Method, shared: bool) -> ByMixture:
        def plan(length: int, backwards: bool = False) -> Plan:
            prior = self._pooled if method.one_level else self.prior
            return arithmetic.remember(
                (self, method, length, backwards),
                lambda: Plan(arithmetic, prior, self.dual, self.events[:: -1 if backwards else 1][:length], method),
            )

        def build() -> ByMixture:
            length = len(self.events)
            passes = [(plan(length if shared else at.position), at.position)]
            if at.smoothed and at.position < length:
                passes.append((plan(length, backwards=True), length - at.position))
            return ByMixture(passes, frozenset(self.labels(at)))

        # Only the latest routes are kept, since each holds its mixture.
        recent: dict[object, ByMixture] = arithmetic.remember("recent routes", dict)
        route = recent.pop((self, at, method, shared), None) or build()
        recent[self, at, method, shared] = route
        for stale in list(itertools.islice(recent, max(0, len(recent) - 40))):
            del recent[stale]
        return route


def _rank(cost: Cost) -> tuple[bool, float]:
    return not cost.affordable, cost.seconds


def _labels_in(samples: Sequence[Sample]) -> frozenset[Label]:
    return frozenset(label for sample in samples for label, _ in sample)
