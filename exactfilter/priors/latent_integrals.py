"""Probabilities of samples under any Laplace exponent, as certified integrals over the latent variable.

Let g_m(u) = u^m |psi^(m)(u)| / m!; these add up to psi(u). In x = log u, a sample's probability is the integral of
exp(-psi) / Gamma(n) times, for each value, m! g_m, and for each atom of mass p, m! [e^m] exp(p sum g_i e^i).

Both tails use that U is a Gamma(n) variable over the total mass: P(U < a) <= psi(a), P(U > b) <= 4 exp(-psi(b / n)).
"""

import bisect
import collections
import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence

import sympy
from flint import arb, arb_poly, arb_series

from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.balls import Balls, ball, enclose
from exactfilter.arithmetic.objects import ObjectArray
from exactfilter.arithmetic.precision import at_precision, refine, up_to
from exactfilter.errors import TooLargeError
from exactfilter.priors.prior import Atoms, Blocks, arrangements
from exactfilter.priors.quadrature import trapezoid
from exactfilter.priors.taylor import Expansion
from exactfilter.resources import check_deadline, current_limits

MAX_NODES = 1_000_000
_CHUNK = 96
_ROWS_A_GIGABYTE = 15_000  # of the memory limit, in each cache of chunks


class LatentIntegrals:
    """The nodes for samples of up to `size` observations, whose counts are among `orders`. Integrals share them.

    The orders rise from 0. Atoms and the number of distinct values need all of them up to the largest.
    """

    def __init__(self, balls: Balls, exponent: sympy.Expr, size: int, orders: Sequence[int]) -> None:
        self.balls, self.size, self.orders, self.precision = balls, size, orders, balls.precision
        order = len(orders) - 1
        self._expansion, self._rule = Expansion(exponent), trapezoid(size, self.precision)
        kept = 1 + int(_ROWS_A_GIGABYTE * min(current_limits().gigabytes, 1000) / (order + 2))
        self._chunk = functools.lru_cache(maxsize=kept)(self._chunk_at)
        self._atom = functools.lru_cache(maxsize=kept)(self._atom_at)
        self._psi = functools.cache(self._psi_at)
        self._reaching = functools.cache(self._first_reaching)
        nodes = _CHUNK * (self._reaching(self.precision) - self._reaching(1, -self.precision))
        if nodes > MAX_NODES:
            raise TooLargeError(
                f"the exponent grows too slowly to integrate within {MAX_NODES:,} nodes; ask for fewer digits, or use "
                "one of the named priors"
            )
        cost = balls.cost(nodes * (200 + 30 * order), _CHUNK * order)
        cost.require(f"The quadrature on {nodes:,} nodes", "Use fewer digits, smaller counts or a named prior")

    def _expanded(self, nodes: range, orders: Sequence[int], divisor: int = 1) -> list[ObjectArray]:
        """Near u = 0 an exponent such as log(1 + u) cancels, so raise the precision until psi is accurate."""

        def expand() -> list[ObjectArray]:
            step = arb(self._rule.step)
            points = self.balls.powers(step.exp(), len(nodes) - 1) * ((step * nodes[0]).exp() / divisor)
            return self._expansion.at(self.balls, list(map(ball, points)), orders)

        def attempt(precision: int) -> tuple[list[ObjectArray], int]:
            rows = at_precision(precision, expand, series_length=orders[-1] + 1)
            return rows, rows[0].accuracy()

        likely_loss = min(2 * self.precision, max(0, round(-1.5 * nodes[0] * self._rule.step)))
        return refine(attempt, self.precision - 8, self.precision + 8 + likely_loss)

    def _psi_at(self, node: int, divisor: int = 1) -> arb:
        return ball(self._expanded(range(node, node + 1), [0], divisor)[0][0])

    def _first_reaching(self, mantissa: int, exponent: int = 0) -> int:
        """The chunk in which psi reaches mantissa * 2^exponent; past the node limit, some chunk out there."""
        low, high, height = -1, 1, mantissa * arb(2) ** exponent
        while self._psi(high * _CHUNK) < height and high * _CHUNK <= MAX_NODES:
            low, high = high, 2 * high
        while self._psi(low * _CHUNK) > height and -low * _CHUNK <= MAX_NODES:
            low, high = 2 * low, low
        between = range(low + 1, high)
        return low + bisect.bisect(between, False, key=lambda index: not self._psi(index * _CHUNK) < height)

    def _chunk_at(self, index: int) -> dict[int, ObjectArray]:
        """At the chunk's nodes: exp(-psi) under 0, and g_m under each other m of `orders`."""
        rows = self._expanded(range(index * _CHUNK, (index + 1) * _CHUNK), self.orders)
        chunk = {m: row if m % 2 else -row for m, row in zip(self.orders, rows, strict=True)}
        return chunk | {0: chunk[0].map(arb.exp)}

    def _atom_at(self, index: int, mass: sympy.Expr) -> list[ObjectArray]:
        """Row m is [e^m] exp(mass * sum g_i e^i)."""
        share, length = enclose(mass), len(self.orders)

        def expand() -> list[ObjectArray]:
            series = [(arb_series([0, *g], prec=length) * share).exp() for _, *g in self._by_node(index)]
            return [self.balls.array(one[m] for one in series) for m in range(length)]

        return at_precision(self.precision, expand, series_length=length)

    def _by_node(self, index: int) -> Iterator[tuple[arb, ...]]:
        return zip(*self._chunk(index).values(), strict=True)

    def _integrate(self, sums: Callable[[int], Array], centre: int, below: Callable[[arb], arb], above: arb) -> Array:
        """Add chunks outwards from `centre` until the tails' bounds are negligible.

        `below(psi(a))` bounds the integrals over u < a, and `above` times P(U > b) those over u > b. As g falls, the
        omitted nodes add at most exp(n h) times that.
        """
        step = arb(self._rule.step)
        negligible = arb(2) ** (6 - self.precision)
        slack = (step * self.size).exp() / step

        def right_tail(index: int) -> arb:
            return 4 * above * (-self._psi((index + 1) * _CHUNK - 1, self.size)).exp() * slack

        def left_tail(index: int) -> arb:
            return below(self._psi(index * _CHUNK)) * slack

        total = sums(centre)
        for direction, tail in ((1, right_tail), (-1, left_tail)):
            index, bound = centre, tail(centre)
            while any(bound > ball(integral) * negligible for integral in total):
                check_deadline()
                index += direction
                total, bound = total + sums(index), tail(index)
                if abs(index - centre) * _CHUNK > MAX_NODES:
                    raise TooLargeError(f"the quadrature needs more than {MAX_NODES:,} nodes; use a named prior")
            total = total + up_to(bound)
        return total * (step * self._rule.uncertainty)

    def probability(self, blocks: Blocks, atoms: Atoms) -> Value:
        """M(m), but for the non-atomic mass of each of the `blocks`."""
        counts = [*blocks, *(count for _, count in atoms)]
        factorials, repeated = self.balls.factorials(sum(counts)), collections.Counter(blocks).items()
        scale = math.prod(map(factorials.__getitem__, counts), start=1 / factorials[-2])

        def sums(index: int) -> Array:
            rows = self._chunk(index)
            factors = [rows[m].power(k) for m, k in repeated] + [self._atom(index, mass)[m] for mass, m in atoms]
            return self.balls.array([functools.reduce(operator.mul, factors, rows[0]).total()])

        def below(psi: arb) -> arb:  # all factors but one are at most psi, or exp(p psi) p psi for an atom
            return psi ** len(counts) * psi.exp()

        # All arrangements of the sample are equally likely, and together at most certain.
        above = 1 / ball(arrangements(self.balls, blocks, counts) * scale)
        return self._integrate(sums, self._reaching(len(counts)), below, above)[0] * scale

    def distinct_values(self, size: int) -> Array:
        """P(K = k) for k from 1 to `size`: the integral of size exp(-psi) [e^size] (sum g_i e^i)^k / k!."""

        def sums(index: int) -> Array:
            total = [arb(0)] * size
            for decay, *g in self._by_node(index):
                factor, power = arb_poly(g[:size]), arb_poly([decay])
                for k in range(size):
                    power = (power * factor).truncate(size - k)
                    total[k] += power[size - k - 1]
            return self.balls.array(total) * size / self.balls.factorials(size)[1:]

        return self._integrate(sums, self._reaching(1), lambda psi: psi, arb(1))
