"""Commands that draw at random."""

import dataclasses
from collections.abc import Iterable

from exactfilter.arithmetic import parameters
from exactfilter.cli.file_options import File, FileOptions
from exactfilter.cli.lists import OptionalText, OptionalWhole, Text, Whole, listed
from exactfilter.cli.model_options import ModelOptions, needing
from exactfilter.cli.output_options import OutputOptions
from exactfilter.cli.understood import Understood
from exactfilter.data.calendar import may_be_date, unlike_date
from exactfilter.data.samples import Data, Label
from exactfilter.display.tables import Cell, Table, plain
from exactfilter.errors import ExactFilterError


def simulate(
    *,
    times: Text,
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
        if bool(size) == (model.model == "dawson-watanabe"):
            raise ExactFilterError("give --size, except for dawson-watanabe, whose sample sizes are random")
        if exposure and size:
            raise ExactFilterError("--exposure goes with dawson-watanabe; other models take --size")
        design = {name: _one_or_each(text) for name, text in [("size", size), ("exposures", exposure)] if text}
        base = model.read_base(())
        signal = model.build_on(base)
        with_exposures = bool(exposure)
        columns = ["time", "type", "count", "exposure"] if with_exposures else ["time", "type", "count"]
        if series is None:
            rows = _rows(needing(signal, "simulate")(listed(times), seed=seed, **design), base or (), with_exposures)
        else:
            panel = signal.simulate_panel(series, listed(times), seed=seed, **design)
            rows = [[name, *row] for name, data in panel.items() for row in _rows(data, base or (), with_exposures)]
            columns.insert(0, "series")
        chosen = out.format or ("csv" if out.chosen_format == "table" else None)
        dataclasses.replace(out, format=chosen).write_table(Table(columns, rows))


def _one_or_each(text: str) -> parameters.Parameter | list[str]:
    values = listed(text)
    return values if len(values) > 1 else values[0]


def _rows(data: Data, atoms: Iterable[Label], with_exposures: bool) -> list[list[Cell]]:
    if not all(number.is_Rational for number in (*data.times, *data.exposures.values())):
        raise ExactFilterError("a data file holds decimals or fractions; write --times and --exposure so")
    # A time without observations keeps a row of its own: under Dawson-Watanabe it is evidence.
    absent = {next(iter(data.labels or atoms), "none"): 0}
    rows: list[list[Cell]] = []
    for time, counts in data.items():
        written = data.calendar.written(time)
        if may_be_date(plain(written)):
            written = unlike_date(plain(written))
        exposure = [data.exposures[time]] if with_exposures else []
        rows += [[written, str(label), count, *exposure] for label, count in (counts or absent).items()]
    return rows


def paths(
    file: File,
    /,
    *,
    at: OptionalText = None,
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
