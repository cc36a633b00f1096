"""Checks of the Poisson-Dirichlet model against Petrov's generator, which acts on products of power sums."""

import functools
import itertools
from collections.abc import Iterable, Iterator

import sympy
from sympy.utilities.iterables import partitions

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.exact import Exact
from exactfilter.judge import Equation, Judge
from exactfilter.lattices.young import Partition, partition_of
from exactfilter.models.poisson_dirichlet import PoissonDirichlet
from exactfilter.verification.generators import Polynomial, Semigroup, Terms, collected
from exactfilter.verification.model_under_test import fresh_symbols, require_affordable
from exactfilter.verification.report import Check, Claim

_UNNAMED = "it concerns a measure on named values, and these groups have no names"


def _monomial(orders: Iterable[int]) -> Partition:
    """A product of power sums, by their orders. The frequencies add up to 1, so p1 is left out."""
    return partition_of(order for order in orders if order > 1)


def _times(left: Polynomial, right: Polynomial) -> Polynomial:
    return collected((_monomial(m + n), u * v) for (m, u), (n, v) in itertools.product(left.items(), right.items()))


class PowerSums:
    """The diffusion through its generator alone. Polynomials are in p2, p3, ..."""

    def __init__(self, exact: Exact, theta: sympy.Expr, sigma: sympy.Expr, speed: sympy.Expr) -> None:
        self._exact, self._theta, self._sigma = exact, exact.number(theta), exact.number(sigma)
        speed_value: Value = exact.number(speed)
        self.semigroup = Semigroup(exact, lambda orders: ((m, speed_value * c) for m, c in self._image(orders)))
        self.chance, self._mean = functools.cache(self._chance), functools.cache(self._stationary_mean)

    def _image(self, orders: Partition) -> Terms:
        """At speed 1. The first term is the monomial's own."""
        degree = sum(orders)
        yield orders, (self._theta + (degree - 1)) * -degree / 2
        for i, order in enumerate(orders):
            yield _monomial((*orders[:i], order - 1, *orders[i + 1 :])), (order - 1 - self._sigma) * order / 2
        for i, j in itertools.combinations(range(len(orders)), 2):
            others = (order for k, order in enumerate(orders) if k not in (i, j))
            yield _monomial((*others, orders[i] + orders[j] - 1)), self._exact.number(orders[i] * orders[j])

    def _chance(self, sizes: Partition) -> Polynomial:
        """Of one set partition, given the signal. The first group's index is free, less where it is another's."""
        if not sizes:
            return {(): self._exact.one}
        first, *rest = sizes
        terms = list(_times({_monomial([first]): self._exact.one}, self.chance(tuple(rest))).items())
        for i, size in enumerate(rest):
            merged = partition_of([*rest[:i], size + first, *rest[i + 1 :]])
            terms += [(orders, -value) for orders, value in self.chance(merged).items()]
        return collected(terms)

    def _stationary_mean(self, orders: Partition) -> Value:
        """From E[A f] = 0."""
        (_, own), *lower = self._image(orders)
        return -self.mean(collected(lower)) / own if orders else self._exact.one

    def mean(self, f: Polynomial) -> Value:
        """Under the stationary law."""
        return self._exact.total(value * self._mean(orders) for orders, value in f.items())

    def likelihood(self, *samples: tuple[sympy.Expr, Partition]) -> Value:
        """Of the sizes at each time. A time may repeat."""
        later: Polynomial = self.chance(samples[-1][1])
        for (next_time, _), (time, sizes) in itertools.pairwise(reversed(samples)):
            later = _times(self.chance(sizes), self.semigroup.evolved(later, next_time - time))
        return self.mean(later)


