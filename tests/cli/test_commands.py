"""The command line, run in this process."""

import csv
import io
import json
import re
import sys
from pathlib import Path

import pytest

import exactfilter as ef
from exactfilter.cli import _FUNCTIONS, progress
from exactfilter.resources import track

HORSE = "examples/horse-asip.csv --theta 1 --base uniform --speed 1/5000"
DATA = {0: ["a", "a", "b"], "1/2": ["a", "c"]}
COMMANDS = {
    "filter": "samples.csv --theta 1",
    "smooth": "samples.csv --theta 1 --at=-1,1/4,2",
    "likelihood": "samples.csv --theta 1",
    "transition": "--theta 1 --from 3 --time 1/10",
    "correlation": "--theta 1 --lag 1",
    "fit": "samples.csv --theta theta",
    "simulate": "--theta 1 --times 0..2 --size 3 --seed 1",
    "verify": "--theta 1 --size 2",
    "compare": "weights.csv --data samples.csv --theta 1",
    "table": "correlation --theta 1 --grid lag=0,1 --workers 1",
}


@pytest.mark.parametrize("command", [name for name in COMMANDS if name != "table"])
def test_every_command_writes_every_format(run, command):
    outcomes = {
        form: run(f"{command} {COMMANDS[command]} --format {form}") for form in ("table", "csv", "json", "latex")
    }
    assert [outcome.status for outcome in outcomes.values()] == [0] * 4
    assert len({outcome.out for outcome in outcomes.values()}) >= 3
    assert json.loads(outcomes["json"].out)
    header, *rows = csv.reader(io.StringIO(outcomes["csv"].out))
    assert {len(row) for row in rows} == {len(header)}
    latex = outcomes["latex"].out
    assert latex.count(r"\begin{") == latex.count(r"\end{")
    assert r"\begin{tabular}" in latex or latex.startswith(outcomes["table"].out[:10])


@pytest.mark.parametrize("command", _FUNCTIONS)
def test_the_example_in_each_help_runs(run, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "200")
    example = re.search(f"Example: exactfilter ({command} .*)", run(f"{command} --help").out)[1]
    outcome = run(example)
    assert outcome.status == 0
    assert all(line.startswith(("Read", "Columns", "Model")) for line in outcome.err.splitlines())
    assert outcome.out.strip()


def test_one_value_is_printed_alone(run):
    assert run(f"likelihood {HORSE} --digits 18")[:2] == (0, "-88.1310597699073597\n")
    assert run("transition --theta 1 --from 1 --to 0 --time 2 --exact").out == "1 - exp(-1)\n"
    assert run("correlation --theta theta --lag s").out == "exp(-s*theta/2)/(theta + 1)\n"


@pytest.mark.parametrize(("option", "digits"), [("--exact", None), ("--digits 40", 40), ("", 15)])
def test_the_report_holds_what_python_gives(run, option, digits):
    report = json.loads(run(f"filter samples.csv --theta 1 --format json {option}").out)
    expected = ef.FlemingViot(1).filter(DATA, digits)
    assert report["summary"] == expected.summary().records()
    assert report["components"] == expected[-1].table(5).records()
    assert report["log_likelihood"] == ef.text(expected.log_likelihood)


def test_verbose_names_the_route_on_standard_error(run):
    quiet, verbose = (run(f"likelihood samples.csv --theta 1 {option}") for option in ("", "--verbose"))
    assert quiet.out == verbose.out
    assert "route" not in quiet.err.lower()
    assert "route" in verbose.err.lower()


def test_the_suffix_of_the_output_chooses_its_format(run):
    assert run("filter samples.csv --theta 1 --components --digits 12 --output mine.csv")[:2] == (0, "")
    assert Path("mine.csv").read_text() == Path("weights.csv").read_text()


