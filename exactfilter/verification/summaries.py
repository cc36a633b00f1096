"""The true values for another program's means, spreads, intervals, single weights and likelihoods."""

import copy
import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.errors import ExactFilterError, shown
from exactfilter.laws.components import Components
from exactfilter.laws.conditional import Conditional
from exactfilter.laws.posterior import Cell, Posterior
from exactfilter.laws.run import Run
from exactfilter.models.panel_run import PanelRun, name_of
from exactfilter.models.panels import paced
from exactfilter.reading.summaries import OF_ALL_DATA, Summaries, Summary
from exactfilter.verification.references import laws_by_time

_COUNT = re.compile(r"(.+?)=(\d{1,9})(?: |$)")


class SummaryKey(NamedTuple):
    """What a number is of."""

    quantity: str
    time: sympy.Expr | None
    label: str | None
    series: str | None


def key_of(row: Summary) -> SummaryKey:
    """A likelihood is that of a whole series or panel, whatever else its row says."""
    if row.quantity in OF_ALL_DATA:
        return SummaryKey(row.quantity, None, None, row.series)
    return SummaryKey(row.quantity, row.time, row.label, row.series)


def posteriors(
    source: str, times: Sequence[sympy.Expr | None], reference: object
) -> dict[sympy.Expr | None, Posterior]:
    """The law at each time, which must be one of masses."""
    laws = laws_by_time(source, times, reference)
    of_masses = {time: law for time, law in laws.items() if isinstance(law, Posterior)}
    if len(of_masses) < len(laws):
        raise ExactFilterError("this model's types have no names, and so no masses; compare its weights or likelihood")
    return of_masses


def with_digits[T, C: Components[object]](laws: Mapping[T, C], digits: int) -> dict[T, C]:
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
) -> dict[SummaryKey, sympy.Expr]:
    """The true value for each row of `table`, to so many digits."""
    parts: dict[str | None, list[Summary]] = {}
    for row in table.rows:
        parts.setdefault(row.series, []).append(row)
    if not isinstance(reference, PanelRun):
        if len(parts.keys() - {None}) > 1:
            raise ExactFilterError(f"{table.source} has several series; compare it with a panel, read with by= (--by)")
        return _of_one(table, reference, cell, level, digits)
    names = {name_of(name): name for name in reference}
    if unknown := [series for series in parts if series is not None and series not in names]:
        raise ExactFilterError(f"{table.source} has the series {shown(unknown[0])}, and the data have not")
    if any(row.quantity not in OF_ALL_DATA for row in parts.get(None, ())):
        raise ExactFilterError(f"{table.source} does not say of which series each row is; add a column 'series'")
    truths: dict[SummaryKey, sympy.Expr] = {}
    for series in paced(list(parts)):
        part = dataclasses.replace(table, rows=tuple(parts[series]))
        truths |= _of_one(part, reference if series is None else reference[names[series]], cell, level, digits)
    return truths


def _of_one(
    table: Summaries, reference: object, cell: Cell | None, level: Parameter | None, digits: int
) -> dict[SummaryKey, sympy.Expr]:
    """The same for one series, or for the likelihood of a whole panel."""
    keys = list(dict.fromkeys(map(key_of, table.rows)))
    of_data, of_laws = sympy.sift(keys, lambda key: key.quantity in OF_ALL_DATA, binary=True)
    truths: dict[SummaryKey, sympy.Expr] = {}
    if of_data:
        if not isinstance(reference, Run | PanelRun):
            raise ExactFilterError("compare a likelihood with a run, as in model.filter(data), or pass --data")
        if len({row.time for row in table.rows if row.quantity in OF_ALL_DATA}) > 1:
            raise ExactFilterError(f"{table.source} has likelihoods at several times; keep only that of all the data")
        truths |= {key: _likelihood(reference, key.quantity, digits) for key in of_data}
    if not of_laws:
        return truths
    laws = with_digits(posteriors(table.source, [key.time for key in of_laws], reference), digits)
    labels = dict.fromkeys(key.label for key in of_laws if key.quantity != "weight")
    if None in labels and cell is None:
        raise ExactFilterError(f"{table.source} does not say of which type; add a column 'type', or cell= (--cell)")
    cells = {label: cell_of(cell if label is None else label, list(laws.values())) for label in labels}
    for key in sorted(of_laws, key=lambda key: str(key.label)):  # a type's times share a pass of the filter
        law = laws[key.time]
        truths[key] = _weight(law, key) if key.quantity == "weight" else _of_mass(law, key, cells[key.label], level)
    return truths


def _likelihood[L: Conditional[object]](run: Run[L] | PanelRun[L], quantity: str, digits: int) -> sympy.Expr:
    """A run's `likelihood` or `log_likelihood`, with other digits than its own."""
    if isinstance(run, PanelRun):
        return getattr(dataclasses.replace(run, digits=digits), quantity)
    twin = copy.copy(run)
    twin._last = with_digits({0: twin._last}, digits)[0]
    vars(twin).pop(quantity, None)  # cached
    return getattr(twin, quantity)


def _weight(law: Posterior, key: SummaryKey) -> sympy.Expr:
    listed = key.label or ""
    labels = {str(label): label for label in law.labels}
    if _COUNT.sub("", listed):
        raise ExactFilterError(f"a weight's counts are written as in 'a=2 b=1', not {shown(listed)}")
    counts = {name: int(count) for name, count in _COUNT.findall(listed) if int(count)}
    return law.weight({labels[x]: n for x, n in counts.items()}) if set(counts) <= set(labels) else sympy.S.Zero


def _of_mass(law: Posterior, key: SummaryKey, cell: Cell, level: Parameter | None) -> sympy.Expr:
    if key.quantity not in ("lower", "upper"):
        return {"mean": law.mean, "sd": law.std, "variance": law.variance}[key.quantity](cell)
    if level is None:
        raise ExactFilterError("the table has credible intervals; give their level, as in level=0.95 (--level 0.95)")
    tail = (1 - parameters.proportion(level, "the level", strict=True)) / 2
    return law.quantile(cell, tail if key.quantity == "lower" else 1 - tail)
