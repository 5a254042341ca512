"""Splits v into complementary s and z = s - v over exponential cones, and linearises that.

Unless v is in the cone or in its polar, or projects onto the flat face, s = a·p and z = b·q with
a, b > 0, on the orthogonal boundary rays p = (ρ, 1, exp ρ) and q = (-1, ρ - 1, exp -ρ). The first
two entries of v give a and b for each ρ, and the third leaves one increasing equation for ρ.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, exp, fabs, log, sqrt

from convexdsl_ipm.cones.protocol import ROUNDED

Vector: Any = cython.typedef(cython.double[::1])
Table: Any = cython.typedef(cython.double[:, ::1])
Entries: Any = cython.typedef(cython.p_double)

_ROUNDED = cython.declare(cython.double, ROUNDED)
_STEEPEST = cython.declare(cython.double, 100.0)  # |ρ|


@cython.final
@cython.cclass
class ExponentialPairs:
    _first: cython.Py_ssize_t
    _terms: Table  # the batch's: three vectors whose squares sum to H, and three for its inverse
    _slopes: Vector  # each cone's last ρ

    def __init__(self, first: int, terms: Table) -> None:
        self._first, self._terms, self._slopes = first, terms, np.zeros(terms.shape[0])

    def separate(self, s: Vector, z: Vector) -> float:
        least: cython.double = INFINITY
        k: cython.Py_ssize_t
        for k in range(self._slopes.shape[0]):
            at: cython.Py_ssize_t = self._first + 3 * k
            slope: Entries = cython.address(self._slopes[k])
            s_k: Entries = cython.address(s[at])
            z_k: Entries = cython.address(z[at])
            margin: cython.double = _separate(s_k, z_k, slope)
            least = min(least, margin / max(_length(s_k), _length(z_k), 1))
        return least

    def linearise(self, s: Vector, z: Vector, mu: cython.double) -> None:
        k: cython.Py_ssize_t
        for k in range(self._slopes.shape[0]):
            at: cython.Py_ssize_t = self._first + 3 * k
            terms: Entries = cython.address(self._terms[k, 0])
            _linearise(cython.address(s[at]), cython.address(z[at]), mu, terms)


@cython.cfunc
@cython.exceptval(check=False)
def _separate(s: Entries, z: Entries, slope: Entries) -> cython.double:
    """Returns about how far v is from a kink."""
    x: cython.double = s[0] - z[0]
    y: cython.double = s[1] - z[1]
    height: cython.double = s[2] - z[2]
    room: cython.double = _depth(x, y, height)
    if room > 0:
        s[0], s[1], s[2], z[0], z[1], z[2] = x, y, height, 0, 0, 0
        return room
    room = _depth(y - x, x, -height)
    if room > 0:
        s[0], s[1], s[2], z[0], z[1], z[2] = 0, 0, 0, -x, -y, -height
        return room
    if x <= 0 and y <= 0:
        s[0], s[1], s[2], z[0], z[1], z[2] = x, 0, max(height, 0), 0, -y, max(-height, 0)
        return 0
    rho: cython.double = _slope(x, y, height, slope[0])
    rise: cython.double = exp(rho)
    a: cython.double = ((rho - 1) * x + y) / (rho * rho - rho + 1)
    b: cython.double = (x - rho * y) / (rho * rho - rho + 1)
    # The one on the longer ray has cancelled, and the third entry gives it better.
    if rho < 0:
        b = (a * rise - height) * rise
    else:
        a = (height + b / rise) / rise
    a, b, slope[0] = max(a, 0), max(b, 0), rho
    s[0], s[1], s[2], z[0], z[1], z[2] = a * rho, a, a * rise, -b, b * (rho - 1), b / rise
    return min(_length(s), _length(z))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _depth(x: cython.double, y: cython.double, height: cython.double) -> cython.double:
    """Positive inside the cone."""
    return min(y * log(height / y) - x, min(y, height)) if y > 0 and height > 0 else 0


@cython.cfunc
@cython.exceptval(check=False)
def _slope(
    x: cython.double, y: cython.double, height: cython.double, rho: cython.double
) -> cython.double:
    """Newton's method from the last ρ, kept to where a and b are positive."""
    low: cython.double = -_STEEPEST
    high: cython.double = _STEEPEST
    if x != 0:
        low, high = (max(low, 1 - y / x), high) if x > 0 else (low, min(high, 1 - y / x))
    if y != 0:
        low, high = (low, min(high, x / y)) if y > 0 else (max(low, x / y), high)
    low, high = min(low, _STEEPEST), max(high, -_STEEPEST)
    rho = min(max(rho, low), high)
    for _ in range(60):
        # The equation times (ρ² - ρ + 1)·exp -|ρ|, which is nearly linear where it is steep.
        side: cython.double = 1 if rho < 0 else -1
        small: cython.double = exp(side * rho)
        a: cython.double = (rho - 1) * x + y
        b: cython.double = x - rho * y
        middle: cython.double = height * small * (rho * rho - rho + 1)
        error: cython.double = (
            a * small * small - b if rho < 0 else a - b * small * small
        ) - middle
        rate: cython.double = -side * middle - height * small * (2 * rho - 1)
        rate += (x + 2 * a) * small * small + y if rho < 0 else x + (y + 2 * b) * small * small
        low, high = (rho, high) if error < 0 else (low, rho)
        moved: cython.double = rho - error / rate
        if rate > 0 and fabs(moved - rho) < 1e-8:
            return moved
        rho = moved if low < moved < high else (low + high) / 2
    return rho


@cython.cfunc
@cython.exceptval(check=False)
def _linearise(s: Entries, z: Entries, mu: cython.double, terms: Entries) -> cython.void:
    """H is vast along s and tiny along z. Across both, it is -ds/dz as ρ turns them."""
    s_square: cython.double = _length(s) * _length(s)
    z_square: cython.double = _length(z) * _length(z)
    mu += _ROUNDED * (sqrt(s_square * z_square) or s_square + z_square)
    along_s: cython.double = 1 + s_square / mu
    along_z: cython.double = 1 / (1 + z_square / mu)
    i: cython.Py_ssize_t
    if not (s[1] > 0 and z[0] < 0):
        for i in range(9):
            terms[i] = i % 4 == 0
        for i in range(3):
            _weigh(terms + 3 * i, along_s if s[i] != 0 else along_z)
        return
    p: Entries = terms
    q: Entries = terms + 3
    t: Entries = terms + 6
    for i in range(3):
        p[i], q[i] = s[i] / _length(s), z[i] / _length(z)
    for i in range(3):
        t[i] = p[(i + 1) % 3] * q[(i + 2) % 3] - p[(i + 2) % 3] * q[(i + 1) % 3]
    across: cython.double = fabs((s[1] * t[0] + s[2] * t[2]) / (z[0] * t[1] + z[2] * t[2]))
    _weigh(p, along_s)
    _weigh(q, along_z)
    _weigh(t, min(max(across, along_z), along_s))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _weigh(axis: Entries, eigenvalue: cython.double) -> cython.void:
    """Turns a unit eigenvector into its term of H, and writes its term of the inverse."""
    root: cython.double = sqrt(eigenvalue)
    i: cython.Py_ssize_t
    for i in range(3):
        axis[i], axis[i + 9] = axis[i] * root, axis[i] / root


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _length(v: Entries) -> cython.double:
    return sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2])
