"""Compiles the kernels for a number of words, or loads them from Numba's cache on disk."""

import functools
import hashlib
import importlib.resources
import inspect
import logging
from collections.abc import Callable
from types import FunctionType
from typing import Concatenate

import numba
from numba.core import event

from exactfilter.arithmetic.words import kernels, loaded

log = logging.getLogger("exactfilter")

_COMPILED_MODULES = ("lanes.py", "formulas.py", "intrinsics.py", "kernels.py", "loading.py")


class Kernels:
    """The functions of `kernels` for `count` words, without their first argument."""

    def __init__(self, count: int) -> None:
        self.count = count
        with event.install_listener("numba:compile", _Announcement()):
            self.added = _compiled(kernels.added, count)
            self.multiplied = _compiled(kernels.multiplied, count)
            self.inverted = _compiled(kernels.inverted, count)
            self.summed = _compiled(kernels.summed, count)
            self.gathered = _compiled(kernels.gathered, count)
            self.gathered_plus = _compiled(kernels.gathered_plus, count)
            self.descended = _compiled(kernels.descended, count)
            self.taken = _compiled(kernels.taken, count)
            self.slots_taken = _compiled(kernels.slots_taken, count)
        loaded.add(count)


@functools.cache
def kernels_for(count: int) -> Kernels:
    """The kernels for so many words, loaded once in a process."""
    return Kernels(count)


class _Announcement(event.Listener):
    """Tells the user, once, if Numba starts to compile."""

    made = False

    def on_start(self, _: event.Event) -> None:
        if not self.made:
            self.made = True
            log.warning("compiling the arithmetic for large jobs at this precision, which takes a few seconds")

    def on_end(self, _: event.Event) -> None:
        pass


def _compiled[T, **P](kernel: Callable[Concatenate[kernels.Like, P], T], count: int) -> Callable[P, T]:
    """One kernel, with one signature that all its callers fit."""
    # Numba names a cache file after the function, and watches only the function's own source file. With this name a
    # change to any module is seen, and processes that compile for different counts never write the same file.
    function = FunctionType(kernel.__code__, kernel.__globals__)
    function.__qualname__ = f"{kernel.__name__}_{count}_{_source_digest()}"
    _, *parameters = inspect.signature(kernel).parameters.values()
    kinds = (each.annotation.__value__.__metadata__[0] for each in parameters)
    signature = numba.types.UniTuple(numba.int64, count), *kinds
    jit = functools.partial(numba.njit, [signature], error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
    try:
        dispatcher = jit(cache=True)(function)
    except RuntimeError, OSError:  # no folder can be written, or the disk is full
        dispatcher = jit(cache=False)(function)
    return functools.partial(dispatcher, (0,) * count)


@functools.cache
def _source_digest() -> str:
    folder = importlib.resources.files(__package__)
    return hashlib.sha256(b"".join((folder / name).read_bytes() for name in _COMPILED_MODULES)).hexdigest()[:12]
