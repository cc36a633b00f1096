"""The Fleming-Viot likelihood for few times and any number of types.

Let z_i mark the survivors of gap i. Each type has its own integer polynomial, a sum over its paths of survivors, and
all else depends on the totals l_i alone. With N_i = l_(i-1) + |y_i|, the likelihood is

    sum over l of  [z^l] prod_j Phi_j(z) * prod_i p(N_i, l_i) / C(N_i, l_i) / (theta + l_(i-1))_|y_i|

A moment adds a few observations, and so changes a few factors of the product. The rest is shared.
"""

import collections
import functools
import heapq
import itertools
import math
import operator
from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
import sympy
from flint import fmpz, fmpz_poly

from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.estimates import estimate
from exactfilter.data.samples import Label, Sample
from exactfilter.duals.dual import Dual
from exactfilter.families.certificate import Certificate, cut_bits
from exactfilter.filtering.given import Given
from exactfilter.filtering.history import Observe, Wait
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.resources import Cost, magnitude, track
from exactfilter.routes.route import Counted, Question, Route

_MOST_STEPS = 16


class _Type(NamedTuple):
    """All that a type's polynomial depends on. The mass `numerator / denominator` is zero outside the atoms."""

    counts: tuple[int, ...]
    numerator: int
    denominator: int


def by_types(question: Question) -> Iterator[ByTypes]:
    """For the Dirichlet prior and a short history, if the atoms that matter have rational parameters."""
    prior, given = question.prior.dirichlet, question.given
    steps = given.series.history.length if given.smoothed else given.past.length
    if not prior or steps > _MOST_STEPS or given.past.pruned or question.dual.frozen or question.dual.forgets_at_once:
        return
    # Its integers are too long for machine words to gain anything.
    route = _route(question.arithmetic.balls or question.arithmetic, prior, question.dual, given)
    if route.has_rational_shapes and all(map(route.has_rational_shape, question.labels)):
        yield route


@remembered
def _route(arithmetic: Arithmetic, prior: Dirichlet, dual: Dual, given: Given) -> ByTypes:
    return ByTypes(arithmetic, prior, dual, given)


