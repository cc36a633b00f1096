"""Numbers, lists and assignments as they are typed on a command line."""

import decimal
import re
from collections.abc import Iterable, Sequence
from typing import Annotated

import sympy
from cyclopts import Parameter, Token

from exactfilter.arithmetic.parameters import parameter
from exactfilter.arithmetic.parsing import from_decimal
from exactfilter.data.calendar import read_alike, unlike_date
from exactfilter.display.tables import plain
from exactfilter.errors import ExactFilterError, shown

_MAX_RANGE = 1_000_000
_RANGE = re.compile(r"([^:]+?)\.\.([^:.][^:]*)(?::([^:]+))?")
_COLONS = re.compile(r"[-+\d./]+(?::[-+\d./]+){1,2}")


def _whole(_: type, tokens: Sequence[Token]) -> int:
    """Cyclopts would round 2.7."""
    number = from_decimal(tokens[-1].value.strip())
    if number is None or not number.is_Integer:
        raise ValueError(f"{shown(tokens[-1].value)} is not a whole number")
    return int(number)


Whole = Annotated[int, Parameter(converter=_whole)]
OptionalWhole = Annotated[int | None, Parameter(converter=_whole)]
Text = Annotated[str, Parameter(allow_leading_hyphen=True)]  # so that -1/2 is a value, not an option
OptionalText = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


def listed(text: str, of_types: bool = False) -> list[str]:
    """Items between commas, or between semicolons if there are any. `a..b` is a range, and `a..b:c` has the step c.

    `a:b` is refused as a range in another notation, except in a list `of_types`, where 01:01 may be a label.

    >>> listed("1/2, 3..5"), listed("3,2;4,1"), listed("0..0.5:0.2"), listed("2024-01-30..2024-02-14:7")
    (['1/2', '3', '4', '5'], ['3,2', '4,1'], ['0', '0.2', '0.4'], ['2024-01-30', '2024-02-06', '2024-02-13'])
    """
    items: list[str] = []
    for item in filter(None, map(str.strip, text.split(";" if ";" in text else ","))):
        is_range = ".." in item if of_types else means_range(item)
        items += _range(item, _MAX_RANGE - len(items)) if is_range else [item]
    if not items:
        raise ExactFilterError(f"{shown(text)} lists no values")
    return items


def means_range(item: str) -> bool:
    """Whether the item is meant as a range, in our notation or in that of R, MATLAB or Python."""
    return ".." in item or bool(_COLONS.fullmatch(item))


def _range(text: str, most: int) -> list[str]:
    """The exact values from one end as far as the other, written as the ends are."""
    if not (parts := _RANGE.fullmatch(text)):
        raise ExactFilterError(f"{shown(text)} is not a range; write one as 0..9, or with a step as 0..1:0.1")
    (first, last), calendar = read_alike(parts.groups()[:2], among_fractions=True)
    step = parameter(parts[3] or 1, "the step")
    if not all(number.is_Rational for number in (first, last, step)):
        raise ExactFilterError(f"the ends and the step of the range {shown(text)} must be decimals, fractions or dates")
    if not (parts[3] or (first.is_Integer and last.is_Integer)):
        raise ExactFilterError(f"the range {shown(text)} needs a step, as in {shown(text + ':0.1')}")
    if step <= 0 or not 0 <= (last - first) / step < most:
        raise ExactFilterError(f"the range {shown(text)} must rise, and have at most {_MAX_RANGE:,} values")
    values = (first + step * index for index in range((last - first) // step + 1))
    if calendar.is_dated:
        return [str(calendar.written(value)) for value in values]
    return [_number(value, as_fraction="/" in text) for value in values]


def _number(value: sympy.Rational, as_fraction: bool) -> str:
    text = plain(value)
    if as_fraction or value.is_Integer:
        return unlike_date(text)
    places = max(sympy.multiplicity(prime, value.q) for prime in (2, 5))
    return f"{decimal.Decimal(f'{plain(value * 10**places)}e-{places}'):f}"


def assignments(items: Iterable[str], option: str) -> dict[str, str]:
    """The values in items such as theta=2, by name."""
    found: dict[str, str] = {}
    for item in items:
        name, equals, value = map(str.strip, item.partition("="))
        if not (name and equals and value) or name in found:
            raise ExactFilterError(f"{option} takes name=value, each name once, not {shown(item)}")
        found[name] = value
    return found
