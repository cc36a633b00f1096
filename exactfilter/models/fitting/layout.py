"""From a model's formulas and a user's settings to the space that a fit searches, and its start.

A linear condition, such as 1 - p - q > 0, is taken as it stands. Others are probed numerically, one name at a time:
1/(2*N) > 0 gives N > 0, and exp(b) > 0 leaves b free.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction

import sympy
from flint import arb, fmpq

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.balls import compiled
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import at_precision
from exactfilter.errors import ExactFilterError, shown
from exactfilter.models.fitting.space import Interval, Linear, Space, Values

type Bounds = Mapping[str, Sequence[Parameter | None]]

_SIZES = [
    Fraction(x) for x in ("1", "1/2", "1/4", "1/10", "2", "4", "10", "1/100", "100", "1e-4", "1e4", "1e-8", "1e8")
]
_TRIALS = [*_SIZES, Fraction(0), *(-size for size in _SIZES)]  # for a start, in order of preference
_BISECTIONS = 90
_NUDGE = Fraction(1, 1000)


class _Formula:
    """A formula in the names, evaluated without overflow."""

    def __init__(self, expression: sympy.Expr) -> None:
        self._symbols, self._program = parameters.symbols_of([expression]), compiled(expression)
        self.names = set(self._symbols)

    def __call__(self, values: Values) -> arb:
        def evaluated() -> arb:
            return self._program({x: arb(fmpq(*values[name].as_integer_ratio())) for name, x in self._symbols.items()})

        return at_precision(128, evaluated)

    def holds(self, values: Values) -> bool:
        """Whether it may be positive. Far out, a ball can be too wide to say."""
        value = self(values)
        return not (value.is_nan() or value <= 0)


def number(value: Parameter, name: str) -> Fraction:
    """A setting, which must be a number."""
    expression = parameters.parameter(value, name)
    if expression.free_symbols:
        raise ExactFilterError(f"{name} must be a number, not {shown(value)}")
    return Fraction(expression.p, expression.q) if expression.is_Rational else Fraction(float(expression))


def laid_out(
    names: Sequence[str],
    positive: Iterable[sympy.Expr],
    targets: Mapping[sympy.Expr, float],
    start: Mapping[str, Parameter] | None,
    bounds: Bounds | None,
) -> tuple[Space, dict[str, Fraction]]:
    """The space in which the formulas `positive` are, and a start at which those of `targets` have these values."""
    given = {name: number(value, f"the start for {name}") for name, value in _by_name(start, names).items()}
    limited = _by_name(bounds, names)
    formulas = {formula: _linear(formula) for formula in sorted(positive, key=sympy.default_sort_key)}
    curved = [_Formula(formula) for formula, linear in formulas.items() if linear is None]
    conditions = [linear for linear in formulas.values() if linear]
    conditions += [end for name, ends in limited.items() for end in _users_limits(name, ends)]
    mentioned = {*parameters.symbols_of(formulas), *limited}
    conditions += [_limit(name, Fraction(0), -1) for name in names if name not in mentioned]

    anchor = _anchor(names, conditions, curved, given)
    conditions += [limit for name in names for limit in _probed_limits(name, curved, anchor)]
    for name in names:
        at_zero = {**anchor, name: Fraction(0)}
        is_free = name not in given and not any(name in condition.slopes for condition in conditions)
        if is_free and all(formula(at_zero) > 0 for formula in curved):
            anchor = at_zero
    space = Space(tuple(names), tuple(conditions), {name: _unit(name, curved, anchor) for name in names})
    for formula, target in targets.items():
        anchor |= _solved(space, _Formula(formula), target, anchor, given)
    space.coordinates(anchor, required=given)
    return space, anchor


def _by_name[T](values: Mapping[str, T] | None, names: Sequence[str]) -> dict[str, T]:
    if values is not None and not isinstance(values, Mapping):
        raise ExactFilterError(f"start and bounds go by name, as in {{'theta': 2}}, not {shown(values)}")
    named = {str(name): value for name, value in (values or {}).items()}
    if unknown := [name for name in named if name not in names]:
        raise ExactFilterError(f"{shown(unknown[0])} is not among the free parameters {shown(list(names))}")
    return named


def _limit(name: str, end: Fraction, side: int) -> Linear:
    """A lower (-1) or an upper (1) limit."""
    return Linear({name: Fraction(-side)}, side * end)


def _users_limits(name: str, ends: Sequence[Parameter | None]) -> list[Linear]:
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        raise ExactFilterError(f"the bounds on {name} must be a pair such as (0, 10), not {shown(ends)}")
    finite = {
        side: number(end, f"a bound on {name}")
        for side, end in zip((-1, 1), ends, strict=True)
        if end is not None and end != side * math.inf
    }
    if len(finite) == 2 and not finite[-1] < finite[1]:
        raise ExactFilterError(f"the lower bound on {name} must be below the upper one")
    return [_limit(name, end, side) for side, end in finite.items()]


def _linear(formula: sympy.Expr) -> Linear | None:
    slopes = {symbol.name: formula.diff(symbol) for symbol in formula.free_symbols}
    if any(slope.free_symbols for slope in slopes.values()):
        return None
    constant = number(formula.xreplace(dict.fromkeys(formula.free_symbols, sympy.S.Zero)), "a constant")
    return Linear({name: number(slope, "a slope") for name, slope in slopes.items() if slope != 0}, constant)


def _anchor(
    names: Sequence[str], conditions: Sequence[Linear], curved: Sequence[_Formula], given: Values
) -> dict[str, Fraction]:
    """A valid point near 1 if one is found: the best value for all names at once, and then for each alone."""
    space = Space(tuple(names), tuple(conditions), dict.fromkeys(names, Fraction(1)))

    def placed(wanted: Values) -> dict[str, Fraction]:
        return space.values(space.coordinates({**wanted, **given}), 1, 1e-9) | dict(given)

    def best(candidates: Iterable[Values]) -> dict[str, Fraction]:
        tried = []
        for point in map(placed, candidates):
            faults = sum(not formula(point) > 0 for formula in curved)
            if not faults:
                return point
            tried.append((faults, point))
        return min(tried, key=lambda pair: pair[0])[1]

    anchor = best(dict.fromkeys(names, trial) for trial in _TRIALS)
    for name in names:
        anchor = best([*({**anchor, name: trial} for trial in _TRIALS), anchor])
    return anchor


def _probed_limits(name: str, curved: Sequence[_Formula], anchor: Values) -> Iterator[Linear]:
    """The limits on `name` that stay where they are when the other names move."""
    nudged = {other: value if other == name else value * (1 - _NUDGE) for other, value in anchor.items()}
    for formula in curved:
        if name in formula.names and formula.holds(anchor):
            for side in (-1, 1):
                end = _edge(formula, name, anchor, side)
                if end is not None and (len(formula.names) == 1 or end == _edge(formula, name, nudged, side)):
                    yield _limit(name, end, side)


def _edge(formula: _Formula, name: str, anchor: Values, side: int) -> Fraction | None:
    """The nearest value of `name` on one side of the anchor at which the formula stops being positive."""

    def holds(value: Fraction) -> bool:
        return formula.holds({**anchor, name: value})

    ahead = sorted((x for x in _TRIALS if side * (x - anchor[name]) > 0), key=lambda x: side * x)
    outside = next((value for value in ahead if not holds(value)), None)
    return None if outside is None else Fraction(f"{float(_bisected(holds, anchor[name], outside)):.15g}")


def _bisected(holds: Callable[[Fraction], bool], inside: Fraction, outside: Fraction) -> Fraction:
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return outside


def _unit(name: str, curved: Sequence[_Formula], anchor: Values) -> Fraction:
    """The change of `name` that changes a formula by a factor of about e, as 1/1000 does for b in exp(1000*b)."""
    step = Fraction(1, 10**12)
    moved = {**anchor, name: anchor[name] + step}
    changes = [at_precision(128, functools.partial(_log_ratio, formula, moved, anchor)) for formula in curved]
    steepest = max((change for change in changes if math.isfinite(change)), default=0)
    return Fraction(f"{step / steepest:.2g}") if steepest > 1e-30 else Fraction(1)


def _log_ratio(formula: _Formula, one: Values, other: Values) -> float:
    return abs(float((formula(one) / formula(other)).log()))


def _solved(space: Space, formula: _Formula, target: float, anchor: Values, given: Values) -> dict[str, Fraction]:
    """A value for one name of `formula` that brings it to `target`, if there is one."""
    for name in sorted(formula.names - set(given), key=space.names.index, reverse=True):
        if (value := _crossing(space.interval(name, anchor), formula, name, target, anchor)) is not None:
            return {name: value}
    return {}


def _crossing(interval: Interval, formula: _Formula, name: str, target: float, anchor: Values) -> Fraction | None:
    def is_above(coordinate: Fraction) -> bool:
        return bool(formula({**anchor, name: interval.value(float(coordinate))}) > target)

    low, high = Fraction(-50), Fraction(50)
    if is_above(low) == is_above(high):
        return None
    inside, outside = (low, high) if is_above(low) else (high, low)
    return interval.rounded(float(_bisected(is_above, inside, outside)), 2, 0.1)
