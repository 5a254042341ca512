"""Reductions over consecutive groups of a flat array, group g having lengths[g] entries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from convexdsl.program import Floats

Lengths = NDArray[np.integer[Any]]
Indices = NDArray[np.integer[Any]]


def starts(lengths: Lengths) -> Indices:
    return lengths.cumsum() - lengths


def owners(lengths: Lengths) -> Indices:
    """The group of each entry."""
    return np.arange(len(lengths)).repeat(lengths)


def ranges(firsts: Indices, lengths: Lengths) -> Indices:
    """The runs firsts[g], firsts[g] + 1, ... of the given lengths, end to end."""
    return np.arange(lengths.sum()) + (firsts - starts(lengths)).repeat(lengths)


def _reduce(operation: np.ufunc, empty: float, entries: Floats, lengths: Lengths) -> Floats:
    if np.count_nonzero(lengths) == len(lengths):
        return operation.reduceat(entries, starts(lengths), dtype=float)
    result = np.full(len(lengths), empty)
    filled = lengths > 0
    result[filled] = operation.reduceat(entries, starts(lengths)[filled], dtype=float)
    return result


def totals(entries: Floats, lengths: Lengths) -> Floats:
    return _reduce(np.add, 0.0, entries, lengths)


def largest(entries: Floats, lengths: Lengths) -> Floats:
    return _reduce(np.maximum, -np.inf, entries, lengths)


def smallest(entries: Floats, lengths: Lengths) -> Floats:
    return _reduce(np.minimum, np.inf, entries, lengths)


def one_each(value: Floats | float, lengths: Lengths) -> Floats:
    """A scalar, or one number a group, as one number a group."""
    return np.broadcast_to(np.add(value, 0.0), lengths.shape)


def quotient(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, and 0 where top is 0."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(top == 0, 0.0, top / bottom)
