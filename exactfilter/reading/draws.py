"""Another program's draws of one mass, perhaps weighted, at several times and from several runs."""

import collections
import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Doubles
from exactfilter.arithmetic.doubles import floats
from exactfilter.data.calendar import Calendar
from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading.cells import CellTable, Role, is_blank, is_frame, words
from exactfilter.reading.numerals import NumberReader
from exactfilter.reading.summaries import RUN, optional_times
from exactfilter.reading.times import TIME
from exactfilter.reading.values import typed_value

_WEIGHT = Role("weight", ("weight", "weights", "w"))
_LOG_WEIGHT = Role("log weight", ("log_weight", "log weight", "logweight", "logw", "log_w"))
_NUMBERING = ("particle", "index", "id", "i", "iteration")
_NOTES = ("note", "notes", "remark", "remarks", "comment", "comments")  # other words may tell types or chains apart


class Cloud(NamedTuple):
    """The draws of one run at one time. The weights need not add up to 1."""

    values: Doubles
    weights: Doubles


@dataclasses.dataclass(frozen=True)
class Draws:
    """For each time, a cloud from each run."""

    source: str
    clouds: Mapping[sympy.Expr | None, Sequence[Cloud]]
    calendar: Calendar = Calendar.NUMBERS


def role(value: Hashable | None, cell: object) -> Role:
    """The column of draws, which may bear the name of their type."""
    own = (cell.casefold(),) if isinstance(cell, str) else ()
    return Role("value", (*own, "draw", "draws", "value", "mass", "frequency", "x"), value)


def is_array(source: object) -> bool:
    """Whether `source` is an array or a list of numbers, and not a table or a list of records."""
    if isinstance(source, list | tuple):
        return not any(isinstance(item, Mapping) for item in source[:1])
    return bool(getattr(source, "ndim", 0)) and not is_frame(source)


def from_arrays(values: object, weights: object) -> Draws:
    """One run's draws, or a row of them for each run."""
    draws = _matrix(values, "the draws")
    masses = np.ones_like(draws) if weights is None else _matrix(weights, "the weights")
    if masses.shape != draws.shape:
        raise ExactFilterError(f"the draws have the shape {draws.shape}, and the weights {masses.shape}")
    return Draws("the draws", {None: [_cloud("the draws", *pair) for pair in zip(draws, masses, strict=True)]})


def _matrix(values: object, name: str) -> Doubles:
    try:
        array = np.asarray(values)
        matrix = np.atleast_2d(floats(array) if array.dtype == object else array.astype(float))
    except ValueError:
        matrix = np.empty(0)
    if matrix.ndim != 2 or not matrix.size:
        raise ExactFilterError(f"{name} must be a list of numbers, or equally long lists with one for each run")
    return matrix.T if matrix.shape[1] == 1 else matrix


def _cloud(source: str, values: Doubles, weights: Doubles) -> Cloud:
    if not np.isfinite(values).all():
        raise ExactFilterError(f"{source}: a draw is not a finite number")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ExactFilterError(f"{source}: weights must be finite, not negative and not all zero; are they logarithms?")
    return Cloud(values, weights / weights.max())


def from_table(table: CellTable, value: Hashable | None, cell: object) -> Draws:
    """A row for each draw."""
    column = table.require(role(value, cell))
    run_column = table.find(RUN)
    time_column = table.find(TIME)
    log_column = table.find(_LOG_WEIGHT)
    weight_column = table.find(_WEIGHT) if log_column is None else log_column
    for other in table.others(column, run_column, time_column, weight_column):
        if words(table.header[other]) not in (*_NUMBERING, *_NOTES):
            raise table.error(
                f"the column {table.names(other)} is none of time, run, weight, log_weight and particle, and "
                f"the draws are in {table.names(column)}; rename or delete it"
            )
    for place in (run_column, time_column):
        if place is not None:
            _check_filled_alike(table, place)
    number = table.number_reader(column, weight_column, time_column)
    times, calendar = optional_times(table, time_column, number)
    values = _doubles(table, column, number)
    are_logarithms = log_column is not None
    weights = np.ones_like(values) if weight_column is None else _doubles(table, weight_column, number, are_logarithms)
    runs = [""] * len(times) if run_column is None else table.read(run_column, str)
    groups: dict[sympy.Expr | None, dict[str, list[int]]] = collections.defaultdict(dict)
    for row, (time, run) in enumerate(zip(times, runs, strict=True)):
        groups[time].setdefault(run, []).append(row)

    def cloud(rows: list[int]) -> Cloud:
        own = np.exp(weights[rows] - weights[rows].max()) if are_logarithms else weights[rows]
        return _cloud(table.source, values[rows], own)

    return Draws(table.source, {time: list(map(cloud, rows.values())) for time, rows in groups.items()}, calendar)


def _check_filled_alike(table: CellTable, column: int) -> None:
    """Draws with an empty cell would make a cloud of their own."""
    blanks = list(map(is_blank, table.columns[column]))
    if any(blanks) and not all(blanks):
        raise table.error("the cell is empty; fill it in, or delete the row", blanks.index(True), column)


def _doubles(table: CellTable, column: int, number: NumberReader, are_logarithms: bool = False) -> Doubles:
    def convert(cell: object) -> float:
        if isinstance(cell, float):
            return cell
        text, value = typed_value(number, cell)
        if value is None:
            return -np.inf if text.casefold() in ("-inf", "-infinity") else np.nan
        return float(value.p / value.q if value.is_Rational and abs(value.p) < value.q << 1000 else value)

    doubles = np.array(table.read(column, convert))
    is_valid = doubles < np.inf if are_logarithms else np.isfinite(doubles)
    if not is_valid.all():
        row = int(is_valid.argmin())
        cell = table.columns[column][row]
        raise table.error(f"{shown(cell)} is not a finite number; correct it, or delete the row", row, column)
    return doubles
