"""Subordinated duals, sums and a user's rates, against the signal's generator and the matrix of the rates."""

import collections
import math
import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from generator_oracle import Oracle
from sympy import QQ, Rational, log, sqrt

import exactfilter as ef
from exactfilter.arithmetic.precision import at_precision
from exactfilter.cli import main

DATA = {0: {"a": 2, "b": 1}, "1/5": {"b": 1, "c": 1}, "1/2": {"a": 1, "c": 1}}
ATOMS = ef.uniform(["a", "b", "c"])
KINGMAN = ef.Kingman(2)


class ClockedOracle(Oracle):
    """The Wright-Fisher diffusion, with each eigenvalue -r of its generator turned into -exponent(r)."""

    def __init__(self, exponent, theta, base, data):
        super().__init__(theta, base, data)
        self.exponent = exponent

    def evolved(self, function, time):
        result = collections.defaultdict(lambda: self.ring.zero)
        for earlier, f in function.items():
            for rate, part in super().evolved({QQ.zero: f}, 1).items():
                result[sympy.sympify(earlier) + (time * self.exponent(QQ.to_sympy(rate)) if rate else 0)] += part
        return result

    def weights(self, at, smoothed=False):
        return {
            counts: sum(QQ.to_sympy(c) * sympy.exp(-sympy.sympify(r)).evalf(90) for r, c in by_rate.items())
            for counts, by_rate in self.terms(at, smoothed).items()
        }


class OneParent(ef.Dual):
    """At rate `pace`, the measure is drawn anew from its posterior given one of its own individuals."""

    def __init__(self, theta, pace=1):
        self.mass, self.pace = theta, [pace]  # neither is kept as it was given

    def jump_rates(self, total):
        rates = {0: self.mass / (self.mass + total), 1: total / (self.mass + total)}
        return {end: self.pace[0] * rate for end, rate in rates.items() if end < total}


def close(found, expected, digits=24):
    return abs(found - expected) <= abs(expected) / 10**digits


MODELS = {
    "stable": (ef.Subordinated(KINGMAN, "sqrt(u)"), sqrt),
    "not Bernstein": (ef.Subordinated(KINGMAN, "sqrt(u) + u**2/10**5"), lambda u: sqrt(u) + u**2 / 10**5),
    "redraws": (KINGMAN + ef.Redraw("1/2"), lambda u: u + Rational(1, 2)),
    "nested": (
        ef.Subordinated(ef.Kingman(2, 3) + ef.Redraw(1), "log(1 + u)") + KINGMAN,
        lambda u: log(2 + 3 * u) + u,
    ),
    "two clocks": (ef.Kingman(1) + ef.Kingman(3), lambda u: 2 * u),
    "function": (ef.JumpProcess(lambda n, k: n * (n + 1) / 6 * (k == n - 1) + 3 * (k == 0)), lambda u: u / 3 + 3),
    "formula": (ef.JumpProcess("n*(n + 1)/2*0**(n - 1 - k) + 0**k"), lambda u: u + 1),
    "subclass": (OneParent(2), lambda u: Rational(2, 3) if u == 1 else 1),
    "subordinated subclass": (
        ef.Subordinated(OneParent(2), "sqrt(u)"),
        lambda u: sqrt(Rational(2, 3)) if u == 1 else 1,
    ),
}


@pytest.mark.parametrize("base", [{}, ATOMS], ids=["non-atomic", "atomic"])
@pytest.mark.parametrize("name", MODELS)
def test_filter_and_smoother_are_the_generators(name, base):
    dual, exponent = MODELS[name]
    model, oracle = ef.Model(ef.Dirichlet(2, base or None), dual), ClockedOracle(exponent, 2, base, DATA)
    assert close(model.likelihood(DATA, 25), oracle.likelihood())
    assert close(ef.evaluate(model.likelihood(DATA), 25), oracle.likelihood())
    for law, at in [(model.filter(DATA, 25)[-1], "1/2"), (model.smooth(DATA, "1/10", 25), "1/10")]:
        weights, moment = oracle.law(at, smoothed=True)
        assert law.size == len(weights)
        assert all(close(law.weight(counts), weight) for counts, weight in weights)
        assert close(law.moment({"a": 2, "b": 1}), moment({"a": 2, "b": 1}))
    assert close(model.correlation("1/3", 25), sympy.exp(-exponent(sympy.S.One) / sympy.S(3)).evalf(40) / 3)


