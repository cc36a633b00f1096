"""A whole model with states of its own, in one file. It uses the package's inner names, as a new module would.

The signal is one of a few known probability measures, and is drawn anew at a constant rate. A state is a weight for
each. The class `Weights` is all the mathematics; the filter, the smoother, closed forms, proven digits, pruning,
panels and fits come with it, and so do derivatives, from the exact form.

>>> model = Switching(rate=1, measures=[{"a": "1/2", "b": "1/2"}, {"a": "1/4", "b": "3/4"}])
>>> model.filter({0: ["a"]})[0].predict("t").mean("a")
3/8 + exp(-t)/24
>>> model.smooth({0: ["a"], 1: ["b", "b"]}, at="1/2", digits=20).top(1)
[(1, 0.51632187354636330310)]
"""

import math

import numpy as np
import sympy

from exactfilter import ExactFilterError
from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.base import remembered
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.filtering.filter import Family, cost_of, filtered
from exactfilter.filtering.given import Given
from exactfilter.filtering.history import gaps_of, labels_of
from exactfilter.laws.conditional import Conditional
from exactfilter.laws.orderings import Orderings
from exactfilter.models.hidden_markov import HiddenMarkovModel


class Weights(Family):
    """A state is an array, with an unnormalized weight for each measure."""

    def __init__(self, arithmetic, model):
        super().__init__(arithmetic)
        self.model, self.count = model, len(model.measures)

    def masses(self, label):
        """The mass of a type under each measure."""
        self.model.check([label])
        return self.arithmetic.array(self.arithmetic.number(dict(own)[label]) for own in self.model.measures)

    def start(self, step):
        return self.arithmetic.full(self.count, self.arithmetic.one / self.count)

    def update(self, state, step):
        return math.prod((self.masses(label) for label, count in step.sample for _ in range(count)), start=state)

    def predict(self, state, step):
        stays = self.arithmetic.exp(-self.arithmetic.number(self.model.rate * step.gap))
        return state * stays + state.total() * (1 - stays) / self.count

    def join(self, past, future):
        return past * future * self.count  # each side holds the prior once

    def reduce(self, state, step):
        kept = np.isin(np.arange(self.count), [row[0] for row in step.rows])
        return state * self.arithmetic.integers(kept.astype(int))

    def total(self, state):
        return state.total()

    def nbytes(self, state):
        return state.nbytes

    def price(self, before, step):
        """Every state has the same size, so there is no outline to keep."""
        passes = 3 + sum(count for _, count in getattr(step, "sample", ()))
        return None, self.arithmetic.cost(passes * self.count, stored=self.count)


@remembered
def family_of(arithmetic, model):
    """The one that all laws in this arithmetic share, with the states that it has found."""
    return Weights(arithmetic, model)


class SwitchingLaw(Conditional):
    """A component is the number of a measure."""

    labels = ("measure",)

    def __init__(self, model, given, calculator):
        self._model, self._given, self._calculator = model, given, calculator

    def _given_instead(self, given, calculator):
        return SwitchingLaw(self._model, given, calculator)

    def _inputs_for(self, step, size):
        self._model.check(labels_of(step))
        return super()._inputs_for(step, size)

    def _stationary(self):
        return self._given_instead(Given.after([]), self._calculator)

    def _state(self, arithmetic):
        family, history = family_of(arithmetic, self._model), self._given.history
        cost_of(family, history, family.states).require("This filter", "Use smaller samples")
        return filtered(family, history)

    def _likelihood(self, arithmetic):
        return self._state(arithmetic).total()

    def _weights(self, arithmetic):
        state = self._state(arithmetic)
        possible = np.flatnonzero(state.nonzero())
        return possible[:, None], state[possible]

    def _named(self, rows):
        return iter(rows[:, 0].tolist())

    def _moment(self, arithmetic, label, power):
        state, masses = self._state(arithmetic), family_of(arithmetic, self._model).masses(label)
        return math.prod([masses] * power, start=state).total() / state.total()

    def mean(self, label):
        return self._calculator.value(lambda arithmetic: self._moment(arithmetic, label, 1))

    def std(self, label):
        def deviation(arithmetic):
            return arithmetic.sqrt(self._moment(arithmetic, label, 2) - self._moment(arithmetic, label, 1) ** 2)

        return self._calculator.value(deviation)


class Switching(HiddenMarkovModel):
    """Each of the `measures` gives the same types positive numerical masses."""

    def __init__(self, rate, measures):
        self.rate = parameters.positive(rate, "the rate")
        self.measures = tuple(tuple((x, sympy.Rational(mass)) for x, mass in dict(own).items()) for own in measures)

    def check(self, labels):
        """Refuse a type that the measures do not have."""
        for label in labels:
            if label not in dict(self.measures[0]):
                raise ExactFilterError(f"no measure has the type {label!r}")

    def _laws(self, history, givens, digits):
        self.check(history.labels)
        gaps = gaps_of(history.steps)
        calculator = Calculator([self.rate, *gaps], digits, self.valid_ranges(*gaps))
        return [SwitchingLaw(self, given, calculator) for given in givens]

    def _orderings(self, data):
        return Orderings.of(data, is_named=lambda label: True)
