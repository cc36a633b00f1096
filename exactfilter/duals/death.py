"""Death processes: the total falls by one at a rate that depends on the total alone."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.base import Arithmetic, Value, Values, array
from exactfilter.arithmetic.numbers import proven_ball, sign
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import accuracy, refine
from exactfilter.arithmetic.rational_functions import generators_of
from exactfilter.duals import sweep
from exactfilter.duals.dual import Dual, Wait
from exactfilter.duals.kernel import Kernel
from exactfilter.errors import ExactFilterError, PrecisionError, shown
from exactfilter.mixture import Mixture
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, track

MAX_USER_TOTAL = 5_000
TOTAL = sympy.Symbol("n")


class DeathProcess(Dual):
    """Leaves total n at `rate`, a formula in `n` or a function of it. The rate at n = 0 is taken as zero.

    Rates may be equal, decreasing or zero. Symbolic rates that differ as formulas are taken to differ.

    >>> DeathProcess("2").transition([3], [1], "t")
    2*t**2*exp(-2*t)
    """

    _arguments: tuple[str, ...] = ("rate",)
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
        self.rate_at(1)

    def rate_at(self, total: int | sympy.Expr) -> sympy.Expr:
        if not isinstance(total, int):
            return self.rate.xreplace({TOTAL: total})
        return _rate_at(self.rate, total) if total else sympy.S.Zero

    def inputs(self) -> Iterator[sympy.Expr]:
        yield from self.rate.free_symbols - {TOTAL}

    def inputs_up_to(self, top: int) -> list[sympy.Expr]:
        if top > MAX_USER_TOTAL:
            raise ExactFilterError(f"a DeathProcess takes totals up to {MAX_USER_TOTAL:,}, not {top:,}")
        return list({part for total in range(top + 1) for part in generators_of(self.rate_at(total))})

    @property
    def frozen(self) -> bool:
        return bool(self.rate == 0)

    def jumps(self, counts: Sequence[Any]) -> dict[tuple[Any, ...], sympy.Expr]:
        total = sum(counts)
        rate = self.rate_at(total)
        return {(*counts[:j], m - 1, *counts[j + 1 :]): rate * m / total for j, m in enumerate(counts) if m != 0}

    def rates(self, arithmetic: Arithmetic, top: int) -> Values:
        return array(arithmetic.number(self.rate_at(total)) for total in range(top + 1))

    def predict(self, arithmetic: Arithmetic, prior: Prior, mixture: Mixture, wait: Wait) -> Mixture:
        return sweep.predict(arithmetic, prior, mixture, wait, self.kernel_for(arithmetic, mixture, wait))

    def kernel_for(self, arithmetic: Arithmetic, mixture: Mixture, wait: Wait) -> Kernel:
        """One table serves every step with the same gap, as long as it is large enough."""
        starts, gap = range(int(mixture.levels.min()), int(mixture.levels.max()) + 1), wait.gap
        widest = starts[-1] if wait.cap is None else wait.cap
        known: list[Kernel] = arithmetic.remember(("kernels", self, gap), list)
        for kernel in known:
            if kernel.covers(starts, widest):
                return kernel
        if arithmetic.precision and wait.reach > starts[-1]:  # a growing series: look ahead, to build few tables
            starts = range(
                min([starts.start, *(known[-1].rows if known else ())]), min(wait.reach, 2 * starts.stop + 50) + 1
            )
            widest = starts[-1] if wait.cap is None else widest * 3 // 2
        known[:] = [*known[-3:], Kernel(arithmetic, self.table(arithmetic, starts, gap, widest), widest)]
        return known[-1]

    def table(self, arithmetic: Arithmetic, starts: range, gap: sympy.Expr, widest: int) -> dict[int, Values]:
        """The top row from its series, and each row below by equating the forward and backward equations:

            rate(N) p(N - 1, l) = rate(l + 1) p(N, l + 1) + (rate(N) - rate(l)) p(N, l)

        For increasing rates nothing cancels.
        """
        top = starts[-1]
        rates, rows = self.rates(arithmetic, top), {}
        row = self.row(arithmetic, top, gap, range(min(top, widest + len(starts) - 1) + 1))
        for start in track(starts[:0:-1], "Filling the table"):
            rows[start], width = row[: widest + 1], len(row) - 1
            if rates[start].is_zero():
                row = self.row(arithmetic, start - 1, gap, range(width))
            else:
                row = (rates[1 : width + 1] * row[1:] + (rates[start] - rates[:width]) * row[:-1]) / rates[start]
        return rows | {starts[0]: row[: widest + 1]}

    def row(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Values:
        if not start:
            return array([arithmetic.one])
        if arithmetic.precision is None:
            return self._series(arithmetic, start, gap, ends)
        return arithmetic.remember(("row", self, start, gap, ends), lambda: self._tight(arithmetic, start, gap, ends))

    def _tight(self, arithmetic: Any, start: int, gap: sympy.Expr, ends: range) -> Values:
        """The series cancels, so sum it with as many more bits as it loses. Two entries show cheaply how many."""
        bits = arithmetic.precision
        precision = bits + 16

        def attempt(some: range, trial: int) -> tuple[Values, int]:
            nonlocal precision
            precision = trial
            self.row_cost(type(arithmetic)(trial), start, gap, some).require("This time span", "Use smaller counts")
            row = self._series(type(arithmetic)(trial), start, gap, some)
            return row, accuracy(row)

        if len(ends) > 40:
            for end in (ends[0], ends[len(ends) // 5]):
                probe = refine(functools.partial(attempt, range(end, end + 1)), bits + 8, precision)
                if end == ends[0]:
                    precision = max(bits + 16, precision - max(0, accuracy(probe) - bits - 16))
        rounded: Values = +refine(functools.partial(attempt, ends), bits, precision)
        return rounded

    def row_cost(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Cost:
        return arithmetic.cost(10 * (start - ends.start) ** 2, start, 2)

    def _series(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Values:
        """Solve the forward equations from the top down. p(start, l) is a sum of c t^k exp(-rate t)."""
        time, rates = arithmetic.number(gap), self.rates(arithmetic, start)
        names = _first_equal([self.rate_at(total) for total in range(start + 1)])
        decays = functools.cache(lambda name: arithmetic.exp(-rates[name] * time))
        row = dict.fromkeys(ends, arithmetic.zero)
        terms: dict[int, list[Value]] = {names[start]: [arithmetic.one]}  # by rate, the coefficients of t^k
        for total in track(range(start, ends.start - 1, -1), "Summing the series"):
            if total in ends:
                row[total] = arithmetic.total(
                    arithmetic.horner(polynomial, time) * decays(n) for n, polynomial in terms.items()
                )
            if total == ends.start or rates[total].is_zero():
                break
            terms = _convolved(arithmetic, terms, rates, names[total - 1], rates[total])
        return array(row.values())


def _convolved(
    arithmetic: Arithmetic, terms: dict[int, list[Value]], rates: Values, own: int, inflow: Value
) -> dict[int, list[Value]]:
    """The solution of y' = inflow * terms - rates[own] * y with y(0) = 0."""
    result: dict[int, list[Value]] = defaultdict(list)
    result[own] = [arithmetic.zero, *(c * inflow / (k + 1) for k, c in enumerate(terms.get(own, [])))]
    for name, polynomial in terms.items():
        if name != own:
            coefficient = arithmetic.zero
            for k in reversed(range(len(polynomial))):
                coefficient = (inflow * polynomial[k] - (k + 1) * coefficient) / (rates[own] - rates[name])
                result[name].append(coefficient)
            result[name].reverse()
            result[own][0] = result[own][0] - coefficient
    return result


