"""The data matrix: chosen rows of a sparse matrix, read where they lie."""

from typing import Any

import cython
import numpy as np
from cython.cimports.scipy.linalg.cython_blas import daxpy, ddot
from scipy.sparse import csr_array

from convexdsl.program import Floats
from convexdsl_risk.gathering import Gatherer

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Given: Any = cython.typedef(cython.const[cython.double][::1])
GivenIndices: Any = cython.typedef(cython.const[cython.int][::1])

DENSE_VISIT = 0.25  # what an entry costs in BLAS, beside one in a loop over stored entries
_LONG = cython.declare(cython.int, 32)  # a longer row with no gaps is worth a call of BLAS


@cython.final
@cython.cclass
class Design:
    """Row i has the entries starts[i]:ends[i], with increasing columns that are below `width`.

    A design is `dense` if its rows are full and long. Its `columns` are then never read.
    """

    starts = cython.declare(GivenIndices, visibility="readonly")
    ends = cython.declare(GivenIndices, visibility="readonly")
    columns = cython.declare(GivenIndices, visibility="readonly")
    entries = cython.declare(Given, visibility="readonly")
    height = cython.declare(cython.Py_ssize_t, visibility="readonly")
    width = cython.declare(cython.Py_ssize_t, visibility="readonly")
    nnz = cython.declare(cython.Py_ssize_t, visibility="readonly")
    dense = cython.declare(cython.bint, visibility="readonly")

    def __init__(self, starts: Any, ends: Any, columns: Any, entries: Any, width: int) -> None:
        self.starts, self.ends, self.columns, self.entries = starts, ends, columns, entries
        self.height, self.width, self.nnz = len(starts), width, 0
        i: cython.Py_ssize_t
        for i in range(self.height):
            self.nnz += self.ends[i] - self.starts[i]
        self.dense = is_dense(self.height, self.width, self.nnz)

    def __reduce__(self) -> tuple[Any, ...]:
        return design_of, (self.matrix(),)

    def lengths(self) -> np.ndarray:
        return np.subtract(self.ends, self.starts)

    def select(self, rows: np.ndarray | slice) -> Any:
        starts, ends = np.asarray(self.starts)[rows], np.asarray(self.ends)[rows]
        return Design(starts, ends, self.columns, self.entries, self.width)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _run_from(self, start: cython.int, length: cython.int) -> cython.int:
        """The first column of a row that is long and has no gaps, or else -1."""
        if self.dense:
            return 0
        first: cython.int = self.columns[start] if length > _LONG else -1
        # The first test spares most sparse rows a look at their far end.
        is_run: cython.bint = first >= 0 and self.columns[start + 8] == first + 8
        if is_run and self.columns[start + length - 1] == first + length - 1:
            return first
        return -1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _dot(self, i: cython.Py_ssize_t, w: cython.p_const_double) -> cython.double:
        start: cython.int = self.starts[i]
        length: cython.int = self.ends[i] - start
        entries = cython.cast(cython.p_double, cython.address(self.entries[0])) + start
        first: cython.int = self._run_from(start, length)
        if first >= 0:
            count: cython.int = length
            one: cython.int = 1
            step = cython.address(one)
            part = cython.cast(cython.p_double, w + first)
            return ddot(cython.address(count), entries, step, part, step)
        columns = cython.address(self.columns[0]) + start
        even: cython.double = 0
        odd: cython.double = 0
        k: cython.Py_ssize_t
        for k in range(1, length, 2):
            even += entries[k - 1] * w[columns[k - 1]]
            odd += entries[k] * w[columns[k]]
        if length & 1:
            even += entries[length - 1] * w[columns[length - 1]]
        return even + odd

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _add(self, i: cython.Py_ssize_t, factor: cython.double, to: cython.p_double) -> cython.void:
        start: cython.int = self.starts[i]
        length: cython.int = self.ends[i] - start
        entries = cython.cast(cython.p_double, cython.address(self.entries[0])) + start
        first: cython.int = self._run_from(start, length)
        if first >= 0:
            count: cython.int = length
            scale: cython.double = factor
            one: cython.int = 1
            step = cython.address(one)
            daxpy(cython.address(count), cython.address(scale), entries, step, to + first, step)
            return
        columns = cython.address(self.columns[0]) + start
        k: cython.Py_ssize_t
        for k in range(length):
            to[columns[k]] += factor * entries[k]

    def product(self, w: Given) -> Floats:
        """Aw."""
        assert w.shape[0] == self.width
        result = np.empty(self.height)
        sums: Vector = result
        i: cython.Py_ssize_t
        with cython.nogil:
            for i in range(self.height):
                sums[i] = self._dot(i, cython.address(w[0]))
        return result

    def pull(self, u: Given) -> Floats:
        """A'u."""
        assert u.shape[0] == self.height
        result = np.zeros(self.width)
        sums: Vector = result
        i: cython.Py_ssize_t
        with cython.nogil:
            for i in range(self.height):
                if u[i] != 0:
                    self._add(i, u[i], cython.address(sums[0]))
        return result

    def curve(self, weights: Given, w: Given) -> Floats:
        """A' diag(weights) A w, reading each row once."""
        assert weights.shape[0] == self.height and w.shape[0] == self.width
        result = np.zeros(self.width)
        sums: Vector = result
        i: cython.Py_ssize_t
        with cython.nogil:
            for i in range(self.height):
                if weights[i] != 0:
                    factor: cython.double = weights[i] * self._dot(i, cython.address(w[0]))
                    self._add(i, factor, cython.address(sums[0]))
        return result

    def column_squares(self, weights: Given) -> Floats:
        """The diagonal of A' diag(weights) A."""
        assert weights.shape[0] == self.height
        result = np.zeros(self.width)
        sums: Vector = result
        columns: GivenIndices = self.columns
        entries: Given = self.entries
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        for i in range(self.height):
            weight: cython.double = weights[i]
            start: cython.Py_ssize_t = self.starts[i]
            if self.dense:
                for k in range(self.width):
                    sums[k] += weight * entries[start + k] * entries[start + k]
            else:
                for k in range(start, self.ends[i]):
                    sums[columns[k]] += weight * entries[k] * entries[k]
        return result

    def column_counts(self) -> np.ndarray:
        if self.dense:
            return np.full(self.width, self.height, np.int32)
        result = np.zeros(self.width, np.int32)
        counts: Indices = result
        columns: GivenIndices = self.columns
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        for i in range(self.height):
            for k in range(self.starts[i], self.ends[i]):
                counts[columns[k]] += 1
        return result

    def matrix(self) -> csr_array:
        """A copy."""
        return Gatherer(self, np.arange(self.width)).matrix()


def is_dense(height: int, width: int, nnz: int) -> bool:
    return width > _LONG and nnz == height * width


def design_of(matrix: csr_array) -> Design:
    """Shares the arrays of a CSR matrix that has no duplicates."""
    matrix.sort_indices()
    pointers = matrix.indptr.astype(np.int32, copy=False)
    columns = matrix.indices.astype(np.int32, copy=False)
    height, width = matrix.shape
    return Design(pointers[:height], pointers[1:], columns, matrix.data, width)
