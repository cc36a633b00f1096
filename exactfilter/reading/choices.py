"""What the user said about a table of samples."""

import dataclasses
from collections.abc import Hashable, Iterable, Mapping, Set

from exactfilter.errors import ExactFilterError, shown

_SYNC_LAYOUTS = ("sync", "sync-major")


@dataclasses.dataclass
class Choices:
    """The keywords of `read_data`."""

    time: Hashable | None = None
    type: Hashable | None = None
    count: Hashable | None = None
    total: Hashable | None = None
    where: Mapping[str, object] | None = None
    pool: bool = False
    layout: str | None = None  # stating it also settles which names are types
    by: Hashable | list[Hashable] | None = None
    times: Iterable[object] | None = None
    exposure: Hashable | None = None

    @property
    def series_columns(self) -> list[Hashable]:
        """The names that `by` gives."""
        if isinstance(self.by, list | tuple):
            return list(self.by)
        return [] if self.by is None else [self.by]

    @property
    def has_rows_of_loci(self) -> bool:
        """Whether the times are given, and not in a column."""
        return self.times is not None or self.layout in _SYNC_LAYOUTS

    @property
    def notes(self) -> list[str]:
        """Which rows `where` keeps, in words."""
        return [f"only rows where {name} is {value}" for name, value in (self.where or {}).items()]

    def __post_init__(self) -> None:
        if self.layout not in (None, "long", "wide", *_SYNC_LAYOUTS):
            raise ExactFilterError(
                f"layout (--layout) must be 'long' or 'wide', or 'sync' or 'sync-major', not {shown(self.layout)}"
            )
        if self.times is not None:
            if isinstance(self.times, str | Set | Mapping) or not isinstance(self.times, Iterable):
                raise ExactFilterError(f"give times= as a list, such as [0, 10, 20], not {shown(self.times)}")
            self.times = list(getattr(self.times, "array", self.times))  # a pandas column would widen its float32
        names_columns = (self.time, self.type, self.count, self.total) != (None,) * 4 or self.layout in ("long", "wide")
        if self.has_rows_of_loci and names_columns:
            raise ExactFilterError(
                "times= (--sample-times) is for a table with a row for each locus, which has no column of times, "
                "types, counts or totals and is neither long nor wide; drop one or the other"
            )
        if self.has_rows_of_loci and self.exposure is not None:
            raise ExactFilterError("a table with a row for each locus has no exposures; give a row to each sample")
        if self.layout == "wide" and (self.type, self.count) != (None, None):
            raise ExactFilterError(
                "a wide table has no column of types or of counts; drop type= and count=, or layout="
            )
        if not isinstance(self.where, Mapping | None):
            raise ExactFilterError(f"where (--where) must be such as {{'locus': 'L1'}}, not {shown(self.where)}")
        if not isinstance(self.pool, bool):
            raise ExactFilterError(f"pool (--pool) must be True or False, not {shown(self.pool)}")
