"""Second-order cones with Nesterov-Todd scaling.

With J = diag(1, -I) and det v = v'Jv, the scaling is H = W² = η²(2ww' - J), where det w = 1.
The scaled point is λ = Wz = W⁻¹s, and u∘v = (u'v, u₀v₁ + v₀u₁) is the Jordan product.

A rotated cone is brought to this form at each iterate by s → RΛ⁻¹s and z → RΛz. R turns the first
two entries by 45°, and Λ = diag(β, 1/β, I) first balances them, so that nothing cancels when they
differ by many orders of magnitude.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, sqrt
from numpy.typing import NDArray

from convexdsl.program import Integers
from convexdsl_ipm.cones.protocol import BAND_HIGH, BAND_LOW, ROUNDED, Breakdown

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Entries: Any = cython.typedef(cython.p_double)

# Up to this size H is a dense block. Above it, H = η²I + uu' - vv' takes two extra nodes.
_DENSE = cython.declare(cython.int, 5)
_HALF_ROOT = cython.declare(cython.double, 0.5**0.5)


@cython.final
@cython.cclass
class SecondOrderBatch:
    degree = cython.declare(cython.Py_ssize_t, visibility="readonly")
    _first: cython.Py_ssize_t
    _rotated: cython.bint
    _starts: Indices
    _s: Vector
    _beta: Vector
    _eta: Vector
    _w: Vector
    _scaled: Vector  # λ
    _scaled_det: Vector
    _u: Vector  # scratch, as long as the largest cone
    _v: Vector

    def __init__(self, first: int, sizes: Integers, rotated: bool) -> None:
        self.degree, self._first, self._rotated = len(sizes), first, rotated
        self._starts = np.concatenate([[0], np.cumsum(sizes)], dtype=np.int32)
        self._beta, self._eta, self._scaled_det = np.ones((3, len(sizes)))
        self._w, self._scaled = np.zeros((2, sizes.sum()))
        self._u, self._v = np.zeros((2, sizes.max()))

    def margins(self, s: Vector, z: Vector) -> tuple[float, float]:
        primal: cython.double = np.inf
        dual: cython.double = np.inf
        u: Entries = cython.address(self._u[0])
        k: cython.Py_ssize_t
        for k in range(self.degree):
            size: cython.int = self._load(u, self._of(s, k), k, False)
            primal = min(primal, u[0] - sqrt(_tail_dot(u, u, size)))
            self._load(u, self._of(z, k), k, True)
            dual = min(dual, u[0] - sqrt(_tail_dot(u, u, size)))
        return primal, dual

    def shift(self, s: Vector, z: Vector, primal: cython.double, dual: cython.double) -> None:
        u: Entries = cython.address(self._u[0])
        k: cython.Py_ssize_t
        for k in range(self.degree):
            self._load(u, self._of(s, k), k, False)
            u[0] += primal
            self._store(self._of(s, k), u, k, False)
            self._load(u, self._of(z, k), k, True)
            u[0] += dual
            self._store(self._of(z, k), u, k, True)

    def separate(self, s: Vector, z: Vector) -> float:
        return self._centre(s, z, 0)

    def linearise(self, s: Vector, z: Vector, mu: cython.double) -> None:
        self._centre(s, z, mu)
        self.scale(s, z)
        self._centre(s, z, 0)

    @cython.cfunc
    def _centre(self, s: Vector, z: Vector, mu: cython.double) -> cython.double:
        """Makes each pair the central one at μ that has the same s - z, and returns the margin
        that `separate` does."""
        least: cython.double = INFINITY
        share: cython.double = ROUNDED if mu else 0
        u: Entries = cython.address(self._u[0])
        v: Entries = cython.address(self._v[0])
        k: cython.Py_ssize_t
        i: cython.Py_ssize_t
        for k in range(self.degree):
            size: cython.int = self._load(u, self._of(s, k), k, False)
            self._load(v, self._of(z, k), k, True)
            for i in range(size):
                u[i] -= v[i]
            # s - z has the eigenvalues u₀ ± ‖u₁‖, and s and z share its eigenvectors.
            tail: cython.double = sqrt(_tail_dot(u, u, size))
            upper: cython.double = u[0] + tail
            lower: cython.double = u[0] - tail
            margin: cython.double = min(fabs(upper), fabs(lower)) / max(fabs(u[0]) + tail, 1)
            own: cython.double = mu + share * fabs(upper * lower)
            _with_spectrum(v, u, size, tail, _part(-upper, own), _part(-lower, own))
            _with_spectrum(u, u, size, tail, _part(upper, own), _part(lower, own))
            self._store(self._of(s, k), u, k, False)
            self._store(self._of(z, k), v, k, True)
            least = min(least, margin)
        return least

    def scale(self, s: Vector, z: Vector) -> None:
        self._s = s
        u: Entries = cython.address(self._u[0])
        v: Entries = cython.address(self._v[0])
        k: cython.Py_ssize_t
        i: cython.Py_ssize_t
        for k in range(self.degree):
            s_k: Entries = self._of(s, k)
            z_k: Entries = self._of(z, k)
            if self._rotated:
                self._beta[k] = sqrt(sqrt(s_k[0] / s_k[1] * z_k[1] / z_k[0]))
            size: cython.int = self._load(u, s_k, k, False)
            self._load(v, z_k, k, True)
            s_norm: cython.double = sqrt(_det(u, size))
            z_norm: cython.double = sqrt(_det(v, size))
            if not (s_norm > 0 and z_norm > 0 and u[0] > 0 and v[0] > 0):
                raise Breakdown
            for i in range(size):
                u[i] *= 1 / s_norm
                v[i] *= 1 / z_norm
            gamma: cython.double = sqrt((1 + max(u[0] * v[0] + _tail_dot(u, v, size), 1)) / 2)
            w: Entries = cython.address(self._w[self._starts[k]])
            scaled: Entries = cython.address(self._scaled[self._starts[k]])
            root: cython.double = sqrt(s_norm * z_norm)
            share: cython.double = root / (u[0] + v[0] + 2 * gamma)
            for i in range(1, size):
                w[i] = (u[i] - v[i]) * (0.5 / gamma)
                scaled[i] = share * ((gamma + v[0]) * u[i] + (gamma + u[0]) * v[i])
            w[0] = sqrt(1 + _tail_dot(w, w, size))
            scaled[0] = root * gamma
            self._eta[k], self._scaled_det[k] = sqrt(s_norm / z_norm), s_norm * z_norm

    def affine(self, target: Vector) -> None:
        i: cython.Py_ssize_t
        for i in range(self._first, self._first + self._starts[self.degree]):
            target[i] = -self._s[i]

    def aim(
        self, target: Vector, mu: cython.double, ds: Vector, dz: Vector, weight: cython.double
    ) -> None:
        # target = W(λ \ (μe - weight·(W⁻¹ds)∘(W dz)) - λ)
        u: Entries = cython.address(self._u[0])
        k: cython.Py_ssize_t
        i: cython.Py_ssize_t
        for k in range(self.degree):
            size: cython.int = self._load_scaled(ds, dz, k)
            _jordan_product(u, cython.address(self._v[0]), size)
            for i in range(size):
                u[i] *= -weight
            u[0] += mu
            self._store_target(target, k, 1)

    def recentre(
        self,
        target: Vector,
        mu: cython.double,
        ds: Vector,
        dz: Vector,
        primal: cython.double,
        dual: cython.double,
    ) -> None:
        u: Entries = cython.address(self._u[0])
        v: Entries = cython.address(self._v[0])
        low: cython.double = BAND_LOW * mu
        high: cython.double = BAND_HIGH * mu
        k: cython.Py_ssize_t
        i: cython.Py_ssize_t
        for k in range(self.degree):
            size: cython.int = self._load_scaled(ds, dz, k)
            scaled: Entries = cython.address(self._scaled[self._starts[k]])
            for i in range(size):
                u[i], v[i] = scaled[i] + primal * u[i], scaled[i] + dual * v[i]
            _jordan_product(u, v, size)
            # The product's eigenvalues are u₀ ± ‖u₁‖; each moves into the band.
            tail: cython.double = sqrt(_tail_dot(u, u, size))
            upper: cython.double = max(min(max(u[0] + tail, low), high) - (u[0] + tail), -high)
            lower: cython.double = max(min(max(u[0] - tail, low), high) - (u[0] - tail), -high)
            _with_spectrum(u, u, size, tail, upper, lower)
            self._store_target(target, k, 0)

    def blocking(self, ds: Vector, dz: Vector) -> tuple[float, float]:
        primal: cython.double = 0
        dual: cython.double = 0
        k: cython.Py_ssize_t
        for k in range(self.degree):
            size: cython.int = self._load_scaled(ds, dz, k)
            scaled: Entries = cython.address(self._scaled[self._starts[k]])
            over: cython.double = 1 / sqrt(self._scaled_det[k])
            primal = max(primal, _blocking(scaled, over, cython.address(self._u[0]), size))
            dual = max(dual, _blocking(scaled, over, cython.address(self._v[0]), size))
        return primal, dual

    def pattern(self) -> tuple[Integers, Integers, NDArray[np.int8]]:
        sizes = np.diff(self._starts)
        count = np.where(sizes > _DENSE, 2 * sizes, sizes * (sizes - 1) // 2).sum()
        places = np.empty((2, count), dtype=np.int32)
        rows: Indices = places[0]
        columns: Indices = places[1]
        extra: cython.int = self._starts[self.degree]
        at: cython.Py_ssize_t = 0
        k: cython.Py_ssize_t
        i: cython.int
        j: cython.int
        for k in range(self.degree):
            dense: cython.bint = self._starts[k + 1] - self._starts[k] <= _DENSE
            for i in range(self._starts[k], self._starts[k + 1]):
                for j in range(self._starts[k] if dense else extra, i if dense else extra + 2):
                    rows[at], columns[at] = i, j
                    at += 1
            extra += 0 if dense else 2
        return places[0], places[1], np.tile(np.array([-1, 1], np.int8), (sizes > _DENSE).sum())

    def fill(self, diagonal: Vector, entries: Vector, inverse: cython.bint) -> None:
        out: Entries = cython.address(entries[0])
        extra: cython.Py_ssize_t = self._starts[self.degree]
        k: cython.Py_ssize_t
        for k in range(self.degree):
            size: cython.int = self._starts[k + 1] - self._starts[k]
            if size <= _DENSE:
                self._fill_dense(cython.address(diagonal[self._starts[k]]), out, k, inverse)
                out += size * (size - 1) // 2
            else:
                self._fill_low_rank(cython.address(diagonal[self._starts[k]]), out, k, inverse)
                diagonal[extra], diagonal[extra + 1] = -1, 1
                out += 2 * size
                extra += 2

    def multiply(self, out: Vector, vector: Vector, inverse: cython.bint) -> None:
        u: Entries = cython.address(self._u[0])
        k: cython.Py_ssize_t
        for k in range(self.degree):
            self._load(u, cython.address(vector[self._starts[k]]), k, not inverse)
            self._apply_root(u, k, inverse)
            self._apply_root(u, k, inverse)
            self._store(cython.address(out[self._starts[k]]), u, k, inverse)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _fill_dense(
        self, diagonal: Entries, out: Entries, k: cython.Py_ssize_t, inverse: cython.bint
    ) -> cython.void:
        w: Entries = cython.address(self._w[self._starts[k]])
        u: Entries = cython.address(self._u[0])
        size: cython.int = self._starts[k + 1] - self._starts[k]
        square: cython.double = self._eta[k] ** (-2 if inverse else 2)
        i: cython.Py_ssize_t
        j: cython.Py_ssize_t
        for i in range(size):
            u[i] = -w[i] if inverse and i else w[i]
        self._store(u, u, k, inverse)
        at: cython.Py_ssize_t = 0
        for i in range(size):
            diagonal[i] = square * (2 * u[i] * u[i] + (0 if self._rotated and i < 2 else 1))
            for j in range(i):
                out[at] = 2 * square * u[i] * u[j]
                at += 1
        if self._rotated:
            out[0] -= square
        else:
            diagonal[0] -= 2 * square

    @cython.cfunc
    @cython.exceptval(check=False)
    def _fill_low_rank(
        self, diagonal: Entries, out: Entries, k: cython.Py_ssize_t, inverse: cython.bint
    ) -> cython.void:
        # H / η² has the eigenvalues (w₀ + ‖w₁‖)^±2 along (1, ±w₁/‖w₁‖), and 1 elsewhere.
        w: Entries = cython.address(self._w[self._starts[k]])
        u: Entries = cython.address(self._u[0])
        v: Entries = cython.address(self._v[0])
        size: cython.int = self._starts[k + 1] - self._starts[k]
        eta: cython.double = 1 / self._eta[k] if inverse else self._eta[k]
        tail: cython.double = sqrt(_tail_dot(w, w, size))
        u[0] = eta * sqrt(tail * (w[0] + tail))
        v[0] = u[0] / (w[0] + tail)
        unit: cython.double = (-1 if inverse else 1) / tail if tail > 0 else 0
        i: cython.Py_ssize_t
        for i in range(1, size):
            u[i], v[i] = u[0] * unit * w[i], -v[0] * unit * w[i]
        self._store(u, u, k, inverse)
        self._store(v, v, k, inverse)
        for i in range(size):
            diagonal[i], out[2 * i], out[2 * i + 1] = eta * eta, u[i], v[i]
        if self._rotated:
            diagonal[0] *= self._beta[k] ** (-2 if inverse else 2)
            diagonal[1] *= self._beta[k] ** (2 if inverse else -2)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _of(self, pairs: Vector, k: cython.Py_ssize_t) -> Entries:
        return cython.address(pairs[self._first + self._starts[k]])

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _load(
        self, out: Entries, given: Entries, k: cython.Py_ssize_t, dual: cython.bint
    ) -> cython.int:
        """Copies cone k's entries into the plain form, and returns their number."""
        size: cython.int = self._starts[k + 1] - self._starts[k]
        i: cython.Py_ssize_t
        for i in range(size):
            out[i] = given[i]
        if self._rotated:
            beta: cython.double = self._beta[k] if dual else 1 / self._beta[k]
            first: cython.double = _HALF_ROOT * given[0] * beta
            second: cython.double = _HALF_ROOT * given[1] / beta
            out[0], out[1] = first + second, first - second
        return size

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _store(
        self, out: Entries, plain: Entries, k: cython.Py_ssize_t, dual: cython.bint
    ) -> cython.void:
        """The inverse of _load."""
        i: cython.Py_ssize_t
        for i in range(self._starts[k + 1] - self._starts[k]):
            out[i] = plain[i]
        if self._rotated:
            beta: cython.double = 1 / self._beta[k] if dual else self._beta[k]
            first: cython.double = _HALF_ROOT * (plain[0] + plain[1])
            second: cython.double = _HALF_ROOT * (plain[0] - plain[1])
            out[0], out[1] = first * beta, second / beta

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _load_scaled(self, ds: Vector, dz: Vector, k: cython.Py_ssize_t) -> cython.int:
        """u = W⁻¹ds and v = W dz."""
        u: Entries = cython.address(self._u[0])
        v: Entries = cython.address(self._v[0])
        self._load(u, self._of(ds, k), k, False)
        size: cython.int = self._load(v, self._of(dz, k), k, True)
        self._apply_root(u, k, True)
        self._apply_root(v, k, False)
        return size

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _store_target(
        self, target: Vector, k: cython.Py_ssize_t, shrink: cython.double
    ) -> cython.void:
        """target = W(t - shrink·λ), where λ∘t = u."""
        u: Entries = cython.address(self._u[0])
        scaled: Entries = cython.address(self._scaled[self._starts[k]])
        size: cython.int = self._starts[k + 1] - self._starts[k]
        head: cython.double = (scaled[0] * u[0] - _tail_dot(scaled, u, size)) / self._scaled_det[k]
        i: cython.Py_ssize_t
        for i in range(1, size):
            u[i] = (u[i] - head * scaled[i]) * (1 / scaled[0]) - shrink * scaled[i]
        u[0] = head - shrink * scaled[0]
        self._apply_root(u, k, False)
        self._store(self._of(target, k), u, k, False)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _apply_root(self, u: Entries, k: cython.Py_ssize_t, inverse: cython.bint) -> cython.void:
        """u = Wu or W⁻¹u, where W = η[w₀, w₁'; w₁, I + w₁w₁'/(1 + w₀)]."""
        w: Entries = cython.address(self._w[self._starts[k]])
        size: cython.int = self._starts[k + 1] - self._starts[k]
        eta: cython.double = 1 / self._eta[k] if inverse else self._eta[k]
        sign: cython.double = -1 if inverse else 1
        inner: cython.double = _tail_dot(w, u, size)
        along: cython.double = sign * u[0] + inner / (1 + w[0])
        i: cython.Py_ssize_t
        for i in range(1, size):
            u[i] = eta * (u[i] + along * w[i])
        u[0] = eta * (w[0] * u[0] + sign * inner)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _tail_dot(u: Entries, v: Entries, size: cython.int) -> cython.double:
    total: cython.double = 0
    i: cython.Py_ssize_t
    for i in range(1, size):
        total += u[i] * v[i]
    return total


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _det(u: Entries, size: cython.int) -> cython.double:
    tail: cython.double = sqrt(_tail_dot(u, u, size))
    return (u[0] - tail) * (u[0] + tail)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _part(difference: cython.double, mu: cython.double) -> cython.double:
    """The a ≥ 0 with a·(a - difference) = μ."""
    root: cython.double = sqrt(difference * difference + 4 * mu)
    return (root + difference) / 2 if difference >= 0 else 2 * mu / (root - difference)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _with_spectrum(
    out: Entries,
    u: Entries,
    size: cython.int,
    tail: cython.double,
    upper: cython.double,
    lower: cython.double,
) -> cython.void:
    """These eigenvalues on the eigenvectors of u, whose tail has this length."""
    stretch: cython.double = (upper - lower) / (2 * tail) if tail > 0 else 0
    i: cython.Py_ssize_t
    for i in range(1, size):
        out[i] = stretch * u[i]
    out[0] = (upper + lower) / 2


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _jordan_product(u: Entries, v: Entries, size: cython.int) -> cython.void:
    """u = u∘v"""
    head: cython.double = u[0] * v[0] + _tail_dot(u, v, size)
    i: cython.Py_ssize_t
    for i in range(1, size):
        u[i] = u[0] * v[i] + v[0] * u[i]
    u[0] = head


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _blocking(point: Entries, over: cython.double, d: Entries, size: cython.int) -> cython.double:
    """Minus the smaller eigenvalue of d, in the frame where the point is e. over = 1/√det."""
    head: cython.double = over * (point[0] * d[0] - _tail_dot(point, d, size))
    along: cython.double = over * (head + d[0]) / (over * point[0] + 1)
    squares: cython.double = 0
    i: cython.Py_ssize_t
    for i in range(1, size):
        squares += (d[i] - along * point[i]) * (d[i] - along * point[i])
    return over * (sqrt(squares) - head)
