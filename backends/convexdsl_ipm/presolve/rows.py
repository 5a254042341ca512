# cython: infer_types=True
"""Rules that compare a row's limits with the least and the most that its columns allow."""

from typing import Any

import cython
from cython.cimports.libc.math import INFINITY, fabs, isinf

from convexdsl_ipm.presolve import layout, tolerances
from convexdsl_ipm.presolve.layout import Layout
from convexdsl_ipm.presolve.workspace import Workspace

Vector: Any = cython.typedef(cython.const[cython.double][::1])
Indices: Any = cython.typedef(cython.const[cython.int][::1])
Flags: Any = cython.typedef(cython.uchar[::1])

ROUNDING = cython.declare(cython.double, tolerances.ROUNDING)
CONFLICT = cython.declare(cython.double, tolerances.CONFLICT)
PLAIN = cython.declare(cython.int, layout.PLAIN)
IN_MATRIX_VARIABLE = cython.declare(cython.int, layout.IN_MATRIX_VARIABLE)

# What a row is found to be. The last three come with a sign, which is + for its lower limit.
NEEDED = cython.declare(cython.int, 0)
REDUNDANT = cython.declare(cython.int, 1)
SINGLETON = cython.declare(cython.int, 2)
CONFLICTING = cython.declare(cython.int, 3)
FORCING = cython.declare(cython.int, 4)
ONE_SIDED = cython.declare(cython.int, 5)

# A row's range over the bounds, and the sizes of the terms in each end.
Activity: Any = cython.struct(
    least=cython.double, most=cython.double, least_terms=cython.double, most_terms=cython.double
)


@cython.final
@cython.cclass
class RowRules:
    """Empty, free, conflicting, redundant, forcing and singleton rows."""

    minimal: cython.bint
    columns: cython.int
    linear_end: cython.int
    start: Indices
    end: Indices
    size: Indices
    crossing: Indices
    value: Vector
    lower: Vector
    upper: Vector
    terms: Vector
    roles: Flags

    def __init__(self, lines: Layout, minimal: cython.bint) -> None:
        self.minimal, self.columns, self.linear_end = minimal, lines.columns, lines.linear_end
        self.start, self.end, self.size = lines.start, lines.end, lines.size
        self.crossing, self.value, self.roles = lines.crossing, lines.value, lines.roles
        self.lower, self.upper, self.terms = lines.lower, lines.upper, lines.terms

    def prospects(self, enough: cython.int) -> int:
        """Counts, up to `enough`, the rows that a rule would change and the doubleton equations.
        One row is enough if the solver cannot take it, or if it leaves no interior."""
        count: cython.int = 0
        for i in range(self.columns, self.linear_end):
            kind = abs(self._verdict(i))
            is_void: cython.bint = (
                self.size[i] == 0 or min(-self.lower[i], self.upper[i]) == INFINITY
            )
            count += kind != NEEDED or self._is_doubleton(i)
            if count >= enough or is_void or kind in (CONFLICTING, FORCING):
                return enough
        return count

    def apply(self, work: Workspace, rows: Indices) -> None:
        for k in range(rows.shape[0]):
            self.examine(work, rows[k])

    @cython.ccall
    def examine(self, work: Any, i: cython.int) -> cython.void:
        if i >= self.linear_end or self.size[i] < 0:
            return
        verdict = self._verdict(i)
        kind, sign = abs(verdict), 1.0 if verdict > 0 else -1.0
        if kind == CONFLICTING:
            work.refute({i: sign})
        if kind == REDUNDANT or self.size[i] == 0:
            work.remove_row(i)
        elif kind == SINGLETON:
            work.bound_by_row(i)
        elif kind == FORCING:
            work.force(i, sign)
        elif verdict == ONE_SIDED:
            work.limit_row(i, self.lower[i], INFINITY)
        elif verdict == -ONE_SIDED:
            work.limit_row(i, -INFINITY, self.upper[i])

    @cython.cfunc
    @cython.exceptval(check=False)
    def _verdict(self, i: cython.Py_ssize_t) -> cython.int:
        lower: float = self.lower[i]
        upper: float = self.upper[i]
        if lower == -INFINITY and upper == INFINITY:
            return REDUNDANT
        if self.minimal and self.size[i] > 0:
            return NEEDED
        reach = self._activity(i)
        lower_size: float = fabs(lower) + self.terms[2 * (i - self.columns)]
        upper_size: float = fabs(upper) + self.terms[2 * (i - self.columns) + 1]
        room_above = _margin(reach.most - lower, reach.most_terms + lower_size)
        room_below = _margin(upper - reach.least, reach.least_terms + upper_size)
        sign: cython.int = 1 if room_above < room_below else -1
        if min(room_above, room_below) < -CONFLICT:
            return sign * CONFLICTING
        needs_lower: cython.bint = lower > -INFINITY and (
            _margin(reach.least - lower, reach.least_terms + lower_size) < -ROUNDING
        )
        needs_upper: cython.bint = upper < INFINITY and (
            _margin(upper - reach.most, reach.most_terms + upper_size) < -ROUNDING
        )
        if self.size[i] == 0 or not (needs_lower or needs_upper):
            return REDUNDANT
        if min(room_above, room_below) <= ROUNDING:
            return sign * FORCING if self._may_bound(i) else NEEDED
        if self.size[i] == 1 and self._may_bound(i):
            return SINGLETON
        if isinf(upper - lower) or (needs_lower and needs_upper):
            return NEEDED
        return ONE_SIDED if needs_lower else -ONE_SIDED

    @cython.cfunc
    @cython.exceptval(check=False)
    def _activity(self, i: cython.Py_ssize_t) -> Activity:
        reach = Activity(0, 0, 0, 0)
        entry: cython.int
        for entry in range(self.start[i], self.end[i]):
            at_lower: float = self.value[entry] * self.lower[self.crossing[entry]]
            at_upper: float = self.value[entry] * self.upper[self.crossing[entry]]
            least, most = min(at_lower, at_upper), max(at_lower, at_upper)
            reach.least += least
            reach.most += most
            reach.least_terms += fabs(least)
            reach.most_terms += fabs(most)
            if min(-reach.least, reach.most) == INFINITY:
                break
        return reach

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_doubleton(self, i: cython.Py_ssize_t) -> cython.bint:
        if self.minimal or self.size[i] != 2 or self.lower[i] != self.upper[i]:
            return False
        pair = cython.address(self.crossing[self.start[i]])
        return self.roles[pair[0]] == PLAIN or self.roles[pair[1]] == PLAIN

    @cython.cfunc
    @cython.exceptval(check=False)
    def _may_bound(self, i: cython.Py_ssize_t) -> cython.bint:
        entry: cython.int
        for entry in range(self.start[i], self.end[i]):
            j: cython.int = self.crossing[entry]
            if self.roles[j] == IN_MATRIX_VARIABLE and self.size[j] >= 0:
                return False
        return True


@cython.cfunc
@cython.exceptval(check=False)
def _margin(difference: float, terms: float) -> float:
    """The difference as a share of its terms."""
    return difference if difference == 0 or isinf(difference) else difference / terms
