"""What the filter needs of a dual, and the transition probabilities that users ask of it."""

import abc
import dataclasses
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.base import Arithmetic, Value, Values
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.calendar import as_gap
from exactfilter.data.samples import Label
from exactfilter.errors import ExactFilterError, shown
from exactfilter.lattice import Counts, Lattice
from exactfilter.mixture import Mixture
from exactfilter.parametric import Parametric
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost

_WAY_OUT = "Use smaller counts, or ask for digits and fewer of them"


@dataclasses.dataclass(frozen=True)
class Wait:
    """One use of the prediction operator, with what may be left out of its result."""

    gap: sympy.Expr
    survivors: frozenset[Label] = frozenset()  # values that are seen again, so components without them are idle
    cap: int | None = None  # levels above it go into the radius; such a mixture has the right law, not the weights
    leap: bool = False  # whether to reach the cap by `leap`, and not level by level
    reach: int = dataclasses.field(default=0, compare=False)  # the highest level of any step with this gap


class TransitionTable(Mapping[tuple[int, int], sympy.Expr]):
    """`table[m, n]` is the probability that a total of m has become n. It is zero for n > m."""

    def __init__(self, top: int, entries: Sequence[sympy.Expr]) -> None:
        self.top, self._entries = top, entries

    def __getitem__(self, totals: tuple[int, int]) -> sympy.Expr:
        start, end = map(operator.index, totals)
        if not (0 <= start <= self.top and 0 <= end <= self.top):
            raise KeyError(totals)
        return self._entries[start * (start + 1) // 2 + end] if end <= start else sympy.S.Zero

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return ((start, end) for start in range(self.top + 1) for end in range(start + 1))

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"<TransitionTable between the totals 0 to {self.top}>"


class Dual(Parametric, abc.ABC):
    """A process on count vectors whose total is Markov, and whose survivors are a uniform subset."""

    @abc.abstractmethod
    def jumps(self, counts: Sequence[Any]) -> dict[tuple[Any, ...], sympy.Expr]:
        """The rate of each jump out of `counts`."""

    @abc.abstractmethod
    def row(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Values:
        """p(start, l) between totals, for l in `ends`, none above `start`. The gap is not zero."""

    @abc.abstractmethod
    def row_cost(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Cost: ...

    @abc.abstractmethod
    def predict(self, arithmetic: Arithmetic, prior: Prior, mixture: Mixture, wait: Wait) -> Mixture:
        """Theorem 1, applied to every component."""

    @property
    @abc.abstractmethod
    def frozen(self) -> bool:
        """Whether nothing ever happens."""

    def table(self, arithmetic: Arithmetic, starts: range, gap: sympy.Expr, widest: int) -> dict[int, Values]:
        """The rows for `starts`, each at least as far as the total `widest`."""
        return {start: self.row(arithmetic, start, gap, range(min(start, widest) + 1)) for start in starts}

    def inputs_up_to(self, top: int) -> list[sympy.Expr]:
        """The expressions that an arithmetic has to know for totals up to `top`."""
        return list(self.inputs())

    def level_probability(self, arithmetic: Arithmetic, start: int, end: int, gap: sympy.Expr) -> Value:
        if gap == 0 or self.frozen or end > start or start == 0:
            return arithmetic.number(int(start == end))
        self.row_cost(arithmetic, start, gap, range(end, end + 1)).require("This probability", _WAY_OUT)
        return self.row(arithmetic, start, gap, range(end, end + 1))[0]

    def probability(self, arithmetic: Arithmetic, start: Counts, end: Counts, gap: sympy.Expr) -> Value:
        if end not in Lattice(start):
            return arithmetic.zero
        between_totals = self.level_probability(arithmetic, sum(start), sum(end), gap)
        return between_totals * arithmetic.number(Lattice(start).weight(end))

    def transition(self, start: Parameter, end: Parameter, time: Parameter, digits: int | None = None) -> sympy.Expr:
        """p_{m,n}(t): the probability that the counts `start` have become `end` after `time`."""
        m, n = parameters.count_vector(start, "the start"), parameters.count_vector(end, "the end")
        if len(m) != len(n):
            raise ExactFilterError(f"the start {shown(list(m))} and the end {shown(list(n))} differ in length")
        gap = as_gap(time)
        calculator = Calculator([*self.inputs_up_to(sum(m)), gap], digits)
        return calculator.value(lambda arithmetic: self.probability(arithmetic, m, n, gap))

    def transition_table(self, top: int, time: Parameter, digits: int | None = None) -> TransitionTable:
        """The probabilities between all totals from 0 to `top`."""
        size, gap = parameters.count(top, "the largest total"), as_gap(time)
        totals = range(size + 1)

        def entries(arithmetic: Arithmetic) -> list[Value]:
            cost = arithmetic.cost(3 * size**2, size**2 / 2, size / 3)
            if gap == 0 or self.frozen:
                cost.require("This table", _WAY_OUT)
                return [arithmetic.one if m == n else arithmetic.zero for m in totals for n in range(m + 1)]
            (cost + self.row_cost(arithmetic, size, gap, totals)).require("This table", _WAY_OUT)
            rows = self.table(arithmetic, totals, gap, size)
            return [entry for start in totals for entry in rows[start].tolist()]

        return TransitionTable(size, Calculator([*self.inputs_up_to(size), gap], digits).values(entries))
