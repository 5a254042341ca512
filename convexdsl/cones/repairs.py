"""Moves points into cones, one member at a time. Each function returns a new array.

Where a cone offers several ways in, the one taken changes the entries least for their size. A way
that does not apply comes out as NaN or infinity. No overflow or underflow may widen a cone.
"""

from collections.abc import Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.float import DBL_MAX, DBL_MIN
from cython.cimports.libc.math import INFINITY, NAN, exp, fabs, isnan, log, sqrt

from convexdsl.program import Floats, Integers

Vector: Any = cython.typedef(cython.double[::1])
Given: Any = cython.typedef(cython.const[cython.double][:])
Counts: Any = cython.typedef(cython.const[cython.int][:])
Size: Any = cython.typedef(cython.Py_ssize_t)
Triple: Any = cython.struct(x=cython.double, y=cython.double, z=cython.double)

# The checker allows a row 1e-6 of its size plus 1e-7, so below this size a move counts as absolute.
_SMALL = cython.declare(cython.double, 0.1)
_ROOT_HALF = cython.declare(cython.double, sqrt(0.5))
# Brings entries whose squares overflow, or underflow, back into range.
_RESCALE = cython.declare(cython.double, 2.0**600)


def second_order(point: Floats, sizes: Integers) -> Floats:
    """Raises each head to its tail's length."""
    counts: Counts = np.asarray(sizes, np.int32)
    result = _copy(point, _total(counts, 1))
    rows: Vector = result
    head: Size = 0
    k: Size
    for k in range(counts.shape[0]):
        rows[head] = _larger(rows[head], _length(cython.address(rows[head]) + 1, counts[k] - 1))
        head += counts[k]
    return result


def rotated(point: Floats, sizes: Integers) -> Floats:
    """Shrinks the tail, or raises one of the two heads."""
    counts: Counts = np.asarray(sizes, np.int32)
    result = _copy(point, _total(counts, 2))
    rows: Vector = result
    member: cython.p_double = cython.address(rows[0])
    k: Size
    i: Size
    for k in range(counts.shape[0]):
        length: float = _length(member + 2, counts[k] - 2)
        given: Triple = Triple(member[0], member[1], length)
        u: float = _positive(given.x)
        v: float = _positive(given.y)
        best: Triple = Triple(u, v, _smaller(length, _root_of_product(2 * u, v)))
        if not _same(given, best):
            best = _nearer(given, best, Triple(_larger(u, length / v * length / 2), v, length))
            best = _nearer(given, best, Triple(u, _larger(v, length / u * length / 2), length))
            member[0], member[1] = best.x, best.y
            for i in range(2, counts[k] if length > 0 else 0):
                member[i] = member[i] if best.z == length else member[i] / length * best.z
        member += counts[k]
    return result


