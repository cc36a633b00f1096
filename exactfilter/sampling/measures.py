"""The conditional algorithm: given the latent variables, the parts of the unnormalized measure are independent."""

import itertools
from typing import NamedTuple

import numpy as np

from exactfilter.arithmetic.arrays import Doubles
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.estimates import as_double, estimate
from exactfilter.data.samples import Label
from exactfilter.errors import ExactFilterError
from exactfilter.priors.gibbs import Tilt
from exactfilter.priors.prior import Prior
from exactfilter.sampling.latent import clocks, hidden_jumps
from exactfilter.sampling.randomness import log_gamma, log_tilted_stable, pick, require_room
from exactfilter.sampling.values import Seen, new_values


class Measure(NamedTuple):
    """One draw of the signal, in doubles. No listed mass is affected by where the list stops."""

    masses: dict[Label, float]  # of the data's values, of the base's atoms, and of new values in size-biased order
    unassigned: float  # of all further new values


def measures(rng: np.random.Generator, prior: Prior, seen: Seen, new: int, rate: float | None = None) -> list[Measure]:
    """A measure for each row of `seen`, with `new` new values. With a `rate`, it is a gamma measure, not normalized."""
    tilt, new = required_tilt(prior), new if prior.base.diffuse != 0 else 0
    require_room((len(seen.counts) + 2) * (len({*seen.labels, *prior.base.atoms}) + new + 2))
    if not len(seen.counts):
        return []
    seen = seen.including(prior.base.atoms)
    masses = drawn_masses(rng, tilt, seen, new) if rate is None else np.exp(_gamma_logs(rng, tilt, seen, new)) / rate
    names = (*seen.labels, *itertools.islice(new_values(seen.labels), new))
    return [Measure(dict(zip(names, row, strict=False)), row[-1]) for row in map(np.ndarray.tolist, masses)]


def required_tilt(prior: Prior) -> Tilt:
    """Refuse a prior whose jumps cannot be drawn."""
    if (tilt := prior.tilt) is None:
        raise ExactFilterError(
            f"the jumps of {type(prior).__name__} have no exact sampler. Draw observations with sample(), or use a "
            "Dirichlet, stable, Pitman-Yor, inverse Gaussian or generalized gamma prior."
        )
    return tilt


def drawn_masses(rng: np.random.Generator, tilt: Tilt, seen: Seen, new: int) -> Doubles:
    """For each row, the masses of the labels, which include all atoms, of `new` new values, and of the rest."""
    log_masses = _gamma_logs if tilt.prior.sigma == 0 else _stable_logs
    return normalized(log_masses(rng, tilt, seen, new))


def normalized(logs: Doubles) -> Doubles:
    """Rows of log masses, as shares of their totals."""
    masses: Doubles = np.exp(logs - logs.max(axis=1, keepdims=True))
    masses /= masses.sum(axis=1, keepdims=True)
    return masses


def base_masses(prior: Prior, labels: tuple[Label, ...]) -> Doubles:
    """The base's mass on each label, and last on its non-atomic part."""
    masses = [*(prior.base.atoms.get(label, 0) for label in labels), prior.base.diffuse]
    return np.array(list(map(as_double, masses)))


def _gamma_logs(rng: np.random.Generator, tilt: Tilt, seen: Seen, new: int) -> Doubles:
    """Log masses of the labels, of the new values and of the rest. The non-atomic part is a broken stick."""
    shapes = estimate(tilt.theta) * base_masses(tilt.prior, seen.labels)
    logs = log_gamma(rng, shapes + np.pad(seen.counts, [(0, 0), (0, 1)]))
    cuts = rng.exponential(size=(len(logs), new)) / shapes[-1]
    left = logs[:, -1:] - np.pad(cuts, [(0, 0), (1, 0)]).cumsum(axis=1)
    return np.column_stack([logs[:, :-1], left[:, :-1] + np.log(-np.expm1(-cuts)), left[:, -1]])


def _stable_logs(rng: np.random.Generator, tilt: Tilt, seen: Seen, new: int) -> Doubles:
    """The same for sigma > 0. A label has the jumps seen on it and, if it is an atom, its share of those not seen."""
    prior, masses = tilt.prior, base_masses(tilt.prior, seen.labels)
    sigma, first = estimate(prior.sigma), estimate(1 - prior.sigma)
    counts = np.pad(seen.counts, [(0, 0), (0, 1)])
    jumps = np.pad(hidden_jumps(rng, prior, seen, Calculator(prior.inputs(), 15)), [(0, 0), (0, 1)])
    if tilt.beta == 0:  # Pitman-Yor's clock may not exist before the first observation, so make that one
        empty = np.flatnonzero(~counts.any(axis=1))
        cells = pick(rng, masses, len(empty))
        counts[empty, cells] = jumps[empty, cells] = 1
    clock = np.maximum(clocks(rng, tilt, counts.sum(axis=1), jumps.sum(axis=1)), np.finfo(float).tiny)
    logs = log_gamma(rng, counts - jumps + first * jumps)
    for j in np.flatnonzero(masses[:-1]):
        logs[:, j] = np.logaddexp(logs[:, j], log_tilted_stable(rng, sigma, clock * masses[j]))
    if not masses[-1]:
        return logs
    # New values appear at rate 1 on the non-atomic part's clock, and those that appear later are smaller.
    waits = rng.exponential(size=(len(logs), new))
    made = counts[:, -1] > 0
    waits[made, :1] = 0
    times = np.column_stack([clock * masses[-1], waits]).cumsum(axis=1)
    shrinking = (np.log(times[:, :1]) - np.log(times)) / sigma
    found = log_gamma(rng, np.full(waits.shape, first)) + shrinking[:, 1:]
    rest = log_tilted_stable(rng, sigma, times[:, -1]) + shrinking[:, -1]
    return np.column_stack([logs[:, :-1], found, rest if new else np.logaddexp(rest, logs[:, -1])])
