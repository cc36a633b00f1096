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

_SHOWN = 20


class Score(NamedTuple):
    """An estimate against the truth. With a `p_value`, it is one of the tests that decide the verdict."""

    time: sympy.Expr | None
    statistic: str
    estimate: float
    true: float
    z: float
    p_value: float | None


@dataclasses.dataclass(frozen=True, repr=False)
class Audit:
    """Random output fails if its `p_value` is below `alpha`. Right output does in at most about this share of cases.

    To pass is not to be right: a bias below about three standard errors goes unseen.
    """

    source: str
    method: str
    rows: tuple[Score, ...]
    alpha: float
    calendar: Calendar = Calendar.NUMBERS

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
        return min(self.rows, key=_rank)

    def summary(self) -> str:
        """One line with the verdict."""
        verdict = f"{'passes' if self.passed else 'FAILS'} at level {self.alpha:g} (p = {self.p_value:.2g})"
        return printable(f"{self.source}: {verdict}, judged as {self.method}")

    def table(self, worst: int | None = None) -> Table:
        """Every row, or so many of the `worst`."""
        rows = self.rows if worst is None else sorted(self.rows, key=_rank)[:worst]
        timed = any(row.time is not None for row in self.rows)
        cells: list[list[Cell]] = [
            [
                *([None if row.time is None else self.calendar.written(row.time)] if timed else []),
                *(
                    row.statistic,
                    _short(row.estimate, 6),
                    _short(row.true, 6),
                    _short(row.z, 3),
                    _short(row.p_value, 2),
                ),
            ]
            for row in rows
        ]
        title = self.summary() + f"; the {worst} worst shown" * (len(rows) < len(self.rows))
        return Table([*["time"] * timed, "statistic", "estimate", "true", "z", "p"], cells, title)

    def __repr__(self) -> str:
        return self.table(_SHOWN if len(self.rows) > _SHOWN else None).text()

    def _repr_html_(self) -> str:
        return self.table(_SHOWN if len(self.rows) > _SHOWN else None).html()


def _rank(row: Score) -> tuple[float, float]:
    return 2 if row.p_value is None else row.p_value, -abs(row.z)


def _short(value: float | None, digits: int) -> Cell:
    return None if value is None else sympy.Float(value, digits)


def standardized(error: float, spread: float) -> float:
    """A z-score. Without spread, any error is infinitely large."""
    return error / spread if spread else math.copysign(math.inf, error) if error else 0.0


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
    error, freedom = float(np.mean(errors)), len(errors) - 1
    z = standardized(error, float(np.std(errors, ddof=1)) / math.sqrt(len(errors)))
    if freedom > 2000 or not math.isfinite(z):
        return Score(time, name, true + error, true, z, normal_p(z))
    p_value = _tail(lambda: arb(freedom / (freedom + z * z)).beta_lower(arb(freedom) / 2, 0.5, regularized=1))
    return Score(time, name, true + error, true, z, p_value)
