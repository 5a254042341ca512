"""Each rule on a program small enough to solve by eye, and the things that presolve must spare."""

import numpy as np
import pytest
from scipy import sparse

from convexdsl.checking import assess, check_farkas, check_ray
from convexdsl.cones import Exponential, Power, RotatedSecondOrder, SecondOrder, Semidefinite
from convexdsl.program import Program
from convexdsl_ipm.presolve import presolve
from tests.programs import INF, build, solve

TWO = np.array([2], np.int32)
THREE = np.array([3], np.int32)


def shape(program):
    return program.linear_rows, program.columns


def answer(program):
    reduced = presolve(program)
    x, y = reduced.solution(*solve(reduced.program)[1:])
    assert assess(program, x, y, 1e-7).optimal
    return shape(reduced.program), pytest.approx(x, abs=1e-7), pytest.approx(y, abs=1e-7)


def test_the_singleton_row_that_binds_gets_the_multiplier():
    program = build([6], [(2, [1], INF), (-INF, [-2], -6), (-INF, [1], 9)])
    assert answer(program) == ((0, 0), [3], [0, -3, 0])


def test_a_bound_that_binds_leaves_the_row_without_one():
    assert answer(build([6], [(2, [1], 9)], lower=4)) == ((0, 0), [4], [0])


def test_a_forcing_row_gets_the_least_multiplier_that_holds_its_columns():
    program = build([-1, -6], [(-INF, [1, 2], 0)], quadratic=np.eye(2))
    assert answer(program) == ((0, 0), [0, 0], [-3])


def test_a_fixed_column_folds_into_the_linear_cost():
    program = build([0, 0], lower=[2, -INF], upper=[2, INF], quadratic=[[2, 1], [1, 2]])
    reduced = presolve(program).program
    assert (reduced.quadratic.toarray(), reduced.cost, reduced.constant) == ([[2]], [2], 4)


def test_a_slack_becomes_a_range():
    program = build(
        [-9, -9, 0], [(5, [1, 1, 2], 5)], upper=[INF, INF, 1], quadratic=np.diag([1, 1, 0])
    )
    reduced = presolve(program).program
    assert (reduced.row_lower, reduced.row_upper) == ([3], [5])
    assert answer(program) == ((1, 2), [2.5, 2.5, 0], [-6.5])


def test_a_doubleton_equation_takes_the_multiplier_of_the_bound_that_it_passed_on():
    rows = [(0, [1, -2, 0], 0), (-INF, [1, 1, 1], 30), (-30, [1, 1, -1], INF)]
    program = build([0, -5, 0], rows, -INF, [4, INF, INF], np.diag([0, 1, 1]))
    assert answer(program) == ((2, 2), [4, 2, 0], [1.5, 0, 0])


def test_a_split_free_variable_is_joined():
    rows = [(-INF, [1, -1, 1], -2), (-9, [1, -1, -1], 9), (-9, [2, -2, 1], 9)]
    program = build([-1, 1, 0], rows, [0, 0, -INF], quadratic=np.diag([0, 0, 1]))
    assert answer(program) == ((3, 2), [0, 1, -1], [-1, 0, 0])


def test_parallel_rows_become_one():
    rows = [(1, [1, 1], INF), (-8, [-2, -2], -4), (-INF, [3, 3], 30)]
    program = build([0, 0], rows, -INF, quadratic=np.eye(2))
    assert answer(program) == ((1, 2), [1, 1], [0, -0.5, 0])


def test_an_epigraph_column_under_a_limit_leaves_the_limit_in_the_cone():
    cone = [([1, 0, 0], 0), ([0, 1, 0], 0), ([0, 0, 1], 0)]
    program = build(
        [0, -3, -4], [(-INF, [1, 0, 0], 5)], -INF, INF, None, cone, [SecondOrder(THREE)]
    )
    assert presolve(program).program.offset.tolist() == [5, 0, 0]
    assert answer(program) == ((0, 2), [5, 3, 4], [-5, 5, -3, -4])


@pytest.mark.parametrize(
    ("cone", "place", "direction"),
    [
        (SecondOrder(THREE), 0, 1),
        (RotatedSecondOrder(THREE), 1, 1),
        (Exponential(1), 0, -1),
        (Exponential(1), 2, 1),
        (Power(np.array([0.3])), 1, 1),
    ],
)
def test_a_column_at_a_cones_head_is_replaced_by_the_row_that_limits_it(cone, place, direction):
    limit = np.append(direction * np.eye(3)[place], [-2, -3])
    cone_rows = [(row, 0) for row in np.eye(3, 5)]
    curved = np.diag(np.arange(5) != place)
    program = build(np.zeros(5), [(-INF, limit, 7)], -INF, INF, curved, cone_rows, [cone])
    reduced = presolve(program).program
    assert shape(reduced) == (0, 4)
    assert (direction * reduced.matrix.toarray()[place]).tolist() == [0, 0, 2, 3]
    assert direction * reduced.offset[place] == 7


def test_a_matrix_variable_keeps_its_columns_and_their_singleton_rows():
    rows = [(1, [1, 0, 0], 1), (0, [0, 1, -1], 0)]
    cone_rows = [(row, 0) for row in np.eye(3)]
    program = build([1, 1, 1], rows, -INF, INF, None, cone_rows, [Semidefinite(TWO)])
    assert presolve(program).program is program


