"""Dawson-Watanabe: each cell is a Cox-Ingersoll-Ross process z, seen through Poisson counts.

A cell's law given data is the prior Gamma(alpha, beta) times `exp(-exposure z) * polynomial(z)`, which is a mixture of
the Gamma(alpha + m, beta + exposure). Cells are independent, so each label is filtered alone, over a history of its own
that begins at its first sighting. Over the whole history the family filters a cell that is never seen.
"""

import bisect
import collections
import dataclasses
import functools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.balls import Balls, ball
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.coefficients import variables_of
from exactfilter.arithmetic.estimates import estimate
from exactfilter.arithmetic.precision import up_to
from exactfilter.data.samples import Label
from exactfilter.filtering.filter import Family, cost_of, filtered, outline
from exactfilter.filtering.history import History, Join, Keep, Lump, Observe, Start, Step, Wait
from exactfilter.mixture import Slot
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.resources import Cost, check_deadline, magnitude

_NEVER_TRIMMED = 40  # terms


class LaterData(NamedTuple):
    """What trimming may assume of the later data: no larger count of the label, no shorter gap or exposure."""

    largest: int
    shortest: sympy.Expr
    least_exposure: sympy.Expr = sympy.S.One


@dataclasses.dataclass(frozen=True)
class Unseen(Start):
    """The start of a label's own history: it was seen 0 times throughout `before`."""

    label: Label
    before: History


@dataclasses.dataclass(frozen=True, kw_only=True)
class WaitAndTrim(Wait):
    """After the gap, terms go that no data within the limits of `later_data` can make matter."""

    later_data: LaterData


@dataclasses.dataclass(frozen=True)
class KeepEach(Keep):
    """Pruning of each label alone, to its rising `counts`. Of their product, `rows` lists only the largest."""

    counts: Mapping[Label, Sequence[int]] = dataclasses.field(hash=False)


class Polynomial(NamedTuple):
    """The coefficients from z^lowest up. `omitted` bounds the posterior odds of all that trimming has cut."""

    lowest: int
    coefficients: Array
    omitted: Value

    @property
    def top(self) -> int:
        """The degree."""
        return self.lowest + len(self.coefficients) - 1

    def without_constant(self) -> Polynomial:
        """Without the component in which the value has died out."""
        return self if self.lowest else Polynomial(1, self.coefficients[1:], self.omitted)

    def times(self, arithmetic: Arithmetic, other: Polynomial) -> Polynomial:
        """The product."""
        product = arithmetic.convolve(self.coefficients, other.coefficients)
        omitted = self.omitted + other.omitted + self.omitted * other.omitted
        return Polynomial(self.lowest + other.lowest, product, omitted)

    def error(self, arithmetic: Arithmetic) -> Value:
        """A ball around zero that holds the change in any probability from the terms that were cut."""
        return up_to(ball(self.omitted)) if arithmetic.balls else arithmetic.zero


class Cell(NamedTuple):
    """The state of one label."""

    label: Label
    exposure: Value
    polynomial: Polynomial


class Sizes(NamedTuple):
    """A cell without its numbers."""

    label: Label = Slot.NEW
    top: int = 0  # the degree, if nothing were trimmed
    width: int = 1  # about how many terms are held
    exposure: float = 0  # in balls: about how many of the label's own samples it remembers
    gaps: tuple[sympy.Expr, ...] = ()  # in the exact arithmetic


@dataclasses.dataclass(frozen=True, eq=False)
class GammaProcess:
    """The parameters. `shape` is the normalized prior, whose factors are the moments of a gamma measure of rate 1."""

    shape: Dirichlet
    beta: sympy.Expr
    speed: sympy.Expr

    def alpha(self, label: Label) -> sympy.Expr:
        """The shape of a label's cell."""
        return self.shape.theta * (self.shape.base.mass(label) or 0)

    def dies_out(self, label: Label) -> bool:
        """A non-atomic base never gives the same value again."""
        return self.shape.base.mass(label) is None

    def moves(self, gap: sympy.Expr) -> bool:
        """Whether the signal changes over a gap."""
        return not (gap is sympy.S.Zero or self.speed is sympy.S.Zero)

    def growth(self, gap: sympy.Expr) -> sympy.Expr:
        """Closed forms are rational functions of these, one for each gap."""
        return sympy.exp(self.speed * self.beta * gap / 2)

    @remembered
    def cells(self, arithmetic: Arithmetic) -> GammaCells:
        """The one family, with its states, that all laws of this process share in an arithmetic."""
        return GammaCells(arithmetic, self)


