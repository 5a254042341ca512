# cython: infer_types=True
"""Substitutes a column out through an equation, where the equation goes too and little fills in.

The equation goes if the rows imply the column's bounds, or if it has one other column to
take them. An inequality serves as the equation when it alone stops the column from moving the way
that its cost likes, as with t ≥ f(x) for an epigraph variable t.
"""

from typing import Any

import cython
from cython.cimports.libc.math import INFINITY, fabs, isinf

from convexdsl_ipm.presolve import layout, tolerances
from convexdsl_ipm.presolve.rows import RowRules
from convexdsl_ipm.presolve.workspace import Workspace

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Flags: Any = cython.typedef(cython.uchar[::1])

ROUNDING = cython.declare(cython.double, tolerances.ROUNDING)
PLAIN = cython.declare(cython.int, layout.PLAIN)
# The most entries that one substitution may add, net of those that it removes.
FILL = cython.declare(cython.int, 8)
# The least pivot, as a share of the largest entry in its row or else in its column.
PIVOT = cython.declare(cython.double, 0.01)
# Longer lines are not searched, so that the work on a column is bounded.
LONGEST_COLUMN = cython.declare(cython.int, 32)
LONGEST_ROW = cython.declare(cython.int, 64)


@cython.final
@cython.cclass
class Substitution:
    """A pivot is an entry in its column's list."""

    work: Workspace
    rows: RowRules
    linear_end: cython.int
    start: Indices
    end: Indices
    size: Indices
    crossing: Indices
    value: Vector
    lower: Vector
    upper: Vector
    cost: Vector
    roles: Flags

    def __init__(self, work: Workspace, rows: RowRules) -> None:
        self.work, self.rows, lines = work, rows, work.lines
        self.linear_end = lines.linear_end
        self.start, self.end, self.size = lines.start, lines.end, lines.size
        self.crossing, self.value, self.roles = lines.crossing, lines.value, lines.roles
        self.lower, self.upper, self.cost = lines.lower, lines.upper, lines.cost

    def sweep(self) -> None:
        for j in range(self.cost.shape[0]):
            if 0 < self.size[j] <= LONGEST_COLUMN and self.roles[j] == PLAIN:
                self._examine(j)

    @cython.cfunc
    def _examine(self, j: cython.int) -> cython.void:
        pivot = self._shortest_equation(j)
        if pivot >= 0:
            self._substitute(j, pivot, self.lower[self.crossing[pivot]], 0)
            return
        for direction in range(-1, 2, 2):
            pivot = self._only_lock(j, direction)
            if pivot < 0 or not (self._is_cheap(j, pivot) and self._is_stable(j, pivot)):
                continue
            if self._substitute(j, pivot, self._limit_ahead(pivot, direction), direction):
                return

    @cython.cfunc
    def _substitute(
        self, j: cython.int, pivot: cython.int, level: float, direction: cython.int
    ) -> cython.bint:
        """Holds the pivot's row at `level`. An inequality can be held only if the column has no
        bound of its own in the `direction` that the row opposes, which is 0 for an equation."""
        i = self.crossing[pivot]
        keeps_lower: cython.bint = self.size[i] == 2 and direction >= 0
        keeps_upper: cython.bint = self.size[i] == 2 and direction <= 0
        if not (keeps_lower or self._is_implied(j, pivot, level, -1)):
            return False
        if not (keeps_upper or self._is_implied(j, pivot, level, 1)):
            return False
        lower = self.lower[j] if keeps_lower else -INFINITY
        upper = self.upper[j] if keeps_upper else INFINITY
        if self.work.substitute(i, j, self.value[pivot], level, lower, upper) and self.size[i] >= 0:
            self.rows.examine(self.work, i)
        return True

    @cython.cfunc
    @cython.exceptval(check=False)
    def _shortest_equation(self, j: cython.int) -> cython.int:
        best: cython.int = -1
        for entry in range(self.start[j], self.end[j]):
            i = self.crossing[entry]
            if (
                self.lower[i] == self.upper[i]
                and (best < 0 or self.size[i] < self.size[self.crossing[best]])
                and self._is_cheap(j, entry)
                and self._is_stable(j, entry)
            ):
                best = entry
        return best

    @cython.cfunc
    @cython.exceptval(check=False)
    def _only_lock(self, j: cython.int, direction: cython.int) -> cython.int:
        """The entry of the one row that opposes a move which the cost doesn't, or -1."""
        lock: cython.int = -1
        for entry in range(self.start[j], self.end[j] if direction * self.cost[j] <= 0 else 0):
            if not isinf(self._limit_ahead(entry, direction)):
                if lock >= 0:
                    return -1
                lock = entry
        return lock

    @cython.cfunc
    @cython.exceptval(check=False)
    def _limit_ahead(self, entry: cython.int, direction: cython.int) -> float:
        i = self.crossing[entry]
        return self.upper[i] if direction * self.value[entry] > 0 else self.lower[i]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_cheap(self, j: cython.int, pivot: cython.int) -> cython.bint:
        """The fill is at most the entries added, less the pivot's row and column."""
        width: cython.longlong = self.size[self.crossing[pivot]]
        height: cython.longlong = self.size[j]
        fill = (width - 1) * (height - 1) - (width + height - 1)
        is_short: cython.bint = width <= LONGEST_ROW or height == 1
        return fill <= FILL and is_short and self.crossing[pivot] < self.linear_end

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_stable(self, j: cython.int, pivot: cython.int) -> cython.bint:
        ceiling = fabs(self.value[pivot]) / PIVOT
        return self._is_below(j, ceiling) or self._is_below(self.crossing[pivot], ceiling)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_below(self, line: cython.int, ceiling: float) -> cython.bint:
        for entry in range(self.start[line], self.end[line]):
            if fabs(self.value[entry]) > ceiling and self.size[self.crossing[entry]] >= 0:
                return False
        return True

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_implied(
        self, j: cython.int, pivot: cython.int, level: float, direction: cython.int
    ) -> cython.bint:
        """Whether some row keeps the column from passing its bound in this direction."""
        bound = self.upper[j] if direction > 0 else self.lower[j]
        if isinf(bound):
            return True
        for entry in range(self.start[j], self.end[j]):
            limit = level if entry == pivot else self._limit_ahead(entry, direction)
            if not isinf(limit) and self._stops(j, entry, limit, bound, direction):
                return True
        return False

    @cython.cfunc
    @cython.exceptval(check=False)
    def _stops(
        self, j: cython.int, own: cython.int, limit: float, bound: float, direction: cython.int
    ) -> cython.bint:
        """Whether the row has reached its limit by the time the column reaches its bound, however
        the other columns give way."""
        i = self.crossing[own]
        if i >= self.linear_end or self.size[i] > LONGEST_ROW:
            return False
        sign = 1.0 if direction * self.value[own] > 0 else -1.0
        own_term = self.value[own] * bound
        excess = sign * (own_term - limit)
        for entry in range(self.start[i], self.end[i]):
            k, value = self.crossing[entry], sign * self.value[entry]
            if k != j:
                excess += min(value * self.lower[k], value * self.upper[k])
                if excess == -INFINITY:
                    return False
        return excess >= -ROUNDING * fabs(own_term)
