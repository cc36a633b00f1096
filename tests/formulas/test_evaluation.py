import pickle

import mpmath
import pytest
import sympy
from flint import arb, fmpq
from flint_settings import working
from formula_cases import LINEAGES, agrees, j, k, m, n, sigma, t, theta, transition, x, y
from sympy import Eq, KroneckerDelta, Piecewise, Product, Rational, Sum, binomial, exp, factorial, ff, gamma, oo, rf

import exactfilter as ef
from exactfilter.arithmetic.balls import compiled
from exactfilter.arithmetic.derivatives import expint_derivative
from exactfilter.arithmetic.forms import protected
from exactfilter.arithmetic.ranges import Kind, each
from exactfilter.arithmetic.tails import Tail, WithTail


@pytest.mark.parametrize(
    ("start", "end", "rate", "time"),
    [(200, 100, 1, "1/100"), (200, 0, 1, "1/1000"), (9, 4, "3/2", "1/3"), (5, 0, 1, 2), (3, 3, "1/3", 1), (2, 5, 2, 1)],
)
def test_a_general_transition(start, end, rate, time):
    value = ef.evaluate(transition(), 40, m=start, n=end, theta=rate, t=time)
    assert agrees(value, ef.FlemingViot(rate).transition(start, end, time, 45), 40)


def term_by_term(loop):
    *inner, (index, first, last) = loop.limits
    term = loop.func(loop.function, *inner) if inner else loop.function
    return (sympy.Add if loop.func is Sum else sympy.Mul)(*(term.subs(index, i) for i in range(first, last + 1)))


@pytest.mark.parametrize(
    "form",
    [
        Sum(Product(x + j, (j, 1, k)) / factorial(k), (k, 0, n)),
        Sum(binomial(k, j) * x**j, (j, 0, k), (k, 0, n)),
        Sum(Piecewise((1 / k, k > 0), (x, True)) + KroneckerDelta(k, 2), (k, 0, n)),
        Sum(rf(x, k - 3) * ff(x, k - 2) + binomial(-x, k) + binomial(n, k - 1) + 1 / factorial(k - 2), (k, 0, n)),
        Piecewise((5, Eq(3 * x, 1) & (n > 2)), (7, True)),
        Sum(k, (k, sympy.floor(3 * x), sympy.Min(n, 4))) + Sum(k, (k, n + 1, n)) + Product(k, (k, n + 1, n)),
        rf(-50 * n, 25 * n) + Sum((3 * x - 1) ** k, (k, 0, n)),
    ],
)
def test_against_sympys_rationals(form):
    truth = form.subs({n: 6, x: Rational(1, 3)})
    while truth.has(Sum, Product):
        truth = truth.replace(lambda part: isinstance(part, Sum | Product) and part.is_number, term_by_term)
    assert truth.is_Rational
    assert agrees(ef.evaluate(form, 30, n=6, x="1/3"), truth, 30)


def test_a_sum_that_is_exactly_zero():
    assert ef.evaluate(transition(), m=6, n=2, theta="1/3", t=0) == 0
    assert ef.evaluate(Sum(binomial(n, k) * (-x) ** k, (k, 0, n)) - (1 - x) ** n, n=7, x="1/3") == 0


@pytest.mark.parametrize(
    ("form", "values", "message"),
    [
        (Sum(k, (k, 1, n)), {"n": "5/2"}, "whole number"),
        (Sum(k, (k, 1, n)), {"n": 10**9}, "at most"),
        (Sum(k, (k, 5, n)), {"n": 1}, "from 5 down to 1"),
        (Sum(1 / k**2, (k, 1, oo)), {}, "cannot bound the tail"),
        (Sum(x**k, (k, 0, oo)), {"x": -1}, "cannot bound the tail"),
        (Sum(exp(-(k**2)) * sympy.tan(k), (k, 0, oo)), {}, "cannot bound the tail"),
        (LINEAGES, {"n": 2, "theta": 1, "t": -1}, "cannot bound the tail"),
        (LINEAGES, {"n": 2, "theta": 1, "t": "1e-9"}, "needs more than"),
        (Product(1 + 2**-k, (k, 0, oo)), {}, "finite"),
        (Piecewise((1, x > 0)), {"x": -1}, "finite"),
    ],
)
def test_refusals(form, values, message):
    with pytest.raises(ef.ExactFilterError, match=message):
        ef.evaluate(form, **values)


