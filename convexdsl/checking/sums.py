# cython: infer_types=True
"""Compiled sums for the checker, each with the size of what went into it."""

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, isfinite

from convexdsl.program import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Vector: Any = cython.typedef(cython.double[::1])
Given: Any = cython.typedef(cython.const[cython.double][:])
Entries: Any = cython.typedef(cython.const[cython.double][::1])
Indices: Any = cython.typedef(cython.const[cython.int][::1])
Size: Any = cython.typedef(cython.Py_ssize_t)

# What a pass over the rows reads and adds to for one column, together in a cache line.
Column: Any = cython.struct(
    x=cython.double, largest=cython.double, total=cython.double, size=cython.double
)
Columns: Any = cython.typedef(cython.pointer[Column])

_empty = np.empty
_contiguous = np.ascontiguousarray


def products(matrix: "csr_array", x: Given, y: Given) -> tuple[Floats, Floats]:
    """In one pass, three rows of Ax, |A||x| and each row's largest coefficient, and for each
    column a record of x, its largest coefficient, A'y and |A|'|y|."""
    by_column = _empty((x.shape[0], 4))
    records: cython.double[:, ::1] = by_column
    columns = cython.cast(Columns, cython.address(records[0, 0]))
    for j in range(x.shape[0]):
        columns[j] = Column(x[j], 0, 0, 0)
    return _sweep(matrix, x, y, columns), by_column


def product(matrix: "csr_array", x: Given) -> Floats:
    """Three rows: Ax, |A||x|, and each row's largest coefficient."""
    return _sweep(matrix, x, x, cython.NULL)


def transposed_product(matrix: "csr_array", y: Given) -> Floats:
    """Three rows: A'y, |A|'|y|, and each column's largest coefficient."""
    return products(matrix, np.zeros(matrix.shape[1]), y)[1].T[[2, 3, 1]]


@cython.cfunc
@cython.inline
def _sweep(matrix: Any, x: Given, y: Given, columns: Columns) -> Any:
    """Without columns, y is not read."""
    starts: Indices = _contiguous(matrix.indptr)
    indices: Indices = _contiguous(matrix.indices)
    entries: Entries = _contiguous(matrix.data)
    height = starts.shape[0] - 1
    if x.shape[0] != matrix.shape[1] or (columns and y.shape[0] != height):
        raise ValueError("a vector does not fit the matrix")
    result = _empty((3, height))
    by_row: cython.double[:, ::1] = result
    k: Size
    for i in range(height):
        total, size, largest = 0.0, 0.0, 0.0
        if columns:
            factor = y[i]
            for k in range(starts[i], starts[i + 1]):
                entry, column = entries[k], columns + indices[k]
                term, magnitude = entry * column.x, fabs(entry)
                total, size, largest = total + term, size + fabs(term), max(magnitude, largest)
                column.largest = max(magnitude, column.largest)
                column.total += entry * factor
                column.size += magnitude * fabs(factor)
        else:
            for k in range(starts[i], starts[i + 1]):
                term, magnitude = entries[k] * x[indices[k]], fabs(entries[k])
                total, size, largest = total + term, size + fabs(term), max(magnitude, largest)
        by_row[0, i], by_row[1, i], by_row[2, i] = total, size, largest
    return result


def dot(a: Given, b: Given) -> tuple[float, float]:
    """a'b, with what each addition rounds away added back, and |a|'|b|."""
    if a.shape[0] != b.shape[0]:
        raise ValueError("the vectors differ in length")
    total, lost, size = 0.0, 0.0, 0.0
    for i in range(a.shape[0]):
        term = a[i] * b[i]
        after = total + term
        taken = after - total
        lost += (total - (after - taken)) + (term - taken)
        total = after
        size += fabs(term)
    return (total + lost if isfinite(lost) else total), size


def priced_limits(multiplier: Given, lower: Given, upper: Given) -> tuple[Floats, Floats]:
    """The first multipliers, zeroed where their sign asks for a limit that isn't there, and the
    limit that each one prices."""
    count = lower.shape[0]
    if multiplier.shape[0] < count or upper.shape[0] != count:
        raise ValueError("the multipliers do not fit the limits")
    result = _empty(count), _empty(count)
    prices: Vector = result[0]
    limits: Vector = result[1]
    # Signs are unpredictable, so each choice is an index and not a branch.
    choices = cython.declare(cython.double[4], [0, 0, 0, 0])
    for i in range(count):
        choices[1], choices[2], choices[3] = multiplier[i], upper[i], lower[i]
        side: cython.int = 2 + (multiplier[i] > 0)
        is_priced: cython.int = (multiplier[i] != 0) & (fabs(choices[side]) != INFINITY)
        prices[i], limits[i] = choices[is_priced], choices[is_priced * side]
    return result
