"""Large terms that cancel prove nothing."""

import numpy as np
import pytest

from convexdsl.checking import assess, check_farkas, check_ray
from tests.programs import INF, build

# min -x₁ with x₁ = x₂ written twice, and x₁ ≤ 1
TWICE = build([-1, 0], [(0, [1, -1], 0), (0, [1, -1], 0), (-INF, [1, 0], 1)], lower=-INF)
SIZES = 10.0 ** np.arange(0, 13, 2)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("shift", [0, -0.5, -1])
def test_they_pass_no_point_that_is_not_optimal(size, shift):
    y = np.array([size + shift, -size, 0])
    assert not assess(TWICE, np.zeros(2), y, 1e-6).optimal


@pytest.mark.parametrize("size", SIZES)
def test_they_do_not_spoil_a_proof(size):
    assert assess(TWICE, np.ones(2), np.array([size, -size, -1]), 1e-6).optimal


@pytest.mark.parametrize("speck", [1e-9, 1e-11, 1e-14, 1e-18])
def test_a_free_direction_hides_no_speck_of_descent(speck):
    # min -x₄ with x₄ = x₃ ≤ x₂ - x₁ ≤ 1
    rows = [(0, [0, 0, 1, -1], 0), (-INF, [1, -1, 1, 0], 0), (-INF, [-1, 1, 0, 0], 1)]
    assert check_ray(build([0, 0, 0, -1], rows), np.array([1, 1, speck, speck])) is None


@pytest.mark.parametrize("speck", [1e-9, 1e-11, 1e-14, 1e-18])
def test_a_repeated_equation_hides_no_speck_of_contradiction(speck):
    # x₁ = x₂ written twice, and x₁ ≥ 1
    program = build([0, 0], [(0, [1, -1], 0), (0, [1, -1], 0), (1, [1, 0], INF)], lower=-INF)
    assert check_farkas(program, np.array([1, -1, speck])) is None
