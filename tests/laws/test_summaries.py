import mpmath
import pytest
import sympy
from generator_oracle import Oracle
from tolerances import assert_close

import exactfilter as ef

DATA = {"0": {"a": 2, "b": 1}, "1/2": {"a": 1, "c": 1}}
THETA, BASE = sympy.Rational(3, 2), {"a": "1/4"}


@pytest.fixture(params=[30, None], ids=["balls", "exact"])
def law(request):
    return ef.FlemingViot(THETA, BASE).filter(DATA, request.param)[-1]


def beta_mixture_cdf(law, labels, mass, x):
    total = 0
    for counts, weight in law.items():
        first = THETA * mass + sum(counts.get(label, 0) for label in labels)
        with mpmath.workdps(50):
            below = mpmath.betainc(first, THETA + sum(counts.values()) - first, 0, x, regularized=True) if first else 1
            total += sympy.N(weight, 40) * sympy.Float(below, 40)
    return total


@pytest.mark.parametrize(
    ("labels", "share", "mass"), [("a", 0, "1/4"), ("b", 0, 0), ("ab", "1/3", "1/2"), ("", "1/2", "3/8")]
)
def test_distribution_function_and_quantiles(law, labels, share, mass):
    cell, mass, x = list(labels), sympy.Rational(mass), sympy.Rational(2, 7)
    assert_close(law.cdf(cell, x, share), beta_mixture_cdf(law, labels, mass, x), 28)
    quantile = sympy.Rational(law.quantile(cell, "0.9", share))
    assert_close(beta_mixture_cdf(law, labels, mass, quantile), "0.9", 28)
    step = sympy.Rational(1, 10**9)
    slope = (beta_mixture_cdf(law, labels, mass, x + step) - beta_mixture_cdf(law, labels, mass, x - step)) / (2 * step)
    assert_close(law.density(cell, x, share), slope, 15)


def test_a_value_that_may_have_died_out_has_an_atom_at_zero(law):
    lost = sum(weight for counts, weight in law.items() if "b" not in counts)
    assert_close(law.cdf("b", 0), lost, 28)
    assert law.interval("b")[0] == 0 < law.interval("b")[1]
    assert (law.cdf("a", 0), law.cdf("a", -1), law.cdf("a", 1), law.quantile("a", 1)) == (0, 0, 1, 1)
    assert (law.cdf("unseen", 0), law.quantile("unseen", "0.99")) == (1, 0)


def test_extreme_quantiles():
    prior = ef.FlemingViot("1/50", ef.uniform(["a", "b"])).start(digits=30)
    assert_close(prior.quantile("a", "1/2"), "0.5")
    low = prior.quantile("a", "1/40")
    assert low < 1e-100
    assert_close(prior.cdf("a", sympy.Rational(low)), "0.025", 28)
    skewed = ef.FlemingViot(2, ef.uniform(["a", "b"])).start(digits=30).update({"a": 299})
    assert_close(skewed.quantile("a", "1/40"), sympy.Rational(1, 40) ** sympy.Rational(1, 300))


def test_moments_match_the_generator(law):
    moment = Oracle(THETA, BASE, DATA).law("1/2")[1]
    assert_close(law.moment({"a": 2, "b": 1}), moment({"a": 2, "b": 1}), 28)
    assert_close(law.covariance("a", "b"), moment({"a": 1, "b": 1}) - moment({"a": 1}) * moment({"b": 1}), 28)
    assert_close(law.variance({"a", "b"}), law.variance("a") + law.variance("b") + 2 * law.covariance("a", "b"), 27)
    assert_close(law.std("a") ** 2, law.variance("a"), 28)
    longer = Oracle(THETA, BASE, DATA | {"1/2": {"a": 2, "c": 1, "d": 2}}).likelihood()
    assert_close(law.probability(["d", "a", "d"]), longer / Oracle(THETA, BASE, DATA).likelihood(), 28)


def test_shares_of_the_base(law):
    assert_close(law.mean([], share="1/3"), law.new_value_probability() / 3, 28)
    assert (law.mean(list("abc"), share=1), law.variance(list("abc"), share=1), law.quantile(list("abc"), 0.1, 1)) == (
        1,
        0,
        1,
    )
    assert ef.Refresh(ef.Stable("1/3")).start().variance([], share="1/2") == sympy.Rational(2, 3) / 4


def test_heterozygosity():
    theta = sympy.Symbol("theta")
    assert ef.FlemingViot(theta).start().heterozygosity() == theta / (theta + 1)
    law = ef.FlemingViot(1, ef.uniform(["a", "b"])).filter({0: ["a"], 1: ["b", "b"]}, digits=30)[-1]
    assert_close(law.heterozygosity(), 2 * law.moment(["a", "b"]), 29)


def test_symbolic_distribution_function():
    form = ef.FlemingViot("theta", BASE).filter(DATA)[-1].cdf("a", "x")
    assert_close(
        ef.evaluate(form, 25, theta=THETA, x="1/3"),
        ef.FlemingViot(THETA, BASE).filter(DATA, 25)[-1].cdf("a", "1/3"),
        24,
    )


