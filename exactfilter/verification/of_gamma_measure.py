"""Checks of the Dawson-Watanabe model in one cell of any mass, against the Cox-Ingersoll-Ross generator."""

import functools
from collections.abc import Callable, Iterator

import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.judge import Equation, Judge
from exactfilter.laws.dawson_watanabe_law import GammaLaw
from exactfilter.models.dawson_watanabe import DawsonWatanabe
from exactfilter.verification.duality.check import for_all_counts
from exactfilter.verification.duality.conjecture import Conjecture
from exactfilter.verification.generators import Semigroup, cox_ingersoll_ross
from exactfilter.verification.report import STILL, Check, Claim
from exactfilter.verification.under_test import UnderTest, fresh_symbols, require_affordable

_UNNORMALIZED = "it concerns normalized measures, and this one is not"


class GammaChecks(UnderTest[GammaLaw]):
    """Iterating gives the checks. Cells are independent, so one is enough."""

    def __init__(self, model: DawsonWatanabe, size: int, cells: int) -> None:
        require_affordable(model, size, cells)
        self.z, self.m, self.r, p = fresh_symbols(model, "zmrp")
        self.model = type(model)(model.theta, model.beta, {"A": p}, model.speed)
        super().__init__(model, size, self.model.inputs(), Judge([self.model]))
        self.alpha = model.theta * p
        self.beta = model.beta
        self.speed = model._steady_speed
        self._operator = cox_ingersoll_ross(self.z, self.alpha, self.beta, self.speed)
        self._semigroup = Semigroup.of(self.exact, self._operator, [self.z])

    def __iter__(self) -> Iterator[Check]:
        scope = f"one cell, counts and powers up to {self.size}"
        pairs = (((("A", first),), (("A", second),)) for first, second in self.points)
        duality = Claim("A4", "the Cox-Ingersoll-Ross duality", "one cell, all m")
        yield duality.skipped(STILL) if self.speed == 0 else for_all_counts(self._duality(), duality, self.judge)
        for claim, equations in [
            (Claim("A3", "reversible, at every gap", scope, necessary=True), self.symmetry(self.model, pairs)),
            (Claim("Proposition 1", "the generator keeps the prior's moments", scope), self._invariance()),
            (Claim("Theorem 1", "predicted moments are the generator's", scope), self._prediction()),
            (Claim("Theorem 2", "filtered means are the Laplace transform's", scope), self._filtering()),
        ]:
            yield self.judged(claim, equations)
        for statement, text, reason in [
            ("A1", "the prior is an NRMI", _UNNORMALIZED),
            ("A2", "merging two cells commutes with time", "cells are independent, and are filtered one by one"),
            ("Proposition 2", "full weak support", _UNNORMALIZED),
            ("Proposition 3", "the correlation is p_11 P(tie)", _UNNORMALIZED),
            ("Dual", "its own equations", "its rates vary with time; Theorem 1 checks it over one gap and two"),
        ]:
            yield Claim(statement, text).skipped(reason)

    def _duality(self) -> Conjecture:
        """h is the density of Gamma(alpha + m, beta + r) against the prior. The exposure r decays as m falls."""
        z, m, r, alpha, beta = self.z, self.m, self.r, self.alpha, self.beta
        h = z**m * sympy.exp(-r * z) * (beta + r) ** (alpha + m) / (beta**alpha * sympy.rf(alpha, m))
        pace = self.speed * (beta + r) / 2
        return Conjecture(self._operator(sympy.Function("f")(z)), h, {-1: m * pace}, m, {r: -r * pace})

    def _moment(self, law: GammaLaw, power: int) -> Value:
        return self.exact.number(law.moment({"A": power}) if power else 1)

    def _later_moment(self, power: int, gap: sympy.Expr, moment_now: Callable[[int], Value]) -> Value:
        later = self._semigroup.evolved({(power,): self.exact.one}, gap)
        return self.exact.total(value * moment_now(k) for (k,), value in later.items())

    def _invariance(self) -> Iterator[Equation]:
        moment = functools.partial(self._moment, self.model.start())
        for power in range(1, self.size + 1):
            case = f"the moment of order {power}, now and later"
            yield Equation(case, moment(power), self._later_moment(power, self.t, moment))

    def _prediction(self) -> Iterator[Equation]:
        for count, power in (pair for pair in self.points if pair[1]):
            rates = self.exact.powers(self.exact.number(self.beta + 1), power)
            posterior = self.exact.rising(self.alpha + count, power) / rates
            once = self.model.start().update({"A": count}).predict(self.t)
            for predicted, gap in [(once, self.t), (once.predict(self.s), self.s + self.t)]:
                expected = self._later_moment(power, gap, posterior.__getitem__)
                case = f"the moment of order {power}, {gap} after a count of {count}"
                yield Equation(case, self._moment(predicted, power), expected)

    def _filtering(self) -> Iterator[Equation]:
        """Poisson counts differentiate E exp(-u z_0 - v z_t), which is a power of `base`, at u = v = 1."""
        u, v, kept = sympy.Dummy(), sympy.Dummy(), sympy.Dummy()
        base = (1 + u / self.beta) * (1 + v * (1 - kept) / self.beta) + v * kept / self.beta
        point = {u: sympy.S.One, v: sympy.S.One, kept: sympy.exp(-self.speed * self.beta * self.t / 2)}

        def derivative(first: int, second: int) -> Value:
            factor = sympy.S.One
            for order, variable in enumerate([u] * first + [v] * second):  # of base^(-alpha - order) times factor
                slope = base * factor.diff(variable) - (self.alpha + order) * factor * base.diff(variable)
                factor = sympy.expand(slope)
            return self.exact.number(factor.xreplace(point))

        for first, second in (pair for pair in self.points if sum(pair) < self.size):
            law = self.model.start().update({"A": first}).predict(self.t).update({"A": second})
            mean = -derivative(first, second + 1) / derivative(first, second) / self.exact.number(base.xreplace(point))
            yield Equation(f"the mean after the counts {first} then {second}", self._moment(law, 1), mean)
