"""The L2 distance between the densities of two laws, or the reason why there is none."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.counts import is_surely_positive
from exactfilter.arithmetic.numbers import sign
from exactfilter.data.samples import Label
from exactfilter.errors import ExactFilterError, shown
from exactfilter.priors.densities import Density, inner_product

type Joint = list[list[Density]]  # a product over independent groups of cells, each a sum of parts


@dataclasses.dataclass(frozen=True, eq=False)
class Pair:
    """Two joint densities of the same cells, which messages call by their `names`."""

    first: Callable[[Arithmetic], Joint]
    second: Callable[[Arithmetic], Joint]
    names: Sequence[str]

    def distance(self, calculator: Calculator) -> sympy.Expr:
        """Near 0 a density behaves as x^(shape - 1), whose square has no integral for a shape of 1/2 or less."""
        steep = calculator.consult(self._steep_cells)
        if not steep:
            return calculator.value(self._distance)
        has_symbols = bool(parameters.symbols_of(calculator.inputs))
        judge = calculator if has_symbols else calculator.numerical
        exception = ", but for special values of the symbols" if has_symbols else ""
        for cell, shape in steep.items():
            if judge.value(functools.partial(self._gap_at_face, cell, shape)) != 0:
                raise ExactFilterError(
                    f"the distance is infinite{exception}: as the mass "
                    f"of {self.names[cell]} tends to 0, the densities differ by its power {shown(shape - 1)}, whose "
                    "square has no integral. Pool it with other types in one cell, or compare cdf."
                )
        if judge.value(functools.partial(self._square, power=1)) == 0:  # with this weight it is always finite
            return sympy.S.Zero
        raise ExactFilterError(
            f"cannot tell whether the distance is finite: where the mass of {self.names[next(iter(steep))]} is 0 both "
            "densities are infinite, and their leading terms cancel. Pool it with other types, or compare cdf."
        )

    @remembered
    def _joints(self, arithmetic: Arithmetic) -> tuple[Joint, Joint]:
        return self.first(arithmetic), self.second(arithmetic)

    def _least_shapes(self, arithmetic: Arithmetic) -> Iterator[tuple[int, sympy.Expr]]:
        """For each part, the shapes of the cells that some component does not count. The others are 1 or more."""
        for part in (*group for joint in self._joints(arithmetic) for group in joint):
            for cell in range(len(self.names)):
                if cell in part.shapes and not part.fewest(cell):
                    yield cell, part.shapes[cell]

    def _steep_cells(self, arithmetic: Arithmetic) -> dict[int, sympy.Expr]:
        """The cells in which a shape is at most 1/2, with the least."""
        shapes = list(self._least_shapes(arithmetic))
        steep: dict[int, sympy.Expr] = {}
        for cell, shape in shapes:
            if sign(shape) == 0:
                raise ExactFilterError(
                    f"the distance is undefined: under one of the laws the mass of {self.names[cell]} can be exactly "
                    "0, so it has no density. Compare cdf, or a cell that holds an atom or a share of the base."
                )
        for cell, shape in shapes:
            if not shape.free_symbols and sign(2 * shape - 1) != 1:
                if sign(shape - steep.get(cell, 1)) == -1:
                    steep[cell] = shape
            elif shape.free_symbols and not is_surely_positive(sympy.expand(2 * shape - 1)):
                raise ExactFilterError(
                    f"the distance is finite only where {shown(shape)} is above 1/2, for the mass of "
                    f"{self.names[cell]}. Give the symbols values, or write them so that it is, as in theta = '2 + c'."
                )
        return steep

    def _gap_at_face(self, cell: int, shape: sympy.Expr, arithmetic: Arithmetic) -> Value:
        """The difference of the leading terms, at a point where the cell is empty and no two others are alike."""
        others = [other for other in range(len(self.names)) if other != cell]
        point: dict[Label, sympy.Expr] = {j: sympy.Rational(j + 1, sum(others) + len(others)) for j in others}

        def leading_term(joint: Joint) -> Value:
            sums = (arithmetic.total(part.near_face(arithmetic, point, shape) for part in group) for group in joint)
            return math.prod(sums, start=arithmetic.one)

        first, second = map(leading_term, self._joints(arithmetic))
        return _settled(arithmetic, first - second)

    def _square(self, arithmetic: Arithmetic, power: int = 0) -> Value:
        def inner(left: Joint, right: Joint) -> Value:
            pairs = (itertools.product(*groups) for groups in zip(left, right, strict=True))
            sums = (arithmetic.total(inner_product(arithmetic, *pair, power) for pair in group) for group in pairs)
            return math.prod(map(arithmetic.as_factor, sums) if len(left) > 1 else sums, start=arithmetic.one)

        first, second = self._joints(arithmetic)
        return _settled(arithmetic, inner(first, first) + inner(second, second) - 2 * inner(first, second))

    def _distance(self, arithmetic: Arithmetic) -> Value:
        square = self._square(arithmetic)
        return square if square.is_zero() else arithmetic.sqrt(square)


def _settled(arithmetic: Arithmetic, value: Value) -> Value:
    return arithmetic.zero if arithmetic.proves_zero(value) else value
