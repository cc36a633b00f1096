"""Commands that read or make data."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Annotated, Any

import sympy
from cyclopts import Parameter

import exactfilter as ef
from exactfilter.arithmetic import parameters
from exactfilter.cli.file_options import File, FileOptions
from exactfilter.cli.lists import assignments, listed
from exactfilter.cli.model_options import ModelOptions, Text
from exactfilter.cli.output_options import DEFAULT_DIGITS, OutputOptions, save_plot
from exactfilter.data.samples import as_time
from exactfilter.display.tables import Table, plain
from exactfilter.errors import ExactFilterError, TooLargeError, shown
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
        if self.components:
            out.write_table(run[-1].table())
        else:
            summary, heaviest, likelihood = run.summary(self.level), self._heaviest(run), run.log_likelihood
            parts = {"summary": summary, "components": heaviest, "log_likelihood": ("Log-likelihood", likelihood)}
            out.write_report(parts, lambda: _flat(run.times[-1], summary, heaviest, likelihood))
        save_plot(self.plot, lambda ax: run.plot(level=self.level or "0.95", ax=ax))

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


def filter_(
    file: File,
    /,
    *,
    model: ModelOptions = ModelOptions(),
    report: ReportOptions = ReportOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
) -> None:
    """The law of the signal at each sample time, given the data up to it.

    Example: exactfilter filter examples/horse-asip.csv --theta 1 --base uniform --speed 1/5000
    """
    with out.session(file, model.base, plot=report.plot):
        data = reading.read(file)
        signal = model.build(data.labels)
        report.write(signal.filter(data, out.digits_for(signal)), out)


def smooth(
    file: File,
    /,
    *,
    at: Text = None,
    model: ModelOptions = ModelOptions(),
    report: ReportOptions = ReportOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
) -> None:
    """The law of the signal given all the data.

    Example: exactfilter smooth examples/horse-asip.csv --theta 1 --base uniform --speed 1/5000 --level 0.95

    Parameters
    ----------
    at
        Times or dates, separated by commas: before, between, at or after the samples. By default the sample times.
    """
    with out.session(file, model.base, plot=report.plot):
        data = reading.read(file)
        signal, times = model.build(data.labels), data.times if at is None else list(map(as_time, listed(at)))
        report.write(signal.smooth(data, times, out.digits_for(signal, *times)), out)


def likelihood(
    file: File,
    /,
    *,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
) -> None:
    """The logarithm of the probability of the ordered data.

    Example: exactfilter likelihood examples/horse-asip.csv --theta 1 --base uniform --speed 1/5000 --digits 50
    """
    with out.session(file, model.base):
        data = reading.read(file)
        signal = model.build(data.labels)
        out.write_value("log_likelihood", signal.log_likelihood(data, out.digits_for(signal)))


def fit(
    file: File,
    /,
    *,
    start: list[str] | None = None,
    profile: str | None = None,
    plot: Path | None = None,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
) -> None:
    """Maximum likelihood for the parameters that are given as names.

    Example: exactfilter fit examples/horse-asip.csv --theta theta --speed speed --base uniform

    Parameters
    ----------
    start
        A starting value, as in --start theta=2. May be repeated.
    profile
        Add the profile likelihood of this parameter.
    plot
        Draw a profile likelihood in this file.
    """
    with out.session(file, model.base, plot=plot):
        if out.exact:
            raise ExactFilterError("a fit is numerical; leave out --exact")
        data = reading.read(file)
        digits = DEFAULT_DIGITS if out.digits is None else out.digits
        signal = model.build(data.labels)
        if profile is not None and profile not in signal.symbols:
            raise ExactFilterError(f"--profile takes one of the free parameters {shown(list(signal.symbols))}")
        result = signal.fit(data, assignments(start or (), "--start"), digits=digits)
        table, caption = result.table(), "Log-likelihood at the estimate (proven)"
        parts = {"estimates": table, "log_likelihood": (caption, result.log_likelihood)}
        parts |= {"profile": result.profile(profile)} if profile else {}
        flat = Table(table.columns, [*table.rows, ["log_likelihood", result.log_likelihood, None, "proven"]])
        out.write_report(parts, lambda: parts.get("profile", flat))
        save_plot(plot, lambda ax: result.plot(profile, ax))


def simulate(
    *,
    times: Annotated[str, Parameter(allow_leading_hyphen=True)],
    size: str | None = None,
    seed: int | None = None,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
) -> None:
    """Draw a data set from a model, as CSV that the other commands read.

    Example: exactfilter simulate --theta 2 --times 0,1/10,1/2 --size 20 --seed 1

    Parameters
    ----------
    times
        The sample times, separated by commas; 0..9 stands for the whole numbers from 0 to 9.
    size
        The sample size, or one for each time. Dawson-Watanabe draws its own.
    seed
        Makes the draw repeatable.
    """
    with out.session(model.base):
        if (size is None) != (model.model == "dawson-watanabe"):
            raise ExactFilterError("give --size, except for dawson-watanabe, whose sample sizes are random")
        sizes = [] if size is None else [listed(size) if "," in size else size]
        if not all(as_time(time).is_Rational for time in listed(times)):
            raise ExactFilterError("a data file holds times as decimals or fractions; write --times so")
        base = model.read_base(())
        data = model.build_on(base).simulate(listed(times), *sizes, seed=seed)
        # A time without observations keeps a row of its own: under Dawson-Watanabe it is evidence.
        absent = {next(iter(data.labels or base or ()), "none"): 0}
        rows = [
            [time, str(label), count] for time, counts in data.items() for label, count in (counts or absent).items()
        ]
        chosen = out.format or ("csv" if out.chosen_format == "table" else None)
        dataclasses.replace(out, format=chosen).write_table(Table(["time", "type", "count"], rows))
