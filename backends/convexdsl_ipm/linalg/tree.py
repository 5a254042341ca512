"""The elimination tree of an ordered graph, and the length of each column of the factor."""

from typing import Any

import cython
import numpy as np

Indices: Any = cython.typedef(cython.int[::1])
Table: Any = cython.typedef(cython.int[:, ::1])
Size: Any = cython.typedef(cython.Py_ssize_t)

NONE = cython.declare(cython.int, -1)


def elimination_tree(start: Indices, neighbours: Indices, order: Indices) -> tuple[Any, Any, Any]:
    """An order with the same fill in which subtrees are contiguous; and, by position in it, each
    column's parent (-1 for a root) and its number of entries below the diagonal."""
    n: Size = len(order)
    result = np.empty((3, n + 1), np.int32)
    kept: Table = result
    scratch: Table = np.empty((5, n + 1), np.int32)
    nodes, parent = _row(kept, 0), _row(kept, 1)
    place, earlier_parent, moved = _row(scratch, 0), _row(scratch, 1), _row(scratch, 2)
    j: Size
    for j in range(n):
        place[order[j]] = j
    _find_parents(start, neighbours, order, scratch)
    _postorder(earlier_parent, n, moved, _row(scratch, 3))
    for j in range(n):
        nodes[moved[j]], place[order[j]] = order[j], moved[j]
        parent[moved[j]] = NONE if earlier_parent[j] == NONE else moved[earlier_parent[j]]
    _count_columns(start, neighbours, kept, scratch)
    return result[0, :n], result[1, :n], result[2, :n]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _row(table: Table, k: Size) -> cython.p_int:
    return cython.address(table[k, 0])


@cython.cfunc
@cython.exceptval(check=False)
def _postorder(
    parent: cython.p_int, n: Size, place: cython.p_int, free_end: cython.p_int
) -> cython.void:
    """Each node's place in a postorder of a forest whose parents follow their children."""
    j: Size
    for j in range(n):
        place[j] = 1  # holds the subtree's size until the node is placed
    for j in range(n):
        if parent[j] != NONE:
            place[parent[j]] += place[j]
    free_end[n] = n
    for j in range(n - 1, -1, -1):
        above: Size = parent[j] if parent[j] != NONE else n
        size: cython.int = place[j]
        place[j] = free_end[j] = free_end[above] - 1
        free_end[above] -= size


@cython.cfunc
@cython.exceptval(check=False)
def _find_parents(
    start: Indices, neighbours: Indices, order: Indices, scratch: Table
) -> cython.void:
    """Liu's algorithm, with path compression."""
    place, parent = _row(scratch, 0), _row(scratch, 1)
    ancestor, earlier = _row(scratch, 2), _row(scratch, 3)
    i: cython.int
    p: Size
    for i in range(len(order)):
        parent[i] = ancestor[i] = NONE
        found: Size = 0
        for p in range(start[order[i]], start[order[i] + 1]):
            j: cython.int = place[neighbours[p]]
            earlier[found] = j
            found += j < i
        for p in range(found):
            j = earlier[p]
            while j < i:
                above: cython.int = ancestor[j]
                ancestor[j] = i
                if above == NONE:
                    parent[j] = i
                    break
                j = above


@cython.cfunc
@cython.exceptval(check=False)
def _count_columns(start: Indices, neighbours: Indices, kept: Table, scratch: Table) -> cython.void:
    """Gilbert, Ng and Peyton (1994). Row i of the factor is a union of paths that end at i. Put
    +1 where each starts, -1 where it meets the one before and -1 at i: subtree sums count rows."""
    order, parent, count = _row(kept, 0), _row(kept, 1), _row(kept, 2)
    place, previous, ancestor = _row(scratch, 0), _row(scratch, 1), _row(scratch, 2)
    subtree_start, later = _row(scratch, 3), _row(scratch, 4)
    j: cython.int
    p: Size
    for j in range(len(start) - 1):
        count[j] = 0
        previous[j] = ancestor[j] = subtree_start[j] = j
    for j in range(len(start) - 1):
        found: Size = 0
        first: cython.int = subtree_start[j]
        for p in range(start[order[j]], start[order[j] + 1]):
            i: cython.int = place[neighbours[p]]
            # A path from inside j's subtree covers the one from j.
            is_new: cython.bint = (i > j) & ((previous[i] < first) | (previous[i] == i))
            later[found] = i
            found += is_new
        count[j] += found
        for p in range(found):
            meeting: cython.int = previous[later[p]]
            while ancestor[meeting] != meeting:
                ancestor[meeting] = ancestor[ancestor[meeting]]
                meeting = ancestor[meeting]
            count[meeting] -= 1
            previous[later[p]] = j
        if parent[j] != NONE:
            ancestor[j] = parent[j]
            count[parent[j]] += count[j]
            subtree_start[parent[j]] = min(subtree_start[parent[j]], first)


def subtree_sums(parent: Indices, amounts: Any) -> Any:
    result = np.array(amounts, np.float64)
    total: cython.double[::1] = result
    j: cython.int
    for j in range(len(parent)):
        if parent[j] != NONE:
            total[parent[j]] += total[j]
    return result


def column_totals(count: Indices) -> tuple[float, float]:
    """The sum of these lengths, and of their squares."""
    entries: cython.double = 0
    squares: cython.double = 0
    j: cython.int
    for j in range(len(count)):
        length: cython.double = count[j]
        entries += length
        squares += length * length
    return entries, squares
