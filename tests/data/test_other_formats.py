import io
import json
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from convexdsl.data import Table, files, read_array, read_container, read_table, table_from
from convexdsl.errors import ModelError
from tests.mutation import mutated

A = np.array([[1.5, 0, 3], [0, -2, 0]])


def written(write, *arguments, **options):
    stream = io.BytesIO()
    write(stream, *arguments, **options)
    return stream.getvalue()


def workbook(stream):
    book = openpyxl.Workbook()
    for row in A.tolist():
        book.active.append(row)
    sheet = book.create_sheet("Costs")
    for row in [
        ["Prices"],
        [],
        [None, "day", "id", "cost"],
        [None, datetime(2024, 1, 2), 7.0, 1.234],
    ]:
        sheet.append(row)
    sheet.append([None, datetime(2024, 1, 3), 8, "#DIV/0!"])
    book.save(stream)


MATLAB = {"A": A, "S": sparse.csc_array(A), "k": 3, "names": np.array(["a", "bc"], object)}
JSON = {"A": A.tolist(), "k": 3, "cost": {"oats": 3}, "t": [{"id": 1, "x": 2.5}, {"id": 2}]}
FILES = {
    "a.npy": written(np.save, A),
    "a.npz": written(np.savez, A=A, k=3, names=["a", "bc"]),
    "s.npz": written(sparse.save_npz, sparse.csr_array(A), compressed=False),
    "a.mtx": written(scipy.io.mmwrite, A),
    "s.mtx": written(scipy.io.mmwrite, sparse.coo_array(A)),
    "a.mat": written(scipy.io.savemat, MATLAB),
    "a.json": json.dumps(JSON).encode(),
    "a.libsvm": b"+1 1:1.5 3:3 # a remark\r\n-1 2:-2\r\n",
    "a.xlsx": written(workbook),
    "a.csv": b'Title\nname,x,y\n"a, b",1.5,2\nc,3,4\n',
    "b.csv": b"1,5;2\n3;4,25\n",
    "a.txt": b"# x y\n1 2\n3 4\n",
}


@pytest.fixture
def saved(tmp_path):
    def saved(name, data=None):
        (tmp_path / name).write_bytes(FILES[name] if data is None else data)
        return tmp_path / name

    return saved


@pytest.mark.parametrize("name", ["a.npy", "a.mtx", "a.xlsx"])
def test_dense_arrays(saved, name):
    assert_array_equal(read_array(saved(name)), A, strict=True)


@pytest.mark.parametrize("name", ["s.npz", "s.mtx"])
def test_sparse_stays_sparse(saved, name):
    assert_array_equal(read_array(saved(name)).toarray(), A)


@pytest.mark.parametrize("form", [np.asarray, sparse.coo_array])
@pytest.mark.parametrize(("symmetry", "sign"), [("symmetric", 1), ("skew-symmetric", -1)])
def test_matrix_market_triangles(saved, form, symmetry, sign):
    square = np.arange(9.0).reshape(3, 3) ** 2
    matrix = square + sign * square.T
    data = written(scipy.io.mmwrite, form(matrix), symmetry=symmetry)
    assert_array_equal(sparse.coo_array(read_array(saved("m.mtx", data))).toarray(), matrix)


@pytest.mark.parametrize("name", ["a.npz", "a.mat", "a.json"])
def test_parts(saved, name):
    parts = read_container(saved(name))
    assert_array_equal(parts["A"], A, strict=True)
    assert_array_equal(parts["k"], np.array(3.0), strict=True)
    with pytest.raises(ModelError, match="no part 'B'"):
        parts.part("B")


def test_matlab_sparse_matrices_and_labels(saved):
    parts = read_container(saved("a.mat"))
    assert_array_equal(parts["S"].toarray(), A)
    assert parts["names"].tolist() == ["a", "bc"]


def test_json_records_and_labelled_numbers(saved):
    parts = read_container(saved("a.json"))
    assert parts["cost"] == {"oats": 3}
    assert parts["t"].column("id").keys().tolist() == [1, 2]
    with pytest.raises(ModelError, match=r"row 2, column 'x'.*empty"):
        parts["t"].column("x").numbers()


def test_libsvm(saved):
    parts = read_container(saved("a.libsvm"))
    assert_array_equal(parts["features"].toarray(), A)
    assert parts["labels"].tolist() == [1, -1]
    from_zero = read_container(saved("z.libsvm", b"1 0:5 1:6\n2\n"))
    assert from_zero["features"].toarray().tolist() == [[5, 6], [0, 0]]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_libsvm_file_of_many_pieces(saved, monkeypatch, end):
    monkeypatch.setattr(files, "_CHUNK_BYTES", 16)
    lines = [b"# head", *(b"%d %d:2 1:0.5" % (k, k + 2) for k in range(40)), b"", b"40 0:7"]
    parts, wanted = read_container(saved("a.libsvm", end.join(lines))), 2 * np.eye(41, 42, 2)
    wanted[:40, 1], wanted[40, 0] = 0.5, 7
    assert_array_equal(parts["features"].toarray(), wanted)
    assert parts["labels"].tolist() == list(range(41))
    with pytest.raises(ModelError, match=r"b\.libsvm:44:5"):
        read_container(saved("b.libsvm", end.join([*lines, b"1 3:x"])))


