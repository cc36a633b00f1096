"""The command for derivatives of the log-likelihood."""

from exactfilter.cli.file_options import File, FileOptions
from exactfilter.cli.lists import assignments
from exactfilter.cli.model_options import ModelOptions
from exactfilter.cli.output_options import OutputOptions
from exactfilter.cli.understood import Understood
from exactfilter.cli.worker_options import WorkerOptions
from exactfilter.display.tables import Cell, Table, headings
from exactfilter.errors import ExactFilterError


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
        signal = model.build_on(model.read_base(data.labels, reading), symbolic=True)
        values, digits = assignments(value or (), "--value"), out.digits_for()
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
