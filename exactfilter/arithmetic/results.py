"""Many proven values, as users get them."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import overload

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Array, Integers

_BATCH = 16_384


class Results(Sequence[sympy.Expr]):
    """Values that are already proven, and become SymPy objects when they are read. They pickle as a list."""

    def __init__(self, values: Array, written: Callable[[Array], Iterable[sympy.Expr]]) -> None:
        self.values, self._written = values, written

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[sympy.Expr]:
        batches = (self.values[first : first + _BATCH] for first in range(0, len(self), _BATCH))
        return itertools.chain.from_iterable(map(self._written, batches))

    @overload
    def __getitem__(self, index: int) -> sympy.Expr: ...
    @overload
    def __getitem__(self, index: slice | Integers) -> Results: ...
    def __getitem__(self, index: int | slice | Integers) -> sympy.Expr | Results:
        if isinstance(index, slice | np.ndarray):
            return Results(self.values[index], self._written)
        position = range(len(self))[index]
        (result,) = self._written(self.values[position : position + 1])
        return result

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __reduce__(self) -> tuple[object, ...]:
        return list, (list(self),)

    def __repr__(self) -> str:
        more = ", ..." if len(self) > 20 else ""
        return f"[{', '.join(map(str, self[:20]))}{more}]"
