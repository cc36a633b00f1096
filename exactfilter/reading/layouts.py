"""Data from a long table (a column of types) or a wide one (a column for each type)."""

import collections
import dataclasses
import functools
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.data.panel import Panel
from exactfilter.data.samples import Data, Label
from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading import groups
from exactfilter.reading.cells import CellTable, Role, is_blank, plain_name, words
from exactfilter.reading.labels import is_total, names_sample_size, near_duplicates
from exactfilter.reading.numerals import NumberReader, starts_like_number
from exactfilter.reading.times import TIME, Times, check_no_new_year, sample_times, time_columns

TYPE = Role("type", ("type", "types", "label", "category", "allele", "haplotype", "species", "variant", "lineage"))
COUNT = Role("count", ("count", "counts", "n", "number", "frequency", "freq", "abundance"))
TOTAL = Role("total", ())
EXPOSURE = Role("exposure", ("exposure", "exposures"))
OTHER = "other"

_SYNC_LAYOUTS = ("sync", "sync-major")
_PARTS_OF_TIME = ("hour", "hours", "minute", "minutes", "doy", "yday", "day of year", "quarter", "season", "age")
_COVARIATES = ("lat", "latitude", "lon", "longitude", "elevation", "altitude", "temp", "temperature", "effort")
_UNLIKELY_TYPES = {*TIME.names, *COUNT.names, *_PARTS_OF_TIME, *_COVARIATES, "sample"} - {"t"}
_MISSING = re.compile(r"n/?a|nan|null|none|nd|#.*|\W*", re.I)


@dataclasses.dataclass(frozen=True)
class Choices:
    """What the user said about a table: the keywords of `read_data`."""

    time: Hashable | None = None
    type: Hashable | None = None
    count: Hashable | None = None
    total: Hashable | None = None
    where: Mapping[str, object] | None = None
    pool: bool = False
    layout: str | None = None  # stating it also settles which names are types
    by: Hashable | list[Hashable] | None = None
    times: Sequence[object] | None = None
    exposure: Hashable | None = None

    @property
    def series_columns(self) -> list[Hashable]:
        """The names that `by` gives."""
        return [] if self.by is None else list(self.by) if isinstance(self.by, list | tuple) else [self.by]

    @property
    def has_rows_of_loci(self) -> bool:
        """Whether the times are given, and not in a column."""
        return self.times is not None or self.layout in _SYNC_LAYOUTS

    def __post_init__(self) -> None:
        if self.layout not in (None, "long", "wide", *_SYNC_LAYOUTS):
            raise ExactFilterError(
                f"layout (--layout) must be 'long' or 'wide', or 'sync' or 'sync-major', not {shown(self.layout)}"
            )
        if self.times is not None and (isinstance(self.times, str) or not isinstance(self.times, Iterable)):
            raise ExactFilterError(f"give times= as a list, such as [0, 10, 20], not {shown(self.times)}")
        names_columns = (self.time, self.type, self.count, self.total) != (None,) * 4 or self.layout in ("long", "wide")
        if self.has_rows_of_loci and names_columns:
            raise ExactFilterError(
                "times= (--sample-times) is for a table with a row for each locus, which has no column of times, "
                "types, counts or totals and is neither long nor wide; drop one or the other"
            )
        if self.layout == "wide" and (self.type, self.count) != (None, None):
            raise ExactFilterError(
                "a wide table has no column of types or of counts; drop type= and count=, or layout="
            )
        if not isinstance(self.where, Mapping | None):
            raise ExactFilterError(f"where (--where) must be such as {{'locus': 'L1'}}, not {shown(self.where)}")
        if not isinstance(self.pool, bool):
            raise ExactFilterError(f"pool (--pool) must be True or False, not {shown(self.pool)}")


@dataclasses.dataclass(slots=True)
class _Sample:
    """What one series holds at one time, from `row` on."""

    row: int
    time: sympy.Expr
    counts: dict[Label, int] = dataclasses.field(default_factory=dict)


