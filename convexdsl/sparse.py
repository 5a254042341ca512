"""Sparse matrices in the canonical form that a Program needs. SciPy is imported on first use."""

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from convexdsl.program import Floats, Integers

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_Indices = NDArray[np.integer[Any]]


def from_parts(
    entries: Floats, indices: Integers, starts: Integers, shape: tuple[int, int]
) -> "csr_array":
    """Wraps valid CSR arrays as they are. SciPy's constructor checks them, at 50 times the cost."""
    matrix = object.__new__(_csr_type())
    matrix.data, matrix.indices, matrix.indptr = entries, indices, starts
    matrix._shape, matrix.maxprint = shape, 50
    return matrix


def sparse_matrix(
    rows: _Indices, columns: _Indices, values: Floats, shape: tuple[int, int]
) -> "csr_array":
    """Repeated entries are summed."""
    from convexdsl.compressing import Triplets, compress  # which builds on this module

    return compress([Triplets(rows, columns, values)], shape)


def with_entries(matrix: "csr_array", entries: Floats) -> "csr_array":
    """The same pattern, shared and not checked again."""
    return from_parts(entries, matrix.indices, matrix.indptr, matrix.shape)


def canonical(matrix: Any) -> "csr_array":
    """Changes a CSR matrix in place."""
    matrix = matrix.tocsr()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    matrix.indices = matrix.indices.astype(np.int32, copy=False)
    matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
    return matrix


@cache
def _csr_type() -> "type[csr_array]":
    from scipy.sparse import csr_array

    return csr_array
