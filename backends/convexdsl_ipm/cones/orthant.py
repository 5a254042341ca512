"""The nonnegative orthant, where H = s / z entry by entry."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, sqrt

from convexdsl_ipm.cones.protocol import BAND_HIGH, BAND_LOW, ROUNDED, Breakdown

Vector: Any = cython.typedef(cython.double[::1])


@cython.final
@cython.cclass
class Orthant:
    """Owns the first pairs."""

    degree = cython.declare(cython.Py_ssize_t, visibility="readonly")
    stiffness = cython.declare(object, visibility="readonly")  # z / s
    _stiffness: Vector
    _s: Vector
    _z: Vector
    _over_s: Vector
    _over_z: Vector

    def __init__(self, size: int) -> None:
        self.degree = size
        self.stiffness, self._over_s, self._over_z = np.empty((3, size))
        self._stiffness = self.stiffness

    def margins(self, s: Vector, z: Vector) -> tuple[float, float]:
        primal: cython.double = np.inf
        dual: cython.double = np.inf
        k: cython.Py_ssize_t
        for k in range(self.degree):
            primal, dual = min(primal, s[k]), min(dual, z[k])
        return primal, dual

    def shift(self, s: Vector, z: Vector, primal: cython.double, dual: cython.double) -> None:
        k: cython.Py_ssize_t
        for k in range(self.degree):
            s[k] += primal
            z[k] += dual

    def separate(self, s: Vector, z: Vector) -> float:
        return self._centre(s, z, 0)

    def linearise(self, s: Vector, z: Vector, mu: cython.double) -> None:
        self._centre(s, z, mu + ROUNDED)
        self.scale(s, z)
        self._centre(s, z, 0)

    @cython.cfunc
    def _centre(self, s: Vector, z: Vector, mu: cython.double) -> cython.double:
        """Makes each pair the central one at μ that has the same s - z, and returns the least
        magnitude of those."""
        least: cython.double = INFINITY
        k: cython.Py_ssize_t
        for k in range(self.degree):
            difference: cython.double = s[k] - z[k]
            larger: cython.double = (sqrt(difference * difference + 4 * mu) + fabs(difference)) / 2
            smaller: cython.double = mu / larger if larger > 0 else 0
            s[k], z[k] = (larger, smaller) if difference > 0 else (smaller, larger)
            least = min(least, fabs(difference))
        return least

    def scale(self, s: Vector, z: Vector) -> None:
        self._s, self._z = s, z
        over_s: Vector = self._over_s
        over_z: Vector = self._over_z
        stiffness: Vector = self._stiffness
        least: cython.double = 1
        k: cython.Py_ssize_t
        for k in range(self.degree):
            over_s[k] = 1 / s[k]
            over_z[k] = 1 / z[k]
            stiffness[k] = z[k] * over_s[k]
            least = min(least, min(s[k], z[k]))
        if not least > 0:
            raise Breakdown

    def affine(self, target: Vector) -> None:
        s: Vector = self._s
        k: cython.Py_ssize_t
        for k in range(self.degree):
            target[k] = -s[k]

    def aim(
        self, target: Vector, mu: cython.double, ds: Vector, dz: Vector, weight: cython.double
    ) -> None:
        s: Vector = self._s
        over_z: Vector = self._over_z
        k: cython.Py_ssize_t
        for k in range(self.degree):
            target[k] = (mu - weight * ds[k] * dz[k]) * over_z[k] - s[k]

    def recentre(
        self,
        target: Vector,
        mu: cython.double,
        ds: Vector,
        dz: Vector,
        primal: cython.double,
        dual: cython.double,
    ) -> None:
        s: Vector = self._s
        z: Vector = self._z
        over_z: Vector = self._over_z
        low: cython.double = BAND_LOW * mu
        high: cython.double = BAND_HIGH * mu
        k: cython.Py_ssize_t
        for k in range(self.degree):
            product: cython.double = (s[k] + primal * ds[k]) * (z[k] + dual * dz[k])
            target[k] = max(min(max(product, low), high) - product, -high) * over_z[k]

    def blocking(self, ds: Vector, dz: Vector) -> tuple[float, float]:
        over_s: Vector = self._over_s
        over_z: Vector = self._over_z
        primal: cython.double = 0
        dual: cython.double = 0
        k: cython.Py_ssize_t
        for k in range(self.degree):
            primal = min(primal, ds[k] * over_s[k])
            dual = min(dual, dz[k] * over_z[k])
        return -primal, -dual
