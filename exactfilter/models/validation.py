"""Checks a history against a model at once, before anything is computed."""

from collections.abc import Sequence

import sympy

from exactfilter.arithmetic.parameters import MAX_COUNT
from exactfilter.duals.dual import Dual
from exactfilter.errors import ExactFilterError, shown
from exactfilter.models.consistency import require_consistent
from exactfilter.priors.base_measure import BaseMeasure
from exactfilter.priors.prior import Prior
from exactfilter.routes.events import Event, gaps_of, labels_of, size_of


def check_labels(base: BaseMeasure, events: Sequence[Event]) -> None:
    for event in events:
        for label in labels_of(event):
            if not base.allows(label):
                raise ExactFilterError(
                    f"the value {shown(label)} is not among the atoms {shown(list(base.atoms))}, whose masses add up "
                    "to 1. Add it to the base, or leave some mass for new values."
                )
    if size_of(events) > MAX_COUNT:
        raise ExactFilterError(f"the data may hold at most {MAX_COUNT:,} observations")


def check_history(prior: Prior, dual: Dual, events: Sequence[Event]) -> list[sympy.Expr]:
    """Refuse what the model cannot produce, and return the expressions that its arithmetic has to know."""
    check_labels(prior.base, events)
    inputs = [*prior.inputs(), *dual.inputs_up_to(size_of(events)), *gaps_of(events)]
    require_consistent(prior, dual, size_of(events))
    return inputs
