"""Priors of Gibbs type, whose EPPF is V(n, k) times the product of (1 - sigma)_(m_j - 1)."""

import functools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Array, Integers, Value
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.counts import rising
from exactfilter.arithmetic.numbers import sign
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.ranges import Kind, Ranges, each
from exactfilter.arithmetic.sensitivity import Sensitivity
from exactfilter.data.samples import Label
from exactfilter.errors import ExactFilterError, NotExplicitError, shown
from exactfilter.lattices.box import column_product
from exactfilter.mixture import Mixture, Slot
from exactfilter.priors.base_measure import BaseLike, BaseMeasure
from exactfilter.priors.marginals import BetaFamily, BetaMixture, Marginal
from exactfilter.priors.prior import Blocks, Prior, blocks_by_size, require_addition_rule, unrounded
from exactfilter.resources import Cost
lazy from exactfilter.priors.dirichlet import Dirichlet

LUMPS = (Slot.LUMPED, Slot.LUMPED_FIRSTS)
_FEW_VALUES = 30  # with more, values of equal count are taken together


class Tilt(NamedTuple):
    """How the law of a stable measure's total mass T is tilted to give `prior`: by T^-theta, or else exponentially."""

    prior: GibbsPrior
    theta: sympy.Expr  # of a Pitman-Yor prior
    beta: sympy.Expr  # of a generalized gamma prior; zero for Pitman-Yor


def tabulated(counts: Integers) -> tuple[Integers, Integers]:
    """The counts at which to tabulate a factor, and where each of `counts` stands among them."""
    largest = int(counts.max(initial=0))
    if largest <= counts.size:
        return np.arange(largest + 1), counts
    distinct, places = np.unique(counts, return_inverse=True)
    return distinct, places.reshape(counts.shape)


