"""Bounds and inequality rows, folded into the diagonal.

The limits on one item v add up to a stiffness θ = Σ z/s and a push p = Σ sign·(z/s)·g, so that its
multiplier changes by p - θ·dv. A column gets θ in D and p in f. A row gets 1/θ in E and p/θ in g.
"""

from typing import Any

import cython
import numpy as np

from convexdsl.program import Floats
from convexdsl_ipm.embedding import Embedding
from convexdsl_ipm.kkt.placement import Footprint
from convexdsl_ipm.point import Point, Residual

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])


@cython.final
@cython.cclass
class Limits:
    _firm: Any
    _items: Indices
    _signs: Vector
    _stiffness: Vector
    _bounds: cython.Py_ssize_t  # their pairs come before the rows'
    _rows: Indices  # the items that are inequality rows
    _compliance: Vector  # their 1/θ

    def __init__(self, embedding: Embedding, stiffness: Floats) -> None:
        self._items = self._firm = embedding.items[: embedding.limits]
        self._signs, self._stiffness, self._bounds = embedding.signs, stiffness, embedding.bounds
        rows: Indices = np.empty(embedding.limits - embedding.bounds, np.int32)
        count: cython.Py_ssize_t = 0
        k: cython.Py_ssize_t
        for k in range(self._bounds, self._items.shape[0]):
            if not (count and rows[count - 1] == self._items[k]):
                rows[count] = self._items[k]
                count += 1
        self._rows, self._compliance = rows[:count], np.empty(count)

    def footprint(self, first_extra: int) -> Footprint:
        return Footprint(firm=self._firm)

    def fill(self, diagonal: Vector, entries: Floats) -> None:
        """Comes before every other placement, while the rows' diagonal is zero."""
        places: Indices = self._items
        stiffness: Vector = self._stiffness
        rows: Indices = self._rows
        compliance: Vector = self._compliance
        k: cython.Py_ssize_t
        for k in range(places.shape[0]):
            diagonal[places[k]] += stiffness[k]
        for k in range(rows.shape[0]):
            compliance[k] = 1 / diagonal[rows[k]]
            diagonal[rows[k]] = -compliance[k]

    def reduce(self, items: Vector, target: Vector, weight: float, residual: Residual) -> None:
        """Comes before every other placement, while an inequality's right-hand side is zero."""
        errors: Vector = residual.pairs
        places: Indices = self._items
        signs: Vector = self._signs
        stiffness: Vector = self._stiffness
        rows: Indices = self._rows
        compliance: Vector = self._compliance
        k: cython.Py_ssize_t
        for k in range(places.shape[0]):
            items[places[k]] += signs[k] * stiffness[k] * (target[k] - weight * errors[k])
        for k in range(rows.shape[0]):
            items[rows[k]] *= compliance[k]

    def recover(
        self, out: Point, items: Vector, target: Vector, weight: float, residual: Residual
    ) -> None:
        ds: Vector = out.s
        dz: Vector = out.z
        errors: Vector = residual.pairs
        places: Indices = self._items
        signs: Vector = self._signs
        stiffness: Vector = self._stiffness
        rows: Indices = self._rows
        compliance: Vector = self._compliance
        count: cython.Py_ssize_t = places.shape[0]
        k: cython.Py_ssize_t
        for k in range(self._bounds):
            ds[k] = signs[k] * items[places[k]] + weight * errors[k]
        # A row's dv = (p - dy)/θ comes from its multiplier, so that the solve's error lands in the
        # primal residual and is not multiplied by a stiffness near 1/μ.
        k = self._bounds
        i: cython.Py_ssize_t
        for i in range(rows.shape[0]):
            if k + 1 < count and places[k + 1] == rows[i]:
                push: float = stiffness[k] * (target[k] - weight * errors[k])
                push -= stiffness[k + 1] * (target[k + 1] - weight * errors[k + 1])
                change: float = (items[rows[i]] + push) * compliance[i]
                ds[k], ds[k + 1] = weight * errors[k] + change, weight * errors[k + 1] - change
                k += 2
            else:
                ds[k] = target[k] + signs[k] * items[rows[i]] * compliance[i]
                k += 1
        for k in range(count):
            dz[k] = stiffness[k] * (target[k] - ds[k])
