"""Compares another program's file of results with proven values."""

from typing import cast

from exactfilter.arithmetic.parameters import Parameter
from exactfilter.reading.frames import is_frame
from exactfilter.reading.readers import read_values
from exactfilter.reading.sources import Source
from exactfilter.reading.values import ValueTable, as_values
from exactfilter.verification.comparison import Comparison, compare_values


def compare(
    table: object, reference: object, *, time: Parameter | None = None, value: str | None = None, complete: bool = True
) -> Comparison:
    r"""The correct digits of each row of `table`: a path, an open file, a DataFrame, or what `read_values` returns.

    For weights, `reference` is a law, or a run if the table has a `time` column. For transition probabilities it is a
    model or a dual, and the time is `time` or a column. `value` names the column of numbers. If the table is only a
    selection, `complete=False` keeps the other components from counting as missing.

    >>> import io, exactfilter as ef
    >>> compare(io.StringIO("from,to,p\n1,1,0.6065306597\n1,0,0.3934"), ef.FlemingViot(1), time=1).worst.digits
    4
    """
    loaded = isinstance(table, ValueTable) or is_frame(table)
    values = as_values(table, value=value) if loaded else read_values(cast(Source, table), value=value)
    return compare_values(values, reference, time, complete)