def exponential(point: Floats, dual: cython.bint) -> Floats:
    """Raises z, lowers x, or goes to the face. (u, v, w) is in the dual cone when (u - v, -u, w)
    is in the cone."""
    result = _copy(point, len(point) // 3 * 3)
    rows: Vector = result
    members = cython.cast(cython.pointer[Triple], cython.address(rows[0]))
    k: Size
    for k in range(rows.shape[0] // 3):
        given: Triple = members[k]
        x: float = given.x - given.y if dual else given.x
        y: float = -given.x if dual else given.y
        z: float = given.z
        inner: float = y if y > 0 else NAN
        best: Triple = _moved(given, Triple(x, inner, _larger(z, y * exp(x / y))), dual)
        if not _same(given, best):
            lowered: Triple = Triple(_smaller(x, y * (log(z) - log(y))), inner, z)
            on_face: Triple = Triple(_smaller(x, 0), 0, _positive(z))
            best = _nearer(given, best, _moved(given, lowered, dual))
            members[k] = _nearer(given, best, _moved(given, on_face, dual))
    return result


def power(point: Floats, exponents: Given, dual: cython.bint) -> Floats:
    """Shrinks z, or raises x or y. The dual cone is (x / a)^a (y / (1-a))^(1-a) ≥ |z|."""
    result = _copy(point, 3 * exponents.shape[0])
    rows: Vector = result
    members = cython.cast(cython.pointer[Triple], cython.address(rows[0]))
    k: Size
    for k in range(exponents.shape[0]):
        given: Triple = members[k]
        a: float = exponents[k]
        x_unit: float = a if dual else 1
        y_unit: float = 1 - a if dual else 1
        x: float = _positive(given.x)
        y: float = _positive(given.y)
        x_part: float = _smaller(x / x_unit, DBL_MAX) ** a
        y_part: float = _smaller(y / y_unit, DBL_MAX) ** (1 - a)
        best: Triple = Triple(x, y, _smaller(_larger(given.z, -x_part * y_part), x_part * y_part))
        if not _same(given, best):
            # A power that underflows to 0 would leave the point outside.
            least_x: float = DBL_MIN + x_unit * (fabs(given.z) / y_part) ** (1 / a)
            least_y: float = DBL_MIN + y_unit * (fabs(given.z) / x_part) ** (1 / (1 - a))
            best = _nearer(given, best, Triple(_larger(x, least_x), y, given.z))
            members[k] = _nearer(given, best, Triple(x, _larger(y, least_y), given.z))
    return result


def doubtful_matrices(packed: Vector, orders: Integers, large: Size) -> dict[int, list[int]]:
    """By order, where each matrix starts that is large, or that Cholesky's method cannot factor."""
    counts: Counts = np.asarray(orders, np.int32)
    factor: Vector = np.empty(large * (large + 1) // 2)
    found: dict[int, list[int]] = {}
    start: Size = 0
    k: Size
    for k in range(counts.shape[0]):
        order: Size = counts[k]
        if not 0 <= order * (order + 1) // 2 <= packed.shape[0] - start:
            raise ValueError("the point does not fit the cones")
        rows: cython.p_double = cython.address(packed[0]) + start
        if order >= large or not _factors(rows, order, cython.address(factor[0])):
            found.setdefault(order, []).append(start)
        start += order * (order + 1) // 2
    return found


def unpacked(packed: Given, starts: Sequence[int], order: Size) -> Floats:
    """The symmetric matrices whose packed triangles start at these places."""
    result = np.empty((len(starts), order, order))
    matrices: cython.double[:, :, ::1] = result
    k: Size
    i: Size
    j: Size
    for k in range(matrices.shape[0]):
        place: Size = starts[k]
        if not 0 <= place <= packed.shape[0] - order * (order + 1) // 2:
            raise ValueError("the point does not fit the cones")
        for i in range(order):
            for j in range(i):
                matrices[k, i, j] = matrices[k, j, i] = _ROOT_HALF * packed[place + j]
            matrices[k, i, i] = packed[place + i]
            place += i + 1
    return result


@cython.cfunc
@cython.exceptval(check=False)
def _factors(rows: cython.p_double, order: Size, factor: cython.p_double) -> cython.bint:
    """Whether a packed matrix is positive definite. The factor's diagonal is kept inverted."""
    i: Size
    j: Size
    k: Size
    for i in range(order):
        own: cython.p_double = factor + i * (i + 1) // 2
        pivot: float = rows[i]
        for j in range(i):
            other: cython.p_double = factor + j * (j + 1) // 2
            entry: float = _ROOT_HALF * rows[j]
            for k in range(j):
                entry -= own[k] * other[k]
            own[j] = entry * other[j]
            pivot -= own[j] * own[j]
        if not 0 < pivot < INFINITY:
            return False
        own[i] = 1 / sqrt(pivot)
        rows += i + 1
    return True


@cython.cfunc
def _copy(point: Any, length: Size) -> Any:
    if len(point) != length:
        raise ValueError("the point does not fit the cones")
    return np.array(point, float)


@cython.cfunc
def _total(sizes: Counts, least: cython.int) -> Size:
    total: Size = 0
    k: Size
    for k in range(sizes.shape[0]):
        if sizes[k] < least:
            raise ValueError("a cone has too few rows")
        total += sizes[k]
    return total


@cython.cfunc
@cython.exceptval(check=False)
def _length(entries: cython.p_double, count: Size) -> float:
    square: float = _sum_of_squares(entries, count, 1)
    if 1e-280 < square < INFINITY:
        return sqrt(square)
    factor: float = _RESCALE if square < 1 else 1 / _RESCALE
    return sqrt(_sum_of_squares(entries, count, factor)) / factor


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _sum_of_squares(entries: cython.p_double, count: Size, factor: float) -> float:
    total: float = 0
    k: Size
    for k in range(count):
        total += (factor * entries[k]) * (factor * entries[k])
    return total


@cython.cfunc
@cython.exceptval(check=False)
def _root_of_product(a: float, b: float) -> float:
    """Two roots round twice, so they are for a product that is out of range."""
    return sqrt(a * b) if DBL_MIN < a * b < INFINITY else sqrt(_smaller(a, DBL_MAX)) * sqrt(b)


@cython.cfunc
@cython.exceptval(check=False)
def _moved(given: Triple, inside: Triple, dual: cython.bint) -> Triple:
    """A point of the exponential cone in the given one's coordinates, exact if nothing moved."""
    if not dual:
        return inside
    is_unmoved: cython.bint = inside.x == given.x - given.y and inside.y == -given.x
    return Triple(-inside.y, given.y if is_unmoved else -inside.x - inside.y, inside.z)


@cython.cfunc
@cython.exceptval(check=False)
def _same(a: Triple, b: Triple) -> cython.bint:
    """And finite, since two overflows prove nothing."""
    return a.x - b.x == 0 and a.y - b.y == 0 and a.z - b.z == 0


@cython.cfunc
@cython.exceptval(check=False)
def _nearer(given: Triple, first: Triple, second: Triple) -> Triple:
    return second if _move(given, second) < _move(given, first) else first


@cython.cfunc
@cython.exceptval(check=False)
def _move(given: Triple, to: Triple) -> float:
    move: float = fabs(to.x - given.x) / (fabs(given.x) + _SMALL)
    move = _larger(move, fabs(to.y - given.y) / (fabs(given.y) + _SMALL))
    move = _larger(move, fabs(to.z - given.z) / (fabs(given.z) + _SMALL))
    return INFINITY if isnan(move) else move


@cython.cfunc
@cython.exceptval(check=False)
def _larger(a: float, b: float) -> float:
    """NaN wins."""
    return b if b > a or isnan(b) else a


@cython.cfunc
@cython.exceptval(check=False)
def _positive(a: float) -> float:
    """Never -0, by which a quotient would be -∞."""
    return 0 if a <= 0 else a


@cython.cfunc
@cython.exceptval(check=False)
def _smaller(a: float, b: float) -> float:
    return -_larger(-a, -b)
