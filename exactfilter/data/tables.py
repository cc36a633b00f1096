"""Data from whatever a user passes in Python."""

from collections.abc import Mapping
from typing import Any

from exactfilter.data.samples import Data
from exactfilter.errors import ExactFilterError, shown


def as_data(data: Any) -> Data:
    if isinstance(data, Data):
        return data
    if isinstance(data, Mapping):
        return Data(data)
    raise ExactFilterError(f"data must map times to samples, or be a DataFrame, not {shown(data)}")
