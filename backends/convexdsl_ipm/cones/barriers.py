"""The exponential and the power cone: membership, and the barrier of the dual cone.

Both dual barriers have degree 3 and the form F(z) = -Σₖ log ψₖ(z) - Σᵢ cᵢ log |zᵢ|, over one or two
concave ψₖ that share the Hessian -κ·qq', where κ is a monomial and qᵢ is 0 or ±1/zᵢ.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, exp, fabs, log, log1p

from convexdsl.program import Floats

Vector: Any = cython.typedef(cython.double[::1])
Table: Any = cython.typedef(cython.double[:, ::1])
Entries: Any = cython.typedef(cython.p_double)

# A row of `describe`: ∇ψ₁/ψ₁, ∇ψ₂/ψ₂, q, ∇κ/κ and c (three numbers each), then κ/ψ₁ and κ/ψ₂.
DESCRIPTION = 17


@cython.cclass
class Barrier:
    """A batch of cones, each with three consecutive entries of the vectors that it is given."""

    count = cython.declare(cython.Py_ssize_t, visibility="readonly")
    centre = cython.declare(object, visibility="readonly")  # e = -∇F(e), inside both cones

    def describe(self, z: Vector, out: Table) -> None:
        k: cython.Py_ssize_t
        for k in range(self.count):
            self._describe(k, cython.address(z[3 * k]), cython.address(out[k, 0]))

    def conjugate(self, s: Vector, out: Vector) -> None:
        """The z at which -∇F(z) = s."""
        k: cython.Py_ssize_t
        for k in range(self.count):
            self._conjugate(k, cython.address(s[3 * k]), cython.address(out[3 * k]))

    def longest_step(
        self, point: Vector, change: Vector, step: cython.double, dual: cython.bint
    ) -> float:
        """The longest one up to `step` that stays inside, to three digits."""
        k: cython.Py_ssize_t
        for k in range(self.count):
            start: Entries = cython.address(point[3 * k])
            move: Entries = cython.address(change[3 * k])
            if self._holds(k, start, move, step, dual):
                continue
            step /= 2
            while 1e-100 < step < INFINITY and not self._holds(k, start, move, step, dual):
                step /= 2
            stride: cython.double = step
            for _ in range(11):
                stride /= 2
                if self._holds(k, start, move, step + stride, dual):
                    step += stride
        return step

    @cython.cfunc
    @cython.exceptval(check=False)
    def _holds(
        self, k: cython.Py_ssize_t, v: Entries, d: Entries, step: cython.double, dual: cython.bint
    ) -> cython.bint:
        return self._inside(k, v[0] + step * d[0], v[1] + step * d[1], v[2] + step * d[2], dual)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _inside(
        self,
        k: cython.Py_ssize_t,
        x: cython.double,
        y: cython.double,
        z: cython.double,
        dual: cython.bint,
    ) -> cython.bint:
        """Whether (x, y, z) is in the interior of cone k, or of its dual."""

    @cython.cfunc
    @cython.exceptval(check=False)
    def _describe(self, k: cython.Py_ssize_t, z: Entries, out: Entries) -> cython.void:
        """Writes the entries of cone k's description that are not always zero."""

    @cython.cfunc
    @cython.exceptval(check=False)
    def _conjugate(self, k: cython.Py_ssize_t, s: Entries, out: Entries) -> cython.void:
        """Solves -∇F(out) = s for cone k."""


