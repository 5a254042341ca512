"""A model that is solved again must answer as one that was just read."""

import os
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import convexdsl

DECLARATIONS = """
param A[m, n]
param b[m]
param c[n]
param top[n]
param w
param k = 2
var x[n] >= -1, <= top
let fit = A * x - b
"""
BODIES = {
    "lasso": "minimize sum_squares(fit) + w * norm(x, 1)",
    "linear": "minimize c' * x\nsubject to rows: A * x <= b",
    "ranges": "minimize sum_squares(x - c)\nsubject to rows: -w <= fit <= 2 + w",
    "form": "minimize w * quad_form(x, A' * A) + c' * x\nsubject to total: sum(x) == 0.5",
    "family": "minimize sum(huber(x - c, 1))\nsubject to up[i in 1..k]: x[i] + w <= x[i + 1]",
    "sized": "var s[k] >= 0\nminimize sum_squares(fit) + sum_squares(s - w)",
    "shared": "minimize w * norm(fit) + sum_squares(x - c)\nsubject to near: norm(fit) <= 9",
    "scaled": "minimize sum_squares(x - c)\nsubject to near: sum_squares(fit) <= 4 + 4 * w",
    "loose": "minimize sum_squares(fit)\nsubject to\nbox: abs(x) <= 0.4 + w\nall: norm(x, 1) <= 3",
    "cones": "minimize norm(fit) + c' * x\nsubject to up[i in 1..2]: x[i] + w * norm(x) <= 1",
    "groups": "minimize sum_squares(fit) + w * (norm(x[1..2]) + norm(x[3..4]))",
    "entropy": "minimize log_sum_exp(fit) - (0.1 + w) * sum(entr(x + 1))",
    "logistic": "minimize sum(logistic(fit)) + (1 + w) * sum_squares(x)",
}
DRAWS = {
    "A": lambda rng: rng.normal(size=(6, 4)) * (rng.random((6, 4)) < rng.choice([1, 1, 0.7])),
    "b": lambda rng: rng.normal(size=6) + 0.7,
    "c": lambda rng: rng.normal(size=4).round(rng.choice([0, 8, 8])),
    "top": lambda rng: rng.choice([-1, 0.5, 2, np.inf], 4, p=[0.05, 0.3, 0.55, 0.1]),
    "w": lambda rng: float(rng.choice([0, 0.3, 0.35, 1, 30])),
    "k": lambda rng: int(rng.integers(1, 4)),
}
FIRST = {name: draw(np.random.default_rng(3)) for name, draw in DRAWS.items()} | {
    "top": np.full(4, 2.0),
    "w": 0.5,
}
LASSO = DECLARATIONS + BODIES["lasso"]


def assert_alike(again, fresh):
    assert (again.status, again.problem_class) == (fresh.status, fresh.problem_class)
    assert again.warnings == fresh.warnings
    if fresh.status != "optimal":
        return
    assert again.objective == pytest.approx(fresh.objective, rel=2e-6, abs=1e-7)
    # A curved cone settles the point only to the root of the tolerance.
    near = 1e-5 if fresh.problem_class in ("LP", "QP") else 2e-3
    for name in fresh:
        assert again[name] == pytest.approx(fresh[name], rel=near, abs=near)
    for name in fresh.answer.constraints:
        assert again.slack(name) == pytest.approx(fresh.slack(name), rel=near, abs=near)
        assert again.multiplier(name) == pytest.approx(fresh.multiplier(name), rel=near, abs=near)


@pytest.mark.parametrize("body", BODIES)
@settings(derandomize=True, deadline=None, max_examples=8, phases=[Phase.generate])
@given(seed=st.integers(0, 10**6), changing=st.sets(st.sampled_from(sorted(DRAWS)), max_size=3))
def test_a_solve_does_not_depend_on_those_before_it(body, seed, changing):
    rng, text = np.random.default_rng(seed), DECLARATIONS + BODIES[body]
    model, values = convexdsl.parse(text), {name: draw(rng) for name, draw in DRAWS.items()}
    for _ in range(6):
        names = sorted(changing) if rng.random() < 0.8 else [rng.choice(sorted(DRAWS))]
        values |= {name: DRAWS[name](rng) for name in names}
        if rng.random() < 0.2:
            model.check(values)
        assert_alike(model.solve(values), convexdsl.parse(text).solve(values))


