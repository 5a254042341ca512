"""Chooses independent pivots, and finds the pattern of the Schur complement that they leave."""

from typing import Any

import cython
import numpy as np

from convexdsl_ipm.linalg.system import Graph

Indices: Any = cython.typedef(cython.int[::1])
Flags: Any = cython.typedef(cython.uchar[::1])
Size: Any = cython.typedef(cython.Py_ssize_t)

# A pivot of degree d keeps d²/2 slots. Longer ones are left to the supernodal factorisation.
LONGEST_PIVOT = cython.declare(cython.int, 64)
MOST_PAIRS = cython.declare(Size, 2**28)
NONE = cython.declare(cython.int, -1)
TAKEN = cython.declare(cython.uchar, 2)


def independent_pivots(graph: Any, signs: cython.schar[::1], barred: Any) -> tuple[Any, int, int]:
    """Unconnected nodes, none barred, that minimum degree would take early, shortest first; and how
    many neighbours and pairs of neighbours they have."""
    start: Indices = graph.start
    neighbours: Indices = graph.neighbours
    state: Flags = barred.copy()
    result = np.empty(len(state), np.int32)
    nodes: Indices = result
    entries: Size = 0
    pairs: Size = 0
    k: Size
    p: Size
    for k in range(_list_by_degree(start, state, 0, signs, nodes)):
        j: Size = nodes[k]
        degree: Size = start[j + 1] - start[j]
        if state[j] or pairs >= MOST_PAIRS:
            continue
        least: Size = degree
        for p in range(start[j], start[j + 1] if degree > 8 else 0):
            least = min(least, start[neighbours[p] + 1] - start[neighbours[p]])
        if degree <= 4 * least + 8:
            entries += degree
            pairs += degree * (degree - 1) // 2
            for p in range(start[j], start[j + 1]):
                state[neighbours[p]] = True
            state[j] = TAKEN
    return result[: _list_by_degree(start, state, TAKEN, signs, nodes)], entries, pairs


@cython.cfunc
@cython.exceptval(check=False)
def _list_by_degree(
    start: Indices, state: Flags, wanted: cython.uchar, signs: cython.schar[::1], nodes: Indices
) -> Size:
    """A counting sort of the short nodes in this state. Positive nodes first is the more accurate
    order, so the other candidates count as longer."""
    cursor = cython.declare(cython.int[132])
    listing: Size
    j: Size
    for j in range(132):
        cursor[j] = 0
    for listing in range(2):
        for j in range(len(state)):
            rank: Size = start[j + 1] - start[j]
            if state[j] == wanted and rank <= LONGEST_PIVOT:
                if wanted != TAKEN and signs[j] < 0:
                    rank = 2 * rank + 2
                if listing:
                    nodes[cursor[rank]] = j
                cursor[rank + 1 - listing] += 1
        for j in range(0 if listing else 131):
            cursor[j + 1] += cursor[j]
    return cursor[131]


def complement(graph: Any, pivots: Indices, bare: Flags, pairs: Size) -> tuple[Any, Any, Any]:
    """The other nodes; their graph once the pivots are gone; and which of them are still bare."""
    start: Indices = graph.start
    neighbours: Indices = graph.neighbours
    size: Size = len(bare) - len(pivots)
    most: Size = min(2 * pairs + len(neighbours), size * size) + 1
    arrays = np.empty(size, np.int32), np.empty(size + 1, np.int32), np.empty(most, np.int32)
    still_bare = np.empty(size, np.uint8)
    rest: Indices = arrays[0]
    ends: Indices = arrays[1]
    joined: Indices = arrays[2]
    untouched: Flags = still_bare
    place: Indices = _places(pivots, len(bare), rest)
    seen: Indices = np.zeros(len(bare), np.int32)  # one more than the last node joined to each
    used: Size = 0
    i: cython.int
    p: Size
    q: Size
    ends[0] = 0
    for i in range(size):
        untouched[i] = bare[rest[i]]
        seen[rest[i]] = i + 1
        for p in range(start[rest[i]], start[rest[i] + 1]):
            j: Size = neighbours[p]
            is_pivot: cython.bint = place[j] == NONE
            untouched[i] &= not is_pivot
            for q in range(start[j] if is_pivot else p, start[j + 1] if is_pivot else p + 1):
                k: cython.int = neighbours[q]
                joined[used] = k
                used += seen[k] <= i
                seen[k] = i + 1
        for p in range(ends[i], used):
            joined[p] = place[joined[p]]
        ends[i + 1] = used
    return arrays[0], Graph(arrays[1], arrays[2][:used]), still_bare


@cython.cfunc
def _places(pivots: Indices, size: Size, rest: Indices) -> Indices:
    """Lists the other nodes in `rest`, and returns their places there."""
    place: Indices = np.zeros(size, np.int32)
    count: cython.int = 0
    j: Size
    for j in range(len(pivots)):
        place[pivots[j]] = NONE
    for j in range(size):
        if place[j] != NONE:
            place[j], rest[count] = count, j
            count += 1
    return place
