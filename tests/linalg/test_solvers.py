"""One contract for every solver, against dense linear algebra."""

from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from convexdsl.processor import usable_builds
from convexdsl_ipm.linalg import ldl, plan
from convexdsl_ipm.linalg.bordered import Bordered
from convexdsl_ipm.linalg.ldl import LDL


class Problem:
    """K = [H A'; A -E], with H and E positive definite."""

    def __init__(self, hessian, matrix, row_block, weak=None, varying=None, shuffle=None):
        whole = sp.block_array([[hessian, matrix.T], [matrix, -row_block]], format="csr")
        size = whole.shape[0]
        order = np.arange(size) if shuffle is None else shuffle.permutation(size)
        whole = whole[order][:, order]
        self.lower = sp.tril(whole, -1, format="csc")
        self.lower.sort_indices()
        self.diagonal = whole.diagonal()
        self.signs = np.where(order < matrix.shape[1], 1, -1).astype(np.int8)
        self.weak, self.varying = (
            np.zeros(size, np.uint8) if marks is None else np.asarray(marks, np.uint8)[order]
            for marks in (weak, varying)
        )

    def plan(self, threads=1, stable=False):
        indptr, indices = self.lower.indptr.astype(np.int32), self.lower.indices.astype(np.int32)
        entries = self.lower.tocoo()
        marks = self.signs, self.weak, self.varying[entries.row] & self.varying[entries.col]
        return plan(indptr, indices, self.lower.data, *marks, threads, stable)

    def whole(self):
        return self.lower + self.lower.T + sp.diags_array(self.diagonal)

    def assert_solved_by(self, solver, tolerance=1e-12):
        whole = self.whole()
        rhs = (whole @ np.random.default_rng(0).normal(size=(len(self.signs), 3))).T.copy()
        x = rhs.copy()
        solver.solve(x[0])
        solver.solve_pair(x[1], x[2])
        scale = (abs(whole) @ abs(x.T)).max(initial=0)
        assert abs(whole @ x.T - rhs.T).max(initial=0) <= tolerance * scale
        return x


def diagonal(random, size):
    return sp.diags_array(random.uniform(0.5, 2, size))


def scattered(random, rows, columns, density):
    kept = random.random((rows, columns)) < density
    return sp.csr_array(random.normal(size=(rows, columns)) * kept)


def cone_blocks(random, count, size):
    roots = random.normal(size=(count, size, size))
    return sp.block_diag(list(roots @ roots.transpose(0, 2, 1) + np.eye(size)))


def linear_program(random):
    matrix = scattered(random, 300, 700, 0.01)
    return Problem(diagonal(random, 700), matrix, diagonal(random, 300))


def dense_columns(random):
    matrix = sp.hstack([scattered(random, 400, 700, 0.005), scattered(random, 400, 3, 1)])
    return Problem(diagonal(random, 703), matrix, diagonal(random, 400))


def long_columns(random):
    matrix = scattered(random, 500, 500, 0.18)
    return Problem(diagonal(random, 500), matrix, diagonal(random, 500), shuffle=random)


def dense_quadratic(random):
    return Problem(cone_blocks(random, 1, 700), scattered(random, 90, 700, 1), diagonal(random, 90))


