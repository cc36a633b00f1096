"""The signal given the dual's path. It is reversible, so each stop is drawn given the next, from the last to the first.

The ancestors across a gap are the dual's survivors, and others that are drawn from the later signal. Given them and the
dual's counts, the earlier signal is a gamma or Dirichlet posterior. docs/sampling.md has the formulas.
"""

import collections
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Doubles, Integers, Value
from exactfilter.arithmetic.balls import ball
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.estimates import as_double, estimate
from exactfilter.data.samples import Label
from exactfilter.duals.dual import Dual
from exactfilter.duals.kingman import Kingman
from exactfilter.errors import TooLargeError
from exactfilter.families.gamma_cells import GammaProcess
from exactfilter.filtering.filter import filtered
from exactfilter.filtering.history import History, Observe, Wait
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.initial_law import InitialLaw
from exactfilter.priors.prior import Prior
from exactfilter.resources import track
from exactfilter.sampling import ancestry
from exactfilter.sampling.ancestry import Counts, Stop
from exactfilter.sampling.lineages import Lineages
from exactfilter.sampling.measures import base_masses, drawn_masses, normalized, required_tilt
from exactfilter.sampling.paths import WAY_OUT, Request, Snapshot
from exactfilter.sampling.randomness import log_gamma, pick_given, pick_logs, require_room
from exactfilter.sampling.values import Seen, accurately, logs_of

_MOST_ANCESTORS = 1e18


def fleming_viot(
    request: Request, calculator: Calculator, prior: Dirichlet, dual: Kingman, initial: InitialLaw | None = None
) -> list[Snapshot]:
    """The other ancestors are a multinomial sample, whose size makes up the lineages of the whole population.

    With an `initial` law the history runs backwards in time, and ends at that known start.
    """
    rng, history, draws = request.rng, request.history, request.draws
    gaps = [step.gap for step in history.steps if isinstance(step, Wait) and step.gap != 0 and not dual.frozen]
    laws = {gap: Lineages(dual, gap) for gap in dict.fromkeys(gaps)}
    stops = ancestry.on_lattice(rng, calculator, prior, dual, history, draws, initial)

    def scaled(index: int, logs: Doubles) -> Doubles:
        return _at_start(request, initial, stops[-1].leaving) if initial and index == len(gaps) else normalized(logs)

    def others(index: int, masses: Doubles) -> Integers:
        nobody = np.zeros(draws, np.int64)
        sizes, survivors = (sum(x.values(), nobody) for x in (stops[index - 1].leaving, stops[index].arriving))
        return rng.multinomial(laws[gaps[index - 1]].draw(rng, sizes, survivors) - survivors, masses)

    return _walk(request, prior, stops, request.stops(still=dual.frozen), scaled, others)


def _at_start(request: Request, initial: InitialLaw, counts: Counts) -> Doubles:
    """The masses of the labels, and of nothing else, given the dual's counts."""
    frequencies = [estimate(initial.mass([x])) if x in initial.labels else 0.0 for x in request.labels]
    means = np.tile([*frequencies, 0.0], (request.draws, 1))
    if not initial.prior:
        return means
    columns = dict(zip(request.labels, itertools.count()))
    shapes = estimate(initial.prior.theta) * means + _plus(np.zeros(means.shape, np.int64), counts, columns)
    return normalized(log_gamma(request.rng, shapes))


