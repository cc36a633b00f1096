"""The first step from a known start: the mixture over the lineages that have come down from infinity.

    law of X_t = sum over d of q_d(t) sum over |l| = d of Multinomial(l; x) H(.|l)

The sum covers a band of d. As in `certificate`, each H(.|l) outside it is at most a constant times the H of a pattern,
so the patterns are widened by a bound on all that is left out.
"""

import dataclasses
import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

import numpy as np
import sympy
from flint import arb

from exactfilter.arithmetic.arrays import Array, Integers, Links
from exactfilter.arithmetic.balls import Balls, ball
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.estimates import estimate
from exactfilter.arithmetic.precision import at_precision, up_to
from exactfilter.data.samples import Label
from exactfilter.duals.dual import Dual
from exactfilter.duals.kingman import Kingman
from exactfilter.duals.tail import INFINITY
from exactfilter.families.bounds import Bounds, Side
from exactfilter.families.certificate import Certificate, cut_bits
from exactfilter.filtering.history import Descend
from exactfilter.lattices.box import Box, column_product
from exactfilter.mixture import Mixture, Slot
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.resources import Cost, magnitude, track

_FEW_LINEAGES = 20  # a band that starts lower may as well start at 0
_MOST_LINEAGES = 10**7  # far past the limits, so that the search for a cap ends


@dataclasses.dataclass(frozen=True)
class Descent:
    """One `Descend` step with a gap that is not zero, in an arithmetic of balls."""

    arithmetic: Arithmetic
    prior: Dirichlet
    dual: Kingman
    step: Descend

    @classmethod
    def of(cls, arithmetic: Arithmetic, prior: object, dual: Dual, step: Descend) -> Descent:
        """Only Fleming-Viot makes such steps."""
        return cls(arithmetic, cast(Dirichlet, prior), cast(Kingman, dual), step)

    @functools.cached_property
    def _cells(self) -> dict[Label, Sequence[Label]]:
        """The labels of the start that each column counts."""
        labels, kept = self.step.initial.labels, self.step.labels
        lumped = [label for label in labels if kept is not None and label not in kept]
        cells: dict[Label, Sequence[Label]] = {label: [label] for label in labels if label not in lumped}
        return cells | ({Slot.LUMPED: lumped} if lumped else {})

    def _cap(self, labels: Iterable[Label]) -> int:
        """A poor choice costs time, never a digit. The bits for the values that must survive are added."""
        certificate = Certificate.of(self.prior, tuple(labels), alive=0)
        gap = estimate(self.step.gap)
        log_tail = functools.partial(self.dual.tail.log_bound, INFINITY, gap)
        negligible = min(0.0, log_tail(certificate.slots)) - cut_bits(self.arithmetic) * math.log(2)

        def log_bound(level: int) -> float:
            spare = (1 + len(certificate.is_slot)) / 2 * math.log(level)  # `lineages_above` has a looser constant
            return log_tail(level) + max(0.0, certificate.log_factor(level)) + spare

        cap = certificate.slots + 2
        while cap < _MOST_LINEAGES and log_bound(cap + 1) > negligible:
            cap += 1 + cap // 50
        return cap

    @functools.cached_property
    def _floor(self) -> int:
        """The start of the band. After a short gap, fewer lineages are unlikely and their series cancel most."""
        floor = self.dual.tail.likely(INFINITY, estimate(self.step.gap), cut_bits(self.arithmetic)).start
        return floor if _FEW_LINEAGES < floor < self._cap(()) else 0

    def _band(self, cap: int) -> Band:
        return _band(self.arithmetic, self.dual, self.step.gap, range(self._floor, cap + 1))

    def _weights(self, cells: Sequence[Sequence[Label]], columns: Integers, cap: int) -> Array:
        """For each row l, q_|l| Multinomial(l), times the probability of what was seen at the start."""
        arithmetic, step = self.arithmetic, self.step
        factorials = arithmetic.factorials(cap)
        tables = [self._band(cap).row * factorials, *[1 / factorials] * len(cells)]
        ways = column_product(arithmetic, tables, [columns.sum(axis=0), *columns], columns.shape[1])
        return ways * step.initial.moments(arithmetic, step.seen, cells, columns)

    def _left_out(self, labels: Iterable[Label], cap: int) -> arb:
        """A ball from zero to c times the weight outside the band."""
        masses = list(map(self.prior.base.mass, labels))
        shapes = [self.prior.theta * mass for mass in masses if mass is not None]
        seen = self.step.initial.moments(self.arithmetic, self.step.seen, [], np.zeros((0, 1), np.int32))[0]
        balls = cast(Balls, self.arithmetic.balls)
        slots = masses.count(None)
        above = lineages_above(balls, self.dual, self.step.gap, cap, shapes, slots)
        below = self._band(cap).below * posterior_factor(balls, self.dual.theta, self._floor, shapes, slots)
        return ball(seen) * (above + below)

    def on_lattice(self) -> Mixture:
        """The patterns and the components in the band that have all the survivors."""
        labels = tuple(self._cells)
        cap = self._cap(labels)
        floors = np.array([label in self.step.survivors for label in labels], np.int32)[:, None]
        columns = Box((cap,) * len(labels), cap - int(floors.sum())).columns + floors
        slots = np.array([self.prior.base.mass(label) is None for label in labels])[:, None]
        columns = columns[:, np.all(columns <= slots, axis=0) | (columns.sum(axis=0) >= self._floor)]
        patterns = np.flatnonzero(np.all(columns <= slots, axis=0))
        widths = self.arithmetic.full(len(patterns), self._left_out(labels, cap))
        weights = self._weights(list(self._cells.values()), columns, cap)
        return Mixture(labels, columns, weights.plus_at(patterns, widths))

    def price_on_lattice(self) -> tuple[Bounds, Cost]:
        """The sizes after `on_lattice`, and its cost."""
        cap = self._cap(self._cells)
        sides = {label: Side(int(label in self.step.survivors), cap) for label in self._cells}
        after = Bounds().filled(sides, cap)
        return after, self._cost(cap, magnitude(after.size), magnitude(after.size), len(sides))

    def on_one_level(self, cells: tuple[Label, ...]) -> Mixture:
        """The same law's coefficients on the level of the cap, for a prior whose atoms are `cells`."""
        arithmetic, cap = self.arithmetic, self._cap(cells)
        box = Box((cap,) * (len(cells) - 1), cap)  # a point's last count follows from the level
        below = np.vstack([np.arange(len(box), dtype=np.int32), box.below])
        coefficients = arithmetic.array([self._left_out(cells, cap)])
        for level in track(range(cap + 1), "Starting"):
            size = box.size(level)
            coefficients = coefficients.gathered(Links(below[:, :size])) if level else coefficients
            if level < self._floor:
                continue
            columns = np.vstack([box.columns[:, :size], level - box.levels[:size]]).astype(np.int32)
            own = Mixture(cells, columns, self._weights([[cell] for cell in cells], columns, cap))
            coefficients += own.values / self.prior.probabilities(arithmetic, own)
        return own.with_values(coefficients)

    def price_on_one_level(self, cells: tuple[Label, ...]) -> tuple[Bounds, Cost]:
        """The sizes after `on_one_level`, and its cost."""
        cap, count = self._cap(cells), len(cells)
        after = Bounds(dict.fromkeys(cells, Side(0, cap)), cap, math.comb(cap + count - 1, count - 1))
        points = magnitude(math.comb(cap + count, count))
        levels = self.arithmetic.prices.of(calls=50 * cap)
        return after, self._cost(cap, 1.5 * points, magnitude(after.size), count) + levels

    def _cost(self, cap: int, points: float, held: float, cells: int) -> Cost:
        passes = self.arithmetic.prices.of(
            entries=points * (3 + 2 * cells),
            indices=points * 20 * cells,
            stored=5 * held,
            stored_indices=12 * cells * held,
        )
        return passes + self.dual.row_cost(self.arithmetic, INFINITY, self.step.gap, range(self._floor, cap + 1))


