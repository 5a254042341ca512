"""The elimination tree of an ordered graph, and the length of each column of the factor."""

from typing import Any

import cython
import numpy as np

from convexdsl_ipm.linalg.graph import inverse

Indices: Any = cython.typedef(cython.int[::1])

NONE = cython.declare(cython.int, -1)


def elimination_tree(start: Indices, neighbours: Indices, order: Any) -> tuple[Any, Any, Any]:
    """An order with the same fill in which subtrees are contiguous; and, by position in it, each
    column's parent (-1 for a root) and its number of entries below the diagonal."""
    parent = _parents(start, neighbours, order)
    place = postorder(parent)
    before = inverse(place)
    order = order.take(before)
    parent = np.append(place, np.int32(NONE)).take(parent.take(before))
    return order, parent, _column_counts(start, neighbours, order, parent)


def postorder(parent: Indices) -> Any:
    """Each node's place in a postorder of a forest whose parents follow their children."""
    n: cython.int = len(parent)
    result = np.ones(n, np.int32)
    place: Indices = result  # holds the subtree's size until the node is placed
    free_end: Indices = np.empty(n + 1, np.int32)
    j: cython.int
    for j in range(n):
        if parent[j] != NONE:
            place[parent[j]] += place[j]
    free_end[n] = n
    for j in range(n - 1, -1, -1):
        above: cython.int = parent[j] if parent[j] != NONE else n
        size: cython.int = place[j]
        place[j] = free_end[j] = free_end[above] - 1
        free_end[above] -= size
    return result


@cython.cfunc
def _parents(start: Indices, neighbours: Indices, order: Indices) -> Any:
    """Liu's algorithm, with path compression."""
    n: cython.int = len(order)
    result = np.full(n, NONE, np.int32)
    parent: Indices = result
    ancestor: Indices = result.copy()
    earlier: Indices = np.empty(n, np.int32)
    place: Indices = inverse(order)
    i: cython.int
    p: cython.int
    for i in range(n):
        found: cython.int = 0
        for p in range(start[order[i]], start[order[i] + 1]):
            earlier[found] = place[neighbours[p]]
            found += place[neighbours[p]] < i
        for p in range(found):
            j: cython.int = earlier[p]
            while j < i:
                above: cython.int = ancestor[j]
                ancestor[j] = i
                if above == NONE:
                    parent[j] = i
                    break
                j = above
    return result


@cython.cfunc
def _column_counts(start: Indices, neighbours: Indices, order: Indices, parent: Indices) -> Any:
    """Gilbert, Ng and Peyton (1994). Row i of the factor is a union of paths that end at i. Put
    +1 where each starts, -1 where it meets the one before and -1 at i: subtree sums count rows."""
    n: cython.int = len(order)
    result = np.zeros(n, np.int32)
    count: Indices = result
    place: Indices = inverse(order)
    previous: Indices = np.arange(n, dtype=np.int32)
    ancestor: Indices = np.arange(n, dtype=np.int32)
    subtree_start: Indices = np.arange(n, dtype=np.int32)
    later: Indices = np.empty(n, np.int32)
    j: cython.int
    p: cython.int
    for j in range(n):
        found: cython.int = 0
        for p in range(start[order[j]], start[order[j] + 1]):
            i: cython.int = place[neighbours[p]]
            later[found] = i
            # A path from inside j's subtree covers the one from j.
            found += (i > j) & ((previous[i] < subtree_start[j]) | (previous[i] == i))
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
            subtree_start[parent[j]] = min(subtree_start[parent[j]], subtree_start[j])
    return result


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