@pytest.mark.parametrize(("count", "rate", "time"), [(12, "3/2", "1/5"), (0, 1, 1), (0, "1/2", 3), (150, 2, "1/100")])
def test_lineages(count, rate, time):
    value = ef.evaluate(LINEAGES, 30, n=count, theta=rate, t=time)
    assert agrees(value, ef.FlemingViot(rate).lineages(count, time, 35), 30)


@pytest.mark.parametrize(
    "term",
    [
        k**3 * Rational(19, 20) ** k,
        factorial(k) * exp(-(k**2) / 100) / 9**k,
        5**k / factorial(k),
        factorial(k) * exp(-(k**2) / 5),
        exp(3 * k - k**2 / 3) / (k**2 + 1),
        binomial(2 * k, k) / 9**k,
        rf(Rational(15, 2), k) / factorial(k) / 2**k,
        gamma(k / 2 + 9) ** 2 / gamma(k + 1),
        sympy.polygamma(0, k + 1) / 3**k + sympy.sqrt(k) / 2**k,
        Piecewise((1, k < 12), (2**-k, True)),
    ],
)
def test_a_tail_bound_holds_wherever_it_is_given(term):
    with working(100):
        terms = [compiled(term)({k: fmpq(i)}) for i in range(600)]
        starts = [*range(1, 40), 300]
        bounds = {i: Tail(k, lambda part, i=i: compiled(part)({k: fmpq(i)})).bound(term) for i in starts}
        assert not any(bound < sum(terms[i:]) for i, bound in bounds.items())
        assert bounds[300] < 100 * sum(terms[300:])


def test_a_series_with_its_own_tail_bound():
    term = exp(-t * k * sympy.log(k + 3))
    series = Sum(WithTail(term, k, exp(-t * k) / (1 - exp(-t))), (k, 0, oo))
    assert agrees(ef.evaluate(series, 30, t=1), Sum(term, (k, 0, 60)).subs(t, 1).doit().n(40), 30)
    assert ef.latex(series) == ef.latex(Sum(term, (k, 0, oo)))
    with pytest.raises(ef.ExactFilterError, match="cannot bound"):  # the bound is not the derivative's
        ef.evaluate(series.diff(t), t=1)


def test_the_tail_enters_the_radius():
    series = Sum(WithTail(KroneckerDelta(k, 0) + KroneckerDelta(k, 99) / 2**40, k, Rational(1, 2**40)), (k, 0, oo))
    with working(30):
        ball = compiled(series)({})
    assert ball.contains(1 + 2**-40)


@pytest.mark.parametrize(
    ("form", "values", "truth"),
    [
        (
            ef.FlemingViot("theta").filter({0: ["a"], "t": ["b"]})[-1].weight({"a": 1, "b": 1}),
            {"theta": 0, "t": 1},
            "2/3",
        ),
        ((exp(x) - 1 - x - x**2 / 2) / x**3, {"x": 0}, "1/6"),
        ((exp(-x * t) - exp(-y * t)) / (x - y), {"x": 2, "y": 2, "t": 3}, "-3*exp(-6)"),
        (x * gamma(x - 2), {"x": 0}, "1/2"),
        (((1 + y) ** x - 1) / x, {"x": 0, "y": "1/3"}, "log(4/3)"),
        (1 / x - 1 / sympy.sin(x) + y, {"x": 0, "y": 2}, "2"),
        (sympy.log(sympy.sin(x) / x + (exp(y) - 1) / y), {"x": 0, "y": 0}, "log(2)"),
        ((x**2 - Rational(1, 9)) / (3 * x - 1), {"x": "1/3"}, "2/9"),
    ],
)
def test_removable_singularities(form, values, truth):
    assert agrees(ef.evaluate(form, 30, **values), ef.evaluate(truth, 35), 30)


@pytest.mark.parametrize(
    "form",
    [
        1 / x,
        x / (x + y),
        x * y / (x**2 + y**2),
        abs(x) / x,
        (exp(x) - 1 + Rational(1, 10**80)) / x,
        sympy.sqrt(x**2) / x,
    ],
)
def test_other_singularities_are_refused(form):
    with pytest.raises(ef.ExactFilterError, match="no limit could be proven"):
        ef.evaluate(form, x=0, y=0)


