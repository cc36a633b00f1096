"""The likelihood of one parameter, maximized over the others."""

import math
import statistics
from collections.abc import Callable
from fractions import Fraction

import sympy

from exactfilter.errors import PrecisionError
from exactfilter.models.derivatives import Likelihood
from exactfilter.models.fitting.search import maximize
from exactfilter.models.fitting.space import Space, Values
from exactfilter.models.fitting.surface import Surface

_FARTHEST = 60  # an end of an interval that is not within so many units of the coordinate is taken to be the limit
_LONGEST_STRIDE = 4
_TOLERANCE = 1e-6  # in standard errors
_MAX_ITERATIONS = 60


def summit_at(likelihood: Likelihood, space: Space, start: Values, name: str, value: Fraction) -> Surface:
    """The surface over the other names, with its point at their maximum."""
    others = space.holding(name, value)
    surface = Surface(likelihood, others, others.coordinates(start))
    if others.names and "not converged" in maximize(surface, proven=False).status:
        raise PrecisionError(f"no maximum over the other parameters was found at {name} = {float(value):g}")
    return surface


def interval_end(
    height: Callable[[float], sympy.Expr], top: sympy.Expr, centre: float, error: float, level: float
) -> float | None:
    """The coordinate at which a profile has fallen from `top` by half a chi-squared quantile; None if it never does.

    The search goes from `centre` in the direction of `error`, a guess at the standard error. The root of twice the
    fall is nearly linear, so secants need few steps.
    """
    wanted = statistics.NormalDist().inv_cdf((1 + level) / 2)
    before, earlier = 0.0, -wanted  # the last distance from the centre, and by how much the root passed what is wanted
    inside, outside, distance = 0.0, math.inf, min(wanted * abs(error), _LONGEST_STRIDE)
    for _ in range(_MAX_ITERATIONS):
        place = centre + math.copysign(distance, error)
        excess = math.sqrt(2 * max(0, float(top - height(place)))) - wanted
        if abs(excess) < _TOLERANCE or outside - inside < 1e-12:
            return place
        if excess < 0:
            inside = distance
        else:
            outside = distance
        if inside > _FARTHEST:
            return None
        secant = math.inf if excess == earlier else distance - excess * (distance - before) / (excess - earlier)
        before, earlier = distance, excess
        if outside == math.inf:
            distance = min(secant if secant > inside else math.inf, inside + _LONGEST_STRIDE)
        else:
            distance = secant if inside < secant < outside else (inside + outside) / 2
    raise PrecisionError("the end of the profile interval was not found; look at the profile")
