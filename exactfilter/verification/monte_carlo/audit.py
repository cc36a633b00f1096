"""The outcome of testing random output, and the tests' null distributions."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import sympy
from flint import arb

from exactfilter.arithmetic.arrays import Doubles
from exactfilter.arithmetic.precision import accuracy, refine
from exactfilter.data.calendar import Calendar
from exactfilter.display.tables import Cell, Table, printable
from exactfilter.verification.findings import Findings


class Score(NamedTuple):
    """An estimate against the truth. With a `p_value`, it is one of the tests that decide the verdict."""

    time: sympy.Expr | None
    statistic: str
    estimate: float
    true: float
    z: float
    p_value: float | None


@dataclasses.dataclass(frozen=True, repr=False)
class Audit(Findings[Score]):
    """Random output fails if its `p_value` is below `alpha`. Right output does in at most about this share of cases.

    To pass is not to be right: a bias below about three standard errors goes unseen.
    """

    source: str
    method: str
    rows: tuple[Score, ...]
    alpha: float
    calendar: Calendar = Calendar.NUMBERS
    _most_shown = 20

    @property
    def p_value(self) -> float:
        """The least of the tests' p-values times their number (Bonferroni), which holds however they are related."""
        tests = [row.p_value for row in self.rows if row.p_value is not None]
        return min(1.0, len(tests) * min(tests))

    @property
    def passed(self) -> bool:
        """Whether no test rejects the output."""
        return self.p_value >= self.alpha

    def __bool__(self) -> bool:
        return self.passed

    @property
    def worst(self) -> Score:
        """The test with the least p-value."""
        return min(self.rows, key=self._rank)

    def summary(self) -> str:
        """One line with the verdict."""
        verdict = f"{'passes' if self.passed else 'FAILS'} at level {self.alpha:g} (p = {self.p_value:.2g})"
        return printable(f"{self.source}: {verdict}, judged as {self.method}")

    def _rank(self, row: Score) -> tuple[float, float]:
        return math.inf if row.p_value is None else row.p_value, -abs(row.z)

    def _table(self, rows: Sequence[Score], title: str) -> Table:
        first = 0 if any(row.time is not None for row in self.rows) else 1  # without times, no column for them

        def cells(row: Score) -> list[Cell]:
            numbers = _short(row.estimate, 6), _short(row.true, 6), _short(row.z, 3), _short(row.p_value, 2)
            return [self._written(row.time), row.statistic, *numbers]

        columns = ["time", "statistic", "estimate", "true", "z", "p"]
        return Table(columns[first:], [cells(row)[first:] for row in rows], title)


def _short(value: float | None, digits: int) -> Cell:
    return None if value is None else sympy.Float(value, digits)


def standardized(error: float, spread: float) -> float:
    """A z-score. Without spread, any error is infinitely large."""
    if spread:
        return error / spread
    return math.copysign(math.inf, error) if error else 0.0


def normal_p(z: float) -> float:
    """Two-sided."""
    return math.erfc(abs(z) / math.sqrt(2))


def _tail(probability: Callable[[], arb]) -> float:
    def attempt(_: int) -> tuple[arb, int]:
        value = probability()
        return value, accuracy([value + 1e-300])

    return float(refine(attempt, 20, 64))


def chi_squared(time: sympy.Expr | None, name: str, observed: Doubles, expected: Doubles, freedom: int) -> Score:
    """Pearson's test of fit."""
    statistic = float(((observed - expected) ** 2 / expected).sum())
    p_value = _tail(lambda: arb(statistic / 2).gamma_upper(arb(freedom) / 2, regularized=1))
    return Score(time, name, statistic, freedom, (statistic - freedom) / math.sqrt(2 * freedom), p_value)


def poisson_p(observed: int, expected: float) -> float:
    """The chance of so many rare events or more. Past the mean, the Poisson tail bounds the binomial one."""
    return 1.0 if observed < expected + 1 else _tail(lambda: arb(expected).gamma_lower(observed, regularized=1))


def student(time: sympy.Expr | None, name: str, true: float, errors: Doubles | Sequence[float]) -> Score:
    """Student's test that independent `errors` have mean zero."""
    error = float(np.mean(errors))
    freedom = len(errors) - 1
    z = standardized(error, float(np.std(errors, ddof=1)) / math.sqrt(len(errors)))
    if freedom > 2000 or not math.isfinite(z):
        p_value = normal_p(z)
    else:
        p_value = _tail(lambda: arb(freedom / (freedom + z * z)).beta_lower(arb(freedom) / 2, 0.5, regularized=1))
    return Score(time, name, true + error, true, z, p_value)