def central(function, point, times=1):
    step = Rational(1, 10**20)
    if times == 2:
        return (function(point + step) - 2 * function(point) + function(point - step)) / step**2
    return (function(point + step) - function(point - step)) / (2 * step)


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize("point", [Rational(1, 2), Rational(3, 7)])
def test_derivatives_in_sigma(point, times):
    form = ef.GeneralizedGamma(2, "sigma").eppf([2, 1])
    truth = central(lambda value: ef.GeneralizedGamma(2, value).eppf([2, 1], digits=90), point, times)
    assert agrees(ef.evaluate(sympy.diff(form, sigma, times), 30, sigma=point), truth, 30)
    if times == 1:
        assert agrees(ef.evaluate(form.expression.diff(sigma), 30, sigma=point), truth, 30)


@pytest.mark.parametrize("bits", [8, 20, 53])
def test_the_derivative_of_expint_is_enclosed(bits):
    with mpmath.workdps(40):
        truth = str(mpmath.diff(lambda order: mpmath.expint(order, 2), mpmath.mpf(5) / 2))
    with working(bits):
        ball = expint_derivative(arb(1), arb(2.5), arb(2))
        off_centre = [
            expint_derivative(arb(1), arb(2.6, 0.11), arb(2)),
            expint_derivative(arb(1), arb(2.5), arb(2.1, 0.11)),
        ]
    with working(200):
        assert all(one.contains(arb(truth)) for one in [ball, *off_centre])
        assert ball.rel_accuracy_bits() > bits - 12


@pytest.mark.parametrize("wrap", [protected, lambda form: form])
@pytest.mark.parametrize(("end", "point"), [(3, 2), (0, 1)])
def test_derivatives_of_sums(wrap, end, point):
    truth = central(lambda value: ef.FlemingViot(value).transition(7, end, 1, 70), Rational(point))
    assert agrees(ef.evaluate(wrap(transition()).diff(theta), 30, m=7, n=end, theta=point, t=1), truth, 30)
    truth = central(lambda value: ef.FlemingViot(value).lineages(end, 1, 70), Rational(point))
    assert agrees(ef.evaluate(wrap(LINEAGES).diff(theta), 30, n=end, theta=point, t=1), truth, 30)


USES = [
    lambda form: form,
    lambda form: pickle.loads(pickle.dumps(form)),
    lambda form: 1 - 2 * form / (x + 1),
    lambda form: sympy.log(form),
    lambda form: form.diff(t).expand(),
    lambda form: form.subs(x, 1).evalf(20),
]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("values", [{"theta": 1, "t": -1}, {"theta": "-1/2", "t": 1}])
def test_ranges_survive(use, values):
    form = use(ef.FlemingViot("theta").transition(3, 1, "t"))
    assert {theta, t} <= form.free_symbols
    with pytest.raises(ef.ExactFilterError, match="must not be negative"):
        ef.evaluate(form, x=1, **values)
    with pytest.raises(ef.ExactFilterError, match="must not be negative"):
        form.subs({name: Rational(value) for name, value in values.items()})


@pytest.mark.parametrize(
    ("form", "values"),
    [
        (ef.PitmanYor("theta", "sigma").eppf([2, 1]), {"theta": 1, "sigma": 1}),
        (ef.PitmanYor("theta", "sigma").eppf([2, 1]), {"theta": "-3/4", "sigma": "1/2"}),
        (ef.Stable("sigma").tie_probability(), {"sigma": 2}),
        (ef.FlemingViot(1, {"a": "p"}).likelihood({0: ["a", "a"]}), {"p": 2}),
        (ef.FlemingViot(1).likelihood({"s": ["a"], "t": ["a"]}), {"s": 2, "t": 1}),
        (ef.FlemingViot(1).start().update(["a"]).predict("t").mean("a"), {"t": -1}),
        (ef.Refresh(ef.Dirichlet(1), "beta").correlation("t"), {"beta": -1, "t": 1}),
        (ef.DawsonWatanabe(1, 1).likelihood({0: ["a"], "t": ["a"]}), {"t": -1}),
        (ef.FlemingViot(1).transition(2, 1, "t").subs(t, x - 1), {"x": 0}),
        (ef.DeathProcess("a*n").transition(2, 1, "t"), {"a": -1, "t": 1}),
        (protected(rf(x, n), each(Kind.COUNT, n)), {"x": 1, "n": "1/2"}),
    ],
)
def test_ranges_of_each_kind(form, values):
    with pytest.raises(ef.ExactFilterError, match="outside the range"):
        ef.evaluate(form, **values)


