"""Global precision, pickling, awkward names, long numbers and interrupted writing."""

import concurrent.futures
import copy
import csv
import io
import json
import multiprocessing
import os
import pickle
import subprocess
import sys

import flint
import gmpy2
import mpmath
import pytest
import sympy
from tolerances import assert_close

import exactfilter as ef
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.display.writing import replacing

DATA = {0: ["a", "a", "b"], "1/2": ["a", "c"]}
MODEL = ef.FlemingViot(1)
LABELS = ["=1+1", "a_b%", "$x$", "[red]", "beta", "lambda", "S", "N", "E", "I"]


@pytest.fixture
def low_precision(monkeypatch):
    monkeypatch.setattr(mpmath.mp, "prec", 20)
    monkeypatch.setattr(flint.ctx, "prec", 10)


def test_threads_ignore_and_keep_the_callers_precision(low_precision):
    def mean(digits):
        return ef.text(MODEL.filter(DATA, digits)[-1].mean("b"))

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        means = list(pool.map(mean, [15, 500] * 10))
    assert (mpmath.mp.prec, flint.ctx.prec) == (20, 10)
    exact = MODEL.filter(DATA)[-1].mean("b").expression
    for text, digits in zip(means, [15, 500] * 10, strict=True):
        assert_close(text, exact, digits)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_precision_and_lock_are_given_back_after_an_error(low_precision, error):
    def failing(arithmetic):
        raise error

    with pytest.raises(error):
        Calculator([], 500).value(failing)
    assert (mpmath.mp.prec, flint.ctx.prec) == (20, 10)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert ef.text(pool.submit(MODEL.correlation, 0, 3).result()) == "0.500"


MODELS = [
    ef.FlemingViot(3, {"a": "1/2", "b": "1/4"}, "1/5"),
    ef.Model(ef.Dirichlet(2), ef.DeathProcess("n*(n+1)/2")),
    ef.DawsonWatanabe(2, 1),
    ef.Refresh(ef.Stable("1/2"), 2),
    ef.Refresh(ef.InverseGaussian(1)),
    ef.Refresh(ef.GeneralizedGamma(1, "1/3")),
    ef.Refresh(ef.PitmanYor(1, "1/3")),
    ef.Refresh(ef.NRMI(laplace_exponent="sqrt(u) + log(1+u)")),
    ef.Refresh(ef.NRMI(levy_density="3*exp(-s)/s")),
]


@pytest.fixture(scope="module")
def copiers():
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), lambda x: pool.submit(copy.copy, x).result()]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_models_and_runs_survive_copying(copiers, model):
    run = model.filter({0: ["a"], 1: ["a"]}, 8)
    expected = list(run[-1].items()), run.log_likelihood
    for copied in copiers:
        twin, twin_run = copied((model, run))
        assert (twin, hash(twin)) == (model, hash(model))
        assert (list(twin_run[-1].items()), twin_run.log_likelihood) == expected


RESULTS = {
    "symbolic law": (lambda: ef.FlemingViot("theta").filter(DATA)[-1], repr),
    "smoothed law": (lambda: MODEL.smooth(DATA, "1/4"), repr),
    "pruned law": (lambda: MODEL.filter(DATA, 20)[-1].prune(2), lambda law: (repr(law), law.dropped)),
    "transitions": (lambda: MODEL.transition_table(3, 1, 20), dict),
    "exact transitions": (lambda: MODEL.transition_table(3, 1), dict),
    "distinct values": (lambda: ef.Dirichlet(1).distinct_values(4, digits=20), lambda law: law[2]),
    "long float": (lambda: MODEL.correlation(1, 10_000), str),
    "long rational": (lambda: ef.FlemingViot("1e5000").correlation(0), str),
    "data": (lambda: ef.Data(DATA), dict),
    "summary": (lambda: MODEL.filter(DATA, 10).summary(), repr),
    "fit": (lambda: ef.FlemingViot("theta").fit({0: ["a", "a", "b"]}), repr),
    "report": (lambda: ef.verify(MODEL, size=2), lambda report: report.text()),
    "comparison": (lambda: ef.compare(io.StringIO("from,to,p\n1,1,0.6"), MODEL, time=1), lambda c: c.summary()),
    "measure": (lambda: MODEL.filter(DATA, 10)[-1].sample_measure(seed=1), repr),
}


@pytest.mark.parametrize(("make", "content"), RESULTS.values(), ids=RESULTS)
def test_results_survive_copying(copiers, make, content):
    result = make()
    expected = content(result)
    assert [content(copied(result)) for copied in copiers] == [expected] * len(copiers)


