"""From the probability of ordered samples to that of their counts."""

import collections
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.data.samples import Data, Label
from exactfilter.errors import ExactFilterError, shown


class Orderings(NamedTuple):
    """How many equally likely outcomes give the same counts: the factorials of `above`, over those of `below`."""

    above: tuple[int, ...] = ()
    below: tuple[int, ...] = ()

    @classmethod
    def of(cls, data: Data, is_named: Callable[[Label], bool]) -> Orderings:
        """The multinomial coefficients. Values without a name of their own count once for all their renamings."""
        samples = list(data.values())
        counts = (count for sample in samples for count in sample.values())
        return cls(tuple(sum(sample.values()) for sample in samples), (*counts, *alike(samples, is_named)))

    def times(self, arithmetic: Arithmetic, likelihood: Value) -> Value:
        """`likelihood` times this number."""
        powers = collections.Counter(self.above)
        powers.subtract(self.below)
        factors = (arithmetic.rising_factorial(arithmetic.one, n) ** k for n, k in powers.items() if k and n > 1)
        return math.prod(factors, start=likelihood)


def alike(samples: Iterable[dict[Label, int]], is_named: Callable[[Label], bool]) -> tuple[int, ...]:
    """The sizes of the groups of unnamed values that have the same count in every sample.

    >>> alike([{"a": 1, "b": 1, "c": 1}, {"c": 2}], lambda label: False)
    (2, 1)
    """
    sightings = collections.defaultdict(list)
    for index, sample in enumerate(samples):
        for label, count in sample.items():
            if count and not is_named(label):
                sightings[label].append((index, count))
    return tuple(collections.Counter(map(tuple, sightings.values())).values())


def is_ordered(ordered: object) -> bool:
    """The option as a user gave it. Text such as "False" would otherwise count as true."""
    if ordered not in (True, False):
        raise ExactFilterError(f"ordered must be True or False, not {shown(ordered)}")
    return bool(ordered)
