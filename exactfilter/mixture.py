"""The state of the filter: a finite, unnormalized mixture of posteriors H(.|m).

A component is stored by its *coefficient*, its weight divided by the prior probability M(m) of its counts. So the
mixture is the prior times the polynomial `sum coefficient(m) x^m`: observing a sample multiplies that by a monomial,
and smoothing multiplies two such polynomials.
"""

import dataclasses
import enum
import functools
import itertools
import math
import operator
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from exactfilter.arithmetic.base import Arithmetic, Integers, Values, array
from exactfilter.data.samples import Label, Sample
from exactfilter.resources import check_deadline


class Slot(enum.Enum):
    """Columns that stand for no single label."""

    LUMPED = enum.auto()  # observations of values that no longer matter
    LUMPED_FIRSTS = enum.auto()  # the first of each such value, for priors that count distinct values
    REST = enum.auto()  # the part of an atomic base that the data never touch
    NEW = enum.auto()  # a value that has not been seen


@dataclasses.dataclass(frozen=True, eq=False)
class Mixture:
    """One row of `counts` for each component, and one column for each label."""

    labels: tuple[Label, ...]
    counts: Integers
    coefficients: Values

    @classmethod
    def prior(cls, arithmetic: Arithmetic, labels: Sequence[Label] = ()) -> "Mixture":
        return cls(tuple(labels), np.zeros((1, len(labels)), np.int32), array([arithmetic.one]))

    def __len__(self) -> int:
        return len(self.coefficients)

    @functools.cached_property
    def levels(self) -> Integers:
        levels: Integers = self.counts.sum(axis=1)
        return levels

    @functools.cached_property
    def by_level(self) -> dict[int, Integers]:
        """The rows on each level."""
        order, starts = groups(self.levels)
        return dict(zip(self.levels[order[starts]].tolist(), np.split(order, starts[1:]), strict=True))

    @functools.cached_property
    def positions(self) -> dict[Label, int]:
        return {label: position for position, label in enumerate(self.labels)}

    def columns(self, labels: Iterable[Label]) -> Integers:
        """The counts of those of `labels` that have a column."""
        return self.counts[:, [self.positions[label] for label in labels if label in self.positions]]

    def rows(self, chosen: Integers) -> "Mixture":
        return Mixture(self.labels, self.counts[chosen], self.coefficients[chosen])

    def with_coefficients(self, coefficients: Any) -> "Mixture":
        """The same rows with other coefficients, or with one value for all."""
        filled = coefficients if isinstance(coefficients, np.ndarray) else array([coefficients] * len(self))
        return Mixture(self.labels, self.counts, filled)

    def index_of(self, other: "Mixture") -> Integers:
        """Where each row of `other` stands among these rows, which include it."""
        box = Box.around(self.counts)
        keys = box.keys(self.counts)
        order = np.argsort(keys, kind="stable")
        return order[np.searchsorted(keys[order], box.keys(other.widened(self.labels).columns(self.labels)))]

    def only(self, labels: Sequence[Label], rows: Collection[tuple[int, ...]]) -> "Mixture":
        """The components whose counts of `labels` are among `rows`."""
        wanted = set(rows)
        return self.rows(np.array([tuple(row) in wanted for row in self.columns(labels).tolist()]))

    def widened(self, labels: Iterable[Label]) -> "Mixture":
        """With a column of zeros for each label that has none."""
        new = tuple(label for label in labels if label not in self.positions)
        counts = np.hstack([self.counts, np.zeros((len(self), len(new)), np.int32)])
        return Mixture(self.labels + new, counts, self.coefficients)

    def has(self, labels: Collection[Label]) -> Integers:
        """Which rows count each of `labels` at least once."""
        return np.asarray(self.columns(labels).all(axis=1))

    def observed(self, sample: Sample, required: Collection[Label] = ()) -> "Mixture":
        """The update operator. Components that lack a `required` label are impossible, and go."""
        present = self.rows(self.has(required)) if required else self
        result = present.widened(label for label, _ in sample)
        for label, count in sample:
            result.counts[:, result.positions[label]] += count
        return result

    def replaced(self, labels: Collection[Label], columns: dict[Label, Integers], factors: Values) -> "Mixture":
        """Without `labels`, with `columns` added to, and with the coefficients scaled. Rows may repeat."""
        kept = [label for label in self.labels if label not in labels]
        result = Mixture(tuple(kept), self.columns(kept), self.coefficients * factors).widened(columns)
        for label, counts in columns.items():
            result.counts[:, result.positions[label]] += counts
        return result

    def collected(self) -> "Mixture":
        """With equal rows added up, and rows in lexicographic order."""
        if not len(self):
            return self
        order, starts = groups(Box.around(self.counts).keys(self.counts))
        return Mixture(self.labels, self.counts[order[starts]], np.add.reduceat(self.coefficients[order], starts))

    def times(self, arithmetic: Arithmetic, other: "Mixture") -> "Mixture":
        """The product of the two polynomials."""
        left = self.widened(other.labels)
        ours, theirs = left.counts, other.widened(left.labels).columns(left.labels)
        on_one_level = ours.shape[1] > 0 and np.ptp(self.levels) == np.ptp(other.levels) == 0
        free = ours.shape[1] - on_one_level  # on one level the last count follows from the others
        boxes = Box.around(ours[:, :free]), Box.around(theirs[:, :free])
        whole = Box(boxes[0].low + boxes[1].low, boxes[0].high + boxes[1].high)
        our_keys, their_keys = (
            (c[:, :free] - b.low) @ whole.strides for c, b in zip((ours, theirs), boxes, strict=True)
        )
        if whole.size * 10 > len(self) * len(other):  # too sparse to write out as one long polynomial
            order, starts = groups(np.add.outer(our_keys, their_keys).ravel())
            first, second = np.divmod(order, len(other))
            products = np.add.reduceat(self.coefficients[first] * other.coefficients[second], starts)
            return Mixture(left.labels, ours[first[starts]] + theirs[second[starts]], products)
        dense = _spread(arithmetic, our_keys, self.coefficients), _spread(arithmetic, their_keys, other.coefficients)
        products = array(arithmetic.convolve(*dense))
        keys = np.flatnonzero([not value.is_zero() for value in products])
        counts = whole.points(keys)
        if on_one_level:
            counts = np.column_stack([counts, self.levels[0] + other.levels[0] - counts.sum(axis=1)])
        return Mixture(left.labels, counts.astype(np.int32), products[keys])


