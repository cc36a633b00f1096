"""DataFrames follow the layout rules of files, and keep the types of their labels."""

import io
import pathlib

import pytest
from sympy import Rational

from exactfilter.data.samples import Data
from exactfilter.errors import ExactFilterError
from exactfilter.reading.outputs import Hints, read_output
from exactfilter.reading.readers import as_data
from exactfilter.reading.values import ValueRow

pd = pytest.importorskip("pandas")

LONG = pd.DataFrame({"time": [0, 0, 0.1, 0.1], "type": [7, 8, 7, 8], "count": [2, 0, 1, 3]})
WIDE = LONG.pivot(index="time", columns="type", values="count")


@pytest.mark.parametrize(
    "frame",
    [
        LONG,
        LONG.astype({"time": "float32", "type": "category", "count": "Int64"}),
        LONG.astype({"time": "Float32", "count": float}),
        LONG.set_index(["time", "type"]),
        pd.read_csv(io.StringIO(LONG.to_csv())),
        WIDE,
        WIDE.reset_index(),
        WIDE.rename_axis(None),
    ],
)
def test_layouts_agree(frame):
    data = as_data(frame)
    assert data == Data({0: {7: 2, 8: 0}, "1/10": {7: 1, 8: 3}})
    assert [type(label) for label in data.labels] == [int, int]


def test_dates_in_the_index():
    frame = pd.DataFrame({"type": ["a", "b"]}, index=pd.to_datetime(["1970-01-02", "1970-01-04"]))
    assert as_data(frame) == Data({1: ["a"], 3: ["b"]})


def test_named_columns():
    assert as_data(LONG.set_axis(["x", "y", "z"], axis=1), time="x", type="y", count="z") == as_data(LONG)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (WIDE.reset_index(drop=True), "rename_axis"),
        (LONG.assign(type=["a", None, "a", "b"]), "row 1, column 'type'.*missing"),
        (LONG.assign(type=[["a"]] * 4), "a label must be"),
        (LONG.assign(count=[1, 2, None, 1]), "row 2, column 'count'"),
        (LONG["type"], "DataFrame"),
        ("samples.csv", "read_data"),
        (pathlib.Path("samples.csv"), "read_data"),
    ],
)
def test_refusals(data, message):
    with pytest.raises(ExactFilterError, match=message):
        as_data(data)


def test_values():
    frame = pd.DataFrame({"from": [[3, 2]] * 3, "to": [1, 2, 3], "p": [0.1, None, float("inf")]})
    table = read_output(frame, Hints())
    assert table.rows[0] == ValueRow(0, ((3, 2), (1,)), None, "0.1", Rational(1, 10))
    assert [row.value for row in table.rows[1:]] == [None, None]


def test_a_mapping_with_two_spellings_of_a_type_is_refused():
    mapping = {0: ["Derived"], 1: {"derived": 2}}
    with pytest.raises(ExactFilterError, match="'Derived' and 'derived'"):
        as_data(mapping)
    assert as_data(Data(mapping)).labels == ("Derived", "derived")
    assert as_data({0: ["A", "a"]}).labels == ("A", "a")
