"""Checks of the Poisson-Dirichlet model against Petrov's generator, which acts on products of power sums."""

import itertools
from collections.abc import Iterable, Iterator

import sympy
from sympy.utilities.iterables import ordered_partitions

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.exact import Exact
from exactfilter.data.samples import Sample
from exactfilter.judge import Equation, Judge
from exactfilter.lattices.young import Partition, partition_of
from exactfilter.laws.partition_law import PartitionLaw
from exactfilter.models.poisson_dirichlet import PoissonDirichlet
from exactfilter.verification.generators import Polynomial, Semigroup, Signal, Terms, collected
from exactfilter.verification.report import Check, Claim
from exactfilter.verification.under_test import UnderTest, require_affordable

_UNNAMED = "it concerns a measure on named values, and these groups have no names"


def _monomial(orders: Iterable[int]) -> Partition:
    """A product of power sums, by their orders. The frequencies add up to 1, so p1 is left out."""
    return partition_of(order for order in orders if order > 1)


class PowerSums(Signal[Partition]):
    """The diffusion through its generator alone. Polynomials are in p2, p3, ..."""

    def __init__(self, exact: Exact, model: PoissonDirichlet) -> None:
        self._theta, self._sigma, speed = map(exact.number, (model.theta, model.sigma, model.speed))
        super().__init__(Semigroup(exact, lambda orders: ((m, c * speed) for m, c in self._image(orders))))

    def _image(self, orders: Partition) -> Terms:
        """At speed 1. The first term is the monomial's own."""
        degree = sum(orders)
        yield orders, (self._theta + (degree - 1)) * -degree / 2
        for i, order in enumerate(orders):
            yield _monomial((*orders[:i], order - 1, *orders[i + 1 :])), (order - 1 - self._sigma) * order / 2
        for i, j in itertools.combinations(range(len(orders)), 2):
            others = (order for k, order in enumerate(orders) if k not in (i, j))
            yield _monomial((*others, orders[i] + orders[j] - 1)), self.exact.number(orders[i] * orders[j])

    def chance(self, sample: Partition) -> Polynomial:
        """Of one set partition, given the signal. The first group's index is free, less where it is another's."""
        if not sample:
            return {(): self.exact.one}
        first, *rest = sample
        terms = list(self.times({_monomial([first]): self.exact.one}, self.chance(tuple(rest))).items())
        for i, size in enumerate(rest):
            merged = partition_of([*rest[:i], size + first, *rest[i + 1 :]])
            terms += [(orders, -value) for orders, value in self.chance(merged).items()]
        return collected(terms)

    def moment(self, powers: Partition) -> Value:
        """From E[A f] = 0."""
        (_, own), *lower = self._image(powers)
        return -self.mean(collected(lower)) / own if powers else self.exact.one

    def product(self, left: Partition, right: Partition) -> Partition:
        return _monomial(left + right)


