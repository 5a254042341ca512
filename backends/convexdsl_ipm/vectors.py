"""Vector loops that allocate nothing and never wake BLAS's threads.

They are compiled so that sums may be reordered and maxima ignore NaN, which lets them vectorise.
"""

from typing import Any

import cython
from cython.cimports.libc.math import fabs

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])


def combine(out: Vector, a: cython.double, u: Vector, b: cython.double, v: Vector) -> None:
    """out = a·u + b·v"""
    i: cython.Py_ssize_t
    for i in range(out.shape[0]):
        out[i] = a * u[i] + b * v[i]


def rescale(out: Vector, a: cython.double, u: Vector) -> None:
    """out = a·u, over the length of out"""
    i: cython.Py_ssize_t
    for i in range(out.shape[0]):
        out[i] = a * u[i]


def clear(out: Vector) -> None:
    out[:] = 0


def dot(u: Vector, v: Vector) -> float:
    total: cython.double = 0
    i: cython.Py_ssize_t
    for i in range(u.shape[0]):
        total += u[i] * v[i]
    return total


def summary(
    residual: Vector, weights: Vector, constants: Vector
) -> tuple[float, float, float, float]:
    """max |residual|, max |weights|, Σ |residual·weights| and weights'constants"""
    largest: cython.double = 0
    heaviest: cython.double = 0
    hidden: cython.double = 0
    price: cython.double = 0
    i: cython.Py_ssize_t
    for i in range(residual.shape[0]):
        largest = max(largest, fabs(residual[i]))
        heaviest = max(heaviest, fabs(weights[i]))
        hidden += fabs(residual[i] * weights[i])
        price += weights[i] * constants[i]
    return largest, heaviest, hidden, price


def cross_products(s: Vector, z: Vector, ds: Vector, dz: Vector) -> tuple[float, float, float]:
    """ds'z, s'dz and ds'dz"""
    primal: cython.double = 0
    dual: cython.double = 0
    both: cython.double = 0
    i: cython.Py_ssize_t
    for i in range(s.shape[0]):
        primal += ds[i] * z[i]
        dual += s[i] * dz[i]
        both += ds[i] * dz[i]
    return primal, dual, both


def advance(u: Vector, before: Vector, a: cython.double, b: cython.double, v: Vector) -> None:
    """before = u, and then u = a·u + b·v"""
    i: cython.Py_ssize_t
    for i in range(u.shape[0]):
        value: cython.double = u[i]
        before[i], u[i] = value, a * value + b * v[i]


def peak(u: Vector) -> float:
    """max |u|"""
    largest: cython.double = 0
    i: cython.Py_ssize_t
    for i in range(u.shape[0]):
        largest = max(largest, fabs(u[i]))
    return largest


def add_and_peak(u: Vector, b: cython.double, v: Vector) -> float:
    """u += b·v, and then max |u|"""
    largest: cython.double = 0
    i: cython.Py_ssize_t
    for i in range(u.shape[0]):
        u[i] += b * v[i]
        largest = max(largest, fabs(u[i]))
    return largest


def gather_scaled(out: Vector, source: Vector, places: Indices, factors: Vector) -> None:
    """out = factors · source[places]"""
    i: cython.Py_ssize_t
    for i in range(places.shape[0]):
        out[i] = factors[i] * source[places[i]]


def scatter_scaled(out: Vector, source: Vector, places: Indices, factors: Vector) -> None:
    """out[places] = factors · source"""
    i: cython.Py_ssize_t
    for i in range(places.shape[0]):
        out[places[i]] = factors[i] * source[i]


def view(vector: Vector) -> Any:
    """The same memory in a form that compiled functions take three times faster
    than an array. It has none of NumPy's methods."""
    return vector
