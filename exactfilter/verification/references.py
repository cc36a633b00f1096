"""The true values for another program's table: mixture weights, or transition probabilities."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import gmpy2
import numpy as np
import sympy
from flint import arb

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.balls import ball
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import bits_for
from exactfilter.data.calendar import as_gap
from exactfilter.duals.dual import Dual
from exactfilter.errors import ExactFilterError, shown
from exactfilter.lattices.lattice import Counts, Lattice
from exactfilter.laws.components import Components
from exactfilter.laws.run import Run
from exactfilter.models.hidden_markov import HiddenMarkovModel
from exactfilter.models.model import Model
from exactfilter.reading.cells import plain_name
from exactfilter.reading.values import ValueRow, ValueTable
from exactfilter.resources import Cost, magnitude, roughly

type Key = tuple[sympy.Expr | None, Counts, Counts]  # the time, the start of a transition, and the counts


@dataclasses.dataclass(frozen=True)
class Reference:
    """`keys` has one entry for each row. The rows of one law share the first two parts of their key."""

    columns: tuple[str, ...]  # the names of the counts: types, or "from" and "to"
    keys: list[Key]
    truths: Callable[[int], dict[Key, arb]]  # balls of so many digits; what is absent is zero


def reference_for(table: ValueTable, reference: object, time: Parameter | None, complete: bool) -> Reference:
    """The true values for `table`, from a law or a run, or from a model or a dual."""
    if isinstance(reference, Model | Dual):
        return _transitions(table, reference if isinstance(reference, Dual) else reference.dual, time, complete)
    if isinstance(reference, HiddenMarkovModel):
        raise ExactFilterError(
            f"transition probabilities of {type(reference).__name__} cannot be compared, only those of a dual on "
            "counts; for weights or summaries, pass a law or a run"
        )
    if time is not None:
        raise ExactFilterError("time= is for transition probabilities; for weights, pass the law at that time")
    return _weights(table, laws_by_time(table.source, [row.time for row in table.rows], reference))


def laws_by_time(
    source: str, times: Sequence[sympy.Expr | None], reference: object
) -> dict[sympy.Expr | None, Components[object]]:
    """The law at each of a table's times, from one law or from a run."""
    times = list(dict.fromkeys(times))
    if not isinstance(reference, Components | Run):
        raise ExactFilterError(
            f"compare with a law or a run, or for transition probabilities with a model, not {shown(reference)}"
        )
    if isinstance(reference, Components):
        if len(times) > 1:
            raise ExactFilterError(f"{source} has {len(times)} times; compare it with a run, not with one law")
        return {times[0]: reference}
    if None in times:
        raise ExactFilterError(
            f"{source} has no time column, or a row without a time; add it, or compare it with one law, as run[-1]"
        )
    laws = dict(zip(reference.times, reference, strict=True))
    if unknown := [time for time in times if time not in laws]:
        written = reference.data.calendar.written
        raise ExactFilterError(
            f"{source} has the time {shown(written(unknown[0]))}, which is not among "
            f"{shown(list(map(written, laws)))}; use the times of the data, or the smoother (--smooth)"
        )
    return {time: laws[time] for time in times}


def _weights(table: ValueTable, laws: dict[sympy.Expr | None, Components[object]]) -> Reference:
    """Columns are matched to labels as text. A single column of vectors follows the order of first sighting."""
    labels = list(dict.fromkeys(label for law in laws.values() for label in law.labels))
    names = list(map(str, table.key_names))
    types = list(map(str, labels))
    if len(set(types)) < len(types):
        raise ExactFilterError(f"the labels {shown(labels)} cannot be told apart as text; rename them")
    if len(names) == 1 and names[0] not in types and all(len(row.keys[0]) == len(types) for row in table.rows):
        names = types
    if types and not set(names) & set(types):
        raise ExactFilterError(f"no column of {table.source} is one of the types {shown(types)}; rename the columns")
    columns = tuple(dict.fromkeys([*names, *types]))
    padding = (0,) * (len(columns) - len(names))
    keys: list[Key] = [(row.time, (), sum(row.keys, ()) + padding) for row in table.rows]
    for row, (*_, counts) in zip(table.rows, keys, strict=True):
        _require(len(counts) == len(columns), table, row, "give one count for each type")

    def truths(digits: int) -> dict[Key, arb]:
        found: dict[Key, arb] = {}
        calculators = {law._calculator: Calculator(law._calculator.inputs, digits) for law in laws.values()}
        for time, law in laws.items():
            is_accurate = (law.digits or 0) >= digits
            counts, weights = law._list(law._calculator if is_accurate else calculators[law._calculator])
            placed = np.zeros((len(counts), len(columns)), int)
            placed[:, [columns.index(str(label)) for label in law.labels]] = counts
            for row, weight in zip(placed.tolist(), weights.values, strict=True):
                found[time, (), tuple(row)] = ball(weight)
        return found

    return Reference(columns, keys, truths)


