"""All of a program's semidefinite blocks, as one list of packed entries."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY
from numpy.typing import NDArray

from convexdsl import ragged
from convexdsl.cones import Semidefinite
from convexdsl.program import Floats, Integers, Program
from convexdsl.sparse import from_parts
from convexdsl_ipm.memory import require

Mask = NDArray[np.bool_]
Given: Any = cython.typedef(cython.const[cython.double][::1])
Places: Any = cython.typedef(cython.const[cython.int][::1])
Indices: Any = cython.typedef(cython.int[::1])
Flags: Any = cython.typedef(cython.uchar[::1])
Size: Any = cython.typedef(cython.Py_ssize_t)

# For each of a block's n² entries: to iterate on it, and just to rewrite and check it.
_SOLVING_BYTES, _CHECKING_BYTES = 250, 70


class Terms(NamedTuple):
    """The numbers in some rows of a matrix, row by row."""

    places: Integers  # among those rows
    columns: Integers
    values: Floats


class Sides(NamedTuple):
    """The order of each block's complement, on either side."""

    as_inequality: Integers
    as_variable: Integers
    links: Integers  # entries that are not a column of the block's own
    homes: Integers  # the block in which each column is a plain entry, if it is in no other; or -1


def has_blocks(program: Program) -> bool:
    return any(isinstance(batch, Semidefinite) and len(batch.orders) for batch in program.sets)


class Entries:
    def __init__(self, program: Program) -> None:
        found = [(batch, r) for batch, r in program.blocks() if isinstance(batch, Semidefinite)]
        self.orders = np.concatenate([batch.orders for batch, _ in found], dtype=np.int32)
        require_room(self.orders, _CHECKING_BYTES)
        self.sizes = Semidefinite(self.orders).sizes
        self.rows = np.concatenate([np.arange(r.start, r.stop, dtype=np.int32) for _, r in found])
        self.outside = np.ones(program.rows, dtype=bool)  # the other rows
        for _, rows in found:
            self.outside[rows] = False
        # The plain entries are multiples of one column that is free and has no curvature.
        self.plain, self.plain_columns = _plain(program, self.rows)
        self._program = program

    @cached_property
    def blocks(self) -> ragged.Indices:
        return ragged.owners(self.sizes)

    def tally(self, blocks: ragged.Indices, weights: Any = None) -> Any:
        return np.bincount(blocks, weights, len(self.orders))

    def distinct(self, blocks: ragged.Indices, values: ragged.Indices) -> ragged.Indices:
        return distinct(blocks, values, len(self.orders))

    def sides(self) -> Sides:
        program = self._program
        homes = np.full(program.columns, -1, dtype=np.int32)
        homes[self.plain_columns] = self.sizes.cumsum().searchsorted(self.plain, "right")
        as_inequality = _touched_columns(program.matrix, self.rows, self.sizes, homes)
        links = self.sizes - self.tally(homes[homes >= 0])
        touching = _touching_rows(program.matrix, self.outside.view(np.uint8), homes, len(links))
        return Sides(as_inequality, links + touching, links, homes)

    def absent(self) -> tuple[Mask, Mask, Integers]:
        """Which entries are zero or unused, whichever of the two leaves their block sparser; in
        which blocks that is the unused ones; and how many each block has."""
        program = self._program
        uses = np.bincount(program.matrix.indices, minlength=program.columns)
        kinds = np.zeros(len(self.rows), dtype=np.uint8)
        kinds[self.plain] = 2 * ((uses == 1) & (program.cost == 0))[self.plain_columns]
        zeros, opens = _keep_commoner(kinds, program, self.rows, self.orders)
        return kinds.view(bool), opens > zeros, np.maximum(zeros, opens)


@cython.cfunc
def _plain(program: Any, rows: Places) -> Any:
    starts: Places = program.matrix.indptr
    columns: Places = program.matrix.indices
    curved: Places = program.quadratic.indptr
    lower: Given = program.lower
    upper: Given = program.upper
    result = np.empty((2, min(rows.shape[0], columns.shape[0])), dtype=np.int32)
    found: cython.int[:, ::1] = result
    count: Size = 0
    k: Size
    for k in range(rows.shape[0]):
        if starts[rows[k] + 1] - starts[rows[k]] == 1:
            j: cython.int = columns[starts[rows[k]]]
            if lower[j] == -INFINITY and upper[j] == INFINITY and curved[j] == curved[j + 1]:
                found[0, count], found[1, count] = k, j
                count += 1
    return result[0, :count], result[1, :count]


