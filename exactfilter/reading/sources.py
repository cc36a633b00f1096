"""The content of a path, an open file or standard input, within a limit on its size; and its rows, if it is text."""

import collections
import contextlib
import csv
import functools
import io
import os
import re
import sys
import unicodedata
from typing import IO, NamedTuple, cast

lazy import chardet

from exactfilter.errors import ExactFilterError, TooLargeError, shown

type Source = str | os.PathLike[str] | IO[str] | IO[bytes]
type Row = tuple[int, list[object]]  # a line number, and the cells up to the last that is not empty

MAX_BYTES = 200_000_000
MAX_CELLS = 20_000_000
# A few accented labels are too little evidence to choose among every encoding there is.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1250", "cp1251")
_SHARED_CELLS = 1 << 16  # equal cells are kept once
_DELIMITERS = "\t;,"
_GUARDED_FORMULA = re.compile(r"'+[=+\-@]")


class Dialect(NamedTuple):
    """What the user said about how a file was saved."""

    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    delimiter: str | None = None


def check_size(name: str, *, size: int = 0, cells: int = 0) -> None:
    """Refuse more bytes or cells than a table may have."""
    if size > MAX_BYTES or cells > MAX_CELLS:
        limit = f"{MAX_BYTES / 1e6:g} MB" if size > MAX_BYTES else f"{MAX_CELLS:,} cells"
        raise TooLargeError(f"{name} holds more than {limit}; drop unused columns, or add up repeated rows")


def load(source: Source) -> tuple[str, str | bytes]:
    """A name for messages, and the content."""
    if isinstance(source, str) and source == "-":
        if sys.stdin is None:
            raise ExactFilterError("standard input is closed; give the path of a file")
        name = "standard input"
        source = getattr(sys.stdin, "buffer", sys.stdin)
    elif isinstance(source, str | os.PathLike):
        name = _name(os.fsdecode(source))
    elif hasattr(source, "read"):
        name = _name(path) if isinstance(path := getattr(source, "name", None), str) else "the file"
    else:
        raise ExactFilterError(f"give a path, an open file, or '-' for standard input, not {shown(source)}")
    try:
        if not isinstance(source, str | os.PathLike):
            return name, _content(name, cast(IO[bytes], source))  # or text, likewise
        with open(os.path.expanduser(source), "rb") as file:
            check_size(name, size=os.fstat(file.fileno()).st_size)
            return name, _content(name, file)
    except TooLargeError:
        raise
    except UnicodeDecodeError as error:
        raise ExactFilterError(f"{name} is not {error.encoding} text; pass its path, or open it with 'rb'") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ExactFilterError(f"cannot read {name}: {cause}; give the path of a CSV or .xlsx file") from None


def _content[Text: (str, bytes)](name: str, file: IO[Text]) -> Text:
    content = file.read(0)
    while piece := file.read(MAX_BYTES // 10):
        content += piece
        check_size(name, size=len(content))
    return content


def _name(path: str) -> str:
    return path if path.isprintable() and 0 < len(path) < 300 else shown(path)


def decode(name: str, content: bytes, encoding: str | None) -> str:
    """The text, in the user's encoding or the likeliest."""
    if encoding is None and content.isascii() and b"\0" not in content:  # chardet takes 0.2 s to start
        return content.decode()
    if not encoding:
        encoding = chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise ExactFilterError(
            f"{name} is neither text nor an .xlsx workbook; unpack it, save it as CSV or .xlsx, "
            "or name its encoding with encoding= (--encoding)"
        )
    try:
        return content.decode(encoding)
    except (LookupError, TypeError, ValueError) as error:
        raise ExactFilterError(
            f"cannot read {name} as {shown(encoding)}: {error}; name its encoding with encoding= (--encoding)"
        ) from None


def choose_delimiter(text: str, delimiter: str | None) -> str:
    """The user's delimiter, or else the one that splits most of the first rows alike."""
    if delimiter is None:
        lines = [line for line in text[:1_000_000].splitlines()[:300] if not line.startswith("#")]
        alike: dict[str, float] = {candidate: _rows_alike(lines, candidate) for candidate in _DELIMITERS}
        alike[" "] = _rows_alike([line.strip() for line in lines], " ") / 2  # spaces also stand inside cells
        return max(alike, key=alike.__getitem__)
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    if not isinstance(delimiter, str) or len(delimiter) != 1 or delimiter in '"\r\n':
        raise ExactFilterError(f"delimiter (--delimiter) must be one character or 'tab', not {shown(delimiter)}")
    return delimiter


def _rows_alike(lines: list[str], delimiter: str) -> int:
    widths: collections.Counter[int] = collections.Counter()
    with contextlib.suppress(csv.Error):  # reading the rows reports it
        widths.update(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
    return max((rows for width, rows in widths.items() if width > 1), default=0)


def text_rows(name: str, text: str, delimiter: str) -> list[Row]:
    """The rows that are not empty."""
    check_size(name, cells=text.count(delimiter) + max(text.count("\n"), text.count("\r")))
    text = unicodedata.normalize("NFC", text.removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}"))
    # The added empty line comes out as an empty record, unless an open quote swallows it.
    reader = csv.reader(io.StringIO(text + "\n\n", newline=None), delimiter=delimiter, skipinitialspace=True)
    clean = functools.lru_cache(_SHARED_CELLS)(_unguarded if "'" in text else str.strip)
    rows: list[Row] = []
    line = start = 1
    try:
        for record in reader:
            cells: list[object] = list(map(clean, record))
            if reader.line_num > line:  # line breaks are kept, since they may be the only sign of stray quotes
                cells = [cell if "\n" in cell else clean(cell) for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((line, cells))
            start, line = line, reader.line_num + 1
    except csv.Error as error:
        raise ExactFilterError(f"{name}, line {line}: {error}; look for a quote that is never closed") from None
    if record:
        raise ExactFilterError(f"{name}, line {start}: a quote is never closed; close it or remove it")
    return rows


def _unguarded(cell: str) -> str:
    """The cell without the apostrophe that keeps a spreadsheet from running it as a formula."""
    cell = cell.strip()
    return cell[1:] if _GUARDED_FORMULA.match(cell) else cell
