"""What a Dawson-Watanabe history shows before any arithmetic: its extremes, and the counts that components can have."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

import sympy

from exactfilter.arithmetic.numbers import sign
from exactfilter.data.samples import Label
from exactfilter.families.gamma_cells import GammaProcess, KeepEach, LaterData
from exactfilter.filtering.history import History, Join, Keep, Observe, Step, Wait


@dataclasses.dataclass(frozen=True)
class Extremes:
    """Bounds on each label's counts and on the gaps and exposures of a series, which trimming relies on."""

    largest: Mapping[Label, int] = dataclasses.field(default_factory=dict)
    shortest: sympy.Expr | None = None
    least_exposure: sympy.Expr | None = None

    def including(self, steps: Iterable[Step], room: int = 1) -> Extremes:
        """A bound that moves restarts the filter. With `room` to spare it moves seldom."""
        larger: dict[Label, int] = {}
        shortest, least = self.shortest, self.least_exposure
        for step in dict.fromkeys(steps):
            if isinstance(step, Observe):
                if step.exposure.is_number and (least is None or sign(least - step.exposure) == 1):
                    least = step.exposure if least is None else step.exposure / room
                for label, count in step.sample:
                    if count > larger.get(label, self.largest.get(label, 0)):
                        larger[label] = count + count * (room - 1) // 2
            elif isinstance(step, Wait) and step.gap != 0:
                side = 1 if shortest is None else sign(shortest - step.gap)
                if side is None:
                    shortest = sympy.S.Zero
                elif side == 1:
                    shortest = step.gap / room
        return Extremes({**self.largest, **larger} if larger else self.largest, shortest, least)

    def for_label(self, label: Label) -> LaterData:
        """What the trimming of one label may assume."""
        return LaterData(self.largest.get(label, 0), self.shortest or sympy.S.Zero, self.least_exposure or sympy.S.One)


def supports_after(process: GammaProcess, history: History) -> dict[Label, Sequence[int]]:
    """Each label's counts in components of positive weight, in one pass over the steps since the last pruning."""
    steps: list[Step] = []
    for point in history.backwards():
        steps.append(point.step)
        if isinstance(point.step, Keep):
            break
    supports: dict[Label, Sequence[int]] = {}
    unthinned: set[Label] = set()

    def add(label: Label, lowest: int, top: int) -> None:
        """Add any count from `lowest` to `top`. A value that is seen again was alive."""
        counts = supports.get(label, range(1))
        if counts[-1] and process.dies_out(label):
            counts = counts[1:] if counts[0] == 0 else counts
            lowest = max(lowest, 1)
        shifted = range(counts[0] + lowest, counts[-1] + top + 1)
        supports[label] = shifted if isinstance(counts, range) else [count + top for count in counts]
        unthinned.add(label)

    for step in reversed(steps):
        match step:
            case KeepEach(counts=counts):
                supports, unthinned = dict(counts), set(counts)
            case Observe(sample):
                for label, count in sample:
                    add(label, count, count)
            case Wait(gap) if process.moves(gap):
                supports |= {label: range(supports[label][-1] + 1) for label in unthinned}
                unthinned.clear()
            case Join(future):
                for label, later in supports_after(process, future).items():
                    add(label, later[0], later[-1])
    return supports