def test_a_base_may_be_uniform_listed_or_a_file(run):
    Path("base.csv").write_text("type,mass\na,1/3\nb,1/3\nc,1/3\n")
    outcomes = {
        run(f"likelihood samples.csv --theta 1 --base {b}")[:2] for b in ("uniform", "a=1/3,b=1/3,c=1/3", "base.csv")
    }
    assert outcomes == {(0, ef.text(ef.FlemingViot(1, ef.uniform(list("abc"))).log_likelihood(DATA, 15)) + "\n")}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("filtre", "filtre"),
        ("filter missing.csv --theta 1", "missing.csv"),
        ("filter samples.csv", "--theta"),
        ("filter samples.csv --theta -1", "negative"),
        ("filter samples.csv --theta 1,5", "cannot read theta"),
        ("filter samples.csv --theta 1 --speed ''", "speed"),
        ("filter samples.csv --theta 1 --sigma 1/2", "--sigma"),
        ("filter samples.csv --theta 1 --base a=1", "'b'"),
        ("filter samples.csv --theta 1 --digits 0", "digits"),
        ("filter samples.csv --theta 1 --digits many", "digits"),
        ("filter samples.csv --theta 1 --digits 2.7", "whole number"),
        ("filter samples.csv --theta 1 --top 1.5", "--top"),
        ("table correlation --theta 1 --grid lag=1 --workers 1.5", "--workers"),
        ("verify --size 2.5", "--size"),
        ("verify --cells 2.5", "--cells"),
        ("simulate --theta 1 --times 0 --size 2 --seed 0.5", "--seed"),
        ("compare weights.csv --data samples.csv --theta 1 --require-digits 9.6", "--require-digits"),
        ("transition --theta 1 --from 3 --to 1 --time 2021-05", "is a date"),
        ("smooth samples.csv --theta 1 --at 2021-05-01", "like those of the data"),
        ("smooth samples.csv --theta 1 --at 0:5:1", "with a step as 0..1:0.1"),
        ("simulate --theta 1 --times 0:5 --size 2", "write one as 0..9"),
        ("check-formula 1 --case m=0:5", "write one as 0..9"),
        ("species samples.csv --theta 1 --further 3 --at 0:5:1", "one time"),
        ("species samples.csv --theta 1 --further 3 --at 1,2", "one time"),
        ("fit samples.csv --theta theta --bounds theta=1", "theta=1,10"),
        ("compare weights.csv --data samples.csv --theta 1 --draws 0", "draws must be positive"),
        ("filter samples.csv --theta 1 --digits 5 --exact", "one of"),
        ("filter samples.csv --theta 1 --level 95", "between 0 and 1"),
        ("filter samples.csv --theta 1 --format xml", "xml"),
        ("filter samples.csv --theta 1 --output samples.csv", "is an input"),
        ("filter samples.csv --theta 1 --output nowhere/out.csv", "folder"),
        ("filter samples.csv --theta 1 --plot out.doc", ".png"),
        ("filter samples.csv --theta 1 --max-seconds 0", "positive"),
        ("transition --theta 1 --from 3 --to 1 --time -1/2", "negative"),
        ("transition --theta 1 --from -3 --to 1 --time 1", "whole number"),
        ("transition --theta 1 --from 3,2 --time 1", "--to"),
        ("transition --theta 1 --from 1000000 --time 1", "--max-seconds"),
        ("correlation --model dawson-watanabe --theta 1 --beta 1", "--model"),
        ("filter samples.csv --theta 1 --plot out.svg --output out.svg", "same file"),
        ("simulate --theta 1 --times 0,sqrt(2) --size 1", "fractions"),
        ("fit samples.csv --theta 1 --speed 1", "names"),
        ("fit samples.csv --theta theta --profile sigma", "--profile"),
        ("fit samples.csv --theta theta --start theta", "name=value"),
        ("simulate --theta 1 --times 0,1", "--size"),
        ("simulate --theta 1 --times 1,0 --size 2", "time"),
        ("simulate --theta 1 --times 0 --size 2 --seed=-1", "seed"),
        ("verify --size=-1", "size"),
        ("distribution --theta 1 --at 1", "--start-from"),
        ("compare weights.csv --theta 1 --at 1", "--data"),
        ("table transition --grid theta=1,2", "--from"),
        ("table correlation --theta 1 --grid lag=5..1", "must rise"),
        ("table correlation --theta 1 --grid lag=1 --resume", "--output"),
    ],
)
def test_bad_input_gets_one_message(run, line, cause):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_verify_fails_on_a_refutation(run):
    outcome = run("verify --model death --theta 1 --rate n --size 3")
    assert outcome.status == 1
    assert "refuted" in outcome.out


@pytest.mark.parametrize(("option", "status"), [("", 0), ("--require-digits 10", 0), ("--require-digits 14", 1)])
def test_compare_fails_if_digits_are_missing(run, option, status):
    assert run(f"compare {COMMANDS['compare']} {option}").status == status


def test_compare_reads_what_transition_writes(run):
    run("transition --theta 1 --from 5 --time 1/10 --output table.csv")
    assert run("compare table.csv --theta 1 --time 1/10 --require-digits 14").status == 0
    assert run("compare table.csv --theta 2 --time 1/10 --require-digits 14").status == 1


