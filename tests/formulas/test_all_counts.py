"""Formulas in symbolic counts, and infinite time, against the concrete results."""

import itertools

import pytest
import sympy
from tolerances import assert_close

import exactfilter as ef

m, n, m2, n2, t, theta, sigma = sympy.symbols("m n m2 n2 t theta sigma")
THIRD = sympy.Rational(1, 3)

DUALS = [
    ef.Kingman(1),
    ef.Kingman("5/2", "1/2"),
    ef.Kingman(1, 0),
    ef.Kingman(0),
    ef.PoissonDirichlet("-1/4", "1/2").dual,
    ef.PoissonDirichlet(0, "1/2").dual,
    ef.Redraw(2),
    ef.Subordinated(ef.Kingman(1), "sqrt(u)") + ef.Redraw(1),
    ef.Subordinated(ef.Redraw(2), "log(1 + u)"),
    ef.DeathProcess("2"),
    ef.DeathProcess("3*n"),
    ef.DeathProcess("n**2 + 1"),
]


def plainly(form, values):
    """With SymPy's own substitution and summation."""
    plain = getattr(form, "expression", form)
    return plain.xreplace({symbol: sympy.sympify(value) for symbol, value in values.items()}).doit()


@pytest.mark.parametrize("dual", DUALS, ids=repr)
def test_totals(dual):
    form, at_last = dual.transition("m", "n", "t"), dual.transition("m", "n", sympy.oo)
    for i, j in [
        (0, 0),
        (0, 2),
        (1, 0),
        (1, 1),
        (1, 3),
        (2, 0),
        (2, 1),
        (2, 2),
        (2, 3),
        (5, 0),
        (5, 1),
        (5, 3),
        (5, 5),
    ]:
        truth = dual.transition(i, j, THIRD)
        assert_close(plainly(form, {m: i, n: j, t: THIRD}), truth)
        assert_close(form.xreplace({m: i, n: j, t: THIRD}).doit(), truth)
        assert_close(ef.evaluate(form, 30, m=i, n=j, t=THIRD), truth, 29)
        assert plainly(at_last, {m: i, n: j}) == dual.transition(i, j, "inf")
        assert abs(dual.transition(i, j, "inf") - dual.transition(i, j, 1000, digits=30)) < 1e-25


@pytest.mark.parametrize("dual", [ef.Kingman(1), ef.Redraw(2)], ids=repr)
def test_vectors(dual):
    form = dual.transition(["m", "m2"], "n,n2", "t")
    for a, b, c, d in itertools.product(range(3), repeat=4):
        truth = dual.transition([a, b], [c, d], THIRD)
        assert_close(plainly(form, {m: a, m2: b, n: c, n2: d, t: THIRD}), truth)
        assert_close(ef.evaluate(form, 30, m=a, m2=b, n=c, n2=d, t=THIRD), truth, 29)


def test_for_every_theta_and_time():
    model = ef.FlemingViot("theta")
    cases = [{"m": i, "n": j} for i in range(7) for j in range(i + 2)]
    assert ef.check_formula(model.transition("m", "n", "t"), lambda m, n: model.transition(m, n, "t"), cases).passed


def test_a_count_may_be_called_as_the_index_is():
    form = ef.Kingman(2).transition("k", "j", 1)
    assert_close(ef.evaluate(form, 20, k=4, j=2), ef.Kingman(2).transition(4, 2, 1), 19)
    renamed = ef.Kingman(2).transition("m", 2, 1).subs(m, sympy.Symbol("k"))
    assert_close(ef.evaluate(renamed, 20, k=4), ef.Kingman(2).transition(4, 2, 1), 19)


@pytest.mark.parametrize("mass", ["1", "1/2", "3"])
def test_lineages(mass):
    form = ef.FlemingViot("theta").lineages("n", "t")
    for left in (0, 1, 2, 9):
        truth = ef.FlemingViot(mass).lineages(left, THIRD, 30)
        assert_close(ef.evaluate(form, 30, n=left, theta=mass, t=THIRD), truth, 29)
    assert_close(form.xreplace({n: 9, theta: sympy.Rational(mass), t: THIRD}).doit(), truth, 29)
    assert [ef.FlemingViot(mass).lineages(left, sympy.oo) for left in (0, 1, 2)] == [1, 0, 0]


PRIORS = [ef.Dirichlet(1), ef.Stable("1/3"), ef.PitmanYor("-1/4", "1/2"), ef.GeneralizedGamma(2, "2/5", 3)]


@pytest.mark.parametrize("prior", [*PRIORS, ef.InverseGaussian(1)], ids=repr)
def test_partitions_and_predictive_weights(prior):
    forms = [prior.eppf(["m", "n", 2]), *prior.predictive_weights("m,n,2")]
    for i, j in [(1, 1), (1, 3), (4, 2)]:
        truths = [prior.eppf([i, j, 2], 30), *prior.predictive_weights([i, j, 2], 30)]
        for form, truth in zip(forms, truths, strict=True):
            assert_close(ef.evaluate(form, 30, m=i, n=j), truth, 28)
        assert_close(plainly(forms[0], {m: i, n: j}), truths[0], 25)


