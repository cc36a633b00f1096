"""A table of cells from a file or a DataFrame, which can find its columns and say where a bad cell is."""

import dataclasses
import functools
import re
from collections.abc import Callable, Hashable, Sequence

lazy import pandas

from exactfilter.data.samples import Label, as_label
from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading.numerals import NumberReader, evident_mark

_NAMED_COLUMNS = 12  # in a message
_UNIT = re.compile(r"(?<=\w) ?[(\[][^()\[\]]*[)\]]$")
SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NV|NAME\?|[A-Z/0_]{3,12}!)|Err:\d{3}")
UNSAVED = "#UNSAVED!"  # stands for a workbook's formula that has no value saved with it


def plain_name(name: object) -> str:
    """A column's name without its case or a unit in brackets.

    >>> plain_name("Time (days)")
    'time'
    """
    return _UNIT.sub("", name.strip()).casefold() if isinstance(name, str) else ""


def words(name: object) -> str:
    """A name in lower case, with one space between its words.

    >>> words("SampleSize"), words("sample_size (2N)")
    ('sample size', 'sample size 2n')
    """
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold()))


def is_blank(cell: object) -> bool:
    """Whether the cell is empty."""
    return isinstance(cell, str) and not cell


@dataclasses.dataclass(frozen=True)
class Role:
    """What a column is for, and the names that it goes by."""

    keyword: str
    names: tuple[str, ...]
    chosen: Hashable | None = None  # the user's own name for the column, which overrides the usual ones

    def named(self, chosen: Hashable | None) -> Role:
        """The role under the user's own name for its column, if any."""
        return dataclasses.replace(self, chosen=chosen)

    def matches(self, header: Sequence[object]) -> list[int]:
        """The columns that fit best. The first of `names` beats its synonyms, and a word beats a letter."""
        if self.chosen is not None:
            exact = [column for column, name in enumerate(header) if name == self.chosen]
            wanted = str(self.chosen).strip().casefold()
            return exact or [i for i, name in enumerate(header) if wanted in (str(name).casefold(), plain_name(name))]
        names = map(plain_name, header)
        ranks = {i: (name != self.names[0], len(name) == 1) for i, name in enumerate(names) if name in self.names}
        best = min(ranks.values(), default=None)
        return [column for column, rank in ranks.items() if rank == best]


