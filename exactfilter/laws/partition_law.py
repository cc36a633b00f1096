"""The law of ranked frequencies at one time, given the sizes of groups."""

import functools
import math
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Array, Integers, Value
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.samples import Data, Label, SampleLike, tally
from exactfilter.duals.stopped import StoppedKingman
from exactfilter.errors import ExactFilterError, shown
from exactfilter.families.partitions import Partitions, family_of, sizes_in
from exactfilter.filtering.filter import cost_of, filtered, outline
from exactfilter.filtering.given import Given
from exactfilter.filtering.history import History, Join, Keep, Observe, Step
from exactfilter.lattices.young import WAY_OUT, Partition, partition_of, set_partitions
from exactfilter.laws.conditional import Conditional
from exactfilter.laws.orderings import is_ordered
from exactfilter.mixture import Mixture
from exactfilter.priors.gibbs import PitmanYor
from exactfilter.priors.partitions import power_sum_moment
from exactfilter.resources import roughly

HETEROZYGOSITY = "heterozygosity"
_MOST_FACTORS = 1000


def as_partition(sizes: Parameter | SampleLike, name: str = "the partition") -> Partition:
    """From the sizes of the groups in any order, or from a mapping of names to sizes."""
    return partition_of(tally(sizes).values() if isinstance(sizes, Mapping) else parameters.count_vector(sizes, name))


def unambiguous(sample: SampleLike) -> SampleLike:
    """Refuse a list of positive whole numbers: here it could as well be sizes as values."""
    if isinstance(sample, Mapping | str | bytes) or hasattr(sample, "to_dict") or not isinstance(sample, Iterable):
        return sample
    values = list(sample)
    if values and all(isinstance(value, numbers.Integral) and int(value) > 0 for value in values):
        raise ExactFilterError(
            f"the sample {shown(values)} may be the sizes of groups, or the observed values. Give sizes as "
            "dict(enumerate(sizes)), and values as collections.Counter(values)"
        )
    return values


