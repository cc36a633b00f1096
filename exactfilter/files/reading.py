"""Data, base measures and another program's results, from CSV and .xlsx files as people save them.

A `source` is a path, an open text or binary file, or "-" for standard input. The `sheet` of a workbook and the
`decimal` mark, `encoding` and `delimiter` of text need to be given only where the file leaves them in doubt.
"""

import sympy

from exactfilter.arithmetic.parameters import nonnegative
from exactfilter.data.grid import Role
from exactfilter.data.layouts import TIME, TYPE, grid_data, is_total
from exactfilter.data.samples import Data
from exactfilter.data.values import VALUE, ValueTable, grid_values
from exactfilter.errors import shown
from exactfilter.files.grids import read_grid
from exactfilter.files.sources import Source

MASS = Role("mass", ("mass", "masses", "weight", "probability", "prob", "p", "proportion", "frequency", "freq"))


def read_data(
    source: Source,
    *,
    time: str | None = None,
    type: str | None = None,
    count: str | None = None,
    layout: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> Data:
    r"""Samples from a long table (`time,type[,count]`) or a wide one (a time, and a column for each type).

    `time`, `type` and `count` name the columns, and `layout` is "long" or "wide". Times are exact numbers, or ISO
    dates as days. Labels stay text. Repeated rows add. Whatever is ambiguous is refused, with the line and the fix.

    >>> import io
    >>> read_data(io.StringIO("Year;derived;ancestral\n0,5;1;21\n0;0;10"))
    Data({0: {'derived': 0, 'ancestral': 10}, 1/2: {'derived': 1, 'ancestral': 21}})
    """
    is_header = TIME.named(time).matches
    grid = read_grid(source, is_header=is_header, sheet=sheet, decimal=decimal, encoding=encoding, delimiter=delimiter)
    return grid_data(grid, time, type, count, layout)


def read_base(
    source: Source,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> dict[str, sympy.Expr]:
    r"""The atoms of a base measure, from the columns `type` and `mass`.

    >>> import io
    >>> read_base(io.StringIO("type,mass\na,0.5\nb,1/3"))
    {'a': 1/2, 'b': 1/3}
    """
    is_header = TYPE.matches
    grid = read_grid(source, is_header=is_header, sheet=sheet, decimal=decimal, encoding=encoding, delimiter=delimiter)
    type_column, mass_column = (grid.require(role, "name the columns 'type' and 'mass'") for role in (TYPE, MASS))
    if not grid.lines:
        raise grid.error("there are no rows below the header; add the types and their masses")
    number = grid.number_reader(mass_column)
    labels = grid.read(type_column, grid.label)
    masses = grid.read(mass_column, lambda cell: nonnegative(number(cell), "a mass"))
    base: dict[str, sympy.Expr] = {}
    for row, (label, mass) in enumerate(zip(map(str, labels), masses, strict=True)):
        if label in base:
            raise grid.error(f"the type {shown(label)} is listed twice; keep one row for it", row)
        if is_total(label) and mass == max(masses):
            raise grid.error(f"{shown(label)} looks like a row of totals; delete it, or rename the type", row)
        base[label] = mass
    return base


def read_values(
    source: Source,
    *,
    value: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> ValueTable:
    r"""Another program's results: columns of counts, the column of values that `value` names, and perhaps a `time`.

    >>> import io
    >>> read_values(io.StringIO("from,to,p\n3 2,1 1,2.50D-1")).rows
    (ValueRow(line=2, keys=((3, 2), (1, 1)), time=None, text='2.50D-1', value=1/4),)
    """
    is_header = VALUE.named(value).matches
    grid = read_grid(source, is_header=is_header, sheet=sheet, decimal=decimal, encoding=encoding, delimiter=delimiter)
    return grid_values(grid, value)
