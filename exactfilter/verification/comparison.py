"""Another program's numbers, row by row against proven ones."""

import collections
import dataclasses
import enum
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import sympy
from flint import arb

from exactfilter.arithmetic import printing
from exactfilter.arithmetic.balls import enclose
from exactfilter.arithmetic.precision import (
    MAX_DIGITS,
    accuracy,
    around,
    at_precision,
    bits_for,
    checked_digits,
    floor_of,
    to_float,
)
from exactfilter.data.calendar import Calendar
from exactfilter.display.tables import Cell, Table, headings, printable
from exactfilter.lattices.lattice import Counts
from exactfilter.reading.summaries import OF_ALL_DATA, Summaries, Summary
from exactfilter.reading.values import ValueRow, ValueTable
from exactfilter.verification.findings import Findings
from exactfilter.verification.references import Key, Reference
from exactfilter.verification.summaries import SummaryKey, key_of

DISTANCE_DIGITS = 6
_LEAST_SHOWN = 10  # digits of a true value
_SUMMARY_GUARD_DIGITS = 6
_GUARD_DIGITS = (14, 120)  # beyond the table's longest number; the second if a row still matches entirely
_ZERO = arb(0)


class Fault(enum.StrEnum):
    """What can be wrong with a row, besides its digits."""

    NOT_A_NUMBER = "not a number"
    NEGATIVE = "negative"
    IMPOSSIBLE = "impossible"
    DUPLICATE = "duplicate"
    MISSING = "missing"


class Row(NamedTuple):
    """`digits` is the largest d for which the error is proven to be below one unit in the true value's digit d."""

    line: int | None  # None if the row is missing
    time: sympy.Expr | None
    start: Counts  # empty for a weight
    counts: Counts
    given: str | None  # as typed
    true: sympy.Expr
    digits: float  # a whole number, or infinity for an exact 0 or 1
    faults: tuple[Fault, ...]
    quantity: str | None = None  # for a summary, such as "mean", in place of the counts
    label: str | None = None
    series: str | None = None


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison(Findings[Row]):
    """The table's `rows` in order, and then those that it lacks.

    `total_variation` is half the sum of the errors, for the worst law if there are several. Duplicates after the first
    row are left out of it, and non-numbers count as zero. Unless it is `resolved`, it is only an upper bound.
    """

    source: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    total_variation: sympy.Expr | None  # None for summaries
    resolved: bool
    calendar: Calendar = Calendar.NUMBERS  # of the times
    _most_shown = 10

    def having(self, fault: Fault) -> list[Row]:
        """The rows with this fault."""
        return [row for row in self.rows if fault in row.faults]

    @property
    def negative(self) -> list[Row]:
        """Rows below zero."""
        return self.having(Fault.NEGATIVE)

    @property
    def missing(self) -> list[Row]:
        """Components of positive weight that have no row."""
        return self.having(Fault.MISSING)

    @property
    def impossible(self) -> list[Row]:
        """Rows that are not zero, and should be."""
        return self.having(Fault.IMPOSSIBLE)

    @property
    def duplicates(self) -> list[Row]:
        """Rows whose counts an earlier row has."""
        return self.having(Fault.DUPLICATE)

    @property
    def non_numbers(self) -> list[Row]:
        """Rows whose value is not a number."""
        return self.having(Fault.NOT_A_NUMBER)

    @property
    def worst(self) -> Row:
        """Of the table's own rows, the one with the fewest correct digits; among equals, the first with a fault."""
        return min((row for row in self.rows if row.line is not None), key=self._rank)

    def meets(self, digits: int) -> bool:
        """Whether every row has so many correct digits, and none has a fault or is missing."""
        wanted = checked_digits(digits) or 0
        return all(row.digits >= wanted and not row.faults for row in self.rows)

    def summary(self) -> str:
        """One line with the worst row, the distance and the faults."""
        faults = collections.Counter(fault for row in self.rows for fault in row.faults)
        found = ", ".join(f"{faults[fault]:,} {fault}" for fault in Fault if faults[fault]) or "no faults"
        listed = len(self.rows) - faults[Fault.MISSING]
        worst = self.worst
        parts = [
            "1 row" if listed == 1 else f"{listed:,} rows",
            "all exact" if worst.digits == math.inf else f"worst {worst.digits} digits (line {worst.line})",
        ]
        if self.total_variation is not None:
            distance = printing.text(self.total_variation)
            parts.append(f"total variation {distance}" if self.resolved else f"total variation at most {distance}")
        return printable(f"{self.source}: {', '.join(parts)}, {found}")

    def _rank(self, row: Row) -> tuple[float, bool]:
        return row.digits, not row.faults

    def _table(self, rows: Sequence[Row], title: str) -> Table:
        has_times = any(row.time is not None for row in self.rows)
        before = ["line", "time"] if has_times else ["line"]
        after = ["given", "true", "digits", "faults"]
        columns = [*before, *headings(self.columns, ["line", "time", *after]), *after]

        def cells(row: Row) -> list[Cell]:
            place: list[Cell] = [row.line, self._written(row.time)] if has_times else [row.line]
            digits = "all" if row.digits == math.inf else row.digits
            return [*place, *self._key_cells(row), row.given, row.true, digits, ", ".join(row.faults)]

        return Table(columns, list(map(cells, rows)), title)

    def _key_cells(self, row: Row) -> Sequence[Cell]:
        if row.quantity:
            return [row.quantity, row.label, row.series][: len(self.columns)]
        if row.start:
            return [" ".join(map(str, counts)) for counts in (row.start, row.counts)]
        return row.counts


