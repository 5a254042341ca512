# cython: infer_types=True
"""Compiled passes over the checker's vectors."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, isfinite

from convexdsl.program import Floats

Vector: Any = cython.typedef(cython.double[::1])
Given: Any = cython.typedef(cython.const[cython.double][:])
Size: Any = cython.typedef(cython.Py_ssize_t)

_empty = np.empty


def dot(a: Given, b: Given) -> tuple[float, float]:
    """a'b and |a|'|b|. Terms join the sum in fours, and what that rounds away is added back."""
    if a.shape[0] != b.shape[0]:
        raise ValueError("the vectors differ in length")
    total, lost, size = 0.0, 0.0, 0.0
    i: Size = 0
    while i < a.shape[0]:
        term = a[i] * b[i]
        size += fabs(term)
        i += 1
        if i + 3 <= a.shape[0]:
            second, third, fourth = a[i] * b[i], a[i + 1] * b[i + 1], a[i + 2] * b[i + 2]
            term = (term + second) + (third + fourth)
            size += fabs(second) + (fabs(third) + fabs(fourth))
            i += 3
        after = total + term
        taken = after - total
        lost += (total - (after - taken)) + (term - taken)
        total = after
    return (total + lost if isfinite(lost) else total), size


def priced_limits(multiplier: Given, lower: Given, upper: Given) -> tuple[Floats, Floats]:
    """The first multipliers, zeroed where their sign asks for a limit that isn't there, and the
    limit that each one prices."""
    count = lower.shape[0]
    if multiplier.shape[0] < count or upper.shape[0] != count:
        raise ValueError("the multipliers do not fit the limits")
    result = _empty(count), _empty(count)
    prices: Vector = result[0]
    limits: Vector = result[1]
    # Signs are unpredictable, so each choice is an index and not a branch.
    choices = cython.declare(cython.double[4], [0, 0, 0, 0])
    for i in range(count):
        choices[1], choices[2], choices[3] = multiplier[i], upper[i], lower[i]
        side: cython.int = 2 + (multiplier[i] > 0)
        is_priced: cython.int = (multiplier[i] != 0) & (fabs(choices[side]) != INFINITY)
        prices[i], limits[i] = choices[is_priced], choices[is_priced * side]
    return result
