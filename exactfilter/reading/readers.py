"""Data, base measures and another program's results, from CSV and .xlsx files as people save them.

A `source` is a path, an open text or binary file, or "-" for standard input. The `sheet` of a workbook and the
`decimal` mark, `encoding` and `delimiter` of text need to be given only where the file leaves them in doubt.
"""

import os
from collections.abc import Hashable, Mapping

import sympy

from exactfilter.arithmetic.parameters import nonnegative
from exactfilter.data.samples import Data
from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading.cells import Role, frame_table, is_frame
from exactfilter.reading.headers import read_table
from exactfilter.reading.labels import is_total, near_duplicates
from exactfilter.reading.layouts import TYPE, Choices, table_data
from exactfilter.reading.sources import Source
from exactfilter.reading.times import TIME
from exactfilter.reading.values import VALUE, ValueTable, table_values

MASS = Role("mass", ("mass", "masses", "weight", "probability", "prob", "p", "proportion", "frequency", "freq"))


def read_data(
    source: Source,
    *,
    time: str | None = None,
    type: str | None = None,
    count: str | None = None,
    total: str | None = None,
    where: Mapping[str, object] | None = None,
    pool: bool = False,
    layout: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> Data:
    r"""Samples from a long table (`time,type[,count]`) or a wide one (a time, and a column for each type).

    `time`, `type` and `count` name the columns, and `layout` is "long" or "wide". `total` names a column of sample
    sizes; what the counts leave of it is the type "other". If the table holds several loci, sites or replicates,
    `where={"locus": "L1"}` keeps one, and `pool=True` adds them up. Times are exact numbers or ISO dates, weeks or
    months. Labels stay text. Whatever is ambiguous is refused, with the line and the fix.

    >>> import io
    >>> read_data(io.StringIO("Year;derived;ancestral\n0,5;1;21\n0;0;10"))
    Data({0: {'derived': 0, 'ancestral': 10}, 1/2: {'derived': 1, 'ancestral': 21}})
    """
    table = read_table(source, TIME.named(time).matches, sheet, decimal, encoding, delimiter)
    return table_data(table, Choices(time, type, count, total, where, pool, layout))


def as_data(
    data: object,
    *,
    time: Hashable | None = None,
    type: Hashable | None = None,
    count: Hashable | None = None,
    total: Hashable | None = None,
    where: Mapping[str, object] | None = None,
    pool: bool = False,
    layout: str | None = None,
) -> Data:
    """Data from a mapping of times to samples, or from a DataFrame, to which the keywords of `read_data` apply.

    >>> as_data({0: ["a", "a"], "1/2": {"b": 1}})
    Data({0: {'a': 2}, 1/2: {'b': 1}})
    """
    choices = Choices(time, type, count, total, where, pool, layout)
    if is_frame(data):
        return table_data(frame_table(data, TIME.named(time)), choices)
    if isinstance(data, str | os.PathLike) or hasattr(data, "read"):
        raise ExactFilterError(f"{shown(data)} is not data; read a file with ef.read_data(...), and pass the result")
    if not isinstance(data, Mapping):
        raise ExactFilterError(f"data must map times to samples, or be a DataFrame, not {shown(data)}")
    if choices != Choices():
        raise ExactFilterError("time=, type= and the other keywords describe a DataFrame; drop them for a mapping")
    if isinstance(data, Data):
        return data
    samples = Data(data)
    if twins := near_duplicates(samples.labels):
        raise ExactFilterError(
            f"{shown(twins[0])} and {shown(twins[1])} may be one type or two; spell them alike, or to keep both "
            "pass ef.Data(...) in place of the mapping"
        )
    return samples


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
    table = read_table(source, TYPE.matches, sheet, decimal, encoding, delimiter)
    type_column, mass_column = (table.require(role, "name the columns 'type' and 'mass'") for role in (TYPE, MASS))
    if not table.lines:
        raise table.error("there are no rows below the header; add the types and their masses")
    number = table.number_reader(mass_column)
    labels = table.read(type_column, table.label)
    masses = table.read(mass_column, lambda cell: nonnegative(number(cell), "a mass"))
    base: dict[str, sympy.Expr] = {}
    for row, (label, mass) in enumerate(zip(map(str, labels), masses, strict=True)):
        if label in base:
            raise table.error(f"the type {shown(label)} is listed twice; keep one row for it", row)
        if is_total(label) and mass == max(masses):
            raise table.error(f"{shown(label)} looks like a row of totals; delete it, or rename the type", row)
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
    table = read_table(source, VALUE.named(value).matches, sheet, decimal, encoding, delimiter)
    return table_values(table, value)
