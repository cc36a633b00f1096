"""The options that describe a model."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import sympy
from cyclopts import Parameter

import exactfilter as ef
from exactfilter.cli.file_options import FileOptions
from exactfilter.data.samples import Label
from exactfilter.errors import ExactFilterError, shown
from exactfilter.priors.base_measure import BaseLike

Text = Annotated[str | None, Parameter(allow_leading_hyphen=True)]  # so that -1/2 is a value, not an option

# For each choice, its class and the options that it takes. Those in brackets may be left out.
_PRIORS: dict[str, tuple[Any, str]] = {
    "dirichlet": (ef.Dirichlet, "theta"),
    "stable": (ef.Stable, "sigma"),
    "inverse-gaussian": (ef.InverseGaussian, "theta [tau]"),
    "generalized-gamma": (ef.GeneralizedGamma, "theta sigma [tau]"),
    "pitman-yor": (ef.PitmanYor, "theta sigma"),
    "nrmi": (ef.NRMI, "[laplace_exponent] [levy_density] [assume_bernstein]"),
}
_PRIOR_HOME = "it goes with --model refresh and a --prior that has it"
_HOMES = {
    "rate": "it goes with --model refresh or --model death",
    "beta": "it goes with --model dawson-watanabe, and the rate of redraws is --rate",
    "speed": "it goes with fleming-viot and dawson-watanabe, and the other models have --rate",
}


@Parameter(name="*", group="Model")
@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelOptions:
    model: Literal["fleming-viot", "refresh", "death", "dawson-watanabe"] = "fleming-viot"
    """The signal. `death` pairs --prior with a death process of your own --rate."""
    prior: Literal["dirichlet", "stable", "inverse-gaussian", "generalized-gamma", "pitman-yor", "nrmi"] = "dirichlet"
    """The prior of the models refresh and death."""
    theta: Text = None
    """Total mass, or scaled mutation rate. Any parameter may be a number, a fraction, a name or a formula."""
    base: str | None = None
    """`uniform` over the file's types, `a=1/2,b=1/4`, or a file with columns type and mass. The rest is non-atomic."""
    speed: Text = None
    """Diffusion time for each unit of the data's time. If left out it is 1, except that fit estimates it."""
    rate: Text = None
    """The rate of redraws, 1 or estimated as --speed is; for the model death, the rate of leaving total n."""
    sigma: Text = None
    """The stability index, between 0 and 1."""
    tau: Text = None
    """The exponential tilt; 1 if left out."""
    beta: Text = None
    """The rate of the gamma measure of dawson-watanabe."""
    laplace_exponent: Text = None
    """For the prior nrmi: a formula in u."""
    levy_density: Text = None
    """For the prior nrmi: a formula in s."""
    assume_bernstein: bool = False
    """Take the exponent to be a Bernstein function on your word."""

    def with_free_pace(self) -> Self:
        """These options, with a name for the speed or the rate of redraws if it was left out."""
        if self.model == "refresh":
            return dataclasses.replace(self, rate="rate" if self.rate is None else self.rate)
        return dataclasses.replace(self, speed="speed") if self.speed is None and self.model != "death" else self

    def build(self, labels: Sequence[Label] = (), reading: FileOptions = FileOptions(), with_prior: bool = True) -> Any:
        """The model; or, if not `with_prior`, something with its transition probabilities."""
        return self.build_on(self.read_base(labels, reading), with_prior)

    def build_on(self, base: BaseLike, with_prior: bool = True, symbolic: bool = False) -> Any:
        """If `symbolic`, a parameter that was left out stands for itself."""
        given = {name: value for name, value in vars(self).items() if value not in (None, False)}
        unused = {name: value for name, value in given.items() if name not in ("model", "prior", "base")}

        def taken(names: str) -> dict[str, Any]:
            for name in names.split():
                if symbolic and name not in unused and name in ("theta", "sigma", "beta"):
                    unused[name] = name
                elif name not in unused and not name.startswith("["):
                    raise ExactFilterError(f"this model needs --{name}, as in --{name} 1/2")
            return {name: unused.pop(name) for word in names.split() if (name := word.strip("[]")) in unused}

        if self.model in ("fleming-viot", "dawson-watanabe"):
            if self.prior != "dirichlet":
                raise ExactFilterError(f"--prior {self.prior} goes with --model refresh, not with {self.model}")
            gamma = self.model == "dawson-watanabe"
            kind: Any = ef.DawsonWatanabe if gamma else ef.FlemingViot
            model = kind(**taken("theta beta [speed]" if gamma else "theta [speed]"), base=base)
        else:
            redraws = self.model == "refresh"
            model = ef.Redraw(**taken("[rate]")) if redraws else ef.DeathProcess(**taken("rate"))
            if with_prior or unused:
                own = self.prior == "dirichlet" and (self.laplace_exponent or self.levy_density)
                kind, names = _PRIORS["nrmi" if own else self.prior]
                prior = kind(**taken(names), base=base)
                model = ef.Refresh(prior, model.rate) if redraws else ef.Model(prior, model)
        if unused:
            name = next(iter(unused))
            raise ExactFilterError(
                f"--{name.replace('_', '-')} is no parameter of this model; {_HOMES.get(name, _PRIOR_HOME)}"
            )
        return model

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
        pairs = [item.rpartition("=") for item in self.base.split(",")]
        masses: dict[Label, str] = {label.strip(): mass for label, _, mass in pairs}
        if "" in masses or len(masses) < len(pairs):
            raise ExactFilterError(f"--base {shown(self.base)} must name each type once, as in a=1/2,b=1/4")
        return masses


def needing(model: Any, method: str) -> Any:
    """The model's method, if it has one of that name."""
    if not hasattr(model, method):
        raise ExactFilterError(f"{type(model).__name__} has no {method.replace('_', ' ')}; choose another --model")
    return getattr(model, method)