@pytest.mark.parametrize(
    ("options", "model", "sizes"),
    [
        ("--theta 2", ef.FlemingViot(2), [4]),
        ("--theta 2 --base +=1/2,-=1/2", ef.FlemingViot(2, ef.uniform(list("+-"))), [4]),
        ("--model refresh --prior stable --sigma 1/2", ef.Refresh(ef.Stable("1/2")), [4]),
        ("--model dawson-watanabe --theta 1 --beta 2", ef.DawsonWatanabe(1, 2), []),
        ("--model dawson-watanabe --theta 1 --beta 1e9 --base a=1", ef.DawsonWatanabe(1, "1e9", {"a": 1}), []),
    ],
)
def test_filter_reads_what_simulate_writes(run, monkeypatch, options, model, sizes):
    written = run(f"simulate {options} --times -1,1/3,2,9 --seed 3 {'--size 4' * len(sizes)}").out
    monkeypatch.setattr(sys, "stdin", io.StringIO(written))
    report = json.loads(run(f"filter - {options} --format json").out)
    data = model.simulate([-1, "1/3", 2, 9], *sizes, seed=3)
    assert sizes or not all(any(counts.values()) for counts in data.values())
    assert report["log_likelihood"] == ef.text(model.log_likelihood(data, 15))
    assert "none" not in written


def test_the_summary_says_when_components_are_too_many(run):
    rows = [f"{time},t{kind},5" for time in (0, 1) for kind in range(10 * time, 10 * time + 30)]
    Path("many.csv").write_text("\n".join(["time,type,count", *rows]))
    status, out, _ = run("filter many.csv --theta 1")
    assert status == 0
    assert all(words in out for words in ("t39", "too many to list", "Log-likelihood: -"))


def test_a_grid_over_a_symbol_and_a_symbolic_table(run):
    over_symbol = run("table correlation --theta 2*x --lag 0 --grid x=1/2,2 --digits 3 --format csv --workers 1")
    assert over_symbol.out.splitlines()[1:] == ["1/2,0.500,", "2,0.200,"]
    assert "1/(theta + 1)" in run("table correlation --theta theta --grid lag=0 --workers 1").out


def test_an_exponent_implies_its_prior(run):
    assert run("correlation --model refresh --laplace-exponent sqrt(u) --digits 5").out == "0.50000\n"


def test_a_base_file_gets_the_reading_options(run, tmp_path):
    (tmp_path / "d.txt").write_text("time~type\n0~a\n")
    (tmp_path / "b.txt").write_text("type~mass\na~1/4\n")
    outcome = run(f"likelihood {tmp_path / 'd.txt'} --base {tmp_path / 'b.txt'} --delimiter ~ --theta 1 --digits 5")
    assert outcome.out == "-1.3863\n"


@pytest.mark.parametrize("encoding", ["iso-8859-2", "utf-8"])
def test_a_base_file_spells_its_types_as_the_data_do(run, encoding):
    Path("data.csv").write_text("time,type\n0,šťuka\n", encoding="iso-8859-2")
    Path("base.csv").write_text("type,mass\nšťuka,1/4\n", encoding=encoding)
    assert run("likelihood data.csv --base base.csv --encoding iso-8859-2 --theta 1 --exact").out == "-log(4)\n"


def test_an_input_in_the_home_folder_is_not_overwritten(run, monkeypatch, tmp_path):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert "is an input" in run("filter ~/samples.csv --theta 1 --output samples.csv").err


def test_a_type_with_a_colon_is_no_range(run):
    Path("hla.csv").write_text("time,type\n0,01:01\n")
    outcome = run("table mean hla.csv --theta 1 --grid type=01:01 --exact --format csv --workers 1")
    assert outcome.out.splitlines()[1] == "01:01,1/2,"


def test_a_bar_is_taken_down_even_if_its_loop_is_abandoned(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", -1)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.progress_bars():
        abandoned = iter(track(range(3), "Waiting"))
        next(abandoned)
    show_cursor = "\x1b[?25h"
    assert show_cursor in capsys.readouterr().err


def test_long_work_shows_a_bar_on_a_terminal_only(run, monkeypatch):
    words = "transition --theta 1 --from 30 --time 1 --format csv"
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0)
    quiet = run(words)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = run(words)
    assert (quiet.err, quiet.out) == ("", shown.out)
    assert "Filling the table" in shown.err
