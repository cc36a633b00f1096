"""Commands about the new values in further draws, and about the distance between two laws."""

import exactfilter as ef
from exactfilter.arithmetic import parameters
from exactfilter.cli.file_options import File, FileOptions
from exactfilter.cli.lists import Whole, listed
from exactfilter.cli.model_options import ModelOptions, Text, needing
from exactfilter.cli.output_options import OutputOptions
from exactfilter.cli.understood import Understood
from exactfilter.display.tables import Table
from exactfilter.errors import ExactFilterError


def species(
    file: str | None = None,
    /,
    *,
    further: Whole,
    at: Text = None,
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
        When they are drawn: before, between, at or after the samples. By default at the last.
    law
        In place of the mean, give the probability of each number of new values.
    """
    with out.running(file, model.base):
        draws, understood = parameters.count(further, "--further"), None
        if file is None:
            if at is not None:
                raise ExactFilterError("--at needs a data file; the prior is the same at all times")
            signal = model.build()
            posterior = signal.start(out.digits_for(signal))
        else:
            data = reading.read(file)
            signal = model.build(data.labels, reading)
            [time] = data.times[-1:] if at is None else data.times_of([at])
            posterior, understood = signal.smooth(data, time, out.digits_for(signal, time)), Understood(signal, data)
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
    at: Text = None,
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
        The two laws' times, separated by a comma. With two files, by default the last sample time of each.
    cell
        Compare only the total mass of these types, separated by commas.
    """
    with out.running(file, other, model.base):
        series: list[ef.Data] = [reading.read(path) for path in (file, other) if path]
        times = [None, None] if at is None and other else listed(at) if at else []
        if len(times) != 2:
            raise ExactFilterError("give two times in --at, as in --at 0,1/2, or two files and no --at")
        signal = model.build(list(dict.fromkeys(label for data in series for label in data.labels)), reading)
        laws = []
        for data, written in zip((series[0], series[-1]), times, strict=True):
            [time] = data.times[-1:] if written is None else data.times_of([written])
            laws.append(signal.smooth(data, time, out.digits_for(signal, time)))
        result = needing(laws[0], "distance")(laws[1], None if cell is None else listed(cell))
        out.write_value("distance", result, Understood(signal, series[0]))
