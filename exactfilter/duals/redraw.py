"""The dual of the refresh model (Example 1): all observations are forgotten at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.base import Arithmetic, Value, Values, array
from exactfilter.duals.dual import Dual, Wait
from exactfilter.mixture import Mixture
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost


class Redraw(Dual):
    """Jumps from any counts straight to zero, at `rate`."""

    _arguments = ("rate",)

    def __init__(self, rate: parameters.Parameter = 1) -> None:
        self.rate = parameters.nonnegative(rate, "the rate")

    @property
    def frozen(self) -> bool:
        return bool(self.rate == 0)

    def jumps(self, counts: Sequence[Any]) -> dict[tuple[Any, ...], sympy.Expr]:
        return {(0,) * len(counts): self.rate} if any(counts) else {}

    def _staying(self, arithmetic: Arithmetic, gap: sympy.Expr) -> Value:
        return arithmetic.exp(-arithmetic.number(self.rate) * arithmetic.number(gap))

    def row(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Values:
        stay = self._staying(arithmetic, gap) if start else arithmetic.one
        return array(stay if end == start else arithmetic.zero if end else 1 - stay for end in ends)

    def row_cost(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Cost:
        return arithmetic.cost(len(ends), len(ends))

    def predict(self, arithmetic: Arithmetic, prior: Prior, mixture: Mixture, wait: Wait) -> Mixture:
        stay = self._staying(arithmetic, wait.gap)
        kept = mixture.rows(mixture.levels > 0)
        if wait.survivors:
            return kept.with_coefficients(kept.coefficients * stay)
        redrawn = prior.expectation(arithmetic, kept) * (1 - stay)
        redrawn += arithmetic.total(mixture.coefficients[mixture.levels == 0])
        counts = np.vstack([kept.counts, np.zeros((1, len(kept.labels)), np.int32)])
        return Mixture(kept.labels, counts, np.append(kept.coefficients * stay, array([redrawn])))
