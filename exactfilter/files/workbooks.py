"""Rows from an .xlsx workbook."""

import contextlib
import datetime
import io
import unicodedata
import warnings
import zipfile
from typing import Any

from exactfilter.errors import ExactFilterError, shown
from exactfilter.files.sources import Row, check_size


def sheet_rows(name: str, content: bytes, sheet: str | None) -> dict[str, list[Row]]:
    """By title, the rows that are not empty: of the named sheet, or of every visible one."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_size(f"{name}, once unpacked,", size=sum(member.file_size for member in archive.infolist()))
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions, which do not affect values
            contextlib.closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book,
        ):
            if sheet is None:
                pages = [page for page in book.worksheets if page.sheet_state == "visible"]
            elif not (pages := [page for page in book.worksheets if page.title.casefold() == str(sheet).casefold()]):
                raise ExactFilterError(
                    f"{name} has no sheet {shown(sheet)}; give sheet= (--sheet) one of {shown(book.sheetnames)}"
                )
            return _rows(name, pages)
    except ExactFilterError:
        raise
    except Exception as error:  # a damaged workbook fails in zipfile, zlib, the XML parser or openpyxl, in many ways
        raise ExactFilterError(
            f"{name} is not a readable .xlsx workbook ({shown(error)}); save it again as .xlsx or CSV"
        ) from None


def _rows(name: str, pages: list[Any]) -> dict[str, list[Row]]:
    sheets: dict[str, list[Row]] = {}
    cells_read = 0
    for page in pages:
        page.reset_dimensions()  # some programs record them wrongly
        rows = sheets[page.title] = []
        for line, values in enumerate(page.iter_rows(values_only=True), start=1):
            check_size(name, cells=(cells_read := cells_read + max(len(values), 1)))
            cells = list(map(_cell, values))
            while cells and cells[-1] == "":
                cells.pop()
            if cells:
                rows.append((line, cells))
    return sheets


def _cell(value: Any) -> Any:
    """Text, or a number, which no decimal mark can then make ambiguous."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return value
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else unicodedata.normalize("NFC", str(value)).strip()
