"""Whatever the input, a reader returns or raises ExactFilterError."""

import contextlib
import io
import zipfile

import openpyxl
from hypothesis import given, settings
from hypothesis import strategies as st

from exactfilter.errors import ExactFilterError
from exactfilter.reading.readers import read_base, read_data, read_values

QUICK = settings(derandomize=True, max_examples=150, deadline=None, database=None)

HEADERS = ["time,type,count", "time,type", "year,a,b", "type,mass", "from,to,time,p", ",a,w", "t,,type"]
CELLS = st.one_of(
    st.sampled_from(["0", "1", "2", "a", "", "0.5", "1,234", "1/0", "1e99999", "NA", "total", "2024-01-31", '"', "()"]),
    st.text("0123456789.,/-+eD '\"\N{SUPERSCRIPT TWO}\N{ARABIC-INDIC DIGIT ONE}", max_size=8),
    st.text(max_size=4),
)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "decimal": st.sampled_from(".,"),
        "encoding": st.sampled_from(["utf-16", "latin-1", "hex", "idna", "\0"]),
        "delimiter": st.sampled_from([",", " ", "tab", "\0", '"']),
    },
)


def read_every_way(content, **options):
    for reader in read_data, read_base, read_values:
        with contextlib.suppress(ExactFilterError):
            reader(io.BytesIO(content), **options)


@QUICK
@given(st.binary(max_size=200), OPTIONS)
def test_bytes(content, options):
    read_every_way(content, **options)


@QUICK
@given(st.sampled_from(HEADERS), st.sampled_from(",;\t"), st.sampled_from([None, ".", ","]), st.data())
def test_tables(header, delimiter, decimal, data):
    names = header.split(",")
    rows = data.draw(st.lists(st.lists(CELLS, min_size=len(names), max_size=len(names)), max_size=4))
    read_every_way("\n".join(map(delimiter.join, [names, *rows])).encode(), decimal=decimal)


@settings(QUICK, max_examples=25)
@given(st.floats(0, 1), st.binary(max_size=3))
def test_damaged_workbooks(place, patch):
    book = openpyxl.Workbook()
    for row in [["time", "type", "weight"], [0, 1, 0.5]]:
        book.active.append(row)
    book.save(whole := io.BytesIO())
    with zipfile.ZipFile(whole) as original, zipfile.ZipFile(damaged := io.BytesIO(), "w") as archive:
        for name in original.namelist():
            part = original.read(name)
            cut = int(place * len(part))
            archive.writestr(name, part[:cut] + patch + part[cut + 1 :] if "sheet1" in name else part)
    read_every_way(damaged.getvalue())
