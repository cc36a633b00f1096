"""Commands that ask about the law at a given time."""

import sympy

import exactfilter as ef
from exactfilter.arithmetic import parameters
from exactfilter.cli.file_options import File, FileOptions
from exactfilter.cli.lists import OptionalText, Text, Whole, listed, means_range
from exactfilter.cli.model_options import ModelOptions, Signal, needing
from exactfilter.cli.output_options import OutputOptions
from exactfilter.cli.understood import Understood
from exactfilter.data.samples import Data
from exactfilter.display.tables import Cell, Table
from exactfilter.errors import ExactFilterError, shown
from exactfilter.laws.conditional import Conditional
from exactfilter.models.started import Started


def _law_at(at: str | None, signal: Signal, data: Data, out: OutputOptions) -> Conditional[object]:
    """The law given all the data: at the last sample by default, and in the long run if `at` is infinite."""
    if parameters.is_infinite(at):
        return _law_at(None, signal, data, out).predict(sympy.oo)
    [time] = data.times[-1:] if at is None else data.times_of([at])
    law: Conditional[object] = signal.smooth(data, time, out.digits_for(signal, time))
    return law


def species(
    file: str | None = None,
    /,
    *,
    further: Whole,
    at: OptionalText = None,
    law: bool = False,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
) -> None:
    """The expected number of new values in further draws, given the data in a file or else under the prior.

    Example: exactfilter species --theta 2 --further 1000000

    Parameters
    ----------
    further
        The number of draws.
    at
        When they are drawn: before, between, at or after the samples, or inf. By default at the last.
    law
        In place of the mean, give the probability of each number of new values.
    """
    with out.running(file, model.base):
        draws = parameters.count(further, "--further")
        if at is not None and ("," in at or means_range(at)):
            raise ExactFilterError(f"here --at takes one time, not {shown(at)}")
        understood = None
        if file is None:
            if at is not None:
                raise ExactFilterError("--at needs a data file; the prior is the same at all times")
            signal = model.build()
            posterior = signal.start(out.digits_for(signal))
        else:
            data = reading.read(file)
            signal = model.build(data.labels, reading)
            posterior = _law_at(at, signal, data, out)
            understood = Understood(signal, data)
        if law:
            rows = [[count, chance] for count, chance in enumerate(needing(posterior, "new_values")(draws))]
            out.write_table(Table(["new_values", "probability"], rows), understood)
        else:
            out.write_value("expected_new_values", needing(posterior, "expected_new_values")(draws), understood)


def distance(
    file: File,
    other: str | None = None,
    /,
    *,
    at: OptionalText = None,
    cell: str | None = None,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
) -> None:
    """The L2 distance between the densities of two laws: given one file at two times, or given each of two files.

    Example: exactfilter distance examples/horse-asip.csv --theta 3 --base uniform --speed 1/5000 --at=-2800,-500

    Parameters
    ----------
    at
        The two laws' times, separated by a comma; one may be inf. With two files, by default the last of each.
    cell
        Compare only the total mass of these types, separated by commas.
    """
    with out.running(file, other, model.base):
        series: list[ef.Data] = [reading.read(path) for path in (file, other) if path]
        times = [None] * len(series) if at is None else listed(at)
        if len(times) != 2:
            raise ExactFilterError("give two times in --at, as in --at 0,1/2, or two files and no --at")
        signal = model.build(list(dict.fromkeys(label for data in series for label in data.labels)), reading)
        first = _law_at(times[0], signal, series[0], out)
        second = _law_at(times[1], signal, series[-1], out)
        result = needing(first, "distance")(second, None if cell is None else listed(cell, of_types=True))
        out.write_value("distance", result, Understood(signal, series[0]))


def distribution(
    file: str | None = None,
    /,
    *,
    at: Text,
    below: OptionalText = None,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
) -> None:
    """After a known start, each type's mean and its probabilities of loss and fixation; given a file's data, if any.

    Example: exactfilter distribution --theta 0 --start-from a=3/10,b=7/10 --at 1/2,1 --below 1/2

    Parameters
    ----------
    at
        The times, separated by commas.
    below
        Add the distribution function at these frequencies, separated by commas.
    """
    with out.running(file, model.base):
        data = reading.read(file) if file else None
        signal = model.build(data.labels if data else (), reading)
        if not isinstance(signal, Started):
            raise ExactFilterError("this needs a known start, as in --start-from a=3/10,b=7/10")
        times = listed(at)
        points = listed(below) if below else []
        digits = out.digits_for(signal)
        laws = [signal.smooth(data, time, digits) if data else signal.start(digits, time) for time in times]
        rows: list[list[Cell]] = []
        for time, law in zip(times, laws, strict=True):
            for label in dict.fromkeys([*signal.initial.labels, *signal.model.base.atoms, *law.labels]):
                ends: list[sympy.Expr] = [law.loss_probability(label), law.fixation_probability(label)]
                rows.append([time, str(label), law.mean(label), *ends, *(law.cdf(label, x) for x in points)])
        columns = ["time", "type", "mean", "lost", "fixed", *(f"cdf({x})" for x in points)]
        out.write_table(Table(columns, rows), Understood(signal, data))
