"""Commands that check the theory, and other programs' numbers."""

import sys
from typing import Annotated

from cyclopts import Parameter

import exactfilter as ef
from exactfilter.cli.file_options import File, FileOptions
from exactfilter.cli.lists import OptionalWhole, Whole
from exactfilter.cli.model_options import ModelOptions, Text
from exactfilter.cli.output_options import OutputOptions
from exactfilter.cli.understood import Understood
from exactfilter.errors import ExactFilterError
from exactfilter.reading.readers import read_values

FAILED = 1
_SHOWN = 20


def verify(
    *, size: Whole = 4, cells: Whole = 3, model: ModelOptions = ModelOptions(), out: OutputOptions = OutputOptions()
) -> int:
    """Check the paper's assumptions and results for a model. Exits with 1 if one is refuted.

    If theta, sigma or beta is left out, it stays symbolic.

    Example: exactfilter verify --model death --theta 2 --rate 'n*(n+1)/2'

    Parameters
    ----------
    size
        The largest number of observations to check with.
    cells
        The number of cells in which the Wright-Fisher duality is proved for all counts.
    """
    with out.running(model.base):
        report = ef.verify(model.build_on(model.read_base(()), symbolic=True), size, cells)
        writers = {"table": report.text, "json": report.json, "latex": report.latex, "csv": report.table().csv}
        out.write(writers[out.chosen_format]())
    return 0 if report.passed else FAILED


def compare(
    file: File,
    /,
    *,
    data: str | None = None,
    time: Text = None,
    at: Text = None,
    require_digits: OptionalWhole = None,
    partial: bool = False,
    value_column: str | None = None,
    every_row: Annotated[bool, Parameter(name="--all")] = False,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
) -> int:
    """Count the correct digits in another program's weights or transition probabilities.

    Example: exactfilter compare weights.csv --data samples.csv --theta 1 --require-digits 8

    Parameters
    ----------
    data
        The samples, if FILE holds weights: a column of counts for each type, and one of weights.
        Without a column of times, they are compared with the filter at the last time.
    time
        The time that passes, if FILE holds transition probabilities in columns from, to and probability.
    at
        Compare weights with the law at this time given all the data, not with the filter.
    require_digits
        Exit with 1 unless every row has this many correct digits, and none is faulty or missing.
    partial
        FILE is a selection, so other components do not count as missing.
    value_column
        The column of numbers to check.
    every_row
        In a table, show all rows and not only the worst. CSV and JSON always have all.
    """
    with out.running(file, data, model.base):
        values = read_values(file, value=value_column, **reading.dialect)
        reference: object
        if data is None:
            if at is not None:
                raise ExactFilterError("--at needs --data")
            reference = model.build(with_prior=False)
            understood = Understood(reference)
        else:
            samples = reading.read(data)
            signal = model.build(samples.labels, reading)
            understood = Understood(signal, samples)
            if at is not None:
                reference = signal.smooth(samples, at, 15)
            else:
                run = signal.filter(samples, 15)
                reference = run[-1] if values.rows[0].time is None else run
        result = ef.compare(values, reference, time=time, complete=not partial)
        passed = require_digits is None or result.meets(require_digits)
        whole = every_row or out.chosen_format != "table" or len(result.rows) <= _SHOWN
        table = result.table(None if whole else _SHOWN)
        if out.chosen_format == "json":
            worst, distance = ("", result.worst.line), ("", result.total_variation)
            parts = {"summary": ("", result.summary()), "worst_line": worst, "total_variation": distance}
            out.write_report({**parts, "rows": table}, lambda: table, understood)
        else:
            out.write_table(table, understood)
        if out.chosen_format == "csv" or not passed:
            verdict = result.summary() if passed else f"exactfilter: fewer than {require_digits} digits hold"
            print(verdict, file=sys.stderr)
    return 0 if passed else FAILED
