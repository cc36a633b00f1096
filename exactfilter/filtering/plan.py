"""A plan is a history whose steps say what may be left out. That follows from what is needed at its end."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import NamedTuple

from exactfilter.data.samples import Label
from exactfilter.filtering.history import Descend, History, Join, Keep, Lump, Observe, Step, Wait, labels_of


class Needs(NamedTuple):
    """What will be asked of a state. By default, every weight of Theorem 2."""

    labels: frozenset[Label] | None = None  # those that must not be lumped; None stands for all
    survivors: frozenset[Label] = frozenset()  # values without which a component is of no use
    capped: bool = False  # whether the law is enough, without its single weights
    looks_ahead: bool = True  # whether values that are seen again are survivors; if not, the plan serves earlier times


class Planner:
    """Plans that begin alike are one object that far, so they share their states.

    `dies_out` tells the labels that cannot come back once they are lost. If the signal is `still`, time does nothing.
    """

    def __init__(self, dies_out: Callable[[Label], bool], still: bool) -> None:
        self._dies_out, self._still = dies_out, still
        self._plans: dict[tuple[History, Needs], History] = {}
        self._successors: dict[tuple[History | None, Step], History] = {}

    def plan(self, history: History, needs: Needs) -> History:
        """Go back until the needs are ones that were planned for before, and build on that plan."""
        needs = _within(history, needs)
        last = history, needs
        plan, pending = None, []
        for point in history.backwards():
            if plan := self._plans.get((point, needs)):
                break
            steps, earlier_needs = self._translated(point, needs)
            pending.append((point, needs, steps))
            needs = earlier_needs
        for point, needs, steps in reversed(pending):
            for step in steps:
                plan = self._successors.get((plan, step)) or History(plan, step)
                self._successors[plan.previous, step] = plan
            assert plan, "every history has a start"
            self._plans[point, needs] = plan
        return self._plans[last]

    def _translated(self, point: History, needs: Needs) -> tuple[list[Step], Needs]:
        """The steps that stand for the last of a history, and the needs before it."""
        match step := point.step:
            case Descend():
                return [dataclasses.replace(step, labels=needs.labels, survivors=needs.survivors)], needs
            case Observe():
                labels = labels_of(step)
                return [step, *_lumping(labels, needs)], _within(point.previous, self._before(labels, needs))
            case Wait(gap) if gap == 0 or self._still:
                return [], needs
            case Wait(gap):
                return [Wait(gap, needs.survivors, needs.capped)], needs
            case Keep(labels):
                return [step, *_lumping(labels, needs)], Needs()
            case Join(future, shared):
                needs = self._before(shared, needs._replace(looks_ahead=True))
                return [Join(self.plan(future, needs), shared)], _within(point.previous, needs)
        return [step], needs

    def _before(self, labels: Iterable[Label], needs: Needs) -> Needs:
        """The needs before `labels` are seen."""
        kept = None if needs.labels is None else needs.labels.union(labels)
        if needs.looks_ahead:
            return needs._replace(labels=kept, survivors=needs.survivors.union(filter(self._dies_out, labels)))
        return needs._replace(labels=kept, survivors=needs.survivors.difference(labels))


def _lumping(labels: Iterable[Label], needs: Needs) -> list[Step]:
    finished = () if needs.labels is None else tuple(label for label in labels if label not in needs.labels)
    return [Lump(finished)] if finished else []


def _within(history: History | None, needs: Needs) -> Needs:
    """Without the labels that `history` has not seen."""
    if history is None:
        return needs
    labels = None if needs.labels is None else frozenset(filter(history.has_seen, needs.labels))
    return Needs(labels, frozenset(filter(history.has_seen, needs.survivors)), needs.capped, needs.looks_ahead)
