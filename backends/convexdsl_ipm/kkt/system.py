"""Factors the reduced matrix, and solves the Newton equations with τ held fixed.

    (the change in the residuals) = -weight·residual,    ds + H dz = target

Regularisation adds to the diagonal alone, so it is proximal: it damps the step and leaves the
solution where it is.
"""

from collections.abc import Sequence
from typing import Any

import cython
import numpy as np

from convexdsl.program import Floats, Program
from convexdsl_ipm.kkt.assembly import refill
from convexdsl_ipm.kkt.placement import Placement
from convexdsl_ipm.kkt.planning import Plan
from convexdsl_ipm.point import Point, Residual, Shape

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])


@cython.final
@cython.cclass
class _Items:
    """A vector over the items, with room for those that are kept as nodes."""

    items: Any
    nodes: Any
    values: Vector  # of the items
    _kept: Indices
    _kept_values: Vector

    def __init__(self, items: int, kept: Indices) -> None:
        self.values = self.items = np.zeros(items)
        self.nodes = self.items if kept.shape[0] == items else np.zeros(kept.shape[0])
        self._kept, self._kept_values = kept, self.nodes

    @cython.cfunc
    def to_nodes(self) -> Floats:
        k: cython.Py_ssize_t
        if self.nodes is not self.items:
            for k in range(self._kept.shape[0]):
                self._kept_values[k] = self.values[self._kept[k]]
        return self.nodes

    @cython.cfunc
    def from_nodes(self) -> Floats:
        k: cython.Py_ssize_t
        if self.nodes is not self.items:
            for k in range(self._kept.shape[0]):
                self.values[self._kept[k]] = self._kept_values[k]
        return self.items


@cython.final
@cython.cclass
class ReducedSystem:
    plan = cython.declare(object, visibility="readonly")
    no_target = cython.declare(object, visibility="readonly")
    _placements: list[Placement]
    _solver: Any
    _columns: cython.Py_ssize_t
    _rows: cython.Py_ssize_t
    _diagonal: _Items
    _first: _Items
    _second: _Items

    def __init__(
        self,
        program: Program,
        shape: Shape,
        placements: list[Placement],
        threads: int,
        stable: bool,
    ) -> None:
        self.plan = plan = Plan(program, placements, threads, stable)
        self.no_target = np.zeros(shape.pairs)
        self._placements, self._solver = placements, plan.solver
        self._columns, self._rows = shape.columns, shape.rows
        items, kept = len(plan.nodes.of_item), plan.nodes.kept
        self._diagonal, self._first, self._second = [_Items(items, kept) for _ in range(3)]

    def factor(self, primal: float, dual: float) -> int:
        """With these regularisations. Returns how many pivots had to be replaced."""
        plan, diagonal = self.plan, self._diagonal
        triangle = plan.triangle
        _fill(diagonal.values, 1, triangle.curvature, self._columns)
        for placement, entries in zip(self._placements, plan.entry_parts):  # noqa: B905
            placement.fill(diagonal.items, entries)
        self._regularise(primal, dual)
        pivots = diagonal.to_nodes()
        if len(plan.entries):
            refill(triangle.values, pivots, triangle.slots, triangle.constants, plan.entries)
        return self._solver.factor(pivots)

    @cython.cfunc
    def _regularise(self, primal: float, dual: float) -> cython.void:
        """A complement's eigenvalues can rightly lie far below any fixed term, so it is spared."""
        diagonal: Vector = self._diagonal.values
        spared = self.plan.spared()
        if spared is not None:
            before = self._diagonal.items[spared]
        i: cython.Py_ssize_t
        for i in range(self._columns):
            diagonal[i] += primal
        for i in range(self._columns, self._columns + self._rows):
            diagonal[i] -= dual
        if spared is not None:
            self._diagonal.items[spared] = before

    def solve(self, out: Point, weight: float, residual: Residual, target: Floats) -> None:
        self._solver.solve(self._reduce(self._first, weight, residual, target))
        self._recover(out, self._first, weight, residual, target)

    def solve_pair(
        self,
        outs: Sequence[Point],
        weights: Sequence[float],
        residuals: Sequence[Residual],
        target: Floats,
    ) -> None:
        """Two systems with one target, in one sweep over the factor."""
        self._solver.solve_pair(
            self._reduce(self._first, weights[0], residuals[0], target),
            self._reduce(self._second, weights[1], residuals[1], target),
        )
        self._recover(outs[0], self._first, weights[0], residuals[0], target)
        self._recover(outs[1], self._second, weights[1], residuals[1], target)

    @cython.cfunc
    def _reduce(self, side: _Items, weight: float, residual: Residual, target: Floats) -> Floats:
        _fill(side.values, -weight, residual.whole, self._columns + self._rows)
        for placement in self._placements:
            placement.reduce(side.items, target, weight, residual)
        return side.to_nodes()

    @cython.cfunc
    def _recover(
        self, out: Point, side: _Items, weight: float, residual: Residual, target: Floats
    ) -> cython.void:
        items = side.from_nodes()
        for placement in self._placements:
            placement.recover(out, items, target, weight, residual)
        solution: Vector = side.values
        x: Vector = out.x
        y: Vector = out.y
        i: cython.Py_ssize_t
        for i in range(self._columns):
            x[i] = solution[i]
        for i in range(self._rows):
            y[i] = -solution[self._columns + i]


@cython.cfunc
@cython.exceptval(check=False)
def _fill(out: Vector, factor: float, source: Vector, count: cython.Py_ssize_t) -> cython.void:
    """out = factor·source on the first so many entries, and 0 on the rest."""
    i: cython.Py_ssize_t
    for i in range(count):
        out[i] = factor * source[i]
    for i in range(count, out.shape[0]):
        out[i] = 0
