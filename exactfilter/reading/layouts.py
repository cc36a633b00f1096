"""From a table to data: what long and wide tables have in common."""

import abc
import dataclasses
from collections.abc import Hashable, Iterable, Sequence

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.data.panel import Panel
from exactfilter.data.samples import Data, Label
from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading import groups
from exactfilter.reading.cells import CellTable, Role
from exactfilter.reading.choices import Choices
from exactfilter.reading.labels import names_group, near_duplicates
from exactfilter.reading.numerals import NumberReader, starts_like_number
from exactfilter.reading.times import Times, check_no_new_year, sample_times, time_columns

TYPE = Role("type", ("type", "types", "label", "category", "allele", "haplotype", "species", "variant", "lineage"))
COUNT = Role("count", ("count", "counts", "n", "number", "frequency", "freq", "abundance"))
TOTAL = Role("total", ())
EXPOSURE = Role("exposure", ("exposure", "exposures"))
OTHER = "other"


@dataclasses.dataclass(slots=True)
class Tally:
    """What one series holds at one time, from `row` on."""

    row: int
    time: sympy.Expr
    counts: dict[Label, int] = dataclasses.field(default_factory=dict)

    def remainder(self, sizes: Sequence[int]) -> int:
        """What the counts leave of the size in its row."""
        return sizes[self.row] - sum(self.counts.values())


class Layout(abc.ABC):
    """One reading of a table. `time`, `by`, `total`, `exposure`, `pooled` and `unused` are positions of columns."""

    name: str
    times: Times
    number: NumberReader
    visits: list[int]  # for each row, a number for its series and time, which hashes faster than they do

    def __init__(self, table: CellTable, choices: Choices) -> None:
        self.time = time_columns(table, choices.time)
        table, selectors = groups.select(table, choices.where or {})
        self.table, self.choices = table, choices
        groups.check_not_totals(table, table.columns[self.time[0]][-1], self.time[0])
        self.by = groups.columns_named(table, choices.series_columns)
        self.total = table.find(TOTAL.named(choices.total))
        if self.total in self.time:
            raise table.error(f"one column cannot be both the time and the total; check {table.option('total')}")
        if {*self.time, self.total} & set(self.by):
            raise table.error("by= (--by) names the column of the times or the totals; name that of the series")
        self.series_of = groups.series_names(table, self.by) if self.by else [None] * len(table.lines)  # each row
        self.in_doubt = choices.layout is None  # so names that may not be types are refused
        self.exposure_doubt = ""
        self.exposure = self.find_exposure()
        self.unused = table.others(*self.time, *self.by, *selectors, self.total, self.exposure)
        self.pooled: list[int] = []  # those that tell apart the series that are added up

    @abc.abstractmethod
    def samples(self) -> list[Tally]:
        """Read the times and the counts, and take the columns that were used out of `unused`."""

    def data(self) -> Data | Panel:
        """One series, or a panel if the user named the columns of series."""
        samples = self.samples()
        labels = list(dict.fromkeys(label for sample in samples for label in sample.counts))
        self.check_spellings(labels, "type")
        if self.total is not None:
            self.add_remainders(samples, labels, self.total)
        by_row = self.exposures()
        exposures = by_row and [by_row[sample.row] for sample in samples]
        data: Data | Panel
        if self.by:
            if self.in_doubt:
                groups.check_not_totals(self.table, self.series_of[-1])
            named = ((self.series_of[sample.row], sample.time, sample.counts) for sample in samples)
            data = Panel.of_samples(named, self.times.calendar, exposures)
            self.check_spellings(data.names, "series")
        else:
            data = Data(((sample.time, sample.counts) for sample in samples), self.times.calendar, exposures)
        data.exposure_doubt = self.exposure_doubt
        data.notes = self.notes()
        data.left_out = tuple(str(self.table.header[column]) for column in self.unused)
        return data

    def notes(self) -> tuple[str, ...]:
        """How the columns were taken."""
        names = self.table.names
        notes = [f"times from {names(*self.time)}", *self.choices.notes]
        notes += [f"added up over {names(*self.pooled)}"] if self.pooled else []
        notes += [f"sample sizes from {names(self.total)}"] if self.total is not None else []
        notes += [f"exposures from {names(self.exposure)}"] if self.exposure is not None else []
        notes += [f"series from {names(*self.by)}"] if self.by else []
        return tuple(notes)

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
                doubt = f"the column {table.names(column)} holds no numbers; fill it in, or delete it"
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

    def check_spellings(self, names: Iterable[Label], what: str) -> None:
        """Refuse two spellings of one type or series."""
        if self.in_doubt and (twins := near_duplicates(names)):
            raise self.table.error(
                f"{shown(twins[0])} and {shown(twins[1])} may be one {what} or two; spell them alike, or to keep both "
                f"pass {self.table.option('layout', self.name)}"
            )

    def read_times(self, *counts: int | None) -> None:
        """Set `times`, `visits`, and the `number` reader that the times share with these columns of `counts`."""
        self.number = self.table.number_reader(*self.time, self.total, self.exposure, *counts)
        self.times = sample_times(self.table, self.time, self.number, chosen=self.choices.time is not None)
        numbers: dict[Hashable, int] = {}
        self.visits = [
            numbers.setdefault(key, len(numbers)) for key in zip(self.series_of, self.times.values, strict=True)
        ]

    def counts(self, column: int, advice: str = "") -> list[int]:
        """A column of whole numbers. A refusal ends with the `advice`."""
        return self.table.read(column, self.number.count, advice)

    def counts_or_none(self, column: int) -> list[int] | None:
        """The column, if it holds only whole numbers."""
        try:
            return self.counts(column)
        except ExactFilterError:
            return None

    def find_series(self, labels: Sequence[Label], single: bool, advice: str = "") -> list[tuple[str, ...]]:
        """The series of each row. There is only one, unless the user pools them."""
        added = list(zip(self.visits, labels, strict=True))
        found = groups.separating(self.table, self.unused, self.series_of, self.visits, added, single)
        if found and not self.choices.pool:
            raise groups.refusal(self.table, *next(iter(found.items())), advice)
        self.pooled = [column for column in found if names_group(self.table.header[column])] or list(found)[:1]
        keys = groups.keys(self.table, self.pooled)
        if self.choices.time is None:
            check_no_new_year(self.table, self.times, zip(self.series_of, keys, labels, strict=True))
        return keys

    def add_remainders(self, samples: list[Tally], labels: list[Label], total: int) -> None:
        """Give what the counts leave of each size in the column `total` to the type "other"."""
        sizes = self.counts(total)
        remainders = [sample.remainder(sizes) for sample in samples]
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
        """The error for a column that may be the size of the sample."""
        return self.table.error(
            f"the column {self.table.names(column)} {reason}. If it is the size of the sample, name it with "
            f"{self.table.option('total')}; {otherwise}"
        )
