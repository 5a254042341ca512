# cython: infer_types=True
"""The test of a point and its multipliers. docs/status.md gives the rule in words."""

from functools import partial
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, isfinite, isnan

from convexdsl.checking.cancellation import unearned_terms
from convexdsl.checking.duals import admissible
from convexdsl.checking.findings import NO_REMAINDER, Assessment, Feasibility, Remainder
from convexdsl.checking.products import product, transposed_product
from convexdsl.checking.sums import dot, priced_limits
from convexdsl.cores import together
from convexdsl.program import Floats, Program

Vector: Any = cython.typedef(cython.double[::1])
Table: Any = cython.typedef(cython.double[:, ::1])
Given: Any = cython.typedef(cython.const[cython.double][:])
Size: Any = cython.typedef(cython.Py_ssize_t)
# The largest error, the worst as a multiple of its allowance, and what they could hide together.
Errors: Any = cython.struct(largest=cython.double, excess=cython.double, hidden=cython.double)

# Absolute allowances, as shares of the tolerance, for quantities whose own size is zero.
_RESIDUAL_FLOOR = cython.declare(cython.double, 0.1)
_GAP_FLOOR = cython.declare(cython.double, 0.01)
# A dual residual above this share of the largest cost must not rest on multipliers that cancel,
# except as their rounding.
_NOTICEABLE, _ROUNDING = 1e-4, 1e-13

_MANY_ENTRIES, _SPACING = 100_000, 32

_empty = np.empty


def feasibility(program: Program, x: Floats, tol: float) -> Feasibility:
    point: _Point = _Point(program, x)
    return point.feasibility(tol)


def assess_quickly(
    program: Program, x: Floats, y: Floats, tol: float, rest: Remainder
) -> Assessment:
    """The same verdict. A column's allowance grows with its terms, so a residual that is within
    the allowance from a sample of the rows is within the whole one too."""
    if len(program.matrix.data) >= _MANY_ENTRIES:
        found = assess(program, x, y, tol, rest=rest, spacing=_SPACING)
        if found.optimal:
            return found
    return assess(program, x, y, tol, rest=rest)


def assess(
    program: Program,
    x: Floats,
    y: Floats,
    tol: float,
    z: Floats | None = None,
    anchor: Floats | None = None,
    rest: Remainder = NO_REMAINDER,
    spacing: int = 1,
) -> Assessment:
    """The bounds' multipliers are the best ones for y, except where z has a number and not NaN.

    The tangent of ½ x'Px at any point gives a bound: that point is the anchor, or else x.
    """
    point: _Point = _Point(program, x)
    x = point.x
    dual: _Dual = _Dual(program, x, x if anchor is None else anchor, rest)
    sides = partial(dual.test, y, z, tol, spacing), partial(point.feasibility, tol)
    primal: Any = together(sides, len(program.matrix.data))[1]

    own_form: cython.double = dual.half_form
    if anchor is not None:
        own_form = dot(x, product(program.quadratic, x)[0])[0] / 2
    objective: cython.double = own_form + dot(program.cost, x)[0] + program.constant
    dual_objective: cython.double = dual.bound - dual.half_form + program.constant
    objective, dual_objective = objective + rest.objective, dual_objective + rest.dual_objective
    gap = fabs(objective - dual_objective)
    hidden: cython.double = dual.errors.hidden + dot(dual.y, primal.violations)[1] + rest.hidden
    objective_size = fabs(objective) + _GAP_FLOOR * min(1.0, dual.largest_cost)
    bound: cython.double = dual_objective
    if _ROUNDING * objective_size < hidden < INFINITY:
        bound = min(objective, dual_objective) - hidden
    return Assessment(
        x=x,
        y=dual.y,
        z=dual.z,
        objective=objective,
        dual_objective=dual_objective,
        bound=bound,
        relative_gap=_ratio(fabs(objective - bound), objective_size),
        primal_residual=_larger(primal.largest_violation, rest.primal_residual),
        dual_residual=_larger(dual.errors.largest, rest.dual_residual),
        primal_excess=_larger(primal.excess, rest.primal_excess),
        dual_excess=_larger(dual.errors.excess, rest.dual_excess),
        gap_excess=_ratio(gap + hidden, tol * objective_size),
        residuals=dual.residuals,
        dual_allowances=dual.allowances,
        gap_allowance=tol * objective_size,
        hidden=hidden,
    )


def worst_ratio(errors: Given, allowances: Given) -> float:
    """max |error| / allowance"""
    found = Errors(0, 0, 0)
    for i in range(min(errors.shape[0], allowances.shape[0])):
        found = _with_error(found, fabs(errors[i]), allowances[i])
    return found.excess