def solved_often(text, values):
    model = convexdsl.parse(text)
    return model, [model.solve(values) for _ in range(4)]


def test_a_small_change_keeps_the_binding_limits():
    model, results = solved_often(LASSO, FIRST)
    assert results[0].iterations > 1
    assert model.solve(FIRST | {"w": 0.501}).iterations == 1


@pytest.mark.parametrize(
    "body",
    [
        "minimize norm(fit)\nsubject to norm(x) <= w",
        "minimize c' * x\nsubject to\nsum_squares(x - c) <= 9 + w\nx >= -1",
        "minimize sum_squares(fit) + w * sum_squares(x)",
        "minimize sum(logistic(fit)) + w * norm(x, 1)",
        "maximize c' * x + w * sum(entr(x))\nsubject to sum(x) == 1",
    ],
)
def test_a_small_change_is_followed_without_iterating(body):
    text = DECLARATIONS.replace(" >= -1, <= top", "") + body
    model, _ = solved_often(text, FIRST)
    for w in (0.52, 0.55, 0.6):
        result = model.solve(FIRST | {"w": w})
        assert_alike(result, convexdsl.parse(text).solve(FIRST | {"w": w}))
    assert result.iterations == 1


@pytest.mark.parametrize("far", [1, 10, 100])
def test_a_tie_on_a_cone_is_broken_the_same_way_each_time(far):
    """With equal weights, any point between the two is best. `far` moves the solver's units."""
    text = "param w\nvar x[2]\nvar y\nminimize norm(x - [0.1, 0.2]) + w * norm(x + 0.3)"
    text += f" + (y - {far})^2"
    model, _ = solved_often(text, {"w": 0.9})
    assert_alike(model.solve({"w": 1.0}), convexdsl.parse(text).solve({"w": 1.0}))


def test_a_tie_is_not_broken_by_the_scale_of_earlier_limits():
    text = "param w\nvar x[3] >= -0.5\nminimize x[1]\nsubject to sum_squares(x - [0, 1, 2]) <= w"
    model, _ = solved_often(text, {"w": 3.0})
    assert_alike(model.solve({"w": 15.0}), convexdsl.parse(text).solve({"w": 15.0}))


def test_fixed_variables_may_take_new_values():
    text = "param at[2]\nvar x[2] >= at, <= at\nminimize sum_squares(x)"
    model = convexdsl.parse(text)
    for k in range(5):
        assert model.solve({"at": np.array([k, 1.0])}).objective == pytest.approx(k * k + 1)


def test_a_tie_is_broken_the_same_way_each_time():
    text = "param c[2]\nvar x[2] >= 0\nminimize c' * x\nsubject to x[1] + x[2] >= 1"
    model, _ = solved_often(text, {"c": np.array([1.0, 2.0])})
    tie = {"c": np.array([1.0, 1.0])}
    assert_alike(model.solve(tie), convexdsl.parse(text).solve(tie))


@pytest.mark.parametrize("factor", [1e-9, 1e-4, 1e4, 1e9])
def test_data_in_other_units_loses_no_accuracy(factor):
    text = "param c[3]\nvar x[3] >= 0\nminimize sum_squares(x - c)"
    model, _ = solved_often(text, {"c": np.array([1.0, -2.0, 3.0])})
    x = model.solve({"c": factor * np.array([-1.0, 2.0, 3.0])})["x"]
    assert x / factor == pytest.approx([0, 2, 3], abs=1e-6)


@pytest.mark.parametrize(
    "loss", ["sum_squares(fit)", "norm(fit, 1)", "norm(fit, inf)", "norm(fit)"]
)
def test_dense_data_may_change(loss):
    rng, text = np.random.default_rng(0), f"{DECLARATIONS}minimize {loss} + w * sum_squares(x)"
    model, values = convexdsl.parse(text), {"top": np.full(40, 0.1), "w": 1.0, "c": np.zeros(40)}
    for _ in range(3):
        values |= {"A": rng.normal(size=(150, 40)), "b": rng.normal(size=150)}
        assert_alike(model.solve(values, "ipm"), convexdsl.parse(text).solve(values, "ipm"))


def test_a_limit_on_iterations_still_holds():
    model, _ = solved_often(LASSO, FIRST)
    assert model.solve(FIRST, max_iter=1).status == "limit"


