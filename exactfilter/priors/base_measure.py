"""The base measure P_0: some atoms, and a non-atomic remainder."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Self, TypeAlias

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.numbers import sign
from exactfilter.data.samples import Label, as_label
from exactfilter.errors import ExactFilterError, shown
from exactfilter.mixture import Slot
from exactfilter.parametric import Parametric

BaseLike: TypeAlias = "BaseMeasure | Mapping[Any, parameters.Parameter] | None"


@dataclasses.dataclass(frozen=True)
class Share:
    """The label of a cell that holds this fraction of the non-atomic base, and no value seen so far."""

    fraction: sympy.Expr


class BaseMeasure(Parametric):
    """`atoms` maps labels to masses. What they leave of 1 is `diffuse`, the non-atomic mass."""

    _arguments = ("atoms",)

    def __init__(self, atoms: BaseLike = None) -> None:
        given = atoms.atoms if isinstance(atoms, BaseMeasure) else {} if atoms is None else atoms
        if not isinstance(given, Mapping):
            raise ExactFilterError(
                f"base must map labels to masses, as in {{'a': '1/2', 'b': '1/2'}}, not {shown(atoms)}. "
                "ef.uniform(labels) gives equal masses, and None a non-atomic base."
            )
        self.atoms: dict[Label, sympy.Expr] = {
            as_label(label): parameters.positive(mass, f"the base mass of {shown(label)}")
            for label, mass in given.items()
        }
        remainder = 1 - sympy.Add(*self.atoms.values())
        remainder = sympy.cancel(remainder) if remainder.free_symbols else remainder
        if sign(remainder) == -1:
            raise ExactFilterError(f"the base masses add up to {shown(1 - remainder)}; scale them to at most 1")
        self.diffuse: sympy.Expr = sympy.S.Zero if sign(remainder) == 0 else remainder

    def mass(self, label: Label) -> sympy.Expr | None:
        """The mass of an atom or a cell; None for a value of the non-atomic part."""
        return self.diffuse * label.fraction if isinstance(label, Share) else self.atoms.get(label)

    @property
    def degenerate(self) -> bool:
        """Whether one atom has all the mass, so that the signal is a constant."""
        return len(self.atoms) == 1 and self.diffuse == 0

    def allows(self, label: Label) -> bool:
        return label in self.atoms or self.diffuse != 0

    def pooled(self, labels: tuple[Label, ...]) -> "BaseMeasure":
        """The atoms `labels`, and one more for everything else."""
        kept = {label: self.atoms[label] for label in labels}
        rest = BaseMeasure(kept).diffuse
        return BaseMeasure(kept if rest == 0 else kept | {Slot.REST: rest})

    def inputs(self) -> Iterator[sympy.Expr]:
        return iter(self.atoms.values())

    def _substituted(self, values: dict[str, sympy.Expr]) -> Self:
        return type(self)({label: parameters.substituted(mass, values) for label, mass in self.atoms.items()})

    def __hash__(self) -> int:
        return len(self.atoms)

    def __bool__(self) -> bool:
        return bool(self.atoms)

    def __repr__(self) -> str:
        return repr(self.atoms)


def uniform(labels: Any) -> dict[Label, sympy.Rational]:
    """A base with equal masses.

    >>> uniform(["a", "b"])
    {'a': 1/2, 'b': 1/2}
    """
    if isinstance(labels, str):
        raise ExactFilterError(f"give the labels as a list, not as the text {shown(labels)}")
    distinct = dict.fromkeys(map(as_label, labels))
    return {label: sympy.Rational(1, len(distinct)) for label in distinct}
