"""The law of a gamma random measure at one time, given Poisson counts."""

import copy
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.base import Arithmetic, Integers, Value, Values, array
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.samples import Label, Sample, SampleLike, as_sample
from exactfilter.errors import ExactFilterError, shown
from exactfilter.models.dawson_watanabe_cell import Polynomial
from exactfilter.models.dawson_watanabe_history import History, Pruning, error
from exactfilter.models.posterior import Posterior
from exactfilter.models.validation import check_labels
from exactfilter.priors.gamma_mixture import GammaMixture
from exactfilter.resources import magnitude, roughly
from exactfilter.routes.events import Event, Viewpoint
from exactfilter.sampling.components import components
from exactfilter.sampling.measures import measures
from exactfilter.sampling.randomness import Seed, generator, number_of, require_room
from exactfilter.sampling.signals import poisson_counts
from exactfilter.sampling.values import Seen


class GammaLaw(Posterior):
    """A product over the types of finite gamma mixtures. In component m, type j has the law
    Gamma(theta P_0({j}) + m_j, `rate`). It is immutable, and keeps its digits.
    """

    quantity = "intensity"

    def __init__(self, history: History, at: Viewpoint, calculator: Calculator) -> None:
        self._history, self._at, self._calculator, self._base = history, at, calculator, history.shape.base

    @functools.cached_property
    def labels(self) -> tuple[Label, ...]:
        return self._history.labels(self._at)

    @property
    def size(self) -> int:
        return math.prod(len(self._history.support(label, self._at)) for label in self.labels)

    @property
    def rate(self) -> sympy.Expr:
        """The rate that all the gamma components share."""

        def formula(arithmetic: Arithmetic) -> Value:
            self._history.require(arithmetic, {None: self._at}, trim=False)
            return self._history.rate(arithmetic, self._at)

        return self._calculator.value(formula)

    def _mixtures(self, arithmetic: Arithmetic, labels: Sequence[Label], trim: bool = True) -> list[Polynomial]:
        self._history.require(arithmetic, dict.fromkeys(labels, self._at), trim)
        return [self._history.weights(arithmetic, label, self._at, trim) for label in labels]

    def _weights(self, arithmetic: Arithmetic) -> tuple[Integers, Values]:
        size = magnitude(self.size)
        arithmetic.cost(10 * size, size * (2 + len(self.labels) / 10), 30 * len(self.labels)).require(
            f"Listing {roughly(self.size)} components", "Ask for weight(), means or intervals, or prune first"
        )
        mixtures = self._mixtures(arithmetic, self.labels, trim=False)
        counts, weights = np.zeros((1, 0), np.int32), array([arithmetic.one])
        for label, mixture in zip(self.labels, mixtures, strict=True):
            support = np.array(self._history.support(label, self._at), np.int32)
            counts = np.column_stack([counts.repeat(len(support), axis=0), np.tile(support, len(counts))])
            weights = np.multiply.outer(weights, mixture.coefficients[support - mixture.lowest]).ravel()
        return counts, weights

    def weight(self, counts: SampleLike) -> sympy.Expr:
        wanted = dict.fromkeys(self.labels, 0) | dict(as_sample(counts))
        self._base.check(wanted, self.labels)
        if any(count not in self._history.support(label, self._at) for label, count in wanted.items()):
            return sympy.S.Zero

        def product(arithmetic: Arithmetic) -> Value:
            factors = (
                arithmetic.total(mixture.within(count, count).coefficients if count <= mixture.top else ())
                + error(arithmetic, mixture)
                for count, mixture in zip(wanted.values(), self._mixtures(arithmetic, self.labels), strict=True)
            )
            return math.prod(factors, start=arithmetic.one)

        return self._calculator.value(product)

    def _likelihood(self, arithmetic: Arithmetic) -> Value:
        history, position = self._history, self._at.position
        if not self._at.smoothed and position < len(history.events):
            history = history.with_events(history.events[:position], history.start)
        return history.likelihood(arithmetic)

    def _observed(self, counts: dict[Label, int], label: Label) -> float:
        return counts.get(label, 0)

    def _moments(self, arithmetic: Arithmetic, powers: Sequence[Sample]) -> list[Value]:
        self._mixtures(arithmetic, list({label for sample in powers for label, _ in sample}))
        return [math.prod((self._moment(arithmetic, *p) for p in sample), start=arithmetic.one) for sample in powers]

    def _moment(self, arithmetic: Arithmetic, label: Label, power: int) -> Value:
        mixture, alpha = self._history.weights(arithmetic, label, self._at), self._history.alpha(label)
        arithmetic.cost(2 * power * len(mixture.coefficients), power, power).require("This moment", "Use a lower power")
        counts = [*range(mixture.lowest, mixture.top + 1), self._history.top(label, self._at)]
        shapes = array(counts) + arithmetic.number(alpha)
        moments = functools.reduce(lambda product, j: product * (shapes + j), range(1, power), shapes)
        total = arithmetic.dot([*mixture.coefficients, error(arithmetic, mixture)], moments)
        return total / self._history.rate(arithmetic, self._at) ** power

    def _covariance(self, arithmetic: Arithmetic, first: tuple[Label, ...], second: tuple[Label, ...]) -> Value:
        """Types are independent, so only those in both cells count."""
        shared = [label for label in first if label in second]
        means = self._moments(arithmetic, [((label, 1),) for label in shared])
        return arithmetic.total(self._moment(arithmetic, x, 2) - m * m for x, m in zip(shared, means, strict=True))

    def _marginal(self, arithmetic: Arithmetic, labels: tuple[Label, ...]) -> GammaMixture:
        def build() -> GammaMixture:
            history, mixtures = self._history, self._mixtures(arithmetic, labels)
            total = functools.reduce(lambda left, right: left.times(arithmetic, right), mixtures)
            shape = sympy.Add(*map(history.alpha, labels), total.lowest)
            top = sum(history.top(label, self._at) for label in labels)
            rate = history.rate(arithmetic, self._at)
            return GammaMixture(arithmetic, shape, rate, total.coefficients, error(arithmetic, total), top)

        return arithmetic.remember((self._history, self._at, labels, "marginal"), build)

    def update(self, sample: SampleLike) -> "GammaLaw":
        """The law given one more set of Poisson counts at this time. Types that it leaves out were seen 0 times."""
        counts = as_sample(sample)
        for label, _ in counts:
            if self._has_died(label):
                raise ExactFilterError(f"pruning kept no component that can give {shown(label)} again; keep more")
        return self._followed_by(counts)._dated(self._calendar)

    def _has_died(self, label: Label) -> bool:
        return label in self.labels and label not in self._base.atoms and not self._history.top(label, self._at)

    def _followed_by(self, event: Event) -> "GammaLaw":
        known = self._history
        events, at = self._at.after(event, known.events)
        check_labels(self._base, events)
        history = known.with_events(events, known.start)
        calculator = self._calculator.including(*history.growths, *history.growths.values())
        return GammaLaw(history, at, calculator)

    def probability(self, sample: SampleLike) -> sympy.Expr:
        """The predictive probability of these Poisson counts at this time, and of 0 for every other type.

        A label that is neither an atom nor in the data stands for a new value, without the density of the base.
        """
        future = as_sample(sample)
        self._base.check((label for label, _ in future), self.labels)
        if any(self._has_died(label) for label, _ in future):
            return sympy.S.Zero
        updated = self._followed_by(future)
        return self._calculator.value(lambda a: updated._likelihood(a) / self._likelihood(a))

    def sample(self, *, draws: int | None = None, seed: Seed = None) -> Any:
        """Poisson counts at this time, by label; with `draws`, a list of so many independent sets of counts."""
        rng = generator(seed)
        drawn = poisson_counts(rng, self._history.shape, *self._drawn(rng, number_of(draws)))
        return drawn[0] if draws is None else drawn

    def sample_measure(self, draws: int | None = None, seed: Seed = None, new_values: int = 100) -> Any:
        """The gamma measure as a `Measure`, in doubles; with `draws`, a list of so many independent ones."""
        rng, new = generator(seed), parameters.count(new_values, "the number of new values")
        seen, rate = self._drawn(rng, number_of(draws))
        drawn = measures(rng, self._history.shape, seen, new, rate)
        return drawn[0] if draws is None else drawn

    def _drawn(self, rng: np.random.Generator, draws: int) -> tuple[Seen, float]:
        """Components, drawn type by type, and their rate."""

        def mixture(label: Label, arithmetic: Arithmetic) -> tuple[Integers, Values]:
            own = self._history.weights(arithmetic, label, self._at)
            return np.arange(own.lowest, own.top + 1)[:, None], own.coefficients

        require_room(draws * (1 + len(self.labels)))
        self._drawing.balls(lambda a: [a.number(len(self._mixtures(a, self.labels)))], 53)
        columns = (components(rng, self._drawing, functools.partial(mixture, x), draws) for x in self.labels)
        counts = np.hstack([np.zeros((draws, 0), np.int64), *columns])
        return Seen(self.labels, counts), float(self._with(self._drawing).rate)

    def prune(
        self, count: int | None = None, mass: Parameter | None = None, threshold: Parameter | None = None
    ) -> "PrunedGammaLaw":
        """For each type alone, keep the `count` heaviest components, the fewest that hold `mass`, or those of weight
        `threshold` or more. The types stay independent.
        """
        kept = {}
        for label in self.labels:
            alone = copy.copy(self)
            vars(alone)["labels"] = (label,)
            counts = alone._kept(count, mass, threshold).counts
            kept[label] = counts.ravel().tolist()

        def dropped(arithmetic: Arithmetic) -> Value:
            total = arithmetic.zero
            for counts, mixture in zip(kept.values(), self._mixtures(arithmetic, self.labels, False), strict=True):
                lost = np.delete(mixture.coefficients, np.array(counts) - mixture.lowest)
                total += (1 - total) * arithmetic.total(lost)
            return total

        history = self._history.with_events((), Pruning(self._history, self._at, kept))
        return PrunedGammaLaw(history, self._calculator, self._calculator.value(dropped))._dated(self._calendar)


class PrunedGammaLaw(GammaLaw):
    """A smaller mixture, normalized again. `dropped` is the mass that pruning removed.

    Its results are proven for this mixture, which only approximates the posterior.
    """

    def __init__(self, history: History, calculator: Calculator, dropped: sympy.Expr) -> None:
        super().__init__(history, Viewpoint(0), calculator)
        self.dropped = dropped
