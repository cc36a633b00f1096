"""A known start: given frequencies, or a Dirichlet law that need not be the stationary one."""

import collections
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NoReturn, Self

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Array, Integers, Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.numbers import sign
from exactfilter.data.samples import Label, Sample, as_label
from exactfilter.errors import ExactFilterError, RuledOutError, shown
from exactfilter.lattices.box import column_product
from exactfilter.mixture import Mixture, Slot
from exactfilter.parametric import Parametric
from exactfilter.priors.base_measure import BaseLike, BaseMeasure, Masses, without_rounding
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.prior import Prior

type Cells = Sequence[Collection[Label]]


class InitialLaw(Parametric):
    """The mean `frequencies`, zeros included. They are certain, unless there is a `prior` around them."""

    def __init__(self, frequencies: Mapping[Label, sympy.Expr], prior: Dirichlet | None = None) -> None:
        self.frequencies, self.prior = dict(frequencies), prior
        self.labels = tuple(label for label, frequency in self.frequencies.items() if sign(frequency) != 0)

    @classmethod
    def of(cls, start: Masses | Prior | InitialLaw, base: BaseMeasure) -> InitialLaw:
        """From what a user gives. If a single atom of `base` is left out, it has the rest of the frequencies."""
        if isinstance(start, InitialLaw):
            return start
        if isinstance(start, Prior):
            if not start.dirichlet or start.base.diffuse != 0:
                raise ExactFilterError(
                    f"a start that is a law must be a Dirichlet prior on atoms alone, such as "
                    f"ef.Dirichlet(2, ef.uniform(labels)), not {shown(start)}"
                )
            return cls(start.base.atoms, start.dirichlet)
        if not isinstance(start, Mapping) or not start:
            raise ExactFilterError(
                f"the start must map labels to frequencies, as in {{'a': '3/10', 'b': '7/10'}}, or be a Dirichlet "
                f"prior, not {shown(start)}"
            )
        given = [parameters.proportion(x, f"the frequency of {shown(label)}") for label, x in start.items()]
        frequencies = dict(zip(map(as_label, start), without_rounding(given, start.values()), strict=True))
        rest = sympy.cancel(1 - sympy.Add(*frequencies.values()))
        if sign(rest) != 0:
            others = [atom for atom in base.atoms if atom not in frequencies]
            if sign(rest) == -1 or len(others) != 1 or base.diffuse != 0 or not frequencies.keys() <= base.atoms.keys():
                raise ExactFilterError(
                    f"the frequencies at the start add up to {shown(1 - rest)}, and must add up to 1"
                )
            frequencies[others[0]] = rest
        return cls(frequencies)

    def mass(self, cell: Collection[Label]) -> sympy.Expr:
        """The mean frequency of some labels together."""
        return sympy.Add(*(self.frequencies.get(label, 0) for label in cell))

    def moments(self, arithmetic: Arithmetic, seen: Sample, cells: Cells, columns: Integers) -> Array:
        """The probability of the ordered sample `seen`, and then of each row's counts in the disjoint `cells`."""
        counts, tops = collections.Counter(dict(seen)), columns.max(axis=1, initial=0).tolist()
        if not self.prior:
            tables = [arithmetic.powers(arithmetic.number(self.mass(x)), n) for x, n in zip(cells, tops, strict=True)]
            return column_product(arithmetic, tables, list(columns), columns.shape[1]) * self._chance(arithmetic, seen)
        theta, levels = self.prior.theta, columns.sum(axis=0)
        shapes = (theta * self.mass(cell) + sum(counts[label] for label in cell) for cell in cells)
        tables = [
            *map(arithmetic.rising, shapes, tops, strict=True),
            1 / arithmetic.rising(theta + counts.total(), int(levels.max())),
        ]
        return column_product(arithmetic, tables, [*columns, levels], len(levels)) * self._chance(arithmetic, seen)

    def weighed(self, arithmetic: Arithmetic, prior: Prior, state: Mixture, seen: Sample = ()) -> Mixture:
        """The weights of a filter under `prior` that has run back to the start, with this law in place of the prior."""
        state = state.having([label for label in self.labels if prior.base.mass(label) is None])
        rest = [label for label in self.labels if label not in state.positions]
        cells = [rest if label is Slot.REST else [label] for label in state.labels]
        moments = self.moments(arithmetic, seen, cells, state.columns)
        return state.with_values(state.values / prior.probabilities(arithmetic, state) * moments)

    def _chance(self, arithmetic: Arithmetic, seen: Sample) -> Value:
        if self.prior:
            return self.prior.probabilities(arithmetic, Mixture.single(arithmetic, seen))[0]
        chance = arithmetic.one
        for label, count in seen:
            chance *= arithmetic.number(self.frequencies[label]) ** count
        return chance

    def inputs(self) -> Iterator[sympy.Expr]:
        """The frequencies, and the prior's parameters."""
        return self.prior.inputs() if self.prior else iter(self.frequencies.values())

    def _substituted(self, values: dict[str, sympy.Expr]) -> Self:
        frequencies = {label: parameters.substituted(x, values) for label, x in self.frequencies.items()}
        checked = self.of(self.prior._substituted(values) if self.prior else frequencies, BaseMeasure())
        return type(self)(checked.frequencies, checked.prior)

    def __hash__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return repr(self.prior or self.frequencies)


class WithoutNewValues(Dirichlet):
    """What weights are measured against when the only values outside the atoms are those of a known start.

    Their factor theta P_0 would be zero. It cancels from every result, so it is taken as 1. At theta = 0 all types are
    such values, and (theta)_n gives way to (n - 1)!. This is no probability law, but the signal is reversible for it.
    """

    def __init__(self, theta: sympy.Expr, base: BaseLike = None) -> None:
        self.theta, self.sigma, self.base = theta, sympy.S.Zero, BaseMeasure(base if theta != 0 else None)

    def factors_at(self, arithmetic: Arithmetic, label: Label, counts: Integers) -> Array:
        """The label's factor in M(m), for these counts."""
        if self.base.mass(label) is None:
            return self._value_factors(arithmetic, counts, arithmetic.one)
        return super().factors_at(arithmetic, label, counts)

    def level_factors(self, arithmetic: Arithmetic, levels: Integers) -> Array:
        """The level's factor in M(m), for these levels."""
        if self.theta == 0:
            return 1 / arithmetic.risings(1, np.maximum(levels - 1, 0))
        return super().level_factors(arithmetic, levels)

    def predictive(self, arithmetic: Arithmetic, mixture: Mixture, sample: Sample) -> Array:
        """M(m + sample) / M(m) for each row."""
        return Prior.predictive(self, arithmetic, mixture, sample)


class NoStationaryLaw(Prior):
    """Stands for the prior of a signal without mutation, and refuses whatever would need one."""

    def __init__(self, base: BaseLike = None) -> None:
        self.base = BaseMeasure(base)

    def inputs(self) -> NoReturn:
        """Every computation asks for these first."""
        raise RuledOutError(
            "with theta = 0 the signal ends up fixed and has no stationary law; give it a known start with "
            "model.starting_from(frequencies, at=time), or --start-from"
        )
