"""The numeric factorisation K = L D L', with static pivots.

Each fringe column is subtracted from later columns as soon as it is known. Each panel collects its
updates from earlier panels, and is then factored as a dense matrix. Panels are stored by rows, so
an update is a product of whole vectors whichever rows it meets, with nothing to pack or scatter.

An inlined function's `lanes` is a constant at each call, so that its loops unroll into registers.
"""

from collections.abc import Callable
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs
from cython.cimports.libc.string import memset

Vector: Any = cython.typedef(cython.double[::1])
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

# A pivot below this share of its terms' magnitudes is rounding error, and is raised to the next.
LOST = cython.declare(cython.double, 1e-15)
RAISED = cython.declare(cython.double, 1e-9)
# A pivot that is zero, or plainly of the wrong sign, becomes so large that its unknown is zero.
HUGE = cython.declare(cython.double, 1e100)
# Six rows of this many sums take three quarters of the vector registers.
MOST_LANES = cython.declare(Size, 32 if __name__.endswith("avx512") else 8)
SLAB = cython.declare(Size, 600)  # rows of a panel that fit the second-level cache with ease
# The last six rows of an update may run this far past their panel.
OVERRUN = cython.declare(Size, 6 * 32)


@cython.final
@cython.cclass
class Factor:
    """The entries of L and D in pivot order, and the elimination of the fringe."""

    entries = cython.declare(Vector, visibility="readonly")
    reciprocals = cython.declare(Vector, visibility="readonly")
    # Each pivot, and beside it the sum of its terms' absolute values. Free between factorisations.
    diagonal = cython.declare(Vector, visibility="readonly")
    signs: cython.schar[::1]
    order: Indices
    runs: Table
    rows: Indices
    entry_slots: Indices
    pair_slots: Indices
    values: Vector

    def __init__(
        self, layout: Any, values: Vector, slots: Indices, signs: cython.schar[::1]
    ) -> None:
        self.order, self.runs, self.rows = layout.order, layout.runs, layout.rows
        self.entry_slots, self.pair_slots = slots, layout.pair_slots
        self.values, self.signs = values, signs
        size: Size = layout.size + OVERRUN
        room: Vector = np.empty(size + 8)
        unaligned: Size = -cython.cast(Size, cython.address(room[0])) // 8 & 7
        self.entries = room[unaligned : unaligned + size]
        self.diagonal = np.empty(2 * len(signs) + 8)
        self.reciprocals = np.empty(len(signs))

    def begin(self, diagonal: Vector, magnitudes: Vector | None = None) -> int:
        """Load the matrix and eliminate the fringe. Returns the number of pivots replaced."""
        self._load(diagonal, diagonal if magnitudes is None else magnitudes)
        replaced: Size = 0
        k: Size
        for k in range(len(self.runs) - 1):
            length: Size = self.runs[k, 1]
            if length == 1:
                replaced += self._eliminate_run(k, 1)
            elif length == 2:
                replaced += self._eliminate_run(k, 2)
            elif length == 3:
                replaced += self._eliminate_run(k, 3)
            elif length == 4:
                replaced += self._eliminate_run(k, 4)
            else:
                replaced += self._eliminate_run(k, length)
        return replaced

    @cython.cfunc
    def _load(self, diagonal: Vector, magnitudes: Vector) -> cython.void:
        p: Size
        if not len(diagonal) == len(magnitudes) == len(self.order):
            raise ValueError("the diagonal has the wrong length")
        _clear(cython.address(self.entries[0]), len(self.entries))
        for p in range(len(self.entry_slots)):
            self.entries[self.entry_slots[p]] = self.values[p]
        for p in range(len(self.order)):
            self.diagonal[2 * p] = diagonal[self.order[p]]
            self.diagonal[2 * p + 1] = fabs(magnitudes[self.order[p]])

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _eliminate_run(self, run: Size, lanes: Size) -> Size:
        """Rows a < b of a column update its slot b(b - 1)/2 + a. Two values of b go together."""
        entries: cython.p_double = cython.address(self.entries[0])
        diagonal: cython.p_double = cython.address(self.diagonal[0])
        column: cython.p_double = entries + self.runs[run, 2]
        rows: cython.p_int = cython.address(self.rows[self.runs[run, 2]])
        slots: cython.p_int = cython.address(self.pair_slots[self.runs[run, 3]])
        replaced: Size = 0
        j: Size
        a: Size
        b: Size
        for j in range(self.runs[run, 0], self.runs[run + 1, 0]):
            replaced += self.settle(j, diagonal[2 * j], diagonal[2 * j + 1])
            reciprocal: cython.double = self.reciprocals[j]
            for b in range(1, lanes - 1, 2):
                upper: cython.double = column[b] * reciprocal
                lower: cython.double = column[b + 1] * reciprocal
                for a in range(b):
                    entry: cython.double = column[a]
                    entries[slots[a]] -= upper * entry
                    entries[slots[b + a]] -= lower * entry
                entries[slots[2 * b]] -= lower * column[b]
                slots += 2 * b + 1
            if lanes % 2 == 0 and lanes:
                lower = column[lanes - 1] * reciprocal
                for a in range(lanes - 1):
                    entries[slots[a]] -= lower * column[a]
                slots += lanes - 1
            for b in range(lanes):
                term: cython.double = column[b] * reciprocal * column[b]
                column[b] *= reciprocal
                later: cython.p_double = diagonal + 2 * cython.cast(Size, rows[b])
                later[0] -= term
                later[1] += fabs(term)
            column += lanes
            rows += lanes
        return replaced

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def settle(self, j: Size, pivot: cython.double, magnitude: cython.double) -> cython.bint:
        """Record pivot j, or a safe one in its place; true if it was replaced."""
        lost: cython.bint = not pivot * self.signs[j] > LOST * magnitude + 1 / HUGE
        if lost:
            size: cython.double = RAISED * magnitude
            pivot = self.signs[j] * (size if size > fabs(pivot) + 1 / HUGE else HUGE)
        self.diagonal[2 * j] = pivot
        self.reciprocals[j] = 1 / pivot
        return lost


