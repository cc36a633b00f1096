"""Numbers as tables spell them, read exactly. Unlike a parameter, a cell is never a symbol or a formula."""

import re
from collections.abc import Iterable

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.parsing import MAX_NUMBER_DIGITS, from_decimal
from exactfilter.errors import ExactFilterError, TooLargeError, shown

MAX_TOTAL_DIGITS = 10**9

_PLAIN = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?")
_FRACTION = re.compile(r"([-+]?(?:0|[1-9]\d*+)) ?/ ?([1-9]\d*+)")  # with a leading zero, as in 01/2024, it is a date
_ONE_MARK = re.compile(r"[-+]?[\d ]*+([.,])\d++(?:e[-+]?\d++)?")
_DECIMALS_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([ .,'])\d{3}(?:\1\d{3})*+(?:(?!\1)[.,]\d++)?")
_SPELLINGS = str.maketrans("EDd\N{MINUS SIGN}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}", "eee-   ")
_CHOOSE = "name the decimal mark with decimal='.' or ',' (--decimal); the other mark then separates thousands"


def starts_like_number(cell: object) -> bool:
    """Whether the cell is meant as a number or a date, even if it is not a valid one."""
    return not isinstance(cell, str) or bool(re.match(r"[-+\N{MINUS SIGN}]?[.,]?\d", cell))


def evident_mark(cells: Iterable[object]) -> str | None:
    """The decimal mark of the first cell that leaves no doubt about it.

    >>> evident_mark(["1,250", "0,5"]), evident_mark(["1,250", "3"])
    (',', None)
    """
    for cell in cells:
        if isinstance(cell, str) and not cell.isdigit():
            text = cell.translate(_SPELLINGS)
            if (match := _ONE_MARK.fullmatch(text)) and not _DECIMALS_OR_THOUSANDS.fullmatch(text):
                return match[1]
    return None


class NumberReader:
    """Reads cells under one decimal mark. The other mark separates thousands only if the user `stated` this one.

    >>> number = NumberReader(",", stated=True)
    >>> number("1.234,5"), number("1/3"), number("1,0D-3"), number(0.1)
    (2469/2, 1/3, 1/1000, 1/10)
    """

    def __init__(self, mark: str | None, stated: bool = False) -> None:
        self._mark = mark
        self._stated = stated
        self._digits_read = 0

    def __call__(self, cell: object) -> sympy.Expr:
        if not isinstance(cell, str):
            return parameters.parameter(cell, "the cell")
        if not cell:
            raise ExactFilterError("the cell is empty; fill it in, or delete the row")
        text = cell.translate(_SPELLINGS)
        if fraction := _FRACTION.fullmatch(text):
            return self._exact(fraction[1]) / self._exact(fraction[2])
        if (grouped := _GROUPED.fullmatch(text)) and grouped[1] != self._mark and (self._stated or grouped[1] in " '"):
            text = text.replace(grouped[1], "")
        plain = text.replace(",", ".")
        is_plain = _PLAIN.fullmatch(plain)
        if is_plain and all(mark == self._mark or mark not in text for mark in ".,"):
            return self._exact(plain)
        if grouped and not self._stated:
            raise ExactFilterError(f"{shown(cell)} may hold decimals or thousands; {_CHOOSE}")
        if is_plain:
            raise ExactFilterError(
                f"the decimal mark of this table is {self._mark!r}, and {shown(cell)} has another; "
                "use one mark throughout, and name it with decimal= (--decimal)"
            )
        raise ExactFilterError(f"{shown(cell)} is not a number; write one such as 12, 0.5, 1/3 or 1e-6")

    def count(self, cell: object) -> int:
        """A cell as a whole number."""
        if isinstance(cell, str) and not cell:
            raise ExactFilterError("the count is missing; write 0 if the type was not seen, or delete the row")
        value = cell if type(cell) is int else self(cell)
        try:
            return parameters.count(value)
        except ExactFilterError:
            raise ExactFilterError(f"{shown(cell)} is not a whole number from 0 to {parameters.MAX_COUNT:,}") from None

    def _exact(self, text: str) -> sympy.Rational:
        number = from_decimal(text)
        if number is None:
            raise ExactFilterError(f"{shown(text)} has more than {MAX_NUMBER_DIGITS:,} digits when written out")
        self._digits_read += (number.p.bit_length() + number.q.bit_length()) * 3 // 10
        if self._digits_read > MAX_TOTAL_DIGITS:
            raise TooLargeError(f"written out, the numbers pass {MAX_TOTAL_DIGITS:,} digits in all; split the table")
        return number
