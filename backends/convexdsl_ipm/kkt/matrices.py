"""The data matrices of semidefinite blocks, in the form from which their products are cheapest."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs

from convexdsl.cones.semidefinite import positions
from convexdsl.program import Floats, Integers

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])


class Matrices:
    """One matrix for each block and each item that touches it: by block, and the fullest first.

    B = Σ weights[k]·(eᵣeₛ' + eₛeᵣ') over its entries k, with r = pivots[k] and s = others[k].
    """

    def __init__(self, data: Any, packed_starts: Integers, largest_order: int) -> None:
        """`data` is in CSR form, with a row for each item and a column for each packed entry."""
        owners = np.repeat(np.arange(len(packed_starts) - 1), np.diff(packed_starts))[data.indices]
        items = np.repeat(np.arange(data.shape[0], dtype=np.int32), np.diff(data.indptr))
        firsts = np.flatnonzero(np.diff(owners, prepend=-1) | np.diff(items, prepend=-1))
        sizes = np.diff(firsts, append=data.nnz)
        ranking = np.lexsort((-sizes, owners[firsts]))
        firsts, sizes = firsts[ranking], sizes[ranking]
        self.items, self.blocks = items[firsts], owners[firsts]
        self.block_starts = self.blocks.searchsorted(np.arange(len(packed_starts))).astype(np.int32)
        self.starts = np.concatenate([[0], np.cumsum(sizes)], dtype=np.int32)
        entries = np.arange(data.nnz) + np.repeat(firsts + sizes - self.starts[1:], sizes)
        self.places, self.values = data.indices[entries], data.data[entries]  # when packed
        self.pivots, self.others = positions(self.places - packed_starts[owners[entries]])
        self.weights = self.values * np.where(self.pivots == self.others, 0.5, 0.5**0.5)
        # How many distinct pivots each has; and for one of rank one, its largest diagonal entry.
        self.widths = _cover(
            self.starts, self.pivots, self.others, np.zeros(largest_order, np.int32)
        )
        self.rank_one = _rank_one_entries(self, np.zeros(largest_order))
        self.widths[self.rank_one >= 0] = 1

    def root(self, i: int, order: int) -> tuple[Floats, float]:
        """The vector b and the number c of a matrix cbb'."""
        own, best = slice(*self.starts[i : i + 2]), self.rank_one[i]
        pivots, others, weights = self.pivots[own], self.others[own], self.weights[own]
        first, second = pivots == self.pivots[best], others == self.pivots[best]
        vector: Any = np.bincount(others[first], weights[first], order)
        vector += np.bincount(pivots[second], weights[second], order)
        return vector, 0.5 / self.weights[best]


@cython.final
@cython.cclass
class PackedMap:
    """Some of the matrices as the columns of B, with a row for each packed entry."""

    _firsts: Indices
    _ends: Indices
    _items: Indices
    _places: Indices
    _values: Vector

    def __init__(self, matrices: Matrices, chosen: Any, items: Integers) -> None:
        self._firsts, self._ends = matrices.starts[chosen], matrices.starts[chosen + 1]
        self._items = items
        self._places, self._values = matrices.places, matrices.values

    def add_combination(self, packed: Vector, items: Vector) -> None:
        """packed += B·items"""
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        for i in range(self._items.shape[0]):
            share: cython.double = items[self._items[i]]
            for k in range(self._firsts[i], self._ends[i]):
                packed[self._places[k]] += share * self._values[k]

    def add_traces(self, items: Vector, factor: cython.double, packed: Vector) -> None:
        """items += factor·B'packed"""
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        for i in range(self._items.shape[0]):
            even: cython.double = 0
            odd: cython.double = 0
            for k in range(self._firsts[i], self._ends[i]):
                even, odd = odd, even + self._values[k] * packed[self._places[k]]
            items[self._items[i]] += factor * (even + odd)


@cython.cfunc
def _cover(starts: Indices, pivots: Indices, others: Indices, degrees: Indices) -> Any:
    """Makes each entry's pivot the fuller of its two rows, and counts the distinct pivots."""
    result = np.zeros(starts.shape[0] - 1, dtype=np.int32)
    widths: Indices = result
    i: cython.int
    k: cython.int
    for i in range(widths.shape[0]):
        for k in range(starts[i], starts[i + 1]):
            degrees[pivots[k]] = degrees[others[k]] = 0
        for k in range(starts[i], starts[i + 1]):
            degrees[pivots[k]] += 1
            degrees[others[k]] += 1
        for k in range(starts[i], starts[i + 1]):
            if degrees[others[k]] > degrees[pivots[k]]:
                pivots[k], others[k] = others[k], pivots[k]
        for k in range(starts[i], starts[i + 1]):
            widths[i] += degrees[pivots[k]] > 0
            degrees[pivots[k]] = 0
    return result


@cython.cfunc
def _rank_one_entries(matrices: Any, column: Vector) -> Any:
    """-1 unless the matrix is bb'/bₚ to rounding, where b is its column p."""
    starts: Indices = matrices.starts
    pivots: Indices = matrices.pivots
    others: Indices = matrices.others
    weights: Vector = matrices.weights
    widths: Indices = matrices.widths
    result = np.full(widths.shape[0], -1, dtype=np.int32)
    found: Indices = result
    i: cython.int
    k: cython.int
    for i in range(widths.shape[0]):
        best: cython.int = -1
        diagonal: cython.longlong = 0
        for k in range(starts[i], starts[i + 1]):
            if pivots[k] == others[k]:
                diagonal += 1
                if best < 0 or fabs(weights[k]) > fabs(weights[best]):
                    best = k
        if widths[i] == 1 or diagonal * (diagonal + 1) // 2 != starts[i + 1] - starts[i]:
            continue
        column[:] = 0
        for k in range(starts[i], starts[i + 1]):
            column[others[k]] += weights[k] * (pivots[k] == pivots[best])
            column[pivots[k]] += weights[k] * (others[k] == pivots[best])
        found[i] = best
        for k in range(starts[i], starts[i + 1]):
            entry: cython.double = weights[k] * (2 if pivots[k] == others[k] else 1)
            rebuilt: cython.double = column[pivots[k]] * column[others[k]] / (2 * weights[best])
            if fabs(rebuilt - entry) > 1e-15 * fabs(entry):
                found[i] = -1
    return result
