"""The law of a gamma random measure at one time, given Poisson counts."""

import copy
import functools
import math
from collections.abc import Iterable, Sequence
from typing import Self, overload

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Array, Integers, Value
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.doubles import ZERO
from exactfilter.arithmetic.numbers import sign
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.ranges import Kind, Ranges, each
from exactfilter.data.samples import Label, Sample, SampleLike, as_sample
from exactfilter.errors import ExactFilterError, shown
from exactfilter.families.gamma_cells import GammaProcess, KeepEach, Polynomial
from exactfilter.families.gamma_histories import Extremes, supports_after
from exactfilter.filtering.filter import filtered
from exactfilter.filtering.given import Given
from exactfilter.filtering.history import History, Keep, Observe, Start, Step, Wait, gaps_of, labels_of
from exactfilter.laws.distances import Joint
from exactfilter.laws.posterior import Posterior
from exactfilter.laws.validation import check_labels
from exactfilter.priors import species
from exactfilter.priors.base_measure import Share
from exactfilter.priors.densities import Density
from exactfilter.priors.gamma_mixture import GammaMixture
from exactfilter.resources import magnitude, roughly
from exactfilter.sampling.measures import Measure, measures
from exactfilter.sampling.randomness import Seed, number_of, random_source, require_room
from exactfilter.sampling.signals import poisson_counts
from exactfilter.sampling.values import Seen, components


