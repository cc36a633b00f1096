"""An array of vectors of balls. They are padded with zeros to one width, and lie in planes at a fixed pitch."""

import numpy as np

from exactfilter.arithmetic.arrays import Array, Doubles, Integers, Links, Vectors
from exactfilter.arithmetic.words.arrays import BAD_LINKS, NO_PLANES, WordArray, as_positions, unpacked
from exactfilter.arithmetic.words.lanes import LANES
lazy from exactfilter.arithmetic.words.arithmetic import Words

_HEADROOM = 1.25  # levels grow, and a buffer should serve several


def pitch_for(width: int) -> int:
    """How far apart vectors start. Whole cache lines load faster, and are used unless that wastes much."""
    padded = width + -width % LANES
    return padded if padded <= 1.5 * width else width


def _aligned_planes(count: int, length: int) -> Doubles:
    """Empty planes of at least this length, each of which starts a cache line."""
    length += -length % LANES
    memory = np.empty(count * length + LANES)
    first = -memory.ctypes.data // memory.itemsize % LANES
    return memory[first : first + count * length].reshape(count, length)


class WordVectors(Vectors):
    """`planes` may be longer than the vectors need.

    Fresh memory costs more than the arithmetic on it. So a sweep alternates between two buffers: each level holds the
    planes of the one before as its `spare`, and the next level is written there.
    """

    def __init__(self, arithmetic: Words, planes: Doubles, length: int, width: int, spare: Doubles = NO_PLANES) -> None:
        self._arithmetic, self._length, self._width = arithmetic, length, width
        self._planes, self._spare = planes, spare

    def gathered(self, links: Links) -> WordVectors:
        length = links.sources.shape[1]
        out = _aligned_planes(len(self._live_planes()), length * pitch_for(self._width))
        self._fill(out, self._width, links, NO_PLANES, NO_PLANES)
        return WordVectors(self._arithmetic, out, length, self._width)

    def slots(self, slots: Integers) -> WordArray:
        planes = self._live_planes()
        if len(slots) != self._length:
            raise ValueError(f"{len(slots)} slots for {self._length} vectors")
        out = np.empty((len(planes), self._length))
        self._arithmetic.kernels.slots_taken(out, planes, self._width, pitch_for(self._width), as_positions(slots))
        return WordArray(self._arithmetic, out)

    def flattened(self, width: int) -> WordArray:
        if width != self._width:
            raise ValueError(f"the vectors have {self._width} slots, not {width}")
        planes, pitch = self._live_planes(), pitch_for(width)
        packed = planes[:, : self._length * pitch].reshape(len(planes), self._length, pitch)[:, :, :width]
        singles = WordVectors(self._arithmetic, packed.reshape(len(planes), -1), self._length * width, 1)
        return singles.slots(np.zeros(self._length * width, np.int64))

    def descend(self, links: Links, sources: Array, factors: Array) -> WordVectors:
        arithmetic, old = self._arithmetic, self._live_planes()
        length, width = len(sources), len(factors)
        if links.sources.shape[1] != length:
            raise ValueError(f"links to {links.sources.shape[1]} points, and sources for {length}")
        out = self._spare
        if out.shape[1] <= length * pitch_for(width):
            out = _aligned_planes(len(old), int(_HEADROOM * length * pitch_for(width)) + 1)
        self._fill(out, width, links, arithmetic.planes_of(sources), arithmetic.planes_of(factors))
        self._spare = NO_PLANES
        if not self._length * self._width:  # nothing is used up, so empty vectors can begin many sweeps
            return WordVectors(arithmetic, out, length, width)
        self._planes = NO_PLANES
        return WordVectors(arithmetic, out, length, width, spare=old)

    def _fill(self, out: Doubles, width: int, links: Links, arriving: Doubles, factors: Doubles) -> None:
        sources, weights, choices = unpacked(links, self._arithmetic)
        scratch = np.empty(2 * len(sources), np.int64)
        old = self._planes, self._length, self._width, pitch_for(self._width)
        descended = self._arithmetic.kernels.descended
        if not descended(out, width, pitch_for(width), *old, sources, weights, choices, arriving, factors, scratch):
            raise IndexError(BAD_LINKS)

    def _live_planes(self) -> Doubles:
        if self._planes is NO_PLANES:
            raise ValueError("these vectors were used up by `descend`")
        return self._planes
