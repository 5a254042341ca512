"""The Schur complement of semidefinite blocks: trace(Bᵢ V Bⱼ U⁻¹) for their data matrices B.

A block's matrices are taken from the fullest to the emptiest, each against itself and those after
it, in whichever of three ways costs least:

- as VBU⁻¹ = XY', evaluated only where the later matrices have entries;
- the same for a panel of 8 narrow matrices at once, with one in each lane of a vector;
- the same, formed whole by BLAS.

X and Y have two columns for each row in a set that covers B's entries, or one column if B has rank
one. If a block's matrices are dense, it is cheaper still to multiply their roots DBG by BLAS.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memset
from cython.cimports.scipy.linalg.cython_blas import daxpy, dgemm, dsyr2k, dsyrk, dtrmm

from convexdsl.program import Integers
from convexdsl_ipm.cones.matrix_scaling import MatrixScaling
from convexdsl_ipm.kkt import ways
from convexdsl_ipm.kkt.matrices import Matrices

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Offsets: Any = cython.typedef(cython.longlong[::1])
Entries: Any = cython.typedef(cython.p_double)
Size: Any = cython.typedef(cython.Py_ssize_t)

_PANEL = cython.declare(cython.int, ways.PANEL)
_WHOLE = cython.declare(cython.int, ways.WHOLE)
_ROOTS = cython.declare(cython.int, ways.ROOTS)
# Y is a product by BLAS once B fills this share of its pivots' rows.
_FULL = cython.declare(cython.double, 0.25)
_NUMBERS = cython.declare(cython.double[2], [0, 1])
_ONE = cython.declare(cython.p_double, _NUMBERS + 1)
_UNIT = cython.declare(cython.int[1], [1])


@cython.final
@cython.cclass
class Gram:
    cost = cython.declare(cython.double, visibility="readonly")  # of `add`, in nanoseconds
    orders: Indices
    block_starts: Indices
    starts: Indices
    pivots: Indices
    others: Indices
    weights: Vector
    places: Indices  # of each entry in an upper triangle
    widths: Indices
    rank_one: Indices
    ways: Indices
    spots: Indices
    spots_needed: Indices
    spot_rows: cython.int[:, ::1]
    lanes: Vector  # for each column and row of a panel's factors, 8 of X and 8 of Y
    values: Vector  # 8 at each spot
    slots: Indices  # the column of X that belongs to a row
    left: Vector
    right: Vector
    square: Vector
    row: Vector
    out: Entries  # the arguments of `add`
    labels: Indices
    offsets: Offsets
    n: cython.int  # the block at hand: its order, the end of its matrices, V and U⁻¹
    end: cython.int
    v: Entries
    inverse: Entries

    def __init__(self, matrices: Matrices, orders: Integers) -> None:
        self.orders, self.block_starts, self.starts = orders, matrices.block_starts, matrices.starts
        self.pivots, self.others, self.weights = matrices.pivots, matrices.others, matrices.weights
        self.widths, self.rank_one = matrices.widths, matrices.rank_one
        self.ways, self.cost = ways.choose_ways(matrices, orders)
        n = orders[matrices.blocks]
        pair = matrices.pivots, matrices.others
        self.places = np.minimum(*pair) + np.repeat(n, matrices.sizes) * np.maximum(*pair)
        self.slots, self.row = np.zeros(orders.max(), dtype=np.int32), np.empty(len(n))
        self.left, self.right = np.empty((2, 2 * (n * matrices.widths).max(initial=0)))
        self.spots, self.spots_needed = matrices.spots, matrices.spots_needed
        self.spot_rows = matrices.spot_rows
        in_panel = np.equal(self.ways, _PANEL)
        self.lanes = np.empty(32 * (n * matrices.widths).max(initial=0, where=in_panel))
        self.values = np.empty(8 * matrices.spots_needed.max(initial=0, where=in_panel))
        self.square = np.empty(int(orders.max()) ** 2)

    def add(self, out: Vector, labels: Indices, offsets: Offsets, scaling: MatrixScaling) -> None:
        """Adds the entry of matrices i and j at offsets[i] + labels[j], where i has the lower
        label."""
        v: Vector = scaling.v
        inverse: Vector = scaling.inverse
        d: Vector = scaling.v_factor
        g: Vector = scaling.inverse_factor
        self.out, self.labels, self.offsets = cython.address(out[0]), labels, offsets
        at: Size = 0
        b: Size
        for b in range(self.orders.shape[0]):
            first: cython.int = self.block_starts[b]
            self.n, self.end = self.orders[b], self.block_starts[b + 1]
            self.v, self.inverse = cython.address(v[at]), cython.address(inverse[at])
            if first < self.end and self.ways[first] == _ROOTS:
                self._add_roots(first, cython.address(d[at]), cython.address(g[at]))
            else:
                self._add_in_turn(first)
            at += cython.cast(Size, self.n) * self.n

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add_in_turn(self, first: cython.int) -> cython.void:
        i: cython.int = first
        while i < self.end:
            count: cython.int = 0
            while count < 8 and i + count < self.end and self.ways[i + count] == _PANEL:
                count += 1
            if count:
                self._evaluate(self.starts[first], self.spots_needed[i], self._fill_lanes(i, count))
                self._add_panel(i, count)
            else:
                self._traces(i)
                self._spread(i, cython.address(self.row[i]))
            i += max(count, 1)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _spread(self, i: cython.int, traces: Entries) -> cython.void:
        out: Entries = self.out
        labels: cython.p_int = cython.address(self.labels[0])
        offsets: cython.p_longlong = cython.address(self.offsets[0])
        own: cython.int = labels[i]
        column: Size = offsets[i]
        j: Size
        for j in range(i, self.end):
            out[column + labels[j] if labels[j] >= own else offsets[j] + own] += traces[j - i]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _fill_lanes(self, first: cython.int, count: cython.int) -> Size:
        """Returns the panel's width. Narrower factors are padded with zeros."""
        n: Size = self.n
        width: Size = 1
        lane: Size
        k: Size
        r: Size
        for lane in range(first, first + count):
            width = max(width, 1 if self.rank_one[lane] >= 0 else 2 * self.widths[lane])
        for lane in range(8):
            own: Size = self._factors(first + lane) if lane < count else 0
            for k in range(width):
                to: Entries = cython.address(self.lanes[16 * n * k + lane])
                for r in range(n if k < own else 0):
                    to[16 * r] = self.left[k * n + r]
                    to[16 * r + 8] = self.right[k * n + r]
                for r in range(0 if k < own else n):
                    to[16 * r] = to[16 * r + 8] = 0
        return width

    @cython.cfunc
    @cython.exceptval(check=False)
    def _evaluate(self, first: Size, count: Size, width: Size) -> cython.void:
        """XY' + YX' at so many of the block's spots."""
        lanes: Entries = cython.address(self.lanes[0])
        values: Entries = cython.address(self.values[0])
        total = cython.declare(cython.double[8])
        stride: Size = 16 * self.n
        spot: Size
        _: Size
        lane: Size
        for spot in range(count):
            r: Entries = lanes + 16 * self.spot_rows[first + spot, 0]
            s: Entries = lanes + 16 * self.spot_rows[first + spot, 1]
            for lane in range(8):
                total[lane] = 0
            for _ in range(width):
                for lane in range(8):
                    total[lane] += r[lane] * s[8 + lane] + s[lane] * r[8 + lane]
                r, s = r + stride, s + stride
            for lane in range(8):
                values[8 * spot + lane] = total[lane]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add_panel(self, first: cython.int, count: cython.int) -> cython.void:
        out: Entries = self.out
        labels: cython.p_int = cython.address(self.labels[0])
        offsets: cython.p_longlong = cython.address(self.offsets[0])
        values: Entries = cython.address(self.values[0])
        weights: Entries = cython.address(self.weights[0])
        spots: cython.p_int = cython.address(self.spots[0])
        total = cython.declare(cython.double[8])
        j: Size
        e: Size
        lane: Size
        columns = cython.declare(cython.p_double[8])
        highest: cython.int = 0
        for lane in range(count):
            columns[lane] = out + offsets[first + lane]
            highest = max(highest, labels[first + lane])
        for j in range(first, self.end):
            for lane in range(8):
                total[lane] = 0
            for e in range(self.starts[j], self.starts[j + 1]):
                value: Entries = values + 8 * cython.cast(Size, spots[e])
                for lane in range(8):
                    total[lane] += weights[e] * value[lane]
            label: cython.int = labels[j]
            if label >= highest and j >= first + 8 and count == 8:
                for lane in range(8):
                    columns[lane][label] += total[lane]
                continue
            for lane in range(min(count, j - first + 1)):
                own: cython.int = labels[first + lane]
                to: Size = offsets[first + lane] + label if label >= own else offsets[j] + own
                out[to] += total[lane]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _traces(self, i: cython.int) -> cython.void:
        """Of matrix i with itself and the later ones, into `row`."""
        n: Size = self.n
        x: Entries = cython.address(self.left[0])
        y: Entries = cython.address(self.right[0])
        j: Size
        is_wide: cython.bint = self.ways[i] == _WHOLE and 2 * self.widths[i] > n
        is_wide &= self.starts[i + 1] - self.starts[i] < _FULL * n * self.widths[i]
        width: cython.int = self.n if is_wide else self._factors(i)
        if is_wide:
            self._times_whole(x, i)
            y = self.inverse
        if self.ways[i] == _WHOLE:
            size: cython.p_int = cython.address(self.n)
            square: Entries = cython.address(self.square[0])
            dsyr2k(
                "U",
                "N",
                size,
                cython.address(width),
                _ONE,
                x,
                size,
                y,
                size,
                _NUMBERS,
                square,
                size,
            )
            self._gather(i)
            return
        for j in range(i, self.end):
            self.row[j] = 0
        if width == 1:
            self._sample(i, 0.5, x, y, 0)
        else:
            for j in range(width // 2):
                self._sample(i, 1, x + j * n, y + j * n, width // 2 * n)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _sample(
        self, i: cython.int, weight: cython.double, x: Entries, y: Entries, apart: Size
    ) -> cython.void:
        """Adds the traces of weight·(xy' + uw'), where u and w lie this far from x and y."""
        starts: cython.p_int = cython.address(self.starts[0])
        pivots: cython.p_int = cython.address(self.pivots[0])
        others: cython.p_int = cython.address(self.others[0])
        weights: Entries = cython.address(self.weights[0])
        row: Entries = cython.address(self.row[0])
        u: Entries = x + apart
        w: Entries = y + apart
        j: Size
        e: Size = starts[i]
        for j in range(i, self.end):
            total: cython.double = 0
            while True:
                r: Size = pivots[e]
                s: Size = others[e]
                total += weights[e] * ((x[r] * y[s] + x[s] * y[r]) + (u[r] * w[s] + u[s] * w[r]))
                e += 1
                if e == starts[j + 1]:
                    break
            row[j] += weight * total

    @cython.cfunc
    @cython.exceptval(check=False)
    def _gather(self, i: cython.int) -> cython.void:
        """The traces of half of `square`."""
        square: Entries = cython.address(self.square[0])
        places: cython.p_int = cython.address(self.places[0])
        weights: Entries = cython.address(self.weights[0])
        j: Size
        e: Size
        for j in range(i, self.end):
            even: cython.double = 0
            odd: cython.double = 0
            last: Size = self.starts[j + 1] - 1
            for e in range(self.starts[j], last, 2):
                even += weights[e] * square[places[e]]
                odd += weights[e + 1] * square[places[e + 1]]
            if (last - self.starts[j]) % 2 == 0:
                even += weights[last] * square[places[last]]
            self.row[j] = even + odd

    @cython.cfunc
    def _add_roots(self, first: cython.int, d: Entries, g: Entries) -> cython.void:
        count: cython.int = self.end - first
        area: cython.int = self.n * self.n
        roots: cython.double[:, ::1] = np.zeros((count, area))
        out: cython.double[:, ::1] = np.empty((count, count))
        n: cython.p_int = cython.address(self.n)
        i: cython.int
        k: Size
        for i in range(first, self.end):
            root: Entries = cython.address(roots[i - first, 0])
            for k in range(self.starts[i], self.starts[i + 1]):
                root[self.pivots[k] + self.others[k] * n[0]] += self.weights[k]
                root[self.others[k] + self.pivots[k] * n[0]] += self.weights[k]
            dtrmm("R", "U", "N", "N", n, n, _ONE, g, n, root, n)
            dtrmm("L", "U", "N", "N", n, n, _ONE, d, n, root, n)
        dsyrk(
            "L", "T", cython.address(count), cython.address(area), _ONE,
            cython.address(roots[0, 0]), cython.address(area), _NUMBERS,
            cython.address(out[0, 0]), cython.address(count),
        )  # fmt: skip
        for i in range(count):
            self._spread(first + i, cython.address(out[i, i]))

    @cython.cfunc
    @cython.exceptval(check=False)
    def _factors(self, i: cython.int) -> cython.int:
        """Sets X and Y, and returns their width."""
        x: Entries = cython.address(self.left[0])
        y: Entries = cython.address(self.right[0])
        if self.rank_one[i] >= 0:
            self._times_root(x, i, self.v, 1)
            self._times_root(y, i, self.inverse, 0.5 / self.weights[self.rank_one[i]])
            return 1
        half: Size = cython.cast(Size, self.n) * self.widths[i]
        self._times_halves(x, x + half, i, self.v)
        self._times_halves(y + half, y, i, self.inverse)
        return 2 * self.widths[i]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _times_halves(
        self, picked: Entries, mixed: Entries, i: cython.int, t: Entries
    ) -> cython.void:
        """TE and TF, where B = EF' + FE' and E picks the pivots."""
        n: Size = self.n
        by_blas: cython.bint = self.starts[i + 1] - self.starts[i] > _FULL * n * self.widths[i]
        sums: Entries = cython.address(self.square[0]) if by_blas else mixed
        width: cython.int = 0
        k: Size
        r: Size
        for k in range(self.starts[i], self.starts[i + 1]):
            self.slots[self.pivots[k]] = -1
        for k in range(self.starts[i], self.starts[i + 1]):
            pivot: Size = self.pivots[k]
            if self.slots[pivot] < 0:
                self.slots[pivot] = width
                for r in range(n):
                    picked[width * n + r], sums[width * n + r] = t[pivot * n + r], 0
                width += 1
            if by_blas:
                sums[self.slots[pivot] * n + self.others[k]] = self.weights[k]
            else:
                self._add_column(sums + self.slots[pivot] * n, self.weights[k], t, self.others[k])
        if by_blas:
            size: cython.p_int = cython.address(self.n)
            dgemm(
                "N", "N", size, cython.address(width), size, _ONE, t, size, sums, size,
                _NUMBERS, mixed, size,
            )  # fmt: skip

    @cython.cfunc
    @cython.exceptval(check=False)
    def _times_whole(self, out: Entries, i: cython.int) -> cython.void:
        """VB, which with U⁻¹ is the narrower pair of factors if B has many pivots."""
        n: Size = self.n
        k: Size
        memset(out, 0, n * n * cython.sizeof(cython.double))
        for k in range(self.starts[i], self.starts[i + 1]):
            self._add_column(out + self.pivots[k] * n, self.weights[k], self.v, self.others[k])
            self._add_column(out + self.others[k] * n, self.weights[k], self.v, self.pivots[k])

    @cython.cfunc
    @cython.exceptval(check=False)
    def _times_root(self, out: Entries, i: cython.int, t: Entries, c: cython.double) -> cython.void:
        """cTb, where B = bb'/bₚ."""
        p: cython.int = self.pivots[self.rank_one[i]]
        k: Size
        memset(out, 0, self.n * cython.sizeof(cython.double))
        for k in range(self.starts[i], self.starts[i + 1]):
            if self.pivots[k] == p:
                self._add_column(out, c * self.weights[k], t, self.others[k])
            if self.others[k] == p:
                self._add_column(out, c * self.weights[k], t, self.pivots[k])

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _add_column(self, out: Entries, share: cython.double, t: Entries, j: Size) -> cython.void:
        daxpy(cython.address(self.n), cython.address(share), t + j * self.n, _UNIT, out, _UNIT)
