"""A checkpoint resumes whole, or not at all. The files in version_1 were written by release 0.1.0."""

import concurrent.futures
import functools
import json
import os
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import sympy

import exactfilter as ef
from exactfilter.cli import main
from exactfilter.tabulation.checkpoint import agree, decoded, encoded

VERSION_1 = Path(__file__).parent / "version_1"


class Counting(concurrent.futures.ThreadPoolExecutor):
    calls = 0

    def submit(self, call):
        self.calls += 1
        return super().submit(call)


@pytest.fixture
def threads():
    with Counting(1) as pool:
        yield pool


@pytest.fixture
def resume(threads, tmp_path):
    def run(function, values=range(9), **settings):
        threads.calls = 0
        return ef.table(
            function, {"n": values}, executor=threads, checkpoint=tmp_path / "rows", resume=True, **settings
        )

    return run


def stored_values(path):
    rows = map(json.loads, path.read_text().splitlines()[1:])
    return [list(map(decoded, outcome["values"].values())) for _, outcome in rows]


def test_a_checkpoint_of_the_first_release_resumes_in_python(resume, threads, tmp_path):
    def results(n):
        model = ef.FlemingViot(n)
        return {
            "digits": model.transition([5], [2], "1/10", 20),
            "exact": model.transition([3], [1], "1/10"),
            "form": model.transition([2], [1], "t"),
            "log": model.log_likelihood({0: ["a", "b"], 1: ["a"]}),
            "special": ef.InverseGaussian(n).tie_probability(),
        }

    shutil.copy(VERSION_1 / "python.jsonl", tmp_path / "rows")
    table = resume(results, range(1, 7), description="five results")
    assert [row[1:-1] for row in table.rows[:5]] == stored_values(VERSION_1 / "python.jsonl")
    assert threads.calls == 3 + 1


@pytest.mark.parametrize(
    "command",
    [
        "transition --from 5 --to 2 --grid theta=1/2,1,2 --grid time=0,1/10 --digits 30",
        "mean horse-asip.csv --base uniform --speed 1/5000 --type derived --grid theta=1..5",
        "likelihood dated.csv --base é=1/2 --theta 1 --grid speed=1..5 --exact",
        "eppf --model refresh --prior pitman-yor --theta theta --counts 2,1 --grid sigma=1/6,1/5,1/4,1/3,1/2",
    ],
    ids=lambda command: command.split()[0],
)
def test_a_checkpoint_of_the_first_release_resumes_on_the_command_line(
    command, threads, horse_file, tmp_path, monkeypatch
):
    stored = VERSION_1 / f"{command.split()[0]}.jsonl"
    table = ef.table
    monkeypatch.setattr(ef, "table", lambda *given, **settings: table(*given, **settings, executor=threads))
    monkeypatch.chdir(tmp_path)
    shutil.copy(horse_file, ".")
    shutil.copy(stored, "out.json.partial")
    Path("dated.csv").write_text("time,type,count\n2020-01-01,é,2\n2020-01-01,it's,1\n2020-01-03T06:00,é,1\n", "utf-8")
    assert main(["table", *command.split(), "--output=out.json", "--resume"]) == 0
    written = Path("out.json").read_text("utf-8")
    assert all(json.dumps(ef.text(value)) in written for (value,) in stored_values(stored))
    assert threads.calls == 3


STORED = r"""{"format": 1, "job": "halves"}
["{\"n\": [\"int\", \"1\"]}", {"values": {"value": ["Rational", "0x1", "0x2"]}}]
["{\"n\": [\"int\", \"2\"]}", {"values": {"value": ["Float", "0x0", "0x3", "-0x2", "0x2", "0x35"]}}]
["{\"n\": [\"int\", \"3\"]}", {"values": {"value": ["Rational", "0x3", "0x2"]}}]
["{\"n\": [\"int\", \"4\"]}", {"values": {"value": ["Rational", "0x2", "0x1"]}}]
["{\"n\": [\"int\", \"5\"]}", {"val"""


def test_a_stored_checkpoint_opens_although_its_last_line_is_cut(threads, tmp_path):
    path = tmp_path / "rows"
    path.write_text(STORED)
    settings = {"executor": threads, "checkpoint": path, "resume": True, "description": "halves"}
    table = ef.table(lambda n: sympy.Rational(n, 2), {"n": range(1, 6)}, **settings)
    assert [ef.text(row[1]) for row in table.rows] == ["1/2", "0.750000000000000", "3/2", "2", "5/2"]


def defined(source, **names):
    exec(source, names)
    return names["f"]


def reading(path, k):
    path.write_text(str(k))
    return lambda n: int(path.read_text()) * (n == 2)


