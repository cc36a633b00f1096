"""The components of a refresh model's filter, read off the lumped filter.

Each component counts the samples since one redraw, and its coefficient only decays afterwards. So the lumped filter
gives all of them, and a long series with thousands of values need not carry a column for each through every step.
"""

import functools

import numpy as np

from exactfilter.arithmetic.base import Value, array
from exactfilter.duals.dual import Wait
from exactfilter.mixture import Mixture
from exactfilter.routes.by_mixture import ByMixture
from exactfilter.routes.plan import Observe


class ByRedraws(ByMixture):
    @functools.cached_property
    def mixture(self) -> Mixture:
        ((plan, position),) = self.passes
        arithmetic, steps = plan.arithmetic, plan.steps[:position]
        fresh = {-1: arithmetic.one}  # the coefficient of the prior just after each gap
        for index, step in enumerate(steps):
            if isinstance(step, Wait):
                state = plan.state(index + 1)
                fresh[index] = arithmetic.total(state.coefficients[state.levels == 0])
        columns = {label: column for column, label in enumerate(self.known)}
        counts, awaited = np.zeros(len(columns), np.int32), set[object]()
        rows: list[tuple[object, Value]] = []
        decay, is_new = arithmetic.one, True  # a redraw that no sample follows before the next gap is part of that one
        for index in range(position - 1, -2, -1):
            step = steps[index] if index >= 0 else None
            if isinstance(step, Observe):
                for label, count in step.sample:
                    counts[columns[label]] += count
                    awaited.discard(label)
                awaited.update(step.required)
                is_new = is_new or bool(step.sample)
            if index in fresh and is_new and not awaited:
                rows.append((counts.copy(), fresh[index] * decay))
            if isinstance(step, Wait):
                decay, is_new = decay * plan.dual.level_probability(arithmetic, 1, 1, step.gap), False
        return Mixture(tuple(columns), np.array([row for row, _ in rows]), array(value for _, value in rows))