def test_a_new_sign_is_still_checked():
    model, _ = solved_often(LASSO, FIRST)
    with pytest.raises(convexdsl.ModelError, match="convex"):
        model.solve(FIRST | {"w": -1.0})
    assert_alike(model.solve(FIRST), convexdsl.parse(LASSO).solve(FIRST))


@pytest.mark.parametrize("holder", [np.array, pd.Series])
def test_a_result_is_untouched_by_later_solves_and_edits(holder):
    text = "param b[2]\nvar x[2]\nminimize sum_squares(x)\nsubject to floor: x >= b"
    b = holder([1.0, -1.0])
    model, results = solved_often(text, {"b": b})
    b[:] = 5.0
    assert model.solve({"b": b})["x"] == pytest.approx([5, 5])
    for result in (results[-1], pickle.loads(pickle.dumps(results[-2]))):
        assert result.slack("floor") == pytest.approx([0, 1], abs=1e-8)
        assert result.multiplier("floor") == pytest.approx([2, 0], abs=1e-8)


def test_threads_may_share_a_model():
    model, points = convexdsl.parse(LASSO), [FIRST | {"w": w} for w in np.linspace(0.1, 3, 24)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.solve, points))
    for values, result in zip(points, results, strict=True):
        assert_alike(result, convexdsl.parse(LASSO).solve(values))


def write_aged(path, text, seconds):
    """A file that has only just been written is never trusted to be unchanged."""
    path.write_text(text)
    os.utime(path, (time.time() - seconds,) * 2)


@pytest.mark.parametrize("solves", [1, 5])
@pytest.mark.parametrize(
    ("declaration", "floor", "is_given"),
    [
        ('param b = load("b.csv")', "b", False),
        ('param b = load("b.csv") + 0 * w', "b", False),
        ('let b = load("b.csv")', "b", False),
        ("", 'load("b.csv")', False),
        ("param b[2 + 0 * w]", "b", True),
    ],
)
def test_a_result_is_untouched_by_a_rewritten_file(tmp_path, declaration, floor, is_given, solves):
    text = f"param w\n{declaration}\nvar x[2]\nminimize w * sum(x)\nsubject to low: x >= {floor}"
    write_aged(path := tmp_path / "b.csv", "1\n2\n", 100)
    model, values = convexdsl.parse(text, str(tmp_path / "m.cvx")), {"b": path} if is_given else {}
    results = [model.solve(values | {"w": 1.0 + k}) for k in range(solves)]
    write_aged(path, "5\n7\n", 50)
    assert model.solve(values | {"w": 1.0}).objective == pytest.approx(12)
    assert results[-1].slack("low") == pytest.approx([0, 0], abs=1e-6)


FROM_TABLE = 'table t = load("t.csv")\nvar x[2]\nminimize sum(x)\nsubject to low: x >= t.b'


def test_a_table_named_by_a_string_is_read_again(tmp_path):
    model, path = convexdsl.parse(FROM_TABLE), tmp_path / "other.csv"
    for first in (1, 3):
        write_aged(path, f"b\n{first}\n2\n", 100 - first)
        assert model.solve({"t": str(path)}).objective == pytest.approx(first + 2)


def test_a_result_is_untouched_by_edits_of_a_table():
    frame = pd.DataFrame({"b": [1.0, 2.0]})
    result = convexdsl.parse(FROM_TABLE).solve({"t": frame})
    frame.loc[0, "b"] = 9.0
    assert result.slack("low") == pytest.approx([0, 0], abs=1e-6)


@pytest.mark.parametrize(
    "holder", [list, lambda pair: pd.Series(pair, [1, 2]), lambda pair: dict(enumerate(pair, 1))]
)
def test_an_edit_of_an_earlier_value_does_not_reach_an_equal_one(holder):
    model = convexdsl.parse("set S = [2, 1]\nparam b[S]\nvar x[S] >= b\nminimize sum(x)")
    model.solve({"b": (earlier := holder([1.0, 2.0]))})
    earlier[1] = 9.0
    assert model.solve({"b": holder([1.0, 2.0]), "S": [1, 2]}).objective == pytest.approx(3)


def test_a_large_array_may_be_reshaped_in_place():
    model = convexdsl.parse("param A[m, n]\nvar x >= n + sum(A[1, :])\nminimize x")
    A = np.zeros((300, 200))
    assert model.solve({"A": A}).objective == pytest.approx(200)
    A.resize((600, 100), refcheck=False)
    assert model.solve({"A": A}).objective == pytest.approx(100)
