"""Wide tables, which have a column of counts for each type."""

import collections
import re

from exactfilter.errors import shown
from exactfilter.reading import groups
from exactfilter.reading.cells import plain_name, words
from exactfilter.reading.labels import names_group, names_rows, names_sample_size
from exactfilter.reading.layouts import COUNT, EXPOSURE, Layout, Tally
from exactfilter.reading.numerals import starts_like_number
from exactfilter.reading.times import TIME

_PARTS_OF_TIME = ("hour", "hours", "minute", "minutes", "doy", "yday", "day of year", "quarter", "season", "age")
_COVARIATES = ("lat", "latitude", "lon", "longitude", "elevation", "altitude", "temp", "temperature", "effort")
_UNLIKELY_TYPES = {*TIME.names, *COUNT.names, *_PARTS_OF_TIME, *_COVARIATES, "sample"} - {"t"}
_MISSING = re.compile(r"n/?a|nan|null|none|nd|#.*|\W*", re.I)


class WideTable(Layout):
    """A row for each sample."""

    name = "wide"

    def samples(self) -> list[Tally]:
        table = self.table
        if_long = f"If one column holds the types, name it with {table.option('type')}"
        if_wide = f"if every column of numbers but the time is a type, pass {table.option('layout', 'wide')}"
        is_inner_t = plain_name(table.header[self.time[0]]) == "t" and self.time[0] != table.others(*self.by)[0]
        if is_inner_t and self.choices.time is None:
            raise table.error(
                f"the column {table.names(*self.time)} may be the time or a type; use {table.option('time')}"
            )
        columns = [column for column in self.unused if not self.is_notes(column)]
        self.unused = sorted(set(self.unused) - set(columns))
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
        return [Tally(row, time, dict(zip(types, seen, strict=True))) for row, (time, *seen) in rows]

    def is_notes(self, column: int) -> bool:
        """Whether the column holds words, or is named for the series or the row."""
        name = self.table.header[column]
        cells = self.table.columns[column]
        if not any(map(starts_like_number, cells)):
            lacks_counts = all(_MISSING.fullmatch(str(cell)) for cell in cells) and not EXPOSURE.matches([name])
            return not lacks_counts
        if not (names_rows(name) and self.in_doubt):
            return False
        if self.choices.pool or self.by or not names_group(name) or len(set(map(str, cells))) == 1:
            return True
        has_repeated_times = len(set(groups.keys(self.table, self.time))) < len(cells)
        return has_repeated_times or not all(map(starts_like_number, cells))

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
        """Refuse a table that may be a long one, or that has a column which may not be a type."""
        table = self.table
        if not self.pooled and (row := groups.first_repeat(self.visits)) is not None:
            raise table.error(
                f"the time {shown(table.columns[self.time[-1]][row])} is repeated, as in a long table. {if_long}; "
                f"if one tells series apart, use by= (--by) or where= (--where), or call it 'group' to pool them; "
                f"{if_wide}",
                row,
            )
        if len(columns) == 1 and self.total is None:
            raise table.error(
                f"{table.names(*columns)} is a single column of counts. If it counts one type, as for Dawson-Watanabe, "
                f"pass {table.option('layout', 'wide')}; if it is k out of n, add a column for n and name it with "
                f"{table.option('total')}. {if_long}"
            )
        for column in columns if len(columns) > 1 else ():
            name = table.header[column]
            is_unlikely = words(plain_name(name)) in _UNLIKELY_TYPES
            if is_unlikely or names_sample_size(name) or names_group(name):
                raise table.error(
                    f"no column is named 'type', and {shown(name)} may not be the name of a type. {if_long}; "
                    f"delete a column of notes; {if_wide}"
                )
