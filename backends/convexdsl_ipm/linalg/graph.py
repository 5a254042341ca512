"""The pattern of a symmetric matrix as an undirected graph."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import sqrt

from convexdsl_ipm.linalg.system import Graph

Indices: Any = cython.typedef(cython.int[::1])


def check_triangle(indptr: Indices, indices: Indices) -> None:
    """Raise ValueError unless this is a strict lower triangle in CSC form with sorted rows."""
    n: cython.int = len(indptr) - 1
    j: cython.int
    p: cython.int
    if n < 0 or indptr[0] != 0 or indptr[n] != len(indices):
        raise ValueError("the column pointers do not span the row indices")
    for j in range(n):
        if not indptr[j] <= indptr[j + 1] <= indptr[n]:
            raise ValueError("the column pointers must not decrease")
        previous: cython.int = j
        for p in range(indptr[j], indptr[j + 1]):
            if not previous < indices[p] < n:
                raise ValueError(f"the rows of column {j} must increase, below the diagonal")
            previous = indices[p]


def adjacency(indptr: Indices, indices: Indices) -> Graph:
    """The graph of a strict lower triangle in CSC form, whose rows need not be sorted."""
    n: cython.int = len(indptr) - 1
    j: cython.int
    p: cython.int
    arrays = np.zeros(n + 1, np.int32), np.empty(2 * len(indices), np.int32)
    start: Indices = arrays[0]
    neighbours: Indices = arrays[1]
    for p in range(indptr[n]):
        start[indices[p] + 1] += 1
    for j in range(n):
        start[j + 1] += start[j] + indptr[j + 1] - indptr[j]
    cursor: Indices = arrays[0].copy()
    for j in range(n):
        shift: cython.int = cursor[j] - indptr[j]
        for p in range(indptr[j], indptr[j + 1]):
            i: cython.int = indices[p]
            q: cython.int = cursor[i]
            cursor[i] = q + 1
            neighbours[p + shift] = i
            neighbours[q] = j
    return Graph(*arrays)


def by_entry(indptr: Indices, indices: Indices, graph: Graph) -> Any:
    """For each entry of the triangle, the greater of the numbers that have taken the places of its
    two ends in the `neighbours` of its `adjacency`."""
    result = np.empty(len(indices), np.int32)
    greater: Indices = result
    ends: Indices = graph.neighbours
    cursor: Indices = graph.start.copy()
    j: cython.int
    p: cython.int
    for j in range(len(indptr) - 1):
        shift: cython.int = cursor[j] - indptr[j]
        for p in range(indptr[j], indptr[j + 1]):
            greater[p] = max(ends[p + shift], ends[cursor[indices[p]]])
            cursor[indices[p]] += 1
    return result


def inverse(permutation: Indices) -> Any:
    result = np.empty(len(permutation), np.int32)
    place: Indices = result
    k: cython.int
    for k in range(len(permutation)):
        place[permutation[k]] = k
    return result


def degree_summary(start: Indices, most: cython.int) -> tuple[int, float]:
    """The highest degree that is worth ordering, and the sum of squared degrees, up to `most`.

    A node of unusually high degree d costs some d² steps to order. If it is simply put last
    instead, as the k-th such node, it adds a row of length k to a dense block."""
    nodes: Indices = np.zeros(most + 2, np.int32)  # of each degree
    squares: cython.double = 0
    longer: cython.double = 0
    j: cython.int
    degree: cython.int
    for j in range(len(start) - 1):
        nodes[min(start[j + 1] - start[j], most + 1)] += 1
    usual: cython.int = 16
    for degree in range(most + 1, -1, -1):
        usual = 16 + 4 * degree if 2 * longer < len(start) else usual
        longer += nodes[degree]
        squares += cython.cast(cython.double, degree) * degree * nodes[degree] * (degree <= most)
    longer = nodes[most + 1]
    for degree in range(most, usual, -1):
        longer += nodes[degree]
        if nodes[degree] and degree < sqrt(longer * (longer / 6 + 80)):
            return degree, squares
    return min(usual, most), squares
