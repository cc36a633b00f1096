"""The true values for another program's means, spreads, intervals, single weights and likelihoods."""

import copy
import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar, cast

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.errors import ExactFilterError, shown
from exactfilter.laws.posterior import Cell, Posterior
from exactfilter.laws.run import Run
from exactfilter.models.panel_run import PanelRun, name_of
from exactfilter.models.panels import paced
from exactfilter.reading.summaries import OF_ALL_DATA, Summaries, Summary
from exactfilter.verification.references import laws_by_time

T = TypeVar("T")

_COUNT = re.compile(r"(.+?)=(\d{1,9})(?: |$)")


class Subject(NamedTuple):
    """What a number is of."""

    quantity: str
    time: sympy.Expr | None
    label: str | None
    series: str | None


def subject_of(row: Summary) -> Subject:
    """A likelihood is that of a whole series or panel, whatever else its row says."""
    time, label = (None, None) if row.quantity in OF_ALL_DATA else (row.time, row.label)
    return Subject(row.quantity, time, label, row.series)


def posteriors(
    source: str, times: Sequence[sympy.Expr | None], reference: object
) -> dict[sympy.Expr | None, Posterior]:
    """The law at each time, which must be one of masses."""
    laws = laws_by_time(source, times, reference)
    if not all(isinstance(law, Posterior) for law in laws.values()):
        raise ExactFilterError("this model's types have no names, and so no masses; compare its weights or likelihood")
    return cast(dict[sympy.Expr | None, Posterior], laws)


def with_digits(laws: Mapping[T, Posterior], digits: int) -> dict[T, Posterior]:
    """The same laws with this many digits. Those that shared their work still do."""
    calculators = {law._calculator: Calculator(law._calculator.inputs, digits) for law in laws.values()}
    return {key: law._with(calculators[law._calculator]) for key, law in laws.items()}


def cell_of(cell: Cell, laws: Sequence[Posterior]) -> Cell:
    """The label that a text stands for. One that no law knows is refused, since its mass would be zero."""
    if not isinstance(cell, str):
        return cell
    known = {label for law in laws for label in law._known}
    matches = [label for label in known if str(label) == cell]
    if len(matches) != 1:
        raise ExactFilterError(f"{shown(cell)} must name just one of the types {shown(sorted(map(str, known)))}")
    return [matches[0]]


def true_summaries(
    table: Summaries, reference: object, cell: Cell | None, level: Parameter | None, digits: int
) -> dict[Subject, sympy.Expr]:
    """The value of each subject in `table`, to so many digits."""
    parts: dict[str | None, list[Summary]] = {}
    for row in table.rows:
        parts.setdefault(row.series, []).append(row)
    if not isinstance(reference, PanelRun):
        if len(parts.keys() - {None}) > 1:
            raise ExactFilterError(f"{table.source} has several series; compare it with a panel, read with by= (--by)")
        return _of_one(table, reference, cell, level, digits)
    names, truths = {name_of(name): name for name in reference}, dict[Subject, sympy.Expr]()
    if unknown := [series for series in parts if series is not None and series not in names]:
        raise ExactFilterError(f"{table.source} has the series {shown(unknown[0])}, and the data have not")
    if any(row.quantity not in OF_ALL_DATA for row in parts.get(None, ())):
        raise ExactFilterError(f"{table.source} does not say of which series each row is; add a column 'series'")
    for series in paced(list(parts)):
        part = dataclasses.replace(table, rows=tuple(parts[series]))
        truths |= _of_one(part, reference if series is None else reference[names[series]], cell, level, digits)
    return truths


def _of_one(
    table: Summaries, reference: object, cell: Cell | None, level: Parameter | None, digits: int
) -> dict[Subject, sympy.Expr]:
    """The same for one series, or for the likelihood of a whole panel."""
    subjects = list(dict.fromkeys(map(subject_of, table.rows)))
    of_laws = [subject for subject in subjects if subject.quantity not in OF_ALL_DATA]
    _check_likelihoods(table, reference)
    times = [subject.time for subject in of_laws]
    laws = posteriors(table.source, times, reference) if times else {}
    sharper = with_digits(laws, digits)
    every_law, truths = list(sharper.values()), {}
    cells = {x.label: None for x in of_laws if x.quantity != "weight"}
    if None in cells and cell is None:
        raise ExactFilterError(f"{table.source} does not say of which type; add a column 'type', or cell= (--cell)")
    named = {label: cell_of(cell if label is None else label, every_law) for label in cells}
    for subject in sorted(of_laws, key=lambda subject: str(subject.label)):  # a type's times share a pass of the filter
        law = sharper[subject.time]
        is_weight = subject.quantity == "weight"
        truths[subject] = _weight(law, subject) if is_weight else _of_mass(law, subject, named[subject.label], level)
    return truths | {x: _likelihood(reference, x.quantity, digits) for x in subjects if x.quantity in OF_ALL_DATA}


def _likelihood(run: object, quantity: str, digits: int) -> sympy.Expr:
    """A run's `likelihood` or `log_likelihood`, with other digits than its own."""
    if isinstance(run, PanelRun):
        return getattr(dataclasses.replace(run, digits=digits), quantity)
    twin = copy.copy(cast(Run[Posterior], run))
    twin._last = with_digits({0: twin._last}, digits)[0]
    vars(twin).pop(quantity, None)  # cached
    return getattr(twin, quantity)


def _check_likelihoods(table: Summaries, reference: object) -> None:
    rows = [row for row in table.rows if row.quantity in OF_ALL_DATA]
    if rows and not isinstance(reference, Run | PanelRun):
        raise ExactFilterError("compare a likelihood with a run, as in model.filter(data), or pass --data")
    if len({row.time for row in rows}) > 1:
        raise ExactFilterError(f"{table.source} has likelihoods at several times; keep only that of all the data")


def _weight(law: Posterior, subject: Subject) -> sympy.Expr:
    listed, labels = subject.label or "", {str(label): label for label in law.labels}
    if _COUNT.sub("", listed):
        raise ExactFilterError(f"a weight's counts are written as in 'a=2 b=1', not {shown(listed)}")
    counts = {name: int(count) for name, count in _COUNT.findall(listed) if int(count)}
    return law.weight({labels[x]: n for x, n in counts.items()}) if set(counts) <= set(labels) else sympy.S.Zero


def _of_mass(law: Posterior, subject: Subject, cell: Cell, level: Parameter | None) -> sympy.Expr:
    if subject.quantity not in ("lower", "upper"):
        return {"mean": law.mean, "sd": law.std, "variance": law.variance}[subject.quantity](cell)
    if level is None:
        raise ExactFilterError("the table has credible intervals; give their level, as in level=0.95 (--level 0.95)")
    tail = (1 - parameters.proportion(level, "the level", strict=True)) / 2
    return law.quantile(cell, tail if subject.quantity == "lower" else 1 - tail)
