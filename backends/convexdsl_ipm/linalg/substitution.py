"""Solves L D L' x = b, for one right-hand side or for two in the same sweep.

Two right-hand sides are interleaved. An inlined function's `sides` and `lanes` are constants at
each call, so that its loops unroll into registers.
"""

from typing import Any

import cython
import numpy as np

Vector: Any = cython.typedef(cython.double[::1])
Strided: Any = cython.typedef(cython.double[:])
Indices: Any = cython.typedef(cython.int[::1])
Table: Any = cython.typedef(cython.int[:, ::1])
Size: Any = cython.typedef(cython.Py_ssize_t)
Panel: Any = cython.struct(
    first=cython.int, width=cython.int, stride=cython.int,
    row_start=cython.int, height=cython.int, offset=cython.int,
)  # fmt: skip
# Some columns of a panel from some row down, and the position of the first column.
Block: Any = cython.struct(
    at=cython.p_double, stride=Size, width=Size, rows=cython.p_int, height=Size, first=Size
)

# A panel's columns of padding stand over the next unknowns, or over this many zeros at the end.
PADDING = cython.declare(Size, 3)


@cython.final
@cython.cclass
class Substitution:
    order: Indices
    runs: Table
    panels: Table
    rows: Indices
    entries: Vector
    reciprocals: Vector
    work = cython.declare(Vector, visibility="readonly")  # the right-hand sides, in pivot order
    # What to call between the sweeps, for one right-hand side and for two.
    between = cython.declare(object, visibility="public")

    def __init__(self, layout: Any, factor: Any, order: Indices) -> None:
        """`order` may go on past the layout's columns, with nodes that another solver handles."""
        self.order = order
        self.runs, self.panels, self.rows = layout.runs, layout.panels, layout.rows
        self.entries, self.reciprocals = factor.entries, factor.reciprocals
        room: Size = 2 * (len(order) + PADDING)
        self.work = factor.diagonal if len(factor.diagonal) >= room else np.empty(room)

    def solve(self, rhs: Strided) -> None:
        self._solve(rhs, rhs, 1)

    def solve_pair(self, rhs1: Strided, rhs2: Strided) -> None:
        self._solve(rhs1, rhs2, 2)

    @cython.cfunc
    @cython.inline
    def _solve(self, rhs1: Strided, rhs2: Strided, sides: Size) -> cython.void:
        x: cython.p_double = cython.address(self.work[0])
        n: Size = len(self.order)
        k: Size
        if len(rhs1) != n or len(rhs2) != n:
            raise ValueError("a right-hand side has the wrong length")
        for k in range(n):
            x[sides * k] = rhs1[self.order[k]]
            if sides == 2:
                x[sides * k + 1] = rhs2[self.order[k]]
        for k in range(sides * PADDING):
            x[sides * n + k] = 0
        for k in range(len(self.runs) - 1):
            self._sweep_run(k, x, sides, True)
        for k in range(len(self.panels)):
            _forward_panel(self._block(k), x, sides)
        if self.between is not None:
            self.between[sides - 1]()
        for k in range(len(self.panels) - 1, -1, -1):
            _backward_panel(self._block(k), cython.address(self.reciprocals[0]), x, sides)
        for k in range(len(self.runs) - 2, -1, -1):
            self._sweep_run(k, x, sides, False)
        for k in range(n):
            rhs1[self.order[k]] = x[sides * k]
            if sides == 2:
                rhs2[self.order[k]] = x[sides * k + 1]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _block(self, s: Size) -> Block:
        panel: Panel = cython.cast(cython.pointer[Panel], cython.address(self.panels[s, 0]))[0]
        at: cython.p_double = cython.address(self.entries[panel.offset])
        rows: cython.p_int = cython.address(self.rows[panel.row_start])
        return Block(at, panel.stride, panel.width, rows, panel.height, panel.first)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _sweep_run(
        self, run: Size, x: cython.p_double, sides: Size, forward: cython.bint
    ) -> cython.void:
        length: Size = self.runs[run, 1]
        if length == 1:
            self._sweep_columns(run, x, sides, forward, 1)
        elif length == 2:
            self._sweep_columns(run, x, sides, forward, 2)
        elif length == 3:
            self._sweep_columns(run, x, sides, forward, 3)
        elif length == 4:
            self._sweep_columns(run, x, sides, forward, 4)
        else:
            self._sweep_columns(run, x, sides, forward, length)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _sweep_columns(
        self, run: Size, x: cython.p_double, sides: Size, forward: cython.bint, lanes: Size
    ) -> cython.void:
        start: Size = self.runs[run if forward else run + 1, 2]
        column: cython.p_double = cython.address(self.entries[0]) + start
        rows: cython.p_int = cython.address(self.rows[0]) + start
        j: Size
        if forward:
            for j in range(self.runs[run, 0], self.runs[run + 1, 0]):
                _forward_column(column, rows, x + sides * j, x, sides, lanes)
                column += lanes
                rows += lanes
        else:
            for j in range(self.runs[run + 1, 0] - 1, self.runs[run, 0] - 1, -1):
                column -= lanes
                rows -= lanes
                _backward_column(column, rows, self.reciprocals[j], x + sides * j, x, sides, lanes)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _forward_column(
    column: cython.p_double,
    rows: cython.p_int,
    own: cython.p_double,
    x: cython.p_double,
    sides: Size,
    lanes: Size,
) -> cython.void:
    x0: cython.double = own[0]
    x1: cython.double = own[sides - 1]
    i: Size
    for i in range(lanes):
        _subtract(x + sides * rows[i], column[i], x0, x1, sides)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _backward_column(
    column: cython.p_double,
    rows: cython.p_int,
    reciprocal: cython.double,
    own: cython.p_double,
    x: cython.p_double,
    sides: Size,
    lanes: Size,
) -> cython.void:
    """The sum runs upwards, so that the newest unknown is needed last."""
    x0: cython.double = own[0] * reciprocal
    x1: cython.double = own[sides - 1] * reciprocal
    i: Size
    for i in range(lanes - 1, -1, -1):
        other: cython.p_double = x + sides * rows[i]
        x0 -= column[i] * other[0]
        x1 -= column[i] * other[sides - 1]
    own[0], own[sides - 1] = x0, x1


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _forward_panel(panel: Block, x: cython.p_double, sides: Size) -> cython.void:
    """The triangle goes four columns at a time, and then the rows below it."""
    left: Size
    for left in range(0, panel.width, 4):
        right: Size = min(left + 4, panel.width)
        _sweep_corner(_part(panel, left, right, left), x, sides, True)
        if right < panel.width:
            _forward_rows(_part(panel, right, panel.width, left), x, sides, 4)
    _sweep_below(panel, x, sides, True)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _backward_panel(
    panel: Block, reciprocals: cython.p_double, x: cython.p_double, sides: Size
) -> cython.void:
    own: cython.p_double = x + sides * panel.first
    left: Size
    j: Size
    for j in range(sides * panel.width):
        own[j] *= reciprocals[panel.first + j // sides]
    _sweep_below(panel, x, sides, False)
    for left in range((panel.width - 1) & -4, -1, -4):
        right: Size = min(left + 4, panel.width)
        if right < panel.width:
            _backward_rows(_part(panel, right, panel.width, left), x, sides, 4)
        _sweep_corner(_part(panel, left, right, left), x, sides, False)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _sweep_corner(
    corner: Block, x: cython.p_double, sides: Size, forward: cython.bint
) -> cython.void:
    """A triangle of up to four rows."""
    own: cython.p_double = x + sides * corner.first
    step: Size
    j: Size
    for step in range(1, 4):
        i: Size = step if forward else 4 - step
        for j in range(3):
            if j < i < corner.height:
                entry: cython.double = corner.at[i * corner.stride + j]
                known: cython.p_double = own + sides * (j if forward else i)
                other: cython.p_double = own + sides * (i if forward else j)
                _subtract(other, entry, known[0], known[sides - 1], sides)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _subtract(
    x: cython.p_double, entry: cython.double, x0: cython.double, x1: cython.double, sides: Size
) -> cython.void:
    x[0] -= entry * x0
    if sides == 2:
        x[1] -= entry * x1


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _part(panel: Block, top: Size, bottom: Size, left: Size) -> Block:
    at: cython.p_double = panel.at + top * panel.stride + left
    return Block(at, panel.stride, 0, panel.rows + top, bottom - top, panel.first + left)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _sweep_below(
    panel: Block, x: cython.p_double, sides: Size, forward: cython.bint
) -> cython.void:
    left: Size = 0
    while left < panel.stride:
        part: Block = _part(panel, panel.width, panel.height, left)
        room: Size = panel.stride - left
        if room >= 32:
            left += _sweep_rows(part, x, sides, forward, 32)
        elif room >= 16:
            left += _sweep_rows(part, x, sides, forward, 16)
        elif room >= 8:
            left += _sweep_rows(part, x, sides, forward, 8)
        elif room >= 4:
            left += _sweep_rows(part, x, sides, forward, 4)
        elif room == 2:
            left += _sweep_rows(part, x, sides, forward, 2)
        else:
            left += _sweep_rows(part, x, sides, forward, 1)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _sweep_rows(
    part: Block, x: cython.p_double, sides: Size, forward: cython.bint, lanes: Size
) -> Size:
    if forward:
        _forward_rows(part, x, sides, lanes)
    else:
        _backward_rows(part, x, sides, lanes)
    return lanes


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _forward_rows(part: Block, x: cython.p_double, sides: Size, lanes: Size) -> cython.void:
    """x[rows] -= part · x[columns]."""
    known = cython.declare(cython.double[64])
    i: Size
    j: Size
    for j in range(lanes):
        known[j] = x[sides * (part.first + j)]
        known[32 + j] = x[sides * (part.first + j) + sides - 1]
    for i in range(part.height):
        row: cython.p_double = part.at + i * part.stride
        other: cython.p_double = x + sides * part.rows[i]
        _subtract(other, 1, _dot(row, known, lanes), _dot(row, known + 32, lanes), sides)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _dot(a: cython.p_double, b: cython.p_double, lanes: Size) -> cython.double:
    """Summed in the order of a vector's lanes, and then by halves."""
    sums = cython.declare(cython.double[8])
    j: Size
    k: Size
    for j in range(min(lanes, 8)):
        sums[j] = a[j] * b[j]
    for k in range(8, lanes, 8):
        for j in range(8):
            sums[j] += a[k + j] * b[k + j]
    for j in range(4 if lanes > 4 else 0):
        sums[j] += sums[j + 4]
    for j in range(2 if lanes > 2 else 0):
        sums[j] += sums[j + 2]
    return sums[0] + sums[1] if lanes > 1 else sums[0]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _backward_rows(part: Block, x: cython.p_double, sides: Size, lanes: Size) -> cython.void:
    """x[columns] -= part' · x[rows]. Two rows at a time halve the chain of dependent sums."""
    sums = cython.declare(cython.double[64])
    i: Size
    j: Size
    for j in range(sides * lanes):
        sums[j] = 0
    for i in range(part.height - 1, -1, -2):
        _add_rows(sums, part, x, i, sides, lanes)
        if sides == 2:
            _add_rows(sums + lanes, part, x + 1, i, sides, lanes)
    for j in range(lanes):
        x[sides * (part.first + j)] -= sums[j]
        if sides == 2:
            x[sides * (part.first + j) + 1] -= sums[lanes + j]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _add_rows(
    sums: cython.p_double, part: Block, x: cython.p_double, i: Size, sides: Size, lanes: Size
) -> cython.void:
    """Rows i and i - 1. The row above a part is always there, and counts for nothing."""
    row: cython.p_double = part.at + i * part.stride
    lower: cython.double = x[sides * part.rows[i]]
    upper: cython.double = x[sides * part.rows[i - 1]] * (i > 0)
    j: Size
    for j in range(lanes):
        sums[j] += row[j] * lower + row[j - part.stride] * upper
