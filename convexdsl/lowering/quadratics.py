"""Quadratic forms. One that only the objective uses goes into P, and any other is factored."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from convexdsl.atoms import ATOMS
from convexdsl.definiteness import negative_curvature
from convexdsl.errors import ModelError
from convexdsl.lowering import algebra, epigraphs, products
from convexdsl.lowering.arrays import (
    Affine,
    Value,
    affine_from,
    as_affine,
    as_sparse,
    canonical,
    scalar,
    sparse_from,
)
from convexdsl.lowering.axes import UNIT, anonymous
from convexdsl.lowering.builder import Builder
from convexdsl.lowering.joins import Indices, require_entries
from convexdsl.program import Floats

if TYPE_CHECKING:
    from convexdsl.convexity.forms import Polynomial, Squares

# (x - b)² is multiplied out only if b² is below this. A larger one would cancel at the optimum,
# and take the objective's digits with it.
_LARGE_CONSTANT = 100.0


def _state_epigraph(builder: Builder, key: str, lengths: Indices, z: Affine, t: Affine) -> None:
    batch = epigraphs.Uses(z, lengths, []).batch(ATOMS[key])
    builder.add_epigraphs(batch, z, t)


def form(builder: Builder, vector: Affine, matrix: Value) -> Affine:
    """x'Px for each member, where x has one column."""
    batch = max(vector.shape[0], matrix.shape[0])
    vector = as_affine(algebra.broadcast(vector, batch, vector.axes))
    symmetric = _symmetric_part(matrix)
    state, minimise = (
        partial(_state_form, builder, vector, symmetric),
        partial(_minimise_form, builder, vector, symmetric),
    )
    return builder.stand_in(batch, state, minimise)


def _symmetric_part(matrix: Value) -> Value:
    mirror = algebra.transpose(matrix).reshape(matrix.shape[0], matrix.axes)
    return algebra.multiply(algebra.add([matrix, mirror]), scalar(0.5))


def _block_diagonal(matrices: Value, batch: int) -> tuple[Indices, Indices, Floats]:
    sparse = as_sparse(algebra.broadcast(as_sparse(matrices), batch, matrices.axes))
    order = max(matrices.shape[1], 1)
    rows, columns = np.divmod(sparse.entries, order)
    return rows, rows // order * order + columns, sparse.numbers


