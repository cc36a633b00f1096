"""Labelled counts that follow, for each lumped value, the chance that one or two of its individuals are still alive.

When a value with count m is lumped, a copy of the mixture is made in which one of those m is tagged, and another in
which two are. A tag is a label that must survive, so the copies go through the same steps, all together as sheets.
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

TAGS = (Slot.TAG, Slot.SECOND_TAG)


class Copies(NamedTuple):
    """Sheet i of `mixture` has these `tags` on individuals of `values[i]`."""

    tags: tuple[Slot, ...]
    values: tuple[Label, ...]
    mixture: Mixture


class Tagged(NamedTuple):
    plain: Mixture
    copies: tuple[Copies, ...] = ()


class TaggedBounds(NamedTuple):
    plain: Bounds
    sheets: int = 0


class TaggedCounts(Family[Tagged, TaggedBounds]):
    """Each step is that of `family`, which holds weights and can sweep sheets."""

    def __init__(self, family: LabelledCounts) -> None:
        super().__init__(family.arithmetic)
        self.family = family

    def start(self, step: Start) -> Tagged:
        return Tagged(self.family.start(step))

    def update(self, state: Tagged, step: Observe) -> Tagged:
        copies = (some._replace(mixture=self.family.update(some.mixture, step)) for some in state.copies)
        return Tagged(self.family.update(state.plain, step), tuple(copies))

    def predict(self, state: Tagged, step: Wait) -> Tagged:
        def predicted(some: Copies) -> Copies:
            keeping_tags = dataclasses.replace(step, survivors=step.survivors.union(some.tags))
            return some._replace(mixture=self.family.predict(some.mixture, keeping_tags))

        return Tagged(self.family.predict(state.plain, step), tuple(map(predicted, state.copies)))

    def reduce(self, state: Tagged, step: Lump | Keep) -> Tagged:
        parts = {some.tags: [some] for some in state.copies}
        for label in step.labels:
            for tags in (TAGS[:1], TAGS):
                if len(tagged := self._tagged(state.plain, label, tags)):
                    parts.setdefault(tags, []).append(Copies(tags, (label,), tagged))
        stacks = map(self._stacked, parts.values())
        copies = (some._replace(mixture=self.family.reduce(some.mixture, step)) for some in stacks)
        return Tagged(self.family.reduce(state.plain, step), tuple(copies))

    def _tagged(self, mixture: Mixture, label: Label, tags: tuple[Slot, ...]) -> Mixture:
        """Each weight times the number of ways to pick the tagged individuals in order."""
        enough = mixture.rows(mixture.columns_of([label])[0] >= len(tags))
        choices = enough.columns_of([label]) - np.arange(len(tags))[:, None]
        weighted = enough.with_values(self.arithmetic.times_integers(enough.values, choices)) if len(enough) else enough
        return weighted.added({label: -len(tags)} | dict.fromkeys(tags, 1))

    def _stacked(self, parts: list[Copies]) -> Copies:
        labels, values, sheets = parts[0].mixture.labels, list[Label](), []
        for _, own, mixture in parts:
            sheets.append(
                len(values) + (np.zeros(len(mixture), np.int32) if mixture.sheets is None else mixture.sheets)
            )
            values += own
        columns = np.hstack([part.mixture.columns_of(labels) for part in parts])
        weights = self.arithmetic.concatenate([part.mixture.values for part in parts])
        return Copies(parts[0].tags, tuple(values), Mixture(labels, columns, weights, np.concatenate(sheets)))

    def join(self, past: Tagged, future: Tagged) -> Tagged:
        """The tags are dropped. To smooth with them, pair each side's copies with the other side's plain mixture."""
        return Tagged(self.family.join(past.plain, future.plain))

    def total(self, state: Tagged) -> Value:
        return self.family.total(state.plain)

    def nbytes(self, state: Tagged) -> int:
        return state.plain.nbytes + sum(some.mixture.nbytes for some in state.copies)

    def price(self, before: TaggedBounds | None, step: Step) -> tuple[TaggedBounds, Cost]:
        plain, cost = self.family.price(before.plain if before else None, step)
        if before is None:
            return TaggedBounds(plain), cost
        sheets = before.sheets
        if isinstance(step, Lump):
            sheets += sum(min(len(TAGS), before.plain.sides.get(label, Side()).high) for label in step.labels)
        if sheets:  # priced as two equal stacks
            _, each = self.family.price(dataclasses.replace(before.plain, sheets=1 + sheets // 2), step)
            cost += each + each
        return TaggedBounds(plain, sheets), cost
