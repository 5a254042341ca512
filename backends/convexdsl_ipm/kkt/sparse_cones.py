"""The two placements of a cone whose scaling is a sparse matrix."""

from dataclasses import replace

import numpy as np

from convexdsl.program import Floats, Integers
from convexdsl_ipm.cones.protocol import SparseScaling
from convexdsl_ipm.kkt.placement import Footprint
from convexdsl_ipm.point import Point, Residual
from convexdsl_ipm.vectors import combine, gather, gather_scaled, rescale, scatter, scatter_add

# A scaling's least eigenvalue falls below rounding near the optimum. Raising the diagonal by this
# share keeps its pivots above what the factorisation counts as lost.
_ABOVE_ROUNDING = 2e-15


class _Embedded:
    """Adds sign·G'BG to the matrix, B being the scaling or its inverse, where G has the one entry
    factors[i] in row i, at items[i]."""

    def __init__(
        self, cone: SparseScaling, first: int, items: Integers, factors: Floats, sign: int
    ) -> None:
        self._cone, self._items, self._factors, self._sign = cone, items, factors, sign
        self._pairs = slice(first, first + len(items))
        self._work, self._product = np.empty((2, len(items)))

    def footprint(self, first_extra: int) -> Footprint:
        rows, columns, extra_signs = self._cone.pattern()
        extras = np.arange(first_extra, first_extra + len(extra_signs), dtype=np.int32)
        self._nodes = np.concatenate([self._items, extras])
        factors = np.concatenate([self._factors, np.ones(len(extras))])
        products = factors[rows] * factors[columns]
        self._used = np.flatnonzero(products).astype(np.int32)
        self._entry_factors = self._sign * products[self._used]
        self._diagonal_factors = self._sign * (1 + _ABOVE_ROUNDING) * factors**2
        self._diagonal, self._entries = np.empty(len(factors)), np.empty(len(rows))
        return Footprint(
            rows=self._nodes[rows[self._used]],
            columns=self._nodes[columns[self._used]],
            firm=self._nodes[factors != 0],
            extra_signs=self._sign * extra_signs,
        )

    def fill(self, diagonal: Floats, entries: Floats) -> None:
        self._cone.fill(self._diagonal, self._entries, self._sign > 0)
        scatter_add(diagonal, self._diagonal, self._nodes, self._diagonal_factors)
        gather_scaled(entries, self._entries, self._used, self._entry_factors)


class OnRows(_Embedded):
    """The cone's rows stay in the system, with H as their block of E."""

    def __init__(self, cone: SparseScaling, first: int, row_items: Integers) -> None:
        super().__init__(cone, first, row_items, np.ones(len(row_items)), -1)

    def reduce(self, items: Floats, target: Floats, weight: float, residual: Residual) -> None:
        combine(self._work, 1, target[self._pairs], -weight, residual.pairs[self._pairs])
        scatter(items, self._work, self._items)

    def recover(
        self, out: Point, items: Floats, target: Floats, weight: float, residual: Residual
    ) -> None:
        gather(self._work, items, self._items)
        rescale(out.z[self._pairs], -1, self._work)
        self._cone.multiply(self._product, self._work, False)
        combine(out.s[self._pairs], 1, target[self._pairs], 1, self._product)


class OnColumns(_Embedded):
    """Each of the cone's rows is a multiple of one column, or a constant. The rows leave the
    system, and the inverse of H joins D."""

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

    def reduce(self, items: Floats, target: Floats, weight: float, residual: Residual) -> None:
        combine(self._work, 1, target[self._pairs], -weight, residual.pairs[self._pairs])
        self._cone.multiply(self._product, self._work, True)
        scatter_add(items, self._product, self._items, self._factors)

    def recover(
        self, out: Point, items: Floats, target: Floats, weight: float, residual: Residual
    ) -> None:
        gather_scaled(self._work, items, self._items, self._factors)
        combine(out.s[self._pairs], 1, self._work, weight, residual.pairs[self._pairs])
        combine(self._work, 1, target[self._pairs], -1, out.s[self._pairs])
        self._cone.multiply(out.z[self._pairs], self._work, True)
