"""Maximum likelihood. The likelihood at the estimate is proven; that it is the maximum is not."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import checked_digits
from exactfilter.data.samples import Data
from exactfilter.display import plots
from exactfilter.display.tables import Table
from exactfilter.duals.speeds import Speeds
from exactfilter.errors import ExactFilterError, PrecisionError, TooLargeError, shown
from exactfilter.resources import track

Status = Literal["interior", "lower boundary", "upper boundary", "flat", "not converged"]
Point = Any  # a NumPy vector of unbounded coordinates

ESTIMATE_DIGITS = 8
_SEARCH_DIGITS = 20
_MAX_ITERATIONS = 80
_DIFFERENCE = 1e-4
_LONGEST_STEP = 2.0
_CONVERGED = 1e-9
_NEGLIGIBLE = 1e-6  # a slope of the log-likelihood
_UNCURVED = 1e-4
_INVOLVED = 0.05  # the least part that a parameter must have in a direction
_LEVEL = 1e-3  # a change of the log-likelihood that is too small to matter
_DEEP = 3.0  # a fall beyond which no higher ground is looked for
_STRIDES = (1, 2, 3, 4, 6, 8, 10, 12, 15, 18, 21, 24)  # how far away a direction without curvature is probed


def number(value: Parameter, name: str) -> float:
    expression = parameters.parameter(value, name)
    if expression.free_symbols:
        raise ExactFilterError(f"{name} must be a number, not {shown(value)}")
    return float(expression)


@dataclasses.dataclass(frozen=True)
class Range:
    """An open interval, searched through a logarithm or a logit."""

    lower: float = 0
    upper: float = math.inf
    start: float = 1

    @classmethod
    def between(cls, lower: Parameter, upper: Parameter | None, name: str) -> "Range":
        low, high = number(lower, f"a bound on {name}"), math.inf
        if upper not in (None, math.inf):
            high = number(upper, f"a bound on {name}")
        if not low < high:
            raise ExactFilterError(f"the lower bound on {name} must be below the upper one")
        return cls(low, high, low + max(1, abs(low)) if high == math.inf else (low + high) / 2)

    @classmethod
    def defaults(
        cls, pace: Any, typical_gap: float, masses: Iterable[sympy.Expr], sigma: Any = None
    ) -> dict[str, "Range"]:
        """A speed or rate starts on the data's time scale. Base masses and sigma lie between 0 and 1."""
        masses = list(masses)
        ranges = {mass.name: cls(0, 1, 1 / (len(masses) + 1)) for mass in masses if mass.is_Symbol}
        paces = pace.speeds if isinstance(pace, Speeds) else [pace]
        ranges |= {one.name: cls(start=0.3 / typical_gap) for one in paces if isinstance(one, sympy.Symbol)}
        return ranges | ({sigma.name: cls(0, 1, 0.5)} if isinstance(sigma, sympy.Symbol) else {})

    def coordinate(self, value: float) -> float:
        if not self.lower < value < self.upper:
            raise ExactFilterError(f"the start {value:g} is not strictly between {self.lower:g} and {self.upper:g}")
        return math.log((value - self.lower) / (self.upper - value if self.upper < math.inf else 1))

    def value(self, coordinate: float) -> float:
        grown = math.exp(coordinate)
        return self.lower + (grown if self.upper == math.inf else (self.upper - self.lower) * grown / (1 + grown))

    def reaches_bound(self, coordinate: float) -> bool:
        """Whether doubles can hardly tell the value from a bound."""
        return self.slope(coordinate) < 1e-14 * abs(self.value(coordinate))

    def rounded(self, coordinate: float, digits: int, within: float = 0.1) -> sympy.Rational:
        """The value to `digits` digits, or to more if it would move too far in its coordinate, as it may at a bound."""
        value = self.value(coordinate)
        decimals = (f"{value:.{places}e}" for places in range(digits - 1, 17))
        close = (text for text in decimals if abs(float(text) - value) <= within * self.slope(coordinate))
        return parameters.parameter(next(close), "an estimate")

    def slope(self, coordinate: float) -> float:
        return (self.value(coordinate) - self.lower) / (1 if self.upper == math.inf else 1 + math.exp(coordinate))


