"""A program as the linear map from a point to its residuals."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY

from convexdsl.program import Program
from convexdsl_ipm.measures import Measures
from convexdsl_ipm.point import Point, Residual, Shape
from convexdsl_ipm.vectors import dot, summary

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Entries: Any = cython.typedef(cython.p_double)


@cython.final
@cython.cclass
class Embedding:
    """Pair k reads s[k] = signs[k]·v[items[k]] + offsets[k]·τ, where v is x followed by Ax. The
    pairs of the bounds come first, and an item's two limits are adjacent."""

    shape = cython.declare(object, visibility="readonly")
    bounds = cython.declare(cython.int, visibility="readonly")  # pairs that limit a column
    limits = cython.declare(cython.int, visibility="readonly")  # pairs that are not in a cone
    is_quadratic = cython.declare(cython.bint, visibility="readonly")
    items = cython.declare(object, visibility="readonly")
    signs = cython.declare(object, visibility="readonly")
    offsets = cython.declare(object, visibility="readonly")
    equations = cython.declare(object, visibility="readonly")  # rows
    constants = cython.declare(object, visibility="readonly")  # the residual at x = s = 0, τ = 1
    _columns: cython.Py_ssize_t
    _rows: cython.Py_ssize_t
    _pairs: cython.Py_ssize_t
    _objective_constant: float
    _starts: Indices
    _places: Indices
    _entries: Vector
    _curvature_starts: Indices
    _curvature_places: Indices
    _curvature_entries: Vector
    _items: Indices
    _signs: Vector
    _constants: Vector
    _form: float  # x'Px at the last point

    def __init__(self, program: Program, cone_rows: Indices) -> None:
        """`cone_rows` lists the cones' rows in the order that their pairs take."""
        self._columns, self._rows = program.columns, program.rows
        self.is_quadratic = len(program.quadratic.data) > 0
        room = 2 * (self._columns + program.linear_rows) + cone_rows.shape[0]
        items, signs = np.empty(room, np.int32), np.empty(room)
        self._items, self._signs = items, signs
        self._list_limits(program.lower, program.upper, 0)
        self.bounds = self._pairs
        self._list_limits(program.row_lower, program.row_upper, self._columns)
        self.limits = self._pairs
        k: cython.Py_ssize_t
        for k in range(cone_rows.shape[0]):
            self._append(self._columns + cone_rows[k], 1)
        self.items, self.signs = items[: self._pairs], signs[: self._pairs]
        self.equations = (program.row_lower == program.row_upper).nonzero()[0]
        self.shape = Shape(self._columns, self._rows, self._pairs)
        self.constants = Residual(self.shape)
        self.offsets, self._constants = self.constants.pairs, self.constants.whole
        self.load(program)

    @cython.cfunc
    def _list_limits(self, lower: Vector, upper: Vector, first: cython.int) -> cython.void:
        i: cython.int
        for i in range(lower.shape[0]):
            if lower[i] != upper[i]:
                if lower[i] > -INFINITY:
                    self._append(first + i, 1)
                if upper[i] < INFINITY:
                    self._append(first + i, -1)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _append(self, item: cython.int, sign: float) -> cython.void:
        self._items[self._pairs], self._signs[self._pairs] = item, sign
        self._pairs += 1

    def load(self, program: Program) -> None:
        """Takes the numbers of a program that has the same limits, equations and cones."""
        matrix, quadratic = program.matrix, program.quadratic
        self._starts, self._places, self._entries = matrix.indptr, matrix.indices, matrix.data
        self._curvature_starts, self._curvature_places = quadratic.indptr, quadratic.indices
        self._curvature_entries = quadratic.data
        self._objective_constant = program.constant
        self.constants.dual[:] = program.cost
        lower: Vector = program.lower
        upper: Vector = program.upper
        row_lower: Vector = program.row_lower
        row_upper: Vector = program.row_upper
        shifts: Vector = program.offset
        offsets: Vector = self.offsets
        n: cython.Py_ssize_t = self._columns
        k: cython.Py_ssize_t
        for k in range(row_lower.shape[0]):
            self._constants[n + k] = -row_lower[k] if row_lower[k] == row_upper[k] else 0
        for k in range(self.bounds):
            offsets[k] = -lower[self._items[k]] if self._signs[k] > 0 else upper[self._items[k]]
        for k in range(self.bounds, self.limits):
            row: cython.int = self._items[k] - n
            offsets[k] = -row_lower[row] if self._signs[k] > 0 else row_upper[row]
        for k in range(self.limits, self._pairs):
            offsets[k] = shifts[self._items[k] - n]

    def residuals(self, point: Point, residual: Residual) -> None:
        """Also sets y, on the rows that are no equations, to the sum of their z."""
        whole: Vector = point.whole
        errors: Vector = residual.whole
        self._apply(whole, point.tau, errors)

    def measure(self, point: Point, residual: Residual) -> Measures:
        """Writes the residuals of a point whose τ is 1, and sums them up."""
        self.residuals(point, residual)
        dual_residual, primal_size, dual_hidden, cost = summary(
            residual.dual, point.x, self.constants.dual
        )
        primal_residual, dual_size, primal_hidden, price = summary(
            residual.primal, point.dual, self.constants.primal
        )
        return Measures(
            self._form / 2 + cost + self._objective_constant,
            -price - self._form / 2 + self._objective_constant,
            dot(point.s, point.z) + point.kappa,
            point.kappa,
            primal_hidden + dual_hidden,
            primal_residual,
            dual_residual,
            primal_size,
            dual_size,
            primal_residual / (1 + primal_size),
            dual_residual / (1 + dual_size),
            -price,
            -cost,
        )

    @cython.cfunc
    @cython.exceptval(check=False)
    def _apply(self, whole: Vector, tau: float, residual: Vector) -> cython.void:
        n: cython.Py_ssize_t = self._columns
        x: Entries = cython.address(whole[0])
        s: Entries = x + n
        y: Entries = s + self._pairs
        z: Entries = y + self._rows
        out: Entries = cython.address(residual[0])
        out_pairs: Entries = out + n + self._rows
        constants: Entries = cython.address(self._constants[0])
        offsets: Entries = constants + n + self._rows
        items: cython.p_int = cython.address(self._items[0])
        signs: Entries = cython.address(self._signs[0])
        k: cython.Py_ssize_t
        self._price_columns(x, tau, out)
        for k in range(self.bounds):
            out[items[k]] -= signs[k] * z[k]
            out_pairs[k] = signs[k] * x[items[k]] + tau * offsets[k] - s[k]
        for k in range(self.bounds, self._pairs):
            y[items[k] - n] = 0
        for k in range(self.bounds, self._pairs):
            y[items[k] - n] += signs[k] * z[k]
        self._multiply_matrix(x, y, tau, out)
        for k in range(self.bounds, self._pairs):
            out_pairs[k] = signs[k] * out[items[k]] + tau * offsets[k] - s[k]
        for k in range(self.bounds, self._pairs):
            out[items[k]] = 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def _price_columns(self, x: Entries, tau: float, out: Entries) -> cython.void:
        """out = Px + qτ"""
        starts: cython.p_int = cython.address(self._curvature_starts[0])
        places: cython.p_int = cython.address(self._curvature_places[0])
        entries: Entries = cython.address(self._curvature_entries[0])
        cost: Entries = cython.address(self._constants[0])
        form: float = 0
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        if self.is_quadratic:
            for i in range(self._columns):
                total: float = 0
                for k in range(starts[i], starts[i + 1]):
                    total += entries[k] * x[places[k]]
                form += total * x[i]
                out[i] = total + tau * cost[i]
        else:
            for i in range(self._columns):
                out[i] = tau * cost[i]
        self._form = form

    @cython.cfunc
    @cython.exceptval(check=False)
    def _multiply_matrix(self, x: Entries, y: Entries, tau: float, out: Entries) -> cython.void:
        """Ax - bτ onto the rows, and -A'y onto the columns, in one pass over A."""
        starts: cython.p_int = cython.address(self._starts[0])
        places: cython.p_int = cython.address(self._places[0])
        entries: Entries = cython.address(self._entries[0])
        constants: Entries = cython.address(self._constants[self._columns])
        on_rows: Entries = out + self._columns
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        for i in range(self._rows):
            total: float = 0
            price: float = y[i]
            for k in range(starts[i], starts[i + 1]):
                column: cython.Py_ssize_t = places[k]
                entry: float = entries[k]
                total += entry * x[column]
                out[column] -= entry * price
            on_rows[i] = total + tau * constants[i]
