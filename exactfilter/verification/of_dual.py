"""Checks of the dual by itself: its transition probabilities against each other and against its rates."""

from collections.abc import Iterator

import sympy

from exactfilter.arithmetic.base import Value
from exactfilter.judge import Equation
from exactfilter.lattice import Counts, Lattice
from exactfilter.verification.report import Check, Claim
from exactfilter.verification.subject import Subject


class DualChecks:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.exact, self.dual = subject, subject.exact, subject.dual
        self._pairs = [(m, n) for m in subject.points for n in Lattice(m)]

    def __iter__(self) -> Iterator[Check]:
        for text, equations in [
            ("rows sum to one", self._row_sums()),
            ("Chapman-Kolmogorov", self._chapman_kolmogorov()),
            ("forward equations", self._forward()),
            ("backward equations, from the identity", self._backward()),
        ]:
            yield self.subject.judged(Claim("Dual", text, self.subject.points_scope), equations)

    def _p(self, m: Counts, n: Counts, gap: sympy.Expr | None = None) -> Value:
        gap = self.subject.t if gap is None else gap
        return self.exact.remember(("p", m, n, gap), lambda: self.dual.probability(self.exact, m, n, gap))

    def _slope(self, m: Counts, n: Counts) -> Value:
        return self.exact.number(self.exact.to_sympy(self._p(m, n)).diff(self.subject.t))

    def _rates(self, m: Counts) -> dict[Counts, Value]:
        """A row of the rate matrix."""
        rates = {n: self.exact.number(rate) for n, rate in self.dual.jumps(m).items()}
        return rates | {m: -self.exact.total(rates.values())}

    def _row_sums(self) -> Iterator[Equation]:
        for m in self.subject.points:
            yield Equation(f"the row of {m}", self.exact.total(self._p(m, n) for n in Lattice(m)), self.exact.one)

    def _chapman_kolmogorov(self) -> Iterator[Equation]:
        s, t = self.subject.s, self.subject.t
        for m, n in self._pairs:
            in_steps = self.exact.total(self._p(m, k, s) * self._p(k, n, t) for k in Lattice(m))
            yield Equation(f"from {m} to {n}, in one step and in two", self._p(m, n, s + t), in_steps)

    def _forward(self) -> Iterator[Equation]:
        rates = {k: self._rates(k) for k in self.subject.points}
        for m, n in self._pairs:
            inflow = self.exact.total(self._p(m, k) * rates[k][n] for k in Lattice(m) if n in rates[k])
            yield Equation(f"the derivative from {m} to {n}", self._slope(m, n), inflow)

    def _backward(self) -> Iterator[Equation]:
        for m, n in self._pairs:
            at_zero = self.exact.to_sympy(self._p(m, n)).xreplace({self.subject.t: sympy.S.Zero})
            yield Equation(f"from {m} to {n} at time 0", self.exact.number(at_zero), self.exact.number(int(m == n)))
            first_jump = self.exact.total(rate * self._p(k, n) for k, rate in self._rates(m).items())
            yield Equation(f"the derivative from {m} to {n}", self._slope(m, n), first_jump)
