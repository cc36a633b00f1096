"""Duals whose generator is a function of Kingman's. These are all the duals that suit a Dirichlet prior.

They have Kingman's eigenvectors. So exp(-t leaving_rate(k)) takes the place of his exponential in the series for a row,
and the recurrence for a table holds with his rates. No single rate of jumping is needed.
"""

import functools

import numpy as np
import sympy

from exactfilter.arithmetic import prices
from exactfilter.arithmetic.arrays import Array, Doubles, Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.duals import formulas
from exactfilter.duals.death import recurrence_cost, table_by_recurrence
from exactfilter.duals.dual import Dual
from exactfilter.duals.kingman import Kingman
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, magnitude


class Clocked(Dual):
    """Uses Kingman's formulas where it has a `clock`, and otherwise the forward equations."""

    given_by_formulas = True

    @functools.cached_property
    def _kingman(self) -> Kingman | None:
        return None if self.clock is None else Kingman(self.clock)

    def total_formula(self, passage: formulas.Passage) -> sympy.Expr | None:
        total = passage.index()
        if (rate := self.leaving_formula(total)) is None:
            return None
        if self.forgets_at_once:
            return formulas.redraw(passage, rate)
        if self.clock is None:
            return None
        return formulas.kingman(passage, self.clock, lambda k: rate.xreplace({total: k}))

    def series(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> list[Value]:
        if not self._kingman:
            return super().series(arithmetic, start, gap, ends)
        time = arithmetic.number(gap)
        rates = self.leaving_values(arithmetic, range(ends.start, start + 1))
        decays = [arithmetic.exp(-time * rate) for rate in rates]
        return self._spectral_row(self._kingman, arithmetic, start, ends, decays)

    def _spectral_row(
        self, kingman: Kingman, arithmetic: Arithmetic, start: int, ends: range, eigenvalues: list[Value]
    ) -> list[Value]:
        """Totals that are left as fast as `start` are never reached from it, which balls alone could not show."""
        row = kingman.spectral_row(arithmetic, start, ends, eigenvalues)
        if self.reaches_every_total:
            return row
        rate = self.leaving_rate(start)
        slower = next((k for k in range(start - 1, ends.start - 1, -1) if self.leaving_rate(k) != rate), -1)
        return [arithmetic.zero if slower < end < start else value for end, value in zip(ends, row, strict=True)]

    def lost_bits(self, start: int, ends: range) -> int | None:
        """The coefficients grow as 2^start, and unless there is a tail the exponentials hardly damp them."""
        if not self._kingman or self.tail:
            return None
        return min(start, 8 * (start - ends.start)) + 4 * start.bit_length()

    def series_cost(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Cost:
        if not self._kingman:
            return super().series_cost(arithmetic, start, gap, ends)
        if not arithmetic.balls:
            return self._kingman.series_cost(arithmetic, start, gap, ends)
        terms, width = magnitude(start - ends.start + 1), len(ends)
        bits = max(arithmetic.balls.precision, self.lost_bits(start, ends) or 0)
        operations = 300 * terms + 3 * width * (terms - width / 2)
        return prices.of_arb(min(bits, 1 << 30)).of(scalars=operations, calls=8 * width, stored=3 * terms)

    def table(self, arithmetic: Arithmetic, starts: range, gap: sympy.Expr, widest: int) -> dict[int, Array]:
        if not self._kingman:
            return super().table(arithmetic, starts, gap, widest)
        rates = self._kingman.scaled_rates(arithmetic, starts[-1])
        return table_by_recurrence(self, arithmetic, rates, starts, gap, widest)

    def table_cost(self, arithmetic: Arithmetic, starts: range, gap: sympy.Expr, widest: int) -> Cost:
        if not self._kingman:
            return super().table_cost(arithmetic, starts, gap, widest)
        return recurrence_cost(self, arithmetic, starts, gap, widest)

    def draw_total(self, rng: np.random.Generator, total: int, gap: float) -> int:
        if not self._kingman:
            return super().draw_total(rng, total, gap)
        return int(rng.choice(total + 1, p=_chances(self, total, gap)))


@functools.lru_cache(maxsize=1024)
def _chances(dual: Dual, total: int, gap: float) -> Doubles:
    row = Calculator([], 15).values(
        lambda arithmetic: dual.row(arithmetic, total, sympy.Rational(gap), range(total + 1))
    )
    return np.array(list(map(float, row)))


class _Checked(Clocked):
    """A `dual` that has been found to suit the Dirichlet prior of mass `theta`, as far as the data go.

    It is reversible above that total too, whatever the dual does there. The moments of a smoothed law rely on that.
    """

    def __init__(self, dual: Dual, theta: sympy.Expr) -> None:
        self.dual, self.theta, self.clock = dual, theta, theta
        self.reaches_every_total = dual.reaches_every_total

    def jump_rates(self, total: int) -> dict[int, sympy.Expr]:
        return self.dual.rates_from(total)

    def leaving_rate(self, total: int) -> sympy.Expr:
        return self.dual.leaving_rate(total)


def on_its_clock(prior: Prior, dual: Dual) -> Dual:
    """For a pair that has passed the check before filtering, the quickest dual with the same probabilities."""
    theta = prior.dirichlet_mass
    if not theta or prior.base.degenerate or dual.is_known_to_suit(prior):
        return dual
    return _Checked(dual, theta)
