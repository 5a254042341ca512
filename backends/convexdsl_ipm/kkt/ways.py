"""Chooses how gram.py forms each data matrix's part of the Schur complement."""

import numpy as np

from convexdsl.program import Integers
from convexdsl_ipm.kkt.matrices import Matrices

PANEL, SAMPLED, WHOLE, ROOTS = range(4)
# Nanoseconds for a multiplication and addition: on scattered entries, along a vector, in BLAS 3.
_SCATTERED, _STREAMED, _BLOCKED = 0.5, 0.15, 0.045
_IN_LANE = 0.1
_CALL = 200
_WIDEST = 12  # in a panel, whose factors should stay in the cache


def choose_ways(matrices: Matrices, orders: Integers) -> tuple[Integers, float]:
    """A way for each matrix, and the predicted nanoseconds of them all."""
    blocks, widths, sizes = matrices.blocks, matrices.widths, matrices.sizes
    n, counts = orders[blocks].astype(float), matrices.block_starts[1:] - matrices.block_starts[:-1]
    later = matrices.starts[matrices.block_starts[blocks + 1]] - matrices.starts[:-1]
    columns = np.where(matrices.rank_one < 0, sizes, np.sqrt(2.0 * sizes))
    factors = sizes + 2 * n * np.minimum(
        _STREAMED * (columns + 2 * widths), _BLOCKED * n * widths + 5
    )
    in_panel = (
        widths * (4 * _IN_LANE * matrices.spots_needed + 3 * n) + _IN_LANE * later + 2 * sizes
    )
    costs = factors + np.array(
        [
            np.where(widths > _WIDEST, np.inf, in_panel),
            3 * _SCATTERED * widths * later,
            _CALL + (2 * _BLOCKED * widths + _STREAMED) * n * n + _SCATTERED * later,
        ]
    )
    singly = np.bincount(blocks, costs.min(axis=0), len(orders))
    roots = sizes + _CALL + n * n * (_BLOCKED * (1.3 * n + counts[blocks] / 2) + 0.5)
    together = np.bincount(blocks, roots, len(orders))
    ways = np.where((together < singly)[blocks], ROOTS, costs.argmin(axis=0))
    return ways.astype(np.int32), float(np.minimum(singly, together).sum() + counts @ counts / 2)