def _minimise_form(builder: Builder, vector: Affine, matrix: Value, weights: Floats) -> None:
    rows, columns, numbers = _block_diagonal(matrix, len(weights))
    numbers = numbers * (2 * weights)[rows // max(matrix.shape[1], 1)]  # of the Hessian
    z = as_affine(algebra.flatten(vector))
    pull = np.bincount(rows, numbers * z.array[columns], len(z.array))
    constant = (pull * z.array).sum() / 2
    is_plain = np.array_equal(np.sort(z.rows), np.arange(len(z.array)))
    if is_plain and not _is_large(constant, numbers):
        order = np.argsort(z.rows)
        own, scales = z.columns[order], z.coefficients[order]
        builder.add_cost(Affine(z.rows, own, pull * scales, constant.reshape(1)))
    else:
        residual = builder.new_columns(len(z.array))
        builder.equate(residual, z)
        own, scales = residual.columns, residual.coefficients
    builder.add_quadratic(own[rows], own[columns], numbers * (scales[rows] * scales[columns]))


def _is_large(constant: float, curvatures: Floats) -> bool:
    return bool(abs(constant) > _LARGE_CONSTANT * np.minimum(np.abs(curvatures).max(initial=0), 1))


def _factored(matrix: Value) -> "Squares":
    """The rows of an F with F'F = P for each member's symmetric P, along one diagonal."""
    from convexdsl.convexity.forms import Polynomial

    count, order = matrix.shape[:2]
    size = count * order
    every, ones, nothing = np.arange(size), np.ones(size), np.zeros(0, np.int64)
    return Polynomial(
        canonical(every // max(order, 1), every, ones, (count, size)),
        canonical(every, every, ones, (size, size)),
        np.zeros(size),
        canonical(*_block_diagonal(matrix, count), (size, size)),
        np.zeros(size),
        canonical(nothing, nothing, np.zeros(0), (count, size)),
        np.zeros(count),
    ).squares(False)


def sparse_root(matrix: Value) -> Value:
    """A square F with F'F the symmetric part of one sparse matrix, which keeps it sparse."""
    symmetric = _symmetric_part(matrix)
    if negative_curvature(as_sparse(symmetric).matrix()) is not None:
        raise ModelError("psd_root: the matrix is not positive semidefinite")
    factor = _factored(symmetric).rows
    factor.resize(matrix.shape[1:])
    return sparse_from(factor, 1, (anonymous(matrix.shape[1]), matrix.axes[1]))


def _state_form(builder: Builder, vector: Affine, matrix: Value, t: Affine) -> None:
    """t ≥ |Fx|², where F'F = P. Members that share a P share its factor."""
    squares = _factored(matrix)
    size, copies = matrix.shape[0] * matrix.shape[1], vector.shape[0] // matrix.shape[0]
    require_entries(copies * squares.rows.nnz)
    factor = sparse_from(squares.rows, 1, tuple(map(anonymous, squares.rows.shape)))
    z = products.matmul(factor, vector.reshape(copies, (anonymous(size), UNIT)))
    _state_epigraph(builder, "sum_squares", np.tile(squares.sizes, copies), as_affine(z), t)


def general(builder: Builder, polynomial: "Polynomial", root: bool) -> Affine:
    """Each entry of a convex polynomial, or its square root."""
    count = len(polynomial.constant)
    if root:
        return builder.stand_in(
            count, lambda t: _state_squares(builder, "norm_fro", polynomial.squares(True), t)
        )
    return builder.stand_in(
        count,
        partial(_state_general, builder, polynomial),
        partial(_minimise_general, builder, polynomial),
    )


def _state_squares(builder: Builder, key: str, squares: "Squares", t: Affine) -> None:
    _state_epigraph(builder, key, squares.sizes, affine_from(squares.rows, squares.offset), t)


def _state_general(builder: Builder, polynomial: "Polynomial", total: Affine) -> None:
    squares, t = polynomial.squares(False), total
    if squares.linear.nnz or squares.constant.any():
        t = builder.new_columns(len(squares.sizes))
        builder.equate(
            total, as_affine(algebra.add([t, affine_from(squares.linear, squares.constant)]))
        )
    _state_squares(builder, "sum_squares", squares, t)


def _minimise_general(builder: Builder, polynomial: "Polynomial", weights: Floats) -> None:
    hessian, cost, constant = polynomial.hessian(weights)
    columns = np.arange(len(cost))
    if _is_large(constant - float(weights @ polynomial.constant), hessian.data):
        # The same polynomial in d = x - centre, whose factors have no large constants left.
        centre = _centre(polynomial)
        moved = np.flatnonzero(centre)
        shifts = builder.new_columns(len(moved))
        builder.equate(shifts, Affine(shifts.rows, moved, shifts.coefficients, -centre[moved]))
        columns[moved] = shifts.columns
        hessian, cost, constant = replace(
            polynomial,
            left_offset=polynomial.left_offset + polynomial.left @ centre,
            right_offset=polynomial.right_offset + polynomial.right @ centre,
            constant=polynomial.constant + polynomial.linear @ centre,
        ).hessian(weights)
    entries = affine_from(hessian, cost)
    builder.add_quadratic(columns[entries.rows], columns[entries.columns], entries.coefficients)
    builder.add_cost(Affine(np.zeros_like(columns), columns, cost, np.array([constant])))


def _centre(polynomial: "Polynomial") -> Floats:
    """Where the factors that have one variable vanish."""
    centre = np.zeros(polynomial.linear.shape[1])
    for factors, offset in (
        (polynomial.left, polynomial.left_offset),
        (polynomial.right, polynomial.right_offset),
    ):
        rows = np.flatnonzero((np.diff(factors.indptr) == 1) & (offset != 0))
        terms = factors.indptr[rows]
        centre[factors.indices[terms]] = -offset[rows] / factors.data[terms]
    return centre