def generator_matrix(dual, top):
    matrix = mpmath.zeros(top + 1)
    for start in range(1, top + 1):
        for end, rate in dual.jump_rates(start).items():
            matrix[start, end] += sympy.N(rate, 60)
            matrix[start, start] -= sympy.N(rate, 60)
    return matrix


@pytest.mark.parametrize(
    "dual",
    [
        ef.Subordinated(ef.Kingman("1/2", 3), "1 - exp(-u)"),
        ef.Subordinated(ef.DeathProcess(2), "sqrt(u)"),
        ef.Subordinated(ef.Redraw(4), "u**3"),
        ef.Subordinated(KINGMAN, "sqrt(u)") + ef.Kingman(1),
        ef.DeathProcess("n") + ef.Redraw(1) + ef.JumpProcess("1/(n - k)"),
    ],
    ids=repr,
)
def test_transitions_are_the_exponential_of_the_rates(dual):
    with mpmath.workdps(50):
        truth = mpmath.expm(generator_matrix(dual, 5) / 3)
        for (start, end), probability in dual.transition_table(5, "1/3", 25).items():
            assert close(probability, sympy.Float(truth[start, end], 50))
        assert close(ef.evaluate(dual.transition([4], [0], "t"), 25, t="1/3"), sympy.Float(truth[4, 0], 50))


@pytest.mark.parametrize(
    "inner", [ef.Kingman("1/2"), ef.DeathProcess(2), ef.DeathProcess("n") + ef.Redraw(1)], ids=repr
)
def test_rates_are_the_exponent_of_the_generator(inner):
    with mpmath.workdps(50):
        resolvent = (mpmath.eye(6) - generator_matrix(inner, 5)) ** -1
        found = generator_matrix(ef.Subordinated(inner, "u/(1 + u)"), 5)
        assert mpmath.norm(found - (resolvent - mpmath.eye(6))) < 1e-45


def test_closed_forms_with_symbols():
    dual = ef.Subordinated(ef.Kingman("theta"), "u**a")
    value = ef.evaluate(dual.transition([4], [1], "t"), 25, theta="3/2", a="1/2", t="1/3")
    assert close(value, sympy.Float("0.10285974769831753186435690726", 30))
    numerical = dual.subs(theta=3, a="1/3").jump_rates(3)
    assert all(
        close(ef.evaluate(q, 25, theta=3, a="1/3"), numerical[k].evalf(40)) for k, q in dual.jump_rates(3).items()
    )


def test_a_closed_form_refuses_values_that_make_a_rate_negative():
    stable = ef.Subordinated(KINGMAN, "u**a")
    convex = ef.Subordinated(KINGMAN, "sqrt(u) + c*u**2")
    for form, values in [
        (stable.transition([2], [0], "t"), {"a": 2}),
        (ef.Model(ef.Dirichlet(2), stable).likelihood({0: ["a", "a"], "t": ["b"]}), {"a": 2}),
        (convex.transition([7], [5], "t"), {"c": "1/100"}),
        (ef.JumpProcess("c - n").transition([4], [0], "t"), {"c": "7/2"}),
    ]:
        with pytest.raises(ef.ExactFilterError, match="outside the range"):
            ef.evaluate(form, t="1/100", **values)
    assert ef.evaluate(stable.transition([4], [1], 1), a=1) == KINGMAN.transition([4], [1], 1, 15)