class Band(NamedTuple):
    """q_d with zeros before the band, and a ball from zero to the probability of those."""

    row: Array
    below: arb


@remembered
def _band(arithmetic: Arithmetic, dual: Kingman, gap: sympy.Expr, levels: range) -> Band:
    """What the band leaves of 1 is multiplied by c, so it is found with twice the precision."""
    if not levels.start:
        return Band(dual.row(arithmetic, INFINITY, gap, levels), arb(0))
    precision = 2 * cast(Balls, arithmetic.balls).precision
    row = at_precision(precision, lambda: dual.row(Balls(precision), INFINITY, gap, levels))
    below = at_precision(precision, lambda: up_to(1 - ball(row.total())))
    zeros = arithmetic.full(levels.start, arithmetic.zero)
    rounded = arithmetic.array(row * 1)  # to the working precision
    return Band(arithmetic.concatenate([zeros, rounded]), below)


def posterior_factor(balls: Balls, theta: sympy.Expr, draws: int, shapes: Iterable[sympy.Expr], slots: int = 0) -> arb:
    """A posterior after up to n `draws` is at most c_n times that of its pattern.

    For atoms of these `shapes` and so many non-atomic `slots`,
    c_n = (theta + slots + 1)_n / n! * prod max(1, n! / (alpha_j)_n).
    """
    factorial = arb.fac_ui(draws)
    atoms = ((factorial / balls.number(alpha).rising(draws)).max(balls.one) for alpha in shapes)
    return math.prod(atoms, start=(balls.number(theta) + slots + 1).rising(draws) / factorial)


def lineages_above(
    balls: Balls, dual: Kingman, gap: sympy.Expr, cap: int, shapes: Sequence[sympy.Expr], slots: int = 0
) -> arb:
    """A geometric bound on the sum of q_n c_n over n > `cap`. Each factor of its ratio falls with n."""
    first = cap + 1
    theta = balls.number(dual.theta)
    term = ball(dual.tail.first_term(balls, INFINITY, gap, first))
    term *= posterior_factor(balls, dual.theta, first, shapes, slots)
    ratio = (-balls.number(dual.speed * gap) * (first + theta / 2)).exp()
    ratio *= 2 * (theta + 2 * first + 2) * (theta + slots + first + 1) / (first + 1) ** 2
    for alpha in map(balls.number, shapes):
        ratio *= ((first + 1) / (alpha + first)).max(balls.one)
    return up_to(term / (1 - ratio) if ratio < 1 else term / balls.zero)  # or else no bound at all
