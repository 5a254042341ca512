"""That each form of block ends up in the shape that is cheapest to solve."""

import os

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.sparse.csgraph import connected_components

from convexdsl.cones import RotatedSecondOrder, Semidefinite
from convexdsl_ipm.semidefinite import Entries, choose_sides, decompose, matrix_variables
from convexdsl_ipm.semidefinite.cliques import components
from convexdsl_ipm.semidefinite.completion import complete
from tests.semidefinite.planting import FORMS, Planted, band, solve


def program_of(form, order):
    problem = Planted(np.random.default_rng(0))
    FORMS[form](problem, order)
    return problem.program()[0]


def test_diagonal_blocks_become_rows_cones_and_smaller_blocks():
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(5), [1, 1, 2, 20, 20]))
    problem = Planted(np.random.default_rng(0))
    problem.inequality(groups[:, None] == groups)
    original = problem.program()[0]
    split = decompose(original, overlap=False).program
    cones, blocks = split.sets
    assert (split.linear_rows, split.columns) == (2, original.columns)
    assert isinstance(cones, RotatedSecondOrder) and cones.sizes.tolist() == [3]
    assert isinstance(blocks, Semidefinite) and blocks.orders.tolist() == [20, 20]


@pytest.mark.parametrize("seed", range(20))
def test_components_are_scipys(seed):
    rng = np.random.default_rng(seed)
    orders = rng.integers(1, 30, 3, dtype=np.int32)
    patterns = [np.tril(rng.random((n, n)) < 2 / n) | np.eye(n, dtype=bool) for n in orders]
    found = components(np.concatenate([~p[np.tril_indices(len(p))] for p in patterns]), orders)
    count, labels = connected_components(block_diag(*patterns), directed=False)
    pieces = {tuple(found.vertices[found.cliques == k]) for k in range(len(found.parents))}
    assert pieces == {tuple(np.flatnonzero(labels == k)) for k in range(count)}
    assert (np.diff(found.cliques) >= 0).all()


@pytest.mark.parametrize("form", ["banded inequality", "banded use"])
def test_a_band_is_cut_into_small_cliques(form):
    program = program_of(form, 70)
    assert Entries(decompose(program, overlap=True).program).orders.max() < 25
    assert decompose(program, overlap=False).program is program


def test_a_dense_block_is_left_alone():
    program = program_of("dense inequality", 40)
    assert decompose(program, overlap=True).program is program
    assert choose_sides(program).program is program


@pytest.mark.parametrize("form", ["variable", "constant entries", "bounded entries"])
def test_a_variable_with_few_conditions_is_eliminated_towards_them(form):
    program = choose_sides(program_of(form, 20)).program
    assert matrix_variables(Entries(program)).all()
    assert program.linear_rows < 70


@pytest.mark.parametrize(("form", "columns"), [("defined entries", 5), ("tied entries", 24)])
def test_a_variable_with_few_freedoms_is_eliminated_towards_them(form, columns):
    program = choose_sides(program_of(form, 20)).program
    assert (program.columns, program.linear_rows) == (columns, 0)


@pytest.mark.parametrize("rank", [1, 2, 12])
def test_completion_is_semidefinite_and_keeps_the_known_entries(rank):
    root, known = np.random.default_rng(rank).normal(size=(12, rank)), band(12, 2)
    matrix = root @ root.T * known
    cliques = [(np.array([k]), np.arange(max(k - 2, 0), k)) for k in range(12)]
    complete(matrix, cliques)
    assert np.linalg.eigvalsh(matrix)[0] > -1e-12
    np.testing.assert_allclose(matrix[known], (root @ root.T)[known], atol=1e-10)


@pytest.mark.skipif(not hasattr(os, "sysconf"), reason="the size of memory is not known")
@pytest.mark.parametrize(
    ("form", "pages", "message"),
    [("variable", 1, "a block of order 30"), ("bounded entries", 150, "Schur complement of order")],
)
def test_a_problem_too_large_for_memory_is_refused(monkeypatch, form, pages, message):
    problem = Planted(np.random.default_rng(0))
    problem.variable(band(30, 30), bounded=float(form == "bounded entries"))
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": 4096, "SC_PHYS_PAGES": pages}.get)
    with pytest.raises(MemoryError, match=message):
        solve(problem.program()[0])