@cython.final
@cython.cclass
class ExponentialBarrier(Barrier):
    """F(u, v, w) = -log(v - u - u log(-w/u)) - log(-u) - log w."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.centre = np.tile([-1.051383945322714, 0.556409619469370, 1.258967884768947], count)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _inside(
        self,
        k: cython.Py_ssize_t,
        x: cython.double,
        y: cython.double,
        z: cython.double,
        dual: cython.bint,
    ) -> cython.bint:
        if dual:
            x, y = x - y, -x
        return y > 0 and z > 0 and y * log(z / y) > x

    @cython.cfunc
    @cython.exceptval(check=False)
    def _describe(self, k: cython.Py_ssize_t, z: Entries, out: Entries) -> cython.void:
        logarithm: cython.double = log(-z[2] / z[0])
        over: cython.double = 1 / (z[1] - z[0] - z[0] * logarithm)
        out[0], out[1], out[2] = -logarithm * over, over, -z[0] / z[2] * over
        out[6], out[8], out[9] = 1 / z[0], -1 / z[2], 1 / z[0]
        out[12], out[14], out[15] = 1, 1, -z[0] * over

    @cython.cfunc
    @cython.exceptval(check=False)
    def _conjugate(self, k: cython.Py_ssize_t, s: Entries, out: Entries) -> cython.void:
        # m = -1/(u·y) solves m + log(1 + m) = depth. Newton's method rises to it from depth/2.
        logarithm: cython.double = log(s[2] / s[1])
        depth: cython.double = logarithm - s[0] / s[1]
        m: cython.double = depth / 2
        for _ in range(20):
            change: cython.double = (depth - m - log1p(m)) * (1 + m) / (2 + m)
            m += change
            if change < 1e-7 * m:
                break
        out[0], out[2] = -1 / (m * s[1]), (1 + 1 / m) / s[2]
        out[1] = 1 / s[1] + out[0] * (1 + (depth - m) - logarithm)


@cython.final
@cython.cclass
class PowerBarrier(Barrier):
    """F(u, v, w) = -log(p - w) - log(p + w) - (1 - a) log u - a log v, where
    p = (u/a)^a (v/(1 - a))^(1 - a)."""

    _exponents: Vector

    def __init__(self, exponents: Floats) -> None:
        self.count, self._exponents = len(exponents), exponents
        self.centre = np.sqrt(
            np.column_stack([1 + exponents, 2 - exponents, 0 * exponents])
        ).ravel()

    @cython.cfunc
    @cython.exceptval(check=False)
    def _inside(
        self,
        k: cython.Py_ssize_t,
        x: cython.double,
        y: cython.double,
        z: cython.double,
        dual: cython.bint,
    ) -> cython.bint:
        a: cython.double = self._exponents[k]
        if dual:
            x, y = x / a, y / (1 - a)
        return x > 0 and y > 0 and (min(x, y) > fabs(z) or _mean(a, x, y) > fabs(z))

    @cython.cfunc
    @cython.exceptval(check=False)
    def _describe(self, k: cython.Py_ssize_t, z: Entries, out: Entries) -> cython.void:
        a: cython.double = self._exponents[k]
        p: cython.double = _mean(a, z[0] / a, z[1] / (1 - a))
        below: cython.double = 1 / (p - z[2])
        above: cython.double = 1 / (p + z[2])
        out[6], out[7], out[9], out[10] = 1 / z[0], -1 / z[1], a / z[0], (1 - a) / z[1]
        out[0], out[1], out[2] = p * out[9] * below, p * out[10] * below, -below
        out[3], out[4], out[5] = p * out[9] * above, p * out[10] * above, above
        out[12], out[13] = 1 - a, a
        out[15], out[16] = a * (1 - a) * p * below, a * (1 - a) * p * above

    @cython.cfunc
    @cython.exceptval(check=False)
    def _conjugate(self, k: cython.Py_ssize_t, s: Entries, out: Entries) -> cython.void:
        # e = 1 - w²/p² solves 1 - e = (ratio·g)², with g = (1 + b₁e)^a (1 + b₂e)^(1 - a).
        a: cython.double = self._exponents[k]
        first: cython.double = (1 - a) / (2 * a)
        second: cython.double = a / (2 * (1 - a))
        mean: cython.double = _mean(a, s[0], s[1])
        ratio: cython.double = (s[2] / mean) * (s[2] / mean)
        e: cython.double = (1 - ratio) / (1 + ratio)
        g: cython.double = 1
        for _ in range(20):
            g = _mean(a, 1 + first * e, 1 + second * e)
            slope: cython.double = (1 - a) / (1 + first * e) + a / (1 + second * e)
            change: cython.double = (1 - e - ratio * g * g) / (1 + ratio * g * g * slope)
            if fabs(change) < 1e-9 * e + 1e-15:
                break
            e = max(e + change, e / 2)
        out[0], out[1] = (2 * a / e + 1 - a) / s[0], (2 * (1 - a) / e + a) / s[1]
        out[2] = -2 * s[2] * (g / mean) * (g / mean) / e


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _mean(a: cython.double, x: cython.double, y: cython.double) -> cython.double:
    """x^a y^(1 - a)"""
    return y * exp(a * log(x / y))
