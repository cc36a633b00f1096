"""What the filter needs of a prior, and what follows from that for users."""

import abc
import collections
import math
from collections.abc import Collection, Sequence
from typing import Self

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.base import Arithmetic, Value, Values, array
from exactfilter.arithmetic.calculator import Calculator, Results
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import up_to
from exactfilter.data.samples import Label
from exactfilter.errors import ExactFilterError, NotExplicitError
from exactfilter.mixture import Mixture
from exactfilter.parametric import Parametric
from exactfilter.priors.base_measure import BaseLike, BaseMeasure
from exactfilter.priors.marginals import Marginal
from exactfilter.resources import Cost

Blocks = tuple[int, ...]  # the sizes of the groups of equal values in a sample

_BATCH = 12


class Prior(Parametric, abc.ABC):
    """The law of a discrete random probability measure whose atoms are drawn from `base`."""

    base: BaseMeasure
    elementary = True  # whether M(m) is a rational function of the parameters

    @abc.abstractmethod
    def probabilities(self, arithmetic: Arithmetic, mixture: Mixture) -> Values:
        """M(m) for each row: the probability of an ordered sample with these counts, without base densities."""

    @abc.abstractmethod
    def _distinct_values(self, arithmetic: Arithmetic, size: int) -> Sequence[Value] | Values: ...

    def expectation(self, arithmetic: Arithmetic, mixture: Mixture) -> Value:
        """The mixture's total weight."""
        if arithmetic.precision is None or len(mixture) <= _BATCH or not self.costly:
            return arithmetic.total(self.weights(arithmetic, mixture))
        # Take the components by falling bound on their weight, and stop when the rest is below rounding error.
        bounds = mixture.coefficients / self._arrangements(arithmetic, mixture)
        order = np.argsort(array(bound.mid() for bound in bounds), kind="stable")
        rest, total = np.add.accumulate(bounds[order]), arithmetic.zero
        for end in range(len(order), 0, -_BATCH):
            if rest[end - 1] * 2**arithmetic.precision < total:
                return total + up_to(rest[end - 1])
            total += arithmetic.total(self.weights(arithmetic, mixture.rows(order[max(0, end - _BATCH) : end])))
        return total

    @property
    def costly(self) -> bool:
        """Whether each M(m) takes many operations. Such a prior lumps nothing."""
        return True

    def _arrangements(self, arithmetic: Arithmetic, mixture: Mixture) -> Values:
        values = mixture.columns(label for label in mixture.labels if self.base.mass(label) is None)
        pairs = zip(values, mixture.counts, strict=True)
        return array(
            arrangements(arithmetic, row[row > 0].tolist(), every[every > 1].tolist(), int(every.sum()))
            for row, every in pairs
        )

    def weights(self, arithmetic: Arithmetic, mixture: Mixture) -> Values:
        weights: Values = mixture.coefficients * self.probabilities(arithmetic, mixture)
        return weights

    def marginal(self, arithmetic: Arithmetic, mixture: Mixture, labels: Collection[Label]) -> Marginal:
        """The law, under the mixture, of the total mass of `labels`."""
        raise NotExplicitError(
            f"the law of this mass is not explicit under {type(self).__name__}; its moments are. It is explicit for "
            "the Dirichlet prior, for non-atomic values under the stable and Pitman-Yor priors, and for the inverse "
            "Gaussian and 1/2-stable priors with two types."
        )

    def can_lump(self, label: Label) -> bool:
        """Whether the label's column can go once the label no longer matters."""
        return False

    def lumped(self, arithmetic: Arithmetic, mixture: Mixture, labels: Collection[Label]) -> Mixture:
        """A smaller mixture that gives the same probability to every sample without `labels`."""
        rows = self.lumping(arithmetic, mixture, labels)
        return mixture if rows is mixture else rows.collected()

    def lumping(self, arithmetic: Arithmetic, mixture: Mixture, labels: Collection[Label]) -> Mixture:
        """`lumped`, row by row."""
        return mixture

    def cost(self, arithmetic: Arithmetic, size: int) -> Cost:
        """The cost of preparing for samples of up to `size` observations."""
        digits = size * math.log10(size + 1) / 500  # the length of a factorial, counted in terms
        symbolic = not all(value.is_Rational for value in self.inputs())
        return arithmetic.cost(10 * size, 5 * size, size / 4 * (1 + digits / 5) if symbolic else digits)

    def sample_cost(self, arithmetic: Arithmetic, size: int) -> Cost:
        """The same, if M(m) is needed for a few m alone, and not for the lattice below them."""
        return self.cost(arithmetic, size)

    def evaluation_cost(self, arithmetic: Arithmetic, rows: float, size: int) -> Cost:
        """What `expectation` costs beyond a few operations for each row."""
        return Cost()

    def with_base(self, base: BaseLike) -> Self:
        """The same prior around another base measure."""
        return type(self)(*(base if name == "base" else getattr(self, name) for name in self._arguments))

    def eppf(self, counts: Parameter, digits: int | None = None) -> sympy.Expr:
        """The probability that an ordered sample falls into given groups of tied values, of these sizes.

        It describes the jumps of the measure, so it does not depend on the base.
        """
        blocks, prior = group_sizes(counts), self.with_base(None)
        return Calculator(prior.inputs(), digits).value(lambda arithmetic: prior.partition(arithmetic, blocks))

    def partition(self, arithmetic: Arithmetic, blocks: Blocks) -> Value:
        """The EPPF, for a prior without atoms."""
        self.sample_cost(arithmetic, sum(blocks)).require("This sample", "Ask for digits, or use a smaller sample")
        row = Mixture(tuple(range(len(blocks))), np.array([blocks], np.int32), array([arithmetic.one]))
        return self.probabilities(arithmetic, row)[0]

    def tie_probability(self, digits: int | None = None) -> sympy.Expr:
        """The probability that two observations come from the same jump: the integral of Proposition 3."""
        prior = self.with_base(None)
        return Calculator(prior.inputs(), digits).value(prior.tie)

    def tie(self, arithmetic: Arithmetic) -> Value:
        return self.partition(arithmetic, (2,))

    def predictive_weights(self, counts: Parameter, digits: int | None = None) -> Results:
        """Given groups of these sizes, the probability that the next value joins each, and last that it is new."""
        blocks, prior = group_sizes(counts), self.with_base(None)
        grown = [(*blocks[:j], blocks[j] + 1, *blocks[j + 1 :]) for j in range(len(blocks))] + [(*blocks, 1)]

        def weights(arithmetic: Arithmetic) -> list[Value]:
            before = prior.partition(arithmetic, blocks)
            return [prior.partition(arithmetic, after) / before for after in grown]

        return Calculator(prior.inputs(), digits).values(weights)

    def distinct_values(self, size: int, digits: int | None = None) -> Results:
        """The law of the number of distinct jumps in a sample: entry k is P(K_size = k), for k from 0 to `size`."""
        total, prior = parameters.count(size, "the sample size"), self.with_base(None)
        return Calculator(prior.inputs(), digits).values(
            lambda arithmetic: prior._distinct_values(arithmetic, total) if total else [arithmetic.one]
        )


def arrangements(arithmetic: Arithmetic, blocks: Sequence[int], counts: Sequence[int], size: int = 0) -> Value:
    """The number of samples with these `counts`, of which `blocks` are of anonymous values.

    They are equally likely, so its inverse bounds M(m). Counts of 1 may be left out if `size` is given.
    """
    factorials = arithmetic.factorials(size or sum(counts))
    repeats = [*counts, *collections.Counter(blocks).values()]
    return factorials[-1] / math.prod(factorials[repeats], start=arithmetic.one)


def group_sizes(counts: Parameter) -> Blocks:
    blocks = parameters.count_vector(counts, "the group sizes")
    if 0 in blocks:
        raise ExactFilterError("group sizes must be positive; leave out the zeros")
    if sum(blocks) > parameters.MAX_COUNT:
        raise ExactFilterError(f"the group sizes may add up to at most {parameters.MAX_COUNT:,}")
    return blocks
