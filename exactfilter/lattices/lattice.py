"""L(m): the count vectors below m."""

import math
from collections.abc import Iterator

import gmpy2
import sympy

from exactfilter.arithmetic import parameters

type Counts = tuple[int, ...]


class Lattice:
    """L(m) = {n : 0 <= n <= m}. Nothing is listed until it is iterated.

    >>> lattice = Lattice([2, 1])
    >>> lattice.size, list(lattice.level(2))
    (6, [((1, 1), 2/3), ((2, 0), 1/3)])
    """

    def __init__(self, top: parameters.Parameter) -> None:
        self.top = parameters.count_vector(top, "the top of the lattice")

    @property
    def size(self) -> int:
        """The number of points, which may be too large for `len()`."""
        return math.prod(count + 1 for count in self.top)

    def __iter__(self) -> Iterator[Counts]:
        return (*self._points(level) for level in range(sum(self.top) + 1))

    def __contains__(self, point: parameters.Parameter) -> bool:
        counts = parameters.count_vector(point, "the point")
        return len(counts) == len(self.top) and all(n <= m for n, m in zip(counts, self.top, strict=True))

    def __repr__(self) -> str:
        return f"Lattice({list(self.top)})"

    def level(self, total: int) -> Iterator[tuple[Counts, sympy.Rational]]:
        """The points with this total, each with its hypergeometric weight."""
        return ((point, self.weight(point)) for point in self._points(parameters.count(total, "the level")))

    def weight(self, point: parameters.Parameter) -> sympy.Rational:
        """The probability that a uniform subset of `top` with the total of `point` is `point`."""
        if point not in self:
            return sympy.S.Zero
        counts = parameters.count_vector(point, "the point")
        subsets = math.prod(map(gmpy2.comb, self.top, counts, strict=True))
        ways = gmpy2.mpq(subsets, gmpy2.comb(sum(self.top), sum(counts)))
        return sympy.Rational.from_coprime_ints(int(ways.numerator), int(ways.denominator))

    def _points(self, total: int) -> Iterator[Counts]:
        """In lexicographic order, without recursion: there may be thousands of types."""
        top = self.top
        point, start, left = [0] * len(top), 0, total
        while total <= sum(top):
            for j in reversed(range(start, len(top))):  # push what is left as far right as it goes
                point[j] = min(top[j], left)
                left -= point[j]
            yield tuple(point)
            for j in reversed(range(len(top))):
                if left and point[j] < top[j]:
                    point[j] += 1
                    start, left = j + 1, left - 1
                    break
                left += point[j]
            else:
                return
