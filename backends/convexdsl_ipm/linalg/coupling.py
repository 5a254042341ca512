"""The dense rows of a factor: Y = |D|^(-1/2) inverse(L) B, where S = L D L' and B borders S.

Only rows that B reaches through L are stored, those with positive pivots first.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs, sqrt
from cython.cimports.scipy.linalg.cython_blas import dgemv, dsyrk

Vector: Any = cython.typedef(cython.double[::1])
Matrix: Any = cython.typedef(cython.double[:, ::1])
Indices: Any = cython.typedef(cython.int[::1])
Table: Any = cython.typedef(cython.int[:, ::1])
Flags: Any = cython.typedef(cython.uchar[::1])
Size: Any = cython.typedef(cython.Py_ssize_t)
Panel: Any = cython.struct(
    first=cython.int, width=cython.int, stride=cython.int,
    row_start=cython.int, height=cython.int, offset=cython.int,
)  # fmt: skip

# Products with vectors go by slabs of this many entries, so that a second vector finds them cached.
SLAB = cython.declare(Size, 32_768)


def reach(layout: Any, reached: Flags) -> Any:
    """Extend `reached`, a mask of positions, along the columns of L. Returns (column, row, slot)
    for each entry of L in a reached column."""
    runs: Table = layout.runs
    panels: Table = layout.panels
    rows: Indices = layout.rows
    links: Table = np.empty((layout.size, 3), np.int32)
    count: Size = 0
    s: Size
    j: Size
    for s in range(len(runs) - 1):
        for j in range(runs[s, 0], runs[s + 1, 0]):
            at: Size = runs[s, 2] + (j - runs[s, 0]) * runs[s, 1]
            count = _link(links, count, reached, j, cython.address(rows[at]), runs[s, 1], at, 1)
    for s in range(len(panels)):
        panel: Panel = cython.cast(cython.pointer[Panel], cython.address(panels[s, 0]))[0]
        for j in range(1, panel.width + 1):
            below: cython.p_int = cython.address(rows[0]) + panel.row_start + j
            at = panel.offset + j * panel.stride + j - 1
            count = _link(
                links,
                count,
                reached,
                panel.first + j - 1,
                below,
                panel.height - j,
                at,
                panel.stride,
            )
    return np.array(links[:count])


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _link(
    links: Table,
    count: Size,
    reached: Flags,
    column: Size,
    rows: cython.p_int,
    length: Size,
    slot: Size,
    stride: Size,
) -> Size:
    k: Size
    for k in range(length if reached[column] else 0):
        links[count, 0], links[count, 1], links[count, 2] = column, rows[k], slot + k * stride
        reached[rows[k]] = True
        count += 1
    return count


@cython.final
@cython.cclass
class Coupling:
    block: Matrix  # B
    scaled = cython.declare(Matrix, visibility="readonly")  # Y
    width: cython.int
    positive = cython.declare(Size, visibility="readonly")
    positions: Indices  # of each row's pivot
    links: Table  # (from row, to row, slot of L), in pivot order
    entries: Vector
    reciprocals: Vector
    roots = cython.declare(Vector, visibility="readonly")  # of the pivots' sizes
    slab: Size
    spare: Vector

    def __init__(
        self, block: Matrix, positions: Indices, positive: int, links: Any, factor: Any
    ) -> None:
        self.block = block
        self.scaled = np.empty_like(block)
        self.width = block.shape[1]
        self.positive = positive
        self.positions = positions
        self.links = links
        self.entries = factor.entries
        self.reciprocals = factor.reciprocals
        self.roots = np.empty(len(positions))
        self.slab = max(SLAB // self.width, 1)
        self.spare = np.zeros(self.slab)

    def scale(self, begin: Size, end: Size) -> None:
        """Start these rows of Y from B."""
        i: Size
        k: Size
        with cython.nogil:
            for i in range(begin, end):
                factor: cython.double = sqrt(fabs(self.reciprocals[self.positions[i]]))
                self.roots[i] = 1 / factor
                source: cython.p_double = cython.address(self.block[i, 0])
                target: cython.p_double = cython.address(self.scaled[i, 0])
                for k in range(self.width):
                    target[k] = factor * source[k]

    def substitute(self) -> None:
        """Finish Y."""
        p: Size
        k: Size
        for p in range(len(self.links)):
            j: Size = self.links[p, 0]
            i: Size = self.links[p, 1]
            factor: cython.double = self.entries[self.links[p, 2]] * self.roots[j] / self.roots[i]
            source: cython.p_double = cython.address(self.scaled[j, 0])
            target: cython.p_double = cython.address(self.scaled[i, 0])
            for k in range(self.width):
                target[k] -= factor * source[k]

    def gram(self, begin: Size, end: Size, step: Size, result: Matrix, magnitudes: Vector) -> None:
        """The upper triangle of -Y' sign(D) Y over these rows, `step` at a time, and the diagonal
        of Y'Y."""
        k: Size
        with cython.nogil:
            result[:, :] = 0
            self._add_gram(begin, min(end, self.positive), step, -1, cython.address(result[0, 0]))
            for k in range(self.width):
                magnitudes[k] = -2 * result[k, k]
            self._add_gram(max(begin, self.positive), end, step, 1, cython.address(result[0, 0]))
            for k in range(self.width):
                magnitudes[k] += result[k, k]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_gram(
        self, begin: Size, end: Size, step: Size, sign: cython.double, result: cython.p_double
    ) -> cython.void:
        one: cython.double = 1
        width: cython.p_int = cython.address(self.width)
        while begin < end:
            count: cython.int = min(step, end - begin)
            slab: cython.p_double = cython.address(self.scaled[begin, 0])
            dsyrk(
                "L", "N", width, cython.address(count), cython.address(sign),
                slab, width, cython.address(one), result, width,
            )  # fmt: skip
            begin += count

    def forward(self, x: Matrix, border: Matrix) -> None:
        """border -= Y' sign(D) |D|^(-1/2) x. x has a column, border a row, for each system."""
        spare: cython.p_double = cython.address(self.spare[0])
        begin: Size
        side: Size
        i: Size
        for begin in range(0, len(self.roots), self.slab):
            end: Size = min(begin + self.slab, len(self.roots))
            for side in range(x.shape[1]):
                for i in range(begin, end):
                    root: cython.double = -self.roots[i] if i < self.positive else self.roots[i]
                    spare[i - begin] = x[self.positions[i], side] / root
                self._gemv(b"N", begin, end, spare, 1, cython.address(border[side, 0]))

    def backward(self, x: Matrix, border: Matrix) -> None:
        """x -= |D|^(1/2) Y border. It starts with the rows that `forward` left in the cache."""
        spare: cython.p_double = cython.address(self.spare[0])
        end: Size
        side: Size
        i: Size
        for end in range(len(self.roots), 0, -self.slab):
            begin: Size = max(end - self.slab, 0)
            for side in range(x.shape[1]):
                self._gemv(b"T", begin, end, cython.address(border[side, 0]), 0, spare)
                for i in range(begin, end):
                    x[self.positions[i], side] -= spare[i - begin] * self.roots[i]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _gemv(
        self,
        how: cython.char,
        begin: Size,
        end: Size,
        x: cython.p_double,
        keep: cython.double,
        y: cython.p_double,
    ) -> cython.void:
        sizes = cython.declare(cython.int[3], [self.width, end - begin, 1])
        scales = cython.declare(cython.double[2], [1, keep])
        slab: cython.p_double = cython.address(self.scaled[begin, 0])
        dgemv(
            cython.address(how), sizes, sizes + 1, scales,
            slab, sizes, x, sizes + 2, scales + 1, y, sizes + 2,
        )  # fmt: skip