def test_a_long_row():
    found = ef.Subordinated(ef.Kingman(1), "sqrt(u)").transition([200], [20], "1/10", digits=30)
    assert close(found, sympy.Float("0.0050596580404632350780902825347312213", 40), 29)


@pytest.mark.parametrize(
    "ask",
    [
        lambda dual, n: dual.transition([n], [1], "1/100", 10),
        lambda dual, n: (dual + ef.Redraw(1)).transition_table(n, 1, 10),
        lambda dual, n: ef.Model(ef.Dirichlet(1), dual).filter({0: {"a": n - 1}, 1: ["a"]}),
        lambda dual, n: ef.Model(ef.Dirichlet(1), dual).simulate([0], n),
    ],
)
def test_the_first_negative_rate_is_named(ask):
    dual = ef.Subordinated(ef.Kingman(1), "sqrt(u) + u**2/10**5")
    ask(dual, 33)
    for total in (34, 120):
        with pytest.raises(ef.ExactFilterError, match="the rate from n = 34 to 32 must not be negative"):
            ask(dual, total)


@pytest.mark.parametrize("inner", [ef.Kingman(1), ef.Kingman("theta"), ef.DeathProcess("n")], ids=repr)
def test_a_convex_exponent_is_refused_but_shows_its_rates(inner):
    dual = ef.Subordinated(inner, "u + u**2/100")
    assert ef.evaluate(dual.jump_rates(2)[0], theta=1) < 0
    with pytest.raises(ef.ExactFilterError, match="from n = 2 to 0 must not be negative"):
        dual.transition([2], [0], "t")


def test_rates_that_are_exactly_zero():
    """Neither exponent is recognised as a Bernstein function. The second is constant beyond zero: a redraw."""
    linear = ef.Subordinated(KINGMAN, "sqrt(2)*((u + 1)**2 - u**2 - 1)")
    assert linear.transition([9], [3], 1, 20) == ef.Kingman(2, "2*sqrt(2)").transition([9], [3], 1, 20)
    step = ef.Subordinated(KINGMAN, sympy.Piecewise((3, sympy.Symbol("u") > 0), (0, True)))
    assert dict(step.transition_table(6, 1, 20)) == dict(ef.Redraw(3).transition_table(6, 1, 20))


@pytest.mark.parametrize(
    ("prior", "dual", "case"),
    [
        (ef.Dirichlet(1), ef.JumpProcess(lambda n, k: math.comb(n, k) / 2**n), "from n = 2 to 0"),
        (ef.Dirichlet(1), ef.Subordinated(KINGMAN, "sqrt(u)"), "n = 2"),
        (ef.Dirichlet(2), ef.Kingman(1) + KINGMAN, r"For Kingman\(theta=1.*at n = 2"),
        (ef.Dirichlet(2), ef.JumpProcess(lambda n, k: (k == 0) + (n == 150) * (k == 70) / 10**99), "n = 150 to 70"),
        (ef.Stable("1/2"), ef.Kingman(1) + ef.Redraw(1), "slope"),
        (ef.Stable("1/2"), ef.JumpProcess(lambda n, k: (k == 0) + (n == 9) * (k == 1)), "{'a': 9}"),
    ],
    ids=str,
)
def test_a_pair_that_is_not_reversible_is_refused(prior, dual, case):
    with pytest.raises(ef.ExactFilterError, match=f"cannot be a model.*{case}".replace("{", r"\{")):
        ef.Model(prior, dual).filter({0: {"a": 100}, 1: {"a": 60}})


def test_one_pair_of_samples_cannot_test_a_level_with_many_jumps():
    """At n = 6 the rates are changed so that six copies of a value and then one more have the slope that they had."""
    prior = ef.Stable("1/2")

    def chance(kept):
        return prior.eppf([kept + 1]) / prior.eppf([kept]) if kept else 0

    extra = {5: 1, 0: chance(5) / chance(6) - 1}
    dual = ef.JumpProcess(lambda n, k: (k == 0) + (extra.get(k, 0) if n == 6 else 0))
    with pytest.raises(ef.ExactFilterError, match=r"\{'a': 6\} then \{'a': 2\}"):
        ef.Model(prior, dual).filter({0: {"a": 6}, 1: {"a": 2}})


