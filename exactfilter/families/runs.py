"""A forecast of the runs between redraws whose M(m) will matter: the filter of `redraws.py`, roughly and in doubles.

How long those runs are depends on the data, and the cost can grow as the cube of that. So sizes alone cannot tell it.
"""

import dataclasses
import functools
import math

import numpy as np

from exactfilter.arithmetic.arrays import Doubles, Integers, Mask

_MOST_RUNS = 128
_SLACK_A_VALUE = math.log(2)  # about how far the bound on M(m) overrates each observation of a non-atomic value


@dataclasses.dataclass(frozen=True)
class Runs:
    """Runs that began at different times, the oldest first. Each stands for `many` that began at about that time."""

    counts: Integers  # a column for each run; a row for each atom, and a last one for all other values
    logs: Doubles  # of the coefficients
    many: Integers
    gaps: int = 0  # that have passed

    @classmethod
    def first(cls, atoms: int) -> Runs:
        """One run, without observations."""
        return cls(np.zeros((atoms + 1, 1), np.int64), np.zeros(1), np.ones(1, np.int64))

    @functools.cached_property
    def levels(self) -> Integers:
        """Each run's total count."""
        levels: Integers = self.counts.sum(axis=0)
        return levels

    @property
    def dimension(self) -> int:
        """In how many ways the counts on one level can vary."""
        return max(0, int(self.counts.any(axis=1).sum()) - 1)

    @functools.cached_property
    def _log_bounds(self) -> Doubles:
        """Of the weights, as by `Prior.probability_bounds`."""
        logs: Doubles = self.logs + _log_factorial(self.counts).sum(axis=0) - _log_factorial(self.levels)
        return logs

    @functools.cached_property
    def _log_total(self) -> float:
        """Of the weights, if the masses were uniform on the simplex."""
        levels, dimension = self.levels, self.dimension
        log_points = _log_factorial(levels + dimension) - _log_factorial(levels) - math.lgamma(dimension + 1)
        logs = self._log_bounds - log_points - _SLACK_A_VALUE * self.counts[-1]
        return float(np.logaddexp.reduce(logs + np.log(self.many)))

    def only(self, chosen: Mask) -> Runs:
        """Some of the runs."""
        return Runs(self.counts[:, chosen], self.logs[chosen], self.many[chosen], self.gaps)

    def heavy(self, bits: int) -> Runs:
        """Those whose weight may be above the rounding error of the total."""
        log_total = min(self._log_total, self._log_bounds.max())
        return self.only(self._log_bounds > log_total - bits * math.log(2))

    def observed(self, counts: Integers) -> Runs:
        """After a sample with these counts."""
        return Runs(self.counts + counts[:, None], self.logs, self.many, self.gaps)

    def waited(self, mean_redraws: float) -> Runs:
        """After a gap, in which a new run may begin. If they are too many, the two nearest become one."""
        counts = np.column_stack([self.counts, np.zeros(len(self.counts), np.int64)])
        logs = np.append(self.logs - self._log_total - mean_redraws, math.log(-math.expm1(-mean_redraws)))
        runs = Runs(counts, logs, np.append(self.many, 1), self.gaps + 1)
        if len(logs) <= _MOST_RUNS:
            return runs
        older = int((runs.many[:-1] + runs.many[1:]).argmin())
        runs.many[older] += runs.many[older + 1]
        return runs.only(np.arange(len(logs)) != older + 1)

    def joined(self, future: Runs) -> Runs:
        """Each of these, continued by each of the `future`."""
        counts = (self.counts[:, :, None] + future.counts[:, None]).reshape(len(self.counts), -1)
        logs = np.add.outer(self.logs, future.logs).ravel()
        return Runs(counts, logs, np.outer(self.many, future.many).ravel(), self.gaps + future.gaps)

    def unseen(self) -> Doubles:
        """About how many of the `many` have counts that no earlier run had, so that M(m) is not yet known."""
        length = self.levels / self.levels.max(initial=1) * min(self.gaps, float(self.many.sum()))
        earlier_runs = self.gaps - length
        typical_counts = (1.0 + self.levels) ** min(self.dimension / 2, 10)
        unseen: Doubles = self.many / (1 + earlier_runs / typical_counts)
        return unseen


def _log_factorial(n: Integers) -> Doubles:
    """Gosper's approximation."""
    logs: Doubles = n * (np.log(np.maximum(n, 1)) - 1) + np.log(math.pi * (2 * n + 1 / 3)) / 2
    return logs