class PartitionChecks(UnderTest[PartitionLaw]):
    """Iterating gives the checks."""

    def __init__(self, model: PoissonDirichlet, size: int, cells: int) -> None:
        require_affordable(model, size, 2)
        super().__init__(model, size, model.inputs(), Judge([model]))
        self.model = model
        self._signal = PowerSums(self.exact, model)
        self._partitions = [partition_of(sizes) for level in range(1, size + 1) for sizes in ordered_partitions(level)]

    def __iter__(self) -> Iterator[Check]:
        one = f"partitions of up to {self.size}"
        several = f"samples of 2 to {self.size}, up to {self.size + 2} in all"
        pairs = (tuple(map(_labelled, pair)) for pair in self._series(2))
        for claim, equations in [
            (Claim("A3", "reversible, at every gap", several, necessary=True), self.symmetry(self.model, pairs)),
            (Claim("A4", "the dual's transitions are the generator's", one), self._duality()),
            (Claim("Proposition 1", "the generator keeps the Pitman-Yor law", one), self._invariance()),
            (Claim("Proposition 3", "the correlation of heterozygosities is the generator's", "all lags"), self._lag()),
            (Claim("Theorem 1", "predicted probabilities are the generator's", several), self._prediction()),
            (Claim("Theorem 2", "likelihoods and smoothed laws are the generator's", several), self._filtering()),
        ]:
            yield self.judged(claim, equations)
        yield Claim("A1", "the prior is an NRMI").skipped(_UNNAMED)
        yield Claim("A2", "merging two cells commutes with time").skipped(_UNNAMED)
        yield Claim("Proposition 2", "full weak support").skipped(_UNNAMED)

    def _series(self, length: int) -> Iterator[tuple[Partition, ...]]:
        telling = [sizes for sizes in self._partitions if sum(sizes) > 1]
        every = itertools.product(telling, repeat=length)
        return (samples for samples in every if sum(map(sum, samples)) <= self.size + 2)

    def _prior(self, sizes: Partition) -> Value:
        return self._signal.probability([sizes])

    def _duality(self) -> Iterator[Equation]:
        """With h(x, eta) the chance of eta over its prior mean, E h(X_t, eta) is the mean of h(x, .) under the dual."""
        signal = self._signal
        zero = self.exact.zero
        for start in self._partitions:
            terms: list[tuple[Partition, Value]] = []
            for end in (end for end in self._partitions if sum(end) <= sum(start)):
                transition = self.exact.number(self.model.transition(start, end, self.t))
                terms += ((m, value / self._prior(end) * transition) for m, value in signal.chance(end).items())
            by_dual = collected(terms)
            later = signal.semigroup.evolved(signal.chance(start), self.t)
            for orders in {**by_dual, **later}:
                case = f"from {start}, the coefficient of the power sums {orders}"
                yield Equation(case, by_dual.get(orders, zero), later.get(orders, zero) / self._prior(start))

    def _invariance(self) -> Iterator[Equation]:
        for sizes in self._partitions:
            chance = self.exact.number(self.model.start().probability(sizes))
            yield Equation(f"the probability of {sizes}", chance, self._prior(sizes))

    def _lag(self) -> Iterator[Equation]:
        now, later = (self._signal.probability([(2,), (2,)], [lag]) for lag in (sympy.S.Zero, self.t))
        apart = self._prior((2,)) ** 2
        covariance = (now - apart) * self.exact.number(self.model.correlation(self.t))
        yield Equation("the covariance", covariance, later - apart)

    def _prediction(self) -> Iterator[Equation]:
        for first, second in self._series(2):
            chance = self.model.start().update(dict(_labelled(first))).predict(self.t).probability(second)
            expected = self._signal.probability([first, second], [self.t]) / self._prior(first)
            yield Equation(f"the probability of {second}, {self.t} after {first}", self.exact.number(chance), expected)

    def _filtering(self) -> Iterator[Equation]:
        """A smoothed law is read through its weights, so that the join is checked too."""
        signal, exact, s, t = self._signal, self.exact, self.s, self.t
        for samples in self._series(3):
            first, middle, last = samples
            expected = signal.probability(samples, [s, t])
            likelihood = self.likelihood(self.model, *map(_labelled, samples))
            yield Equation(f"the probability of {samples}", likelihood, expected)
            law = self.model.smooth({0: dict(_labelled(first)), s + t: dict(_labelled(last))}, at=s)
            by_weights = exact.total(
                signal.probability([sizes, middle], [sympy.S.Zero]) / self._prior(sizes) * exact.number(weight)
                for sizes, weight in law.items()
            )
            evidence = signal.probability([first, last], [s + t])
            for chance in (by_weights, exact.number(law.probability(middle))):
                yield Equation(f"the probability of {middle} between {first, last}", evidence * chance, expected)


def _labelled(sizes: Partition) -> Sample:
    return tuple(enumerate(sizes))