def test_redraws_in_any_form_suit_any_prior():
    prior = ef.PitmanYor(1, "1/2")
    truth = ef.Refresh(prior, 2).likelihood(DATA, 20)
    for dual in [ef.Redraw(1) + ef.Redraw(1), ef.Subordinated(ef.Redraw(4), "sqrt(u)"), ef.JumpProcess("2*0**k")]:
        assert ef.Model(prior, dual).likelihood(DATA, 20) == truth


def test_smoothed_moments_use_no_rate_beyond_the_data():
    def rate(n, k):
        return (n * (n + 1) / 2 + 50 * (n > 7)) * (k == n - 1)

    found = ef.Model(ef.Dirichlet(2), ef.JumpProcess(rate)).smooth(DATA, "1/5").moment({"a": 5})
    assert found == ef.FlemingViot(2).smooth(DATA, "1/5").moment({"a": 5})


def test_only_a_sum_with_one_clock_has_a_tail(kind):
    dual = KINGMAN + ef.Subordinated(KINGMAN, "sqrt(u)")
    assert (dual.second.tail, (KINGMAN + ef.Kingman(1)).tail, ef.JumpProcess("1").tail) == (None, None, None)

    def bounded():
        arithmetic, gap = kind(100), Rational(1, 2)
        pairs = zip(dual.row(arithmetic, 30, gap, range(1, 30)), dual.tail.bounds(arithmetic, 30, gap, 1), strict=False)
        return all(probability < bound for probability, bound in pairs)

    assert at_precision(100, bounded)
    data, prior = {time: {"a": 30, "b": 20} for time in range(3)}, ef.Dirichlet(2, ef.uniform(["a", "b"]))
    uncapped = ef.Model(prior, ef.Subordinated(KINGMAN, "u + sqrt(u)"))
    assert close(ef.Model(prior, dual).likelihood(data, 25), uncapped.likelihood(data, 25))


def test_a_dual_given_by_code_takes_values_and_pickles():
    model = ef.Model(ef.Dirichlet(2), OneParent(2, sympy.Symbol("c")))
    assert list(model.symbols) == ["c"]
    truth = ef.Model(ef.Dirichlet(2), OneParent(2, 3)).likelihood(DATA)
    assert pickle.loads(pickle.dumps(model.subs(c=3))).likelihood(DATA) == truth
    law = ef.Model(ef.Dirichlet(2), MODELS["nested"][0]).filter(DATA)[-1]
    assert pickle.loads(pickle.dumps(law)).mean("a") == law.mean("a")


def test_a_function_is_read_again_for_each_dual():
    paces = [1]

    def rate(n, k):
        return paces[-1]

    assert ef.JumpProcess(rate).transition([1], [1], 1) == sympy.exp(-1)
    paces.append(2)
    assert ef.JumpProcess(rate).transition([1], [1], 1) == sympy.exp(-2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ef.Subordinated(KINGMAN, "1 + u"), "zero at u = 0"),
        (lambda: ef.Subordinated(KINGMAN, "sqrt(x)"), "formula in u"),
        (lambda: ef.Subordinated("sqrt(u)", KINGMAN), "the dual must be"),
        (lambda: ef.Subordinated(KINGMAN, "u*sqrt(2 - u)").transition([3], [1], 1), "not finite and real at u = 3"),
        (lambda: ef.JumpProcess(lambda n, k: math.sqrt(n + 1)), "has been rounded"),
        (lambda: ef.JumpProcess(lambda n, k: 1 / k), "fails at n = 1, k = 0"),
        (lambda: ef.JumpProcess("1/k"), "must be finite"),
        (lambda: ef.JumpProcess(lambda n, k: None), "must be a number"),
        (lambda: ef.JumpProcess("3 - n").transition([5], [1], 1), "n = 4 must not be negative"),
        (lambda: ef.JumpProcess("1").transition([10**6], [1], 1), "Reading every rate"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ef.ExactFilterError, match=message):
        make()


