"""FLINT's precision and series length for a block of a test."""

import contextlib

import flint
import pytest


@contextlib.contextmanager
def working(bits, series_length=None):
    with flint.ctx.workprec(bits), pytest.MonkeyPatch.context() as patch:
        patch.setattr(flint.ctx, "cap", series_length or flint.ctx.cap)
        yield
