"""The options that describe a model."""

import dataclasses
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Literal, Self, cast

import sympy
from cyclopts import Parameter

import exactfilter as ef
from exactfilter.cli.file_options import FileOptions
from exactfilter.cli.lists import OptionalText
from exactfilter.data.samples import Label
from exactfilter.duals.changing import at_speed
from exactfilter.duals.speeds import SpeedLike, as_speed
from exactfilter.errors import ExactFilterError, shown
from exactfilter.laws.conditional import Conditional
from exactfilter.models.hidden_markov import HiddenMarkovModel
from exactfilter.priors.base_measure import BaseLike
from exactfilter.priors.initial_law import InitialLaw

Unordered = Annotated[bool, Parameter(help="Give the likelihood of the counts, with multinomial coefficients.")]
type Signal = HiddenMarkovModel[Conditional[object]]


def _redraw(rate: SpeedLike = 1) -> ef.Dual:
    return at_speed(ef.Redraw, as_speed(rate, "the rate"))


def _subordinated(theta: str, exponent: str, speed: str | int = 1, rate: str | None = None) -> ef.Dual:
    dual = ef.Subordinated(ef.Kingman(theta, speed), exponent)
    return dual if rate is None else dual + ef.Redraw(rate)


def _with_redraws(theta: str, rate: str, speed: str | int = 1) -> ef.Dual:
    return ef.Kingman(theta, speed) + ef.Redraw(rate)


# Each class or function gets the options that are named as its arguments. One that gives a dual is paired with --prior.
_MODELS: dict[str, Callable[..., object]] = {
    "fleming-viot": ef.FlemingViot,
    "refresh": _redraw,
    "death": ef.DeathProcess,
    "jump": ef.JumpProcess,
    "subordinated": _subordinated,
    "fleming-viot-refresh": _with_redraws,
    "dawson-watanabe": ef.DawsonWatanabe,
    "poisson-dirichlet": ef.PoissonDirichlet,
}
_PRIORS: dict[str, Callable[..., ef.Prior]] = {
    "dirichlet": ef.Dirichlet,
    "stable": ef.Stable,
    "inverse-gaussian": ef.InverseGaussian,
    "generalized-gamma": ef.GeneralizedGamma,
    "pitman-yor": ef.PitmanYor,
    "nrmi": ef.NRMI,
}
if TYPE_CHECKING:
    type ModelName = str
    type PriorName = str
else:
    ModelName, PriorName = Literal[*_MODELS], Literal[*_PRIORS]


