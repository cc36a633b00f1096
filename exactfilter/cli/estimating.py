"""Commands about the likelihood: its value, its derivatives and its maximum."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from exactfilter.arithmetic import parameters
from exactfilter.cli.file_options import File, FileOptions
from exactfilter.cli.lists import assignments
from exactfilter.cli.model_options import ModelOptions, Unordered
from exactfilter.cli.output_options import DEFAULT_DIGITS, Captioned, OutputOptions, Part, save_plot
from exactfilter.cli.understood import Understood
from exactfilter.cli.worker_options import WorkerOptions
from exactfilter.display.tables import Cell, Table, headings, plain
from exactfilter.errors import ExactFilterError, shown
from exactfilter.models.panel_run import name_of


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


def gradient(
    file: File,
    /,
    *,
    value: list[str] | None = None,
    hessian: bool = False,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
    cluster: WorkerOptions = WorkerOptions(),
) -> None:
    """Derivatives of the log-likelihood in the parameters that are given as names.

    Example: exactfilter gradient examples/horse-asip.csv --base uniform --theta 1 --speed '1/(2*N)' --value N=2500

    Parameters
    ----------
    value
        Where to differentiate, as in --value theta=2. Give one for each name.
    hessian
        Add the second derivatives, in a column for each name.
    """
    with out.running(file, model.base), cluster.started():
        data = reading.read_any(file)
        signal = model.build(data.labels, reading, symbolic=True)
        values = assignments(value or (), "--value")
        digits = out.digits_for()
        signal.subs(values)  # refuses a name that is no parameter
        if digits and (missing := [name for name in signal.symbols if name not in values]):
            raise ExactFilterError(f"say where to differentiate, as in --value {missing[0]}=1, or pass --exact")
        rows: list[list[Cell]] = [[name, slope] for name, slope in signal.gradient(data, digits, **values).items()]
        columns = ["parameter", "gradient"]
        if hessian:
            second = signal.hessian(data, digits, **values)
            rows = [[*row, *entries.values()] for row, entries in zip(rows, second.values(), strict=True)]
            columns += headings(second, columns)
        out.write_table(Table(columns, rows, "Derivatives of the log-likelihood"), Understood(signal, data))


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
        signal = estimated.build(data.labels, reading, symbolic=True)
        if level is not None:
            parameters.proportion(level, "--level", strict=True)
        if profile is not None and profile not in signal.symbols:
            raise ExactFilterError(f"--profile takes one of the free parameters {shown(list(signal.symbols))}")
        limits = {name: _ends(name, text) for name, text in assignments(bounds or (), "--bounds").items()}
        digits = DEFAULT_DIGITS if out.digits is None else out.digits
        result = signal.fit(data, assignments(start or (), "--start"), limits, digits, ordered=not unordered)
        table = result.table(level)
        maximum = Captioned(result.log_likelihood, "Log-likelihood at the estimate (proven)")
        parts: dict[str, Part] = {"estimates": table, "log_likelihood": maximum}
        rows = [*table.rows, ["log_likelihood", result.log_likelihood, None, "proven"]]
        if profile:
            parts["profile"] = curve = result.profile(profile)
            rows += [[f"profile at {profile}={plain(row[0])}", row[-1], None, "profile"] for row in curve.rows]
        rows = [[*row, *[None] * (len(table.columns) - len(row))] for row in rows]
        out.write_report(parts, lambda: Table(table.columns, rows), Understood(signal, data))
        save_plot(plot, lambda ax: result.plot(profile, ax))


def _ends(name: str, text: str) -> tuple[str | None, str | None]:
    if text.count(",") != 1:
        raise ExactFilterError(f"--bounds takes two ends, as in {name}=1,10 or {name}=1, for no upper bound")
    lower, upper = text.split(",")
    return lower or None, upper or None
