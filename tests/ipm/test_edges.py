"""Programs of almost no size, and with numbers of any size."""

import numpy as np
import pytest

from convexdsl.checking import judge
from convexdsl.cones import Exponential, Power, RotatedSecondOrder, SecondOrder, Semidefinite
from convexdsl.settings import Settings
from convexdsl_ipm import InteriorPointBackend
from convexdsl_ipm.cones.barriers import ExponentialBarrier
from tests.programs import INF, build

CONES = [
    Exponential(1),
    Power(np.array([0.3])),
    RotatedSecondOrder(np.int32([3])),
    SecondOrder(np.int32([3])),
    Semidefinite(np.int32([2])),
]


def solve(program):
    return judge(program, InteriorPointBackend(), Settings())


@pytest.mark.parametrize(
    ("program", "status", "optimum"),
    [
        (build([]), "optimal", 0),
        (build([], [(1, [], INF)]), "infeasible", None),
        (build([-1]), "unbounded", None),
        (build([-1], [(-INF, [1], INF)], upper=2), "optimal", -2),
        (build([1], [(3, [2], INF)]), "optimal", 1.5),
        (build([1e-300], [(3e300, [2], INF)]), "optimal", 1.5),
        (build([1], [(3e-300, [2e-300], INF)]), "optimal", 1.5),
    ],
)
def test_the_smallest_programs(program, status, optimum):
    outcome = solve(program)
    assert (outcome.status, outcome.objective) == (status, pytest.approx(optimum))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cone", CONES, ids=lambda cone: type(cone).__name__)
def test_numbers_of_any_size_end_quietly_with_no_false_certificate(cone):
    rng = np.random.default_rng(4)
    for _ in range(8):
        cost, *rows = rng.normal(size=(6, 3)) * 10 ** rng.uniform(-300, 300, (6, 3))
        program = build(  # feasible at zero, and bounded by its box
            cost,
            [(-1, row, INF) for row in rows[3:]],
            lower=-1,
            upper=1,
            cone_rows=[(row, 0) for row in rows[:3]],
            sets=[cone],
        )
        assert solve(program).status not in ("infeasible", "unbounded")


def test_the_search_for_a_step_ends_after_an_overflow():
    step = ExponentialBarrier(1).longest_step(np.full(3, INF), -np.ones(3), INF, False)
    assert not np.isfinite(step)


@pytest.mark.filterwarnings("error")
def test_units_that_overflow_raise_no_warning():
    program = build([1e300, 1e-300], [(1e200, [1e-300, 1e300], INF), (1, [1e250, -1], INF)])
    assert solve(program).status not in ("infeasible", "unbounded")
