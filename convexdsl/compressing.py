"""Builds canonical CSR matrices with no intermediate copy of their entries."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import cython
import numpy as np
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY, fabs
from numpy.typing import NDArray

from convexdsl.program import Floats
from convexdsl.sparse import from_parts

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
GivenVector: Any = cython.typedef(cython.const[cython.double][:])
GivenIndices: Any = cython.typedef(cython.const[cython.longlong][:])
GivenNarrow: Any = cython.typedef(cython.const[cython.int][:])
GivenMatrix: Any = cython.typedef(cython.const[cython.double][:, :])
Size: Any = cython.typedef(cython.Py_ssize_t)


class Factor(NamedTuple):
    """A matrix whose row i·k + j is row i of the data, with its entries at `columns[:, j]`."""

    data: Any  # a dense array, or CSR with int32 indices
    columns: NDArray[np.integer[Any]]

    @staticmethod
    def of(data: Any, columns: NDArray[np.integer[Any]]) -> "Factor":
        if not isinstance(data, np.ndarray):
            rows = data.tocsr()
            indices, starts = (np.asarray(a, np.int32) for a in (rows.indices, rows.indptr))
            data = from_parts(np.asarray(rows.data, float), indices, starts, rows.shape)
        return Factor(data, columns)

    def lengths(self, rows: NDArray[np.integer[Any]]) -> NDArray[np.integer[Any]]:
        if isinstance(self.data, np.ndarray):
            return np.full(len(rows), self.data.shape[1])
        return np.diff(self.data.indptr)[rows // self.columns.shape[1]]


class Triplets(NamedTuple):
    """Entry k is at row first_row + rows[k], or with places at first_row + places[rows[k]].

    With a factor it is no single entry, but numbers[k] times the factor's row columns[k].
    """

    rows: NDArray[np.integer[Any]]
    columns: NDArray[np.integer[Any]]
    numbers: Floats
    first_row: int = 0
    places: NDArray[np.integer[Any]] | None = None
    factor: Factor | None = None


def compress(parts: Sequence[Triplets], shape: tuple[int, int]) -> "csr_array":
    """Sorted, with int32 indices. Repeated entries are summed, and zeros are left out."""
    # While it is filled, row i ends at starts[i + 1], so its count goes one place further.
    starts = np.zeros(shape[0] + 2, np.int32)
    for part in parts:
        _count(part, starts)
    if starts.sum(dtype=float) >= 2**31:
        raise MemoryError("the matrix has too many entries")
    starts.cumsum(out=starts)
    indices, numbers = np.empty(starts[shape[0] + 1], np.int32), np.empty(starts[shape[0] + 1])
    for part in parts:
        if part.factor is None:
            _place(part, starts, indices, numbers, shape[1])
        else:
            _place_rows(part, starts, indices, numbers, shape[1])
    return _finished(starts[: shape[0] + 1], indices, numbers, shape[1])


def sandwich(
    left: "csr_array", middle: "csr_array", right: "csr_array", added: "csr_array"
) -> "csr_array":
    """left · middle · right + added, in one pass. The outer factors have few entries in a row."""
    a: _Rows = _Rows(left)
    b: _Rows = _Rows(middle)
    c: _Rows = _Rows(right)
    d: _Rows = _Rows(added)
    total = int(_expanded_lengths(b, c)[left.indices].sum()) + added.nnz
    if total >= 2**31:
        raise MemoryError("the expanded matrix has too many entries")
    arrays = np.zeros(left.shape[0] + 1, np.int32), np.empty(total, np.int32), np.empty(total)
    starts: Indices = arrays[0]
    indices: Indices = arrays[1]
    numbers: Vector = arrays[2]
    end: cython.int = 0
    i: Size
    p: Size
    q: Size
    r: Size
    for i in range(len(starts) - 1):
        for p in range(a.starts[i], a.starts[i + 1]):
            for q in range(b.starts[a.indices[p]], b.starts[a.indices[p] + 1]):
                factor: cython.double = a.numbers[p] * b.numbers[q]
                for r in range(c.starts[b.indices[q]], c.starts[b.indices[q] + 1]):
                    indices[end], numbers[end] = c.indices[r], factor * c.numbers[r]
                    end += 1
        for p in range(d.starts[i], d.starts[i + 1]):
            indices[end], numbers[end] = d.indices[p], d.numbers[p]
            end += 1
        starts[i + 1] = end
    return _finished(*arrays, right.shape[1])


@cython.final
@cython.cclass
class _Rows:
    starts: Indices
    indices: Indices
    numbers: Vector

    def __init__(self, matrix: "csr_array") -> None:
        self.starts, self.indices, self.numbers = matrix.indptr, matrix.indices, matrix.data


@cython.cfunc
def _expanded_lengths(middle: _Rows, right: _Rows) -> Any:
    """The number of products in each row of middle · right."""
    result = np.empty(len(middle.starts) - 1)
    lengths: Vector = result
    i: Size
    q: Size
    for i in range(len(lengths)):
        length: Size = 0
        for q in range(middle.starts[i], middle.starts[i + 1]):
            length += right.starts[middle.indices[q] + 1] - right.starts[middle.indices[q]]
        lengths[i] = length
    return result


def _finished(starts: Any, indices: Any, numbers: Floats, width: int) -> "csr_array":
    matrix = from_parts(numbers, indices, starts, (len(starts) - 1, int(width)))
    if not _is_canonical(starts, indices, numbers):
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


@cython.cfunc
def _count(part: Any, starts: Indices) -> cython.void:
    rows: GivenIndices = np.asarray(part.rows, np.longlong)
    first: Size = part.first_row
    is_placed: cython.bint = part.places is not None
    places: GivenIndices = np.asarray(part.places, np.longlong) if is_placed else rows
    has_factor: cython.bint = part.factor is not None
    lengths: GivenIndices = (
        np.asarray(part.factor.lengths(part.columns), np.longlong) if has_factor else rows
    )
    k: Size
    if not len(rows) == len(part.columns) == len(part.numbers):
        raise ValueError("the triplets' arrays differ in length")
    for k in range(len(rows)):
        row: Size = rows[k]
        if is_placed:
            row = places[row] if 0 <= row < len(places) else len(starts)
        if not 0 <= first + row < len(starts) - 2:
            raise ValueError("a row is outside the matrix")
        length: Size = lengths[k] if has_factor else 1
        if not 0 <= length <= INT_MAX - starts[first + row + 2]:
            raise ValueError("a row has an impossible length")
        starts[first + row + 2] += length


@cython.cfunc
def _place(
    part: Any, starts: Indices, indices: Indices, numbers: Vector, width: Size
) -> cython.void:
    rows: GivenIndices = np.asarray(part.rows, np.longlong)
    columns: GivenIndices = np.asarray(part.columns, np.longlong)
    given: GivenVector = np.asarray(part.numbers, float)
    is_placed: cython.bint = part.places is not None
    places: GivenIndices = np.asarray(part.places, np.longlong) if is_placed else rows
    ends: cython.p_int = cython.address(starts[1]) + cython.cast(Size, part.first_row)
    k: Size
    for k in range(len(rows)):
        if not 0 <= columns[k] < width:
            raise ValueError("a column is outside the matrix")
        row: Size = places[rows[k]] if is_placed else rows[k]
        slot: cython.int = ends[row]
        ends[row] = slot + 1
        indices[slot], numbers[slot] = columns[k], given[k]


@cython.cfunc
def _place_rows(
    part: Any, starts: Indices, indices: Indices, numbers: Vector, width: Size
) -> cython.void:
    """For triplets with a factor, which `_count` has seen."""
    data, moves = part.factor
    rows: GivenIndices = part.first_row + np.asarray(
        part.rows if part.places is None else part.places[part.rows], np.longlong
    )
    sources: GivenIndices = np.asarray(part.columns, np.longlong)
    weights: GivenVector = np.asarray(part.numbers, float)
    columns: cython.int[:, ::1] = np.ascontiguousarray(moves.T, np.int32)
    length: cython.size_t = data.shape[1]
    if len(moves) != data.shape[1] or not 0 <= moves.min() <= moves.max() < width:
        raise ValueError("a column is outside the matrix")
    if ((part.columns < 0) | (part.columns >= data.shape[0] * len(columns))).any():
        raise ValueError("a row is outside the factor")
    is_dense: cython.bint = isinstance(data, np.ndarray)
    dense: GivenMatrix = data if is_dense else None
    firsts: GivenNarrow = None if is_dense else data.indptr
    inner: GivenNarrow = None if is_dense else data.indices
    entries: GivenVector = None if is_dense else data.data
    k: Size
    p: Size
    for k in range(len(rows)):
        source: Size = sources[k] // len(columns)
        moved: cython.p_int = cython.address(columns[sources[k] % len(columns), 0])
        weight: cython.double = weights[k]
        slot: Size = starts[rows[k] + 1]
        if is_dense:
            for p in range(dense.shape[1]):
                indices[slot + p], numbers[slot + p] = moved[p], weight * dense[source, p]
            slot += length
        else:
            if firsts[source] < 0 or firsts[source + 1] > min(len(inner), len(entries)):
                raise ValueError("a row is outside the factor")
            for p in range(firsts[source], firsts[source + 1]):
                if cython.cast(cython.size_t, inner[p]) >= length:
                    raise ValueError("a column is outside the factor")
                indices[slot], numbers[slot] = moved[inner[p]], weight * entries[p]
                slot += 1
        starts[rows[k] + 1] = slot


def times(matrix: "csr_array", vector: GivenVector) -> Floats:
    """matrix @ vector for a canonical matrix, which SciPy takes microseconds to start."""
    rows: _Rows = _Rows(matrix)
    if len(vector) != matrix._shape[1]:
        raise ValueError("the vector does not fit the matrix")
    result = np.empty(len(rows.starts) - 1)
    out: Vector = result
    i: Size
    k: Size
    for i in range(len(out)):
        total: cython.double = 0
        for k in range(rows.starts[i], rows.starts[i + 1]):
            total += rows.numbers[k] * vector[rows.indices[k]]
        out[i] = total
    return result


def times_transposed(matrix: "csr_array", vector: GivenVector) -> Floats:
    """matrix.T @ vector, likewise."""
    rows: _Rows = _Rows(matrix)
    if len(vector) != len(rows.starts) - 1:
        raise ValueError("the vector does not fit the matrix")
    result = np.zeros(matrix._shape[1])
    out: Vector = result
    i: Size
    k: Size
    for i in range(len(vector)):
        if vector[i] != 0:
            for k in range(rows.starts[i], rows.starts[i + 1]):
                out[rows.indices[k]] += rows.numbers[k] * vector[i]
    return result


def column_counts(matrix: "csr_array", first: Size = 0) -> NDArray[np.int32]:
    """Of a canonical matrix. The columns before the first are not read, and get zero."""
    result = np.zeros(matrix.shape[1], np.int32)
    counts: Indices = result
    starts: GivenNarrow = matrix.indptr
    columns: GivenNarrow = matrix.indices
    i: Size
    k: Size
    for i in range(len(starts) - 1):
        for k in range(starts[i + 1] - 1, starts[i] - 1, -1):
            if not 0 <= columns[k] < len(counts):
                raise ValueError("a column is outside the matrix")
            if columns[k] < first:
                break
            counts[columns[k]] += 1
    return result


def magnitudes(numbers: GivenVector) -> tuple[float, float]:
    """The least that is not zero, or infinity, and the greatest."""
    least: cython.double = INFINITY
    greatest: cython.double = 0
    k: Size
    for k in range(len(numbers)):
        size: cython.double = fabs(numbers[k])
        if size > greatest:
            greatest = size
        if size < least and size != 0:
            least = size
    return least, greatest


@cython.cfunc
def _is_canonical(starts: Indices, indices: Indices, numbers: Vector) -> cython.bint:
    i: Size
    k: Size
    for i in range(len(starts) - 1):
        for k in range(starts[i], starts[i + 1]):
            if numbers[k] == 0 or (k > starts[i] and indices[k] <= indices[k - 1]):
                return False
    return True
