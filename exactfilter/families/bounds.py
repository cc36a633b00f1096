"""The sizes of a mixture of labelled counts, without its numbers."""

import dataclasses
import math
import zlib
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Doubles
from exactfilter.arithmetic.estimates import as_double
from exactfilter.data.samples import Label, Sample
from exactfilter.filtering.history import Keep
from exactfilter.lattices.box import count_points
from exactfilter.mixture import Slot
from exactfilter.resources import magnitude


class Side(NamedTuple):
    """The range of one label's counts, and the time since they last grew."""

    low: int = 0
    high: int = 0
    age: float = 0


class TableSize(NamedTuple):
    """The gap and the highest total of one of the dual's tables."""

    gap: sympy.Expr
    top: int


class Exponents(NamedTuple):
    """How many terms an exact value has. Its distinct exponents are found by trying them at one generic point."""

    terms: float = 1
    tried: Doubles = np.zeros(1)

    def spread(self, exponents: Collection[sympy.Expr]) -> Exponents:
        """After a product with a sum of the exponentials of these."""
        if len(self.tried) * len(exponents) > 100_000:
            return self._replace(terms=magnitude(self.terms * (1 + math.sqrt(len(exponents)))))
        sums = np.sort(np.add.outer(self.tried, list(map(_generic, exponents))).ravel())
        distinct = sums[np.append(True, np.diff(sums) > 1e-12 * sums[1:])]
        return Exponents(self.terms * len(distinct) / len(self.tried), distinct)


@dataclasses.dataclass(frozen=True)
class Bounds:
    """There are about `size` components, in a box that is cut off at the level `top`.

    The number is exact if they fill the box, as long as nothing is lumped, capped or pruned.
    """

    sides: Mapping[Label, Side] = dataclasses.field(default_factory=dict)
    top: int = 0
    size: int = 1
    exponents: Exponents = Exponents()  # noqa: RUF009 - immutable
    table: TableSize | None = None  # the dual's latest
    sheets: int = 1  # there are `size` components on each

    @property
    def bottom(self) -> int:
        """The lowest level."""
        return sum(side.low for side in self.sides.values())

    @property
    def widths(self) -> tuple[int, ...]:
        """The range of each label's counts."""
        return tuple(side.high - side.low for side in self.sides.values())

    def filled(self, sides: Mapping[Label, Side], top: int, most: float = math.inf) -> Bounds:
        """With every point of this box up to the level `top`, but no more than `most`."""
        widths = tuple(sorted(side.high - side.low for side in sides.values() if side.high > side.low))
        bottom = sum(side.low for side in sides.values())
        top = min(top, bottom + sum(widths))
        return dataclasses.replace(self, sides=sides, top=top, size=int(min(most, count_points(widths, top - bottom))))

    def observed(self, sample: Sample, repeats: Collection[Label]) -> Bounds:
        """`repeats` are the labels that a component must already have."""
        sides = dict(self.sides)
        for label, count in sample:
            low, high, _ = sides.get(label, Side())
            if label in repeats:
                low = max(low, min(high, 1))
            sides[label] = Side(low + count, high + count)
        top = self.top + sum(count for _, count in sample)
        if any(self.sides[label].low == 0 for label in repeats):
            return self.filled(sides, top, self.size)
        return dataclasses.replace(self, sides=sides, top=top)

    def lumped(self, labels: Iterable[Label]) -> Bounds:
        """With `labels` in one slot."""
        sides = dict(self.sides)
        gone = [sides.pop(label) for label in (*labels, Slot.LUMPED) if label in sides]
        sides[Slot.LUMPED] = Side(sum(side.low for side in gone), sum(side.high for side in gone))
        return self.filled(sides, self.top, self.size)

    def kept(self, step: Keep) -> Bounds:
        """After pruning."""
        columns = zip(step.labels, zip(*step.rows, strict=True), strict=True)
        sides = {label: Side(min(column), max(column)) for label, column in columns}
        return dataclasses.replace(self, sides=sides, top=max(map(sum, step.rows)), size=len(step.rows))

    def joined(self, other: Bounds) -> Bounds:
        """Of the product of two mixtures."""
        sides = dict(self.sides)
        for label, (low, high, _) in other.sides.items():
            own = sides.get(label, Side())
            sides[label] = Side(own.low + low, own.high + high)
        exponents = self.exponents._replace(terms=magnitude(self.exponents.terms * other.exponents.terms))
        both = self.filled(sides, self.top + other.top, self.size * other.size)
        return dataclasses.replace(both, exponents=exponents)


def _generic(expression: sympy.Expr) -> float:
    point = {s: sympy.Rational(zlib.crc32(s.name.encode()), 2**32) + 1 for s in expression.free_symbols}
    return as_double(abs(expression.xreplace(point)))