@cython.final
@cython.cclass
class _Point:
    """x, moved into its bounds."""

    program: Any
    x: Any
    room: Any  # for the rows' sums; another thread could not reuse what this one has freed
    largest_constant: cython.double  # of those met so far, and at least 1
    is_sound: cython.bint  # finite, and with no limits that cross

    def __init__(self, program: Program, x: Given) -> None:
        lower: Given = program.lower
        upper: Given = program.upper
        if not x.shape[0] == lower.shape[0] == upper.shape[0]:
            raise ValueError("the point does not fit the program")
        self.program, self.x = program, _empty(x.shape[0])
        self.room = _empty((3, len(program.matrix.indptr) - 1))
        values: Vector = self.x
        total, constant = 0.0, 1.0
        crossed: cython.bint = False
        for j in range(x.shape[0]):
            values[j] = value = _clipped(x[j], lower[j], upper[j])
            total += value
            crossed |= lower[j] > upper[j]
            constant = max(_reached(lower[j], upper[j], fabs(value)), constant)
        self.largest_constant = constant
        self.is_sound = isfinite(total) and not crossed

    def feasibility(self, tol: float) -> Any:
        """Turns the rows' values and terms into their violations and allowances."""
        by_row = product(self.program.matrix, self.x, self.room)
        violations, allowances = by_row[0], by_row[1]
        table: Table = by_row
        self._compare_with_limits(table)
        if not self.is_sound:
            violations[:], allowances[:] = np.inf, 0
            return Feasibility(self.x, violations, allowances, np.inf, violations.max(initial=0))
        if self.program.sets:
            with np.errstate(all="ignore"):
                for batch, rows in self.program.blocks():
                    _compare_with_set(by_row, rows.start, rows.stop, batch.repair(violations[rows]))
        found = _allow(table, self.largest_constant, tol)
        return Feasibility(self.x, violations, allowances, found.excess, found.largest)

    @cython.cfunc
    def _compare_with_limits(self, table: Table) -> cython.void:
        """A set's rows only get their offsets."""
        offset: Given = self.program.offset
        lower: Given = self.program.row_lower
        upper: Given = self.program.row_upper
        if not lower.shape[0] == upper.shape[0] <= offset.shape[0] == table.shape[1]:
            raise ValueError("the limits do not fit the matrix")
        total: cython.double = 0
        constant = self.largest_constant
        crossed: cython.bint = False
        for i in range(table.shape[1]):
            value: cython.double = table[0, i] + offset[i]
            terms: cython.double = table[1, i] + fabs(offset[i])
            total += table[1, i]
            constant = max(fabs(offset[i]), constant)
            if i < lower.shape[0]:
                nearest = _clipped(value, lower[i], upper[i])
                value, terms = value - nearest, terms + fabs(nearest)
                crossed |= lower[i] > upper[i]
                constant = max(_reached(lower[i], upper[i], terms), constant)
            table[0, i], table[1, i] = value, terms
        self.largest_constant = constant
        self.is_sound = self.is_sound and isfinite(total) and not crossed


def _compare_with_set(table: Table, start: Size, stop: Size, nearest: Given) -> cython.void:
    if not 0 <= start <= start + nearest.shape[0] == stop <= table.shape[1]:
        raise ValueError("the sets do not fit the rows")
    largest: cython.double = 0
    for i in range(start, stop):
        largest = max(table[2, i], largest)
    for i in range(start, stop):
        # An entry that is always zero has no size of its own, and borrows its batch's.
        if table[2, i] == 0 and table[0, i] == 0:
            table[2, i] = largest
        table[0, i] -= nearest[i - start]


@cython.cfunc
def _allow(table: Table, largest_constant: float, tol: float) -> Errors:
    """Turns each row's terms into its allowance."""
    found = Errors(0, 0, 0)
    for i in range(table.shape[1]):
        floor: cython.double = _RESIDUAL_FLOOR * min(table[2, i], 1.0)
        table[1, i] = tol * min(table[1, i] + floor, largest_constant)
        found = _with_error(found, fabs(table[0, i]), table[1, i])
    return found


