# cython: infer_types=True
"""Rules for a column that is fixed, that no row holds back, or that is a row's slack."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs, isinf

from convexdsl_ipm.presolve import layout
from convexdsl_ipm.presolve.layout import Layout
from convexdsl_ipm.presolve.workspace import Workspace

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
GivenIndices: Any = cython.typedef(cython.const[cython.int][::1])
Flags: Any = cython.typedef(cython.uchar[::1])

PLAIN = cython.declare(cython.int, layout.PLAIN)
# A column with no cost is not sent to a bound beyond this: its terms would drown the others.
FAR = cython.declare(cython.double, 1e9)
# Each slack copies its row to the tape, so a row gives up only a few.
SLACKS_PER_ROW = cython.declare(cython.int, 4)


def lone_columns(lines: Layout) -> int:
    """Counts the plain columns with at most one entry, from the rows' entries."""
    crossing: GivenIndices = lines.crossing
    roles: Flags = lines.roles
    seen: Flags = np.zeros(roles.shape[0], np.uint8)  # one bit for once, and one for twice
    entry: cython.Py_ssize_t
    for entry in range(crossing.shape[0]):
        seen[crossing[entry]] = seen[crossing[entry]] << 1 & 2 | 1
    count: cython.int = 0
    for j in range(roles.shape[0]):
        count += (seen[j] < 2) & (roles[j] == PLAIN)
    return count


@cython.final
@cython.cclass
class ColumnRules:
    work: Workspace
    minimal: cython.bint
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
    rewrites: Flags

    def __init__(self, work: Workspace, minimal: cython.bint) -> None:
        self.work, self.minimal, self.rewrites = work, minimal, work.rewrites
        lines = work.lines
        self.linear_end = lines.linear_end
        self.start, self.end, self.size = lines.start, lines.end, lines.size
        self.crossing, self.value, self.roles = lines.crossing, lines.value, lines.roles
        self.lower, self.upper, self.cost = lines.lower, lines.upper, lines.cost

    def apply(self, columns: Indices) -> None:
        for k in range(columns.shape[0]):
            j = columns[k]
            if self.size[j] < 0:
                continue
            if self.lower[j] == self.upper[j]:
                self.work.fix(j, self.lower[j])
            elif not self.minimal and self.roles[j] == PLAIN:
                self._examine(j)

    @cython.cfunc
    def _examine(self, j: cython.int) -> cython.void:
        if self.size[j] == 0 and self.cost[j] == 0:
            self.work.release(j)
        elif not (self._slide(j, -1) or self._slide(j, 1)) and self.size[j] == 1:
            self._absorb_slack(j)

    @cython.cfunc
    def _slide(self, j: cython.int, direction: float) -> cython.bint:
        """Sends the column all the way in a direction that neither its cost nor a row opposes."""
        if direction * self.cost[j] > 0:
            return False
        in_cone: cython.bint = False
        for entry in range(self.start[j], self.end[j]):
            i = self.crossing[entry]
            if not isinf(self.upper[i] if direction * self.value[entry] > 0 else self.lower[i]):
                return False
            in_cone = in_cone or i >= self.linear_end
        bound = self.upper[j] if direction > 0 else self.lower[j]
        if not isinf(bound):
            if self.cost[j] == 0 and fabs(bound) > FAR:
                return False
            self.work.fix(j, bound)
        elif self.cost[j] != 0:
            self.work.descend({j: direction})
        elif not in_cone:
            self.work.release(j)
        return True

    @cython.cfunc
    def _absorb_slack(self, j: cython.int) -> cython.void:
        """a x[j] + r = b, with x[j] in no other row, is a range for r."""
        entry = self.start[j]
        while self.size[self.crossing[entry]] < 0:
            entry += 1
        i, value = self.crossing[entry], self.value[entry]
        if i >= self.linear_end or self.rewrites[i] >= SLACKS_PER_ROW:
            return
        if self.cost[j] == 0:
            self.work.absorb(i, j, value, self.lower[j], self.upper[j])
        elif self.lower[i] == self.upper[i]:
            self.work.substitute(i, j, value, self.lower[i], self.lower[j], self.upper[j])
