"""Theorem 2: the filter is the update and prediction operators, applied in turn to a finite state."""

import abc
import dataclasses
import itertools
from collections.abc import Container

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.shelf import Shelf
from exactfilter.filtering.history import Descend, History, Join, Keep, Lump, Observe, Start, Step, Wait
from exactfilter.resources import Cost, track

_LOOK_BACK = 300  # steps; any further, and pricing a route that is never taken would be quadratic


class Family[State, Sizes](abc.ABC):
    """One kind of finite, unnormalized mixture, in one arithmetic. States are immutable.

    `Sizes` is an outline of a state without its numbers: enough to tell beforehand what each step will cost.
    """

    def __init__(self, arithmetic: Arithmetic) -> None:
        self.arithmetic = arithmetic
        self.states = Shelf[History, State](arithmetic.store)
        self.outlines: dict[History, Outline[Sizes]] = {}

    @abc.abstractmethod
    def start(self, step: Start) -> State:
        """The law before any data."""

    def descend(self, step: Descend) -> State:
        """The law some time after a known start."""
        raise NotImplementedError(f"{type(self).__name__} takes no known start")

    @abc.abstractmethod
    def update(self, state: State, step: Observe) -> State:
        """The state times the probability of the sample."""

    @abc.abstractmethod
    def predict(self, state: State, step: Wait) -> State:
        """Theorem 1, applied to every component."""

    @abc.abstractmethod
    def reduce(self, state: State, step: Lump | Keep) -> State:
        """The state with fewer labels, or fewer components."""

    @abc.abstractmethod
    def join(self, past: State, future: State) -> State:
        """The smoother: the product of the two states' densities against the prior."""

    @abc.abstractmethod
    def total(self, state: State) -> Value:
        """The total weight, which is the probability of the data."""

    @abc.abstractmethod
    def nbytes(self, state: State) -> int:
        """About how much memory a state takes."""

    @abc.abstractmethod
    def price(self, before: Sizes | None, step: Step) -> tuple[Sizes, Cost]:
        """The sizes after a step, and its cost. Before the start there are none."""


def filtered[State, Sizes](family: Family[State, Sizes], history: History) -> State:
    """The unnormalized law after `history`. It goes on from the latest state that is known."""
    if history in family.states:
        return family.states[history]
    pending = _since(history, family.states)
    if latest := pending[0].previous:
        state = family.states[latest]
    for point in track(pending, "Filtering"):
        match step := point.step:
            case Start():
                state = family.start(step)
            case Descend():
                state = family.descend(step)
            case Observe():
                state = family.update(state, step)
            case Wait():
                state = family.predict(state, step)
            case Lump() | Keep():
                state = family.reduce(state, step)
            case Join(future):
                state = family.join(state, filtered(family, future))
        family.states.put(point, state, family.nbytes(state))
    return state


@dataclasses.dataclass(frozen=True)
class Outline[Sizes]:
    """The sizes of the state after a history, and the cost of all its steps, apart from those of a joined future."""

    sizes: Sizes
    cost: Cost


def outline[State, Sizes](family: Family[State, Sizes], history: History) -> Outline[Sizes]:
    """What `filtered` would do, without doing it."""
    known = family.outlines
    for point in _since(history, known):
        before = known[point.previous] if point.previous else None
        sizes, cost = family.price(before.sizes if before else None, point.step)
        known[point] = Outline(sizes, before.cost + cost if before else cost)
    return known[history]


def cost_of[State, Sizes](family: Family[State, Sizes], history: History, done: Container[History] = ()) -> Cost:
    """The cost of `filtered` from the latest point that is `done`, if one is near."""
    if history in done:
        return Cost()
    own = outline(family, history).cost
    nearby = itertools.islice(history.backwards(), _LOOK_BACK if done else 0)
    if latest := next(filter(done.__contains__, nearby), None):
        own -= family.outlines[latest].cost
    return own + cost_of(family, history.step.future, done) if isinstance(history.step, Join) else own


def exceeds[State, Sizes](family: Family[State, Sizes], history: History, seconds: float) -> bool:
    """Price the steps that have no outline yet, apart from the last, and stop if their cost passes `seconds`."""
    return any(outline(family, point).cost.seconds > seconds for point in _since(history, family.outlines)[:-1])


def _since(history: History, known: Container[History]) -> list[History]:
    """The points of a history after the latest that is known, in order of time."""
    return list(itertools.takewhile(lambda point: point not in known, history.backwards()))[::-1]