class ByTypes(Route):
    """The samples of a history and the gaps between them. The law stands at the sample `now`, which may be empty."""

    name = "by types"
    reuse = 2

    def __init__(self, arithmetic: Arithmetic, prior: Dirichlet, dual: Dual, given: Given) -> None:
        self.arithmetic, self.prior, self.dual = arithmetic, prior, dual
        steps = given.series.history.steps if given.smoothed else given.past.steps
        timed: dict[sympy.Expr, collections.Counter[Label]] = collections.defaultdict(collections.Counter)
        time = sympy.S.Zero
        for position, step in enumerate(steps):
            time += step.gap if isinstance(step, Wait) else 0
            if isinstance(step, Observe) and step.sample:
                timed[time].update(dict(step.sample))
            if position == given.position:
                timed.setdefault(time, collections.Counter())
                self.now = len(timed) - 1
        self.gaps = [later - earlier for earlier, later in itertools.pairwise(timed)]
        self.sizes = tuple(sample.total() for sample in timed.values())
        labels = dict.fromkeys(*sample for sample in timed.values())
        self.counts = {label: tuple(sample[label] for sample in timed.values()) for label in labels}
        self.has_rational_shapes = all(map(self.has_rational_shape, labels))
        self._others = functools.lru_cache(maxsize=1)(self._product_without)  # a mean and a variance share it
        self._all = functools.cache(lambda strides: _product(self._types, strides))
        self._begun = False

    def has_rational_shape(self, label: Label) -> bool:
        """Whether the label's polynomial can be scaled to integers."""
        mass = self.prior.base.mass(label)
        return mass is None or bool((self.prior.theta * mass).is_Rational)

    @property
    def size(self) -> int:
        """The number of coefficients of the product."""
        return math.prod(top + 1 for top in itertools.accumulate(self.sizes[:-1]))

    def cost(self, counted: Counted | None = None) -> Cost:
        """Once the product is known, a question changes only a few of its factors."""
        begun = self._begun if counted is None else self in counted
        return self._cost * 0.25 if begun else self._cost

    def count(self, counted: Counted) -> None:
        counted[self] = set()

    def whole_cost(self) -> Cost:
        return self._cost

    @functools.cached_property
    def _cost(self) -> Cost:
        tops, entries = list(itertools.accumulate(self.sizes)), magnitude(self.size)
        bits = 64 + 3 * tops[-1] + tops[-1] * math.log2(2 + tops[-1]) / 2
        paths = (math.prod(n + 1 for n in itertools.accumulate(counts[:-1])) for counts in set(self.counts.values()))
        cost = Cost(entries * bits * 1e-8 + sum(map(magnitude, paths)) * 1e-6 + bits * 3e-8, entries * bits * 2)
        cost += self.prior.cost(self.arithmetic, tops[-1])
        for size, top, gap in zip(self.sizes, tops, self.gaps, strict=False):
            if size == top:
                cost += self.dual.likely_row_cost(self.arithmetic, top, gap, *self._cap_and_bits(top, gap))
            else:
                cost += self.dual.table_cost(self.arithmetic, range(size, top + 1), gap, top)
        return cost + self.arithmetic.cost(12 * entries, 3 * entries, entries / 4 ** len(self.gaps))

    def likelihood(self, extra: Sample) -> Value:
        self._begun = True
        sizes = self._raised(self.sizes, sum(count for _, count in extra))
        changed = {label: self._raised(self.counts.get(label, (0,) * len(sizes)), count) for label, count in extra}
        old = tuple(self._type(label, self.counts[label]) for label in changed if label in self.counts)
        new = tuple(itertools.starmap(self._type, changed.items()))
        scale = math.prod(map(self._scale, new), start=self._whole_scale)
        scale /= math.prod(map(self._scale, old), start=self.arithmetic.one)
        return self._sum(self.arithmetic, sizes, old, new) * scale

    @remembered
    def _sum(
        self, arithmetic: Arithmetic, sizes: tuple[int, ...], old: tuple[_Type, ...], new: tuple[_Type, ...]
    ) -> Value:
        """The sum over l, with the factors of the `old` types replaced by those of the `new`."""
        strides = _strides(sizes)
        product = math.prod((_polynomial(kind, strides) for kind in new), start=self._others(old, strides))
        pairs = zip(self._level_weights(arithmetic, sizes), cast(list[int], product.coeffs()), strict=False)
        return arithmetic.total(weight * coefficient for weight, coefficient in pairs if coefficient)

    def _product_without(self, kinds: tuple[_Type, ...], strides: tuple[int, ...]) -> fmpz_poly:
        return functools.reduce(operator.floordiv, (_polynomial(kind, strides) for kind in kinds), self._all(strides))

    def _raised(self, counts: tuple[int, ...], by: int) -> tuple[int, ...]:
        return (*counts[: self.now], counts[self.now] + by, *counts[self.now + 1 :])

    def _type(self, label: Label, counts: tuple[int, ...]) -> _Type:
        mass = self.prior.base.mass(label)
        alpha = sympy.S.Zero if mass is None else self.prior.theta * mass
        return _Type(counts, alpha.p, alpha.q)

    @functools.cached_property
    def _types(self) -> tuple[_Type, ...]:
        return tuple(sorted(itertools.starmap(self._type, self.counts.items())))

    @functools.cached_property
    def _whole_scale(self) -> Value:
        return math.prod(map(self._scale, self._types), start=self.arithmetic.one)

    def _scale(self, kind: _Type) -> Value:
        """The factor that was left out to keep the polynomial integer."""
        if kind.numerator:
            return self.arithmetic.number(kind.denominator) ** -sum(kind.counts)
        return self.prior.factors(self.arithmetic, object(), next(filter(None, kind.counts)))[-1]

    @remembered
    def _level_weights(self, arithmetic: Arithmetic, sizes: tuple[int, ...]) -> Array:
        """The factor of each coefficient, in the order of the strides."""
        tops = list(itertools.accumulate(sizes))
        rising = arithmetic.rising(self.prior.theta, tops[-1])
        weights = 1 / rising[sizes[0] : sizes[0] + 1]
        added = tops[-1] - sum(self.sizes)
        for size, top, gap, next_size in zip(sizes, tops, self.gaps, sizes[1:], strict=False):
            update = rising[: top + 1] / rising[next_size : next_size + top + 1]
            steps = arithmetic.concatenate([row * update for row in self._thinning(range(size, top + 1), gap, added)])
            entries = np.arange(len(weights) * (top + 1))
            weights = weights[entries // (top + 1)] * steps[entries % len(steps)]
        return weights

    def _cap_and_bits(self, top: int, gap: sympy.Expr, added: int = 0) -> tuple[int, int]:
        """How far and how closely a single row is needed, where the values that are repeated later must survive.

        Each observation that a moment has `added` may be one more such value.
        """
        if not (self.arithmetic.balls and self.dual.tail):
            return top, 0
        first = next((index for index, size in enumerate(self.sizes) if size), 0)
        repeated = added + sum(1 for counts in self.counts.values() if counts[first] and any(counts[first + 1 :]))
        all_values = (True,) * repeated
        certificate = Certificate(self.prior.theta, (), is_slot=all_values, is_value=all_values, alive=repeated)
        bits = cut_bits(self.arithmetic)
        cap = certificate.cap(self.dual.tail, top, estimate(gap), bits + 2 * repeated)
        return cap, bits + 3 * top

    def _thinning(self, starts: range, gap: sympy.Expr, added: int) -> Iterator[Array]:
        """p(N, l) / C(N, l) for N in `starts`, padded to one length. The far end of a single row is only bounded."""
        arithmetic, top = self.arithmetic, starts[-1]
        if len(starts) == 1 and arithmetic.balls and top:
            rows = {top: self.dual.likely_row(arithmetic, top, gap, *self._cap_and_bits(top, gap, added))}
        else:
            rows = self.dual.table(arithmetic, starts, gap, top)
        factorials = arithmetic.factorials(top)
        for start in starts:
            row = rows[start] * factorials[: start + 1] * factorials[start::-1] / factorials[start]
            yield arithmetic.concatenate([row, arithmetic.full(top - start, arithmetic.zero)])


def _strides(sizes: tuple[int, ...]) -> tuple[int, ...]:
    """z_i is written as the power `strides[i]` of one variable."""
    sides = [top + 1 for top in itertools.accumulate(sizes[:-1])]
    return tuple(itertools.accumulate(sides[:0:-1], operator.mul, initial=1))[::-1][: len(sides)]


@functools.lru_cache(maxsize=2)  # a fit with a non-atomic base asks for the same product again and again
def _product(kinds: tuple[_Type, ...], strides: tuple[int, ...]) -> fmpz_poly:
    powers = (_polynomial(kind, strides) ** times for kind, times in collections.Counter(kinds).items())
    heap = [(factor.degree(), index, factor) for index, factor in enumerate([fmpz_poly([1]), *powers])]
    heapq.heapify(heap)
    for _ in track(range(len(heap) - 1), "Multiplying the types"):
        _, index, first = heapq.heappop(heap)
        _, _, second = heapq.heappop(heap)
        product = first * second
        heapq.heappush(heap, (product.degree(), index, product))
    return heap[0][2]


def _polynomial(kind: _Type, strides: tuple[int, ...]) -> fmpz_poly:
    paths: list[tuple[int, int, fmpz]] = [(0, 0, fmpz(1))]  # exponent, survivors, weight
    most = 0
    for count, stride in itertools.zip_longest(kind.counts, strides):
        if most or kind.numerator:
            factors = _risings(kind.numerator, kind.denominator, count, most)
            paths = [(exponent, alive, weight * factors[alive]) for exponent, alive, weight in paths if factors[alive]]
        most += count
        if stride is not None:
            paths = [
                (exponent + stride * after, after, weight * ways)
                for exponent, alive, weight in paths
                for after, ways in enumerate(_binomials(alive + count))
            ]
    coefficients = [fmpz(0)] * (paths[-1][0] + 1)
    for exponent, _, weight in paths:
        coefficients[exponent] = weight
    return fmpz_poly(coefficients)


def _risings(numerator: int, denominator: int, length: int, most: int) -> list[fmpz]:
    """denominator^length (alpha + a)_length for a from 0 to `most`."""
    start = numerator + denominator * most
    values = [_progression(start, denominator, length)]
    for first in range(start - denominator, numerator - 1, -denominator):
        values.append(values[-1] * first // (first + denominator * length) if length else values[-1])
    return values[::-1]


def _progression(start: int, step: int, length: int) -> fmpz:
    """The product of an arithmetic progression, by halves."""
    if length < 16:
        return fmpz(math.prod(range(start, start + step * length, step)))
    half = length // 2
    return _progression(start, step, half) * _progression(start + step * half, step, length - half)


@functools.lru_cache(maxsize=512)
def _binomials(total: int) -> list[fmpz]:
    return list((fmpz_poly([1, 1]) ** total).coeffs())
