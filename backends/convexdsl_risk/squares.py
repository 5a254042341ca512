"""Compiled rearrangements of a symmetric matrix."""

from typing import Any

import cython
import numpy as np

from convexdsl.program import Floats

Indices: Any = cython.typedef(cython.int[::1])
Size: Any = cython.typedef(cython.Py_ssize_t)

_STRIP = cython.declare(cython.int, 64)  # columns that are transposed together


def mirrored(lower: cython.double[:, :]) -> Floats:
    """Fills a square matrix's upper triangle from its lower one, in place."""
    size: Size = min(lower.shape[0], lower.shape[1])
    first: Size = 0
    i: Size
    j: Size
    while first < size:
        for i in range(first + 1, size):
            for j in range(first, min(first + _STRIP, i)):
                lower[j, i] = lower[i, j]
        first += _STRIP
    return np.asarray(lower)


def principal(square: cython.double[:, ::1], chosen: Any, room: Floats | None = None) -> Floats:
    """These increasing rows and columns. The room for them may be the square's own."""
    places: Indices = np.arange(min(square.shape[0], square.shape[1]), dtype=np.int32)[chosen]
    size: Size = places.shape[0]
    result = (np.empty(size * size) if room is None else room[: size * size]).reshape(size, size)
    cells: cython.double[:, ::1] = result
    i: Size
    j: Size
    for i in range(size):
        for j in range(size):
            cells[i, j] = square[places[i], places[j]]
    return result


def moved(square: Floats, sources: Any, targets: Any, size: Size) -> Floats:
    """A square of this size, whose rows and columns `targets` are the given one's `sources`.

    Both increase. It takes the given one's memory if that is enough, and its other cells are unset.
    """
    room = square.reshape(-1) if size <= len(square) else np.empty(size * size)
    packed: cython.double[:, ::1] = principal(square, sources, room)
    result = room[: size * size].reshape(size, size)
    cells: cython.double[:, ::1] = result
    places: Indices = np.arange(size, dtype=np.int32)[targets]
    assert places.shape[0] == packed.shape[0]
    i: Size
    j: Size
    for i in range(places.shape[0] - 1, -1, -1):
        for j in range(places.shape[0] - 1, -1, -1):
            cells[places[i], places[j]] = packed[i, j]
    return result