class GammaCells(Family[Cell, Sizes]):
    """A state is one cell, over its probability of no counts at all."""

    def __init__(self, arithmetic: Arithmetic, process: GammaProcess) -> None:
        super().__init__(arithmetic)
        self.process, self.beta = process, arithmetic.number(process.beta)
        self._one = Polynomial(0, arithmetic.array([arithmetic.one]), arithmetic.zero)
        self._growth = functools.cache(lambda gap: arithmetic.number(process.growth(gap)))
        self._exposure = functools.cache(arithmetic.number)
        self._factorial = functools.cache(lambda count: arithmetic.rising_factorial(arithmetic.one, count))
        self._cost = functools.cache(self._cost_in_balls)
        self._decay = functools.cache(lambda gap: math.exp(-estimate(process.speed * process.beta * gap) / 2))
        self._counts = functools.cache(lambda point: dict(point.step.sample))
        self.mixture = functools.cache(self._mixture)
        self._own: dict[tuple[History, Label, LaterData | None], History] = {}

    def start(self, step: Start) -> Cell:
        """The prior, tilted by the samples that missed the label."""
        if isinstance(step, Unseen):
            return Cell(step.label, filtered(self, step.before).exposure, self._one)
        return Cell(Slot.NEW, self.arithmetic.zero, self._one)

    def update(self, state: Cell, step: Observe) -> Cell:
        """Times the Poisson probability exp(-e z) (e z)^count / count!, for the exposure e."""
        label, exposure, polynomial = state
        own = self._exposure(step.exposure)
        if count := dict(step.sample).get(label):
            if polynomial.top and self.process.dies_out(label):
                polynomial = polynomial.without_constant()
            lowest, coefficients, omitted = polynomial
            polynomial = Polynomial(lowest + count, coefficients * (own**count / self._factorial(count)), omitted)
        return Cell(label, exposure + own, polynomial)

    def predict(self, state: Cell, step: Wait) -> Cell:
        """The exposure shrinks by the factor p, and m is thinned binomially."""
        if not self.process.moves(step.gap):
            return state
        label, exposure, polynomial = state
        growth = self._growth(step.gap)
        divisor = self.beta * growth + exposure * (growth - 1)
        p = self.beta / divisor
        if polynomial.top:
            polynomial = self._thinned(label, polynomial, lost=(growth - 1) / divisor, kept=growth * p**2)
        state = Cell(label, exposure * p, polynomial)
        if isinstance(step, WaitAndTrim) and self.arithmetic.balls and polynomial.top > _NEVER_TRIMMED:
            return state._replace(polynomial=self._trimmed(self.arithmetic.balls, state, step.later_data))
        return state

    def _thinned(self, label: Label, polynomial: Polynomial, lost: Value, kept: Value) -> Polynomial:
        """With a factor for each lineage that is `lost` or `kept`. It is one product, in which nothing cancels."""
        arithmetic, top = self.arithmetic, polynomial.top
        alike = Slot.NEW if self.process.dies_out(label) else label  # all such values share one table
        scales = self._scales(arithmetic, alike, 1 << top.bit_length() if arithmetic.balls else top)[: top + 1]
        losses = arithmetic.powers(lost, top) / arithmetic.factorials(top)
        sums = arithmetic.convolve((polynomial.coefficients * scales[polynomial.lowest :])[::-1], losses)
        return Polynomial(0, sums[top::-1] * arithmetic.powers(kept, top) / scales, polynomial.omitted)

    @remembered
    def _scales(self, arithmetic: Arithmetic, label: Label, top: int) -> Array:
        """m! times the m-th moment of Gamma(alpha, 1), up to `top`."""
        return self.process.shape.factors(arithmetic, label, top) * arithmetic.factorials(top)

    def _trimmed(self, balls: Balls, state: Cell, later_data: LaterData) -> Polynomial:
        """Without the highest terms, where no later data can make them matter.

        The mean of z given component m and those data is the factor by which they favour the term z^(m + 1) over z^m.
        So the running products of upper bounds on that mean tilt the terms at least as far upwards.
        """
        _, coefficients, omitted = state.polynomial
        tilted = coefficients[1:] * self.arithmetic.products(self._mean_bounds(balls, state, later_data))
        tails = tilted[::-1].running_sums()
        negligible = ball(tails[-1]) * balls.number(2) ** -balls.precision
        cut = bisect.bisect_left(range(len(tails)), True, key=lambda index: not ball(tails[index]) < negligible)
        if not 0 < cut < len(tails):
            return state.polynomial
        odds = ball(tails[cut - 1] / (tails[-1] - tails[cut - 1])).abs_upper()
        return Polynomial(0, coefficients[:-cut], odds * (1 + ball(omitted)) + ball(omitted))

    def _mean_bounds(self, balls: Balls, state: Cell, later_data: LaterData) -> Array:
        """For 1 <= m < top, by the maximum principle of docs/dawson-watanabe.md.

        The highest of the posterior means is at a later sample, or else here, where its bound is linear in m.
        """
        alpha, later = self._later_mean(balls, state.label, later_data)
        slope = 1 / ball(state.exposure + self.beta / 2)
        length = state.polynomial.top - 1
        crossing = float(ball(later) / slope - ball(alpha)) - 1
        flat = int(min(crossing, length - 1)) if crossing > 1 else 1
        level = ball(later).max(ball(alpha + flat + 1) * slope)
        rising = self.arithmetic.full(length - flat, slope).running_sums() + level
        return self.arithmetic.concatenate([self.arithmetic.full(flat, level), rising])

    @remembered
    def _later_mean(self, balls: Balls, label: Label, later_data: LaterData) -> tuple[Value, Value]:
        """The label's alpha, and a bound on its highest posterior mean if that is at a later sample."""
        alpha, largest = balls.number(self.process.alpha(label)), balls.number(later_data.largest)
        beta = ball(self.beta)
        mixing = (balls.number(self.process.speed * later_data.shortest) * beta / 4).tanh()
        least = balls.number(later_data.least_exposure)
        return alpha, (largest / least).max((alpha + largest + 2) / (least + beta * mixing)).abs_upper()

    def reduce(self, state: Cell, step: Lump | Keep) -> Cell:
        """Only the terms that pruning kept, with zeros in the holes between them."""
        if not (isinstance(step, KeepEach) and state.label in step.counts):
            return state
        counts = np.array(step.counts[state.label])
        lowest, coefficients, omitted = state.polynomial
        kept = self.arithmetic.scattered(counts[-1] - counts[0] + 1, counts - counts[0], coefficients[counts - lowest])
        return state._replace(polynomial=Polynomial(int(counts[0]), kept, omitted))

    def join(self, past: Cell, future: Cell) -> Cell:
        """Exposures add, and polynomials multiply. A value that is seen on both sides is alive."""
        earlier, later = past.polynomial, future.polynomial
        if earlier.top and later.top and self.process.dies_out(past.label):
            earlier, later = earlier.without_constant(), later.without_constant()
        product = earlier.times(self.arithmetic, later) if later.top else earlier
        return Cell(past.label, past.exposure + future.exposure, product)

    def weights(self, state: Cell) -> Polynomial:
        """The weights of the gamma components, not normalized, in place of the coefficients."""
        polynomial, rate = state.polynomial, self.beta + state.exposure
        counts = np.arange(polynomial.lowest, polynomial.top + 1)
        moments = self.process.shape.factors_at(self.arithmetic, state.label, counts)
        scales = self.arithmetic.powers(1 / rate, len(counts) - 1) / rate**polynomial.lowest
        return polynomial._replace(coefficients=polynomial.coefficients * moments * scales)

    def _mixture(self, own: History) -> Polynomial:
        """The normalized weights after a label's own history."""
        weights = self.weights(filtered(self, own))
        return weights._replace(coefficients=self.arithmetic.normalized(weights.coefficients))

    def total(self, state: Cell) -> Value:
        """The probability of the cell's counts, over that of none."""
        weights = self.weights(state)
        return weights.coefficients.total() * (1 + weights.error(self.arithmetic))

    def nbytes(self, state: Cell) -> int:
        """Those of the coefficients."""
        return 0 if state.polynomial is self._one else state.polynomial.coefficients.nbytes

    def own_history(self, history: History, label: Label, later_data: LaterData | None) -> History:
        """The steps as one label sees them. With `later_data` it is trimmed, but never before pruning."""
        check_deadline()
        pending, point = [], history
        while not (own := self._own.get((point, label, later_data))):
            if not (point.previous and point.has_seen(label)):
                own = self._own[point, label, later_data] = History(None, Unseen(label, point))
                break
            pending.append((point, later_data))
            if isinstance(point.step, Keep):
                later_data = None
            point = point.previous
        for point, later_data in reversed(pending):
            match step := point.step:
                case Observe():
                    count = self._counts(point).get(label)
                    step = Observe(((label, count),) if count else (), step.exposure)
                case Wait(gap) if later_data:
                    step = WaitAndTrim(gap, later_data=later_data)
                case Join(future, shared):
                    step = Join(self.own_history(future, label, later_data), shared & {label})
            own = self._own[point, label, later_data] = History(own, step)
        return own

    def states_after(self, histories: Collection[History]) -> list[Cell]:
        """The filter over each history, unless together they are past the limits."""
        cost = sum((cost_of(self, history, self.states) for history in histories), Cost())
        balls = self.arithmetic.balls
        way_out = "Use smaller counts, or ask for means and not weights" if balls else "Ask for digits"
        self.arithmetic.require(cost, "This Dawson-Watanabe filter", way_out)
        return [filtered(self, history) for history in histories]

    def rate(self, history: History) -> Value:
        """The rate of every gamma component after a whole history. Only in closed form can it be too much work."""
        [cell] = [filtered(self, history)] if self.arithmetic.balls else self.states_after([history])
        return self.beta + cell.exposure

    def price(self, before: Sizes | None, step: Step) -> tuple[Sizes, Cost]:
        """A gap and a join each multiply two polynomials. Any other step is at most one pass over the terms."""
        label, top, width, exposure, gaps = before = before or Sizes()
        multiplied = 0  # the length of the polynomials that are multiplied
        match step:
            case Unseen():
                label = step.label
                gaps = () if self.arithmetic.balls else outline(self, step.before).sizes.gaps
            case Observe(sample, own):
                top += dict(sample).get(label, 0)
                exposure += estimate(own) if self.arithmetic.balls else 1
            case Wait(gap) if self.process.moves(gap) and not self.arithmetic.balls:
                width, gaps = top + 1, (*gaps, gap)
            case Wait(gap) if self.process.moves(gap):
                decay = self._decay(gap)
                exposure *= decay / (1 + exposure * (1 - decay) / estimate(self.process.beta))
                width = top + 1
                if isinstance(step, WaitAndTrim) and self.arithmetic.balls:
                    remembered_samples = 3 * exposure / estimate(step.later_data.least_exposure)
                    remembered_counts = round(step.later_data.largest * (1 + remembered_samples))
                    width = min(width, remembered_counts + self.arithmetic.balls.precision)
                multiplied = width
            case KeepEach(counts=counts) if label in counts:
                top = counts[label][-1]
                width = top - counts[label][0] + 1
            case Join(future):
                other = outline(self, future).sizes
                multiplied = min(width, other.width)
                top += other.top
                width += other.width - 1
                exposure += other.exposure
                gaps = max(gaps, other.gaps, key=len)
        after = Sizes(label, top, width, exposure, gaps)
        return after, self._cost(width, multiplied) if self.arithmetic.balls else self._exact_cost(before, after)

    def _cost_in_balls(self, width: int, multiplied: int) -> Cost:
        entries = 5 * width + multiplied * (20 + math.sqrt(multiplied))
        return self.arithmetic.prices.of(calls=25 if multiplied > 1 else 5, entries=entries, stored=8 * width)

    def _exact_cost(self, before: Sizes, after: Sizes) -> Cost:
        """Exact coefficients are quotients of polynomials, so a step costs by their length and their degree."""
        terms = self._terms(after)
        pairs = (after.top + 1) ** 2 if after.top > before.top or len(after.gaps) > len(before.gaps) else 1
        seconds = pairs * (2e-5 + 1e-7 * (2 + len(after.gaps)) * terms) + 2e-4 * max(0, terms - self._terms(before))
        return Cost(seconds, 200 * (after.top + 1) * terms)

    def _terms(self, sizes: Sizes) -> float:
        """About how many monomials an exact coefficient has."""
        width, shape = sizes.top + 1, self.process.shape
        degrees = [uses * width for uses in collections.Counter(sizes.gaps).values()]
        degrees += [(1 + len(sizes.gaps)) * width] * len(set(variables_of(self.process.beta)))
        degrees += [width] * len({part for value in shape.inputs() for part in variables_of(value)})
        return magnitude(math.prod(degree + 1 for degree in degrees))
