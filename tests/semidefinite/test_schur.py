"""The scaling and the Schur complement against their definitions, with Kronecker products."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import block_diag, eigvalsh, inv

from convexdsl.cones.semidefinite import pack, unpack
from convexdsl_ipm.cones.semidefinite import SemidefiniteBatch
from convexdsl_ipm.kkt.cholesky import Cholesky
from convexdsl_ipm.kkt.schur import MatrixInequalities
from convexdsl_ipm.linalg.full import WIDTH
from convexdsl_ipm.point import Point, Residual, Shape

ORDERS = [(3,), (12, 4, 7), (30,)]


def definite(rng, order):
    root = rng.normal(size=(order, 2 * order))
    return root @ root.T / order


def scaled(u, v):
    cone = SemidefiniteBatch(0, np.int32([len(block) for block in u]), variable=False)
    cone.scale(*(np.concatenate([pack(block) for block in side]) for side in (u, v)))
    return cone


def one_entry(rng, n):
    return np.outer(*np.eye(n)[rng.integers(n, size=2)])


def one_row(rng, n):
    return np.outer(np.eye(n)[rng.integers(n)], rng.normal(size=n))


def rank_one(rng, n):
    vector = rng.integers(-3, 4, n)
    return rng.choice([-1.0, 1.0]) * np.outer(vector, vector)


def scattered(rng, n):
    return rng.normal(size=(n, n)) * (rng.random((n, n)) < 0.05)


def wide(rng, n):
    return np.diag(rng.normal(size=n)) + scattered(rng, n)


def dense(rng, n):
    return rng.normal(size=(n, n))


def mixed(rng, n):
    return rng.choice(
        [one_entry, one_row, rank_one, scattered, dense], p=[0.6, 0.1, 0.1, 0.15, 0.05]
    )(rng, n)


def placed(cone, data):
    program = SimpleNamespace(matrix=sparse.csr_array(data), columns=data.shape[1])
    return MatrixInequalities(cone, program, np.arange(len(data), dtype=np.int32))


@pytest.mark.parametrize("orders", ORDERS)
@pytest.mark.parametrize("kind", [one_entry, one_row, rank_one, scattered, wide, dense, mixed])
def test_the_complement_equals_its_kronecker_twin(orders, kind):
    rng = np.random.default_rng(sum(orders))
    u, v = ([definite(rng, n) for n in orders] for _ in range(2))
    cone = scaled(u, v)
    matrices = [[(m := kind(rng, n)) + m.T for n in orders] for _ in range(40)]
    placement = placed(
        cone, np.array([np.concatenate([pack(m) for m in item]) for item in matrices]).T
    )
    flat = np.array([np.concatenate([m.ravel() for m in item]) for item in matrices])
    twin = flat @ block_diag(*(np.kron(inv(a), b) for a, b in zip(u, v, strict=True))) @ flat.T
    items, close = placement.items, {"atol": 1e-12 * abs(twin).max()}

    lower = np.zeros((len(items), len(items)), order="F")
    placement.add_to(lower.ravel("F"), len(lower) * np.arange(len(lower)), 1)
    np.testing.assert_allclose(lower, np.tril(twin[np.ix_(items, items)]), **close)
    placement.sharpen()
    placement.add_products(products := np.zeros_like(lower), np.eye(len(items)))
    np.testing.assert_allclose(products, twin[np.ix_(items, items)], **close)
    footprint = placement.listed()
    entries = np.empty(len(footprint.rows))
    placement.fill(np.zeros(40), entries)
    listed = sparse.coo_array((entries, (footprint.rows, footprint.columns)), shape=(40, 40))
    np.testing.assert_allclose(listed.toarray(), np.tril(twin), **close)


@pytest.mark.parametrize("orders", [(3,), (21, 4, 60)])
@pytest.mark.parametrize("kind", [one_entry, dense])
@pytest.mark.parametrize("sharp", [False, True])
def test_a_corrector_solves_the_linearised_product(orders, kind, sharp):
    rng = np.random.default_rng(0)
    u, v, dv = ([definite(rng, n) for n in orders] for _ in range(3))
    matrices = [[(m := kind(rng, n)) + m.T for n in orders] for _ in range(9)]
    matrices.append([np.outer(b := rng.integers(1, 4, n), b) for n in orders])
    data = np.array([np.concatenate([pack(m) for m in item]) for item in matrices]).T
    cone = scaled(u, v)
    placement, shape = placed(cone, data), Shape(10, 0, len(data))
    if sharp:
        placement.sharpen()
    out, residual, target = Point(shape), Residual(shape), np.empty(len(data))
    residual.pairs[:] = np.concatenate([pack(np.diag(rng.normal(size=n))) for n in orders])
    affine, solution = data @ rng.normal(size=10), rng.normal(size=10)

    def blocks(packed):
        return map(unpack, np.split(packed, cone.blocks.packed_starts[1:-1]), orders)

    def change(du):
        parts = zip(u, v, dv, blocks(affine), blocks(du), strict=True)
        steps = [
            (0.3 * np.eye(len(a)) - 0.5 * c @ d - b @ e) @ inv(a) - b for a, b, c, d, e in parts
        ]
        return np.concatenate([pack(step + step.T) / 2 for step in steps])

    cone.aim(target, 0.3, affine, np.concatenate([pack(m) for m in dv]), 0.5)
    placement.reduce(side := np.zeros(10), target, 0.7, residual)
    np.testing.assert_allclose(side, data.T @ change(0.7 * residual.pairs), atol=1e-8)
    placement.recover(out, solution, target, 0.7, residual)
    np.testing.assert_allclose(out.s, data @ solution + 0.7 * residual.pairs, atol=1e-12)
    np.testing.assert_allclose(out.z, change(out.s), atol=1e-9)


@pytest.mark.parametrize("orders", [*ORDERS, (5,) * 30, (90,)])
def test_step_lengths_match_the_generalised_eigenvalues(orders):
    rng = np.random.default_rng(1)
    sides = [[definite(rng, n) for n in orders] for _ in range(2)]
    moves = [[(m := dense(rng, n)) + m.T for n in orders] for _ in range(2)]
    exact = [
        max(-eigvalsh(*pair)[0] for pair in zip(move, side, strict=True))
        for move, side in zip(moves, sides, strict=True)
    ]
    found = scaled(*sides).blocking(*(np.concatenate([pack(m) for m in move]) for move in moves))
    assert all(
        0.995 * rate < estimate < 1.05 * rate for estimate, rate in zip(found, exact, strict=True)
    )


def test_the_sharp_factor_resolves_a_condition_past_double_precision():
    # The data's difference lies where V is 1e-20, and so is the complement along it.
    cone = scaled([np.eye(2)], [np.eye(2)])
    placement = placed(cone, np.array([[1.0, 1.0], [0, 0], [0, 1]]))
    factor = Cholesky(placement, border=0, threads=1)
    factor.factor(lambda: None, np.empty((0, 0)))
    cone.scale(pack(np.eye(2)), pack(np.diag([1, 1e-20])))
    assert placement.sharpen()
    assert factor.sharpen()
    factor.factor(lambda: None, np.empty((0, 0)))
    solution = factor.panels.solve(np.array([0, 1e-20]))
    np.testing.assert_allclose(solution, [-1, 1], rtol=1e-4)


@pytest.mark.parametrize(("order", "border"), [(5, 0), (32, 3), (45, 40), (100, 1)])
@pytest.mark.parametrize("sharp", [False, True])
def test_the_bordered_factor_solves_the_whole_matrix(order, border, sharp):
    rng = np.random.default_rng(order)
    u, v = definite(rng, 16), definite(rng, 16)
    data = rng.normal(size=(136, order))
    placement = placed(scaled([u], [v]), data)
    flat = unpack(data.T, 16).reshape(order, -1)
    coupling, corner = rng.normal(size=(border, order)), -np.diag(rng.random(border))
    matrix = np.block([[flat @ np.kron(inv(u), v) @ flat.T, coupling.T], [coupling, corner]])
    factor = Cholesky(placement, border, threads=1)
    panels = factor.panels

    def add_coupling():
        panels.entries[panels.offsets + WIDTH * panels.places[order:, None]] += coupling

    factor.factor(add_coupling, corner.copy("F"))
    if sharp:
        assert placement.sharpen() and factor.sharpen()
    factor.factor(add_coupling, corner.copy("F"))
    solution = rng.normal(size=len(matrix))
    np.testing.assert_allclose(panels.solve(matrix @ solution), solution, atol=1e-7)


def test_packing_keeps_the_trace_product():
    rng = np.random.default_rng(2)
    first, second = definite(rng, 6), definite(rng, 6)
    assert pack(first) @ pack(second) == pytest.approx(np.trace(first @ second))
    np.testing.assert_allclose(unpack(pack(first), 6), first)