def test_a_named_sheet(saved):
    table = read_table(saved("a.xlsx"), "costs")
    assert table.names == ("day", "id", "cost")
    assert table.column("day").keys().tolist() == ["2024-01-02", "2024-01-03"]
    assert table.column("id").keys().tolist() == [7, 8]
    assert table.column("cost").numbers(np.array([0])).tolist() == [1.234]
    with pytest.raises(ModelError, match=r"row 5, column 'cost'.*#DIV/0!"):
        table.column("cost").numbers()
    with pytest.raises(ModelError, match="did you mean 'Costs'"):
        read_table(saved("a.xlsx"), "Cost")


def test_numbers_stored_as_text_have_their_own_decimal_mark():
    table = table_from(pd.DataFrame({"x": ["0,5", 1.234, "1.234"]}), "t")
    assert table.column("x").numbers().tolist() == [0.5, 1.234, 1234]


def test_data_frames():
    columns = {"name": ["a", "NA"], "n": pd.array([1, None]), "flag": [True, False], 7: [1.0, 2.0]}
    table = table_from(pd.DataFrame(columns).set_index("name"), "t")
    assert table.column("name").keys().tolist() == ["a", "NA"]
    assert table.matrix(["flag", "7"]).tolist() == [[1, 1], [0, 2]]
    assert table.column("7").keys().tolist() == [1, 2]
    with pytest.raises(ModelError, match="row 2, column 'n'"):
        table.column("n").numbers()
    assert table_from(A, "t") is None


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.npy", written(np.save, np.array([{}], object)), "pickle"),
        ("a.npz", written(np.savez, A=np.array([{}], object)), "pickle"),
        ("a.npy", written(np.save, np.array([[1, np.nan]])), "row 1, column 2.*NaN"),
        ("a.npy", written(np.save, np.array([1j])), "complex"),
        ("a.mtx", b"%%MatrixMarket matrix array real general\n99999 99999\n1\n", "limit"),
        ("a.mtx", b"%%MatrixMarket matrix array real general\n1 1\n1,5", "a.mtx:3:1"),
        ("a.json", b"[[1, 2], [3]]", "differ in length"),
        ("a.json", b'[[1, "2"]]', r'entry \[1, 2\].*"2"'),
        ("a.json", b'{"a": 1, "a": 2}', "repeated"),
        ("a.json", b"[1,\n 2,]", "a.json:2:"),
        ("a.json", b"[" * 100_000, "JSON"),
        ("a.libsvm", b"1 2:1\n1 2:1 2:3\n", "a.libsvm:2:7"),
        ("a.libsvm", b"1 2 3\n", "index:value"),
        ("a.csv.gz", b"1,2", "cannot read"),
        ("a.pkl", b"", "ending"),
        ("a.npz", None, "3 parts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(saved, name, data, words):
    with pytest.raises(ModelError, match=words):
        read_array(saved(name, data))


def use(value):
    """Every number that can be had from it."""
    if isinstance(value, Table):
        columns = [column for column in value.columns if len(column.keys()) and column.is_numeric]
        return np.ravel([column.numbers() for column in columns])
    if isinstance(value, dict):
        return np.array([*value.values()], float)
    if sparse.issparse(value):
        return value.data
    if isinstance(value, np.ndarray):
        return value.ravel() if value.dtype.kind == "f" else []
    return np.concatenate([[], *map(use, value.values())])


@pytest.mark.parametrize("name", FILES)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, name, data):
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(data.draw(mutated(FILES[name])))
    for read in (read_array, read_table, read_container):
        try:
            assert not np.isnan(use(read(path))).any()
        except ModelError as error:
            assert name in str(error)


def test_a_formula_without_a_saved_value_is_no_empty_cell(tmp_path):
    book = openpyxl.Workbook()
    for row in ["item", "cost"], ["a", 1], ["b", "=B2*2"]:
        book.active.append(row)
    book.save(tmp_path / "f.xlsx")
    with pytest.raises(ModelError, match=r"(?s)row 3.*=B2\*2.*no saved value"):
        read_table(tmp_path / "f.xlsx").with_empty(0).column("cost").numbers()


def test_json_gives_nested_labels_and_tuples(command, write):
    parts = {
        "cost": {"a": {"x": 1, "y": 2}, "b": {"x": 3, "y": 4}},
        "kind": {"a": "y", "b": "x"},
        "E": [["a", 1], ["b", 10]],
    }
    model = write(
        'set S = ["a", "b"]\nset K = ["x", "y"]\nset E in (S, 1..10) = [("a", 2)]\n'
        "param cost[S, K]\nparam kind[S] in K\n"
        "minimize sum(t * cost[s, kind[s]] for (s, t) in E)"
    )
    data = write(json.dumps(parts), "d.json")
    assert command("solve", model, "--data", data, "--json").json["objective"] == 2 + 10 * 3
