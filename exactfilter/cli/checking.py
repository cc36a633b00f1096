"""Commands that check the theory, and other programs' numbers."""

import sys
from typing import Annotated

from cyclopts import Parameter

import exactfilter as ef
from exactfilter.cli import FAILED
from exactfilter.cli.file_options import File, FileOptions
from exactfilter.cli.lists import OptionalText, OptionalWhole, Whole
from exactfilter.cli.model_options import ModelOptions, Signal, Unordered
from exactfilter.cli.output_options import DEFAULT_DIGITS, Captioned, OutputOptions
from exactfilter.cli.understood import Understood
from exactfilter.data.panel import Panel
from exactfilter.display.tables import Cell
from exactfilter.errors import ExactFilterError
from exactfilter.reading.draws import Draws
from exactfilter.reading.outputs import Frequencies, Hints, Output, read_output
from exactfilter.reading.summaries import OF_ALL_DATA, Summaries
from exactfilter.verification.monte_carlo.audit import Audit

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
        report = ef.verify(model.build(symbolic=True), size, cells)
        writers = {"table": report.text, "json": report.json, "latex": report.latex, "csv": report.table().csv}
        out.write(writers[out.chosen_format]())
    return 0 if report.passed else FAILED


def compare(
    file: File,
    /,
    *,
    data: str | None = None,
    time: OptionalText = None,
    at: OptionalText = None,
    smooth: bool = False,
    unordered: Unordered = False,
    cell: str | None = None,
    level: str | None = None,
    draws: OptionalWhole = None,
    independent: bool = False,
    alpha: str = "0.01",
    require_digits: OptionalWhole = None,
    partial: bool = False,
    value_column: str | None = None,
    every_row: Annotated[bool, Parameter(name="--all")] = False,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
) -> int:
    """Count the correct digits in another program's output or, if that is random, test it.

    A failed test exits with 1.

    Example: exactfilter compare weights.csv --data samples.csv --theta 1 --require-digits 8

    Parameters
    ----------
    data
        The samples, if FILE holds weights, means and spreads, a log-likelihood, or draws.
        Without a column of times, they are compared with the filter at the last time.
    time
        The time that passes, if FILE holds transition probabilities in columns from, to and probability.
    at
        Compare with the law at this time given all the data, not with the filter.
    smooth
        Compare with the laws given all the data, at the times in FILE.
    cell
        The type whose mass FILE holds draws or summaries of.
    level
        The level of the credible intervals in FILE.
    draws
        The number of simulations behind each start's frequencies.
    independent
        Weighted or repeated draws are independent, so that one run is enough.
    alpha
        The chance that right random output fails.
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
        output = read_output(file, Hints(value_column, cell, draws), reading.dialect)
        reference: object
        if data is None:
            if at is not None or smooth or isinstance(output, Draws | Summaries):
                raise ExactFilterError("draws, summaries, --at and --smooth need --data")
            reference = model.build(with_prior=False)
            understood = Understood(reference)
        else:
            samples = reading.read_any(data) if isinstance(output, Summaries) else reading.read(data)
            signal = model.build(samples.labels, reading)
            understood = Understood(signal, samples)
            reference = _laws_for(output, signal, samples, at, smooth, not unordered)
        result = ef.compare(
            output,
            reference,
            time=time,
            complete=not partial,
            cell=cell,
            level=level,
            draws=draws,
            independent=independent,
            alpha=alpha,
        )
        whole = every_row or out.chosen_format != "table" or len(result.rows) <= _SHOWN
        table = result.table(None if whole else _SHOWN)
        facts: dict[str, Cell]
        if isinstance(result, Audit):
            if require_digits is not None:
                raise ExactFilterError("random output has no correct digits; leave out --require-digits")
            passed = result.passed
            complaint = result.summary()
            facts = {"verdict": "passes" if passed else "fails", "p_value": f"{result.p_value:.3g}"}
        else:
            passed = require_digits is None or result.meets(require_digits)
            complaint = f"exactfilter: fewer than {require_digits} digits hold"
            facts = {"worst_line": result.worst.line, "total_variation": result.total_variation}
        if out.chosen_format == "json":
            parts = {name: Captioned(fact) for name, fact in {"summary": result.summary(), **facts}.items()}
            out.write_report({**parts, "rows": table}, lambda: table, understood)
        else:
            out.write_table(table, understood)
        if out.chosen_format == "csv" or not passed:
            print(result.summary() if passed else complaint, file=sys.stderr)
    return 0 if passed else FAILED


def _laws_for(
    output: Output, signal: Signal, samples: ef.Data | Panel, at: str | None, smooth: bool, ordered: bool
) -> object:
    """The run that the output is of; or one law, if it has neither times nor a likelihood."""
    table = output.table if isinstance(output, Frequencies) else output
    times = list(table.clouds) if isinstance(table, Draws) else [row.time for row in table.rows]
    stated = [time for time in dict.fromkeys(times) if time is not None]
    has_likelihood = isinstance(table, Summaries) and any(row.quantity in OF_ALL_DATA for row in table.rows)
    needs_run = has_likelihood or isinstance(samples, Panel)
    if at is not None:
        return signal.smooth(samples, [at] if needs_run else at, DEFAULT_DIGITS, ordered)
    if smooth and stated:
        return signal.smooth(samples, stated, DEFAULT_DIGITS, ordered)
    run = signal.filter(samples, DEFAULT_DIGITS, ordered)
    return run if stated or needs_run else run[-1]
