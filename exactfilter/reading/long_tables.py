"""Long tables, which have a column of types and perhaps one of counts."""

import dataclasses
from collections.abc import Hashable

from exactfilter.data.samples import Label
from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading import groups
from exactfilter.reading.cells import CellTable
from exactfilter.reading.choices import Choices
from exactfilter.reading.labels import is_total, names_rows, names_sample_size
from exactfilter.reading.layouts import COUNT, TYPE, Layout, Tally
from exactfilter.reading.numerals import starts_like_number
from exactfilter.reading.times import TIME


def is_long(table: CellTable, choices: Choices) -> bool:
    """A column that selects the rows holds the types only if a column of counts shows that the table is long."""
    if choices.layout or (choices.type, choices.count) != (None, None):
        return choices.layout != "wide"
    selectors = groups.columns_named(table, choices.where or {}, "where")
    selectors += groups.columns_named(table, choices.series_columns)
    return any(column not in selectors or COUNT.matches(table.header) for column in TYPE.matches(table.header))


class LongTable(Layout):
    """A row for each type of a sample, or for each observation."""

    name = "long"

    def samples(self) -> list[Tally]:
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
        samples: dict[Hashable, Tally] = {}
        exposures = self.exposures()
        repeated = None  # a row that counts a type again, at the same time and in the same series
        keys = zip(self.visits, series, strict=True)
        for row, (key, label, seen) in enumerate(zip(keys, labels, counts, strict=True)):
            sample = samples.get(key) or samples.setdefault(key, Tally(row, self.times.values[row]))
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
                repeated = repeated or row
            sample.counts[label] = sample.counts.get(label, 0) + seen
        if repeated is not None:
            doubt = "a type is counted twice at one time, in one sample or in two; number them in a column 'replicate'"
            self.exposure_doubt = str(table.error(f"{doubt} and pool them, or add them up", repeated))
        if self.in_doubt and self.total is None:
            self.check_for_sizes(list(samples.values()))
        return list(samples.values())

    def find_columns(self) -> tuple[int, int | None]:
        """The column of types, and that of counts if there is one."""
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
        """The type in a cell."""
        if self.in_doubt and is_total(cell):
            raise ExactFilterError(
                f"{shown(cell)} looks like a row of totals; delete it, or if it is a type, "
                f"pass {self.table.option('layout', 'long')}"
            )
        return self.table.label(cell)

    def check_for_other_counts(self, count: int | None, labels: list[Label], counts: list[int]) -> None:
        """Refuse an unused column that may hold the counts."""
        table = self.table
        if count is not None and not (self.choices.count is None and names_sample_size(table.header[count])):
            return  # only a column such as `n` may be the size, with the counts elsewhere
        has_repeats = len(set(zip(self.visits, labels, strict=True))) < len(labels)
        for column in self.unused:
            is_named = names_rows(table.header[column]) or TIME.matches([table.header[column]])
            if is_named or (has_repeats and groups.numbers_rows(table, column, self.visits)):
                continue
            may_hold = f"the column {table.names(column)} may hold the counts. If so, use {table.option('count')}"
            if count is None and any(map(starts_like_number, table.columns[column])):
                raise table.error(f"{may_hold}; if each row is one observation, pass {table.option('layout', 'long')}")
            if (
                count is not None
                and (others := self.counts_or_none(column))
                and all(map(int.__le__, others, counts, strict=True))
            ):
                raise table.error(
                    f"{may_hold}, and the size with {table.option('total')}; otherwise name the right one with it"
                )

    def check_for_sizes(self, samples: list[Tally]) -> None:
        """Refuse an unused column of sample sizes that the counts do not reach."""
        for column in self.unused:
            if names_sample_size(self.table.header[column]) and (sizes := self.counts_or_none(column)):
                remainders = [sample.remainder(sizes) for sample in samples]
                if min(remainders) >= 0 and any(remainders):
                    otherwise = f"to leave it out, pass {self.table.option('layout', 'long')}"
                    raise self.size_refusal(column, "exceeds the counts", otherwise)
