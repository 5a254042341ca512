"""The data matrix: chosen rows of a sparse matrix, read where they lie."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise
from operator import iadd
from typing import Any

import cython
import numpy as np
from cython.cimports.scipy.linalg.cython_blas import daxpy, ddot
from scipy.sparse import csr_array

from convexdsl.cores import threads_for, together
from convexdsl.program import Floats
from convexdsl_risk.gathering import Gatherer

Band = tuple[int, int]  # its first row, and the one after its last

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Given: Any = cython.typedef(cython.const[cython.double][::1])
GivenIndices: Any = cython.typedef(cython.const[cython.int][::1])
Size: Any = cython.typedef(cython.Py_ssize_t)

DENSE_VISIT = 0.25  # what an entry costs in BLAS, beside one in a loop over stored entries
_LONG = cython.declare(cython.int, 32)  # a longer row with no gaps is worth a call of BLAS
_ENTRIES_A_SUM = 4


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
    height = cython.declare(Size, visibility="readonly")
    width = cython.declare(Size, visibility="readonly")
    nnz = cython.declare(Size, visibility="readonly")
    dense = cython.declare(cython.bint, visibility="readonly")
    pass_cost = cython.declare(cython.double, visibility="readonly")  # in visits of an entry
    _bands: list

    def __init__(self, starts: Any, ends: Any, columns: Any, entries: Any, width: int) -> None:
        self.starts, self.ends, self.columns, self.entries = starts, ends, columns, entries
        self.height, self.width, self.nnz = len(starts), width, 0
        i: Size
        for i in range(self.height):
            self.nnz += self.ends[i] - self.starts[i]
        self.dense = is_dense(self.height, self.width, self.nnz)
        self.pass_cost = self.nnz * (DENSE_VISIT if self.dense else 1)
        self._bands = [(0, self.height)]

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
    def _dot(self, i: Size, w: cython.p_const_double) -> cython.double:
        start: cython.int = self.starts[i]
        length: cython.int = self.ends[i] - start
        entries = cython.cast(cython.p_double, cython.address(self.entries[0])) + start
        if length == 1:
            return entries[0] * w[self.columns[start]]
        first: cython.int = self._run_from(start, length)
        if first >= 0:
            count: cython.int = length
            one: cython.int = 1
            step = cython.address(one)
            part = cython.cast(cython.p_double, w + first)
            return ddot(cython.address(count), entries, step, part, step)
        columns = cython.address(self.columns[0]) + start
        total: cython.double = 0
        k: Size
        for k in range(length):
            total += entries[k] * w[columns[k]]
        return total

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _add(self, i: Size, factor: cython.double, to: cython.p_double) -> cython.void:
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
        k: Size
        for k in range(length):
            to[columns[k]] += factor * entries[k]

    def product(self, w: Floats) -> Floats:
        """Aw."""
        assert len(w) == self.width
        result, bands = np.empty(self.height), self.bands()
        together([partial(self._product, w, result, *band) for band in bands], self.pass_cost)
        return result

    def pull(self, u: Floats) -> Floats:
        """A'u."""
        assert len(u) == self.height
        return self._summed(partial(self._pull, u)) if np.any(u) else np.zeros(self.width)

    def curve(self, weights: Floats, w: Floats) -> Floats:
        """A' diag(weights) A w, reading each row once."""
        assert len(weights) == self.height and len(w) == self.width
        return self._summed(partial(self._curve, weights, w))

    def column_squares(self, weights: Floats) -> Floats:
        """The diagonal of A' diag(weights) A."""
        assert len(weights) == self.height
        return self._summed(partial(self._squares, weights))

    def column_counts(self, bands: list[Band]) -> np.ndarray:
        """A row for each band."""
        counts = np.zeros((len(bands), self.width), np.int32)
        jobs = [partial(self._count, own, *band) for own, band in zip(counts, bands, strict=True)]
        together(jobs, self.pass_cost)
        return counts

    def bands(self) -> list[Band]:
        """One for each thread, whose own sums must be far fewer than its entries."""
        most = self.nnz // (_ENTRIES_A_SUM * self.width + 1)
        return self.divided(max(1, min(threads_for(self.pass_cost), most)))

    def divided(self, count: int) -> list[Band]:
        """Into so many bands with about as many entries each."""
        if len(self._bands) != count:
            ends = np.searchsorted(self.lengths().cumsum(), np.arange(1, count) * self.nnz / count)
            self._bands = list(pairwise([0, *ends.tolist(), self.height]))
        return self._bands

    def _summed(self, add: Callable[..., None]) -> Floats:
        bands = self.bands()
        sums = [np.empty(self.width) for _ in bands]
        jobs = [partial(add, own, *band) for own, band in zip(sums, bands, strict=True)]
        together(jobs, self.pass_cost)
        return reduce(iadd, sums)

    def _product(self, w: Given, sums: Vector, first: Size, end: Size) -> None:
        i: Size
        with cython.nogil:
            for i in range(first, end):
                sums[i] = self._dot(i, cython.address(w[0]))

    def _pull(self, u: Given, sums: Vector, first: Size, end: Size) -> None:
        i: Size
        with cython.nogil:
            sums[:] = 0
            for i in range(first, end):
                if u[i] != 0:
                    self._add(i, u[i], cython.address(sums[0]))

    def _curve(self, weights: Given, w: Given, sums: Vector, first: Size, end: Size) -> None:
        i: Size
        with cython.nogil:
            sums[:] = 0
            for i in range(first, end):
                if weights[i] != 0:
                    factor: cython.double = weights[i] * self._dot(i, cython.address(w[0]))
                    self._add(i, factor, cython.address(sums[0]))

    def _squares(self, weights: Given, sums: Vector, first: Size, end: Size) -> None:
        columns: GivenIndices = self.columns
        entries: Given = self.entries
        i: Size
        k: Size
        with cython.nogil:
            sums[:] = 0
            for i in range(first, end):
                weight: cython.double = weights[i]
                start: Size = self.starts[i]
                if self.dense:
                    for k in range(self.width):
                        sums[k] += weight * entries[start + k] * entries[start + k]
                else:
                    for k in range(start, self.ends[i]):
                        sums[columns[k]] += weight * entries[k] * entries[k]

    def _count(self, counts: Indices, first: Size, end: Size) -> None:
        columns: GivenIndices = self.columns
        i: Size
        k: Size
        with cython.nogil:
            if self.dense:
                counts[:] = end - first
            else:
                for i in range(first, end):
                    for k in range(self.starts[i], self.ends[i]):
                        counts[columns[k]] += 1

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
