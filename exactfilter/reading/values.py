"""Another program's weights or transition probabilities, kept as it wrote them."""

import dataclasses
import re
from collections.abc import Hashable, Sequence

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.trees import HeldPower
from exactfilter.data.calendar import Calendar
from exactfilter.data.samples import Label
from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading.cells import UNSAVED, CellTable, Role, plain_name
from exactfilter.reading.numerals import NumberReader
from exactfilter.reading.times import read_times

VALUE = Role("value", ("weight", "weights", "w", "probability", "prob", "p", "value"))

_NOT_FINITE = re.compile(r"[-+]?(?:nan(?:\(\w*\))?|inf|infinity)|na|n/a|<na>|null|none|missing|#[\w/]+[!?]?|\**", re.I)
_FAR_EXPONENT = re.compile(r"([-+]?[\d.,]+)[eEdD]([-+]?0{0,9}[1-9]\d{4,17})")
_BRACKETED = re.compile(r"c?\(.*\)|\[.*\]")


@dataclasses.dataclass(frozen=True)
class ValueRow:
    """One value, and what it is of."""

    line: int  # in the file, or the position in the DataFrame
    keys: tuple[tuple[int, ...], ...]  # a vector for each key column; a single count is a vector of one
    time: sympy.Expr | None  # None if the table has no times
    text: str  # the value as typed
    value: sympy.Expr | None  # None if it is missing or not finite


@dataclasses.dataclass(frozen=True)
class ValueTable:
    """What `read_values` gives, and `compare` takes."""

    source: str
    key_names: tuple[Label, ...]  # types, or `from` and `to`, as typed
    rows: tuple[ValueRow, ...]
    calendar: Calendar = Calendar.NUMBERS  # of the times


def table_values(table: CellTable, value: Hashable | None) -> ValueTable:
    """The values in `table`, with their counts and times."""
    value_column = table.require(VALUE.named(value))
    is_transition = {"from", "to"} <= set(map(plain_name, table.header))  # elsewhere, `t` may be a type
    time_column = table.find(Role("time", ("time", "t") if is_transition else ("time",)), "keep one of them")
    key_columns = [column for column in table.others(value_column, time_column) if not is_notes(table.columns[column])]
    key_names = tuple(table.label(table.header[column]) for column in key_columns)
    if not key_names:
        raise table.error("nothing says what the values are of; add a column for each type, or 'from' and 'to'")
    if len(set(key_names)) < len(key_names):
        raise table.error(f"the columns {shown(list(key_names))} repeat a name; rename or delete one")

    number = table.number_reader(value_column, time_column)
    keys = zip(*(table.read(column, _vector) for column in key_columns), strict=True)
    dated = None if time_column is None else read_times(table, time_column, number)
    times = dated.values if dated else [None] * len(table.lines)
    values = table.read(value_column, lambda cell: typed_value(number, cell))
    cells = zip(table.lines, keys, times, values, strict=True)
    rows = tuple(ValueRow(line, key, time, *pair) for line, key, time, pair in cells)
    return ValueTable(table.source, key_names, rows, dated.calendar if dated else Calendar.NUMBERS)


def is_notes(cells: Sequence[object]) -> bool:
    """Whether a column holds only words."""
    return all(isinstance(cell, str) and cell is not UNSAVED and not re.search(r"\d", cell) for cell in cells)


def _vector(cell: object) -> tuple[int, ...]:
    if not isinstance(cell, str):
        return parameters.count_vector(cell, "the cell")
    inner = cell.removeprefix("c")[1:-1] if _BRACKETED.fullmatch(cell) else cell
    number = NumberReader(".")
    try:
        entries = re.split(r" ?[,;] ?| ", " ".join(inner.split()).removesuffix(","))
        return tuple(parameters.count(number(entry)) for entry in entries)
    except ExactFilterError:
        raise ExactFilterError(
            f"{shown(cell)} is not a count, or a vector of counts such as '3 2'; "
            "correct it, or delete the column if it holds neither the values nor counts"
        ) from None


def typed_value(number: NumberReader, cell: object) -> tuple[str, sympy.Expr | None]:
    """A cell's text, and its exact value at any exponent; None if it is missing or not finite."""
    try:
        text = str(cell)
    except ValueError:  # Python does not print integers of more than 4,300 digits
        text = shown(cell)
    if _NOT_FINITE.fullmatch(text):
        return text, None
    if far := _FAR_EXPONENT.fullmatch(text):  # too long to write out
        return text, number(far[1] + "e0") * HeldPower(sympy.Integer(10), sympy.Integer(int(far[2])))
    value = number(cell)
    if not value.is_Rational:
        raise ExactFilterError(f"{shown(text)} is not a decimal or a fraction; evaluate it first")
    return text, value
