import csv
import gzip
import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from convexdsl.data import files, read_array, read_table
from convexdsl.data.delimited import Line, TextCells
from convexdsl.data.tidy import TidyCells, tidy_spans
from convexdsl.errors import ModelError

CLEAN = "name,week,unit cost\ncorn,1,0.21\nsoy meal,2,-1234.5\nNA,3,1.125\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="t.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return saved


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", " ,  "),
        CLEAN.replace(",soy", ', "soy').replace("unit cost", ' "Unit\nCOST"'),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("cost,", "cost"),
        CLEAN.replace(",1,", ",1.0,").replace(",2,", ",2.0,"),
        CLEAN.replace("-1234.5", '"−1,234.5"'),
        "Feed prices, March\n\n" + CLEAN,
        "Feed prices,,\nDraft,,\n" + CLEAN,
        "# one, two, three\n" + CLEAN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS.replace("1234", "1.234"),
        SEMICOLONS.replace(";", "\t"),
        CLEAN.replace(",", ";"),
    ],
)
def test_however_it_was_saved(saved, text):
    table = read_table(saved(text))
    assert (len(table.names), table.rows) == (3, 3)
    assert table.column("name").keys().tolist() == ["corn", "soy meal", "NA"]
    assert table.column("week").keys().tolist() == [1, 2, 3]
    assert table.column("unit cost").numbers().tolist() == [0.21, -1234.5, 1.125]


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("zip\n01234\n2\n", "zip", ["01234", "2"]),
        ("id\n9007199254740993\n-2\n", "id", [9007199254740993, -2]),
        ("name\nPlant 1\nPlant 2\n", "name", ["Plant 1", "Plant 2"]),
        ("full name\nsoy meal\n", "full name", ["soy meal"]),
        ('name,x\n"a, ""b""",1\nc;d,2\n', "name", ['a, "b"', "c;d"]),
        ("name  x\ncorn  1\noats\t2\n", "name", ["corn", "oats"]),
        ("# u v\n1 2\n3 4\n", "v", [2, 4]),
        ("name,2020,2021\ncorn,1,2\n", "2021", [2]),
        ("a,A\n1,2\n", "A", [2]),
        ("a,b\n", "b", []),
    ],
)
def test_keys(saved, text, name, expected):
    assert read_table(saved(text)).column(name).keys().tolist() == expected


def test_one_column_with_decimal_commas(saved):
    assert read_table(saved("x\n1,5\n2\n3,25\n")).column("x").numbers().tolist() == [1.5, 2, 3.25]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a,x\np,1\n\nq,abc\n", 4, "row 4, column 'x': expected a number, found 'abc'"),
        ("a,x\np,1\nq,NaN\n", 3, "found 'NaN'"),
        ("a,x\np,1\nq,\n", 3, "an empty cell"),
        ("a,x\np,1_0\n", 2, "found '1_0'"),
        ('a,x\n"p\nq",1\nr,5%\n', 4, "percent"),
        ("a;x\np;1.234\n", 2, "ambiguous"),
        ("a\tx\np\t1,234\n", 2, "ambiguous"),
        ('a,x\np,"1,234"\n', 2, "ambiguous"),
        ("a;x\np;1,5\nq;2.5\n", 3, "one mark throughout"),
        ("a,x\np,1\nq,2,5\nr,3\ns,4\n", 3, "has 3 cells"),
        ("a,x\np,1,5\nq,2,5\n", 1, "which is the header"),
        ("1,2\n3,4\n", 1, "not a header"),
        ('x,a\n1,"p\n2,q\n3,r\n', 2, "quotes"),
        ("a,x\np,1\nq,2\nTotal,3\n", 4, "totals the rows"),
        (b"a,x\nZ\xfcrich,1\n", 2, "UTF-8"),
        ("\n\n", 0, "no data"),
        ("a,x\n1,2\n3\n", 3, "has 1 cell,"),
        ("a,b,x\n1,2,3\n4,5\n", 3, "has 2 cells, but"),
        ('x\n1\n""\n3\n', 3, "empty cell"),
    ],
)
def test_what_is_unclear_is_refused_at_its_line(saved, text, line, words):
    with pytest.raises(ModelError, match=words) as caught:
        read_table(saved(text)).column("x").numbers()
    assert caught.value.place.line == line


def test_the_caret_is_under_the_cell(saved):
    with pytest.raises(ModelError) as caught:
        read_table(saved("a,b,x\nno,no, no\n")).column("x").numbers()
    assert (caught.value.place.column, caught.value.place.width) == (8, 2)


def test_only_the_cells_that_are_needed_are_checked(saved):
    table = read_table(saved("a,x\n1,\n2,5\n"))
    assert table.column("x").is_numeric
    assert table.column("x").numbers(np.array([1])).tolist() == [5]
    assert table.matrix(["a", "A"]).tolist() == [[1, 1], [2, 2]]


