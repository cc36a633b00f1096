"""Commands say what they took their input to mean, and answer in its terms."""

import json
from importlib import metadata
from pathlib import Path

import pytest

import exactfilter as ef
from exactfilter.laws.components import Components

MODEL = "--theta 1 --base uniform"
FILES = {
    "dates.csv": "date,a,b,note\n2021-03-01,3,1,wet\n2021-03-08,2,2,dry\n2021-03-15,0,5,dry",
    "sizes.csv": "generation,derived,sample_size\n0,2,20\n10,7,20\n20,15,24",
    "loci.csv": "locus,time,allele,count\nL1,0,A,9\nL1,0,a,1\nL2,0,A,1\nL2,0,a,9\nL1,5,A,10\nL2,5,a,10",
    "weeks.csv": "week,alpha,delta\n2020-W52,3,1\n2020-W53,2,2\n2021-W01,0,5",
}
READERS = ["filter", "filter --components", "smooth", "likelihood", "fit"]


@pytest.fixture(autouse=True)
def files(run):
    for name, text in FILES.items():
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("sizes.csv --speed 1/100 --total-column sample_size", "-40.776520575153"),
        ("loci.csv --speed 1/100 --pool", "-30.010059487149"),
        ("loci.csv --speed 1/100 --where locus=L1", "-5.6895014761025"),
        ("weeks.csv --speed 1/10", "-9.4856174297606"),
    ],
)
def test_reference_likelihoods(run, line, value):
    assert run(f"likelihood {line} {MODEL} --digits 14").out == value + "\n"


@pytest.mark.parametrize("command", READERS)
@pytest.mark.parametrize("form", ["table", "csv", "latex"])
def test_what_was_read_is_said(run, command, form):
    outcome = run(
        f"{command} dates.csv {MODEL} --speed 1/28 --format {form}".replace(
            "--theta 1", "--theta t" if command == "fit" else "--theta 1"
        )
    )
    said, other = (
        (outcome.out, outcome.err) if form == "table" and command != "likelihood" else (outcome.err, outcome.out)
    )
    assert "Read: 3 times (2021-03-01 to 2021-03-15; dates, in days), 2 types ('a', 'b'), 13 observations" in said
    assert "left out 'note'" in said
    assert "base={'a': 1/2, 'b': 1/2}, speed=1/28)" in said
    assert "Read" not in other


@pytest.mark.parametrize("command", READERS)
def test_json_holds_what_was_read(run, command):
    outcome = run(f"{command} dates.csv {MODEL} --format json")
    document = json.loads(outcome.out)
    assert (outcome.err, document["version"]) == ("", metadata.version("exactfilter"))
    assert document["model"].endswith("speed=speed)" if command == "fit" else "speed=1)")
    data = document["data"]
    assert data["times"] == ["2021-03-01", "2021-03-08", "2021-03-15"]
    assert (data["types"], data["observations"], data["left_out"]) == (["a", "b"], 13, ["note"])


def test_defaults_are_named(run):
    assert "speed=1), with non-atomic base mass 1" in run("likelihood samples.csv --theta 1").err
    assert "2 times (0 to 1/2)" in run("compare weights.csv --data samples.csv --theta 1").out


def test_a_table_over_a_grid_says_what_it_read(run):
    document = json.loads(run("table likelihood samples.csv --grid theta=1,2 --workers 1 --format json").out)
    assert document["model"].startswith("FlemingViot(theta=theta, speed=1)")
    assert (document["data"]["observations"], len(document["rows"])) == (5, 2)


def test_dates_come_back(run):
    Path("mine.csv").write_text("time,a,b,weight\n2021-03-01,3,1,1")
    assert "\n2,2021-03-01,3,1," in run(f"compare mine.csv --data dates.csv {MODEL} --format csv").out
    assert "At time 2021-03-15:" in run(f"filter dates.csv {MODEL}").out
    assert "mean,2020-W53,alpha," in run(f"filter weeks.csv {MODEL} --format csv").out
    assert "\n2021-05-02  a " in run(f"smooth dates.csv {MODEL} --at 2021-05-02").out
    assert "\n2021-02," in run("simulate --theta 1 --times 2020-12,2021-02 --size 1").out


@pytest.mark.parametrize("at", ["2021-05", "2021", "5", "01/05/2021", "2021-W18"])
def test_at_is_written_like_the_data(run, at):
    assert run(f"smooth dates.csv {MODEL} --at {at}").status == 2


def test_a_simulated_fraction_is_not_taken_for_a_season(run):
    run("simulate --theta 1 --times 0,100.95 --size 1 --output drawn.csv")
    assert ef.read_data("drawn.csv").times[-1] * 20 == 2019


def test_fit_estimates_the_pace_that_is_left_out(run):
    horses = "fit examples/horse-asip.csv --base uniform --format json"
    assert json.loads(run(horses).out)["log_likelihood"] == "-87.8976209305317"
    refresh = f"{horses} --model refresh --theta 1"
    assert run(refresh).out == run(f"{refresh} --rate rate").out != ""


@pytest.mark.parametrize("command", ["filter", "smooth --at 1/4"])
@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_top_zero_lists_nothing(run, monkeypatch, command, form):
    monkeypatch.setattr(Components, "table", lambda *_: pytest.fail("the components were listed"))
    outcome = run(f"{command} samples.csv --theta 1 --top 0 --format {form}")
    assert outcome.status == 0
    assert "component" not in outcome.out
