"""The sizes of a mixture of partitions, without its numbers."""

import collections
import dataclasses
import math

from exactfilter.families.bounds import Exponents
from exactfilter.lattices.young import Partition, count_within, partition_of
from exactfilter.resources import magnitude

_HOPELESS = 1e14  # components; past this they are not counted again


@dataclasses.dataclass(frozen=True)
class PartitionBounds:
    """About `size` partitions up to the level `top`. The group of each rank is at most its entry in `envelope`."""

    envelope: Partition = ()
    top: int = 0
    size: float = 1
    groups: int = 0  # the most in one sample
    trimmed: bool = False  # whether a cap has left only the likely ones
    exponents: Exponents = Exponents()  # noqa: RUF009 - immutable

    @classmethod
    def of(cls, partition: Partition) -> PartitionBounds:
        """Of a single partition."""
        return cls(partition, sum(partition), 1, len(partition))

    @property
    def room(self) -> float:
        """How many partitions there are within these bounds."""
        return self.size if self.size > _HOPELESS else count_within(self.envelope, self.top)

    def filled(self, top: int, longest: int) -> PartitionBounds:
        """With all that lie below, up to a level and a number of groups."""
        if self.size > _HOPELESS:
            return self
        envelope = partition_of(min(most, top // rank) for rank, most in enumerate(self.envelope[:longest], 1))
        return dataclasses.replace(self, envelope=envelope, top=top, size=count_within(envelope, top))

    def times(self, other: PartitionBounds) -> PartitionBounds:
        """The group of rank i + j + 1 in a product is at most those of ranks i + 1 and j + 1 in its factors."""
        if max(self.size, other.size) > _HOPELESS:
            return max(self, other, key=lambda bounds: bounds.size)
        envelope = [self.top + other.top] * (len(self.envelope) + len(other.envelope) + 1)
        for i, ours in _steps(self.envelope):
            for j, theirs in _steps(other.envelope):
                envelope[i + j :] = [min(most, ours + theirs) for most in envelope[i + j :]]
        both = PartitionBounds(partition_of(envelope), self.top + other.top, 1, max(self.groups, other.groups))
        exponents = self.exponents._replace(terms=magnitude(self.exponents.terms * other.exponents.terms))
        size = min(both.room, self.matchings(other))
        if self.trimmed:  # likely partitions are much alike, and so are their products
            size = min(size, self.size * max(1, 4 * len(other.envelope) * len(set(other.envelope))))
        return dataclasses.replace(both, size=size, trimmed=self.trimmed, exponents=exponents)

    def matchings(self, other: PartitionBounds) -> float:
        """About how many ways there are to give the groups of `other` partners of different sizes, over all pairs."""
        sizes = min(len(self.envelope), round(math.sqrt(self.top)))
        ways = math.prod(math.comb(sizes + alike, alike) for alike in collections.Counter(other.envelope).values())
        return magnitude(self.size * other.size * magnitude(ways))

    @property
    def selections(self) -> float:
        """In how many ways some groups of one partition can be chosen."""
        return magnitude(math.prod(alike + 1 for alike in collections.Counter(self.envelope).values()))


def _steps(envelope: Partition) -> list[tuple[int, int]]:
    """Where each size first stands, a last zero included."""
    padded = (*envelope, 0)
    return [(padded.index(size), size) for size in dict.fromkeys(padded)]