class GammaLaw(Posterior):
    """A product over the types of finite gamma mixtures. It is immutable, and keeps its digits.

    In component m, type j has the law Gamma(theta P_0({j}) + m_j, `rate`). `prune` applies to each type alone.
    """

    quantity = "intensity"

    def __init__(self, process: GammaProcess, given: Given, extremes: Extremes, calculator: Calculator) -> None:
        self._process, self._given, self._extremes, self._calculator = process, given, extremes, calculator
        self._base = process.shape.base

    @functools.cached_property
    def _supports(self) -> dict[Label, Sequence[int]]:
        return supports_after(self._process, self._given.history)

    @property
    def size(self) -> int:
        """The number of components of positive weight: a product over the types."""
        return math.prod(len(self._supports[label]) for label in self.labels)

    @property
    def rate(self) -> sympy.Expr:
        """The rate that all the gamma components share."""
        return self._calculator.value(self._rate)

    def _rate(self, arithmetic: Arithmetic) -> Value:
        return self._process.cells(arithmetic).rate(self._given.history)

    def _own(self, arithmetic: Arithmetic, label: Label, history: History | None = None, trim: bool = True) -> History:
        """One label's history, up to this law by default. In balls, `trim` cuts components that are negligible."""
        later_data = self._extremes.for_label(label) if trim and arithmetic.balls else None
        return self._process.cells(arithmetic).own_history(history or self._given.history, label, later_data)

    def _mixtures(self, arithmetic: Arithmetic, labels: Iterable[Label], trim: bool = True) -> list[Polynomial]:
        """The normalized weights of each label alone."""
        family = self._process.cells(arithmetic)
        histories = [self._own(arithmetic, label, trim=trim) for label in labels]
        family.states_after(histories)
        return list(map(family.mixture, histories))

    def _weights(self, arithmetic: Arithmetic) -> tuple[Integers, Array]:
        size = magnitude(self.size)
        arithmetic.cost(10 * size, size * (2 + len(self.labels) / 10), 30 * len(self.labels)).require(
            f"Listing {roughly(self.size)} components", "Ask for weight(), means or intervals, or prune first"
        )
        counts = np.zeros((1, 0), np.int32)
        weights = arithmetic.array([arithmetic.one])
        for label, mixture in zip(self.labels, self._mixtures(arithmetic, self.labels, trim=False), strict=True):
            support = np.array(self._supports[label], np.int32)
            rows = np.arange(len(counts)).repeat(len(support))
            own = np.tile(support, len(counts))
            counts = np.column_stack([counts[rows], own])
            weights = weights[rows] * mixture.coefficients[own - mixture.lowest]
        return counts, weights

    def weight(self, counts: SampleLike) -> sympy.Expr:
        """The weight of the component with these counts, as a product over the types. Labels left out count zero."""
        wanted = dict.fromkeys(self.labels, 0) | dict(as_sample(counts))
        self._base.check(wanted, self.labels)
        if any(count not in self._supports.get(label, [0]) for label, count in wanted.items()):
            return ZERO

        def formula(arithmetic: Arithmetic) -> Value:
            product = arithmetic.one
            for count, mixture in zip(wanted.values(), self._mixtures(arithmetic, wanted), strict=True):
                held = mixture.coefficients[count - mixture.lowest] if count <= mixture.top else arithmetic.zero
                product *= held + mixture.error(arithmetic)
            return product

        return self._calculator.value(formula)

    @property
    def _data(self) -> History:
        return self._given.series.history if self._given.smoothed else self._given.past

    def _likelihood(self, arithmetic: Arithmetic) -> Value:
        odds = self._odds(arithmetic)  # first, since it refuses what is too large
        family = self._process.cells(arithmetic)
        samples = [(x.previous, x.step) for x in self._data.backwards() if x.previous and isinstance(x.step, Observe)]
        rates = (family.rate(before) / arithmetic.number(step.exposure) for before, step in samples)
        return self._silence(arithmetic, rates) * odds

    def _silence(self, arithmetic: Arithmetic, rates: Iterable[Value]) -> Value:
        """The probability of no counts at all, in samples that meet these rates, each over its exposure."""
        per_unit = math.prod((1 / (1 + 1 / rate) for rate in rates), start=arithmetic.one)
        return arithmetic.apply(sympy.Pow, per_unit, arithmetic.number(self._process.shape.theta))

    def _odds(self, arithmetic: Arithmetic) -> Value:
        """The probability of the data over that of no counts.

        A label's factor is found at its last sighting, by a join with the zeros that follow, which all labels share.
        """
        pasts: dict[Label, History] = {}
        futures: list[History] = []
        zeros = History.of([Start()])
        for point in self._data.backwards():
            for label in labels_of(point.step):
                if label not in pasts:
                    pasts[label] = self._own(arithmetic, label, point)
                    futures.append(zeros)
            if len(pasts) == self._data.label_count:
                break
            if isinstance(step := point.step, Wait | Observe):
                zeros = History(zeros, step if isinstance(step, Wait) else Observe((), step.exposure))
        family = self._process.cells(arithmetic)
        family.rate(self._data)  # refuses a closed form over too many gaps
        states = family.states_after(pasts.values())
        filtered(family, zeros)  # in one pass
        joined = (family.join(past, filtered(family, future)) for past, future in zip(states, futures, strict=True))
        return math.prod(map(family.total, joined), start=arithmetic.one)

    def _observed(self, counts: dict[Label, int], label: Label, exposure: sympy.Expr) -> float:
        return counts.get(label, 0) / float(exposure)

    def _moments(self, arithmetic: Arithmetic, powers: Sequence[Sample]) -> list[Value]:
        if len(labels := {label for sample in powers for label, _ in sample}) > 1:
            self._mixtures(arithmetic, labels)  # refuses them together, before any is computed
        return [math.prod((self._moment(arithmetic, *p) for p in sample), start=arithmetic.one) for sample in powers]

    def _moment(self, arithmetic: Arithmetic, label: Label, power: int) -> Value:
        """Component m has the moment (alpha + m)_power / rate^power. One that was cut has m at most the data's size."""
        [mixture] = self._mixtures(arithmetic, [label])
        alpha = arithmetic.number(self._process.alpha(label))
        arithmetic.cost(2 * power * len(mixture.coefficients), power, power).require("This moment", "Use a lower power")
        shapes = arithmetic.progression(alpha + mixture.lowest, len(mixture.coefficients))
        terms = math.prod((shapes + j for j in range(1, power)), start=mixture.coefficients * shapes)
        total = terms.total()
        if not mixture.omitted.is_zero():
            total += mixture.error(arithmetic) * arithmetic.rising_factorial(alpha + self._given.history.size, power)
        return total / self._rate(arithmetic) ** power

    def _covariance(self, arithmetic: Arithmetic, first: tuple[Label, ...], second: tuple[Label, ...]) -> Value:
        """Types are independent, so only those in both cells count."""
        shared = [label for label in first if label in second]
        means = self._moments(arithmetic, [((label, 1),) for label in shared])
        return arithmetic.total(self._moment(arithmetic, x, 2) - m * m for x, m in zip(shared, means, strict=True))

    @remembered
    def _marginal(self, arithmetic: Arithmetic, labels: tuple[Label, ...]) -> GammaMixture:
        total = functools.reduce(lambda left, right: left.times(arithmetic, right), self._mixtures(arithmetic, labels))
        shape = sympy.Add(*map(self._process.alpha, labels), total.lowest)
        rate, top = self._rate(arithmetic), self._given.history.size
        return GammaMixture(arithmetic, shape, rate, total.coefficients, total.error(arithmetic), top)

    def _total(self, arithmetic: Arithmetic, labels: Iterable[Label]) -> tuple[Integers, Array]:
        """The total counts of `labels` in the components, and their weights, with none cut."""
        mixtures = self._mixtures(arithmetic, labels, trim=False)
        one = arithmetic.array([arithmetic.one])
        weights = functools.reduce(arithmetic.convolve, (mixture.coefficients for mixture in mixtures), one)
        return np.arange(len(weights)) + sum(mixture.lowest for mixture in mixtures), weights

    def _urns(self, arithmetic: Arithmetic) -> list[species.Urn]:
        """The cells share their rate, so the next observations follow the urn of a Dirichlet mixture."""
        totals, weights = self._total(arithmetic, self.labels)
        return [species.Urn(size, 0, weight) for size, weight in zip(totals.tolist(), weights, strict=True)]

    def _new_values(self, arithmetic: Arithmetic, further: int) -> Array:
        return species.new_values(arithmetic, self._process.shape, self._urns(arithmetic), further)

    def _expected_new_values(self, arithmetic: Arithmetic, further: int) -> Value:
        jumps = species.expected_jumps(arithmetic, self._process.shape, self._urns(arithmetic), further)
        return jumps * arithmetic.number(self._base.diffuse)

    def _joint(self, cells: Sequence[tuple[Label, ...]], with_rest: bool, arithmetic: Arithmetic) -> Joint:
        joint = []
        for number, cell in enumerate([*cells, (Share(sympy.S.One),)] if with_rest else cells):
            totals, weights = self._total(arithmetic, filter(self._given.history.has_seen, cell))
            shape = sympy.Add(*map(self._process.alpha, cell))
            joint.append([Density.of([shape], totals[None], weights, self._rate(arithmetic), number)])
        return joint

    @property
    def _model(self) -> object:
        return self._process

    def update(self, sample: SampleLike, exposure: Parameter = 1) -> Self:
        """The law given one more set of Poisson counts at this time. Types that it leaves out were seen 0 times."""
        counts = as_sample(sample)
        if dead := self._dead(counts):
            raise ExactFilterError(f"pruning or infinite time left no component with {shown(dead[0])}; keep more")
        return self._followed_by(Observe(counts, as_exposure(exposure)))._after(self)

    def _dead(self, sample: Sample) -> list[Label]:
        """The values of a sample that pruning has left in no component."""
        history = self._given.history
        if not history.pruned:
            return []
        mortal = [label for label, _ in sample if history.has_seen(label) and self._process.dies_out(label)]
        return self._calculator.consult(lambda a: [x for x in mortal if not self._mixtures(a, [x])[0].top])

    def _stationary(self) -> GammaLaw:
        if not self._process.moves(sympy.S.One):
            return self
        lost = {label: [0] for label in self.labels if self._process.dies_out(label)}
        steps = [KeepEach(tuple(lost), ((0,) * len(lost),), lost)] if lost else []
        return GammaLaw(self._process, Given.after(steps), Extremes(), self._calculator)

    def _given_instead(self, given: Given, calculator: Calculator) -> Self:
        return type(self)(self._process, given, self._extremes, calculator)

    def _inputs_for(self, step: Step, size: int) -> tuple[list[sympy.Expr], Ranges]:
        check_labels(self._base, [step], size)
        if isinstance(step, Observe):
            return [step.exposure], each(Kind.NONNEGATIVE, step.exposure)
        gaps = gaps_of([step])
        return [*gaps, *map(self._process.growth, gaps)], frozenset()

    def _followed_by(self, step: Step) -> Self:
        law = super()._followed_by(step)
        law._extremes = self._extremes.including([step], room=2)
        return law

    def probability(self, sample: SampleLike, exposure: Parameter = 1) -> sympy.Expr:
        """The predictive probability of these Poisson counts at this time, and of 0 for every other type.

        A label that is neither an atom nor in the data stands for a new value, without the density of the base.
        """
        future = as_sample(sample)
        self._base.check((label for label, _ in future), self.labels)
        if self._dead(future):
            return sympy.S.Zero
        own = as_exposure(exposure)
        updated = self._followed_by(Observe(future, own))

        def formula(arithmetic: Arithmetic) -> Value:
            silence = self._silence(arithmetic, [self._rate(arithmetic) / arithmetic.number(own)])
            return silence * (updated._odds(arithmetic) / self._odds(arithmetic))

        return updated._calculator.value(formula)

    @overload
    def sample(self, *, draws: None = None, seed: Seed = None, exposure: Parameter = 1) -> dict[Label, int]: ...
    @overload
    def sample(self, *, draws: int, seed: Seed = None, exposure: Parameter = 1) -> list[dict[Label, int]]: ...
    def sample(
        self, *, draws: int | None = None, seed: Seed = None, exposure: Parameter = 1
    ) -> dict[Label, int] | list[dict[Label, int]]:
        """Poisson counts at this time, by label; with `draws`, a list of so many independent sets of counts."""
        rng, own = random_source(seed), as_exposure(exposure)
        Calculator([own], None).require_numbers("sampling")
        seen, rate = self._drawn(rng, number_of(draws))
        drawn = poisson_counts(rng, self._process.shape, seen, rate / float(own))
        return drawn[0] if draws is None else drawn

    def _measures(self, rng: np.random.Generator, draws: int, new: int) -> list[Measure]:
        seen, rate = self._drawn(rng, draws)
        return measures(rng, self._process.shape, seen, new, rate)

    def _drawn(self, rng: np.random.Generator, draws: int) -> tuple[Seen, float]:
        """Components, drawn type by type, and their rate."""

        def mixture(label: Label, arithmetic: Arithmetic) -> tuple[Integers, Array]:
            [own] = self._mixtures(arithmetic, [label])
            return np.arange(own.lowest, own.top + 1)[:, None], own.coefficients

        require_room(draws * (1 + len(self.labels)))
        drawing = self._calculator.drawing
        drawing.consult(lambda arithmetic: self._mixtures(arithmetic, self.labels))  # refuses them together
        columns = (components(rng, drawing, functools.partial(mixture, label), draws) for label in self.labels)
        counts = np.hstack([np.zeros((draws, 0), np.int64), *columns])
        return Seen(self.labels, counts), float(drawing.value(self._rate))

    def _pruning(
        self, count: int | None, mass: Parameter | None, threshold: Parameter | None
    ) -> tuple[Keep, sympy.Expr]:
        """Each type is pruned alone, so the types stay independent."""
        kept = {}
        for label in self._supports:
            alone = copy.copy(self)
            vars(alone)["labels"] = (label,)
            kept[label] = alone._kept(count, mass, threshold).counts.ravel().tolist()

        def dropped(arithmetic: Arithmetic) -> Value:
            total = arithmetic.zero
            for counts, mixture in zip(kept.values(), self._mixtures(arithmetic, kept, trim=False), strict=True):
                lost = ~np.isin(np.arange(mixture.lowest, mixture.top + 1), counts)
                total += (1 - total) * mixture.coefficients[lost].total()
            return total

        step = KeepEach(tuple(kept), (tuple(counts[-1] for counts in kept.values()),), kept)
        return step, self._calculator.value(dropped)


def as_exposure(value: Parameter) -> sympy.Expr:
    """That of a sample that was taken."""
    if sign(exposure := parameters.nonnegative(value, "an exposure")) == 0:
        raise ExactFilterError("an exposure must be positive; if nothing was measured, leave that time out")
    return exposure
