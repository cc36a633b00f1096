"""The means and variances of all lumped values, from one pass of the filter with tagged copies."""

import collections
import dataclasses
import math
from collections.abc import Container, Iterator

import numpy as np

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.data.samples import Label, Sample
from exactfilter.families import pairing
from exactfilter.families.labelled import LabelledCounts
from exactfilter.families.tagged import TAGS, TaggedCounts
from exactfilter.filtering.filter import cost_of, filtered, outline
from exactfilter.filtering.history import History, Join
from exactfilter.filtering.plan import Needs
from exactfilter.mixture import Mixture, Slot
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.resources import Cost
from exactfilter.routes.by_filter import family_of
from exactfilter.routes.route import Counted, Question, Route, count_steps

_MANY_LABELS = 6


def by_tags(question: Question) -> Iterator["ByTags"]:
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
    family = _tagged(arithmetic, family_of(arithmetic, question.prior, question.dual))
    reuse = question.times * min(question.demand, history.label_count)
    if given.smoothed:
        plan = family.family.plan(history, Needs(frozenset(), capped=True))
        assert plan.previous
        assert isinstance(plan.step, Join)
        sides = plan.previous, plan.step.future
        yield ByTags(family, prior, *(sides if given.past.has_seen(label) else sides[::-1]), reuse)
        return
    for looks_ahead in (False, True) if given.is_last else (False,):  # the first plan serves the earlier times too
        plan = family.family.plan(history, Needs(given.seen_again, capped=True, looks_ahead=looks_ahead))
        yield ByTags(family, prior, plan, None, reuse)


@dataclasses.dataclass(frozen=True)
class ByTags(Route):
    """For the values that are lumped in `near`. A smoothed law has the plan of its other side as `far`."""

    family: TaggedCounts
    prior: Dirichlet
    near: History
    far: History | None
    reuse: float
    name = "tagged lattice"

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
        cost, plain = cost_of(self.family, self.near, near_done), self.family.family
        if self.far is None:
            return cost
        sides = outline(self.family, self.near).sizes.plain, outline(plain, self.far).sizes
        return cost + cost_of(plain, self.far, far_done) + pairing.cost(plain.arithmetic, *sides)

    def likelihood(self, extra: Sample) -> Value:
        """(alpha + m)_r is the sum over j of C(r, j) (alpha + j)_(r - j) m (m - 1) ... (m - j + 1)."""
        ((label, power),), arithmetic = extra, self.family.arithmetic
        answers = _answers(arithmetic, self.family)
        if (self.near, self.far) not in answers:
            answers[self.near, self.far] = self._moments()
        moments = answers[self.near, self.far]
        alpha = arithmetic.number(self.prior.theta) * arithmetic.number(self.prior.base.mass(label) or 0)
        return arithmetic.total(
            math.comb(power, tags)
            * arithmetic.rising_factorial(alpha + tags, power - tags)
            * moments[power, tags].get(label if tags else None, arithmetic.zero)
            for tags in range(power + 1)
        )

    def _moments(self) -> "_Moments":
        state, found = filtered(self.family, self.near), _Moments(dict)
        for tags, values, mixture in [((), (None,), state.plain), *state.copies]:
            for power in range(max(1, len(tags)), len(TAGS) + 1):
                more = self._with_more(mixture, power)
                sheets = np.zeros(len(more), np.intp) if more.sheets is None else more.sheets
                totals = self.family.arithmetic.sums_by(sheets, more.values, len(values))
                found[power, len(tags)] = dict(zip(values, totals, strict=True))
        return found

    def _with_more(self, mixture: Mixture, count: int) -> Mixture:
        """With `count` more observations of no value in particular, and with the far side's data."""
        arithmetic, more = self.family.arithmetic, mixture.added({Slot.LUMPED: count})
        rising = arithmetic.rising(self.prior.theta, int(more.levels.max(initial=count)))
        more = more.with_values(more.values * (rising[:-count] / rising[count:])[mixture.levels])
        if self.far is None:
            return more
        return pairing.paired(arithmetic, self.prior, more, filtered(self.family.family, self.far))


_Moments = collections.defaultdict[tuple[int, int], dict[Label, Value]]  # by power and number of tags, for each value


@remembered
def _answers(arithmetic: Arithmetic, family: TaggedCounts) -> dict[tuple[History, History | None], _Moments]:
    return {}


@remembered
def _tagged(arithmetic: Arithmetic, family: LabelledCounts) -> TaggedCounts:
    return TaggedCounts(family)
