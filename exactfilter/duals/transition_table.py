"""The transition probabilities between totals, as users get them."""

import operator
from collections.abc import ItemsView, Iterator, Mapping, Sequence, ValuesView

import sympy

type Totals = tuple[int, int]


class TransitionTable(Mapping[Totals, sympy.Expr]):
    """`table[m, n]` is the probability that a total of m has become n. It is zero for n > m."""

    def __init__(self, top: int, entries: Sequence[sympy.Expr]) -> None:
        self.top, self._entries = top, entries

    def __getitem__(self, totals: Totals) -> sympy.Expr:
        start, end = map(operator.index, totals)
        if not (0 <= start <= self.top and 0 <= end <= self.top):
            raise KeyError(totals)
        return self._entries[start * (start + 1) // 2 + end] if end <= start else sympy.S.Zero

    def __iter__(self) -> Iterator[Totals]:
        return ((start, end) for start in range(self.top + 1) for end in range(start + 1))

    def __len__(self) -> int:
        return len(self._entries)

    def values(self) -> ValuesView[sympy.Expr]:
        """The probabilities, row by row."""
        return _Values(self)

    def items(self) -> ItemsView[Totals, sympy.Expr]:
        """Each pair of totals with its probability, row by row."""
        return _Items(self)

    def __repr__(self) -> str:
        return f"<TransitionTable between the totals 0 to {self.top}>"


# Reading the entries in bulk is several times quicker than key by key.
class _Values(ValuesView[sympy.Expr]):
    _mapping: TransitionTable

    def __iter__(self) -> Iterator[sympy.Expr]:
        return iter(self._mapping._entries)


class _Items(ItemsView[Totals, sympy.Expr]):
    _mapping: TransitionTable

    def __iter__(self) -> Iterator[tuple[Totals, sympy.Expr]]:
        return zip(self._mapping, self._mapping._entries, strict=True)
