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
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy
from flint import fmpz, fmpz_poly

from exactfilter.arithmetic.base import Arithmetic, Value, Values, array
from exactfilter.arithmetic.precision import up_to
from exactfilter.data.samples import Label, Sample
from exactfilter.duals.kingman import Kingman
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.resources import Cost, magnitude, track
from exactfilter.routes import capping
from exactfilter.routes.events import Event


class _Type(NamedTuple):
    """All that a type's polynomial depends on. The mass `numerator / denominator` is zero outside the atoms."""

    counts: tuple[int, ...]
    numerator: int
    denominator: int


class ByTypes:
    """For the events `past` and `future`, with room for more observations between them."""

    def __init__(
        self, arithmetic: Arithmetic, prior: Dirichlet, dual: Kingman, past: Sequence[Event], future: Sequence[Event]
    ) -> None:
        self.arithmetic, self.prior, self.dual = arithmetic, prior, dual
        samples: list[collections.Counter[Label]] = [collections.Counter()]
        self.gaps: list[sympy.Expr] = []
        pending, self.now = sympy.S.Zero, 0
        for event in (*past, None, *future):
            if isinstance(event, sympy.Expr):
                pending += event
            elif event is None or event:
                if pending != 0 and (samples[-1] or self.gaps or event):
                    samples.append(collections.Counter())
                    self.gaps.append(pending)
                pending = sympy.S.Zero
                self.now = len(self.gaps) if event is None else self.now
                samples[-1].update(dict(event) if isinstance(event, tuple) else {})
        self._others: tuple[Any, Any] = None, None
        self.sizes = tuple(sample.total() for sample in samples)
        labels = dict.fromkeys(itertools.chain.from_iterable(samples))
        self.counts = {label: tuple(sample[label] for sample in samples) for label in labels}

    def __str__(self) -> str:
        return "by types"

    def applies_to(self, labels: Sequence[Label]) -> bool:
        masses = (self.prior.base.mass(label) for label in (*self.counts, *labels))
        return all(mass is None or (self.prior.theta * mass).is_Rational for mass in masses)

    @property
    def peak(self) -> int:
        """The number of coefficients of the product."""
        return math.prod(top + 1 for top in itertools.accumulate(self.sizes[:-1]))

    @functools.cached_property
    def cost(self) -> Cost:
        tops, entries = list(itertools.accumulate(self.sizes)), magnitude(self.peak)
        bits = 64 + 3 * tops[-1] + tops[-1] * math.log2(2 + tops[-1]) / 2
        paths = sum(
            magnitude(math.prod(n + 1 for n in itertools.accumulate(c[:-1]))) for c in set(self.counts.values())
        )
        cost = Cost(entries * bits * 1e-8 + paths * 1e-6, entries * bits * 2)
        cost += self.prior.cost(self.arithmetic, tops[-1]) + Cost(bits * 3e-8)
        for index, gap in enumerate(self.gaps):
            width = self._cap(tops[index], gap) + 1 if index == 0 else tops[index]
            cost += self.dual.row_cost(self.arithmetic, tops[index], gap, range(max(1, width)))
        return cost + self.arithmetic.cost(12 * entries, 3 * entries, entries / 4 ** len(self.gaps))

    def likelihoods(self, extras: Sequence[Sample]) -> list[Value]:
        return list(map(self._likelihood, extras))

    def _likelihood(self, extra: Sample) -> Value:
        """The probability of the events with `extra` observed between past and future."""
        added = sum(count for _, count in extra)
        sizes = self._raised(self.sizes, added)
        strides = _strides(sizes)
        changed = {label: self._raised(self.counts.get(label, (0,) * len(sizes)), count) for label, count in extra}
        old = tuple(self._type(label, self.counts[label]) for label in changed if label in self.counts)
        new = tuple(self._type(label, counts) for label, counts in changed.items())

        def total() -> Value:
            whole = self.arithmetic.remember((self, strides), lambda: _product(self._types, strides))
            if self._others[0] != (old, strides):  # a mean and a variance divide by the same factor
                self._others = (
                    (old, strides),
                    functools.reduce(operator.floordiv, (_polynomial(k, strides) for k in old), whole),
                )
            product = self._others[1]
            for kind in new:
                product = product * _polynomial(kind, strides)
            weights = self.arithmetic.remember((self, "levels", sizes), lambda: self._level_weights(sizes))
            return self.arithmetic.total(w * c for w, c in zip(weights, product.coeffs(), strict=False) if c)

        scale = math.prod(map(self._scale, new), start=self._whole_scale)
        scale = scale / math.prod(map(self._scale, old), start=self.arithmetic.one)
        return self.arithmetic.remember((self, old, new), total) * scale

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

    def _level_weights(self, sizes: tuple[int, ...]) -> Values:
        """The factor of each coefficient, in the order of the strides."""
        arithmetic, tops = self.arithmetic, list(itertools.accumulate(sizes))
        rising = arithmetic.rising(self.prior.theta, tops[-1])
        weights = array([arithmetic.one / rising[sizes[0]]])
        for index, gap in enumerate(self.gaps):
            top, size = tops[index], sizes[index + 1]
            update = rising[: top + 1] / rising[size : size + top + 1]
            steps = self._thinning(range(sizes[index], top + 1), gap) * update
            weights = (weights.reshape(-1, len(steps), 1) * steps).ravel()
        return weights

    def _cap(self, top: int, gap: sympy.Expr) -> int:
        if self.arithmetic.precision is None:
            return top
        repeated = sum(1 for counts in self.counts.values() if counts[0] and any(counts[1:]))
        return capping.choose(self.arithmetic, self.prior, self.dual, gap, top, [None] * repeated, repeated)

    def _thinning(self, starts: range, gap: sympy.Expr) -> Values:
        """p(N, l) / C(N, l) for N in `starts`. The far end of a single long row is only bounded."""
        arithmetic, top = self.arithmetic, starts[-1]
        cap = min(top, self._cap(top, gap)) if len(starts) == 1 else top
        rows = self.dual.table(arithmetic, starts, gap, cap)
        if cap < top:
            rows[top] = np.append(rows[top], array(map(up_to, self.dual.ceilings(arithmetic, top, gap, cap + 1))))
        factorials = arithmetic.factorials(top)
        table = np.full((len(starts), top + 1), arithmetic.zero, object)
        for index, start in enumerate(starts):
            table[index, : start + 1] = (
                rows[start] * factorials[: start + 1] * factorials[start::-1] / factorials[start]
            )
        return table


