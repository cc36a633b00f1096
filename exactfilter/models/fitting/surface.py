"""The log-likelihood over a space's coordinates, and a point on it that only climbs."""

import contextlib
import itertools
import math
from typing import Literal

import numpy as np
import sympy

from exactfilter.errors import ExactFilterError, PrecisionError, TooLargeError
from exactfilter.models.derivatives import Differences, Entry, Likelihood
from exactfilter.models.fitting.space import Space, Vector, exact

INVOLVED = 0.05  # the least part that a parameter must have in a direction

_DIGITS = 18
_DIFFERENCE = 1e-4
_SLOPE_ERROR, _CURVATURE_ERROR = 1e-9, 1e-4  # of proven derivatives, relative to the curvature
_LEVEL = 1e-3  # a change of the log-likelihood that is too small to matter
_DEEP = 3.0  # a fall beyond which no higher ground is looked for
_STRIDES = (1, 2, 3, 4, 6, 8, 10, 12, 15, 18, 21, 24, 30, 40)  # how far away a direction without curvature is probed


class Surface:
    """Heights are measured from that at `point`, so that doubles hold their differences."""

    def __init__(self, likelihood: Likelihood, space: Space, point: Vector) -> None:
        self.likelihood, self.space, self.point = likelihood, space, point
        self._heights = {point.tobytes(): self._exactly(point)}  # here an error is the user's, and is raised

    def _exactly(self, point: Vector) -> sympy.Expr:
        return self.likelihood.logarithm(exact(self.space.values(point)), _DIGITS)

    def height(self, step: Vector | float = 0) -> sympy.Expr:
        """The log-likelihood a step away; minus infinity where the model is not valid."""
        point = self.point + step
        if (key := point.tobytes()) not in self._heights:
            try:
                self._heights[key] = self._exactly(point)
            except TooLargeError, PrecisionError:
                raise
            except ExactFilterError:
                self._heights[key] = -sympy.oo
        return self._heights[key]

    def rise(self, step: Vector) -> float:
        """How much higher it is a step away."""
        return float(self.height(step) - self.height())

    def climb(self, step: Vector) -> bool:
        """Take the step if it goes up."""
        goes_up = self.rise(step) > 0
        if goes_up:
            self.point = self.point + step
        return goes_up

    def plain_derivatives(self) -> tuple[Vector, Vector]:
        """The gradient, and minus the Hessian, by differences without a bound."""
        steps = np.eye(len(self.point)) * _DIFFERENCE
        up, down = (np.array([self.rise(side * step) for step in steps]) for side in (1, -1))
        curvature = np.diag(-up - down)
        with np.errstate(invalid="ignore"):
            for i, j in itertools.combinations(range(len(steps)), 2):
                both = -self.rise(steps[i] + steps[j]) - self.rise(-steps[i] - steps[j])
                curvature[i, j] = curvature[j, i] = (both - curvature[i, i] - curvature[j, j]) / 2
            return (up - down) / (2 * _DIFFERENCE), curvature / _DIFFERENCE**2

    def proven_derivatives(self, least_curvature: float) -> tuple[Vector, Vector] | None:
        """The same from proven enclosures, near a maximum; None where the model has no bound.

        The coordinates' own curvature is left out, since it is multiplied by a gradient that is nearly zero.
        """
        differences = Differences.around(self.likelihood, exact(self.space.values(self.point)))
        if differences is None:
            return None
        names, jacobian = self.space.names, self.space.jacobian(self.point)
        scales = dict(zip(names, np.log2(abs(jacobian).max(axis=1)), strict=True))
        pairs = list(itertools.combinations_with_replacement(names, 2))
        errors: dict[Entry, float] = {(x,): math.log2(_SLOPE_ERROR * least_curvature) - scales[x] for x in names}
        errors |= {(x, y): math.log2(_CURVATURE_ERROR * least_curvature) - scales[x] - scales[y] for x, y in pairs}
        try:
            balls = differences.enclosures(list(errors), differences.halvings_for(errors))
        except TooLargeError:
            return None
        self._heights[self.point.tobytes()] = differences.height
        gradient = np.array([float(balls[x,]) for x in names])
        hessian = np.array([[float(balls.get((x, y), balls.get((y, x), math.nan))) for y in names] for x in names])
        return jacobian.T @ gradient, -jacobian.T @ hessian @ jacobian

    def explore(self, direction: Vector) -> Literal["level", "falls", "climbed"]:
        """Look far along `direction`, without its small parts. If there is higher ground, go there."""
        direction = np.where(abs(direction) > INVOLVED, direction, 0)
        lowest = 0.0
        with contextlib.suppress(TooLargeError):  # far away, the likelihood may cost too much
            for step in np.outer(_STRIDES, direction):
                if lowest < -_DEEP:
                    break
                rise = self.rise(step)
                if rise > _LEVEL and self.climb(step):
                    return "climbed"
                lowest = min(lowest, rise)
        return "falls" if lowest < -_LEVEL else "level"
