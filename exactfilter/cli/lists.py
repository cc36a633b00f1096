"""Whole numbers, lists and assignments as they are typed on a command line."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated

from cyclopts import Parameter, Token

from exactfilter.arithmetic.parsing import from_decimal
from exactfilter.errors import ExactFilterError, shown

_MAX_RANGE = 1_000_000


def _whole(_: type, tokens: Sequence[Token]) -> int:
    """Cyclopts would round 2.7."""
    number = from_decimal(tokens[-1].value.strip())
    if number is None or not number.is_Integer:
        raise ValueError(f"{shown(tokens[-1].value)} is not a whole number")
    return int(number)


Whole = Annotated[int, Parameter(converter=_whole)]
OptionalWhole = Annotated[int | None, Parameter(converter=_whole)]


def listed(text: str) -> list[str]:
    """Items between commas, or between semicolons if there are any. `a..b` is a range of whole numbers.

    >>> listed("1/2, 3..5"), listed("3,2;4,1")
    (['1/2', '3', '4', '5'], ['3,2', '4,1'])
    """
    items: list[str] = []
    for item in filter(None, map(str.strip, text.split(";" if ";" in text else ","))):
        if ends := re.fullmatch(r"(-?[0-9]{1,15})\.\.(-?[0-9]{1,15})", item):
            numbers = range(int(ends[1]), int(ends[2]) + 1)
            if not 0 < len(numbers) <= _MAX_RANGE - len(items):
                raise ExactFilterError(f"the range {shown(item)} must rise, and have at most {_MAX_RANGE:,} values")
            items.extend(map(str, numbers))
        else:
            items.append(item)
    if not items:
        raise ExactFilterError(f"{shown(text)} lists no values")
    return items


def assignments(items: Iterable[str], option: str) -> dict[str, str]:
    """The values in items such as theta=2, by name."""
    found: dict[str, str] = {}
    for item in items:
        name, equals, value = map(str.strip, item.partition("="))
        if not (name and equals and value) or name in found:
            raise ExactFilterError(f"{option} takes name=value, each name once, not {shown(item)}")
        found[name] = value
    return found
