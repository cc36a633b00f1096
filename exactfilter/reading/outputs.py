"""Telling what kind of output another program wrote, or this one: weights, summaries, draws or frequencies."""

import dataclasses
import decimal
import json
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import sympy

from exactfilter.display.tables import Table
from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading import draws
from exactfilter.reading.cells import CellTable, Role, frame_table, is_frame, plain_name
from exactfilter.reading.draws import Draws
from exactfilter.reading.headers import read_table
from exactfilter.reading.sources import Dialect, Source, load
from exactfilter.reading.summaries import QUANTITY, Summaries, quantity_of, table_summaries
from exactfilter.reading.values import VALUE, ValueTable, table_values

COUNT = Role("count", ("count", "counts", "frequency", "freq"))

_PLACES = ("series", "time", "type")
_JSON = re.compile(r'\s*(?:\{\s*"|\[\s*\{)')
_NUMBER = re.compile(r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?\s*")


class Frequencies(NamedTuple):
    """How often a simulation ended in each state: as counts, or as shares of so many `draws`."""

    table: ValueTable
    draws: int | None


Output = ValueTable | Summaries | Draws | Frequencies


@dataclasses.dataclass(frozen=True)
class Hints:
    """What the user said of the output. See `compare`."""

    value: str | None = None
    cell: object = None
    draws: int | None = None
    weights: object = None


def read_output(source: object, hints: Hints, dialect: Dialect | None = None) -> Output:
    """The output in a file, a DataFrame, a `Table`, an array, a number or a JSON document."""
    if isinstance(source, Output):
        return Frequencies(source, hints.draws) if isinstance(source, ValueTable) and hints.draws else source
    if draws.is_array(source):
        return draws.from_arrays(source, hints.weights)
    if hints.weights is not None:
        raise ExactFilterError("weights= goes with an array of draws; in a table, name their column 'weight'")
    return _interpreted(_cells(source, hints, dialect or Dialect()), hints)


def _cells(source: object, hints: Hints, dialect: Dialect) -> CellTable:
    if is_frame(source):
        return frame_table(source)
    if isinstance(source, Table):
        return _document("the table", source.records())
    if isinstance(source, Mapping | list):
        return _document("the document", source)
    is_number = isinstance(source, numbers.Real | decimal.Decimal | sympy.Expr)
    if is_number or (isinstance(source, str) and _NUMBER.fullmatch(source)):
        return CellTable("the number", [_likelihood_name(source)], [[source]], [1])
    name, content = load(cast(Source, source))
    opening = content[:25_000]
    if isinstance(opening, bytes):
        opening = opening.decode(json.detect_encoding(opening), "replace")
    if _NUMBER.fullmatch(opening):
        return CellTable(name, [_likelihood_name(opening)], [[opening.strip()]], [1], 0)
    if _JSON.match(opening):
        try:
            return _document(name, json.loads(content, parse_float=str, parse_constant=str))
        except (ValueError, RecursionError) as error:
            raise ExactFilterError(f"cannot read {name} as JSON: {error}") from None

    def is_header(cells: Sequence[object]) -> object:
        roles = (VALUE.named(hints.value), COUNT, draws.role(hints.value, hints.cell))
        return any(role.matches(cells) for role in roles) or any(map(quantity_of, cells))

    return read_table(name, content, is_header, dialect)


def _likelihood_name(number: object) -> str:
    """The logarithm of a probability is never positive."""
    return "likelihood" if re.match(r"\s*\+?[0.]*[1-9]", str(number)) else "log_likelihood"


def _document(name: str, document: object) -> CellTable:
    """A list of records, or a report of ours, whose parts become one value to a row as in its CSV."""
    if isinstance(document, Mapping):
        document = document.get("rows") or _flattened(name, document)
    rows = _records(name, document)
    if not rows:
        raise ExactFilterError(f"{name} holds no rows, summary, components or log_likelihood to compare")
    header = list(dict.fromkeys(key for row in rows for key in row))
    columns = [["" if row.get(key) is None else row[key] for row in rows] for key in header]
    return CellTable(name, header, columns, range(1, len(rows) + 1))


def _records(name: str, records: object) -> list[Mapping[str, object]]:
    if not isinstance(records, list) or not all(isinstance(record, Mapping) for record in records):
        raise ExactFilterError(f"{name} must list its rows as objects, with a name for each cell")
    return records


def _flattened(name: str, report: Mapping[str, object]) -> list[Mapping[str, object]]:
    summary = _records(name, report.get("summary", []))
    components = report.get("components", [])
    rows: list[Mapping[str, object]] = [
        {"quantity": key, **{place: row.get(place) for place in _PLACES}, "value": value}
        for row in summary
        for key, value in row.items()
        if key not in _PLACES
    ]
    last = summary[-1].get("time") if summary else None
    for row in [] if isinstance(components, str) else _records(name, components):  # text says why there are none
        counts = " ".join(f"{label}={count}" for label, count in row.items() if label != "weight" and count)
        rows.append({"quantity": "weight", "time": last, "type": counts, "value": row.get("weight")})
    if "log_likelihood" in report:
        rows.append({"quantity": "log_likelihood", "value": report["log_likelihood"]})
    return rows


def _interpreted(table: CellTable, hints: Hints) -> Output:
    has_values = bool(VALUE.named(hints.value).matches(table.header))
    if QUANTITY.matches(table.header) or (any(map(quantity_of, table.header)) and not has_values):
        return table_summaries(table, hints.value)
    if hints.cell is not None:
        return draws.from_table(table, hints.value, hints.cell)
    counted = COUNT.matches(table.header)
    if counted and not has_values:
        return Frequencies(table_values(table, table.header[counted[0]]), hints.draws)
    if not has_values and draws.role(None, None).matches(table.header):
        raise table.error(f"for draws, say of which type, with cell= (--cell); the columns are {shown(table.header)}")
    values = table_values(table, hints.value)
    return Frequencies(values, hints.draws) if hints.draws or plain_name(hints.value) in COUNT.names else values
