"""Digests of what a row was computed from: code, the values that it refers to, and the files that it read.

A digest that differs needlessly only has rows computed again, so whatever cannot be looked into gets a random one.
Installed libraries go by name.
"""

import contextlib
import functools
import hashlib
import importlib.util
import os
import pickle
import secrets
import site
import sys
import types
from collections.abc import Iterator
from contextvars import ContextVar

lazy import cloudpickle

_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_LIBRARIES = (_STANDARD_LIBRARY, _PACKAGE, site.getusersitepackages(), *site.getsitepackages())
_INSTALLED = tuple(os.path.join(folder, "") for folder in _LIBRARIES)
_BOOKKEEPING = {"__builtins__", "__cached__", "__loader__", "__spec__", "__slotnames__", "_abc_impl"}
_files_read: ContextVar[dict[str, str | None] | None] = ContextVar("files read", default=None)


class Fingerprints:
    """Called with a value, gives a digest that is the same in another process. Pickles of sets and code are not."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[object, str]] = {}  # each value is kept, so that no other takes its id

    def __call__(self, value: object) -> str:
        """The value's digest."""
        if isinstance(value, types.LazyImportType):
            value = value.resolve()
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return hashlib.sha256(pickle.dumps(value, 4)).hexdigest()
        if id(value) not in self._known:
            self._known[id(value)] = value, f"the enclosing value {len(self._known)}"  # for what refers back to it
            try:
                digests = list(map(self, _parts(value)))
            except Exception:  # a user's object may refuse in any way
                digests = [secrets.token_hex()]
            ordered = sorted(digests) if type(value) in (set, frozenset) else digests
            self._known[id(value)] = value, self(" ".join([type(value).__name__, *ordered]))
        return self._known[id(value)][1]


def _parts(value: object) -> list[object]:
    if isinstance(value, list | tuple | set | frozenset) and type(value).__module__ == "builtins":
        return list(value)
    if type(value) is dict:
        return list(value.items())
    if isinstance(value, types.CodeType):
        variables = [os.environ.get(constant) for constant in value.co_consts if isinstance(constant, str)]
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames, variables]
    if isinstance(value, types.FunctionType):
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        if value.__code__.co_filename.startswith((*_INSTALLED, "<frozen")):
            return [value.__module__, value.__qualname__, enclosed]
        used = [value.__globals__.get(name) for name in _names(value.__code__)]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), enclosed, used]
    if isinstance(value, type | types.ModuleType):
        home = value.__module__ if isinstance(value, type) else value.__name__
        if _is_installed(home):
            return [home, value.__name__]
        members = {name: member for name, member in vars(value).items() if name not in _BOOKKEEPING}
        return [getattr(value, "__bases__", ()), members]
    reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):  # a name, as for a function under a cache
        return [recipe, getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _names(code: types.CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return [*code.co_names, *(name for nested in inner for name in _names(nested))]


def _is_installed(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in sys.stdlib_module_names or file.startswith(_INSTALLED)


def file_digest(path: str) -> str | None:
    """None if there is no such file to read."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


@contextlib.contextmanager
def files_read() -> Iterator[dict[str, str | None]]:
    """Collects the digest of each file that this thread opens for reading, the user's own modules included."""
    _watch_opening()
    files: dict[str, str | None] = {}
    token = _files_read.set(files)
    try:
        yield files
    finally:
        _files_read.reset(token)


@functools.cache  # Python cannot remove a hook, so a process gets it once
def _watch_opening() -> None:
    def note(event: str, details: tuple[str, str, int]) -> None:
        if event != "open" or (files := _files_read.get()) is None:
            return
        name, _, flags = details
        if isinstance(name, int) or flags & (os.O_WRONLY | os.O_CREAT):
            return
        path = os.fsdecode(name)
        with contextlib.suppress(ValueError):  # raised unless it is a module's compiled copy
            path = importlib.util.source_from_cache(path)
        if path not in files and not path.startswith(_INSTALLED):
            files[path] = None  # or the next line would come back here
            files[path] = file_digest(path)

    sys.addaudithook(note)
