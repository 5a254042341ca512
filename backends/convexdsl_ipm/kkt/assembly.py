"""Numbers the nodes of the reduced matrix, and builds its strict lower triangle, by columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cython
import numpy as np

from convexdsl.program import Floats, Integers, Program
from convexdsl_ipm.kkt.placement import Footprint
from convexdsl_ipm.linalg.system import Flags

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Marks: Any = cython.typedef(cython.uchar[::1])
Signs: Any = cython.typedef(cython.schar[::1])


class Nodes:
    """The items are the columns, the rows and the placements' extras. Those that no placement
    drops are the nodes, in the same order."""

    def __init__(
        self, columns: int, rows: int, items: int, footprints: Sequence[Footprint]
    ) -> None:
        self.of_item = np.zeros(items, np.int32)  # -1 if dropped
        kept, signs = np.empty(items, np.int32), np.empty(items, np.int8)
        weak = np.empty(items, np.uint8)
        signs[:columns], signs[columns:], weak[:] = 1, -1, 1
        first_extra = columns + rows
        for footprint in footprints:
            if extras := len(footprint.extra_signs):
                signs[first_extra : first_extra + extras] = footprint.extra_signs
                first_extra += extras
            _mark(self.of_item, footprint.dropped, weak, footprint.firm)
        count = _number(self.of_item, kept, signs, weak)
        self.kept, self.signs, self.weak = kept[:count], signs[:count], weak[:count]


@cython.cfunc
def _mark(nodes: Indices, dropped: Indices, weak: Marks, firm: Indices) -> cython.void:
    k: cython.Py_ssize_t
    for k in range(dropped.shape[0]):
        nodes[dropped[k]] = -1
    for k in range(firm.shape[0]):
        weak[firm[k]] = 0


@cython.cfunc
def _number(nodes: Indices, kept: Indices, signs: Signs, weak: Marks) -> cython.int:
    count: cython.int = 0
    item: cython.int
    for item in range(nodes.shape[0]):
        if nodes[item] >= 0:
            nodes[item], kept[count] = count, item
            signs[count], weak[count] = signs[item], weak[item]
            count += 1
    return count


class Triangle(NamedTuple):
    starts: Integers
    rows: Integers
    values: Floats  # those of P and A, and zero where only a cone has an entry
    varying: Flags  # where a cone has an entry
    slots: Integers  # each cone entry's place in `values`, or -1 - node on the diagonal
    constants: Floats  # what P and A put there
    curvature: Floats  # the diagonal of P


def assemble(program: Program, nodes: Nodes, footprints: Sequence[Footprint]) -> Triangle:
    """A node with curvature stops being weak."""
    builder = _Builder(program, nodes, footprints)
    builder.sweep(False)
    starts = builder.lay_out()
    size, slots = starts[len(starts) - 1], builder.next_in_row.shape[0]
    triangle = Triangle(
        starts,
        np.empty(size, np.int32),
        np.zeros(size),
        np.zeros(size, np.uint8),
        np.empty(slots, np.int32),
        np.zeros(slots),
        builder.curvature.base,
    )
    builder.rows, builder.values, builder.slots = triangle.rows, triangle.values, triangle.slots
    builder.sweep(True)
    builder.note_cones(triangle.varying, triangle.constants)
    return triangle


@cython.final
@cython.cclass
class _Builder:
    """Visits the rows in order, so that each column comes out sorted with its repeats adjacent.
    The first sweep counts, and the second writes."""

    program: Any
    nodes: Indices
    weak: Marks
    cone_columns: Indices
    first_in_row: Indices  # linked lists of the cones' entries
    next_in_row: Indices
    last_row: Indices
    ends: Indices
    rows: Indices
    values: Vector
    slots: Indices
    curvature: Vector

    def __init__(self, program: Program, nodes: Nodes, footprints: Sequence[Footprint]) -> None:
        self.program, self.nodes, self.weak = program, nodes.of_item, nodes.weak
        count, entries = len(nodes.kept), sum([len(footprint.rows) for footprint in footprints])
        self.first_in_row, self.last_row = np.empty(count, np.int32), np.empty(count, np.int32)
        self.next_in_row = np.empty(entries, np.int32)
        self.cone_columns = np.empty(entries, np.int32)
        self.ends, self.curvature = np.zeros(count, np.int32), np.zeros(program.columns)
        self.first_in_row[:] = -1
        first = 0
        for footprint in footprints:
            if len(footprint.rows):
                self._link(footprint.rows, footprint.columns, first)
                first += len(footprint.rows)

    @cython.cfunc
    def _link(self, rows: Indices, columns: Indices, first: cython.int) -> cython.void:
        k: cython.int
        for k in range(rows.shape[0]):
            one: cython.int = self.nodes[rows[k]]
            other: cython.int = self.nodes[columns[k]]
            row: cython.int = max(one, other)
            self.cone_columns[first + k] = min(one, other)
            self.next_in_row[first + k], self.first_in_row[row] = self.first_in_row[row], first + k

    @cython.cfunc
    def lay_out(self) -> Integers:
        """Turns the first sweep's counts into the columns' starts."""
        result = np.empty(self.ends.shape[0] + 1, np.int32)
        starts: Indices = result
        starts[0] = 0
        j: cython.Py_ssize_t
        for j in range(self.ends.shape[0]):
            starts[j + 1], self.ends[j] = starts[j] + self.ends[j], starts[j]
        return result

    @cython.cfunc
    def note_cones(self, varying: Marks, constants: Vector) -> cython.void:
        k: cython.Py_ssize_t
        for k in range(self.slots.shape[0]):
            if self.slots[k] >= 0:
                varying[self.slots[k]], constants[k] = 1, self.values[self.slots[k]]

    @cython.cfunc
    def sweep(self, write: cython.bint) -> cython.void:
        self.last_row[:] = -1
        self._visit(self.program.quadratic, 0, write)
        self._visit(self.program.matrix, self.program.columns, write)
        item: cython.Py_ssize_t
        for item in range(self.program.columns + self.program.rows, self.nodes.shape[0]):
            self._visit_cones(self.nodes[item], write)

    @cython.cfunc
    def _visit(self, matrix: Any, first_item: cython.int, write: cython.bint) -> cython.void:
        starts: Indices = matrix.indptr
        columns: Indices = matrix.indices
        entries: Vector = matrix.data
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        for i in range(starts.shape[0] - 1):
            row: cython.int = self.nodes[first_item + i]
            if row < 0:
                continue
            for k in range(starts[i], starts[i + 1]):
                column: cython.int = self.nodes[columns[k]]
                if column == row:
                    self.curvature[i] = entries[k]
                    self.weak[row] &= not entries[k] > 0
                elif 0 <= column < row:
                    slot: cython.int = self._place(row, column, write)
                    if write:
                        self.values[slot] = entries[k]
            self._visit_cones(row, write)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _visit_cones(self, row: cython.int, write: cython.bint) -> cython.void:
        k: cython.int = self.first_in_row[row]
        while k >= 0:
            column: cython.int = self.cone_columns[k]
            slot: cython.int = -1 - row if column == row else self._place(row, column, write)
            if write:
                self.slots[k] = slot
            k = self.next_in_row[k]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _place(self, row: cython.int, column: cython.int, write: cython.bint) -> cython.int:
        if self.last_row[column] != row:
            self.last_row[column] = row
            if write:
                self.rows[self.ends[column]] = row
            self.ends[column] += 1
        return self.ends[column] - 1


def refill(
    values: Vector, pivots: Vector, slots: Indices, constants: Vector, entries: Vector
) -> None:
    """values[slots] = constants + entries, where entries that share a slot add up."""
    k: cython.Py_ssize_t
    for k in range(slots.shape[0]):
        if slots[k] >= 0:
            values[slots[k]] = constants[k]
    for k in range(slots.shape[0]):
        if slots[k] >= 0:
            values[slots[k]] += entries[k]
        else:
            pivots[-1 - slots[k]] += entries[k]