def compare_summaries(table: Summaries, truths: Callable[[int], Mapping[SummaryKey, sympy.Expr]]) -> Comparison:
    """The correct digits of means, spreads and likelihoods, given a function from digits to their `truths`."""
    typed = max(map(_significant_digits, table.rows))
    digits = min(max(typed, _LEAST_SHOWN) + _SUMMARY_GUARD_DIGITS, MAX_DIGITS)
    true_values = truths(digits)

    def rows() -> Iterator[Row]:
        seen = set()
        for row in table.rows:
            key = key_of(row)
            true = around(true_values[key], digits)
            is_repeated = key in seen and row.quantity not in OF_ALL_DATA
            _, correct, faults = _graded(row.value, true, is_repeated, may_be_negative=row.quantity == "log_likelihood")
            written = to_float(true, min(max(typed + 2, _LEAST_SHOWN), digits - 3))
            yield Row(
                row.line, key.time, (), (), row.text, written, correct, faults, row.quantity, key.label, row.series
            )
            seen.add(key)

    found = at_precision(bits_for(digits) + 64, lambda: tuple(rows()))
    of_series = ("series",) if any(row.series for row in found) else ()
    return Comparison(table.source, ("quantity", "type", *of_series), found, None, True, table.calendar)


def compare_values(values: ValueTable, truth: Reference, complete: bool) -> Comparison:
    """The correct digits of weights or transition probabilities."""
    typed = max(_significant_digits(row) for row in values.rows)
    for guard in _GUARD_DIGITS:
        digits = min(typed + guard, MAX_DIGITS)
        shown_digits = min(max(typed + 2, _LEAST_SHOWN), digits)
        work = functools.partial(_compared, values, truth, truth.truths(digits), complete, shown_digits)
        comparison, settled = at_precision(bits_for(digits) + 64, work)
        if settled:
            break
    return comparison


def _significant_digits(row: ValueRow | Summary) -> int:
    """For a fraction, those of both its parts."""
    if row.value is None:
        return 0
    mantissa = row.text.lower().replace("d", "e").partition("e")[0]
    return sum(map(str.isdigit, mantissa.lstrip("+-0.,")))


def _compared(
    table: ValueTable, reference: Reference, values: dict[Key, arb], complete: bool, shown_digits: int
) -> tuple[Comparison, bool]:
    """The comparison, and whether these `values` are accurate enough to show every error."""
    rows = []
    seen = set()
    settled = True
    distances: dict[object, arb] = collections.defaultdict(arb)
    for row, key in zip(table.rows, reference.keys, strict=True):
        true = values.get(key, _ZERO)
        error, digits, faults = _graded(row.value, true, is_repeated=key in seen)
        rows.append(Row(row.line, *key, row.text, to_float(true, shown_digits), digits, faults))
        settled = settled and (error.is_zero() or error.rel_accuracy_bits() > 4)
        if key not in seen:
            distances[key[:2]] += error / 2
        seen.add(key)
    for key, true in values.items() if complete else ():
        if key not in seen:
            rows.append(Row(None, *key, None, to_float(true, shown_digits), 0, (Fault.MISSING,)))
            distances[key[:2]] += true / 2
    distance = functools.reduce(arb.max, distances.values())
    resolved = accuracy([distance]) >= bits_for(DISTANCE_DIGITS)
    written = to_float(distance, DISTANCE_DIGITS) if resolved else to_float(2 * distance.abs_upper(), 1)
    comparison = Comparison(table.source, reference.columns, tuple(rows), written, resolved, table.calendar)
    return comparison, settled and resolved


def _graded(
    value: sympy.Expr | None, true: arb, is_repeated: bool, may_be_negative: bool = False
) -> tuple[arb, float, tuple[Fault, ...]]:
    """The error, the correct digits and the faults of one number. None, for no number, counts as zero."""
    given = _ZERO if value is None else enclose(value)
    error = abs(given - true)
    has = {
        Fault.NOT_A_NUMBER: value is None,
        Fault.NEGATIVE: given < 0 and not may_be_negative,
        Fault.IMPOSSIBLE: true.is_zero() and not given.is_zero(),
        Fault.DUPLICATE: is_repeated,
    }
    digits = 0 if value is None else _correct_digits(abs(true), error)
    return error, digits, tuple(fault for fault in has if has[fault])


def _correct_digits(true: arb, error: arb) -> float:
    if error.is_zero():
        return math.inf
    if true.is_zero():
        return 0
    log_ten = arb.const_log10()
    leading = (true.log() / log_ten).lower()
    wrong = (error.abs_upper().log() / log_ten).upper()
    return max(0, floor_of(leading) - floor_of(wrong))
