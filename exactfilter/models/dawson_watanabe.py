"""The Dawson-Watanabe process with immigration, seen through Poisson counts."""

from collections.abc import Iterable, Sequence

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.sensitivity import Extent, Sensitivity
from exactfilter.data.samples import Data, Exposures, exposures_at
from exactfilter.duals.speeds import SpeedLike, Speeds, as_speed
from exactfilter.errors import ExactFilterError
from exactfilter.families.gamma_cells import GammaProcess
from exactfilter.families.gamma_histories import Extremes
from exactfilter.filtering.given import Given
from exactfilter.filtering.history import History, Observe, gaps_of
from exactfilter.laws.dawson_watanabe_law import GammaLaw, as_exposure
from exactfilter.laws.orderings import Orderings, alike
from exactfilter.laws.validation import check_labels
from exactfilter.models.hidden_markov import HiddenMarkovModel
from exactfilter.priors.base_measure import BaseLike
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.sampling import bridges, signals
from exactfilter.sampling.paths import Request, Snapshot
from exactfilter.sampling.randomness import Seed, random_source


class DawsonWatanabe(HiddenMarkovModel[GammaLaw]):
    """A gamma random measure of shape `theta` times `base`, and rate `beta`. Each sample is a Poisson process on it.

    A cell of shape alpha is the Cox-Ingersoll-Ross process with generator `speed * ((alpha - beta z) d + z d^2) / 2`.
    A type that a sample leaves out was seen 0 times. The likelihood is the probability of the counts. A count's mean is
    the intensity times the sample's exposure; see `Data`.

    >>> DawsonWatanabe("theta", "beta", base={"a": 1}).filter({0: {"a": 3}})[0].mean("a")
    (theta + 3)/(beta + 1)
    """

    _arguments = ("theta", "beta", "base", "speed")

    checked_by = "exactfilter.verification.of_gamma_measure:GammaChecks"

    def __init__(self, theta: Parameter, beta: Parameter, base: BaseLike = None, speed: SpeedLike = 1) -> None:
        self._shape = Dirichlet(theta, base)
        self.theta, self.base = self._shape.theta, self._shape.base
        self.beta = parameters.positive(beta, "beta")
        self.speed = as_speed(speed)
        self._speeds = self.speed if isinstance(self.speed, Speeds) else None
        self._steady_speed = sympy.S.One if isinstance(self.speed, Speeds) else self.speed

    def _laws(self, history: History, givens: Sequence[Given], digits: int | None) -> list[GammaLaw]:
        process = GammaProcess(self._shape, self.beta, self._steady_speed)
        steps = history.steps
        check_labels(self.base, steps, history.size)
        gaps = set(gaps_of(steps))
        spans = [*gaps, *{step.exposure for step in steps if isinstance(step, Observe)}]
        calculator = Calculator([*self.inputs(), *spans, *map(process.growth, gaps)], digits, self.valid_ranges(*spans))
        extremes = Extremes().including(steps)
        return [GammaLaw(process, given, extremes, calculator) for given in givens]

    def _exposure(self, data: Data, time: sympy.Expr) -> sympy.Expr:
        if data.exposure_doubt:
            raise ExactFilterError(data.exposure_doubt)
        return as_exposure(data.exposures[time])

    def _orderings(self, data: Data) -> Orderings:
        """Poisson counts have no order. Only the renamings of non-atomic values are left to count once."""
        return Orderings((), alike(data.values(), self.base.atoms.__contains__))

    def _paces(self) -> Sequence[sympy.Expr]:
        return self._speeds.speeds if self._speeds else [self.speed]

    def sensitivity(self, extent: Extent) -> Sensitivity | None:
        """A sum over the numbers that survive each gap; docs/derivatives.md counts the factors."""
        if self._speeds and parameters.symbols_of(self._speeds.times):
            return None
        size, samples = extent.size, extent.samples
        growth = sympy.Add(*self._paces()) * self.beta * (extent.last - extent.first) / 2
        of_rate = 2 * (samples + 4 * growth)
        of_counts = of_rate * (4 * size * samples + size + 1) + 2 * size
        of_silence = 2 * (of_rate + 1) * samples * extent.exposure * self.theta / self.beta
        quantities = {self.theta, self.beta, *self._paces(), *self.base.atoms.values(), self.base.diffuse}
        return Sensitivity(frozenset(quantities), of_counts + of_silence)

    def _snapshots(self, request: Request, last: GammaLaw) -> list[Snapshot]:
        return bridges.dawson_watanabe(request, last._calculator.drawing, last._process, last._own)

    def simulate(self, times: Iterable[Parameter], *, seed: Seed = None, exposures: Exposures = None) -> Data:
        """Poisson counts at increasing `times`, from the stationary signal. New values are called v1, v2, ..."""
        gaps = signals.schedule(times, self.inputs(), self._speeds)
        each = list(map(as_exposure, exposures_at(exposures, list(gaps))))
        Calculator(each, None).require_numbers("a simulation")
        return signals.simulate_counts(random_source(seed), self._shape, self.beta, self._steady_speed, gaps, each)
