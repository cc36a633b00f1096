"""Finding the table in a file."""

import dataclasses
import itertools
import re
import statistics
from collections.abc import Callable, Sequence

from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading.cells import SPREADSHEET_ERROR, CellTable
from exactfilter.reading.numerals import starts_like_number
from exactfilter.reading.sources import Dialect, Row, check_size, choose_delimiter, decode, text_rows
from exactfilter.reading.workbooks import sheet_rows

type HeaderTest = Callable[[Sequence[object]], object]
type Names = Callable[[Sequence[object]], Sequence[str] | None]

MAX_TITLE_ROWS = 100
_ONLY_NUMBERS = re.compile(r"[-+.\d\s]+")


def read_table(
    name: str, content: str | bytes, is_header: HeaderTest, dialect: Dialect, names: Names = lambda cells: None
) -> CellTable:
    """The table in delimited text or a workbook. `is_header` tells its header from a title above it.

    `names` is shown a full row. It gives the header if the file has none.
    """
    if dialect.decimal not in (None, ".", ","):
        raise ExactFilterError(f"decimal (--decimal) must be '.' or ',', not {shown(dialect.decimal)}")
    delimiter = None
    if isinstance(content, bytes) and content.startswith(b"PK\x03\x04"):
        name, rows = _choose_sheet(name, sheet_rows(name, content, dialect.sheet), is_header)
    elif dialect.sheet is not None:
        raise ExactFilterError(f"{name} is not an .xlsx workbook, so it has no sheets; drop sheet= (--sheet)")
    else:
        text = decode(name, content, dialect.encoding) if isinstance(content, bytes) else content
        delimiter = choose_delimiter(text, dialect.delimiter)
        rows = text_rows(name, text, delimiter)
    table = _table(name, rows, is_header, names)
    return dataclasses.replace(table, decimal=dialect.decimal, usual_decimal="." if delimiter == "," else None)


def _choose_sheet(name: str, sheets: dict[str, list[Row]], is_header: HeaderTest) -> tuple[str, list[Row]]:
    titles = [title for title, rows in sheets.items() if _possible_headers(rows, is_header)]
    titles = titles or [title for title, rows in sheets.items() if rows]
    if len(titles) > 1:
        raise ExactFilterError(f"{name} has the sheets {shown(titles)}; choose one with sheet= (--sheet)")
    return (f"{name}, sheet {shown(titles[0])}", sheets[titles[0]]) if titles else (name, [])


def _possible_headers(rows: list[Row], is_header: HeaderTest) -> list[int]:
    return [position for position, (_, cells) in enumerate(rows[: MAX_TITLE_ROWS + 1]) if is_header(cells)]


def _header_position(rows: list[Row], is_header: HeaderTest) -> int:
    """The first possible header that spans the table, as a note such as `Date,2024-01-31` does not."""
    width = statistics.mode(len(cells) for _, cells in reversed(rows))
    positions = _possible_headers(rows, is_header) or range(len(rows))
    return next((position for position in positions if len(rows[position][1]) >= width), positions[0])


def _table(name: str, rows: list[Row], is_header: HeaderTest, names: Names) -> CellTable:
    rows = _without_comments(rows, is_header)
    if not rows:
        raise ExactFilterError(f"{name} is empty; it needs a header, and rows below it")
    position = _header_position(rows, is_header)
    titles, body = rows[:position], rows[position + 1 :]
    header_line, header = rows[position]
    given = names(header)
    if given is not None:
        titles = []
        header = list(given)
        body = _below_titles(name, rows, given)
    elif not is_header(header) and (_looks_like_data(header, body) or _ONLY_NUMBERS.fullmatch(str(header[0]))):
        raise ExactFilterError(
            f"{name}, line {header_line}: {shown(header)} looks like data, so the header is missing; "
            "add a line above it that names the columns, or name them with columns= (--columns)"
        )
    body = [(line, cells) for line, cells in body if not _is_inner_comment(cells, len(header))]
    check_size(name, cells=len(header) * len(body))
    for line, cells in titles:
        if len(cells) == len(header) and _looks_like_data(cells, body):
            raise ExactFilterError(
                f"{name}, line {line}: {shown(cells)} looks like data, but is above the header on line {header_line}; "
                "move it down or delete it"
            )

    columns = list(itertools.islice(itertools.zip_longest(*(cells for _, cells in body), fillvalue=""), len(header)))
    columns += [("",) * len(body)] * (len(header) - len(columns))
    table = CellTable(name, header, columns, [line for line, _ in body], header_line)
    if given is not None or is_header(header):  # if not, the missing name is the better complaint
        _check_cells_have_names(table, body)
    return table


def _below_titles(name: str, rows: list[Row], header: Sequence[str]) -> list[Row]:
    """The data of a file without a header. A title above them is a single cell, or has no number."""

    def is_title(row: Row) -> bool:
        _, cells = row
        return len(cells) == 1 < len(header) or not any(map(starts_like_number, cells))

    body = list(itertools.dropwhile(is_title, rows))
    for line, cells in rows[: len(rows) - len(body)]:
        if len(cells) == len(header):
            raise ExactFilterError(
                f"{name}, line {line}: {shown(cells)} looks like a header; drop columns= (--columns)"
            )
    if body and (width := max(len(cells) for _, cells in body[:MAX_TITLE_ROWS])) != len(header):
        raise ExactFilterError(
            f"{name}, line {body[0][0]}: the rows have {width} cells, and there are {len(header)} names of columns"
        )
    return body


def _is_opening_comment(cells: list[object]) -> bool:
    return str(cells[0]).startswith("#") and not SPREADSHEET_ERROR.fullmatch(str(cells[0]))


def _is_inner_comment(cells: list[object], width: int) -> bool:
    """In a table of this `width`, a type such as #1 or a spreadsheet's #N/A may start a row of data."""
    return len(cells) != width and bool(re.match(r"#+(?:\s|$)", str(cells[0])))


def _without_comments(rows: list[Row], is_header: HeaderTest) -> list[Row]:
    """The rows below the opening comments. The last comment is kept if it is the header, as NumPy writes it."""
    start = next((position for position, (_, cells) in enumerate(rows) if not _is_opening_comment(cells)), len(rows))
    if 0 < start < len(rows):
        line, (first, *others) = rows[start - 1]
        header = [str(first).lstrip("# "), *others]
        below = rows[start][1]
        if is_header(header) and len(header) >= len(below) and not is_header(below):
            return [(line, header), *rows[start:]]
    return rows[start:]


def _looks_like_data(cells: list[object], body: list[Row]) -> bool:
    numbers = list(map(starts_like_number, cells))
    return any(numbers) and (not body or numbers == list(map(starts_like_number, body[0][1])))


def _check_cells_have_names(table: CellTable, body: list[Row]) -> None:
    """Only the first column, where R and pandas number the rows, may be filled and have no name."""
    width = len(table.header)
    unnamed = [column for column in range(1, width) if table.header[column] == ""]
    for row, (_, cells) in enumerate(body):
        if len(cells) > width or (unnamed and any(table.columns[column][row] != "" for column in unnamed)):
            raise table.error(
                f"{shown(cells)} has a cell in a column with no name; name the column, "
                "put quotes around a cell that holds the delimiter, or set delimiter= (--delimiter)",
                row,
            )
