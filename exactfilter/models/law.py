"""The law of the random probability measure at one time, given data."""

import functools
from collections.abc import Sequence
from typing import Any

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.base import Arithmetic, Integers, Value, Values
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.samples import Label, Sample, SampleLike, as_sample
from exactfilter.mixture import Slot
from exactfilter.models.posterior import Posterior
from exactfilter.models.validation import check_history
from exactfilter.priors.base_measure import Share
from exactfilter.priors.marginals import Marginal
from exactfilter.routes.events import Event, Origin, Viewpoint
from exactfilter.routes.inference import Inference
from exactfilter.sampling.components import seen_in
from exactfilter.sampling.measures import measures
from exactfilter.sampling.randomness import Seed, generator, number_of
from exactfilter.sampling.urn import observations

_SHARED_LISTING_SECONDS = 3  # a listing this quick is likely to be asked for, so the likelihood shares it


class Law(Posterior):
    """An exact posterior: a finite mixture of the H(.|m), even where its components are too many to list.

    It is immutable, and keeps its digits. What is asked of it decides how it is computed.
    """

    def __init__(self, inference: Inference, at: Viewpoint, calculator: Calculator) -> None:
        self._inference, self._at, self._calculator = inference, at, calculator
        self.prior, self._base = inference.prior, inference.prior.base

    @functools.cached_property
    def labels(self) -> tuple[Label, ...]:
        return self._inference.labels(self._at)

    @property
    def size(self) -> int:
        return self._inference.size(self._at) or len(self._list(self._calculator)[0])

    def _weights(self, arithmetic: Arithmetic) -> tuple[Integers, Values]:
        listing = self._inference.listing(arithmetic, self._at)
        return listing.mixture.columns(self.labels), listing.weights

    def _likelihood(self, arithmetic: Arithmetic) -> Value:
        if self._base.degenerate:  # a ball around 1 would have no logarithm to prove
            return arithmetic.one
        return self._inference.likelihoods(arithmetic, self._at, [()])[0]

    def _likelihood_of_run(self, arithmetic: Arithmetic) -> Value:
        if arithmetic.precision and not self._base.degenerate:
            listing = self._inference.listing_route(arithmetic, self._at)
            if (cost := listing.cost).affordable and cost.seconds < _SHARED_LISTING_SECONDS:
                return arithmetic.total(listing.weights)
        return self._likelihood(arithmetic)

    def _check_summary(self, labels: Sequence[Label], times: int) -> None:
        def check(arithmetic: Arithmetic) -> list[Value]:
            self._inference.summary_cost(arithmetic, self._at, filter(self._cell, labels), times).require(
                "At the least, the means and spreads of these types at all times",
                "Ask for the likelihood alone or for fewer digits, pool types or use fewer times"
                if arithmetic.precision
                else "Ask for digits",
            )
            return []

        self._calculator.values(check)

    def _moments(self, arithmetic: Arithmetic, powers: Sequence[Sample]) -> list[Value]:
        total, *joint = self._inference.likelihoods(arithmetic, self._at, [(), *powers])
        return [arithmetic.whole(value / total) for value in joint]

    def _marginal(self, arithmetic: Arithmetic, labels: tuple[Label, ...]) -> Marginal:
        def build() -> Marginal:
            prior, mixture = self._inference.marginal(arithmetic, self._at, frozenset(labels))
            return prior.marginal(arithmetic, mixture, labels)

        return arithmetic.remember((self._inference, self._at, labels), build)

    def _certain(self, labels: tuple[Label, ...]) -> sympy.Expr | None:
        diffuse = self._base.diffuse == 0 or Share(sympy.S.One) in labels
        if diffuse and self._known <= set(labels):
            return sympy.S.One
        return super()._certain(labels)

    def update(self, sample: SampleLike) -> "Law":
        """The law given one more sample at this time: a list of values, or a mapping of values to counts."""
        return self._followed_by(as_sample(sample))._dated(self._calendar)

    def _followed_by(self, event: Event) -> "Law":
        known = self._inference
        events, at = self._at.after(event, known.events)
        inputs = check_history(known.prior, known.dual, events)
        return Law(Inference(known.prior, known.dual, events), at, self._calculator.including(*inputs))

    def probability(self, sample: SampleLike) -> sympy.Expr:
        """The predictive probability of a whole sample at this time, in a given order.

        A label that is neither an atom nor in the data stands for any new value.
        """
        future = as_sample(sample)
        self._base.check((label for label, _ in future), self.labels)
        return self._calculator.value(lambda arithmetic: self._moments(arithmetic, [future])[0])

    def new_value_probability(self) -> sympy.Expr:
        """The probability that the next value is neither an atom of the base nor in the data."""
        return self.probability([Slot.NEW]) if self._base.diffuse != 0 else sympy.S.Zero

    def heterozygosity(self) -> sympy.Expr:
        """The probability that two observations at this time differ."""
        labels = [*dict.fromkeys([*self.labels, *self._base.atoms]), *([Slot.NEW] if self._base.diffuse != 0 else [])]
        if self._base.degenerate:
            return sympy.S.Zero
        return self._calculator.value(lambda a: 1 - a.total(self._moments(a, [((x, 2),)])[0] for x in labels))

    def sample(self, size: int, draws: int | None = None, seed: Seed = None) -> Any:
        """A list of `size` further observations at this time, by the urn; with `draws`, so many independent lists."""
        rng, length = generator(seed), parameters.count(size, "the sample size")
        seen = seen_in(rng, self._inference, self._at, self._drawing, number_of(draws))
        drawn = observations(rng, self.prior, seen, length)
        return drawn[0] if draws is None else drawn

    def sample_measure(self, draws: int | None = None, seed: Seed = None, new_values: int = 100) -> Any:
        """The signal itself as a `Measure`, in doubles; with `draws`, a list of so many independent ones.

        It lists `new_values` values of the base's non-atomic part, and reports the mass of the rest as `unassigned`.
        """
        rng, new = generator(seed), parameters.count(new_values, "the number of new values")
        seen = seen_in(rng, self._inference, self._at, self._drawing, number_of(draws))
        drawn = measures(rng, self.prior, seen, new)
        return drawn[0] if draws is None else drawn

    def prune(
        self, count: int | None = None, mass: Parameter | None = None, threshold: Parameter | None = None
    ) -> "PrunedLaw":
        """Keep the `count` heaviest components, the fewest that hold `mass`, or those of weight `threshold` or more."""
        kept = self._kept(count, mass, threshold)
        origin = Origin(self._inference.source(self._at), self.labels, tuple(map(tuple, kept.counts.tolist())))
        inference = Inference(self.prior, self._inference.dual, (origin,))
        return PrunedLaw(inference, self._calculator, kept.dropped)._dated(self._calendar)


class PrunedLaw(Law):
    """An explicit mixture, normalized again. `dropped` is the mass that pruning removed.

    Its results are proven for this mixture, which only approximates the posterior.
    """

    def __init__(self, inference: Inference, calculator: Calculator, dropped: sympy.Expr) -> None:
        super().__init__(inference, inference.end, calculator)
        self.dropped = dropped
