"""Dense linear algebra on a list of square matrices, through BLAS and LAPACK.

Two kinds of vector hold one thing for each block, end to end: `packed` triangles (the packing of
`convexdsl.cones.semidefinite`), and `square` matrices by columns. A triangular matrix is upper, and
nothing is written below its diagonal. sym(A) is (A + A')/2.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs, sqrt
from cython.cimports.libc.string import memcpy
from cython.cimports.scipy.linalg.cython_blas import daxpy, ddot, dgemm, dsymm, dtrmm
from cython.cimports.scipy.linalg.cython_lapack import dlauum, dpotrf

from convexdsl.program import Floats, Integers
from convexdsl_ipm.cones.protocol import Breakdown

Vector: Any = cython.typedef(cython.double[::1])
Flags: Any = cython.typedef(cython.uchar[::1])
Indices: Any = cython.typedef(cython.int[::1])
Offsets: Any = cython.typedef(cython.longlong[::1])
Entries: Any = cython.typedef(cython.p_double)
Size: Any = cython.typedef(cython.Py_ssize_t)

# With this share of a triangle's entries, a product is quicker one entry at a time than by BLAS.
_SPARSE = cython.declare(cython.double, 0.12)
_SMALL = cython.declare(cython.int, 16)  # up to this order, sparsity saves nothing
_NOISE = cython.declare(cython.double, 1e-14)
_TILE = cython.declare(cython.int, 32)  # rows that are transposed together
_ROOT_HALF = cython.declare(cython.double, 0.5**0.5)
_NUMBERS = cython.declare(cython.double[3], [0, 1, -1])
_ZERO = cython.declare(cython.p_double, _NUMBERS)
_ONE = cython.declare(cython.p_double, _NUMBERS + 1)
_UNIT = cython.declare(cython.int[1], [1])


@cython.final
@cython.cclass
class Blocks:
    orders = cython.declare(object, visibility="readonly")
    square_starts = cython.declare(object, visibility="readonly")
    packed_starts = cython.declare(object, visibility="readonly")
    packed_diagonal = cython.declare(object, visibility="readonly")  # places in a packed vector
    _orders: Indices
    _square: Offsets
    _packed: Offsets
    _work: Vector

    def __init__(self, orders: Integers) -> None:
        self.orders = self._orders = orders
        n = np.concatenate([[0], orders], dtype=np.longlong)
        self.square_starts = self._square = (n * n).cumsum()
        self.packed_starts = self._packed = (n * (n + 1) // 2).cumsum()
        within = np.arange(1, n.sum() + 1) - (n.cumsum() - n).repeat(n)
        self.packed_diagonal = within.cumsum() - 1
        self._work = np.empty(2 * n.max() ** 2)

    def matrix(self, square: Floats, b: Size) -> Floats:
        own = np.asarray(square)[self._square[b] : self._square[b + 1]]
        return own.reshape(self._orders[b], -1).T

    def unpack(self, out: Vector, packed: Vector) -> None:
        """Into the upper triangle."""
        b: Size
        for b in range(self._orders.shape[0]):
            _unpack(self._at(out, b), self._in(packed, b), self._orders[b])

    def pack(self, out: Vector, square: Vector) -> None:
        b: Size
        i: Size
        j: Size
        for b in range(self._orders.shape[0]):
            packed: Entries = self._in(out, b)
            for j in range(self._orders[b]):
                column: Entries = self._at(square, b) + j * self._orders[b]
                for i in range(j):
                    packed[i] = column[i] * (2 * _ROOT_HALF)
                packed[j] = column[j]
                packed += j + 1

    def unpack_whole(self, out: Vector, packed: Vector) -> None:
        b: Size
        for b in range(self._orders.shape[0]):
            _unpack(self._at(out, b), self._in(packed, b), self._orders[b])
            _transpose(self._at(out, b), self._at(out, b), self._orders[b])

    def cholesky(self, out: Vector, packed: Vector) -> None:
        """The triangular C with C'C = A."""
        failure: cython.int = 0
        b: Size
        for b in range(self._orders.shape[0]):
            n: cython.p_int = cython.address(self._orders[b])
            _unpack(self._at(out, b), self._in(packed, b), n[0])
            dpotrf("U", n, self._at(out, b), n, cython.address(failure))
            if failure:
                raise Breakdown

    def invert(self, out: Vector, factor: Vector) -> None:
        """Replaces the triangular C by its inverse G, and sets out = GG'."""
        failure: cython.int = 0
        b: Size
        for b in range(self._orders.shape[0]):
            n: cython.p_int = cython.address(self._orders[b])
            inverse: Entries = self._at(out, b)
            _invert_triangle(self._at(factor, b), n[0], n)
            memcpy(inverse, self._at(factor, b), self._bytes(b))
            dlauum("U", n, inverse, n, cython.address(failure))
            _transpose(inverse, inverse, n[0])

    def add_denoised(
        self, out: Vector, weight: cython.double, packed: Vector, definite: Vector
    ) -> bool:
        """Adds weight·A, but for entries that are mere rounding beside a definite matrix. Returns
        whether there were any others."""
        floors: Entries = cython.address(self._work[0])
        kept: cython.bint = False
        b: Size
        i: Size
        j: Size
        for b in range(self._orders.shape[0]):
            noise: cython.double = _NOISE if self._orders[b] > _SMALL else 0
            at: Size = self._packed[b]
            for j in range(self._orders[b]):
                floors[j] = sqrt(noise * fabs(definite[at + j]))
                floor: cython.double = floors[j]
                for i in range(j + 1):
                    if not fabs(packed[at + i]) <= floors[i] * floor:
                        out[at + i] += weight * packed[at + i]
                        kept = True
                at += j + 1
        return kept

    def multiply(self, out: Vector, keep: cython.double, left: Vector, packed: Vector) -> None:
        """out = keep·out + left·A, where `keep` is 0 or 1."""
        work: Entries = cython.address(self._work[0])
        b: Size
        for b in range(self._orders.shape[0]):
            n: cython.p_int = cython.address(self._orders[b])
            a: Entries = self._in(packed, b)
            to: Entries = self._at(out, b)
            pairs: cython.p_int = cython.cast(cython.p_int, work)
            count: Size = _list_nonzeros(pairs, a, n[0])
            if count >= 0:
                _sparse_product(to, keep, self._at(left, b), a, pairs, count, n)
            else:
                _unpack(work, a, n[0])
                kept: Entries = cython.address(keep)
                dsymm("R", "U", n, n, _ONE, work, n, self._at(left, b), n, kept, to, n)

    def subtract_product(self, out: Vector, left: Vector, right: Vector, wanted: Flags) -> None:
        """out -= sym(left·right), packed. Given any flags, unwanted entries may be skipped."""
        work: Entries = cython.address(self._work[0])
        b: Size
        for b in range(self._orders.shape[0]):
            n: cython.p_int = cython.address(self._orders[b])
            a: Entries = self._at(left, b)
            if wanted.shape[0] and _are_few(cython.address(wanted[self._packed[b]]), n[0]):
                flags: cython.p_uchar = cython.address(wanted[self._packed[b]])
                _transpose(work, a, n[0])
                _subtract_sampled(self._in(out, b), work, self._at(right, b), flags, n)
            else:
                dgemm("N", "N", n, n, n, _ONE, a, n, self._at(right, b), n, _ZERO, work, n)
                _subtract_symmetric(self._in(out, b), work, n[0])

    def subtract_outer(self, out: Vector, b: Size, x: Vector, y: Vector) -> None:
        """out -= sym(xy'), in one block."""
        packed: Entries = self._in(out, b)
        i: Size
        j: Size
        for j in range(self._orders[b]):
            first: cython.double = y[j] * _ROOT_HALF
            second: cython.double = x[j] * _ROOT_HALF
            for i in range(j):
                packed[i] -= x[i] * first + y[i] * second
            packed[j] -= x[j] * y[j]
            packed += j + 1

    def subtract_framed(
        self, out: Vector, left: Vector, is_factor: cython.bint, packed: Vector, g: Vector
    ) -> None:
        """out -= sym(L(AG)G') for triangular G. L is `left`, or D'D for that triangular factor."""
        b: Size
        for b in range(self._orders.shape[0]):
            n: cython.p_int = cython.address(self._orders[b])
            work: Entries = cython.address(self._work[0])
            factor: Entries = self._at(left, b)
            _unpack(work, self._in(packed, b), n[0])
            _transpose(work, work, n[0])
            dtrmm("R", "U", "N", "N", n, n, _ONE, self._at(g, b), n, work, n)
            if is_factor:
                dtrmm("L", "U", "N", "N", n, n, _ONE, factor, n, work, n)
                dtrmm("L", "U", "T", "N", n, n, _ONE, factor, n, work, n)
            else:
                half: Entries = work
                work += self._square[b + 1] - self._square[b]
                dgemm("N", "N", n, n, n, _ONE, factor, n, half, n, _ZERO, work, n)
            dtrmm("R", "U", "T", "N", n, n, _ONE, self._at(g, b), n, work, n)
            _subtract_symmetric(self._in(out, b), work, n[0])

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _at(self, square: Vector, b: Size) -> Entries:
        return cython.address(square[self._square[b]])

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _in(self, packed: Vector, b: Size) -> Entries:
        return cython.address(packed[self._packed[b]])

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _bytes(self, b: Size) -> Size:
        return (self._square[b + 1] - self._square[b]) * cython.sizeof(cython.double)