@Parameter(name="*", group="Model")
@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """A model, its prior and their parameters, as they were typed."""

    model: ModelName = "fleming-viot"
    """The signal. `death` and `jump` pair --prior with a dual of your own --rate."""
    prior: PriorName = "dirichlet"
    """The prior of the models refresh, death and jump."""
    theta: OptionalText = None
    """Total mass, or scaled mutation rate. Any parameter may be a number, a fraction, a name or a formula."""
    base: str | None = None
    """`uniform` over the file's types, `a=1/2,b=1/4`, or a file with columns type and mass. The rest is non-atomic."""
    speed: OptionalText = None
    """Diffusion time for each unit of the data's time. If left out it is 1, except that fit estimates it.
    0=1/2,3/4=3 gives a speed from each time on."""
    rate: OptionalText = None
    """The rate of redraws, 1 or estimated as --speed is; for death, that of leaving n; for jump, from n to k."""
    exponent: OptionalText = None
    """For the model subordinated: the Laplace exponent of its clock, a formula in u."""
    sigma: OptionalText = None
    """The stability index, between 0 and 1."""
    tau: OptionalText = None
    """The exponential tilt; 1 if left out."""
    beta: OptionalText = None
    """The rate of the gamma measure of dawson-watanabe."""
    laplace_exponent: OptionalText = None
    """For the prior nrmi: a formula in u."""
    levy_density: OptionalText = None
    """For the prior nrmi: a formula in s."""
    assume_bernstein: bool = False
    """Take the exponent to be a Bernstein function on your word."""
    start_from: str | None = None
    """For fleming-viot, the frequencies at a known start, as in a=3/10,b=7/10. Theta may then be 0."""
    start_at: OptionalText = None
    """The time of that start, written like those of the data; 0 if left out."""
    start_theta: OptionalText = None
    """Make the start a Dirichlet law of this total mass around those frequencies."""

    def with_values(self, values: Mapping[str, str]) -> Self:
        """These options, with some of them changed."""
        return type(self)(**{**vars(self), **values})

    def with_free_pace(self) -> Self:
        """These options, with a name for the speed or the rate of redraws if it was left out."""
        arguments = _arguments(_MODELS[self.model])
        paces = [name for name in ("speed", "rate") if name in arguments and arguments[name].default == 1]
        return self.with_values({name: name for name in paces[:1] if getattr(self, name) is None})

    def build(
        self,
        labels: Sequence[Label] = (),
        reading: FileOptions = FileOptions(),
        with_prior: bool = True,
        symbolic: bool = False,
    ) -> Signal:
        """The model; or, if not `with_prior`, perhaps only its dual, which has its transition probabilities."""
        return self.build_on(self.read_base(labels, reading), with_prior, symbolic)

    def build_on(self, base: BaseLike, with_prior: bool = True, symbolic: bool = False) -> Signal:
        """If `symbolic`, a parameter that was left out stands for itself."""
        given = {name: value for name, value in vars(self).items() if value not in (None, False)}
        unused = [name for name in given if name not in ("model", "prior", "base") and not name.startswith("start_")]
        given["base"] = base
        if self.speed and "=" in self.speed:
            given["speed"] = _pairs(self.speed, "--speed", "time", "0=1/2,3/4=3")
        if self.rate and "=" in self.rate and self.model == "refresh":
            given["rate"] = _pairs(self.rate, "--rate", "time", "0=1/2,3/4=3")

        def made[T](kind: Callable[..., T]) -> T:
            """Call it with the options that are named as its arguments, which are then no longer `unused`."""
            values = {}
            for name, argument in _arguments(kind).items():
                if name in given:
                    values[name] = given[name]
                elif symbolic and name in ("theta", "sigma", "beta"):
                    values[name] = name
                elif argument.default is argument.empty:
                    raise ExactFilterError(f"this model needs {_option(name)}, as in {_option(name)} 1/2")
            unused[:] = [name for name in unused if name not in values]
            return kind(**values)

        model = made(_MODELS[self.model])
        if not isinstance(model, ef.Dual):
            if self.prior != "dirichlet":
                raise ExactFilterError(f"--prior {self.prior} goes with --model refresh, not with {self.model}")
            if base and "base" not in _arguments(_MODELS[self.model]):
                unused.append("base")
        elif with_prior or unused:
            is_own = self.prior == "dirichlet" and {"laplace_exponent", "levy_density"} & set(unused)
            prior = made(_PRIORS["nrmi" if is_own else self.prior])
            model = ef.Refresh(prior, given.get("rate", 1)) if self.model == "refresh" else ef.Model(prior, model)
        if unused:
            raise ExactFilterError(f"{_option(unused[0])} is no parameter of this model; {self._home(unused[0])}")
        return self._started(cast(Signal, model))

    def _started(self, model: Signal) -> Signal:
        if self.start_from is None:
            if self.start_at or self.start_theta:
                raise ExactFilterError("--start-at and --start-theta go with --start-from")
            return model
        if not isinstance(model, ef.FlemingViot):
            raise ExactFilterError(f"--start-from goes with --model fleming-viot, not with {self.model}")
        masses = _pairs(self.start_from, "--start-from", "type", "a=3/10,b=7/10")
        initial = InitialLaw.of(masses, model.base)  # an atom that is left out has the rest
        start = ef.Dirichlet(self.start_theta, initial.frequencies) if self.start_theta else masses
        return cast(Signal, model.starting_from(start, self.start_at or 0))

    def _home(self, option: str) -> str:
        homes = [f"--model {name}" for name, kind in _MODELS.items() if option in _arguments(kind)]
        if any(option in _arguments(kind) for kind in _PRIORS.values()):
            homes.append("--model refresh and a --prior that has it")
        own = [_option(name) for name in _arguments(_MODELS[self.model]) if name in vars(self)]
        return f"it goes with {' or '.join(homes)}, and {self.model} has {', '.join(own)}"

    def read_base(
        self, labels: Sequence[Label], reading: FileOptions = FileOptions()
    ) -> Mapping[Label, sympy.Expr | str] | None:
        """The base that --base names; `labels` are the data's types."""
        if self.base is None:
            return None
        if self.base == "uniform":
            if not labels:
                raise ExactFilterError("--base uniform needs a data file; list the atoms, as in --base a=1/2,b=1/2")
            return ef.uniform(labels)
        if "=" not in self.base or os.path.isfile(self.base):
            return dict(reading.read_base(self.base).items())
        return _pairs(self.base, "--base", "type", "a=1/2,b=1/4")


def _pairs(text: str, option: str, key: str, example: str) -> dict[Label, str]:
    pairs = [item.rpartition("=") for item in text.split(",")]
    values: dict[Label, str] = {name.strip(): value for name, _, value in pairs}
    if "" in values or len(values) < len(pairs):
        raise ExactFilterError(f"{option} {shown(text)} must name each {key} once, as in {example}")
    return values


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


def _arguments(kind: Callable[..., object]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(kind).parameters


def needing(model: object, method: str) -> Callable[..., sympy.Expr]:
    """The model's method, if it has one of that name."""
    if not hasattr(model, method):
        raise ExactFilterError(f"{type(model).__name__} has no {method.replace('_', ' ')}; choose another --model")
    return cast(Callable[..., sympy.Expr], getattr(model, method))
