"""Checks of transition probabilities against the dual's rates."""

from collections.abc import Iterator, Mapping

import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.judge import Equation
from exactfilter.lattice import Counts, Lattice
from exactfilter.verification.model_under_test import ModelUnderTest
from exactfilter.verification.report import Check, Claim


def dual_checks(tested: ModelUnderTest) -> Iterator[Check]:
    """The forward equations have one solution, so row sums, Chapman-Kolmogorov and the backward equations follow."""
    rows = ((m, {n: tested.model.transition(m, n, tested.t) for n in Lattice(m)}) for m in tested.points)
    equations = (equation for m, row in rows for equation in forward_equations(tested, m, row))
    yield tested.judged(Claim("Dual", "forward equations, from the identity", tested.points_scope), equations)


def forward_equations(tested: ModelUnderTest, start: Counts, row: Mapping[Counts, sympy.Expr]) -> Iterator[Equation]:
    """That `row`, a formula in t for each point below `start`, is the law of a process with the dual's rates."""
    exact = tested.exact
    net_inflow: dict[Counts, Value] = dict.fromkeys(row, exact.zero)
    for source, probability in row.items():
        for target, rate in tested.dual.jumps(source).items():
            flux = exact.number(probability) * exact.number(rate)
            net_inflow[source] -= flux
            net_inflow[target] += flux
    for end, probability in row.items():
        at_zero = exact.number(probability.xreplace({tested.t: sympy.S.Zero}))
        yield Equation(f"from {start} to {end} at time 0", at_zero, exact.number(int(start == end)))
        slope = exact.number(probability.diff(tested.t))
        yield Equation(f"the derivative from {start} to {end}, and what the rates give", slope, net_inflow[end])