class GibbsPrior(Prior):
    """A subclass needs only `sigma` < 1 and `weight`."""

    sigma: sympy.Expr

    @property
    def gibbs(self) -> GibbsPrior:
        """Itself."""
        return self

    def weight(self, size: int, groups: int) -> Parameter:
        """V(size, groups), for 1 <= groups <= size, as an exact number or a SymPy expression in the parameters."""
        if type(self).gibbs_weights is GibbsPrior.gibbs_weights:
            raise ExactFilterError(f"{type(self).__name__} must define weight(self, size, groups), its V(n, k)")
        one = range(groups, groups + 1)
        return Calculator(self.inputs(), None, self.valid_ranges()).value(
            lambda arithmetic: self.gibbs_weights(arithmetic, size, one)[0]
        )

    def partition_probability(self, blocks: Blocks) -> sympy.Expr:
        """The EPPF from `weight`."""
        repeats = (1 - self.sigma + j for size in blocks for j in range(size - 1))
        return sympy.Mul(unrounded(self.weight(sum(blocks), len(blocks))), *repeats)

    def weight_formula(self, size: sympy.Expr, groups: int) -> sympy.Expr:
        """V(size, groups) for a size that is a symbol. A prior that has such a formula replaces this refusal."""
        raise NotExplicitError(
            f"{type(self).__name__} has no formula for all group sizes; give whole numbers, or define weight_formula"
        )

    def partition_formula(self, sizes: Sequence[sympy.Expr]) -> sympy.Expr:
        """The EPPF from `weight_formula`."""
        repeats = (rising(1 - self.sigma, sympy.sympify(size) - 1) for size in sizes)
        return sympy.Mul(self.weight_formula(sympy.Add(*sizes), len(sizes)), *repeats)

    def predictive_formulas(self, sizes: Sequence[sympy.Expr]) -> list[sympy.Expr]:
        """A group is joined in proportion to its size less sigma."""
        joining, opening = self._urn_formulas(sympy.Add(*sizes), len(sizes))
        return [*((size - self.sigma) * joining for size in sizes), opening]

    def _urn_formulas(self, size: sympy.Expr, groups: int) -> tuple[sympy.Expr, sympy.Expr]:
        before = self.weight_formula(size, groups)
        return self.weight_formula(size + 1, groups) / before, self.weight_formula(size + 1, groups + 1) / before

    def gibbs_weights(self, arithmetic: Arithmetic, size: int, groups: range) -> Array:
        """V(size, k) for k in `groups`."""
        return arithmetic.array(self._weight(arithmetic, size, k) for k in groups)

    @remembered
    def _weight(self, arithmetic: Arithmetic, size: int, groups: int) -> Value:
        require_addition_rule(self)
        return arithmetic.number(unrounded(self.weight(size, groups)))

    def probabilities(self, arithmetic: Arithmetic, mixture: Mixture) -> Array:
        """A sum over the jumps on the atoms, times a factor for each value of the non-atomic base."""
        masses, values, rows = self._summarized(mixture)
        for_single_values = arithmetic.balls or arithmetic
        known = self._known_sums(for_single_values, masses)
        for row in rows:
            if row not in known:
                _, terms = self._by_jumps(for_single_values, masses, *row)
                known[row] = for_single_values.as_factor(terms.total())
        return arithmetic.array(map(known.__getitem__, rows)) * self._value_product(arithmetic, mixture, values)

    def laws_of_jumps(self, arithmetic: Arithmetic, mixture: Mixture) -> Iterator[tuple[int, Iterable[Value]]]:
        """For each row, the fewest jumps that its observations can have come from, and the chances from there up."""
        masses, _, rows = self._summarized(mixture)
        for size, distinct, *counts in rows:
            if any(counts):
                fewest, terms = self._by_jumps(arithmetic, masses, size, distinct, *counts)
                yield fewest, arithmetic.normalized(terms)
            else:
                yield distinct, [arithmetic.one]

    def _summarized(self, mixture: Mixture) -> tuple[tuple[sympy.Expr, ...], list[Label], list[tuple[int, ...]]]:
        """The atoms' masses; the other values; and each row's size, number of such values, and counts of the atoms."""
        atoms, others = self._atoms_and_values(mixture)
        values = [label for label in others if label not in LUMPS]
        distinct = (mixture.columns_of(values) > 0).sum(axis=0) + mixture.columns_of([Slot.LUMPED_FIRSTS]).sum(axis=0)
        rows = list(zip(mixture.levels.tolist(), distinct.tolist(), *mixture.columns_of(atoms).tolist(), strict=True))
        return tuple(map(self.base.mass, atoms)), values, rows

    @remembered
    def _known_sums(self, arithmetic: Arithmetic, masses: tuple[sympy.Expr, ...]) -> dict[tuple[int, ...], Value]:
        return {}

    def _by_jumps(
        self, arithmetic: Arithmetic, masses: tuple[sympy.Expr, ...], size: int, distinct: int, *counts: int
    ) -> tuple[int, Array]:
        """The fewest jumps, and a term of M(m) for each number from there. Any number may have fallen on one atom."""
        if not size:
            return 0, arithmetic.array([arithmetic.one])
        by_atom = [self.jumps(arithmetic, mass, count) for mass, count in zip(masses, counts, strict=True) if count]
        ways = functools.reduce(arithmetic.convolve, by_atom or [arithmetic.array([arithmetic.one])])
        fewest = distinct + len(by_atom)
        weights = self.gibbs_weights(arithmetic, size, range(fewest, fewest + len(ways)))
        return fewest, ways * weights

    def jumps(self, arithmetic: Arithmetic, mass: sympy.Expr, count: int) -> Array:
        """S(count, k) mass^k for k from 1 to `count`: the ways in which k jumps give an atom's observations."""
        rows = self._stirling_rows(arithmetic, mass)
        while len(rows) < count:
            rows.append(self._next_stirling_row(arithmetic, rows[-1], rows[0][0]))
        return rows[count - 1]

    @remembered
    def _stirling_rows(self, arithmetic: Arithmetic, mass: sympy.Expr) -> list[Array]:
        return [arithmetic.array([arithmetic.number(mass)])]

    def _next_stirling_row(self, arithmetic: Arithmetic, row: Array, mass: Value) -> Array:
        """S(n + 1, k) = (n - k sigma) S(n, k) + S(n, k - 1), with `mass` for each group."""
        size, sigma = len(row), arithmetic.number(self.sigma)
        joined = row * (size - arithmetic.integers(np.arange(1, size + 1)) * sigma)
        opened = row * mass
        return arithmetic.concatenate([joined[:1], joined[1:] + opened[:-1], opened[-1:]])

    def _value_product(self, arithmetic: Arithmetic, mixture: Mixture, labels: Sequence[Label]) -> Array:
        """For each row, the product of the factors of these values of the non-atomic base."""
        columns, diffuse = mixture.columns_of(labels), arithmetic.number(self.base.diffuse)
        if len(columns) <= _FEW_VALUES:
            counts, places = tabulated(columns)
            table = self._value_factors(arithmetic, counts, diffuse)
            return column_product(arithmetic, [table] * len(places), list(places), len(mixture))
        product = arithmetic.full(len(mixture), arithmetic.one)
        for size, blocks in blocks_by_size(columns):
            [factor] = self._value_factors(arithmetic, np.array([size]), diffuse)
            product *= arithmetic.powers(factor, int(blocks.max()))[blocks]
        return product

    def _value_factors(self, arithmetic: Arithmetic, counts: Integers, first: Value) -> Array:
        """`first` times (1 - sigma)_(count - 1) for each count, and one for a count of zero."""
        repeats = arithmetic.risings(1 - self.sigma, np.maximum(counts - 1, 0))
        return repeats * arithmetic.array([arithmetic.one, first])[np.minimum(counts, 1)]

    @property
    def lumps(self) -> bool:
        """Without atoms, only the number of the values that no longer matter is needed, and of their observations."""
        return not self.base.atoms

    def lumped(self, arithmetic: Arithmetic, mixture: Mixture, labels: Collection[Label]) -> Mixture:
        """The factors of `labels` go into the coefficients, and their counts into two slots."""
        gone = [label for label in labels if self.base.mass(label) is None and label not in LUMPS]
        if not gone or not self.lumps:
            return mixture
        columns = mixture.columns_of(gone)
        firsts = (columns > 0).sum(axis=0)
        scaled = mixture.with_values(mixture.values * self._value_product(arithmetic, mixture, gone))
        slots: dict[Label, Integers] = {Slot.LUMPED: columns.sum(axis=0) - firsts, Slot.LUMPED_FIRSTS: firsts}
        return scaled.without(set(gone)).added(slots).collected()

    def cost(self, arithmetic: Arithmetic, size: int) -> Cost:
        """Each atom needs a triangle of Stirling numbers."""
        stored = len(self.base.atoms) * size**2 / 2
        return super().cost(arithmetic, size) + arithmetic.cost(5 * stored, stored / max(1, len(self.base.atoms)))

    def evaluation_cost(self, arithmetic: Arithmetic, rows: float, size: int) -> Cost:
        """That of the sums over jumps."""
        if self.lumps:
            return Cost()
        if not arithmetic.balls:
            return arithmetic.cost(rows * size**2, size)
        convolutions = size**1.5 * arithmetic.balls.precision / 50 if len(self.base.atoms) > 1 else 0
        return arithmetic.cost(rows * (1000 + 5 * size + convolutions), size)

    def atoms_cost(self, arithmetic: Arithmetic, counts: Sequence[int]) -> Cost:
        """Nothing, since `cost` has the Stirling numbers."""
        return Cost()

    def _distinct_values(self, arithmetic: Arithmetic, size: int) -> Array:
        cost = self.cost(arithmetic, size) + arithmetic.cost(3 * size**2, size, size / 10)
        cost.require("This law", "Ask for digits, or use a smaller sample")
        row = arithmetic.array([arithmetic.one])
        for _ in range(size - 1):
            row = self._next_stirling_row(arithmetic, row, arithmetic.one)
        law = row * self.gibbs_weights(arithmetic, size, range(1, size + 1))
        return arithmetic.concatenate([arithmetic.array([arithmetic.zero]), law])


