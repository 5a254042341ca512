"""Each condition fails where, and by as much as, a calculation by hand says."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import convexdsl

# The optimum is buy = (3, 1) at a cost of 14, with the multipliers in RIGHT.
BUYING = """\
set Foods = ["oats", "milk"]
param cost[Foods] = [3, 5]
var buy[Foods] >= 0
minimize cost' * buy
subject to
  total: sum(buy) == 4
  stock[f in Foods]: buy[f] <= 3
"""
RIGHT = {"total": -5, "stock": [2, 0], "buy.lower": [0, 0]}
BALL = "var x[2]\nmaximize [3, 4]' * x\nsubject to\n ball: norm(x) <= 1"
MATRIX = "var X[2, 2] psd\nminimize trace(X)\nsubject to\n corner: X[1, 2] == 1"


def verify(text, variables, multipliers=(), **claims):
    constraints = {name: {"multiplier": value} for name, value in dict(multipliers).items()}
    answer = {"variables": variables, "constraints": constraints, **claims}
    return convexdsl.parse(text).verify(answer)


def found(verdict, condition):
    return {f.where: f.amount for f in verdict.failures if f.condition == condition}


def test_a_right_answer_needs_no_solver():
    answer = {
        "variables": {"buy": [3, 1]},
        "constraints": {name: {"multiplier": value} for name, value in RIGHT.items()},
    }
    verdict = convexdsl.parse(BUYING).verify(answer, backend="never loaded")
    assert verdict.optimal and verdict.multipliers == "right" and verdict.gap == 0


@pytest.mark.parametrize(
    ("text", "variables", "condition", "expected"),
    [
        (BUYING, {"buy": [-0.5, 3]}, "bound", {'buy.lower["oats"]': 0.5}),
        (BUYING, {"buy": [3.25, 0.75]}, "constraint", {'stock["oats"]': 0.25}),
        (BUYING, {"buy": [1, 1]}, "constraint", {"total": 2}),
        (BUYING, {"buy": [2, 2]}, "gap", {"objective": 2}),
        (BALL, {"x": [3, 4]}, "constraint", {"ball": 4}),
        (BALL, {"x": [1, 0]}, "gap", {"objective": 2}),
        (MATRIX, {"X": [[0.5, 1], [1, 0.5]]}, "constraint", {"X.psd": 0.5}),
        (MATRIX, {"X": [[1, 0], [2, 1]]}, "symmetry", {"X[1, 2]": 1, "X[2, 1]": 1}),
        ("var x\nminimize x\ns.t. band: 1 <= x <= 2", {"x": 5}, "constraint", {"band.upper": 3}),
        (
            "var x, y >= 0\nminimize x + y\ns.t. c: x * y >= 9",
            {"x": 2, "y": 2},
            "constraint",
            {"c": 5},
        ),
        ("var x[2]\nminimize sum(x - log(x))", {"x": [1, -2]}, "domain", {"x[2]": 2}),
        ("var x\nminimize x^2 - 2 * x", {"x": 4}, "gap", {"objective": 9}),
        ("var k integer >= 0.5\nminimize k", {"k": 0.75}, "integrality", {"k": 0.25}),
        ("var k integer >= 0.5\nminimize k", {"k": 3}, "gap", {"objective": 2}),
    ],
)
def test_a_wrong_point(text, variables, condition, expected):
    verdict = verify(text, variables)
    assert found(verdict, condition) == pytest.approx(expected, rel=1e-5)
    assert not verdict.point_is_optimal
    assert verdict.feasible == (condition == "gap")


@pytest.mark.parametrize(
    ("changed", "condition", "expected"),
    [
        ({"total": 5}, "stationarity", {'buy["oats"]': 10, 'buy["milk"]': 10}),
        ({"total": -3, "stock": [0, -2]}, "sign", {'stock["milk"]': 2}),
        ({"buy.lower": [0, -7]}, "sign", {'buy.lower["milk"]': 7}),
        ({"total": -6, "stock": [3, 1]}, "complementarity", {'stock["milk"]': 2}),
        ({"buy.lower": [1, 0]}, "stationarity", {'buy["oats"]': 1}),
        ({"stock": [2.5, 0]}, "multiplier", {'stock["oats"]': 0.5}),
    ],
)
def test_wrong_multipliers_on_the_right_point(changed, condition, expected):
    verdict = verify(BUYING, {"buy": [3, 1]}, RIGHT | changed)
    assert found(verdict, condition) == pytest.approx(expected, rel=1e-5)
    assert verdict.point_is_optimal and verdict.multipliers == "wrong" and not verdict.optimal
    assert "its multipliers are wrong" in str(verdict)


def test_two_bounds_cannot_cancel():
    text = "var x >= 0, <= 10\nminimize (x - 1)^2 + 1"
    verdict = verify(text, {"x": 1}, {"x.lower": 4, "x.upper": 4})
    assert found(verdict, "complementarity") == {"x.lower": 4, "x.upper": 36}


@pytest.mark.parametrize(("multiplier", "is_right"), [(5, True), (5.1, False), (0, False)])
def test_the_duals_inside_a_norm_are_found(multiplier, is_right):
    assert verify(BALL, {"x": [0.6, 0.8]}, {"ball": multiplier}).optimal == is_right


@pytest.mark.parametrize("multiplier", [-2, -1, -0.3, 0, 1, 2])
def test_any_multiplier_at_a_kink_will_do_if_a_subgradient_balances_it(multiplier):
    text = "var x\nminimize abs(x) + (x + 1)^2 - 2 * x\nsubject to\n pin: x == 0"
    assert verify(text, {"x": 0}, {"pin": multiplier}).optimal == (abs(multiplier) <= 1)


def test_multipliers_that_are_left_out_are_found():
    assert verify(BUYING, {"buy": [3, 1]}, {"total": -5}).multipliers == "right"
    assert verify(BUYING, {"buy": [3, 1]}, {"total": -4}).multipliers == "wrong"


def test_a_matrix_multiplier():
    point = {"X": np.ones((2, 2))}
    assert verify(MATRIX, point, {"corner": -2, "X.psd": [[1, -1], [-1, 1]]}).optimal
    indefinite = verify(MATRIX, point, {"corner": -4, "X.psd": [[1, -2], [-2, 1]]})
    assert found(indefinite, "sign") == pytest.approx({"X.psd": 1})


def test_shadow_prices_stand_in_for_multipliers_and_must_agree_with_them():
    model, point = convexdsl.parse(BALL), {"variables": {"x": [0.6, 0.8]}}
    assert model.verify(point | {"constraints": {"ball": {"shadow_price": 5}}}).optimal
    both = {"ball": {"shadow_price": -5, "multiplier": 5}}
    assert found(model.verify(point | {"constraints": both}), "claim") == {"ball": 10}


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        ({"status": "limit", "objective": 14, "dual_objective": 13}, {}),
        ({"objective": 13}, {"objective": 1}),
        ({"dual_objective": 15}, {"dual_objective": 1}),
        ({"status": "infeasible"}, {"status": None}),
        ({"status": "unbounded"}, {"status": None}),
    ],
)
def test_claims(claims, expected):
    verdict = verify(BUYING, {"buy": [3, 1]}, **claims)
    assert found(verdict, "claim") == pytest.approx(expected)
    assert verdict.point_is_optimal and verdict.optimal == (not expected)


def test_an_answer_without_a_point():
    assert "has an optimum" in str(verify(BUYING, {}, status="infeasible"))
    verdict = verify(BUYING.replace("== 4", "== 7"), {}, status="infeasible")
    assert "indeed infeasible" in str(verdict) and not verdict.optimal


def test_no_point_of_an_unbounded_problem_is_optimal():
    verdict = verify("var x\nminimize x", {"x": 0})
    assert verdict.feasible and verdict.dual_objective is None
    assert "the problem is unbounded" in str(verdict)


def test_a_point_outside_its_bounds_is_judged_where_it_is():
    verdict = verify(BUYING, {"buy": [-0.5, 4.5]})
    assert found(verdict, "constraint") == {'stock["milk"]': 1.5} and verdict.objective == 21


def test_a_big_m_lends_no_room():
    text = "var x >= 0\nvar on binary\nminimize on - x\ns.t.\n link: x <= 1e9 * on\n x <= 5"
    assert found(verify(text, {"x": 5, "on": 5e-9}), "constraint") == {"link": 5}


def test_many_failures_are_counted_and_the_worst_listed():
    verdict = verify("var x[1000] <= 0\nmaximize sum(x)", {"x": np.arange(1.0, 1001)})
    assert list(found(verdict, "bound")) == [f"x.upper[{k}]" for k in range(1000, 995, -1)]
    assert "and 995 more" in str(verdict)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 2**32), st.sampled_from([1e-3, 1, 1e3]))
def test_the_gap_of_a_point_is_its_distance_from_the_closed_form(seed, scale):
    """The least of |x - a|² over x ≥ 0 is at the positive part of a."""
    rng = np.random.default_rng(seed)
    a, x = scale * np.append(rng.normal(size=4), -1), scale * rng.uniform(size=5)
    model = convexdsl.parse("param a[n]\nvar x[n] >= 0\nminimize sum_squares(x - a)")
    verdict = model.verify({"variables": {"x": x}}, {"a": a})
    best = np.maximum(a, 0)
    assert verdict.gap == pytest.approx(((x - a) ** 2 - (best - a) ** 2).sum(), rel=1e-3)
    exact = {"variables": {"x": best}, "constraints": {"x.lower": {"multiplier": 2 * (best - a)}}}
    assert model.verify(exact, {"a": a}).optimal


def test_the_command(command, write):
    model = write(BUYING)
    assert (
        command("verify", model, write(command("solve", model, "--json").out, "a.json")).code == 0
    )
    wrong = write(json.dumps({"variables": {"buy": [2, 2]}}), "b.json")
    finished = command("verify", model, wrong, "--json")
    assert finished.code == 1 and not finished.json["optimal"]
    assert finished.json["dual_objective"] == pytest.approx(14)
    assert command("verify", model, wrong, "--set", "cost=[4, 4]").code == 0


def test_the_bound_is_lowered_by_what_a_residual_could_hide():
    # The multiplier is a little too large, and alone it would prove a bound above the optimum.
    text = "var x\nminimize x\nsubject to\n floor: x >= 1"
    verdict = verify(text, {"x": 1}, {"floor": 1 + 1e-7})
    assert verdict.optimal and 1 - 1e-6 < verdict.dual_objective <= 1
