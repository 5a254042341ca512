"""The factor of a full matrix against NumPy's."""

import numpy as np
import pytest

from convexdsl_ipm.linalg.full import FullLDL


def loaded(matrix, threads):
    panels = FullLDL(len(matrix), 0, threads, cost=1e9)
    panels.entries.fill(0)
    panels.add(np.tril(matrix))
    return panels


@pytest.mark.parametrize("order", [1, 31, 64, 201])
@pytest.mark.parametrize("threads", [1, 2])
def test_the_factor_is_choleskys(order, threads):
    rng = np.random.default_rng(order)
    root, solution = rng.normal(size=(order, 2 * order)), rng.normal(size=order)
    matrix = root @ root.T
    panels = loaded(matrix, threads)
    assert panels.factor(panels.diagonal(), is_diagonal=False)
    lower, roots = np.linalg.cholesky(matrix), np.sqrt(panels.pivots)
    np.testing.assert_allclose(roots, lower.diagonal())
    np.testing.assert_allclose(np.tril(panels.rows(0), -1) * roots, np.tril(lower, -1), atol=1e-11)
    np.testing.assert_allclose(panels.solve(matrix @ solution), solution)


def test_an_indefinite_matrix_is_refused():
    panels = loaded(np.ones((40, 40)) - 0.5 * np.eye(40), threads=1)
    assert not panels.factor(panels.diagonal(), is_diagonal=False)
