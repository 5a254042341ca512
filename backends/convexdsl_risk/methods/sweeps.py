"""Compiled passes of coordinate descent over a penalised quadratic."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, sqrt
from cython.cimports.scipy.linalg.cython_blas import daxpy, ddot

from convexdsl.program import Floats
from convexdsl_risk.design import DENSE_VISIT
from convexdsl_risk.regulariser import Regulariser

Vector: Any = cython.typedef(cython.double[::1])
Given: Any = cython.typedef(cython.const[cython.double][::1])
Indices: Any = cython.typedef(cython.const[cython.int][::1])

_DENSE_VISIT = cython.declare(cython.double, DENSE_VISIT)
_ROUNDING = cython.declare(cython.double, 1e-12)
_CURVING = 1.5  # passes that a product with the Hessian costs


class _Restricted(NamedTuple):
    """A quadratic in some of its columns."""

    gradient: Floats
    diagonal: Floats
    curve: Callable[[Floats], Floats]


@cython.cclass
class Quadratic:
    """A quadratic function at a point that moves."""

    size: cython.Py_ssize_t
    visits = cython.declare(cython.double, visibility="readonly")  # of sparse entries, or as dear

    @cython.cfunc
    @cython.exceptval(check=False)
    def curvature(self, j: cython.Py_ssize_t) -> cython.double:
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def slope(self, j: cython.Py_ssize_t) -> cython.double:
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def move(self, j: cython.Py_ssize_t, change: cython.double) -> cython.void:
        pass


@cython.final
@cython.cclass
class GramQuadratic(Quadratic):
    """Holds the Hessian, so that a move costs one of its rows however many examples there are."""

    hessian = cython.declare(object, visibility="readonly")
    gradient = cython.declare(object, visibility="readonly")
    _cells: Vector
    _slopes: Vector

    def __init__(self, hessian: Floats, gradient: Floats) -> None:
        assert hessian.shape == (len(gradient), len(gradient))
        self.hessian, self.gradient = hessian, gradient.copy()
        self._cells, self._slopes = hessian.reshape(-1), self.gradient
        self.size, self.visits = len(gradient), 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def curvature(self, j: cython.Py_ssize_t) -> cython.double:
        return self._cells[j * (self.size + 1)]

    @cython.cfunc
    @cython.exceptval(check=False)
    def slope(self, j: cython.Py_ssize_t) -> cython.double:
        return self._slopes[j]

    @cython.cfunc
    @cython.exceptval(check=False)
    def move(self, j: cython.Py_ssize_t, change: cython.double) -> cython.void:
        row = cython.address(self._cells[j * self.size])
        _dense_add(self.size, change, row, cython.address(self._slopes[0]))
        self.visits += _DENSE_VISIT * self.size

    def along(self, direction: Floats) -> tuple[float, float, Floats]:
        """The first and second derivatives, and what `advance` needs."""
        effect = self.hessian @ direction
        return self.gradient @ direction, effect @ direction, effect

    def advance(self, effect: Floats) -> None:
        self.gradient += effect

    def column(self, j: int) -> Floats:
        """Of the Hessian."""
        return self.hessian[j]


@cython.final
@cython.cclass
class ColumnQuadratic(Quadratic):
    """u'Ad + ½ Σ weights·(Ad)² of a move d. Holds A by columns, and the slopes of its rows.

    Each NaN in the Hessian's diagonal is filled in when it is first needed.
    """

    _transposed: Any
    _dense: cython.bint
    _starts: Indices
    _ends: Indices
    _rows: Indices
    _entries: Given
    _weights: Given
    _even_weight: cython.double  # zero if the weights differ
    _slopes: Vector
    _diagonal: Vector

    def __init__(self, transposed: Any, weights: Floats, slopes: Floats, diagonal: Floats) -> None:
        assert len(weights) == len(slopes) == transposed.width
        assert len(diagonal) == transposed.height
        self._transposed, self._starts, self._ends = transposed, transposed.starts, transposed.ends
        self._rows, self._entries = transposed.columns, transposed.entries
        self._weights, self._slopes, self._diagonal = weights, slopes.copy(), diagonal
        self._even_weight = weights[0] * (weights == weights[0]).all() if len(weights) else 0
        self._dense, self.size, self.visits = transposed.dense, len(diagonal), 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def curvature(self, j: cython.Py_ssize_t) -> cython.double:
        if self._diagonal[j] >= 0:
            return self._diagonal[j]
        start: cython.int = self._starts[j]
        length: cython.int = self._ends[j] - start
        entries = cython.address(self._entries[0]) + start
        total: cython.double = 0
        k: cython.Py_ssize_t
        if self._even_weight:
            total = self._even_weight * _dense_dot(length, entries, entries)
        elif self._dense:
            for k in range(length):
                total += entries[k] * entries[k] * self._weights[k]
        else:
            for k in range(length):
                total += entries[k] * entries[k] * self._weights[self._rows[start + k]]
        self._diagonal[j] = max(total, 0)
        return self._diagonal[j]

    @cython.cfunc
    @cython.exceptval(check=False)
    def slope(self, j: cython.Py_ssize_t) -> cython.double:
        start: cython.int = self._starts[j]
        length: cython.int = self._ends[j] - start
        entries = cython.address(self._entries[0]) + start
        slopes = cython.address(self._slopes[0])
        if self._dense:
            self.visits += _DENSE_VISIT * length
            return _dense_dot(length, entries, slopes)
        self.visits += length
        rows = cython.address(self._rows[0]) + start
        total: cython.double = 0
        k: cython.Py_ssize_t
        for k in range(length):
            total += entries[k] * slopes[rows[k]]
        return total

    @cython.cfunc
    @cython.exceptval(check=False)
    def move(self, j: cython.Py_ssize_t, change: cython.double) -> cython.void:
        start: cython.int = self._starts[j]
        length: cython.int = self._ends[j] - start
        entries = cython.address(self._entries[0]) + start
        slopes = cython.address(self._slopes[0])
        weights = cython.address(self._weights[0])
        k: cython.Py_ssize_t
        self.visits += (_DENSE_VISIT if self._dense else 1.0) * length
        if self._dense and self._even_weight:
            _dense_add(length, change * self._even_weight, entries, slopes)
        elif self._dense:
            for k in range(length):
                slopes[k] += change * entries[k] * weights[k]
        elif self._even_weight:
            rows = cython.address(self._rows[0]) + start
            change *= self._even_weight
            for k in range(length):
                slopes[rows[k]] += change * entries[k]
        else:
            rows = cython.address(self._rows[0]) + start
            for k in range(length):
                slopes[rows[k]] += change * entries[k] * weights[rows[k]]

    def along(self, direction: Floats) -> tuple[float, float, Floats]:
        margins = self._transposed.pull(direction)
        effect = margins * self._weights
        return margins @ self._slopes, margins @ effect, effect

    def advance(self, effect: Floats) -> None:
        np.add(self._slopes, effect, out=np.asarray(self._slopes))

    def column(self, j: int) -> Floats:
        unit = np.zeros(self.size)
        unit[j] = 1
        return self._transposed.product(self.along(unit)[2])

    def restricted(self, columns: Any) -> Any:
        part, weights = self._transposed.select(columns), np.asarray(self._weights)
        return _Restricted(
            part.product(self._slopes),
            np.asarray(self._diagonal)[columns],
            partial(self._curve, part, weights),
        )

    def _curve(self, part: Any, weights: Floats, direction: Floats) -> Floats:
        self.visits += _CURVING * part.pass_cost
        return part.product(weights * part.pull(direction))

    def gradient(self) -> Floats:
        return self._transposed.product(self._slopes)


@cython.final
@cython.cclass
class Sweeper:
    """Minimises a quadratic plus a regulariser, one column or group at a time, changing w.

    One column with no penalty, the pivot, follows each move to its own minimum. For an intercept
    that centres the other columns, without which their means would make the sweeps creep.
    """

    _quadratic: Quadratic
    _w: Vector
    _linear: Given
    _ridge: Given
    _l1: Given
    _lower: Given
    _upper: Given
    _singles: Indices
    _members: Indices
    _group_ends: Indices
    _group_weights: Given
    _group_curvatures: Vector
    _slopes: Vector
    _changes: Vector
    _pivot: cython.Py_ssize_t  # or -1
    _crossed: Given  # its column of the Hessian, or zeros
    _give: cython.double  # one over its curvature
    _lag: cython.double  # its move that the quadratic has yet to make
    _gap: cython.double
    _overshoot: cython.double
    _penalty: cython.double

    def __init__(self, quadratic: Any, regulariser: Regulariser, w: Floats) -> None:
        penalty, groups = regulariser.penalty, regulariser.penalty.groups
        self._quadratic, self._w = quadratic, w
        assert len(w) == len(penalty.l1) == self._quadratic.size
        self._linear, self._ridge, self._l1 = penalty.linear, penalty.ridge, penalty.l1
        self._lower, self._upper = regulariser.lower, regulariser.upper
        is_single = np.ones(len(w), bool)
        is_single[groups.columns] = False
        self._pivot, self._crossed, self._give, self._lag = -1, np.zeros(len(w)), 0, 0
        if len(free := regulariser.free_columns):
            crossed = quadratic.column(free[0])
            if crossed[free[0]] > 0:
                self._pivot, self._crossed, self._give = free[0], crossed, 1 / crossed[free[0]]
                is_single[free[0]] = False
        self._singles = np.flatnonzero(is_single).astype(np.int32)
        self._members = groups.columns.astype(np.int32)
        self._group_ends = np.append(0, np.cumsum(groups.lengths)).astype(np.int32)
        self._group_weights, self._group_curvatures = penalty.group, np.zeros(len(groups))
        self._slopes, self._changes = np.empty((2, len(groups.columns)))

    def sweep(self, nonzero_only: cython.bint) -> float:
        """One pass. Returns the gap, as told by the errors of the slopes that the moves mended."""
        self._gap = self._overshoot = self._penalty = 0
        pivot: cython.Py_ssize_t = self._pivot
        if pivot >= 0:
            slope: cython.double = self._quadratic.slope(pivot) + self._linear[pivot]
            self._lag, self._gap = -slope * self._give, fabs(slope * self._w[pivot])
        k: cython.Py_ssize_t
        for k in range(self._group_weights.shape[0]):
            self._update_group(k)
        for k in range(self._singles.shape[0]):
            if not nonzero_only or self._w[self._singles[k]] != 0:
                self._update(self._singles[k])
        if pivot >= 0:
            self._quadratic.move(pivot, self._lag)
            self._w[pivot] += self._lag
        return self._gap + self._overshoot * self._penalty

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _slope(self, j: cython.Py_ssize_t) -> cython.double:
        return self._quadratic.slope(j) + self._lag * self._crossed[j]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _curvature(self, j: cython.Py_ssize_t) -> cython.double:
        own: cython.double = self._quadratic.curvature(j)
        return max(own - self._give * self._crossed[j] ** 2, _ROUNDING * own)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _move(self, j: cython.Py_ssize_t, change: cython.double) -> cython.void:
        self._quadratic.move(j, change)
        self._lag -= change * self._give * self._crossed[j]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _update(self, j: cython.Py_ssize_t) -> cython.void:
        old: cython.double = self._w[j]
        slope: cython.double = self._slope(j) + self._linear[j]
        if old == 0 and fabs(slope) <= self._l1[j]:
            return
        own: cython.double = self._curvature(j)
        curvature: cython.double = own + self._ridge[j]
        # With no curvature, a pull takes the column to its bound.
        pull: cython.double = _shrunk(own * old - slope, self._l1[j])
        new: cython.double = pull / curvature if pull else 0
        new = min(max(new, self._lower[j]), self._upper[j])
        if fabs(new) == INFINITY:
            return
        if new != old:
            self._move(j, new - old)
            self._w[j] = new
        size: cython.double = max(fabs(old), fabs(new))
        self._count(fabs(new - old) * curvature, size, self._ridge[j], self._l1[j])

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _count(
        self, error: cython.double, size: cython.double, ridge: cython.double, kink: cython.double
    ) -> cython.void:
        """A slope beyond a kink's reach scales the whole dual point, which costs all penalties."""
        self._penalty += kink * size
        if ridge > 0:
            self._gap += error * error / (2 * ridge)
        elif kink > 0:
            self._overshoot = max(self._overshoot, error / kink)
        else:
            self._gap += error * size

    @cython.cfunc
    @cython.exceptval(check=False)
    def _update_group(self, g: cython.Py_ssize_t) -> cython.void:
        """A proximal gradient step, whose curvature is raised until it bounds the true one."""
        start, end = self._group_ends[g], self._group_ends[g + 1]
        curvature: cython.double = self._group_curvatures[g]
        k: cython.Py_ssize_t
        for k in range(start, end):
            self._slopes[k] = self._slope(self._members[k])
            curvature = max(curvature, self._curvature(self._members[k]))
        if curvature <= 0:
            return
        while True:
            length: cython.double = self._step_group(g, curvature)
            if not length > 0:
                return
            met: cython.double = 0
            for k in range(start, end):
                met += self._changes[k] * (self._slope(self._members[k]) - self._slopes[k])
            trace: cython.double = 0
            squares: cython.double = 0
            for k in range(start, end):
                trace += self._curvature(self._members[k])
                squares += self._w[self._members[k]] ** 2
            if not met > 1.5 * curvature * length * length or curvature >= trace:
                self._group_curvatures[g] = curvature
                ridge: cython.double = self._ridge[self._members[start]]
                self._count(
                    curvature * length, sqrt(squares) + length, ridge, self._group_weights[g]
                )
                return
            curvature = min(met / (length * length), trace)
            for k in range(start, end):
                self._move(self._members[k], -self._changes[k])
                self._w[self._members[k]] -= self._changes[k]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _step_group(self, g: cython.Py_ssize_t, curvature: cython.double) -> cython.double:
        """Moves, and returns how far."""
        start, end = self._group_ends[g], self._group_ends[g + 1]
        squares: cython.double = 0
        j: cython.int
        k: cython.Py_ssize_t
        for k in range(start, end):
            j = self._members[k]
            pull: cython.double = _shrunk(
                curvature * self._w[j] - self._slopes[k] - self._linear[j], self._l1[j]
            )
            self._changes[k] = min(max(pull, self._lower[j]), self._upper[j])
            squares += self._changes[k] * self._changes[k]
        kept: cython.double = (
            max(1 - self._group_weights[g] / sqrt(squares), 0) if squares > 0 else 0.0
        )
        squares = 0
        for k in range(start, end):
            j = self._members[k]
            new: cython.double = kept * self._changes[k] / (curvature + self._ridge[j])
            self._changes[k] = new - self._w[j]
            self._w[j] = new
            if self._changes[k] != 0:
                self._move(j, self._changes[k])
                squares += self._changes[k] * self._changes[k]
        return sqrt(squares)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _shrunk(value: cython.double, by: cython.double) -> cython.double:
    return value - min(max(value, -by), by)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _dense_dot(
    count: cython.int, x: cython.p_const_double, y: cython.p_const_double
) -> cython.double:
    one: cython.int = 1
    step = cython.address(one)
    left, right = cython.cast(cython.p_double, x), cython.cast(cython.p_double, y)
    return ddot(cython.address(count), left, step, right, step)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _dense_add(
    count: cython.int, factor: cython.double, x: cython.p_const_double, to: cython.p_double
) -> cython.void:
    one: cython.int = 1
    step = cython.address(one)
    source = cython.cast(cython.p_double, x)
    daxpy(cython.address(count), cython.address(factor), source, step, to, step)
