"""Writes a file whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from exactfilter.errors import ExactFilterError, shown


def check_writable(path: Path) -> None:
    """Refuse before the work, not after it."""
    if path.is_dir():
        raise ExactFilterError(f"{shown(str(path))} is a folder; name a file")
    if not path.resolve().parent.is_dir() and not path.exists():
        raise ExactFilterError(f"cannot write {shown(str(path))}: its folder does not exist")
    if not os.access(path if path.exists() else path.resolve().parent, os.W_OK):
        raise ExactFilterError(f"cannot write {shown(str(path))}: permission denied")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to. It takes the place of `path` only if the block ends well."""
    if path.exists() and not path.is_file():  # a pipe or a device
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise ExactFilterError(f"cannot write {shown(str(path))}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)
