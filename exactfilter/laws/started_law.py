"""The laws that follow a known start. After the start each is an infinite mixture."""

import collections
import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NoReturn, Self, cast

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.balls import ball
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.numbers import sign
from exactfilter.arithmetic.ranges import Ranges
from exactfilter.data.samples import Label
from exactfilter.display.tables import Table
from exactfilter.duals.dual import Dual
from exactfilter.duals.kingman import Kingman
from exactfilter.errors import ExactFilterError, RuledOutError, shown
from exactfilter.filtering.given import Given, Series
from exactfilter.filtering.history import Descend, History, Observe, Step, Wait, gaps_of, labels_of
from exactfilter.laws.distances import Joint
from exactfilter.laws.law import Law
from exactfilter.laws.posterior import Cell
from exactfilter.laws.validation import check_labels
from exactfilter.priors.base_measure import BaseMeasure, uniform
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.initial_law import InitialLaw, WithoutNewValues
from exactfilter.priors.marginals import Marginal
from exactfilter.routes.from_start import FromStart
from exactfilter.sampling import starts
from exactfilter.sampling.measures import Measure
from exactfilter.sampling.randomness import pick, require_room
from exactfilter.sampling.values import Seen


class StartedSignal:
    """What the laws of one started model share.

    `prior` is what their weights are measured against. `types` says which labels there are; its masses mean nothing.
    """

    def __init__(self, theta: sympy.Expr, base: BaseMeasure, dual: Dual, initial: InitialLaw) -> None:
        self.dual, self.initial = dual, initial
        self.mutates = bool(theta != 0)
        has_new_values = self.mutates and base.diffuse != 0
        _with_room(base.atoms).check(initial.frequencies)
        plain = has_new_values or (self.mutates and all(label in base.atoms for label in initial.labels))
        self.prior = Dirichlet(theta, base) if plain else WithoutNewValues(theta, base)
        named = [*(initial.labels if has_new_values else initial.frequencies), *base.atoms]
        self.types = _with_room(named) if has_new_values else BaseMeasure(uniform(named))

    def inputs(self) -> list[sympy.Expr]:
        """The expressions that an arithmetic has to know."""
        return [*self.prior.inputs(), *self.dual.inputs(), *self.initial.inputs()]

    def givens(self, steps: Sequence[Step], givens: Sequence[Given]) -> list[Given]:
        """The same laws in histories whose first step takes in all that comes before the first later sample."""
        firsts = list(self._firsts(steps))
        rest = steps[len(firsts) :]
        series = Series(History.of([firsts[-1], *rest]))
        self.check(rest, series.history.size)

        def moved(given: Given) -> Given:
            if given.position >= len(firsts) - 1:
                return Given(series, given.position - len(firsts) + 1, given.smoothed)
            later = steps[given.position + 1 :] if given.smoothed else []
            return Given(Series(History.of([firsts[given.position], *later])), 0, given.smoothed)

        return list(map(moved, givens))

    def _firsts(self, steps: Sequence[Step]) -> Iterator[Descend]:
        """The first step, and then that with each further step taken in, for as long as that is possible."""
        first = cast(Descend, steps[0])
        yield first
        for step in steps[1:]:
            if isinstance(step, Wait):
                first = first if self.dual.frozen else dataclasses.replace(first, gap=first.gap + step.gap)
            elif isinstance(step, Observe) and (first.gap == 0 or not step.sample):
                self.check([step], sum(count for _, count in first.seen + step.sample), at_start=True)
                seen = collections.Counter(dict(first.seen)) + collections.Counter(dict(step.sample))
                first = dataclasses.replace(first, seen=tuple(seen.items()))
            else:
                return
            yield first

    def check(self, steps: Sequence[Step], size: int, at_start: bool = False) -> None:
        """Refuse data that cannot follow this start."""
        present = set(self.initial.labels)
        for label in dict.fromkeys(label for step in steps for label in labels_of(step) if label not in present):
            if at_start or not (self.mutates and self.prior.base.allows(label)):
                _with_room(self.types.atoms).check([label])
                reason = "before any time has passed" if at_start else "though no mutation leads to it"
                refusal = RuledOutError if label in self.initial.frequencies else ExactFilterError  # or a misspelling
                raise refusal(
                    f"the data are impossible: {shown(label)} has the frequency 0 at the start, and is seen {reason}"
                )
        check_labels(self.types, steps, size)


def _with_room(labels: Iterable[Label]) -> BaseMeasure:
    """A base that has these atoms and allows other values, but refuses an atom that is written as another type."""
    return BaseMeasure({label: mass / 2 for label, mass in uniform(labels).items()})


