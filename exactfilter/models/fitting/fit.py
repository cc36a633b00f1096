"""The result of a fit. The likelihood at the estimate is proven; that it is the maximum is not."""

import contextlib
import dataclasses
import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.display import plots
from exactfilter.display.tables import Cell, Table
from exactfilter.errors import ExactFilterError, shown
from exactfilter.models.derivatives import Likelihood
from exactfilter.models.fitting import profiles
from exactfilter.models.fitting.layout import number
from exactfilter.models.fitting.search import Status, maximize
from exactfilter.models.fitting.space import Interval, Space, Values, exact
from exactfilter.models.fitting.surface import Surface
from exactfilter.parametric import Parametric
from exactfilter.resources import track

ESTIMATE_DIGITS = 8
_INTERVAL_DIGITS = 5
_ROUNDING = 1e-5  # how far rounding may move an estimate's coordinate
_SIDES = {"lower boundary": -1, "upper boundary": 1}


@dataclasses.dataclass(frozen=True, repr=False)
class Fit[M: Parametric]:
    """`log_likelihood` is proven at the exact `estimates`, which `model` carries.

    The estimates and their standard errors, from the observed information, are numerical and not proven. A parameter
    whose `status` is not "interior" has no standard error. `boundaries` lists the limits reached, such as "p + q = 1".
    """

    estimates: dict[str, sympy.Rational]
    standard_errors: dict[str, float | None]
    status: dict[str, Status]
    boundaries: tuple[str, ...]
    log_likelihood: sympy.Expr
    model: M
    _likelihood: Likelihood = dataclasses.field(compare=False)
    _space: Space = dataclasses.field(compare=False)
    _start: Values  # for the profiles: the interior estimates, and for the others the fit's own start
    _digits: int
    _profiles: dict[tuple[str, tuple[Fraction, ...]], Table] = dataclasses.field(default_factory=dict, compare=False)

    def table(self, level: Parameter | None = None) -> Table:
        """The estimates; with `level`, their profile intervals too."""
        rows: list[list[Cell]] = []
        for name, value in self.estimates.items():
            error = self.standard_errors[name]
            rows.append([name, sympy.Float(value, ESTIMATE_DIGITS), error and sympy.Float(error, 4), self.status[name]])
            if level is not None:
                rows[-1] += [sympy.Float(end, _INTERVAL_DIGITS) for end in self.interval(name, level)]
        title = "Maximum likelihood, found numerically: not proven, and not known to be the global maximum"
        if self.boundaries:
            title += f". It lies where {' and '.join(self.boundaries)}"
        if "not converged" in self.status.values():
            title = "No maximum was found. Try another start, or write the parameters so that their limits are linear"
        columns = ["parameter", "estimate", "standard error", "status", *(() if level is None else ("lower", "upper"))]
        return Table(columns, rows, title)

    def __repr__(self) -> str:
        return f"{self.table().text()}\nLog-likelihood at the estimate (proven): {self.log_likelihood}"

    def _range(self, name: str) -> Interval:
        if name not in self.estimates:
            raise ExactFilterError(f"{shown(name)} is not among the fitted parameters {shown(list(self.estimates))}")
        return self._space.led_by(name).interval(name, {})

    def _summit_at(self, name: str, value: Fraction) -> Surface:
        return profiles.summit_at(self._likelihood, self._space, self._start, name, value)

    def interval(self, name: str, level: Parameter = "0.95") -> tuple[float, float]:
        """The values whose profile likelihood a chi-squared test at this level does not reject. It is not proven.

        On a side where the profile never falls that far, the end is the parameter's limit, which may be infinite.
        """
        known, share = self._range(name), float(number(parameters.proportion(level, "the level", True), "the level"))
        if self.status[name] == "not converged":
            raise ExactFilterError("no maximum was found, so there is no interval; try another start")
        estimate, error = number(self.estimates[name], name), self.standard_errors[name]
        centre = known.coordinate(estimate)
        limits = {-1: known.lower, 1: known.upper}
        reached = [side for side, limit in limits.items() if limit == estimate]
        if centre is None:  # at a limit: start from just inside it
            centre = 20.0 * reached[0]
        top = self._likelihood.logarithm(self.estimates, 18)
        scale = error / float(known.slope(estimate)) if error else math.inf

        def height(coordinate: float) -> sympy.Expr:
            return self._summit_at(name, known.rounded(coordinate, 16, 1e-15)).height()

        def end(side: int) -> float:
            found = None if side in reached else profiles.interval_end(height, top, centre, side * scale, share)
            value = limits[side] if found is None else known.value(found)
            return side * math.inf if value is None else float(value)

        return end(-1), end(1)

    def profile(self, name: str, values: Iterable[Parameter] | None = None) -> Table:
        """The likelihood maximized over the other parameters, at `values` or on a grid around the estimate."""
        known = self._range(name)
        key = name, tuple(self._grid(name, known) if values is None else (number(value, name) for value in values))
        if key not in self._profiles:
            others = [other for other in self.estimates if other != name]
            rows = [self._profile_row(name, value, others) for value in track(key[1], f"Profiling {name}")]
            self._profiles[key] = Table([name, *others, "log-likelihood"], rows, f"Profile likelihood of {name}")
        return self._profiles[key]

    def _grid(self, name: str, known: Interval) -> list[Fraction]:
        """Around an interior estimate; otherwise a wide one around the start, to show the way to the boundary."""
        centre, error = known.coordinate(self._start[name]) or 0, self.standard_errors[name]
        spacing = min(1.0, error / float(known.slope(known.value(centre)))) / 2 if error else 1.0
        return [known.rounded(centre + spacing * step, 4, spacing / 10) for step in range(-5, 6)]

    def _profile_row(self, name: str, value: Fraction, others: list[str]) -> list[Cell]:
        surface = self._summit_at(name, value)
        values = exact(surface.space.values(surface.point, ESTIMATE_DIGITS, _ROUNDING))
        shorter = (sympy.Float(values[x], ESTIMATE_DIGITS) for x in (name, *others))
        return [*shorter, self._likelihood.logarithm(values, self._digits)]

    def plot(self, name: str | None = None, ax: plots.Axes | None = None) -> plots.Axes:
        """The profile likelihood of one parameter, by default the first."""
        table = self.profile(name or next(iter(self.estimates)))
        across, up = table.floats(0), table.floats(-1)
        ax = plots.line(across, up, table.title, (table.columns[0], "log-likelihood"), ax)
        ax.set_xscale("log" if 0 < 20 * across[0] < across[-1] else "linear")
        return ax


