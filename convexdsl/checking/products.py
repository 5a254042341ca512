# cython: infer_types=True
"""A matrix times a vector for the checker, with the size of what went into each sum."""

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs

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


def product(matrix: "csr_array", vector: Floats, room: Floats | None = None) -> Floats:
    """Three rows: Ax, |A||x|, and each row's largest coefficient."""
    x: Given = _fitting(vector, matrix.shape[1])
    starts: Indices = _contiguous(matrix.indptr)
    columns: Indices = _contiguous(matrix.indices)
    entries: Given = _contiguous(matrix.data)
    result = _empty((3, starts.shape[0] - 1)) if room is None else room
    assert result.shape == (3, starts.shape[0] - 1)
    sums: Table = result
    i: Size
    k: Size
    with cython.nogil:
        for i in range(sums.shape[1]):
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


def transposed_product(matrix: "csr_array", vector: Floats, spacing: Size = 1) -> Floats:
    """Three rows: A'y, |A|'|y|, and each column's largest coefficient.

    Only one in every `spacing` long rows counts towards the last two.
    """
    starts: Indices = _contiguous(matrix.indptr)
    columns: Indices = _contiguous(matrix.indices)
    entries: Given = _contiguous(matrix.data)
    y: Given = _fitting(vector, starts.shape[0] - 1)
    result = _zeros((3, matrix.shape[1]))
    sums: Table = result
    totals, sizes = cython.address(sums[0, 0]), cython.address(sums[1, 0])
    largest = cython.address(sums[2, 0])
    wait: Size = 0
    i: Size
    k: Size
    with cython.nogil:
        for i in range(y.shape[0]):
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
            if factor == 0:
                continue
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
