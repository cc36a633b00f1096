"""Samples from files: every way of saving a table gives the same data, or a refusal that names the fix."""

import datetime
import io
import sys
import zipfile

import openpyxl
import pytest
from sympy import Rational

from exactfilter.data.samples import Data
from exactfilter.errors import ExactFilterError, TooLargeError
from exactfilter.reading import sources
from exactfilter.reading.readers import read_data

TEXT = "time,type,count\n0,dérivé,2\n0,b,0\n0.5,dérivé,1\n0.5,b,3\n"
EXPECTED = Data({0: {"dérivé": 2, "b": 0}, "1/2": {"dérivé": 1, "b": 3}})


def read(text, **options):
    return read_data(io.BytesIO(text.encode()), **options)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(file := io.BytesIO())
    return io.BytesIO(file.getvalue())


SPELLINGS = {
    "plain": TEXT,
    "semicolons": TEXT.replace(",", ";"),
    "tabs": TEXT.replace(",", "\t"),
    "decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "quoted decimal commas": TEXT.replace("0.5", '"0,5"'),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "spaces": TEXT.replace(",", " , ").replace("b", '"b"'),
    "empty rows": TEXT.replace("\n", "\n\n,,\n"),
    "trailing delimiter": TEXT.replace("\n", ",\n"),
    "title": "Horses, by year\nDate,2024-01-31\n\n" + TEXT,
    "fraction": TEXT.replace("0.5", "1/2"),
    "exponent": TEXT.replace("0.5", "5E-1").replace(",3", ",3.0"),
    "decomposed accents": TEXT.replace("é", "e\N{COMBINING ACUTE ACCENT}"),
    "synonyms, any order": "N,Allele,Year (AD)\n3,b,.5\n2,dérivé,0\n1,dérivé,0.50\n0,b,0",
    "repeated rows": TEXT.replace("0.5,b,3", "0.5,b,1\n1/2,b,2"),
    "row numbers": '"","time","type","count"\n"1",0,"dérivé",2\n"2",0,"b",0\n"3",0.5,"dérivé",1\n"4",0.5,"b",3',
    "wide": "time,dérivé,b\n0.5,1,3\n0,2,0",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_agree(spelling):
    assert read(SPELLINGS[spelling]) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings_agree(encoding):
    assert read_data(io.BytesIO(TEXT.encode(encoding))) == EXPECTED


@pytest.mark.parametrize(("label", "encoding"), [("città", "cp1252"), ("żółty", "cp1250"), ("красный", "cp1251")])
def test_code_pages(label, encoding):
    assert read_data(io.BytesIO(f"time,type\n0,{label}\n".encode(encoding))).labels == (label,)


def test_an_accent_far_down_the_file():
    text = "time,type\n" + "0,ancestral\n" * 20_000 + "1,dérivé\n"
    assert read_data(io.BytesIO(text.encode("cp1252"))) == Data({0: {"ancestral": 20_000}, 1: ["dérivé"]})


def test_sources_agree(tmp_path, monkeypatch):
    path = tmp_path / "samples.csv"
    path.write_text(TEXT, encoding="utf-8-sig")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode("utf-16"))))
    with path.open(encoding="utf-8") as file:
        assert read_data(path) == read_data(str(path)) == read_data(file) == read_data("-") == EXPECTED


def test_labels_stay_as_typed():
    labels = ("NA", "007", "1.0", "1", "A", "a", "5'UTR", "'quoted'", "day")
    assert read("time,type\n" + "".join(f"0,{label}\n" for label in labels)).labels == labels


def test_one_apostrophe_before_a_formula_is_removed():
    assert read("time,type\n0,'=1+1\n0,''-x\n0,'a\n0,@b").labels == ("=1+1", "'-x", "'a", "@b")
    assert read("time,'+,'-\n0,1,2").labels == ("+", "-")


@pytest.mark.parametrize(
    ("cell", "options", "time"),
    [
        ("0.1000000000000000000000001", {}, Rational(10**24 + 1, 10**25)),
        ("1970-02-01", {}, 31),
        ("1970-01-02 06:00", {}, Rational(5, 4)),
        ("\N{MINUS SIGN}20 000", {}, -20_000),
        ("1.234", {"decimal": "."}, Rational(1234, 1000)),
        ("1.234", {"decimal": ","}, 1234),
        ("1,234.5", {"decimal": "."}, Rational(2469, 2)),
    ],
)
def test_times_are_exact(cell, options, time):
    assert read(f"time;type\n{cell};a", **options).times == (time,)


def test_other_cells_settle_the_decimal_mark():
    assert read("time;type\n1,250;a\n0,5;a").times == (Rational(1, 2), Rational(5, 4))
    assert read("time,type\n1.250,a").times == (Rational(5, 4),)


@pytest.mark.parametrize(
    "cell", ["NA", "t", "01/02/2024", "2020-13", "2019/20", "01/2024", "1+1", "1/0", "inf", "2024-02-30", ""]
)
def test_a_time_is_a_number_or_a_date(cell):
    with pytest.raises(ExactFilterError, match="line 3, column 'time'"):
        read(f"time,type\n0,a\n{cell},b")