def _strides(sizes: tuple[int, ...]) -> tuple[int, ...]:
    """z_i is written as the power `strides[i]` of one variable."""
    sides = [top + 1 for top in itertools.accumulate(sizes[:-1])]
    return tuple(itertools.accumulate(sides[:0:-1], operator.mul, initial=1))[::-1][: len(sides)]


@functools.lru_cache(maxsize=2)  # a fit with a non-atomic base asks for the same product again and again
def _product(kinds: tuple[_Type, ...], strides: tuple[int, ...]) -> Any:
    powers = (_polynomial(kind, strides) ** times for kind, times in collections.Counter(kinds).items())
    heap = [(factor.degree(), index, factor) for index, factor in enumerate([fmpz_poly([1]), *powers])]
    heapq.heapify(heap)
    for _ in track(range(len(heap) - 1), "Multiplying the types"):
        (_, index, first), (_, _, second) = heapq.heappop(heap), heapq.heappop(heap)
        product = first * second
        heapq.heappush(heap, (product.degree(), index, product))
    return heap[0][2]


def _polynomial(kind: _Type, strides: tuple[int, ...]) -> Any:
    paths: list[tuple[int, int, Any]] = [(0, 0, fmpz(1))]  # exponent, survivors, weight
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
    coefficients = [0] * (paths[-1][0] + 1)
    for exponent, _, weight in paths:
        coefficients[exponent] = weight
    return fmpz_poly(coefficients)


def _risings(numerator: int, denominator: int, length: int, most: int) -> list[Any]:
    """denominator^length (alpha + a)_length for a from 0 to `most`."""
    start = numerator + denominator * most
    values = [_progression(start, denominator, length)]
    for first in range(start - denominator, numerator - 1, -denominator):
        values.append(values[-1] * first // (first + denominator * length) if length else values[-1])
    return values[::-1]


def _progression(start: int, step: int, length: int) -> Any:
    """The product of an arithmetic progression, by halves."""
    if length < 16:
        return math.prod(range(start, start + step * length, step), start=fmpz(1))
    half = length // 2
    return _progression(start, step, half) * _progression(start + step * half, step, length - half)


@functools.lru_cache(maxsize=512)
def _binomials(total: int) -> list[Any]:
    return list((fmpz_poly([1, 1]) ** total).coeffs())
