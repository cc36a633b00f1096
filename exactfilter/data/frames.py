"""A pandas DataFrame as a grid, without importing pandas."""

import re
from typing import Any

from exactfilter.data.grid import Grid, Role


def is_frame(table: Any) -> bool:
    return all(hasattr(table, attribute) for attribute in ("columns", "index", "iloc"))


def frame_grid(frame: Any, time: Role | None = None) -> Grid:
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
    return Grid("the DataFrame", header, columns, range(len(frame)))


def _cells(series: Any) -> list[Any]:
    # tolist() would widen a float32, and so change its shortest decimal.
    cells = series.to_numpy() if series.dtype.kind == "f" else series.tolist()
    return ["" if missing else cell for cell, missing in zip(cells, series.isna().tolist(), strict=True)]
