"""The routes that run the filter: on the lattice, whole or lumped, and on one level."""

import dataclasses
from collections.abc import Container, Iterator

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.data.samples import Label, Sample
from exactfilter.duals.dual import Dual
from exactfilter.families.labelled import LabelledCounts
from exactfilter.families.on_lattice import OnLattice
from exactfilter.families.one_level import OneLevel
from exactfilter.families.redraws import Redraws
from exactfilter.filtering.filter import cost_of, exceeds, filtered, outline
from exactfilter.filtering.history import History
from exactfilter.filtering.plan import Needs
from exactfilter.mixture import Mixture, Slot
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost
from exactfilter.routes.route import Counted, Question, Route, count_steps

_FEW_STEPS = 12  # over more, a value that is not lumped grows so unlikely that a cut would cost it its digits
_MOST_CELLS = 12


@dataclasses.dataclass(frozen=True)
class ByFilter(Route):
    """One plan in one family. Beside likelihoods it gives a mixture with the right law, which may cost a join."""

    name: str
    family: LabelledCounts
    plan: History
    reuse: float
    for_mixture: bool = False

    @property
    def size(self) -> int:
        return max(outline(self.family, point).sizes.size for point in self.plan.backwards())

    def cost(self, counted: Counted | None = None) -> Cost:
        return self._cost(self.family.states if counted is None else counted[self.family])

    def count(self, counted: Counted) -> None:
        count_steps(self.plan, counted[self.family])

    def whole_cost(self) -> Cost:
        return self._cost(())

    def surely_exceeds(self, seconds: float) -> bool:
        return exceeds(self.family, self.plan, seconds)

    def _cost(self, done: Container[History]) -> Cost:
        if self.for_mixture:
            return cost_of(self.family, self.plan, done)
        return self.family.likelihood_cost(self.plan, done)

    def likelihood(self, extra: Sample) -> Value:
        return self.family.likelihood(self.plan, extra)

    def mixture(self, labels: frozenset[Label]) -> Mixture:
        """Weights with the right law for the masses of `labels`."""
        state = filtered(self.family, self.plan)
        others = [label for label in state.labels if label not in labels and not isinstance(label, Slot)]
        return self.family.weights(self.family.lumped(state, others) if others and self.family.lumps else state)


@remembered
def family_of(arithmetic: Arithmetic, prior: Prior, dual: Dual) -> LabelledCounts:
    """The family whose states are the mixtures of Theorem 2."""
    return (Redraws if dual.forgets_at_once else OnLattice)(arithmetic, prior, dual)


def on_lattice(question: Question) -> Iterator[ByFilter]:
    """With as many labels lumped as this law allows, or as the whole series does, or with none."""
    family, given = family_of(question.arithmetic, question.prior, question.dual), question.given
    history = given.history
    serves_later = bool(given.seen_again) and not given.smoothed
    if serves_later or (question.labels and given.is_last and history.length > _FEW_STEPS):
        shared = Needs(
            question.labels | given.seen_again, question.survivors - given.seen_again, capped=True, looks_ahead=False
        )
        yield ByFilter("lumped lattice", family, family.plan(history, shared), question.times)
    own = family.plan(history, Needs(question.labels, question.survivors, capped=True))
    yield ByFilter("lumped lattice", family, own, 1 if serves_later else question.times)
    if question.labels and family.lumps and (history.length <= _FEW_STEPS or question.prior.base.diffuse == 0):
        unlumped = family.plan(history, Needs(capped=True, looks_ahead=not serves_later))
        yield ByFilter("lattice", family, unlumped, question.times * max(1, min(question.demand, history.label_count)))


def on_one_level(question: Question) -> Iterator[ByFilter]:
    """For the Dirichlet prior, if the series and the question hold atoms alone."""
    prior, given = question.prior.dirichlet, question.given
    series = given.series.history
    if not prior or question.dual.forgets_at_once or series.pruned or not 0 < series.label_count <= _MOST_CELLS:
        return
    cells = frozenset(series.labels) | question.labels
    if cells <= prior.base.atoms.keys() and len(cells) <= _MOST_CELLS and not prior.base.degenerate:
        family = _one_level(question.arithmetic, _pooled(question.arithmetic, prior, cells), question.dual)
        reuse = question.times * min(question.demand, len(cells))
        yield ByFilter("one level", family, family.plan(given.history, Needs(capped=True)), reuse)


@remembered
def _pooled(arithmetic: Arithmetic, prior: Dirichlet, cells: frozenset[Label]) -> Dirichlet:
    """The prior on these atoms, and one cell for the rest."""
    if len(prior.base.atoms) <= len(cells) + 1 and prior.base.diffuse == 0:
        return prior
    return prior.with_base(prior.base.pooled(tuple(atom for atom in prior.base.atoms if atom in cells)))


@remembered
def _one_level(arithmetic: Arithmetic, prior: Dirichlet, dual: Dual) -> OneLevel:
    return OneLevel(arithmetic, prior, dual)
