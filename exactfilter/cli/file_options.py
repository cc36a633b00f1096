"""The options that say how to read a file. None is needed unless a message asks for it."""

import dataclasses
from typing import Annotated, Literal

import sympy
from cyclopts import Parameter

import exactfilter as ef
from exactfilter.cli.lists import OptionalText, assignments, listed
from exactfilter.reading.sources import Dialect

File = Annotated[str, Parameter(allow_leading_hyphen=True, help="A CSV or .xlsx file, or - for standard input.")]


@Parameter(name="*", group="Reading")
@dataclasses.dataclass(frozen=True, kw_only=True)
class FileOptions:
    """The keywords of `read_data`."""

    time_column: str | None = None
    """The column of times or ISO dates."""
    type_column: str | None = None
    """The column of types."""
    count_column: str | None = None
    """The column of counts; without one, each row is one observation."""
    total_column: str | None = None
    """The column of sample sizes; what the counts leave of it is the type `other`."""
    exposure_column: str | None = None
    """For dawson-watanabe, the column of exposures; by default one named `exposure`, or else 1 for each sample."""
    where: list[str] | None = None
    """Keep the rows of one series, as in --where locus=L1. May be repeated."""
    pool: bool = False
    """Add up the rows of different loci, sites or replicates."""
    by: list[str] | None = None
    """The column of independent series, such as loci. May be repeated."""
    sample_times: OptionalText = None
    """For a row for each locus, with a count and a size for each time or as a sync file: the times, as in 0,10,20."""
    columns: str | None = None
    """The names of the columns of a file without a header, as in time,type,count."""
    layout: Literal["long", "wide", "sync", "sync-major"] | None = None
    """wide: a column of counts for each type. sync-major: each locus's commonest nucleotide against the others."""
    sheet: str | None = None
    """The sheet of a workbook."""
    decimal: str | None = None
    """The decimal mark, . or ,"""
    encoding: str | None = None
    """Such as utf-8 or cp1252."""
    delimiter: str | None = None
    """Such as ; or tab."""

    @property
    def dialect(self) -> Dialect:
        """The options that any file may need."""
        return Dialect(self.sheet, self.decimal, self.encoding, self.delimiter)

    def read(self, file: str) -> ef.Data:
        """The one series in `file`."""
        data = self.read_any(file)
        if isinstance(data, ef.Panel):
            raise ef.ExactFilterError("this takes one series; choose it with --where, and leave out --by")
        return data

    def read_any(self, file: str) -> ef.Data | ef.Panel:
        """The series or the panel in `file`."""
        return ef.read_data(
            file,
            time=self.time_column,
            type=self.type_column,
            count=self.count_column,
            total=self.total_column,
            exposure=self.exposure_column,
            where=assignments(self.where or (), "--where"),
            pool=self.pool,
            by=self.by,
            times=None if self.sample_times is None else listed(self.sample_times),
            columns=None if self.columns is None else list(map(str.strip, self.columns.split(","))),
            layout=self.layout,
            **self.dialect._asdict(),
        )

    def read_base(self, file: str) -> dict[str, sympy.Expr]:
        """The options describe the data file, so a base file gets them only if it needs help too."""
        # Beside a named encoding none is guessed: the two files could come to spell a type differently.
        encoding = "utf-8" if self.encoding and file != "-" else self.encoding
        try:
            return ef.read_base(file, encoding=encoding)
        except ef.ExactFilterError:
            if file == "-" or not any(self.dialect):
                raise
            return ef.read_base(file, **self.dialect._asdict())
