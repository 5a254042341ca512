"""Covers a sparse pattern with the cliques of a chordal graph, merged to the least predicted cost.

The cliques come from cutting the pattern's elimination tree. Each piece of the tree, together with
the later vertices that it touches (its separator), is one clique. A cut saves work on the cones and
adds an unknown for each entry of the separator.
"""

from typing import Any, NamedTuple

import cython
import numpy as np

from convexdsl.program import Floats, Integers
from convexdsl_ipm.cones.costs import cone_cost, dense_cost, listed_cost
from convexdsl_ipm.linalg.graph import inverse
from convexdsl_ipm.linalg.minimum_degree import minimum_degree
from convexdsl_ipm.linalg.system import Graph
from convexdsl_ipm.linalg.tree import elimination_tree
from convexdsl_ipm.semidefinite.entries import distinct

Indices: Any = cython.typedef(cython.int[::1])

# The rates that are tried: new unknowns for each vertex that a cut takes out of the rest.
_RATES = (0.1, 0.3, 1, 2, 4, 8, 16)
_GAIN = 0.6  # overlapping cliques take more iterations, so one must cost at most this share


class Cliques(NamedTuple):
    """Members, by clique and then by vertex. A parent comes after its children."""

    cliques: Any
    vertices: Any
    shared: Any  # whether each member is in its clique's separator
    parents: Any  # of each clique, or -1


class Uses(NamedTuple):
    """Each unknown of the Schur complement, with the two vertices of an entry that it touches."""

    rows: Any
    columns: Any
    unknowns: Any


def components(absent: Any, orders: Integers) -> Cliques:
    """The cliques that do not overlap, given flags on the packed entries of some blocks."""
    lasts = _last_connected(absent.view(np.uint8), orders, orders.sum())
    numbers = (lasts == np.arange(len(lasts))).cumsum() - 1
    vertices = lasts.argsort(kind="stable")
    shared, parents = np.zeros(len(lasts), dtype=bool), np.full(numbers.max() + 1, -1)
    return Cliques(numbers[lasts[vertices]], vertices, shared, parents)


@cython.cfunc
def _last_connected(absent: cython.uchar[::1], orders: Indices, size: cython.int) -> Any:
    """The last vertex of each vertex's component."""
    result = np.arange(size, dtype=np.int32)
    above: Indices = result
    first: cython.int = 0
    place: cython.Py_ssize_t = 0
    b: cython.int
    i: cython.int
    j: cython.int
    for b in range(orders.shape[0]):
        for j in range(first, first + orders[b]):
            for i in range(first, j + 1):
                vertex: cython.int = j if absent[place] else i
                while vertex != j:  # the whole path from i to its root moves under j
                    onward: cython.int = above[vertex]
                    above[vertex] = j
                    vertex = j if onward == vertex else onward
                place += 1
        first += orders[b]
    for i in range(size - 1, -1, -1):
        above[i] = above[above[i]]
    return result


def cover(graph: Graph, uses: Uses) -> Cliques:
    size = len(graph.start) - 1
    none = np.zeros(max(size, len(graph.neighbours)), dtype=np.uint8)
    order = minimum_degree(graph, none[:size], none, max(16, int(10 * size**0.5)), by_fill=True)
    order, parent, count = elimination_tree(graph.start, graph.neighbours, order)
    return _members(graph, order, parent, count, _cheapest_cuts(order, parent, count, uses))


def _cheapest_cuts(order: Integers, parent: Integers, count: Integers, uses: Uses) -> Integers:
    size, place = len(order), inverse(order)
    owners = np.minimum(place[uses.rows], place[uses.columns])

    def costs(tops: Integers) -> Floats:
        return _costs(tops, parent, count, distinct(tops[owners], uses.unknowns, size))

    best = roots = last = _tops(parent, count, 0)
    least = _GAIN * np.bincount(roots, costs(roots), size)
    for rate in _RATES:
        tops = _tops(parent, count, rate)
        if (tops != last).any():
            total = np.bincount(roots, costs(last := tops), size)
            best, least = np.where((total < least)[roots], tops, best), np.minimum(total, least)
    return best


@cython.cfunc
def _tops(parent: Indices, count: Indices, rate: cython.double) -> Any:
    """The last vertex of each vertex's piece."""
    result = np.arange(parent.shape[0], dtype=np.int32)
    top: Indices = result
    below: Indices = np.ones(parent.shape[0], dtype=np.int32)
    j: cython.int
    for j in range(parent.shape[0]):
        above: cython.int = parent[j]
        # A clique that held all of its parent's would leave nothing to cut off.
        if above >= 0 and (
            count[j] > count[above] or count[j] * (count[j] + 1.0) > 2 * rate * below[j]
        ):
            top[j] = above
            below[above] += below[j]
    for j in range(parent.shape[0] - 1, -1, -1):
        top[j] = top[top[j]]
    return result


def _costs(tops: Integers, parent: Integers, count: Integers, loads: Any) -> Floats:
    """Nanoseconds in an iteration for each clique, at its top. `loads` counts its unknowns."""
    size = len(tops)
    is_top = tops == np.arange(size)
    separators = np.where(is_top, count, 0.0)
    shared = separators * (separators + 1) / 2
    inner = np.bincount(tops[parent], shared, size)
    own = inner + loads
    algebra = dense_cost(own + shared) - dense_cost(shared)
    algebra += (inner + shared > 0) * listed_cost(own + shared)
    return is_top * (cone_cost(np.bincount(tops, minlength=size) + separators) + algebra)


def _members(graph: Graph, order: Any, parent: Any, count: Any, tops: Any) -> Cliques:
    heads, numbers = np.unique(tops, return_inverse=True)
    pieces, vertices = _separators(graph, order, parent, tops, count[heads].sum())
    cliques = np.concatenate([numbers, numbers[pieces]])
    vertices = np.concatenate([order, vertices])
    ranking = np.lexsort((vertices, cliques))
    parents = np.where(parent[heads] < 0, -1, numbers[parent[heads]])
    return Cliques(cliques[ranking], vertices[ranking], ranking >= len(order), parents)


@cython.cfunc
def _separators(graph: Any, order: Indices, parent: Indices, top: Indices, total: Any) -> Any:
    """A vertex is in the separator of each piece on the way up to it from an earlier neighbour."""
    start: Indices = graph.start
    neighbours: Indices = graph.neighbours
    place: Indices = inverse(order)
    seen: Indices = np.full(order.shape[0], -1, dtype=np.int32)
    result = np.empty((2, total), dtype=np.int32)
    found: cython.int[:, ::1] = result
    at: cython.Py_ssize_t = 0
    j: cython.int
    p: cython.int
    for j in range(order.shape[0]):
        for p in range(start[order[j]], start[order[j] + 1]):
            piece: cython.int = top[place[neighbours[p]]]
            while piece < j and seen[piece] != j:
                seen[piece], found[0, at], found[1, at] = j, piece, order[j]
                at += 1
                piece = top[parent[piece]]
    return result
