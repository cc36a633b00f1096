"""One table of results, written as text, HTML, CSV, JSON or LaTeX. Users' text stays text in each."""

import csv
import dataclasses
import datetime
import html
import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import Literal

import gmpy2
import sympy
from rich.cells import cell_len
lazy import pandas

from exactfilter.arithmetic import doubles, printing
from exactfilter.errors import ExactFilterError, shown

type DataFrame = pandas.DataFrame  # an alias is not evaluated, so signatures can be read without the extra
type Cell = sympy.Basic | int | float | str | datetime.date | None
type Floats = bool | Literal["rounded"]
type JsonCell = int | float | str | None

_WIDEST_PADDING = 60  # a longer cell pushes only its own row aside
_FORMULA = re.compile(r"'*[=+\-@]|[\t\r]")


def plain(cell: object) -> str:
    """A cell with every digit."""
    if isinstance(cell, sympy.Basic):
        return printing.text(cell)
    return "" if cell is None else str(gmpy2.mpz(cell) if type(cell) is int else cell)


def printable(words: str) -> str:
    """Without characters that would steer a terminal."""
    return words if words.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in words)


def _width(words: str) -> int:
    return len(words) if words.isascii() else cell_len(words)


def _csv_cell(cell: Cell) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else plain(cell)


def json_value(cell: Cell) -> JsonCell:
    """Results are strings, since JSON readers would round numbers to doubles."""
    if isinstance(cell, datetime.date):
        return str(cell)
    fits = cell is None or isinstance(cell, str | float) or (isinstance(cell, int) and abs(cell) <= 2**53)
    return cell if fits else plain(cell)


def latex_cell(cell: Cell) -> str:
    """A result as mathematics, anything else as escaped text."""
    if isinstance(cell, sympy.Basic):
        return f"${printing.latex(cell)}$"
    return printing.escape_latex(printable(plain(cell)))


@dataclasses.dataclass(frozen=True, repr=False)
class Table:
    """Cells are SymPy results, integers, random doubles, text or None."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str = ""

    def floats(self, column: int) -> list[float]:
        """The results in one column, as doubles."""
        return [float(cell) for row in self.rows if isinstance(cell := row[column], sympy.Basic)]

    def text(self) -> str:
        """Aligned columns, in which no digit is cut or wrapped."""
        lines = [[printable(plain(cell)) for cell in row] for row in (self.columns, *self.rows)]
        widths = [min(max(map(_width, column)), _WIDEST_PADDING) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        padded = ("  ".join(c + " " * (w - _width(c)) for c, w in zip(row, widths, strict=True)) for row in lines)
        title = [printable(self.title)] if self.title else []
        return "\n".join([*title, *(line.rstrip() for line in padded)])

    def html(self) -> str:
        """For Jupyter. MathJax is kept from reading a label such as $x$ as mathematics."""

        def line(tag: str, cells: Sequence[Cell]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(plain(cell))}</{tag}>' for cell in cells)}</tr>"

        body = line("th", self.columns) + "".join(line("td", row) for row in self.rows)
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>{html.escape(self.title)}</caption>{body}</table>'
        )

    __repr__ = text
    _repr_html_ = html

    def csv(self) -> str:
        """With a header line, and no title."""
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_csv_cell, row) for row in (self.columns, *self.rows))
        return text.getvalue()

    def records(self) -> list[dict[str, JsonCell]]:
        """Each row by column name, with results as text."""
        return [dict(zip(self.columns, map(json_value, row), strict=True)) for row in self.rows]

    def json(self) -> str:
        """The records, one to a line."""
        return "[\n" + ",\n".join(map(json.JSONEncoder(ensure_ascii=False).encode, self.records())) + "\n]"

    def latex(self) -> str:
        """A tabular environment that needs no package."""

        def line(cells: Sequence[Cell]) -> str:
            return " & ".join(map(latex_cell, cells)) + r" \\"

        opening = [f"% {printable(self.title)}"] if self.title else []
        opening.append(rf"\begin{{tabular}}{{{'l' * len(self.columns)}}}")
        return "\n".join([*opening, line(self.columns), r"\hline", *map(line, self.rows), r"\end{tabular}"])

    def dataframe(self, floats: Floats = False) -> DataFrame:
        """A DataFrame whose cells are still SymPy results, or with `floats` doubles.

        A number that a double cannot hold is then refused, unless `floats="rounded"` lets it become zero.
        """
        if floats not in (False, True, "rounded"):
            raise ExactFilterError(f"floats must be True, False or 'rounded', not {shown(floats)}")
        try:
            frame = pandas.DataFrame
        except ImportError:
            raise ExactFilterError("a DataFrame needs pandas; install the extra `pandas`") from None
        rows = [[_double(cell, floats == "rounded") for cell in row] for row in self.rows] if floats else self.rows
        return frame(list(rows), columns=list(self.columns))


def _double(cell: Cell, rounded: bool) -> object:
    if not isinstance(cell, sympy.Basic):
        return cell
    if (value := doubles.double(cell)) is not None:
        return value
    if not (rounded and cell.is_number):
        way_out = "pass floats='rounded' to round it all the same" if cell.is_number else "give its symbols values"
        raise ExactFilterError(f"a double cannot hold {shown(cell)}; {way_out}")
    return float(cell)


def headings(labels: Iterable[object], reserved: Iterable[str]) -> list[str]:
    """Column names for labels, distinct from each other and from `reserved`."""
    taken = set(reserved)
    names = []
    for name in map(str, labels):
        while name in taken:
            name += "_"
        taken.add(name)
        names.append(name)
    return names
