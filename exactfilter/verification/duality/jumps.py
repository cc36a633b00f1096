"""The dual's jumps: steps that may depend on the counts, singly or in families."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import sympy
from sympy.core.relational import Relational

from exactfilter.arithmetic.parameters import Parameter
from exactfilter.errors import ExactFilterError, shown
from exactfilter.verification.duality.formulas import Place, any_count, are_symbols, as_tuple, closed, read_formula
from exactfilter.verification.duality.integrals import MAX_TERMS, index_values

type Step = int | sympy.Expr | tuple[int | sympy.Expr, ...]
type Family = tuple[Parameter | tuple[sympy.Symbol, Parameter, Parameter], ...]  # (rate, (k, first, last), ...)
type Rate = Parameter | Family
type Jumps = Mapping[int, Rate] | Mapping[sympy.Expr, Rate] | Mapping[tuple[int | sympy.Expr, ...], Rate]

_LARGEST_THRESHOLD = 20  # of a condition such as m > 1, up to which each count is a case of its own
_FAMILY = "a family of jumps is written {1 - k: (rate, (k, 2, m))}"


class GeneralJump(NamedTuple):
    """Every jump of a kind that happens, written in fresh whole symbols."""

    start: Place
    target: Place
    in_counts: Place  # those symbols, as formulas in the counts; empty for a family


@dataclasses.dataclass(frozen=True)
class Jump:
    """From `counts` to `counts + step` at `rate`, for each value of the indices in `ranges`, if there are any."""

    counts: tuple[sympy.Symbol, ...]
    step: tuple[sympy.Expr, ...]
    rate: sympy.Expr
    ranges: tuple[sympy.Tuple, ...] = ()

    @functools.cached_property
    def _fixed_step(self) -> list[int] | None:
        is_fixed = not self.ranges and all(change.is_Integer for change in self.step)
        return list(map(int, self.step)) if is_fixed else None

    def target(self, place: Place) -> Place:
        """The counts after the jump from `place`, which also gives the indices."""
        return {m: place[m] + change.xreplace(place) for m, change in zip(self.counts, self.step, strict=True)}

    def moves(self, point: Sequence[int]) -> Iterator[tuple[sympy.Expr, tuple[int, ...]]]:
        """The rate, as a formula in the counts, and the target. A jump that makes a count negative does not happen."""
        if self._fixed_step:
            target = tuple(count + change for count, change in zip(point, self._fixed_step, strict=True))
            if min(target) >= 0:
                yield self.rate, target
            return
        place = dict(zip(self.counts, map(sympy.Integer, point), strict=True))
        for indices in index_values([limits.xreplace(place) for limits in self.ranges]):
            target = tuple(self.target(place | indices).values())
            if not all(count.is_Integer for count in map(sympy.sympify, target)):
                raise ExactFilterError(f"a step leads from the counts {tuple(point)} to {target}, which are not whole")
            if min(target) >= 0:
                yield self.rate.xreplace(indices), tuple(map(int, target))

    def depth(self, count: sympy.Symbol) -> int:
        """The value of `count` from which on the jump is likely to be possible, and its rate to be one formula."""
        zero = dict.fromkeys(self.counts, sympy.S.Zero)
        needs = [first - last for _, first, last in self.ranges if (first - last).has(count)]
        needs.append(-self.step[self.counts.index(count)])
        thresholds = [c.rhs for c in self.rate.atoms(Relational) if c.lhs == count and c.rhs.is_Integer]
        needs += [threshold + 1 for threshold in thresholds if threshold <= _LARGEST_THRESHOLD]
        return max([0, *(int(need) for need in sympy.Tuple(*needs).xreplace(zero) if need.is_Integer)])

    def anywhere(self) -> GeneralJump:
        """The jump from any counts at which it is possible."""
        lowest = [max(0, -int(change)) if change.is_Integer else 0 for change in self.step]
        start = {m: any_count() + low for m, low in zip(self.counts, lowest, strict=True)}
        in_counts = {start[m] - low: m - low for m, low in zip(self.counts, lowest, strict=True)}
        for index, first, last in self.ranges:
            start[index] = first.xreplace(start) + any_count()
            # If the index ends at a count, that count is the index and any number more.
            bounds = [m for m in self.counts if not (last - m).has(m) and start[m] in in_counts]
            if bounds and not any(limits[1].has(bounds[0]) for limits in self.ranges):
                start[bounds[0]] += start[index] - (last - bounds[0]).xreplace(start)
        return GeneralJump(start, self.target(start), {} if self.ranges else in_counts)


def read_jumps(jumps: Jumps, counts: tuple[sympy.Symbol, ...]) -> list[Jump]:
    """The user's jumps. A family with a fixed number of members is written out."""
    found = []
    for step, value in jumps.items():
        rate, *ranges = value if isinstance(value, tuple | list) and value else (value,)
        jump = _read_jump(step, rate, ranges, counts)
        if any(limits.has(*counts) for limits in jump.ranges):
            found.append(jump)
        else:
            for indices in index_values(jump.ranges):
                fixed = tuple(change.xreplace(indices) for change in jump.step)
                found.append(Jump(counts, fixed, jump.rate.xreplace(indices)))
    return [dataclasses.replace(jump, rate=closed(jump.rate, jump.anywhere().start)) for jump in found]


def _read_jump(step: Step, rate: Parameter, ranges: Sequence[object], counts: tuple[sympy.Symbol, ...]) -> Jump:
    rows = list(map(as_tuple, ranges))
    if any(len(row) != 3 for row in rows) or not are_symbols([*counts, *(row[0] for row in rows)]):
        raise ExactFilterError(f"{_FAMILY}, with an index that is not a count")
    own = {row[0]: sympy.Dummy(row[0].name) for row in rows}
    known = {*counts}
    limits = [sympy.Tuple(*(read_formula(x, "a limit") for x in row)).xreplace(own) for row in rows]
    for index, first, last in limits:
        if not (first.free_symbols | last.free_symbols) <= known or first.is_infinite or last.is_infinite:
            raise ExactFilterError(f"{_FAMILY}, with finite limits that depend only on counts and earlier indices")
        known.add(index)
    changes = tuple(read_formula(change, "a step").xreplace(own) for change in as_tuple(step))
    is_whole = all(change.free_symbols <= known and (change.is_Integer or change.free_symbols) for change in changes)
    if len(changes) != len(counts) or not is_whole:
        raise ExactFilterError(
            f"the step {shown(step)} must have one whole number, or formula in the counts, for each of {counts}; "
            f"{_FAMILY}"
        )
    if any(abs(change.as_coeff_Add()[0]) > MAX_TERMS for change in changes):
        raise ExactFilterError(f"a fixed step may be at most {MAX_TERMS:,} long, not {shown(step)}")
    return Jump(counts, changes, read_formula(rate, "a rate").xreplace(own), tuple(limits))
