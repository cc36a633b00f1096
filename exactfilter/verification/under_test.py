"""A model made ready for checking. The checks reach the filter only through the calls that users make."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.exact import Exact
from exactfilter.data.panel import Panel
from exactfilter.data.samples import Data, Sample
from exactfilter.display.tables import headings
from exactfilter.duals.redraw import Redraw
from exactfilter.judge import Equation, Judge
from exactfilter.lattices.lattice import Counts
from exactfilter.laws import consistency
from exactfilter.laws.conditional import Conditional
from exactfilter.laws.law import Law
from exactfilter.models.hidden_markov import HiddenMarkovModel
from exactfilter.models.model import Model
from exactfilter.parametric import Parametric
from exactfilter.priors.base_measure import BaseMeasure, uniform
from exactfilter.resources import Cost
from exactfilter.verification.definitions import defined_moment
from exactfilter.verification.report import Check, Claim

type Samples = tuple[Sample, ...]  # at successive times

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


class UnderTest[L: Conditional[object]]:
    """What the checks of any model share: one exact arithmetic, the symbolic gaps s and t, and a judge."""

    def __init__(self, model: HiddenMarkovModel[L], size: int, inputs: Iterable[sympy.Expr], judge: Judge) -> None:
        self.size = size
        self.judge = judge
        self.s, self.t = fresh_symbols(model, "st")
        self.exact = Exact([*inputs, self.s, self.t])
        self.points: list[Counts] = [(total - j, j) for total in range(size + 1) for j in range(total + 1)]
        self._likelihoods: dict[tuple[HiddenMarkovModel[L], Samples], Value] = {}

    def judged(self, claim: Claim, equations: Iterable[Equation]) -> Check:
        """The verdict on a claim, from its equations."""
        return claim.judged(self.judge, equations, self.size)

    def gaps(self, samples: Sequence[object]) -> list[sympy.Expr]:
        """Two samples are t apart, and three have gaps of s and t."""
        return [self.t] if len(samples) == 2 else [self.s, self.t]

    def _data(self, samples: Samples) -> Data:
        times = itertools.accumulate(self.gaps(samples), initial=sympy.S.Zero)
        return Data(zip(times, map(dict, samples), strict=True))

    def likelihood(self, model: HiddenMarkovModel[L], *samples: Sample) -> Value:
        """By the filter, with the `gaps` between the samples."""
        if (model, samples) not in self._likelihoods:
            self._likelihoods[model, samples] = self.exact.number(model.likelihood(self._data(samples)))
        return self._likelihoods[model, samples]

    def prepared(self, model: HiddenMarkovModel[L], histories: Iterable[Samples]) -> list[Samples]:
        """The same histories, with their likelihoods ready. As one panel they share tables, and take half the time."""
        listed = list(histories)
        if new := [samples for samples in listed if (model, samples) not in self._likelihoods]:
            panel = Panel.of_series({samples: self._data(samples) for samples in new})
            for samples, likelihood in model.likelihood(panel, each=True).items():
                self._likelihoods[model, samples] = self.exact.number(likelihood)
        return listed

    def symmetry(self, model: HiddenMarkovModel[L], pairs: Iterable[Samples]) -> Iterator[Equation]:
        """That the probability of two samples does not depend on their order."""
        for first, second in self.prepared(model, pairs):
            if first != second:
                case = f"the probability of {consistency.described(first, second)}, and of the reverse order"
                yield Equation(case, self.likelihood(model, first, second), self.likelihood(model, second, first))


class ModelUnderTest(UnderTest[Law]):
    """`projected` is the model on the cells A and B: two atoms of the base, or any two parts of its non-atomic mass.

    If `complementary`, B is all that lies outside A. `merged` has the two cells as one, and `sampled` has few atoms.
    """

    def __init__(self, model: Model, size: int, complementary: bool = False) -> None:
        self.model = model
        self.prior = consistency.with_few_atoms(model.prior)
        self.dual = model.dual
        self.complementary = complementary
        base = model.prior.base
        p, q = fresh_symbols(model, "pq")
        self.masses = [*base.atoms.values(), base.diffuse * p, base.diffuse * q][:2]
        if complementary:
            self.masses[1] = 1 - self.masses[0]
        self.degenerate = base.degenerate
        cells = dict(zip(CELLS, [p, q] if self.degenerate else self.masses, strict=True))
        self.sampled = Model(self.prior, self.dual)
        self.projected = Model(self.prior.with_base(cells), self.dual)
        self.merged = Model(self.prior.with_base({CELLS[0]: sympy.Add(*cells.values())}), self.dual)
        self._stationary_law = Model(self.projected.prior, Redraw()).start()
        self.forced_rates = consistency.ForcedRates.of(model.prior, self.dual)
        self.points_scope = f"two cells, |m| <= {size}"
        self.samples_scope = f"up to {size} observations"
        inputs = [*self.prior.inputs(), *self.projected.prior.inputs(), *self.dual.inputs_up_to(size)]
        super().__init__(model, size, inputs, consistency.judge_of(model.prior, self.dual))

    def histories(self, samples: int, size: int | None = None) -> Iterator[Samples]:
        """Every sequence of so many samples, with up to `size` observations in all."""
        return consistency.histories(self.prior.base, samples, self.size if size is None else size)

    def cell_histories(self, samples: int) -> Iterator[Samples]:
        """The same for samples in the two cells."""
        return consistency.histories(BaseMeasure(uniform(CELLS)), samples, self.size)

    def next_values(self, *samples: Sample) -> list[Sample]:
        """Every outcome of one more observation: an atom, a value in `samples`, or a new one."""
        base = self.prior.base
        known = dict.fromkeys([*base.atoms, *(label for sample in samples for label, _ in sample)])
        new = [label for label in consistency.new_values(base, self.size + 1) if label not in known]
        return [((label, 1),) for label in [*known, *new[:1]]]

    @functools.cached_property
    def point(self) -> dict[str, sympy.Expr]:
        """A valid value for each symbol, for checks that need numbers."""
        symbols = self.model.symbols | self.projected.prior.symbols | {gap.name: gap for gap in (self.s, self.t)}
        return dict(zip(symbols, self.judge.sampled(*symbols.values()), strict=True))

    @property
    def point_note(self) -> str:
        """The model's symbols at the `point`, if it has any."""
        values = ", ".join(f"{name} = {self.point[name]}" for name in self.model.symbols)
        return f"at {values}" if values else ""

    def at_point[P: Parametric](self, owner: P) -> P:
        """A model, prior or dual with the values of the `point`."""
        return owner.subs({name: self.point[name] for name in owner.symbols})

    def moment(self, counts: Counts) -> Value:
        """E[X(A)^i X(B)^j] under the prior."""
        return self.exact.number(self._stationary_law.moment(dict(in_cells(counts))) if any(counts) else 1)

    def defined_moment(self, counts: Counts) -> Value:
        """The same moment from the prior's definition, without the filter's code."""
        return defined_moment(self.exact, self.prior, self.masses, counts)
