"""Checks each statement of the paper for one model."""

import inspect
import pkgutil
from collections.abc import Callable, Iterable

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.errors import ExactFilterError, shown
from exactfilter.laws.conditional import Conditional
from exactfilter.models.hidden_markov import HiddenMarkovModel
from exactfilter.verification.report import ROUTE, Check, Report


def verify[L: Conditional[object]](
    model: HiddenMarkovModel[L], size: int = 4, cells: int = 3, generator: sympy.Expr | None = None
) -> Report:
    """Check A1 to A4, Propositions 1 to 3, Theorems 1 and 2 and the dual, on samples of up to `size` observations.

    Times are symbols throughout. The Wright-Fisher duality is also proved for all counts in so many `cells`.
    A `generator` is written as for `check_duality`, in the masses of one or two cells whose base masses are p and q.

    >>> import exactfilter as ef
    >>> verify(ef.Model(ef.Dirichlet(2), ef.DeathProcess("n")), size=3).passed
    False
    """
    if not isinstance(model, HiddenMarkovModel):
        raise ExactFilterError(f"verify takes a model, such as ef.FlemingViot('theta'), not {shown(model)}")
    size, cells = parameters.count(size, "the size"), parameters.count(cells, "the number of cells")
    if min(size, cells) < 2:
        raise ExactFilterError("size and cells must be at least 2; below that there is nothing to compare")
    if model._speeds:
        raise ExactFilterError("verify needs one speed for all times; a speed that changes only stretches the gaps")
    if not model.checked_by:
        raise ExactFilterError(
            f"verify has no checks for {type(model).__name__}. If the model has a known start, verify it without; "
            "a class of your own names its checks in `checked_by`"
        )
    checks_of: Callable[..., Iterable[Check]] = pkgutil.resolve_name(model.checked_by)
    if generator is not None and "generator" not in inspect.signature(checks_of).parameters:
        raise ExactFilterError(f"{type(model).__name__} has its own generator; for yours, use check_duality")
    found = checks_of(model, size, cells, **({} if generator is None else {"generator": generator}))
    checks = sorted(found, key=lambda check: (check.statement in ("Dual", ROUTE), check.statement))
    return Report(repr(model), size, tuple(checks))
