"""Turns any multipliers into ones that give a valid bound."""

import numpy as np

from convexdsl.checking.sums import dot, priced_limits
from convexdsl.program import Floats, Program


def admissible(program: Program, y: Floats) -> tuple[Floats, float, float]:
    """Multipliers near y with a finite infimum of y'Ax over the rows' sets, that infimum, and the
    summed sizes of its terms."""
    prices, limits = priced_limits(y, program.row_lower, program.row_upper)
    bound, size = dot(prices, limits)
    if not program.sets:
        return prices, bound, size
    multipliers = np.empty(program.rows)
    multipliers[: len(prices)] = prices
    for batch, rows in program.blocks():
        with np.errstate(all="ignore"):
            multipliers[rows], infimum = batch.repair_dual(y[rows])
        shift, shift_size = dot(multipliers[rows], program.offset[rows])
        bound += infimum - shift
        size += abs(infimum) + shift_size
    return multipliers, bound, size
