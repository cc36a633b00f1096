"""The oracle is Petrov's generator as a matrix on power sums, exponentiated by mpmath. It never mentions the dual."""

import collections
import functools
import itertools
import math
import pickle

import mpmath
import pytest
import sympy
from sympy.utilities.iterables import multiset_partitions
from tolerances import assert_close

import exactfilter as ef
from exactfilter.arithmetic import choice

PARAMETERS = [("3/2", "1/4", 1), (0, "1/2", 2), ("-2/5", "1/2", 1), (1, 0, "1/3"), ("-9/10", "19/20", 1)]
SIZES = {0: [2, 1], "1/3": [1, 1, 1], 1: [2, 2]}


def named(sizes):
    return {time: dict(enumerate(groups)) for time, groups in sizes.items()}


def monomial(orders):
    return tuple(sorted(order for order in orders if order > 1))


@functools.cache
def oracle(parameters, *samples):
    """The probability of (time, sizes) pairs, in order of time."""
    with mpmath.workdps(60):
        theta, sigma, speed = (mpmath.mpf(sympy.Rational(x).p) / sympy.Rational(x).q for x in parameters)

        def image(f):
            result = collections.Counter()
            for orders, c in f.items():
                result[orders] -= c * sum(orders) * (sum(orders) - 1 + theta) / 2
                for i, a in enumerate(orders):
                    result[monomial([*orders[:i], a - 1, *orders[i + 1 :]])] += c * a * (a - 1 - sigma) / 2
                    for j, b in enumerate(orders[:i]):
                        result[monomial([*orders[:j], *orders[j + 1 : i], *orders[i + 1 :], a + b - 1])] += c * a * b
            return result

        def evolved(f, time):
            total, term = collections.Counter(f), f
            for k in itertools.count(1):
                term = {orders: c * time * speed / k for orders, c in image(term).items()}
                total.update(term)
                if max(map(abs, term.values())) < 1e-50:
                    return total

        @functools.cache
        def mean(orders):
            lower = image({orders: 1})
            own = lower.pop(orders)
            return -sum(c * mean(other) for other, c in lower.items()) / own if orders else 1

        f, later = {(): mpmath.mpf(1)}, sympy.Rational(samples[-1][0])
        for time, sizes in reversed(samples):
            gap, later, product = later - sympy.Rational(time), sympy.Rational(time), collections.Counter()
            f = evolved(f, mpmath.mpf(gap.p) / gap.q)
            for blocks in multiset_partitions(len(sizes)):  # inclusion and exclusion over equal indices
                weight = math.prod((-1) ** (len(block) - 1) * math.factorial(len(block) - 1) for block in blocks)
                for orders, c in f.items():
                    product[monomial([*orders, *(sum(sizes[i] for i in block) for block in blocks)])] += weight * c
            f = product
        return sympy.Float(sum(c * mean(orders) for orders, c in f.items()), 45)


def given(parameters, sizes, at, *further):
    """The oracle's probability of further samples."""
    samples = [(time, tuple(groups)) for time, groups in sizes.items()]
    more = sorted([*samples, *((at, tuple(groups)) for groups in further)], key=lambda pair: sympy.Rational(pair[0]))
    return oracle(parameters, *more) / oracle(parameters, *samples)


@pytest.fixture(params=["exact", "Arb", "words"])
def digits(request, monkeypatch):
    if request.param != "exact":
        for name in ("LEAST_SECONDS", "LOADING_SECONDS", "FURTHER_LOADING_SECONDS"):
            monkeypatch.setattr(choice, name, -1 if request.param == "words" else math.inf)
        return 30


@pytest.mark.parametrize("parameters", PARAMETERS)
def test_the_filter_is_the_generators(parameters, digits):
    run = ef.PoissonDirichlet(*parameters).filter(named(SIZES), digits)
    assert_close(run.likelihood, oracle(parameters, *((time, tuple(groups)) for time, groups in SIZES.items())))
    assert_close(run[-1].heterozygosity(), given(parameters, SIZES, 1, [1, 1]))
    assert_close(run[-1].moment([2, 3]), given(parameters, SIZES, 1, [2], [3]))
    assert_close(run[-1].predict("1/7").probability([1, 2]), given(parameters, SIZES, "8/7", [2, 1]))


@pytest.mark.parametrize("at", [-1, 0, "1/20", "1/2"])
def test_the_smoother_is_the_generators_and_so_are_its_weights(at, digits):
    parameters = PARAMETERS[2]
    law, expected = ef.PoissonDirichlet(*parameters).smooth(named(SIZES), at, digits), given(parameters, SIZES, at, [2])
    assert_close(law.mean("p2"), expected)
    assert_close(law.prune(threshold=0).mean("p2"), expected)


