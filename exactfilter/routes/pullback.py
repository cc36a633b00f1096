"""The means and variances of all lumped values of a Fleming-Viot law, from one pass backwards through a plan.

A value's moments follow from the chance that one or two of its individuals, once lumped, are still alive at the
viewpoint. Among d lumped individuals of which d' survive a gap, j given ones do so with chance d'^(j) / d^(j) in
falling powers. That is the same for all values, so the transposed steps carry it back to where each was lumped.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from exactfilter.arithmetic.base import Arithmetic, Value, Values, array
from exactfilter.data.samples import Label, Sample
from exactfilter.duals import sweep
from exactfilter.duals.dual import Wait
from exactfilter.duals.kingman import Kingman
from exactfilter.mixture import Mixture, Slot
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.resources import Cost, magnitude
from exactfilter.routes import capping
from exactfilter.routes.events import Event
from exactfilter.routes.plan import Method, Observe, Plan

MAX_POWER = capping.SPARE_LEVELS


class Pullback:
    """For values that occur in `past` and not in `future`."""

    def __init__(
        self, arithmetic: Arithmetic, prior: Dirichlet, dual: Kingman, past: Sequence[Event], future: Sequence[Event]
    ) -> None:
        self.arithmetic, self.prior, self.dual, self.past, self.future = arithmetic, prior, dual, past, future
        self._plans: dict[int, Plan] = {}
        self._walks: dict[tuple[int, int], tuple[dict[Label, Value], Iterator[dict[Label, Value]]]] = {}

    def __str__(self) -> str:
        return f"{self._plan(0).method}, pulled back"

    @property
    def peak(self) -> int:
        return max(self._plan(0).sizes)

    @property
    def cost(self) -> Cost:
        """For all the values together. Every state is needed again on the way back."""
        plan = self._plan(0)
        kept = Cost(0, 800 * magnitude(sum(plan.sizes)))
        return Cost() if self._walks else Cost(4 * plan.costs[-1].seconds, plan.costs[-1].bytes) + kept

    def _plan(self, power: int) -> Plan:
        """The filter with so many more observations, of no value in particular, at the viewpoint."""
        if power not in self._plans:
            events = (*self.past, ((Slot.LUMPED, power),) if power else (), *self.future)
            method = Method(frozenset(), conditioned=True, capped=self.arithmetic.precision is not None, leaps=False)
            self._plans[power] = Plan(self.arithmetic, self.prior, self.dual, events, method)
        return self._plans[power]

    def likelihoods(self, extras: Sequence[Sample]) -> list[Value]:
        """Each of `extras` is empty, or one value with a count of at most `MAX_POWER`."""
        return [self._with(*extra[0]) if extra else self._tagged(0, 0, None) for extra in extras]

    def _with(self, label: Label, power: int) -> Value:
        """(alpha + m)_r is the sum over j of C(r, j) (alpha + j)_(r - j) m^(j)."""
        alpha = self.prior.theta * (self.prior.base.mass(label) or 0)
        return self.arithmetic.total(
            self.arithmetic.rising(alpha + tags, power - tags)[-1]
            * math.comb(power, tags)
            * self._tagged(power, tags, label)
            for tags in range(alpha == 0, power + 1)
        )

    def _tagged(self, power: int, tags: int, label: Label) -> Value:
        """The plan's likelihood, weighted by the number of ways to pick `tags` survivors of `label` in order."""
        plan = self._plan(power)
        if not tags:
            total = lambda: self.prior.expectation(self.arithmetic, plan.state(len(plan.steps)))  # noqa: E731
            return self.arithmetic.remember((self, power), total)
        found, walk = self._walks.pop((power, tags), ({}, self._walk(plan, tags)))
        while label not in found:
            found |= next(walk)
        self._walks[power, tags] = found, walk  # only now: an interrupted walk cannot go on
        return found[label]

    def _walk(self, plan: Plan, tags: int) -> Iterator[dict[Label, Value]]:
        """`after` has for coefficients what each component of a state contributes in the end."""
        last = plan.state(len(plan.steps))
        after = last.with_coefficients(self.prior.probabilities(self.arithmetic, last))
        for index, step in reversed(list(enumerate(plan.steps))):
            before, tagging = plan.state(index), tags if index < len(self.past) else 0
            if isinstance(step, Wait):
                after = self._before_waiting(before, after, step, tagging)
            elif isinstance(step, Observe):
                allowed = before.has(step.required)
                seen = before.rows(allowed).observed(step.sample)
                lumped = self.prior.lumping(self.arithmetic, seen.with_coefficients(1), step.lumped)
                worth = lumped.coefficients * after.coefficients[after.index_of(lumped)]
                shares = seen.coefficients * worth
                yield {x: self.arithmetic.dot(shares, _falling(seen, x, tags)) for x in step.lumped if tagging}
                after = before.with_coefficients(self.arithmetic.zero)
                after.coefficients[allowed] = worth

    def _before_waiting(self, before: Mixture, after: Mixture, wait: Wait, tags: int) -> Mixture:
        arithmetic, prior = self.arithmetic, self.prior
        survived = after.with_coefficients(after.coefficients * _falling(after, Slot.LUMPED, tags))
        kernel = self.dual.kernel_for(arithmetic, before, wait)
        worth = sweep.transposed(arithmetic, prior, before, survived, kernel)
        picks = _falling(before, Slot.LUMPED, tags)
        worth = np.where(picks > 0, worth / np.maximum(picks, 1), arithmetic.zero)
        if wait.cap is not None:
            # The tags are slots of their own to the certificate, and leave the lumped slot `tags` lower.
            least = after.rows(capping.patterns(prior, after, tags))
            each = arithmetic.total(least.coefficients / prior.probabilities(arithmetic, least))
            share = capping.overflow(arithmetic, prior, self.dual, before, wait, tags) * each
            worth[picks > 0] += prior.probabilities(arithmetic, before)[picks > 0] * share
        return before.with_coefficients(worth)


def _falling(mixture: Mixture, label: Label, length: int) -> Values:
    return array(math.perm(count, length) for count in mixture.columns([label]).sum(axis=1).tolist())
