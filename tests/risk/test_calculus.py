"""The atoms' derivatives against differences, and the compiled sums against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.sparse import csr_array

from convexdsl.atoms import exponentials, norms, piecewise, quadratics
from convexdsl_risk.columns import Columns, ColumnStore
from convexdsl_risk.design import design_of
from convexdsl_risk.losses import AtomLoss, RampLoss

ONES, GROUPS = np.ones(6, int), np.array([2, 4])
SMOOTH = [
    exponentials.Exp(ONES),
    exponentials.Log(ONES),
    exponentials.Entropy(ONES),
    exponentials.Logistic(ONES),
    exponentials.LogSumExp(GROUPS),
    quadratics.SumSquares(GROUPS),
    quadratics.Huber.of(ONES, 0.7),
]
KINKED = [piecewise.Hinge(ONES), piecewise.Max(GROUPS)]
KINKED += [kind(GROUPS) for kind in (norms.Norm1, norms.Norm2, norms.NormInf)]


@pytest.mark.parametrize("batch", SMOOTH + KINKED, ids=lambda batch: type(batch).__name__)
def test_a_loss_has_its_atoms_value_slopes_conjugate_and_curvature(batch):
    z, weights = np.array([0.3, -1.2, 0.9, -0.5, 2.0, 0.1]), 1.0 + np.arange(len(batch.lengths))
    if isinstance(batch, exponentials.Log | exponentials.Entropy):
        z = np.abs(z)
    loss = AtomLoss(batch, weights)
    if hasattr(batch, "ramp"):
        loss = RampLoss(batch.ramp().times(batch.spread(weights)))
    slopes = loss.slopes(z)
    assert loss.value(z) == pytest.approx(weights @ batch.value(z))
    assert slopes == pytest.approx(approx_fprime(z, loss.value), abs=1e-4)
    assert loss.conjugate(slopes) == pytest.approx(slopes @ z - loss.value(z))
    assert loss.smooth == (batch in SMOOTH)
    if loss.smooth:
        diagonal, coupling = loss.curvature(z)
        hessian = np.diag(diagonal) - (0 if coupling is None else (coupling.T @ coupling).toarray())
        assert hessian == pytest.approx(approx_fprime(z, loss.slopes), abs=1e-3)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(1, 30), st.integers(1, 70), st.sampled_from([0, 0.05, 0.5, 1]), st.integers(0, 99)
)
def test_the_design_is_its_matrix(height, width, density, seed):
    random = np.random.default_rng(seed)
    whole = random.normal(size=(2 * height, width)) * (random.random((2 * height, width)) < density)
    design, matrix = design_of(csr_array(whole)).select(np.arange(1, 2 * height, 2)), whole[1::2]
    w, u, kept = random.normal(size=width), random.random(height), np.arange(0, width, 3)
    gram = matrix.T * u @ matrix
    assert design.product(w) == pytest.approx(matrix @ w)
    assert design.pull(u) == pytest.approx(u @ matrix)
    assert design.curve(u, w) == pytest.approx(gram @ w)
    part = Columns(ColumnStore(design), kept)
    assert Columns(ColumnStore(design)).gram(u) == pytest.approx(gram)
    assert part.gram(u) == pytest.approx(gram[np.ix_(kept, kept)])
    assert design.column_squares(u) == pytest.approx(gram.diagonal())
    assert part.product(w[kept]) == pytest.approx(matrix[:, kept] @ w[kept])
    assert part.pull(u) == pytest.approx(u @ matrix[:, kept])
    assert np.array_equal(part.matrix.toarray(), matrix[:, kept])


@pytest.mark.parametrize("density", [0.03, 0.4, 1])
def test_working_sets_reuse_copies_and_gram_matrices(density):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(150, 90)) * (random.random((150, 90)) < density)
    store, u = ColumnStore(design_of(csr_array(matrix))), random.random(150)
    kept, whole = np.array([89]), matrix.T * u @ matrix
    known = Columns(store, kept).gram(u)
    for _ in range(12):
        last, kept = kept, np.union1d(kept[random.random(len(kept)) < 0.9], random.choice(90, 6))
        part = Columns(store, kept)
        known = part.gram_from(u, last, known)
        assert known == pytest.approx(whole[np.ix_(kept, kept)])
        assert np.array_equal(part.transposed.matrix().toarray(), matrix[:, kept].T)
