"""Chooses how gram.py forms each data matrix's part of the Schur complement."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, sqrt

from convexdsl.program import Integers
from convexdsl_ipm.kkt.matrices import Matrices

Indices: Any = cython.typedef(cython.int[::1])

PANEL, SAMPLED, WHOLE, ROOTS = range(4)
# Nanoseconds for a multiplication and addition: on scattered entries, along a vector, in BLAS 3.
_SCATTERED = cython.declare(cython.double, 0.5)
_STREAMED = cython.declare(cython.double, 0.15)
_BLOCKED = cython.declare(cython.double, 0.045)
_IN_LANE = cython.declare(cython.double, 0.1)
_CALL = cython.declare(cython.double, 200)
_WIDEST = cython.declare(cython.int, 12)  # in a panel, whose factors should stay in the cache


def choose_ways(matrices: Matrices, orders: Indices) -> tuple[Integers, float]:
    """A way for each matrix, and the predicted nanoseconds of them all."""
    block_starts: Indices = matrices.block_starts
    starts: Indices = matrices.starts
    widths: Indices = matrices.widths
    rank_one: Indices = matrices.rank_one
    spots: Indices = matrices.spots_needed
    result = np.empty(widths.shape[0], dtype=np.int32)
    ways: Indices = result
    total: float = 0
    b: cython.int
    i: cython.int
    for b in range(orders.shape[0]):
        n: float = orders[b]
        end: cython.int = block_starts[b + 1]
        count: float = end - block_starts[b]
        singly: float = 0
        together: float = 0
        for i in range(block_starts[b], end):
            size: float = starts[i + 1] - starts[i]
            later: float = starts[end] - starts[i]
            width: float = widths[i]
            columns: float = size if rank_one[i] < 0 else sqrt(2 * size)
            factors: float = min(_STREAMED * (columns + 2 * width), _BLOCKED * n * width + 5)
            panel: float = width * (4 * _IN_LANE * spots[i] + 3 * n) + _IN_LANE * later + 2 * size
            panel = INFINITY if width > _WIDEST else panel
            sampled: float = 3 * _SCATTERED * width * later
            whole: float = _CALL + (2 * _BLOCKED * width + _STREAMED) * n * n + _SCATTERED * later
            least: float = min(panel, sampled, whole)
            ways[i] = PANEL if panel == least else SAMPLED if sampled == least else WHOLE
            singly += size + 2 * n * factors + least
            together += size + _CALL + n * n * (_BLOCKED * (1.3 * n + count / 2) + 0.5)
        if together < singly:
            ways[block_starts[b] : end] = ROOTS
        total += min(singly, together) + count * count / 2
    return result, total
