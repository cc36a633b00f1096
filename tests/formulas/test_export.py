"""The exported code is compiled and run, in each language that is installed."""

import math
import shutil
import subprocess

import pytest
import sympy
from formula_cases import LINEAGES, j, k, n, transition, x, y
from sympy import Eq, KroneckerDelta, Piecewise, Product, Sum, binomial, exp, factorial, ff, rf

import exactfilter as ef

PROGRAMS = {"c": "cc", "r": "Rscript", "julia": "julia"}
HOSTILE = ["lambda", "end", "NAN", "v1", "c", "math", "f0_add", "a b", "a*b", "ab_", "x); exit(1); /* \n", "θ", "abs"]
FORMS = {  # with points at which the code must be right, and others at which it must give NaN
    "concrete": (
        ef.FlemingViot("theta").transition([40], [20], "t"),
        [(0.5, 1), (1, 2.5)],
        [(0.01, 1), (-1, 1), (1, -0.5), (50, 1), (math.inf, 1), (math.nan, 1)],
    ),
    "general": (
        transition(),
        [(9, 4, 0.3, 1.5), (5, 0, 2, 2), (3, 3, 1, 2), (2, 5, 1, 2), (80, 3, 1, 1)],
        [(40, 20, 0.01, 1), (4.5, 2, 1, 1), (1e18, 2, 1, 1), (math.nan, 2, 1, 1)],
    ),
    "nested": (
        Sum(Product(x + j, (j, 1, k)) * binomial(n, k - 1) / factorial(k - 1), (k, 0, 2 * n)),
        [(4, 0.5)],
        [(-3, 1)],
    ),
    "factorials": (rf(x, n) + ff(x, n), [(-2, 4.5), (3, 0.25), (0, 1)], [(400, 9.5), (-1, 1)]),
    "cases": (
        Piecewise((1 / x, (x > 0) & (y <= 2)), (sympy.log(-x), (x < 0) | Eq(y, 3))) + KroneckerDelta(y, 1),
        [(2, 1), (2, 2), (-3, 5)],
        [(0, 1), (2, 3)],
    ),
    "extremes": (exp(x) * exp(y) / (1 + exp(x)), [(1, 2), (-300, -300)], [(800, 1), (-740, 700), (-400, -400)]),
    "powers": (x**y + sympy.sqrt(abs(x)) / x**20, [(2, 0.5), (-2, 3)], [(-2, 0.5), (0, 1), (1e300, 2)]),
    "steps": (sympy.Max(x, 1) + sympy.Min(x, 1) * sympy.ceiling(x / 2) + sympy.sin(x), [(3,), (-4,), (0.5,)], []),
    "rounded constant": (x - sympy.Rational(1, 10), [(0.3,)], [(0.1000000001,)]),
    "subnormal constant": (x / 10**320 + y, [(1, 1)], [(1e300, 0)]),
    "number": (ef.FlemingViot(1).transition(30, 0, "1e-6"), [()], []),
    "names": (sum(i * sympy.Symbol(name) for i, name in enumerate(HOSTILE, 1)), [tuple(range(len(HOSTILE)))], []),
}


def run(language, sources, calls, folder):
    """The values of `calls`, each a function's name with its arguments."""
    if language == "python":
        namespace = {}
        exec("\n".join(sources), namespace)
        return [namespace[name](*point) for name, point in calls]
    if not shutil.which(PROGRAMS[language]):
        pytest.skip(f"{PROGRAMS[language]} is not installed")
    infinity, nan = ("INFINITY", "NAN") if language == "c" else ("Inf", "NaN")
    texts = [
        name + f"({', '.join(map(repr, point))})".replace("inf", infinity).replace("nan", nan) for name, point in calls
    ]
    show = {"c": 'printf("%.17g\\n", {});', "r": 'cat(sprintf("%.17g\\n", {}))', "julia": "println({})"}[language]
    main = "\n".join(map(show.format, texts))
    path = folder / f"program.{language}"
    path.write_text(
        "\n".join([*sources, f"#include <stdio.h>\nint main(void) {{{main}}}" if language == "c" else main])
    )
    command = [PROGRAMS[language], path]
    if language == "c":
        subprocess.run([*command, "-std=c99", "-O1", "-Wall", "-Werror", "-o", folder / "program", "-lm"], check=True)
        command = [folder / "program"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return list(map(float, done.stdout.split()))


@pytest.mark.parametrize("language", ["python", *PROGRAMS])
def test_code_is_right_or_nan(language, tmp_path):
    sources, calls, truths = [], [], []
    for index, (form, right, wrong) in enumerate(FORMS.values()):
        sources.append(ef.code(form, language, name=f"f{index}"))
        calls += [(f"f{index}", point) for point in right + wrong]
        truths += [ef.lambdify(form)(*point) for point in right] + [math.nan] * len(wrong)
    for call, value, truth in zip(calls, run(language, sources, calls, tmp_path), truths, strict=True):
        assert value == pytest.approx(truth, rel=1e-10, abs=0, nan_ok=True), call


@pytest.mark.parametrize("language", ["python", "c", "r"])
def test_gamma(language, tmp_path):
    source = ef.code(rf(x, sympy.S.Half), language)
    values = run(language, [source], [("formula", (value,)) for value in (0.25, 150, -1, 500)], tmp_path)
    truths = [float(ef.evaluate("gamma(x + 1/2)/gamma(x)", x=value)) for value in (0.25, 150)]
    assert values == pytest.approx([*truths, math.nan, math.nan], rel=1e-10, nan_ok=True)


@pytest.mark.parametrize("digits", [3, 8, 12])
def test_the_digits_hold_up_to_where_it_gives_up(digits, tmp_path):
    times = [0.002 * 1.2**i for i in range(35)]
    calls = [("formula", (20, 8, 1.5, time)) for time in times]
    source = ef.code(transition(), "python", arguments=["m", "n", "theta", "t"], digits=digits)
    values = run("python", [source], calls, tmp_path)
    assert math.isnan(values[0])
    assert not math.isnan(values[-1])
    for time, value in zip(times, values, strict=True):
        assert math.isnan(value) or abs(value / ef.FlemingViot(1.5).transition(20, 8, time, 20) - 1) < 10**-digits


@pytest.mark.parametrize(
    ("form", "language", "options", "message"),
    [
        (ef.InverseGaussian("theta").tie_probability(), "c", {}, "expint"),
        ("gamma(x)", "julia", {}, "Julia lacks the function gamma"),
        (sympy.erf(x), "r", {}, "R lacks the function erf"),
        (LINEAGES, "c", {}, "infinite sum"),
        ("x", "fortran", {}, "must be one of"),
        ("x", "c", {"name": "f(){}"}, "cannot name"),
        ("x", "python", {"name": "def"}, "cannot name"),
        ("x*y", "c", {"arguments": ["x"]}, "each of"),
        ("x", "c", {"arguments": 3}, "a list of names"),
        ("x*y", "c", {"arguments": {"x", "y"}}, "a list of names"),
        ("x", "c", {"digits": 20}, "1 to 15"),
    ],
)
def test_refusals(form, language, options, message):
    with pytest.raises(ef.ExactFilterError, match=message):
        ef.code(form, language, **options)
