# cython: infer_types=True
"""The steps that presolve took, and their undoing in reverse order.

Values and multipliers are undone apart, so that a ray is a point of the program with every finite
limit at zero, and a Farkas vector is a multiplier of the program with no objective. No step asks
whether a limit is active: the sign of the reduced cost z says which one it prices.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.mem import PyMem_Free, PyMem_Realloc
from cython.cimports.libc.math import fabs, isinf

from convexdsl_ipm.presolve import tolerances
from convexdsl_ipm.presolve.layout import Layout

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Flags: Any = cython.typedef(cython.uchar[::1])

ROUNDING = cython.declare(cython.double, tolerances.ROUNDING)

PRICE = cython.declare(cython.int, 0)
BOUND = cython.declare(cython.int, 1)
FORCE = cython.declare(cython.int, 2)
COMBINE = cython.declare(cython.int, 3)
SLACK = cython.declare(cython.int, 4)
MERGE_ROWS = cython.declare(cython.int, 5)
MERGE_COLUMNS = cython.declare(cython.int, 6)

Term: Any = cython.struct(index=cython.int, value=cython.double)
Step: Any = cython.struct(
    kind=cython.int,
    i=cython.int,
    j=cython.int,
    count=cython.int,  # its terms follow those of the step before
    factor=cython.double,
    cost=cython.double,
    lower=cython.double,
    upper=cython.double,
    other_lower=cython.double,
    other_upper=cython.double,
)
Steps: Any = cython.typedef(cython.pointer[Step])
Terms: Any = cython.typedef(cython.pointer[Term])


@cython.final
@cython.cclass
class Tape:
    """A step is recorded before the matrix changes, and copies the line that it needs."""

    length = cython.declare(cython.Py_ssize_t, visibility="readonly")
    steps: Steps
    step_room: cython.Py_ssize_t
    terms: Terms
    term_count: cython.Py_ssize_t
    term_room: cython.Py_ssize_t
    start: Indices
    end: Indices
    size: Indices
    crossing: Indices
    value: Vector
    lower: Vector
    upper: Vector

    def __init__(self, lines: Layout) -> None:
        self.start, self.end, self.size = lines.start, lines.end, lines.size
        self.crossing, self.value = lines.crossing, lines.value
        self.lower, self.upper = lines.lower, lines.upper

    def __dealloc__(self) -> None:
        PyMem_Free(self.steps)
        PyMem_Free(self.terms)

    def close(self) -> None:
        """Ends the recording, and lets go of the matrix and of spare room."""
        self.start = self.end = self.size = self.crossing = None
        self.value = self.lower = self.upper = np.empty(0)
        self.step_room, self.term_room = self.length + 1, self.term_count + 1
        self.steps = cython.cast(Steps, _resized(self.steps, self.step_room * cython.sizeof(Step)))
        self.terms = cython.cast(Terms, _resized(self.terms, self.term_room * cython.sizeof(Term)))

    @cython.ccall
    def price(self, j: cython.int, cost: float) -> cython.void:
        """An earlier step needs z[j], which is the cost less the column times y."""
        self._begin(PRICE, 0, j, 1).cost = cost
        self._copy(j, -1)

    def price_kept(self, is_priced: Flags, cost: Vector) -> None:
        """The last steps of a tape, after which it can be undone."""
        for j in range(cost.shape[0]):
            if is_priced[j] and self.size[j] >= 0:
                self.price(j, cost[j])

    def bound(
        self, i: cython.int, j: cython.int, entry: float, lower: cython.bint, upper: cython.bint
    ) -> None:
        """The entry is alone in its row, which became the column's lower or upper bound."""
        step = self._begin(BOUND, i, j, entry)
        step.lower, step.upper = lower, upper

    def force(self, i: cython.int, sign: float) -> None:
        """Row i, whose multiplier has this sign, holds each of its columns at a bound."""
        self._begin(FORCE, i, 0, sign)
        self._copy(i, -1)

    def combine(self, i: cython.int, j: cython.int, pivot: float, cost: float) -> None:
        """Multiples of the pivot's equation cleared its column and the column's cost."""
        self._begin(COMBINE, i, j, pivot).cost = cost
        self._copy(j, i)

    def slack(self, i: cython.int, j: cython.int, entry: float) -> None:
        """The entry's column has no cost, and moves as little as keeps the row within limits."""
        self._note_limits(self._begin(SLACK, i, j, entry))
        self._copy(i, j)

    def merge_rows(
        self, i: cython.int, kept: cython.int, ratio: float, lower: cython.bint, upper: cython.bint
    ) -> None:
        """Row i is `ratio` times the kept row, and gave it its lower or upper limit."""
        step = self._begin(MERGE_ROWS, i, kept, ratio)
        step.lower, step.upper = lower, upper

    def merge_columns(self, j: cython.int, kept: cython.int, ratio: float) -> None:
        """The kept column now stands for x[kept] + ratio x[j]."""
        self._note_limits(self._begin(MERGE_COLUMNS, kept, j, ratio))

    def rewind(self, length: cython.Py_ssize_t) -> None:
        """Forgets the steps after the first `length`."""
        while self.length > length:
            self.length -= 1
            self.term_count -= self.steps[self.length].count

    def undo_values(self, x: Vector, ray: cython.bint) -> None:
        """Completes x, which holds the kept and the fixed columns and is zero elsewhere."""
        terms = self.terms + self.term_count
        for k in range(self.length - 1, -1, -1):
            step = self.steps + k
            terms -= step.count
            if step.kind == SLACK:
                _take_up_slack(step, terms, cython.address(x[0]), ray)
            elif step.kind == MERGE_COLUMNS:
                _split(step, cython.address(x[0]), ray)

    def undo_multipliers(self, prices: Vector, weight: float) -> None:
        """Completes a vector by lines: Px on the columns, which z replaces where it is needed, and
        y, zero on the removed rows. The objective's weight is 1, or 0 for a Farkas vector."""
        y = z = cython.address(prices[0])
        terms = self.terms + self.term_count
        for k in range(self.length - 1, -1, -1):
            step = self.steps + k
            terms -= step.count
            i, j, factor = step.i, step.j, step.factor
            if step.kind == PRICE:
                z[j] = _remainder(weight * step.cost + z[j], terms, step.count, y)
            elif step.kind == BOUND and (step.lower if z[j] > 0 else step.upper):
                y[i] += z[j] / factor
                z[j] = 0
            elif step.kind == FORCE:
                y[i] = _forcing_multiplier(step, terms, z)
            elif step.kind == COMBINE:
                rest = _remainder(weight * step.cost, terms, step.count, y)
                y[i] = _sum(y[i], rest / factor)
            elif step.kind == SLACK:
                z[j] = -factor * y[i]
            elif step.kind == MERGE_ROWS and (step.lower if y[j] > 0 else step.upper):
                y[i] += y[j] / factor
                y[j] = 0
            elif step.kind == MERGE_COLUMNS:
                z[j] = factor * z[i]

    @cython.cfunc
    def _begin(self, kind: cython.int, i: cython.int, j: cython.int, factor: float) -> Steps:
        if self.length == self.step_room:
            room = 2 * self.length + 64
            self.steps = cython.cast(Steps, _resized(self.steps, room * cython.sizeof(Step)))
            self.step_room = room
        step = self.steps + self.length
        step.kind, step.i, step.j, step.factor, step.count = kind, i, j, factor, 0
        self.length += 1
        return step

    @cython.cfunc
    @cython.exceptval(check=False)
    def _note_limits(self, step: Steps) -> cython.void:
        step.lower, step.upper = self.lower[step.j], self.upper[step.j]
        step.other_lower, step.other_upper = self.lower[step.i], self.upper[step.i]

    @cython.cfunc
    def _copy(self, line: cython.int, skipped: cython.int) -> cython.void:
        needed: cython.Py_ssize_t = self.term_count + self.size[line] + 1
        if needed > self.term_room:
            room = 2 * needed + 256
            self.terms = cython.cast(Terms, _resized(self.terms, room * cython.sizeof(Term)))
            self.term_room = room
        terms = self.terms + self.term_count
        count: cython.int = 0
        for entry in range(self.start[line], self.end[line]):
            other = self.crossing[entry]
            terms[count] = Term(other, self.value[entry])
            count += (self.size[other] >= 0) & (other != skipped)
        self.term_count += count
        self.steps[self.length - 1].count = count


