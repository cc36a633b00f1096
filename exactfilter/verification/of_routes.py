"""Runs every route that applies, and not only the cheapest. Some take only numbers, so symbols get values."""

import collections
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.numbers import proven_digits
from exactfilter.data.samples import Sample
from exactfilter.errors import ExactFilterError
from exactfilter.judge import DIGITS, Equation, Verdict
from exactfilter.laws.consistency import described
from exactfilter.laws.law import Law
from exactfilter.models.model import Model
from exactfilter.verification.cell_signal import CellSignal
from exactfilter.verification.report import ROUTE, Check, Claim
from exactfilter.verification.under_test import ModelUnderTest

_WORKING_DIGITS = DIGITS + 3
_HISTORIES = 3  # of those with two cells


class _Case(NamedTuple):
    """The probability that the law's data and `extra` should have, and what says so."""

    words: str
    law: Law
    extra: Sample
    truth: sympy.Expr
    source: str


def route_checks(tested: ModelUnderTest, signal: CellSignal) -> Iterator[Check]:
    """One line for each route."""
    cases = itertools.chain(_in_two_cells(tested, signal), _with_many_values(tested))
    results: dict[str, list[tuple[_Case, sympy.Expr]]] = collections.defaultdict(list)
    for case in cases:
        for name, value in _by_each_route(case.law, case.extra):
            results[name].append((case, value))
    for name, found in results.items():
        claim = Claim(ROUTE, name, "against " + " and ".join(dict.fromkeys(case.source for case, _ in found)))
        faults = (Equation(case.words, value, case.truth) for case, value in found if not _agree(value, case.truth))
        if fault := next(faults, None):
            yield claim.found(Verdict.REFUTED, note=tested.point_note, counterexample=fault)
        else:
            yield claim.found(Verdict.CERTIFIED, f"to {DIGITS} digits", tested.point_note)


def _agree(value: sympy.Expr, truth: sympy.Expr) -> bool:
    return bool(abs(value - truth) * 10**DIGITS <= abs(truth))


def _by_each_route(law: Law, extra: Sample) -> Iterator[tuple[str, sympy.Expr]]:
    names: list[str] = []

    def likelihoods(arithmetic: Arithmetic) -> list[Value]:
        routes = list(law._inference.routes(arithmetic, extra))
        names[:] = [route.name for route in routes]
        return [route.likelihood(extra) for route in routes]

    values = law._calculator.values(likelihoods)
    return zip(names, values, strict=True)


def _in_two_cells(tested: ModelUnderTest, signal: CellSignal) -> Iterator[_Case]:
    """The probability of three samples, from the filter before the last and from the smoother at the second."""
    model = tested.at_point(tested.projected)
    point = tested.point
    second, third = (parameters.substituted(time, point) for time in (tested.s, tested.s + tested.t))
    mixed = [samples for samples in tested.cell_histories(3) if len({x for sample in samples for x, _ in sample}) > 1]
    stride = 1 + len(mixed) // _HISTORIES
    for first, middle, last in mixed[::-stride]:
        form = tested.exact.to_sympy(signal.probability([first, middle, last], [tested.s, tested.t]))
        truth = proven_digits(parameters.substituted(form, point), _WORKING_DIGITS)
        filtered = model.smooth({0: dict(first), second: dict(middle)}, third, _WORKING_DIGITS)
        smoothed = model.smooth({0: dict(first), third: dict(last)}, second, _WORKING_DIGITS)
        words = described(first, middle, last)
        yield _Case(f"{words}, filtered", filtered, last, truth, "the generator")
        yield _Case(f"{words}, smoothed", smoothed, middle, truth, "the generator")


def _with_many_values(tested: ModelUnderTest) -> Iterator[_Case]:
    """Some routes need more values than two cells have. Under H(.|m), the mean of a is m_a / (theta + |m|)."""
    if not tested.prior.dirichlet:
        return
    prior = tested.at_point(tested.prior.dirichlet.with_base(None))
    model = Model(prior, tested.at_point(tested.dual))
    theta = proven_digits(prior.theta, _WORKING_DIGITS)
    data = {0: list("abcd"), "1/2": list("bef")}
    try:
        model.filter(data)
    except ExactFilterError:  # the rates end or fail below this size, and other lines say so
        return
    for words, time in [("filtered", "2/3"), ("smoothed", "1/3")]:
        law = model.smooth(data, time, _WORKING_DIGITS)
        components = ((dict(counts), weight) for counts, weight in law.items())
        mean = sum(w * m.get("a", 0) / (theta + sum(m.values())) for m, w in components)
        truth = mean * law._calculator.value(law._likelihood)
        yield _Case(f"{data} and one more a at {time}, {words}", law, (("a", 1),), truth, "the full mixture")