def test_moments_of_power_sums():
    parameters, sizes = PARAMETERS[0], {0: [3, 1]}
    law = ef.PoissonDirichlet(*parameters).filter(named(sizes))[0]
    first, second, third = (given(parameters, sizes, 0, *[[2]] * power) for power in (1, 2, 3))
    assert_close(law.variance("heterozygosity"), second - first**2)
    assert_close(law.std("p2") ** 2, second - first**2)
    assert_close(law.moment({2: 3, 1: 5}), third)
    assert law.moment([]) == law.probability([1]) == 1


def test_the_probabilities_of_all_sizes_add_up_to_one():
    law = ef.PoissonDirichlet("theta", "sigma").start().update(["a", "a", "b"])
    every = [[4], [3, 1], [2, 2], [2, 1, 1], [1, 1, 1, 1]]
    assert sympy.cancel(sum(law.probability(sizes, ordered=False) for sizes in every)) == 1


def test_weights_by_hand():
    """m_2 m_11 = m_211 + 2 m_31, and under Ewens with theta = 1 those have the probabilities 1/24 and 2/24."""
    law = ef.PoissonDirichlet(1, 0).start().update(["a", "a"]).update(["a", "b"])
    assert list(law.items()) == [((2, 1, 1), sympy.Rational(1, 5)), ((3, 1), sympy.Rational(4, 5))]
    assert law.top(1) == [((3, 1), law.weight([1, 3, 0]))] == [((3, 1), law.weight({"x": 1, "y": 3}))]
    assert law.weight([2, 2]) == law.weight([1, 1, 1, 1]) == 0
    assert law.table().columns == ["group1", "group2", "group3", "weight"]
    pruned = pickle.loads(pickle.dumps(law.prune(count=1)))
    assert (pruned.dropped, list(pruned.items())) == (sympy.Rational(1, 5), [((3, 1), 1)])
    assert pruned.predict(1).weight([2, 1]) == ef.PoissonDirichlet(1, 0).transition([3, 1], [2, 1], 1)


def test_names_say_nothing_and_lists_of_numbers_are_refused():
    model = ef.PoissonDirichlet(1, "1/2")
    assert model.likelihood({0: list("aab"), 1: list("ab")}) == model.likelihood({0: list("xyy"), 1: list("uv")})
    for ambiguous in (
        lambda: model.filter({0: [3, 2]}),
        lambda: model.start().update([3, 2]),
        lambda: model.fit({0: [1]}),
    ):
        with pytest.raises(ef.ExactFilterError, match="sizes of groups"):
            ambiguous()
    with pytest.raises(ef.ExactFilterError, match="no names"):
        model.start().mean("a")


def test_single_observations_and_empty_samples_say_nothing():
    model = ef.PoissonDirichlet("-1/4", "1/2")
    run = model.filter({time: ["a"] * (time % 2) for time in range(60)}, digits=20)
    assert run.log_likelihood == 0
    assert_close(run[-1].heterozygosity(), model.start().heterozygosity(), 20)
    assert list(model.start().predict(1).items()) == [((), 1)]


def test_a_signal_that_stands_still():
    still = ef.PoissonDirichlet(1, "1/3", speed=0)
    assert_close(still.likelihood(named(SIZES)), oracle((1, "1/3", 1), *((0, tuple(x)) for x in SIZES.values())))


@pytest.mark.parametrize("theta", ["-9/10", 0, 1])
@pytest.mark.parametrize("time", ["1e-4", "1/10", 30])
def test_the_dual_stops_at_one(theta, time):
    model = ef.PoissonDirichlet(theta, "19/20")
    table = model.transition_table(40, time, 25)
    for start, end in [(40, 1), (40, 2), (40, 33), (7, 1), (2, 2)]:
        shifted = ef.DeathProcess(f"(n + 1) * (n + {theta}) / 2").transition([start - 1], [end - 1], time, 25)
        assert_close(table[start, end], shifted, 24)
    assert (table[40, 0], float(table[1, 1]), table[1, 0]) == (0, 1, 0)


def test_transitions_choose_a_uniform_subset():
    model = ef.PoissonDirichlet(2, "1/2")
    between_totals = model.transition_table(4, "t")[4, 2]
    assert sympy.expand(model.transition([3, 1], [2], "t") - between_totals / 2) == 0
    assert model.transition([3, 1], [2, 2], "t") == model.transition([3, 1], [], "t") == 0


