"""The Schur complement of semidefinite blocks: trace(Bᵢ V Bⱼ U⁻¹) for their data matrices B.

A block's matrices are taken from the fullest to the emptiest, each against itself and those after
it, in whichever of three ways costs least:

- entry by entry, which suits matrices with a few entries;
- as VBU⁻¹ = XY', evaluated only where the later matrices have entries;
- the same, formed whole by BLAS.

X and Y have two columns for each row in a set that covers B's entries, or one column if B has rank
one. If a block's matrices are dense, it is cheaper still to multiply their roots DBG by BLAS.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.scipy.linalg.cython_blas import daxpy, dgemm, dsyr2k, dsyrk, dtrmm

from convexdsl.program import Floats, Integers
from convexdsl_ipm.cones.matrix_scaling import MatrixScaling
from convexdsl_ipm.kkt.matrices import Matrices

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Offsets: Any = cython.typedef(cython.longlong[::1])
Entries: Any = cython.typedef(cython.p_double)
Size: Any = cython.typedef(cython.Py_ssize_t)

_BY_ENTRY = cython.declare(cython.int, 0)
_SAMPLED = cython.declare(cython.int, 1)
_WHOLE = cython.declare(cython.int, 2)
_ROOTS = cython.declare(cython.int, 3)
# Nanoseconds for a multiplication and addition: on scattered entries, along a vector, in BLAS 3.
_SCATTERED, _STREAMED, _BLOCKED = 0.5, 0.15, 0.045
_CALL = 200
# Y is a product by BLAS once B fills this share of its pivots' rows.
_FULL = cython.declare(cython.double, 0.25)
_NUMBERS = cython.declare(cython.double[2], [0, 1])
_ONE = cython.declare(cython.p_double, _NUMBERS + 1)
_UNIT = cython.declare(cython.int[1], [1])


def _choose_ways(matrices: Matrices, orders: Integers) -> tuple[Integers, float]:
    """A way for each matrix, and the predicted nanoseconds of them all."""
    blocks, widths = matrices.blocks, matrices.widths
    n, sizes = orders[blocks].astype(float), matrices.sizes.astype(float)
    later = matrices.starts[matrices.block_starts[blocks + 1]] - matrices.starts[: len(blocks)]
    columns = np.where(matrices.rank_one < 0, sizes, np.sqrt(2 * sizes))
    factors = sizes + 2 * n * np.minimum(
        _STREAMED * (columns + 2 * widths), _BLOCKED * n * widths + 5
    )
    formed = factors + _CALL + (2 * _BLOCKED * widths + _STREAMED) * n * n
    costs = np.array(
        [
            3 * _SCATTERED * sizes * later,
            factors + 3 * _SCATTERED * widths * later,
            formed + _SCATTERED * later,
        ]
    )
    counts = np.diff(matrices.block_starts)
    singly = np.bincount(blocks, costs.min(axis=0), len(orders))
    together = np.bincount(
        blocks,
        sizes + _CALL + n * n * (_BLOCKED * (1.3 * n + counts[blocks] / 2) + 0.5),
        len(orders),
    )
    ways = np.where((together < singly)[blocks], _ROOTS, costs.argmin(axis=0))
    return ways.astype(np.int32), float(np.minimum(singly, together).sum() + counts @ counts / 2)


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
    slots: Indices  # the column of X that belongs to a row
    left: Vector
    right: Vector
    square: Vector
    row: Vector
    n: cython.int  # the block at hand: its order, and the end of its matrices
    end: cython.int

    def __init__(self, matrices: Matrices, orders: Integers) -> None:
        self.orders, self.block_starts, self.starts = orders, matrices.block_starts, matrices.starts
        self.pivots, self.others, self.weights = matrices.pivots, matrices.others, matrices.weights
        self.widths, self.rank_one = matrices.widths, matrices.rank_one
        self.ways, self.cost = _choose_ways(matrices, orders)
        n = orders[matrices.blocks]
        pair = matrices.pivots, matrices.others
        self.places = np.minimum(*pair) + np.repeat(n, matrices.sizes) * np.maximum(*pair)
        self.slots, self.row = np.zeros(orders.max(), dtype=np.int32), np.empty(len(n))
        self.left, self.right = np.empty((2, 2 * (n * matrices.widths).max(initial=0)))
        self.square = np.empty(int(orders.max()) ** 2)

    def add(self, out: Vector, labels: Indices, offsets: Offsets, scaling: MatrixScaling) -> None:
        """Adds the entry of matrices i and j at offsets[i] + labels[j], where i has the lower
        label."""
        v: Vector = scaling.v
        inverse: Vector = scaling.inverse
        d: Vector = scaling.v_factor
        g: Vector = scaling.inverse_factor
        at: Size = 0
        b: Size
        i: cython.int
        for b in range(self.orders.shape[0]):
            first: cython.int = self._open(b)
            if first < self.end and self.ways[first] == _ROOTS:
                products: cython.double[:, ::1] = self._products(
                    first, cython.address(d[at]), cython.address(g[at])
                )
                for i in range(first, self.end):
                    self._spread(
                        i, cython.address(products[i - first, i - first]), out, labels, offsets
                    )
            else:
                for i in range(first, self.end):
                    self._traces(i, cython.address(v[at]), cython.address(inverse[at]))
                    self._spread(i, cython.address(self.row[i]), out, labels, offsets)
            at += cython.cast(Size, self.n) * self.n

    @cython.cfunc
    @cython.exceptval(check=False)
    def _open(self, b: Size) -> cython.int:
        self.n, self.end = self.orders[b], self.block_starts[b + 1]
        return self.block_starts[b]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _spread(
        self, i: cython.int, traces: Entries, out: Vector, labels: Indices, offsets: Offsets
    ) -> cython.void:
        own: cython.int = labels[i]
        column: Size = offsets[i]
        j: Size
        for j in range(i, self.end):
            out[column + labels[j] if labels[j] >= own else offsets[j] + own] += traces[j - i]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _traces(self, i: cython.int, v: Entries, inverse: Entries) -> cython.void:
        """Of matrix i with itself and the later ones, into `row`."""
        n: Size = self.n
        x: Entries = cython.address(self.left[0])
        y: Entries = cython.address(self.right[0])
        j: Size
        width: cython.int = 0 if self.ways[i] == _BY_ENTRY else self._factors(i, v, inverse)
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
        if self.ways[i] == _BY_ENTRY:
            for j in range(self.starts[i], self.starts[i + 1]):
                r: Size = self.pivots[j] * n
                s: Size = self.others[j] * n
                self._sample(i, self.weights[j], v + r, inverse + s, s - r, r - s)
        elif width == 1:
            self._sample(i, 0.5, x, y, 0, 0)
        else:
            for j in range(width // 2):
                self._sample(i, 1, x + j * n, y + j * n, width // 2 * n, width // 2 * n)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _sample(
        self, i: cython.int, weight: cython.double, x: Entries, y: Entries, to_u: Size, to_w: Size
    ) -> cython.void:
        """Adds the traces of weight·(xy' + uw'), where u and w lie this far from x and y."""
        starts: cython.p_int = cython.address(self.starts[0])
        pivots: cython.p_int = cython.address(self.pivots[0])
        others: cython.p_int = cython.address(self.others[0])
        weights: Entries = cython.address(self.weights[0])
        row: Entries = cython.address(self.row[0])
        u: Entries = x + to_u
        w: Entries = y + to_w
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
    def _products(self, first: cython.int, d: Entries, g: Entries) -> Floats:
        """The upper triangle of the block's complement."""
        count: cython.int = self.end - first
        area: cython.int = self.n * self.n
        roots: cython.double[:, ::1] = np.zeros((count, area))
        result = np.empty((count, count))
        out: cython.double[:, ::1] = result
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
        return result

    @cython.cfunc
    @cython.exceptval(check=False)
    def _factors(self, i: cython.int, v: Entries, inverse: Entries) -> cython.int:
        """Sets X and Y, and returns their width."""
        x: Entries = cython.address(self.left[0])
        y: Entries = cython.address(self.right[0])
        if self.rank_one[i] >= 0:
            self._times_root(x, i, v, 1)
            self._times_root(y, i, inverse, 0.5 / self.weights[self.rank_one[i]])
            return 1
        half: Size = cython.cast(Size, self.n) * self.widths[i]
        self._times_halves(x, x + half, i, v)
        self._times_halves(y + half, y, i, inverse)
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
    def _times_root(self, out: Entries, i: cython.int, t: Entries, c: cython.double) -> cython.void:
        """cTb, where B = bb'/bₚ."""
        p: cython.int = self.pivots[self.rank_one[i]]
        k: Size
        for k in range(self.n):
            out[k] = 0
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
