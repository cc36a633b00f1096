"""Panels from tables with a row for each locus and columns for each time: counts with sizes, or PoPoolation's sync."""

import re
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from exactfilter.arithmetic.arrays import Integers
from exactfilter.data.calendar import read_alike
from exactfilter.data.panel import Panel
from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading import groups
from exactfilter.reading.cells import CellTable, words
from exactfilter.reading.choices import Choices
from exactfilter.reading.labels import names_group, names_rows, names_sample_size
from exactfilter.reading.layouts import OTHER
from exactfilter.reading.numerals import starts_like_number

NUCLEOTIDES = ("A", "T", "C", "G")
SKIPPED = "-"  # in place of a time
REPLICATE = "replicate"

_SYNC = re.compile(r"(?:(?:[0-9]{1,9}|\.):){5}(?:[0-9]{1,9}|\.)")
_TIMES = "times= (--sample-times)"


def is_header(cells: Sequence[object]) -> bool:
    """Whether a row may name the columns of such a table."""
    has_numbers = any(starts_like_number(cell) or _is_sync(cell) for cell in cells[1:])
    return len(cells) > 1 and (names_group(cells[0]) or not has_numbers)


def implied_header(cells: Sequence[object]) -> list[str] | None:
    """The names of the columns, if this first row is that of a sync file without a header."""
    if len(cells) > 3 and _is_sync(cells[3]):
        return ["chromosome", "position", "reference", *(f"sample {n}" for n in range(1, len(cells) - 2))]
    return None


def _is_sync(cell: object) -> bool:
    return isinstance(cell, str) and bool(_SYNC.fullmatch(cell))


def loci_panel(table: CellTable, choices: Choices) -> Panel:
    """The loci in `table`, at the times of `choices`."""
    table, _ = groups.select(table, choices.where or {})
    replicated = REPLICATE in choices.series_columns
    chosen = groups.columns_named(table, [name for name in choices.series_columns if name != REPLICATE])
    is_sync = any(_is_sync(column[0]) for column in table.columns)
    if choices.layout and not is_sync:
        raise table.error("a sync file has a chromosome, a position, a reference base and cells such as 9:0:1:0:0:0")
    given = list(choices.times or ())
    samples = _sync_columns(table) if is_sync else _paired_columns(table, chosen, given)
    naming = table.others(*(column for sample in samples for column in sample))
    keys = chosen or [column for column in naming if names_rows(table.header[column])] or naming[:1]

    if len(given) != len(samples):
        raise table.error(
            f"there are {len(samples)} samples, from the column {table.names(samples[0][0])} on, and "
            f"{len(given)} times. Give {_TIMES} one for each sample, or {SKIPPED!r} to leave one out"
        )
    kept = [(time, sample) for time, sample in zip(given, samples, strict=True) if time not in (None, SKIPPED)]
    skipped = [sample for time, sample in zip(given, samples, strict=True) if time in (None, SKIPPED)]
    schedule = _Schedule([time for time, _ in kept], replicated, choices.pool)
    if is_sync:
        labels, counts = _nucleotides(table, [column for _, (column,) in kept], choices.layout == "sync-major")
    else:
        labels, counts = _counted(table, [sample for _, sample in kept])

    names = _names(table, keys)
    loci, sample, label = np.indices(counts.shape, np.int32).reshape(3, -1)
    if replicated:
        count = max(schedule.replicates) + 1
        names = [(*name, n + 1) if isinstance(name, tuple) else (name, n + 1) for name in names for n in range(count)]
        loci = loci * count + np.array(schedule.replicates, np.int32)[sample]
    entries = np.stack([loci, np.array(schedule.visits, np.int32)[sample], label, counts.ravel()], axis=1)
    panel = Panel(names, schedule.times, labels, entries, schedule.calendar)
    if not (is_sync or counts.sum(axis=2).all()):
        panel.exposure_doubt = "a size of 0 is no sample, but a Poisson count of 0 is one; give a row to each sample"
    unused = [column for column in naming if column not in keys]
    unused += [column for sample in skipped for column in sample]
    panel.left_out = tuple(str(table.header[column]) for column in unused)
    panel.notes = (
        f"series from {table.names(*keys) or 'the rows'}",
        "reads of N and deletions left out" if is_sync else "a count and a size for each time",
        *choices.notes,
        *(["samples of one time added up"] if max(schedule.replicates) and not replicated else []),
    )
    return panel


class _Schedule:
    """For each sample, the number of its time among the `times`, and how many before it had that time."""

    def __init__(self, written: Sequence[object], replicated: bool, pooled: bool) -> None:
        if not written:
            raise ExactFilterError(f"{_TIMES} leaves out every sample")
        values, self.calendar = read_alike(written)
        self.times = list(dict.fromkeys(values))
        self.visits = list(map(self.times.index, values))
        self.replicates = [values[:position].count(time) for position, time in enumerate(values)]
        if any(time.free_symbols for time in values):
            raise ExactFilterError(f"{_TIMES} takes numbers or ISO dates, not {shown(list(written))}")
        if len(self.times) > 1 and self.times == sorted(self.times, reverse=True):
            raise ExactFilterError(
                f"{_TIMES} fall. If they count back from the present, negate them; else reorder the columns"
            )
        if max(self.replicates) and not (replicated or pooled):
            raise ExactFilterError(
                f"{_TIMES} has a time twice. With by={REPLICATE!r} (--by {REPLICATE}) the second sample of each time "
                "belongs to a second series; pool=True (--pool) adds them up"
            )


