"""Arrays that hold each value as a Python object. They serve the exact arithmetic and Arb."""

import abc
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, Self, cast, overload

import numpy as np
import numpy.typing as npt
from flint import arb

from exactfilter.arithmetic.arrays import Array, Doubles, Integers, Links, Mask, Value, Vectors
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.precision import accuracy, dyadic, log2

type Objects = npt.NDArray[np.object_]


class Vector(Protocol):
    """The part of `arb_poly` that a sweep uses."""

    def __add__(self, other: Self, /) -> Self: ...
    def __mul__(self, scale: Value, /) -> Self: ...
    def __getitem__(self, slot: int, /) -> Value: ...
    def __setitem__(self, slot: int, value: Value, /) -> None: ...


class ListVector:
    """A `Vector` of any values."""

    def __init__(self, values: Iterable[Value], zero: Value) -> None:
        self.values, self.zero = list(values), zero

    def __add__(self, other: ListVector) -> ListVector:
        pairs = itertools.zip_longest(self.values, other.values, fillvalue=self.zero)
        return ListVector(itertools.starmap(operator.add, pairs), self.zero)

    def __mul__(self, scale: Value) -> ListVector:
        return ListVector([] if scale.is_zero() else (value * scale for value in self.values), self.zero)

    def __getitem__(self, slot: int) -> Value:
        return self.values[slot] if slot < len(self.values) else self.zero

    def __setitem__(self, slot: int, value: Value) -> None:
        if slot < len(self.values):
            self.values[slot] = value


class ObjectArithmetic(Arithmetic):
    """An arithmetic whose arrays are `ObjectArray`s."""

    def array(self, values: Iterable[Value]) -> ObjectArray:
        return ObjectArray(self, _objects(values))

    def integers(self, values: Integers) -> ObjectArray:
        return self.array(map(self.number, values.tolist()))

    def concatenate(self, parts: Sequence[Array]) -> ObjectArray:
        return ObjectArray(self, np.concatenate([_entries(part) for part in parts]))

    def powers(self, base: Value, largest: int) -> ObjectArray:
        """In one pass, since most tables of powers are short."""
        return self.array(itertools.accumulate(itertools.repeat(base, largest), operator.mul, initial=self.one))

    def vectors(self, rows: Iterable[Array]) -> Vectors:
        return ObjectVectors(self, _objects(map(self.vector, rows)))

    def vector(self, values: Iterable[Value]) -> Vector:
        """The quickest kind of vector for these values."""
        return ListVector(values, self.zero)

    @abc.abstractmethod
    def bytes_of(self, value: Value) -> int:
        """About how much memory a value takes."""


class ObjectArray(Array):
    """A NumPy array of Python objects."""

    __slots__ = ("_arithmetic", "entries")

    def __init__(self, arithmetic: ObjectArithmetic, entries: Objects) -> None:
        self._arithmetic, self.entries = arithmetic, entries

    def _like(self, entries: object) -> ObjectArray:
        return ObjectArray(self._arithmetic, cast(Objects, entries))

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Value]:
        return iter(cast(list[Value], self.entries.tolist()))

    @overload
    def __getitem__(self, index: int) -> Value: ...
    @overload
    def __getitem__(self, index: slice | Integers | Mask) -> ObjectArray: ...
    def __getitem__(self, index: int | slice | Integers | Mask) -> Value | ObjectArray:
        found = self.entries[index]
        return self._like(found) if isinstance(index, slice | np.ndarray) else cast(Value, found)

    def __add__(self, other: Array | Value | int) -> ObjectArray:
        return self._like(self.entries + _entries(other))

    def __sub__(self, other: Array | Value | int) -> ObjectArray:
        return self._like(self.entries - _entries(other))

    def __mul__(self, other: Array | Value | int) -> ObjectArray:
        return self._like(self.entries * _entries(other))

    def __truediv__(self, other: Array | Value | int) -> ObjectArray:
        return self._like(self.entries / _entries(other))

    def __rtruediv__(self, other: Value | int) -> ObjectArray:
        return self._like(_entries(other) / self.entries)

    def __neg__(self) -> ObjectArray:
        return self._like(-self.entries)

    def map(self, function: Callable[[arb], arb]) -> ObjectArray:
        """For balls: a function such as `arb.exp` of each."""
        return self._arithmetic.array(map(function, self.entries.tolist()))

    def power(self, exponent: arb | int) -> ObjectArray:
        """For balls: a power of each."""
        return self if exponent == 1 else self._like(self.entries ** _entries(exponent))

    def total(self) -> Value:
        return self._arithmetic.total(self)

    def sums(self, starts: Integers) -> ObjectArray:
        return self._like(np.add.reduceat(self.entries, starts))

    def running_sums(self) -> ObjectArray:
        return self._like(np.add.accumulate(self.entries))

    def running_products(self) -> ObjectArray:
        return self._like(np.multiply.accumulate(self.entries))

    def gathered(self, links: Links) -> ObjectArray:
        return self._like(_gathered(self.entries, links, self._arithmetic.zero))

    def plus_at(self, positions: Integers, values: Array) -> ObjectArray:
        entries = self.entries.copy()
        entries[positions] += _entries(values)
        return self._like(entries)

    def nonzero(self) -> Mask:
        return ~np.fromiter(map(operator.methodcaller("is_zero"), self), bool, len(self))

    @property
    def nbytes(self) -> int:
        return len(self) and len(self) * self._arithmetic.bytes_of(self[-1])

    def log2(self) -> Doubles:
        bounds = list(map(arb.abs_upper, self.entries.tolist()))
        with np.errstate(divide="ignore"):
            logs: Doubles = np.log2(np.fromiter(map(float, bounds), float, len(bounds)))
        for index in np.flatnonzero(~(abs(logs) < 1000)).tolist():  # outside the range of doubles
            logs[index] = log2(bounds[index]) if bounds[index].is_finite() else math.inf
        return logs

    def accuracy(self) -> int:
        return accuracy(self.entries.tolist())

    def dyadics(self, bits: int) -> Iterator[tuple[int, int]]:
        return map(dyadic, self.entries.tolist())


