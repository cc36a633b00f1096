"""Death processes: the total falls by one at a rate that depends on the total alone."""

from collections.abc import Callable, Iterator, Sequence

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Array
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.ranges import Kind, Ranges, each
from exactfilter.duals import formulas
from exactfilter.duals.dual import Dual
from exactfilter.errors import ExactFilterError
from exactfilter.lattices.lattice import Counts
from exactfilter.resources import Cost, magnitude, track

TOTAL = sympy.Symbol("n")


class DeathProcess(Dual):
    """Leaves total n at `rate`, a formula in `n` or a function of it. The rate at n = 0 is taken as zero.

    Rates may be equal, decreasing or zero. Symbolic rates that differ as formulas are taken to differ.

    >>> DeathProcess("2").transition([3], [1], "t")
    2*t**2*exp(-2*t)
    """

    given_by_formulas = True
    _variable: str | None = "n"
    rate: sympy.Expr

    def __init__(self, rate: Parameter | Callable[[sympy.Symbol], Parameter]) -> None:
        if callable(rate) and not isinstance(rate, sympy.Expr):
            try:
                rate = rate(TOTAL)
            except (TypeError, LookupError, AttributeError) as error:
                raise ExactFilterError(
                    f"the rate function must accept the SymPy symbol n ({error}); write cases with sympy.Piecewise"
                ) from error
        self.rate = parameters.substituted(parameters.parameter(rate, "the rate"), {"n": TOTAL})
        self.rates_from(1)

    def rate_at(self, total: int | sympy.Expr) -> sympy.Expr:
        """The rate of leaving a total, which may be a symbol."""
        return self.rate.xreplace({TOTAL: sympy.sympify(total)}) if total != 0 else sympy.S.Zero

    def total_formula(self, passage: formulas.Passage) -> sympy.Expr | None:
        return formulas.deaths(passage, self.rate_at)

    def jump_rates(self, total: int) -> dict[int, sympy.Expr]:
        return {total - 1: self.rate_at(total)}

    def jumps(self, counts: Sequence[int]) -> dict[Counts, sympy.Expr]:
        """The counts may be symbols."""
        total = sum(counts)
        rate = self.rate_at(total)
        return {(*counts[:j], m - 1, *counts[j + 1 :]): rate * m / total for j, m in enumerate(counts) if m != 0}

    def valid_ranges(self, *times: sympy.Expr) -> Ranges:
        """The rates at the totals 1 and 2, which every model needs. A subclass has parameters of its own."""
        if "rate" not in self._arguments:
            return super().valid_ranges(*times)
        return each(Kind.NONNEGATIVE, *times, *(self.rate.xreplace({TOTAL: sympy.Integer(n)}) for n in (1, 2)))

    def inputs(self) -> Iterator[sympy.Expr]:
        yield from self.rate.free_symbols - {TOTAL}

    @property
    def frozen(self) -> bool:
        return bool(self.rate == 0)

    def scaled_rates(self, arithmetic: Arithmetic, top: int) -> Array:
        """The rates for the totals up to `top`, times any common factor."""
        return arithmetic.array(arithmetic.number(self.leaving_rate(total)) for total in range(top + 1))

    def table(self, arithmetic: Arithmetic, starts: range, gap: sympy.Expr, widest: int) -> dict[int, Array]:
        return table_by_recurrence(self, arithmetic, self.scaled_rates(arithmetic, starts[-1]), starts, gap, widest)

    def table_cost(self, arithmetic: Arithmetic, starts: range, gap: sympy.Expr, widest: int) -> Cost:
        return recurrence_cost(self, arithmetic, starts, gap, widest)


def table_by_recurrence(
    dual: Dual, arithmetic: Arithmetic, rates: Array, starts: range, gap: sympy.Expr, widest: int
) -> dict[int, Array]:
    """The top row of `dual`, and each row below by equating the forward and backward equations of a death process:

        rate(N) p(N - 1, l) = rate(l + 1) p(N, l + 1) + (rate(N) - rate(l)) p(N, l)

    For increasing rates nothing cancels.
    """
    rows, row = {}, dual.row(arithmetic, starts[-1], gap, _top_ends(starts, widest))
    for start in track(starts[:0:-1], "Filling the table"):
        rows[start] = row[: widest + 1]
        width, own = len(row) - 1, rates[start]
        if own.is_zero():
            row = dual.row(arithmetic, start - 1, gap, range(width))
        else:
            row = (rates[1 : width + 1] * row[1:] + (own - rates[:width]) * row[:-1]) * (1 / own)
    return rows | {starts[0]: row[: widest + 1]}


def recurrence_cost(dual: Dual, arithmetic: Arithmetic, starts: range, gap: sympy.Expr, widest: int) -> Cost:
    """The cost of `table_by_recurrence`."""
    ends = _top_ends(starts, widest)
    entries = magnitude(len(starts) * (len(ends) - len(starts) / 2))
    recurrence = arithmetic.prices.of(entries=5 * entries, calls=15 * len(starts), stored=entries, terms=starts[-1] / 3)
    return dual.row_cost(arithmetic, starts[-1], gap, ends) + recurrence


def _top_ends(starts: range, widest: int) -> range:
    """Each row is one shorter than the row above."""
    return range(min(starts[-1], widest + len(starts) - 1) + 1)
