"""The dual's path given the data: filter forwards, then draw each component given the next.

A *stop* is a time of the history. Gaps in which the signal cannot move do not separate stops.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Doubles, Integers, Mask, Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.estimates import estimate
from exactfilter.data.samples import Label
from exactfilter.duals.dual import Dual
from exactfilter.families.dual_table import table_for
from exactfilter.families.labelled import LabelledCounts
from exactfilter.filtering.filter import cost_of, filtered, outline
from exactfilter.filtering.history import History, Lump, Observe, Step, Wait
from exactfilter.filtering.plan import Needs
from exactfilter.mixture import Slot
from exactfilter.priors.initial_law import InitialLaw
from exactfilter.priors.prior import Prior
from exactfilter.resources import magnitude, track
from exactfilter.routes.by_filter import family_of
from exactfilter.sampling.paths import WAY_OUT
from exactfilter.sampling.randomness import pick_given, pick_logs
from exactfilter.sampling.values import accurately, logs_of

type Counts = dict[Label, Integers]  # for each label, its count in each draw; zeros may be left out


class Stop(NamedTuple):
    """The dual at one stop."""

    arriving: Counts  # the survivors of the gap before
    leaving: Counts  # those, and the sample


class _State(NamedTuple):
    """A mixture in doubles."""

    labels: tuple[Label, ...]
    columns: Integers
    logs: Doubles
    table: Doubles | None  # if a gap follows: entry (L, l) is the logarithm of p(L, l) / C(L, l), from the lowest L


def _planned(
    family: LabelledCounts, history: History, needed: Iterable[Label], pairs: Callable[[float], float]
) -> list[History]:
    """The points of a plan that lumps all but the `needed` labels. A state of some size is drawn by so many `pairs`."""
    arithmetic, labels = family.arithmetic, frozenset(needed)
    plan = family.plan(history, Needs(labels, frozenset(filter(family.dies_out, labels)), capped=True))
    points = list(plan.backwards())[::-1]
    states = [outline(family, point).sizes for point in points if not isinstance(point.step, Wait)]
    kept = sum(magnitude(state.size) * (2 + len(state.sides)) for state in states)
    weighed = sum(pairs(magnitude(state.size)) * (2 + len(state.sides)) for state in states)
    filtering, drawing = cost_of(family, plan), arithmetic.prices.of(indices=weighed, stored_indices=kept)
    arithmetic.require(filtering + drawing, "Drawing these paths", WAY_OUT)
    return points


def on_lattice(
    rng: np.random.Generator,
    calculator: Calculator,
    prior: Prior,
    dual: Dual,
    history: History,
    draws: int,
    initial: InitialLaw | None,
) -> list[Stop]:
    """The stops of a dual that thins its counts. At the last, the signal has the law `initial` if there is one."""

    def forwards(arithmetic: Arithmetic) -> tuple[list[Value], tuple[list[tuple[_State, Step]], _State]]:
        family = family_of(arithmetic, prior, dual)
        points = _planned(family, history, initial.labels if initial else (), lambda size: size * min(draws, size))
        log_table = functools.lru_cache(maxsize=1)(functools.partial(_log_table, arithmetic, dual))
        state, stages = filtered(family, points[0]), []
        for point in track(points[1:], "Filtering"):
            after, table = filtered(family, point), None
            if isinstance(point.step, Wait):
                starts = range(int(state.levels.min()), int(state.levels.max()) + 1)
                table = log_table(point.step.gap, starts, int(after.levels.max()))
            if isinstance(point.step, Observe):  # its components follow from the later ones
                state = state.rows(np.arange(0))
            stages.append((_State(state.labels, state.columns, logs_of(state.values), table), point.step))
            state = after
        state = initial.weighed(arithmetic, prior, state) if initial else state
        return [family.total(state)], (stages, _State(state.labels, state.columns, logs_of(state.values), None))

    stages, last = accurately(calculator, forwards)
    path = [dict(zip(last.labels, last.columns[:, pick_logs(rng, last.logs, draws)], strict=True))]
    for state, step in track(stages[::-1], "Drawing the dual"):
        path.append(_before(rng, state, step, path[-1], draws))
    return list(_unlumped(rng, [step for _, step in stages], path[::-1]))


def _log_table(arithmetic: Arithmetic, dual: Dual, gap: sympy.Expr, starts: range, widest: int) -> Doubles:
    if starts[-1] == 0:
        return np.zeros((1, 1))
    table = np.full((len(starts), widest + 1), -np.inf)
    chances = table_for(arithmetic, dual, gap, starts, widest)
    for row, start in zip(table, starts, strict=True):
        row[: start + 1] = logs_of(chances.for_axes(start)[: widest + 1])
    return table


def _before(rng: np.random.Generator, state: _State, step: Step, after: Counts, draws: int) -> Counts:
    """Components of `state`, given those that the step made of them."""
    if isinstance(step, Observe):
        sample = dict(step.sample)
        return {label: after[label] - sample.get(label, 0) for label in state.labels}
    if not after:
        return after
    if isinstance(step, Lump):
        gone = np.array([label in (*step.labels, Slot.LUMPED) for label in state.labels])
        images = np.vstack([state.columns[~gone], state.columns[gone].sum(axis=0)])
        targets = np.column_stack([after[x] for x in (*itertools.compress(state.labels, ~gone), Slot.LUMPED)])
        rows = _among_equal(rng, images.T, state.logs, targets)
    else:
        targets = np.column_stack([after[label] for label in state.labels if label in after] or [np.zeros(draws, int)])
        rows = pick_given(rng, targets, _thinning(state), len(state.logs))
    return dict(zip(state.labels, state.columns[:, rows], strict=True))


def _among_equal(rng: np.random.Generator, images: Integers, logs: Doubles, targets: Integers) -> Integers:
    """For each target, a row of `images` that equals it, by its weight."""

    def logs_given(some: Integers) -> Doubles:
        equal = (some.T[:, :, None] == images.T[:, None]).all(axis=0)
        return np.where(equal, logs, -np.inf)

    return pick_given(rng, targets, logs_given, len(logs))


def _thinning(state: _State) -> Callable[[Integers], Doubles]:
    """For survivors n, the logarithm of weight(m) p(|m|, |n|) prod C(m_j, n_j) / C(|m|, |n|), less a constant."""
    assert state.table is not None
    levels, top = state.columns.sum(axis=0), int(state.columns.max())
    factorials = log_factorials(top)
    by_level = state.table.T[:, levels - levels.min()]
    own = state.logs + factorials[state.columns].sum(axis=0)

    def logs(survivors: Integers) -> Doubles:
        found: Doubles = own + by_level[survivors.sum(axis=1)]
        for counts, kept in zip(state.columns, survivors.T, strict=True):
            found -= factorials[counts - kept[:, None]]
        return found

    return logs


def log_factorials(top: int) -> Doubles:
    """log k! up to `top`. A negative index down to -`top` reads infinity, as at a pole of the gamma function."""
    return np.concatenate([np.fromiter(map(math.lgamma, range(1, top + 2)), float), np.full(top, np.inf)])


def _unlumped(rng: np.random.Generator, steps: Sequence[Step], path: Sequence[Counts]) -> Iterator[Stop]:
    """No later sample tells lumped labels apart, so those that survive a gap are a uniform subset."""
    lumped: Counts = {}
    arriving: Counts = {}

    def labelled(counts: Counts) -> Counts:
        return lumped | {label: count for label, count in counts.items() if label is not Slot.LUMPED}

    for step, before, after in zip(steps, path, path[1:], strict=False):
        if isinstance(step, Lump):
            lumped = lumped | {label: before[label] for label in step.labels}
        elif isinstance(step, Wait):
            yield Stop(arriving, labelled(before))
            lumped = _subset(rng, lumped, after[Slot.LUMPED]) if lumped else {}
            arriving = labelled(after)
    yield Stop(arriving, labelled(path[-1]))


def _subset(rng: np.random.Generator, counts: Counts, size: Integers) -> Counts:
    others, chosen = sum(counts.values()), {}
    for label, count in counts.items():
        others = others - count
        taken = rng.hypergeometric(count, others, size)
        size = size - taken
        if taken.any():
            chosen[label] = taken
    return chosen


def redraws(
    rng: np.random.Generator, calculator: Calculator, prior: Prior, dual: Dual, history: History, draws: int
) -> Mask:
    """For each gap and each draw, whether the signal is redrawn. A component's level tells when that last happened."""

    def forwards(arithmetic: Arithmetic) -> tuple[list[Value], list[tuple[Step | None, Integers, Doubles]]]:
        family, stages = family_of(arithmetic, prior, dual), []
        points = _planned(family, history, (), lambda size: 50 * size)
        for point, step in zip(track(points, "Filtering"), [*(later.step for later in points[1:]), None], strict=True):
            state = filtered(family, point)
            state = family.weights(state if step is None or isinstance(step, Wait) else state.rows(np.arange(0)))
            stages.append((step, state.levels, logs_of(state.values)))
        return [state.values.total()], stages

    *stages, (_, levels, logs) = accurately(calculator, forwards)
    current, found = levels[pick_logs(rng, logs, draws)], []
    for step, levels, logs in stages[::-1]:
        if isinstance(step, Observe):
            current = current - sum(count for _, count in step.sample)
        elif isinstance(step, Wait):
            rings, fresh = estimate(dual.rates_from(1)[0] * step.gap), np.flatnonzero(current == 0)
            # The last option is no redraw, after a run that has had no observation.
            options = np.append(logs + math.log(-math.expm1(-rings)), logs[levels == 0].max(initial=-np.inf) - rings)
            picked, redrawn = pick_logs(rng, options, len(fresh)), np.zeros(draws, bool)
            current[fresh], redrawn[fresh] = np.append(levels, 0)[picked], picked < len(levels)
            found.append(redrawn)
    return np.array(found[::-1], bool).reshape(-1, draws)
