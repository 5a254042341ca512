"""Parameters, sets and tables: from files, from the text and from Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from convexdsl.errors import ModelError
from convexdsl.lowering.values import MissingValue, Values
from convexdsl.syntax import parse
from tests.lowering.helpers import evaluated, lines

SETS = 'set S = ["oats", "milk"] | set U = ["a", "b"] | '
FILES = {
    "foods.csv": "name,cost,kind\nmilk,9,wet\noats,3,dry\n",
    "wide.csv": "name,b,a,note\nmilk,4,3,x\noats,2,1,y\n",
    "long.csv": "s,u,v\nmilk,b,2\noats,a,1\n",
    "ids.csv": "id,v\n9007199254740993,1\n9007199254740992,2\n",
    "repeated.csv": "name,cost\noats,3\noats,9\n",
    "gap.csv": "name,cost\noats,3\nmilk,\n",
    "short.csv": "name,cost\noats,3\n",
    "typo.csv": "name,cost\noats,3\nmilc,4\n",
    "block.csv": "1,2\n3,4\n5,6\n",
    "row.csv": "1,2,3\n",
    "cost.json": '{"milk": 9, "oats": 3}',
}


@pytest.fixture(autouse=True)
def files(write):
    for name, text in FILES.items():
        write(text, name)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('table t = load("foods.csv") | param r0[S] = 2 * t.cost by name', [6, 18]),
        ('table t = load("wide.csv") | param r0[S, U] = t by name', [[1, 2], [3, 4]]),
        ('table t = load("long.csv") | param r0[S, U] = t.v by s, u default 7', [[1, 7], [7, 2]]),
        (
            'table t = load("long.csv") | set E in (S, U) = (t.s, t.u) | param r0[E] = t.v by s, u',
            [2, 1],
        ),
        ('table t = load("ids.csv") | set I = t.id | param r0[I] = t.v by id', [1, 2]),
        ('table t = load("foods.csv") | param r0[m, n] = drop(t, "name", "kind")', [[9], [3]]),
        ('param r0[S] = {"milk": 9, "oats": 3}', [3, 9]),
        ('param r0[S] = load("cost.json")', [3, 9]),
        (
            'param A[m, n] = load("block.csv") | param b[m] = load("row.csv") | param r0 = A\' * b',
            [22, 28],
        ),
        ("param r0[t in 0..2] = t^2 + len(S)", [2, 3, 6]),
        ('param r0[S] = 5 | table unused = load("absent.csv")', [5, 5]),
        (
            'table t = load("foods.csv") | set K = ["dry", "wet"] | param w[K] = [10, 20]'
            " | param kind[S] in K = t.kind by name | param r0[s in S] = w[kind[s]]",
            [10, 20],
        ),
    ],
)
def test_declared_values(text, expected):
    assert evaluated(f"{SETS}{text} | let r = r0").array.tolist() == expected


@pytest.mark.parametrize(
    ("file", "place", "words"),
    [
        ("repeated.csv", ("repeated.csv", 3), '"oats" is repeated'),
        ("gap.csv", ("gap.csv", 3), "empty cell"),
        ("typo.csv", ("typo.csv", 3), 'did you mean "milk"'),
        ("short.csv", ("model.cvx", 4), 'no value for "milk"'),
        ("absent.csv", ("model.cvx", 3), "cannot read"),
    ],
)
def test_bad_tables_name_the_cell(file, place, words):
    with pytest.raises(ModelError, match=words) as caught:
        evaluated(f'{SETS}table t = load("{file}") | param c[S] = t.cost by name | let r = c')
    assert (caught.value.place.file, caught.value.place.line) == place


@pytest.mark.parametrize(
    "given",
    [
        [3, 9],
        np.array([[3], [9]]),
        {"milk": 9, "oats": 3},
        pd.Series({"milk": 9, "oats": 3}),
        pd.DataFrame({"food": ["milk", "oats"], "price": [9, 3]}),
        Path("cost.json"),
        Path("foods.csv"),
    ],
)
def test_a_vector_can_be_replaced(given):
    text = f'{SETS}table t = load("absent.csv") | param c[S] = t.cost by name | param d = 2 * c'
    assert evaluated(f"{text} | let r = d", c=given).array.tolist() == [6, 18]


FRAME = pd.DataFrame({"b": [4, 2], "a": [3, 1]}, index=["milk", "oats"])


@pytest.mark.parametrize(
    "given",
    [FRAME, FRAME.stack(), FRAME.to_dict("index"), sparse.csr_matrix([[1, 2], [3, 4]])],
)
def test_a_matrix_can_be_given(given):
    assert evaluated(f"{SETS}param c[S, U] | let r = c", c=given).array.tolist() == [[1, 2], [3, 4]]


def test_sets_and_tables_can_be_replaced():
    text = f"{SETS}set E in (S, S) = [(i, i) for i in S] | let r = [1 for (i, j) in E]"
    assert evaluated(text, S=["x", "y"]).axes[0].labels() == [("x", "x"), ("y", "y")]
    assert evaluated(text, E=[("milk", "oats")]).axes[0].labels() == [("milk", "oats")]
    text = 'table t = load("absent.csv") | param c[n] = t.cost | let r = n * c'
    assert evaluated(text, t={"cost": [1, 2]}).array.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("text", "given", "words"),
    [
        ("param r0[S]", {"r0": [1, 2, 3]}, "length 2, and its data is a vector of length 3"),
        ("param r0[S]", {"r0": [1, np.nan]}, r"r0\[2\] is NaN"),
        ("param r0[S]", {"r0": [1, [2]]}, "rectangular"),
        ("param r0[S]", {"r0": pd.Series([1, 2])}, "has no keys"),
        ("param r0 = 1", {"r00": 2}, "did you mean r0"),
        ("param r0[n] = [1, 2]", {"n": 2}, "can't be set"),
        ("param a[n] = [1, 2] | param r0[n]", {"r0": [1]}, "n = 2 comes from a"),
        ("param r0[3] nonneg = [1, -2, 3]", {}, r"r0\[2\] is -2"),
        ("param r0 positive = 1", {"r0": 0}, "declared positive"),
        ("param r0[2, 2] symmetric = [1, 1; 2, 1]", {}, r"r0\[1, 2\] is 1 and r0\[2, 1\] is 2"),
        ("param r0[2, 2] psd = [1, 2; 2, 1]", {}, "declared psd"),
        ("param r0[2, 2] pd = [1, 1; 1, 1]", {}, "singular"),
        ("param r0[2] in S", {"r0": ["oats", "rye"]}, '"rye", which is not in S'),
        ('set E in (S, U) = [("oats", "c")] | param r0 = len(E)', {}, '"c", which is not in U'),
    ],
)
def test_bad_values(text, given, words):
    with pytest.raises(ModelError, match=words):
        evaluated(f"{SETS}{text} | let r = r0", **given)


def test_a_missing_value_is_its_own_kind_of_error():
    with pytest.raises(MissingValue, match="a has no value"):
        evaluated("param a | let r = a")


def test_only_what_changed_is_worked_out_again():
    model = parse(lines("param a[n] | param b = 2 * a | param c = 1 | param d[3] = c"))
    array = np.ones(2)
    first = Values(model, {"a": array})
    kept = first.parameter("d")
    assert Values(model, {"a": array}, first).has_kept("abcd", first)

    array[0] = 5
    second = Values(model, {"a": array}, first)
    assert [name for name in "abcd" if not second.has_kept([name], first)] == ["a", "b"]
    assert second.parameter("d") is kept
    assert second.labelled("b").array.tolist() == [10, 2]


def test_a_file_that_has_changed_is_read_again(write):
    model = parse(lines('table t = load("short.csv") | param c[n] = t.cost'))
    first = Values(model)
    assert first.labelled("c").array.tolist() == [3]
    write("name,cost\noats,3\nmilk,9\n", "short.csv")
    assert Values(model, {}, first).labelled("c").array.tolist() == [3, 9]
