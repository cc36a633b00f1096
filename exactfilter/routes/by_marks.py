"""The means and variances of all lumped values, from one pass of the filter with marked copies."""

import collections
import dataclasses
import math
from collections.abc import Container, Iterator

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.data.samples import Label, Sample
from exactfilter.families import pairing
from exactfilter.families.labelled import LabelledCounts
from exactfilter.families.marked import MARKS, MarkedCounts
from exactfilter.filtering.filter import cost_of, filtered, outline
from exactfilter.filtering.history import History, Join
from exactfilter.filtering.plan import Needs
from exactfilter.mixture import Mixture, Slot
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.resources import Cost
from exactfilter.routes.by_filter import family_of
from exactfilter.routes.route import Counted, Question, Route, count_steps

_MANY_LABELS = 6


def by_marks(question: Question) -> Iterator[ByMarks]:
    """For a mean or a variance under the Dirichlet prior, of a value that lies on one side of the law's time."""
    arithmetic, prior, given = question.arithmetic, question.prior.dirichlet, question.given
    history = given.history
    is_single_moment = question.low and len(question.labels) == 1
    if not (prior and is_single_moment) or question.dual.forgets_at_once:
        return
    if history.pruned or history.label_count < _MANY_LABELS:
        return
    (label,) = question.labels
    if not history.has_seen(label) or label in given.seen_again:
        return
    family = _marked(arithmetic, family_of(arithmetic, question.prior, question.dual))
    reuse = question.times * min(question.demand, history.label_count)
    if given.smoothed:
        plan = family.family.plan(history, Needs(frozenset(), capped=True))
        assert plan.previous
        assert isinstance(plan.step, Join)
        near, far = plan.previous, plan.step.future
        if not given.past.has_seen(label):
            near, far = far, near
        yield ByMarks(family, prior, near, far, reuse)
        return
    for looks_ahead in (False, True) if given.is_last else (False,):  # the first plan serves the earlier times too
        plan = family.family.plan(history, Needs(given.seen_again, capped=True, looks_ahead=looks_ahead))
        yield ByMarks(family, prior, plan, None, reuse)


@dataclasses.dataclass(frozen=True)
class ByMarks(Route):
    """For the values that are lumped in `near`. A smoothed law has the plan of its other side as `far`."""

    family: MarkedCounts
    prior: Dirichlet
    near: History
    far: History | None
    reuse: float
    name = "marked lattice"

    @property
    def size(self) -> int:
        sizes = (outline(self.family, point).sizes for point in self.near.backwards())
        return max(bounds.plain.size * (1 + bounds.sheets) for bounds in sizes)

    def cost(self, counted: Counted | None = None) -> Cost:
        if (self.near, self.far) in _answers(self.family.arithmetic, self.family):
            return Cost()
        if counted is None:
            return self._cost(self.family.states, self.family.family.states)
        if self.near in counted[self.family]:
            return Cost()
        return self._cost(counted[self.family], counted[self.family.family])

    def count(self, counted: Counted) -> None:
        count_steps(self.near, counted[self.family])

    def whole_cost(self) -> Cost:
        return self._cost((), ())

    def _cost(self, near_done: Container[History], far_done: Container[History]) -> Cost:
        cost = cost_of(self.family, self.near, near_done)
        if self.far is None:
            return cost
        plain = self.family.family
        sides = outline(self.family, self.near).sizes.plain, outline(plain, self.far).sizes
        return cost + cost_of(plain, self.far, far_done) + pairing.cost(plain.arithmetic, *sides)

    def likelihood(self, extra: Sample) -> Value:
        """(alpha + m)_r is the sum over j of C(r, j) (alpha + j)_(r - j) m (m - 1) ... (m - j + 1)."""
        [(label, power)] = extra
        arithmetic = self.family.arithmetic
        answers = _answers(arithmetic, self.family)
        if (self.near, self.far) not in answers:
            answers[self.near, self.far] = self._moments()
        moments = answers[self.near, self.far]
        alpha = arithmetic.number(self.prior.theta) * arithmetic.number(self.prior.base.mass(label) or 0)
        return arithmetic.total(
            math.comb(power, marks)
            * arithmetic.rising_factorial(alpha + marks, power - marks)
            * moments[power, marks].get(label if marks else None, arithmetic.zero)
            for marks in range(power + 1)
        )

    def _moments(self) -> _Moments:
        state = filtered(self.family, self.near)
        found = _Moments(dict)
        for marks, values, mixture in [((), (None,), state.plain), *state.copies]:
            for power in range(max(1, len(marks)), len(MARKS) + 1):
                more = self._with_more(mixture, power)
                totals = self.family.arithmetic.sums_by(more.sheet_numbers, more.values, len(values))
                found[power, len(marks)] = dict(zip(values, totals, strict=True))
        return found

    def _with_more(self, mixture: Mixture, count: int) -> Mixture:
        """With `count` more observations of no value in particular, and with the far side's data."""
        arithmetic = self.family.arithmetic
        more = mixture.added({Slot.LUMPED: count})
        rising = arithmetic.rising(self.prior.theta, int(more.levels.max(initial=count)))
        more = more.with_values(more.values * (rising[:-count] / rising[count:])[mixture.levels])
        if self.far is None:
            return more
        return pairing.paired(arithmetic, self.prior, more, filtered(self.family.family, self.far))


_Moments = collections.defaultdict[tuple[int, int], dict[Label, Value]]  # by power and number of marks, for each value


@remembered
def _answers(arithmetic: Arithmetic, family: MarkedCounts) -> dict[tuple[History, History | None], _Moments]:
    return {}


@remembered
def _marked(arithmetic: Arithmetic, family: LabelledCounts) -> MarkedCounts:
    return MarkedCounts(family)
