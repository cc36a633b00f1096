"""Sample sizes, series, second spellings and spreadsheet faults never become types or counts unnoticed."""

import io
import zipfile

import numpy as np
import openpyxl
import pytest

import exactfilter as ef

K_OF_N = {0: {"a": 2, "other": 18}, 1: {"a": 7, "other": 13}}
LOCI = "locus,time,allele,count L1,0,A,9 L1,0,a,1 L2,0,A,1 L2,0,a,9 L1,5,A,10 L2,5,a,10"
WIDE_LOCI = "locus,time,a,depth 1,0,2,20 1,1,7,20 2,0,1,5 2,1,0,5"


def read(rows, **options):
    return ef.read_data(io.StringIO(rows if "\n" in rows else rows.replace(" ", "\n")), **options)


@pytest.mark.parametrize("name", ["sample_size", "SampleSize", "n", "2N", "Depth", "coverage", "total_reads", "n_chr"])
def test_a_sample_size_is_no_type(name):
    for text in f"time,a,{name} 0,2,20 1,7,20", f"time,type,count,{name} 0,a,2,20 1,a,7,20":
        with pytest.raises(ef.ExactFilterError, match=f"'{name}'.*--total-column"):
            read(text)
        assert read(text, total=name) == ef.Data(K_OF_N)


@pytest.mark.parametrize(
    ("text", "options", "samples"),
    [
        ("week,a,b,total_sequences 1,2,3,5 2,7,2,9", {}, {1: {"a": 2, "b": 3}, 2: {"a": 7, "b": 2}}),
        ("time,type,count,total 0,a,2,5 0,b,3,5", {}, {0: {"a": 2, "b": 3}}),
        ("time,a,m 0,2,2", {"total": "m"}, {0: {"a": 2, "other": 0}}),
        ("time,a,Other,m 0,2,1,5", {"total": "m"}, {0: {"a": 2, "Other": 3}}),
        ("time,type,n 0,a,3 0,a,3", {"total": "n"}, {0: {"a": 2, "other": 1}}),
        (LOCI, {"where": {"Locus": "L1"}}, {0: {"A": 9, "a": 1}, 5: {"A": 10}}),
        (LOCI, {"pool": True}, {0: {"A": 10, "a": 10}, 5: {"A": 10, "a": 10}}),
        (WIDE_LOCI, {"total": "depth", "where": {"locus": 1}}, K_OF_N),
        (WIDE_LOCI, {"total": "depth", "pool": True}, {0: {"a": 3, "other": 22}, 1: {"a": 7, "other": 18}}),
        (
            "site,time,type,count,m p,0,a,1,5 p,0,b,1,5 q,0,a,2,5",
            {"total": "m", "pool": True},
            {0: {"a": 3, "b": 1, "other": 6}},
        ),
        ("species,time,a,b x,0,1,2 y,0,3,4", {"where": {"species": "y"}}, {0: {"a": 3, "b": 4}}),
        ("id,time,type 7,0,a 9,0,a 12,1,b", {}, {0: ["a", "a"], 1: ["b"]}),
        ("no,time,type 1,0,a 2,0,a 1,1,b", {}, {0: ["a", "a"], 1: ["b"]}),
        ("tag,time,type x,0,a y,0,a", {}, {0: ["a", "a"]}),
        ("individual,time,allele 1,0,a 1,0,a 2,0,a 2,0,b", {}, {0: list("aaab")}),
        ("no,time,type,count 1,0,a,2 2,0,a,3 3,1,b,1", {}, {0: {"a": 5}, 1: ["b"]}),
        ("time,type,count,name,site 0,a,2,Ant,p 0,b,1,Bee,p 1,a,1,Ant,q", {}, {0: list("aab"), 1: ["a"]}),
        ("time,type 0,A 0,a 0,Aa 0,aa 0,AB 0,ab", {}, {0: ["A", "a", "Aa", "aa", "AB", "ab"]}),
        ("time,type 0,Adh 0,adh", {"layout": "long"}, {0: ["Adh", "adh"]}),
        ("# time, a, b\n# sizes: 1, 2, 3\ntime\ta\tb\n0\t1\t2\n# later, 2, 3\n", {}, {0: list("abb")}),
        ("# time,a,b\n0,1,2", {}, {0: list("abb")}),
        ("type,time #1,0", {}, {0: ["#1"]}),
    ],
)
def test_understood(text, options, samples):
    assert read(text, **options) == ef.Data(samples)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("time,a,b,k 0,1,2,3 1,0,4,4", {}, "'k' is the sum.*--total-column"),
        ("time,a,genes 0,1,20 1,5,20 2,9,20", {}, "'genes' never changes"),
        ("time,variant,k,n 0,a,2,20", {}, "'k' may hold the counts"),
        ("time,a,n 0,21,20", {"total": "n"}, "line 2.*21, which is more than 20"),
        ("time,type,count,m 0,a,1,5 0,b,1,6", {"total": "m"}, "line 3.*one sample or two"),
        (LOCI, {}, "line 4.*'locus' separates.*--where 'locus=L2'.*--pool"),
        (LOCI, {"layout": "long"}, "'locus' separates"),
        (LOCI, {"where": {"locus": "L3"}}, "no row has 'L3'.*'L1', 'L2'"),
        (LOCI, {"where": {"gene": "L1"}}, "one of the columns"),
        (LOCI, {"where": "locus=L1"}, "--where"),
        ("time,tank,a,b 0,1,2,3 0,2,4,5", {"pool": True}, "repeated.*call it 'group'"),
        (WIDE_LOCI, {"total": "depth"}, "'locus' separates"),
        ("site,time,type,count 1,0,a,3 2,0,a,4 3,1,a,3", {}, "'site' separates"),
        ("flask,time,type,count 1,0,a,3 2,0,a,4", {}, "'flask' separates"),
        ("site,time,allele p,0,A q,0,G", {}, "'site' separates"),
        ("snp_id,time,allele L1,0,A L2,1,G", {}, "'snp_id' separates"),
        ("time,type 0,Derived 1,derived", {}, "'Derived' and 'derived'"),
        ("time,WT,wt 0,1,2", {}, "'WT' and 'wt'"),
        ("time,type 0,sp 1,sp.", {}, "one type or two"),
        ("time,type 0,A 1,\N{FULLWIDTH LATIN CAPITAL LETTER A}", {}, "one type or two"),
        ("time,type 0,a 0,#N/A", {}, "line 3.*spreadsheet's error"),
        ("time,a,b,c 0,1,2,NA", {}, "column 'c'"),
        ("# generations: 0, 10\n# sizes: 20, 20\nlocus\tx1\nL1\t2", {}, "line 3.*no column for the time"),
        ("0 20 2\n10 20 7", {}, "header is missing"),
        ("0,a,2 1,b,3", {}, "header is missing"),
        ("year,tits 2001,14 2002,25", {}, "single column of counts.*--layout wide.*--total-column"),
    ],
)
def test_refused(text, options, message):
    with pytest.raises(ef.ExactFilterError, match=message):
        read(text, **options)