@cython.cfunc
@cython.exceptval(check=False)
def _unpack(square: Entries, packed: Entries, n: Size) -> cython.void:
    i: Size
    j: Size
    for j in range(n):
        for i in range(j):
            square[i + j * n] = packed[i] * _ROOT_HALF
        square[j + j * n] = packed[j]
        packed += j + 1


@cython.cfunc
@cython.exceptval(check=False)
def _transpose(to: Entries, a: Entries, n: Size) -> cython.void:
    first: Size = 0
    i: Size
    j: Size
    while first < n:
        for j in range(min(first + _TILE, n) if to == a else n):
            for i in range(max(first, j + 1) if to == a else first, min(first + _TILE, n)):
                to[i + j * n] = a[j + i * n]
        first += _TILE


@cython.cfunc
@cython.exceptval(check=False)
def _subtract_symmetric(packed: Entries, a: Entries, n: Size) -> cython.void:
    first: Size = 0
    i: Size
    j: Size
    while first < n:
        for j in range(first, n):
            column: Entries = packed + j * (j + 1) // 2
            for i in range(first, min(first + _TILE, j)):
                column[i] -= (a[i + j * n] + a[j + i * n]) * _ROOT_HALF
        first += _TILE
    for j in range(n):
        packed[j * (j + 3) // 2] -= a[j + j * n]


@cython.cfunc
@cython.exceptval(check=False)
def _invert_triangle(c: Entries, n: cython.int, lead: cython.p_int) -> cython.void:
    """By halves, which is twice as quick as LAPACK's routine on small matrices."""
    step: Size = lead[0]
    i: Size
    j: Size
    k: Size
    if n <= _SMALL:
        for j in range(n):
            column: Entries = c + j * step
            column[j] = 1 / column[j]
            for k in range(j):
                share: cython.double = -column[k] * column[j]
                for i in range(k):
                    column[i] += share * c[i + k * step]
                column[k] = share * c[k + k * step]
        return
    sizes = cython.declare(cython.int[2], [(n + 8) // 16 * 8, n - (n + 8) // 16 * 8])
    corner: Entries = c + sizes[0] * step
    _invert_triangle(c, sizes[0], lead)
    _invert_triangle(corner + sizes[0], sizes[1], lead)
    dtrmm("L", "U", "N", "N", sizes, sizes + 1, _NUMBERS + 2, c, lead, corner, lead)
    dtrmm("R", "U", "N", "N", sizes, sizes + 1, _ONE, corner + sizes[0], lead, corner, lead)


@cython.cfunc
@cython.exceptval(check=False)
def _list_nonzeros(pairs: cython.p_int, packed: Entries, n: Size) -> Size:
    """The rows and columns of those off the diagonal. Returns how many, or -1 if too many."""
    most: Size = cython.cast(Size, _SPARSE * n * (n + 1) / 2) if n > _SMALL else -1
    count: Size = 0
    i: Size
    j: Size
    for j in range(n):
        if count > most:
            return -1
        for i in range(j):
            if packed[i] != 0:
                pairs[2 * count], pairs[2 * count + 1] = i, j
                count += 1
        packed += j + 1
    return count


@cython.cfunc
@cython.exceptval(check=False)
def _are_few(flags: cython.p_uchar, n: Size) -> cython.bint:
    count: Size = 0
    k: Size
    for k in range(n * (n + 1) // 2):
        count += flags[k]
    return n > _SMALL and count < _SPARSE * n * (n + 1) / 2


@cython.cfunc
@cython.exceptval(check=False)
def _sparse_product(
    out: Entries,
    keep: cython.double,
    left: Entries,
    packed: Entries,
    pairs: cython.p_int,
    count: Size,
    order: cython.p_int,
) -> cython.void:
    n: Size = order[0]
    i: Size
    j: Size
    k: Size
    for j in range(n):
        factor: cython.double = packed[j * (j + 3) // 2]
        for i in range(j * n, j * n + n):
            out[i] = (out[i] if keep else 0) + factor * left[i]
    for k in range(count):
        i, j = pairs[2 * k], pairs[2 * k + 1]
        share: cython.double = packed[j * (j + 1) // 2 + i] * _ROOT_HALF
        daxpy(order, cython.address(share), left + i * n, _UNIT, out + j * n, _UNIT)
        daxpy(order, cython.address(share), left + j * n, _UNIT, out + i * n, _UNIT)


@cython.cfunc
@cython.exceptval(check=False)
def _subtract_sampled(
    packed: Entries, a: Entries, b: Entries, flags: cython.p_uchar, order: cython.p_int
) -> cython.void:
    """The flagged entries of sym(A'B)."""
    n: Size = order[0]
    i: Size
    j: Size
    for j in range(n):
        for i in range(j):
            if flags[i]:
                upper: cython.double = ddot(order, a + i * n, _UNIT, b + j * n, _UNIT)
                packed[i] -= (upper + ddot(order, a + j * n, _UNIT, b + i * n, _UNIT)) * _ROOT_HALF
        if flags[j]:
            packed[j] -= ddot(order, a + j * n, _UNIT, b + j * n, _UNIT)
        packed += j + 1
        flags += j + 1
