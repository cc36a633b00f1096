"""A dual that runs on a random clock. With the Laplace exponent phi, its generator Q becomes -phi(-Q)."""

import bisect
import functools
from collections.abc import Iterator

import sympy

from exactfilter.arithmetic import parameters, trees
from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.balls import ball, compiled
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.coefficients import Deferred
from exactfilter.arithmetic.exact import Exact
from exactfilter.arithmetic.numbers import is_finite_and_real
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.ranges import Kind, Ranges, each
from exactfilter.arithmetic.sensitivity import Extent, Sensitivity
from exactfilter.duals import forward
from exactfilter.duals.clock import Clocked
from exactfilter.duals.dual import Dual
from exactfilter.duals.kingman import Kingman
from exactfilter.duals.rates import negative_rate, require_total
from exactfilter.errors import ExactFilterError, shown
from exactfilter.priors import bernstein
from exactfilter.priors.normalized import U
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, timed

_SYMBOLIC_SIGNS = 4  # up to this total, SymPy is asked for the signs of rates with symbols
_TERM_SECONDS = 1e-4  # for one term of a rate in closed form


class Subordinated(Clocked):
    """`dual` on the clock of a subordinator whose Laplace exponent is `exponent`, a formula in `u`.

    Any exponent is taken for as many observations as it leaves every rate non-negative.

    >>> Subordinated(Kingman(2), "sqrt(u)").jump_rates(2)
    {1: -3/2 + 3*sqrt(3)/2, 0: 3/2 - sqrt(3)/2}
    """

    _variable = "u"

    def __init__(self, dual: Dual, exponent: Parameter) -> None:
        if not isinstance(dual, Dual):
            raise ExactFilterError(f"the dual must be one such as ef.Kingman(1), not {shown(dual)}")
        self.dual = dual
        self.exponent = parameters.substituted(parameters.parameter(exponent, "the exponent"), {"u": U})
        _require_zero_at_zero(self.exponent)
        self.clock, self.forgets_at_once = dual.clock, dual.forgets_at_once
        self._is_bernstein = bernstein.is_proven(self.exponent)
        self.reaches_every_total = dual.reaches_every_total and self._is_bernstein and not self.frozen
        self._leaving_rates: dict[int, sympy.Expr] = {0: sympy.S.Zero}
        self._signs_checked = [0]

    @property
    def frozen(self) -> bool:
        return self.dual.frozen or self.exponent == 0

    def is_known_to_suit(self, prior: Prior) -> bool:
        return self.frozen or self.dual.is_known_to_suit(prior)

    def part_to_check(self, prior: Prior) -> Dual:
        """A Bernstein function rises strictly, so each generator is a function of the other."""
        return self.dual.part_to_check(prior) if self._is_bernstein else self

    def inputs(self) -> Iterator[sympy.Expr]:
        yield from self.dual.inputs()
        yield from self.exponent.free_symbols - {U}

    def ranges_up_to(self, top: int) -> Ranges:
        """A Bernstein function needs only its own parameters to be in range, and the first few rates show that."""
        if self._is_bernstein:
            own = min(top, _SYMBOLIC_SIGNS) if self.exponent.free_symbols - {U} else 0
        else:
            own = min(top, 1) if self.forgets_at_once else top
        return self.dual.ranges_up_to(top) | super().ranges_up_to(own)

    def valid_ranges(self, *times: sympy.Expr) -> Ranges:
        """Where it is a Bernstein function, the exponent has no negative symbol and no power above 1."""
        powers = (power.exp for power in self.exponent.atoms(sympy.Pow) if power.base.has(U))
        own = [*self.exponent.free_symbols - {U}, *(1 - power for power in powers)] if self._is_bernstein else []
        return super().valid_ranges(*times) | each(Kind.NONNEGATIVE, *own)

    def paces(self) -> list[sympy.Expr]:
        return self.dual.paces()

    def sensitivity(self, extent: Extent) -> Sensitivity | None:
        """None is known, since the rates are differences that cancel."""
        return None if self.symbols else Sensitivity(frozenset(), sympy.S.Zero)

    def leaving_formula(self, total: sympy.Expr) -> sympy.Expr | None:
        """Only a Bernstein function gives a dual at every total."""
        rate = self.dual.leaving_formula(total)
        return _at(self.exponent, rate) if rate is not None and self._is_bernstein else None

    def leaving_rate(self, total: int) -> sympy.Expr:
        if total not in self._leaving_rates:
            rate = self._derivative(0, self.dual.leaving_rate(total))
            self._leaving_rates[total] = forward.canonical(rate) if self.clock is None else rate
        return self._leaving_rates[total]

    def leaving_values(self, arithmetic: Arithmetic, totals: range) -> list[Value]:
        if not (arithmetic.balls and self._is_bernstein):
            return super().leaving_values(arithmetic, totals)
        program, points = compiled(self.exponent), self.dual.leaving_values(arithmetic, totals)
        return [point if point.is_zero() else program({U: ball(point)}) for point in points]

    def _derivative(self, order: int, point: sympy.Expr) -> sympy.Expr:
        value = _at(self.exponent.diff(U, order) if order else self.exponent, point) if point != 0 else sympy.S.Zero
        if not is_finite_and_real(value):
            raise ExactFilterError(f"the exponent {shown(self.exponent)} is not finite and real at u = {shown(point)}")
        return value

    def jump_rates(self, total: int) -> dict[int, sympy.Expr]:
        """In the dual's probabilities, each t^j exp(-r t) becomes the j-th derivative of -phi(-z) at z = -r."""
        total = parameters.count(total, "the total")
        self._closed_forms_cost(total, 1).require("Writing these rates", "Use a smaller total")
        exact = Exact(self.dual.inputs_up_to(total))
        replaced = functools.cache(lambda j, rate: exact.number(self._derivative(j, rate)) * (-1) ** (j + 1))
        rates = {}
        for end, terms in forward.expansions(exact, self.dual, total, 0):
            parts = (c * replaced(j, rate) for rate, coefficients in terms.items() for j, c in enumerate(coefficients))
            if end < total and not (jump := exact.total(parts)).is_zero():
                rates[end] = exact.to_sympy(jump)
        return rates

    def _closed_forms_cost(self, total: int, rows: float) -> Cost:
        terms = rows * (total if self.forgets_at_once else total**2 / 2)
        return Cost(terms * _TERM_SECONDS, terms * (400 + total))

    def inputs_up_to(self, top: int) -> list[sympy.Expr]:
        top = min(top, 1) if self.forgets_at_once else top
        require_total(self, top)
        inputs = [*self.inputs(), *self.dual.inputs_up_to(top)]
        if not self._is_bernstein and top > self._signs_checked[-1]:
            timed(lambda: self._require_no_negative_rate(top))
            self._signs_checked.append(top)
        return [*inputs, Deferred(self._leaving_rates_up_to, top)]

    def _leaving_rates_up_to(self, top: int) -> list[sympy.Expr]:
        return list(map(self.leaving_rate, range(top + 1)))

    def _require_no_negative_rate(self, top: int) -> None:
        if self.symbols:
            self._require_possible_signs(min(top, _SYMBOLIC_SIGNS))
        elif not (kingman := self._kingman):
            self._closed_forms_cost(top, top / 3).require("Checking the signs of the rates", "Use smaller counts")
            for total in range(top + 1):
                self.rates_from(total)
        elif self._negative_rates(kingman, top):
            # The recurrence of a table has no subtraction, so a row without negative rates has none below it.
            first = bisect.bisect(range(top), False, lo=1, key=lambda total: bool(self._negative_rates(kingman, total)))
            end = self._negative_rates(kingman, first)[-1]
            rate = Calculator([], 6).value(lambda arithmetic: self._rates(kingman, arithmetic, first)[end])
            raise negative_rate(first, end, rate)

    def _require_possible_signs(self, top: int) -> None:
        positive = {symbol: sympy.Dummy(positive=True) for symbol in self.symbols.values()}
        for total in range(1, top + 1):
            for end, rate in self.jump_rates(total).items():
                if sympy.factor(rate.xreplace(positive)).is_negative:
                    raise negative_rate(total, end, sympy.factor(rate))

    def _negative_rates(self, kingman: Kingman, total: int) -> list[int]:
        """The totals to which the rate from `total` is negative."""
        calculator = Calculator(self.dual.inputs(), 1)
        rates = calculator.balls(lambda arithmetic: self._rates(kingman, arithmetic, total), bits=4 + 3 * total // 2)
        return [end for end, rate in enumerate(rates) if ball(rate) < 0]

    def _rates(self, kingman: Kingman, arithmetic: Arithmetic, total: int) -> list[Value]:
        self.series_cost(arithmetic, total, sympy.S.One, range(total)).require("Checking the rates", "Use fewer counts")
        eigenvalues = [-rate for rate in self.leaving_values(arithmetic, range(total + 1))]
        return self._spectral_row(kingman, arithmetic, total, range(total), eigenvalues)


def _at(formula: sympy.Expr, point: sympy.Expr) -> sympy.Expr:
    """`formula` at u = `point`. A root of long numbers, such as a fit tries, is held: SymPy would factor them."""
    if not formula.has(U) or not trees.is_operation(formula):
        return formula.xreplace({U: point})
    arguments = [_at(argument, point) for argument in formula.args]
    is_root = formula.is_Pow and not formula.exp.is_Integer and all(x.is_Rational for x in arguments)
    if is_root and arguments[0] > 0 and max(map(trees.length, arguments)) > 32:
        return trees.HeldPower(*arguments)
    return trees.applied(formula.func, *arguments)


def _require_zero_at_zero(exponent: sympy.Expr) -> None:
    positive = bernstein.with_positive_parameters(exponent)
    at_zero = positive.subs(U, 0).replace(lambda node: node.is_Pow and node.base == 0, lambda _: sympy.S.Zero)
    if at_zero.has(sympy.nan):  # as in u*log(1 + 1/u)
        at_zero = sympy.limit(positive, U, 0)
    if sympy.expand(at_zero) != 0:
        raise ExactFilterError(
            f"a Laplace exponent is a formula in u that is zero at u = 0, and {shown(exponent)} is {shown(at_zero)} "
            "there. For a constant term, add ef.Redraw(rate) to the dual."
        )
