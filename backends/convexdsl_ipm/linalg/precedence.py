"""Which pivots should come before which, for accuracy.

A tiny pivot adds huge terms to its neighbours' diagonals, which swamp what was there. So a weak
node does better to wait until its neighbours of the other sign have given it a real diagonal.
"""

from typing import Any

import cython
import numpy as np

Indices: Any = cython.typedef(cython.int[::1])
Flags: Any = cython.typedef(cython.uchar[::1])


def cheap_precedence(graph: Any, kinds: Any) -> Any:
    """Marks the edges (i, j), in the order of `graph.neighbours`, on which j is weak and should
    wait for i. It need not if that would cost much fill: if i is long or has curvature in common
    with other nodes."""
    start: Indices = graph.start
    neighbours: Indices = graph.neighbours
    signs: cython.schar[::1] = kinds.signs
    weak: Flags = kinds.weak
    result = np.zeros(len(neighbours), np.uint8)
    precedes: Flags = result
    i: cython.int
    p: cython.int
    for i in range(len(weak)):
        p = start[i]
        while not weak[i] and p < start[i + 1] and signs[neighbours[p]] != signs[i]:
            p += 1
        if p == start[i + 1]:
            for p in range(start[i], start[i + 1]):
                j: cython.int = neighbours[p]
                short: cython.bint = start[i + 1] - start[i] <= 2 * (start[j + 1] - start[j]) + 8
                precedes[p] = weak[j] and short
    return result


def strict_precedence(graph: Any, kinds: Any) -> Any:
    """Every negative node waits for all of its positive neighbours that are not weak."""
    leads = (kinds.signs > 0) & (kinds.weak == 0)
    edges = np.repeat(leads, np.diff(graph.start)) & (kinds.signs[graph.neighbours] < 0)
    return edges.view(np.uint8)
