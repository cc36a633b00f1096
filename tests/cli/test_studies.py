"""Known starts, changing speeds, exposures and unordered likelihoods on the command line."""

from pathlib import Path

import pytest

import exactfilter as ef

START = "--start-from a=1/2,b=1/4,c=1/4"
X = {"a": "1/2", "b": "1/4", "c": "1/4"}


@pytest.mark.parametrize("command", ["likelihood", "filter", "smooth"])
@pytest.mark.parametrize(
    ("options", "model"),
    [
        (f"--theta 0 {START}", ef.FlemingViot(0).starting_from(X)),
        (f"--theta 1 {START} --start-at -1 --start-theta 2", ef.FlemingViot(1).starting_from(ef.Dirichlet(2, X), -1)),
        ("--theta 1 --speed=-1=1/2,1/4=3", ef.FlemingViot(1, speed="7/4")),
        ("--model refresh --theta 1 --rate 0=0,1/4=4", ef.Refresh(ef.Dirichlet(1), 2)),
    ],
)
def test_the_likelihood_is_that_of_python(run, command, options, model):
    outcome = run(f"{command} samples.csv {options} --unordered")
    assert str(model.log_likelihood(ef.read_data("samples.csv"), 15, ordered=False)) in outcome.out, outcome.err


def test_loss_and_fixation(run):
    rows = run("distribution --theta 0 --start-from a=3/10,b=7/10 --at 1 --below 0 --format csv").out.splitlines()
    assert rows[0] == "time,type,mean,lost,fixed,cdf(0)"
    assert rows[1].split(",")[3] == rows[1].split(",")[5] == rows[2].split(",")[4] == "0.447523765069681"


def test_a_changing_speed_needs_a_time(run):
    for command in ("transition --from 3 --to 1 --time 1", "correlation --lag 1"):
        assert "--at" in run(f"{command} --theta 1 --speed 0=1,2=3").err
        assert run(f"{command} --theta 1 --speed 0=1,2=3 --at 3/2").out == run(f"{command} --theta 1 --speed 2").out


def test_simulated_exposures_are_read_back(run):
    options, model = "--model dawson-watanabe --theta 3 --beta 1 --base a=1", ef.DawsonWatanabe(3, 1, {"a": 1})
    Path("counts.csv").write_text(run(f"simulate {options} --times 0,1 --exposure 4,1/2 --seed 1").out)
    truth = model.log_likelihood(model.simulate([0, 1], seed=1, exposures=[4, "1/2"]), 15)
    assert str(truth) in run(f"likelihood counts.csv {options}").out


def test_a_start_is_simulated_fitted_and_tabulated(run):
    Path("drift.csv").write_text(run("simulate --theta 0 --start-from a=1/2,b=1/2 --times 0 --size 10 --seed 1").out)
    options = "drift.csv --theta 0 --speed 1 --start-from a=p,b=1-p --unordered"
    count = ef.read_data("drift.csv")[0]["a"]
    assert f"0.{count}0000000" in run(f"fit {options}").out
    out = run(f"table likelihood {options} --grid p=1/2 --workers 1").out
    assert run(f"likelihood {options.replace('a=p,b=1-p', 'a=1/2,b=1/2')}").out.strip() in out


def test_an_atom_left_out_of_a_dirichlet_start_has_the_rest(run):
    outcome = run("distribution --theta 1 --base a=1/2,b=1/2 --start-from a=3/10 --start-theta 5 --at 0 --format csv")
    assert "0,b,0.7000" in outcome.out, outcome.err


@pytest.mark.parametrize("suffix", ["csv", "json"])
@pytest.mark.parametrize(
    ("command", "how"), [("likelihood --each", ""), ("filter", ""), ("smooth --at 1/2", "--smooth")]
)
def test_the_output_of_a_panel_is_compared_series_by_series(run, command, how, suffix):
    Path("loci.csv").write_text("locus,time,a,b\nL1,0,3,1\nL1,1,2,2\nL2,0,0,4\nL2,2,1,3")
    model = "--by locus --theta 1 --base uniform"
    run(f"{command} loci.csv {model} --format {suffix} --output ours.{suffix}")
    comparing = f"compare ours.{suffix} --data loci.csv {model} {how} --require-digits 14"
    outcome = run(comparing)
    assert ("L2" in outcome.out, "fewer than" in outcome.err) == (True, False), outcome.err
    Path("loci.csv").write_text("locus,time,a,b\nL1,0,3,1\nL1,1,2,2\nL2,0,1,4\nL2,2,1,3")
    assert "fewer than" in run(comparing).err
