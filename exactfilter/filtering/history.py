"""What has happened to the signal: a chain of typed steps."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator

import sympy

from exactfilter.data.samples import Label, Sample
from exactfilter.priors.initial_law import InitialLaw


@dataclasses.dataclass(frozen=True)
class Start:
    """The signal follows the prior."""


@dataclasses.dataclass(frozen=True)
class Descend:
    """In place of `Start`: the signal has a known law, a sample is `seen` of it, and then time passes."""

    initial: InitialLaw
    seen: Sample = ()
    gap: sympy.Expr = sympy.S.Zero
    labels: frozenset[Label] | None = None  # in a plan, those that are not lumped; None stands for all
    survivors: frozenset[Label] = frozenset()


@dataclasses.dataclass(frozen=True)
class Observe:
    """A sample is seen: the update operator."""

    sample: Sample
    exposure: sympy.Expr = sympy.S.One  # for Poisson counts, their mean for each unit of intensity


@dataclasses.dataclass(frozen=True)
class Wait:
    """Time passes: the prediction operator. A plan may let it leave something out."""

    gap: sympy.Expr
    survivors: frozenset[Label] = frozenset()  # values that are seen again, so that components without them are idle
    capped: bool = False  # whether negligible components may go into the radii of others


@dataclasses.dataclass(frozen=True)
class Lump:
    """These labels no longer matter, and may share one slot (assumption A2)."""

    labels: tuple[Label, ...]


@dataclasses.dataclass(frozen=True)
class Keep:
    """Pruning: only the components with these counts of `labels` stay. A label that is new has been lost."""

    labels: tuple[Label, ...]
    rows: tuple[tuple[int, ...], ...]


@dataclasses.dataclass(frozen=True)
class Join:
    """The later data become known. The signal is reversible, so they are a history of their own, run backwards."""

    future: History
    shared: frozenset[Label]  # the labels seen on both sides


type Step = Start | Descend | Observe | Wait | Lump | Keep | Join


class History:
    """A step, and the history before it. One more step costs one step, and histories that begin alike share that.

    >>> history = History.of([Start(), Observe((("a", 2),)), Wait(sympy.S.Half), Observe((("b", 1),))])
    >>> history.length, history.size, history.labels, history.has_seen("b"), history.previous.has_seen("b")
    (4, 3, ('a', 'b'), True, False)
    """

    def __init__(self, previous: History | None, step: Step) -> None:
        self.previous, self.step = previous, step
        self.first: Step = previous.first if previous else step
        self.length: int = 1 + (previous.length if previous else 0)
        self.size: int = _size_after(previous.size if previous else 0, step)  # bounds the level
        self.pruned: bool = isinstance(step, Keep) or bool(previous and previous.pruned)
        # Labels are numbered by first sighting, in a dictionary that a chain shares until it forks.
        self._numbers: dict[Label, int] = previous._numbers if previous else {}
        self.label_count: int = previous.label_count if previous else 0
        if new := [label for label in labels_of(step) if not self.has_seen(label)]:
            if len(self._numbers) > self.label_count:
                self._numbers = dict(zip(self.labels, itertools.count(), strict=False))
            self._numbers.update(zip(new, itertools.count(self.label_count), strict=False))
            self.label_count += len(new)

    @classmethod
    def of(cls, steps: Iterable[Step]) -> History:
        """The history of these steps, of which the first is a `Start` or a `Descend`."""
        first, *others = steps
        return functools.reduce(cls, others, cls(None, first))

    def __reduce__(self) -> tuple[object, ...]:
        return History.of, (self.steps,)  # flat, since pickle would recurse along the chain

    def backwards(self) -> Iterator[History]:
        """This history, and each shorter one that it extends."""
        history: History | None = self
        while history:
            yield history
            history = history.previous

    @property
    def steps(self) -> list[Step]:
        """In order of time."""
        return [history.step for history in self.backwards()][::-1]

    @property
    def labels(self) -> tuple[Label, ...]:
        """The labels seen so far, in order of first sighting."""
        return tuple(itertools.islice(self._numbers, self.label_count))

    def has_seen(self, label: Label) -> bool:
        """Whether it is among `labels`, without listing them."""
        return self._numbers.get(label, self.label_count) < self.label_count


def labels_of(step: Step) -> list[Label]:
    """The labels that a step shows or counts, in order of time."""
    if isinstance(step, Join):
        found: dict[Label, None] = {}
        for later in step.future.backwards():
            if len(found) == step.future.label_count:
                break
            found |= dict.fromkeys(labels_of(later.step))
        return list(found)
    if isinstance(step, Descend):
        return list(step.initial.labels)
    if isinstance(step, Keep):
        return list(step.labels)
    return [label for label, _ in step.sample] if isinstance(step, Observe) else []


def gaps_of(steps: Iterable[Step]) -> list[sympy.Expr]:
    """The times that pass in these steps, apart from those of a joined future."""
    return [step.gap for step in steps if isinstance(step, Wait)]


def _size_after(size: int, step: Step) -> int:
    match step:
        case Observe(sample) | Descend(seen=sample):
            return size + sum(count for _, count in sample)
        case Keep(rows=rows):
            return max(map(sum, rows))
        case Join(future):
            return size + future.size
    return size
