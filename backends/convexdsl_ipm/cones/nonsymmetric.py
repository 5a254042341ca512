"""Three-dimensional cones that are not self-dual, with Dahl and Andersen's primal-dual scaling.

Let F be the dual barrier, s̃ = -∇F(z), and z̃ the point with -∇F(z̃) = s. With μ = s'z/3, the scaling
is the BFGS update of μ∇²F(z) that maps z to s and z̃ to s̃:

    H = ss'/s'z + δsδs'/δs'δz + μaa',    δs = s - μs̃,  δz = z - μz̃,  a ⟂ z and z̃.

It is built where ∇²F(z) = R'R is the identity, so that nothing of size 1/μ² is ever subtracted.
Near the central path δs and δz vanish, and the update by (z, s) alone is the safe fallback.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs, sqrt
from numpy.typing import NDArray

from convexdsl.program import Floats, Integers
from convexdsl_ipm.cones.barriers import DESCRIPTION, Barrier
from convexdsl_ipm.cones.exponential_pairs import ExponentialPairs
from convexdsl_ipm.cones.protocol import BAND_HIGH, BAND_LOW, Breakdown

Vector: Any = cython.typedef(cython.double[::1])
Table: Any = cython.typedef(cython.double[:, ::1])
Entries: Any = cython.typedef(cython.p_double)
Triple: Any = cython.struct(x=cython.double, y=cython.double, z=cython.double)

# Below this δs'δz / s'z, rounding decides the directions of δs and δz.
_CENTRAL = cython.declare(cython.double, 1e-8)
_FARTHEST_STEP = 1.1


@cython.final
@cython.cclass
class NonsymmetricBatch:
    degree = cython.declare(cython.Py_ssize_t, visibility="readonly")
    _barrier: Any
    _count: cython.Py_ssize_t
    _pairs: slice
    _s: Vector
    _z: Vector
    _shadow: Vector  # s̃
    _conjugate: Vector  # z̃
    _described: Table
    _root: Table  # R by rows: 00, 01, 02, 11, 12, 22, with reciprocals on the diagonal
    _terms: Table  # three vectors whose outer products sum to H, then three for its inverse

    def __init__(self, first: int, barrier: Barrier) -> None:
        self._barrier, self._count, self.degree = barrier, barrier.count, 3 * barrier.count
        self._pairs = slice(first, first + self.degree)
        self._shadow, self._conjugate = np.zeros((2, self.degree))
        self._described = np.zeros((self._count, DESCRIPTION))
        self._root, self._terms = np.zeros((self._count, 6)), np.zeros((self._count, 18))

    def pairs(self) -> ExponentialPairs:
        """For a batch of exponential cones, whose scaling it then sets."""
        return ExponentialPairs(self._pairs.start, self._terms)

    def margins(self, s: Floats, z: Floats) -> tuple[float, float]:
        return self._margin(s[self._pairs], False), self._margin(z[self._pairs], True)

    def _margin(self, point: Floats, dual: bool) -> float:
        centre = self._barrier.centre
        inside = 1e-9 + 20 * np.abs(point).max()
        return (
            self._barrier.longest_step(point + inside * centre, -centre, 2 * inside, dual) - inside
        )

    def shift(self, s: Floats, z: Floats, primal: float, dual: float) -> None:
        s[self._pairs] += primal * self._barrier.centre
        z[self._pairs] += dual * self._barrier.centre

    def scale(self, s: Floats, z: Floats) -> None:
        self._s, self._z = s[self._pairs], z[self._pairs]
        self._barrier.describe(self._z, self._described)
        self._barrier.conjugate(self._s, self._conjugate)
        k: cython.Py_ssize_t
        for k in range(self._count):
            self._factor_hessian(k)
            if not (self._described[k, 15] > 0 and self._update(k)):
                raise Breakdown

    def affine(self, target: Floats) -> None:
        np.negative(self._s, out=target[self._pairs])

    def aim(
        self, target: Floats, mu: cython.double, ds: Floats, dz: Floats, weight: cython.double
    ) -> None:
        # target = μs̃ - s + ½·weight·∇³F(z)[dz, ∇²F(z)⁻¹ds]
        out: Vector = target[self._pairs]
        primal: Vector = ds[self._pairs]
        dual: Vector = dz[self._pairs]
        k: cython.Py_ssize_t
        for k in range(self._count):
            root: Entries = cython.address(self._root[k, 0])
            moved: Triple = _over_root(root, _over_transpose(root, _at(primal, k)))
            bend: Triple = self._third_derivative(k, _at(dual, k), moved)
            centring: Triple = _mix(mu, _at(self._shadow, k), -1, _at(self._s, k))
            _put(cython.address(out[3 * k]), _mix(1, centring, weight / 2, bend))

    def recentre(
        self,
        target: Floats,
        mu: cython.double,
        ds: Floats,
        dz: Floats,
        primal: cython.double,
        dual: cython.double,
    ) -> None:
        out: Vector = target[self._pairs]
        s_change: Vector = ds[self._pairs]
        z_change: Vector = dz[self._pairs]
        low: cython.double = BAND_LOW * mu
        high: cython.double = BAND_HIGH * mu
        k: cython.Py_ssize_t
        for k in range(self._count):
            s: Triple = _mix(1, _at(self._s, k), primal, _at(s_change, k))
            product: cython.double = _dot(s, _mix(1, _at(self._z, k), dual, _at(z_change, k))) / 3
            pull: cython.double = max(min(max(product, low), high) - product, -high)
            _put(cython.address(out[3 * k]), _times(pull, _at(self._shadow, k)))

    def blocking(self, ds: Floats, dz: Floats) -> tuple[float, float]:
        return (
            1 / self._barrier.longest_step(self._s, ds[self._pairs], _FARTHEST_STEP, False),
            1 / self._barrier.longest_step(self._z, dz[self._pairs], _FARTHEST_STEP, True),
        )

    def pattern(self) -> tuple[Integers, Integers, NDArray[np.int8]]:
        firsts = 3 * np.arange(self._count, dtype=np.int32)[:, None]
        rows, columns = np.array([[1, 2, 2], [0, 0, 1]], dtype=np.int32)
        return (firsts + rows).ravel(), (firsts + columns).ravel(), np.empty(0, dtype=np.int8)

    def fill(self, diagonal: Vector, entries: Vector, inverse: cython.bint) -> None:
        k: cython.Py_ssize_t
        for k in range(self._count):
            t: Entries = cython.address(self._terms[k, 9 * inverse])
            x: Triple = Triple(t[0], t[3], t[6])
            y: Triple = Triple(t[1], t[4], t[7])
            z: Triple = Triple(t[2], t[5], t[8])
            _put(cython.address(diagonal[3 * k]), Triple(_dot(x, x), _dot(y, y), _dot(z, z)))
            _put(cython.address(entries[3 * k]), Triple(_dot(y, x), _dot(z, x), _dot(z, y)))

    def multiply(self, out: Vector, vector: Vector, inverse: cython.bint) -> None:
        k: cython.Py_ssize_t
        i: cython.Py_ssize_t
        for k in range(self._count):
            total: Triple = Triple(0, 0, 0)
            for i in range(3):
                term: Triple = _get(cython.address(self._terms[k, 9 * inverse + 3 * i]))
                total = _mix(1, total, _dot(term, _at(vector, k)), term)
            _put(cython.address(out[3 * k]), total)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _factor_hessian(self, k: cython.Py_ssize_t) -> cython.void:
        """Sets s̃ and R. The Hessian is a sum of outer products, which rotations fold into R."""
        d: Entries = cython.address(self._described[k, 0])
        root: Entries = cython.address(self._root[k, 0])
        z: Triple = _at(self._z, k)
        logs: Triple = _quotient(_get(d + 12), z)
        _put(
            cython.address(self._shadow[3 * k]), _mix(1, _mix(1, _get(d), 1, _get(d + 3)), 1, logs)
        )
        root[0], root[3], root[5] = sqrt(d[12]) / fabs(z.x), 0, 0
        root[1], root[2], root[4] = 0, 0, 0
        if d[13] > 0:
            root[3] = sqrt(d[13]) / z.y
        if d[14] > 0:
            root[5] = sqrt(d[14]) / z.z
        _absorb(root, _times(sqrt(d[15] + d[16]), _get(d + 6)))
        _absorb(root, _get(d))
        if d[16] > 0:
            _absorb(root, _get(d + 3))
        root[0], root[3], root[5] = 1 / root[0], 1 / root[3], 1 / root[5]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _update(self, k: cython.Py_ssize_t) -> cython.bint:
        """Sets the terms of H and of its inverse. False if the iterate is not inside."""
        root: Entries = cython.address(self._root[k, 0])
        s: Triple = _over_transpose(root, _at(self._s, k))
        z: Triple = _times_root(root, _at(self._z, k))
        mu: cython.double = _dot(s, z) / 3
        s_off: Triple = _mix(1, s, -3 * mu / _dot(z, z), z)
        z_off: Triple = _mix(1, z, -mu, _times_root(root, _at(self._conjugate, k)))
        off: cython.double = _dot(s_off, z_off)
        first: Triple = _times(1 / sqrt(3 * mu), s)
        second: Triple
        third: Triple
        if off > _CENTRAL * mu:
            second, third = _times(1 / sqrt(off), s_off), _cross(z, z_off)
        else:
            third = _cross(z, Triple(1, 0, 0) if fabs(z.x) < 1 else Triple(0, 1, 0))
            second = _with_length(sqrt(mu), _cross(z, third))
        third = _with_length(sqrt(mu), third)
        over: cython.double = 1 / _dot(first, _cross(second, third))
        terms: Entries = cython.address(self._terms[k, 0])
        _put(terms, _times_transpose(root, first))
        _put(terms + 3, _times_transpose(root, second))
        _put(terms + 6, _times_transpose(root, third))
        _put(terms + 9, _over_root(root, _times(over, _cross(second, third))))
        _put(terms + 12, _over_root(root, _times(over, _cross(third, first))))
        _put(terms + 15, _over_root(root, _times(over, _cross(first, second))))
        return 0 < fabs(over) < 1e300

    @cython.cfunc
    @cython.exceptval(check=False)
    def _third_derivative(self, k: cython.Py_ssize_t, a: Triple, b: Triple) -> Triple:
        """∇³F(z)[a, b], in the terms of barriers.py."""
        d: Entries = cython.address(self._described[k, 0])
        z: Triple = _at(self._z, k)
        q: Triple = _get(d + 6)
        qa: cython.double = _dot(q, a)
        qb: cython.double = _dot(q, b)
        a_share: Triple = _quotient(a, z)
        b_share: Triple = _quotient(b, z)
        total: Triple = _product(_quotient(_get(d + 12), z), _product(a_share, b_share))
        bend: Triple = _mix(qa * qb, _get(d + 9), -1, _product(q, _mix(qb, a_share, qa, b_share)))
        total = _mix(-2, total, d[15] + d[16], bend)
        i: cython.Py_ssize_t
        for i in range(2):
            g: Triple = _get(d + 3 * i)
            ga: cython.double = _dot(g, a)
            gb: cython.double = _dot(g, b)
            n: cython.double = d[15 + i]
            total = _mix(
                1, total, -1, _mix(n * (qa * gb + qb * ga), q, n * qa * qb + 2 * ga * gb, g)
            )
        return total


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _absorb(root: Entries, v: Triple) -> cython.void:
    """R'R += vv', by Givens rotations."""
    length: cython.double = sqrt(root[0] * root[0] + v.x * v.x)
    cos: cython.double = root[0] / length
    sin: cython.double = v.x / length
    y: cython.double = cos * v.y - sin * root[1]
    z: cython.double = cos * v.z - sin * root[2]
    root[0], root[1], root[2] = length, cos * root[1] + sin * v.y, cos * root[2] + sin * v.z
    length = sqrt(root[3] * root[3] + y * y)
    if length > 0:
        cos, sin = root[3] / length, y / length
        root[3], root[4], z = length, cos * root[4] + sin * z, cos * z - sin * root[4]
    root[5] = sqrt(root[5] * root[5] + z * z)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _times_root(r: Entries, v: Triple) -> Triple:
    return Triple(v.x / r[0] + r[1] * v.y + r[2] * v.z, v.y / r[3] + r[4] * v.z, v.z / r[5])


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _times_transpose(r: Entries, v: Triple) -> Triple:
    return Triple(v.x / r[0], r[1] * v.x + v.y / r[3], r[2] * v.x + r[4] * v.y + v.z / r[5])


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _over_root(r: Entries, v: Triple) -> Triple:
    z: cython.double = v.z * r[5]
    y: cython.double = (v.y - r[4] * z) * r[3]
    return Triple((v.x - r[1] * y - r[2] * z) * r[0], y, z)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _over_transpose(r: Entries, v: Triple) -> Triple:
    x: cython.double = v.x * r[0]
    y: cython.double = (v.y - r[1] * x) * r[3]
    return Triple(x, y, (v.z - r[2] * x - r[4] * y) * r[5])


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _get(entries: Entries) -> Triple:
    return Triple(entries[0], entries[1], entries[2])


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _at(vector: Vector, k: cython.Py_ssize_t) -> Triple:
    return _get(cython.address(vector[3 * k]))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _put(entries: Entries, v: Triple) -> cython.void:
    entries[0], entries[1], entries[2] = v.x, v.y, v.z


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _mix(a: cython.double, u: Triple, b: cython.double, v: Triple) -> Triple:
    return Triple(a * u.x + b * v.x, a * u.y + b * v.y, a * u.z + b * v.z)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _times(a: cython.double, u: Triple) -> Triple:
    return Triple(a * u.x, a * u.y, a * u.z)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _with_length(length: cython.double, u: Triple) -> Triple:
    return _times(length / sqrt(_dot(u, u)), u)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _product(u: Triple, v: Triple) -> Triple:
    return Triple(u.x * v.x, u.y * v.y, u.z * v.z)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _quotient(u: Triple, v: Triple) -> Triple:
    """Entry by entry. Where v is 0 it has no logarithm in the barrier, and the result is unused."""
    return Triple(u.x / v.x, u.y / v.y if v.y else 0, u.z / v.z if v.z else 0)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _dot(u: Triple, v: Triple) -> cython.double:
    return u.x * v.x + u.y * v.y + u.z * v.z


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _cross(u: Triple, v: Triple) -> Triple:
    return Triple(u.y * v.z - u.z * v.y, u.z * v.x - u.x * v.z, u.x * v.y - u.y * v.x)
