"""The command `table`."""

import dataclasses
import hashlib
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import sympy
from cyclopts import Parameter

import exactfilter as ef
from exactfilter.cli import FAILED
from exactfilter.cli.file_options import FileOptions
from exactfilter.cli.lists import OptionalText, assignments, listed
from exactfilter.cli.model_options import ModelOptions, Signal, needing
from exactfilter.cli.output_options import OutputOptions
from exactfilter.cli.understood import Understood
from exactfilter.cli.worker_options import WorkerOptions
from exactfilter.data.calendar import as_horizon
from exactfilter.data.samples import Label
from exactfilter.display.tables import plain
from exactfilter.errors import ExactFilterError, shown
from exactfilter.tabulation.table import TableInterrupted

Quantity = Literal[
    "transition", "lineages", "correlation", "tie-probability", "eppf", "likelihood", "mean", "variance", "new-value"
]
_NEEDS = {
    "transition": ("from", "to", "time"),
    "lineages": ("to", "time"),
    "correlation": ("lag",),
    "tie-probability": (),
    "eppf": ("counts",),
    "likelihood": ("data",),
    "mean": ("data", "type"),
    "variance": ("data", "type"),
    "new-value": ("data",),
}
_MODEL_PARAMETERS = [field.name for field in dataclasses.fields(ModelOptions) if field.type == OptionalText]
_KEYED_OPTIONS = (
    "model", "prior", "theta", "base", "speed", "rate", "sigma", "tau", "beta", "laplace_exponent", "levy_density",
    "assume_bernstein",
)  # fmt: skip


@dataclasses.dataclass(frozen=True)
class _Job:
    """One quantity as a function of the grid's names. Workers need no files: it holds all that it uses."""

    quantity: str
    options: ModelOptions
    base: Mapping[Label, sympy.Expr | str] | None
    arguments: Mapping[str, str | ef.Data | ef.Panel | None]
    out: OutputOptions
    unordered: bool = False

    @property
    def key(self) -> str:
        """What a checkpoint knows this job by. The text is part of the stored format, so it must never change."""
        options = vars(self.options)
        later = [name for name in options if name not in _KEYED_OPTIONS and options[name] not in (None, False)]
        model = ", ".join(f"{name}={options[name]!r}" for name in (*_KEYED_OPTIONS, *later))
        text = (
            f"_Job(quantity={self.quantity!r}, options=ModelOptions({model}), base={_spelled(self.base)}, "
            f"arguments={_spelled(self.arguments)}, out=OutputOptions(digits={self.out.digits}, "
            f"exact={self.out.exact}, format=None, output=None, verbose=False, max_seconds=None, max_gigabytes=None))"
        )
        data = self.arguments.get("data")
        exposures = data.exposures if isinstance(data, ef.Data | ef.Panel) else {}
        if self.options.model == "dawson-watanabe" and set(exposures.values()) - {1}:
            text += _spelled(exposures)
        if self.unordered:
            text += ", unordered"
        return hashlib.sha256(text.encode()).hexdigest()

    def model(self, point: dict[str, str]) -> Signal:
        """The model at one point; for a transition, perhaps only its dual."""
        options = self.options.with_values({name: value for name, value in point.items() if name in _MODEL_PARAMETERS})
        model = options.build_on(self.base, with_prior=self.quantity != "transition")
        not_symbols = (*_MODEL_PARAMETERS, *_NEEDS[self.quantity])
        return model.subs(**{name: value for name, value in point.items() if name not in not_symbols})

    def __call__(self, /, **point: str) -> sympy.Expr:
        model = self.model(point)
        given = {**self.arguments, **point}
        gaps = [as_horizon(given[name], f"the {name}") for name in ("time", "lag") if name in given]
        digits = self.out.digits_for(model, *gaps)
        arguments = [given[name] for name in _NEEDS[self.quantity]]
        if self.quantity in ("mean", "variance", "new-value"):
            method = self.quantity.replace("new-value", "new_value_probability")
            return needing(model.filter(arguments[0], digits)[-1], method)(*arguments[1:])
        owner = needing(model, "prior") if self.quantity in ("tie-probability", "eppf") else model
        method = self.quantity.replace("-", "_").replace("likelihood", "log_likelihood")
        return needing(owner, method)(*arguments, digits, **({"ordered": False} if self.unordered else {}))


def _spelled(value: object) -> str:
    if isinstance(value, Mapping):
        items = ", ".join(f"{_spelled(key)}: {_spelled(item)}" for key, item in value.items())
        return f"Data({{{items}}})" if isinstance(value, ef.Data) else f"{{{items}}}"
    return plain(value) if isinstance(value, sympy.Basic) else repr(value)