def grid(random, side=150):
    path = sp.diags_array([-1.0, 2.1, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return Problem(sp.kronsum(path, path), sp.eye_array(side, side**2), diagonal(random, side))


def cube(random, side=24):
    path = sp.diags_array([-1.0, 2.1, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    hessian = sp.kronsum(sp.kronsum(path, path), path)
    return Problem(hessian, sp.eye_array(side, side**3), diagonal(random, side))


def support_vectors(random):
    matrix = sp.hstack([scattered(random, 2000, 250, 0.9), sp.eye_array(2000)])
    return Problem(diagonal(random, 2250), matrix, diagonal(random, 2000))


def penalised_weights(random):
    weights, data = sp.eye_array(40), scattered(random, 600, 40, 1)
    matrix = sp.block_array([[data, None], [weights, weights], [-weights, weights]])
    return Problem(diagonal(random, 80), matrix, diagonal(random, 680), shuffle=random)


def shared_budget(random):
    data = sp.hstack([scattered(random, 500, 50, 1), sp.eye_array(500)])
    matrix = sp.vstack([data, sp.csr_array([np.arange(550) >= 50], dtype=float)])
    return Problem(diagonal(random, 550), matrix, diagonal(random, 501), shuffle=random)


def absolute_residuals(random):
    data, identity = scattered(random, 300, 40, 1), sp.eye_array(300)
    matrix = sp.block_array([[data, identity], [-data, identity]])
    return Problem(diagonal(random, 340), matrix, diagonal(random, 600), shuffle=random)


def data_in_cones(random):
    data = sp.kron(scattered(random, 300, 70, 1), [[1.0], [0.0], [0.0]], format="csr")
    matrix = sp.hstack([data, sp.kron(sp.eye_array(300), [[0.0], [1.0], [2.0]], format="csr")])
    hessian = sp.block_diag([cone_blocks(random, 1, 70), diagonal(random, 300)])
    return Problem(hessian, matrix, cone_blocks(random, 300, 3), varying=np.arange(1270) >= 370)


def varying_data(random):
    hessian, matrix = cone_blocks(random, 30, 20), scattered(random, 40, 600, 1)
    return Problem(hessian, matrix, diagonal(random, 40), varying=np.ones(640), shuffle=random)


STRUCTURES = {
    linear_program: LDL,
    dense_columns: LDL,
    long_columns: LDL,
    dense_quadratic: LDL,
    grid: LDL,
    cube: LDL,
    support_vectors: Bordered,
    penalised_weights: Bordered,
    shared_budget: Bordered,
    absolute_residuals: Bordered,
    data_in_cones: Bordered,
    varying_data: Bordered,
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_each_structure_gets_its_solver_and_follows_new_values(structure, threads):
    problem = structure(np.random.default_rng(1))
    solver = problem.plan(threads)
    assert isinstance(solver, STRUCTURES[structure])
    assert solver.factor_cost > solver.solve_cost > 0
    for _ in range(2):
        assert solver.factor(problem.diagonal) == 0
        problem.assert_solved_by(solver)
        entries = problem.lower.tocoo()
        problem.lower.data[(problem.varying[entries.row] & problem.varying[entries.col]) > 0] /= 2
        problem.diagonal *= 3


def builds(name):
    """The module's build for any processor, and the wider ones that can run here."""
    package = import_module("convexdsl_ipm.linalg")
    spec = PathFinder.find_spec(f"{package.__name__}.{name}", package.__path__)
    plain = module_from_spec(spec)
    spec.loader.exec_module(plain)
    return [plain, *map(import_module, usable_builds(spec.name))]


@pytest.mark.parametrize("structure", [linear_program, long_columns, dense_columns, grid])
def test_every_build_of_the_kernels_solves(structure, monkeypatch):
    problem = structure(np.random.default_rng(9))
    for factor, substitution in zip(builds("factor"), builds("substitution"), strict=True):
        monkeypatch.setattr(ldl, "Factor", factor.Factor)
        monkeypatch.setattr(ldl, "Panels", factor.Panels)
        monkeypatch.setattr(ldl, "Substitution", substitution.Substitution)
        solver = problem.plan()
        assert solver.factor(problem.diagonal) == 0
        problem.assert_solved_by(solver)


def test_a_build_is_not_chosen_without_its_instructions(monkeypatch):
    features = "numpy._core._multiarray_umath.__cpu_features__"
    monkeypatch.setattr(features, {"AVX2": True, "FMA3": False, "AVX512F": True})
    assert usable_builds("convexdsl_ipm.linalg.factor") == []


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    st.integers(0, 2**32),
    st.sampled_from([0, 1, 2, 7, 40, 330]),
    st.sampled_from([0, 1, 3, 9, 60, 200]),
    st.sampled_from([0, 0.005, 0.03, 0.2, 1]),
    st.sampled_from([0, 0.3, 1]),
    st.booleans(),
)
def test_agrees_with_a_dense_solve(seed, columns, rows, density, weak_share, stable):
    random = np.random.default_rng(seed)
    root = scattered(random, columns // 4, columns, density / 4)
    problem = Problem(
        root.T @ root + diagonal(random, columns),
        scattered(random, rows, columns, density),
        diagonal(random, rows),
        weak=random.random(rows + columns) < weak_share,
        shuffle=random,
    )
    solver = problem.plan(stable=stable)
    assert solver.factor(problem.diagonal) == 0
    rhs = random.normal(size=rows + columns)
    expected = np.linalg.solve(problem.whole().toarray(), rhs)
    solver.solve(rhs)
    np.testing.assert_allclose(rhs, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("rows", "columns", "density"), [(8, 20, 0.5), (150, 500, 0.02), (40, 600, 1)]
)
def test_dependent_equations_do_no_harm(rows, columns, density):
    random = np.random.default_rng(2)
    matrix = scattered(random, rows, columns, density)
    matrix = sp.vstack([matrix, matrix[:3] - matrix[3:6] / 3, sp.csr_array((1, columns))])
    weak = np.arange(columns + rows + 4) >= columns
    problem = Problem(diagonal(random, columns), matrix, 0 * sp.eye_array(rows + 4), weak=weak)
    solver = problem.plan()
    assert solver.factor(problem.diagonal) >= 2
    assert abs(problem.assert_solved_by(solver, 1e-11)).max() < 1e3


@pytest.mark.parametrize("structure", [linear_program, long_columns, absolute_residuals])
def test_extreme_and_wrong_diagonals_give_finite_answers(structure):
    random = np.random.default_rng(3)
    problem = structure(random)
    solver, size = problem.plan(), len(problem.signs)
    extreme = problem.signs * 10 ** random.uniform(-12, 14, size)
    for entries, least_replaced in [(extreme, 0), (-problem.diagonal, 1), (np.zeros(size), 1)]:
        assert solver.factor(entries) >= least_replaced
        rhs = random.normal(size=size)
        solver.solve(rhs)
        assert np.isfinite(rhs).all()


def test_an_indefinite_block_does_not_overflow():
    random = np.random.default_rng(7)
    noise = random.normal(size=(1200, 1200))
    problem = Problem(sp.csr_array(noise + noise.T), sp.eye_array(1, 1200), sp.eye_array(1))
    solver, rhs = problem.plan(), np.ones(1201)
    assert solver.factor(problem.diagonal) > 0
    solver.solve(rhs)
    assert np.isfinite(rhs).all()


@pytest.mark.parametrize(("weak_rows", "stable"), [(True, False), (False, True)])
def test_barely_regularised_rows_wait_for_their_columns(weak_rows, stable):
    random = np.random.default_rng(8)
    matrix = scattered(random, 30, 60, 0.08) + sp.eye_array(30, 60)
    weak = weak_rows & (np.arange(90) >= 60)
    problem = Problem(diagonal(random, 60), matrix, 1e-18 * sp.eye_array(30), weak=weak)
    solver = problem.plan(stable=stable)
    assert solver.factor(problem.diagonal) == 0
    problem.assert_solved_by(solver)


def test_threads_do_not_change_a_single_bit():
    problem = cube(np.random.default_rng(4))
    answers = []
    for threads in (1, 2, 4):
        solver = problem.plan(threads)
        assert len(solver._workers) == threads
        solver.factor(problem.diagonal)
        answers.append(problem.assert_solved_by(solver))
    assert np.array_equal(answers[0], answers[1])
    assert np.array_equal(answers[0], answers[2])


def test_a_factor_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("os.sysconf", lambda name: 1000)
    with pytest.raises(MemoryError, match=r"order 790 needs .* GB"):
        dense_quadratic(np.random.default_rng(5)).plan()


@pytest.mark.parametrize(
    ("indptr", "indices"),
    [([0, 1, 1], [0]), ([0, 1, 1], [2]), ([0, 2, 1], [1]), ([0, 0, 0], [1]), ([0, 2, 2], [1, 1])],
)
def test_a_malformed_triangle_is_refused(indptr, indices):
    marks = np.zeros(2, np.uint8)
    arrays = np.array(indptr, np.int32), np.array(indices, np.int32), np.ones(len(indices))
    with pytest.raises(ValueError, match="column"):
        plan(*arrays, np.ones(2, np.int8), marks, marks, 1)


@pytest.mark.parametrize("structure", [linear_program, long_columns, absolute_residuals])
def test_vectors_of_the_wrong_length_are_refused(structure):
    solver = structure(np.random.default_rng(6)).plan()
    for call in (solver.factor, solver.solve, lambda x: solver.solve_pair(x, x)):
        with pytest.raises(ValueError, match="wrong length"):
            call(np.ones(9999))
