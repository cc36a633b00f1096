"""Answers questions about one history, each by the cheapest route that applies."""

import collections
import functools
import itertools
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import sympy

from exactfilter.arithmetic.base import Arithmetic, Value
from exactfilter.data.samples import Label, Sample
from exactfilter.duals.death import DeathProcess
from exactfilter.duals.dual import Dual
from exactfilter.duals.kingman import Kingman
from exactfilter.duals.redraw import Redraw
from exactfilter.mixture import Mixture
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, roughly
from exactfilter.routes.by_mixture import ByMixture
from exactfilter.routes.by_redraws import ByRedraws
from exactfilter.routes.by_types import ByTypes
from exactfilter.routes.events import Event, Origin, Viewpoint, labels_in, labels_of, size_of
from exactfilter.routes.plan import Method, Plan
from exactfilter.routes.pullback import MAX_POWER, Pullback

log = logging.getLogger("exactfilter")

_QUICK_SECONDS = 0.003  # not worth planning another route for
_QUICK_LISTING_SECONDS = 0.05
_MAX_EVENTS_BY_TYPES = 15
_MANY_LABELS = 8  # from here on, work that serves all labels counts for a share of its cost


class Inference:
    """A prior, a dual and a history. It holds no results; those are cached with the arithmetic."""

    def __init__(self, prior: Prior, dual: Dual, events: tuple[Event, ...]) -> None:
        self._size = size_of(events)
        if dual.frozen or all(not any(dual.jumps([total]).values()) for total in range(1, self._size + 1)):
            events = tuple(sympy.S.Zero if isinstance(event, sympy.Expr) else event for event in events)
        self.prior, self.dual, self.events = prior, dual, events
        self.end = Viewpoint(len(events))
        self._first_sighting: dict[Label, int] = {}
        self._last_sighting: dict[Label, int] = {}
        for index, event in enumerate(events):
            for label in labels_of(event):
                self._first_sighting.setdefault(label, index)
                self._last_sighting[label] = index
        self._pruned = any(isinstance(event, Origin) for event in events)
        self._fleming_viot = isinstance(prior, Dirichlet) and isinstance(dual, Kingman) and not self._pruned

    def labels(self, at: Viewpoint) -> tuple[Label, ...]:
        """The labels in the conditioning data, in order of first sighting."""
        return tuple(label for label, index in self._first_sighting.items() if at.smoothed or index < at.position)

    def likelihoods(self, arithmetic: Arithmetic, at: Viewpoint, extras: Sequence[Sample]) -> list[Value]:
        """The probability of the conditioning data with each of `extras` observed at the viewpoint too."""
        added = max(size_of([extra]) for extra in extras)
        if added > MAX_POWER:
            self.prior.sample_cost(arithmetic, self._size + added).require("So large a sample", "Use smaller counts")
        values: list[Value] = self._cheapest(arithmetic, self._routes(arithmetic, at, extras)).likelihoods(extras)
        return values

    def summary_cost(self, arithmetic: Arithmetic, at: Viewpoint, labels: Iterable[Label], times: int) -> Cost:
        """Roughly, the cost of the variances of `labels` at so many times, of which `at` is among the latest."""
        total, chosen = Cost(), list[Any]()
        for label in labels:
            route = min(self._routes(arithmetic, at, [((label, MAX_POWER),)]), key=_rank)
            if not any(route is other for other in chosen):
                chosen.append(route)
                total += Cost(route.cost.seconds * (times / 2 if isinstance(route, Pullback) else 1), route.cost.bytes)
            if not total.affordable:
                break
        return total

    def _routes(self, arithmetic: Arithmetic, at: Viewpoint, extras: Sequence[Sample]) -> list[Any]:
        labels, pullback = labels_in(extras), self._pullback(arithmetic, at, extras)
        if pullback and not pullback.cost.seconds:
            return [pullback]
        routes = [*self._mixture_routes(arithmetic, at, labels), *filter(None, [pullback])]
        if routes[0].cost.seconds > _QUICK_SECONDS:
            routes.extend(self._by_types(arithmetic, at, labels))
        return routes

    def marginal(self, arithmetic: Arithmetic, at: Viewpoint, labels: frozenset[Label]) -> tuple[Prior, Mixture]:
        """A mixture with the right law for the masses of `labels`, and the prior to read it with."""
        route: ByMixture = self._cheapest(arithmetic, self._mixture_routes(arithmetic, at, labels))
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
        if at.smoothed or shared.cost.seconds < _QUICK_LISTING_SECONDS:
            return shared
        if isinstance(self.dual, Redraw) and not self._pruned:
            lumped = self._route(arithmetic, at, Method(frozenset()), shared=True)
            return ByRedraws(lumped.passes, lumped.known)
        own = self._route(arithmetic, at, Method(conditioned=True), shared=False)
        return own if 2 * own.cost.seconds < shared.cost.seconds or not shared.cost.affordable else shared

    def size(self, at: Viewpoint) -> int | None:
        """The number of components of positive weight, if that is known without listing them: they fill a box."""
        if not isinstance(self.dual, DeathProcess) or self._pruned:
            return None
        past, future = self._sides(at)
        shared = labels_in(past) & labels_in(future)
        widths: collections.Counter[Label] = collections.Counter()
        for side in (past, future[::-1]):
            widths.update(self._widths(side, shared))
        return math.prod(width + 1 for width in widths.values())

    def _widths(self, events: Sequence[Event], needed: frozenset[Label]) -> dict[Label, int]:
        """For each label, its largest count after `events` less its smallest."""
        gaps = [i for i, e in enumerate(events) if not isinstance(e, tuple) and e != 0]
        cut = max(gaps, default=0)
        earlier: collections.Counter[Label] = collections.Counter()
        for event in events[:cut]:
            earlier.update(dict(event) if isinstance(event, tuple) else {})
        again = needed.union(*map(labels_of, events[cut:]))
        return {x: count - (x in again and self.prior.base.mass(x) is None) for x, count in earlier.items()}

    def _mixture_routes(self, arithmetic: Arithmetic, at: Viewpoint, labels: frozenset[Label]) -> list[Any]:
        keep = frozenset(label for label in labels if label in self._first_sighting)
        routes = [self._shared_route(arithmetic, at, keep, labels)]
        if routes[0].cost.seconds > _QUICK_SECONDS:
            routes.append(self._route(arithmetic, at, Method(conditioned=at.smoothed), shared=True))
        # A plan for the data up to this time alone shares little with other times, so it has to gain much.
        if at != self.end and not at.smoothed and min(route.cost.seconds for route in routes) > 0.5:
            methods = self._methods(arithmetic, keep, labels, conditioned=True)
            own = min((self._route(arithmetic, at, method, shared=False) for method in methods), key=_rank)
            if 10 * own.cost.seconds < routes[0].cost.seconds or not routes[0].cost.affordable:
                routes.append(own)
        return routes

    def _pullback(self, arithmetic: Arithmetic, at: Viewpoint, extras: Sequence[Sample]) -> Pullback | None:
        """The route for the mean or variance of one value among many, if it lies on one side of the viewpoint."""
        labels = labels_in(extras)
        if not self._fleming_viot or len(self._first_sighting) < _MANY_LABELS or len(labels) != 1:
            return None
        (label,) = labels
        if label not in self._first_sighting or any(count > MAX_POWER for extra in extras for _, count in extra):
            return None
        before = self._first_sighting[label] < at.position
        if before == (at.smoothed and self._last_sighting[label] >= at.position):
            return None
        past, future = self._sides(at)
        sides = (past, future) if before else (future[::-1], past[::-1])
        build = functools.partial(Pullback, arithmetic, self.prior, self.dual, *sides)  # type: ignore[arg-type]
        return arithmetic.remember((self, at, before), build)

    def _sides(self, at: Viewpoint) -> tuple[tuple[Event, ...], tuple[Event, ...]]:
        return self.events[: at.position], self.events[at.position :] * at.smoothed

    def _cheapest(self, arithmetic: Arithmetic, routes: Sequence[Any]) -> Any:
        best = min(routes, key=_rank)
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
            serves_all = route.forward.method.keep is None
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
        past, future = self._sides(at)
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


def _rank(route: Any) -> tuple[bool, float]:
    cost = route.cost
    return not cost.affordable, cost.seconds / (_MANY_LABELS if isinstance(route, Pullback) else 1)
