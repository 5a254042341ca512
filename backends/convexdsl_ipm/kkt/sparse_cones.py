"""The two placements of a cone whose scaling is a sparse matrix."""

from dataclasses import replace
from typing import Any

import cython
import numpy as np

from convexdsl.program import Floats, Integers
from convexdsl_ipm.cones.protocol import SparseScaling
from convexdsl_ipm.kkt.placement import Footprint
from convexdsl_ipm.point import Point, Residual

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Size: Any = cython.typedef(cython.Py_ssize_t)

# A scaling's least eigenvalue falls below rounding near the optimum. Raising the diagonal by this
# share keeps its pivots above what the factorisation counts as lost.
_ABOVE_ROUNDING = 2e-15


@cython.final
@cython.cclass
class _Buffer:
    """An array for the cone to read or write, and its entries for the loops here."""

    array: Any
    at: Vector

    def __init__(self, size: int) -> None:
        self.at = self.array = np.empty(size)


@cython.cclass
class _Embedded:
    """Adds sign·G'BG to the matrix, B being the scaling or its inverse, where G has the one entry
    factors[i] in row i, at items[i]."""

    _cone: Any
    _first: Size  # of its pairs
    _sign: cython.int
    _items: Indices
    _factors: Vector
    _nodes: Indices
    _used: Indices
    _entry_factors: Vector
    _diagonal_factors: Vector
    _diagonal: _Buffer
    _entries: _Buffer
    _work: _Buffer
    _product: _Buffer

    def __init__(
        self, cone: SparseScaling, first: int, items: Integers, factors: Floats, sign: int
    ) -> None:
        self._cone, self._first, self._sign = cone, first, sign
        self._items, self._factors = items, factors
        self._work, self._product = _Buffer(len(items)), _Buffer(len(items))

    def footprint(self, first_extra: int) -> Footprint:
        rows, columns, extra_signs = self._cone.pattern()
        extras = np.arange(first_extra, first_extra + len(extra_signs), dtype=np.int32)
        self._nodes = nodes = np.concatenate([self._items, extras])
        factors = np.concatenate([self._factors, np.ones(len(extras))])
        products = factors[rows] * factors[columns]
        self._used = used = np.flatnonzero(products).astype(np.int32)
        self._entry_factors = self._sign * products[used]
        self._diagonal_factors = self._sign * (1 + _ABOVE_ROUNDING) * factors**2
        self._diagonal, self._entries = _Buffer(len(factors)), _Buffer(len(rows))
        return Footprint(
            rows=nodes[rows[used]],
            columns=nodes[columns[used]],
            firm=nodes[factors != 0],
            extra_signs=self._sign * extra_signs,
        )

    def fill(self, diagonal: Vector, entries: Vector) -> None:
        self._cone.fill(self._diagonal.array, self._entries.array, self._sign > 0)
        own_diagonal: Vector = self._diagonal.at
        own_entries: Vector = self._entries.at
        k: Size
        for k in range(self._nodes.shape[0]):
            diagonal[self._nodes[k]] += self._diagonal_factors[k] * own_diagonal[k]
        for k in range(self._used.shape[0]):
            entries[k] = self._entry_factors[k] * own_entries[self._used[k]]

    @cython.cfunc
    def _scaled_work(self) -> Vector:
        """B times the work vector."""
        self._cone.multiply(self._product.array, self._work.array, self._sign > 0)
        return self._product.at


@cython.final
@cython.cclass
class OnRows(_Embedded):
    """The cone's rows stay in the system, with H as their block of E."""

    def __init__(self, cone: SparseScaling, first: int, row_items: Integers) -> None:
        super().__init__(cone, first, row_items, np.ones(len(row_items)), -1)

    def reduce(self, items: Vector, target: Vector, weight: float, residual: Residual) -> None:
        errors: Vector = residual.pairs
        k: Size
        for k in range(self._items.shape[0]):
            items[self._items[k]] = target[self._first + k] - weight * errors[self._first + k]

    def recover(
        self, out: Point, items: Vector, target: Vector, weight: float, residual: Residual
    ) -> None:
        s: Vector = out.s
        z: Vector = out.z
        work: Vector = self._work.at
        k: Size
        for k in range(work.shape[0]):
            work[k] = items[self._items[k]]
        product: Vector = self._scaled_work()
        for k in range(work.shape[0]):
            z[self._first + k] = -work[k]
            s[self._first + k] = target[self._first + k] + product[k]


@cython.final
@cython.cclass
class OnColumns(_Embedded):
    """Each of the cone's rows is a multiple of one column, or a constant. The rows leave the
    system, and the inverse of H joins D."""

    _row_items: Any

    def __init__(
        self,
        cone: SparseScaling,
        first: int,
        row_items: Integers,
        columns: Integers,
        factors: Floats,
    ) -> None:
        super().__init__(cone, first, columns, factors, 1)
        self._row_items = row_items

    def footprint(self, first_extra: int) -> Footprint:
        return replace(super().footprint(first_extra), dropped=self._row_items)

    def reduce(self, items: Vector, target: Vector, weight: float, residual: Residual) -> None:
        errors: Vector = residual.pairs
        work: Vector = self._work.at
        k: Size
        for k in range(work.shape[0]):
            work[k] = target[self._first + k] - weight * errors[self._first + k]
        product: Vector = self._scaled_work()
        for k in range(work.shape[0]):
            items[self._items[k]] += self._factors[k] * product[k]

    def recover(
        self, out: Point, items: Vector, target: Vector, weight: float, residual: Residual
    ) -> None:
        s: Vector = out.s
        z: Vector = out.z
        errors: Vector = residual.pairs
        work: Vector = self._work.at
        k: Size
        for k in range(work.shape[0]):
            pair: Size = self._first + k
            s[pair] = self._factors[k] * items[self._items[k]] + weight * errors[pair]
            work[k] = target[pair] - s[pair]
        product: Vector = self._scaled_work()
        for k in range(work.shape[0]):
            z[self._first + k] = product[k]
