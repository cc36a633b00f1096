"""Loci, sites and replicates: rows that belong to different series are never added up unasked."""

import functools
import itertools
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence

from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading.cells import CellTable, Role, words

_LOCUS = r"locus|loci|snp|marker|gene|chr|chrom|chromosome|pos|position"
_PLACE = r"series|site|plot|station|location|region|country|rep|replicate|pop|population|group|treatment|cage"
_GROUP = re.compile(rf"(?:{_LOCUS}|{_PLACE})(?: ?(?:id|name|no|number))?")
_IDENTIFIER = re.compile(r"(?:.* )?id|index|row|obs|observation|record|individual|ind|specimen")


def is_group_name(name: object) -> bool:
    """Whether it is a usual name for a column of series."""
    return bool(_GROUP.fullmatch(words(name)))


def names_group(table: CellTable, column: int) -> bool:
    """Whether the column has such a name."""
    return is_group_name(table.header[column])


def is_named(table: CellTable, column: int) -> bool:
    """Whether the column is named for the series or for the observation."""
    return names_group(table, column) or names_identifier(table, column)


def names_identifier(table: CellTable, column: int) -> bool:
    """Whether the column has a usual name for the number of an observation."""
    return not names_group(table, column) and bool(_IDENTIFIER.fullmatch(words(table.header[column])))


def keys(table: CellTable, columns: Sequence[int]) -> list[tuple[str, ...]]:
    """For each row, its cells in these columns, as text."""
    return list(zip(*(map(str, table.columns[column]) for column in columns), strict=True)) or [()] * len(table.lines)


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
    names: Sequence[Hashable],
    times: Sequence[Hashable],
    added: Sequence[Hashable],
    single: bool,
) -> dict[int, int]:
    """The unused columns that tell series apart, each with a row that shows it. Those named as groups come first.

    Rows of different `names` are apart already, and those with the same key in `added` would be added up.
    If `single`, each row is one observation.
    """
    found = {}
    for column in sorted(unused, key=lambda column: not names_group(table, column)):
        cells = list(map(str, table.columns[column]))
        if len(set(cells)) == 1:
            continue
        is_group, is_identifier = names_group(table, column), names_identifier(table, column)
        if single:
            only_numbers = is_identifier or len(set(zip(times, cells, strict=True))) == len(cells)
        else:  # at a single time, 1, 2, 3 may as well be replicates
            counts_up = len(set(times)) > 1 and numbers_rows(table, column, times)
            only_numbers = len(set(cells)) == len(cells) and (is_identifier or counts_up)
        if only_numbers and not is_group:
            continue
        # A series may move from site to site as time passes, but never from locus to locus.
        is_locus = is_group and re.match(_LOCUS, words(table.header[column]))
        together = names if is_locus else times if is_group else added
        first: dict[Hashable, str] = {}
        for row, (key, cell) in enumerate(zip(together, cells, strict=True)):
            if first.setdefault(key, cell) != cell:
                found[column] = row
                break
    return found


def refusal(table: CellTable, column: int, row: int, advice: str = "") -> ExactFilterError:
    """The error for rows that this column separates."""
    name, value = table.header[column], str(table.columns[column][row])
    keep, pool = f"where={{{shown(name)}: {shown(value)}}}", "pool=True"
    apart = f"by={shown(name)}"
    if table.is_file:
        keep, pool = f"{keep} (--where {shown(f'{name}={value}')})", f"{pool} (--pool)"
        apart += f" (--by {shown(name)})"
    return table.error(
        f"the column {shown(name)} separates rows that would be added up. Keep one series with {keep}, "
        f"take them as independent with {apart}, or add them all with {pool}{advice}",
        row,
    )