def _walk(
    request: Request,
    shape: Dirichlet,
    stops: Sequence[Stop],
    wanted: Sequence[int],
    scaled: Callable[[int, Doubles], Doubles],
    others: Callable[[int, Doubles], Integers],
) -> list[Snapshot]:
    """The signal at the `wanted` stops. Columns are the labels, the new values that have ancestors, and the rest.

    At a stop, `scaled` turns log gamma variates into masses, and `others` draws the further ancestors from those.
    """
    rng, labels, draws = request.rng, request.labels, request.draws
    columns, theta = dict(zip(labels, itertools.count())), as_double(shape.theta)
    shapes = theta * base_masses(shape, labels)
    ancestors, numbers = np.zeros((draws, len(labels)), np.int64), np.zeros((draws, 0), np.int64)
    found, first, last_number, asked = {}, min(wanted), 0, set(wanted)
    for index in track(range(len(stops) - 1, first - 1, -1), "Drawing the signal"):
        arriving, leaving = stops[index]
        parameters = np.pad(_plus(ancestors, leaving, columns), [(0, 0), (0, 1)]).astype(float)
        parameters[:, : len(labels)] += shapes[:-1]
        parameters[:, -1] = shapes[-1]
        logs = np.full(parameters.shape, -np.inf)
        logs[parameters > 0] = log_gamma(rng, parameters[parameters > 0])
        masses = scaled(index, logs)
        drawn = others(index, masses) if index else np.zeros(masses.shape, np.int64)
        least = request.new_values if index in asked else 0
        shares, descendants = _broken_stick(rng, shapes[-1], drawn[:, -1], least)
        fresh = last_number + 1 + np.arange(descendants.shape[1])
        numbers, last_number = np.hstack([numbers, np.tile(fresh, (draws, 1))]), last_number + len(fresh)
        if index in asked:
            found[index] = Snapshot(np.hstack([masses[:, :-1], masses[:, -1:] * shares]), numbers)
            request.require_room(len(asked) * found[index].masses.shape[1])
        of_new = np.hstack([drawn[:, len(labels) : -1], descendants])
        alive = np.argsort(of_new == 0, axis=1, kind="stable")[:, : np.count_nonzero(of_new, axis=1).max()]
        ancestors = np.hstack([_plus(drawn[:, : len(labels)], arriving, columns), np.take_along_axis(of_new, alive, 1)])
        numbers = np.take_along_axis(numbers, alive, 1)
    return [found[index] for index in wanted]


def _plus(matrix: Integers, counts: Counts, columns: dict[Label, int]) -> Integers:
    total = matrix.copy()
    for label, count in counts.items():
        total[:, columns[label]] += count
    return total


def _broken_stick(rng: np.random.Generator, theta: float, ancestors: Integers, least: int) -> tuple[Doubles, Integers]:
    """The shares of the new values among which `ancestors` fall, and of more up to `least`, and last of the rest.

    Also how many fall on each. The first ancestor that is left picks a value by its size.
    """
    left, shares, counts = np.ones(len(ancestors)), list[Doubles](), list[Integers]()
    while theta and (breaks := (ancestors > 0) | (len(shares) < least)).any():
        require_room(len(ancestors) * (len(shares) + 1) / 4, WAY_OUT)
        cut = np.where(breaks, rng.exponential(size=len(left)) / theta, 0)
        share = -np.expm1(-cut)
        counts.append(np.minimum(ancestors, 1) + rng.binomial(np.maximum(ancestors - 1, 0), share))
        shares.append(left * share)
        left, ancestors = left * np.exp(-cut), ancestors - counts[-1]
    return np.column_stack([*shares, left]), np.array(counts, np.int64).reshape(-1, len(left)).T


def refresh(request: Request, calculator: Calculator, prior: Prior, dual: Dual) -> list[Snapshot]:
    """One measure for each run between two redraws, given all the samples in it."""
    rng, labels, draws, tilt = request.rng, request.labels, request.draws, required_tilt(prior)
    redrawn, stops = np.zeros((0, draws), bool), request.stops(still=dual.frozen)
    if not dual.frozen:
        redrawn = ancestry.redraws(rng, calculator, prior, dual, request.history, draws)
    indices = np.arange(len(redrawn) + 1)[:, None]
    opening = np.where(np.pad(redrawn, [(1, 0), (0, 0)]), indices, 0)  # the stops that follow a redraw
    closing = np.where(np.pad(redrawn, [(0, 1), (0, 0)]), indices, len(redrawn))  # and those before one
    begins = np.maximum.accumulate(opening)[stops]
    ends = np.minimum.accumulate(closing[::-1])[::-1][stops]
    _, firsts, runs = np.unique(begins * draws + np.arange(draws), return_index=True, return_inverse=True)

    columns = dict(zip(labels, itertools.count()))
    samples = np.zeros((len(indices) + 1, len(labels)), np.int64)
    for step, stop in zip(request.history.steps, request.stop_of_each_step(dual.frozen), strict=True):
        if isinstance(step, Observe):
            for label, count in step.sample:
                samples[stop + 1, columns[label]] += count
    so_far, new = samples.cumsum(axis=0), request.new_values if prior.base.diffuse != 0 else 0
    request.require_room(len(stops) * (len(labels) + new + 1))
    counts = so_far[ends.ravel()[firsts] + 1] - so_far[begins.ravel()[firsts]]
    masses = drawn_masses(rng, tilt, Seen(labels, counts), new)
    return [Snapshot(masses[rows], rows[:, None] * new + np.arange(new)) for rows in runs.reshape(begins.shape)]