@cython.cfunc
def _touched_columns(matrix: Any, rows: Places, sizes: Places, homes: Indices) -> Any:
    """How many each block has. A column that another block touches loses its home."""
    starts: Places = matrix.indptr
    columns: Places = matrix.indices
    seen: Indices = np.full(homes.shape[0], -1, dtype=np.int32)
    result = np.zeros(sizes.shape[0], dtype=np.int32)
    counts: Indices = result
    first: Size = 0
    b: cython.int
    p: Size
    for b in range(sizes.shape[0]):
        for p in range(starts[rows[first]], starts[rows[first] + sizes[b]]):
            j: cython.int = columns[p]
            counts[b] += seen[j] != b
            seen[j], homes[j] = b, b if homes[j] == b else -1
        first += sizes[b]
    return result


@cython.cfunc
def _touching_rows(matrix: Any, outside: Flags, homes: Indices, blocks: Size) -> Any:
    starts: Places = matrix.indptr
    columns: Places = matrix.indices
    seen: Indices = np.full(blocks, -1, dtype=np.int32)
    result = np.zeros(blocks, dtype=np.int32)
    counts: Indices = result
    i: cython.int
    p: Size
    for i in range(outside.shape[0]):
        for p in range(starts[i], starts[i + 1] if outside[i] else 0):
            b: cython.int = homes[columns[p]]
            if b >= 0 and seen[b] != i:
                seen[b], counts[b] = i, counts[b] + 1
    return result


@cython.cfunc
def _keep_commoner(kinds: Flags, program: Any, rows: Places, orders: Places) -> Any:
    """Counts the zeros (1) and unused entries (2) off the diagonal, and flags the commoner."""
    starts: Places = program.matrix.indptr
    offset: Given = program.offset
    result = np.zeros((3, orders.shape[0]), dtype=np.int32)
    counts: cython.int[:, ::1] = result
    k: Size = 0
    b: Size
    i: Size
    j: Size
    for b in range(orders.shape[0]):
        first: Size = k
        for j in range(orders[b]):
            for i in range(k, k + j):
                kinds[i] |= starts[rows[i] + 1] == starts[rows[i]] and offset[rows[i]] == 0
                counts[kinds[i], b] += 1
            kinds[k + j] = 0
            k += j + 1
        commoner: cython.uchar = 1 + (counts[2, b] > counts[1, b])
        for i in range(first, k):
            kinds[i] = kinds[i] == commoner
    return result[1], result[2]


def terms(matrix: Any, chosen: ragged.Indices) -> Terms:
    rows: Places = np.ascontiguousarray(chosen, np.int32)
    starts: Places = matrix.indptr
    indices: Places = matrix.indices
    data: Given = matrix.data
    count: Size = 0
    k: Size
    p: Size
    for k in range(rows.shape[0]):
        count += starts[rows[k] + 1] - starts[rows[k]]
    result = Terms(np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count))
    places: Indices = result.places
    columns: Indices = result.columns
    values: cython.double[::1] = result.values
    count = 0
    for k in range(rows.shape[0]):
        for p in range(starts[rows[k]], starts[rows[k] + 1]):
            places[count], columns[count], values[count] = k, indices[p], data[p]
            count += 1
    return result


def distinct(groups: ragged.Indices, values: ragged.Indices, count: int) -> ragged.Indices:
    """How many different values each of `count` groups has."""
    keys = np.sort(groups.astype(np.int64) << 32 | values)
    return np.bincount(keys[np.diff(keys, prepend=-1) > 0] >> 32, minlength=count)


def require_room(orders: ragged.Indices, bytes_per_entry: int = _SOLVING_BYTES) -> None:
    needed = bytes_per_entry * np.square(orders, dtype=float).sum()
    require(needed, f"a semidefinite problem with a block of order {orders.max():,}")


def with_free_columns(program: Program, count: int) -> Program:
    """More columns, in no row and with no cost."""
    columns, matrix, quadratic = program.columns + count, program.matrix, program.quadratic
    starts = np.append(quadratic.indptr, np.full(count, quadratic.nnz, dtype=np.int32))
    return replace(
        program,
        quadratic=from_parts(quadratic.data, quadratic.indices, starts, (columns, columns)),
        cost=np.append(program.cost, np.zeros(count)),
        lower=np.append(program.lower, np.full(count, -np.inf)),
        upper=np.append(program.upper, np.full(count, np.inf)),
        matrix=from_parts(matrix.data, matrix.indices, matrix.indptr, (program.rows, columns)),
    )
