"""What `filter` and `smooth` report of a run."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

import sympy
from cyclopts import Parameter

import exactfilter as ef
from exactfilter.arithmetic import parameters
from exactfilter.cli.output_options import OutputOptions, save_plot
from exactfilter.display.tables import Table, plain
from exactfilter.errors import ExactFilterError, TooLargeError
from exactfilter.resources import at_most, roughly

_LISTING_SECONDS = 10


@Parameter(name="*", group="Report")
@dataclasses.dataclass(frozen=True, kw_only=True)
class ReportOptions:
    top: int = 5
    """How many of the heaviest components to show, at the last time."""
    components: bool = False
    """In place of the summary, list every component at the last time."""
    level: str | None = None
    """Add credible intervals of this level, such as 0.95."""
    plot: Path | None = None
    """Draw the means and their bands in this file (.png, .pdf or .svg)."""

    def write(self, run: ef.Run[Any], out: OutputOptions) -> None:
        if self.components and self.level:
            raise ExactFilterError("--level goes with the summary; leave out --components")
        save_plot(self.plot, lambda ax: run.plot(level=self.level or "0.95", ax=ax))
        if self.components:
            out.write_table(run[-1].table())
        else:
            summary, heaviest, likelihood = run.summary(self.level), self._heaviest(run), run.log_likelihood
            parts = {"summary": summary, "components": heaviest, "log_likelihood": ("Log-likelihood", likelihood)}
            out.write_report(parts, lambda: _flat(run.times[-1], summary, heaviest, likelihood))

    def _heaviest(self, run: ef.Run[Any]) -> Any:
        when, top = f"At time {plain(run.times[-1])}", parameters.count(self.top, "--top")
        try:
            with at_most(_LISTING_SECONDS):
                table = run[-1].table(top)
        except TooLargeError:
            with contextlib.suppress(TooLargeError), at_most(1):
                return when, f"{roughly(run[-1].size)} components, too many to list here"
            return when, "the components are too many to list here"
        return dataclasses.replace(table, title=f"{when}: {table.title}")


def _flat(time: sympy.Expr, summary: Table, heaviest: Any, likelihood: sympy.Expr) -> Table:
    """The report as one table, a value to a row."""
    rows = [
        [name, *row[:2], value]
        for row in summary.rows
        for name, value in zip(summary.columns[2:], row[2:], strict=True)
    ]
    if isinstance(heaviest, Table):
        for *counts, weight in heaviest.rows:
            named = " ".join(f"{label}={n}" for label, n in zip(heaviest.columns, counts, strict=False) if n)
            rows.append(["weight", time, named, weight])
    else:
        rows.append(["note", time, None, heaviest[1]])
    return Table(["quantity", "time", "type", "value"], [*rows, ["log_likelihood", None, None, likelihood]])
