"""What `filter` and `smooth` report of a run."""

import contextlib
import dataclasses
from pathlib import Path

import sympy
from cyclopts import Parameter

import exactfilter as ef
from exactfilter.arithmetic import parameters
from exactfilter.cli.lists import Whole
from exactfilter.cli.output_options import OutputOptions, Part, save_plot
from exactfilter.cli.understood import Understood
from exactfilter.display.tables import Cell, Table, plain
from exactfilter.errors import ExactFilterError, TooLargeError
from exactfilter.models.conditional import Conditional
from exactfilter.resources import at_most, roughly

_LISTING_SECONDS = 10


@Parameter(name="*", group="Report")
@dataclasses.dataclass(frozen=True, kw_only=True)
class ReportOptions:
    top: Whole = 5
    """How many of the heaviest components to show, at the last time; 0 for none."""
    components: bool = False
    """In place of the summary, list every component at the last time."""
    level: str | None = None
    """Add credible intervals of this level, such as 0.95."""
    plot: Path | None = None
    """Draw the means and their bands in this file (.png, .pdf or .svg)."""

    def write(self, run: ef.Run[Conditional[object]], out: OutputOptions, understood: Understood) -> None:
        """The summary or the components, and the plot."""
        top = parameters.count(self.top, "--top")
        if self.components and self.level:
            raise ExactFilterError("--level goes with the summary; leave out --components")
        save_plot(self.plot, lambda ax: run.plot(level=self.level or "0.95", ax=ax))
        if self.components:
            out.write_table(run[-1].table(), understood)
            return
        summary, last = run.summary(self.level), run.data.calendar.written(run.times[-1])
        heaviest = _heaviest(run[-1], top, f"At time {plain(last)}") if top else None
        parts: dict[str, Part] = {"summary": summary}
        if heaviest is not None:
            parts["components"] = heaviest
        parts["log_likelihood"] = "Log-likelihood", run.log_likelihood
        out.write_report(parts, lambda: _flat(last, summary, heaviest, run.log_likelihood), understood)


def _heaviest(law: Conditional[object], top: int, when: str) -> Part:
    try:
        with at_most(_LISTING_SECONDS):
            table = law.table(top)
    except TooLargeError:
        with contextlib.suppress(TooLargeError), at_most(1):
            return when, f"{roughly(law.size)} components, too many to list here"
        return when, "the components are too many to list here"
    return dataclasses.replace(table, title=f"{when}: {table.title}")


def _flat(time: Cell, summary: Table, heaviest: Part | None, likelihood: sympy.Expr) -> Table:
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
    elif heaviest is not None:
        rows.append(["note", time, None, heaviest[1]])
    return Table(["quantity", "time", "type", "value"], [*rows, ["log_likelihood", None, None, likelihood]])
