"""Checks a history against a model at once, before anything is computed."""

import functools
from collections.abc import Iterator, Sequence

import sympy

from exactfilter.arithmetic.exact import Exact
from exactfilter.arithmetic.parameters import MAX_COUNT
from exactfilter.duals.dual import Dual
from exactfilter.duals.kingman import Kingman
from exactfilter.duals.redraw import Redraw
from exactfilter.errors import ExactFilterError, shown
from exactfilter.judge import Equation
from exactfilter.models.consistency import ForcedRates, judge_of, reversibility, telling_pairs, with_few_atoms
from exactfilter.priors.base_measure import BaseMeasure
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.prior import Prior
from exactfilter.routes.events import Event, gaps_of, labels_of, size_of


def check_labels(base: BaseMeasure, events: Sequence[Event]) -> None:
    base.check(label for event in events for label in labels_of(event))
    if size_of(events) > MAX_COUNT:
        raise ExactFilterError(f"the data may hold at most {MAX_COUNT:,} observations")


def check_history(prior: Prior, dual: Dual, events: Sequence[Event]) -> list[sympy.Expr]:
    """Refuse what the model cannot produce, and return the expressions that its arithmetic has to know."""
    check_labels(prior.base, events)
    inputs = [*prior.inputs(), *dual.inputs_up_to(size_of(events)), *gaps_of(events)]
    require_consistent(prior, dual, size_of(events))
    return inputs


def require_consistent(prior: Prior, dual: Dual, level: int) -> None:
    """Refuse a pair that the rates up to `level` refute. A variance adds two observations, so level 1 counts as 2."""
    fleming_viot = type(prior) is Dirichlet and type(dual) is Kingman and prior.theta == dual.theta
    if not level or fleming_viot or type(dual) is Redraw or dual.frozen or prior.base.degenerate:
        return
    passed = _levels_passed(prior, dual)
    levels = range(passed[-1] + 1, max(level, 2) + 1)
    if not levels:
        return
    forced = ForcedRates.of(prior, dual)
    if forced and forced.hold_at_every_level():
        passed.append(MAX_COUNT)
        return
    equations = forced.equations(levels) if forced else _slopes(with_few_atoms(prior), dual, levels)
    _, fault = judge_of(prior, dual).settle(equations)
    if fault:
        raise ExactFilterError(
            f"{shown(prior)} and {shown(dual)} cannot be a model. These should be equal: {fault.case}. They are "
            f"{shown(fault.left)} and {shown(fault.right)}. Change the prior or the rates; ef.verify(model) says more."
        )
    passed.append(levels[-1])


@functools.lru_cache(maxsize=256)
def _levels_passed(prior: Prior, dual: Dual) -> list[int]:
    return [1]


def _slopes(prior: Prior, dual: Dual, levels: range) -> Iterator[Equation]:
    exact = Exact([*prior.inputs(), *dual.inputs_up_to(levels[-1])])
    prior.cost(exact, levels.stop).require("Checking this pair", "Use FlemingViot or Refresh, which need no check")
    return reversibility(exact, prior, dual, telling_pairs(prior.base, levels))
