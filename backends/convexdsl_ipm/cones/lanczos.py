"""The smallest eigenvalue over a list of symmetric matrices, by Lanczos's method."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs, sqrt
from cython.cimports.scipy.linalg.cython_blas import dcopy, ddot, dsymv, dtrmv, dtrsv
from cython.cimports.scipy.linalg.cython_lapack import dpotrf

from convexdsl.program import Integers

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Entries: Any = cython.typedef(cython.p_double)
Size: Any = cython.typedef(cython.Py_ssize_t)

_MOST_STEPS = cython.declare(cython.int, 48)
_EXACT = cython.declare(cython.int, 8)  # up to this order every step is taken
_SMALL = cython.declare(cython.int, 64)  # up to this order a factorisation is the quicker
_SETTLED = cython.declare(cython.double, 3e-3)
_SLACK = cython.declare(cython.double, 0.04)
_RESOLUTION = cython.declare(cython.double, 1e-4)
_MOST_HALVINGS = cython.declare(cython.int, 100)
_ROOT_HALF = cython.declare(cython.double, 0.5**0.5)
_NUMBERS = cython.declare(cython.double[2], [0, 1])
_UNIT = cython.declare(cython.int[1], [1])


@cython.final
@cython.cclass
class Lanczos:
    """For the pencils A - λB, where B is given packed, and by a triangular factor: B = C'C, or
    B⁻¹ = CC' if the factor is `inverted`."""

    rough = cython.declare(cython.bint, visibility="public")
    _orders: Indices
    _seed: Vector
    _vectors: Vector
    _shifted: Vector
    _diagonal: Vector  # of the tridiagonal matrix
    _beside: Vector
    _inverted: cython.bint

    def __init__(self, orders: Integers) -> None:
        self._orders = orders
        n = int(orders.max())
        # Any fixed vector will do that has no structure in common with the data.
        self._seed = np.sin(np.arange(1.0, n + 1) ** 2)
        self._vectors, self._shifted = np.empty(4 * n), np.empty(min(n, _SMALL) ** 2)
        self._diagonal, self._beside = np.zeros((2, _MOST_STEPS + 1))

    def smallest(
        self, square: Vector, packed: Vector, factor: Vector, inverted: cython.bint
    ) -> float:
        """To about three digits near -1 and 0, and two elsewhere. `square` is A's upper half."""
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
        shifted: Entries = cython.address(self._shifted[0])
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
        """The extreme Ritz values need no more than the three-term recurrence."""
        size: cython.p_int = cython.address(n)
        last: Entries = cython.address(self._vectors[0])
        new: Entries = last + n
        work: Entries = new + n
        estimates = cython.declare(cython.double[3], [1e300, 1e300, 1e300])  # the latest first
        length: cython.double = 0
        i: Size
        for i in range(n):
            last[i], new[i] = 0, self._seed[i]
        _normalise(new, n)
        steps: cython.int
        for steps in range(1, _MOST_STEPS + 1):
            last, new = new, last
            self._multiply(work, a, factor, last, size)
            height: cython.double = ddot(size, work, _UNIT, last, _UNIT)
            for i in range(n):
                new[i] = work[i] - height * last[i] - length * new[i]
            length = _normalise(new, n)
            self._diagonal[steps - 1], self._beside[steps] = height, length
            if not length > 1e-9 * (1 + fabs(self._diagonal[0])) or steps == n <= _EXACT:
                return self._smallest_ritz_value(steps, estimates[0])
            if steps % 2 == 0 and steps >= 4 and n > _EXACT:
                estimates[1], estimates[2] = estimates[0], estimates[1]
                estimates[0] = self._smallest_ritz_value(steps, estimates[1])
                # Ritz values come from above, so the last change is taken once more.
                before: cython.double = estimates[1 if self.rough else 2]
                if before - estimates[0] < _tolerance(estimates[0]):
                    return 2 * estimates[0] - before
        return estimates[0] - _tolerance(estimates[0])

    @cython.cfunc
    @cython.exceptval(check=False)
    def _multiply(
        self, out: Entries, a: Entries, c: Entries, v: Entries, n: cython.p_int
    ) -> cython.void:
        inner: Entries = out + n[0]
        dcopy(n, v, _UNIT, inner, _UNIT)
        self._whiten("N", c, n, inner)
        dsymv("U", n, _NUMBERS + 1, a, n, inner, _UNIT, _NUMBERS, out, _UNIT)
        self._whiten("T", c, n, out)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _whiten(self, side: cython.p_char, c: Entries, n: cython.p_int, v: Entries) -> cython.void:
        if self._inverted:
            dtrmv("U", side, "N", n, c, n, v, _UNIT)
        else:
            dtrsv("U", side, "N", n, c, n, v, _UNIT)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _smallest_ritz_value(self, steps: cython.int, above: cython.double) -> cython.double:
        """From below, by bisection inside Gershgorin's bound."""
        diagonal: Entries = cython.address(self._diagonal[0])
        beside: Entries = cython.address(self._beside[0])
        below: cython.double = diagonal[0]
        i: Size
        for i in range(steps):
            below = min(below, diagonal[i] - beside[i] - beside[i + 1] * (i + 1 < steps))
            above = min(above, diagonal[i])
        for _ in range(_MOST_HALVINGS):
            if not above - below > _RESOLUTION * max(1, fabs(above)):
                break
            middle: cython.double = (above + below) / 2
            pivot: cython.double = 1
            for i in range(steps):
                pivot = diagonal[i] - middle - beside[i] * beside[i] / pivot
                if not pivot > 0:
                    break
            above, below = (above, middle) if pivot > 0 else (middle, below)
        return below


@cython.cfunc
@cython.exceptval(check=False)
def _tolerance(value: cython.double) -> cython.double:
    """A step goes nearest to the boundary where that is a whole step away."""
    return _SETTLED * max(1, fabs(value)) + _SLACK * min(fabs(value + 1), fabs(value))


@cython.cfunc
@cython.exceptval(check=False)
def _normalise(vector: Entries, n: cython.int) -> cython.double:
    length: cython.double = sqrt(ddot(cython.address(n), vector, _UNIT, vector, _UNIT))
    i: Size
    for i in range(n):
        vector[i] *= 1 / length
    return length
