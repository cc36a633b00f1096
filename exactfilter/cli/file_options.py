"""The options that say how to read a file. None is needed unless a message asks for it."""

import dataclasses
from typing import Annotated, Literal

import sympy
from cyclopts import Parameter

import exactfilter as ef
from exactfilter.cli.lists import assignments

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
    total_column: str | None = None
    """The column of sample sizes; what the counts leave of it is the type `other`."""
    where: list[str] | None = None
    """Keep the rows of one series, as in --where locus=L1. May be repeated."""
    pool: bool = False
    """Add up the rows of different loci, sites or replicates."""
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
    def dialect(self) -> dict[str, str | None]:
        """The options that any file may need."""
        return {name: getattr(self, name) for name in ("sheet", "decimal", "encoding", "delimiter")}

    def read(self, file: str) -> ef.Data:
        """The samples in `file`."""
        return ef.read_data(
            file,
            time=self.time_column,
            type=self.type_column,
            count=self.count_column,
            total=self.total_column,
            where=assignments(self.where or (), "--where"),
            pool=self.pool,
            layout=self.layout,
            **self.dialect,
        )

    def read_base(self, file: str) -> dict[str, sympy.Expr]:
        """The options describe the data file, so a base file gets them only if it needs help too."""
        try:
            return ef.read_base(file)
        except ef.ExactFilterError:
            if file == "-" or not any(self.dialect.values()):
                raise
            return ef.read_base(file, **self.dialect)
