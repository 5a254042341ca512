"""Matrix products, and the other linear maps that mix an array's entries."""

import numpy as np

from convexdsl.errors import ModelError
from convexdsl.lowering.algebra import align, transpose
from convexdsl.lowering.arrays import (
    SPARSE_FROM,
    Affine,
    Axes,
    Numbers,
    Sparse,
    Value,
    accumulate,
    as_sparse,
    numbered,
    shape_of,
    sparse_from,
    zeros,
)
from convexdsl.lowering.axes import UNIT, anonymous, describe
from convexdsl.lowering.joins import Indices, equal_pairs, require_entries, require_numbering, runs
from convexdsl.program import Floats

Terms = tuple[Indices, Indices, Floats]  # an affine value's rows, columns and coefficients


def as_matrix(value: Value) -> Value:
    """A vector as its one column, and a scalar as a 1 × 1 matrix."""
    if len(value.axes) >= 2:
        return value
    return value.reshape(value.shape[0], (*value.axes, UNIT, UNIT)[:2])


def as_factors(left: Value, right: Value) -> tuple[Value, Value]:
    """Two matrices whose inner axes are in the same order."""
    matrices = as_matrix(left), as_matrix(right)
    if matrices[0].shape[2] != matrices[1].shape[1]:
        raise ModelError(
            f"can't multiply {describe(left.axes)} by {describe(right.axes)}: "
            f"{matrices[0].shape[2]} columns meet {matrices[1].shape[1]} rows",
            hint="check the data's sizes, and whether a factor needs transposing with '",
        )
    return matrices[0], align(matrices[1], 0, matrices[0].axes[1])


def matmul(left: Value, right: Value) -> Value:
    """The product of two matrices that fit, of which at least one is data."""
    if isinstance(left, Affine):
        return transpose(matmul(transpose(right), transpose(left)))
    batch = max(left.shape[0], right.shape[0])
    axes = (left.axes[0], right.axes[1])
    if right.shape[0] < batch:
        stacked = left.reshape(1, (anonymous(batch * left.shape[1]), left.axes[1]))
        return matmul(stacked, right).reshape(batch, axes)
    if not isinstance(right, Affine):
        return _data_product(left, right, batch, axes)
    if not isinstance(left, Sparse):
        left = Numbers(left.array, left.axes)
        if left.array.size >= SPARSE_FROM and 4 * np.count_nonzero(left.array) < left.array.size:
            left = as_sparse(left)
    if not np.isfinite(left.numbers if isinstance(left, Sparse) else left.array).all():
        raise ModelError("a variable is multiplied by an infinite number")
    constant = constant_part(left, right)
    if isinstance(left, Sparse) and right.one_term_each and batch == right.shape[2] == 1:
        return Affine(*_terms_of_vector(left, right), constant, axes)
    if isinstance(left, Sparse):
        rows, terms, factors = _meet(left, right.rows, right.shape)
        return Affine(
            rows, right.columns[terms], factors * right.coefficients[terms], constant, axes
        )
    return Affine(*_dense_terms(left.array, right), constant, axes)


def constant_part(data: Value, right: Affine) -> Floats:
    """Of their product."""
    batch, axes = max(data.shape[0], right.shape[0]), (data.axes[0], right.axes[1])
    if not right.array.any():
        return zeros(shape_of(batch, axes))
    return _data_product(data, Numbers(right.array, right.axes), batch, axes).array


def paired_entries(left: Value, right: Value) -> tuple[Value, Value]:
    """left[i, k] and right[k, j], each over the axes (i, j, k)."""
    axes = (left.axes[0], right.axes[1], left.axes[1])
    require_entries(
        max(left.shape[0], right.shape[0]) * left.shape[1] * left.shape[2] * right.shape[2]
    )
    of_left = numbered(left.shape)[:, :, None, :].repeat(right.shape[2], axis=2)
    of_right = numbered(right.shape).swapaxes(1, 2)[:, None].repeat(left.shape[1], axis=1)
    return left.take(of_left, axes), right.take(of_right, axes)


