"""The command `distribution`."""

from typing import Annotated, cast

import sympy
from cyclopts import Parameter

from exactfilter.cli.file_options import FileOptions
from exactfilter.cli.lists import listed
from exactfilter.cli.model_options import ModelOptions, Text
from exactfilter.cli.output_options import OutputOptions
from exactfilter.cli.understood import Understood
from exactfilter.display.tables import Cell, Table
from exactfilter.errors import ExactFilterError
from exactfilter.models.started import Started


def distribution(
    file: str | None = None,
    /,
    *,
    at: Annotated[str, Parameter(allow_leading_hyphen=True)],
    below: Text = None,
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
        if model.start_from is None:
            raise ExactFilterError("this needs a known start, as in --start-from a=3/10,b=7/10")
        data = reading.read(file) if file else None
        signal = cast(Started, model.build(data.labels if data else (), reading))
        times, points, digits = listed(at), listed(below) if below else [], out.digits_for(signal)
        laws = [signal.smooth(data, time, digits) if data else signal.start(digits, time) for time in times]
        rows: list[list[Cell]] = []
        for time, law in zip(times, laws, strict=True):
            for label in dict.fromkeys([*signal.initial.labels, *signal.model.base.atoms, *law.labels]):
                ends: list[sympy.Expr] = [law.loss_probability(label), law.fixation_probability(label)]
                rows.append([time, str(label), law.mean(label), *ends, *(law.cdf(label, x) for x in points)])
        columns = ["time", "type", "mean", "lost", "fixed", *(f"cdf({x})" for x in points)]
        out.write_table(Table(columns, rows), Understood(signal, data))
