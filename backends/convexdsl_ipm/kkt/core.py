"""Solves a reduced system that is mostly one dense Schur complement, in place.

The nodes that the complement covers are the core. Leaves, such as inequality rows, touch only the
core and are folded into it. The core is then factored, and the few other nodes come last. All of
it is done with the sign that makes the core positive.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, tril

from convexdsl import dense
from convexdsl.program import Floats, Integers
from convexdsl.ragged import Indices
from convexdsl_ipm.cones.costs import dense_cost
from convexdsl_ipm.kkt.assembly import Triangle
from convexdsl_ipm.kkt.cholesky import Cholesky
from convexdsl_ipm.kkt.placement import Complement
from convexdsl_ipm.linalg.full import WIDTH

_CORE, _LEAF, _REST = range(3)
_FEW = 30  # other nodes, beyond half as many as the core has
_NO_CORNER = np.empty((0, 0))


def plan_core(
    triangle: Triangle,
    complement: Complement,
    nodes: Integers,
    firm_signs: NDArray[np.int8],
    threads: int,
    stable: bool,
) -> "Core | None":
    """None if too much lies outside the core, or if the order must be `stable` and anything but
    leaves does. `nodes` are the complement's, and `firm_signs` is 0 for a weak node."""
    rows = triangle.rows
    columns = np.arange(len(firm_signs)).repeat(triangle.starts[1:] - triangle.starts[:-1])
    kinds = np.where(firm_signs == -complement.sign, _LEAF, _REST)
    kinds[nodes] = _CORE
    apart = (kinds[rows] != _CORE) & (kinds[columns] != _CORE)
    kinds[rows[apart]] = kinds[columns[apart]] = _REST
    if np.count_nonzero(kinds == _REST) > (0 if stable else len(nodes) / 2 + _FEW):
        return None
    return Core(_Parts(kinds, rows, columns), triangle.values, complement, threads)


class _Parts:
    """The entries outside the complement, by the kinds of node that they join."""

    def __init__(self, kinds: Indices, rows: Indices, columns: Indices) -> None:
        self.nodes = [(kinds == kind).nonzero()[0] for kind in range(3)]
        places = np.empty(len(kinds), dtype=np.int32)
        for nodes in self.nodes:
            places[nodes] = np.arange(len(nodes))
        swap = kinds[rows] < kinds[columns]
        rows, columns = np.where(swap, columns, rows), np.where(swap, rows, columns)
        self._pairs = 3 * kinds[rows] + kinds[columns]
        self._places = places[rows], places[columns]

    def between(self, row_kind: int, column_kind: int) -> tuple[tuple[Any, Any], Any]:
        """Their places in that block, and in the triangle's values."""
        sources = (self._pairs == 3 * row_kind + column_kind).nonzero()[0]
        return (self._places[0][sources], self._places[1][sources]), sources


class Core:
    def __init__(self, parts: _Parts, values: Floats, complement: Complement, threads: int) -> None:
        self._values, self._sign = values, complement.sign
        self._core, self._leaves, self._rest = parts.nodes
        self._nodes = np.concatenate([self._core, self._rest])
        order, leaves, rest = (len(nodes) for nodes in parts.nodes)
        self.cholesky = Cholesky(complement, rest, threads)
        self._panels = self.cholesky.panels
        self._stems, self._corner = parts.between(_LEAF, _CORE), parts.between(_REST, _REST)
        (rows, columns), inner = parts.between(_CORE, _CORE)
        (border_rows, border_columns), border = parts.between(_REST, _CORE)
        self._sources = np.concatenate([inner, border])
        self._slots = self._slots_of(
            np.concatenate([rows, order + border_rows]), np.concatenate([columns, border_columns])
        )
        self._dense_stems = leaves * order < 8 * len(self._stems[1]) + 4000
        self.factor_cost = 2e4 + dense_cost(order + rest) + 20 * len(values)
        self.solve_cost = 5e3 + (order + rest) ** 2 / 6 + 2 * len(values)

    def _slots_of(self, rows: Indices, columns: Indices) -> Indices:
        return self._panels.offsets[columns] + WIDTH * self._panels.places[rows]

    def factor(self, diagonal: Floats, magnitudes: Floats | None = None) -> int:
        self._diagonal, self._entries = self._sign * diagonal, self._sign * self._values
        if len(self._leaves):
            self._scale_stems()
        corner = _NO_CORNER
        if len(self._rest):
            corner = np.diag(self._diagonal[self._rest]).T
            corner[self._corner[0]] = self._entries[self._corner[1]]
        self.cholesky.factor(self._add_sparse_part, corner)
        return 0

    def _scale_stems(self) -> None:
        self._roots = np.sqrt(-self._diagonal[self._leaves])
        places, sources = self._stems
        entries = self._entries[sources] / self._roots[places[0]]
        shape = len(self._leaves), len(self._core)
        if self._dense_stems:
            self._scaled: Any = np.zeros(shape, order="F")
            self._scaled[places] = entries
        else:
            self._scaled = csr_array((entries, places), shape=shape)

    def _add_sparse_part(self) -> None:
        """All of the core's columns but the complement."""
        panels = self._panels
        panels.add_to_diagonal(self._diagonal[self._core])
        if len(self._slots):
            panels.entries[self._slots] += self._entries[self._sources]
        if len(self._leaves) and self._dense_stems:
            folded = np.zeros((len(self._core),) * 2, order="F")
            dense.add_gram(folded, 1, self._scaled, transposed=True)
            panels.add(folded)
        elif len(self._leaves):
            listed = tril(self._scaled.T @ self._scaled, format="coo")
            panels.entries[self._slots_of(*listed.coords)] += listed.data

    def solve(self, side: Floats) -> None:
        own, core = side[self._nodes], slice(len(self._core))
        if len(self._leaves):
            leaves = side[self._leaves] / self._roots
            own[core] += _times(self._scaled, leaves, transposed=True)
        side[self._nodes] = own = self._panels.solve(own)
        if len(self._leaves):
            side[self._leaves] = (_times(self._scaled, own[core]) - leaves) / self._roots
        if self._sign < 0:
            np.negative(side, out=side)

    def solve_pair(self, first: Floats, second: Floats) -> None:
        self.solve(first)
        self.solve(second)


def _times(matrix: Any, vector: Floats, transposed: bool = False) -> Floats:
    if isinstance(matrix, np.ndarray):
        return dense.times(matrix, vector, transposed)
    return (matrix.T if transposed else matrix) @ vector
