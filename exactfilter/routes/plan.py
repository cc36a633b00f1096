"""The filter (Theorem 2): a plan of update and prediction steps, and the loop that carries it out.

A plan says which labels are lumped and which levels are capped, and knows its cost before it runs. Plans that begin
alike share their states.
"""

import collections
import dataclasses
import itertools
from collections.abc import Collection, Sequence
from typing import TypeAlias

from exactfilter.arithmetic.base import Arithmetic
from exactfilter.data.samples import Label, Sample
from exactfilter.duals.dual import Dual, Wait
from exactfilter.errors import ExactFilterError
from exactfilter.mixture import Mixture, Slot
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, current_limits, track
from exactfilter.routes import capping, one_level
from exactfilter.routes.events import Event, Origin, labels_of, size_of
from exactfilter.routes.shape import Shape


@dataclasses.dataclass(frozen=True)
class Observe:
    sample: Sample
    required: tuple[Label, ...]  # values that a non-atomic base cannot produce a second time
    lumped: tuple[Label, ...]  # labels that are not needed afterwards


@dataclasses.dataclass(frozen=True)
class Start:
    origin: Origin
    required: tuple[Label, ...]  # values that are seen again, if the plan is conditioned on that


Step: TypeAlias = Start | Observe | Wait | None


@dataclasses.dataclass(frozen=True)
class Method:
    """What a plan may leave out."""

    keep: frozenset[Label] | None = None  # labels never to lump; None keeps all
    conditioned: bool = False  # drop at once the components that later samples rule out
    capped: bool = False
    one_level: bool = False
    leaps: bool = True

    def __str__(self) -> str:
        name = "one level" if self.one_level else "lattice" if self.keep is None else "lumped lattice"
        return name + ", capped" * self.capped


class Plan:
    """The steps for `events`, one each. `costs[i]` is the cost of the first i, and `sizes[i]` their components."""

    def __init__(self, arithmetic: Arithmetic, prior: Prior, dual: Dual, events: Sequence[Event], method: Method):
        self.arithmetic, self.prior, self.dual, self.method = arithmetic, prior, dual, method
        self.steps: list[Step] = []
        last_gap = max((i for i, event in enumerate(events) if not isinstance(event, tuple | Origin)), default=0)
        tables = prior.cost(arithmetic, size_of(events[:last_gap])), prior.sample_cost(arithmetic, size_of(events))
        self.costs, self.sizes, self.dimensions = [max(tables, key=lambda cost: cost.seconds)], [1], [0]
        self._reach: dict[object, int] = {}
        self._states: _States = arithmetic.remember("states", _States)
        self._names = [self._states.name((prior, dual, method.one_level))]
        last_sighting = {label: index for index, event in enumerate(events) for label in labels_of(event)}
        shape, awaited = Shape(arithmetic, prior, dual, method.one_level), set[Label]()
        for index, event in enumerate(events):
            labels = labels_of(event)
            finished = [label for label in labels if last_sighting[label] == index]
            step: Step = None
            if isinstance(event, Origin):
                again = (x for x in labels if x not in finished and prior.base.mass(x) is None)
                step, cost = Start(event, tuple(again) if method.conditioned else ()), shape.start(event)
            elif isinstance(event, tuple):
                step = Observe(event, tuple(label for label in labels if label in awaited), self._lumpable(finished))
                cost = shape.observe(event, step.required, step.lumped)
            elif event == 0:
                cost = Cost()
            else:
                self._reach[event] = max(self._reach.get(event, 0), shape.top)
                survivors = frozenset(awaited if method.conditioned else ())
                step = Wait(event, survivors, shape.cap(event, survivors) if method.capped else None)
                if method.leaps and shape.leap_is_cheaper(step):
                    step = dataclasses.replace(step, leap=True)
                cost = shape.wait(step)
            awaited.update(label for label in labels if prior.base.mass(label) is None)
            awaited.difference_update(finished)
            self.steps.append(step)
            self.costs.append(self.costs[-1] + cost)
            self.sizes.append(shape.size)
            self.dimensions.append(len(shape.high) - method.one_level)
            self._names.append(self._states.name((self._names[-1], step)))
        self.terms = shape.terms

    def _lumpable(self, labels: Collection[Label]) -> tuple[Label, ...]:
        if self.method.keep is None:
            return ()
        return tuple(x for x in labels if x not in self.method.keep and x is not Slot.LUMPED and self.prior.can_lump(x))

    def _resume_from(self, position: int) -> int:
        return next((i for i in range(position, 0, -1) if self._names[i] in self._states.kept), 0)

    def remaining(self, position: int) -> Cost:
        """The cost of `state(position)`, less what is already done."""
        start = self._resume_from(position)
        done = self.costs[start].seconds if start else 0
        return Cost(self.costs[position].seconds - done, self.costs[position].bytes if start < position else 0)

    def state(self, position: int) -> Mixture:
        """The unnormalized law after `position` events."""
        start = self._resume_from(position)
        first = Mixture.prior(self.arithmetic, tuple(self.prior.base.atoms) if self.method.one_level else ())
        mixture = self._states.get(self._names[start]) if start else first
        for index in track(range(start, position), "Filtering"):
            mixture = self._apply(self.steps[index], mixture)
            self._states.put(self._names[index + 1], mixture)
        return mixture

    def _apply(self, step: Step, mixture: Mixture) -> Mixture:
        arithmetic, prior, dual = self.arithmetic, self.prior, self.dual
        if isinstance(step, Wait):
            step = dataclasses.replace(step, reach=self._reach[step.gap])
        match step:
            case Start(origin, required):
                return _possible(origin.mixture(arithmetic).observed((), required))
            case Observe(sample, required, lumped):
                mixture = _possible(mixture.observed(sample, required))
                return prior.lumped(arithmetic, mixture, lumped) if lumped else mixture
            case Wait() if self.method.one_level:
                return one_level.predict(arithmetic, prior, dual, mixture, step)
            case Wait(cap=None):
                return dual.predict(arithmetic, prior, mixture, step)
            case Wait():
                return capping.predict(arithmetic, prior, dual, mixture, step)
        return mixture


def _possible(mixture: Mixture) -> Mixture:
    if not len(mixture):
        raise ExactFilterError("pruning dropped every component that allows this sample; prune less")
    return mixture


class _States:
    """Mixtures by the steps that led to them. The least recently used go when they fill a share of the memory."""

    def __init__(self) -> None:
        self._names: dict[object, int] = collections.defaultdict(itertools.count().__next__)
        self.kept: collections.OrderedDict[int, Mixture] = collections.OrderedDict()
        self._bytes = 0

    def name(self, history: object) -> int:
        return self._names[history]

    def get(self, name: int) -> Mixture:
        self.kept.move_to_end(name)
        return self.kept[name]

    def put(self, name: int, mixture: Mixture) -> None:
        self.kept[name] = mixture
        self._bytes += _footprint(mixture)
        while self._bytes > current_limits().gigabytes * 2e8 and len(self.kept) > 2:
            self._bytes -= _footprint(self.kept.popitem(last=False)[1])


def _footprint(mixture: Mixture) -> int:
    sample = mixture.coefficients[-1]
    each = 250 * len(sample.terms) if hasattr(sample, "terms") else 90 + sample.bits() // 8
    return int(mixture.counts.nbytes + len(mixture) * each)
