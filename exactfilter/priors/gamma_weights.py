"""The weights V(n, k) of the generalized gamma prior: a closed form, and a quadrature that does not cancel."""

import bisect
import functools
import itertools
import math
import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sympy
from flint import arb, arb_mat

from exactfilter.arithmetic.arrays import Array
from exactfilter.arithmetic.balls import Balls, enclose
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.estimates import estimate
from exactfilter.arithmetic.precision import at_precision, refine, up_to
from exactfilter.priors.quadrature import trapezoid
from exactfilter.resources import check_deadline

_NODES_AN_INTEGRAL = 300  # what one exponential integral of the closed form costs
_CHUNK = 24
_BLOCK = 64
_SINGLE_ROWS = 6  # after this many requests, more are to be expected, and whole blocks are computed


class Weights:
    """V(n, k) for one sigma and beta, in Arb or exactly."""

    def __init__(self, arithmetic: Arithmetic, sigma: sympy.Expr, beta: sympy.Expr) -> None:
        self.arithmetic, self.sigma, self.beta = arithmetic, sigma, beta
        self._requests = 0
        self._block = functools.lru_cache(maxsize=300)(self._block_at)

    def row(self, size: int, groups: range) -> Array:
        """V(size, k) for k in `groups`."""
        if size == 1:
            return self.arithmetic.array([self.arithmetic.one])
        if not self.arithmetic.balls:
            return self._closed_forms(self.arithmetic, size, groups)
        self._requests += 1
        if self._requests <= _SINGLE_ROWS:
            return self._enclosures(size, groups)
        top, first = size + -size % _BLOCK, groups.start - (groups.start - 1) % _BLOCK
        parts = [self._block(top, start)[top - size] for start in range(first, groups.stop, _BLOCK)]
        return self.arithmetic.concatenate(parts)[groups.start - first : groups.stop - first]

    def _block_at(self, top: int, first: int) -> list[Array]:
        """Rows from `top` down, by V(n, k) = (n - k sigma) V(n + 1, k) + V(n + 1, k + 1), which never subtracts."""
        groups = range(first, min(first + 2 * _BLOCK, top + 1))
        rows = [self._enclosures(top, groups)]
        shares = self.arithmetic.integers(np.array(groups)) * self.arithmetic.number(self.sigma)
        for size in range(top - 1, top - _BLOCK, -1):
            rows.append(rows[-1][1:] - (shares[: len(rows[-1]) - 1] - size) * rows[-1][:-1])
        return [self.arithmetic.array(row[:_BLOCK]) for row in rows]  # copies, so that the rest is freed

    def _closed_forms(self, arithmetic: Arithmetic, size: int, groups: range) -> Array:
        """An alternating sum of F(1 - k + i / sigma), where F(p) = exp(beta) E_p(beta).

        By beta F(p) = 1 - p F(p + 1) it is written in the F(1 + i / sigma) alone, so that identities cancel exactly.
        """
        sigma, beta = arithmetic.number(self.sigma), arithmetic.number(self.beta)
        # Summed in SymPy, so that an integer order stays exact.
        orders = arithmetic.array(arithmetic.number(i / self.sigma + 1) for i in range(size))
        integrals = (arithmetic.apply(sympy.expint, order, beta) * arithmetic.exp(beta) for order in orders[1:])
        terms = arithmetic.array([arithmetic.zero, *integrals])  # F(1) is multiplied by zero
        signed, row = [(-1) ** i * math.comb(size - 1, i) for i in range(size)], []
        for k in range(1, groups.stop):
            terms = (k - orders) * terms + beta ** (k - 1)
            if k in groups:
                row.append(arithmetic.dot(terms, signed) * sigma ** (k - 1) / math.factorial(size - 1))
        return arithmetic.array(row)

    def _enclosures(self, size: int, groups: range) -> Array:
        precision = self.arithmetic.balls.precision if self.arithmetic.balls else 0
        guarded = precision + size.bit_length() + 8

        def by_quadrature() -> Array | None:
            rule = _Quadrature(self.sigma, self.beta, size, groups, precision)
            if rule.nodes < size * (_NODES_AN_INTEGRAL + groups.stop / 5) * (1 + size / precision):
                operations = rule.nodes * (60 + precision / 20 + len(groups) / 8)
                cost = self.arithmetic.cost(operations, rule.nodes * (4 + len(groups) ** 0.5))
                cost.require("The quadrature for so small a sigma", "Use a larger sigma, or fewer digits")
                return self.arithmetic.array(rule.row())
            return None

        def attempt(trial: int) -> tuple[Array, int]:
            balls = Balls(trial)
            balls.cost(size * (500 + 5 * groups.stop), size).require("So small a sigma", "Use a larger sigma")
            row = self._closed_forms(balls, size, groups)
            return row, row.accuracy()

        row = at_precision(guarded, by_quadrature)
        return refine(attempt, precision, guarded + size) if row is None else row


class _Node(NamedTuple):
    w: arb
    z: arb

    def height(self, k: int) -> arb:
        return self.w * self.z**k