def running_sums(value: Affine) -> Affine:
    """Along the last axis: each term counts in its own entry and in all that follow it."""
    lengths = value.shape[-1] - value.rows % max(value.shape[-1], 1)
    require_entries(3 * int(lengths.sum()))
    terms, rows = runs(value.rows, lengths)
    constant = value.array.cumsum(axis=-1)
    return Affine(rows, value.columns[terms], value.coefficients[terms], constant, value.axes)


def _data_product(left: Value, right: Value, batch: int, axes: Axes) -> Numbers | Sparse:
    if isinstance(left, Sparse) and isinstance(right, Sparse):
        require_numbering(batch * axes[0].size * axes[1].size)
        if batch == 1:
            a, b = left.matrix(), right.matrix()
            products = np.diff(b.indptr)[a.indices].sum(dtype=float)
            require_entries(min(products, axes[0].size * axes[1].size))
            return sparse_from(a @ b, 1, axes)
    else:
        require_entries(batch * axes[0].size * axes[1].size)
        if not isinstance(left, Sparse) and not isinstance(right, Sparse):
            return Numbers(left.array @ right.array, axes)
        if batch == 1:
            a, b = (v.operator() if isinstance(v, Sparse) else v.array[0] for v in (left, right))
            return Numbers(np.asarray(a @ b)[None], axes)
    sparse = as_sparse(right)
    entries, terms, factors = _meet(as_sparse(left), sparse.entries, sparse.shape)
    return accumulate(entries, factors * sparse.numbers[terms], batch, axes)


def _split(entries: Indices, shape: tuple[int, ...]) -> tuple[Indices, Indices, Indices]:
    """The member, row and column of entries of a batch of matrices."""
    rest, column = np.divmod(entries, max(shape[2], 1))
    member, row = np.divmod(rest, max(shape[1], 1))
    return member, row, column


def _meet(left: Sparse, entries: Indices, shape: tuple[int, ...]) -> Terms:
    """Each product of a non-zero with one of the right side's `entries`.

    Returns the entry that it adds to, which of `entries` it took, and the non-zero.
    """
    left_member, row, left_inner = _split(left.entries, left.shape)
    member, inner, column = _split(entries, shape)
    if left.shape[0] > 1:
        left_inner, inner = left_member * shape[1] + left_inner, member * shape[1] + inner
    terms, nonzeros = equal_pairs(inner, left_inner)
    first_rows = member * (left.shape[1] * shape[2]) + column
    return first_rows[terms] + row[nonzeros] * shape[2], terms, left.numbers[nonzeros]


def _terms_of_vector(left: Sparse, right: Affine) -> Terms:
    """A term for each non-zero, since each entry of the right side has just one."""
    rows = left.entries // max(left.shape[2], 1)
    inner = rows * -left.shape[2]
    inner += left.entries
    coefficients = left.numbers
    if (right.coefficients != 1).any():
        coefficients = coefficients * right.coefficients[inner]
    return rows, right.columns[inner], coefficients


def _dense_terms(left: Floats, right: Affine) -> Terms:
    """Each term of the right side, times a column of the left."""
    height, width = left.shape[1], right.shape[2]
    member, inner, column = _split(right.rows, right.shape)
    first_rows, columns = member * (height * width) + column, right.columns
    coefficients = None
    if len(left) == 1 and height > 1 and len(inner) > 2 * right.array.size:
        # Terms that land in the same place are summed by BLAS, if they fill enough of a block.
        stride = int(columns.max()) + 1
        places, slots = np.unique(first_rows * stride + columns, return_inverse=True)
        shape = (right.shape[1], len(places))
        if shape[0] * shape[1] <= min(100, 4 * height) * len(inner):
            require_entries(max(3 * height, shape[0]) * len(places))
            block = np.bincount(
                inner * len(places) + slots, right.coefficients, shape[0] * shape[1]
            )
            coefficients = left[0] @ block.reshape(shape)
            first_rows, columns = np.divmod(places, stride)
    if coefficients is None:
        require_entries(3 * height * len(inner))
        coefficients = left[0].take(inner, axis=1) if len(left) == 1 else left[member, :, inner].T
        if (right.coefficients != 1).any():
            coefficients = coefficients * right.coefficients
    rows = (np.arange(height) * width)[:, None] + first_rows
    return rows.reshape(-1), np.tile(columns, height), coefficients.reshape(-1)