@pytest.mark.parametrize(
    ("text", "message", "options", "samples"),
    [
        ("time;type\n1,234;a", "line 2.*'1,234'.*--decimal", {"decimal": "."}, {1234: ["a"]}),
        ("time,type,seen\n0,a,2", "'seen'.*--count-column", {"count": "Seen"}, {0: ["a", "a"]}),
        ("time,type,mass\n0,a,2", "'mass'.*--layout long", {"layout": "long"}, {0: ["a"]}),
        ("year,month,type\n1,2,a", "--time-column", {"time": "month", "layout": "long"}, {2: ["a"]}),
        ("Title\nwhen,type\n1,a", "line 2.*--time-column", {"time": "when"}, {1: ["a"]}),
        ("time,morph\n0,1", "--type-column", {"type": "morph"}, {0: ["1"]}),
        ("time,morph,seen\n0,1,2\n0,2,1", "line 3.*repeated", {"type": "morph", "count": "seen"}, {0: list("112")}),
        ("time,a,Total\n0,1,1", "'Total'.*--layout wide", {"layout": "wide"}, {0: ["a", "Total"]}),
        ("time,type\n0,a\n0,total", "line 3.*totals", {"layout": "long"}, {0: ["a", "total"]}),
        ("epoch,A,T\n5,1,1", "'T'.*--time-column", {"time": "epoch"}, {5: ["A", "T"]}),
        ("time|type\n0|a", "--delimiter", {"delimiter": "|"}, {0: ["a"]}),
    ],
)
def test_an_ambiguity_is_refused_and_its_fix_works(text, message, options, samples):
    with pytest.raises(ExactFilterError, match=message):
        read(text)
    assert read(text, **options) == Data(samples)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("time,type\n", "no rows"),
        ("time,type,count\n0,a,-1", "line 2.*'-1' is not a whole number"),
        ("time,type,count\n0,a,1.5", "'1.5' is not a whole number"),
        ("time,a,b\n0,1,", "line 2, column 'b'.*write 0"),
        ("time,type,count\n0,,1", "type is missing"),
        ("time,a,b\n0,1,2\nTotal,1,2", "line 3.*totals"),
        ("time,a,b,k\n0,1,2,3\n1,0,4,4\n2,2,2,4", "'k' is the sum"),
        ("time,a,a\n0,1,2", "2 columns are named 'a'"),
        ("time,type\n0,a\n0,5,a\n1,b", "line 3.*no name"),
        ('time,type,note\n0,a,"x\n1,b,y', "line 2.*never closed"),
        ('time,type\n0,"\n1,"', "stray quote"),
        ("time,type\n0,ancestral\n0,derived\0\n1,derived", "line 3.*NUL"),
        ("0,a,1\ntime,type,count\n1,b,2", "line 1.*above the header"),
        ("time;type\n0.5;a\n0,5;a", "line 3.*one mark"),
        ("time,type\n2020,a\n2020-01-01,a", "mix dates and numbers"),
        ("time,type\n1e999999999,a", "digits"),
    ],
)
def test_bad_tables(text, message):
    with pytest.raises(ExactFilterError, match=message):
        read(text)


def test_bad_sources(tmp_path):
    for source, message in [
        (tmp_path / "absent.csv", "cannot read .*absent.csv"),
        (tmp_path, "cannot read"),
        (3, "give a path"),
        (io.BytesIO(bytes(range(256)) * 4), "neither text nor"),
        (io.BytesIO(b"PK\x03\x04 cut short"), "not a readable .xlsx"),
        (io.TextIOWrapper(io.BytesIO(TEXT.encode("cp1252")), encoding="utf-8"), "not utf-8"),
    ]:
        with pytest.raises(ExactFilterError, match=message):
            read_data(source)


@pytest.mark.parametrize("option", ["time", "type", "count", "layout", "sheet", "decimal", "encoding", "delimiter"])
def test_a_bad_option_is_named(option):
    with pytest.raises(ExactFilterError, match=f"--{option}"):
        read(TEXT, **{option: "nonsense"})


def test_size_limits(monkeypatch):
    monkeypatch.setattr(sources, "MAX_BYTES", 10_000)
    monkeypatch.setattr(sources, "MAX_CELLS", 100)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 20_000)
    for content, message in [(b"a" * 10_001, "MB"), (TEXT.encode() * 10, "cells"), (packed.getvalue(), "unpacked")]:
        with pytest.raises(TooLargeError, match=message):
            read_data(io.BytesIO(content))


def test_workbook_cells():
    rows = [["Horses"], [], ["Time", "Type", "Count"], [0.1, "007", 2], [1.234, 7, "1"], ["1/3", "'=a", 0]]
    expected = Data({"1/10": {"007": 2}, "1234/1000": {"7": 1}, "1/3": {"'=a": 0}})
    assert read_data(workbook(notes=[["Read me"]], samples=rows)) == expected
    assert read_data(workbook(wide=[["date", 1, 2], [datetime.date(1970, 1, 3), 4, 0]])) == Data({2: {"1": 4, "2": 0}})


def test_choice_of_sheet():
    sheets = {"first": [["time", "type"], [0, "a"]], "second": [["time", "type"], [1, "b"]]}
    with pytest.raises(ExactFilterError, match=r"'first', 'second'.*--sheet"):
        read_data(workbook(**sheets))
    assert read_data(workbook(**sheets), sheet="second") == Data({1: ["b"]})