def test_empty_cone_rows_keep_their_places_and_multipliers():
    cone_rows = [([0, 0], 1), ([1, 1], 0), ([0, 0], 4)]
    program = build([0, 1], [], [2, -INF], [2, INF], None, cone_rows, [Semidefinite(TWO)])
    reduced = presolve(program)
    assert reduced.program.matrix.toarray().tolist() == [[0], [1], [0]]
    assert reduced.program.offset.tolist() == [1, 2, 4]
    x, y = reduced.solution(np.array([7.0]), np.array([1.0, 2, 3]))
    assert (x.tolist(), y.tolist()) == ([2, 7], [1, 2, 3])


def test_minimal_removes_only_fixed_columns_and_empty_or_free_rows():
    rows = [(0, [1, 0, 0], 5), (-INF, [0, 1, 1], INF), (1, [0, 1, 0], INF)]
    program = build([1, 1, 1], rows, [2, 0, 0], [2, INF, INF])
    assert shape(presolve(program, minimal=True).program) == (1, 2)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_conflict_of_one_part_in_a_million_is_proved(scale):
    program = build([1, 1], [(scale * (2 + 1e-6), [scale, scale], INF)], upper=1)
    assert check_farkas(program, presolve(program).found_farkas) is not None


def test_rounding_is_no_conflict():
    reduced = presolve(build([1, 1], [(0.3, [1, 1], 0.3)], [0.1, 0.2], [0.1, 0.2]))
    assert reduced.found_farkas is None
    assert shape(reduced.program) == (0, 0)


def test_crossed_bounds_are_a_proof():
    program = build([1], lower=2, upper=1)
    assert check_farkas(program, presolve(program).found_farkas) is not None


def test_a_tiny_cost_still_gives_a_ray():
    program = build([-1e-12, 0], [(0, [1, -1], 0)])
    assert check_ray(program, presolve(program).found_ray) is not None


def test_a_huge_bound_is_finite():
    reduced = presolve(build([-1], upper=1e30))
    assert reduced.found_ray is None
    assert reduced.program.constant == -1e30


def test_a_slacks_infinite_bound_does_not_loosen_the_tolerance_of_a_parallel_row():
    rows = [(1, [1, 1, 0], INF), (4, [1, 1, 1], 4)]
    program = build([0, 0, 0], rows, quadratic=np.diag([1, 1, 0]))
    assert answer(program) == ((1, 2), [0.5, 0.5, 3], [0.5, 0])


def test_each_parallel_column_meets_more_of_its_family_than_the_first():
    rows = [(5, [1, 1, 2, 1, 1], 9), (1, [1, 1, 2, 1, -1], 9)]
    program = build(
        [1, 2, 4, 3, 0], rows, upper=[1, 1, INF, INF, 1], quadratic=np.diag(np.eye(5)[4])
    )
    reduced = presolve(program)
    assert reduced.program.cost.tolist() == [1, 2, 0]
    x, _ = reduced.solution(*solve(reduced.program)[1:])
    assert [x[0], x[1] + 2 * x[2], x[3], x[4]] == pytest.approx([1, 3, 0, 1], abs=1e-7)


def test_rows_that_a_substitution_makes_parallel_become_one():
    rows = [(0, [1, -1, 0], 0), (1, [1, 0, 1], INF), (2, [0, 1, 1], INF)]
    program = build([0, 0, 0], rows, -INF, quadratic=np.diag([0, 1, 1]))
    assert answer(program) == ((1, 2), [1, 1, 1], [0, 0, 1])


def crowded(last_row):
    """A hundred columns that no rule applies to, under ten rows and the given one."""
    matrix = np.random.default_rng(0).uniform(1, 2, (10, 100))
    return build(np.ones(100), [*((5, row, 5) for row in matrix), last_row], upper=1)


def test_thrift_leaves_a_lone_singleton_row():
    program = crowded((-INF, np.eye(100)[0], 0.5))
    assert presolve(program, thrifty=True).program is program
    assert shape(presolve(program).program) == (10, 100)


@pytest.mark.parametrize(
    "row", [(-INF, np.eye(100)[0], 0), (-INF, np.ones(100), INF), (-1, np.zeros(100), 1)]
)
def test_thrift_never_leaves_a_forcing_free_or_empty_row(row):
    assert presolve(crowded(row), thrifty=True).program.linear_rows == 10


def chain(n, anchored):
    """x[k] = x[k + 1] and sum(x) = n; if anchored, x[0] is fixed at 1."""
    links = sparse.eye_array(n - 1, n) - sparse.eye_array(n - 1, n, k=1)
    limits = np.append(np.zeros(n - 1), n)
    fixed = (np.arange(n) == 0) & anchored
    return Program(
        quadratic=sparse.csr_array((n, n)),
        cost=np.ones(n),
        constant=0.0,
        lower=fixed * 1.0,
        upper=np.where(fixed, 1, INF),
        matrix=sparse.vstack([links, np.ones((1, n))], format="csr"),
        offset=np.zeros(n),
        row_lower=limits,
        row_upper=limits,
    )


@pytest.mark.parametrize("anchored", [False, True])
def test_a_long_chain_under_a_dense_row_collapses(anchored):
    program = chain(30_000, anchored)
    reduced = presolve(program)
    x, y = reduced.solution(np.zeros(0), np.zeros(0))
    assert x == pytest.approx(1)
    assert assess(program, x, y, 1e-9).optimal