class PartitionLaw(Conditional[Partition]):
    """A finite mixture of Pitman-Yor posteriors. A component is a partition: the sizes of its groups, largest first.

    Where a method takes a `statistic`, that is "heterozygosity", or "p2", "p3", ... for a power sum of the frequencies.
    """

    quantity = "probability"
    _summary_names = "statistic", "Posterior mean and spread"

    def __init__(self, prior: PitmanYor, dual: StoppedKingman, given: Given, calculator: Calculator) -> None:
        self.prior, self._dual, self._given, self._calculator = prior, dual, given, calculator

    @functools.cached_property
    def labels(self) -> tuple[Label, ...]:
        """Names for the columns of a table: the ranks of the groups."""
        return tuple(f"group{rank}" for rank in range(1, self._list(self._calculator)[0].shape[1] + 1))

    def _named(self, rows: Integers) -> Iterator[Partition]:
        return (tuple(filter(None, row)) for row in rows.tolist())

    def weight(self, sizes: Parameter | SampleLike) -> sympy.Expr:
        """The weight of the component whose groups have these sizes."""
        partition = as_partition(sizes)
        padding = len(self.labels) - len(partition)
        return self._weight_of([*partition, *[0] * padding]) if padding >= 0 else sympy.S.Zero

    def _weights(self, arithmetic: Arithmetic) -> tuple[Integers, Array]:
        state = self._state(arithmetic, self._given.history, capped=False)
        return state.columns.T, state.values

    def _state(self, arithmetic: Arithmetic, history: History, capped: bool) -> Mixture:
        return filtered(*self._accepted(arithmetic, history, capped))

    def _accepted(self, arithmetic: Arithmetic, history: History, capped: bool) -> tuple[Partitions, History]:
        """The family and its plan for a history, unless that is out of reach."""
        self._require_size(arithmetic, history.size)
        family = family_of(arithmetic, self.prior, self._dual)
        plan = family.plan(history, capped)
        cost = cost_of(family, plan, family.states)
        arithmetic.expect(cost)
        if not cost.affordable:
            stages = [outline(family, point).sizes for point in plan.backwards()]
            size = round(max(stage.size for stage in stages))
            top = max(stage.top for stage in stages)
            way_out = WAY_OUT if capped else "The likelihood, probabilities and moments need no list"
            job = "Filtering with" if capped else "Listing"
            job += f" partitions (about {roughly(size)}, of up to {top:,} observations)"
            cost.require(job, way_out if arithmetic.balls else "Ask for digits")
        return family, plan

    def _require_size(self, arithmetic: Arithmetic, size: int) -> None:
        self.prior.sample_cost(arithmetic, size).require("So large a sample", "Use smaller counts, or ask for digits")

    def _check_summary(self, labels: Sequence[Label]) -> None:
        self._calculator.expect_many()
        self._calculator.consult(lambda arithmetic: self._accepted(arithmetic, self._given.series.history, True))

    @remembered
    def _likelihood(self, arithmetic: Arithmetic) -> Value:
        history = self._given.series.history if self._given.smoothed else self._given.history
        if not any(_is_informative(point.step) for point in history.backwards()):
            return arithmetic.one  # a ball around 1 would have no logarithm to prove
        return self._state(arithmetic, history, capped=True).values.total()

    @remembered
    def _joint(self, arithmetic: Arithmetic, further: tuple[Partition, ...]) -> Value:
        """The probability of the data with further samples at this time, whose groups are not matched either.

        A smoothed law needs no join for it: from the side with more steps, the filter goes on through the other.
        """
        history = self._given.history
        steps: list[Step] = [Observe(tuple(enumerate(sizes))) for sizes in further]
        if isinstance(history.step, Join) and history.previous:
            shorter, history = sorted([history.previous, history.step.future], key=lambda side: side.length)
            steps += shorter.steps[:0:-1]
        elif history.size and sum(map(len, further)) == len(further) <= 2:
            self._require_size(arithmetic, history.size + sum(map(sum, further)))
            state = self._state(arithmetic, history, capped=True)
            return (state.values * power_sum_moment(arithmetic, self.prior, state, list(map(sum, further)))).total()
        return self._state(arithmetic, functools.reduce(History, steps, history), capped=True).values.total()

    def _expected(self, arithmetic: Arithmetic, *further: Partition) -> Value:
        if not (informative := tuple(sizes for sizes in further if sum(sizes) > 1)):
            return arithmetic.one
        return arithmetic.as_factor(self._joint(arithmetic, informative) / self._likelihood(arithmetic))

    def _stationary(self) -> PartitionLaw:
        """One individual is left, if there were any."""
        last = [Observe(((0, 1),))] if self._given.history.size else []
        return self if self._dual.frozen else self._given_instead(Given.after(last), self._calculator)

    @property
    def _named_dual(self) -> StoppedKingman:
        return self._dual

    def _given_instead(self, given: Given, calculator: Calculator) -> Self:
        return type(self)(self.prior, self._dual, given, calculator)

    @property
    def _columns(self) -> tuple[Label, ...]:
        return tuple(range(1, len(self.labels) + 1))

    def update(self, sample: SampleLike) -> Self:
        """The law given one more sample at this time. Its groups are not matched with those of any other."""
        return super().update(unambiguous(sample))

    def probability(self, sizes: Parameter | SampleLike, ordered: bool = True) -> sympy.Expr:
        """That further observations fall into given groups of these sizes; if not `ordered`, into any such groups.

        >>> import exactfilter as ef
        >>> prior = ef.PoissonDirichlet(0, "1/2").start()
        >>> prior.probability([2, 1]), prior.probability([2, 1], ordered=False)
        (1/8, 3/8)
        """
        partition = as_partition(sizes)

        def chance(arithmetic: Arithmetic) -> Value:
            return self._expected(arithmetic, partition) * (1 if is_ordered(ordered) else set_partitions(partition))

        return self._calculator.value(chance)

    def heterozygosity(self) -> sympy.Expr:
        """The probability that two observations at this time differ."""
        return self._calculator.value(lambda arithmetic: 1 - self._expected(arithmetic, (2,)))

    def moment(self, powers: Parameter | Mapping[int, int]) -> sympy.Expr:
        """For [2, 2, 3] or {2: 2, 3: 1}, the expectation of p2^2 p3, where pk is the sum of the frequencies^k."""
        if isinstance(powers, Mapping):
            counted = [(parameters.count(order, "an order"), times) for order, times in tally(powers).items()]
        else:
            counted = [(order, 1) for order in parameters.count_vector(powers, "the orders")]
        if any(order == 0 for order, _ in counted) or sum(times for _, times in counted) > _MOST_FACTORS:
            raise ExactFilterError(f"a moment takes up to {_MOST_FACTORS:,} power sums, of orders from 1 up")
        factors = [(order,) for order, times in sorted(counted) for _ in range(times)]
        return self._calculator.value(lambda arithmetic: self._expected(arithmetic, *factors))

    def mean(self, statistic: Label) -> sympy.Expr:
        """The expectation of a statistic."""
        return self.heterozygosity() if statistic == HETEROZYGOSITY else self.moment([_order(statistic)])

    def variance(self, statistic: Label) -> sympy.Expr:
        """The variance of a statistic."""
        return self._calculator.value(functools.partial(self._variance, _order(statistic)))

    def std(self, statistic: Label) -> sympy.Expr:
        """The standard deviation."""
        order = _order(statistic)
        return self._calculator.value(lambda arithmetic: arithmetic.sqrt(self._variance(order, arithmetic)))

    def _variance(self, order: int, arithmetic: Arithmetic) -> Value:
        return self._expected(arithmetic, (order,), (order,)) - self._expected(arithmetic, (order,)) ** 2

    def _summarized(self, data: Data) -> tuple[Label, ...]:
        return (HETEROZYGOSITY,)

    def _observed(self, counts: dict[Label, int], label: Label, exposure: sympy.Expr) -> float:
        order, sizes = _order(label), counts.values()
        if sum(sizes) < order:
            return math.nan
        alike = sum(math.comb(size, order) for size in sizes) / math.comb(sum(sizes), order)
        return 1 - alike if label == HETEROZYGOSITY else alike


def _is_informative(step: Step) -> bool:
    return isinstance(step, Keep) or (isinstance(step, Observe) and sum(sizes_in(step.sample)) > 1)


def _order(statistic: Label) -> int:
    """Of the power sum behind a statistic."""
    if statistic == HETEROZYGOSITY:
        return 2
    if isinstance(statistic, str) and re.fullmatch("p[1-9][0-9]{0,8}", statistic):
        return int(statistic[1:])
    raise ExactFilterError(
        f"groups have no names; ask for 'heterozygosity' or a power sum such as 'p3', not {shown(statistic)}"
    )