@pytest.mark.parametrize("prior", PRIORS[:3], ids=repr)
def test_expected_distinct_values(prior):
    for size in range(5):
        assert_close(ef.evaluate(prior.expected_distinct("n"), 30, n=size), prior.expected_distinct(size), 29)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ef.DeathProcess("1/n").transition("m", "n", 1), "DeathProcess.* no formula for all counts"),
        (lambda: ef.Subordinated(ef.Kingman(1), "u**2").transition("m", 1, 1), "no formula for all counts"),
        (lambda: ef.NRMI("sqrt(u) + log(1 + u)").eppf(["n"]), "NRMI has no formula"),
        (lambda: PRIORS[3].expected_distinct("n"), "no formula"),
        (lambda: ef.Kingman(1).transition("t", 1, "t"), "both a count and"),
        (lambda: ef.Kingman(1).transition("m", 1, 1, digits=10), "needs numbers"),
        (lambda: ef.Kingman(1).transition("m,1/2", "1,1", 1), "whole number"),
        (lambda: ef.Kingman(1).transition("m,1", "n", 1), "differ in length"),
        (lambda: ef.Dirichlet(1).eppf(["n", 0]), "must be positive"),
        (lambda: ef.evaluate(ef.Dirichlet(1).eppf(["n"]), n=0), "outside the range"),
        (lambda: ef.evaluate(ef.Kingman(1).transition("m", "n", 1), m=3, n="1/2"), "outside the range"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ef.ExactFilterError, match=message):
        call()


def test_a_dual_that_stops_ends_where_its_jumps_lead():
    dual = ef.DeathProcess("(n - 2)**2")
    assert [dual.transition([3, 1], end, sympy.oo) for end in ([2, 0], [1, 1], [0, 0])] == [sympy.S.Half] * 2 + [0]
    table = dual.transition_table(2, float("inf"), 5)
    assert dict(table) == {
        (0, 0): 1,
        (1, 0): 1,
        (1, 1): 0,
        (2, 0): 0,
        (2, 1): 0,
        (2, 2): 1,
    }


BASE = {"a": "1/4"}


@pytest.mark.parametrize(
    "model",
    [ef.FlemingViot(2, BASE), ef.Refresh(ef.PitmanYor(1, "1/2", BASE)), ef.DawsonWatanabe(2, 3, BASE)],
    ids=repr,
)
def test_infinite_time_is_the_limit_of_long_times(model):
    law = model.filter({0: ["a", "b"], 1: ["b", "c"]}, digits=20)[-1]
    limit, late = law.predict(sympy.oo), law.predict(1000)
    assert (limit.size, limit.weight({}), limit.mean("b"), limit.probability(["b"])) == (1, 1, 0, 0)
    for ask in (
        lambda x: x.variance("a"),
        lambda x: x.probability(["a", "new"]),
        lambda x: x.new_values(2)[1],
        lambda x: x.update(["a", "d"]).predict(1).mean(["d", "a"]),
    ):
        assert_close(ask(limit), ask(late), 19)
    with pytest.raises(ef.ExactFilterError, match="no component"):
        limit.update(["b"]).mean("a")


def test_infinite_time_changes_nothing_at_speed_zero():
    still = ef.FlemingViot(1, speed=0)
    assert (still.correlation(sympy.oo), ef.FlemingViot("theta").correlation("inf")) == (sympy.S.Half, 0)
    assert still.start().update(["a"]).predict("inf").mean("a") == sympy.S.Half


def test_infinite_time_after_a_known_start_and_at_changing_speeds():
    base = ef.uniform(["a", "b"])
    started = ef.FlemingViot(2, base).starting_from({"a": 1}).start()
    assert started.predict("inf").variance("a") == sympy.Rational(1, 12)
    with pytest.raises(ef.ExactFilterError, match="stops at the total 1"):
        ef.FlemingViot(0).starting_from(base).start().predict("inf")
    stopping, going = (ef.FlemingViot(2, base, {0: 1, 3: last}) for last in (0, 2))
    assert [model.correlation("inf", at=1) for model in (stopping, going)] == [stopping.correlation(2, at=1), 0]
    law = going.start(at=0).predict("inf").update(["a"]).predict(1)
    assert law.mean("a") == ef.FlemingViot(2, base).start().update(["a"]).predict(2).mean("a")


def test_partitions_lose_all_but_one_individual():
    model = ef.PoissonDirichlet("theta", "1/2")
    form, negative = model.transition("m", "n", "t"), model.subs(theta="-1/4")
    assert_close(ef.evaluate(form, 30, m=4, n=1, theta="-1/4", t=1), negative.transition([4], [1], 1), 29)
    assert [negative.transition([2, 1], end, "inf") for end in ([1], [2], [])] == [1, 0, 0]
    assert negative.correlation("inf") == 0
    with pytest.raises(ef.ExactFilterError, match="one group"):
        model.transition(["m", 1], ["n"], "t")
