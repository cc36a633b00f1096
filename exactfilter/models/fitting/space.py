"""The parameters' space, and unbounded coordinates that cover it.

Each name in turn lies between limits that are linear in the names before it, as q lies between 0 and 1 - p.
"""

import dataclasses
import itertools
import math
from collections.abc import Collection, Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import sympy

from exactfilter.errors import ExactFilterError

type Vector = npt.NDArray[np.float64]
type Values = Mapping[str, Fraction]

FINEST = 1e-15  # the error in a coordinate that rounding a value may cause during a search
FARTHEST = 200  # no logarithm or logit goes beyond this


class Linear(NamedTuple):
    """The condition that `constant` plus the sum of `slopes` times the named values is positive."""

    slopes: Values
    constant: Fraction

    def limit(self, name: str, values: Values) -> Fraction:
        """The value of `name` at which the condition is just met, given the others."""
        others = sum(slope * values[other] for other, slope in self.slopes.items() if other != name)
        return -(self.constant + others) / self.slopes[name]

    def without(self, name: str, upper: Linear) -> Linear:
        """The condition that this lower limit on `name` lies below the `upper` one."""
        ratio = -self.slopes[name] / upper.slopes[name]
        slopes = {x: self.slopes.get(x, 0) + ratio * upper.slopes.get(x, 0) for x in {*self.slopes, *upper.slopes}}
        return Linear({x: slope for x, slope in slopes.items() if slope}, self.constant + ratio * upper.constant)

    def equation(self) -> str:
        """Its boundary, as in "p + q = 1"."""
        leading = self.slopes[min(self.slopes)]
        left = sympy.Add(*(sympy.Symbol(name) * (slope / leading) for name, slope in self.slopes.items()))
        return f"{left} = {-self.constant / leading}"


class Interval(NamedTuple):
    """An open interval, reached through a logit, a logarithm or a scale. None stands for no end."""

    lower: Fraction | None
    upper: Fraction | None
    unit: Fraction  # of a coordinate over all the reals

    def value(self, coordinate: float) -> Fraction:
        """The number at this coordinate."""
        if self.lower is None:
            return self.unit * Fraction(coordinate) if self.upper is None else self.upper - _exp(-coordinate)
        grown = _exp(coordinate)
        return self.lower + (grown if self.upper is None else (self.upper - self.lower) * grown / (1 + grown))

    def coordinate(self, value: Fraction) -> float | None:
        """The inverse of `value`; None outside the interval."""
        if self.lower is None and self.upper is None:
            return float(value / self.unit)
        above, below = self._distances(value)
        return math.log(above / below) if above > 0 and below > 0 else None

    def _distances(self, value: Fraction) -> tuple[Fraction, Fraction]:
        above = Fraction(1) if self.lower is None else value - self.lower
        return above, Fraction(1) if self.upper is None else self.upper - value

    def slope(self, value: Fraction) -> Fraction:
        """The derivative of the value in its coordinate."""
        if self.lower is None and self.upper is None:
            return self.unit
        above, below = self._distances(value)
        return above * below / (1 if self.lower is None or self.upper is None else self.upper - self.lower)

    def rounded(self, coordinate: float, digits: int, within: float) -> Fraction:
        """The value to `digits` digits, or to more if its coordinate would move by more than `within`."""
        value = self.value(coordinate)
        if not value:
            return value
        leading, allowed = math.floor(math.log10(abs(value))), self.slope(value) * Fraction(within)
        decimals = (round(value, places - 1 - leading) for places in itertools.count(digits))
        return next(decimal for decimal in decimals if abs(decimal - value) <= allowed)

    def __str__(self) -> str:
        lower, upper = -math.inf if self.lower is None else self.lower, math.inf if self.upper is None else self.upper
        return f"between {float(lower):g} and {float(upper):g}"


def _exp(coordinate: float) -> Fraction:
    return Fraction(math.exp(min(max(coordinate, -FARTHEST), FARTHEST)))


