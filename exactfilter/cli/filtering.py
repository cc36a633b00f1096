"""The commands `filter` and `smooth`, and what they report of a run."""

import contextlib
import dataclasses
from pathlib import Path
from typing import cast

import sympy
from cyclopts import Parameter

import exactfilter as ef
from exactfilter.arithmetic import parameters
from exactfilter.cli.file_options import File, FileOptions
from exactfilter.cli.lists import OptionalText, Whole, listed
from exactfilter.cli.model_options import ModelOptions, Unordered
from exactfilter.cli.output_options import Captioned, OutputOptions, Part, save_plot
from exactfilter.cli.understood import Understood
from exactfilter.cli.worker_options import WorkerOptions
from exactfilter.display.tables import Cell, Table, plain
from exactfilter.errors import ExactFilterError, TooLargeError, shown
from exactfilter.laws.conditional import Conditional
from exactfilter.laws.started_law import StartedLaw
from exactfilter.resources import at_most, roughly

type PanelRun = ef.PanelRun[Conditional[object]]
type Runs = ef.Run[Conditional[object]] | PanelRun

_LISTING_SECONDS = 10


@Parameter(name="*", group="Report")
@dataclasses.dataclass(frozen=True, kw_only=True)
class ReportOptions:
    """What to show of a run."""

    top: Whole = 5
    """How many of the heaviest components to show, at the last time; 0 for none."""
    components: bool = False
    """In place of the summary, list every component at the last time."""
    level: str | None = None
    """Add credible intervals of this level, such as 0.95."""
    type: list[str] | None = None
    """Show and plot only this type. May be repeated."""
    plot: Path | None = None
    """Draw the means and their bands in this file (.png, .pdf or .svg)."""

    def write(self, run: Runs, out: OutputOptions, understood: Understood) -> None:
        """The summary or the components, and the plot."""
        top = parameters.count(self.top, "--top")
        if self.components and (self.level or (self.type and not self.plot)):
            raise ExactFilterError(
                f"{'--level' if self.level else '--type'} goes with the summary; leave out --components"
            )
        labels = self._labels(run)
        if isinstance(run, ef.PanelRun):
            if len(run) > 1:
                return self._write_panel(run, labels, out, understood)
            (run,) = run.values()
        save_plot(self.plot, lambda ax: run.plot(labels, self.level or "0.95", ax))
        is_short = out.chosen_format == "latex" and run[-1].digits is None
        if self.components:
            listing = run[-1].formula() if is_short else run[-1].table()
            out.write_report({"rows": listing}, run[-1].table, understood)
            return
        summary = run.summary(self.level, labels)
        last = run.data.calendar.written(run.times[-1])
        heaviest = _heaviest(run[-1], top, f"At time {plain(last)}", is_short) if top else None
        parts: dict[str, Part] = {"summary": summary}
        if heaviest is not None:
            parts["components"] = heaviest
        parts["log_likelihood"] = Captioned(run.log_likelihood, "Log-likelihood")
        out.write_report(parts, lambda: _flat(last, summary, heaviest, run.log_likelihood), understood)

    def _labels(self, run: Runs) -> list[str] | None:
        if self.type is None:
            return None
        one = next(iter(run.values())) if isinstance(run, ef.PanelRun) else run
        known = list(dict.fromkeys([*run.data.labels, *one.labels]))
        if unknown := [label for label in self.type if label not in known]:
            raise ExactFilterError(f"--type takes one of the types {shown(known)}, not {shown(unknown[0])}")
        return list(dict.fromkeys(self.type))

    def _write_panel(
        self, runs: PanelRun, labels: list[str] | None, out: OutputOptions, understood: Understood
    ) -> None:
        if self.components or self.plot:
            raise ExactFilterError("--components and --plot are for one series; choose it with --where")
        summary = runs.summary(self.level, labels)
        total = runs.log_likelihood
        parts: dict[str, Part] = {"summary": summary, "log_likelihood": Captioned(total, "Log-likelihood")}
        out.write_report(parts, lambda: _flat(None, summary, None, total), understood)


def _heaviest(law: Conditional[object], top: int, when: str, is_short: bool) -> Part:
    if isinstance(law, StartedLaw):
        return Captioned("after a known start there is no finite list of components", when)
    try:
        with at_most(_LISTING_SECONDS):
            table = law.formula(top) if is_short else law.table(top)
    except TooLargeError:
        with contextlib.suppress(TooLargeError), at_most(1):
            return Captioned(f"{roughly(law.size)} components, too many to list here", when)
        return Captioned("the components are too many to list here", when)
    return dataclasses.replace(table, title=f"{when}: {table.title}")


def _flat(time: Cell, summary: Table, heaviest: Part | None, likelihood: sympy.Expr) -> Table:
    """The report as one table, a value to a row."""
    keys = summary.columns.index("mean")
    rows = [
        [name, *row[:keys], value]
        for row in summary.rows
        for name, value in zip(summary.columns[keys:], row[keys:], strict=True)
    ]
    if isinstance(heaviest, Table):
        for *counts, weight in heaviest.rows:
            named = " ".join(f"{label}={n}" for label, n in zip(heaviest.columns, counts, strict=False) if n)
            rows.append(["weight", time, named, weight])
    elif isinstance(heaviest, Captioned):
        rows.append(["note", time, None, heaviest.value])
    rows.append(["log_likelihood", *[None] * keys, likelihood])
    return Table(["quantity", *summary.columns[:keys], "value"], rows)


def filter_(
    file: File,
    /,
    *,
    unordered: Unordered = False,
    model: ModelOptions = ModelOptions(),
    report: ReportOptions = ReportOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
    cluster: WorkerOptions = WorkerOptions(),
) -> None:
    """The law of the signal at each sample time, given the data up to it.

    Example: exactfilter filter examples/horse-asip.csv --theta 1 --base uniform --speed 1/5000
    """
    with out.running(file, model.base, plot=report.plot), cluster.started():
        data = reading.read_any(file)
        signal = model.build(data.labels, reading)
        report.write(signal.filter(data, out.digits_for(signal), not unordered), out, Understood(signal, data))


def smooth(
    file: File,
    /,
    *,
    at: OptionalText = None,
    unordered: Unordered = False,
    model: ModelOptions = ModelOptions(),
    report: ReportOptions = ReportOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
    cluster: WorkerOptions = WorkerOptions(),
) -> None:
    """The law of the signal given all the data.

    Example: exactfilter smooth examples/horse-asip.csv --theta 1 --base uniform --speed 1/5000 --level 0.95

    Parameters
    ----------
    at
        Times before, between, at or after the samples, written like theirs and separated by commas.
        0..60:5 is a range with a step. By default the sample times.
    """
    with out.running(file, model.base, plot=report.plot), cluster.started():
        data = reading.read_any(file)
        signal = model.build(data.labels, reading)
        times = None if at is None else data.times_of(listed(at))
        run = signal.smooth(data, times, out.digits_for(signal, *times or ()), not unordered)
        report.write(cast(Runs, run), out, Understood(signal, data))
