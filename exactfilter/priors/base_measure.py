"""The base measure P_0: some atoms, and a non-atomic remainder."""

import contextlib
import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol, Self

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.numbers import sign
from exactfilter.arithmetic.ranges import Kind, Ranges, each
from exactfilter.data.samples import Label, as_label
from exactfilter.errors import ExactFilterError, shown
from exactfilter.mixture import Slot
from exactfilter.parametric import Parametric


class Masses(Protocol):
    """A mapping from labels of any one type to masses."""

    def items(self) -> Iterable[tuple[Label, parameters.Parameter]]:
        """Each label with its mass."""


type BaseLike = BaseMeasure | Masses | None


@dataclasses.dataclass(frozen=True)
class Share:
    """The label of a cell that holds this fraction of the non-atomic base, and no value seen so far."""

    fraction: sympy.Expr


@dataclasses.dataclass(frozen=True)
class Pool:
    """The label of several atoms that no sample has seen, taken as one of this mass."""

    atoms: frozenset[Label]
    mass: sympy.Expr


class BaseMeasure(Parametric):
    """`atoms` maps labels to masses. What they leave of 1 is `diffuse`, the non-atomic mass."""

    def __init__(self, atoms: BaseLike = None) -> None:
        if isinstance(atoms, BaseMeasure):
            atoms = atoms.atoms
        given = {} if atoms is None else atoms
        if not isinstance(given, Mapping):
            raise ExactFilterError(
                f"base must map labels to masses, as in {{'a': '1/2', 'b': '1/2'}}, not {shown(atoms)}. "
                "ef.uniform(labels) gives equal masses, and None a non-atomic base."
            )
        masses = [parameters.positive(mass, f"the base mass of {shown(label)}") for label, mass in given.items()]
        masses = without_rounding(masses, given.values())
        self.atoms: dict[Label, sympy.Expr] = dict(zip(map(as_label, given), masses, strict=True))
        remainder = 1 - sum(masses, sympy.S.Zero)
        remainder = sympy.cancel(remainder) if remainder.free_symbols else remainder
        if sign(remainder) == -1:
            raise ExactFilterError(f"the base masses add up to {shown(1 - remainder)}; scale them to at most 1")
        self.diffuse: sympy.Expr = sympy.S.Zero if sign(remainder) == 0 else remainder

    def mass(self, label: Label) -> sympy.Expr | None:
        """The mass of an atom or a cell; None for a value of the non-atomic part."""
        if isinstance(label, Pool):
            return label.mass
        return self.diffuse * label.fraction if isinstance(label, Share) else self.atoms.get(label)

    @property
    def degenerate(self) -> bool:
        """Whether one atom has all the mass, so that the signal is a constant."""
        return len(self.atoms) == 1 and self.diffuse == 0

    def allows(self, label: Label) -> bool:
        """Whether a sample can show this label."""
        return label in self.atoms or self.diffuse != 0

    def check(self, labels: Iterable[Label], seen: Collection[Label] = ()) -> None:
        """Refuse a label that this base cannot give, or that is an atom or a `seen` value written as another type."""
        strangers = [label for label in labels if label not in self.atoms and label not in seen]
        if not strangers:
            return
        spellings = {_spelling(label): label for label in [*seen, *self.atoms]}
        for label in strangers:
            twin = spellings.get(_spelling(label), label)
            if isinstance(twin, str) != isinstance(label, str):
                raise ExactFilterError(
                    f"the value {shown(label)} is not the type {shown(twin)}: only one of them is text. "
                    "Write them alike; the labels of a file are text."
                )
            if not self.allows(label):
                raise ExactFilterError(
                    f"the value {shown(label)} is not among the atoms {shown(list(self.atoms))}, whose masses add up "
                    "to 1. Add it to the base, or leave some mass for new values."
                )

    def pooled(self, labels: tuple[Label, ...]) -> BaseMeasure:
        """The atoms `labels`, and one more for everything else."""
        kept = {label: self.atoms[label] for label in labels}
        rest = BaseMeasure(kept).diffuse
        return BaseMeasure(kept if rest == 0 else kept | {Slot.REST: rest})

    def inputs(self) -> Iterator[sympy.Expr]:
        """The masses."""
        return iter(self.atoms.values())

    def valid_ranges(self, *times: sympy.Expr) -> Ranges:
        return each(Kind.NONNEGATIVE, *times, *self.atoms.values(), self.diffuse)

    def _substituted(self, values: dict[str, sympy.Expr]) -> Self:
        return type(self)({label: parameters.substituted(mass, values) for label, mass in self.atoms.items()})

    def __hash__(self) -> int:
        return len(self.atoms)

    def __bool__(self) -> bool:
        return bool(self.atoms)

    def __repr__(self) -> str:
        return repr(self.atoms)


def _spelling(label: Label) -> Label:
    """The same for 1, 1.0 and "1"."""
    if isinstance(label, str):
        for number in (int, float):
            with contextlib.suppress(ValueError):
                return number(label)
    return label


def without_rounding(masses: Sequence[sympy.Expr], given: Iterable[parameters.Parameter]) -> list[sympy.Expr]:
    """The masses, scaled to add up to 1 if they miss it only by the rounding of floats among the `given` ones.

    >>> without_rounding([parameters.parameter(1 / 3, "a mass")] * 3, [1 / 3] * 3)
    [1/3, 1/3, 1/3]
    """
    floats = [x for x in given if isinstance(x, float | np.floating | sympy.Float)]
    if floats and (total := sympy.Add(*masses)).is_Rational:
        unit = max(float(np.finfo(type(x) if isinstance(x, np.floating) else float).eps) for x in floats)
        if abs(1 - total) <= unit * (2 + len(floats) ** 0.5):
            return [mass / total for mass in masses]
    return list(masses)


def uniform(labels: Iterable[Label]) -> dict[Label, sympy.Rational]:
    """A base with equal masses.

    >>> uniform(["a", "b"])
    {'a': 1/2, 'b': 1/2}
    """
    if isinstance(labels, str):
        raise ExactFilterError(f"give the labels as a list, not as the text {shown(labels)}")
    distinct = dict.fromkeys(map(as_label, labels))
    return {label: sympy.Rational(1, len(distinct)) for label in distinct}
