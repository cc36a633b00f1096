"""The latent variables that make a Gibbs posterior simple: the number of jumps behind each value, and U.

U enters through the *clock* theta (U + tau)^sigma. Given it, the jumps not yet seen form a generalized gamma measure
whose exponent, in suitable units, is `clock * ((1 + u)^sigma - 1)`.
"""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from exactfilter.arithmetic.arrays import Doubles, Integers
from exactfilter.arithmetic.calculator import Calculator, Formulas
from exactfilter.arithmetic.estimates import estimate
from exactfilter.priors.gibbs import GibbsPrior, Tilt
from exactfilter.resources import Cost
from exactfilter.sampling.randomness import pick, pick_logs
from exactfilter.sampling.values import Seen, logs_of


def equal_rows(rows: Integers) -> Iterator[tuple[list[int], Integers]]:
    """Each distinct row, with the indices at which it stands."""
    order = np.lexsort(rows.T)
    starts = np.flatnonzero(np.diff(rows[order], axis=0).any(axis=1)) + 1
    return ((rows[indices[0]].tolist(), indices) for indices in np.split(order, starts) if len(indices))


def hidden_jumps(rng: np.random.Generator, prior: GibbsPrior, seen: Seen, calculator: Calculator) -> Integers:
    """For each count, how many jumps it came from. Several can fall on one atom; under Dirichlet that is immaterial."""
    jumps = np.minimum(seen.counts, 1).astype(np.int64)
    columns = [j for j, label in enumerate(seen.labels) if label in prior.base.atoms]
    if prior.sigma == 0 or seen.counts[:, columns].max(initial=0) < 2:
        return jumps
    patterns = list(equal_rows(np.column_stack([seen.counts.sum(axis=1), jumps.sum(axis=1), seen.counts[:, columns]])))
    masses, largest = [prior.base.atoms[seen.labels[j]] for j in columns], seen.counts[:, columns].max(axis=0)
    stirling = float(np.square(largest, dtype=float).sum())
    Cost(2e-6 * stirling + 1e-3 * len(patterns), 60 * stirling).require(
        "Drawing the jumps behind these atoms", "Use smaller samples or a non-atomic base"
    )

    def logs(formulas: Formulas) -> Doubles:
        return logs_of(calculator.balls(formulas, 53))

    @functools.cache
    def ways(atom: int, count: int) -> Doubles:
        return logs(lambda arithmetic: prior.jumps(arithmetic, masses[atom], count)) if count else np.zeros(1)

    @functools.cache
    def weights(size: int, fewest: int, length: int) -> Doubles:
        return logs(lambda a: prior.gibbs_weights(a, size, range(fewest, fewest + length))) if size else np.zeros(1)

    for (size, fewest, *counts), rows in patterns:
        factors = list(itertools.starmap(ways, enumerate(counts)))
        *partial, all_atoms = itertools.accumulate(factors, _log_convolve, initial=np.zeros(1))
        extra = pick_logs(rng, all_atoms + weights(size, fewest, len(all_atoms)), len(rows))  # beyond one jump a value
        for column, own, others in zip(columns[::-1], factors[::-1], partial[::-1], strict=True):
            for (total,), some in equal_rows(extra[:, None].copy()):
                options = np.arange(max(0, total - len(others) + 1), min(total + 1, len(own)))
                taken = options[pick_logs(rng, own[options] + others[total - options], len(some))]
                jumps[rows[some], column] += taken
                extra[some] -= taken
    return jumps


def _log_convolve(left: Doubles, right: Doubles) -> Doubles:
    product = np.full(len(left) + len(right) - 1, -np.inf)
    for shift, term in enumerate(left):
        window = product[shift : shift + len(right)]
        np.logaddexp(window, term + right, out=window)
    return product


def clocks(rng: np.random.Generator, tilt: Tilt, sizes: Integers, groups: Integers) -> Doubles:
    """The clock given samples of these sizes and numbers of jumps, for sigma > 0. Pitman-Yor needs a jump."""
    if tilt.beta == 0:
        return rng.gamma(estimate(tilt.theta / tilt.prior.sigma + 1) + (groups - 1), size=groups.shape)
    sigma, beta = estimate(tilt.prior.sigma), estimate(tilt.beta)
    drawn = np.full(len(sizes), beta)
    for (size, count), rows in equal_rows(np.column_stack([sizes, groups])):
        if size:
            log_u = _log_concave(rng, functools.partial(_log_density, sigma, beta, size, count), len(rows))
            drawn[rows] *= np.exp(sigma * np.logaddexp(0, log_u))
    return drawn


def _log_density(sigma: float, beta: float, size: int, groups: int, x: Doubles) -> Doubles:
    """Of x = log(U / tau), up to a constant."""
    grown = sigma * np.logaddexp(0, x)
    height: Doubles = groups * grown - size * np.logaddexp(0, -x) - beta * np.expm1(np.minimum(grown, 500))
    return height


def _log_concave(rng: np.random.Generator, height: Callable[[Doubles], Doubles], draws: int) -> Doubles:
    """Rejection from an envelope that is flat near the mode, and follows a chord on either side."""
    distances = 2.0 ** np.arange(-40, 220, 0.5)
    grid = np.concatenate([-distances[::-1], distances])
    for _ in range(8):  # zoom in on the mode
        best = int(height(grid).argmax())
        grid = np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 65)
    mode, peak = grid[32], height(grid[32])
    widths = np.array([side * distances[(height(mode + side * distances) < peak - 1).argmax()] for side in (-1, 1)])
    falls = peak - height(mode + widths)
    areas = np.array([*abs(widths), *abs(widths) * np.exp(-falls) / falls])  # two flat parts, and two tails
    drawn, pending = np.empty(draws), np.arange(draws)
    while count := len(pending):
        tail, side = np.divmod(pick(rng, areas, count), 2)
        distance = np.where(tail, 1 + rng.exponential(size=count) / falls[side], rng.random(count))
        drawn[pending] = mode + distance * widths[side]
        envelope = peak - tail * distance * falls[side]
        pending = pending[height(drawn[pending]) < envelope - rng.exponential(size=count)]
    return drawn
