"""The factor L of a Schur complement plus a sparse part, to single or to doubled accuracy.

Near the optimum of a degenerate problem the matrix A has a condition past 1e16, so forming it loses
directions that its products with vectors still hold. The sharp factorisation gets them back: it
builds L⁻¹AL⁻ᵀ from such products and factors that too, as in Cholesky QR.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from convexdsl import dense
from convexdsl.program import Floats
from convexdsl_ipm.cones.protocol import Breakdown
from convexdsl_ipm.kkt.placement import Complement
from convexdsl_ipm.linalg.threads import blas_threads
from convexdsl_ipm.memory import require

# Shares of its own size by which each diagonal entry is raised.
_LEAST_LIFT, _MOST_LIFT = 1e-15, 1e-4
_DEPENDENT_LIFT, _FIRST_LIFT = 1e-12, 1e-9
_DEPENDENT_PIVOT = 1e-6  # of its diagonal entry, in the first factorisation
_MOST_SHARP = 2**25  # numbers in the data matrices, if they were dense
_THREADED_ORDER = 500
_EMPTY = 1e-150  # the pivot of a node that nothing touches


class Cholesky:
    def __init__(self, complement: Complement, threads: int) -> None:
        order = len(complement.items)
        require(8 * order**2, f"a Schur complement of order {order:,}")
        self._complement = complement
        self._lower = np.zeros((order, order), order="F")
        self._diagonal = np.einsum("ii->i", self._lower)
        self._lift = _FIRST_LIFT
        self._sharp = False
        self._threads = threads if order >= _THREADED_ORDER else 1
        # Items whose data no earlier ones span, as the first scaling, the identity, shows.
        self.independent = np.ones(order, dtype=bool)
        self._dependent_shares = np.zeros(order)
        self._first = True

    def sharpen(self) -> bool:
        """False if it is sharp already, or that would cost too much."""
        order = len(self._lower)
        if self._sharp or order * max(order, self._complement.packed_size) > _MOST_SHARP:
            return False
        self._sharp = True
        return True

    def threaded(self) -> AbstractContextManager[Any]:
        return blas_threads(self._threads) if self._threads > 1 else nullcontext()

    def factor(self, add_sparse_part: Callable[[Floats], None]) -> None:
        while not self._attempt(add_sparse_part):
            self._lift *= 30
            if self._lift > _MOST_LIFT:
                raise Breakdown
        if self._first:
            self.independent = self._diagonal**2 > _DEPENDENT_PIVOT * self._sizes
            self._dependent_shares[~self.independent] = _DEPENDENT_LIFT
            self._first, self._lift = False, _LEAST_LIFT
        if self._sharp:
            with self.threaded():
                self._factor_again(add_sparse_part)

    def _attempt(self, add_sparse_part: Callable[[Floats], None]) -> bool:
        self._lower.fill(0)
        self._complement.add_to(self._lower)
        add_sparse_part(self._lower)
        self._sizes = self._diagonal.copy()
        self._diagonal += self._sizes * self._lift + self._dependent_lifts()
        if self._first and np.count_nonzero(self._lower) == np.count_nonzero(self._diagonal > 0):
            np.sqrt(self._diagonal, out=self._diagonal)  # the data are orthogonal
            return bool(self._diagonal.all())
        with self.threaded():
            return dense.cholesky(self._lower)

    def _dependent_lifts(self) -> Floats:
        return self._dependent_shares * self._sizes + _EMPTY

    def _factor_again(self, add_sparse_part: Callable[[Floats], None]) -> None:
        inverse, rest = np.eye(len(self._lower), order="F"), np.zeros_like(self._lower)
        dense.divide(inverse, self._lower, transposed=False)
        add_sparse_part(rest)
        np.einsum("ii->i", rest)[:] += self._dependent_lifts()
        inner = dense.times_symmetric(inverse, rest)
        self._complement.add_products(inner, inverse)
        self.whiten(inner)
        np.einsum("ii->i", inner)[:] += _LEAST_LIFT
        if dense.cholesky(inner):
            dense.multiply(self._lower, inner)

    def whiten(self, matrix: Floats) -> None:
        """Multiplies by L⁻ᵀ on the right."""
        dense.divide(matrix, self._lower)

    def forward(self, vector: Floats) -> None:
        dense.substitute(vector, self._lower, transposed=False)

    def backward(self, vector: Floats) -> None:
        dense.substitute(vector, self._lower, transposed=True)
