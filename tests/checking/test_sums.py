"""The compiled sums and repairs, against dense arithmetic and exact fractions."""

from fractions import Fraction

import numpy as np
import pytest

from convexdsl.checking import assess
from convexdsl.checking.products import product, transposed_product
from convexdsl.checking.sums import dot
from convexdsl.cones import Exponential, Power, RotatedSecondOrder, SecondOrder, Semidefinite
from convexdsl.cones.semidefinite import pack, unpack
from tests.planted import with_optimum

THREE = np.int32([3])


@pytest.mark.parametrize("seed", range(10))
def test_products_with_their_sizes(seed):
    rng = np.random.default_rng(seed)
    matrix = with_optimum(rng, "lp")[0].matrix
    for multiply, dense in ((product, matrix.toarray()), (transposed_product, matrix.T.toarray())):
        v = rng.normal(size=2 * dense.shape[1])[::2]
        wanted = dense @ v, abs(dense) @ abs(v), abs(dense).max(axis=1)
        assert np.allclose(multiply(matrix, v), wanted, rtol=0, atol=1e-13)


def test_a_long_sum_keeps_a_margin_far_below_its_terms():
    terms = np.append(np.full(1_000_000, 0.1), -100_000)
    exact = 1_000_000 * Fraction(0.1) - 100_000
    assert dot(terms, np.ones(len(terms)))[0] == pytest.approx(float(exact), rel=1e-6, abs=0)


def test_vectors_of_the_wrong_length_are_refused():
    program, _ = with_optimum(np.random.default_rng(0), "socp")
    x, y = np.zeros(program.columns), np.zeros(program.rows)
    for point, multipliers in ((x[1:], y), (x, y[1:]), (x, y[:0])):
        with pytest.raises(ValueError, match="fit"):
            assess(program, point, multipliers, 1e-6)


@pytest.mark.parametrize(
    "cone",
    [
        SecondOrder(THREE),
        RotatedSecondOrder(THREE),
        Exponential(1),
        Power(np.array([0.3])),
        Semidefinite(np.int32([2])),
    ],
    ids=lambda cone: type(cone).__name__,
)
def test_repaired_points_and_multipliers_never_meet_at_an_obtuse_angle(cone):
    rng = np.random.default_rng(0)
    given = rng.normal(size=(300, 3)) * 10.0 ** rng.integers(-2, 3, (300, 3))
    given *= rng.random(given.shape) < 0.9
    points = np.array([cone.repair(point) for point in given])
    multipliers = np.array([cone.repair_dual(point)[0] for point in given])
    assert (points @ multipliers.T >= -1e-12 * abs(points) @ abs(multipliers).T - 1e-25).all()
    assert (points == given).all(axis=1).sum() > 10
    assert np.allclose([cone.repair(point) for point in points], points, rtol=1e-9, atol=1e-12)


def test_an_overflow_on_both_sides_of_a_cone_is_no_membership():
    point = np.array([1e160, 1e160, 1e200])
    assert not np.array_equal(RotatedSecondOrder(THREE).repair(point), point)


@pytest.mark.parametrize("order", [1, 5, 63, 64])
@pytest.mark.parametrize("least", [1e-6, -1e-6])
def test_a_matrix_rises_by_its_negative_eigenvalue(order, least):
    basis = np.linalg.qr(np.random.default_rng(order).normal(size=(order, order)))[0]
    matrix = basis * np.append(least, np.ones(order - 1)) @ basis.T
    both = np.concatenate([pack(np.eye(2)), pack(matrix)])
    repaired = unpack(Semidefinite(np.int32([2, order])).repair(both)[3:], order)
    assert np.allclose(repaired, matrix + max(-least, 0) * np.eye(order), rtol=0, atol=1e-13)
