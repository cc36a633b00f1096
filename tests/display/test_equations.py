"""Short output says what the long one does, and fits a page."""

import re
import shutil
import subprocess

import pytest
import sympy
from tolerances import assert_close

import exactfilter as ef
from exactfilter.arithmetic.parsing import parse

TWO = ef.uniform(["a", "b"])
DATA = {0: {"a": 2, "b": 1}, "s": {"a": 1, "b": 1}, "s + t": {"a": 1}}
VALUES = {"theta": "3/2", "s": "1/3", "t": "1/5", "beta": 2, "Z": 3, "lambda_1": "1/7"}
LAWS = {
    "filter": lambda: ef.FlemingViot("theta", TWO).filter(DATA)[-1],
    "smoother": lambda: ef.FlemingViot("theta").smooth({0: ["a", "b"], "s + t": ["a", "c"]}, "s"),
    "equal gaps": lambda: ef.FlemingViot("theta", TWO).filter({0: ["a", "b"], 1: ["a"], 2: ["b"]})[-1],
    "numbers": lambda: ef.FlemingViot(1, TWO).filter({0: ["a", "b"], 1: ["a"]})[-1],
    "names in use": lambda: ef.FlemingViot("Z").start().update(["a", "b"]).predict("lambda_1").update(["a"]),
    "refresh": lambda: ef.Refresh(ef.InverseGaussian("theta"), "beta").filter({0: ["a"], "t": ["b"]})[-1],
    "gamma": lambda: ef.DawsonWatanabe("theta", "beta", TWO).filter({0: ["a", "b"], "t": ["a"]})[-1],
    "prior": lambda: ef.FlemingViot("theta").start(),
}


@pytest.mark.parametrize("name", LAWS)
def test_the_short_form_has_the_weights(name):
    law = LAWS[name]()
    for short, (_, weight) in zip(law.formula().expanded(), law.items(), strict=True):
        assert_close(ef.evaluate(short, 25, **VALUES), ef.evaluate(weight, 25, **VALUES), 24)


@pytest.mark.parametrize("width", [30, 300])
@pytest.mark.parametrize("name", ["smoother", "equal gaps", "numbers", "names in use", "gamma"])
def test_the_text_reads_back(name, width):
    law = LAWS[name]()
    short = law.formula(top=3)
    _, *entries = re.split(r"\n(?=\S)", short.text(width))
    sides = dict(" ".join(entry.split()).split(" = ") for entry in entries)
    meanings = {x: parse(value, x) for x, value in sides.items()} | {x.name: value for x, value in short.implied}

    def value(form):
        return ef.evaluate(
            form, 40, **VALUES | {x.name: value(meanings[x.name]) for x in form.free_symbols if x.name in meanings}
        )

    for written, row in zip(sides, law.table(top=3).rows, strict=False):
        assert_close(value(meanings[written]), ef.evaluate(row[-1], 25, **VALUES), 24)


def test_the_rates_have_names_and_the_whole_is_shorter():
    law = LAWS["filter"]()
    short = law.formula()
    assert not re.search(r"exp\([^)]*theta", short.text())
    assert short.text().endswith("lambda_n = n*(n + theta - 1)/2")
    assert len(short.latex()) < 0.7 * len(law.table().latex())


def test_a_law_with_digits_has_no_formula():
    with pytest.raises(ef.ExactFilterError, match="no formula"):
        ef.FlemingViot(1).start(digits=5).formula()


def test_a_short_result_stays_on_its_line():
    assert ef.latex(sympy.Symbol("theta") + 1, width=60) == r"\theta + 1"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_it_compiles_and_no_line_runs_over(tmp_path):
    model = ef.FlemingViot("theta")
    forms = [model.transition(9, 2, "t"), model.transition("m1,m2", "n1,n2", "t"), model.log_likelihood(DATA)]
    odd = model.start().update(["$a_%", "\\b{"]).predict("t")
    parts = [law.formula().latex() for law in (LAWS["filter"](), LAWS["gamma"](), odd)]
    parts += [rf"\[{ef.latex(form, width=62)}\]" for form in forms]
    page = "\n\n".join([r"\documentclass{article}\usepackage{amsmath}\begin{document}", *parts, r"\end{document}"])
    (tmp_path / "page.tex").write_text(page)
    command = ["pdflatex", "-interaction=nonstopmode", "page.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Overfull" not in done.stdout
