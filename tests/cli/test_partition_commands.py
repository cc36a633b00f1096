import json
from pathlib import Path

import pytest

import exactfilter as ef

OPTIONS = "--model poisson-dirichlet --theta -1/4 --sigma 1/2"
MODEL = ef.PoissonDirichlet("-1/4", "1/2")


def test_reports_show_the_heterozygosity_and_the_ranked_groups(run):
    law = MODEL.smooth(ef.read_data("samples.csv"), "1/4", 15)
    lines = run(f"smooth samples.csv {OPTIONS} --at 1/4 --format csv").out.splitlines()
    assert f"mean,1/4,heterozygosity,{ef.text(law.heterozygosity())}" in lines
    assert (
        f"weight,1/4,group1=3 group2=1,{ef.text(law.weight([3, 1]))}"
        in run(f"smooth samples.csv {OPTIONS} --at 1/4 --top 50 --format csv").out.splitlines()
    )


def test_simulated_data_can_be_read_back(run):
    Path("drawn.csv").write_text(run(f"simulate {OPTIONS} --times 0,1,2 --size 5 --seed 3").out)
    data = MODEL.simulate([0, 1, 2], 5, seed=3)
    document = json.loads(run(f"likelihood drawn.csv {OPTIONS} --format json").out)
    assert document["log_likelihood"] == ef.text(MODEL.log_likelihood(data, 15))
    assert document["model"] == repr(MODEL)


def test_listed_weights_can_be_compared(run):
    Path("mine.csv").write_text(run(f"filter samples.csv {OPTIONS} --components --format csv").out)
    assert run(f"compare mine.csv --data samples.csv {OPTIONS} --require-digits 13").status == 0


@pytest.mark.parametrize(("option", "cause"), [("--level 0.9", "quantiles"), ("--base uniform", "--base")])
def test_what_needs_names_is_refused(run, option, cause):
    outcome = run(f"filter samples.csv {OPTIONS} {option}")
    assert outcome.status == 2
    assert cause in outcome.err
