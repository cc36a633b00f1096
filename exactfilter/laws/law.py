"""The law of the random probability measure at one time, given data."""

from collections.abc import Sequence
from typing import Self, overload

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Array, Integers, Value
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.ranges import Ranges
from exactfilter.data.samples import Label, Sample, SampleLike, as_sample
from exactfilter.duals.dual import Dual
from exactfilter.errors import NotExplicitError, TooLargeError
from exactfilter.filtering.given import Given
from exactfilter.filtering.history import Keep, Observe, Start, Step, Wait
from exactfilter.laws import species
from exactfilter.laws.consistency import ForcedRates
from exactfilter.laws.distances import Joint
from exactfilter.laws.posterior import Posterior
from exactfilter.laws.validation import check_steps
from exactfilter.mixture import Slot
from exactfilter.priors import densities
from exactfilter.priors.base_measure import Share
from exactfilter.priors.marginals import Marginal
from exactfilter.priors.prior import Prior
from exactfilter.routes.inference import Inference
from exactfilter.sampling import ancestry
from exactfilter.sampling.measures import Measure, measures
from exactfilter.sampling.randomness import Seed, number_of, random_source
from exactfilter.sampling.urn import observations
from exactfilter.sampling.values import Seen, components

# A run's weights are likely to be asked for, so its likelihood shares their listing if that is not much dearer.
_SHARED_LISTING_SECONDS, _SHARED_LISTING_RATIO = 3, 15