def table_data(table: CellTable, choices: Choices) -> Data | Panel:
    """The samples in `table`."""
    time = time_columns(table, choices.time)
    if not table.lines:
        raise table.error("there are no rows below the header; add the samples")
    table, selectors = groups.select(table, choices.where or {})
    if is_total(last := table.columns[time[0]][-1]):
        raise table.error(f"{shown(last)} looks like a row of totals; delete it", -1, time[0])
    selectors += (by := groups.columns_named(table, choices.series_columns))
    total = table.find(TOTAL.named(choices.total))
    if total in time:
        raise table.error(f"one column cannot be both the time and the total; check {table.option('total')}")
    if {*time, total} & set(by):
        raise table.error("by= (--by) names the column of the times or the totals; name that of the series")
    # A column that selects the rows holds the types only if a column of counts shows that the table is long.
    has_types = any(column not in selectors or COUNT.matches(table.header) for column in TYPE.matches(table.header))
    is_long = has_types or (choices.type, choices.count) != (None, None)
    layout = _Long if choices.layout == "long" or (choices.layout is None and is_long) else _Wide
    return layout(table, choices, time, total, selectors, by).data()


class _Layout:
    """What the two layouts share. Each fills `samples`, and takes the columns that it uses out of `unused`."""

    times: Times
    number: NumberReader
    visits: list[int]  # for each row, a number for its series and time, which hashes faster than they do

    def __init__(
        self,
        table: CellTable,
        choices: Choices,
        time: tuple[int, ...],
        total: int | None,
        selectors: list[int],
        by: list[int],
    ) -> None:
        self.table, self.choices, self.time, self.total, self.by = table, choices, time, total, by
        self.owners = groups.series_names(table, by) if by else [None] * len(table.lines)  # the series of each row
        self.in_doubt = choices.layout is None
        self.exposure_doubt = ""
        self.exposure = self.find_exposure()
        self.unused = table.others(*time, total, self.exposure, *selectors)
        self.repeated: int | None = None  # a row that counts a type again, at the same time and in the same series
        self.series: list[int] = []  # the columns that tell pooled series apart

    def find_exposure(self) -> int | None:
        """Unless it was named, the column must hold numbers and have no other use."""
        table, choices = self.table, self.choices
        column = table.find(EXPOSURE.named(choices.exposure))
        if column is None:
            return None
        named = [*TYPE.named(choices.type).matches(table.header), *COUNT.named(choices.count).matches(table.header)]
        is_taken = column in (*self.time, self.total, *named)
        if choices.exposure is None:
            if not (is_taken or any(map(starts_like_number, table.columns[column]))):
                doubt = f"the column {shown(table.header[column])} holds no numbers; fill it in, or delete it"
                self.exposure_doubt = str(table.error(doubt))
            return None if is_taken or self.exposure_doubt else column
        if is_taken:
            raise table.error(f"the exposure needs a column of its own; check {table.option('exposure')}")
        return column

    def exposures(self) -> list[sympy.Expr] | None:
        """That of each row, if the table has them."""
        if self.exposure is None:
            return None
        return self.table.read(self.exposure, lambda cell: parameters.nonnegative(self.number(cell), "an exposure"))

    def samples(self) -> list[_Sample]:
        raise NotImplementedError

    def data(self) -> Data | Panel:
        samples = self.samples()
        labels = list(dict.fromkeys(label for sample in samples for label in sample.counts))
        if self.in_doubt and (twins := near_duplicates(labels)):
            raise self.twins_refusal(twins, "type")
        notes = [f"times from {self.names(self.time)}"]
        notes += [f"only rows where {name} is {value}" for name, value in (self.choices.where or {}).items()]
        notes += [f"added up over {self.names(self.series)}"] if self.series else []
        if self.total is not None:
            self.add_remainders(samples, labels, self.total)
            notes.append(f"sample sizes from {self.names([self.total])}")
        notes += [] if self.exposure is None else [f"exposures from {self.names([self.exposure])}"]
        by_row = self.exposures()
        exposures = by_row and [by_row[sample.row] for sample in samples]
        data: Data | Panel
        if self.by:
            if self.in_doubt and is_total(last := self.owners[-1]):
                raise self.table.error(f"{shown(last)} looks like a row of totals; delete it", -1)
            notes.append(f"series from {self.names(self.by)}")
            owned = ((self.owners[sample.row], sample.time, sample.counts) for sample in samples)
            data = Panel.of_samples(owned, self.times.calendar, exposures)
            if self.in_doubt and (twins := near_duplicates(data.names)):
                raise self.twins_refusal(twins, "series")
        else:
            data = Data(((sample.time, sample.counts) for sample in samples), self.times.calendar, exposures)
        data.exposure_doubt = self.exposure_doubt
        if self.repeated is not None:
            doubt = "a type is counted twice at one time, in one sample or in two; number them in a column 'replicate'"
            data.exposure_doubt = str(self.table.error(f"{doubt} and pool them, or add them up", self.repeated))
        data.left_out, data.notes = tuple(str(self.table.header[column]) for column in self.unused), tuple(notes)
        return data

    def twins_refusal(self, twins: tuple[str, str], what: str) -> ExactFilterError:
        return self.table.error(
            f"{shown(twins[0])} and {shown(twins[1])} may be one {what} or two; spell them alike, or to keep both "
            f"pass {self.table.option('layout', 'long' if isinstance(self, _Long) else 'wide')}"
        )

    def names(self, columns: Sequence[int]) -> str:
        return ", ".join(shown(self.table.header[column]) for column in columns)

    def read_times(self, *counts: int | None) -> None:
        self.number = self.table.number_reader(*self.time, self.total, self.exposure, *counts)
        self.times = sample_times(self.table, self.time, self.number, chosen=self.choices.time is not None)
        numbers: dict[Hashable, int] = {}
        self.visits = [
            numbers.setdefault(key, len(numbers)) for key in zip(self.owners, self.times.values, strict=True)
        ]

    def counts(self, column: int, advice: str = "") -> list[int]:
        return self.table.read(column, functools.partial(read_count, self.number), advice)

    def counts_or_none(self, column: int) -> list[int] | None:
        try:
            return self.counts(column)
        except ExactFilterError:
            return None

    def find_series(self, labels: Sequence[Label], single: bool, advice: str = "") -> list[tuple[str, ...]]:
        """The series of each row. There is only one, unless the user pools them."""
        added = list(zip(self.visits, labels, strict=True))
        found = groups.separating(self.table, self.unused, self.owners, self.visits, added, single)
        if found and not self.choices.pool:
            raise groups.refusal(self.table, *next(iter(found.items())), advice)
        self.series = [column for column in found if groups.names_group(self.table, column)] or list(found)[:1]
        keys = groups.keys(self.table, self.series)
        if self.choices.time is None:
            check_no_new_year(self.table, self.times, zip(self.owners, keys, labels, strict=True))
        return keys

    def add_remainders(self, samples: list[_Sample], labels: list[Label], total: int) -> None:
        sizes = self.counts(total)
        remainders = [sizes[sample.row] - sum(sample.counts.values()) for sample in samples]
        if not any(remainders) and len(labels) > 1:
            return
        other = next((label for label in labels if str(label).casefold() == OTHER), OTHER)
        for sample, remainder in zip(samples, remainders, strict=True):
            if remainder < 0:
                size = sizes[sample.row]
                raise self.table.error(
                    f"the counts add up to {size - remainder}, which is more than {size}", sample.row, total
                )
            sample.counts[other] = sample.counts.get(other, 0) + remainder

    def size_refusal(self, column: int, reason: str, otherwise: str) -> ExactFilterError:
        return self.table.error(
            f"the column {self.names([column])} {reason}. If it is the size of the sample, name it with "
            f"{self.table.option('total')}; {otherwise}"
        )


