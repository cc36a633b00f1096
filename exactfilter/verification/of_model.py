"""All the checks of a model that is a prior and a dual."""

from collections.abc import Iterator

from exactfilter.models.model import Model
from exactfilter.resources import track
from exactfilter.verification.model_under_test import ModelUnderTest, require_affordable
from exactfilter.verification.of_dual import dual_checks
from exactfilter.verification.of_pair import PairChecks
from exactfilter.verification.of_prior import prior_checks
from exactfilter.verification.of_signal import signal_checks
from exactfilter.verification.report import Check


def model_checks(model: Model, size: int, cells: int) -> Iterator[Check]:
    """Of the prior, the pair, the signal and the dual."""
    require_affordable(model, size, cells, len(model.prior.base.atoms), model.prior.elementary)
    tested = ModelUnderTest(model, size)
    pair = PairChecks(tested)
    groups = [prior_checks(tested), iter(pair), signal_checks(tested, pair.reversible, cells), dual_checks(tested)]
    for group in track(groups, "Verifying"):
        yield from group
