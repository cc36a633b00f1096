"""A model made ready for checking: one exact arithmetic, symbolic gaps, and a projection on two cells."""

from collections.abc import Iterable, Iterator

import sympy

from exactfilter.arithmetic.base import Value
from exactfilter.arithmetic.exact import Exact
from exactfilter.data.samples import Sample
from exactfilter.display.tables import headings
from exactfilter.judge import Equation
from exactfilter.lattice import Counts
from exactfilter.models import consistency
from exactfilter.models.consistency import judge_of
from exactfilter.models.model import Model
from exactfilter.parametric import Parametric
from exactfilter.priors.prior import Prior
from exactfilter.routes.by_mixture import ByMixture
from exactfilter.routes.events import Event
from exactfilter.routes.inference import Inference
from exactfilter.verification.report import Check, Claim

CELLS = ("A", "B")


def fresh_symbols(model: Parametric, names: Iterable[str]) -> list[sympy.Symbol]:
    """Symbols that the model does not use."""
    return list(map(sympy.Symbol, headings(names, model.symbols)))


def in_cells(counts: Counts) -> Sample:
    return tuple((cell, count) for cell, count in zip(CELLS, counts, strict=False) if count)


class Subject:
    """`projected` is the prior on the cells A and B: two atoms of the base, or any two parts of its non-atomic mass."""

    def __init__(self, model: Model, size: int) -> None:
        self.model, self.dual, self.size = model, model.dual, size
        self.prior, base = consistency.with_few_atoms(model.prior), model.prior.base
        self.s, self.t, p, q = fresh_symbols(model, "stpq")
        self.masses = [*base.atoms.values(), base.diffuse * p, base.diffuse * q][:2]
        self.degenerate = base.degenerate
        self.projected = self.prior.with_base(dict(zip(CELLS, [p, q] if self.degenerate else self.masses, strict=True)))
        inputs = [*self.prior.inputs(), *self.projected.inputs(), *self.dual.inputs_up_to(size), self.s, self.t]
        self.exact, self.judge = Exact(inputs), judge_of(model.prior, self.dual)
        self.points: list[Counts] = [(total - j, j) for total in range(size + 1) for j in range(total + 1)]
        self.points_scope, self.samples_scope = f"two cells, |m| <= {size}", f"up to {size} observations"

    def judged(self, claim: Claim, equations: Iterable[Equation]) -> Check:
        return claim.judged(self.judge, equations, self.size)

    def histories(self, samples: int, size: int | None = None) -> Iterator[tuple[Sample, ...]]:
        return consistency.histories(self.prior.base, samples, self.size if size is None else size)

    def moment(self, counts: Counts) -> Value:
        """E[X(A)^i X(B)^j] under the prior."""
        return consistency.probability(self.exact, self.projected, in_cells(counts))

    def filtered(self, prior: Prior, *events: Event) -> ByMixture:
        """The package's own components after samples and gaps, without the check that precedes filtering."""
        inference = Inference(prior, self.dual, events)
        return inference.listing(self.exact, inference.end)

    def likelihood(self, prior: Prior, *events: Event) -> Value:
        return self.exact.remember((prior, events), lambda: self.exact.total(self.filtered(prior, *events).weights))
