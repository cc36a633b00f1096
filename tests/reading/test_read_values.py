"""Base measures and another program's results, from files."""

import io

import pytest
from sympy import Rational

from exactfilter.errors import ExactFilterError
from exactfilter.reading.outputs import Hints, read_output
from exactfilter.reading.readers import read_base, read_values
from exactfilter.reading.values import ValueRow


@pytest.mark.parametrize("text", ["type,mass\nNA,0.1\n007,1/3", "Base\n\nProbability;Allele\n0,1;NA\n1/3;007"])
def test_base(text):
    assert read_base(io.StringIO(text)) == {"NA": Rational(1, 10), "007": Rational(1, 3)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("type,size\na,1", "no column for the mass"),
        ("type,mass\na,NA", "line 2.*not a number"),
        ("type,mass\na,-1", "negative"),
        ("type,mass\na,0.1\na,0.2", "line 3.*twice"),
        ("type,mass\na,0.1\nb,0.2\nTotal,0.3", "line 4.*totals"),
    ],
)
def test_bad_base(text, message):
    with pytest.raises(ExactFilterError, match=message):
        read_base(io.StringIO(text))


def test_weights_from_r():
    table = read_values(io.StringIO('"","A","T","p","Weight","method"\n"1",1,0,1e+05,0.250,"exact"\n'))
    assert table.key_names == ("A", "T", "p")
    assert table.rows == (ValueRow(2, ((1,), (0,), (100_000,)), None, "0.250", Rational(1, 4)),)


@pytest.mark.parametrize("vector", ["3,0", "3 0", "(3, 0)", "[3 0]", "c(3, 0)"])
def test_transitions(vector):
    table = read_values(io.StringIO(f"from;to;t;mine\n{vector};1;0,5;0,25"), value="mine")
    assert table.rows == (ValueRow(2, ((3, 0), (1,)), Rational(1, 2), "0,25", Rational(1, 4)),)


def test_values_are_exact_or_none():
    values = {"1e-5000": Rational(1, 10**5000), "1.0D-3": Rational(1, 1000), "-0.5": Rational(-1, 2)}
    values |= {"0." + "0" * 4999 + "1": Rational(1, 10**5000)} | dict.fromkeys(["NaN", "NA", "-Inf", "#NUM!", ""])
    table = read_values(io.StringIO("a,w\n" + "".join(f"1,{text}\n" for text in values)))
    assert {row.text: row.value for row in table.rows} == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,0.5", "--value-column"),
        ("a,prob,value\n1,0.5,0.5", "'prob' and 'value'"),
        ("a,w\n1.5,0.5", "line 2, column 'a'"),
        ("a,w\n1,half", "line 2, column 'w'"),
        ("w\n0.5", "add a column"),
    ],
)
def test_bad_values(text, message):
    with pytest.raises(ExactFilterError, match=message):
        read_values(io.StringIO(text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["-1.25\r\n", '{"log_likelihood": -1.25}'])
def test_a_number_or_json_may_be_saved_as_powershell_does(text, encoding):
    (row,) = read_output(io.BytesIO(text.encode(encoding)), Hints()).rows
    assert (row.quantity, row.value) == ("log_likelihood", Rational(-5, 4))


def test_draws_may_have_a_column_of_remarks_but_no_other_words():
    text = "draw,log_weight,Remarks\n0.25,0,\n0.5,-Inf,checked twice"
    ((cloud,),) = read_output(io.StringIO(text), Hints(cell="a")).clouds.values()
    assert (list(cloud.values), list(cloud.weights)) == ([0.25, 0.5], [1, 0])
    with pytest.raises(ExactFilterError, match="'allele' is none of"):
        read_output(io.StringIO("draw,allele\n0.25,a\n0.75,b"), Hints(cell="a"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,draw\n0,0.25\n,0.5", "line 3, column 'time': the cell is empty"),
        ("run,draw\n1,0.25\n,0.5", "line 3, column 'run': the cell is empty"),
        ("draw,weight\n0.25,1\nNaN,1", "line 3, column 'draw': 'NaN' is not a finite"),
        ("draw,weight\n0.25,\n0.5,", "line 2, column 'weight': '' is not a finite"),
        ("draw,log_weight\n0.25,0\n0.5,inf", "line 3, column 'log_weight'"),
        ("time,type,mean\n0,a,0.25\n,b,0.75\n1,a,0.5", "line 3, column 'time': this mean has no time"),
    ],
)
def test_a_gap_in_draws_or_summaries_is_refused_with_its_line(text, message):
    with pytest.raises(ExactFilterError, match=message):
        read_output(io.StringIO(text), Hints(cell="a"))