class PitmanYor(GibbsPrior):
    """The two-parameter Poisson-Dirichlet process, with 0 <= sigma < 1 and theta > -sigma.

    >>> PitmanYor("theta", "sigma").tie_probability()
    (1 - sigma)/(theta + 1)
    """

    theta: sympy.Expr

    def __init__(self, theta: Parameter, sigma: Parameter, base: BaseLike = None) -> None:
        self.theta, self.sigma = parameters.parameter(theta, "theta"), parameters.nonnegative(sigma, "sigma")
        if {sign(1 - self.sigma), sign(self.theta + self.sigma)} & {0, -1}:
            raise ExactFilterError(
                f"Pitman-Yor needs sigma < 1 and theta > -sigma, not theta = {shown(theta)}, sigma = {shown(sigma)}"
            )
        self.base = BaseMeasure(base)

    def valid_ranges(self, *times: sympy.Expr) -> Ranges:
        """Here theta may be negative."""
        least = each(Kind.NONNEGATIVE, self.sigma, self.theta + self.sigma)
        return least | each(Kind.POSITIVE, 1 - self.sigma) | self.base.valid_ranges(*times)

    def sensitivity(self, size: int) -> Sensitivity:
        """An observation brings (theta + k sigma) times a mass, or m - sigma, over theta + n."""
        shapes = {self.theta + self.sigma, self.sigma, 1 - self.sigma, self.theta + 1}
        return Sensitivity(frozenset([*shapes, *self.base.atoms.values(), self.base.diffuse]), sympy.Integer(3 * size))

    @functools.cached_property
    def dirichlet(self) -> Dirichlet | None:
        """It is one at sigma = 0."""
        return Dirichlet(self.theta, self.base) if self.sigma == 0 else None

    @functools.cached_property
    def dirichlet_mass(self) -> sympy.Expr | None:
        """At sigma = 1/2, each of two atoms of mass 1/2 has the law Beta(theta + 1/2, theta + 1/2)."""
        if self.sigma == 0:
            return self.theta
        halves = [self.sigma, *self.base.atoms.values()] == [sympy.S.Half] * 3
        return 2 * self.theta + 1 if halves else None

    @property
    def tilt(self) -> Tilt:
        """By a power."""
        return Tilt(self, self.theta, sympy.S.Zero)

    def weight_formula(self, size: sympy.Expr, groups: int) -> sympy.Expr:
        """The same as `gibbs_weights`."""
        return sympy.Mul(*(self.theta + k * self.sigma for k in range(1, groups))) / rising(self.theta + 1, size - 1)

    def _urn_formulas(self, size: sympy.Expr, groups: int) -> tuple[sympy.Expr, sympy.Expr]:
        return 1 / (self.theta + size), (self.theta + groups * self.sigma) / (self.theta + size)

    def gibbs_weights(self, arithmetic: Arithmetic, size: int, groups: range) -> Array:
        """(theta + sigma) ... (theta + (k - 1) sigma) / (theta + 1)_(size - 1)."""
        known = self._numerators(arithmetic)
        for k in range(len(known), groups.stop - 1):
            known.append(known[-1] * (arithmetic.number(self.theta) + k * arithmetic.number(self.sigma)))
        return arithmetic.array(known[groups.start - 1 : groups.stop - 1]) / self._denominator(arithmetic, size)

    @remembered
    def _numerators(self, arithmetic: Arithmetic) -> list[Value]:
        return [arithmetic.one]

    @remembered
    def _denominator(self, arithmetic: Arithmetic, size: int) -> Value:
        return arithmetic.risings(self.theta + 1, np.array([size - 1]))[0]

    def sample_cost(self, arithmetic: Arithmetic, size: int) -> Cost:
        """Nothing in balls, unless there are sums over jumps."""
        return Cost() if self.lumps and arithmetic.balls else self.cost(arithmetic, size)

    def marginal(self, arithmetic: Arithmetic, mixture: Mixture, labels: Collection[Label]) -> Marginal:
        """k values of the non-atomic base, seen i times among n, hold Beta(i - k sigma, theta + n - i + k sigma)."""
        if any(self.base.mass(label) is not None for label in labels):
            return super().marginal(arithmetic, mixture, labels)
        columns, weights = mixture.columns_of(labels), arithmetic.normalized(mixture.values)
        present, inside, families = (columns > 0).sum(axis=0), columns.sum(axis=0), []
        for k in np.unique(present).tolist():
            rows = present == k
            alpha = k * (1 - self.sigma)
            beta = self.theta + k * self.sigma if k else sympy.S.One
            families.append(
                BetaFamily(arithmetic, alpha, beta, inside[rows] - k, mixture.levels[rows] - k, weights[rows])
            )
        return BetaMixture(arithmetic, families)