def fit[M: Parametric](model: M, likelihood: Likelihood, space: Space, start: Values, digits: int) -> Fit[M]:
    """Search from `start`, and prove the likelihood at the estimate."""
    surface = Surface(likelihood, space, space.coordinates(start))
    start = space.values(surface.point)
    summit = maximize(surface)
    status = dict(zip(space.names, summit.status, strict=True))
    sides = {name: _SIDES[state] for name, state in status.items() if state in _SIDES}
    values = space.values(surface.point, ESTIMATE_DIGITS, _ROUNDING)
    limits = [space.binding(name, side, values) for name, side in sides.items()]
    for name in sides:  # the limit itself, if the model is valid there
        with contextlib.suppress(ExactFilterError):
            reached = {x: side for x, side in sides.items() if x == name or _is_at_end(space, x, values)}
            closed = space.values(surface.point, ESTIMATE_DIGITS, _ROUNDING, reached)
            if likelihood.logarithm(exact(closed), 18) > surface.height() - 1e-9:
                values = closed
    spreads = np.linalg.norm(space.jacobian(surface.point) @ summit.spread, axis=1)
    errors = {x: float(spread) if status[x] == "interior" else None for x, spread in zip(status, spreads, strict=True)}
    estimates = exact(values)
    return Fit(
        estimates,
        errors,
        status,
        tuple(dict.fromkeys(limit.equation() for limit in limits if limit)),
        likelihood.logarithm(estimates, digits),
        model.subs(estimates),
        likelihood,
        space,
        {name: values[name] if errors[name] else start[name] for name in status},
        digits,
    )


def _is_at_end(space: Space, name: str, values: Values) -> bool:
    return space.interval(name, values).coordinate(values[name]) is None
