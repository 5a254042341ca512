# cython: infer_types=True
"""A matrix times a vector for the checker, with the size of what went into each sum."""

from functools import partial
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs

from convexdsl.cores import together
from convexdsl.program import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Table: Any = cython.typedef(cython.double[:, ::1])
Given: Any = cython.typedef(cython.const[cython.double][::1])
Indices: Any = cython.typedef(cython.const[cython.int][::1])
Size: Any = cython.typedef(cython.Py_ssize_t)

_SHORT = cython.declare(Size, 8)  # a row that is never left out of a sample
_LONG = cython.declare(Size, 32)  # one that is worth testing for gaps

_empty, _zeros, _contiguous = np.empty, np.zeros, np.ascontiguousarray


def product(matrix: "csr_array", x: Floats) -> Floats:
    """Three rows: Ax, |A||x|, and each row's largest coefficient."""
    rows: _Rows = _Rows(matrix)
    return rows.times(x, _empty((3, rows.height)))


def transposed_product(matrix: "csr_array", y: Floats) -> Floats:
    """Three rows: A'y, |A|'|y|, and each column's largest coefficient."""
    rows: _Rows = _Rows(matrix)
    return rows.transposed_times(y, _zeros((3, rows.width)), 1)


def products(matrix: "csr_array", x: Floats, y: Floats, spacing: int) -> list[Floats]:
    """Both. Only one in every `spacing` long rows counts towards the columns' sizes."""
    rows: _Rows = _Rows(matrix)
    by_row = partial(rows.times, x, _empty((3, rows.height)))
    by_column = partial(rows.transposed_times, y, _zeros((3, rows.width)), spacing)
    return together([by_row, by_column], 2 * rows.entries.shape[0])


@cython.final
@cython.cclass
class _Rows:
    starts: Indices
    columns: Indices
    entries: Given
    height: Size
    width: Size

    def __init__(self, matrix: "csr_array") -> None:
        self.starts, self.columns = _contiguous(matrix.indptr), _contiguous(matrix.indices)
        self.entries = _contiguous(matrix.data)
        self.height, self.width = self.starts.shape[0] - 1, matrix.shape[1]

    def times(self, vector: Floats, result: Floats) -> Floats:
        x: Given = _fitting(vector, self.width)
        sums: Table = result
        starts, columns, entries = self.starts, self.columns, self.entries
        i: Size
        k: Size
        with cython.nogil:
            for i in range(self.height):
                start: Size = starts[i]
                end: Size = starts[i + 1]
                total, size, largest = 0.0, 0.0, 0.0
                if _has_no_gap(cython.address(columns[0]), start, end):
                    shift: Size = columns[start] - start
                    for k in range(start, end):
                        term, largest = entries[k] * x[k + shift], max(fabs(entries[k]), largest)
                        total, size = total + term, size + fabs(term)
                else:
                    for k in range(start, end):
                        term, largest = entries[k] * x[columns[k]], max(fabs(entries[k]), largest)
                        total, size = total + term, size + fabs(term)
                sums[0, i], sums[1, i], sums[2, i] = total, size, largest
        return result

    def transposed_times(self, vector: Floats, result: Floats, spacing: Size) -> Floats:
        y: Given = _fitting(vector, self.height)
        sums: Table = result
        totals, sizes = cython.address(sums[0, 0]), cython.address(sums[1, 0])
        largest = cython.address(sums[2, 0])
        starts, columns, entries = self.starts, self.columns, self.entries
        wait: Size = 0
        i: Size
        k: Size
        with cython.nogil:
            for i in range(self.height):
                start: Size = starts[i]
                end: Size = starts[i + 1]
                factor = y[i]
                if end - start <= _SHORT or not wait:
                    wait = wait if end - start <= _SHORT else spacing - 1
                    for k in range(start, end):
                        j, term = columns[k], entries[k] * factor
                        totals[j], sizes[j] = totals[j] + term, sizes[j] + fabs(term)
                        largest[j] = max(fabs(entries[k]), largest[j])
                    continue
                wait -= 1
                if _has_no_gap(cython.address(columns[0]), start, end):
                    shift: Size = columns[start] - start
                    for k in range(start, end):
                        totals[k + shift] += entries[k] * factor
                else:
                    for k in range(start, end):
                        totals[columns[k]] += entries[k] * factor
        return result


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _has_no_gap(columns: cython.p_const_int, start: Size, end: Size) -> cython.bint:
    """Of a long row. The first test spares most sparse ones a look at their far end."""
    return (
        end - start > _LONG
        and columns[start + 8] - columns[start] == 8
        and columns[end - 1] - columns[start] == end - 1 - start
    )


@cython.cfunc
def _fitting(vector: Floats, length: Size) -> Any:
    if len(vector) != length:
        raise ValueError("a vector does not fit the matrix")
    return _contiguous(vector)