class PartitionChecks:
    """Iterating gives the checks. They reach the filter only through the calls that users make."""

    def __init__(self, model: PoissonDirichlet, size: int, cells: int) -> None:
        require_affordable(model, size, 2)
        self.model, self.size = model, size
        self.s, self.t = fresh_symbols(model, "st")
        exact = Exact([*model.inputs(), self.s, self.t])
        self.exact: Arithmetic = exact
        self._signal = PowerSums(exact, model.theta, model.sigma, model.speed)
        counted = (counts for level in range(1, size + 1) for counts in partitions(level))
        self._partitions = [partition_of(k for k, times in counts.items() for _ in range(times)) for counts in counted]

    def __iter__(self) -> Iterator[Check]:
        judge, one = Judge([self.model]), f"partitions of up to {self.size}"
        several = f"samples of 2 to {self.size}, up to {self.size + 2} in all"
        for claim, equations in [
            (Claim("A3", "reversible, at every gap", several, necessary=True), self._symmetry()),
            (Claim("A4", "the dual's transitions are the generator's", one), self._duality()),
            (Claim("Proposition 1", "the generator keeps the Pitman-Yor law", one), self._invariance()),
            (Claim("Proposition 3", "the correlation of heterozygosities is the generator's", "all lags"), self._lag()),
            (Claim("Theorem 1", "predicted probabilities are the generator's", several), self._prediction()),
            (Claim("Theorem 2", "likelihoods and smoothed laws are the generator's", several), self._filtering()),
        ]:
            yield claim.judged(judge, equations, self.size)
        for statement, text in [
            ("A1", "the prior is an NRMI"),
            ("A2", "merging two cells commutes with time"),
            ("Proposition 2", "full weak support"),
        ]:
            yield Claim(statement, text, "").skipped(_UNNAMED)

    def _series(self, length: int) -> Iterator[tuple[Partition, ...]]:
        telling = [sizes for sizes in self._partitions if sum(sizes) > 1]
        every = itertools.product(telling, repeat=length)
        return (samples for samples in every if sum(map(sum, samples)) <= self.size + 2)

    def _prior(self, sizes: Partition) -> Value:
        return self._signal.mean(self._signal.chance(sizes))

    def _symmetry(self) -> Iterator[Equation]:
        for first, second in self._series(2):
            if first < second:
                orders = (_data([0, self.t], samples) for samples in [(first, second), (second, first)])
                sides = (self.exact.number(self.model.likelihood(data)) for data in orders)
                yield Equation(f"the probability of {first} then {second}, and of the reverse", *sides)

    def _duality(self) -> Iterator[Equation]:
        """With h(x, eta) the chance of eta over its prior mean, E h(X_t, eta) is the mean of h(x, .) under the dual."""
        signal, zero = self._signal, self.exact.zero
        for start in self._partitions:
            ratios = (
                (end, self.exact.number(self.model.transition(start, end, self.t)) / self._prior(end))
                for end in self._partitions
                if sum(end) <= sum(start)
            )
            by_dual = collected((m, ratio * value) for end, ratio in ratios for m, value in signal.chance(end).items())
            later = signal.semigroup.evolved(signal.chance(start), self.t)
            for orders in {**by_dual, **later}:
                case = f"from {start}, the coefficient of the power sums {orders}"
                yield Equation(case, by_dual.get(orders, zero), later.get(orders, zero) / self._prior(start))

    def _invariance(self) -> Iterator[Equation]:
        for sizes in self._partitions:
            chance = self.exact.number(self.model.start().probability(sizes))
            yield Equation(f"the probability of {sizes}", chance, self._prior(sizes))

    def _lag(self) -> Iterator[Equation]:
        now, later = (self._signal.likelihood((sympy.S.Zero, (2,)), (lag, (2,))) for lag in (sympy.S.Zero, self.t))
        apart = self._prior((2,)) ** 2
        covariance = self.exact.number(self.model.correlation(self.t)) * (now - apart)
        yield Equation("the covariance", covariance, later - apart)

    def _prediction(self) -> Iterator[Equation]:
        for first, second in self._series(2):
            chance = self.model.start().update(dict(enumerate(first))).predict(self.t).probability(second)
            expected = self._signal.likelihood((sympy.S.Zero, first), (self.t, second)) / self._prior(first)
            yield Equation(f"the probability of {second}, {self.t} after {first}", self.exact.number(chance), expected)

    def _filtering(self) -> Iterator[Equation]:
        """A smoothed law is read through its weights, so that the join is checked too."""
        times = [sympy.S.Zero, self.s, self.s + self.t]
        for samples in self._series(3):
            expected = self._signal.likelihood(*zip(times, samples, strict=True))
            likelihood = self.exact.number(self.model.likelihood(_data(times, samples)))
            yield Equation(f"the probability of {samples}", likelihood, expected)
            law = self.model.smooth(_data(times[::2], samples[::2]), at=self.s)
            evidence = self._signal.likelihood(*zip(times[::2], samples[::2], strict=True))
            further = self._signal.chance(samples[1])
            by_weights = self.exact.total(
                self.exact.number(weight)
                * self._signal.mean(_times(self._signal.chance(sizes), further))
                / self._prior(sizes)
                for sizes, weight in law.items()
            )
            for chance in (by_weights, self.exact.number(law.probability(samples[1]))):
                yield Equation(f"the probability of {samples[1]} between {samples[::2]}", chance * evidence, expected)


def _data(times: Iterable[sympy.Expr | int], samples: Iterable[Partition]) -> dict[sympy.Expr | int, dict[int, int]]:
    return {time: dict(enumerate(sizes)) for time, sizes in zip(times, samples, strict=True)}