@pytest.mark.parametrize("parameters", [PARAMETERS[0], PARAMETERS[2]])
def test_simulated_sizes_have_the_generators_law(parameters):
    model, times = ef.PoissonDirichlet(*parameters), [100 * k + gap for k in range(1500) for gap in (0, 0.125)]
    samples = [tuple(counts.values()) for counts in model.simulate(times, 3, seed=1).values()]
    pairs = collections.Counter(zip(samples[::2], samples[1::2], strict=True))
    for sizes in [(3,), (1, 1, 1)]:
        expected = 1500 * float(oracle(parameters, (0, sizes), ("1/8", sizes)))
        assert abs(pairs[sizes, sizes] - expected) < 4 * math.sqrt(expected)


def test_a_fit_may_find_a_negative_theta():
    """One pair in five is split, and the prior splits a pair with probability (theta + sigma) / (theta + 1)."""
    data = named({1000 * k: [2] if k else [1, 1] for k in range(5)})
    assert ef.PoissonDirichlet("theta", "1/2").fit(data).estimates["theta"] == sympy.Rational(-3, 8)


def test_a_summary_and_a_plot_show_the_heterozygosity():
    run = ef.PoissonDirichlet(1, "1/2").smooth(named(SIZES), digits=10)
    summary = run.summary()
    assert summary.columns == ["time", "statistic", "mean", "sd"]
    assert summary.rows[1][1:] == ["heterozygosity", run[1].heterozygosity(), run[1].std("p2")]
    from exactfilter.display.plots import axes

    pytest.importorskip("matplotlib")
    means, observed = run.plot(ax=axes(window=False)).lines[:2]
    assert list(means.get_ydata()) == pytest.approx(summary.floats(2))
    assert list(observed.get_ydata()) == pytest.approx([2 / 3, 1, 2 / 3])


@pytest.mark.parametrize("digits", [None, 6])
def test_data_out_of_reach_are_refused_before_any_step(digits, monkeypatch):
    monkeypatch.delattr("exactfilter.families.partitions.Partitions.update")
    data = named({sympy.Rational(k, 50): [15, 10, 7, 5, 4, 3, 2, 1, 1, 1, 1] for k in range(20)})
    run = ef.PoissonDirichlet("3/2", "1/4").filter(data, digits)
    for question in (lambda: run.log_likelihood, lambda: run[-1].size, run.summary):
        with pytest.raises(ef.TooLargeError):
            question()


def test_verify_passes_and_finds_a_wrong_rate():
    assert ef.verify(ef.PoissonDirichlet("-1/4", "1/2")).passed
    wrong = ef.PoissonDirichlet(1, "1/2")
    vars(wrong)["_steady"] = ef.PoissonDirichlet(2, "1/2").dual
    refuted = {check.statement for check in ef.verify(wrong).refuted}
    assert refuted == {"A3", "A4", "Proposition 3", "Theorem 1", "Theorem 2"}


def test_a_changing_speed_and_the_likelihood_of_sizes():
    changing, steady = ef.PoissonDirichlet("-1/4", "1/2", {0: 1, 1: 3}), ef.PoissonDirichlet("-1/4", "1/2")
    expected = steady.likelihood(named({0: [2, 1], 4: [2, 2]}))
    assert changing.likelihood(named({0: [2, 1], 2: [2, 2]})) == expected
    assert_close(changing.likelihood(named({0: [2, 1], 2: [2, 2]}), ordered=False), 3 * 3 * expected)
    assert changing.transition([2], [2], 2, at=0) == changing.correlation(2, at=0) == steady.correlation(4)


def test_a_closed_form_takes_a_negative_theta():
    form = ef.PoissonDirichlet("theta", "sigma").likelihood(named({0: [2], "t": [2, 1]}))
    assert_close(ef.evaluate(form, 30, theta="-2/5", sigma="1/2", t=1), oracle(PARAMETERS[2], (0, (2,)), (1, (2, 1))))


def test_a_gradient_at_a_negative_theta_is_that_of_the_closed_form():
    model, data = ef.PoissonDirichlet("theta", "sigma", "v"), named({0: [2, 1], 1: [2, 1]})
    point, form = {"theta": "-2/5", "sigma": "1/2", "v": 2}, model.likelihood(data)
    for name, slope in model.gradient(data, 20, **point).items():
        assert_close(slope, ef.evaluate(form.diff(model.symbols[name]) / form, 30, **point), 20)


def test_an_exact_moment_of_huge_order_is_refused():
    with pytest.raises(ef.TooLargeError):
        ef.PoissonDirichlet(1, "1/2").start().update(["a", "a"]).moment([10**9])
