"""The components that draws start from, and labels for the values that they bring."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from exactfilter.arithmetic.arrays import Array, Doubles, Integers, Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.data.samples import Label
from exactfilter.errors import ExactFilterError
from exactfilter.sampling.randomness import pick_logs, require_room


@dataclasses.dataclass(frozen=True, slots=True)
class NewValue:
    """A value of the non-atomic base that the data do not hold. Its number has a meaning within one draw only."""

    number: int

    def __repr__(self) -> str:
        return f"<new {self.number}>"


class Seen(NamedTuple):
    """For each draw, a row with the counts of `labels` in the component that it comes from."""

    labels: tuple[Label, ...]
    counts: Integers

    @classmethod
    def single(cls, counts: Mapping[Label, int]) -> Seen:
        """One draw."""
        return cls(tuple(counts), np.array([list(counts.values())], np.int64))

    def including(self, more: Iterable[Label]) -> Seen:
        """With a column of zeros for each label that is missing."""
        labels = tuple(dict.fromkeys([*self.labels, *more]))
        return Seen(labels, np.pad(self.counts, [(0, 0), (0, len(labels) - len(self.labels))]))


def logs_of(weights: Array) -> Doubles:
    """The natural logarithms of balls, as doubles."""
    return math.log(2) * weights.log2()


def accurately[T](calculator: Calculator, work: Callable[[Arithmetic], tuple[Sequence[Value], T]]) -> T:
    """What `work` finds beside some totals of weights, once those have 53 bits.

    Every step is linear and positive, so their relative error bounds the error in the law that is drawn from.
    """
    found: list[T] = []

    def totals(arithmetic: Arithmetic) -> Sequence[Value]:
        if not arithmetic.balls:  # they are positive, so there is no exact zero to look for
            raise ExactFilterError("draws are made in doubles")
        values, result = work(arithmetic)
        found[:] = [result]
        return values

    calculator.balls(totals, 53)
    return found[0]


def components(
    rng: np.random.Generator,
    calculator: Calculator,
    mixture: Callable[[Arithmetic], tuple[Integers, Array]],
    draws: int,
) -> Integers:
    """Rows of counts, drawn by their weights once the errors in those add up to less than a double's rounding."""
    require_room(draws)

    def normalized(arithmetic: Arithmetic) -> tuple[list[Value], tuple[Integers, Array]]:
        counts, weights = mixture(arithmetic)
        shares = arithmetic.normalized(weights)
        return [shares.total()], (counts, shares)

    counts, shares = accurately(calculator, normalized)
    require_room(draws * counts.shape[1] / 10)
    return counts[pick_logs(rng, logs_of(shares), draws)]


def new_values(taken: Iterable[Label]) -> Iterator[NewValue]:
    """Labels that are not taken, even if earlier draws have become data."""
    last = max((label.number for label in taken if isinstance(label, NewValue)), default=0)
    return map(NewValue, itertools.count(last + 1))
