"""Semidefinite cones, and the packing of their matrices into rows."""

from contextlib import suppress
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convexdsl.cones import repairs
from convexdsl.cones.cone import Cone
from convexdsl.program import Floats, Integers

_LARGE = 64  # from this order, matrices are factored one by one


@dataclass(frozen=True, eq=False)
class Semidefinite(Cone):
    """Rows pack(X) with X ⪰ 0, for a matrix X of each order."""

    orders: Integers

    @property
    def sizes(self) -> Integers:
        return (self.orders.astype(np.int64) * (self.orders + 1) // 2).astype(np.int32)

    def repair(self, point: Floats) -> Floats:
        """Raises the diagonal by the most negative eigenvalue, leaving rows of zeros alone."""
        repaired = np.array(point, float)
        doubtful = repairs.doubtful_matrices(repaired, self.orders, _LARGE)
        for order, starts in doubtful.items():
            matrices = repairs.unpacked(repaired, starts, order)
            if (rises := deficits(matrices)).any():
                diagonals = np.array(starts)[:, None] + place(np.arange(order), np.arange(order))
                repaired[diagonals] += rises[:, None] * matrices.any(axis=2)
        return repaired


def pack(matrices: Floats) -> Floats:
    """The lower triangle by rows, off-diagonals times √2, so that pack(X)'pack(Y) = trace(XY)."""
    order = matrices.shape[-1]
    weighted = matrices * sqrt(2)
    diagonal = np.arange(order)
    weighted[..., diagonal, diagonal] = matrices[..., diagonal, diagonal]
    return weighted[..., np.tri(order, dtype=bool)]


def unpack(rows: Floats, order: int) -> Floats:
    """The inverse of `pack`. Leading axes are kept."""
    flat = np.asarray(rows, float).ravel()
    starts = range(0, len(flat), max(rows.shape[-1], 1))
    return repairs.unpacked(flat, starts, order).reshape(*rows.shape[:-1], order, order)


def place(row: Any, column: Any) -> Any:
    """Of an entry in a packed triangle, where the column is no greater than the row."""
    return row * (row + 1) // 2 + column


def positions(places: NDArray[np.integer[Any]]) -> tuple[Integers, Integers]:
    """The inverse of `place`."""
    rows = ((np.sqrt(8.0 * places + 1) - 1) / 2).astype(np.int64)
    return rows.astype(np.int32), (places - rows * (rows + 1) // 2).astype(np.int32)


def deficits(matrices: Floats) -> Floats:
    """What each diagonal must rise by to make its matrix semidefinite."""
    if matrices.shape[-1] >= _LARGE:
        return np.array([_deficit(matrix) for matrix in matrices])
    with suppress(np.linalg.LinAlgError):
        if _is_finite(np.linalg.cholesky(matrices)):
            return np.zeros(len(matrices))
    if not np.isfinite(matrices).all():
        return np.full(len(matrices), np.nan)
    return np.maximum(-np.linalg.eigvalsh(matrices)[:, 0], 0)


def _deficit(matrix: Floats) -> float:
    from convexdsl import dense  # late, since it loads SciPy's LAPACK

    factor = matrix.copy().T
    if dense.cholesky(factor) and _is_finite(factor):
        return 0.0
    np.copyto(factor.T, matrix)
    return max(-dense.smallest_eigenvalue(factor), 0.0)


def _is_finite(factors: NDArray[np.floating[Any]]) -> bool:
    """An overflow in Cholesky's method can leave a pivot of NaN, which OpenBLAS lets pass."""
    return bool(np.isfinite(factors.diagonal(0, -2, -1)).all())