@dataclasses.dataclass(frozen=True)
class CellTable:
    """Named columns of equal length. An empty cell, and the name of a column of row numbers, is ""."""

    source: str
    header: Sequence[object]
    columns: Sequence[Sequence[object]]
    lines: Sequence[int]  # of each row: its line in the file, or its position in the DataFrame
    header_line: int | None = None  # None for a DataFrame
    decimal: str | None = None  # the decimal mark, as the user stated it
    usual_decimal: str | None = "."  # the mark to assume where no number shows it

    def __post_init__(self) -> None:
        if not self.lines:
            raise self.error("there are no rows below the header; add the data")

    @property
    def is_file(self) -> bool:
        """Whether the cells come from a file, and not from a DataFrame."""
        return self.header_line is not None

    def error(self, message: str, row: int | None = None, column: int | None = None) -> ExactFilterError:
        """A refusal that points to a row, or else to the header."""
        line = self.header_line if row is None else self.lines[row]
        unit = "line" if self.is_file else "row"
        place = "" if line is None else f", {unit} {line}"
        if column is not None:
            place += f", column {self.names(column)}"
        return ExactFilterError(f"{self.source}{place}: {message}")

    def names(self, *columns: int) -> str:
        """Those of these columns, for a message."""
        return ", ".join(shown(self.header[column]) for column in columns)

    def option(self, keyword: str, value: str | None = None) -> str:
        """How the user sets a column, or gives `keyword` a value."""
        argument = f"{keyword}={value!r}" if value else f"{keyword}="
        if not self.is_file:
            return f"as_data(frame, {argument})" if keyword != "value" else argument
        return f"{argument} (--{keyword} {value})" if value else f"{argument} (--{keyword}-column)"

    def with_rows(self, rows: Sequence[int]) -> CellTable:
        """The table of these rows alone."""
        columns = [[column[row] for row in rows] for column in self.columns]
        return dataclasses.replace(self, columns=columns, lines=[self.lines[row] for row in rows])

    def others(self, *taken: int | None) -> list[int]:
        """The named columns apart from these."""
        return [column for column, name in enumerate(self.header) if column not in taken and not is_blank(name)]

    def find(self, role: Role, fix: str | None = None) -> int | None:
        """The column that has this role, if any. One that the user named must exist."""
        columns = role.matches(self.header)
        if len(columns) > 1:
            names = " and ".join(map(self.names, columns[:3]))
            fix = fix or f"rename one, or choose with {self.option(role.keyword)}"
            raise self.error(f"the {role.keyword} may be in any of the columns {names}; {fix}")
        if not columns and role.chosen is not None:
            raise self._lacks(shown(role.chosen), f"give one of those to {self.option(role.keyword)}")
        return columns[0] if columns else None

    def require(self, role: Role, fix: str | None = None) -> int:
        """The column that has this role."""
        column = self.find(role, fix)
        if column is None:
            fix = fix or f"name one {role.names[0]!r}, or choose it with {self.option(role.keyword)}"
            raise self._lacks(f"for the {role.keyword}", fix)
        return column

    def _lacks(self, what: str, fix: str) -> ExactFilterError:
        if self.is_file and len(self.header) == 1:
            fix += ". The table has a single column; if its lines were not split, set delimiter= (--delimiter)"
            fix += " or encoding= (--encoding)"
        names = ", ".join(map(shown, self.header[:_NAMED_COLUMNS]))
        if len(self.header) > _NAMED_COLUMNS:
            names += ", ..."
        return self.error(f"there is no column {what} among {names}; {fix}")

    def read[T](self, column: int, convert: Callable[[object], T], advice: str = "") -> list[T]:
        """Convert a column, each distinct cell once. A refusal gains the place of its cell, and the `advice`."""
        cached = functools.lru_cache(maxsize=None, typed=True)(convert)
        values: list[T] = []
        try:
            for cell in self.columns[column]:
                _require_saved(cell)
                values.append(cached(cell) if type(cell).__hash__ is not None else convert(cell))
        except ExactFilterError as error:
            raise self.error(f"{error}{advice}", len(values), column) from None
        return values

    def number_reader(self, *columns: int | None) -> NumberReader:
        """A function from cells to exact numbers, under the decimal mark that these columns use."""
        if self.decimal:
            return NumberReader(self.decimal, stated=True)
        cells = (*self.columns[column] for column in columns if column is not None)
        return NumberReader(evident_mark(cells) or self.usual_decimal)

    def label(self, cell: object, what: str = "type") -> Label:
        """Text in a file; in a DataFrame, the object itself."""
        if is_blank(cell):
            raise ExactFilterError(f"the {what} is missing; fill it in, or delete the row")
        _require_saved(cell)
        if isinstance(cell, str) and SPREADSHEET_ERROR.fullmatch(cell):
            raise ExactFilterError(f"{shown(cell)} is a spreadsheet's error, not a {what}; mend it, or delete the row")
        if not self.is_file:
            return as_label(cell)
        if re.search(r"[\0\r\n]", text := str(cell)):
            raise ExactFilterError(f"the {what} {shown(text)} holds a line break or a NUL; remove it, or a stray quote")
        return text


def _require_saved(cell: object) -> None:
    if cell is UNSAVED:
        raise ExactFilterError("a formula has no saved value; open the workbook in a spreadsheet, and save it again")


def is_frame(table: object) -> bool:
    """Whether `table` is a DataFrame."""
    return all(hasattr(table, attribute) for attribute in ("columns", "index", "iloc"))


def frame_table(frame: pandas.DataFrame, time: Role | None = None) -> CellTable:
    """The columns, after the named levels of the index.

    An unnamed index serves as `time` if no column does, unless it holds integers, which may be row numbers.
    """
    index = frame.index
    named = [(name, index.get_level_values(level)) for level, name in enumerate(index.names) if name is not None]
    named += frame.items()
    header = ["" if isinstance(name, str) and re.fullmatch(r"Unnamed: \d+", name) else name for name, _ in named]
    columns = [_cells(series) for _, series in named]
    if time and not time.matches(header) and list(index.names) == [None] and index.dtype.kind not in "iu":
        header = ["time", *header]
        columns = [_cells(index), *columns]
    return CellTable("the DataFrame", header, columns, range(len(frame)))


def _cells(series: pandas.Series | pandas.Index) -> Sequence[object]:
    # tolist() would widen a float32, and so change its shortest decimal.
    dtype = getattr(series.dtype, "categories", series).dtype
    cells = series.to_numpy(f"f{getattr(dtype, 'subtype', dtype).itemsize}") if dtype.kind == "f" else series.tolist()
    return ["" if missing else cell for cell, missing in zip(cells, series.isna().tolist(), strict=True)]
