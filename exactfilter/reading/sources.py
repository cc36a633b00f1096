"""The content of a path, an open file or standard input, within a limit on its size."""

import os
import sys
from typing import IO, TypeAlias

from exactfilter.errors import ExactFilterError, TooLargeError, shown

Source: TypeAlias = str | os.PathLike[str] | IO[str] | IO[bytes]
Row: TypeAlias = tuple[int, list[object]]  # a line number, and the cells up to the last that is not empty

MAX_BYTES = 100_000_000
MAX_CELLS = 5_000_000


def check_size(name: str, *, size: int = 0, cells: int = 0) -> None:
    if size > MAX_BYTES or cells > MAX_CELLS:
        limit = f"{MAX_BYTES / 1e6:g} MB" if size > MAX_BYTES else f"{MAX_CELLS:,} cells"
        raise TooLargeError(f"{name} holds more than {limit}; drop unused columns, or add up repeated rows")


def load(source: Source) -> tuple[str, str | bytes]:
    """A name for messages, and the content."""
    if isinstance(source, str) and source == "-":
        if sys.stdin is None:
            raise ExactFilterError("standard input is closed; give the path of a file")
        name, source = "standard input", getattr(sys.stdin, "buffer", sys.stdin)
    elif isinstance(source, str | os.PathLike):
        name = _printable(os.fsdecode(source))
    elif hasattr(source, "read"):
        name = _printable(path) if isinstance(path := getattr(source, "name", None), str) else "the file"
    else:
        raise ExactFilterError(f"give a path, an open file, or '-' for standard input, not {shown(source)}")
    try:
        if not isinstance(source, str | os.PathLike):
            return name, _content(name, source)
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


def _content(name: str, file: IO[str] | IO[bytes]) -> str | bytes:
    content = file.read(0)
    while piece := file.read(MAX_BYTES // 10):
        content += piece  # type: ignore[operator]
        check_size(name, size=len(content))
    return content


def _printable(path: str) -> str:
    return path if path.isprintable() and 0 < len(path) < 300 else shown(path)
