"""Dropping negligible components of a Dirichlet mixture, with a certificate.

Later data can amplify a dropped component, so its weight is no bound. Let the pattern P mark the non-atomic slots of n
that are occupied, and put d = n - P. Then H(.|n) <= c H(.|P) as measures, because on the simplex

    x^d <= prod (d_j / |d|)^(d_j) <= sqrt(2) prod (1/2)_(d_j) / (1/2)_|d|

So the interval from 0 to c times the dropped weight is added to the pattern. Every later step is linear and positive,
so likelihoods, moments and quantiles stay enclosed. Single weights do not, and are never read from such a mixture.
"""

import bisect
import dataclasses
import functools
import math

import numpy as np
import sympy
from flint import arb

from exactfilter.arithmetic.arrays import ABSENT, Array, Integers, Links, Mask, Value
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.estimates import estimate, log_rising
from exactfilter.arithmetic.numbers import sign
from exactfilter.data.samples import Label
from exactfilter.duals.dual import Tail
from exactfilter.mixture import Mixture, Slot
from exactfilter.priors.dirichlet import Dirichlet

SPARE_BITS = 8  # of the working precision, which dropped components may use up
_CROWD_BITS = 7  # many components are dropped at once, but few of them are near the cut


def cut_bits(arithmetic: Arithmetic) -> int:
    """In balls, a step may leave out this many bits below the total weight."""
    return arithmetic.balls.precision - SPARE_BITS if arithmetic.balls else 0


@dataclasses.dataclass(frozen=True)
class Certificate:
    """For mixtures with these columns, of which so many are values that are `alive` in every component."""

    theta: sympy.Expr
    small_shapes: tuple[sympy.Expr, ...]  # the atoms' parameters that are below 1/2
    is_slot: tuple[bool, ...]  # which columns are non-atomic
    is_value: tuple[bool, ...]  # the same without the lumped one
    alive: int

    @classmethod
    @functools.lru_cache(maxsize=1024)
    def of(cls, prior: Dirichlet, labels: tuple[Label, ...], alive: int) -> Certificate:
        """For mixtures of these `labels` under `prior`."""
        masses = list(map(prior.base.mass, labels))
        shapes = (prior.theta * mass for mass in masses if mass is not None)
        is_slot = tuple(mass is None for mass in masses)
        is_value = tuple(slot and label is not Slot.LUMPED for slot, label in zip(is_slot, labels, strict=True))
        return cls(prior.theta, tuple(shape for shape in shapes if sign(1 - 2 * shape) == 1), is_slot, is_value, alive)

    @property
    def slots(self) -> int:
        """The number of non-atomic columns."""
        return sum(self.is_slot)

    @property
    def values(self) -> int:
        """The same without the lumped one."""
        return sum(self.is_value)

    def factors(self, arithmetic: Arithmetic, top: int) -> Array:
        """Entry d is a c that serves the whole level `alive` + d, as far as the level `top`."""
        longest = 1 << top.bit_length()  # so that few tables are built
        return _factors(arithmetic, self.theta, self.slots, self.small_shapes, longest)[: top + 1 - self.alive]

    def log_factor(self, level: int) -> float:
        """An estimate of the logarithm of one of them."""
        free = level - self.alive
        halves = log_rising(0.5, free)
        atoms = sum(halves - log_rising(estimate(shape), free) for shape in self.small_shapes)
        return 0.4 + log_rising(estimate(self.theta) + self.slots, free) - halves + atoms

    @functools.lru_cache(maxsize=1 << 14)  # noqa: B019 - instances are small values
    def cap(self, tail: Tail, top: int, gap: float, bits: int) -> int:
        """The lowest cap whose overflow should be below 2^-bits of the weight that keeps all the values.

        A poor choice costs time, never a digit: the ball is then too wide, and more precision raises the cap.
        """
        needed = self.values
        negligible = min(0.0, tail.log_bound(top, gap, min(needed, top))) - needed - bits * math.log(2)
        levels = range(self.slots + 1, top + 1)  # every pattern has to stay
        first = bisect.bisect(
            levels, False, key=lambda n: tail.log_bound(top, gap, n) + self.log_factor(n) < negligible
        )
        return min(top, self.slots + first)

    @remembered
    def overflow(self, arithmetic: Arithmetic, tail: Tail, top: int, gap: sympy.Expr, cap: int) -> Value:
        """For a weight of 1 on the levels up to `top`, a bound on c times the weight that stays above the cap."""
        if top <= cap:
            return arithmetic.zero
        factors = self.factors(arithmetic, top)[cap + 1 - self.alive :]
        return (factors * tail.bounds(arithmetic, top, gap, cap + 1)).total()

    def trimmed(self, arithmetic: Arithmetic, before: Mixture, after: Mixture, overflow: Value) -> Mixture:
        """`after`, which was predicted from `before` up to a cap, without its negligible components and widened.

        Later data may require any value, however unlikely it has become. So a component is measured only against those
        that have the same values, and the overflow to them comes only from components that had those values.
        """
        # A group is a sheet, and a choice among the values that only some components have.
        optional = (after.columns.min(axis=1) == 0) & (after.columns.max(axis=1) > 0) & np.array(self.is_value, bool)
        groups = _groups(after, optional)
        group_count = before.sheet_count << int(optional.sum())
        factors = self.factors(arithmetic, int(after.levels.max()))
        free = after.levels - self.alive

        # The choice, in doubles.
        logs = after.values.log2()
        heaviest = np.full(group_count, -np.inf)
        np.maximum.at(heaviest, groups, logs)
        crowd = max(0.0, math.log2(len(after) / group_count) - _CROWD_BITS)
        is_negligible = logs + factors.log2()[free] < heaviest[groups] - cut_bits(arithmetic) - crowd
        is_pattern = np.all(after.columns <= np.array(self.is_slot)[:, None], axis=0)
        dropped = is_negligible & ~is_pattern

        # The bound, in balls.
        sources = arithmetic.sums_by(_groups(before, optional), before.values, group_count)
        for bit in 1 << np.arange(optional.sum()):  # each group gains those with more values
            own = np.arange(group_count)
            sources = sources.gathered(Links(np.array([own, np.where(own & bit, ABSENT, own | bit)])))
        lost = arithmetic.sums_by(groups[dropped], after.values[dropped] * factors[free[dropped]], group_count)
        widths = ((lost + sources * overflow) * widening())[groups[is_pattern]]
        kept = after.rows(~dropped)
        return kept.with_values(kept.values.plus_at(np.flatnonzero(is_pattern[~dropped]), widths))


@remembered
def _factors(
    arithmetic: Arithmetic, theta: sympy.Expr, slots: int, shapes: tuple[sympy.Expr, ...], longest: int
) -> Array:
    """sqrt(2) (theta + slots)_d / (1/2)_d, times (1/2)_d / (alpha)_d for each small shape alpha."""
    halves = arithmetic.rising(sympy.S.Half, longest)
    factors = arithmetic.rising(theta + slots, longest) / halves * arithmetic.number(sympy.sqrt(2))
    for shape in shapes:
        factors *= halves / arithmetic.rising(shape, longest)
    return factors


def _groups(mixture: Mixture, columns: Mask) -> Integers:
    """For each component, a number made of its sheet and of one bit for each of `columns` that it occupies."""
    groups = mixture.sheet_numbers.astype(np.intp)
    for column in mixture.columns[columns]:
        groups = 2 * groups + (column > 0)
    return groups


def widening() -> Value:
    """Times a bound, this is a ball that holds everything from zero to the bound."""
    return arb(0, 1)
