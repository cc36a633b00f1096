"""A pandas DataFrame as a table, without importing pandas."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from exactfilter.reading.cells import CellTable, Role

if TYPE_CHECKING:
    import pandas


def is_frame(table: object) -> bool:
    """Whether `table` is a DataFrame."""
    return all(hasattr(table, attribute) for attribute in ("columns", "index", "iloc"))


def frame_table(frame: "pandas.DataFrame", time: Role | None = None) -> CellTable:
    """The columns, after the named levels of the index.

    An unnamed index serves as `time` if no column does, unless it holds integers, which may be row numbers.
    """
    index = frame.index
    named = [(name, index.get_level_values(level)) for level, name in enumerate(index.names) if name is not None]
    named += frame.items()
    header = ["" if isinstance(name, str) and re.fullmatch(r"Unnamed: \d+", name) else name for name, _ in named]
    columns = [_cells(series) for _, series in named]
    if time and not time.matches(header) and list(index.names) == [None] and index.dtype.kind not in "iu":
        header, columns = ["time", *header], [_cells(index), *columns]
    return CellTable("the DataFrame", header, columns, range(len(frame)))


def _cells(series: "pandas.Series | pandas.Index") -> Sequence[object]:
    # tolist() would widen a float32, and so change its shortest decimal.
    dtype = getattr(series.dtype, "categories", series).dtype
    cells = series.to_numpy(f"f{getattr(dtype, 'subtype', dtype).itemsize}") if dtype.kind == "f" else series.tolist()
    return ["" if missing else cell for cell, missing in zip(cells, series.isna().tolist(), strict=True)]