class ObjectVectors(Vectors):
    """A NumPy array of `Vector`s."""

    def __init__(self, arithmetic: ObjectArithmetic, entries: Objects) -> None:
        self._arithmetic, self._entries = arithmetic, entries

    def gathered(self, links: Links) -> Vectors:
        return ObjectVectors(self._arithmetic, _gathered(self._entries, links, self._arithmetic.vector([])))

    def slots(self, slots: Integers) -> Array:
        return self._arithmetic.array(map(operator.getitem, self._entries.tolist(), slots.tolist(), strict=True))

    def flattened(self, width: int) -> Array:
        return self._arithmetic.array(vector[slot] for vector in self._entries.tolist() for slot in range(width))

    def descend(self, links: Links, sources: Array, factors: Array) -> Vectors:
        arithmetic, width = self._arithmetic, len(factors)
        nothing = arithmetic.vector([])
        for vector in self._entries.tolist():
            vector[width] = arithmetic.zero  # shortens it in place, which is cheaper than a copy
        parents = (self._entries if links.weights is None else _gathered(self._entries, links, nothing)).tolist()
        places = links.sources.T if links.weights is None else np.arange(len(sources))[:, None]
        # One point at a time, so that its partial sums stay in the cache.
        row, count = arithmetic.vector(factors), len(parents)
        sums = []
        for source, own in zip(sources, places.tolist(), strict=True):
            total = None if source.is_zero() else row * source
            for parent in own:
                if parent < count:
                    total = parents[parent] if total is None else total + parents[parent]
            sums.append(nothing if total is None else total)
        return ObjectVectors(arithmetic, _objects(sums))


def _objects(values: Iterable[object]) -> Objects:
    """An object array, whatever the items look like to NumPy."""
    return np.fromiter(values, dtype=object)


def _entries(operand: Array | Value | int) -> Objects:
    """The entries of an array, or one value in a form that NumPy will repeat."""
    return operand.entries if isinstance(operand, ObjectArray) else _objects([operand])


def _gathered(entries: Objects, links: Links, zero: object) -> Objects:
    """The product of `links` with `entries`. A sum begins with its first term, not with `zero`."""
    sums = _objects([zero]).repeat(links.sources.shape[1])
    begun = np.zeros(len(sums), bool)
    for k, sources in enumerate(links.sources):
        (present,) = (sources < len(entries)).nonzero()
        terms = entries[sources[present]]
        if links.weights is not None:
            terms *= _entries(links.weights)[[k] if links.choices is None else links.choices[k][present]]
        sums[present] = np.add(terms, sums[present], out=terms, where=begun[present])
        begun[present] = True
    return sums
