"""Plots. Matplotlib is an extra, and is imported only when something is drawn."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from exactfilter.display.tables import printable
from exactfilter.errors import ExactFilterError


@dataclasses.dataclass(frozen=True)
class Curve:
    name: str
    means: Sequence[float]
    bands: Sequence[tuple[float, ...]]
    observed: Sequence[float]


def axes(ax: Any = None, window: bool = True) -> Any:
    """`ax`, or new axes; without a `window` they need no display."""
    if ax is not None:
        return ax
    try:
        from matplotlib import figure, pyplot
    except ImportError:
        raise ExactFilterError("plots need Matplotlib; install the extra `plot`") from None
    return (pyplot.figure if window else figure.Figure)(figsize=(8, 4.5), layout="constrained").subplots()


def _shortened(words: str, length: int) -> str:
    """A long name would squeeze the axes out of the picture."""
    return printable(words if len(words) <= length else words[: length - 3] + "...")


def _finish(ax: Any, title: str, across: str, up: str) -> Any:
    ax.set_title(printable(title), parse_math=False)
    ax.set_xlabel(_shortened(across, 80), parse_math=False)
    ax.set_ylabel(up)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def trajectories(
    times: Sequence[float], sampled: Sequence[float], curves: Sequence[Curve], title: str, quantity: str, ax: Any
) -> Any:
    ax, handles = axes(ax), []
    for rank, curve in enumerate(curves):
        ordered, means, bands = zip(*sorted(zip(times, curve.means, curve.bands, strict=True)), strict=True)
        (line,) = ax.plot(ordered, means, marker="." if len(times) < 30 else None)
        lower, upper = zip(*bands, strict=True)
        if len(times) > 1:
            ax.fill_between(ordered, lower, upper, color=line.get_color(), alpha=0.18, linewidth=0)
        else:  # each bar is narrower than the last, so that none is hidden
            ax.vlines(ordered, lower, upper, color=line.get_color(), alpha=0.25, linewidth=10 * (len(curves) - rank))
            ax.set_xticks(sorted({*times, *sampled}) if len(sampled) < 10 else ax.get_xticks())
        ax.plot(sampled, curve.observed, "x", color=line.get_color(), markersize=6 if len(sampled) < 30 else 3)
        handles.append(line)
    handles += ax.plot([], [], "x", color="grey")
    legend = ax.legend(handles, ["name"] * len(handles), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    # Set afterwards: Matplotlib would hide a name that starts with "_", and read "$x$" as mathematics.
    for text, name in zip(legend.get_texts(), [*(curve.name for curve in curves), "observed"], strict=True):
        text.set(text=_shortened(name, 30), parse_math=False)
    return _finish(ax, title, "time", quantity)


def bars(names: Sequence[str], weights: Sequence[float], title: str, across: str, ax: Any) -> Any:
    ax = axes(ax)
    ax.bar(range(len(names)), weights)
    ax.set_xticks(range(len(names)), [_shortened(name, 30) for name in names], rotation=90, parse_math=False)
    return _finish(ax, title, across, "weight")


def line(across: Sequence[float], up: Sequence[float], title: str, names: tuple[str, str], ax: Any) -> Any:
    ax = axes(ax)
    ax.plot(across, up, marker="." if len(across) < 30 else None)
    return _finish(ax, title, *names)