def test_the_data_know_what_was_left_out():
    data = read("id,time,a,b,note 1,0,1,2,wet")
    assert (data.labels, data.left_out) == (("a", "b"), ("id", "note"))


def test_a_frame_takes_the_same_options():
    frame = pytest.importorskip("pandas").read_csv(io.StringIO(WIDE_LOCI.replace(" ", "\n")))
    assert ef.as_data(frame, total="depth", where={"locus": 1}) == ef.Data(K_OF_N)
    with pytest.raises(ef.ExactFilterError, match="pool=True"):
        ef.as_data(frame, total="depth")


def workbook(*rows, saved=None):
    """With the value `saved` for each formula."""
    book = openpyxl.Workbook()
    for row in (["time", "type", "count"], *rows):
        book.active.append(row)
    book.save(plain := io.BytesIO())
    with zipfile.ZipFile(plain) as original, zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in original.namelist():
            part = original.read(name)
            for empty in (b"<v />", b"<v/>", b"<v></v>") if saved else ():
                part = part.replace(empty, b"<v>%s</v>" % saved)
            archive.writestr(name, part)
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize(("row", "saved"), [(["=A2+1", "=B2", "=C2"], None), ([1, "a", "=C2"], b"0")])
def test_formulas_without_values(row, saved):
    with pytest.raises(ef.ExactFilterError, match=r"line 3.*no saved value"):
        ef.read_data(workbook([0, "a", 2], row, saved=saved))


def test_formulas_with_values():
    assert ef.read_data(workbook([0, "a", "=1+1"], saved=b"2")) == ef.Data({0: {"a": 2}})


def test_an_error_cell_is_no_type():
    with pytest.raises(ef.ExactFilterError, match="#N/A"):
        ef.read_data(workbook([0, "#N/A", 2]))


def test_a_float32_time_has_no_noise():
    data = ef.read_data(workbook([float(np.float32(0.1)), "a", 1], [0.1234567890123, "a", 1]))
    assert data == ef.Data({"0.1": ["a"], "0.1234567890123": ["a"]})


@pytest.mark.parametrize("name", ["hour", "DOY", "day_of_year", "Quarter", "Temperature(C)", "latitude"])
def test_a_part_of_the_time_or_a_covariate_is_no_type(name):
    text = f"time,{name},a,b 1,4,2,3 2,1,1,5 3,2,4,4"
    with pytest.raises(ef.ExactFilterError, match="may not be the name of a type"):
        read(text)
    assert read(text, layout="wide").labels == (name, "a", "b")


@pytest.mark.parametrize("name", ["All", "overall"])
def test_the_margin_of_a_pivot_table_is_no_type(name):
    text = f"time,type,count 0,a,2 0,b,3 0,{name},5"
    with pytest.raises(ef.ExactFilterError, match="row of totals"):
        read(text)
    assert read(text, layout="long").labels == ("a", "b", name)


def test_an_empty_column_of_exposures_is_no_type():
    data = ef.read_data(io.StringIO("time,a,b,exposure\n0,1,2,\n1,3,4,"))
    assert (data, data.left_out) == (ef.Data({0: {"a": 1, "b": 2}, 1: {"a": 3, "b": 4}}), ("exposure",))
    with pytest.raises(ef.ExactFilterError, match="'exposure' holds no numbers"):
        ef.DawsonWatanabe(1, 1).filter(data)
