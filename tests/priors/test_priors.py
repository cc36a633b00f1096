import mpmath
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from sympy.utilities.iterables import multiset_partitions
from tolerances import assert_close

import exactfilter as ef
from exactfilter.arithmetic import integration

u, s = sympy.symbols("u s")
NAMED = [ef.Dirichlet("3/2"), ef.Stable("1/3"), ef.InverseGaussian("3/2", 2), ef.GeneralizedGamma("6/5", "4/5", "1/2")]
OWN = ef.NRMI("sqrt(u) + log(1 + u)")
ALL = [*NAMED, ef.PitmanYor("-1/5", "1/4"), OWN]
each_prior = pytest.mark.parametrize("prior", ALL, ids=repr)
each_named = pytest.mark.parametrize("prior", NAMED, ids=repr)


@given(st.sampled_from(ALL), st.lists(st.integers(1, 9), min_size=1, max_size=4))
def test_eppf_is_consistent_under_adding_an_observation(prior, blocks):
    assert_close(sum(prior.predictive_weights(blocks, digits=30)), 1, 29)


@pytest.mark.parametrize(
    "prior", [ef.PitmanYor("theta", "sigma"), ef.GeneralizedGamma("theta", "sigma", "tau")], ids=repr
)
def test_symbolic_eppf_is_consistent(prior):
    grown = prior.eppf([3, 1]) + prior.eppf([2, 2]) + prior.eppf([2, 1, 1])
    assert sympy.cancel(sympy.together(grown - prior.eppf([2, 1]))) == 0


@each_named
def test_named_priors_agree_with_quadrature_of_their_exponent(prior):
    for base in (None, {"a": "1/3", "b": "1/2"}):
        sample = {"a": 3, "b": 1, "c": 2}
        named, own = (ef.Refresh(p.with_base(base)) for p in (prior, ef.NRMI(prior.laplace_exponent)))
        truth = own.likelihood({0: sample}, digits=25)
        assert_close(named.likelihood({0: sample}, digits=25), truth, 24)
        assert_close(named.likelihood({0: sample}), truth, 24)


@each_named
def test_the_density_gives_back_the_exponent(prior):
    own = ef.NRMI(levy_density=prior.levy_density)
    assert_close(own.laplace_exponent.subs(u, 3), prior.laplace_exponent.subs(u, 3))
    assert prior.laplace_transform == sympy.exp(-prior.laplace_exponent)


@pytest.mark.parametrize(
    ("prior", "blocks", "expected"),
    [
        (ef.InverseGaussian(1), [2], "0.29817368116159703717053924968463968803708893007627"),
        (ef.GeneralizedGamma(10000, "1/100"), [2], "0.0098010195011669642559007746879567015933068160480936"),
        (
            ef.GeneralizedGamma("1/2", "1/5"),
            [600, 250, 100, 40, 9, 1],
            "1.6951023424279994999011486073560730704075207e-466",
        ),
        (OWN, [4, 2, 1], "0.00083300568434952216407717792551997820316726803895137"),
    ],
)
def test_reference_values(prior, blocks, expected):
    assert_close(prior.eppf(blocks, digits=40), expected, 40)


@pytest.mark.parametrize(("theta", "sigma"), [("1/2", "1/5"), (300, "1/2"), ("1e-6", "9/10"), (1, "1/50")])
@pytest.mark.parametrize("blocks", [[60], [50, 9, 1], [2] * 20])
def test_quadrature_agrees_with_the_closed_form(theta, sigma, blocks):
    prior = ef.GeneralizedGamma(theta, sigma)
    assert_close(prior.eppf(blocks, digits=30), prior.eppf(blocks))


@pytest.mark.parametrize("dual", [ef.Kingman(2), ef.Redraw()], ids=repr)
def test_pitman_yor_at_sigma_zero_filters_as_the_dirichlet(dual):
    base, data = {"a": "1/3", "b": "1/4"}, {0: {"a": 2, "b": 1, "x": 1}, 1: {"a": 1}, 2: {"x": 1, "y": 2}}
    ours, truth = (ef.Model(p, dual).smooth(data, 1, 20) for p in (ef.PitmanYor(2, 0, base), ef.Dirichlet(2, base)))
    assert_close(ours.mean("b"), truth.mean("b"), 19)
    assert_close(ours.cdf("a", "1/3"), truth.cdf("a", "1/3"), 19)


@each_prior
def test_named_priors_have_the_formula_that_a_subclass_gives(prior):
    assert_close(prior.partition_probability((3, 1)), prior.eppf([3, 1], digits=30))


def test_a_tiny_sigma_approaches_the_dirichlet():
    assert_close(ef.GeneralizedGamma(2 * 10**9, "1e-9").eppf([3, 1], digits=20), ef.Dirichlet(2).eppf([3, 1]), 8)


@each_prior
def test_distinct_values_match_enumeration(prior):
    law = prior.distinct_values(5, digits=25)
    assert law[0] == 0
    for k in range(1, 6):
        shapes = [tuple(sorted(map(len, groups))) for groups in multiset_partitions(5, k)]
        assert_close(law[k], sum(prior.eppf(shape, 28) * shapes.count(shape) for shape in set(shapes)), 25)


def test_distinct_values_of_a_large_sample():
    assert_close(ef.GeneralizedGamma("6/5", "4/5").distinct_values(500, digits=17)[10], "8.98461803760915988e-11", 17)
    assert sum(ef.Stable("1/3").distinct_values(30)) == 1
    assert_close(OWN.distinct_values(3)[2], OWN.distinct_values(3, digits=30)[2])