@functools.lru_cache(maxsize=4 * MAX_USER_TOTAL)
def _rate_at(rate: sympy.Expr, total: int) -> sympy.Expr:
    value = parameters.nonnegative(rate.xreplace({TOTAL: sympy.Integer(total)}), f"the rate at n = {total}")
    if value.is_Rational:
        return value
    if sign(value) == 0:
        return sympy.S.Zero
    return sympy.expand(value, factor=True) if value.is_polynomial() or value.is_number else sympy.cancel(value)


def _first_equal(rates: Sequence[sympy.Expr]) -> list[int]:
    """For each rate, the first total that has it. Rates are equal or different by proof, never by their balls."""
    first: dict[sympy.Expr, int] = {}
    names = [first.setdefault(rate, total) for total, rate in enumerate(rates)]
    numbers = [rate for rate in first if rate.is_number]
    if not all(rate.is_Rational for rate in numbers):
        balls = {rate: proven_ball(rate, 200) for rate in numbers}
        for low, high in itertools.pairwise(sorted(numbers, key=lambda rate: balls[rate].mid())):
            if balls[low].overlaps(balls[high]) and not _provably_different(low, high):
                raise ExactFilterError(
                    f"cannot tell whether the rates {shown(low)} and {shown(high)} are equal; simplify the rate"
                )
    return names


def _provably_different(first: sympy.Expr, second: sympy.Expr) -> bool:
    try:
        return sign(first - second) != 0
    except PrecisionError:
        return False
