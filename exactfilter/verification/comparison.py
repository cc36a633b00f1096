"""Another program's numbers, row by row against proven ones."""

import collections
import dataclasses
import enum
import functools
import math
from collections.abc import Callable, Iterator, Mapping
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
from exactfilter.display.tables import Table, headings, printable
from exactfilter.lattices.lattice import Counts
from exactfilter.reading.summaries import OF_ALL_DATA, Summaries, Summary
from exactfilter.reading.values import ValueRow, ValueTable
from exactfilter.verification.references import Key, Reference
from exactfilter.verification.summaries import Subject, subject_of

DISTANCE_DIGITS = 6
_SHOWN = 10
_LEAST_SHOWN = 10  # digits of a true value
_SUMMARY_GUARD_DIGITS = 6
_GUARD_DIGITS = (14, 120)  # beyond the table's longest number; the second if a row still matches entirely


class Fault(enum.StrEnum):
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
class Comparison:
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
        return min((row for row in self.rows if row.line is not None), key=_badness)

    def meets(self, digits: int) -> bool:
        """Whether every row has so many correct digits, and none has a fault or is missing."""
        wanted = checked_digits(digits) or 0
        return all(row.digits >= wanted and not row.faults for row in self.rows)

    def summary(self) -> str:
        """One line with the worst row, the distance and the faults."""
        faults = collections.Counter(fault for row in self.rows for fault in row.faults)
        found = ", ".join(f"{faults[fault]:,} {fault}" for fault in Fault if faults[fault]) or "no faults"
        worst, listed = self.worst, len(self.rows) - faults[Fault.MISSING]
        accuracy = "all exact" if worst.digits == math.inf else f"worst {worst.digits} digits (line {worst.line})"
        distance = ""
        if self.total_variation is not None:
            distance = f"total variation {'at most ' * (not self.resolved)}{printing.text(self.total_variation)}, "
        return printable(f"{self.source}: {listed:,} rows, {accuracy}, {distance}{found}")

    def table(self, worst: int | None = None) -> Table:
        """Every row, or so many of the `worst`."""
        rows = self.rows if worst is None else sorted(self.rows, key=_badness)[:worst]
        timed, others = any(row.time is not None for row in self.rows), ["given", "true", "digits", "faults"]
        columns = ["line", *["time"] * timed, *headings(self.columns, ["line", "time", *others]), *others]
        cells = [
            [
                row.line,
                *([None if row.time is None else self.calendar.written(row.time)] if timed else []),
                *([" ".join(map(str, part)) for part in (row.start, row.counts)] if row.start else row.counts),
                *([row.quantity, row.label, row.series][: len(self.columns)] if row.quantity else []),
                *(row.given, row.true, "all" if row.digits == math.inf else row.digits, ", ".join(row.faults)),
            ]
            for row in rows
        ]
        return Table(columns, cells, self.summary() + f"; the {worst} worst shown" * (len(rows) < len(self.rows)))

    def __repr__(self) -> str:
        return self.table(_SHOWN if len(self.rows) > _SHOWN else None).text()

    def _repr_html_(self) -> str:
        return self.table(_SHOWN if len(self.rows) > _SHOWN else None).html()


def _badness(row: Row) -> tuple[float, bool]:
    return row.digits, not row.faults


def compare_summaries(table: Summaries, truths: Callable[[int], Mapping[Subject, sympy.Expr]]) -> Comparison:
    """The correct digits of means, spreads and likelihoods, given a function from digits to their `truths`."""
    typed = max(map(_significant_digits, table.rows))
    digits = min(max(typed, _LEAST_SHOWN) + _SUMMARY_GUARD_DIGITS, MAX_DIGITS)
    true_values = truths(digits)

    def rows() -> Iterator[Row]:
        seen, log_ten = set(), arb(10).log()
        for row in table.rows:
            subject = subject_of(row)
            true, given = around(true_values[subject], digits), arb(0) if row.value is None else enclose(row.value)
            is_negative = given < 0 and row.quantity != "log_likelihood"
            is_repeated = subject in seen and row.quantity not in OF_ALL_DATA
            faults = _faults(row.value is None, is_negative, true.is_zero() and not given.is_zero(), is_repeated)
            correct = 0 if row.value is None else _correct_digits(abs(true), abs(given - true), log_ten)
            written = to_float(true, min(max(typed + 2, _LEAST_SHOWN), digits - 3))
            names = (row.quantity, subject.label, row.series)
            yield Row(row.line, subject.time, (), (), row.text, written, correct, faults, *names)
            seen.add(subject)

    found = at_precision(bits_for(digits) + 64, lambda: tuple(rows()))
    of_series = ("series",) if any(row.series for row in found) else ()
    return Comparison(table.source, ("quantity", "type", *of_series), found, None, True, table.calendar)


def _faults(*checks: bool) -> tuple[Fault, ...]:
    return tuple(fault for fault, found in zip(Fault, checks, strict=False) if found)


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
    mantissa = row.text.lower().replace("d", "e").partition("e")[0]
    typed = sum(map(str.isdigit, mantissa.lstrip("+-0.,")))
    return 0 if row.value is None else typed


def _compared(
    table: ValueTable, reference: Reference, values: dict[Key, arb], complete: bool, shown_digits: int
) -> tuple[Comparison, bool]:
    """The comparison, and whether these `values` are accurate enough to show every error."""
    rows, seen, settled = [], set(), True
    distances: dict[object, arb] = collections.defaultdict(arb)
    zero, log_ten = arb(0), arb(10).log()
    for row, key in zip(table.rows, reference.keys, strict=True):
        true, given = values.get(key, zero), zero if row.value is None else enclose(row.value)
        error = abs(given - true)
        faults = _faults(row.value is None, given < 0, true.is_zero() and not given.is_zero(), key in seen)
        digits = 0 if row.value is None else _correct_digits(true, error, log_ten)
        rows.append(Row(row.line, *key, row.text, to_float(true, shown_digits), digits, faults))
        settled = settled and (error.is_zero() or error.rel_accuracy_bits() > 4)
        distances[key[:2]] += zero if key in seen else error / 2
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


def _correct_digits(true: arb, error: arb, log_ten: arb) -> float:
    if error.is_zero() or true.is_zero():
        return math.inf if error.is_zero() else 0
    leading, wrong = (true.log() / log_ten).lower(), (error.abs_upper().log() / log_ten).upper()
    return max(0, floor_of(leading) - floor_of(wrong))