def test_ranges_belong_to_the_result_and_not_to_the_name():
    assert ef.evaluate(ef.PitmanYor("theta", "sigma").tie_probability(), theta="-1/4", sigma="3/4", digits=3) < 0.334
    assert ef.evaluate("theta*t", theta=-1, t=-1) == 1


def test_a_sum_is_protected():
    form = pickle.loads(pickle.dumps(protected(transition(), each(Kind.COUNT, m, n))))
    assert isinstance(form, Sum)
    assert form == transition()
    assert ef.latex(form) == ef.latex(transition())
    number = form.subs({m: 40, n: 20, theta: 1, t: 0.01})
    assert float(number) == float(number.doit()) == pytest.approx(4.393127895118852672e-8, rel=1e-15, abs=0)
    assert float(protected(Product(1 - exp(-t * k), (k, 1, 2))).subs(t, 1e-30)) == 2e-60
    assert float(protected(LINEAGES).subs({n: 12, theta: 1.5, t: 0.2})) == pytest.approx(0.0889477927190818, rel=1e-14)
    assert sympy.simplify(form) == form
    assert sympy.simplify(form.subs({m: 2, n: 1}) - ef.FlemingViot(theta).transition(2, 1, t)) == 0
    with pytest.raises(ef.ExactFilterError, match="whole number"):
        form.subs(m, 2.5)


@pytest.mark.parametrize("name", ["local", "that", "labs", "t_norm", "xbar"])
def test_a_name_is_no_accent(name):
    assert ef.latex(sympy.Symbol(name)) == name.replace("_norm", "_{norm}")
    assert ef.latex(theta * sympy.Symbol("m1")) == r"m_{1} \theta"


def test_sums_in_text():
    assert ef.evaluate("Sum(rf(x, k)*ff(n, k)/factorial(k), (k, 0, n))", n=2, x=2) == 11.0
    assert ef.evaluate("Product(binomial(k, 2), (k, 2, 4))") == 18.0
    assert agrees(ef.evaluate("Sum(1/factorial(k), (k, 0, oo))", 30), sympy.E.n(40), 30)


@pytest.mark.parametrize(
    "text",
    [
        "Sum(k, (k, 1, 10**9))",
        "Sum(Sum(j, (j, 1, k)), (k, 1, 5000))",
        "Sum(k)",
        "Sum(k, (2, 1, 3))",
        "Product(k, (k, 1, oo))",
        "factorial(10**9)",
        "rf(x)",
        "exp(1, 2)",
        "1, 2",
    ],
)
def test_text_past_the_limits(text):
    with pytest.raises(ef.ExactFilterError, match="cannot read"):
        ef.evaluate(text, x=1)


@pytest.mark.parametrize("draws", [0, 6, 101, 102, 1000, 10**6])
def test_rising_factorials_cancel_in_a_limit_whether_or_not_they_hold_its_variable(draws):
    general = ef.PitmanYor("theta", "sigma").expected_distinct("n")
    assert ef.evaluate(general, n=draws, theta="3/2", sigma=0) == ef.Dirichlet("3/2").expected_distinct(draws, 15)


@pytest.mark.parametrize("theta", [0, 1, "5/2"])
def test_an_infinite_time_gives_the_limit(theta):
    general = ef.FlemingViot("theta").transition("m", "n", "t")
    for end in range(4):
        assert ef.evaluate(general, m=3, n=end, theta=theta, t="inf") == ef.FlemingViot(theta).transition(3, end, oo)
    assert ef.evaluate("(1 + t**2*exp(-t))/(4 - exp(-x*t))", x=2, t=oo) == 0.25


@pytest.mark.parametrize("form", ["t", "exp(t)", "exp(-t)/(exp(-t) + exp(-2*t))", "exp(t**2 - t)", "log(exp(-t) + x)"])
def test_an_unproven_limit_at_infinity_is_refused(form):
    with pytest.raises(ef.ExactFilterError, match="no finite limit"):
        ef.evaluate(form, x=0, t=oo)
