"""Allowances from a sample of the rows give the verdicts that the whole matrix gives."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from convexdsl.checking.findings import NO_REMAINDER
from convexdsl.checking.optimality import assess, assess_quickly
from convexdsl.checking.products import product, transposed_product
from convexdsl.program import Program
from convexdsl.sparse import canonical


def uneven(random):
    """Rows that are empty, short, long with gaps, and long with none."""
    shares = random.choice([0, 0.01, 0.5, 1], (600, 1))
    matrix = random.normal(size=(600, 500)) * (random.random((600, 500)) < shares)
    matrix[::2, :7] = 0
    return matrix


@pytest.mark.parametrize("spacing", [1, 5, 32])
def test_a_sample_keeps_the_sums_and_never_overstates_a_size(spacing):
    random = np.random.default_rng(spacing)
    dense = uneven(random)
    matrix, x, y = csr_array(dense), random.normal(size=500), random.normal(size=600)
    wanted = dense @ x, abs(dense) @ abs(x), abs(dense).max(axis=1)
    assert np.allclose(product(matrix, x), wanted, rtol=0, atol=1e-11)
    totals, sizes, largest = transposed_product(matrix, y, spacing)
    assert totals == pytest.approx(y @ dense, abs=1e-11)
    assert (sizes <= abs(y) @ abs(dense) * (1 + 1e-14)).all()
    assert (largest <= abs(dense).max(axis=0)).all()
    assert sizes.sum() > (abs(y) @ abs(dense)).sum() / (2 * spacing)


@pytest.mark.parametrize(("error", "is_optimal"), [(0, True), (0.5e-6, True), (2e-6, False)])
def test_a_residual_is_held_to_all_of_its_terms(error, is_optimal):
    """Minimises cost'x over Ax = b, where the cost is A'y but for an error on an idle column."""
    random = np.random.default_rng(0)
    dense, x, y = uneven(random), random.normal(size=500), random.normal(size=600)
    x[20], cost = 0, y @ dense
    cost[20] += error * (abs(y) @ abs(dense[:, 20]))
    free, limits, flat = np.full(500, np.inf), dense @ x, canonical(csr_array((500, 500)))
    matrix = canonical(csr_array(dense))
    program = Program(flat, cost, 0.0, -free, free, matrix, np.zeros(600), limits, limits)
    assert assess(program, x, y, 1e-6).optimal == is_optimal
    assert assess_quickly(program, x, y, 1e-6, NO_REMAINDER).optimal == is_optimal
