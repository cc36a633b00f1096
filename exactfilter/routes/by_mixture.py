"""The route that computes a mixture, and reads likelihoods and moments from it."""

import dataclasses
import functools
import math
from collections.abc import Sequence

from exactfilter.arithmetic.base import Value, Values
from exactfilter.data.samples import Label, Sample
from exactfilter.duals.death import DeathProcess
from exactfilter.mixture import Mixture
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, magnitude
from exactfilter.routes.events import labels_in, labels_of
from exactfilter.routes.plan import Plan


@dataclasses.dataclass
class ByMixture:
    """The filter run forwards and, to smooth, backwards: the signal is reversible."""

    passes: list[tuple[Plan, int]]
    known: frozenset[Label]

    def __str__(self) -> str:
        return str(self.forward.method)

    @property
    def forward(self) -> Plan:
        return self.passes[0][0]

    @property
    def prior(self) -> Prior:
        return self.forward.prior

    @property
    def size(self) -> int:
        return math.prod(plan.sizes[position] for plan, position in self.passes)

    @property
    def peak(self) -> int:
        """The most components at any step."""
        return max(max(plan.sizes[: position + 1]) for plan, position in self.passes)

    @property
    def cost(self) -> Cost:
        return sum((plan.remaining(position) for plan, position in self.passes), self._joining())

    @property
    def whole_cost(self) -> Cost:
        """The cost of this and every other time of the history."""
        return sum((plan.costs[-1] for plan, _ in self.passes), self._joining())

    def _joining(self) -> Cost:
        plan, position = self.passes[0]
        if len(self.passes) == 1 or "mixture" in vars(self):
            return Cost()
        sizes = [magnitude(plan.sizes[position]) for plan, position in self.passes]
        dense = sum(sizes) * 2.0 ** min(plan.dimensions[position], 100)
        if isinstance(plan.dual, DeathProcess) and dense < 1e3 * sum(sizes) and plan.arithmetic.precision:
            return plan.arithmetic.cost(math.prod(sizes) / 8 + 10 * dense, 4 * dense)
        columns = sum(plan.dimensions[position] for plan, position in self.passes)
        return Cost(math.prod(sizes) * columns * 3e-8, math.prod(sizes) * columns * 16) + plan.arithmetic.cost(
            4 * math.prod(sizes), 2 * math.prod(sizes), math.prod(p.terms for p, _ in self.passes)
        )

    @functools.cached_property
    def mixture(self) -> Mixture:
        first, *others = (plan.state(position) for plan, position in self.passes)
        return first.times(self.forward.arithmetic, others[0]) if others else first

    @functools.cached_property
    def weights(self) -> Values:
        return self.prior.weights(self.forward.arithmetic, self.mixture)

    def marginal(self, labels: frozenset[Label]) -> Mixture:
        """The mixture with all other labels lumped."""
        others = [label for label in self.mixture.labels if label not in labels]
        return self.prior.lumped(self.forward.arithmetic, self.mixture, others)

    def likelihoods(self, extras: Sequence[Sample]) -> list[Value]:
        """The probability of the history with each of `extras` observed at the viewpoint."""
        arithmetic, labels = self.forward.arithmetic, labels_in(extras)
        mixture = self.marginal(labels) if len(extras) > 1 and len(self.mixture) > 200 else self.mixture
        repeats = {label for label in labels & self.known if self.prior.base.mass(label) is None}
        return [
            self.prior.expectation(arithmetic, mixture.observed(extra, repeats.intersection(labels_of(extra))))
            for extra in extras
        ]