def _names(table: CellTable, keys: Sequence[int]) -> list[Hashable]:
    names: list[Hashable] = groups.series_names(table, keys) if keys else [*range(1, len(table.lines) + 1)]
    if (row := groups.first_repeat(names)) is not None:
        raise table.error(
            f"{shown(names[row])} has a row already, at {table.lines[names.index(names[row])]}; give each locus one "
            "row, or name all the columns that tell them apart with by= (--by)",
            row,
        )
    groups.check_not_totals(table, names[-1])
    return names


def _sync_columns(table: CellTable) -> list[tuple[int, ...]]:
    first = next(position for position, column in enumerate(table.columns) if _is_sync(column[0]))
    return [(column,) for column in range(first, len(table.columns))]


def _nucleotides(table: CellTable, columns: Iterable[int], major: bool) -> tuple[Sequence[str], Integers]:
    """The reads of each nucleotide; or of each locus's `major` one, and of all the others."""
    counts = np.stack([np.array(table.read(column, _reads), np.int64) for column in columns], axis=1)
    if not major:
        return NUCLEOTIDES, counts
    commonest = counts[np.arange(len(counts)), :, counts.sum(axis=1).argmax(axis=1)]
    return ("major", OTHER), np.stack([commonest, counts.sum(axis=2) - commonest], axis=2)


def _reads(cell: object) -> tuple[int, ...]:
    if not _is_sync(cell):
        raise ExactFilterError(f"{shown(cell)} is not six counts, A:T:C:G:N:deletions; without reads write 0:0:0:0:0:0")
    return tuple(int(count.replace(".", "0")) for count in str(cell).split(":")[: len(NUCLEOTIDES)])


def _paired_columns(table: CellTable, chosen: Sequence[int], times: Sequence[object]) -> list[tuple[int, ...]]:
    """For each time, the column of its count and that of its size. The names show if they do not simply alternate."""
    columns = [
        column
        for column in table.others(*chosen)
        if not names_rows(table.header[column]) and any(map(starts_like_number, table.columns[column]))
    ]
    if len(columns) % 2 and columns[0] == 0 and not chosen:  # numbers name the loci
        del columns[0]
    if len(columns) % 2 or not columns:
        raise table.error(
            f"each time needs a count and a size, and there are {len(columns)} columns of numbers; name those that "
            "identify the locus with by= (--by), and delete any others"
        )
    stems = {column: re.sub(r"[\d ]+", " ", words(table.header[column])).strip() for column in columns}
    half = len(columns) // 2
    in_halves = len({stems[column] for column in columns[:half]}) == 1 and stems[columns[0]] != stems[columns[half]]
    counts, sizes = (columns[:half], columns[half:]) if in_halves else (columns[::2], columns[1::2])
    if _size_rank(stems[counts[0]]) > _size_rank(stems[sizes[0]]):
        counts, sizes = sizes, counts
    digits = {column: "".join(re.findall(r"[0-9]", str(table.header[column]))) for column in columns}
    offsets = {int(digits[column][:9] or 0) - column for column in columns}
    only_numbered = len(set(stems.values())) == 1 and len(offsets) == 1  # as in V2, V3, V4, V5
    if _size_rank(stems[counts[0]]) == _size_rank(stems[sizes[0]]) and not only_numbered:
        raise table.error(
            f"{table.names(counts[0])} and {table.names(sizes[0])} may be a count and a size, or two "
            "counts. Give each time a count and the size of its whole sample, named as in x1, n1, x2, n2"
        )
    for side in (counts, sizes):
        numbers = [digits[column] for column in side]
        first = 0 if "0" in numbers else 1
        for in_order in (list(map(str, range(first, first + half))), list(map(str, times))):
            if numbers != in_order and sorted(numbers) == sorted(in_order):
                raise table.error("the columns are numbered out of order; put them in the order of their times")
    return list(zip(counts, sizes, strict=True))


def _size_rank(stem: str) -> tuple[bool, bool]:
    """Whether a name is that of a size, and whether it ends like one, as gen_n does."""
    is_size = names_sample_size(stem)
    return is_size, is_size or names_sample_size(stem.rpartition(" ")[2])


def _counted(table: CellTable, pairs: Sequence[tuple[int, ...]]) -> tuple[Sequence[str], Integers]:
    count = table.number_reader(*(column for pair in pairs for column in pair)).count
    advice = ". A time without a sample has the count 0 and the size 0"
    seen = np.array([table.read(column, count, advice) for column, _ in pairs]).T
    sizes = np.array([table.read(column, count, advice) for _, column in pairs]).T
    if excesses := np.argwhere(seen > sizes)[:1].tolist():
        row, time = excesses[0]
        message = f"the count {seen[row, time]} is more than the size {sizes[row, time]}"
        raise table.error(f"{message}; each count comes before its size", row, pairs[time][0])
    return ("derived", OTHER), np.stack([seen, sizes - seen], axis=2)