@pytest.mark.parametrize("name", ["stable", "subclass", "two clocks"])
def test_totals_are_drawn_with_their_probabilities(name):
    dual, rng = MODELS[name][0], np.random.default_rng(1)
    drawn = collections.Counter(dual.draw_total(rng, 5, 0.25) for _ in range(2000))
    for end in range(6):
        expected = 2000 * float(dual.transition([5], [end], Fraction(1, 4), 10))
        assert abs(drawn[end] - expected) <= 4 * math.sqrt(expected)


def test_the_index_of_a_stable_clock_is_fitted_below_one():
    model = ef.Model(ef.Dirichlet(2), ef.Subordinated(KINGMAN, "u**a"))
    data = model.subs(a="1/2").simulate([Fraction(j, 4) for j in range(5)], 4, seed=3)
    fit = model.fit(data)
    assert 0 < fit.estimates["a"] < 1
    assert all(fit.log_likelihood >= model.subs(a=a).log_likelihood(data, 15) for a in ("1/10", "1/2", "9/10"))


@pytest.mark.parametrize(
    ("options", "name"),
    [
        (["--model", "subordinated", "--exponent", "sqrt(u)"], "stable"),
        (["--model", "fleming-viot-refresh", "--rate", "1/2"], "redraws"),
        (["--model", "subordinated", "--exponent", "u", "--rate", "1/2"], "redraws"),
        (["--model", "jump", "--rate", "n*(n + 1)/2*0**(n - 1 - k) + 0**k"], "formula"),
    ],
)
def test_the_command_line(options, name, tmp_path, capsys):
    (path := tmp_path / "data.csv").write_text("time,a,b,c\n0,2,1,0\n0.2,0,1,1\n0.5,1,0,1\n")
    assert main(["filter", str(path), "--theta", "2", "--digits", "20", *options]) == 0
    assert str(ef.Model(ef.Dirichlet(2), MODELS[name][0]).log_likelihood(DATA, 20)) in capsys.readouterr().out


@pytest.mark.parametrize("digits", [10, None])
def test_derivatives_are_refused_where_a_rate_is_negative(digits):
    model = ef.Model(ef.Dirichlet(2), ef.Subordinated(ef.Kingman(2), "u**a"))
    data = {0: ["a", "a"], 1: ["a", "b"]}
    for derivative in (model.gradient, model.hessian):
        with pytest.raises(ef.ExactFilterError, match="must not be negative"):
            derivative(data, digits=digits, a=2)
    with pytest.raises(ef.ExactFilterError, match="must not be negative"):
        ef.evaluate(model.gradient(data, digits=None)["a"], a=2)


def test_a_dual_may_name_itself_in_an_annotation():
    class Faster(ef.Dual):
        def __init__(self, than: Faster | None = None):
            self.than = than

        def jump_rates(self, total):
            return {0: 2 * self.than.jump_rates(total)[0] if self.than else 1}

    assert Faster(Faster()).transition(3, 3, "t") == ef.Redraw(2).transition(3, 3, "t")


@pytest.mark.parametrize(("given", "meant"), [("3/2", "3/2"), (0.1, "1/10"), ("beta", "beta")])
def test_a_dual_takes_its_arguments_as_any_model_does(given, meant):
    class Third(ef.Dual):
        def __init__(self, rate):
            self.rate = rate

        def jump_rates(self, total):
            return {0: self.rate * total / (3 * total)}

    assert Third(given).transition(2, 2, "t") == ef.Redraw(f"({meant})/3").transition(2, 2, "t")
