"""Rows from an .xlsx workbook."""

import contextlib
import datetime
import io
import unicodedata
import warnings
import zipfile
from collections.abc import Iterator

lazy import openpyxl

from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading.cells import UNSAVED
from exactfilter.reading.sources import Row, check_size


def sheet_rows(name: str, content: bytes, sheet: str | None) -> dict[str, list[Row]]:
    """By title, the rows that are not empty: of the named sheet, or of every visible one."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_size(f"{name}, once unpacked,", size=sum(member.file_size for member in archive.infolist()))
            # A program that cannot compute formulas saves 0 for each, and asks the spreadsheet to compute them.
            uncomputed = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        with warnings.catch_warnings(action="ignore"), _opened(content, saved=False) as book:  # warnings are of styles
            if sheet is None:
                titles = [page.title for page in book.worksheets if page.sheet_state == "visible"]
            elif not (titles := [title for title in book.sheetnames if title.casefold() == str(sheet).casefold()]):
                raise ExactFilterError(
                    f"{name} has no sheet {shown(sheet)}; give sheet= (--sheet) one of {shown(book.sheetnames)}"
                )
            return {title: _rows(name, content, book, title, uncomputed) for title in titles}
    except ExactFilterError:
        raise
    except Exception as error:  # a damaged workbook fails in zipfile, zlib, the XML parser or openpyxl, in many ways
        raise ExactFilterError(
            f"{name} is not a readable .xlsx workbook ({shown(error)}); save it again as .xlsx or CSV"
        ) from None


@contextlib.contextmanager
def _opened(content: bytes, saved: bool) -> Iterator[openpyxl.Workbook]:
    """The workbook with its formulas, or with the values `saved` for them."""
    with contextlib.closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=saved)) as book:
        for page in book.worksheets:
            page.reset_dimensions()  # some programs record them wrongly
        yield book


def _rows(name: str, content: bytes, book: openpyxl.Workbook, title: str, uncomputed: bool) -> list[Row]:
    rows: list[list[object]] = []
    formulas: list[tuple[int, int]] = []
    cells_read = 0
    for cells in book[title].iter_rows():
        cells_read += max(len(cells), 1)
        check_size(name, cells=cells_read)
        formulas += [(len(rows), column) for column, cell in enumerate(cells) if cell.data_type == "f"]
        rows.append([_cell(cell.value) for cell in cells])
    if formulas:
        with _opened(content, saved=True) as computed:
            saved = list(computed[title].iter_rows())
        placeholders = uncomputed and not any(saved[row][column].value for row, column in formulas)
        for row, column in formulas:
            cell = saved[row][column]
            is_missing = cell.data_type == "n" and (cell.value is None or placeholders)
            rows[row][column] = UNSAVED if is_missing else _cell(cell.value)
    for values in rows:
        while values and values[-1] == "":
            values.pop()
    return [(line, values) for line, values in enumerate(rows, start=1) if values]


def _cell(value: object) -> object:
    """Text, a duration, or a number, which no decimal mark can then make ambiguous."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float | datetime.timedelta):
        return value
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else unicodedata.normalize("NFC", str(value)).strip()
