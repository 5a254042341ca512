"""What an exchange file holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import TYPE_CHECKING

import numpy as np

from convexdsl.definiteness import negative_curvature
from convexdsl.errors import ModelError, Place
from convexdsl.program import Floats, Program

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from convexdsl.ragged import Indices

INFINITY = 1e20  # in an MPS or LP file


@dataclass(frozen=True)
class Problem:
    program: Program  # minimises: a maximised objective is negated
    maximize: bool = False
    column_names: Sequence[str] | None = None
    row_names: Sequence[str] | None = None  # of the linear rows
    warnings: tuple[str, ...] = ()
    added_columns: int = 0  # the last columns are not the file's: they spell out some of its cones

    @property
    def sign(self) -> float:
        """The file's objective is the program's times this."""
        return -1.0 if self.maximize else 1.0


def as_limits(values: Floats) -> Floats:
    return np.where(abs(values) >= INFINITY, np.copysign(np.inf, values), values)


def check_convex(problem: Problem, file: str) -> None:
    quadratic = problem.program.quadratic
    direction = negative_curvature(quadratic) if quadratic.nnz else None
    if direction is None:
        return
    shape, sign = ("concave", -1) if problem.maximize else ("convex", 1)
    curvature = sign * direction @ (quadratic @ direction)
    column = (problem.column_names or ())[int(abs(direction).argmax())]
    message = (
        f"the objective is not {shape}: d'Qd = {curvature:.3g} "
        f"for a unit direction d whose largest entry is at column {column!r}"
    )
    hint = "Q must be positive semidefinite to minimise, and negative semidefinite to maximise"
    raise ModelError(message, Place(file), hint)


def zero_matrix(order: int) -> "csr_array":
    from scipy.sparse import csr_array

    return csr_array((order, order))


def packed(rows: "Indices", columns: "Indices", values: Floats) -> tuple["Indices", Floats]:
    """Entries of a symmetric matrix, from either triangle, as `Semidefinite` lays them out."""
    low, high = np.minimum(rows, columns), np.maximum(rows, columns)
    return triangle(high) + low, np.where(low == high, values, values * sqrt(2))


def triangle(orders: "Indices") -> "Indices":
    return orders * (orders + 1) // 2
