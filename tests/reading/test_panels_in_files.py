import io

import pytest

import exactfilter as ef

TWO = {
    "L1": ef.Data({0: {"derived": 1, "other": 9}, 10: {"derived": 4, "other": 8}}),
    "L2": ef.Data({0: {"derived": 0, "other": 0}, 10: {"derived": 5, "other": 0}}),
}
TIMES = {"times": [0, 10]}
SYNC = "2L\t15\tT\t0:9:1:0:2:0\t0:5:5:0:0:1\n2R\t15\tA\t3:0:0:7:0:0\t.:.:.:.:.:.\n"


def read(text, **options):
    return ef.read_data(io.StringIO(text), **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("locus,t,derived,n\nL1,10,4,12\nL2,0,0,0\nL1,0,1,10\nL2,10,5,5", {"by": "locus", "total": "n"}),
        (
            "time,snp,type,count,n\n0,L1,derived,1,10\n0,L2,derived,0,0\n10,L1,derived,4,12\n10,L2,derived,5,5",
            {"by": "SNP", "total": "n"},
        ),
        (
            "L1 0 1 10\nL1  10 4 12\nL2 0 0 0\nL2 10 5 5",
            {"by": "l", "total": "n", "columns": ["l", "time", "derived", "n"]},
        ),
        ("##Times: 0, 10\nlocus\tx1\tn1\tx2\tn2\nL1\t1\t10\t4\t12\nL2\t0\t0\t5\t5", TIMES),
        ("Counts\nID;n1;d1;n2;d2\nL1;10;1;12;4\nL2;0;0;5;5", TIMES),
        ("locus,g0_n,g0_x,g10_n,g10_x\nL1,10,1,12,4\nL2,0,0,5,5", TIMES),
        ("V1,V2,V3,V4,V5\nL1,1,10,4,12\nL2,0,0,5,5", TIMES),
        ("name,ref,d1,d2,n1,n2\nL1,A,1,4,10,12\nL2,C,0,5,0,5", TIMES),
        ("locus,x1,n1,x2,n2,x3,n3\nL1,1,10,0,1,4,12\nL2,0,0,0,1,5,5", {"times": [0, None, 10]}),
        ("L1,1,10,4,12\nL2,0,0,5,5", {**TIMES, "columns": ["locus", "x1", "n1", "x2", "n2"]}),
    ],
)
def test_layouts_agree(text, options):
    panel = read(text, **options)
    assert (panel, panel.labels, panel.times) == (TWO, ("derived", "other"), (0, 10))


def test_frames():
    pandas = pytest.importorskip("pandas")
    wide = pandas.DataFrame({"locus": ["L1", "L2"], "x1": [1, 0], "n1": [10, 0], "x2": [4, 5], "n2": [12, 5]})
    assert ef.as_data(wide, **TIMES) == TWO
    long = pandas.DataFrame({"locus": [7, 7, 8], "time": [0, 1, 0], "type": ["a", "b", "a"]})
    assert ef.as_data(long, by="locus") == {7: ef.Data({0: ["a"], 1: ["b"]}), 8: ef.Data({0: ["a"]})}
    assert ef.as_data([long[:2], long[2:]])[1] == ef.Data({0: ["a"]})


def test_sync():
    panel = read(SYNC, **TIMES)
    assert panel.names == (("2L", "15"), ("2R", "15"))
    assert panel["2L", "15"] == ef.Data({0: dict(A=0, T=9, C=1, G=0), 10: dict(A=0, T=5, C=5, G=0)})  # noqa: C408
    assert panel == read("#chr\tpos\tref\tF0\tF10\n" + SYNC, **TIMES)
    assert read(SYNC, **TIMES, layout="sync-major")["2R", "15"][0] == {"major": 7, "other": 3}
    assert read(SYNC, times=[0, 0], pool=True)["2L", "15"][0]["T"] == 14
    assert read(SYNC, times=[0, 0], by="replicate")["2L", "15", 2][0]["T"] == 5


