"""An array of balls as planes of doubles: a row for each word, one for the radii and one for the exponents."""

import math
from collections.abc import Callable, Iterator
from typing import overload

import numpy as np
import numpy.typing as npt

from exactfilter.arithmetic.arrays import ABSENT, Array, Doubles, Integers, Links, Mask, Scaled, Value
from exactfilter.arithmetic.precision import MAX_BITS
from exactfilter.arithmetic.words.conversion import to_dyadics
from exactfilter.arithmetic.words.formulas import ROUND_UP
lazy from exactfilter.arithmetic.words.arithmetic import Words

type Indices = npt.NDArray[np.int32]
type Operation = Callable[[Doubles, Doubles, Doubles], None]

NO_PLANES: Doubles = np.empty((0, 0))
BAD_LINKS = "a link has a negative source, or chooses a weight that does not exist"

_NO_CHOICES: Indices = np.empty((0, 0), np.int32)
_ONE_RUN = np.zeros(1, np.int64)
_NO_ACCURACY = 1 - 2**63  # as in Arb


class WordArray(Array):
    """Each row of `planes` is contiguous, as the kernels assume, and each ball is normalized."""

    __slots__ = ("arithmetic", "planes")

    def __init__(self, arithmetic: Words, planes: Doubles) -> None:
        self.arithmetic, self.planes = arithmetic, planes

    def __len__(self) -> int:
        return int(self.planes.shape[1])

    def __iter__(self) -> Iterator[Value]:
        return iter(self.arithmetic.values_of(self.planes))

    @overload
    def __getitem__(self, index: int) -> Value: ...
    @overload
    def __getitem__(self, index: slice | Integers | Mask) -> WordArray: ...
    def __getitem__(self, index: int | slice | Integers | Mask) -> Value | WordArray:
        if isinstance(index, slice):
            part = self.planes[:, index]
            return WordArray(self.arithmetic, part if index.step is None else part.copy())
        if not isinstance(index, np.ndarray):
            return self.arithmetic.value_of(self.planes[:, index])
        if index.dtype.kind == "b":
            if len(index) != len(self):
                raise IndexError(f"a mask of length {len(index)} for an array of length {len(self)}")
            index = index.nonzero()[0]
        out = np.empty((len(self.planes), len(index)))
        if not self.arithmetic.kernels.taken(out, self.planes, as_positions(index)):
            raise IndexError(f"a position is outside an array of length {len(self)}")
        return WordArray(self.arithmetic, out)

    def __add__(self, other: Array | Value | int) -> WordArray:
        return self._combined(self.arithmetic.kernels.added, other)

    def __mul__(self, other: Array | Value | int) -> WordArray:
        return self._combined(self.arithmetic.kernels.multiplied, other)

    def __neg__(self) -> WordArray:
        planes = self.planes.copy()
        words = planes[:-2]
        np.negative(words, words)
        return WordArray(self.arithmetic, planes)

    def __truediv__(self, other: Array | Value | int) -> WordArray:
        return self * WordArray(self.arithmetic, self.arithmetic.planes_of(other))._inverse()

    def __rtruediv__(self, other: Value | int) -> WordArray:
        return self._inverse() if isinstance(other, int) and other == 1 else self._inverse() * other

    def _combined(self, operation: Operation, other: Array | Value | int) -> WordArray:
        left, right = self.planes, self.arithmetic.planes_of(other)
        shape, other_length = left.shape, right.shape[1]
        if other_length != shape[1] and other_length != 1:
            if shape[1] != 1:
                raise ValueError(f"arrays of lengths {shape[1]} and {other_length} do not match")
            left, right, shape = right, left, right.shape
        out = np.empty(shape)
        operation(out, left, right)
        return WordArray(self.arithmetic, out)

    def _inverse(self) -> WordArray:
        out = np.empty(self.planes.shape)
        self.arithmetic.kernels.inverted(out, self.planes)
        return WordArray(self.arithmetic, out)

    def total(self) -> Value:
        return self.sums(_ONE_RUN)[0]

    def sums(self, starts: Integers) -> WordArray:
        out = np.empty((len(self.planes), len(starts)))
        if not self.arithmetic.kernels.summed(out, self.planes, as_positions(starts)):
            raise IndexError(f"the starts of runs must rise, within an array of length {len(self)}")
        return WordArray(self.arithmetic, out)

    def running_sums(self) -> WordArray:
        return self._running(self.arithmetic.kernels.added)

    def running_products(self) -> WordArray:
        return self._running(self.arithmetic.kernels.multiplied)

    def _running(self, operation: Operation) -> WordArray:
        """Each round doubles the number of entries that each has taken in."""
        planes, span, length = self.planes.copy(), 1, len(self)
        while span < length:
            later = planes[:, span:]
            operation(later, later, planes[:, :-span])
            span *= 2
        return WordArray(self.arithmetic, planes)

    def gathered(self, links: Links) -> WordArray:
        sources, weights, choices = unpacked(links, self.arithmetic)
        out = np.empty((len(self.planes), sources.shape[1]))
        if not self.arithmetic.kernels.gathered(out, self.planes, sources, weights, choices):
            raise IndexError(BAD_LINKS)
        return WordArray(self.arithmetic, out)

    def gathered_plus(self, sources: Integers, left: Array, right: Array | Scaled) -> WordArray:
        planes_of, length = self.arithmetic.planes_of, sources.shape[1]
        table, picks = NO_PLANES, _NO_CHOICES
        if isinstance(right, Scaled):
            table, picks = planes_of(right.table), _as_indices(right.positions[None])
            right = right.values
        if not length == len(left) == len(right) or (len(picks) and picks.shape[1] != length):
            raise ValueError(f"a product does not match links to {length} points")
        out = np.empty((len(self.planes), length))
        factors = planes_of(left), planes_of(right), table, picks
        if not self.arithmetic.kernels.gathered_plus(out, self.planes, _as_indices(sources), *factors):
            raise IndexError(BAD_LINKS)
        return WordArray(self.arithmetic, out)

    def plus_at(self, positions: Integers, values: Array) -> WordArray:
        planes = self.planes.copy()
        planes[:, positions] = (self[positions] + values).planes
        return WordArray(self.arithmetic, planes)

    def nonzero(self) -> Mask:
        exponents: Doubles = self.planes[-1]
        return exponents > -math.inf

    @property
    def nbytes(self) -> int:
        return self.planes.nbytes

    def log2(self) -> Doubles:
        with np.errstate(all="ignore"):
            logs = np.log2(abs(self.planes[:-2].sum(axis=0)) + self.planes[-2]) + self.planes[-1]
        return np.where(np.isnan(logs), math.inf, logs)

    def accuracy(self) -> int:
        words, radii = self.planes[:-2], self.planes[-2]
        with np.errstate(all="ignore"):
            least_moduli = abs(words.sum(axis=0)) - abs(words).sum(axis=0) * (ROUND_UP - 1)
            worst = float(np.max(radii / np.maximum(least_moduli, 0), where=radii != 0, initial=0))
        if not math.isfinite(worst):
            return _NO_ACCURACY
        return -math.frexp(worst)[1] if worst else MAX_BITS

    def dyadics(self, bits: int) -> Iterator[tuple[int, int]]:
        return to_dyadics(self.planes, bits)