@cython.final
@cython.cclass
class _Dual:
    """Multipliers, against the objective's slope at a point."""

    program: Any
    x: Any
    at: Any
    rest: Any
    cost: Given
    curvature: Table  # Px, its terms and each row's largest coefficient, unless P is zero
    is_curved: cython.bint
    half_form: cython.double
    largest_cost: cython.double
    y: Any
    z: Any
    bound: cython.double  # the infimum of y'Ax + z'x
    residuals: Any
    allowances: Any
    errors: Errors

    def __init__(self, program: Program, x: Floats, at: Floats, rest: Remainder) -> None:
        self.program, self.x, self.at, self.rest, self.cost = program, x, at, rest, program.cost
        self.is_curved = len(program.quadratic.data) > 0
        if len(at) != self.cost.shape[0]:
            raise ValueError("the point does not fit the program")

    def test(self, y: Floats, z: Floats | None, tol: float, spacing: int) -> None:
        program = self.program
        self._read_objective()
        if self.largest_cost == 0 or not _is_finite(y):
            y, z = np.zeros_like(y), None
        self.y, self.bound, _ = admissible(program, y)
        by_column = transposed_product(program.matrix, self.y, spacing)
        self._reduce_costs(by_column, self.rest, tol)
        self.residuals, self.allowances = residuals, allowances = by_column[0], by_column[1]
        wanted = residuals if z is None else np.where(np.isnan(z), residuals, z)
        self.z, bounds = priced_limits(wanted, program.lower, program.upper)
        self.errors = _subtract_prices(residuals, allowances, self.z, bounds, self.x, self.at)
        self.bound += dot(self.z, bounds)[0]
        is_noticeable: cython.bint = self.errors.largest > _NOTICEABLE * self.largest_cost
        if is_noticeable and self.errors.excess <= 1 and program.linear_rows:
            allowances -= max(tol - _ROUNDING, 0) * unearned_terms(program, self.x, self.y)
            self.errors.excess = worst_ratio(residuals, np.maximum(allowances, 0, out=allowances))

    @cython.cfunc
    def _read_objective(self) -> cython.void:
        if self.is_curved:
            by_row = product(self.program.quadratic, self.at)
            self.curvature, self.half_form = by_row, dot(self.at, by_row[0])[0] / 2
        largest: cython.double = self.rest.largest_cost
        for j in range(self.cost.shape[0]):
            if self._cost_size(j) > largest:
                largest = self._cost_size(j)
        self.largest_cost = largest

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _cost_size(self, j: Size) -> float:
        return max(fabs(self.cost[j]), self.curvature[2, j] if self.is_curved else 0)

    @cython.cfunc
    def _reduce_costs(self, by_column: Table, rest: Any, tol: float) -> cython.void:
        """Turns A'y and its terms into Px + q - A'y and what may be left of that."""
        shared = len(rest.slope)
        if shared:
            added: Table = np.array([rest.slope, rest.terms, rest.largest_entries, rest.cost_sizes])
        unit = min(1.0, self.largest_cost)
        for j in range(by_column.shape[1]):
            slope: cython.double = self.cost[j]
            terms: cython.double = fabs(slope) + by_column[1, j]
            largest: cython.double = by_column[2, j]
            size: cython.double = self._cost_size(j)
            if self.is_curved:
                slope, terms = slope + self.curvature[0, j], terms + self.curvature[1, j]
            slope -= by_column[0, j]
            if j < shared:
                slope, terms = slope + added[0, j], terms + added[1, j]
                largest, size = max(largest, added[2, j]), max(size, added[3, j])
            floor: cython.double = _RESIDUAL_FLOOR * min(max(unit * largest, size), unit)
            by_column[0, j], by_column[1, j] = slope, tol * (terms + floor)


@cython.cfunc
def _subtract_prices(
    residuals: Vector, allowances: Vector, z: Vector, bounds: Vector, x: Vector, at: Given
) -> Errors:
    """Turns the reduced costs into residuals."""
    found = Errors(0, 0, 0)
    for j in range(z.shape[0]):
        # Rounding noise priced at a far bound would swamp the gap; it counts as a residual instead.
        if fabs(x[j] - bounds[j]) > 1e3 * (1 + fabs(x[j])) and fabs(z[j]) <= allowances[j]:
            z[j] = 0
        residuals[j] -= z[j]
        found = _with_error(found, fabs(residuals[j]), allowances[j])
        found.hidden += fabs(residuals[j] * at[j])
    return found


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _with_error(found: Errors, error: float, allowance: float) -> Errors:
    """Few errors set a record, so most cost one well-predicted test."""
    if not ((error <= found.largest) & (error <= found.excess * allowance) & (error < INFINITY)):
        found.largest = _larger(found.largest, error)
        found.excess = max(found.excess, _ratio(error, allowance))
    return found


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _reached(lower: float, upper: float, size: float) -> float:
    """How large a constant these limits count as. One far beyond the size that the point gives its
    row or column is only room for rounding, so that a huge bound which never binds loosens nothing.
    """
    low, high, room = fabs(lower), fabs(upper), 1e-6 * size
    low = 0 if low == INFINITY else low if low <= 100 * size else room
    high = 0 if high == INFINITY else high if high <= 100 * size else room
    return max(low, high)


@cython.cfunc
def _is_finite(vector: Given) -> cython.bint:
    total = 0.0
    for i in range(vector.shape[0]):
        total += vector[i]
    return isfinite(total)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _clipped(value: float, lower: float, upper: float) -> float:
    """NaN stays."""
    value = lower if lower > value else value
    return upper if upper < value else value


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _larger(a: float, b: float) -> float:
    """NaN wins."""
    return b if b > a or isnan(b) else a


@cython.cfunc
@cython.exceptval(check=False)
def _ratio(error: float, allowance: float) -> float:
    """0 / 0 is 0, and NaN is infinite."""
    return 0 if error == 0 else INFINITY if isnan(error / allowance) else error / allowance
