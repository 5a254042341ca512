"""Programs built around a known solution, also in wild units."""

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from convexdsl.auxiliary import steepest_ray, without_objective
from convexdsl.checking import judge
from convexdsl.cones import Exponential, Power, RotatedSecondOrder, SecondOrder
from convexdsl.settings import Settings
from convexdsl_ipm import InteriorPointBackend, backend
from convexdsl_ipm.driver import Ending
from convexdsl_ipm.strategy import STRATEGIES
from tests import programs
from tests.planted import disturbed, wildly_scaled, with_optimum
from tests.programs import INF, build

KINDS = ["lp", "qp", "socp"]
seeds = st.integers(0, 2**32)


def solve(program, **options):
    return judge(program, InteriorPointBackend(), Settings(**options))


def assert_optimal(outcome, optimum, weight=1):
    assert outcome.status == "optimal"
    assert outcome.objective / weight == pytest.approx(optimum, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@settings(derandomize=True, deadline=None, max_examples=150)
@given(seed=seeds, wild=st.booleans())
def test_a_planted_optimum_is_found(kind, seed, wild):
    rng = np.random.default_rng(seed)
    program, optimum = with_optimum(rng, kind)
    program, weight = wildly_scaled(rng, program) if wild else (program, 1)
    assert_optimal(solve(program), optimum, weight)


@pytest.mark.parametrize("kind", KINDS)
@settings(derandomize=True, deadline=None, max_examples=100)
@given(seed=seeds)
@example(seed=5106)  # as a QP, its iterates circle the ray
def test_the_verdict_is_clarabel_s_in_any_units(kind, seed):
    rng = np.random.default_rng(seed)
    program = disturbed(rng, kind)
    # Clarabel is asked only what has a finite answer: whether there is a point, and the best ray.
    verdict = programs.solve(without_objective(program))[0]
    assume(verdict in ("Solved", "PrimalInfeasible"))
    if verdict == "Solved":
        verdict, ray, _ = programs.solve(steepest_ray(program))
        assume(verdict == "Solved")
        expected = "unbounded" if program.cost @ ray < -1e-3 else "optimal"
    else:
        expected = "infeasible"
    assert solve(program).status == expected
    assert solve(wildly_scaled(rng, program)[0]).status == expected


def complementary(rng, kind):
    """A cone, a point on its boundary, and the multiplier that supports it there."""
    a, b = rng.uniform(0.3, 2, 2)
    tail = rng.normal(size=rng.integers(1, 9))
    size, length = np.int32([len(tail) + 1]), np.linalg.norm(tail)
    if kind == "second order":
        return SecondOrder(size), np.append(length, tail), np.append(length, -tail)
    if kind == "rotated":
        u, v = a * length, length / (2 * a)
        return RotatedSecondOrder(size + 1), np.append([u, v], tail), np.append([v, u], -tail)
    if kind == "exponential":
        r = rng.normal()
        return Exponential(1), b * np.array([r, 1, np.exp(r)]), np.array([-1, r - 1, np.exp(-r)])
    p = rng.uniform(0.05, 0.95)
    mean = a**p * b ** (1 - p)
    return Power(np.array([p])), np.array([a, b, mean]), np.array([p / a, (1 - p) / b, -1 / mean])


def over_every_cone(rng, on_columns):
    kinds = rng.choice(["second order", "rotated", "exponential", "power"], rng.integers(1, 5))
    cones, points, multipliers = zip(*(complementary(rng, kind) for kind in kinds), strict=True)
    s, z = np.concatenate(points), np.concatenate(multipliers)
    n = len(s) if on_columns else rng.integers(1, 8)
    rows = np.eye(n) if on_columns else rng.normal(size=(len(s), n))
    x = s if on_columns else rng.normal(size=n)
    equations = rng.normal(size=(rng.integers(n), n))
    quadratic = np.diag(rng.integers(2, size=n) * 1.0)
    cost = rows.T @ z + equations.T @ rng.normal(size=len(equations)) - quadratic @ x
    program = build(
        cost,
        [(row @ x, row, row @ x) for row in equations],
        lower=-INF,
        quadratic=quadratic,
        cone_rows=list(zip(rows, s - rows @ x, strict=True)),
        sets=cones,
    )
    return program, programs.objective(program, x)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(seed=seeds, on_columns=st.booleans())
def test_cones_mix_with_equations_and_a_quadratic(seed, on_columns):
    program, optimum = over_every_cone(np.random.default_rng(seed), on_columns)
    assert_optimal(solve(program), optimum)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("kind", KINDS)
def test_each_strategy_solves_on_its_own(monkeypatch, strategy, kind):
    monkeypatch.setattr(backend, "STRATEGIES", (strategy,))
    for seed in range(10):
        program, optimum = with_optimum(np.random.default_rng(seed), kind)
        assert_optimal(solve(program), optimum)


def test_a_limit_still_reports_a_point():
    program, _ = over_every_cone(np.random.default_rng(3), on_columns=False)
    outcome = solve(program, max_iter=2)
    assert (outcome.status, outcome.iterations) == ("limit", 2)
    assert np.isfinite(outcome.x).all()


def test_an_infimum_that_is_not_attained_comes_with_a_warning():
    # min t with t·x ≥ 1
    rows = [([1, 0], 0), ([0, 1], 0), ([0, 0], 2**0.5)]
    outcome = solve(build([1, 0], cone_rows=rows, sets=[RotatedSecondOrder(np.int32([3]))]))
    assert outcome.objective == pytest.approx(0, abs=1e-6)
    assert "no optimum may exist" in outcome.warnings[0]


@pytest.mark.parametrize(
    ("cone", "rows", "least", "optimum"),
    [
        (Power(np.array([0.25])), [([1, 0], 0), ([0, 0], 1), ([0, 1], 0)], 1e5, 1e20),
        (Exponential(1), [([0, 1], 0), ([0, 0], 1), ([1, 0], 0)], 40, np.exp(40)),
    ],
)
def test_a_cone_whose_entries_span_many_orders_is_solved(cone, rows, least, optimum):
    assert_optimal(solve(build([1, 0], lower=[-INF, least], cone_rows=rows, sets=[cone])), optimum)


def test_constraints_that_meet_only_at_infinity_are_not_called_feasible():
    # ‖(x, 1)‖ ≤ y ≤ x
    rows = [([0, 1], 0), ([1, 0], 0), ([0, 0], 1)]
    cone = SecondOrder(np.int32([3]))
    outcome = solve(build([0, 0], [(0, [1, -1], INF)], lower=-INF, cone_rows=rows, sets=[cone]))
    assert outcome.status == "inaccurate"


def test_nor_are_they_when_a_second_run_hides_the_growth():
    # min x with x·y ≥ 1 and x ≤ 0
    rows = [([1, 0], 0), ([0, 1], 0), ([0, 0], 2**0.5)]
    cone = RotatedSecondOrder(np.int32([3]))
    outcome = solve(build([1, 0], [(-INF, [1, 0], 0)], cone_rows=rows, sets=[cone]))
    assert outcome.status in ("inaccurate", "unknown")


@pytest.mark.parametrize("least", np.geomspace(1e3, 1e8, 21))
def test_a_square_spelled_as_a_second_order_cone_is_solved_or_left_open(least):
    # t ≥ z² as ‖(t - 1, 2z)‖ ≤ t + 1
    rows = [([1, 0], 1), ([1, 0], -1), ([0, 2], 0)]
    program = build([1, 0], lower=[-INF, least], cone_rows=rows, sets=[SecondOrder(np.int32([3]))])
    outcome = solve(program)
    # Beyond 1e11, t + 1 and t - 1 differ only in their last digits.
    if least**2 < 1e11 or outcome.status not in ("inaccurate", "unknown"):
        assert_optimal(outcome, least**2)


def test_least_violation_refutes_when_every_attempt_stalls(monkeypatch):
    program = build([1, 1], [(3, [1, 1], INF), (-INF, [1, 2], 2), (-1, [1, -1], 1)])
    monkeypatch.setattr(backend.Attempts, "make", lambda *_: Ending.STALLED)
    assert solve(program).status == "infeasible"
