"""What every law offers as a finite mixture: its components, their weights and their order."""

import abc
import bisect
import copy
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import sympy
from flint import arb

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Array, Integers, Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.doubles import ZERO
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import at_precision, bits_for
from exactfilter.arithmetic.results import Results
from exactfilter.data.samples import Label
from exactfilter.display import plots
from exactfilter.display.equations import Equations
from exactfilter.display.tables import DataFrame, Floats, Table, headings
from exactfilter.duals.dual import Dual
from exactfilter.errors import ExactFilterError, TooLargeError
from exactfilter.filtering.given import Given
from exactfilter.laws import ranking, short_form
from exactfilter.resources import at_most, roughly

SHOWN = 10
_BATCH = 1000


class Kept(NamedTuple):
    """The components that pruning keeps, and the mass of the others."""

    counts: Integers
    dropped: sympy.Expr


class Components[Named](abc.ABC):
    """A mixture indexed by count vectors. Nothing is computed until it is asked for."""

    _given: Given
    _calculator: Calculator
    _listing: tuple[Integers, Results] | None = None

    @functools.cached_property
    def labels(self) -> tuple[Label, ...]:
        """The labels that components count, in order of first sighting."""
        return self._given.history.labels

    @property
    def size(self) -> int:
        """The number of components of positive weight."""
        return len(self._list(self._calculator)[0])

    @abc.abstractmethod
    def _weights(self, arithmetic: Arithmetic) -> tuple[Integers, Array]:
        """Each component's counts of `labels`, and its weight up to a common factor."""

    @property
    def digits(self) -> int | None:
        """The number of proven digits in every result; None if results are exact."""
        return self._calculator.digits

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and hasattr(self, name):
            raise AttributeError(f"a law is immutable; {name} cannot be set")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_listing"}

    def _with(self, calculator: Calculator) -> Self:
        """The same law in another arithmetic."""
        twin = copy.copy(self)
        twin._calculator = calculator
        return twin

    def _list(self, calculator: Calculator) -> tuple[Integers, Results]:
        if calculator is self._calculator and self._listing:
            return self._listing
        found: list[Integers] = []

        def normalized(arithmetic: Arithmetic) -> Array:
            counts, weights = self._ordered(arithmetic)
            found[:] = [counts]
            return arithmetic.normalized(weights)

        weights = calculator.values(normalized)
        if calculator is self._calculator:
            self._listing = found[0], weights
        return found[0], weights

    def _ordered(self, arithmetic: Arithmetic) -> tuple[Integers, Array]:
        counts, weights = self._weights(arithmetic)
        order = np.lexsort(counts.T[::-1].astype(np.min_scalar_type(counts.max()))) if counts.size else np.arange(1)
        return counts[order], weights[order]

    def _decided[T](self, decide: Callable[[Array, arb], T | None]) -> T:
        """What `decide` makes of the weights and of the relative difference that counts as none.

        It returns None while the balls are too wide, so the answer depends on the weights alone, and not on how
        accurately earlier calls have left them. The difference is irrational, lest a weight lie on a boundary.
        """
        calculator = self._calculator.numerical
        balls = self._numerical()[1].values
        bits = wanted = bits_for(calculator.digits or 0)

        def attempt() -> T | None:
            return decide(balls, arb.pi() * arb(2) ** (2 - wanted))

        while (answer := at_precision(bits + 128, attempt)) is None:
            bits += bits // 2 + 16
            balls = calculator.balls(lambda a: a.normalized(self._ordered(a)[1]), bits)
        return answer

    def _numerical(self) -> tuple[Integers, Results]:
        """The listing with balls for weights."""
        self._calculator.require_numbers("ordering or drawing components")
        return self._list(self._calculator.numerical)

    @abc.abstractmethod
    def _named(self, rows: Integers) -> Iterator[Named]:
        """Rows of counts as users see them."""

    def items(self) -> Iterator[tuple[Named, sympy.Expr]]:
        """Each component of positive weight as (counts, weight), in lexicographic order. Zero counts are left out."""
        rows, weights = self._list(self._calculator)
        batches = (self._named(rows[first : first + _BATCH]) for first in range(0, len(rows), _BATCH))
        return zip(itertools.chain.from_iterable(batches), weights, strict=True)

    def _weight_of(self, row: list[int]) -> sympy.Expr:
        rows, weights = self._list(self._calculator)
        index = _find(rows, row)
        return ZERO if index is None else weights[index]

    def top(self, count: int = SHOWN) -> Sequence[tuple[Named, sympy.Expr]]:
        """The heaviest components, heaviest first. Weights that agree to the digits come in lexicographic order."""
        rows, weights = self._list(self._calculator)
        chosen = self._ranking(parameters.count(count))
        return list(zip(self._named(rows[chosen]), weights[chosen], strict=True))

    def _ranking(self, count: int) -> Integers:
        if self.size == 1 or not count:
            return np.arange(min(1, count))
        return np.array(self._decided(functools.partial(ranking.heaviest, count)))

    def _kept(self, count: int | None, mass: Parameter | None, threshold: Parameter | None) -> Kept:
        """The components that pruning keeps. A weight that equals a limit to the digits counts as reaching it."""
        if [count, mass, threshold].count(None) != 2:
            raise ExactFilterError("prune by exactly one of count, mass and threshold")
        rows, _ = self._numerical()
        if count is None:
            limit = parameters.proportion(threshold if mass is None else mass, "the mass or threshold")
            Calculator([limit], None).require_numbers("pruning")
            count = self._decided(functools.partial(ranking.reaching if mass is None else ranking.holding, limit))
        chosen = np.zeros(len(rows), bool)
        chosen[self._ranking(parameters.count(count))] = True
        if not chosen.any():
            raise ExactFilterError("pruning would keep no component; keep at least one")

        def dropped(arithmetic: Arithmetic) -> Value:
            ordered = self._ordered(arithmetic)[1]
            return ordered[~chosen].total() / ordered.total()

        return Kept(rows[chosen], self._calculator.value(dropped))

    def plot(self, top: int = 30, ax: plots.Axes | None = None) -> plots.Axes:
        """The heaviest weights as bars. Returns the axes."""
        self._calculator.require_numbers("a plot")
        table = self._with(self._calculator.numerical).table(top)
        names = [", ".join(map(str, row[:-1])) for row in table.rows]
        counted = f"counts of {', '.join(map(str, self.labels))}"
        return plots.bars(names, table.floats(-1), table.title, counted, ax)

    def table(self, top: int | None = None) -> Table:
        """All components, or the `top` heaviest (the first, if weights are symbolic), for writing in any format."""
        rows, chosen, title = self._shown(top)
        _, weights = self._list(self._calculator)
        cells = [[*row, weight] for row, weight in zip(rows[chosen].tolist(), weights[chosen], strict=True)]
        return Table([*headings(self.labels, ["weight", "time"]), "weight"], cells, title)

    def _shown(self, top: int | None) -> tuple[Integers, Integers, str]:
        """The counts of all components, the positions of those to show, and a title."""
        rows, _ = self._list(self._calculator)
        chosen: Integers = np.arange(len(rows))
        title = "1 component" if len(rows) == 1 else f"{roughly(len(rows))} components"
        if top is not None:
            symbolic = bool(parameters.symbols_of(self._calculator.inputs))
            chosen = chosen[:top] if symbolic else self._ranking(top)
            if top < len(rows):
                title += f", the first {top} shown" if symbolic else f", the {top} heaviest shown"
        return rows, chosen, title

    @property
    def _named_dual(self) -> Dual | None:
        """The dual whose rates stand in the exponents, if there is one."""
        return None

    def formula(self, top: int | None = None) -> Equations:
        """The exact weights of all components, or of the `top` as in `table`, written short for a page.

        The normalizer stands once, and the dual's rates are abbreviated and defined beneath.

        >>> import exactfilter as ef
        >>> ef.FlemingViot("theta").start().update(["a"]).predict("t").formula()
        2 components, by the counts of a
        w[0] = 1 - exp(-lambda_1*t)
        w[1] = exp(-lambda_1*t)
        lambda_n = n*(n + theta - 1)/2
        """
        if self.digits is not None:
            raise ExactFilterError("a law with digits has no formula; leave out the digits, or ask for table()")
        rows, chosen, title = self._shown(top)

        def weights_and_total(arithmetic: Arithmetic) -> list[Value]:
            weights = self._ordered(arithmetic)[1] if len(rows) > 1 else arithmetic.array([arithmetic.one])
            return [*weights[chosen], weights.total()]

        *weights, total = self._calculator.values(weights_and_total)
        equations = short_form.written(rows[chosen].tolist(), weights, total, self._given.history, self._named_dual)
        counted = f", by the counts of {', '.join(map(str, self.labels))}" if self.labels else ""
        return dataclasses.replace(equations, title=title + counted)

    def to_dataframe(self, floats: Floats = False) -> DataFrame:
        """A pandas DataFrame with a column of counts for each label, and the weights. See `Table.dataframe`."""
        return self.table().dataframe(floats)

    def _preview(self) -> Table:
        try:
            with at_most(2):
                return self.table(SHOWN)
        except TooLargeError:
            return Table([], [], "A mixture that is too large to show at a glance; ask for size, top() or mean()")

    def __repr__(self) -> str:
        return self._preview().text().rstrip()

    def _repr_html_(self) -> str:
        return self._preview().html()


def _find(rows: Integers, wanted: list[int]) -> int | None:
    """Binary search in lexicographically sorted rows."""
    index = bisect.bisect_left(rows, wanted, key=np.ndarray.tolist)
    return index if index < len(rows) and rows[index].tolist() == wanted else None
