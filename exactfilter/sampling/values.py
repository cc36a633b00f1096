"""What draws start from, and labels for the values that they bring."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from exactfilter.arithmetic.arrays import Integers
from exactfilter.data.samples import Label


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


def new_values(taken: Iterable[Label]) -> Iterator[NewValue]:
    """Labels that are not taken, even if earlier draws have become data."""
    last = max((label.number for label in taken if isinstance(label, NewValue)), default=0)
    return map(NewValue, itertools.count(last + 1))