@pytest.mark.parametrize(
    ("text", "names", "words"),
    [
        (CLEAN, ["weak"], "did you mean 'week'"),
        ("x,x\n1,2\n", ["x"], "both named"),
        (",x\n0,2\n", ["", "x"], "has no name"),
    ],
)
def test_columns_that_cannot_be_named(saved, text, names, words):
    with pytest.raises(ModelError, match=words):
        read_table(saved(text)).matrix(names)


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,3,4\n5,6,7,inf",
        " 1.5  2\t3 4\n5 6 7 inf\n",
        "1,5;2;3;4;\n5;6;7;inf;\n",
        "# made by NumPy\n1.5 2 3 4\n5 6 7 inf\n",
        "2,rows\n1.5,2,3,4\n5,6,7,inf\n",
    ],
)
def test_blocks(saved, text):
    assert read_array(saved(text)).tolist() == [[1.5, 2, 3, 4], [5, 6, 7, np.inf]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,b\n1,2\n", "row 1, column 1: .* found 'a'"),
        ("NA\n1\n2\n", "row 1, column 1"),
        ("#N/A,2\n3,4\n", "row 1, column 1"),
        ("1,2\n3,4,5\n6,7,8\n", "row 2 has 3 cells"),
        ("1,2,\n3,4,5\n6,7,8\n", "row 1, column 3"),
        ("1,,2\n3,,4\n", "row 1, column 2"),
        ("1,2\n3\n", "row 2 has 1 cell,"),
        ("1,2\n3,4\n5\n", "row 3 has 1 cell,"),
        ("1\n" * 50 + "2,3\n", "row 51 has 2 cells"),
        ('1\n""\n3\n', "row 2, column 1: .* empty"),
    ],
)
def test_no_cell_of_a_block_is_skipped(saved, text, words):
    with pytest.raises(ModelError, match=words):
        read_array(saved(text))


def test_gzip_is_unpacked_up_to_the_limit(saved, monkeypatch):
    assert read_table(saved(gzip.compress(CLEAN.encode()), "t.csv.gz")).rows == 3
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2**23)
    with pytest.raises(ModelError, match="limit"):
        read_table(saved(gzip.compress(bytes(2**24)), "t.csv.gz"))


def test_gzip_that_unpacks_out_of_all_proportion_is_refused_early(saved, monkeypatch):
    monkeypatch.setattr(files, "MAX_FREELY_UNPACKED_BYTES", 2**22)
    with pytest.raises(ModelError, match="times its size"):
        read_table(saved(gzip.compress(bytes(2**24)), "t.csv.gz"))


def test_a_table_imports_neither_pandas_nor_scipy(saved):
    script = (
        f"import sys, convexdsl.data as d; d.read_table({str(saved(CLEAN))!r}).matrix(['week']);"
        "assert not {'pandas', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


_LABELS = st.from_regex(r'[a-c]([a-c ,;"|\t]{0,5}[a-c])?', fullmatch=True)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(_LABELS, st.floats(allow_nan=False)), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_reads_what_the_csv_module_writes(tmp_path_factory, rows, delimiter, mark, quoting):
    rows = [*rows, ("a", 0.5)]
    text = io.StringIO()
    cells = [(label, repr(value).replace(".", mark)) for label, value in rows]
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("name", "x"), *cells])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    table = read_table(path)
    assert list(zip(table.column("name").keys(), table.column("x").numbers(), strict=True)) == rows


def test_keys_are_coded_in_order_of_first_appearance(saved):
    table = read_table(saved("a,k\nq,3\np,1\nq,3.0\n"))
    assert [part.tolist() for part in table.column("a").coded()] == [["q", "p"], [0, 1, 0]]
    assert [part.tolist() for part in table.column("k").coded()] == [[3, 1], [0, 1, 0]]


_CELLS = st.lists(st.sampled_from(["1", ".5", "-", "d", "e", "é", " ", '"', ","]), max_size=3)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(_CELLS, _CELLS), max_size=3), st.sampled_from(",\t "))
def test_the_tidy_reader_agrees_with_the_csv_module(rows, delimiter):
    text = "\n".join(delimiter.join(map("".join, row)) for row in [(["1"], ["a"]), *rows])
    general = TextCells("t", text.encode(), Line(1, 0, ""), delimiter, 2)
    if spans := tidy_spans(text.encode(), 0, delimiter, 2):
        tidy = TidyCells(*spans, general.locate)
        for column in (0, 1):
            assert tidy.texts(column) == general.texts(column)
            np.testing.assert_array_equal(tidy.values(column), general.values(column))
