import csv
import json
from pathlib import Path

import pytest

import exactfilter as ef
from exactfilter.cli.lists import listed

MODEL = "--theta 1 --base uniform --speed 1/10"


@pytest.fixture
def panel(run):
    assert (
        run("simulate --theta 1 --base a=1/2,b=1/2 --times 0..1:1/2 --size 4 --series 3 --seed 1 --output p.csv")[0]
        == 0
    )
    return ef.read_data("p.csv", by="series")


def test_likelihoods_and_summaries(run, panel):
    model = ef.FlemingViot(1, ef.uniform(["a", "b"]), "1/10")
    total = run(f"likelihood p.csv --by series {MODEL}")
    assert (
        total.out
        == f"{model.log_likelihood(panel, 15)}\n"
        == run(f"likelihood p.csv --by series {MODEL} --workers 1").out
    )
    assert "3 series, 3 times" in total.err
    rows = json.loads(run(f"likelihood p.csv --by series {MODEL} --each --format json").out)["rows"]
    assert rows[1] == {"series": "2", "log_likelihood": str(model.log_likelihood(panel["2"], 15))}
    smoothed = list(
        csv.reader(run(f"smooth p.csv --by series {MODEL} --at 0..1:0.25 --type b --format csv").out.splitlines())
    )
    assert (smoothed[0], len(smoothed)) == (["quantity", "series", "time", "type", "value"], 2 + 3 * 5 * 2)
    assert ["mean", "3", "1/4", "b", str(model.smooth(panel["3"], "1/4", 15).mean("b"))] in smoothed
    assert "interior" in run("fit p.csv --by series --speed 1 --base uniform").out
    grid = run("table likelihood p.csv --by series --theta 1 --base uniform --grid speed=0.1..0.2:0.1 --workers 1")
    assert total.out.strip() in grid.out


def test_rows_of_loci_and_files_without_a_header(run):
    Path("loci.txt").write_text("locus x1 n1 x2 n2\nA 1 3 2 2\n")
    Path("bare.txt").write_text("-5 3 1\n0 2 2\n")
    loci = run(f"filter loci.txt --sample-times -5,0 {MODEL} --type derived --format csv")
    assert (
        loci.out
        == run(f"filter bare.txt --columns time,n,derived --total-column n {MODEL} --type derived --format csv").out
    )
    assert (loci.out.count("mean,"), loci.status) == (2, 0)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"likelihood p.csv {MODEL}", "--by"),
        (f"filter p.csv --by series {MODEL} --components", "--where"),
        (f"filter p.csv --by series {MODEL} --type z", "--type takes"),
        (f"table mean p.csv --by series {MODEL} --type a --grid theta=1", "one series"),
        (f"smooth p.csv --by series {MODEL} --at 0.5..1", "needs a step"),
        (f"smooth p.csv --by series {MODEL} --at 0..1:0", "must rise"),
        (f"smooth p.csv --by series {MODEL} --at 0..1:1e-9", "at most"),
        (f"smooth p.csv --by series {MODEL} --at 0..2024-01-01", "mix"),
    ],
)
def test_refusals(run, panel, line, cause):
    status, out, err = run(line)
    assert (status, out) == (2, "")
    assert cause in err


def test_ranges_are_exact():
    assert listed("-0.1..0.2:0.1, 1/3..1:1/3") == ["-0.1", "0", "0.1", "0.2", "1/3", "2/3", "1"]
    assert listed("2024-11..2025-03:2") == ["2024-11", "2025-01", "2025-03"]
    assert listed("1e-30..2e-30:1e-30")[1] == "0." + "0" * 29 + "2"
