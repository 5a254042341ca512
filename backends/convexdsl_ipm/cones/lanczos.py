"""The smallest eigenvalue over a list of symmetric matrices, by Lanczos's method."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs, sqrt
from cython.cimports.scipy.linalg.cython_blas import ddot, dgemv, dsymv, dtrmv, dtrsv
from cython.cimports.scipy.linalg.cython_lapack import dpotrf, dsterf

from convexdsl.program import Integers

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Entries: Any = cython.typedef(cython.p_double)
Size: Any = cython.typedef(cython.Py_ssize_t)

_MOST_STEPS = cython.declare(cython.int, 48)
_CHECK_EVERY = cython.declare(cython.int, 4)
_SMALL = cython.declare(cython.int, 64)  # up to this order a factorisation is the quicker
_SETTLED = cython.declare(cython.double, 3e-3)
_ROOT_HALF = cython.declare(cython.double, 0.5**0.5)
_NUMBERS = cython.declare(cython.double[3], [0, 1, -1])
_UNIT = cython.declare(cython.int[1], [1])


@cython.final
@cython.cclass
class Lanczos:
    """For the pencils A - λB, where B is given packed, and by a triangular factor: B = C'C, or
    B⁻¹ = CC' if the factor is `inverted`."""

    _orders: Indices
    _seed: Vector
    _basis: Vector
    _work: Vector
    _diagonal: Vector  # of the tridiagonal matrix
    _beside: Vector
    _values: Vector
    _spare: Vector
    _inverted: cython.bint

    def __init__(self, orders: Integers) -> None:
        self._orders = orders
        n = int(orders.max())
        # Any fixed vector will do that has no structure in common with the data.
        self._seed = np.sin(np.arange(1.0, n + 1) ** 2)
        self._basis, self._work = np.empty((_SMALL + _MOST_STEPS) * n), np.empty(n)
        self._diagonal, self._beside, self._values, self._spare = np.empty((4, _MOST_STEPS))

    def smallest(
        self, square: Vector, packed: Vector, factor: Vector, inverted: cython.bint
    ) -> float:
        """To about three digits of max(1, itself). A is in the upper triangle of `square`."""
        self._inverted = inverted
        least: cython.double = 1e300
        at: Size = 0
        place: Size = 0
        b: Size
        for b in range(self._orders.shape[0]):
            n: cython.int = self._orders[b]
            a: Entries = cython.address(square[at])
            if (
                b == 0
                or n > _SMALL
                or not self._exceeds(a, cython.address(packed[place]), n, least)
            ):
                least = min(least, self._of(a, cython.address(factor[at]), n))
            at += cython.cast(Size, n) * n
            place += cython.cast(Size, n) * (n + 1) // 2
        return least

    @cython.cfunc
    @cython.exceptval(check=False)
    def _exceeds(self, a: Entries, b: Entries, n: cython.int, bound: cython.double) -> cython.bint:
        """Whether A - bound·B is definite. Among many blocks that is so for most, and cheap."""
        shifted: Entries = cython.address(self._basis[0])
        failure: cython.int = 0
        i: Size
        j: Size
        for j in range(n):
            for i in range(j):
                shifted[j + i * n] = a[i + j * n] - bound * _ROOT_HALF * b[i]
            shifted[j + j * n] = a[j + j * n] - bound * b[j]
            b += j + 1
        dpotrf("L", cython.address(n), shifted, cython.address(n), cython.address(failure))
        return not failure

    @cython.cfunc
    @cython.exceptval(check=False)
    def _of(self, a: Entries, factor: Entries, n: cython.int) -> cython.double:
        basis: Entries = cython.address(self._basis[0])
        i: Size
        for i in range(n):
            basis[i] = self._seed[i]
        _normalise(basis, n)
        estimate: cython.double = 1e300
        steps: cython.int
        for steps in range(1, min(n, _MOST_STEPS) + 1):
            self._extend(a, factor, n, steps)
            length: cython.double = _normalise(basis + steps * n, n)
            self._beside[steps - 1] = length
            if steps == n or not length > 1e-9 * (1 + fabs(self._diagonal[0])):
                return self._smallest_ritz_value(steps)
            if steps % _CHECK_EVERY == 0 and n > 3 * _CHECK_EVERY:
                previous: cython.double = estimate
                estimate = self._smallest_ritz_value(steps)
                # Ritz values come from above, so the last change is taken once more.
                if previous - estimate < _SETTLED * max(1, fabs(estimate)):
                    return 2 * estimate - previous
        return estimate - _SETTLED * max(1, fabs(estimate))

    @cython.cfunc
    @cython.exceptval(check=False)
    def _extend(self, a: Entries, factor: Entries, n: cython.int, steps: cython.int) -> cython.void:
        """Applies the matrix to the last basis vector, and removes the basis from the result."""
        basis: Entries = cython.address(self._basis[0])
        work: Entries = cython.address(self._work[0])
        overlaps: Entries = cython.address(self._spare[0])
        new: Entries = basis + steps * n
        size: cython.p_int = cython.address(n)
        count: cython.p_int = cython.address(steps)
        one: Entries = _NUMBERS + 1
        i: Size
        for i in range(n):
            work[i] = new[i - n]
        self._whiten("N", factor, size, work)
        dsymv("U", size, one, a, size, work, _UNIT, _NUMBERS, new, _UNIT)
        self._whiten("T", factor, size, new)
        self._diagonal[steps - 1] = 0
        for _ in range(2):
            dgemv("T", size, count, one, basis, size, new, _UNIT, _NUMBERS, overlaps, _UNIT)
            dgemv("N", size, count, _NUMBERS + 2, basis, size, overlaps, _UNIT, one, new, _UNIT)
            self._diagonal[steps - 1] += overlaps[steps - 1]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _whiten(self, side: cython.p_char, c: Entries, n: cython.p_int, v: Entries) -> cython.void:
        if self._inverted:
            dtrmv("U", side, "N", n, c, n, v, _UNIT)
        else:
            dtrsv("U", side, "N", n, c, n, v, _UNIT)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _smallest_ritz_value(self, steps: cython.int) -> cython.double:
        failure: cython.int = 0
        i: Size
        for i in range(steps):
            self._values[i], self._spare[i] = self._diagonal[i], self._beside[i]
        values: Entries = cython.address(self._values[0])
        dsterf(
            cython.address(steps), values, cython.address(self._spare[0]), cython.address(failure)
        )
        return values[0]


@cython.cfunc
@cython.exceptval(check=False)
def _normalise(vector: Entries, n: cython.int) -> cython.double:
    length: cython.double = sqrt(ddot(cython.address(n), vector, _UNIT, vector, _UNIT))
    i: Size
    for i in range(n):
        vector[i] *= 1 / length
    return length
