"""The options that say how exact the answer is, where it goes, and what it may cost."""

import contextlib
import dataclasses
import io
import json
import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import sympy
from cyclopts import Parameter

from exactfilter.arithmetic import printing
from exactfilter.cli.progress import progress_bars
from exactfilter.display import plots
from exactfilter.display.tables import Table, json_value, latex_cell, plain, printable
from exactfilter.display.writing import check_writable, replacing
from exactfilter.errors import ExactFilterError, shown
from exactfilter.resources import limits

DEFAULT_DIGITS = 15
_PLOT_FORMATS = (".png", ".pdf", ".svg")


@Parameter(name="*", group="Output")
@dataclasses.dataclass(frozen=True, kw_only=True)
class OutputOptions:
    digits: int | None = None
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
        suffix = self.output.suffix.lower() if self.output else ""
        return self.format or {".csv": "csv", ".json": "json", ".tex": "latex"}.get(suffix, "table")

    def __post_init__(self) -> None:
        if self.exact and self.digits is not None:
            raise ExactFilterError("choose one of --digits and --exact")

    def digits_for(self, model: Any = None, *others: sympy.Expr) -> int | None:
        symbolic = (model is not None and model.symbols) or any(expression.free_symbols for expression in others)
        return self.digits if self.exact or symbolic or self.digits is not None else DEFAULT_DIGITS

    @contextlib.contextmanager
    def running(self, *inputs: str | None, plot: Path | None = None) -> Iterator[None]:
        """Check the destinations first; then apply the limits, the progress bars and the log."""
        for path in filter(None, (self.output, plot)):
            check_writable(path)
            if any(name and Path(name).resolve() == path.resolve() for name in inputs):
                raise ExactFilterError(f"{shown(str(path))} is an input; write to another file")
        if plot and self.output and plot.resolve() == self.output.resolve():
            raise ExactFilterError("--plot and --output name the same file; give each its own")
        if plot and plot.suffix.lower() not in _PLOT_FORMATS:
            raise ExactFilterError(f"the name of the plot must end in one of {', '.join(_PLOT_FORMATS)}")
        if plot:
            plots.axes(window=False)  # refuses if Matplotlib is missing
        log, handler = logging.getLogger("exactfilter"), logging.StreamHandler()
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
        text = text if text.endswith("\n") else text + "\n"
        if self.output is not None:
            with replacing(self.output) as draft:
                draft.write_text(text, encoding="utf-8")
            return
        if isinstance(sys.stdout, io.TextIOWrapper):  # data are UTF-8 anywhere; a table suits its terminal
            sys.stdout.reconfigure(
                encoding=None if self.chosen_format == "table" else "utf-8", errors="backslashreplace"
            )
        sys.stdout.write(text)

    def write_value(self, name: str, value: sympy.Expr) -> None:
        """One value, alone."""
        writers: dict[str, Callable[[], str]] = {
            "table": lambda: plain(value),
            "latex": lambda: printing.latex(value),
            "json": lambda: json.dumps({name: plain(value)}),
            "csv": Table([name], [[value]]).csv,
        }
        self.write(writers[self.chosen_format]())

    def write_table(self, table: Table) -> None:
        self.write(
            {"table": table.text, "csv": table.csv, "json": table.json, "latex": table.latex}[self.chosen_format]()
        )

    def write_report(self, parts: Mapping[str, Table | tuple[str, Any]], flat: Callable[[], Table]) -> None:
        """Tables and captioned values. CSV holds one table, which `flat` gives."""
        if self.chosen_format == "csv":
            self.write(flat().csv())
        elif self.chosen_format == "json":
            fields = {k: v.records() if isinstance(v, Table) else json_value(v[1]) for k, v in parts.items()}
            self.write(json.dumps(fields, indent=1, ensure_ascii=False))
        else:
            self.write("\n\n".join(_written(part, self.chosen_format == "latex") for part in parts.values()))


def _written(part: Table | tuple[str, Any], latex: bool) -> str:
    if isinstance(part, Table):
        return part.latex() if latex else part.text()
    caption, value = part
    return (
        f"{printing.escape_latex(caption)}: {latex_cell(value)}" if latex else f"{caption}: {printable(plain(value))}"
    )


def save_plot(path: Path | None, draw: Callable[..., Any]) -> None:
    if path is not None:
        figure = draw(ax=plots.axes(window=False)).figure
        with replacing(path) as draft:
            figure.savefig(draft, dpi=150, format=path.suffix.lower()[1:])
