"""Overflow and underflow must not let a wrong answer through."""

from decimal import Decimal, localcontext

import numpy as np
import pytest

from convexdsl.checking import assess, check_farkas, check_ray
from convexdsl.cones import Exponential, Power, RotatedSecondOrder, SecondOrder, Semidefinite
from convexdsl.cones.semidefinite import pack, unpack
from tests.programs import INF, build

MORE, LEAST = 1 + Decimal("1e-9"), Decimal("1e-307")


def in_exponential(x, y, z):
    if y == 0:
        return x <= 0 <= z
    return (
        y > 0 and z >= 0 and (x - abs(x) / 10**9) / y <= (MORE * (z / y + LEAST / y + LEAST)).ln()
    )


# Decimal's exponents are wide enough for every product of doubles.
CONES = {
    "second order": (
        SecondOrder(np.int32([3])),
        lambda t, a, b: MORE * t >= (a * a + b * b).sqrt(),
    ),
    "rotated": (
        RotatedSecondOrder(np.int32([3])),
        lambda u, v, z: min(u, v) >= 0 and MORE * 2 * (u + LEAST) * (v + LEAST) >= z * z,
    ),
    "exponential": (Exponential(1), in_exponential),
    "power": (
        Power(np.array([0.5])),
        lambda x, y, z: min(x, y) >= 0 and MORE * (x + LEAST) * (y + LEAST) >= z * z,
    ),
}


@pytest.mark.parametrize("name", CONES)
def test_a_repair_of_any_size_lands_in_the_cone(name):
    cone, contains = CONES[name]
    rng = np.random.default_rng(3)
    for point in rng.choice([-1, 0, 1, 1, 1], (500, 3)) * 10 ** rng.uniform(-300, 300, (500, 3)):
        repaired = cone.repair(point)
        assert np.isfinite(repaired).all()
        with localcontext(prec=20):
            assert contains(*map(Decimal, repaired)), point


def test_the_dual_power_cone_ends_even_at_the_largest_number():
    (x, y, z), _ = Power(np.array([0.5])).repair_dual(np.array([1.7e308, 1e-300, 1e100]))
    assert 2 * np.sqrt(x) * np.sqrt(y) >= z * (1 - 1e-9)


@pytest.mark.parametrize("order", [3, 70])
def test_a_factor_that_overflows_shows_nothing_semidefinite(order):
    matrix = np.eye(order)
    matrix[0, 0], matrix[0, -1], matrix[-1, 0] = 1e-300, 1e200, 1e200
    repaired = unpack(Semidefinite(np.int32([order])).repair(pack(matrix)), order)
    assert repaired[0, 0] == pytest.approx(1e200)


def test_a_tiny_multiplier_must_lie_in_its_cone_too():
    # min x with |1e200 x| ≤ 1e200, whose optimum is -1.
    rows = [([0], 1e200), ([1e200], 0)]
    program = build([1], lower=-INF, cone_rows=rows, sets=[SecondOrder(np.int32([2]))])
    assert not assess(program, np.zeros(1), np.array([0, 1e-200]), 1e-6).optimal
    assert assess(program, -np.ones(1), np.array([1e-200, 1e-200]), 1e-6).optimal


@pytest.mark.parametrize(
    ("rows", "y"),
    [
        ([(1, [1e308], INF), (1, [1e308], INF)], [1, 1]),
        ([(1, [1e-200], INF), (0, [0], INF)], [1e-200, 1]),
    ],
)
def test_a_sum_out_of_range_makes_no_farkas_vector(rows, y):
    assert check_farkas(build([0], rows), np.array(y, float)) is None


def test_a_product_that_underflows_makes_no_ray():
    direction = np.array([1e-200, 1])
    assert check_ray(build([-1, 0], [(-INF, [1e-200, 0], 1)]), direction) is None
    assert check_ray(build([-1, 0], quadratic=[[1e-200, 0], [0, 0]]), direction) is None
