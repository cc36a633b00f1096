"""A table of cells from a file or a DataFrame, which can find its columns and say where a bad cell is."""

import dataclasses
import datetime
import functools
import itertools
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import sympy

from exactfilter.data.numerals import NumberReader, evident_mark
from exactfilter.data.samples import Label, as_label, as_time
from exactfilter.errors import ExactFilterError, shown

T = TypeVar("T")

_UNIT = re.compile(r"(?<=\w) ?[(\[][^()\[\]]*[)\]]$")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_DATE_LIKE = re.compile(r"\d+[-/]\w+|\d+\.\d+\.\d{2,4}$")


def plain_name(name: Any) -> str:
    """A column's name without its case or a unit in brackets.

    >>> plain_name("Time (days)")
    'time'
    """
    return _UNIT.sub("", name.strip()).casefold() if isinstance(name, str) else ""


def is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell


@dataclasses.dataclass(frozen=True)
class Role:
    """What a column is for, and the names that it goes by."""

    keyword: str
    names: tuple[str, ...]
    chosen: Hashable | None = None  # the user's own name for the column, which overrides the usual ones

    def named(self, chosen: Hashable | None) -> "Role":
        return dataclasses.replace(self, chosen=chosen)

    def matches(self, header: Sequence[Any]) -> list[int]:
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
class Grid:
    """Named columns of equal length. An empty cell, and the name of a column of row numbers, is ""."""

    source: str
    header: Sequence[Any]
    columns: Sequence[Sequence[Any]]
    lines: Sequence[int]  # of each row: its line in the file, or its position in the DataFrame
    header_line: int | None = None  # None for a DataFrame
    decimal: str | None = None  # the decimal mark, as the user stated it
    usual_decimal: str | None = "."  # the mark to assume where no number shows it

    @property
    def is_file(self) -> bool:
        return self.header_line is not None

    def error(self, message: str, row: int | None = None, column: int | None = None) -> ExactFilterError:
        """A refusal that points to a row, or else to the header."""
        line = self.header_line if row is None else self.lines[row]
        place = "" if line is None else f", {'line' if self.is_file else 'row'} {line}"
        if column is not None:
            place += f", column {shown(self.header[column])}"
        return ExactFilterError(f"{self.source}{place}: {message}")

    def option(self, keyword: str, value: str | None = None) -> str:
        """How the user sets a column, or gives `keyword` a value."""
        argument = f"{keyword}={value!r}" if value else f"{keyword}="
        if not self.is_file:
            return f"as_data(frame, {argument})" if keyword != "value" else argument
        return f"{argument} (--{keyword} {value})" if value else f"{argument} (--{keyword}-column)"

    def others(self, *taken: int | None) -> list[int]:
        """The named columns apart from these."""
        return [column for column, name in enumerate(self.header) if column not in taken and not is_blank(name)]

    def find(self, role: Role, fix: str | None = None) -> int | None:
        """The column that has this role, if any. One that the user named must exist."""
        columns = role.matches(self.header)
        if len(columns) > 1:
            names = " and ".join(shown(self.header[column]) for column in columns[:3])
            fix = fix or f"rename one, or choose with {self.option(role.keyword)}"
            raise self.error(f"the {role.keyword} may be in any of the columns {names}; {fix}")
        if not columns and role.chosen is not None:
            raise self._lacks(shown(role.chosen), f"give one of those to {self.option(role.keyword)}")
        return columns[0] if columns else None

    def require(self, role: Role, fix: str | None = None) -> int:
        column = self.find(role, fix)
        if column is None:
            fix = fix or f"name one {role.names[0]!r}, or choose it with {self.option(role.keyword)}"
            raise self._lacks(f"for the {role.keyword}", fix)
        return column

    def _lacks(self, what: str, fix: str) -> ExactFilterError:
        if self.is_file and len(self.header) == 1:
            fix += ". If the line was not split into columns, set delimiter= (--delimiter) or encoding= (--encoding)"
        names = ", ".join(map(shown, self.header[:12])) + ", ..." * (len(self.header) > 12)
        return self.error(f"there is no column {what} among {names}; {fix}")

    def read(self, column: int, convert: Callable[[Any], T], advice: str = "") -> list[T]:
        """Convert a column, each distinct cell once. A refusal gains the place of its cell, and the `advice`."""
        cached = functools.lru_cache(maxsize=None, typed=True)(convert)
        values: list[T] = []
        try:
            for cell in self.columns[column]:
                values.append(cached(cell) if cell.__hash__ else convert(cell))
        except ExactFilterError as error:
            raise self.error(f"{error}{advice}", len(values), column) from None
        return values

    def number_reader(self, *columns: int | None) -> NumberReader:
        """A function from cells to exact numbers, under the decimal mark that these columns use."""
        if self.decimal:
            return NumberReader(self.decimal, stated=True)
        cells = itertools.chain.from_iterable(self.columns[column] for column in columns if column is not None)
        return NumberReader(evident_mark(cells) or self.usual_decimal)

    def label(self, cell: Any) -> Label:
        """Text in a file; in a DataFrame, the object itself."""
        if is_blank(cell):
            raise ExactFilterError("the type is missing; fill it in, or delete the row")
        if not self.is_file:
            return as_label(cell)
        if re.search(r"[\0\r\n]", text := str(cell)):
            raise ExactFilterError(f"the type {shown(text)} holds a line break or a NUL; remove it, or a stray quote")
        return text

    def times(self, column: int, number: NumberReader) -> list[sympy.Expr]:
        """A column of numbers, or of dates as days."""
        kinds: set[bool] = set()

        def time(cell: Any) -> sympy.Expr:
            is_date = bool(_ISO_DATE.match(cell)) if isinstance(cell, str) else isinstance(cell, datetime.date)
            try:
                value = as_time(cell) if is_date else number(cell)
            except ExactFilterError:
                if is_date or not _DATE_LIKE.match(str(cell)):
                    raise
                raise ExactFilterError(f"{shown(cell)} is not a number or an ISO date such as 2024-01-31") from None
            kinds.add(is_date)
            if len(kinds) > 1:
                raise ExactFilterError(f"with {shown(cell)}, the times mix dates and numbers; use one kind throughout")
            return value

        return self.read(column, time)
