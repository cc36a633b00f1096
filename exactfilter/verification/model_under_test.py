"""A model made ready for checking: one exact arithmetic, symbolic gaps, and a projection on two cells.

The checks reach the filter only here, and only through the calls that users make.
"""

import functools
from collections.abc import Iterable, Iterator
from typing import TypeVar

import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.exact import Exact
from exactfilter.data.samples import Sample
from exactfilter.display.tables import headings
from exactfilter.duals.redraw import Redraw
from exactfilter.judge import Equation
from exactfilter.lattices.lattice import Counts, Lattice
from exactfilter.laws import consistency
from exactfilter.laws.consistency import judge_of
from exactfilter.models.model import Model
from exactfilter.parametric import Parametric
from exactfilter.priors.base_measure import BaseMeasure, uniform
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost
from exactfilter.verification.report import Check, Claim

P = TypeVar("P", bound=Parametric)

CELLS = ("A", "B")


def require_affordable(model: Parametric, size: int, cells: int, atoms: int = 0, elementary: bool = True) -> None:
    """Fitted to timings: each observation multiplies the work, the more so with symbols and atoms."""
    growth = 2.4 + 0.3 * min(len(model.symbols), 10) + 0.2 * min(atoms, 3)
    at_size_four = 1.5 if elementary else 5.0  # integrals are slower
    cost = Cost(at_size_four * growth ** (min(size, 100) - 4) + 0.01 * cells**2 * 2.0 ** min(cells, 100))
    cost.require(f"Verifying up to size {size} in {cells} cells", "Use a smaller size or cells")


def fresh_symbols(model: Parametric, names: Iterable[str]) -> list[sympy.Symbol]:
    """Symbols that the model does not use."""
    return list(map(sympy.Symbol, headings(names, model.symbols)))


def in_cells(counts: Counts) -> Sample:
    """The sample with these counts in A and B."""
    return tuple((cell, count) for cell, count in zip(CELLS, counts, strict=False) if count)


class ModelUnderTest:
    """`projected` is the prior on the cells A and B: two atoms of the base, or any two parts of its non-atomic mass.

    If `complementary`, B is all that lies outside A.
    """

    def __init__(self, model: Model, size: int, complementary: bool = False) -> None:
        self.model, self.dual, self.size, self.complementary = model, model.dual, size, complementary
        self.prior = consistency.with_few_atoms(model.prior)
        base = model.prior.base
        self.s, self.t, p, q = fresh_symbols(model, "stpq")
        self.masses = [*base.atoms.values(), base.diffuse * p, base.diffuse * q][:2]
        if complementary:
            self.masses[1] = 1 - self.masses[0]
        self.degenerate = base.degenerate
        self.projected = self.prior.with_base(dict(zip(CELLS, [p, q] if self.degenerate else self.masses, strict=True)))
        self.merged = self.projected.with_base({CELLS[0]: sympy.Add(*self.projected.base.atoms.values())})
        self.forced_rates = consistency.ForcedRates.of(model.prior, self.dual)
        self._likelihoods: dict[tuple[Prior, tuple[Sample, ...]], Value] = {}
        inputs = [*self.prior.inputs(), *self.projected.inputs(), *self.dual.inputs_up_to(size), self.s, self.t]
        self.exact, self.judge = Exact(inputs), judge_of(model.prior, self.dual)
        self.points: list[Counts] = [(total - j, j) for total in range(size + 1) for j in range(total + 1)]
        self.points_scope, self.samples_scope = f"two cells, |m| <= {size}", f"up to {size} observations"

    def judged(self, claim: Claim, equations: Iterable[Equation]) -> Check:
        """The verdict on a claim, from its equations."""
        return claim.judged(self.judge, equations, self.size)

    def histories(self, samples: int, size: int | None = None) -> Iterator[tuple[Sample, ...]]:
        """Every sequence of so many samples, with up to `size` observations in all."""
        return consistency.histories(self.prior.base, samples, self.size if size is None else size)

    def cell_histories(self, samples: int) -> Iterator[tuple[Sample, ...]]:
        """The same for samples in the two cells."""
        return consistency.histories(BaseMeasure(uniform(CELLS)), samples, self.size)

    @functools.cached_property
    def point(self) -> dict[str, sympy.Expr]:
        """A valid value for each symbol, for checks that need numbers."""
        symbols = self.model.symbols | self.projected.symbols | {gap.name: gap for gap in (self.s, self.t)}
        return dict(zip(symbols, self.judge.sampled(*symbols.values()), strict=True))

    @property
    def point_note(self) -> str:
        """The model's symbols at the `point`, if it has any."""
        values = ", ".join(f"{name} = {self.point[name]}" for name in self.model.symbols)
        return values and f"at {values}"

    def at_point(self, owner: P) -> P:
        """A model, prior or dual with the values of the `point`."""
        return owner.subs({name: self.point[name] for name in owner.symbols})

    def moment(self, counts: Counts) -> Value:
        """E[X(A)^i X(B)^j] under the prior."""
        if not any(counts):
            return self.exact.one
        return self.exact.number(Model(self.projected, Redraw()).start().moment(dict(in_cells(counts))))

    def likelihood(self, prior: Prior, *samples: Sample) -> Value:
        """The probability of two samples t apart, or of three at gaps of s and t."""
        if (prior, samples) not in self._likelihoods:
            times = [0, self.t] if len(samples) == 2 else [0, self.s, self.s + self.t]
            data = dict(zip(times, map(dict, samples), strict=True))
            self._likelihoods[prior, samples] = self.exact.number(Model(prior, self.dual).likelihood(data))
        return self._likelihoods[prior, samples]

    def smoothed_moment(self, first: Sample, powers: Sample, last: Sample) -> Value:
        """A moment at s, given samples in the two cells at 0 and at s + t, from the weights of the smoother."""
        law = Model(self.projected, self.dual).smooth({0: dict(first), self.s + self.t: dict(last)}, at=self.s)
        components = ((tuple(dict(counts).items()), self.exact.number(weight)) for counts, weight in law.items())
        chance = functools.partial(consistency.probability, self.exact, self.projected)
        return self.exact.total(chance(m, powers) / chance(m) * weight for m, weight in components)

    def predicted_weights(self, sample: Sample) -> dict[Counts, sympy.Expr]:
        """The weight of each component, t after `sample`."""
        labels, counts = zip(*sample, strict=True)
        law = Model(self.prior, self.dual).start().update(dict(sample)).predict(self.t)
        return {n: law.weight(dict(zip(labels, n, strict=True))) for n in Lattice(counts)}