class _Long(_Layout):
    def samples(self) -> list[_Sample]:
        table = self.table
        type, count = self.find_columns()
        self.read_times(count)
        labels = table.read(type, self.label)
        counts = [1] * len(labels) if count is None else self.counts(count)
        if self.in_doubt:
            self.check_for_other_counts(count, labels, counts)
        single = set(counts) == {1}  # each row is one observation
        series = self.find_series(labels, single)
        sizes = None if self.total is None else self.counts(self.total)
        samples: dict[Hashable, _Sample] = {}
        exposures = self.exposures()
        keys = zip(self.visits, series, strict=True)
        for row, (key, label, seen) in enumerate(zip(keys, labels, counts, strict=True)):
            sample = samples.get(key) or samples.setdefault(key, _Sample(row, self.times.values[row]))
            if sizes and (sizes[row] != sizes[sample.row] or (count is not None and label in sample.counts)):
                raise table.error(
                    f"this row and the one at {table.lines[sample.row]} may be one sample or two; give each sample one "
                    "total and one row for each type, and tell samples at the same time apart in a column 'replicate'",
                    row,
                )
            if exposures and exposures[row] != exposures[sample.row]:
                raise table.error(
                    f"this row and the one at {table.lines[sample.row]} differ in exposure; give each sample one, and "
                    "tell samples at the same time apart in a column 'replicate'",
                    row,
                )
            if label in sample.counts and not single:
                self.repeated = self.repeated or row
            sample.counts[label] = sample.counts.get(label, 0) + seen
        if self.in_doubt and self.total is None:
            self.check_for_sizes(list(samples.values()))
        return list(samples.values())

    def find_columns(self) -> tuple[int, int | None]:
        table, choices = self.table, self.choices
        unused = [name if column in self.unused else "" for column, name in enumerate(table.header)]
        free = dataclasses.replace(table, header=unused)
        type_role = TYPE.named(choices.type)
        type = (free if type_role.matches(free.header) else table).require(type_role)
        count = (free if choices.count is None else table).find(COUNT.named(choices.count))
        if type == count or {type, count} & ({*self.time, self.total, *self.by} - {None}):
            raise table.error(
                "one column cannot serve as two of time, type, count and total; "
                f"check {table.option('time')}, {table.option('type')} and {table.option('count')}"
            )
        self.unused = [column for column in self.unused if column not in (type, count)]
        return type, count

    def label(self, cell: object) -> Label:
        if self.in_doubt and is_total(cell):
            raise ExactFilterError(
                f"{shown(cell)} looks like a row of totals; delete it, or if it is a type, "
                f"pass {self.table.option('layout', 'long')}"
            )
        return self.table.label(cell)

    def check_for_other_counts(self, count: int | None, labels: list[Label], counts: list[int]) -> None:
        table, times = self.table, self.visits
        if count is not None and not (self.choices.count is None and names_sample_size(table.header[count])):
            return  # only a column such as `n` may be the size, with the counts elsewhere
        has_repeats = len(set(zip(times, labels, strict=True))) < len(labels)
        for column in self.unused:
            is_named = groups.is_named(table, column) or TIME.matches([table.header[column]])
            if is_named or (has_repeats and groups.numbers_rows(table, column, times)):
                continue
            may_hold = f"the column {self.names([column])} may hold the counts. If so, use {table.option('count')}"
            if count is None and any(map(starts_like_number, table.columns[column])):
                raise table.error(f"{may_hold}; if each row is one observation, pass {table.option('layout', 'long')}")
            if count is not None and (others := self.counts_or_none(column)) and all(map(int.__le__, others, counts)):
                raise table.error(
                    f"{may_hold}, and the size with {table.option('total')}; otherwise name the right one with it"
                )

    def check_for_sizes(self, samples: list[_Sample]) -> None:
        for column in self.unused:
            if names_sample_size(self.table.header[column]) and (sizes := self.counts_or_none(column)):
                remainders = [sizes[sample.row] - sum(sample.counts.values()) for sample in samples]
                if min(remainders) >= 0 and any(remainders):
                    otherwise = f"to leave it out, pass {self.table.option('layout', 'long')}"
                    raise self.size_refusal(column, "exceeds the counts", otherwise)


