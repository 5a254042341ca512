# cython: infer_types=True
"""The few changes that every rule is made of, and the lines that they make worth another look."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs

from convexdsl.program import Integers
from convexdsl_ipm.presolve import tolerances
from convexdsl_ipm.presolve.layout import Layout
from convexdsl_ipm.presolve.matrix import Matrix
from convexdsl_ipm.presolve.tape import Tape

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Flags: Any = cython.typedef(cython.uchar[::1])

LAST_BITS = cython.declare(cython.double, tolerances.LAST_BITS)
ROUNDING = cython.declare(cython.double, tolerances.ROUNDING)
CONFLICT = cython.declare(cython.double, tolerances.CONFLICT)
# To bound the work, only a line's first few new limits are passed on to the lines that cross it.
NOTICES = cython.declare(cython.int, 3)
# A line is queued once 1/8 of it has changed, so that a dense one costs linear time in all.
LENGTH_PER_CHANGE = cython.declare(cython.int, 8)


@cython.final
@cython.cclass
class Workspace:
    """The layout is changed in place, and each change goes on the tape."""

    lines = cython.declare(object, visibility="readonly")
    matrix = cython.declare(object, visibility="readonly")
    tape = cython.declare(object, visibility="readonly")
    constant = cython.declare(cython.double, visibility="readonly")
    fixed = cython.declare(Vector, visibility="readonly")  # a fixed column's value, or else zero
    rewrites = cython.declare(Flags, visibility="readonly")  # of a line's limits, up to 255
    farkas = cython.declare(object, visibility="readonly")  # by lines, from the first conflict
    ray = cython.declare(object, visibility="readonly")
    changes = cython.declare(cython.long, visibility="readonly")
    columns: cython.int
    start: Indices
    end: Indices
    size: Indices
    crossing: Indices
    value: Vector
    lower: Vector
    upper: Vector
    terms: Vector
    cost: Vector
    is_priced: Flags  # whether the tape needs the column's reduced cost
    touches: Indices  # since the line was last taken; -1 while it is queued
    queue: Indices  # columns from the front, and rows from the back
    front: cython.int
    back: cython.int

    def __init__(self, lines: Layout) -> None:
        self.lines, self.matrix, self.tape = lines, Matrix(lines), Tape(lines)
        self.start, self.end, self.size = lines.start, lines.end, lines.size
        self.crossing, self.value = lines.crossing, lines.value
        self.lower, self.upper, self.terms = lines.lower, lines.upper, lines.terms
        self.cost = lines.cost = np.array(lines.cost, float)
        count = self.size.shape[0]
        self.columns = self.front = self.back = lines.columns
        self.fixed, self.is_priced = np.zeros(self.columns), np.zeros(self.columns, np.uint8)
        self.touches, self.queue = np.empty(count, np.int32), np.empty(count, np.int32)
        self.rewrites = np.zeros(count, np.uint8)
        for line in range(count):
            self.touches[line] = -1
            self.queue[line] = line if line < self.columns else count - 1 - (line - self.columns)

    def changed_columns(self) -> Integers:
        """Empties the queue, which at first holds every line."""
        count, self.front = self.front, 0
        return self._taken(0, 1, count)

    def changed_rows(self) -> Integers:
        count, self.back = self.size.shape[0] - self.back, self.size.shape[0]
        return self._taken(self.back - 1, -1, count)

    @cython.ccall
    def remove_row(self, i: cython.int) -> cython.void:
        self.lower[i], self.upper[i] = -INFINITY, INFINITY
        self._remove(i)

    @cython.ccall
    def limit_row(self, i: cython.int, lower: float, upper: float) -> cython.void:
        if lower == -INFINITY and upper == INFINITY:
            self.remove_row(i)
        else:
            self._limit(i, lower, upper)

    @cython.ccall
    def fix(self, j: cython.int, value: float) -> cython.void:
        if self.is_priced[j]:
            self.tape.price(j, self.cost[j])
        if value != 0:
            self.fixed[j] = value
            self.constant += self.cost[j] * value
            self._shift_rows(j, value, -1)
        self._remove_column(j)

    def bound_by_row(self, i: cython.int) -> None:
        """Turns a row of one entry into bounds."""
        entry = self.start[i]
        while self.size[self.crossing[entry]] < 0:
            entry += 1
        j, value = self.crossing[entry], self.value[entry]
        lower, upper = _scaled(self.lower[i], self.upper[i], value, True)
        self.tape.bound(i, j, value, lower > self.lower[j], upper < self.upper[j])
        self.remove_row(i)
        self._bound(j, max(lower, self.lower[j]), min(upper, self.upper[j]))

    def force(self, i: cython.int, sign: float) -> None:
        """Fixes each column at the bound that makes sign · row i greatest, and removes the row."""
        self.tape.force(i, sign)
        for entry in range(self.start[i], self.end[i]):
            j = self.crossing[entry]
            if self.size[j] >= 0:
                self.is_priced[j] = True
                self.fix(j, self.upper[j] if sign * self.value[entry] > 0 else self.lower[j])
        self.remove_row(i)

    def release(self, j: cython.int) -> None:
        """Removes a column that can satisfy all of its rows at no cost, and the rows."""
        for entry in range(self.start[j], self.end[j]):
            i = self.crossing[entry]
            if self.size[i] >= 0:
                self.tape.slack(i, j, self.value[entry])
                self.remove_row(i)
        self.is_priced[j] = False
        self.fix(j, min(max(0, self.lower[j]), self.upper[j]))

    def substitute(
        self, i: cython.int, j: cython.int, pivot: float, level: float, lower: float, upper: float
    ) -> bool:
        """Holds row i at `level`, one of its limits, and clears column j with it. The row is left
        to say that the column lies between these bounds. False if there is no room."""
        if self.size[j] > 1 and not self.matrix.eliminate(i, j, pivot):
            return False
        self._make_equation(i, level)
        if self.cost[j] != 0 or self.size[j] > 1:
            self.tape.combine(i, j, pivot, self.cost[j])
            self.constant += self.cost[j] * (level / pivot)
            self._shift_rows(j, level / pivot, i)
            self._subtract_from_costs(i, self.cost[j] / pivot)
        self.absorb(i, j, pivot, lower, upper)
        return True

    @cython.ccall
    def absorb(
        self, i: cython.int, j: cython.int, entry: float, lower: float, upper: float
    ) -> cython.void:
        """Widens row i by what column j can take up between these bounds, and removes the column.
        It must have no cost and no other row."""
        self.tape.slack(i, j, entry)
        least, most = _scaled(lower, upper, entry, False)
        self._remove_column(j)
        self._shift(i, most, least)
        self.limit_row(i, self.lower[i], self.upper[i])

    def merge_rows(self, i: cython.int, kept: cython.int, ratio: float) -> None:
        """Row i is `ratio` times the kept row, which takes the tighter of their limits."""
        lower, upper = _scaled(self.lower[i], self.upper[i], ratio, True)
        too_high: cython.bint = lower - self.upper[kept] > CONFLICT * fabs(lower)
        if too_high or self.lower[kept] - upper > CONFLICT * fabs(upper):
            sign = 1.0 if too_high else -1.0
            self.refute({i: sign / ratio, kept: -sign})
            return
        gives_lower: cython.bint = lower > self.lower[kept]
        gives_upper: cython.bint = upper < self.upper[kept]
        self.tape.merge_rows(i, kept, ratio, gives_lower, gives_upper)
        self.remove_row(i)
        below, above = _scaled(-self._terms(i)[0], self._terms(i)[1], ratio, True)
        if gives_lower:
            self.lower[kept], self._terms(kept)[0] = lower, -below
        if gives_upper:
            self.upper[kept], self._terms(kept)[1] = upper, above
        if _meet(self.lower[kept], self.upper[kept]):
            self._make_equation(kept, self.upper[kept] if gives_lower else self.lower[kept])
        self.limit_row(kept, self.lower[kept], self.upper[kept])

    def merge_columns(self, j: cython.int, kept: cython.int, ratio: float) -> None:
        """Column j is `ratio` times the kept column, cost and all."""
        self.tape.merge_columns(j, kept, ratio)
        least, most = _scaled(self.lower[j], self.upper[j], ratio, False)
        self._remove_column(j)
        self._bound(kept, self.lower[kept] + least, self.upper[kept] + most)

    def refute(self, multipliers: dict) -> None:
        """These rows, with these multipliers, cannot be met within the bounds."""
        if self.farkas is None:
            self.farkas = np.zeros(self.size.shape[0])
            self.farkas[list(multipliers)] = list(multipliers.values())
            length = self.tape.length
            self.price_kept_columns()
            self.tape.undo_multipliers(self.farkas, 0)
            self.tape.rewind(length)

    def descend(self, moves: dict) -> None:
        """These columns can move at these rates for ever, and lower the objective."""
        if self.ray is None:
            self.ray = np.zeros(self.columns)
            self.ray[list(moves)] = list(moves.values())
            self.tape.undo_values(self.ray, True)

    def price_kept_columns(self) -> None:
        self.tape.price_kept(self.is_priced, self.cost)

    @cython.cfunc
    def _bound(self, j: cython.int, lower: float, upper: float) -> cython.void:
        self.is_priced[j] = True
        if _meet(lower, upper):
            self.fix(j, lower if lower == self.lower[j] else upper)
        else:
            self._limit(j, lower, upper)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _limit(self, line: cython.int, lower: float, upper: float) -> cython.void:
        self.lower[line], self.upper[line] = lower, upper
        self.changes += 1
        self.rewrites[line] += self.rewrites[line] < 255
        if self.rewrites[line] <= NOTICES:
            self._touch(line)
            for entry in range(self.start[line], self.end[line]):
                self._touch(self.crossing[entry])

    @cython.cfunc
    @cython.exceptval(check=False)
    def _make_equation(self, i: cython.int, level: float) -> cython.void:
        terms = self._terms(i)
        terms[0] = terms[1] = terms[0] if level == self.lower[i] else terms[1]
        self.lower[i] = self.upper[i] = level

    @cython.cfunc
    @cython.exceptval(check=False)
    def _subtract_from_costs(self, i: cython.int, rate: float) -> cython.void:
        for entry in range(self.start[i], self.end[i] if rate != 0 else 0):
            cost = cython.address(self.cost[self.crossing[entry]])
            cost[0] = _sum(cost[0], -rate * self.value[entry], ROUNDING * fabs(cost[0]))

    @cython.cfunc
    @cython.exceptval(check=False)
    def _shift_rows(self, j: cython.int, value: float, skipped: cython.int) -> cython.void:
        for entry in range(self.start[j], self.end[j] if value != 0 else 0):
            i, term = self.crossing[entry], self.value[entry] * value
            if i != skipped and self.size[i] >= 0:
                self._shift(i, term, term)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _shift(self, i: cython.int, from_lower: float, from_upper: float) -> cython.void:
        terms = self._terms(i)
        terms[0] += fabs(from_lower)
        terms[1] += fabs(from_upper)
        self.lower[i] = _sum(self.lower[i], -from_lower, LAST_BITS * terms[0])
        self.upper[i] = _sum(self.upper[i], -from_upper, LAST_BITS * terms[1])

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _terms(self, i: cython.Py_ssize_t) -> cython.p_double:
        return cython.address(self.terms[2 * (i - self.columns)])

    @cython.cfunc
    @cython.exceptval(check=False)
    def _remove_column(self, j: cython.int) -> cython.void:
        self.lower[j] = self.upper[j] = 0
        self._remove(j)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _remove(self, line: cython.int) -> cython.void:
        self.size[line] = self.touches[line] = -1
        self.changes += 1
        for entry in range(self.start[line], self.end[line]):
            other = self.crossing[entry]
            self.size[other] -= self.size[other] > 0
            self._touch(other)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _touch(self, line: cython.int) -> cython.void:
        if self.touches[line] < 0:
            return
        self.touches[line] += 1
        if self.touches[line] <= self.size[line] // LENGTH_PER_CHANGE:
            return
        self.touches[line] = -1
        if line < self.columns:
            self.queue[self.front] = line
            self.front += 1
        else:
            self.back -= 1
            self.queue[self.back] = line

    @cython.cfunc
    def _taken(self, first: cython.int, step: cython.int, count: cython.int) -> Any:
        result = np.empty(count, np.int32)
        taken: Indices = result
        for k in range(count):
            taken[k] = line = self.queue[first + step * k]
            self.touches[line] = 0 if self.size[line] >= 0 else -1
        return result


@cython.cfunc
@cython.exceptval(check=False)
def _sum(a: float, b: float, noise: float) -> float:
    return 0 if fabs(a + b) < noise else a + b


@cython.cfunc
@cython.exceptval(check=False)
def _meet(lower: float, upper: float) -> cython.bint:
    return upper <= lower or upper - lower < ROUNDING * fabs(lower)


@cython.cfunc
@cython.exceptval(check=False)
def _scaled(
    lower: float, upper: float, factor: float, divide: cython.bint
) -> tuple[cython.double, cython.double]:
    """The ends of an interval that is multiplied, or divided, by the factor."""
    a, b = (lower / factor, upper / factor) if divide else (lower * factor, upper * factor)
    return (a, b) if factor > 0 else (b, a)
