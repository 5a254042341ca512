"""The factor of a Schur complement plus a sparse part, with a border of other nodes after it.

The complement is formed in the panels of the sparse LDL', and factored there by its kernels. What
that leaves of the border, the tail, may be indefinite and is factored with pivoting.

Near the optimum of a degenerate problem the matrix A has a condition past 1e16, so forming it loses
directions that its products with vectors still hold. The sharp factorisation gets them back, as in
Cholesky QR: its tail is all of L⁻¹AL⁻ᵀ, built from such products.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from convexdsl import dense
from convexdsl.program import Floats
from convexdsl_ipm.cones.costs import dense_cost
from convexdsl_ipm.cones.protocol import Breakdown
from convexdsl_ipm.kkt.placement import Complement
from convexdsl_ipm.linalg.full import MOST_BYTES, WIDTH, FullLDL
from convexdsl_ipm.memory import require

# Shares of its own size by which each diagonal entry is raised.
_LEAST_LIFT, _MOST_LIFT = 2e-15, 1e-4
_DEPENDENT_LIFT, _FIRST_LIFT = 1e-12, 1e-9
_DEPENDENT_PIVOT = 1e-6  # of its diagonal entry, in the first factorisation
_MOST_SHARP = 2**25  # numbers in the data matrices, if they were dense
_EMPTY = 1e-90  # the pivot of a node that nothing touches


class Cholesky:
    def __init__(self, complement: Complement, border: int, threads: int) -> None:
        self._order = order = len(complement.items)
        needed = 4 * order * (order + 4 * border)
        require(needed, f"a Schur complement of order {order:,}", most=MOST_BYTES)
        self._complement, self._border = complement, border
        self.panels = FullLDL(order, border, threads, dense_cost(order))
        self._lift, self._dependent_shares = _FIRST_LIFT, np.zeros(order)
        self._first, self._sharp = True, False
        # Items whose data no earlier ones span, as the first scaling, the identity, shows.
        self.independent = np.ones(order, dtype=bool)

    def sharpen(self) -> bool:
        """False if it is sharp already, or that would cost too much."""
        order = self._order
        if self._sharp or order * max(order, self._complement.packed_size) > _MOST_SHARP:
            return False
        self._sharp = True
        return True

    def factor(self, add_sparse_part: Callable[[], None], corner: Any) -> None:
        """`add_sparse_part` adds to the panels, and `corner` is the border's own lower triangle."""
        while not self._attempt(add_sparse_part):
            self._lift *= 30
            if self._lift > _MOST_LIFT:
                raise Breakdown
        panels = self.panels
        if self._first:
            self.independent = panels.pivots > _DEPENDENT_PIVOT * self._sizes
            self._dependent_shares[~self.independent] = _DEPENDENT_LIFT
            self._first, self._lift = False, _LEAST_LIFT
        if self._sharp:
            self._factor_tail(self._whitened(add_sparse_part, corner))
        elif self._border:
            coupling = panels.rows(self._order)
            coupling *= np.sqrt(panels.pivots)
            dense.add_gram(corner, -1, coupling, transposed=False)
            self._factor_tail(corner)

    def _attempt(self, add_sparse_part: Callable[[], None]) -> bool:
        panels = self.panels
        panels.entries.fill(0)
        self._complement.add_to(panels.entries, panels.offsets, WIDTH)
        add_sparse_part()
        self._sizes = sizes = panels.diagonal()
        is_diagonal = self._first and np.count_nonzero(panels.entries) == np.count_nonzero(sizes)
        lifts = (self._lift + self._dependent_shares) * sizes + _EMPTY
        return panels.factor(sizes + lifts, is_diagonal)

    def _whitened(self, add_sparse_part: Callable[[], None], corner: Any) -> Floats:
        """TAT', where T is the inverse of L√D with the identity for the border's corner."""
        panels, order = self.panels, self._order
        size, roots = order + self._border, np.sqrt(panels.pivots)
        lower, rest = np.eye(size, order="F"), np.zeros((size, size), order="F")
        lower[:, :order] = panels.rows(0) * roots
        np.fill_diagonal(lower[:order], roots)
        kept = panels.entries.copy()
        panels.entries.fill(0)
        add_sparse_part()
        rest[:, :order], rest[order:, order:] = panels.rows(0), corner
        np.einsum("ii->i", rest)[:order] += self._dependent_shares * self._sizes + _EMPTY
        panels.entries[:] = kept

        inverse = np.eye(size, order="F")
        dense.divide(inverse, lower, transposed=False)
        inner = dense.times_symmetric(inverse, rest)
        self._complement.add_products(inner[:, :order], inverse[:, :order])
        dense.divide(inner, lower)
        np.einsum("ii->i", inner)[:order] += _LEAST_LIFT
        return inner

    def _factor_tail(self, matrix: Floats) -> None:
        tail = dense.Indefinite(matrix)
        if tail.singular:
            raise Breakdown
        roots, is_sharp = np.sqrt(self.panels.pivots), self._sharp

        def solve(own: Floats, border: Floats) -> None:
            if not is_sharp:
                return tail.solve(border)
            tail.solve(whole := np.concatenate([own / roots, border]))
            own[:], border[:] = whole[: len(own)] * roots, whole[len(own) :]

        self.panels.between_sweeps(solve)
