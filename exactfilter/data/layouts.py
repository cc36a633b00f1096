"""Data from a long table (a column of types) or a wide one (a column for each type)."""

import collections
import functools
import re
from collections.abc import Hashable
from typing import Any

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.data.grid import Grid, Role, is_blank, plain_name
from exactfilter.data.numerals import NumberReader, starts_like_number
from exactfilter.data.samples import Data, Label
from exactfilter.errors import ExactFilterError, shown

_PERIODS = ("date", "year", "month", "week", "day", "generation")
TIME = Role("time", ("time", "times", "timepoint", "t", *_PERIODS, *(period + "s" for period in _PERIODS)))
TYPE = Role("type", ("type", "types", "label", "category", "allele", "haplotype", "species", "variant", "lineage"))
COUNT = Role("count", ("count", "counts", "n", "number", "frequency", "freq", "abundance"))

_TOTAL = re.compile(r"(?:grand |sub-?)?totals?|sum")
_UNLIKELY_TYPES = {*TIME.names, *COUNT.names, "all", "id", "index", "replicate", "sample", "site", "size"} - {"t"}


def is_total(label: Label) -> bool:
    return bool(_TOTAL.fullmatch(plain_name(label)))


def grid_data(
    grid: Grid, time: Hashable | None, type: Hashable | None, count: Hashable | None, layout: str | None
) -> Data:
    """The samples in `grid`. Stating the `layout` also settles whatever the table leaves in doubt."""
    if layout not in (None, "long", "wide"):
        raise ExactFilterError(f"layout (--layout) must be 'long' or 'wide', not {shown(layout)}")
    names_long_columns = type is not None or count is not None
    if layout == "wide" and names_long_columns:
        raise ExactFilterError("a wide table has no column of types or of counts; drop type= and count=, or layout=")
    index_advice = f"name a column 'time', name the index with rename_axis('time'), or use {grid.option('time')}"
    time_column = grid.require(TIME.named(time), None if grid.is_file else index_advice)
    if not grid.lines:
        raise grid.error("there are no rows below the header; add the samples")
    if layout == "long" or (layout is None and (names_long_columns or TYPE.matches(grid.header))):
        columns = time_column, grid.require(TYPE.named(type)), grid.find(COUNT.named(count))
        return _long(grid, *columns, stated=layout is not None)
    if time is None and plain_name(grid.header[time_column]) == "t" and time_column != grid.others()[0]:
        name = shown(grid.header[time_column])
        raise grid.error(f"the column {name} may be the time or a type; name the time with {grid.option('time')}")
    return _wide(grid, time_column, stated=layout is not None)


def _long(grid: Grid, time: int, type: int, count: int | None, stated: bool) -> Data:
    if len({time, type, count}) < 3:
        raise grid.error(
            "one column cannot serve as two of time, type and count; "
            f"check {grid.option('time')}, {grid.option('type')} and {grid.option('count')}"
        )
    if count is None and not stated:
        for column in grid.others(time, type):
            if any(map(starts_like_number, grid.columns[column])):
                raise grid.error(
                    f"the column {shown(grid.header[column])} may hold the counts. If it does, name it with "
                    f"{grid.option('count')}; if each row is one observation, pass {grid.option('layout', 'long')}"
                )

    def label(cell: Any) -> Label:
        if not stated and is_total(cell):
            raise ExactFilterError(
                f"{shown(cell)} looks like a row of totals; delete it, or if it is a type, "
                f"pass {grid.option('layout', 'long')}"
            )
        return grid.label(cell)

    number = grid.number_reader(time, count)
    times = _times(grid, time, number)
    labels = grid.read(type, label)
    counts = [1] * len(times) if count is None else grid.read(count, functools.partial(_count, number))
    samples: dict[sympy.Expr, dict[Label, int]] = collections.defaultdict(dict)
    for moment, name, seen in zip(times, labels, counts, strict=True):
        sample = samples[moment]
        sample[name] = sample.get(name, 0) + seen
    return Data(samples)


def _wide(grid: Grid, time: int, stated: bool) -> Data:
    columns = grid.others(time)
    labels = [grid.label(grid.header[column]) for column in columns]
    if_long = f"If one column holds the types, name it with {grid.option('type')}"
    if_wide = f"if every column but the time is a type, pass {grid.option('layout', 'wide')}"
    if not labels:
        raise grid.error("there are times but no types; add a column 'type', or a column for each type")
    for label, repeats in collections.Counter(labels).items():
        if repeats > 1:
            raise grid.error(f"{repeats} columns are named {shown(label)}; rename or merge them")
        if not stated and (len(labels) == 1 or is_total(label) or plain_name(label) in _UNLIKELY_TYPES):
            raise grid.error(
                f"no column is named 'type', and {shown(label)} may not be the name of a type. {if_long}; "
                f"delete a column of totals or of notes; {if_wide}"
            )

    number = grid.number_reader(time, *columns)
    times = _times(grid, time, number)
    count = functools.partial(_count, number)
    advice = f". Every column but the time was taken as a type, so delete a column of notes. {if_long}"
    counts = [grid.read(column, count, "" if stated else advice) for column in columns]
    rows = list(zip(*counts, strict=True))
    if not stated:
        first_rows: dict[sympy.Expr, int] = {}
        for row, moment in enumerate(times):
            if first_rows.setdefault(moment, row) != row:
                cell = shown(grid.columns[time][row])
                raise grid.error(f"the time {cell} is repeated, as in a long table. {if_long}; {if_wide}", row)
        if (total := _sum_of_the_rest(rows)) is not None:
            raise grid.error(f"the column {shown(labels[total])} is the sum of the others; delete it, or {if_wide}")
    return Data((moment, dict(zip(labels, row, strict=True))) for moment, row in zip(times, rows, strict=True))


def _sum_of_the_rest(rows: list[tuple[int, ...]]) -> int | None:
    """The position of a column of totals, in a table large enough that chance is an unlikely reason."""
    sums = [(row, sum(row)) for row in rows if any(row)]
    if len(sums) < 3 or len(rows[0]) < 3:
        return None
    return next((i for i in reversed(range(len(rows[0]))) if all(2 * row[i] == total for row, total in sums)), None)


def _times(grid: Grid, column: int, number: NumberReader) -> list[sympy.Expr]:
    if is_total(last := grid.columns[column][-1]):
        raise grid.error(f"{shown(last)} looks like a row of totals; delete it", -1, column)
    return grid.times(column, number)


def _count(number: NumberReader, cell: Any) -> int:
    if is_blank(cell):
        raise ExactFilterError("the count is missing; write 0 if the type was not seen, or delete the row")
    value = cell if type(cell) is int else number(cell)
    try:
        return parameters.count(value)
    except ExactFilterError:
        raise ExactFilterError(f"{shown(cell)} is not a whole number from 0 to {parameters.MAX_COUNT:,}") from None
