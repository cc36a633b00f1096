"""What users pass as parameters, times and counts."""

import datetime
import random
from decimal import Decimal
from fractions import Fraction

import gmpy2
import mpmath
import numpy as np
import pytest
import sympy

import exactfilter as ef
from exactfilter.arithmetic.parameters import parameter

MODEL = ef.FlemingViot(1)
TENTHS = [
    *(0.1, Fraction(1, 10), Decimal("0.1"), gmpy2.mpq(1, 10), gmpy2.mpfr("0.1"), mpmath.mpf("0.1")),
    *(np.float64(0.1), np.float32(0.1), sympy.Rational(1, 10), sympy.Float("0.1"), sympy.Float("0.1", 50)),
    *("0.1", "1/10", "2/20", "1e-1", " .10 ", "00.1", "10^-1", "10**-1", "sqrt(1/100)"),
]


@pytest.mark.parametrize("tenth", TENTHS, ids=repr)
def test_every_kind_of_number_is_read_exactly(tenth):
    assert ef.FlemingViot(tenth).theta == sympy.Rational(1, 10)
    assert ef.Data({tenth: ["a"]}).times == (sympy.Rational(1, 10),)


@pytest.mark.parametrize("two", [2, 2.0, np.int64(2), np.uint8(2), gmpy2.mpz(2), sympy.Integer(2), "2", "4/2"])
def test_every_kind_of_whole_number_is_a_count(two):
    assert MODEL.transition([two], [2], "t") == sympy.exp(-2 * sympy.Symbol("t"))


@pytest.mark.parametrize(
    ("text", "value"),
    [("-0.50", "-1/2"), ("-0", "0"), ("010", "10"), ("-6/4", "-3/2"), ("0.007", "7/1000"), ("\N{MINUS SIGN}3", "-3")],
)
def test_signs_and_zeros(text, value):
    assert parameter(text, "x") == sympy.Rational(value)


def test_symbols_come_back_as_they_were_given():
    theta = sympy.Symbol("theta", positive=True)
    assert ef.FlemingViot(theta).correlation("2*s").free_symbols == {theta, sympy.Symbol("s")}
    assert ef.FlemingViot("2*theta").correlation(0).subs("theta", 1) == sympy.Rational(1, 3)


def test_a_name_is_a_function_only_before_a_bracket():
    assert parameter("gamma*gamma(4)", "x") == 6 * sympy.Symbol("gamma")


def test_dates_are_days():
    data = ef.Data({"1970-01-03": ["a"], datetime.date(1970, 1, 2): ["b"], np.datetime64("1970-01-03"): ["a"]})
    assert dict(data) == {1: {"b": 1}, 2: {"a": 2}}


def test_a_speed_of_zero_is_shown():
    assert "speed=0" in repr(ef.FlemingViot(1, speed=0))


REFUSALS = {
    "negative time": (lambda: MODEL.transition([2], [1], -1), "must not be negative"),
    "negative irrational time": (lambda: MODEL.transition([2], [1], "1 - sqrt(2)"), "must not be negative"),
    "negative count": (lambda: MODEL.filter({0: {"a": -1}}), "count of 'a'"),
    "fractional count": (lambda: MODEL.transition([2.5], [1], 1), "whole number"),
    "zero theta": (lambda: ef.FlemingViot(0).filter({0: ["a"]}), "no stationary law"),
    "hidden zero theta": (lambda: ef.FlemingViot("(1+sqrt(2))^2 - 3 - 2*sqrt(2)"), "theta must be positive"),
    "negative theta": (lambda: ef.FlemingViot("-1e-30"), "theta must not be negative"),
    "outside the base": (lambda: ef.FlemingViot(1, {"a": 1}).filter({0: ["b"]}), "'b'"),
    "masses over one": (lambda: ef.FlemingViot(1, {"a": 1, "b": 1}), "mass"),
    "text for a sample": (lambda: MODEL.filter({0: "aab"}), "list of values"),
    "times out of order": (lambda: MODEL.filter({"s + 2": ["a"], "t": ["a"], "s + 1": ["a"]}), "in order"),
    "no digits": (lambda: MODEL.correlation(1, digits=0), "digits"),
    "digits of a symbol": (lambda: MODEL.correlation("s", digits=5), "no value for 's'"),
    "huge table": (lambda: MODEL.transition_table(10**6, 1, 15), "limits"),
    "huge closed form": (lambda: MODEL.transition([10**6], [1], "t"), "limits"),
    "too many to list": (lambda: MODEL.filter({0: dict.fromkeys(range(60), 3), 1: [0]}, 15)[-1].top(), "limits"),
}


@pytest.mark.parametrize(("call", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(ef.ExactFilterError, match=cause):
        call()


NOT_PARAMETERS = [
    *(None, True, 1j, [1], b"1", float("nan"), float("inf"), Decimal("NaN"), Decimal("1e999999"), sympy.oo, sympy.I),
    *("", "1/0", "0/0", "1,5", "2 theta", "1_000", "0x10", "nan", "log(0)", "sqrt(-1)", "(-8)^(1/3)", "sin(1)"),
    *("print(1)", "a.b", "1\0", "1e99999999999999999999", "9^9^9", "gamma(10^9)", "exp(exp(100))", "(x+1)^10000"),
    *("(" * 300 + "1" + ")" * 300, "1" * 30_000, "-" * 1000 + "1"),
]


@pytest.mark.parametrize("value", NOT_PARAMETERS, ids=lambda value: ascii(value)[:30])
def test_what_is_no_parameter_is_refused_in_one_short_line(value):
    with pytest.raises(ef.ExactFilterError, match="theta") as refusal:
        ef.FlemingViot(value)
    assert len(str(refusal.value)) < 300
    assert str(refusal.value).isprintable()


ATOMS = ["0", "1", "2", "-1", "1/3", "0.5", "99", "1e-30", "1e30", "1e4000+1", "1e-4000", "x", "lambda"]


def random_formula(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(ATOMS)
    if rng.random() < 0.35:
        return f"{rng.choice(['exp', 'log', 'sqrt', 'gamma'])}({random_formula(rng, depth - 1)})"
    return f"({random_formula(rng, depth - 1)}){rng.choice('+-*/^')}({random_formula(rng, depth - 1)})"


def random_text(rng):
    text = random_formula(rng, rng.randint(1, 4))
    position = rng.randrange(len(text))
    return text if rng.random() < 0.8 else text[:position] + rng.choice("()*.,e_ \0é²'") + text[position + 1 :]


def test_random_text_is_read_or_refused():
    rng, read = random.Random(0), 0
    for _ in range(600):
        try:
            model = ef.FlemingViot(random_text(rng))
        except ef.ExactFilterError:
            continue
        assert repr(model).startswith("FlemingViot(theta=")
        read += 1
    assert 100 < read < 500
