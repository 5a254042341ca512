"""Multipliers that are huge and cancel, as they can on an equation that is written twice.

They swell a column's terms until its allowance covers any cost. So a linear row's multiplier counts
only up to a multiple of what would balance the other terms of some column in that row.
"""

import numpy as np

from convexdsl.checking.products import product, transposed_product
from convexdsl.program import Floats, Program

_MOST_LEVERAGE = 1e3


@np.errstate(all="ignore")
def unearned_terms(program: Program, x: Floats, y: Floats) -> Floats:
    """For each column, the part of Σ|A·y| that comes from multipliers beyond that."""
    matrix, linear = program.matrix, program.linear_rows
    on_sets = y.copy()
    on_sets[:linear] = 0
    others = np.abs(program.cost) + product(program.quadratic, x)[1]
    others += transposed_product(matrix, on_sets)[1]
    filled = np.flatnonzero(np.diff(matrix.indptr[: linear + 1]))
    end = matrix.indptr[linear]
    balancing = np.zeros(program.rows)
    balancing[filled] = np.maximum.reduceat(
        others[matrix.indices[:end]] / np.abs(matrix.data[:end]), matrix.indptr[filled]
    )
    beyond = np.maximum(np.abs(y) - _MOST_LEVERAGE * balancing, 0)
    return transposed_product(matrix, np.where(balancing > 0, beyond, 0))[1]
