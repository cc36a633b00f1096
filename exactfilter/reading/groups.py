"""Loci, sites and replicates: rows that belong to different series are never added up unasked."""

import functools
import itertools
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence

from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading.cells import CellTable, Role
from exactfilter.reading.labels import is_total, names_group, names_locus, names_rows


def keys(table: CellTable, columns: Sequence[int]) -> list[tuple[str, ...]]:
    """For each row, its cells in these columns, as text."""
    return list(zip(*(map(str, table.columns[column]) for column in columns), strict=True)) or [()] * len(table.lines)


def first_repeat(values: Iterable[Hashable]) -> int | None:
    """The first row whose value an earlier row has."""
    rows: dict[Hashable, int] = {}
    return next((row for row, value in enumerate(values) if rows.setdefault(value, row) != row), None)


def check_not_totals(table: CellTable, last: object, column: int | None = None) -> None:
    """Refuse the last row if its time or its series, `last`, is a word such as Total."""
    if is_total(last):
        raise table.error(f"{shown(last)} looks like a row of totals; delete it", -1, column)


def columns_named(table: CellTable, names: Iterable[Hashable], keyword: str = "by") -> list[int]:
    """The columns that the user named under `keyword`."""
    columns = []
    for name in names:
        matches = Role(keyword, (), name).matches(table.header)
        if len(matches) != 1:
            raise table.error(
                f"{keyword}= (--{keyword}) must name one of the columns {shown(list(table.header))}, not {shown(name)}"
            )
        columns += matches
    return columns


def series_names(table: CellTable, columns: Sequence[int]) -> list[Hashable]:
    """For each row, its cell in one column, or the tuple of its cells in several."""
    cells = [table.read(column, functools.partial(table.label, what="series")) for column in columns]
    return cells[0] if len(cells) == 1 else list(zip(*cells, strict=True))


def select(table: CellTable, where: Mapping[str, object]) -> tuple[CellTable, list[int]]:
    """The rows that have these values, and the columns that were asked about."""
    columns = columns_named(table, where, "where")
    for column, (name, wanted) in zip(columns, where.items(), strict=True):
        cells = table.columns[column]
        rows = [row for row, cell in enumerate(cells) if str(cell) == str(wanted) or (cell == wanted) is True]
        if not rows:
            values = list(dict.fromkeys(map(str, cells)))
            raise ExactFilterError(
                f"{table.source}: no row has {shown(wanted)} as its {shown(name)}; it has {shown(values)}"
            )
        table = table.with_rows(rows)
    return table, columns


def numbers_rows(table: CellTable, column: int, times: Sequence[Hashable]) -> bool:
    """Whether the column counts up by one from row to row, perhaps starting again at each time."""
    cells = list(map(str, table.columns[column]))
    if not all(re.fullmatch(r"[0-9]{1,18}", cell) for cell in cells):
        return False
    steps = itertools.pairwise(zip(map(int, cells), times, strict=True))
    return all(b == a + 1 or (late != early and b == int(cells[0])) for (a, early), (b, late) in steps)


def separating(
    table: CellTable,
    unused: Sequence[int],
    series: Sequence[Hashable],
    times: Sequence[Hashable],
    added: Sequence[Hashable],
    single: bool,
) -> dict[int, int]:
    """The unused columns that tell series apart, each with a row that shows it. Those named as groups come first.

    Rows of different `series` are apart already, and those with the same key in `added` would be added up.
    If `single`, each row is one observation.
    """
    found = {}
    for column in sorted(unused, key=lambda column: not names_group(table.header[column])):
        cells = list(map(str, table.columns[column]))
        if len(set(cells)) == 1:
            continue
        name = table.header[column]
        if single:
            only_numbers = names_rows(name) or len(set(zip(times, cells, strict=True))) == len(cells)
        else:  # at a single time, 1, 2, 3 may as well be replicates
            counts_up = len(set(times)) > 1 and numbers_rows(table, column, times)
            only_numbers = len(set(cells)) == len(cells) and (names_rows(name) or counts_up)
        if only_numbers and not names_group(name):
            continue
        if names_locus(name):  # a series may move from site to site as time passes, but never from locus to locus
            together = series
        elif names_group(name):
            together = times
        else:
            together = added
        first: dict[Hashable, str] = {}
        for row, (key, cell) in enumerate(zip(together, cells, strict=True)):
            if first.setdefault(key, cell) != cell:
                found[column] = row
                break
    return found


def refusal(table: CellTable, column: int, row: int, advice: str = "") -> ExactFilterError:
    """The error for rows that this column separates."""
    name = table.header[column]
    value = str(table.columns[column][row])
    keep = f"where={{{shown(name)}: {shown(value)}}}"
    apart = f"by={shown(name)}"
    pool = "pool=True"
    if table.is_file:
        keep += f" (--where {shown(f'{name}={value}')})"
        apart += f" (--by {shown(name)})"
        pool += " (--pool)"
    return table.error(
        f"the column {shown(name)} separates rows that would be added up. Keep one series with {keep}, "
        f"take them as independent with {apart}, or add them all with {pool}{advice}",
        row,
    )
