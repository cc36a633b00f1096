"""The options that say how to read a file. None is needed unless a message asks for it."""

import dataclasses
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import exactfilter as ef

File = Annotated[str, Parameter(allow_leading_hyphen=True, help="A CSV or .xlsx file, or - for standard input.")]


@Parameter(name="*", group="Reading")
@dataclasses.dataclass(frozen=True, kw_only=True)
class FileOptions:
    time_column: str | None = None
    """The column of times or ISO dates."""
    type_column: str | None = None
    """The column of types."""
    count_column: str | None = None
    """The column of counts; without one, each row is one observation."""
    layout: Literal["long", "wide"] | None = None
    """wide: a column of counts for each type."""
    sheet: str | None = None
    """The sheet of a workbook."""
    decimal: str | None = None
    """The decimal mark, . or ,"""
    encoding: str | None = None
    """Such as utf-8 or cp1252."""
    delimiter: str | None = None
    """Such as ; or tab."""

    @property
    def dialect(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("sheet", "decimal", "encoding", "delimiter")}

    def read(self, file: str) -> ef.Data:
        columns = {"time": self.time_column, "type": self.type_column, "count": self.count_column}
        return ef.read_data(file, layout=self.layout, **columns, **self.dialect)

    def read_base(self, file: str) -> Any:
        """The options describe the data file, so a base file gets them only if it needs help too."""
        try:
            return ef.read_base(file)
        except ef.ExactFilterError:
            if file == "-" or not any(self.dialect.values()):
                raise
            return ef.read_base(file, **self.dialect)
