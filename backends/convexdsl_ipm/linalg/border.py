"""Finds the few nodes through which a matrix of dense data passes, and splits the system there."""

from dataclasses import dataclass
from typing import Any

import cython
import numpy as np

Vector: Any = cython.typedef(cython.double[::1])
Matrix: Any = cython.typedef(cython.double[:, ::1])
Indices: Any = cython.typedef(cython.int[::1])
Flags: Any = cython.typedef(cython.uchar[::1])

# A block that is smaller or emptier than this is better left sparse.
_LEAST_ENTRIES = 20_000
_LEAST_HEIGHT = 32
_LEAST_WIDTH = 10  # in entries of an average row
_LEAST_DENSITY = 0.3
_MOST_INTERIOR_DEGREE = 8


@dataclass(frozen=True)
class Split:
    """Three sets of nodes, each in increasing order. No edge joins `interior` to `outside`."""

    border: Any
    interior: Any  # the dense block's other side, and all that is connected to it
    outside: Any
    touched: Any  # a mask of the interior nodes that have a neighbour in the border


def split_at_border(indptr: Indices, indices: Indices) -> Split | None:
    """None unless a nearly full rectangle holds much of the matrix."""
    border = _long_cover(indptr, indices) if len(indices) >= _LEAST_ENTRIES else None
    if border is None:
        return None
    links = _neighbours_among(indptr, indices, border) * ~border
    few = np.count_nonzero(border) // 8
    if 4 * links[links > few].sum() + 2 * (8 * few) ** 2 < len(indices):
        return None
    # A long node with neighbours of its own would give each of them a dense row.
    strangers = _neighbours_among(indptr, indices, (links > 0) & (links <= few))
    if (apart := border & (10 * strangers > np.count_nonzero(links > few))).any():
        border &= ~apart
        links = _neighbours_among(indptr, indices, border) * ~border
    component = _components(indptr, indices, border.view(np.uint8))
    holds_data = np.zeros(len(border), np.bool_)
    holds_data[component[links > few]] = True
    interior = holds_data[component]
    links = links[interior]
    width, height, entries = np.count_nonzero(border), np.count_nonzero(links), links.sum()
    if not height or 2 * height < width or 2 * entries + width**2 < len(indices):
        return None
    if entries < max(_LEAST_DENSITY * width, _LEAST_WIDTH) * height:
        return None
    # Each entry of the interior's factor costs a pass over a dense row.
    inside = _neighbours_among(indptr, indices, interior)[interior]
    if inside.sum() > entries + _MOST_INTERIOR_DEGREE * len(inside):
        return None
    outside = ~(border | interior)
    return Split(
        np.flatnonzero(border), np.flatnonzero(interior), np.flatnonzero(outside), links > 0
    )