@dataclasses.dataclass(frozen=True, repr=False)
class Fit:
    """`log_likelihood` is proven at the exact `estimates`, which `model` carries.

    The estimates and their standard errors, from the observed information, are numerical and not proven. A parameter
    whose `status` is not "interior" has no standard error.
    """

    estimates: dict[str, sympy.Rational]
    standard_errors: dict[str, float | None]
    status: dict[str, Status]
    log_likelihood: sympy.Expr
    model: Any
    _problem: tuple[Any, Data, dict[str, Range], int, bool]
    _profiles: dict[Any, Table] = dataclasses.field(default_factory=dict, compare=False)

    def table(self) -> Table:
        rows = [
            [name, sympy.Float(value, ESTIMATE_DIGITS), error and sympy.Float(error, 4), self.status[name]]
            for (name, value), error in zip(self.estimates.items(), self.standard_errors.values(), strict=True)
        ]
        title = "Maximum likelihood, found numerically: not proven, and not known to be the global maximum"
        if "not converged" in self.status.values():
            title = "No maximum was found. Try another start; if masses add up to 1, write the last as 1 - p - q"
        return Table(["parameter", "estimate", "standard error", "status"], rows, title)

    def __repr__(self) -> str:
        return f"{self.table().text()}\nLog-likelihood at the estimate (proven): {self.log_likelihood}"

    def profile(self, name: str, values: Iterable[Parameter] | None = None) -> Table:
        """The likelihood maximized over the other parameters, at `values` or on a grid around the estimate."""
        if name not in self.estimates:
            raise ExactFilterError(f"{shown(name)} is not among the fitted parameters {shown(list(self.estimates))}")
        given = self._grid(name) if values is None else values
        key = name, tuple(parameters.parameter(value, name) for value in given)
        if key not in self._profiles:
            self._profiles[key] = self._profile(*key)
        return self._profiles[key]

    def _grid(self, name: str) -> list[sympy.Rational]:
        """Around an interior estimate; otherwise a wide one around the start, to show the way to the boundary."""
        known, error = self._problem[2][name], self.standard_errors[name]
        centre = known.coordinate(float(self.estimates[name]) if error else known.start)
        spacing = min(1.0, error / known.slope(centre)) / 2 if error else 1.0
        return [known.rounded(centre + spacing * step, 4, spacing / 10) for step in range(-5, 6)]

    def _profile(self, name: str, values: Sequence[sympy.Expr]) -> Table:
        model, data, ranges, digits, ordered = self._problem
        others = {
            key: dataclasses.replace(known, start=float(self.estimates[key])) if self.standard_errors[key] else known
            for key, known in ranges.items()
            if key != name
        }
        rows = []
        for value in track(values, f"Profiling {name}"):
            inner = fit(model.subs(**{name: value}), data, others, digits, ordered)
            shorter = (sympy.Float(x, ESTIMATE_DIGITS) for x in (value, *inner.estimates.values()))
            rows.append([*shorter, inner.log_likelihood])
        return Table([name, *others, "log-likelihood"], rows, f"Profile likelihood of {name}")

    def plot(self, name: str | None = None, ax: Any = None) -> Any:
        """The profile likelihood of one parameter, by default the first."""
        table = self.profile(name or next(iter(self.estimates)))
        across, up = table.floats(0), table.floats(-1)
        ax = plots.line(across, up, table.title, (table.columns[0], "log-likelihood"), ax)
        ax.set_xscale("log" if 0 < 20 * across[0] < across[-1] else "linear")
        return ax


