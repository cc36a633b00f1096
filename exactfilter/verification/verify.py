"""Checks each statement of the paper for one model."""

from collections.abc import Callable, Iterable, Iterator

from exactfilter.arithmetic import parameters
from exactfilter.errors import ExactFilterError, shown
from exactfilter.models.dawson_watanabe import DawsonWatanabe
from exactfilter.models.model import Model
from exactfilter.resources import Cost, track
from exactfilter.verification.model_under_test import ModelUnderTest
from exactfilter.verification.of_dual import dual_checks
from exactfilter.verification.of_gamma_measure import GammaChecks
from exactfilter.verification.of_pair import PairChecks
from exactfilter.verification.of_prior import prior_checks
from exactfilter.verification.of_signal import signal_checks
from exactfilter.verification.report import Check, Report


def verify(model: Model | DawsonWatanabe, size: int = 4, cells: int = 3) -> Report:
    """Check A1 to A4, Propositions 1 to 3, Theorems 1 and 2 and the dual, on samples of up to `size` observations.

    Times are symbols throughout. The Wright-Fisher duality is also proved for all counts in so many `cells`.

    >>> import exactfilter as ef
    >>> verify(ef.Model(ef.Dirichlet(2), ef.DeathProcess("n")), size=3).passed
    False
    """
    if not isinstance(model, Model | DawsonWatanabe):
        raise ExactFilterError(f"verify takes a model, such as ef.FlemingViot('theta'), not {shown(model)}")
    size, cells = parameters.count(size, "the size"), parameters.count(cells, "the number of cells")
    if min(size, cells) < 2:
        raise ExactFilterError("size and cells must be at least 2; below that there is nothing to compare")
    _cost(model, size, cells).require(f"Verifying up to size {size} in {cells} cells", "Use a smaller size or cells")
    checks = _checks(model, size, cells) if isinstance(model, Model) else GammaChecks(model, size)
    return Report(repr(model), size, tuple(sorted(checks, key=lambda c: (c.statement == "Dual", c.statement))))


def _checks(model: Model, size: int, cells: int) -> Iterator[Check]:
    tested = ModelUnderTest(model, size)
    pair = PairChecks(tested)
    groups: list[Callable[[], Iterable[Check]]] = [
        lambda: prior_checks(tested),
        lambda: pair,
        lambda: signal_checks(tested, pair.reversible, cells),
        lambda: dual_checks(tested),
    ]
    for group in track(groups, "Verifying"):
        yield from group()


def _cost(model: Model | DawsonWatanabe, size: int, cells: int) -> Cost:
    """Fitted to timings: each observation multiplies the work, the more so with symbols and atoms."""
    atoms = min(len(model.prior.base.atoms), 3) if isinstance(model, Model) else 0
    growth = 2.4 + 0.3 * min(len(model.symbols), 10) + 0.2 * atoms
    at_size_four = 5.0 if isinstance(model, Model) and not model.prior.elementary else 1.5  # integrals are slower
    return Cost(at_size_four * growth ** (min(size, 100) - 4) + 0.01 * cells**2 * 2.0 ** min(cells, 100))
