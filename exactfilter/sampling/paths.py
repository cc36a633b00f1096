"""Whole paths of the signal: what a sampler is asked for, and what users get."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Doubles, Integers
from exactfilter.data.calendar import Calendar
from exactfilter.data.samples import Label
from exactfilter.display.tables import Cell, DataFrame, Table, headings
from exactfilter.errors import ExactFilterError, shown
from exactfilter.filtering.history import History, Wait
from exactfilter.resources import Cost
from exactfilter.sampling.measures import Measure
from exactfilter.sampling.randomness import require_room
from exactfilter.sampling.values import new_values

WAY_OUT = "Draw fewer paths, pool types or use fewer times"


@dataclasses.dataclass(frozen=True)
class Request:
    """So many `draws` of the signal after each of `positions` steps of a history."""

    rng: np.random.Generator
    history: History
    positions: Sequence[int]
    labels: tuple[Label, ...]  # the data's values and the base's atoms
    draws: int
    new_values: int

    def backwards(self) -> Request:
        """The same times, in the history that runs from the last to the first."""
        start, *steps = self.history.steps
        positions = [len(steps) - position for position in self.positions]
        return dataclasses.replace(self, history=History.of([start, *steps[::-1]]), positions=positions)

    def stop_of_each_step(self, still: bool) -> list[int]:
        """How many gaps have passed in which the signal can move."""
        moves = (isinstance(step, Wait) and step.gap != 0 and not still for step in self.history.steps)
        return list(itertools.accumulate(map(int, moves)))

    def stops(self, still: bool) -> list[int]:
        """The stop of each position."""
        return list(map(self.stop_of_each_step(still).__getitem__, self.positions))

    def require_room(self, masses: float) -> None:
        """Refuse paths of so many masses each, unless they are within the limits."""
        Cost(2e-7 * masses * self.draws, 32 * masses * self.draws).require("Drawing these paths", WAY_OUT)


class Snapshot(NamedTuple):
    """The signal at one time, with a row for each draw."""

    masses: Doubles  # of the labels, of some new values, and of the rest
    numbers: Integers  # those of the new values, which they keep along a path


class Paths:
    """Independent draws of the signal at `times`, in doubles.

    `masses[label]` has a row for each draw and a column for each time, and so has `new`, the total mass of the values
    that are neither atoms nor in the data. `paths[k]` is draw k, as a `Measure` for each time. There an `ef.NewValue`
    is the same value at every time.
    """

    def __init__(
        self, times: Sequence[sympy.Expr], calendar: Calendar, labels: tuple[Label, ...], snapshots: Sequence[Snapshot]
    ) -> None:
        self.times, self.labels, self._calendar, self._snapshots = tuple(times), labels, calendar, snapshots
        known = np.stack([masses[:, : len(labels)].T for masses, _ in snapshots], axis=2)
        self.masses: dict[Label, Doubles] = dict(zip(labels, known, strict=True))
        self.new: Doubles = np.column_stack([masses[:, len(labels) :].sum(axis=1) for masses, _ in snapshots])

    def __len__(self) -> int:
        return len(self.new)

    def __iter__(self) -> Iterator[list[Measure]]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, draw: int) -> list[Measure]:
        """New values are numbered in the order in which they first appear. Those without mass are left out."""
        if not isinstance(draw, int | np.integer):
            raise ExactFilterError(f"paths[k] takes the number of a draw, not {shown(draw)}; a type is in paths.masses")
        names, known = collections.defaultdict[int, Label](new_values(self.labels).__next__), len(self.labels)
        measures = []
        for snapshot in self._snapshots:
            *masses, unassigned = snapshot.masses[draw].tolist()
            pairs = zip(snapshot.numbers[draw].tolist(), masses[known:], strict=True)
            new = {names[number]: mass for number, mass in pairs if mass}
            measures.append(Measure(dict(zip(self.labels, masses, strict=False)) | new, unassigned))
        return measures

    def table(self, each_new_value: bool = False) -> Table:
        """A row for each draw, time and type. New values are one type, `new`, unless they are asked for one by one."""
        width = max(masses.shape[1] for masses, _ in self._snapshots) if each_new_value else len(self.labels) + 1
        require_room(5 * self.new.size * width, "Draw fewer paths, or read `masses`")
        times, known = list(map(self._calendar.written, self.times)), headings(self.labels, [])
        name_of = functools.cache(lambda word: headings([word], known)[0])
        names = dict(zip(self.labels, known, strict=True))
        rows: list[list[Cell]] = []
        for draw, path in enumerate(self):
            for time, (masses, unassigned), new in zip(times, path, self.new[draw].tolist(), strict=True):
                listed = itertools.islice(masses.items(), None if each_new_value else len(known))
                rows += ([draw + 1, time, names.get(label) or name_of(label), mass] for label, mass in listed)
                if self._has_new:
                    rest: list[Cell] = [name_of("unassigned"), unassigned] if each_new_value else [name_of("new"), new]
                    rows.append([draw + 1, time, *rest])
        return Table(["draw", "time", "type", "mass"], rows)

    @functools.cached_property
    def _has_new(self) -> bool:
        return bool(self.new.any())

    def to_dataframe(self, each_new_value: bool = False) -> DataFrame:
        """`table` as a pandas DataFrame."""
        return self.table(each_new_value).dataframe()

    def __repr__(self) -> str:
        return f"<Paths: {len(self)} draws, {len(self.times)} times, {len(self.labels)} labels>"
