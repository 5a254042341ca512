"""BLAS and LAPACK on matrices stored by columns, in place where the routine allows.

These are SciPy's, like the solver's other calls. NumPy has a second pool of threads that would
compete with them, and `scipy.linalg` is slow to import. A symmetric or triangular matrix is given
by its lower triangle, and no matrix may be empty.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.scipy.linalg.cython_blas import (
    dgemm,
    dgemv,
    dsymm,
    dsyrk,
    dtrsm,
)
from cython.cimports.scipy.linalg.cython_lapack import dpotrf, dsyev, dsytrf, dsytrs

from convexdsl.program import Floats

Vector: Any = cython.typedef(cython.double[::1])
Matrix: Any = cython.typedef(cython.double[::1, :])

_NUMBERS = cython.declare(cython.double[2], [0, 1])
_ZERO = cython.declare(cython.p_double, _NUMBERS)
_ONE = cython.declare(cython.p_double, _NUMBERS + 1)
_UNIT = cython.declare(cython.int[1], [1])
_PANEL = 66  # columns of workspace, enough for the blocked algorithms


def cholesky(a: Matrix) -> bool:
    """A = LL', with L left in its place. False unless A is positive definite."""
    n = cython.declare(cython.int[1], [a.shape[0]])
    failure: cython.int = 0
    dpotrf("L", n, _first(a), n, cython.address(failure))
    return not failure


def smallest_eigenvalue(a: Matrix) -> float:
    """Destroys A."""
    n = cython.declare(cython.int[2], [a.shape[0], _PANEL * a.shape[0]])
    values: Matrix = np.full((n[0], 1 + _PANEL), np.nan, order="F")
    failure: cython.int = 0
    found: cython.p_double = _first(values)
    dsyev("N", "L", n, _first(a), n, found, found + n[0], n + 1, cython.address(failure))
    return np.nan if failure else found[0]


def divide(a: Matrix, lower: Matrix, transposed: bool = True) -> None:
    """A = AL⁻ᵀ, or AL⁻¹."""
    n = cython.declare(cython.int[2], [a.shape[0], a.shape[1]])
    dtrsm("R", "L", _side(transposed), "N", n, n + 1, _ONE, _first(lower), n + 1, _first(a), n)


def times_symmetric(a: Matrix, symmetric: Matrix) -> Floats:
    n = cython.declare(cython.int[2], [a.shape[0], a.shape[1]])
    result = np.zeros((n[0], n[1]), order="F")
    out: Matrix = result
    dsymm("R", "L", n, n + 1, _ONE, _first(symmetric), n + 1, _first(a), n, _ZERO, _first(out), n)
    return result


def add_gram(out: Matrix, weight: cython.double, a: Matrix, transposed: bool) -> None:
    """out += weight·AA', or weight·A'A."""
    n = cython.declare(cython.int[3], [out.shape[0], a.shape[0 if transposed else 1], a.shape[0]])
    factor: cython.p_double = cython.address(weight)
    side, source, target = _side(transposed), _first(a), _first(out)
    with cython.nogil:
        dsyrk("L", side, n, n + 1, factor, source, n + 2, _ONE, target, n)


def times(a: Matrix, vector: Vector, transposed: bool) -> Floats:
    """Av, or A'v."""
    n = cython.declare(cython.int[2], [a.shape[0], a.shape[1]])
    result = np.zeros(n[1 if transposed else 0])
    out: Vector = result
    x: cython.p_double = cython.address(vector[0])
    y: cython.p_double = cython.address(out[0])
    dgemv(_side(transposed), n, n + 1, _ONE, _first(a), n, x, _UNIT, _ZERO, y, _UNIT)
    return result


def outer_product(a: Matrix, b: Matrix) -> Floats:
    """AB'"""
    n = cython.declare(cython.int[3], [a.shape[0], b.shape[0], a.shape[1]])
    result = np.zeros((n[0], n[1]), order="F")
    out: Matrix = result
    dgemm("N", "T", n, n + 1, n + 2, _ONE, _first(a), n, _first(b), n + 1, _ZERO, _first(out), n)
    return result


@cython.final
@cython.cclass
class Indefinite:
    """Bunch and Kaufman's factorisation of a symmetric matrix, in its place."""

    singular = cython.declare(cython.int, visibility="readonly")
    _factor: Matrix
    _pivots: cython.int[::1]

    def __init__(self, a: Matrix) -> None:
        n = cython.declare(cython.int[2], [a.shape[0], _PANEL * a.shape[0]])
        work: Vector = np.empty(n[1])
        self._factor, self._pivots = a, np.empty(n[0], dtype=np.int32)
        pivots: cython.p_int = cython.address(self._pivots[0])
        failure: cython.p_int = cython.address(self.singular)
        dsytrf("L", n, _first(a), n, pivots, cython.address(work[0]), n + 1, failure)

    def solve(self, vector: Vector) -> None:
        n = cython.declare(cython.int[2], [self._factor.shape[0], 0])
        pivots: cython.p_int = cython.address(self._pivots[0])
        dsytrs("L", n, _UNIT, _first(self._factor), n, pivots, cython.address(vector[0]), n, n + 1)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _first(a: Matrix) -> cython.p_double:
    return cython.address(a[0, 0])


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _side(transposed: cython.bint) -> cython.p_char:
    if transposed:
        return "T"
    return "N"