class _Gap(NamedTuple):
    """A gap of Dawson-Watanabe, in doubles."""

    log_loss: float  # of the chance that the dual loses a count
    pace: float  # further ancestors for each unit of the later mass
    later_rate: float  # of the earlier signal, given its ancestors


def dawson_watanabe(
    request: Request, calculator: Calculator, process: GammaProcess, own: Callable[[Arithmetic, Label], History]
) -> list[Snapshot]:
    """The other ancestors are a Poisson process. `own` gives the history of a label."""
    rng, history = request.rng, request.history

    def is_gap(point: History) -> bool:
        return isinstance(point.step, Wait) and process.moves(point.step.gap)

    def forwards(arithmetic: Arithmetic) -> tuple[list[Value], tuple[list[_Gap], float, list[list[_Weights]]]]:
        family, histories = process.cells(arithmetic), [own(arithmetic, label) for label in history.labels]
        totals = list(map(family.total, family.states_after(histories)))

        def weights(point: History) -> _Weights:
            lowest, coefficients, _ = family.weights(filtered(family, point))
            return _Weights(lowest, logs_of(coefficients))

        def at_stops(last: History) -> list[History]:
            """The last point of each stop."""
            points = list(last.backwards())[::-1]
            return [point for point, later in itertools.pairwise(points) if is_gap(later)] + [last]

        *rates, last_rate = (float(ball(family.rate(point))) for point in at_stops(history))
        waits = [step.gap for step in history.steps if isinstance(step, Wait) and process.moves(step.gap)]
        gaps = list(map(functools.partial(_gap, process), rates, waits, strict=True))
        return totals, (gaps, last_rate, [list(map(weights, at_stops(x))) for x in track(histories, "Filtering")])

    gaps, last_rate, cells = accurately(calculator, forwards)
    stops = [Stop({}, {}) for _ in range(len(gaps) + 1)]
    samples = [collections.Counter[Label]() for _ in stops]
    for step, stop in zip(history.steps, request.stop_of_each_step(process.speed == 0), strict=True):
        if isinstance(step, Observe):
            samples[stop].update(dict(step.sample))
    for label, weights in zip(track(history.labels, "Drawing the dual"), cells, strict=True):
        counts = weights[-1].lowest + pick_logs(rng, weights[-1].logs, request.draws)
        for back in range(1, len(weights) + 1):
            survivors = counts - samples[-back][label]
            if counts.any():
                stops[-back].leaving[label], stops[-back].arriving[label] = counts, survivors
            if back < len(weights):
                counts = _before_thinning(rng, weights[-back - 1], gaps[-back].log_loss, survivors)

    def others(index: int, masses: Doubles) -> Integers:
        means = masses * gaps[index - 1].pace
        if means.max() > _MOST_ANCESTORS:
            raise TooLargeError(f"{means.max():.2g} lines of descent cross a gap; use times that are further apart")
        return rng.poisson(means)

    rates = [*(gap.later_rate for gap in gaps), last_rate]
    wanted = request.stops(still=process.speed == 0)
    return _walk(request, process.shape, stops, wanted, lambda index, logs: np.exp(logs) / rates[index], others)


class _Weights(NamedTuple):
    """The logarithms of one label's weights, from the count `lowest` up."""

    lowest: int
    logs: Doubles


def _gap(process: GammaProcess, rate: float, gap: sympy.Expr) -> _Gap:
    """Unseen, a mass z has Poisson(kappa z) ancestors, each of which leaves a mass of rate beta + kappa."""
    beta, growth = estimate(process.beta), math.expm1(min(estimate(process.speed * process.beta * gap / 2), 500))
    kappa = beta / growth
    return _Gap(-math.log1p(kappa / rate), kappa * ((beta + kappa) / (rate + kappa)), rate + kappa)


def _before_thinning(rng: np.random.Generator, weights: _Weights, log_loss: float, survivors: Integers) -> Integers:
    """Counts m, given how many of them survive, by weight(m) C(m, n) loss^m."""
    counts = weights.lowest + np.arange(len(weights.logs))
    factorials = ancestry.log_factorials(int(counts[-1]))
    own = weights.logs + factorials[counts] + counts * log_loss
    return counts[pick_given(rng, survivors[:, None], lambda kept: own - factorials[counts - kept], len(counts))]
