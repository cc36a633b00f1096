"""Priors of Gibbs type, whose EPPF is V(n, k) times the product of (1 - sigma)_(m_j - 1)."""

import abc
import functools
from collections.abc import Collection, Sequence

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.base import Arithmetic, Integers, Value, Values, array
from exactfilter.arithmetic.numbers import sign
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.samples import Label
from exactfilter.errors import ExactFilterError, shown
from exactfilter.mixture import Mixture, Slot, column_product
from exactfilter.priors.base_measure import BaseLike, BaseMeasure
from exactfilter.priors.marginals import BetaFamily, BetaMixture, Marginal
from exactfilter.priors.prior import Prior
from exactfilter.priors.rising import rising, risings, table_pays
from exactfilter.resources import Cost

LUMPS = (Slot.LUMPED, Slot.LUMPED_FIRSTS)


class GibbsPrior(Prior):
    sigma: sympy.Expr

    @abc.abstractmethod
    def gibbs_weights(self, arithmetic: Arithmetic, size: int, groups: range) -> Sequence[Value] | Values:
        """V(size, k) for k in `groups`, where 1 <= k <= size."""

    def probabilities(self, arithmetic: Arithmetic, mixture: Mixture) -> Values:
        atoms = [label for label in mixture.labels if self.base.mass(label) is not None]
        values = [label for label in mixture.labels if self.base.mass(label) is None and label not in LUMPS]
        distinct = (mixture.columns(values) > 0).sum(axis=1) + mixture.columns([Slot.LUMPED_FIRSTS]).sum(axis=1)
        masses = tuple(map(self.base.mass, atoms))
        known = arithmetic.remember(("sums over jumps", self, masses), dict)
        rows = list(zip(mixture.levels.tolist(), distinct.tolist(), *mixture.columns(atoms).T.tolist(), strict=True))
        for row in rows:
            if row not in known:
                known[row] = self._sum_over_jumps(arithmetic, masses, *row)
        probabilities: Values = array(map(known.get, rows)) * self._value_factors(arithmetic, mixture, values)
        return probabilities

    def _sum_over_jumps(
        self, arithmetic: Arithmetic, masses: tuple[sympy.Expr, ...], size: int, distinct: int, *counts: int
    ) -> Value:
        """Observations of one atom may come from any number of jumps, each of which fell on that atom."""
        if not size:
            return arithmetic.one
        seen = [(mass, count) for mass, count in zip(masses, counts, strict=True) if count]
        ways = functools.reduce(arithmetic.convolve, [self._jumps(arithmetic, *a) for a in seen] or [[arithmetic.one]])
        fewest = distinct + len(seen)
        weights = self.gibbs_weights(arithmetic, size, range(fewest, fewest + len(ways)))
        return arithmetic.whole(arithmetic.dot(ways, weights))

    def _jumps(self, arithmetic: Arithmetic, mass: sympy.Expr, count: int) -> list[Value]:
        """S(count, k) mass^k for k from 1 to `count`."""
        rows = arithmetic.remember(("jumps", self.sigma, mass), lambda: [array([arithmetic.number(mass)])])
        while len(rows) < count:
            rows.append(self._next_stirling_row(arithmetic, rows[-1], rows[0][0]))
        jumps: list[Value] = rows[count - 1].tolist()
        return jumps

    def _next_stirling_row(self, arithmetic: Arithmetic, row: Values, mass: Value) -> Values:
        """S(n + 1, k) = (n - k sigma) S(n, k) + S(n, k - 1), with `mass` for each group."""
        size, sigma = len(row), arithmetic.number(self.sigma)
        joined = row * array(size - k * sigma for k in range(1, size + 1))
        grown: Values = np.append(joined, arithmetic.zero)
        grown[1:] += row * mass
        return grown

    def _value_factors(self, arithmetic: Arithmetic, mixture: Mixture, labels: Sequence[Label]) -> Values:
        columns = mixture.columns(labels)
        largest = int(columns.max(initial=0))
        if not table_pays(arithmetic, largest, len(mixture)):
            repeats = risings(arithmetic, 1 - self.sigma, np.maximum(columns.ravel() - 1, 0)).reshape(columns.shape)
            factors: Values = np.where(columns > 0, repeats * arithmetic.number(self.base.diffuse), 1).prod(axis=1)
            return factors
        tables = [self._value_table(arithmetic, largest)] * len(labels)
        return column_product(arithmetic, tables, list(columns.T), len(mixture))

    def _value_table(self, arithmetic: Arithmetic, largest: int) -> Values:
        """The factor of a value from the non-atomic base, by its count."""
        known: Values = arithmetic.cache.get(("values", self), array([]))
        if len(known) <= largest:
            factors = arithmetic.rising(1 - self.sigma, largest * 3 // 2) * arithmetic.number(self.base.diffuse)
            known = arithmetic.cache["values", self] = array([arithmetic.one, *factors])
        return known

    def can_lump(self, label: Label) -> bool:
        return not self.costly and self.base.mass(label) is None

    @property
    def costly(self) -> bool:
        return bool(self.base.atoms)

    def evaluation_cost(self, arithmetic: Arithmetic, rows: float, size: int) -> Cost:
        if not self.costly:
            return Cost()
        return arithmetic.cost(min(rows, 100) * size if arithmetic.precision else rows * size**2, size)

    def lumping(self, arithmetic: Arithmetic, mixture: Mixture, labels: Collection[Label]) -> Mixture:
        gone = [label for label in labels if self.can_lump(label) and label not in LUMPS]
        if not gone:
            return mixture
        columns = mixture.columns(gone)
        firsts: Integers = (columns > 0).sum(axis=1)
        lumps: dict[Label, Integers] = {Slot.LUMPED: columns.sum(axis=1) - firsts, Slot.LUMPED_FIRSTS: firsts}
        return mixture.replaced(set(gone), lumps, self._value_factors(arithmetic, mixture, gone))

    def cost(self, arithmetic: Arithmetic, size: int) -> Cost:
        stored = len(self.base.atoms) * size**2 / 2
        return super().cost(arithmetic, size) + arithmetic.cost(5 * stored, stored / max(1, len(self.base.atoms)))

    def _distinct_values(self, arithmetic: Arithmetic, size: int) -> Values:
        (self.cost(arithmetic, size) + arithmetic.cost(3 * size**2, size, size / 10)).require(
            "This law", "Ask for digits, or use a smaller sample"
        )
        row = array([arithmetic.one])
        for _ in range(size - 1):
            row = self._next_stirling_row(arithmetic, row, arithmetic.one)
        return array([arithmetic.zero, *row * array(self.gibbs_weights(arithmetic, size, range(1, size + 1)))])


class PitmanYor(GibbsPrior):
    """The two-parameter Poisson-Dirichlet process, with 0 <= sigma < 1 and theta > -sigma.

    >>> PitmanYor("theta", "sigma").tie_probability()
    (1 - sigma)/(theta + 1)
    """

    _arguments: tuple[str, ...] = ("theta", "sigma", "base")
    theta: sympy.Expr

    def __init__(self, theta: Parameter, sigma: Parameter, base: BaseLike = None) -> None:
        self.theta, self.sigma = parameters.parameter(theta, "theta"), parameters.nonnegative(sigma, "sigma")
        if {sign(1 - self.sigma), sign(self.theta + self.sigma)} & {0, -1}:
            raise ExactFilterError(
                f"Pitman-Yor needs sigma < 1 and theta > -sigma, not theta = {shown(theta)}, sigma = {shown(sigma)}"
            )
        self.base = BaseMeasure(base)

    def gibbs_weights(self, arithmetic: Arithmetic, size: int, groups: range) -> Values:
        known = arithmetic.remember(("Pitman-Yor", self.theta, self.sigma), lambda: [arithmetic.one])
        for k in range(len(known), groups.stop - 1):
            known.append(known[-1] * (arithmetic.number(self.theta) + k * arithmetic.number(self.sigma)))
        weights: Values = array(known[groups.start - 1 : groups.stop - 1])
        weights /= rising(arithmetic, self.theta + 1, size - 1)
        return weights

    def sample_cost(self, arithmetic: Arithmetic, size: int) -> Cost:
        return self.cost(arithmetic, size) if self.costly or arithmetic.precision is None else Cost()

    def marginal(self, arithmetic: Arithmetic, mixture: Mixture, labels: Collection[Label]) -> Marginal:
        """k values of the non-atomic base, seen i times among n, hold Beta(i - k sigma, theta + n - i + k sigma)."""
        if any(self.base.mass(label) is not None for label in labels):
            return super().marginal(arithmetic, mixture, labels)
        columns, weights = mixture.columns(labels), arithmetic.normalized(self.weights(arithmetic, mixture))
        present, families = (columns > 0).sum(axis=1), []
        for k in np.unique(present).tolist():
            rows, shapes = present == k, (k * (1 - self.sigma), self.theta + k * self.sigma if k else sympy.S.One)
            counts = columns[rows].sum(axis=1) - k, mixture.levels[rows] - k
            families.append(BetaFamily(arithmetic, *shapes, *counts, weights[rows]))
        return BetaMixture(arithmetic, families)