@dataclasses.dataclass(frozen=True)
class Space:
    """The values of `names` that meet all `conditions`. Those in `fixed` have no coordinate."""

    names: tuple[str, ...]
    conditions: tuple[Linear, ...]
    units: Values
    fixed: Values = dataclasses.field(default_factory=dict)
    _limits: dict[str, list[Linear]] = dataclasses.field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        """Fourier-Motzkin elimination, from the last name to the first."""
        left = list(self.conditions)
        for name in reversed(self.names):
            own = self._limits[name] = [condition for condition in left if name in condition.slopes]
            lowers = [condition for condition in own if condition.slopes[name] > 0]
            uppers = [condition for condition in own if condition.slopes[name] < 0]
            implied = [lower.without(name, upper) for lower, upper in itertools.product(lowers, uppers)]
            if any(not x.slopes and x.constant <= 0 for x in implied):
                raise ExactFilterError(f"no value of {name} is within its bounds and valid for the model")
            left = [condition for condition in left if name not in condition.slopes] + implied

    def led_by(self, name: str) -> Space:
        """The same space with `name` first, so that its interval holds every value that it can take."""
        return dataclasses.replace(self, names=(name, *(other for other in self.names if other != name)))

    def holding(self, name: str, value: Fraction) -> Space:
        """The slice on which `name` has this value."""
        others = tuple(other for other in self.names if other != name)
        return dataclasses.replace(self, names=others, fixed={**self.fixed, name: value})

    def binding(self, name: str, side: int, earlier: Values) -> Linear | None:
        """The condition that gives `name` its lower (-1) or upper (1) end."""
        ends = [condition for condition in self._limits[name] if side * condition.slopes[name] < 0]
        return min(ends, key=lambda condition: side * condition.limit(name, earlier), default=None)

    def interval(self, name: str, earlier: Values) -> Interval:
        """The values that `name` can take, given the names before it."""
        lower, upper = (self.binding(name, side, earlier) for side in (-1, 1))
        return Interval(lower and lower.limit(name, earlier), upper and upper.limit(name, earlier), self.units[name])

    def values(
        self, point: Iterable[float], digits: int = 16, within: float = FINEST, ends: Mapping[str, int] | None = None
    ) -> dict[str, Fraction]:
        """The values at some coordinates, as decimals. A name in `ends` lies at its lower (-1) or upper (1) end."""
        found = dict(self.fixed)
        for name, coordinate in zip(self.names, point, strict=True):
            interval = self.interval(name, found)
            is_closed = interval.lower is not None and interval.lower == interval.upper  # by an earlier name at its end
            side = -1 if is_closed else (ends or {}).get(name)
            end = self.binding(name, side, found) if side else None
            found[name] = end.limit(name, found) if end else interval.rounded(coordinate, digits, within)
        return found

    def coordinates(self, wanted: Values, required: Collection[str] = ()) -> Vector:
        """The coordinates of the `wanted` values. One that is out of range is replaced, unless it is `required`."""
        found, point = dict(self.fixed), []
        for name in self.names:
            interval = self.interval(name, found)
            if interval.lower is not None and interval.upper is not None and interval.lower >= interval.upper:
                raise ExactFilterError(f"no value of {name} is within its bounds and valid for the model")
            coordinate = interval.coordinate(wanted[name])
            if coordinate is None and name in required:
                raise ExactFilterError(f"the start {float(wanted[name]):g} for {name} is not strictly {interval}")
            point.append(coordinate or 0.0)
            found[name] = interval.value(point[-1])
        return np.array(point)

    def jacobian(self, point: Vector) -> Vector:
        """The derivative of each name's value, by row, in each coordinate."""
        step = 1e-6
        columns = [(self.values(point + move), self.values(point - move)) for move in step * np.eye(len(point))]
        return np.array([[float(up[name] - down[name]) / (2 * step) for up, down in columns] for name in self.names])


def exact(values: Values) -> dict[str, sympy.Rational]:
    """Values as a model takes them."""
    return {name: sympy.Rational(*value.as_integer_ratio()) for name, value in values.items()}
