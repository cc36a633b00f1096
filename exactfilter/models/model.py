"""Hidden Markov models whose signal is a random probability measure: a prior and a dual."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import cast

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.panel import Panel
from exactfilter.data.samples import Data, Label
from exactfilter.duals.changing import at_speed
from exactfilter.duals.dual import Dual
from exactfilter.duals.kingman import Kingman
from exactfilter.duals.redraw import Redraw
from exactfilter.duals.speeds import SpeedLike, as_speed
from exactfilter.errors import ExactFilterError, shown
from exactfilter.families.side_by_side import SideBySide
from exactfilter.filtering.given import Given
from exactfilter.filtering.history import History, Wait, gaps_of
from exactfilter.laws.consistency import ForcedRates
from exactfilter.laws.law import Law
from exactfilter.laws.orderings import Orderings
from exactfilter.laws.validation import check_steps
from exactfilter.models import wright_fisher
from exactfilter.models.prior_and_dual import PriorAndDual
from exactfilter.models.started import Started
from exactfilter.priors.base_measure import BaseLike, Masses
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.initial_law import NoStationaryLaw
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost
from exactfilter.routes.inference import Inference
from exactfilter.sampling import bridges, signals
from exactfilter.sampling.paths import Request, Snapshot
from exactfilter.sampling.randomness import Seed, random_source


class Model(PriorAndDual[Law]):
    """Any prior with any dual. Not every pair is a model: it is checked before it filters, and `verify` says more."""

    checked_by = "exactfilter.verification.of_model:model_checks"
    _correlated = "observations", 1

    def __init__(self, prior: Prior, dual: Dual) -> None:
        if not isinstance(prior, Prior):
            raise ExactFilterError(f"the prior must be one such as ef.Dirichlet(1), not {shown(prior)}")
        if not isinstance(dual, Dual):
            raise ExactFilterError(f"the dual must be one such as ef.DeathProcess('n*(n+1)/2'), not {shown(dual)}")
        self.prior, self.dual, self._speeds = prior, dual, dual.speeds

    def _laws(self, history: History, givens: Sequence[Given], digits: int | None) -> list[Law]:
        dual = self.dual.steady
        inputs = check_steps(self.prior, dual, history.steps, history.size)
        ranges = self.valid_ranges(*gaps_of(history.steps)) | dual.ranges_up_to(history.size)
        calculator = Calculator(inputs, digits, ranges)
        return [Law(Inference(self.prior, dual, given), calculator) for given in givens]

    def _orderings(self, data: Data) -> Orderings:
        return Orderings.of(data, self.prior.base.atoms.__contains__)

    def _snapshots(self, request: Request, last: Law) -> list[Snapshot]:
        prior, dual, calculator = self.prior, self.dual.steady, last._calculator.drawing
        if dual.forgets_at_once or dual.frozen or prior.base.degenerate:
            return bridges.refresh(request, calculator, prior, dual if dual.forgets_at_once else Redraw(0))
        if (forced := ForcedRates.of(prior, dual)) and forced.hold_at_every_level():
            dirichlet, kingman = Dirichlet(forced.theta, prior.base), Kingman(forced.theta, forced.speed)
            return bridges.fleming_viot(request, calculator, dirichlet, kingman)
        raise ExactFilterError(
            f"whole paths can be drawn for Fleming-Viot, refresh and Dawson-Watanabe, and not under {shown(dual)}. "
            "At one time, use smooth(data, at=time).sample_measure()"
        )

    def _side_by_side(self, panel: Panel, times: Sequence[sympy.Expr], labels: Sequence[Label]) -> SideBySide | None:
        if not all(time.is_number for time in times):
            return None
        gaps = tuple(itertools.starmap(self._elapsed, itertools.pairwise(times)))
        return SideBySide.of(self.prior, self.dual.steady, gaps, panel, times, labels)

    def _cost_alone(self, arithmetic: Arithmetic, data: Data) -> Cost:
        return self._after(data, None)._inference.likelihood_cost(arithmetic)

    def transition(
        self, start: Parameter, end: Parameter, time: Parameter, digits: int | None = None, at: object = None
    ) -> sympy.Expr:
        """p_{m,n}(t): the probability that the dual goes from the counts `start` to `end` in `time`."""
        return self.dual.steady.transition(start, end, self._gap(time, at), digits)

    def correlation(self, lag: Parameter, digits: int | None = None, at: object = None) -> sympy.Expr:
        """Proposition 3: two real observations `lag` apart have correlation p_{1,1}(lag) P(tie)."""
        gap = self._gap(lag, at, "the lag")
        dual = self.dual.steady
        jumps = self.prior.with_base(None)  # a tie is two draws of one jump, whatever the base
        calculator = Calculator(check_steps(self.prior, dual, [Wait(gap)], 2), digits, self.valid_ranges(gap))
        return calculator.value(lambda a: dual.level_probability(a, 1, 1, gap) * jumps.tie(a))

    def simulate(self, times: Iterable[Parameter], size: Parameter, seed: Seed = None) -> Data:
        """Samples at increasing `times`, of one `size` or one for each time. New values are called v1, v2, ..."""
        gaps = signals.schedule(times, self.inputs(), self._speeds)
        sizes = signals.sizes_at(size, len(gaps))
        check_steps(self.prior.with_base(None), self.dual.steady, [], sum(sizes))
        return signals.simulate(random_source(seed), self.prior, self.dual.steady, gaps, sizes)


class FlemingViot(Model):
    """Example 2: neutral evolution with mutation at total rate `theta` / 2 towards `base`.

    `speed` turns the data's time into diffusion time: for a population of 2N genes it is 1/(2N) a generation. A mapping
    gives a speed from each time on.

    >>> FlemingViot("theta").correlation("s")
    exp(-s*theta/2)/(theta + 1)
    """

    def __init__(self, theta: Parameter, base: BaseLike = None, speed: SpeedLike = 1) -> None:
        self.theta = parameters.nonnegative(theta, "theta")
        self.speed = as_speed(speed)
        prior = NoStationaryLaw(base) if self.theta == 0 else Dirichlet(self.theta, base)
        super().__init__(prior, at_speed(functools.partial(Kingman, self.theta), self.speed))
        self.base = prior.base
        self._kingman = cast(Kingman, self.dual.steady)

    def starting_from(self, start: Masses | Prior, at: object = 0) -> Started:
        """The same model with given frequencies, or a Dirichlet law on atoms, at the time `at`. Theta may then be 0.

        >>> FlemingViot(0).starting_from({"a": "p", "b": "1 - p"}).likelihood({"t": ["a", "b"]})
        p*(1 - p)*exp(-t)
        """
        return Started(self, start, at)

    def lineages(self, count: Parameter, time: Parameter, digits: int | None = None, at: object = None) -> sympy.Expr:
        """The probability that the dual, started from infinity, has `count` lineages left after `time`.

        With symbols it is an infinite series. Without, it has 15 digits unless others are asked for.
        """
        return wright_fisher.lineages(self._kingman, count, self._gap(time, at), digits)

    def transition_density(
        self,
        start: Mapping[Label, Parameter],
        end: Mapping[Label, Parameter],
        time: Parameter,
        digits: int = 15,
        at: object = None,
    ) -> sympy.Expr:
        """The Wright-Fisher density of the frequencies `end`, `time` after `start`.

        Both map the same atoms to frequencies. Whatever they leave of 1 belongs to the rest of the base.
        """
        if not (prior := self.prior.dirichlet):
            raise ExactFilterError(
                "with theta = 0 the frequencies have no density on the whole simplex, since types are lost; use "
                "model.starting_from(start).start(digits).predict(time), and its density, cdf or loss_probability"
            )
        return wright_fisher.transition_density(prior, self._kingman, start, end, self._gap(time, at), digits)


class Refresh(Model):
    """Example 1: the measure is drawn anew from `prior` at the times of a Poisson process of this `rate`.

    >>> Refresh(Dirichlet(1), rate="beta").likelihood({0: ["a"], "t": ["a"]})
    exp(-beta*t)/2
    """

    def __init__(self, prior: Prior, rate: SpeedLike = 1) -> None:
        self.rate = as_speed(rate, "the rate")
        super().__init__(prior, at_speed(Redraw, self.rate))
