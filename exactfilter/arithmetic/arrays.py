"""What a formula may ask of values, of arrays of them, and of arrays of vectors. Each arithmetic has its own."""

import abc
from collections.abc import Iterator
from typing import NamedTuple, Protocol, Self, overload

import numpy as np
import numpy.typing as npt

type Integers = npt.NDArray[np.integer]
type Mask = npt.NDArray[np.bool_]
type Doubles = npt.NDArray[np.float64]

ABSENT = 2**31 - 1  # a position past the end of every array


def runs_of(keys: Integers) -> tuple[Integers, Integers]:
    """The order that sorts `keys`, and where in it each run of equal keys starts."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    return order, np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))


class Value(Protocol):
    """One number: a ball, or an exact sum of exponentials. It mixes with `int`."""

    def __add__(self, other: Self | int, /) -> Self: ...
    def __radd__(self, other: int, /) -> Self: ...
    def __sub__(self, other: Self | int, /) -> Self: ...
    def __rsub__(self, other: int, /) -> Self: ...
    def __mul__(self, other: Self | int, /) -> Self: ...
    def __rmul__(self, other: int, /) -> Self: ...
    def __truediv__(self, other: Self | int, /) -> Self: ...
    def __rtruediv__(self, other: int, /) -> Self: ...
    def __pow__(self, exponent: int, /) -> Self: ...
    def __neg__(self) -> Self: ...
    def is_zero(self) -> bool:
        """Whether it is known to be exactly zero."""


class Scaled(NamedTuple):
    """The products `values[i] * table[positions[i]]`, not yet formed."""

    values: Array
    table: Array
    positions: Integers

    def formed(self) -> Array:
        """The products."""
        return self.values * self.table[self.positions]


class Links(NamedTuple):
    """A sparse matrix: entry i of its product with x is the sum over k of `weight(k, i) * x[sources[k, i]]`.

    A source past the end of x adds nothing. The weight is 1 without `weights`, `weights[k]` without `choices`, and
    otherwise `weights[choices[k, i]]`.
    """

    sources: Integers
    weights: Array | None = None
    choices: Integers | None = None


class Array(abc.ABC):
    """An immutable row of values. Operators work entry by entry, with an array as long, a value or an `int`."""

    __slots__ = ()
    __array_ufunc__ = None  # keeps NumPy from taking it apart

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def __iter__(self) -> Iterator[Value]: ...

    @overload
    def __getitem__(self, index: int) -> Value: ...
    @overload
    def __getitem__(self, index: slice | Integers | Mask) -> Array: ...
    @abc.abstractmethod
    def __getitem__(self, index: int | slice | Integers | Mask) -> Value | Array: ...

    @abc.abstractmethod
    def __add__(self, other: Array | Value | int) -> Array: ...

    @abc.abstractmethod
    def __mul__(self, other: Array | Value | int) -> Array: ...

    @abc.abstractmethod
    def __neg__(self) -> Array: ...

    @abc.abstractmethod
    def __rtruediv__(self, other: Value | int) -> Array: ...

    @abc.abstractmethod
    def __truediv__(self, other: Array | Value | int) -> Array: ...

    def __sub__(self, other: Array | Value | int) -> Array:
        return self + -other

    def __radd__(self, other: Value | int) -> Array:
        return self + other

    def __rsub__(self, other: Value | int) -> Array:
        return -self + other

    def __rmul__(self, other: Value | int) -> Array:
        return self * other

    @abc.abstractmethod
    def total(self) -> Value:
        """The sum of the entries."""

    @abc.abstractmethod
    def sums(self, starts: Integers) -> Array:
        """The sum of each run of entries. The runs begin at `starts`, which rise strictly from 0."""

    @abc.abstractmethod
    def running_sums(self) -> Array:
        """Entry i is the sum of the entries up to i."""

    @abc.abstractmethod
    def running_products(self) -> Array:
        """Entry i is the product of the entries up to i."""

    @abc.abstractmethod
    def gathered(self, links: Links) -> Array:
        """The product of the sparse matrix with this array."""

    def gathered_plus(self, sources: Integers, left: Array, right: Array | Scaled) -> Array:
        """`gathered` without weights, plus a product. An arithmetic may do it all in one pass over memory."""
        return self.gathered(Links(sources)) + left * (right.formed() if isinstance(right, Scaled) else right)

    @abc.abstractmethod
    def plus_at(self, positions: Integers, values: Array) -> Array:
        """With `values` added at distinct `positions`."""

    @abc.abstractmethod
    def nonzero(self) -> Mask:
        """Which entries are not known to be exactly zero."""

    @property
    @abc.abstractmethod
    def nbytes(self) -> int:
        """About how much memory it takes."""

    @abc.abstractmethod
    def log2(self) -> Doubles:
        """For balls: the binary logarithm of each one's largest modulus, rounded. It serves to plan, sort and draw."""

    @abc.abstractmethod
    def accuracy(self) -> int:
        """For balls: the least relative accuracy among them, in bits. An exact ball, zero included, has no limit."""

    @abc.abstractmethod
    def dyadics(self, bits: int) -> Iterator[tuple[int, int]]:
        """For balls: each midpoint as (mantissa, exponent), to at least `bits` bits. An exact 0 or 1 has exponent 0."""


class Vectors(abc.ABC):
    """An array whose entries are vectors of values. A slot past the end of a vector is zero."""

    @abc.abstractmethod
    def gathered(self, links: Links) -> Vectors:
        """The product of the sparse matrix with this array, slot by slot."""

    @abc.abstractmethod
    def slots(self, slots: Integers) -> Array:
        """One slot of each vector."""

    @abc.abstractmethod
    def flattened(self, width: int) -> Array:
        """The vectors end to end. `width` is the length of the longest, as they were made."""

    @abc.abstractmethod
    def descend(self, links: Links, sources: Array, factors: Array) -> Vectors:
        """One level of a sweep: vector i is `gathered(links)[i] + sources[i] * factors`, as long as `factors`.

        That is at most one slot shorter than these vectors, which are used up.
        """
