"""Data, base measures and another program's results, from CSV and .xlsx files as people save them.

A `source` is a path, an open text or binary file, or "-" for standard input. The `sheet` of a workbook and the
`decimal` mark, `encoding` and `delimiter` of text need to be given only where the file leaves them in doubt.
"""

import os
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence

import sympy

from exactfilter.arithmetic.parameters import nonnegative
from exactfilter.data.panel import Panel
from exactfilter.data.samples import Data
from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading import loci
from exactfilter.reading.cells import CellTable, Role, frame_table, is_frame
from exactfilter.reading.choices import Choices
from exactfilter.reading.headers import read_table
from exactfilter.reading.labels import is_total, near_duplicates
from exactfilter.reading.layouts import TYPE
from exactfilter.reading.long_tables import LongTable, is_long
from exactfilter.reading.sources import Dialect, Source, load
from exactfilter.reading.times import TIME
from exactfilter.reading.values import VALUE, ValueTable, table_values
from exactfilter.reading.wide_tables import WideTable
from exactfilter.resources import no_garbage

MASS = Role("mass", ("mass", "masses", "weight", "probability", "prob", "p", "proportion", "frequency", "freq"))


def read_data(
    source: Source,
    *,
    time: str | None = None,
    type: str | None = None,
    count: str | None = None,
    total: str | None = None,
    exposure: str | None = None,
    where: Mapping[str, object] | None = None,
    pool: bool = False,
    by: str | Sequence[str] | None = None,
    times: Sequence[object] | None = None,
    columns: Sequence[str] | None = None,
    layout: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> Data | Panel:
    r"""Samples from a long table (`time,type[,count]`) or a wide one (a time, and a column for each type).

    `time`, `type` and `count` name the columns, and `layout` is "long" or "wide". `total` names a column of sample
    sizes; what the counts leave of it is the type "other". If the table holds several loci, sites or replicates,
    `where={"locus": "L1"}` keeps one, and `pool=True` adds them up. Times are exact numbers or ISO dates, weeks or
    months. Labels stay text. `exposure` names a column of exposures, for Dawson-Watanabe. Whatever is ambiguous is
    refused, with the line and the fix.

    `by` names the column or columns of independent series, and gives a panel. So do `times`, for a table with a row for
    each locus: a count and a size for each time, or PoPoolation's sync. `columns` names those of a file with no header.

    >>> import io
    >>> read_data(io.StringIO("Year;derived;ancestral\n0,5;1;21\n0;0;10"))
    Data({0: {'derived': 0, 'ancestral': 10}, 1/2: {'derived': 1, 'ancestral': 21}})
    """
    choices = Choices(time, type, count, total, where, pool, layout, by, times, exposure)
    if columns is not None and (isinstance(columns, str) or not isinstance(columns, Sequence)):
        raise ExactFilterError(f"give columns= as a list, such as ['time', 'type', 'count'], not {shown(columns)}")

    def names(cells: Sequence[object]) -> Sequence[str] | None:
        implied = loci.implied_header(cells)
        if implied and times is None:
            raise ExactFilterError("a sync file has no times; give one for each sample with times= (--sample-times)")
        return columns or implied

    is_header = loci.is_header if choices.has_rows_of_loci else TIME.named(time).matches
    dialect = Dialect(sheet, decimal, encoding, delimiter)
    with no_garbage():
        return _from_table(read_table(*load(source), is_header, dialect, names), choices)


def _from_table(table: CellTable, choices: Choices) -> Data | Panel:
    if choices.has_rows_of_loci:
        return loci.loci_panel(table, choices)
    layout = LongTable if is_long(table, choices) else WideTable
    return layout(table, choices).data()


def as_data(
    data: object,
    *,
    time: Hashable | None = None,
    type: Hashable | None = None,
    count: Hashable | None = None,
    total: Hashable | None = None,
    exposure: Hashable | None = None,
    where: Mapping[str, object] | None = None,
    pool: bool = False,
    by: Hashable | list[Hashable] | None = None,
    times: Sequence[object] | None = None,
    layout: str | None = None,
) -> Data | Panel:
    """Data from a mapping of times to samples, or from a DataFrame, to which the keywords of `read_data` apply.

    A list of those, or a mapping from names to them, is a panel.

    >>> as_data({0: ["a", "a"], "1/2": {"b": 1}})
    Data({0: {'a': 2}, 1/2: {'b': 1}})
    """
    choices = Choices(time, type, count, total, where, pool, layout, by, times, exposure)
    if is_frame(data):
        return _from_table(frame_table(data, None if choices.has_rows_of_loci else TIME.named(time)), choices)
    if isinstance(data, str | os.PathLike) or hasattr(data, "read"):
        raise ExactFilterError(f"{shown(data)} is not data; read a file with ef.read_data(...), and pass the result")
    if isinstance(data, Mapping):
        named = data
    elif isinstance(data, list | tuple) and all(isinstance(item, Mapping) or is_frame(item) for item in data):
        named = dict(enumerate(data))
    else:
        raise ExactFilterError(f"data must map times to samples, or be a DataFrame, not {shown(data)}")
    if choices != Choices():
        raise ExactFilterError("time=, type= and the other keywords describe a DataFrame; drop them for a mapping")
    if isinstance(data, Data | Panel):
        return data
    samples: Data | Panel
    if isinstance(data, list | tuple) or any(map(_is_series, named.values())):
        samples = Panel.of_series({name: _one_series(name, series) for name, series in named.items()})
    else:
        samples = Data(named)
    is_checked = all(isinstance(series, Data) for series in named.values())
    if not is_checked and (twins := near_duplicates(samples.labels)):
        raise ExactFilterError(
            f"{shown(twins[0])} and {shown(twins[1])} may be one type or two; spell them alike, or to keep both "
            "pass ef.Data(...) in place of the mapping"
        )
    return samples


def with_each_series(data: object, change: Callable[[object], object]) -> object:
    """What `as_data` takes, with a `change` made to the one series or to each of a list or a mapping of them."""
    if isinstance(data, Data | Panel):
        return data
    if isinstance(data, list | tuple):
        return list(map(change, data))
    if isinstance(data, Mapping) and any(map(_is_series, data.values())):
        return {name: change(series) for name, series in data.items()}
    return change(data)


def _is_series(value: object) -> bool:
    """Whether it holds samples, and so is not one itself."""
    parts = value.values() if isinstance(value, Mapping) else ()
    return is_frame(value) or any(
        isinstance(part, Collection) and not isinstance(part, str) and getattr(part, "ndim", 1) for part in parts
    )


def _one_series(name: Hashable, series: object) -> Data:
    try:
        data = as_data(series)
    except ExactFilterError as error:
        raise ExactFilterError(f"in the series {shown(name)}: {error}") from None
    if isinstance(data, Panel):
        raise ExactFilterError(f"the series {shown(name)} is itself a panel; put all the series on one level")
    return data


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
    table = read_table(*load(source), TYPE.matches, Dialect(sheet, decimal, encoding, delimiter))
    type_column, mass_column = (table.require(role, "name the columns 'type' and 'mass'") for role in (TYPE, MASS))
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
    table = read_table(*load(source), VALUE.named(value).matches, Dialect(sheet, decimal, encoding, delimiter))
    return table_values(table, value)
