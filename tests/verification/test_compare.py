"""`compare` counts correct digits, and finds each fault that is planted in a table."""

import io
import math
import pickle

import pytest
import sympy

import exactfilter as ef
from exactfilter.cli import main
from exactfilter.reading.readers import read_values

MODEL = ef.FlemingViot(1)
DATA = {0: ["a", "a", "b"], "1/2": ["a", "c"]}
LAW = MODEL.filter(DATA, digits=5)[-1]
FVDDP = """a,b,c,weight
1,0,1,0.1424359347
1,1,1,0.1432918449
2,0,1,0.2865836898
2,1,1,0.1780884559
3,0,1,0.1780884559
3,1,1,0.0715116187
"""
TRUE = "a,b,c,weight\n2,0,1,0.4012247455\n2,1,1,0.2493285485\n3,0,1,0.2493285485\n3,1,1,0.1001181575\n"


def compare(text, reference=LAW, **options):
    return ef.compare(io.StringIO(text), reference, **options)


def test_the_r_packages_impossible_components():
    result = compare(FVDDP)
    assert [row.counts for row in result.impossible] == [(1, 0, 1), (1, 1, 1)]
    assert str(result.total_variation) == "0.285728"
    assert (result.worst.line, result.missing, result.negative, result.meets(1)) == (2, [], [], False)
    assert "2 impossible" in repr(result)
    assert pickle.loads(pickle.dumps(result)) == result


@pytest.mark.parametrize("digits", [3, 15, 200])
@pytest.mark.parametrize("reference", [LAW, MODEL.filter(DATA)[-1]], ids=["5 digits", "exact"])
def test_the_file_sets_the_precision(digits, reference):
    result = compare(MODEL.filter(DATA, digits=digits)[-1].table().csv(), reference)
    assert result.meets(digits)
    assert not result.meets(digits + 2)


def test_one_wrong_digit():
    result = compare(TRUE.replace("0.1001181575", "0.1001184575"))
    assert [row.digits for row in result.rows] == [10, 10, 10, 6]
    assert (result.worst.line, result.meets(6), result.meets(7)) == (5, True, False)


@pytest.mark.parametrize(
    ("text", "kind", "line"),
    [
        (TRUE.replace("0.1001", "-0.1001"), "negative", 5),
        (TRUE.replace("0.1001181575", "NaN"), "non_numbers", 5),
        (TRUE.replace("3,1,1,0.1001181575\n", ""), "missing", None),
        (TRUE + "3,1,1,0.1001181575\n", "duplicates", 6),
        (TRUE + "4,1,1,1e-400\n", "impossible", 6),
    ],
)
def test_each_fault_is_found_and_fails(text, kind, line):
    result = compare(text)
    assert [row.line for row in getattr(result, kind)] == [line]
    assert sum(len(row.faults) for row in result.rows) == 1
    assert not result.meets(1)


def test_missing_mass_counts_unless_the_table_is_a_selection():
    some = TRUE.replace("3,1,1,0.1001181575\n", "")
    assert str(compare(some).total_variation) == "0.0500591"
    assert compare(some, complete=False).meets(10)


def test_a_zero_for_an_impossible_component_is_right():
    result = compare(TRUE + "1,0,1,0\n")
    assert (result.rows[-1].digits, result.meets(10)) == (math.inf, True)


def test_columns_go_by_name():
    assert compare("c,z,a,b,w\n1,0,2,0,0.40122\n", complete=False).meets(5)
    assert compare("c,z,a,b,w\n1,1,2,0,0.40122\n").impossible
    assert compare("m,w\n2 0 1,0.40122\n", complete=False).meets(5)
    assert compare("7,w\n2,1\n", MODEL.start().update([7, 7])).meets(1000)


def test_a_row_that_matches_entirely():
    halves = ef.Refresh(ef.Dirichlet(1), "log(2)").start().update(["a"]).predict(1)
    result = compare("a,w\n0,0.5\n1,1/2\n", halves)
    assert result.meets(100)
    assert not result.resolved
    assert "at most" in result.summary()


def test_a_run_goes_by_time():
    text = "time,a,b,c,weight\n0,2,1,0,1\n" + "".join(f"0.5,{line}\n" for line in TRUE.split()[1:])
    assert compare(text, MODEL.filter(DATA)).meets(10)


def test_a_gamma_law():
    law = ef.DawsonWatanabe(1, 2).filter(DATA, digits=12)[-1]
    assert compare(law.table().csv(), law).meets(12)


def test_data_frames_and_tables_that_are_already_read(tmp_path):
    pandas = pytest.importorskip("pandas")
    (path := tmp_path / "weights.csv").write_text(TRUE)
    assert all(
        ef.compare(table, LAW).meets(10) for table in (path, str(path), read_values(path), pandas.read_csv(path))
    )


@pytest.mark.parametrize("model", [MODEL, ef.Refresh(ef.Stable("1/2")), ef.DeathProcess("2")], ids=repr)
@pytest.mark.parametrize("time", ["0", "0.01"])
def test_transitions(model, time):
    rows = [(start, end) for start in ([3, 2], [0, 2]) for end in ef.Lattice(start)]
    text = "to,from,p\n" + "".join(
        f"{n[0]} {n[1]},{m[0]} {m[1]},{ef.text(model.transition(m, n, time, digits=25))}\n" for m, n in rows
    )
    assert compare(text, model, time=time).meets(25)
    assert [row.counts for row in compare(text + "0 3,0 2,0.5\n", model, time=time).impossible] == [(0, 3)]


