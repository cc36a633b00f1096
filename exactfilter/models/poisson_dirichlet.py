"""The two-parameter Poisson-Dirichlet diffusion, seen through the sizes of unnamed groups."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import cast

import sympy

from exactfilter.arithmetic import counts
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.ranges import Ranges
from exactfilter.data.samples import Data
from exactfilter.duals.changing import at_speed
from exactfilter.duals.speeds import SpeedLike, as_speed
from exactfilter.duals.stopped import StoppedKingman
from exactfilter.errors import NotExplicitError
from exactfilter.filtering.given import Given
from exactfilter.filtering.history import History, gaps_of
from exactfilter.lattices.young import partition_of, symmetries
from exactfilter.laws.orderings import Orderings
from exactfilter.laws.partition_law import PartitionLaw, as_partition, unambiguous
from exactfilter.laws.validation import check_labels
from exactfilter.models.prior_and_dual import PriorAndDual
from exactfilter.priors.gibbs import PitmanYor
from exactfilter.sampling import signals
from exactfilter.sampling.randomness import Seed, random_source


class PoissonDirichlet(PriorAndDual[PartitionLaw]):
    """Petrov's diffusion of ranked frequencies, whose stationary law is Pitman-Yor: 0 <= sigma < 1, theta > -sigma.

    Only the ties within a sample count, so a name says nothing from one time to the next.

    >>> PoissonDirichlet(0, "1/2").start().update(["a", "a"]).predict("t").heterozygosity()
    1/2 - exp(-t)/6
    """

    checked_by = "exactfilter.verification.of_partitions:PartitionChecks"
    prior: PitmanYor
    _correlated = "heterozygosities", 2

    def __init__(self, theta: Parameter, sigma: Parameter, speed: SpeedLike = 1) -> None:
        self.prior = PitmanYor(theta, sigma)
        self.theta, self.sigma, self.speed = self.prior.theta, self.prior.sigma, as_speed(speed)
        self.dual = at_speed(functools.partial(StoppedKingman, self.theta), self.speed)
        self._speeds, self._steady = self.dual.speeds, cast(StoppedKingman, self.dual.steady)

    def valid_ranges(self, *times: sympy.Expr) -> Ranges:
        """Here theta may be negative."""
        return self.prior.valid_ranges(*times) | (self._speeds or self._steady).valid_ranges()

    def _calculator(self, gaps: Sequence[sympy.Expr], digits: int | None) -> Calculator:
        return Calculator([*self.inputs(), *gaps], digits, self.valid_ranges(*gaps))

    def _orderings(self, data: Data) -> Orderings:
        """Each sample's own number of set partitions."""
        samples = [partition_of(counts.values()) for counts in data.values()]
        return Orderings(tuple(map(sum, samples)), tuple(n for sizes in samples for n in symmetries(sizes)))

    def _prepared(self, series: object) -> object:
        if isinstance(series, Mapping) and not isinstance(series, Data):
            return {time: unambiguous(sample) for time, sample in series.items()}
        return series

    def _laws(self, history: History, givens: Sequence[Given], digits: int | None) -> list[PartitionLaw]:
        check_labels(self.prior.base, [], history.size)
        calculator = self._calculator(gaps_of(history.steps), digits)
        return [PartitionLaw(self.prior, self._steady, given, calculator) for given in givens]

    def transition(
        self, start: Parameter, end: Parameter, time: Parameter, digits: int | None = None, at: object = None
    ) -> sympy.Expr:
        """The probability that the dual goes from groups of the sizes `start` to groups of the sizes `end` in `time`.

        The size of a single group may be a symbol. That is also the law of the total.

        >>> PoissonDirichlet(1, "1/2").transition([2, 1], [1, 1], "t")
        6*exp(-2*t)/5 - 6*exp(-9*t/2)/5
        """
        start, end = counts.listed(start), counts.listed(end)
        if counts.symbolic(start, "the start") or counts.symbolic(end, "the end"):
            if len(counts.vector(start, "the start")) != 1 or len(counts.vector(end, "the end")) != 1:
                raise NotExplicitError("PoissonDirichlet has a formula for one group of any size, not for several")
            return self._steady.transition(start, end, self._gap(time, at), digits)
        sizes, later = as_partition(start, "the start"), as_partition(end, "the end")
        return self.start(digits, at).update(dict(enumerate(sizes))).predict(time).weight(later)

    def correlation(self, lag: Parameter, digits: int | None = None, at: object = None) -> sympy.Expr:
        """Between the signal's heterozygosities at two times `lag` apart.

        >>> PoissonDirichlet("theta", "sigma").correlation("s")
        exp(-s*(theta + 1))
        """
        gap = self._gap(lag, at, "the lag")
        return self._calculator([gap], digits).value(lambda a: self._steady.level_probability(a, 2, 2, gap))

    def simulate(self, times: Iterable[Parameter], size: Parameter, seed: Seed = None) -> Data:
        """Samples at increasing `times`, of one `size` or one for each time. g1 is each sample's largest group."""
        gaps = signals.schedule(times, self.inputs(), self._speeds)
        drawn = signals.simulate(random_source(seed), self.prior, self._steady, gaps, signals.sizes_at(size, len(gaps)))
        ranked = (enumerate(partition_of(counts.values()), 1) for counts in drawn.values())
        samples = ({f"g{rank}": count for rank, count in groups} for groups in ranked)
        return Data(zip(gaps, samples, strict=True))