@pytest.mark.parametrize(
    "prior",
    [
        ef.PitmanYor(1, "1/3"),
        ef.Stable("1/2"),
        ef.Stable("1/2", {"a": "1/3", "b": "2/3"}),
        ef.InverseGaussian(1, base={"a": "1/3", "b": "2/3"}),
    ],
    ids=repr,
)
def test_other_explicit_marginals_have_the_right_moments(prior):
    law = ef.Refresh(prior).filter({0: ["a", "a", "b"], 1: ["b"]}, digits=10)[-1]
    with mpmath.workdps(8):
        mean = mpmath.quad(
            lambda t: (x := mpmath.sin(t) ** 2) * mpmath.sin(2 * t) * law.density("a", min(float(x), 1 - 1e-15)),
            [0, 0.3, 1.2, mpmath.pi / 2],
            maxdegree=3,
        )
        part = mpmath.quad(lambda x: law.density("a", float(x)), [0.3, 0.6], maxdegree=3)
    assert_close(mean, law.mean("a"), 5)
    assert_close(part, law.cdf("a", "0.6") - law.cdf("a", "0.3"), 6)


def test_the_half_stable_prior_is_the_arcsine_law():
    prior = ef.Refresh(ef.Stable("1/2", ef.uniform(["a", "b"]))).start(digits=20)
    assert_close(prior.cdf("a", "1/4"), sympy.Rational(1, 3), 20)
    assert_close(prior.quantile("a", "2/3"), "0.75", 20)


def test_a_marginal_that_is_not_explicit_is_refused():
    with pytest.raises(ef.ExactFilterError, match="not explicit"):
        ef.Refresh(ef.GeneralizedGamma(1, "1/3")).start(digits=5).update(["a"]).cdf("a", "1/2")


def test_pruning(law):
    ranked = law.top(law.size)
    for pruned in (
        law.prune(count=2),
        law.prune(mass=sympy.N(ranked[0][1] + ranked[1][1] / 2, 9)),
        law.prune(threshold=sympy.N(ranked[1][1] * 0.999, 9)),
    ):
        assert pruned.size == 2
        assert_close(pruned.dropped, sum(weight for _, weight in ranked[2:]), 28)
        assert_close(pruned.weight(ranked[0][0]), ranked[0][1] / (ranked[0][1] + ranked[1][1]), 28)
    whole = law.prune(mass=1)
    assert whole.dropped == 0
    assert_close(whole.predict(1).update(["b"]).mean("c"), law.predict(1).update(["b"]).mean("c"), 28)


def test_pruning_a_smoothed_law_and_a_refresh_law():
    for model in (ef.FlemingViot(1), ef.Refresh(ef.Stable("1/3"))):
        law = model.smooth({0: ["a", "b"], 1: ["c"], 2: ["c", "d"]}, at="1/2", digits=20)
        assert_close(law.prune(mass=1).update(["b"]).mean("d"), law.update(["b"]).mean("d"), 19)


def test_a_sample_that_pruning_made_impossible_is_refused():
    law = ef.FlemingViot(1).start(digits=10).update(["a"]).predict(50).prune(count=1)
    with pytest.raises(ef.ExactFilterError, match="prune less"):
        law.update(["a"]).mean("a")


@pytest.mark.parametrize("digits", [3, 30, None])
def test_tied_weights_come_in_a_stable_order(digits):
    law = ef.FlemingViot("1/3").start(digits).update(["a", "b", "c"]).predict(2)
    assert [counts for counts, _ in law.top(8) if len(counts) == 1] == [{"c": 1}, {"b": 1}, {"a": 1}]
    assert all(law.top(count) == law.top(8)[:count] for count in range(8))


def test_pruning_keeps_the_rule_on_repeated_values():
    law = ef.FlemingViot(1).start(15).update(["a", "b"]).predict(1)
    assert_close(law.prune(count=4).predict(1).update(["a"]).mean("b"), law.predict(1).update(["a"]).mean("b"), 14)
    with pytest.raises(ef.ExactFilterError, match="prune less"):
        law.predict(50).prune(count=1).predict(1).update(["a"]).mean("a")


@pytest.mark.parametrize("theta", ["1/100", "1/5", 1])
def test_quantiles_very_near_one(theta):
    law = ef.FlemingViot(theta, ef.uniform(["a", "b"])).filter({0: ["a"] * 5}, digits=15)[0]
    for upper, lower in zip(law.interval("a"), reversed(law.interval("b")), strict=True):
        assert_close(upper, 1 - lower, 14)


def test_a_cell_that_holds_everything():
    law = ef.Refresh(ef.Stable("1/2", ef.uniform(["a", "b"]))).start(15)
    assert (law.cdf(["a", "b"], "1/2"), law.cdf(["a", "b"], 1), law.density(["a", "b"], "1/2")) == (0, 1, 0)


def test_moments_of_sets(law):
    assert law.mean(("a", "b")) == law.mean(["a", "b"])
    second = law.variance(["a", "b"], "1/2") + law.mean(["a", "b"], "1/2") ** 2
    assert_close(law.moment({("a", "b"): 2}, share="1/2"), second, 27)
    expanded = law.moment({"a": 2, "c": 1}) + 2 * law.moment({"a": 1, "b": 1, "c": 1}) + law.moment({"b": 2, "c": 1})
    assert_close(law.moment({("a", "b"): 2, "c": 1}), expanded, 27)
    assert_close(law.covariance(["a", "b"], "c", share=1), -law.variance("c"), 27)


def test_a_law_is_immutable(law):
    with pytest.raises(AttributeError, match="immutable"):
        law.labels = ("a",)


def test_a_beta_law_past_the_limit_is_refused_by_name():
    with pytest.raises(ef.ExactFilterError, match="both parameters above"):
        ef.FlemingViot(10**20, ef.uniform(["a", "b"])).start(digits=10).cdf("a", "0.4")
