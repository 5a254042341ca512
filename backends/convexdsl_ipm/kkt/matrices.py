"""The data matrices of semidefinite blocks, in the form from which their products are cheapest."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs

from convexdsl.program import Floats, Integers
from convexdsl_ipm.semidefinite.entries import Terms

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Offsets: Any = cython.typedef(cython.longlong[::1])


class Matrices:
    """One matrix for each block and each item that touches it: by block, and the fullest first.

    B = Σ weights[k]·(eᵣeₛ' + eₛeᵣ') over its entries k, with r = pivots[k] and s = others[k].
    """

    def __init__(
        self, data: Terms, width: int, packed_starts: Integers, largest_order: int
    ) -> None:
        """`data` has a place for each packed entry, and a column for each of `width` items."""
        owners, items, blocks, sizes = _group(data, width, packed_starts)
        ranking = np.lexsort((-sizes, blocks))
        self.items, self.blocks, self.sizes = items[ranking], blocks[ranking], sizes[ranking]
        self.block_starts = self.blocks.searchsorted(np.arange(len(packed_starts))).astype(np.int32)
        self.starts = np.zeros(len(sizes) + 1, dtype=np.int32)
        self.sizes.cumsum(out=self.starts[1:])
        cursors = np.empty_like(sizes)
        cursors[ranking] = self.starts[: len(sizes)]
        self.places, self.pivots, self.others = np.empty((3, len(owners)), dtype=np.int32)
        self.values, self.weights = np.empty((2, len(owners)))  # packed, and as above
        _spread(self, data, owners, cursors, packed_starts)
        # How many distinct pivots each has; and for one of rank one, its largest diagonal entry.
        self.widths = _cover(
            self.starts, self.pivots, self.others, np.zeros(largest_order, np.int32)
        )
        self.rank_one = _rank_one_entries(self, np.zeros(largest_order))
        self.widths[self.rank_one >= 0] = 1
        # The spots are a block's distinct places, numbered from its last matrix back, so that a
        # matrix and those after it need only the first few. Their rows stand where its entries do.
        self.spots, self.spots_needed, self.spot_rows = _spots(
            self, packed_starts[len(packed_starts) - 1]
        )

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
def _group(data: Any, width: cython.int, packed_starts: Offsets) -> Any:
    """The matrix of each number, and each matrix's item, block and size."""
    places: Indices = data.places
    columns: Indices = data.columns
    latest: Indices = np.full(width, -1, dtype=np.int32)  # matrix of each item
    most = min(places.shape[0], width * (packed_starts.shape[0] - 1))
    owned, result = np.empty(places.shape[0], np.int32), np.zeros((3, most), np.int32)
    owners: Indices = owned
    found: cython.int[:, ::1] = result
    count: cython.int = 0
    block: cython.int = 0
    k: cython.Py_ssize_t
    for k in range(places.shape[0]):
        while places[k] >= packed_starts[block + 1]:
            block += 1
        item: cython.int = columns[k]
        if latest[item] < 0 or found[1, latest[item]] != block:
            latest[item], found[0, count], found[1, count] = count, item, block
            count += 1
        owners[k] = latest[item]
        found[2, owners[k]] += 1
    return owned, *result[:, :count]


@cython.cfunc
def _spread(to: Any, data: Any, owners: Indices, cursors: Indices, packed_starts: Offsets) -> Any:
    given_places: Indices = data.places
    given_values: Vector = data.values
    places: Indices = to.places
    pivots: Indices = to.pivots
    others: Indices = to.others
    values: Vector = to.values
    weights: Vector = to.weights
    block: cython.int = 0
    row: cython.int = 0
    first: cython.Py_ssize_t = 0  # the place at which the row starts
    k: cython.Py_ssize_t
    for k in range(owners.shape[0]):
        while given_places[k] > first + row:
            first, row = first + row + 1, row + 1
            if first == packed_starts[block + 1]:
                block, row = block + 1, 0
        at: cython.int = cursors[owners[k]]
        cursors[owners[k]] += 1
        places[at], pivots[at], others[at] = given_places[k], row, given_places[k] - first
        values[at] = given_values[k]
        weights[at] = values[at] * (0.5 if others[at] == row else 0.5**0.5)


@cython.cfunc
def _spots(matrices: Any, size: Any) -> Any:
    block_starts: Indices = matrices.block_starts
    starts: Indices = matrices.starts
    places: Indices = matrices.places
    pivots: Indices = matrices.pivots
    others: Indices = matrices.others
    known: Indices = np.zeros(size, dtype=np.int32)  # one more than each place's spot
    result = [
        np.empty(shape, np.int32) for shape in (len(places), len(starts) - 1, (len(places), 2))
    ]
    spots: Indices = result[0]
    needed: Indices = result[1]
    rows: cython.int[:, ::1] = result[2]
    b: cython.int
    i: cython.int
    k: cython.int
    for b in range(block_starts.shape[0] - 1):
        first: cython.int = starts[block_starts[b]]
        count: cython.int = 0
        for i in range(block_starts[b + 1] - 1, block_starts[b] - 1, -1):
            for k in range(starts[i], starts[i + 1]):
                if not known[places[k]]:
                    rows[first + count, 0], rows[first + count, 1] = pivots[k], others[k]
                    count += 1
                    known[places[k]] = count
                spots[k] = known[places[k]] - 1
            needed[i] = count
    return result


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
    result = np.full(starts.shape[0] - 1, -1, dtype=np.int32)
    found: Indices = result
    i: cython.int
    k: cython.int
    for i in range(found.shape[0]):
        best: cython.int = -1
        diagonal: cython.longlong = 0
        for k in range(starts[i], starts[i + 1]):
            if pivots[k] == others[k]:
                diagonal += 1
                if best < 0 or fabs(weights[k]) > fabs(weights[best]):
                    best = k
        if diagonal * (diagonal + 1) // 2 != starts[i + 1] - starts[i]:
            continue
        for k in range(starts[i], starts[i + 1]):
            column[others[k]] = column[pivots[k]] = 0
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
