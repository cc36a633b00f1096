"""Checks a history against a model at once, before anything is computed."""

import functools
from collections.abc import Iterable

import sympy

from exactfilter.arithmetic.parameters import MAX_COUNT
from exactfilter.duals.dual import Dual
from exactfilter.errors import ExactFilterError, shown
from exactfilter.filtering.history import Step, gaps_of, labels_of
from exactfilter.laws.consistency import ForcedRates, conditions, judge_of
from exactfilter.priors.base_measure import BaseMeasure
from exactfilter.priors.prior import Prior
from exactfilter.resources import timed


def check_labels(base: BaseMeasure, steps: Iterable[Step], size: int) -> None:
    """Refuse labels that the base cannot give, and a history of too many observations."""
    base.check(label for step in steps for label in labels_of(step))
    if size > MAX_COUNT:
        raise ExactFilterError(f"the data may hold at most {MAX_COUNT:,} observations")


def check_steps(prior: Prior, dual: Dual, steps: Iterable[Step], size: int) -> list[sympy.Expr]:
    """Refuse what the model cannot produce, and return the expressions that its arithmetic has to know.

    The `steps` may be only the last ones of a history of `size` observations.
    """
    steps = list(steps)
    check_labels(prior.base, steps, size)
    inputs = [*prior.inputs(), *dual.inputs_up_to(size), *gaps_of(steps)]
    require_consistent(prior, dual, size)
    return inputs


def require_consistent(prior: Prior, dual: Dual, level: int) -> None:
    """Refuse a pair that the rates up to `level` refute. A variance adds two observations, so level 1 counts as 2."""
    if not level or dual.is_known_to_suit(prior) or prior.base.degenerate:
        return
    passed = _levels_passed(prior, dual)
    levels = range(passed[-1] + 1, max(level, 2) + 1)
    if not levels:
        return
    part = dual.part_to_check(prior)
    forced = ForcedRates.of(prior, part)
    if forced and forced.hold_at_every_level():
        passed.append(MAX_COUNT)
        return
    equations = forced.equations(levels) if forced else conditions(prior, part, levels)
    _, fault = timed(lambda: judge_of(prior, part).settle(equations))
    if fault:
        these = "These" if part is dual else f"For {shown(part)} alone, these"
        raise ExactFilterError(
            f"{shown(prior)} and {shown(dual)} cannot be a model. {these} should be equal: {fault.case}. They are "
            f"{shown(fault.left)} and {shown(fault.right)}. Change the prior or the rates; ef.verify(model) says more."
        )
    passed.append(levels[-1])


@functools.lru_cache(maxsize=32)
def _levels_passed(prior: Prior, dual: Dual) -> list[int]:
    return [1]
