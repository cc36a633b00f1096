"""The summaries of independent runs of a random algorithm, against their true values."""

import collections
from collections.abc import Hashable, Mapping

import numpy as np
import sympy

from exactfilter.errors import ExactFilterError
from exactfilter.reading.summaries import OF_ALL_DATA, Summaries
from exactfilter.verification.monte_carlo.audit import Audit, Score, student
from exactfilter.verification.monte_carlo.of_draws import require_runs
from exactfilter.verification.summaries import SummaryKey, key_of

_WIDEST_LOG = 0.5  # the standard deviation of log-likelihoods up to which their exponentials are not too skewed


def audit_estimates(table: Summaries, truths: Mapping[SummaryKey, sympy.Expr], alpha: float) -> Audit:
    """Student's test for each summary, across the runs."""
    estimates: dict[SummaryKey, dict[Hashable, sympy.Expr]] = collections.defaultdict(dict)
    for row in table.rows:
        if row.value is None:
            raise ExactFilterError(f"{table.source}, line {row.line}: {row.quantity} is not a finite number")
        if estimates[key_of(row)].setdefault(row.run, row.value) != row.value:
            raise ExactFilterError(f"{table.source}, line {row.line}: this run has already given this {row.quantity}")
    scores = [_score(key, truths[key], list(runs.values())) for key, runs in estimates.items()]
    runs = len({row.run for row in table.rows})
    return Audit(table.source, f"{runs:,} independent runs", tuple(scores), alpha, table.calendar)


def _score(key: SummaryKey, true: sympy.Expr, estimates: list[sympy.Expr]) -> Score:
    require_runs(len(estimates))
    place = f" in {key.series}" if key.series else ""
    if key.quantity not in OF_ALL_DATA:
        if len(set(estimates)) == 1 and estimates[0] != true:
            raise ExactFilterError(f"all runs give the same {key.quantity}; compare one of them, for its digits")
        name = key.quantity + (f" of {key.label}" if key.label else "")
        return student(key.time, name + place, float(true), [float(estimate - true) for estimate in estimates])
    # A particle filter's likelihood is unbiased, and its logarithm is not.
    in_logs = key.quantity == "log_likelihood"
    if not in_logs and min(estimates) <= 0:
        raise ExactFilterError("a run's likelihood is not positive; give logarithms, or use more particles")
    logs = np.array([float(x - true if in_logs else sympy.log(x / true)) for x in estimates])
    if (spread := logs.std(ddof=1)) > _WIDEST_LOG:
        raise ExactFilterError(
            f"the runs' log-likelihoods have a standard deviation of {spread:.2g}, and a test needs at most "
            f"{_WIDEST_LOG}; use more particles"
        )
    shift = logs.mean() - np.clip(logs.mean(), -100, 100)  # a ratio beyond this fails all the same, and may overflow
    return student(None, "likelihood / true" + place, 1, np.expm1(logs - shift))
