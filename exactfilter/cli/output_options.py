"""The options that say how exact the answer is, where it goes and what it may cost."""

import contextlib
import dataclasses
import io
import json
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple, cast

import sympy
from cyclopts import Parameter
lazy from matplotlib.figure import Figure

from exactfilter.cli.lists import OptionalWhole
from exactfilter.cli.progress import progress_bars
from exactfilter.cli.understood import Understood
from exactfilter.display import equations, plots
from exactfilter.display.equations import Equations
from exactfilter.display.tables import Cell, Table, json_value, latex_cell, plain, printable
from exactfilter.display.writing import check_writable, replacing
from exactfilter.errors import ExactFilterError, shown
from exactfilter.parametric import Parametric
from exactfilter.resources import limits

DEFAULT_DIGITS = 15
_PLOT_FORMATS = (".png", ".pdf", ".svg")


class Captioned(NamedTuple):
    """One value in a report. JSON leaves out the caption."""

    value: Cell
    caption: str = ""

    def text(self) -> str:
        """On one line."""
        return f"{self.caption}: {printable(plain(self.value))}"

    def latex(self) -> str:
        """On one line, or displayed if it is too wide."""
        if isinstance(self.value, sympy.Expr) and "\n" in (lines := equations.latex(self.value, equations.PAGE_WIDTH)):
            return f"{latex_cell(self.caption)}:\n\\[{lines}\\]"
        return f"{latex_cell(self.caption)}: {latex_cell(self.value)}"


type Part = Table | Equations | Captioned  # of a report


@Parameter(name="*", group="Output")
@dataclasses.dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """The precision, the form and the destination of an answer, and the limits on its cost."""

    digits: OptionalWhole = None
    """Proven digits; 15 if left out."""
    exact: bool = False
    """Give exact expressions. A name among the parameters implies this."""
    format: Literal["table", "csv", "json", "latex"] | None = None
    """By default the suffix of --output decides, or else table."""
    output: Path | None = None
    """Write to this file, whole or not at all."""
    verbose: bool = False
    """Say which route is taken."""
    max_seconds: float | None = None
    """Refuse a computation that is estimated to take longer; 600 if left out."""
    max_gigabytes: float | None = None
    """Refuse a computation that is estimated to need more memory; 2 if left out."""

    @property
    def chosen_format(self) -> str:
        """The format that was named, or that the output's suffix implies."""
        suffix = self.output.suffix.lower() if self.output else ""
        return self.format or {".csv": "csv", ".json": "json", ".tex": "latex"}.get(suffix, "table")

    def __post_init__(self) -> None:
        if self.exact and self.digits is not None:
            raise ExactFilterError("choose one of --digits and --exact")

    def digits_for(self, model: Parametric | None = None, *others: sympy.Expr) -> int | None:
        """The digits to ask for, or None for an exact result."""
        symbolic = (model is not None and model.symbols) or any(expression.free_symbols for expression in others)
        return self.digits if self.exact or symbolic or self.digits is not None else DEFAULT_DIGITS

    @contextlib.contextmanager
    def running(self, *inputs: str | None, plot: Path | None = None) -> Iterator[None]:
        """Check the destinations first; then apply the limits, the progress bars and the log."""
        for path in filter(None, (self.output, plot)):
            check_writable(path)
            if any(name and Path(os.path.expanduser(name)).resolve() == path.resolve() for name in inputs):
                raise ExactFilterError(f"{shown(str(path))} is an input; write to another file")
        if plot and self.output and plot.resolve() == self.output.resolve():
            raise ExactFilterError("--plot and --output name the same file; give each its own")
        if plot and plot.suffix.lower() not in _PLOT_FORMATS:
            raise ExactFilterError(f"the name of the plot must end in one of {', '.join(_PLOT_FORMATS)}")
        if plot:
            plots.axes(window=False)  # refuses if Matplotlib is missing
        log = logging.getLogger("exactfilter")
        handler = logging.StreamHandler()
        level = log.level
        log.setLevel(logging.INFO if self.verbose else logging.WARNING)
        log.addHandler(handler)
        try:
            with limits(self.max_seconds, self.max_gigabytes), progress_bars():
                yield
        finally:
            log.removeHandler(handler)
            log.setLevel(level)

    def write(self, text: str) -> None:
        """To the output file, or to standard output."""
        text = text if text.endswith("\n") else text + "\n"
        if self.output is not None:
            with replacing(self.output) as draft:
                draft.write_text(text, encoding="utf-8")
            return
        if isinstance(sys.stdout, io.TextIOWrapper):  # data are UTF-8 anywhere; a table suits its terminal
            encoding = None if self.chosen_format == "table" else "utf-8"
            sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
        sys.stdout.write(text)

    def write_value(self, name: str, value: sympy.Expr, understood: Understood | None = None) -> None:
        """One value, alone. What was understood goes to standard error, unless JSON can hold it."""
        if self.chosen_format in ("json", "csv"):
            self.write_report({name: Captioned(value)}, lambda: Table([name], [[value]]), understood)
        else:
            _tell(understood)
            self.write(equations.latex(value, equations.PAGE_WIDTH) if self.chosen_format == "latex" else plain(value))

    def write_table(self, table: Table, understood: Understood | None = None) -> None:
        """One table. In JSON it is a list, or with what was understood a document that has `rows`."""
        if self.chosen_format == "json" and understood is None:
            self.write(table.json())
        else:
            self.write_report({"rows": table}, lambda: table, understood)

    def write_report(
        self, parts: Mapping[str, Part], flat: Callable[[], Table], understood: Understood | None = None
    ) -> None:
        """Tables and captioned values. CSV holds one table, which `flat` gives."""
        if self.chosen_format == "json":
            document = understood.fields() if understood else {}
            document |= {name: _field(part) for name, part in parts.items()}
            self.write(json.dumps(document, indent=1, ensure_ascii=False))
        elif self.chosen_format == "table":
            self.write("\n\n".join(part.text() for part in (understood, *parts.values()) if part is not None))
        elif self.chosen_format == "csv":
            _tell(understood)
            self.write(flat().csv())
        else:
            _tell(understood)
            written = (equations.fitted(part) if isinstance(part, Table) else part.latex() for part in parts.values())
            self.write("\n\n".join(written))


def _tell(understood: Understood | None) -> None:
    if understood is not None:
        print(understood.text(), file=sys.stderr)


def _field(part: Part) -> object:
    if isinstance(part, Captioned):
        return json_value(part.value)
    return part.records() if isinstance(part, Table) else part.text()


def save_plot(path: Path | None, draw: Callable[..., plots.Axes]) -> None:
    """Draw on new axes, and save them if there is a `path`."""
    if path is not None:
        figure = cast(Figure, draw(ax=plots.axes(window=False)).figure)
        with replacing(path) as draft:
            figure.savefig(draft, dpi=150, format=path.suffix.lower()[1:])