class StartedLaw(Law):
    """A posterior after a known start. It has every summary of a `Law`, but its components cannot be listed."""

    _inference: FromStart

    def __init__(self, signal: StartedSignal, given: Given, calculator: Calculator) -> None:
        super().__init__(FromStart(signal.prior, signal.dual, given), calculator)
        self._signal, self._base, self._initial = signal, signal.types, signal.initial
        self._at_start = self._inference.first.gap == 0
        self._is_point = self._at_start and not self._initial.prior
        if self._at_start and self._initial.prior:
            vars(self)["prior"] = self._initial.prior

    @property
    def size(self) -> int:
        """Infinity. At the start itself the law is no mixture of the model's posteriors, and this is refused."""
        return self._weights() if self._at_start else cast(int, math.inf)

    def _weights(self, arithmetic: Arithmetic | None = None) -> NoReturn:
        raise ExactFilterError(
            "a law with a known start is no finite mixture of the model's posteriors, so it has no list of components "
            "to count, weigh or prune; ask for means, moments, cdf, quantiles or samples"
        )

    def _preview(self) -> Table:
        what = "The law at a known start" if self._at_start else "An infinite mixture, after a known start"
        return Table([], [], f"{what}; ask for mean(), cdf() or sample()")

    def _likelihood_of_run(self, arithmetic: Arithmetic) -> Value:
        return self._likelihood(arithmetic)

    def _given_instead(self, given: Given, calculator: Calculator) -> Self:
        return type(self)(self._signal, given, calculator)

    def _inputs_for(self, step: Step, size: int) -> tuple[list[sympy.Expr], Ranges]:
        if self._given.position:
            self._signal.check([step], size)
        return gaps_of([step]), frozenset()

    def _followed_by(self, step: Step) -> Self:
        given = self._given.followed_by(step)
        if not self._given.position:  # the first step may take this one in
            [given] = self._signal.givens(given.series.history.steps, [given])
        return self._after_step(given, step)

    @property
    def _stationary_prior(self) -> Dirichlet:
        return Dirichlet(self._signal.prior.theta, self._signal.prior.base)

    def _pooled(self, cells: Sequence[tuple[Label, ...]]) -> list[tuple[Label, ...]]:
        return list(cells)

    def _certain(self, labels: tuple[Label, ...]) -> sympy.Expr | None:
        if self._at_start or not self._signal.mutates:
            inside = {label in labels for label in self._initial.labels}
            return sympy.Integer(inside.pop()) if len(inside) == 1 else None
        possible = {*self._initial.labels, *self.prior.base.atoms}
        if self._base.diffuse == 0 and len(inside := {label in labels for label in possible}) == 1:
            return sympy.Integer(inside.pop())
        return super()._certain(labels)

    def _covariance(self, arithmetic: Arithmetic, first: tuple[Label, ...], second: tuple[Label, ...]) -> Value:
        """The variance of a mass that is all but fixed would cancel, so it comes from the other types."""
        if self._is_point:
            return arithmetic.zero
        if arithmetic.balls and first == second and self._base.diffuse == 0 and self._certain(first) is None:
            rest = tuple(label for label in self._base.atoms if label not in first)
            [mean] = self._products(arithmetic, [(first, 1)])
            if ball(mean) * 100 > 99:
                other, both = self._products(arithmetic, [(rest, 1)], [(first, 1), (rest, 1)])
                return mean * other - both
        return super()._covariance(arithmetic, first, second)

    def _marginal(self, arithmetic: Arithmetic, labels: tuple[Label, ...]) -> Marginal:
        if self._is_point:
            return PointMass(arithmetic, self._initial.mass(labels))
        present = tuple(label for label in labels if label in self._initial.labels)
        return super()._marginal(arithmetic, present if self._at_start else labels)

    def _joint(self, cells: Sequence[tuple[Label, ...]], with_rest: bool, arithmetic: Arithmetic) -> Joint:
        if self._is_point:
            raise ExactFilterError("the distance is undefined: at a known start the frequencies have no density")
        return super()._joint(cells, with_rest, arithmetic)

    def loss_probability(self, cell: Cell) -> sympy.Expr:
        """The probability that the cell has no mass at this time."""
        return self.cdf(cell, 0)

    def fixation_probability(self, cell: Cell) -> sympy.Expr:
        """The probability that the cell has all the mass at this time. At theta = 0, `mean` is its limit."""
        labels = self._cell(cell)
        if (certain := self._certain(labels)) is not None:
            return certain
        return self._value(lambda arithmetic: self._marginal(arithmetic, labels).at_one, labels)

    def _drawn(self, rng: np.random.Generator, draws: int) -> Seen:
        if self._at_start or self._given.history.previous:
            return super()._drawn(rng, draws)
        self._calculator.require_numbers("sampling")
        return starts.descended(rng, cast(Kingman, self._signal.dual), self._inference.first, draws)

    def _observations(self, rng: np.random.Generator, draws: int, size: int) -> list[list[Label]]:
        if not self._is_point:
            return super()._observations(rng, draws, size)
        self._calculator.require_numbers("sampling")
        require_room(draws * (1 + size))
        labels = self._initial.labels
        shares = starts.frequencies(rng, self._initial)[0]
        return [[labels[j] for j in row] for row in pick(rng, shares, draws * size).reshape(draws, size).tolist()]

    def _measures(self, rng: np.random.Generator, draws: int, new: int) -> list[Measure]:
        absent = dict.fromkeys(self._base.atoms, 0.0)
        if not self._is_point:
            drawn = super()._measures(rng, draws, new if self._base.diffuse != 0 else 0)
            return [Measure(absent | masses, rest) for masses, rest in drawn]
        self._calculator.require_numbers("sampling")
        require_room(draws * len(absent))
        masses = dict(zip(self._initial.labels, starts.frequencies(rng, self._initial)[0].tolist(), strict=True))
        return [Measure(absent | masses, 0.0) for _ in range(draws)]


class PointMass(Marginal):
    """A mass that is known, and lies strictly between 0 and 1."""

    def __init__(self, arithmetic: Arithmetic, mass: sympy.Expr) -> None:
        super().__init__(arithmetic)
        self._mass = mass

    def cdf(self, x: sympy.Expr) -> Value:
        """A step."""
        side = -1 if x == 0 else 1 if sign(x - 1) in (0, 1) else sign(x - self._mass)
        if side is None:
            raise ExactFilterError(f"cannot tell whether {shown(x)} is below {shown(self._mass)}; give numbers")
        return self.arithmetic.number(int(side >= 0))

    def quantile(self, p: sympy.Expr) -> Value:
        """The mass itself."""
        return self.arithmetic.number(self._mass)

    def moment(self, power: int) -> Value:
        """Its power."""
        return self.arithmetic.number(self._mass) ** power

    def density(self, x: sympy.Expr) -> Value:
        """Zero, since the law is one atom."""
        return self.arithmetic.zero