def _long_cover(indptr: Indices, indices: Indices) -> Any:
    """A mask of the longest nodes, up to the first that meets few edges not met before."""
    degrees = _neighbours_among(indptr, indices, np.ones(len(indptr) - 1, np.bool_))
    long = np.flatnonzero(degrees >= _LEAST_HEIGHT)
    if len(long) < _LEAST_WIDTH or 2 * degrees[long].sum() < len(indices):
        return None
    long = long[np.argsort(-degrees[long], kind="stable")]
    ends = np.cumsum(degrees[long])
    # The short side of a dense block has the longest nodes, and one end of each of its edges.
    least = degrees[long[np.searchsorted(ends, len(indices) // 4)]] / 10
    rank = np.full(len(degrees), len(long), np.int32)
    rank[long] = np.arange(len(long))
    brought = _edges_by_first_end(indptr, indices, rank)
    brought[len(long)] = 0
    return rank < np.argmax(brought < least)


@cython.cfunc
def _neighbours_among(indptr: Indices, indices: Indices, mask: Any) -> Any:
    chosen: Flags = mask.view(np.uint8)
    result = np.zeros(len(chosen), np.int32)
    count: Indices = result
    j: cython.int
    p: cython.int
    for j in range(len(chosen)):
        own: cython.int = chosen[j]
        total: cython.int = 0
        for p in range(indptr[j], indptr[j + 1]):
            count[indices[p]] += own
            total += chosen[indices[p]]
        count[j] += total
    return result


@cython.cfunc
def _edges_by_first_end(indptr: Indices, indices: Indices, rank: Indices) -> Any:
    """For each rank, the number of edges whose ends have no lower one."""
    result = np.zeros(len(rank) + 1, np.int32)
    edges: Indices = result
    j: cython.int
    p: cython.int
    for j in range(len(rank)):
        own: cython.int = rank[j]
        total: cython.int = 0
        for p in range(indptr[j], indptr[j + 1]):
            other: cython.int = rank[indices[p]]
            if other < own:
                edges[other] += 1
            else:
                total += 1
        edges[own] += total
    return result


@cython.cfunc
def _components(indptr: Indices, indices: Indices, removed: Flags) -> Any:
    """One node of each node's connected component, once the removed nodes' edges are gone."""
    result = np.arange(len(removed), dtype=np.int32)
    above: Indices = result
    j: cython.int
    p: cython.int
    for j in range(len(removed)):
        for p in range(indptr[j], indptr[j] if removed[j] else indptr[j + 1]):
            if not removed[indices[p]]:
                root: cython.int = _root(cython.address(above[0]), j)
                above[root] = _root(cython.address(above[0]), indices[p])
    for j in range(len(removed)):
        above[j] = _root(cython.address(above[0]), j)
    return result


@cython.cfunc
@cython.exceptval(check=False)
def _root(above: cython.p_int, i: cython.int) -> cython.int:
    while above[i] != i:
        above[i] = above[above[i]]
        i = above[i]
    return i


def entries_within(system: Any, nodes: Any) -> tuple[Any, Any, Any]:
    """The lower triangle on these nodes, by columns: rows, columns and places in the values."""
    indptr: Indices = system.indptr
    indices: Indices = system.indices
    places = np.full(system.size, -1, np.int32)
    places[nodes] = np.arange(len(nodes))
    place: Indices = places
    found: cython.int[:, ::1] = np.empty((len(indices), 3), np.int32)
    count: cython.int = 0
    j: cython.int
    p: cython.int
    for j in range(len(place)):
        for p in range(indptr[j], indptr[j + 1] if place[j] >= 0 else indptr[j]):
            if place[indices[p]] >= 0:
                found[count, 0] = max(place[indices[p]], place[j])
                found[count, 1] = min(place[indices[p]], place[j])
                found[count, 2] = p
                count += 1
    rows, columns, sources = np.asarray(found)[:count].T
    order = np.argsort(columns, kind="stable")
    return rows[order], columns[order], sources[order].astype(np.intp)


def fill_block(
    system: Any, varying: Flags, row_of: Indices, column_of: Indices, block: Matrix
) -> tuple[Any, Any]:
    """Copy into `block` the entries that join a node with a row to a node with a column (-1 is
    none). Returns the places, in the flattened block and in the values, of those that vary."""
    indptr: Indices = system.indptr
    indices: Indices = system.indices
    values: Vector = system.values
    moves: cython.Py_ssize_t[:, ::1] = np.empty((np.count_nonzero(varying), 2), np.intp)
    count: cython.int = 0
    j: cython.int
    p: cython.int
    for j in range(len(row_of)):
        for p in range(indptr[j], indptr[j + 1]):
            i: cython.int = indices[p]
            row: cython.int = row_of[i] if column_of[j] >= 0 else row_of[j]
            column: cython.int = column_of[j] if column_of[j] >= 0 else column_of[i]
            if row >= 0 and column >= 0:
                block[row, column] = values[p]
                if varying[p]:
                    moves[count, 0] = row * block.shape[1] + column
                    moves[count, 1] = p
                    count += 1
    return np.array(moves[:count, 0]), np.array(moves[:count, 1])
