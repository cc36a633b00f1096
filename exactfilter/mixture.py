"""Count vectors with a value each: the weights of a mixture, or the coefficients of a polynomial."""

import dataclasses
import enum
import functools
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from exactfilter.arithmetic.arrays import Array, Integers, Mask, runs_of
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.data.samples import Label, Sample
from exactfilter.lattices.box import strides_of


class Slot(enum.Enum):
    """Columns that stand for no single label."""

    LUMPED = enum.auto()  # observations of values that no longer matter
    LUMPED_FIRSTS = enum.auto()  # the first of each such value, for priors that count distinct values
    REST = enum.auto()  # the part of an atomic base that the data never touch
    MARK = enum.auto()  # one marked individual of a lumped value
    SECOND_MARK = enum.auto()
    NEW = enum.auto()  # a value that has not been seen


@dataclasses.dataclass(frozen=True, eq=False)
class Mixture:
    """Component i has the value `values[i]`, and counts `labels[j]` as often as `columns[j, i]` says.

    Several independent mixtures can go through a step together: `sheets[i]` then numbers the one that i belongs to.
    """

    labels: tuple[Label, ...]
    columns: Integers
    values: Array
    sheets: Integers | None = None

    @classmethod
    def single(cls, arithmetic: Arithmetic, counts: Iterable[tuple[Label, int]] = ()) -> Mixture:
        """One component, of value 1."""
        pairs = dict(counts)
        return cls(tuple(pairs), np.array([*pairs.values()], np.int32)[:, None], arithmetic.array([arithmetic.one]))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def nbytes(self) -> int:
        """About how much memory it takes."""
        return self.columns.nbytes + self.values.nbytes

    @functools.cached_property
    def levels(self) -> Integers:
        """Each component's total count."""
        levels: Integers = self.columns.sum(axis=0)
        return levels

    @functools.cached_property
    def positions(self) -> dict[Label, int]:
        """The column of each label."""
        return {label: position for position, label in enumerate(self.labels)}

    def columns_of(self, labels: Iterable[Label]) -> Integers:
        """The columns of those of `labels` that have one."""
        return self.columns[[self.positions[label] for label in labels if label in self.positions]]

    def rows(self, chosen: Integers | Mask) -> Mixture:
        """Some of the components."""
        indices = np.flatnonzero(chosen) if chosen.dtype == bool else np.asarray(chosen, np.intp)
        sheets = None if self.sheets is None else self.sheets[indices]
        return Mixture(self.labels, self.columns.take(indices, axis=1), self.values[indices], sheets)

    def with_values(self, values: Array) -> Mixture:
        """The same components with other values."""
        return Mixture(self.labels, self.columns, values, self.sheets)

    def having(self, labels: Collection[Label]) -> Mixture:
        """The components that count each of `labels` at least once, as far as those have a column."""
        columns = self.columns_of(labels)
        return self if columns.all() else self.rows(np.all(columns, axis=0))

    def only(self, labels: Sequence[Label], rows: Collection[tuple[int, ...]]) -> Mixture:
        """The components whose counts of `labels` are among `rows`."""
        wanted = set(rows)
        return self.rows(np.array([tuple(row) in wanted for row in self.columns_of(labels).T.tolist()], bool))

    def added(self, counts: Mapping[Label, int | Integers] | Sample) -> Mixture:
        """With these counts added to every component. A label without a column gets one."""
        more = dict(counts)
        labels = (*self.labels, *(label for label in more if label not in self.positions))
        result = Mixture(labels, np.zeros((len(labels), len(self)), np.int32), self.values, self.sheets)
        result.columns[: len(self.labels)] = self.columns
        for label, count in more.items():
            result.columns[result.positions[label]] += count
        return result

    def without(self, labels: Collection[Label]) -> Mixture:
        """Without the columns of `labels`. Rows may then repeat."""
        kept = tuple(label for label in self.labels if label not in labels)
        return Mixture(kept, self.columns_of(kept), self.values, self.sheets)

    def lumped(self, labels: Collection[Label]) -> Mixture:
        """With the counts of `labels` moved to one slot, and the values of equal rows added up."""
        return self.without(set(labels)).added({Slot.LUMPED: self.columns_of(labels).sum(axis=0)}).collected()

    def collected(self) -> Mixture:
        """With the values of equal rows added up, and rows in lexicographic order."""
        if len(self) < 2:
            return self
        columns = self.columns if self.sheets is None else np.vstack([self.sheets, self.columns])
        low, high = columns.min(axis=1), columns.max(axis=1)
        order, starts = runs_of(strides_of((high - low).tolist()) @ (columns - low[:, None]))
        return self.rows(order[starts]).with_values(self.values[order].sums(starts))

    @property
    def sheet_count(self) -> int:
        """How many independent mixtures it holds."""
        return 1 if self.sheets is None else int(self.sheets.max(initial=0)) + 1

    @property
    def sheet_numbers(self) -> Integers:
        """`sheets`, with a single mixture as sheet 0."""
        return np.zeros(len(self), np.int32) if self.sheets is None else self.sheets

    def times(self, arithmetic: Arithmetic, other: Mixture) -> Mixture:
        """The product, as polynomials with these coefficients."""
        left = self.added(dict.fromkeys(other.labels, 0))
        if not len(self) or not len(other):
            return left.rows(np.zeros(len(self), bool))
        ours = left.columns
        theirs = other.added(dict.fromkeys(left.labels, 0)).columns_of(left.labels)

        # Each component gets a key, so that the key of a product is the sum of its factors' keys.
        on_one_level = len(ours) > 0 and np.ptp(self.levels) == np.ptp(other.levels) == 0
        free = len(ours) - 1 if on_one_level else len(ours)  # on one level the last count follows from the others
        sides = np.ptp(ours[:free], axis=1) + np.ptp(theirs[:free], axis=1)
        strides = strides_of(sides.tolist())
        our_low = ours[:free].min(axis=1, keepdims=True)
        their_low = theirs[:free].min(axis=1, keepdims=True)
        our_keys = strides @ (ours[:free] - our_low)
        their_keys = strides @ (theirs[:free] - their_low)

        if 10 * (our_keys.max() + their_keys.max() + 1) > len(self) * len(other):  # too sparse for one long polynomial
            order, starts = runs_of(np.add.outer(our_keys, their_keys).ravel())
            first, second = np.divmod(order, len(other))
            products = (self.values[first] * other.values[second]).sums(starts)
            return Mixture(left.labels, ours[:, first[starts]] + theirs[:, second[starts]], products)

        products = arithmetic.convolve(_spread(arithmetic, our_keys, self), _spread(arithmetic, their_keys, other))
        keys = np.flatnonzero(products.nonzero())
        columns = keys // strides[:, None] % (sides + 1)[:, None] + our_low + their_low
        if on_one_level:
            columns = np.vstack([columns, self.levels[0] + other.levels[0] - columns.sum(axis=0)])
        return Mixture(left.labels, columns.astype(np.int32), products[keys])


def _spread(arithmetic: Arithmetic, keys: Integers, mixture: Mixture) -> Array:
    return arithmetic.scattered(int(keys.max()) + 1, keys, mixture.values)