def in_a_module(k):
    module = types.ModuleType("settings")
    module.k = k
    return defined("f = lambda n: settings.k * (n == 2)", settings=module)


def in_a_class(k):
    class Job:
        def __call__(self, n):
            return k * (n == 2)

    return Job()


# Each makes a function of which only row 2 depends on k. That row is not the first, the middle or the last.
CHANGES = {
    "code": lambda k, path: defined(f"f = lambda n: {k} * (n == 2)"),
    "helper": lambda k, path: defined(f"g = lambda: {k}\nf = lambda n: sum(g() for _ in [0]) * (n == 2)"),
    "global": lambda k, path: defined("f = lambda n: int(k[5000]) * (n == 2)", k=np.eye(1, 9999, 5000)[0] * k),
    "closure": lambda k, path: lambda n: k * (n == 2),
    "default": lambda k, path: lambda n, k=k: k * (n == 2),
    "partial": lambda k, path: functools.partial(lambda data, n: data[0]["a"] * (n == 2), ef.Data({0: {"a": k}})),
    "class": lambda k, path: in_a_class(k),
    "module": lambda k, path: in_a_module(k),
    "file": lambda k, path: reading(path, k),
}


@pytest.mark.parametrize("make", CHANGES.values(), ids=CHANGES)
def test_a_change_to_one_row_is_noticed_and_no_change_costs_three_rows(make, resume, threads, tmp_path):
    first = resume(make(1, tmp_path / "k"))
    with pytest.raises(ef.ExactFilterError, match="other settings"):
        resume(make(2, tmp_path / "k"))
    assert resume(make(1, tmp_path / "k")) == first
    assert threads.calls == 3


def test_a_changed_variable_of_the_environment_is_noticed(resume, monkeypatch):
    monkeypatch.setenv("K", "1")
    resume(function := lambda n: int(os.environ["K"]) * (n == 2))
    monkeypatch.setenv("K", "2")
    with pytest.raises(ef.ExactFilterError, match="other settings"):
        resume(function)


def test_a_changed_grid_value_that_prints_alike_is_noticed(resume):
    def runs(thetas):
        return [ef.FlemingViot(theta).filter({0: ["a", "a"]}) for theta in thetas]

    resume(lambda n: n.likelihood, runs([1, 2, 3, 4, 5]))
    with pytest.raises(ef.ExactFilterError, match="other settings"):
        resume(lambda n: n.likelihood, runs([1, 9, 3, 4, 5]))


def test_a_harmless_change_is_checked_in_full_once(resume, threads):
    first = resume(lambda n: n + n)
    for calls in (9, 3):
        assert (resume(lambda n: 2 * n), threads.calls) == (first, calls)


def test_rows_outside_a_smaller_grid_stay_suspect(resume, tmp_path):
    resume(reading(tmp_path / "k", 1))
    resume(reading(tmp_path / "k", 2), [0, 1])
    with pytest.raises(ef.ExactFilterError, match="other settings"):
        resume(reading(tmp_path / "k", 2))


def test_fingerprints_are_the_same_in_another_process():
    script = (
        "import exactfilter as ef; from exactfilter.tabulation.fingerprints import Fingerprints;"
        "model, labels, data = ef.FlemingViot('theta'), set('abcdef'), ef.Data({0: ['a']});"
        "print(Fingerprints()(lambda n: (model, labels, data, n in {'x', 'y', 'z'})))"
    )
    environments = (os.environ | {"PYTHONHASHSEED": seed} for seed in "12")
    first, second = (subprocess.check_output([sys.executable, "-c", script], env=env) for env in environments)
    assert first == second


T, F = sympy.Symbol("t"), sympy.Float


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        (F("0.1234567890", 10), F("0.1234567891", 10), True),
        (F("1.234567890e-900", 10), F("1.234567899e-900", 10), False),
        (F("0.5", 10), F("0.5", 30), False),
        (F("0.5", 10), sympy.S.Half, False),
        (F(1, 10), 1, True),
        ((F("0.12345", 5), 0), (F("0.12346", 5), 0), True),
        (T / (T + 1), 1 - 1 / (T + 1), True),
        (T / (T + 1), T / (T + 2), False),
        (sympy.exp(-1) * (1 + sympy.exp(-1)), sympy.exp(-1) + sympy.exp(-2), True),
        (10**80, 10**80 + 1, False),
        ("a", "b", False),
    ],
)
def test_results_agree_up_to_rounding_and_spelling(old, new, same):
    assert agree({"values": {"x": encoded(old)}}, {"values": {"x": encoded(new)}}) is same
