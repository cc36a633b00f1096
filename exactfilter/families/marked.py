"""Labelled counts that follow, for each lumped value, the chance that one or two of its individuals are still alive.

When a value with count m is lumped, a copy of the mixture is made in which one of those m is marked, and another in
which two are. A mark is a label that must survive, so the copies go through the same steps, all together as sheets.
Their totals are the value's first two factorial moments, at every later time.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from exactfilter.arithmetic.arrays import Value
from exactfilter.data.samples import Label
from exactfilter.families.bounds import Bounds, Side
from exactfilter.families.labelled import LabelledCounts
from exactfilter.filtering.filter import Family
from exactfilter.filtering.history import Keep, Lump, Observe, Start, Step, Wait
from exactfilter.mixture import Mixture, Slot
from exactfilter.resources import Cost

MARKS = (Slot.MARK, Slot.SECOND_MARK)


class Copies(NamedTuple):
    """Sheet i of `mixture` has these `marks` on individuals of `values[i]`."""

    marks: tuple[Slot, ...]
    values: tuple[Label, ...]
    mixture: Mixture


class Marked(NamedTuple):
    """A mixture, and its copies with one mark and with two."""

    plain: Mixture
    copies: tuple[Copies, ...] = ()


class MarkedBounds(NamedTuple):
    """The sizes of the mixture, and the number of its copies."""

    plain: Bounds
    sheets: int = 0


class MarkedCounts(Family[Marked, MarkedBounds]):
    """Each step is that of `family`, which holds weights and can sweep sheets."""

    def __init__(self, family: LabelledCounts) -> None:
        super().__init__(family.arithmetic)
        self.family = family

    def start(self, step: Start) -> Marked:
        return Marked(self.family.start(step))

    def update(self, state: Marked, step: Observe) -> Marked:
        copies = (some._replace(mixture=self.family.update(some.mixture, step)) for some in state.copies)
        return Marked(self.family.update(state.plain, step), tuple(copies))

    def predict(self, state: Marked, step: Wait) -> Marked:
        def predicted(some: Copies) -> Copies:
            keeping_marks = dataclasses.replace(step, survivors=step.survivors.union(some.marks))
            return some._replace(mixture=self.family.predict(some.mixture, keeping_marks))

        return Marked(self.family.predict(state.plain, step), tuple(map(predicted, state.copies)))

    def reduce(self, state: Marked, step: Lump | Keep) -> Marked:
        parts = {some.marks: [some] for some in state.copies}
        for label in step.labels:
            for marks in (MARKS[:1], MARKS):
                if len(marked := self._marked(state.plain, label, marks)):
                    parts.setdefault(marks, []).append(Copies(marks, (label,), marked))
        stacks = map(self._stacked, parts.values())
        copies = (some._replace(mixture=self.family.reduce(some.mixture, step)) for some in stacks)
        return Marked(self.family.reduce(state.plain, step), tuple(copies))

    def _marked(self, mixture: Mixture, label: Label, marks: tuple[Slot, ...]) -> Mixture:
        """Each weight times the number of ways to pick the marked individuals in order."""
        enough = mixture.rows(mixture.columns_of([label])[0] >= len(marks))
        choices = enough.columns_of([label]) - np.arange(len(marks))[:, None]
        weighted = enough.with_values(self.arithmetic.times_integers(enough.values, choices)) if len(enough) else enough
        return weighted.added({label: -len(marks)} | dict.fromkeys(marks, 1))

    def _stacked(self, parts: list[Copies]) -> Copies:
        labels = parts[0].mixture.labels
        values: list[Label] = []
        sheets = []
        for part in parts:
            sheets.append(len(values) + part.mixture.sheet_numbers)
            values += part.values
        columns = np.hstack([part.mixture.columns_of(labels) for part in parts])
        weights = self.arithmetic.concatenate([part.mixture.values for part in parts])
        return Copies(parts[0].marks, tuple(values), Mixture(labels, columns, weights, np.concatenate(sheets)))

    def join(self, past: Marked, future: Marked) -> Marked:
        """The marks are dropped. To smooth with them, pair each side's copies with the other side's plain mixture."""
        return Marked(self.family.join(past.plain, future.plain))

    def total(self, state: Marked) -> Value:
        return self.family.total(state.plain)

    def nbytes(self, state: Marked) -> int:
        return state.plain.nbytes + sum(some.mixture.nbytes for some in state.copies)

    def price(self, before: MarkedBounds | None, step: Step) -> tuple[MarkedBounds, Cost]:
        plain, cost = self.family.price(before.plain if before else None, step)
        if before is None:
            return MarkedBounds(plain), cost
        sheets = before.sheets
        if isinstance(step, Lump):
            sheets += sum(min(len(MARKS), before.plain.sides.get(label, Side()).high) for label in step.labels)
        if sheets:  # priced as two equal stacks
            _, each = self.family.price(dataclasses.replace(before.plain, sheets=1 + sheets // 2), step)
            cost += each * 2
        return MarkedBounds(plain, sheets), cost
