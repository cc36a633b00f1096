"""Users' death processes in all three arithmetics, against the exponential of their rate matrix."""

import pickle

import flint
import pytest
import sympy
from flint_settings import working

import exactfilter as ef
from exactfilter.arithmetic.balls import enclose

TOP = 5
RATES = {
    "increasing": "n**2",
    "equal": "2",
    "decreasing": "6/n",
    "repeating": "1 + (n - 3)**2",
    "zero in the middle": "(n - 3)**2",
    "zero at the top": "5 - n",
    "all zero": "0",
    "nearly equal": "1 + 1e-60*n",
    "irrational": "sqrt(n)",
    "equal irrational": "sqrt(2) + (n - 2)**2*log(3)",
}
each_rate = pytest.mark.parametrize("rate", RATES.values(), ids=list(RATES))


def matrix_exponential(dual, time):
    with working(2000):
        rates = flint.arb_mat(TOP + 1, TOP + 1)
        for total in range(1, TOP + 1):
            rates[total, total - 1] = enclose(dual.rate.subs("n", total) * sympy.Rational(time))
            rates[total, total] = -rates[total, total - 1]
        return {
            (m, n): sympy.Rational(str(entry.mid().fmpq()))
            for m, row in enumerate(rates.exp().tolist())
            for n, entry in enumerate(row)
        }


def agrees(number, truth, digits=30):
    return abs(sympy.Rational(number) - truth) <= truth / 10 ** (digits - 1) + sympy.Rational(1, 10**500)


@each_rate
@pytest.mark.parametrize("time", ["1e-20", "3/2"])
def test_balls(rate, time):
    dual = ef.DeathProcess(rate)
    table, truth = dual.transition_table(TOP, time, digits=30), matrix_exponential(dual, time)
    assert [pair for pair in table if not agrees(table[pair], truth[pair])] == []
    assert all(agrees(dual.transition([TOP], [end], time, digits=30), truth[TOP, end]) for end in range(TOP + 1))


@each_rate
@pytest.mark.parametrize("time", ["t", "3/2"])
def test_exact_and_symbolic(rate, time):
    dual = ef.DeathProcess(rate)
    table, truth = dual.transition_table(TOP, time), matrix_exponential(dual, "3/2")
    assert [pair for pair in table if not agrees(ef.evaluate(table[pair], 30, t="3/2"), truth[pair])] == []
    assert dual.transition([TOP - 1], [1], time) == table[TOP - 1, 1]


def test_equal_symbolic_rates_give_poisson_probabilities():
    c, t = sympy.symbols("c t")
    assert ef.DeathProcess("c").transition([5], [2], t) == (c * t) ** 3 * sympy.exp(-c * t) / 6


def test_a_zero_rate_is_a_barrier_with_exact_zeros():
    dual = ef.DeathProcess("(n - 3)**2")
    assert [dual.transition([5], [2], 1, digits) for digits in (None, 20)] == [0, 0]
    assert [dual.transition([3], [3], 1, digits) for digits in (None, 20)] == [1, 1]


def test_survivors_are_a_uniform_subset():
    dual = ef.DeathProcess("2")
    assert dual.transition([3, 2], [1, 1], "t") == sympy.Rational(6, 10) * dual.transition([5], [2], "t")


def test_a_function_of_the_total():
    dual = ef.DeathProcess(lambda n: n * (n + 1) / 2)
    assert dual.transition([4], [1], "t") == ef.Kingman(2).transition([4], [1], "t")
    assert pickle.loads(pickle.dumps(dual)) == dual


@pytest.mark.parametrize("rate", ["3 - n", "1/(n - 2)**2", lambda n: [1, 2, 3][n], lambda n: 1 if n < 3 else 2])
def test_bad_rates_are_refused(rate):
    with pytest.raises(ef.ExactFilterError):
        ef.DeathProcess(rate).transition([5], [0], 1)
