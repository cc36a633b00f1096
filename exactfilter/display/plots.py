"""Plots. Matplotlib is an extra, and is imported only when something is drawn."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
lazy import matplotlib.axes
lazy from matplotlib import dates as date_axes
lazy from matplotlib import figure, pyplot

from exactfilter.display.tables import printable
from exactfilter.errors import ExactFilterError

type Axes = matplotlib.axes.Axes  # an alias is not evaluated, so signatures can be read without the extra


class Point(NamedTuple):
    """A mean and its interval."""

    time: float
    mean: float
    lower: float
    upper: float


class Curve(NamedTuple):
    """One type's points, and what each sample alone says of it."""

    name: str
    points: Sequence[Point]
    observed: Sequence[float]


def axes(ax: Axes | None = None, window: bool = True) -> Axes:
    """`ax`, or new axes; without a `window` they need no display."""
    if ax is not None:
        return ax
    try:
        new_figure = pyplot.figure if window else figure.Figure
    except ImportError:
        raise ExactFilterError("plots need Matplotlib; install the extra `plot`") from None
    return new_figure(figsize=(8, 4.5), layout="constrained").subplots()


def _shortened(words: str, length: int) -> str:
    """A long name would squeeze the axes out of the picture."""
    return printable(words if len(words) <= length else words[: length - 3] + "...")


def _finish(ax: Axes, title: str, across: str, up: str) -> Axes:
    ax.set_title(printable(title), parse_math=False)
    ax.set_xlabel(_shortened(across, 80), parse_math=False)
    ax.set_ylabel(up)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _time_axis(
    ax: Axes, times: Sequence[float], dates: Callable[[float], np.datetime64] | None
) -> tuple[Callable[[float], float], str]:
    """Where a time goes on the axis, and the axis's name."""
    if dates is None:
        return float, "time"
    if dates(min(times)) < np.datetime64("0600") or dates(max(times)) > np.datetime64("9000"):  # Matplotlib's range
        start = np.datetime64(0, "D")
        day = np.timedelta64(1, "D")
        return lambda time: 1970 + float((dates(time) - start) / day) / 365.2425, "year"
    ax.xaxis_date()
    ax.xaxis.set_major_formatter(date_axes.ConciseDateFormatter(ax.xaxis.get_major_locator()))
    return lambda time: float(date_axes.date2num(dates(time))), "date"


def trajectories(
    curves: Sequence[Curve],
    sampled: Sequence[float],
    joined: bool,
    title: str,
    quantity: str,
    ax: Axes | None,
    dates: Callable[[float], np.datetime64] | None = None,
) -> Axes:
    """Lines and bands if the points are close enough to be `joined`; otherwise a dot and a bar for each.

    `dates` places a time in the calendar.
    """
    ax = axes(ax)
    handles = []
    place, across = _time_axis(ax, [*sampled, *(point.time for curve in curves for point in curve.points)], dates)
    sampled = list(map(place, sampled))
    for rank, curve in enumerate(curves):
        times, means, lower, upper = zip(*curve.points, strict=True)
        times = tuple(map(place, times))
        (line,) = ax.plot(times, means, "-" if joined else ".")
        if joined:
            ax.fill_between(times, lower, upper, color=line.get_color(), alpha=0.18, linewidth=0)
        else:  # each bar is narrower than the last, so that none is hidden
            width = min(10, 200 / len(times)) * (1 - rank / len(curves)) + 0.5
            ax.vlines(times, lower, upper, color=line.get_color(), alpha=0.25, linewidth=width)
        ax.plot(sampled, curve.observed, "x", color=line.get_color(), markersize=6 if len(sampled) < 30 else 3)
        handles.append(line)
    handles += ax.plot([], [], "x", color="grey")
    legend = ax.legend(handles, ["name"] * len(handles), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    # Set afterwards: Matplotlib would hide a name that starts with "_", and read "$x$" as mathematics.
    for text, name in zip(legend.get_texts(), [*(curve.name for curve in curves), "observed"], strict=True):
        text.set(text=_shortened(name, 30), parse_math=False)
    return _finish(ax, title, across, quantity)


def bars(names: Sequence[str], weights: Sequence[float], title: str, across: str, ax: Axes | None) -> Axes:
    """A bar for each name."""
    ax = axes(ax)
    ax.bar(range(len(names)), weights)
    ax.set_xticks(range(len(names)), [_shortened(name, 30) for name in names], rotation=90, parse_math=False)
    return _finish(ax, title, across, "weight")


def line(across: Sequence[float], up: Sequence[float], title: str, names: tuple[str, str], ax: Axes | None) -> Axes:
    """One function, with the `names` of its two axes."""
    ax = axes(ax)
    ax.plot(across, up, marker="." if len(across) < 30 else None)
    return _finish(ax, title, *names)
