import json

import exactfilter as ef


def test_species(run):
    data = ef.read_data("samples.csv")
    forecast = ef.FlemingViot(1).filter(data, 15)[-1].predict("3/2")
    assert run("species samples.csv --theta 1 --further 5 --at 2").out.strip() == str(forecast.expected_new_values(5))
    rows = json.loads(run("species samples.csv --theta 1 --further 5 --at 2 --law --format json").out)["rows"]
    assert [row["probability"] for row in rows] == list(map(ef.text, forecast.new_values(5)))
    assert run("species --theta 1 --further 3 --exact").out == "11/6\n"
    assert "needs a data file" in run("species --theta 1 --further 3 --at 1").err


def test_in_the_long_run_the_data_are_forgotten(run):
    assert run("species samples.csv --theta 1 --further 3 --at inf --exact").out == "11/6\n"  # 1 + 1/2 + 1/3
    command = "distance samples.csv --theta 3 --base uniform"
    assert run(f"{command} --at 0,inf").out == run(f"{command} --at 0,100").out
    assert run("table correlation --theta 1 --grid lag=inf --format csv --workers 1").out.endswith("inf,0,\n")


def test_distance(run):
    first, second = ef.FlemingViot(3, ef.uniform(["a", "b", "c"])).smooth(ef.read_data("samples.csv"), digits=15)
    command = "distance samples.csv --theta 3 --base uniform"
    assert run(f"{command} --at 0,1/2").out.strip() == ef.text(first.distance(second))
    assert run(f"{command} --at 0,1/2 --cell a,b").out.strip() == ef.text(first.distance(second, ["a", "b"]))
    assert run("distance samples.csv samples.csv --theta 1").out == "0\n"
    assert "two times" in run(command).err


def test_symbolic_counts_and_infinite_time(run):
    model = ef.FlemingViot("theta")
    assert run("transition --theta theta --from m --to n --time t").out.strip() == ef.text(
        model.transition("m", "n", "t")
    )
    assert run("transition --theta 1 --from m --to 1 --time 1").status == 0
    assert run("lineages --theta theta --count n --time t").out.strip() == ef.text(model.lineages("n", "t"))
    assert run("eppf --theta 2 --groups n --predictive --format csv").out.splitlines()[1:] == [
        "1,n/(n + 2)",
        "new,2/(n + 2)",
    ]
    assert run("transition --theta 1 --from 3 --to 0 --time inf --exact").out == "1\n"
    assert run("correlation --theta 1 --lag inf").out == "0\n"


def test_latex_of_an_exact_law_is_short(run):
    short = ef.FlemingViot("theta").filter(ef.read_data("samples.csv"))[-1].formula().latex()
    assert run("filter samples.csv --theta theta --components --format latex").out.strip() == short
    assert r"\lambda_{n} &=" in run("filter samples.csv --theta theta --format latex").out
