"""Compiled passes over a program's rows, and over the terms that are single columns."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs

from convexdsl.program import Floats

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Given: Any = cython.typedef(cython.const[cython.double][:])
GivenIndices: Any = cython.typedef(cython.const[cython.int][::1])
Places: Any = cython.typedef(cython.const[cython.Py_ssize_t][:])

_LOSS = cython.declare(cython.char, 0)
_L1 = cython.declare(cython.char, 1)
_RIDGE = cython.declare(cython.char, 2)


def row_ends(matrix: Any) -> tuple[np.ndarray, Floats]:
    """Each row's last column, or -1; and its factor if it has no other, or 0."""
    pointers: GivenIndices = matrix.indptr
    columns: GivenIndices = matrix.indices
    entries: Given = matrix.data
    last: Indices = np.empty(pointers.shape[0] - 1, np.int32)
    factors: Vector = np.empty(last.shape[0])
    i: cython.Py_ssize_t
    for i in range(last.shape[0]):
        length: cython.int = pointers[i + 1] - pointers[i]
        last[i] = columns[pointers[i + 1] - 1] if length else -1
        factors[i] = entries[pointers[i]] if length == 1 else 0
    return np.asarray(last), np.asarray(factors)


@cython.final
@cython.cclass
class Singles:
    """Those of some terms that are multiples of |w[j]| or of w[j]², and so penalties."""

    _kinds: cython.char[::1]
    _rows: Places
    _owners: Places
    _upper: Given
    _softness: Given
    _starts: GivenIndices
    _columns: GivenIndices
    _factors: Given
    count = cython.declare(cython.Py_ssize_t, visibility="readonly")

    def __init__(self, program: Any, terms: Any) -> None:
        self._rows, self._owners = terms.rows, terms.owners
        self._upper, self._softness = terms.ramp.upper, terms.ramp.softness
        matrix = program.matrix
        self._starts, self._columns, self._factors = matrix.indptr, matrix.indices, matrix.data
        self._kinds, self.count = np.zeros(len(terms.rows), np.int8), 0
        lower: Given = terms.ramp.lower
        kinks: Given = terms.kinks
        offset: Given = program.offset
        k: cython.Py_ssize_t
        for k in range(self._kinds.shape[0]):
            row: cython.Py_ssize_t = self._rows[k]
            is_single: cython.bint = self._starts[row + 1] - self._starts[row] == 1
            if is_single and lower[k] == -self._upper[k] and offset[row] == kinks[k]:
                if self._softness[k] == 0:
                    self._kinds[k] = _L1
                elif self._upper[k] == INFINITY:
                    self._kinds[k] = _RIDGE
                self.count += self._kinds[k] != _LOSS

    def others(self) -> np.ndarray:
        """A mask of the terms."""
        return np.asarray(self._kinds) == _LOSS

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _size(self, k: cython.Py_ssize_t, weights: Given) -> cython.double:
        """What the term adds to its column's ℓ1 weight or ridge."""
        factor: cython.double = fabs(self._factors[self._starts[self._rows[k]]])
        own: cython.double = self._upper[k] if self._kinds[k] == _L1 else factor / self._softness[k]
        return weights[self._owners[k]] * factor * own

    def add(self, weights: Given, l1: Vector, ridge: Vector) -> None:
        """Adds Σ weights·x, over the columns that own the terms, to a penalty."""
        k: cython.Py_ssize_t
        for k in range(self._kinds.shape[0]):
            if self._kinds[k] == _L1:
                l1[self._columns[self._starts[self._rows[k]]]] += self._size(k, weights)
            elif self._kinds[k] == _RIDGE:
                ridge[self._columns[self._starts[self._rows[k]]]] += self._size(k, weights)

    def write(self, y: Vector, split: Any, penalty: Any, weights: Given) -> None:
        """The rows' multipliers: each term takes its share of its column's slope."""
        l1_slopes: Given = split.l1
        ridge_slopes: Given = split.ridge
        l1: Given = penalty.l1
        ridge: Given = penalty.ridge
        k: cython.Py_ssize_t
        for k in range(self._kinds.shape[0]):
            if self._kinds[k] != _LOSS:
                row: cython.Py_ssize_t = self._rows[k]
                entry: cython.int = self._starts[row]
                j: cython.int = self._columns[entry]
                slope: cython.double = l1_slopes[j] if self._kinds[k] == _L1 else ridge_slopes[j]
                total: cython.double = l1[j] if self._kinds[k] == _L1 else ridge[j]
                if slope != 0:
                    y[row] = -slope * (self._size(k, weights) / (total * self._factors[entry]))