@pytest.mark.parametrize("model", [ef.DawsonWatanabe(1, 1), ef.PoissonDirichlet(1, 0)], ids=repr)
def test_transitions_of_a_model_without_a_dual_on_counts_are_refused(model):
    with pytest.raises(ef.ExactFilterError, match=f"transition probabilities of {type(model).__name__} cannot"):
        compare("from,to,p\n1,1,0.6\n1,0,0.4", model, time=1)


def test_a_table_of_the_worst_rows():
    result = compare(FVDDP)
    assert [row[0] for row in result.table(2).rows] == [2, 3]
    assert result.table(2).title.endswith("the 2 worst shown")
    assert "shown" not in result.table(6).title
    with pytest.raises(ef.ExactFilterError, match="the number of rows"):
        result.table(-1)


def test_a_cancelling_sum_in_doubles():
    result = compare("t,from,to,p\n0.01,200,100,-3.9e8\n", MODEL)
    assert (len(result.negative), len(result.missing), result.worst.digits) == (1, 200, 0)
    assert result.worst.true == MODEL.transition([200], [100], "0.01", digits=10)
    assert result.table(1).rows[0][:4] == [2, sympy.Rational(1, 100), "200", "100"]


def test_users_text_stays_text():
    result = compare("<b>=x,w\n1,1\n", MODEL.start().update(["<b>=x"]))
    assert "<b>" not in result._repr_html_()


@pytest.mark.parametrize(
    ("text", "reference", "options", "cause"),
    [
        (TRUE, MODEL, {"time": 1}, "'from' and 'to'"),
        (TRUE, LAW, {"time": 1}, "time= is for"),
        (TRUE, MODEL.filter(DATA), {}, "no time column"),
        (TRUE, "law", {}, "compare with a law"),
        (TRUE, ef.FlemingViot("theta").filter(DATA)[-1], {}, "needs numbers"),
        ("x,y,w\n1,1,1\n", LAW, {}, "rename the columns"),
        ("a,b,w\n1 1,1,1\n", LAW, {}, "line 2"),
        ("time,a,w\n0,1,1\n1,1,1\n", LAW, {}, "with a run"),
        ("time,a,w\n7,1,1\n", MODEL.filter(DATA), {}, "not among"),
        ("from,to,p\n1,1,1\n", MODEL, {}, "give the time once"),
        ("from,to,p\n1 1,1,1\n", MODEL, {"time": 1}, "same number"),
        ("from,to,p\n999 999 999,1 1 1,1\n", MODEL, {"time": 1}, "complete=False"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals(text, reference, options, cause):
    with pytest.raises(ef.ExactFilterError, match=cause):
        compare(text, reference, **options)


@pytest.mark.parametrize("form", ["csv", "json"])
@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("filter {data} --level 0.9", "--data {data} --level 0.9"),
        ("smooth {data} --at 1/4,2", "--data {data} --smooth"),
        ("filter {data} --components", "--data {data}"),
        ("likelihood {data}", "--data {data}"),
        ("transition --from 30 --time 200", "--time 200"),  # down to 1e-39087
    ],
)
def test_our_own_output_has_all_its_digits_and_fails_another_model(command, options, form, tmp_path):
    data, output = tmp_path / "data.csv", tmp_path / f"output.{form}"
    data.write_text("time,a a,b\n0,2,1\n1/2,1,0\n")
    assert main(f"{command} --theta 1 --digits 12 --output {output}".format(data=data).split()) == 0
    check = f"compare {output} {options} --require-digits 11 --theta".format(data=data).split()
    assert (main([*check, "1"]), main([*check, "1.000001"])) == (0, 1)


def test_any_exponent():
    table = "from,to,p\n300,299,9.06323069e-776526\n300,300,1e-999999999999"
    assert [row.digits for row in compare(table, MODEL, time=40, complete=False).rows] == [9, 0]


def test_means_spreads_and_a_log_likelihood():
    run = ef.FlemingViot(2, ef.uniform(["a", "b"])).filter({0: ["a"]})  # Beta(2, 1)
    result = compare("Time,Type,Mean,SD,loglik\n0,a,0.66666,0.2357022,-0.693\n0,b,NaN,-1,-0.693", run)
    assert [row.digits for row in result.rows] == [5, 7, 3, 0, 0, 3]
    assert (len(result.non_numbers), len(result.negative), result.total_variation) == (1, 1, None)
    assert ef.compare(-math.log(2), run).meets(15)
    assert ef.compare(ef.Table(["var"], [["0.0555555"]]), run[0], cell="a").worst.digits == 6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mean\n0.5", "of which type"),
        ("type,mean\nA,0.5", "one of the types"),
        ("type,lower\na,0.5", "their level"),
        ("type,mean,median\na,0.5,0.5", "'median' is none of"),
        ("-3.5", "with a run"),
        ('{"rows": [1]}', "as objects"),
        ('{"rows": ', "as JSON"),
    ],
)
def test_summaries_that_are_unclear_are_refused(text, cause):
    with pytest.raises(ef.ExactFilterError, match=cause):
        compare(text)


def test_the_likelihood_of_a_panel_and_of_counts():
    model, data = ef.FlemingViot(2, ef.uniform(["a", "b"])), {0: ["a", "b"]}  # 1/6 in order
    assert ef.compare(-2 * math.log(6), model.filter([data, data], digits=3)).meets(15)
    assert ef.compare(-math.log(3), model.filter(data, ordered=False)).meets(15)


def test_a_positive_number_alone_is_the_likelihood():
    run = ef.FlemingViot(1).filter({0: ["a", "a"]})
    assert ef.compare(0.5, run).meets(10)
    assert ef.compare("-0.69314718056", run).meets(10)