@pytest.mark.parametrize("name", ["beta", "gamma", "lambda", "S", "N", "E", "I"])
def test_names_that_sympy_or_python_reserve_are_plain_symbols(name):
    form = ef.FlemingViot(name).correlation(1)
    assert form.free_symbols == {sympy.Symbol(name)}
    assert_close(ef.evaluate(form, 30, **{name: 1}), MODEL.correlation(1))
    assert ef.FlemingViot(name).subs(**{name: 1}) == MODEL


def test_labels_stay_text_in_every_format():
    table = MODEL.filter({0: LABELS}, 5).summary()
    assert [line.split()[1] for line in table.text().splitlines()[3:]] == LABELS
    assert [record["type"] for record in json.loads(table.json())] == LABELS
    assert [row["type"] for row in csv.DictReader(io.StringIO(table.csv()))] == ["'=1+1", *LABELS[1:]]
    assert all(escaped in table.latex() for escaped in (r"a\_b\%", r"\$x\$", "{[}red{]}"))


def test_labels_steer_neither_terminal_nor_browser():
    table = ef.Table(["type"], [["\x1b[31m<b>"]])
    assert "\x1b" not in table.text()
    assert "<b>" not in table.html()


def test_labels_that_csv_guards_are_read_back_as_they_were():
    labels = ["=1+1", "+", "-", "@a", "'=b", "'c", "d,e", 'f"']
    written = ef.Table(["time", "type"], [[0, label] for label in labels]).csv()
    assert list(ef.read_data(io.StringIO(written)).labels) == labels


def written_forms(value):
    table = ef.Table(["value"], [[value]])
    return [table.text(), table.csv(), table.json(), table.latex(), table.html(), ef.text(value), ef.latex(value)]


def test_ten_thousand_digits_print_in_every_format():
    value = ef.FlemingViot(2).correlation(0, 10_000)
    assert all("0." + "3" * 10_000 in form for form in [*written_forms(value), str(value), repr(value)])


@pytest.mark.parametrize("lag", [0, 1, "s"])
def test_long_integers_print_in_every_format(lag):
    model = ef.FlemingViot("1e5000")
    value, denominator = model.correlation(lag), str(gmpy2.mpz(10) ** 5000 + 1)
    assert all(denominator in form for form in [*written_forms(value), str(value), repr(value), sympy.latex(value)])
    assert_close(ef.evaluate(value, 30, s=0), model.correlation(0 if lag == "s" else lag, 40))


def test_long_integers_print_in_models_data_and_cells():
    long = 10**5000
    forms = [repr(ef.FlemingViot(long)), repr(ef.Data({long: ["a"]})), *written_forms(long)]
    assert all("1" + "0" * 5000 in form for form in forms)


@pytest.mark.parametrize("digits", [None, 15, 100])
def test_tied_weights_keep_their_order(digits):
    law = MODEL.filter({0: ["a", "b", "c"]}, digits)[0].predict(1)
    singles = [counts for counts, _ in law.top(8) if len(counts) == 1]
    assert singles == [{"c": 1}, {"b": 1}, {"a": 1}]


@pytest.mark.parametrize(("theta", "time"), [("1e-30", "1"), ("1", "1e-40"), ("1", "1e6"), ("1e-30", "1e-40")])
def test_extreme_parameters(theta, time):
    with mpmath.workdps(200):
        slow, t = mpmath.mpf(theta) / 2, mpmath.mpf(time)
        fast = 1 + 2 * slow
        want = str(fast * (mpmath.exp(-slow * t) - mpmath.exp(-fast * t)) / (fast - slow))
    assert_close(ef.FlemingViot(theta).transition([2], [1], time, 30), want)


def test_closed_forms_have_no_false_pole_at_theta_one():
    forms, values = ef.FlemingViot("theta").transition_table(4, 1), MODEL.transition_table(4, 1, 40)
    for totals, form in forms.items():
        assert_close(form.subs("theta", 1), values[totals])


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, error):
    path = tmp_path / "result.csv"
    path.write_text("old")

    def write_half():
        with replacing(path) as draft:
            draft.write_text("ha")
            raise error

    with pytest.raises((KeyboardInterrupt, ef.ExactFilterError)):
        write_half()
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("words", ["transition --theta 1 --from 60 --time 1", "--help"])
def test_a_closed_pipe_is_quiet(words):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "exactfilter", *words.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""