class Law(Posterior):
    """An exact posterior: a finite mixture of the H(.|m), even where its components are too many to list.

    It is immutable, and keeps its digits. What is asked of it decides how it is computed.
    """

    def __init__(self, inference: Inference, calculator: Calculator) -> None:
        self._inference, self._given, self._calculator = inference, inference.given, calculator
        self.prior, self._base = inference.prior, inference.prior.base

    @property
    def size(self) -> int:
        if self._inference.fills_a_box:
            return self._calculator.consult(self._inference.size)
        return super().size

    def _weights(self, arithmetic: Arithmetic) -> tuple[Integers, Array]:
        listing = self._inference.listing(arithmetic)
        return listing.columns_of(self.labels).T, listing.values

    def _likelihood(self, arithmetic: Arithmetic) -> Value:
        if self._base.degenerate:  # a ball around 1 would have no logarithm to prove
            return arithmetic.one
        return self._inference.likelihood(arithmetic, ())

    def _likelihood_of_run(self, arithmetic: Arithmetic) -> Value:
        if arithmetic.balls and not self._base.degenerate:
            cost = self._inference.listing_cost(arithmetic)
            alone = self._inference.likelihood_cost(arithmetic)
            if cost.affordable and cost.seconds < min(_SHARED_LISTING_SECONDS, _SHARED_LISTING_RATIO * alone.seconds):
                return self._inference.listing(arithmetic).values.total()
        return self._likelihood(arithmetic)

    def _check_summary(self, labels: Sequence[Label]) -> None:
        def check(arithmetic: Arithmetic) -> None:
            cost = self._inference.summary_cost(arithmetic, [label for label in labels if label in self._known])
            job = "At the least, the means and spreads of these types at all times"
            way_out = "Ask for the likelihood alone or for fewer digits, pool types or use fewer times"
            arithmetic.require(cost, job, way_out if arithmetic.balls else "Ask for digits")

        self._calculator.expect_many()
        self._calculator.consult(check)

    def _moments(self, arithmetic: Arithmetic, powers: Sequence[Sample]) -> list[Value]:
        """A moment is the likelihood with some more observations, over that without."""
        joint = [self._inference.likelihood(arithmetic, extra) for extra in powers]
        return [arithmetic.as_factor(value / self._inference.likelihood(arithmetic, ())) for value in joint]

    def _marginal(self, arithmetic: Arithmetic, labels: tuple[Label, ...]) -> Marginal:
        return _marginal(arithmetic, self._inference, labels)

    def _new_values(self, arithmetic: Arithmetic, further: int) -> Array:
        return species.law(arithmetic, self._inference, further)

    def _expected_new_values(self, arithmetic: Arithmetic, further: int) -> Value:
        return species.mean(arithmetic, self._inference, further)

    def _joint(self, cells: Sequence[tuple[Label, ...]], with_rest: bool, arithmetic: Arithmetic) -> Joint:
        prior, mixture = self._inference.marginal(arithmetic, frozenset(label for cell in cells for label in cell))
        return [densities.of_cells(arithmetic, prior, mixture, cells, with_rest)]

    @property
    def _model(self) -> object:
        return self.prior, self._inference.dual

    def _certain(self, labels: tuple[Label, ...]) -> sympy.Expr | None:
        diffuse = self._base.diffuse == 0 or Share(sympy.S.One) in labels
        if diffuse and self._known <= set(labels):
            return sympy.S.One
        return super()._certain(labels)

    def _stationary(self) -> Law:
        dual, top = self._inference.dual, self._given.history.size
        if dual.frozen:
            return self
        starts = [1] if dual.reaches_every_total or dual.forgets_at_once else range(1, max(top, 1) + 1)
        if stuck := [total for total in starts if not dual.rates_from(total)]:
            raise NotExplicitError(
                f"after infinite time this signal still depends on its past, since its dual stops at the total "
                f"{stuck[0]}. Predict over a long finite time."
            )
        prior = self._stationary_prior
        lost = tuple(label for label in self.labels if label not in prior.base.atoms and prior.base.allows(label))
        steps = [Keep(lost, ((0,) * len(lost),))] if lost else []
        return Law(Inference(prior, dual, Given.after(steps)), self._calculator)

    @property
    def _stationary_prior(self) -> Prior:
        return self.prior

    @property
    def _named_dual(self) -> Dual:
        return self._inference.dual

    def _given_instead(self, given: Given, calculator: Calculator) -> Self:
        return type(self)(Inference(self.prior, self._inference.dual, given), calculator)

    def _inputs_for(self, step: Step, size: int) -> tuple[list[sympy.Expr], Ranges]:
        dual = self._inference.dual
        inputs = check_steps(self.prior, dual, [step], size)
        return inputs, dual.valid_ranges() if isinstance(step, Wait) else dual.ranges_up_to(size)

    def probability(self, sample: SampleLike) -> sympy.Expr:
        """The predictive probability of a whole sample at this time, in a given order.

        A label that is neither an atom nor in the data stands for any new value.

        >>> import exactfilter as ef
        >>> ef.FlemingViot(1).start().update(["a"]).probability(["a", "new"])
        1/6
        """
        future = as_sample(sample)
        self._base.check((label for label, _ in future), self.labels)
        return self._calculator.value(lambda arithmetic: self._moments(arithmetic, [future])[0])

    def new_value_probability(self) -> sympy.Expr:
        """The probability that the next value is neither an atom of the base nor in the data."""
        return self.probability([Slot.NEW]) if self._base.diffuse != 0 else sympy.S.Zero

    def heterozygosity(self) -> sympy.Expr:
        """The probability that two observations at this time differ."""
        if self._base.degenerate:
            return sympy.S.Zero
        ties = [((label, 2),) for label in self._all_labels]
        return self._calculator.value(lambda arithmetic: 1 - arithmetic.total(self._moments(arithmetic, ties)))

    @property
    def _all_labels(self) -> list[Label]:
        """Those in the data, the atoms, and one that stands for all new values if there can be any."""
        new = [Slot.NEW] if self._base.diffuse != 0 else []
        return list(dict.fromkeys([*self.labels, *self._base.atoms, *new]))

    @overload
    def sample(self, size: int, draws: None = None, seed: Seed = None) -> list[Label]: ...
    @overload
    def sample(self, size: int, draws: int, seed: Seed = None) -> list[list[Label]]: ...
    def sample(self, size: int, draws: int | None = None, seed: Seed = None) -> list[Label] | list[list[Label]]:
        """A list of `size` further observations at this time, by the urn; with `draws`, so many independent lists."""
        rng, length = random_source(seed), parameters.count(size, "the sample size")
        drawn = self._observations(rng, number_of(draws), length)
        return drawn[0] if draws is None else drawn

    def _observations(self, rng: np.random.Generator, draws: int, size: int) -> list[list[Label]]:
        return observations(rng, self.prior, self._drawn(rng, draws), size)

    def _measures(self, rng: np.random.Generator, draws: int, new: int) -> list[Measure]:
        return measures(rng, self.prior, self._drawn(rng, draws), new)

    def _drawn(self, rng: np.random.Generator, draws: int) -> Seen:
        """Components of the smallest mixture that has the law of the whole measure. It need not be the listed one."""

        def mixture(arithmetic: Arithmetic) -> tuple[Integers, Array]:
            _, found = self._inference.marginal(arithmetic, frozenset(self._all_labels), steady=True)
            return found.added(dict.fromkeys(self.labels, 0)).columns_of(self.labels).T, found.values

        try:
            return Seen(self.labels, components(rng, self._calculator.drawing, mixture, draws))
        except TooLargeError:
            if not self._ends_a_path:
                raise
        history, calculator = self._given.history, self._calculator.drawing
        last = ancestry.on_lattice(rng, calculator, self.prior, self._inference.dual, history, draws, None)[-1].leaving
        return Seen(self.labels, np.column_stack([last.get(x, np.zeros(draws, np.int64)) for x in self.labels]))

    @property
    def _ends_a_path(self) -> bool:
        """Whether the dual's path can be drawn up to this law. That lumps the labels, and tells them apart later."""
        forced = ForcedRates.of(self.prior, self._inference.dual)
        is_plain = all(isinstance(step, Start | Observe | Wait) for step in self._given.history.steps)
        return bool(self.labels and is_plain and forced and forced.hold_at_every_level())


@remembered
def _marginal(arithmetic: Arithmetic, inference: Inference, labels: tuple[Label, ...]) -> Marginal:
    prior, mixture = inference.marginal(arithmetic, frozenset(labels))
    return prior.marginal(arithmetic, mixture, labels)
