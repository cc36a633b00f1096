"""The Dawson-Watanabe filter, run forwards and backwards over a history, one type at a time and on demand."""

import bisect
import collections
import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import sympy

from exactfilter.arithmetic.base import Arithmetic, Value, Values, array
from exactfilter.arithmetic.estimates import estimate
from exactfilter.arithmetic.precision import up_to
from exactfilter.arithmetic.rational_functions import generators_of
from exactfilter.data.samples import Label
from exactfilter.models.dawson_watanabe_cell import Polynomial, Thinning
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.rising import rising
from exactfilter.resources import Cost, magnitude, track
from exactfilter.routes.events import Event, Viewpoint, gaps_of

_NEVER_TRIMMED = 40  # terms


class Pruning(NamedTuple):
    """A start from the `kept` counts of another law, in place of the prior."""

    history: "History"
    at: Viewpoint
    kept: Mapping[Label, Sequence[int]]  # in order, and perhaps with holes


class History:
    """Samples and gaps. `shape` is the normalized prior, whose factors are the moments of the gamma measure."""

    def __init__(
        self,
        shape: Dirichlet,
        beta: sympy.Expr,
        speed: sympy.Expr,
        events: tuple[Event, ...],
        start: Pruning | None = None,
    ) -> None:
        self.shape, self.beta, self.speed, self.events, self.start = shape, beta, speed, events, start
        self._kept = start.kept if start else {}
        self.sightings: dict[Label, dict[int, int]] = {label: {} for label in self._kept}  # counts, by event
        for index, event in enumerate(events):
            for label, count in event if isinstance(event, tuple) else ():
                self.sightings.setdefault(label, {})[index] = count
        self._moves = [i for i, gap in enumerate(events) if isinstance(gap, sympy.Expr) and 0 not in (gap, speed)]

    def with_events(self, events: tuple[Event, ...], start: Pruning | None) -> "History":
        return History(self.shape, self.beta, self.speed, events, start)

    @functools.cached_property
    def _reversed(self) -> "History":
        """The signal is reversible, so the future is the same filter run backwards."""
        return self.with_events(self.events[::-1], None)

    @functools.cached_property
    def growths(self) -> dict[sympy.Expr, sympy.Expr]:
        """Closed forms are rational functions of these, one for each gap."""
        return {gap: sympy.exp(self.speed * self.beta * gap / 2) for gap in set(gaps_of(self.events))}

    def _sides(self, at: Viewpoint) -> list[tuple["History", int]]:
        """The passes that meet at a viewpoint, and how far each has to go."""
        return [(self, at.position), *([(self._reversed, len(self.events) - at.position)] if at.smoothed else [])]

    def labels(self, at: Viewpoint) -> tuple[Label, ...]:
        return tuple(x for x in self.sightings if at.smoothed or self._first(x) < at.position)

    def _first(self, label: Label) -> int:
        """The event at which the label is first seen."""
        return -1 if label in self._kept else next(iter(self.sightings.get(label, ())), len(self.events))

    def _must_survive(self, label: Label, index: int) -> bool:
        """A non-atomic base never gives the same value again."""
        return self.shape.base.mass(label) is None and self._first(label) < index

    def top(self, label: Label, at: Viewpoint) -> int:
        """The label's largest count in any component."""
        counts = (n for index, n in self.sightings.get(label, {}).items() if at.smoothed or index < at.position)
        return sum(counts, self._kept.get(label, [0])[-1])

    def support(self, label: Label, at: Viewpoint) -> Sequence[int]:
        """The label's counts in components of positive weight."""
        if label in self._kept and not bisect.bisect_left(self._moves, at.position):
            added, lowest = self.top(label, at) - self._kept[label][-1], self._lowest(label, at.position)
            return [count + added for count in self._kept[label] if count + added >= lowest]
        sides = self._sides(at)
        both = len(sides) == 2 and all(side._must_survive(label, position) for side, position in sides)
        return range(sum(max(side._lowest(label, position), both) for side, position in sides), self.top(label, at) + 1)

    def _lowest(self, label: Label, position: int) -> int:
        moves = self._moves[: bisect.bisect_left(self._moves, position)]
        lowest = 0 if moves else self._kept.get(label, [0])[0]
        for index, count in self.sightings.get(label, {}).items():
            if (moves[-1] if moves else -1) < index < position:
                lowest = max(lowest, self._must_survive(label, index)) + count
        return lowest

    def _exposures(self, arithmetic: Arithmetic, position: int) -> list[tuple[Value, Thinning | None]]:
        """The exposure after each number of events, at least up to `position`, and what the last of them thinned."""
        beta = arithmetic.number(self.beta)
        known: list[tuple[Value, Thinning | None]] = arithmetic.remember((self, "exposures"), list)
        if not known:
            known.append(
                (self.start.history.rate(arithmetic, self.start.at) - beta if self.start else arithmetic.zero, None)
            )
        for event in self.events[len(known) - 1 : position]:
            exposure = known[-1][0]
            if isinstance(event, tuple):
                known.append((exposure + 1, None))
            elif (growth := self.growths[event]) == 1:
                known.append((exposure, None))
            else:
                grown = arithmetic.number(growth)
                divisor = beta * grown + exposure * (grown - 1)
                known.append(
                    (beta * exposure / divisor, Thinning((grown - 1) / divisor, grown * (beta / divisor) ** 2))
                )
        return known

    def rate(self, arithmetic: Arithmetic, at: Viewpoint) -> Value:
        """The rate that all the gamma components share."""
        exposures = (side._exposures(arithmetic, position)[position][0] for side, position in self._sides(at))
        return arithmetic.number(self.beta) + arithmetic.total(exposures)

    def _polynomial(self, arithmetic: Arithmetic, label: Label, position: int, trim: bool) -> Polynomial:
        first = max(0, self._first(label))
        known: list[Polynomial] = arithmetic.remember((self, label, trim), list)  # from the first sighting on
        if not known:
            known.append(Polynomial(0, array([arithmetic.one])))
            if self.start and label in self._kept:
                whole = self.start.history._joined(arithmetic, label, self.start.at, trim=False)
                known[0] = whole.only(arithmetic, self._kept[label])
        exposures = self._exposures(arithmetic, position)
        for index in track(range(first + len(known) - 1, position), "Filtering"):
            polynomial, (exposure, thinning) = known[-1], exposures[index + 1]
            if thinning:
                polynomial = polynomial.thinned(arithmetic, self._moments(arithmetic, label, polynomial), thinning)
                if trim and polynomial.top > _NEVER_TRIMMED:
                    polynomial = polynomial.trimmed(arithmetic, self._ceilings(arithmetic, label, exposure, polynomial))
            elif count := self.sightings[label].get(index):
                polynomial = polynomial.within(self._must_survive(label, index), polynomial.top).observed(count)
            known.append(polynomial)
        return known[max(0, position - first)]

    def _moments(self, arithmetic: Arithmetic, label: Label, polynomial: Polynomial) -> Values:
        return self.shape.factors(arithmetic, label, polynomial.top)

    def _own_moments(self, arithmetic: Arithmetic, label: Label, polynomial: Polynomial) -> Values:
        return self.shape.factors_at(arithmetic, label, np.arange(polynomial.lowest, polynomial.top + 1))

    def alpha(self, label: Label) -> sympy.Expr:
        return self.shape.theta * (self.shape.base.mass(label) or 0)

    def _ceilings(self, arithmetic: Arithmetic, label: Label, exposure: Value, polynomial: Polynomial) -> Values:
        """For m >= 1, a bound on the mean of z given component m and any later counts up to the label's largest.

        It is a maximum principle, derived in docs/dawson-watanabe.md: the highest of the posterior means is either at
        a later sample, where `later` bounds it, or here.
        """
        alpha, beta = arithmetic.number(self.alpha(label)), arithmetic.number(self.beta)

        def at_later_samples() -> Value:
            largest = arithmetic.number(max(self.sightings[label].values(), default=0))
            spans = (arithmetic.number(self.speed * gap) * beta / 4 for gap in self.growths if gap != 0)
            shortest = functools.reduce(lambda left, right: left.min(right), spans)
            return largest.max((alpha + largest + 2) / (1 + beta * shortest.tanh())).abs_upper()

        later, step = arithmetic.remember((self, label, "ceiling"), at_later_samples), 1 / (exposure + beta / 2)
        here = np.add.accumulate(array([(alpha + 2) * step, *[step] * (polynomial.top - 1)]))
        return array(map(later.max, here))

    def _joined(self, arithmetic: Arithmetic, label: Label, at: Viewpoint, trim: bool) -> Polynomial:
        sides = self._sides(at)
        parts = [side._polynomial(arithmetic, label, position, trim) for side, position in sides]
        if len(parts) == 1:
            return parts[0]
        both = all(side._must_survive(label, position) for side, position in sides)
        past, future = (part.within(both, part.top) for part in parts)
        return past.times(arithmetic, future)

    def weights(self, arithmetic: Arithmetic, label: Label, at: Viewpoint, trim: bool = True) -> Polynomial:
        """The label's own mixture, normalized. In balls, `trim` leaves out components that are proven negligible."""
        trim = trim and arithmetic.precision is not None

        def build() -> Polynomial:
            self.require(arithmetic, {label: at}, trim)
            joined = self._joined(arithmetic, label, at, trim)
            raw = joined.weights(arithmetic, self._own_moments(arithmetic, label, joined), self.rate(arithmetic, at))
            return Polynomial(raw.lowest, arithmetic.normalized(raw.coefficients), raw.omitted)

        return arithmetic.remember((self, label, at, trim), build)

    def likelihood(self, arithmetic: Arithmetic) -> Value:
        """The probability of no counts at all, times a factor for each label, found at its last sighting."""
        trim, end = arithmetic.precision is not None, len(self.events)
        lasts = {label: Viewpoint(max(seen, default=-1) + 1) for label, seen in self.sightings.items()}
        self.require(arithmetic, lasts, trim)
        beta, exposures = arithmetic.number(self.beta), self._exposures(arithmetic, end)
        rates = (beta + s for (s, _), event in zip(exposures, self.events, strict=False) if isinstance(event, tuple))
        silence = math.prod((1 / (1 + 1 / rate) for rate in rates), start=arithmetic.one)
        likelihood = arithmetic.apply(sympy.Pow, silence, arithmetic.number(self.shape.theta))
        for label, last in lasts.items():
            polynomial = self._joined(arithmetic, label, last, trim)
            rate = self.rate(arithmetic, Viewpoint(last.position, smoothed=True))
            weights = polynomial.weights(arithmetic, self._own_moments(arithmetic, label, polynomial), rate)
            orders = math.prod(rising(arithmetic, 1, count) for count in self.sightings[label].values())
            likelihood *= arithmetic.total(weights.coefficients) * (1 + error(arithmetic, weights)) / orders
        return likelihood

    def require(self, arithmetic: Arithmetic, wanted: Mapping[Label, Viewpoint], trim: bool) -> None:
        """Refuse, unless the mixtures of these labels are within the limits."""
        seconds = size = 0.0
        for label, at in wanted.items():
            for side, position in self._sides(at):
                cost = side._cost(arithmetic, label, position, trim)
                seconds, size = seconds + cost.seconds, size + cost.bytes
        way_out = "Use smaller counts, or ask for means and not weights" if arithmetic.precision else "Ask for digits"
        Cost(seconds, size).require("This Dawson-Watanabe filter", way_out)

    def _cost(self, arithmetic: Arithmetic, label: Label, position: int, trim: bool) -> Cost:
        moves = bisect.bisect_left(self._moves, position)
        steps = max(0, moves - bisect.bisect_left(self._moves, self._first(label)))
        width = 1 + self.top(label, Viewpoint(position))
        if arithmetic.precision is None:
            terms = self._terms(moves, width)
            return Cost(
                (1 + steps) * width**2 * (2e-5 + 1e-7 * (2 + moves) * terms) + 2e-4 * terms, 200 * width * terms
            )
        if not steps:
            width -= self._lowest(label, position)
        elif trim and width > _NEVER_TRIMMED:
            largest = max(self.sightings[label].values(), default=0)
            width = min(width, round(largest * (1 + 3 * self._largest_exposure)) + arithmetic.precision)
        return arithmetic.cost(10 * width + steps * (300 + width * (30 + width**0.5)), (6 + steps) * width)

    @functools.cached_property
    def _largest_exposure(self) -> float:
        """An estimate: about how many samples the filter remembers."""
        exposure = largest = 0.0
        beta = estimate(self.beta)
        for event in self.events:
            if isinstance(event, tuple):
                exposure += 1
            elif self.growths[event] != 1:
                grown = math.expm1(min(100, estimate(self.speed) * beta * estimate(event) / 2))
                exposure *= beta / (beta + (beta + exposure) * grown)
                largest = max(largest, exposure)
        return largest

    def _terms(self, moves: int, width: int) -> float:
        """An estimate of the monomials in an exact coefficient after so many gaps."""
        uses = collections.Counter(self.growths[self.events[index]] for index in self._moves[:moves])
        degrees = [count * width for count in uses.values()]
        degrees += [(1 + moves) * width] * len(set(generators_of(self.beta)))
        degrees += [width] * len({part for value in self.shape.inputs() for part in generators_of(value)})
        return magnitude(math.prod(degree + 1 for degree in degrees))


def error(arithmetic: Arithmetic, weights: Polynomial) -> Value:
    """A ball around zero that holds the change in any probability from the components that were trimmed."""
    return up_to(arithmetic.zero + weights.omitted) if arithmetic.precision else arithmetic.zero