class _Wide(_Layout):
    def samples(self) -> list[_Sample]:
        table = self.table
        if_long = f"If one column holds the types, name it with {table.option('type')}"
        if_wide = f"if every column of numbers but the time is a type, pass {table.option('layout', 'wide')}"
        is_inner_t = plain_name(table.header[self.time[0]]) == "t" and self.time[0] != table.others(*self.by)[0]
        if is_inner_t and self.choices.time is None:
            raise table.error(
                f"the column {self.names(self.time)} may be the time or a type; use {table.option('time')}"
            )
        columns = [column for column in self.unused if not self.is_notes(column)]
        self.unused = [column for column in self.unused if self.is_notes(column)]
        if not columns:
            raise table.error(f"there are times but no counts; add a column for each type. {if_long}")
        self.read_times(*columns)
        labels = {column: table.label(table.header[column]) for column in columns}
        for label, repeats in collections.Counter(labels.values()).items():
            if repeats > 1:
                raise table.error(f"{repeats} columns are named {shown(label)}; rename or merge them")
        self.find_series([""] * len(table.lines), single=False, advice=f". {if_long}")
        advice = f". The column was taken as a type, so delete it if it holds notes. {if_long}"
        counts = {column: self.counts(column, advice if self.in_doubt else "") for column in columns}
        if self.in_doubt:
            if self.total is None:
                self.find_total(counts, if_wide)
            self.check_is_wide(list(counts), if_long, if_wide)
        rows = enumerate(zip(self.times.values, *counts.values(), strict=True))
        types = [labels[column] for column in counts]
        return [_Sample(row, time, dict(zip(types, seen, strict=True))) for row, (time, *seen) in rows]

    def is_notes(self, column: int) -> bool:
        """Whether the column holds words, or is named for the series or the row."""
        cells = self.table.columns[column]
        if not any(map(starts_like_number, cells)):
            return not all(_MISSING.fullmatch(str(cell)) for cell in cells)
        if not (groups.is_named(self.table, column) and self.in_doubt):
            return False
        if (
            self.choices.pool
            or self.by
            or len(set(map(str, cells))) == 1
            or groups.names_identifier(self.table, column)
        ):
            return True
        return len(set(groups.keys(self.table, self.time))) < len(cells) or not all(map(starts_like_number, cells))

    def find_total(self, counts: dict[int, list[int]], if_wide: str) -> None:
        """A column of sample sizes is no type. It is used as such if its name and its values both say so."""
        row_sums = list(map(sum, zip(*counts.values(), strict=True)))
        for column, values in reversed(list(counts.items()) if len(counts) > 1 else []):
            excess = [2 * value - row_sum for value, row_sum in zip(values, row_sums, strict=True)]
            is_sum = len(counts) > 2 and not any(excess)
            if names_sample_size(self.table.header[column]):
                if not is_sum:
                    raise self.size_refusal(column, "may not be a type", if_wide)
                self.total = column
                del counts[column]
                return
            if is_sum and sum(map(bool, values)) > 1:
                raise self.size_refusal(column, "is the sum of the others", if_wide)
            if len(values) > 2 and len(set(values)) == 1 and min(excess) >= 0 and len(set(excess)) > 2:
                raise self.size_refusal(column, "never changes, and is never less than the others", if_wide)

    def check_is_wide(self, columns: list[int], if_long: str, if_wide: str) -> None:
        table = self.table
        first_rows: dict[int, int] = {}
        for row, time in enumerate(() if self.series else self.visits):
            if first_rows.setdefault(time, row) != row:
                raise table.error(
                    f"the time {shown(table.columns[self.time[-1]][row])} is repeated, as in a long table. {if_long}; "
                    f"if one tells series apart, use by= (--by) or where= (--where), or call it 'group' to pool them; "
                    f"{if_wide}",
                    row,
                )
        if len(columns) == 1 and self.total is None:
            raise table.error(
                f"{self.names(columns)} is a single column of counts. If it counts one type, as for Dawson-Watanabe, "
                f"pass {table.option('layout', 'wide')}; if it is k out of n, add a column for n and name it with "
                f"{table.option('total')}. {if_long}"
            )
        for column in columns if len(columns) > 1 else ():
            name = table.header[column]
            is_unlikely = words(plain_name(name)) in _UNLIKELY_TYPES
            if is_unlikely or names_sample_size(name) or groups.names_group(table, column):
                raise table.error(
                    f"no column is named 'type', and {shown(name)} may not be the name of a type. {if_long}; "
                    f"delete a column of notes; {if_wide}"
                )


def read_count(number: NumberReader, cell: object) -> int:
    """A cell as a whole number."""
    if is_blank(cell):
        raise ExactFilterError("the count is missing; write 0 if the type was not seen, or delete the row")
    value = cell if type(cell) is int else number(cell)
    try:
        return parameters.count(value)
    except ExactFilterError:
        raise ExactFilterError(f"{shown(cell)} is not a whole number from 0 to {parameters.MAX_COUNT:,}") from None
