"""The Fleming-Viot signal's own transition. Both series are infinite, and both tails are bounded."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence

import sympy
from flint import arb

from exactfilter.arithmetic import counts, parameters, prices
from exactfilter.arithmetic.balls import Balls, ball
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.estimates import estimate, log_rising
from exactfilter.arithmetic.numbers import sign
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import MAX_BITS, at_precision, log2, up_to
from exactfilter.arithmetic.ranges import Kind, each
from exactfilter.data.calendar import as_gap, as_horizon
from exactfilter.data.samples import Label
from exactfilter.duals.formulas import Passage
from exactfilter.duals.kingman import Kingman
from exactfilter.duals.tail import INFINITY
from exactfilter.errors import ExactFilterError, shown
from exactfilter.families.descent import lineages_above, posterior_factor
from exactfilter.priors.base_measure import without_rounding
from exactfilter.priors.dirichlet import Dirichlet

type _Cell = tuple[sympy.Expr, sympy.Expr, sympy.Expr]  # its Dirichlet parameter, and its frequency before and after
_DIGITS = 15
_NO_CLOSED_FORM = "this is an infinite series with no closed form; ask for digits"


def _checked_gap(dual: Kingman, time: Parameter, digits: int | None) -> sympy.Expr:
    if digits is None:
        raise ExactFilterError(_NO_CLOSED_FORM)
    parameters.positive(dual.speed, "the speed")
    return parameters.positive(as_gap(time), "the time")


def lineages(dual: Kingman, count: Parameter, time: Parameter, digits: int | None) -> sympy.Expr:
    """The probability that the dual, started from infinity, has `count` lineages left after `time`."""
    name = "the number of lineages"
    gap = as_horizon(time)
    left = parameters.parameter(count, name)
    if gap is sympy.oo or parameters.symbols_of([left, gap, *dual.inputs()]):
        return _lineages_formula(dual, counts.vector(left, name)[0], gap, digits)
    digits = _DIGITS if digits is None else digits
    gap = _checked_gap(dual, gap, digits)
    end = parameters.count(count, name)
    calculator = Calculator([*dual.inputs(), gap], digits)
    needed = Balls(64 + _cancelled_bits(estimate(dual.theta), estimate(dual.speed * gap), end))
    dual.row_cost(needed, INFINITY, gap, range(end, end + 1)).require("So short a time", "Use a longer time")
    return calculator.value(lambda arithmetic: dual.level_probability(arithmetic, INFINITY, end, gap))


def _lineages_formula(dual: Kingman, left: sympy.Expr, gap: sympy.Expr, digits: int | None) -> sympy.Expr:
    inputs = (*dual.inputs_up_to(1), gap)
    counts.require_apart([left], inputs)
    paces = [parameters.positive(dual.speed, "the speed")]
    paces += [] if gap is sympy.oo else [parameters.positive(gap, "the time")]
    ranges = dual.valid_ranges() | each(Kind.POSITIVE, *paces) | each(Kind.COUNT, left)
    if gap is sympy.oo:  # all that matters is whether the last lineage is lost
        formula = dual.total_formula(Passage(sympy.S.One, left, gap, inputs)).doit()
    else:
        formula = dual.total_formula(Passage(sympy.oo, left, gap, inputs))
    return Calculator(formula.free_symbols, digits, ranges).expression(formula)


def _cancelled_bits(theta: float, time: float, count: int) -> int:
    """An estimate of how far the largest term of the series for `count` lineages lies above its sum."""

    def log_term(k: int) -> float:
        return log_rising(theta + count, k) - math.lgamma(k - count + 1) - k * (k + theta - 1) * time / 2

    largest = max(log_term(count + 2**power - 1) for power in range(60))
    typical = theta / math.expm1(min(theta * time / 2, 500))
    shortfall = 2 * max(0, typical - count) ** 2 / typical  # far too few lineages are exponentially unlikely
    above_sum = min(largest - math.lgamma(count + 1), largest - log_term(count)) + shortfall
    return round(max(0, above_sum) / math.log(2))


def transition_density(
    prior: Dirichlet,
    dual: Kingman,
    start: Mapping[Label, Parameter],
    end: Mapping[Label, Parameter],
    time: Parameter,
    digits: int,
) -> sympy.Expr:
    """The Wright-Fisher density of the frequencies `end`, `time` after `start`."""
    gap = _checked_gap(dual, time, digits)
    atoms = prior.base.atoms
    if not (isinstance(start, Mapping) and isinstance(end, Mapping) and start and set(start) == set(end) <= set(atoms)):
        raise ExactFilterError(
            f"start and end must map the same atoms of the base, {shown(list(atoms))}, to frequencies"
        )
    first = without_rounding([parameters.proportion(start[x], "a frequency") for x in start], start.values())
    last = without_rounding([parameters.proportion(end[x], "a frequency", True) for x in start], end.values())
    cells = list(zip((atoms[x] for x in start), first, last, strict=True))
    mass, before, after = (1 - sum(column) for column in zip(*cells, strict=True))
    if sign(mass) != 0:
        rest = "the frequency left for the rest of the base"
        cells.append((mass, parameters.proportion(before, rest), parameters.proportion(after, rest, strict=True)))
    elif sign(before) != 0 or sign(after) != 0:
        raise ExactFilterError("the frequencies of all the atoms must add up to 1")
    cells = [(prior.theta * mass, before, after) for mass, before, after in cells]
    calculator = Calculator([*dual.inputs(), gap, *itertools.chain(*cells)], digits)
    return calculator.value(lambda arithmetic: _density(arithmetic, dual, gap, cells))


def _density(arithmetic: Arithmetic, dual: Kingman, gap: sympy.Expr, cells: Sequence[_Cell]) -> arb:
    """The stationary density times the sum over degrees k of exp(-rate(k) t) Q_k(x, y), with orthogonal kernels Q_k.

    By Cauchy-Schwarz the sum of exp(-rate(k) s) |Q_k(x, y)| is at most the peak of the whole series at time s. So the
    degrees from K on add at most exp(-rate(K) (t - s)) times that peak.
    """
    if not (balls := arithmetic.balls):
        raise ExactFilterError(_NO_CLOSED_FORM)
    number, early = balls.number, gap / 8
    _require_degrees(_last_degree(dual, gap - early, balls.precision), balls.precision)
    peak = _peak(balls, dual, early, [shape for shape, _, _ in cells])
    last = _last_degree(dual, gap - early, balls.precision + log2(peak))
    finer = _require_degrees(last, balls.precision + round(log2(peak)))
    series = at_precision(finer.precision, lambda: _first_degrees(finer, dual, gap, cells, last))
    rest = up_to(peak * (-number(dual.rate_at(last + 1) * (gap - early))).exp())
    stationary = math.prod(
        (number(y) ** (number(a) - 1) * number(a).rgamma() for a, _, y in cells), start=number(dual.theta).gamma()
    )
    return stationary * (series + rest)


def _first_degrees(balls: Balls, dual: Kingman, gap: sympy.Expr, cells: Sequence[_Cell], last: int) -> arb:
    """The sum over n of the part of lineages(n) from degrees up to `last`, times the posterior after n draws."""
    number, factorials = balls.number, balls.factorials(last)
    series = (balls.powers(number(x) * number(y), last) / factorials / balls.rising(a, last) for a, x, y in cells)
    posteriors = functools.reduce(lambda left, right: balls.convolve(left, right)[: last + 1], series)
    weights = balls.array(dual.partial_series(balls, gap, last)) * factorials * balls.rising(dual.theta, last)
    return ball(balls.dot(weights, posteriors))


def _peak(balls: Balls, dual: Kingman, gap: sympy.Expr, shapes: Sequence[sympy.Expr]) -> arb:
    """A bound on the transition density over the stationary one, between any two points."""
    cap = 8
    while not lineages_above(balls, dual, gap, cap, shapes) < 1:
        cap *= 2
    return posterior_factor(balls, dual.theta, cap, shapes) + 1


def _last_degree(dual: Kingman, gap: sympy.Expr, bits: float) -> int:
    """The degree that `gap` damps by so many bits."""
    half_drift = (estimate(dual.theta) - 1) / 2
    square = 2 * bits * math.log(2) / estimate(dual.speed * gap)
    return max(2, math.ceil(min(10**9, math.sqrt(half_drift**2 + square) - half_drift)))


def _require_degrees(last: int, bits: int) -> Balls:
    """The arithmetic in which so many degrees keep `bits`, if the limits allow it. A degree cancels below 3 bits."""
    needed = min(MAX_BITS, bits + 3 * last)
    cost = prices.of_arb(needed).of(scalars=last * (60 + 1.5 * last), stored=8 * last)
    cost.require("The density at so short a time", "Use a longer time")
    return Balls(needed)
