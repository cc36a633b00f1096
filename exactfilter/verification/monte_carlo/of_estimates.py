"""The summaries of independent runs of a random algorithm, against their true values."""

import collections
from collections.abc import Hashable, Mapping

import numpy as np
import sympy

from exactfilter.errors import ExactFilterError
from exactfilter.reading.summaries import OF_ALL_DATA, Summaries
from exactfilter.verification.monte_carlo.audit import Audit, Score, student
from exactfilter.verification.monte_carlo.of_draws import require_runs
from exactfilter.verification.summaries import Subject, subject_of

_WIDEST_LOG = 0.5  # the standard deviation of log-likelihoods up to which their exponentials are not too skewed


def audit_estimates(table: Summaries, truths: Mapping[Subject, sympy.Expr], alpha: float) -> Audit:
    """Student's test for each subject, across the runs."""
    estimates: dict[Subject, dict[Hashable, sympy.Expr]] = collections.defaultdict(dict)
    for row in table.rows:
        if row.value is None:
            raise ExactFilterError(f"{table.source}, line {row.line}: {row.quantity} is not a finite number")
        if estimates[subject_of(row)].setdefault(row.run, row.value) != row.value:
            raise ExactFilterError(f"{table.source}, line {row.line}: this run has already given this {row.quantity}")
    scores = [_score(subject, truths[subject], list(runs.values())) for subject, runs in estimates.items()]
    runs = len({row.run for row in table.rows})
    return Audit(table.source, f"{runs:,} independent runs", tuple(scores), alpha, table.calendar)


def _score(subject: Subject, true: sympy.Expr, estimates: list[sympy.Expr]) -> Score:
    require_runs(len(estimates))
    place = f" in {subject.series}" if subject.series else ""
    if subject.quantity not in OF_ALL_DATA:
        if len(set(estimates)) == 1 and estimates[0] != true:
            raise ExactFilterError(f"all runs give the same {subject.quantity}; compare one of them, for its digits")
        name = subject.quantity + (f" of {subject.label}" if subject.label else "")
        return student(subject.time, name + place, float(true), [float(estimate - true) for estimate in estimates])
    # A particle filter's likelihood is unbiased, and its logarithm is not.
    in_logs = subject.quantity == "log_likelihood"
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
