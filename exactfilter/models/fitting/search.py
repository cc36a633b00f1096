"""The search for a maximum. It is sparing with evaluations, since each may take seconds."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from exactfilter.models.fitting.space import Vector
from exactfilter.models.fitting.surface import INVOLVED, Surface
from exactfilter.resources import track

type Status = Literal["interior", "lower boundary", "upper boundary", "flat", "not converged"]

_MAX_ITERATIONS = 80
_LONGEST_STEP = 2.0
_SHORTEST_STEP = 1e-9
_SETTLED = 1e-4  # after a Newton step this short, the next would be about its square
_NEAR = 1e-2  # after a step this short, the next is likely to be the last
_NEGLIGIBLE = 1e-6  # a slope of the log-likelihood
_UNCURVED = 1e-4
_FIRST_STRIDE, _LONGEST_STRIDE = 1.5, 4.0
_LINE_POINTS = 5
_CREEPING = 0.2  # how close to one unit a step must be, to be taken for the approach to a limit


class Summit(NamedTuple):
    """What was found at the surface's point. `spread` times its transpose is the coordinates' covariance."""

    status: list[Status]
    spread: Vector


def maximize(surface: Surface, proven: bool = True) -> Summit:
    """Newton's method, with the curvature made positive and the step shortened until it climbs.

    Plain differences lead the way. If `proven`, the last step and the curvature come from proven derivatives.
    """
    size = len(surface.point)
    near = _along_the_line(surface) if size == 1 else 0.0  # the least curvature, once the maximum is near
    for _ in track(range(_MAX_ITERATIONS), "Fitting"):
        tight = surface.proven_derivatives(near) if proven and near > _UNCURVED else None
        gradient, curvature = tight or surface.plain_derivatives()
        if not np.isfinite(curvature).all():
            break
        sizes, axes = np.linalg.eigh(curvature)
        slopes = axes.T @ gradient
        moves = np.clip(slopes / np.maximum(abs(sizes), _NEGLIGIBLE), -_LONGEST_STEP, _LONGEST_STEP)
        step = axes @ np.where((abs(slopes) < _NEGLIGIBLE) & (abs(sizes) < _UNCURVED), 0, moves)
        if sizes[0] > _UNCURVED and abs(step).max() < _NEAR:
            surface.point = surface.point + step  # so close, there is no need to check that it climbs
        else:
            while abs(step).max() > _SHORTEST_STEP and not surface.climb(step):
                step /= 3
            _hasten(surface, np.where(abs(abs(step) - 1) < _CREEPING, step, 0))
        if abs(step).max() < _SETTLED and (summit := _classified(surface, sizes, axes)):
            return summit
        near = sizes[0] if abs(step).max() < _NEAR else 0
    return Summit(["not converged"] * size, np.zeros((size, 0)))


def _hasten(surface: Surface, drift: Vector) -> None:
    """Towards a limit, Newton's method creeps by one unit a step. Take longer ones for as long as they climb."""
    for length in (2, 4, 8) if drift.any() else ():
        if surface.rise(length * drift) < _NEGLIGIBLE or not surface.climb(length * drift):
            break


def _along_the_line(surface: Surface) -> float:
    """In one dimension, come near the maximum at one evaluation a step. Returns the curvature there, or else 0."""
    heights = {0.0: 0.0}
    trial, curvature = -_FIRST_STRIDE, 0.0
    for _ in track(range(_MAX_ITERATIONS), "Fitting"):
        heights[trial] = surface.rise(np.array([trial]))
        places = sorted(heights)
        best = max(places, key=heights.__getitem__)
        index, runner_up = places.index(best), sorted(heights.values())[-2]
        if not math.isfinite(heights[trial]) or heights[best] - runner_up < _NEGLIGIBLE:
            break
        if index in (0, len(places) - 1):  # not yet between two lower points
            last = best - places[1 if index == 0 else -2]
            trial = best + float(np.clip(last * (1 if len(places) == 2 else 1.5), -_LONGEST_STRIDE, _LONGEST_STRIDE))
            continue
        trial, bend = _interpolated(heights, places[index - 1], best, places[index + 1])
        if abs(trial - best) < _NEAR / 4 and len(heights) >= _LINE_POINTS:
            best, curvature = trial, bend
            break
        if trial in heights:
            break
    surface.point = surface.point + best
    return curvature


def _interpolated(heights: dict[float, float], left: float, best: float, right: float) -> tuple[float, float]:
    """The top between `left` and `right` of the polynomial through the nearest points, and its curvature."""
    others = sorted(set(heights) - {left, best, right}, key=lambda place: abs(place - best))
    places = [left, best, right, *others[: _LINE_POINTS - 3]]
    curve = Polynomial.fit(places, [heights[place] for place in places], len(places) - 1)
    turns = [root.real for root in curve.deriv().roots().astype(complex) if left < root.real < right]
    top = max(turns, key=lambda place: float(curve(place)), default=best)
    return float(top), -float(curve.deriv(2)(top))


def _classified(surface: Surface, sizes: Vector, axes: Vector) -> Summit | None:
    """Follow each direction without curvature, to tell a maximum at the boundary from a flat likelihood.

    None if that led off a plateau, so that the search goes on.
    """
    curved = sizes > _UNCURVED
    status: list[Status] = ["interior"] * len(sizes)
    for axis in axes.T[~curved]:
        if (ahead := surface.explore(axis)) == "climbed" or (behind := surface.explore(-axis)) == "climbed":
            return None
        for index in np.flatnonzero(abs(axis) > INVOLVED):
            if ahead == behind:
                status[index] = "flat"
            else:
                rising = (ahead == "level") == (axis[index] > 0)
                status[index] = "upper boundary" if rising else "lower boundary"
        if ahead == behind:  # a name may move along a ridge through its limits, and not through its own coordinate
            jacobian = surface.space.jacobian(surface.point)
            for index in np.flatnonzero(abs(jacobian @ axis) > INVOLVED * np.linalg.norm(jacobian, axis=1)):
                if status[index] == "interior":
                    status[index] = "flat"
    return Summit(status, axes[:, curved] / np.sqrt(sizes[curved]))