@cython.cfunc
def _resized(memory: cython.p_void, size: cython.size_t) -> cython.p_void:
    memory = PyMem_Realloc(memory, size)
    if not memory:
        raise MemoryError
    return memory


@cython.cfunc
@cython.exceptval(check=False)
def _sum(a: float, b: float) -> float:
    return 0 if fabs(a + b) < ROUNDING * fabs(a) else a + b


@cython.cfunc
@cython.exceptval(check=False)
def _remainder(total: float, terms: Terms, count: cython.int, vector: cython.p_double) -> float:
    """total - terms'vector, with mere rounding set to zero: a certificate bears no noise."""
    size = fabs(total)
    for k in range(count):
        term = terms[k].value * vector[terms[k].index]
        total -= term
        size += fabs(term)
    return 0 if fabs(total) < ROUNDING * size else total


@cython.cfunc
@cython.exceptval(check=False)
def _limit(limit: float, ray: cython.bint) -> float:
    return 0 if ray and not isinf(limit) else limit


@cython.cfunc
@cython.exceptval(check=False)
def _settle(step: Steps, value: float, least: float, most: float, ray: cython.bint) -> float:
    """The value moved into least ≤ factor · value ≤ most, and then into its own bounds."""
    if step.factor * value < least:
        value = least / step.factor
    elif step.factor * value > most:
        value = most / step.factor
    return min(max(value, _limit(step.lower, ray)), _limit(step.upper, ray))


@cython.cfunc
@cython.exceptval(check=False)
def _take_up_slack(step: Steps, terms: Terms, x: cython.p_double, ray: cython.bint) -> cython.void:
    rest = _remainder(0, terms, step.count, x)
    least, most = _limit(step.other_lower, ray) + rest, _limit(step.other_upper, ray) + rest
    x[step.j] = _settle(step, x[step.j], least, most, ray)


@cython.cfunc
@cython.exceptval(check=False)
def _split(step: Steps, x: cython.p_double, ray: cython.bint) -> cython.void:
    total = x[step.i]
    lower, upper = _limit(step.other_lower, ray), _limit(step.other_upper, ray)
    x[step.j] = _settle(step, 0, total - upper, total - lower, ray)
    x[step.i] = min(max(_sum(total, -step.factor * x[step.j]), lower), upper)


@cython.cfunc
@cython.exceptval(check=False)
def _forcing_multiplier(step: Steps, terms: Terms, z: cython.p_double) -> float:
    """The least that gives each z the sign of the bound that its column is held at."""
    needed = 0.0
    for k in range(step.count):
        needed = max(needed, step.factor * z[terms[k].index] / terms[k].value)
    multiplier = step.factor * needed
    for k in range(step.count):
        z[terms[k].index] = _sum(z[terms[k].index], -multiplier * terms[k].value)
    return multiplier