def _transitions(table: ValueTable, dual: Dual, time: Parameter | None, complete: bool) -> Reference:
    names = list(map(plain_name, table.key_names))
    if sorted(names) != ["from", "to"]:
        raise ExactFilterError(
            f"transition probabilities need the columns 'from' and 'to' and no other counts, and {table.source} has "
            f"{shown(list(table.key_names))}; for weights, compare with a law"
        )
    if (time is None) == (table.rows[0].time is None):
        raise ExactFilterError("give the time once: either as time= (--time), or as a column of the table")
    given = None if time is None else as_gap(time)
    keys: list[Key] = []
    wanted: dict[sympy.Expr | None, dict[Counts, set[Counts]]] = {}  # the ends, by the gap and the start
    for row in table.rows:
        start, end = row.keys if names[0] == "from" else row.keys[::-1]
        _require(len(start) == len(end), table, row, "give 'from' and 'to' the same number of counts")
        gap = given if row.time is None else row.time
        keys.append((gap, start, end))
        wanted.setdefault(gap, {}).setdefault(start, set()).add(end)
    if complete:
        points = sum(Lattice(start).size for starts in wanted.values() for start in starts)
        Cost(2e-5 * magnitude(points), 600 * magnitude(points)).require(
            f"Looking for missing rows among {roughly(points)}", "For a selection of rows, pass complete=False"
        )

    def truths(digits: int) -> dict[Key, arb]:
        found: dict[Key, arb] = {}
        for gap, starts in wanted.items():
            pairs = [(m, n) for m, ends in starts.items() for n in (_below(m) if complete else ends)]
            balls = _probabilities(dual, parameters.nonnegative(gap, "a time"), pairs, digits)
            found.update(((gap, *pair), ball(p)) for pair, p in zip(pairs, balls, strict=True) if not p.is_zero())
        return found

    return Reference(("from", "to"), keys, truths)


def _below(top: Counts) -> Iterator[Counts]:
    return itertools.product(*(range(count + 1) for count in top))


def _probabilities(dual: Dual, gap: sympy.Expr, pairs: Sequence[tuple[Counts, Counts]], digits: int) -> Array:
    """Many starting totals share one table."""
    totals = sorted({sum(start) for start, _ in pairs})
    span = range(totals[0], totals[-1] + 1)

    def formulas(balls: Arithmetic) -> list[Value]:
        rows: dict[int, Array] = {}
        if gap != 0 and not dual.frozen and len(pairs) > len(span):
            balls.require(dual.table_cost(balls, span, gap, span[-1]), "This table", "Compare smaller counts")
            rows = dual.table(balls, span, gap, span[-1])
        return [probability(balls, rows, m, n) for m, n in pairs]

    def probability(balls: Arithmetic, rows: dict[int, Array], m: Counts, n: Counts) -> Value:
        ways = math.prod(map(gmpy2.comb, m, n, strict=True))
        if not (rows and ways and any(m)):
            return dual.probability(balls, m, n, gap)
        return rows[sum(m)][sum(n)] * int(ways) / int(gmpy2.comb(sum(m), sum(n)))

    return Calculator([*dual.inputs_up_to(span[-1]), gap], digits).balls(formulas, bits_for(digits))


def _require(condition: bool, table: ValueTable, row: ValueRow, way_out: str) -> None:
    if not condition:
        raise ExactFilterError(f"{table.source}, line {row.line}: the counts {shown(row.keys)} do not fit; {way_out}")
