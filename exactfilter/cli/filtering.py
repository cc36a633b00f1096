"""Commands that read or make data."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, cast

from cyclopts import Parameter

from exactfilter.arithmetic import parameters
from exactfilter.cli.file_options import File, FileOptions
from exactfilter.cli.lists import OptionalWhole, Whole, assignments, listed
from exactfilter.cli.model_options import ModelOptions, Text, needing
from exactfilter.cli.output_options import OutputOptions, Part, save_plot
from exactfilter.cli.report_options import ReportOptions, Runs
from exactfilter.cli.understood import Understood
from exactfilter.cli.worker_options import WorkerOptions
from exactfilter.data.calendar import may_be_date
from exactfilter.data.samples import Data, Label
from exactfilter.display.tables import Cell, Table, plain
from exactfilter.errors import ExactFilterError, shown
from exactfilter.models.panel_run import name_of

Unordered = Annotated[bool, Parameter(help="Give the likelihood of the counts, with multinomial coefficients.")]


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
    at: Text = None,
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


def likelihood(
    file: File,
    /,
    *,
    each: Annotated[bool, Parameter(help="Give a row for each series of a panel.")] = False,
    unordered: Unordered = False,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
    cluster: WorkerOptions = WorkerOptions(),
) -> None:
    """The logarithm of the probability of the ordered data, or with --unordered of their counts.

    Example: exactfilter likelihood examples/horse-asip.csv --theta 1 --base uniform --speed 1/5000 --digits 50
    """
    with out.running(file, model.base), cluster.started():
        data = reading.read_any(file)
        signal = model.build(data.labels, reading)
        result = signal.log_likelihood(data, out.digits_for(signal), not unordered, each)
        understood = Understood(signal, data)
        if each:
            rows = [[name_of(name), value] for name, value in result.items()]
            out.write_table(Table(["series", "log_likelihood"], rows), understood)
        else:
            out.write_value("log_likelihood", result, understood)


def fit(
    file: File,
    /,
    *,
    start: list[str] | None = None,
    bounds: list[str] | None = None,
    level: str | None = None,
    profile: str | None = None,
    plot: Path | None = None,
    unordered: Unordered = False,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
    cluster: WorkerOptions = WorkerOptions(),
) -> None:
    """Maximum likelihood for the parameters that are given as names, and for any that are left out, except tau.

    Example: exactfilter fit examples/horse-asip.csv --base uniform

    Parameters
    ----------
    start
        A starting value, as in --start theta=2. May be repeated.
    bounds
        As in --bounds theta=1,10 or --bounds theta=1, for no upper bound. May be repeated.
    level
        Add profile intervals at this level, such as 0.95.
    profile
        Add the profile likelihood of this parameter.
    plot
        Draw a profile likelihood in this file.
    """
    with out.running(file, model.base, plot=plot), cluster.started():
        if out.exact:
            raise ExactFilterError("a fit is numerical; leave out --exact")
        data = reading.read_any(file)
        has_gap = len(data.times) > 1 or model.start_from  # one sample alone says nothing of the pace
        estimated = model.with_free_pace() if has_gap else model
        signal = estimated.build_on(model.read_base(data.labels, reading), symbolic=True)
        if level is not None:
            parameters.proportion(level, "--level", strict=True)
        if profile is not None and profile not in signal.symbols:
            raise ExactFilterError(f"--profile takes one of the free parameters {shown(list(signal.symbols))}")
        limits = {name: _ends(text) for name, text in assignments(bounds or (), "--bounds").items()}
        result = signal.fit(
            data, assignments(start or (), "--start"), limits, cast(int, out.digits_for()), ordered=not unordered
        )
        table, caption = result.table(level), "Log-likelihood at the estimate (proven)"
        parts: dict[str, Part] = {"estimates": table, "log_likelihood": (caption, result.log_likelihood)}
        rows = [*table.rows, ["log_likelihood", result.log_likelihood, None, "proven"]]
        if profile:
            parts["profile"] = curve = result.profile(profile)
            rows += [[f"profile at {profile}={plain(row[0])}", row[-1], None, "profile"] for row in curve.rows]
        rows = [[*row, *[None] * (len(table.columns) - len(row))] for row in rows]
        out.write_report(parts, lambda: Table(table.columns, rows), Understood(signal, data))
        save_plot(plot, lambda ax: result.plot(profile, ax))


def _ends(text: str) -> tuple[str | None, str | None]:
    return cast(tuple[str | None, str | None], tuple(end or None for end in text.split(",")))  # the fit counts them


def simulate(
    *,
    times: Annotated[str, Parameter(allow_leading_hyphen=True)],
    size: str | None = None,
    series: OptionalWhole = None,
    exposure: str | None = None,
    seed: OptionalWhole = None,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
) -> None:
    """Draw a data set from a model, as CSV that the other commands read.

    Example: exactfilter simulate --theta 2 --times 0,1/10,1/2 --size 20 --seed 1

    Parameters
    ----------
    times
        The sample times, separated by commas; 0..9 stands for the whole numbers from 0 to 9, and 0..1:0.1 has a step.
    size
        The sample size, or one for each time. Dawson-Watanabe draws its own.
    series
        Draw so many independent series, to be read with --by series.
    exposure
        For Dawson-Watanabe, the exposure, or one for each time.
    seed
        Makes the draw repeatable.
    """
    with out.running(model.base):
        if (size is None) != (model.model == "dawson-watanabe"):
            raise ExactFilterError("give --size, except for dawson-watanabe, whose sample sizes are random")
        sizes = [] if size is None else [listed(size) if "," in size else size]
        if exposure and size:
            raise ExactFilterError("--exposure goes with dawson-watanabe; other models take --size")
        more = {"exposures": listed(exposure) if "," in exposure else exposure} if exposure else {}
        base = model.read_base(())
        signal, columns = model.build_on(base), ["time", "type", "count", *(["exposure"] if exposure else [])]
        if series is None:
            rows = _rows(
                needing(signal, "simulate")(listed(times), *sizes, seed=seed, **more), base or (), bool(exposure)
            )
        else:
            panel, columns = (
                needing(signal, "simulate_panel")(series, listed(times), *sizes, seed=seed, **more),
                ["series", *columns],
            )
            rows = [[name, *row] for name, data in panel.items() for row in _rows(data, base or (), bool(exposure))]
        chosen = out.format or ("csv" if out.chosen_format == "table" else None)
        dataclasses.replace(out, format=chosen).write_table(Table(columns, rows))


def _rows(data: Data, atoms: Iterable[Label], with_exposures: bool) -> list[list[Cell]]:
    if not all(number.is_Rational for number in (*data.times, *data.exposures.values())):
        raise ExactFilterError("a data file holds decimals or fractions; write --times and --exposure so")
    written = map(data.calendar.written, data.times)
    cells = [plain(time).replace("/", " / ") if may_be_date(plain(time)) else time for time in written]
    # A time without observations keeps a row of its own: under Dawson-Watanabe it is evidence.
    absent = {next(iter(data.labels or atoms), "none"): 0}
    return [
        [cell, str(label), count, *([data.exposures[time]] if with_exposures else [])]
        for cell, (time, counts) in zip(cells, data.items(), strict=True)
        for label, count in (counts or absent).items()
    ]


def paths(
    file: File,
    /,
    *,
    at: Text = None,
    draws: Whole = 1,
    seed: OptionalWhole = None,
    new_values: OptionalWhole = None,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
) -> None:
    """Draw whole paths of the signal given all the data, with a row for each draw, time and type.

    Example: exactfilter paths examples/horse-asip.csv --theta 1 --base uniform --speed 1/5000 --draws 10 --seed 1

    Parameters
    ----------
    at
        Times before, between, at or after the samples, written like theirs and separated by commas.
        By default the sample times.
    draws
        How many paths.
    seed
        Makes the draws repeatable.
    new_values
        List at least so many values that the data do not hold one by one. By default they are one type, new.
    """
    with out.running(file, model.base):
        if out.exact or out.digits is not None:
            raise ExactFilterError("paths are drawn in doubles; leave out --exact and --digits")
        data = reading.read(file)
        signal = model.build(data.labels, reading)
        drawn = signal.sample_paths(data, None if at is None else listed(at), draws, seed, new_values or 0)
        out.write_table(drawn.table(each_new_value=new_values is not None), Understood(signal, data))