class _Quadrature:
    """V(n, k) = (sigma beta)^k / Gamma(n) times the integral of w(x) z(x)^k, with L = log(1 + e^x),

        w = exp(n (x - L) - beta expm1(sigma L)),    z = exp(sigma L)

    Each integrand is log-concave, so beyond its mode the omitted nodes are bounded by a geometric series.

    With few groups a longer step will do. Along Im x = d the modulus is at most the integrand for beta cos(d)^2,
    shifted, and V(n, k) (1 - sigma)_(n - k) <= 1 for every beta. That gives the rule for size 2 k an absolute error.
    """

    def __init__(self, sigma: sympy.Expr, beta: sympy.Expr, size: int, groups: range, precision: int) -> None:
        self.size, self.groups, self.precision = size, groups, precision
        self.sigma, self.beta = enclose(sigma), enclose(beta)
        self._sigma, self._log_beta = estimate(sigma), float(self.beta.log())
        self.rule, mode = trapezoid(size, precision), self._mode(groups[0])
        self._upper_bound: arb | None = None  # on V(n, k), if the rule's error is absolute
        if len(groups) == 1 and 8 * groups[0] < size:
            self._try_longer_step(groups[0], arb(mode))
        self._centre = round(mode / self.rule.step)
        far = float(np.logaddexp(0, math.log(precision + 2 * groups[-1]) - self._log_beta)) / self._sigma
        self.nodes = 100 + (max(far, self._mode(groups[-1])) - min(mode, 0) + precision / size) / self.rule.step

    def _try_longer_step(self, k: int, mode: arb) -> None:
        softplus, upper_bound = mode.exp().log1p(), 1 / (1 - self.sigma).rising(self.size - k)
        peak = self.size * (mode - softplus) + k * self.sigma * softplus - self.beta * (self.sigma * softplus).expm1()
        likely = peak + k * (self.sigma * self.beta).log() - arb(self.size + 1).lgamma()
        shortfall = float(upper_bound.log() - likely) / math.log(2)
        if shortfall < self.size:
            rule = trapezoid(2 * k, self.precision + max(0, round(shortfall)))
            if rule.step > self.rule.step:
                self.rule, self._upper_bound = rule, upper_bound

    def _mode(self, k: int) -> float:
        def falling(index: int) -> bool:  # the slope of the logarithm, divided by e^x / (1 + e^x)
            x = index / 1024
            rising = np.logaddexp(math.log(self.size) - x, math.log(k * self._sigma))
            return bool(rising < self._log_beta + math.log(self._sigma) + self._sigma * np.logaddexp(0, x))

        return (bisect.bisect_left(range(-(2**40), 2**40), True, key=falling) - 2**40) / 1024

    def _nodes(self, start: int, direction: int) -> Iterator[_Node]:
        """The next chunk of nodes."""
        step = arb(self.rule.step)
        u, ratio, power = (step * start).exp(), (step * direction).exp(), arb(-self.size)
        for index in range(start, start + direction * _CHUNK, direction):
            excess = (1 / u).log1p()  # L - x
            softplus = step * index + excess if start > _CHUNK else u.log1p()
            grown = (softplus * self.sigma).expm1()
            yield _Node((excess * power - grown * self.beta).exp(), grown + 1)
            u *= ratio

    def _walk(self, start: int, direction: int, k: int) -> Iterator[list[_Node]]:
        """Chunks in increasing order, until the integrand for k has fallen, past its peak, below rounding error."""
        peak, negligible = arb(0), arb(2) ** (-self.precision - 4)
        for first in itertools.count(start, direction * _CHUNK):
            check_deadline()
            nodes = list(self._nodes(first, direction))
            yield nodes[::direction]
            peak = peak.max(nodes[0].height(k).mid())
            if nodes[-1].height(k) < peak * negligible:
                return

    def row(self) -> list[arb]:
        leftwards = list(self._walk(self._centre - 1, -1, self.groups[0]))
        nodes = list(itertools.chain(*reversed(leftwards), *self._walk(self._centre, 1, self.groups[-1])))
        scale, weights = self.rule.step / arb.fac_ui(self.size - 1), []
        for k, total in zip(self.groups, self._sums(nodes), strict=False):
            with_tails = total + _tail(nodes[0], nodes[1], k) + _tail(nodes[-1], nodes[-2], k)
            weights.append(with_tails * (self.sigma * self.beta) ** k * scale)
        if self._upper_bound is None:
            uncertainty = self.rule.uncertainty
            return [weight * uncertainty for weight in weights]
        return [weight + self.rule.error * self._upper_bound for weight in weights]

    def _sums(self, nodes: list[_Node]) -> list[arb]:
        """The sum of the heights for each k. With k = first + a * width + b, all of them are one matrix product."""
        width, count = math.isqrt(len(self.groups)), len(self.groups)
        z = [node.z for node in nodes]
        small = list(itertools.accumulate([z] * (width - 1), _times, initial=[arb(1)] * len(z)))
        strides = [_times(small[-1], z)] * ((count - 1) // width) if count > 1 else []
        large = list(itertools.accumulate(strides, _times, initial=[node.height(self.groups[0]) for node in nodes]))
        return list((arb_mat(large) * arb_mat(small).transpose()).entries())


def _times(left: list[arb], right: list[arb]) -> list[arb]:
    return list(map(operator.mul, left, right, strict=True))


def _tail(last: _Node, previous: _Node, k: int) -> arb:
    height = last.height(k)
    ratio = height / previous.height(k)
    return up_to(height * ratio / (1 - ratio)) if ratio < 1 else arb("nan")
