"""Rising factorials at given lengths. A deep sample needs a few of them, and no table up to its size."""

import numpy as np
import sympy

from exactfilter.arithmetic.base import Arithmetic, Integers, Value, Values, array

_ENTRIES_A_CALL = 50  # what one call of Arb's rising factorial costs, in entries of a table
_SHORT_TABLE = 2000


def table_pays(arithmetic: Arithmetic, longest: int, wanted: int) -> bool:
    """Whether to take `wanted` rising factorials from a table up to the `longest`."""
    return arithmetic.precision is None or longest <= _SHORT_TABLE + _ENTRIES_A_CALL * wanted


def rising(arithmetic: Arithmetic, start: sympy.Expr | int, length: int) -> Value:
    """(start)_length."""
    if table_pays(arithmetic, length, 1):
        return arithmetic.rising(start, length)[-1]
    return arithmetic.number(start).rising(length)


def risings(arithmetic: Arithmetic, start: sympy.Expr | int, lengths: Integers) -> Values:
    """(start)_n for each n of `lengths`."""
    distinct, places = np.unique(lengths, return_inverse=True)
    longest = int(distinct.max(initial=0))
    if table_pays(arithmetic, longest, len(distinct)):
        return arithmetic.rising(start, longest)[lengths]
    return array(rising(arithmetic, start, length) for length in distinct.tolist())[places]
