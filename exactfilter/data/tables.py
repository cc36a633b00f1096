"""Data from whatever a user passes in Python."""

import os
from collections.abc import Hashable, Mapping
from typing import Any

from exactfilter.data.frames import frame_grid, is_frame
from exactfilter.data.layouts import TIME, grid_data
from exactfilter.data.samples import Data
from exactfilter.errors import ExactFilterError, shown


def as_data(
    data: Any,
    *,
    time: Hashable | None = None,
    type: Hashable | None = None,
    count: Hashable | None = None,
    layout: str | None = None,
) -> Data:
    """Data from a mapping of times to samples, or from a DataFrame, to which the keywords of `read_data` apply.

    >>> as_data({0: ["a", "a"], "1/2": {"b": 1}})
    Data({0: {'a': 2}, 1/2: {'b': 1}})
    """
    if is_frame(data):
        return grid_data(frame_grid(data, TIME.named(time)), time, type, count, layout)
    if isinstance(data, str | os.PathLike) or hasattr(data, "read"):
        raise ExactFilterError(f"{shown(data)} is not data; read a file with ef.read_data(...), and pass the result")
    if not isinstance(data, Mapping):
        raise ExactFilterError(f"data must map times to samples, or be a DataFrame, not {shown(data)}")
    if any(option is not None for option in (time, type, count, layout)):
        raise ExactFilterError("time=, type=, count= and layout= describe a DataFrame; drop them for a mapping")
    return data if isinstance(data, Data) else Data(data)
