"""Probabilities of samples under any Laplace exponent, as certified integrals over the latent variable.

Let g_m(u) = u^m |psi^(m)(u)| / m!; these add up to psi(u). In x = log u, a sample's probability is the integral of
exp(-psi) / Gamma(n) times, for each value, m! g_m, and for each atom of mass p, m! [e^m] exp(p sum g_i e^i).

Both tails use that U is a Gamma(n) variable over the total mass: P(U < a) <= psi(a), P(U > b) <= 4 exp(-psi(b / n)).
"""

import collections
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
import sympy
from flint import arb, arb_poly, arb_series

from exactfilter.arithmetic.balls import enclose
from exactfilter.arithmetic.base import Arithmetic, Value, Values, array
from exactfilter.arithmetic.precision import accuracy, at_precision, refine, up_to
from exactfilter.errors import TooLargeError
from exactfilter.priors.prior import Blocks, arrangements
from exactfilter.priors.quadrature import trapezoid
from exactfilter.priors.taylor import Expansion
from exactfilter.resources import check_deadline

Atoms = tuple[tuple[sympy.Expr, int], ...]  # masses and counts

MAX_NODES = 1_000_000
_CHUNK = 96


class LatentIntegrals:
    """The nodes for samples of up to `size` observations, whose counts are among `orders`. Integrals share them.

    The orders rise from 0. Atoms and the number of distinct values need all of them up to the largest.
    """

    def __init__(self, arithmetic: Arithmetic, exponent: sympy.Expr, size: int, orders: Sequence[int]) -> None:
        self.arithmetic, self.size, self.orders, self.precision = arithmetic, size, orders, arithmetic.precision or 0
        order = len(orders) - 1
        self._expansion, self._rule = Expansion(exponent), trapezoid(size, self.precision)
        self._chunk = functools.lru_cache(maxsize=1 + 15_000 // (order + 2))(self._chunk_at)
        self._atom = functools.lru_cache(maxsize=1 + 15_000 // (order + 2))(self._atom_at)
        self._psi = functools.cache(self._psi_at)
        self._reaching = functools.cache(self._first_reaching)
        nodes = _CHUNK * (self._reaching(self.precision) - self._reaching(1, -self.precision))
        if nodes > MAX_NODES:
            raise TooLargeError(
                f"the exponent grows too slowly to integrate within {MAX_NODES:,} nodes; ask for fewer digits, or use "
                "one of the named priors"
            )
        cost = arithmetic.cost(nodes * (200 + 30 * order), _CHUNK * order)
        cost.require(f"The quadrature on {nodes:,} nodes", "Use fewer digits, smaller counts or a named prior")

    def _expanded(self, nodes: range, orders: Sequence[int], divisor: int = 1) -> Values:
        """Near u = 0 an exponent such as log(1 + u) cancels, so raise the precision until psi is accurate."""

        def expand() -> Values:
            step = arb(self._rule.step)
            points = self.arithmetic.powers(step.exp(), len(nodes) - 1) * ((step * nodes[0]).exp() / divisor)
            return self._expansion.at(points, orders)

        def attempt(precision: int) -> tuple[Values, int]:
            rows = at_precision(precision, expand, series_length=orders[-1] + 1)
            return rows, accuracy(rows[0])

        likely_loss = min(2 * self.precision, max(0, round(-1.5 * nodes[0] * self._rule.step)))
        return refine(attempt, self.precision - 8, self.precision + 8 + likely_loss)

    def _psi_at(self, node: int, divisor: int = 1) -> Value:
        return self._expanded(range(node, node + 1), [0], divisor)[0, 0]

    def _first_reaching(self, mantissa: int, exponent: int = 0) -> int:
        """The chunk in which psi reaches mantissa * 2^exponent; past the node limit, some chunk out there."""
        low, high, height = -1, 1, mantissa * arb(2) ** exponent
        while self._psi(high * _CHUNK) < height and high * _CHUNK <= MAX_NODES:
            low, high = high, 2 * high
        while self._psi(low * _CHUNK) > height and -low * _CHUNK <= MAX_NODES:
            low, high = 2 * low, low
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self._psi(middle * _CHUNK) < height else (low, middle)
        return low

    def _chunk_at(self, index: int) -> Values:
        """Row 0 is exp(-psi) at the chunk's nodes, and the others are g_m for the m of `orders`."""
        rows = self._expanded(range(index * _CHUNK, (index + 1) * _CHUNK), self.orders)
        rows[0] = np.exp(-rows[0])
        even = [row for row, m in enumerate(self.orders) if m and m % 2 == 0]
        rows[even] = -rows[even]
        return rows

    def _atom_at(self, index: int, mass: sympy.Expr) -> Values:
        """Row m is [e^m] exp(mass * sum g_i e^i)."""
        share, length = enclose(mass), len(self.orders)

        def expand() -> Values:
            series = ((arb_series([0, *g[1:]], prec=length) * share).exp() for g in self._chunk(index).T.tolist())
            return array(one[m] for one in series for m in range(length)).reshape(_CHUNK, -1).T

        return at_precision(self.precision, expand, series_length=length)

    def _integrate(
        self, sums: Callable[[int], Values], centre: int, below: Callable[[Value], Values], above: Value
    ) -> Values:
        """Add chunks outwards from `centre` until the tails' bounds are negligible.

        `below(psi(a))` bounds the integrals over u < a, and `above` times P(U > b) those over u > b. As g falls, the
        omitted nodes add at most exp(n h) times that.
        """
        step: Value = arb(self._rule.step)
        negligible: Value = arb(2) ** (6 - self.precision)
        slack = (step * self.size).exp() / step

        def right_tail(index: int) -> Values:
            return array([4 * above * (-self._psi((index + 1) * _CHUNK - 1, self.size)).exp()])

        total = sums(centre)
        for direction, tail in ((1, right_tail), (-1, lambda index: below(self._psi(index * _CHUNK)))):
            index = centre
            while ((bounds := tail(index) * slack) > total * negligible).any():
                check_deadline()
                index += direction
                total = total + sums(index)
                if abs(index - centre) * _CHUNK > MAX_NODES:
                    raise TooLargeError(f"the quadrature needs more than {MAX_NODES:,} nodes; use a named prior")
            total = total + array(map(up_to, bounds))
        integrals: Values = total * (step * self._rule.uncertainty)
        return integrals

    def probability(self, blocks: Blocks, atoms: Atoms) -> Value:
        """M(m), but for the non-atomic mass of each of the `blocks`."""
        counts = [*blocks, *(count for _, count in atoms)]
        factorials, repeated = self.arithmetic.factorials(sum(counts)), collections.Counter(blocks).items()
        scale = math.prod(factorials[counts]) / factorials[-2]

        def sums(index: int) -> Values:
            rows = dict(zip(self.orders, self._chunk(index), strict=True))
            factors = [rows[m] ** k if k > 1 else rows[m] for m, k in repeated]
            factors += [self._atom(index, mass)[m] for mass, m in atoms]
            return array([math.prod(factors, start=rows[0]).sum()])

        def below(psi: Value) -> Values:  # all factors but one are at most psi, or exp(p psi) p psi for an atom
            return array([psi ** len(counts) * psi.exp()])

        # All arrangements of the sample are equally likely, and together at most certain.
        above = 1 / (arrangements(self.arithmetic, blocks, counts) * scale)
        return self._integrate(sums, self._reaching(len(counts)), below, above)[0] * scale

    def distinct_values(self, size: int) -> Values:
        """P(K = k) for k from 1 to `size`: the integral of size exp(-psi) [e^size] (sum g_i e^i)^k / k!."""

        def sums(index: int) -> Values:
            total = array([arb(0)] * size)
            for decay, *g in self._chunk(index).T.tolist():
                factor, power = arb_poly(g[:size]), arb_poly([decay])
                for k in range(size):
                    power = (power * factor).truncate(size - k)
                    total[k] += power[size - k - 1]
            total *= size / self.arithmetic.factorials(size)[1:]
            return total

        return self._integrate(sums, self._reaching(1), lambda psi: array([psi]), arb(1))