@cython.final
@cython.cclass
class Panels:
    """One thread's workspace for factoring panels."""

    factor: Factor
    table: Table
    update_start: Indices
    updates: Table
    # Of the panel in hand: where each row lies in its entries, and its pivots' magnitudes.
    row_offset: cython.p_int
    room: Indices  # for those offsets, which rows in the fringe do not need
    magnitudes: cython.double[32]
    replaced: cython.int

    def __init__(self, layout: Any, factor: Factor, border: int = 0) -> None:
        """So many rows lie past the last pivot."""
        self.factor, self.table = factor, layout.panels
        self.update_start, self.updates = layout.update_start, layout.updates
        fringe: Size = factor.runs[len(factor.runs) - 1, 0]
        self.room = np.empty(len(factor.order) + border - fringe + 1, np.int32)
        self.row_offset = cython.address(self.room[0]) - fringe

    def complete(self, begin: Size, end: Size, wait: Callable[[int], int] | None = None) -> int:
        """Factor the panels begin:end, and return the number of pivots replaced. `wait(s)` is
        called before an earlier panel s is read, and returns the first one after s not yet done."""
        s: Size
        k: Size
        self.replaced = 0
        ready: Size = begin if wait is None else 0
        with cython.nogil:
            for s in range(begin, end):
                panel: Block = self._open(s)
                for k in range(self.update_start[s], self.update_start[s + 1]):
                    source: Size = self.updates[k, 0]
                    if ready <= source < begin:
                        with cython.gil:
                            assert wait is not None
                            ready = wait(source)
                    self._update(panel, self._block(source, self.updates[k, 1]), panel.width)
                self._factor_dense(panel, panel)
        return self.replaced

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _block(self, s: Size, top: Size) -> Block:
        panel: Panel = cython.cast(cython.pointer[Panel], cython.address(self.table[s, 0]))[0]
        at: cython.p_double = cython.address(self.factor.entries[panel.offset + top * panel.stride])
        rows: cython.p_int = cython.address(self.factor.rows[panel.row_start + top])
        return Block(at, panel.stride, panel.width, rows, panel.height - top, panel.first)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _open(self, s: Size) -> Block:
        panel: Block = self._block(s, 0)
        k: Size
        for k in range(panel.height):
            self.row_offset[panel.rows[k]] = k * panel.stride
        for k in range(panel.width):
            panel.at[k * panel.stride + k] = self.factor.diagonal[2 * (panel.first + k)]
            self.magnitudes[k] = self.factor.diagonal[2 * (panel.first + k) + 1]
        return panel

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _update(self, panel: Block, source: Block, end: Size) -> cython.void:
        """Subtract L D L' of the source from the panel's columns up to `end`. A slab of its rows
        stays in the cache while it meets each strip of columns."""
        slab: Size
        for slab in range((source.height + SLAB - 1) // SLAB):
            slab_end: Size = min((slab + 1) * SLAB, source.height)
            top: Size = 0
            while top < source.height and source.rows[top] < panel.first + end:
                left: Size = (source.rows[top] - panel.first) & -4
                lanes: Size = MOST_LANES
                while lanes > panel.stride - left:
                    lanes //= 2
                bottom: Size = top + 1
                limit: Size = panel.first + min(end, left + lanes)
                while bottom < source.height and source.rows[bottom] < limit:
                    bottom += 1
                head: Block = _rows_of(source, top, bottom)
                body: Block = _rows_of(source, max(slab * SLAB, top), slab_end)
                self._update_strip(panel, left, head, body)
                top = bottom

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _update_strip(self, panel: Block, left: Size, head: Block, body: Block) -> cython.void:
        span: Size = head.rows[head.height - 1] - panel.first - left
        if span >= 16:
            self._subtract(panel, left, head, body, 32)
        elif span >= 8:
            self._subtract(panel, left, head, body, 16)
        elif span >= 4:
            self._subtract(panel, left, head, body, 8)
        elif panel.stride >= 4:
            self._subtract(panel, left, head, body, 4)
        elif panel.stride == 2:
            self._subtract(panel, left, head, body, 2)
        else:
            self._subtract(panel, left, head, body, 1)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _subtract(
        self, panel: Block, left: Size, head: Block, body: Block, lanes: Size
    ) -> cython.void:
        """body D head', where the head's rows are among the panel's columns left:left + lanes."""
        scaled = cython.declare(cython.double[1024])  # D head', with zeros for absent columns
        terms = cython.declare(cython.double[32])
        pivots: cython.p_double = cython.address(self.factor.diagonal[2 * head.first])
        i: Size
        j: Size
        k: Size
        for k in range(head.width if head.height < lanes else 0):
            for j in range(lanes):
                scaled[k * lanes + j] = 0
        for i in range(head.height):
            j = head.rows[i] - panel.first - left
            for k in range(head.width):
                scaled[k * lanes + j] = head.at[i * head.stride + k]
        for j in range(lanes):
            terms[j] = self.magnitudes[left + j]
        for k in range(head.width):
            pivot: cython.double = pivots[2 * k]
            for j in range(lanes):
                entry: cython.double = scaled[k * lanes + j]
                scaled[k * lanes + j] = entry * pivot
                terms[j] += fabs(entry * pivot * entry)
        if body.rows == head.rows:  # in the first slab
            for j in range(lanes):
                self.magnitudes[left + j] = terms[j]
        _subtract_product(panel.at + left, self.row_offset, body, scaled, lanes)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _factor_dense(self, panel: Block, part: Block) -> cython.void:
        """Factor the left half of the part's columns, update the right half, and factor that."""
        if part.width <= 4:
            self._factor_strip(part, cython.address(self.magnitudes[part.first - panel.first]))
            return
        half: Size = 16 if part.width > 16 else 8 if part.width > 8 else 4
        rest: Size = part.width - half
        part.width = half
        self._factor_dense(panel, part)
        part = _rows_of(part, half, part.height)
        self._update(panel, part, part.first - panel.first + half + rest)
        part.at += half
        part.first += half
        part.width = rest
        self._factor_dense(panel, part)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _factor_strip(self, strip: Block, magnitudes: cython.p_double) -> cython.void:
        """Up to four columns: the triangle on top, and then the rows below it."""
        top = cython.declare(cython.double[16])  # L, with the reciprocal pivots on its diagonal
        i: Size
        j: Size
        k: Size
        _clear(top, 16)
        for j in range(strip.width):
            pivot: cython.double = strip.at[j * strip.stride + j]
            self.replaced += self.factor.settle(strip.first + j, pivot, magnitudes[j])
            top[5 * j] = self.factor.reciprocals[strip.first + j]
            for i in range(j + 1, strip.width):
                row: cython.p_double = strip.at + i * strip.stride
                entry: cython.double = row[j]
                top[4 * i + j] = row[j] = entry * top[5 * j]
                magnitudes[i] += fabs(entry * row[j])
                for k in range(j + 1, i + 1):
                    row[k] -= entry * top[4 * k + j]
        if strip.width == 1:
            _divide_rows(strip, top, 1)
        elif strip.width == 2:
            _divide_rows(strip, top, 2)
        else:
            _divide_rows(strip, top, 4)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _rows_of(block: Block, top: Size, bottom: Size) -> Block:
    at: cython.p_double = block.at + top * block.stride
    return Block(at, block.stride, block.width, block.rows + top, bottom - top, block.first)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _divide_rows(strip: Block, top: cython.p_double, lanes: Size) -> cython.void:
    """Each row below the triangle is multiplied by the inverse of the triangle's D L'."""
    i: Size
    for i in range(strip.width, strip.height):
        row: cython.p_double = strip.at + i * strip.stride
        x0: cython.double = row[0]
        row[0] = x0 * top[0]
        if lanes > 1:
            x1: cython.double = row[1] - x0 * top[4]
            row[1] = x1 * top[5]
        if lanes > 2:
            x2: cython.double = row[2] - x0 * top[8] - x1 * top[9]
            row[2] = x2 * top[10]
            row[3] = (row[3] - x0 * top[12] - x1 * top[13] - x2 * top[14]) * top[15]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _subtract_product(
    c: cython.p_double, row_offset: cython.p_int, a: Block, b: cython.p_double, lanes: Size
) -> cython.void:
    """C[a.rows] -= A B, six rows at a time."""
    sums = cython.declare(cython.double[192])
    top: Size
    i: Size
    j: Size
    k: Size
    for top in range(0, a.height, 6):
        rows: cython.p_double = a.at + top * a.stride
        for i in range(6):
            for j in range(lanes):
                sums[i * lanes + j] = rows[i * a.stride] * b[j]
        for k in range(1, a.width):
            for i in range(6):
                for j in range(lanes):
                    sums[i * lanes + j] += rows[i * a.stride + k] * b[k * lanes + j]
        for i in range(6):
            if top + i < a.height:
                row: cython.p_double = c + row_offset[a.rows[top + i]]
                for j in range(lanes):
                    row[j] -= sums[i * lanes + j]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _clear(at: cython.p_double, count: Size) -> cython.void:
    memset(at, 0, count * cython.sizeof(cython.double))