def as_positions(integers: Integers | Mask) -> npt.NDArray[np.int64]:
    """Any integers as those that the kernels take for positions."""
    return integers.astype(np.int64, casting="same_kind", copy=False)


def unpacked(links: Links, arithmetic: Words) -> tuple[Indices, Doubles, Indices]:
    """The sources, weights and choices as the kernels take them."""
    sources, weights, choices = links
    if weights is None:
        return _as_indices(sources), NO_PLANES, _NO_CHOICES
    if choices is None:
        return _as_indices(sources), arithmetic.planes_of(weights), _NO_CHOICES
    if choices.shape != sources.shape:
        raise ValueError(f"choices of shape {choices.shape} for sources of shape {sources.shape}")
    return _as_indices(sources), arithmetic.planes_of(weights), _as_indices(choices)


def _as_indices(integers: Integers) -> Indices:
    """In 32 bits, with contiguous rows. An index that does not fit stays out of range."""
    if integers.dtype != np.int32 and integers.itemsize >= 4:
        integers = np.minimum(integers, ABSENT)
        if integers.dtype.kind == "i":
            np.maximum(integers, -1, out=integers)
    indices = integers.astype(np.int32, casting="same_kind", copy=False)
    return indices if indices.strides[1] == 4 else indices.copy()
