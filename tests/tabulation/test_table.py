"""Reference values over a grid, however they are run."""

import concurrent.futures
import json
import multiprocessing

import pytest
import sympy

import exactfilter as ef
from exactfilter.cli import main
from exactfilter.resources import reporter

GRID = {"theta": ["1/2", "1", "-1"], "time": ["0", "1/10"]}
COMMAND = ["table", "transition", "--from=5", "--to=2", "--grid=theta=1/2,1,-1", "--grid=time=0,1/10", "--digits=30"]


def transition(digits=30):
    """A local function, which a worker gets by value."""
    return lambda theta, time: ef.FlemingViot(theta).transition([5], [2], time, digits)


@pytest.fixture(scope="module")
def threads():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        yield pool


@pytest.fixture(scope="module")
def expected(threads):
    return ef.table(transition(), GRID, executor=threads)


@pytest.fixture
def interrupt_once():
    """Ctrl-C after the fourth row of the next table."""

    def report(items, description):
        reporter.set(None)
        yield from items[:4]
        raise KeyboardInterrupt

    token = reporter.set(report)
    yield
    reporter.reset(token)


def test_rows_hold_values_or_the_cause_of_failure(expected):
    assert expected.columns == ["theta", "time", "value", "error"]
    assert expected.rows[3] == ["1", "1/10", transition()(1, "1/10"), None]
    assert expected.rows[5] == [-1, "1/10", None, "theta must not be negative, and is -1"]


def test_local_processes_give_the_same_rows(expected):
    assert ef.table(transition(), GRID) == expected
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert ef.table(transition(), GRID, executor=pool) == expected


def test_a_dask_cluster_gives_the_same_rows(expected, capsys):
    distributed = pytest.importorskip("distributed")
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False}}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", **quiet) as cluster:
        assert ef.table(transition(), GRID, scheduler=cluster.scheduler_address) == expected
        assert main([*COMMAND, "--format=csv", "--scheduler", cluster.scheduler_address]) == 1
    assert capsys.readouterr().out == expected.csv()


def test_any_exception_stays_in_its_row(threads):
    table = ef.table(lambda n: {"inverse": 1 // n}, {"n": [0, 1]}, executor=threads)
    assert table.rows[0][2].startswith("ZeroDivisionError")
    assert table.rows[1] == [1, 1, None]


def test_values_that_print_alike_keep_their_own_rows(threads):
    runs = [ef.FlemingViot(theta).filter({0: ["a", "a"]}) for theta in (1, 2)]
    table = ef.table(lambda run: run.likelihood, {"run": runs}, executor=threads)
    assert [row[1] for row in table.rows] == [sympy.Rational(1, 2), sympy.Rational(1, 3)]


def test_an_interrupted_run_keeps_its_rows_and_resumes(threads, expected, interrupt_once, tmp_path):
    path = tmp_path / "rows"
    with pytest.raises(KeyboardInterrupt) as interrupted:
        ef.table(transition(), GRID, executor=threads, checkpoint=path)
    assert interrupted.value.table.rows == expected.rows[:4]
    with pytest.raises(ef.ExactFilterError, match="resume"):
        ef.table(transition(), GRID, executor=threads, checkpoint=path)
    with pytest.raises(ef.ExactFilterError, match="other settings"):
        ef.table(transition(digits=10), GRID, executor=threads, checkpoint=path, resume=True)
    assert ef.table(transition(), GRID, executor=threads, checkpoint=path, resume=True) == expected
    assert len(path.read_text().splitlines()) == 1 + len(expected.rows)


def test_the_command_resumes_the_same_job_only(expected, interrupt_once, tmp_path, capsys):
    path = tmp_path / "table.csv"
    command = [*COMMAND, "--workers=1", f"--output={path}"]
    assert main(command) == 130
    assert "4 rows are kept" in capsys.readouterr().err
    assert main([*command, "--resume", "--speed=2"]) == 2
    assert "other settings" in capsys.readouterr().err
    assert main([*command, "--resume"]) == 1
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], expected.csv())


def test_an_interrupted_run_leaves_no_work_with_the_callers_executor(interrupt_once):
    futures = []

    class Stalling(concurrent.futures.Executor):
        def submit(self, function, *arguments):
            futures.append(concurrent.futures.Future())
            if len(futures) <= 4:
                futures[-1].set_result(function(*arguments))
            return futures[-1]

    with pytest.raises(KeyboardInterrupt):
        ef.table(transition(), GRID, executor=Stalling())
    assert [future.cancelled() for future in futures] == [False] * 4 + [True] * 2


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_our_own_workers_stop_quietly(interrupt_once):
    with pytest.raises(KeyboardInterrupt) as interrupted:
        ef.table(transition(), {"theta": range(1, 200), "time": [1]}, workers=1)
    assert len(interrupted.value.table.rows) == 4


def test_another_file_is_not_taken_for_a_checkpoint(threads, tmp_path):
    path = tmp_path / "samples.csv"
    path.write_text("time,type\n0,a\n")
    with pytest.raises(ef.ExactFilterError, match="not a table's checkpoint"):
        ef.table(transition(), GRID, executor=threads, checkpoint=path, resume=True)
    assert path.read_text() == "time,type\n0,a\n"


RESULTS = {
    "cancelling": lambda: ef.FlemingViot(1).transition([30], [0], "1e-6"),
    "symbolic": lambda: ef.FlemingViot(sympy.Symbol("theta", positive=True)).transition([3], [1], "t"),
    "logarithm": lambda: ef.FlemingViot(1).log_likelihood({0: ["a", "b"], 1: ["a"]}),
    "quotient": lambda: ef.FlemingViot(1).filter({0: ["a", "b"], 1: ["a"]})[-1].mean("b"),
    "long": lambda: ef.FlemingViot("1e5000").correlation("s"),
    "many digits": lambda: ef.FlemingViot(1).correlation(1, 10_000),
    "special function": lambda: ef.InverseGaussian(1).tie_probability(),
    "interval": lambda: ef.FlemingViot(1).filter({0: ["a", "b"]}, 10)[0].interval("a"),
    "integral": lambda: ef.NRMI(laplace_exponent="sqrt(u) + log(1+u)").eppf([2, 1]),
}


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_results_come_back_unchanged(threads, tmp_path, make):
    result = sympy.sympify(make())
    for _ in ("computed", "resumed"):
        table = ef.table(lambda n: result, {"n": [1]}, executor=threads, checkpoint=tmp_path / "rows", resume=True)
        assert (table.rows[0][1], type(table.rows[0][1])) == (result, type(result))
        assert json.loads(table.json())[0]["value"] == ef.text(result)


@pytest.mark.parametrize("grid", [{}, {"n": []}, [1, 2], {"n": range(2000), "m": range(2000)}])
def test_a_bad_grid_is_refused(grid):
    with pytest.raises(ef.ExactFilterError, match="grid"):
        ef.table(abs, grid)


def test_a_list_of_results_is_one_cell(threads):
    [(_, cell, _)] = ef.table(lambda t: ef.Dirichlet(t).distinct_values(3), {"t": [1]}, executor=threads).rows
    assert tuple(cell) == (0, sympy.Rational(1, 3), sympy.S.Half, sympy.Rational(1, 6))
