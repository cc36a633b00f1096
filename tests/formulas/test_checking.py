import json

import mpmath
import numpy as np
import pytest
import sympy
from formula_cases import LINEAGES, n, sigma, t, theta, transition
from sympy import gamma, rf

import exactfilter as ef
from exactfilter.cli import main

PAIRS = [{"m": i, "n": j} for i in range(6, -1, -1) for j in range(i + 1)]


def truth(m, n, theta="theta"):
    return ef.FlemingViot(theta).transition(m, n, "t")


def test_a_right_formula_is_proved():
    assert ef.check_formula(transition(), truth, PAIRS).verdict == "proved"
    assert ef.check_formula(transition(), truth, [case | {"theta": 1} for case in PAIRS]).verdict == "proved"
    assert ef.check_formula(transition().subs(t, sympy.Symbol("t", positive=True)), truth, PAIRS).verdict == "proved"


def test_the_smallest_counterexample():
    check = ef.check_formula(transition() + sympy.binomial(n, 2) / 10**80, truth, PAIRS)
    assert not check
    assert check.counterexample.case == "m = 2, n = 2"
    assert check.residual == sympy.Rational(1, 10**80)
    assert ef.check_formula(transition(slip=1), truth, PAIRS).verdict == "refuted"


def test_gamma_functions_are_multiplied_out():
    mine = gamma(n - sigma) / gamma(1 - sigma) / rf(theta + 1, n - 1)
    cases = [{"n": size} for size in range(1, 6)]
    assert ef.check_formula(mine, lambda n: ef.PitmanYor(theta, sigma).eppf([n]), cases).verdict == "proved"


def test_a_result_in_digits():
    def lineages(n, theta, t):
        return ef.FlemingViot(theta).lineages(n, t, 20)

    cases = [{"n": count, "theta": 2, "t": 1} for count in range(3)]
    assert ef.check_formula(LINEAGES, lineages, cases).result == "certified to 19 digits"
    assert not ef.check_formula(LINEAGES * (1 + sympy.Rational(1, 10**17)), lineages, cases)


@pytest.mark.parametrize("third", [1 / 3, np.float32(1 / 3), mpmath.mpf(1) / 3, sympy.Float(1, 40) / 3], ids=repr)
def test_a_rounded_result_of_any_kind_is_held_to_its_digits(third):
    assert ef.check_formula("1/n", lambda n: third, [{"n": 3}]).verdict == "certified"
    assert ef.check_formula("1.001/n", lambda n: third, [{"n": 3}]).verdict == "refuted"


def test_a_count_that_stays_symbolic_is_tried_at_a_whole_number():
    def eppf(sigma):
        return ef.Stable(sigma).eppf(["n"])

    cases = [{"sigma": "1/3"}]
    assert ef.check_formula(eppf("1/3") * sympy.cos(2 * sympy.pi * sympy.Symbol("n")), eppf, cases)
    assert ef.check_formula("Product(1 - sigma/k, (k, 1, n - 1))", eppf, cases).verdict == "no counterexample"
    assert ef.check_formula("Product(1 - sigma/k, (k, 1, n))", eppf, cases).verdict == "refuted"


def test_rounded_coefficients_refute_nothing():
    with pytest.raises(ef.ExactFilterError, match="rounded"):
        ef.check_formula(transition(), lambda m, n: truth(m, n).evalf(), PAIRS[:1])


def test_balls_at_one_point_are_no_proof():
    check = ef.check_formula(sympy.sin(t) ** 2 + sympy.cos(t) ** 2, lambda n: 1, [{"n": 1}])
    assert check.verdict == "no counterexample"


def test_notes():
    assert "no value" in ef.check_formula("1/n", lambda n: 1, [{"n": 1}, {"n": 0}]).note
    assert "'s'" in ef.check_formula("exp(-theta*s/2)", truth, [{"m": 1, "n": 1}]).note


@pytest.mark.parametrize(("function", "cases"), [(truth, []), (truth, [(1, 1)]), (truth, {"m": 1}), (1, PAIRS)])
def test_bad_arguments(function, cases):
    with pytest.raises(ef.ExactFilterError, match="case"):
        ef.check_formula("1", function, cases)


def test_the_command(capsys):
    cases = ["--case", "m=1..4", "--case", "n=0..m"]
    assert main(["check-formula", ef.text(transition()), *cases]) == 0
    assert "14 cases: proved" in capsys.readouterr().out
    assert main(["check-formula", "exp(-m*theta*t/2)", "--to", "m", "--case", "m=0..4", "--format", "json"]) == 1
    assert json.loads(capsys.readouterr().out)["checks"][0]["note"] == "m = 2"
    eppf = "theta^2*factorial(n1 - 1)*factorial(n2 - 1)/rf(theta, n1 + n2)"
    assert main(["check-formula", eppf, "--against", "eppf", "--case", "n1=1..3", "--case", "n2=1,4"]) == 0
    assert main(["check-formula", "1", "--case", "m=1..3"]) == 2
    assert "--case n=" in capsys.readouterr().err