def _spread(arithmetic: Arithmetic, keys: Integers, values: Values) -> list[object]:
    dense = array([arithmetic.zero] * (int(keys.max()) + 1))
    dense[keys] = values
    return list(dense)


class Box:
    """The count vectors from `low` to `high`, numbered in lexicographic order."""

    def __init__(self, low: Integers, high: Integers) -> None:
        self.low, self.high = low, high
        self.sides = high - low + 1
        *strides, self.size = itertools.accumulate(self.sides[::-1].tolist(), operator.mul, initial=1)
        self.strides = np.array(strides[::-1], dtype=np.int64 if self.size < 2**62 else object)

    @classmethod
    def around(cls, counts: Integers) -> "Box":
        return cls(counts.min(axis=0), counts.max(axis=0))

    def keys(self, counts: Integers) -> Integers:
        keys: Integers = (counts - self.low) @ self.strides
        return keys

    def points(self, keys: Integers) -> Integers:
        points: Integers = (keys[:, None] // self.strides % self.sides + self.low).astype(np.int32)
        return points

    def descend(
        self, keys: Integers, points: Integers, values: Values, more_keys: Integers, more_values: Values
    ) -> tuple[Integers, Integers, Values]:
        """One level down: each point gets the sum of its upper neighbours' values, and of any of `more_values`."""
        check_deadline()
        axes, parents = np.nonzero((points > self.low).T)
        keys = np.concatenate([keys[parents] - self.strides[axes], more_keys])
        order, starts = groups(keys)
        origins = np.concatenate([parents, np.arange(len(values), len(values) + len(more_values))])[order]
        keys, values = keys[order[starts]], np.concatenate([values, more_values])[origins]
        return keys, self.points(keys), np.add.reduceat(values, starts)


def groups(keys: Integers) -> tuple[Integers, Integers]:
    """The order that sorts `keys`, and where in it each run of equal keys starts."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    return order, np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))


def column_product(arithmetic: Arithmetic, tables: Sequence[Values], columns: Sequence[Integers], rows: int) -> Values:
    """For each row, the product of `tables[j][columns[j]]`. Short tables are multiplied out first, to save work."""
    blocks: list[tuple[Values, Integers]] = [(array([arithmetic.one]), np.zeros(rows, np.int64))]
    ranges = [(int(column.min()), int(column.max())) for column in columns] if rows else []
    for j in sorted(range(len(ranges)), key=lambda j: ranges[j][1] - ranges[j][0]):
        low, high = ranges[j]
        table, index = tables[j][low : high + 1], columns[j].astype(np.int64) - low
        if len(blocks[-1][0]) * len(table) <= max(rows // 3, len(table)):
            known, known_index = blocks.pop()
            table, index = np.multiply.outer(known, table).ravel(), known_index * len(table) + index
        blocks.append((table, index))
    product: Values = math.prod((table[index] for table, index in blocks[1:]), start=blocks[0][0][blocks[0][1]])
    return product