class _Surface:
    """The log-likelihood over the coordinates, less its value at `point`, so that doubles hold the differences."""

    def __init__(self, model: Any, data: Data, ranges: Mapping[str, Range]) -> None:
        self.model, self.data, self.ranges = model, data, ranges
        self.point = np.array([known.coordinate(known.start) for known in ranges.values()])
        self._height = self._exactly(self.point)

    def values(self, point: Point, digits: int) -> dict[str, sympy.Rational]:
        pairs = zip(self.ranges.items(), point, strict=True)
        return {name: known.rounded(coordinate, digits) for (name, known), coordinate in pairs}

    def _exactly(self, point: Point) -> sympy.Expr:
        return self.model.subs(**self.values(point, 16)).log_likelihood(self.data, _SEARCH_DIGITS)

    def _probe(self, step: Point) -> sympy.Expr:
        try:
            return self._exactly(self.point + step)
        except (TooLargeError, PrecisionError):
            raise
        except ExactFilterError:  # outside the parameter space
            return -sympy.oo

    def rise(self, step: Point) -> float:
        return float(self._probe(step) - self._height)

    def climb(self, step: Point) -> bool:
        """Take the step if it goes up."""
        height = self._probe(step)
        if not height > self._height:
            return False
        self.point, self._height = self.point + step, height
        return True

    def derivatives(self) -> tuple[Point, Any]:
        """The gradient, and minus the Hessian, by central differences."""
        steps = np.eye(len(self.point)) * _DIFFERENCE
        up, down = (np.array([self.rise(side * step) for step in steps]) for side in (1, -1))
        curvature = np.diag(-up - down)
        with np.errstate(invalid="ignore"):
            for i, j in itertools.combinations(range(len(steps)), 2):
                both = -self.rise(steps[i] + steps[j]) - self.rise(-steps[i] - steps[j])
                curvature[i, j] = curvature[j, i] = (both - curvature[i, i] - curvature[j, j]) / 2
            return (up - down) / (2 * _DIFFERENCE), curvature / _DIFFERENCE**2

    def explore(self, direction: Point) -> Literal["level", "falls", "climbed"]:
        """Look far along `direction`, without its small parts. If there is higher ground, go there."""
        direction = np.where(abs(direction) > _INVOLVED, direction, 0)
        lowest = 0.0
        with contextlib.suppress(TooLargeError):  # far away, the likelihood may be out of reach
            for step in np.outer(_STRIDES, direction):
                if lowest < -_DEEP or any(map(Range.reaches_bound, self.ranges.values(), self.point + step)):
                    break
                rise = self.rise(step)
                if rise > _LEVEL and self.climb(step):
                    return "climbed"
                lowest = min(lowest, rise)
        return "falls" if lowest < -_LEVEL else "level"


def fit(model: Any, data: Data, ranges: dict[str, Range], digits: int, ordered: bool) -> Fit:
    checked_digits(digits)
    surface = _Surface(model, data, ranges)
    errors, status = _maximize(surface) if ranges else ([], [])
    estimates = surface.values(surface.point, ESTIMATE_DIGITS)
    fitted = model.subs(**estimates)
    slopes = map(Range.slope, ranges.values(), surface.point)
    scaled = {name: error and error * slope for name, error, slope in zip(ranges, errors, slopes, strict=True)}
    by_name = dict(zip(ranges, status, strict=True))
    height = fitted.log_likelihood(data, digits, ordered=ordered)
    return Fit(estimates, scaled, by_name, height, fitted, (model, data, ranges, digits, ordered))


def _maximize(surface: _Surface) -> tuple[list[float | None], list[Status]]:
    """Newton's method, with the curvature made positive and the step shortened until it climbs."""
    for _ in track(range(_MAX_ITERATIONS), "Fitting"):
        gradient, curvature = surface.derivatives()
        if not np.isfinite(curvature).all():
            break
        sizes, axes = np.linalg.eigh(curvature)
        slopes = axes.T @ gradient
        moves = np.clip(slopes / np.maximum(abs(sizes), _NEGLIGIBLE), -_LONGEST_STEP, _LONGEST_STEP)
        step = axes @ np.where((abs(slopes) < _NEGLIGIBLE) & (abs(sizes) < _UNCURVED), 0, moves)
        while abs(step).max() > _CONVERGED and not surface.climb(step):
            step /= 3
        settled = abs(step).max() < math.sqrt(_CONVERGED)  # the next step would be about the square of this one
        if settled and (verdict := _classified(surface, sizes, axes)):
            return verdict
    return [None] * len(surface.point), ["not converged"] * len(surface.point)


def _classified(surface: _Surface, sizes: Point, axes: Any) -> tuple[list[float | None], list[Status]] | None:
    """Follow each direction without curvature, to tell a maximum at the boundary from a flat likelihood.

    None if that led off a plateau, so that the search goes on.
    """
    curved = sizes > _UNCURVED
    status: list[Status] = ["interior"] * len(sizes)
    for axis in axes.T[~curved]:
        if (ahead := surface.explore(axis)) == "climbed" or (behind := surface.explore(-axis)) == "climbed":
            return None
        for index in np.flatnonzero(abs(axis) > _INVOLVED):
            rising = (ahead == "level") == (axis[index] > 0)
            status[index] = "flat" if ahead == behind else "upper boundary" if rising else "lower boundary"
    errors = np.sqrt((axes[:, curved] ** 2 / sizes[curved]).sum(axis=1))
    return [float(error) if state == "interior" else None for error, state in zip(errors, status, strict=True)], status