def test_tie_probabilities_in_closed_form():
    theta, sigma, beta, lag = sympy.symbols("theta sigma beta lag")
    assert ef.Dirichlet(theta).tie_probability() == 1 / (theta + 1)
    assert ef.Refresh(ef.Stable(sigma), beta).correlation(lag) == (1 - sigma) * sympy.exp(-beta * lag)
    form = ef.InverseGaussian("theta", "tau").tie_probability()
    assert_close(ef.evaluate(form, 30, theta="3/2", tau=2), "0.2162311129424950646789667409464186137610743124407")


def test_a_users_tie_probability_in_closed_form():
    assert ef.NRMI(levy_density="3*exp(-s)/s").tie_probability() == sympy.Rational(1, 4)


@pytest.mark.parametrize(
    ("name", "value", "exponent"),
    [
        ("SECONDS", 0.01, "5*log(1 + u)"),
        ("_PROGRAM", "import pickle, sys, sympy; pickle.dump(sympy.S.Half, sys.stdout.buffer)", "5*log(1 + 2*u)"),
    ],
    ids=["too slow", "wrong"],
)
def test_without_a_trusted_closed_form_the_integral_is_returned(monkeypatch, name, value, exponent):
    monkeypatch.setattr(integration, name, value)
    result = ef.NRMI(exponent).tie_probability()
    assert result.has(sympy.Integral)
    assert "Integral" in str(result)
    assert r"\int" in ef.latex(result)
    assert_close(result, sympy.Rational(1, 6))


@pytest.mark.parametrize("prior", [*NAMED, OWN], ids=repr)
def test_latent_density_integrates_to_one(prior):
    heights = [float(prior.latent_density([2, 1], mpmath.exp(x), digits=12)) * mpmath.exp(x) for x in range(-36, 24)]
    assert_close(sum(heights), 1, 3)
    assert_close(ef.evaluate(prior.latent_density([2, 1]), 20, u=2), prior.latent_density([2, 1], 2, 20), 20)


@pytest.mark.parametrize("prior", [ef.Dirichlet(4), ef.Stable("1/2"), ef.InverseGaussian(1, 2)], ids=repr)
def test_projection_density_has_the_priors_moments(prior):
    x = sympy.Symbol("x")
    density = sympy.lambdify(x, prior.projection_density(["1/4"], [x]), "mpmath")
    moment = ef.Refresh(prior.with_base({"a": "1/4", "b": "3/4"})).start(digits=20).moment({"a": 2, "b": 1})
    assert_close(mpmath.quad(lambda y: y**2 * (1 - y) * density(y), [0, 0.1, 0.5, 0.9, 1]), moment, 10)


@pytest.mark.parametrize(
    "exponent",
    [
        "log(1 + sqrt(u))",
        "(1 + log(1 + u) + sqrt(u))**(1/3) - 1",
        "sqrt(u) + 2*u/(u + 3)",
        "log(1 + u) + 1 - exp(-u)",
        "a*u**b",
    ],
)
def test_bernstein_structure_is_recognized(exponent):
    prior = ef.NRMI(exponent)
    prior = prior.subs(a=2, b="1/2") if prior.symbols else prior
    assert_close(sum(prior.predictive_weights([2, 1], digits=8)), 1, 7)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"laplace_exponent": "u**2"}, "Bernstein"),
        ({"laplace_exponent": "3*log(1+u) + 1e-24*u/((u-2)**2 + 1e-4)"}, "Bernstein"),
        ({"laplace_exponent": "2*log(1 + u) - log(1 + 9*u)"}, "Bernstein"),
        ({"laplace_exponent": "log(1 + u**2)", "assume_bernstein": True}, "wrong sign"),
        ({"laplace_exponent": "u + sqrt(u)"}, "drift"),
        ({"laplace_exponent": "sqrt(u**2 + u)", "assume_bernstein": True}, "drift"),
        ({"laplace_exponent": "u/(u + 1)"}, "bounded"),
        ({"laplace_exponent": "log(2 + u)"}, "zero at u = 0"),
        ({"laplace_exponent": "log(1 + log(1 + u))"}, "too slowly"),
        ({"laplace_exponent": "1e-6*log(1 + u)"}, "too slowly"),
        ({"levy_density": "exp(-s**2)/s"}, "laplace_exponent"),
        ({"levy_density": "s**(-5/2)"}, "no Levy density"),
        ({}, "exactly one"),
    ],
)
def test_unfit_exponents_are_refused_with_the_reason(arguments, cause):
    with pytest.raises(ef.ExactFilterError, match=cause):
        ef.NRMI(**arguments).tie_probability(digits=30)


def test_an_assumed_exponent_is_integrated():
    exponent = "log(1 + 3*u + 2*u**2)"
    truth = ef.NRMI("log(1 + u) + log(1 + 2*u)").tie_probability(25)
    assert_close(ef.NRMI(exponent, assume_bernstein=True).tie_probability(25), truth, 24)


@pytest.mark.parametrize("size", [3, "n"])
def test_the_expected_number_of_values_knows_its_range(size):
    """At sigma = 2 the formula gives 4.5 values in three draws."""
    form = ef.PitmanYor("theta", "sigma").expected_distinct(size)
    with pytest.raises(ef.ExactFilterError, match="outside the range"):
        ef.evaluate(form, theta=1, sigma=2, **({"n": 3} if size == "n" else {}))