def table(
    quantity: Quantity,
    file: OptionalText = None,
    /,
    *,
    grid: list[str],
    start: Annotated[str | None, Parameter(name="--from", help="For transition.")] = None,
    end: Annotated[str | None, Parameter(name="--to", help="For transition and lineages.")] = None,
    time: Annotated[OptionalText, Parameter(help="For transition and lineages.")] = None,
    lag: Annotated[OptionalText, Parameter(help="For correlation.")] = None,
    counts: Annotated[str | None, Parameter(help="For eppf.")] = None,
    label: Annotated[str | None, Parameter(name="--type", help="For mean and variance.")] = None,
    unordered: Annotated[bool, Parameter(help="For likelihood: that of the counts.")] = False,
    resume: bool = False,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
    reading: FileOptions = FileOptions(),
    cluster: WorkerOptions = WorkerOptions(),
) -> int:
    """Reference values over a grid of parameters, on all cores or on a cluster. Exits with 1 if a point failed.

    Example: exactfilter table transition --from 200 --to 100 --grid theta=1/2,1,2 --grid time=1/100,1/10

    Parameters
    ----------
    quantity
        What to compute. mean, variance and new-value are of the filter at the last time.
    file
        The data, for likelihood, mean, variance and new-value.
    grid
        An option or a symbol with its values, as in theta=1,2,5 or to=0..20 or time=0.1..1:0.1 or 'from=3,2;4,1'.
        May be repeated.
    resume
        Take up an interrupted run. With --output FILE, finished rows are kept in FILE.partial until the end.
    """
    with out.running(file, model.base):
        written = assignments(grid, "--grid")
        axes = {name.replace("-", "_"): listed(text, of_types=name == "type") for name, text in written.items()}
        read = reading.read_any if quantity == "likelihood" else reading.read
        data = None if file is None else read(file)
        given = {"from": start, "to": end, "time": time, "lag": lag, "counts": counts, "type": label, "data": data}
        given = {name: value for name, value in given.items() if value is not None}
        base = model.read_base(data.labels if data else (), reading)
        _check_names(quantity, axes, given, model)
        if unordered and quantity != "likelihood":
            raise ExactFilterError("--unordered goes with likelihood")
        if resume and out.output is None:
            raise ExactFilterError("--resume needs --output")
        job = _Job(quantity, model, base, given, OutputOptions(digits=out.digits, exact=out.exact), unordered)
        understood = None if data is None else Understood(_general_model(job, axes), data)
        is_file = out.output and (out.output.is_file() or not out.output.exists())
        kept = Path(f"{out.output}.partial") if is_file else None
        try:
            result = ef.table(job, axes, **vars(cluster), checkpoint=kept, resume=resume, description=job.key)
        except TableInterrupted as interrupted:
            if kept is None:
                out.write_table(interrupted.table, understood)
            else:
                count = len(interrupted.table.rows) or "any stored"  # none count until they have been checked
                print(f"exactfilter: {count} rows are kept; go on with --resume", file=sys.stderr)
            raise
        out.write_table(result, understood)
        if kept:
            kept.unlink()
        return FAILED if any(error for *_, error in result.rows) else 0


def _general_model(job: _Job, axes: Mapping[str, object]) -> object:
    """The model with names where the grid has values; in words, if the grid holds formulas."""
    try:
        return job.model({name: name for name in axes if name in _MODEL_PARAMETERS})
    except ExactFilterError:
        return f"{job.options.model}, over {', '.join(axes)}"


def _check_names(quantity: str, axes: dict[str, list[str]], given: Mapping[str, object], model: ModelOptions) -> None:
    needs = _NEEDS[quantity]
    written = " ".join(getattr(model, name) or "" for name in (*_MODEL_PARAMETERS, "base", "start_from"))
    symbols = re.findall(r"[^\W\d]\w*", written)  # a grid may also name a symbol in the model's parameters
    for name in (*axes, *given):
        if name not in (*needs, *_MODEL_PARAMETERS, *symbols) or (name == "data" and name in axes):
            raise ExactFilterError(
                f"{quantity} does not depend on {shown(name)}; it takes {', '.join(needs) or 'a model'}"
            )
        if name in axes and (name in given or getattr(model, name, None) not in (None, name)):
            raise ExactFilterError(f"{name} has a value and a grid; give one of them")
    if missing := [name for name in needs if name not in given and name not in axes]:
        raise ExactFilterError(f"{quantity} needs {'a data file' if missing[0] == 'data' else '--' + missing[0]}")
