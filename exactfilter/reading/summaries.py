"""Another program's means, spreads, intervals and log-likelihoods, kept as it wrote them."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import sympy

from exactfilter.data.calendar import Calendar
from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading.cells import CellTable, Role, is_blank, words
from exactfilter.reading.layouts import TYPE
from exactfilter.reading.numerals import NumberReader
from exactfilter.reading.times import TIME, read_times
from exactfilter.reading.values import VALUE, is_notes, typed_value

QUANTITY = Role("quantity", ("quantity", "statistic"))
SERIES = Role("series", ("series", "locus"))
RUN = Role("run", ("run", "replicate", "rep", "seed", "chain"))

_SPELLINGS = {
    "mean": ("mean", "posterior mean"),
    "sd": ("sd", "std", "stdev", "std dev", "standard deviation"),
    "variance": ("variance", "var"),
    "lower": ("lower",),
    "upper": ("upper",),
    "log_likelihood": ("log likelihood", "loglikelihood", "loglik", "log lik", "log l"),
    "likelihood": ("likelihood",),
}
OF_ALL_DATA = ("log_likelihood", "likelihood")


class Summary(NamedTuple):
    """One number. For a weight, `label` lists the counts, as in "a=2 b=1"."""

    line: int
    quantity: str
    time: sympy.Expr | None
    label: str | None
    run: Hashable
    text: str
    value: sympy.Expr | None
    series: str | None = None


@dataclasses.dataclass(frozen=True)
class Summaries:
    """If `replicated`, the rows come from several independent runs of a random algorithm."""

    source: str
    rows: tuple[Summary, ...]
    calendar: Calendar
    replicated: bool


def quantity_of(name: object) -> str | None:
    """Our name for a quantity, if `name` is one."""
    return next((ours for ours, spellings in _SPELLINGS.items() if words(name) in spellings), None)


def table_summaries(table: CellTable, value: Hashable | None) -> Summaries:
    """From a column for each quantity; or from one that names the quantity, and one of values."""
    named = table.find(QUANTITY)
    type_column = table.find(TYPE)
    run_column = table.find(RUN)
    time_column = table.find(TIME, "keep one of them")
    series_column = table.find(SERIES)
    if named is None:
        wide = {column: name for column in table.others() if (name := quantity_of(table.header[column]))}
        quantities = {column: [name] * len(table.lines) for column, name in wide.items()}
    else:
        table = table.with_rows([row for row, cell in enumerate(table.columns[named]) if cell != "note"])
        quantities = {table.require(VALUE.named(value)): table.read(named, _quantity)}
    others = table.others(named, type_column, run_column, time_column, series_column, *quantities)
    if unknown := [column for column in others if not is_notes(table.columns[column])]:
        raise table.error(
            f"the column {table.names(unknown[0])} is none of series, time, type, run, "
            f"{', '.join(_SPELLINGS)}; rename or delete it"
        )
    number = table.number_reader(*quantities, time_column)
    times, calendar = optional_times(table, time_column, number)
    labels = _optional_texts(table, type_column)
    series = _optional_texts(table, series_column)
    runs = _optional_texts(table, run_column)
    values = {column: table.read(column, lambda cell: typed_value(number, cell)) for column in quantities}
    rows = tuple(
        Summary(line, names[row], times[row], labels[row], runs[row], *values[column][row], series[row])
        for row, line in enumerate(table.lines)
        for column, names in quantities.items()
    )
    timed = {row.quantity for row in rows if row.time is not None}.difference(OF_ALL_DATA)
    for row in rows:
        if row.quantity in timed and row.time is None and row.value is not None:
            message = f"this {row.quantity} has no time, and others have; fill it in"
            raise table.error(message, table.lines.index(row.line), time_column)
    return Summaries(table.source, rows, calendar, len(set(runs)) > 1)


def _optional_texts(table: CellTable, column: int | None) -> list[str | None]:
    return [None] * len(table.lines) if column is None else [text or None for text in table.read(column, str)]


def _quantity(cell: object) -> str:
    if name := "weight" if cell == "weight" else quantity_of(cell):
        return name
    raise ExactFilterError(f"{shown(cell)} is none of weight, {', '.join(_SPELLINGS)}")


def optional_times(
    table: CellTable, column: int | None, number: NumberReader
) -> tuple[Sequence[sympy.Expr | None], Calendar]:
    """Each row's time, or None where it has none."""
    rows = [] if column is None else [row for row, cell in enumerate(table.columns[column]) if not is_blank(cell)]
    if column is None or not rows:
        return [None] * len(table.lines), Calendar.NUMBERS
    dated = read_times(table.with_rows(rows), column, number)
    by_row = dict(zip(rows, dated.values, strict=True))
    return [by_row.get(row) for row in range(len(table.lines))], dated.calendar
