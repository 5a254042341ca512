"""Changes of unit that bring a program's matrix, right-hand sides and costs near 1."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, frexp, log2

from convexdsl.backend import Reformulation
from convexdsl.program import Floats, Program
from convexdsl.sparse import with_entries
from convexdsl_ipm.equilibration import equilibrate

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])


@dataclass(frozen=True)
class Scaled(Reformulation):
    objective_unit: float  # the original objective per unit of the scaled one


class Units(NamedTuple):
    """x = columns·x̃, each row is multiplied by its factor, and the objective by `weight`."""

    rows: Floats
    columns: Floats
    weight: float


def choose_units(program: Program, trust_units: bool) -> Units:
    rows, columns = equilibrate(program, trust_units)
    length: float = _typical_length(program, rows, columns)
    columns *= length
    rows /= length
    return Units(rows, columns, 1 / _typical_cost(program, columns))


def scale(program: Program, units: Units) -> Scaled:
    rows, columns, weight = units
    linear = rows[: program.linear_rows]
    scaled = Program(
        quadratic=_scaled_matrix(program.quadratic, weight, columns, columns),
        cost=weight * columns * program.cost,
        constant=weight * program.constant,
        lower=program.lower / columns,
        upper=program.upper / columns,
        matrix=_scaled_matrix(program.matrix, 1, rows, columns),
        offset=rows * program.offset,
        row_lower=linear * program.row_lower,
        row_upper=linear * program.row_upper,
        sets=program.sets,
    )
    return Scaled(
        scaled,
        solution=lambda x, y: (columns * x, rows / weight * y),
        farkas=lambda y: rows * y,
        ray=lambda direction: columns * direction,
        objective_unit=1 / weight,
    )


@cython.cfunc
def _scaled_matrix(matrix: Any, weight: float, rows: Vector, columns: Vector) -> Any:
    """weight·diag(rows)·matrix·diag(columns)"""
    if not len(matrix.data):
        return matrix
    starts: Indices = matrix.indptr
    places: Indices = matrix.indices
    entries: Vector = matrix.data
    result = np.empty(entries.shape[0])
    out: Vector = result
    i: cython.Py_ssize_t
    k: cython.Py_ssize_t
    for i in range(rows.shape[0]):
        factor: float = weight * rows[i]
        for k in range(starts[i], starts[i + 1]):
            out[k] = factor * entries[k] * columns[places[k]]
    return with_entries(matrix, result)


@cython.final
@cython.cclass
class _Typical:
    """The geometric mean of the sizes that are neither zero nor infinite."""

    count: cython.Py_ssize_t
    _product: float
    _exponent: float  # of what has been taken out of the product

    def __init__(self) -> None:
        self._product = 1

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def add(self, value: float) -> cython.void:
        exponent: cython.int = 0
        if 0 < fabs(value) < INFINITY:
            self.count += 1
            self._product *= min(max(fabs(value), 1e-200), 1e200)
            if not 1e-100 < self._product < 1e100:
                self._product = frexp(self._product, cython.address(exponent))
                self._exponent += exponent

    @cython.cfunc
    def power_of_two(self) -> float:
        return 2.0 ** round((self._exponent + log2(self._product)) / max(self.count, 1))


@cython.cfunc
def _typical_length(program: Program, rows: Vector, columns: Vector) -> float:
    """The size of the constants that keep x away from zero or, without any, of the other limits."""
    lower: Vector = program.lower
    upper: Vector = program.upper
    row_lower: Vector = program.row_lower
    row_upper: Vector = program.row_upper
    offset: Vector = program.offset
    typical = _Typical()
    i: cython.Py_ssize_t
    for i in range(lower.shape[0]):
        typical.add((max(lower[i], 0) + min(upper[i], 0)) / columns[i])
    for i in range(row_lower.shape[0]):
        typical.add((max(row_lower[i], 0) + min(row_upper[i], 0)) * rows[i])
    for i in range(row_lower.shape[0], offset.shape[0]):
        typical.add(offset[i] * rows[i])
    if not typical.count:
        for i in range(lower.shape[0]):
            typical.add(lower[i] / columns[i])
            typical.add(upper[i] / columns[i])
        for i in range(row_lower.shape[0]):
            typical.add(row_lower[i] * rows[i])
            typical.add(row_upper[i] * rows[i])
    return typical.power_of_two()


@cython.cfunc
def _typical_cost(program: Program, columns: Vector) -> float:
    cost: Vector = program.cost
    starts: Indices = program.quadratic.indptr
    places: Indices = program.quadratic.indices
    entries: Vector = program.quadratic.data
    typical = _Typical()
    j: cython.Py_ssize_t
    k: cython.Py_ssize_t
    for j in range(cost.shape[0]):
        typical.add(cost[j] * columns[j])
        for k in range(starts[j], starts[j + 1]):
            typical.add(columns[j] * entries[k] * columns[places[k]])
    return typical.power_of_two()