def test_replicates_within_series():
    text = "locus,rep,time,a,b\nL1,1,0,1,2\nL1,2,0,3,4\nL2,1,0,5,6"
    assert read(text, by="locus", pool=True)["L1"][0] == {"a": 4, "b": 6}
    assert read(text, by=["locus", "rep"])["L1", "2"][0] == {"a": 3, "b": 4}
    assert read(text, by="locus", where={"rep": 1})["L1"][0] == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("locus,rep,time,a,b\nL1,1,0,1,2\nL1,2,0,3,4", {"by": "locus"}, "'rep' separates"),
        ("chr,pos,time,a,b\n1,5,0,1,2\n2,5,1,3,4", {"by": "pos"}, "'chr' separates"),
        ("locus,time,type\nL1,0,a\n,1,a", {"by": "locus"}, "line 3.*series is missing"),
        ("locus,time,type\nAsip,0,a\nASIP,1,a", {"by": "locus"}, "one series or two"),
        ("locus,time,type\nL1,0,a", {"by": "gene"}, "must name one of the columns"),
        ("locus,time,type\nL1,0,a", {"by": "time"}, "names the column of the times"),
        ("locus,x1,n1,x2,n2\nL1,1,10,4,12", {"times": [0]}, "2 samples.* 1 times"),
        ("locus,x1,n1,x2,n2\nL1,1,10,4,12", {"times": [10, 0]}, "negate"),
        ("locus,x1,n1,x2,n2\nL1,1,10,4,12", {"times": [0, 0]}, "a time twice"),
        ("locus,x1,n1,x2,n2\nL1,1,10,14,12", TIMES, "line 2, column 'x2'.*more than"),
        ("locus,x1,n1,x2,n2\nL1,1,10,NA,NA\nL2,1,2,1,2", TIMES, "the size 0"),
        ("locus,x1,n1,x2,n2\nL1,1,10,4,12\nL1,1,10,4,12", TIMES, "line 3.*has a row already"),
        ("locus,x1,n1,x2\nL1,1,10,4", TIMES, "a count and a size"),
        ("L1,1,10,4,12\nL2,0,0,5,5", TIMES, "header is missing"),
        ("locus,x10,n10,x0,n0\nL1,1,10,4,12", TIMES, "out of order"),
        ("locus,alt1,ref1,alt2,ref2\nL1,1,9,4,8", TIMES, "or two counts"),
        ("locus,A_0,a_0,A_10,a_10\nL1,1,9,4,8", TIMES, "or two counts"),
        ("locus,alt_depth1,ref_depth1,alt_depth2,ref_depth2\nL1,1,9,4,8", TIMES, "or two counts"),
        ("locus,x2,n2,x1,n1\nL1,1,10,4,12", TIMES, "out of order"),
        ("locus,time,a,b\nL1,5,1,2\nTotal,5,1,2", {"by": "locus"}, "row of totals"),
        ("#N/A,1,2\n1,2,3", {"columns": ["time", "x", "y"]}, "line 1.*not a number"),
        (SYNC, {}, "--sample-times"),
        (SYNC + "2R\t16\tA\t3:0:0:7:0:0\t1:2", TIMES, "line 3.*six counts"),
        ("time,a,b\n0,1,2", {"columns": ["time", "x", "y"]}, "looks like a header"),
        ("0,1,2\n1,2,3", {"columns": ["time", "x"]}, "3 cells"),
    ],
)
def test_refusals(text, options, cause):
    with pytest.raises(ef.ExactFilterError, match=cause):
        read(text, **options)


def test_counts_that_add_up_past_32_bits_are_refused():
    rows = "locus,time,type,count\n" + "L1,0,a,1000000000\n" * 5
    with pytest.raises(ef.ExactFilterError, match="5,000,000,000"):
        ef.read_data(io.StringIO(rows), by="locus")
