"""A filter and smoother from the Wright-Fisher generator alone. It never mentions the death process.

The generator maps polynomials to polynomials of no higher degree, with eigenvalues -d (d + theta - 1) / 2. So exp(tA)
is a finite sum of spectral projections. A value of a non-atomic base is an atom of tiny mass.
"""

import functools
import math
from collections import defaultdict

import sympy
from sympy import QQ, Rational, ring

TINY = Rational(1, 10**60)


class Oracle:
    """Functions of the frequencies are kept as {r: polynomial}, meaning the sum of exp(-r) * polynomial."""

    def __init__(self, theta, base, data):
        self.data = {Rational(time): sample for time, sample in data.items()}
        self.labels = list(dict.fromkeys([*base, *(label for sample in data.values() for label in sample)]))
        diffuse = 1 - sum(map(Rational, base.values()))
        self.theta = QQ.convert(Rational(theta))
        self.alpha = [self.theta * QQ.convert(Rational(base.get(label, TINY * diffuse))) for label in self.labels]
        self.ring, *self.x = ring([f"x{j}" for j in range(len(self.labels))], QQ)
        self.density_factor = TINY ** sum(label not in base for label in self.labels)

    def generator(self, f):
        result = self.ring.zero
        for x, alpha in zip(self.x, self.alpha, strict=True):
            slope = f.diff(x)
            result += (alpha - self.theta * x) * slope + x * slope.diff(x)
            result -= sum(x * y * slope.diff(y) for y in self.x)
        return result / 2

    def evolved(self, function, time):
        result = defaultdict(lambda: self.ring.zero)
        for exponent, f in function.items():
            rates = {d * (d - 1 + self.theta) / 2 for d in range(max(map(sum, f.monoms()), default=0) + 1)}
            for rate in rates:
                others = (other for other in rates if other != rate)
                part = functools.reduce(lambda g, r, rate=rate: (self.generator(g) + r * g) / (r - rate), others, f)
                result[exponent + rate * QQ.convert(time)] += part
        return result

    def monomial(self, sample):
        return math.prod((self.x[self.labels.index(label)] ** n for label, n in sample.items()), start=self.ring.one)

    def carried(self, times, to):
        """The likelihood of the samples at `times`, as a function of the state at time `to`."""
        function = {QQ.zero: self.ring.one}
        for time, following in zip(times, [*times[1:], to], strict=False):
            observed = {r: f * self.monomial(self.data[time]) for r, f in function.items()}
            function = self.evolved(observed, abs(following - time)) if following != time else observed
        return function

    def terms(self, at, smoothed):
        """{counts: {r: coefficient}} for the unnormalized weights at time `at`."""
        at, times = Rational(at), sorted(self.data)
        past = self.carried([t for t in times if t <= at], at)
        future = self.carried([t for t in times[::-1] if t > at and smoothed], at)
        terms = defaultdict(lambda: defaultdict(lambda: QQ.zero))
        for r, f in past.items():
            for s, g in future.items():
                for counts, coefficient in (f * g).terms():
                    terms[counts][r + s] += coefficient * self.moment(counts)
        return terms

    def moment(self, counts):
        def rising(start, length):
            return math.prod((start + i for i in range(length)), start=QQ.one)

        return math.prod(map(rising, self.alpha, counts, strict=True)) / rising(self.theta, sum(counts))

    def weights(self, at, smoothed=False):
        """Unnormalized, by counts."""
        return {
            counts: sympy.Add(*(QQ.to_sympy(c) * sympy.exp(-QQ.to_sympy(r)) for r, c in by_rate.items()))
            for counts, by_rate in self.terms(at, smoothed).items()
        }

    def likelihood(self):
        return sympy.Add(*self.weights(max(self.data)).values()) / self.density_factor

    def law(self, at, smoothed=False):
        """Numerical weights by counts, without those that vanish with the tiny masses, and a function for moments."""
        weights = {counts: weight.evalf(80) for counts, weight in self.weights(at, smoothed).items()}
        total = sum(weights.values())

        def moment(powers):
            extra = [powers.get(label, 0) for label in self.labels]
            grown = {
                m: QQ.to_sympy(self.moment(list(map(sum, zip(m, extra, strict=True)))) / self.moment(m))
                for m in weights
            }
            return sum(weights[m] * grown[m] for m in weights) / total

        named = (({k: n for k, n in zip(self.labels, m, strict=True) if n}, w / total) for m, w in weights.items())
        return [(counts, weight) for counts, weight in named if weight > 1e-45], moment
