"""Compiled passes of coordinate ascent on the dual of a sum of ramps."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, sqrt
from cython.cimports.scipy.linalg.cython_blas import daxpy, ddot

from convexdsl.atoms.calculus import Ramp
from convexdsl.program import Floats
from convexdsl_risk.regulariser import Regulariser

Vector: Any = cython.typedef(cython.double[::1])
Given: Any = cython.typedef(cython.const[cython.double][::1])
Indices: Any = cython.typedef(cython.int[::1])
GivenIndices: Any = cython.typedef(cython.const[cython.int][::1])

# Rows are shuffled in runs, which memory delivers in one stream.
_LONGEST_RUN = cython.declare(cython.Py_ssize_t, 64)
_LEAST_RUNS = cython.declare(cython.Py_ssize_t, 300)
_MOST_RELAXATION = cython.declare(cython.double, 1.5)
_OUTLYING = cython.declare(cython.double, 5)  # times the mean gap, for a row to be visited again
_CALM = cython.declare(cython.double, 0.05)  # of that, for those visits to end
_CHASING = cython.declare(cython.double, 0.5)  # the most that they may cost, in passes
_RECENTRING = cython.declare(cython.double, 5)

PRESSING = 3.0  # times the typical error, at which a row that presses on a limit is dropped


@cython.final
@cython.cclass
class DualSweeper:
    """Holds slopes u and the model w that is best against them.

    Some columns are held by the term ½·proximity·(w - centre)² too. Moving the centre to w
    whenever the rest is solved well enough makes this the method of multipliers.
    """

    slopes = cython.declare(Vector, visibility="readonly")
    w = cython.declare(Vector, visibility="readonly")
    products = cython.declare(Vector, visibility="readonly")  # Aw, as each row last left it
    visits = cython.declare(cython.double, visibility="readonly")  # of an entry
    _pulls: Vector  # -A'u - linear + proximity·centre; if plain, it is not kept
    _give: Given  # 1 / (ridge + proximity)
    _ridge: Given
    _linear: Given
    _l1: Given
    _lower: Given
    _upper: Given
    _plain: cython.bint  # w = give·pulls, and only the first and last columns' give may differ
    _even_give: cython.double
    _held: Indices
    _proximity: Given  # these two are of the held columns
    _centre: Vector
    _dense: cython.bint
    _starts: GivenIndices
    _ends: GivenIndices
    _columns: GivenIndices
    _entries: Given
    _row_length: cython.double
    _responses: Vector  # of each row's margin to its slope; NaN until it is needed
    _offset: Given
    _least: Given
    _greatest: Given
    _softness: Given
    _runs: Indices
    _random: cython.ulonglong
    _relaxation: cython.double
    _worst: cython.double
    _squares: cython.double
    _moves: cython.double
    _gain: cython.double
    _gaps: cython.float[::1]

    def __init__(
        self,
        design: Any,
        regulariser: Regulariser,
        proximity: Floats,
        start: tuple[Floats, Floats],
        seed: int,
    ) -> None:
        """The start is a centre and slopes."""
        penalty, (w, slopes) = regulariser.penalty, start
        held, give = np.flatnonzero(proximity), penalty.ridge + proximity
        self._give = np.reciprocal(give, out=give)
        self._held, self._proximity, self._centre = held.astype(np.int32), proximity[held], w[held]
        pulls = -(penalty.linear + design.pull(slopes))
        pulls[held] += proximity[held] * w[held]
        self._ridge = penalty.ridge
        self._linear, self._l1 = penalty.linear, penalty.l1
        self._lower, self._upper = regulariser.lower, regulariser.upper
        self._even_give = give[len(w) // 2]
        even = (give[1 : len(w) - 1] == self._even_give).all()
        self._plain = even and not (regulariser.boxed or penalty.has_kinks)
        self._pulls, self.w = pulls, pulls if self._plain else np.empty(len(w))
        self._dense, self._starts, self._ends = design.dense, design.starts, design.ends
        self._columns, self._entries = design.columns, design.entries
        self._row_length = design.nnz / max(design.height, 1) + 1
        self.slopes, self.products = slopes.copy(), np.zeros(len(slopes))
        self._responses = np.full(len(slopes), np.nan)
        self._runs, self._gaps = np.empty(len(slopes), np.int32), np.empty(len(slopes), np.float32)
        self._random, self._relaxation = (seed + 1) * 0x9E3779B97F4A7C15 % 2**64 | 1, 1
        j: cython.Py_ssize_t
        for j in range(self.w.shape[0]):
            self._respond(j)

    def set_rows(self, ramp: Ramp, offset: Floats) -> None:
        """Row i's loss is ramp i, of the margin Aw + offset."""
        assert len(offset) == len(ramp.softness) == self.slopes.shape[0]
        self._offset, self._softness = offset, ramp.softness
        self._least, self._greatest = ramp.lower, ramp.upper

    def gradient(self) -> Floats:
        """A'u, which the pulls have kept track of."""
        result = np.divide(self.w, self._give) if self._plain else np.array(self._pulls)
        result += self._linear
        result[self._held] -= np.multiply(self._proximity, self._centre)
        return np.negative(result, out=result)

    def sweep(
        self, active: Indices, goal: cython.double, most_visits: cython.double, reach: Given
    ) -> float:
        """Passes over these rows until their part of the gap meets the goal, and returns it.

        Rows that press hard on a limit are dropped on the way. That holds only near the start, so
        it also ends when the centre has moved by 1, with each of its columns measured by `reach`.
        """
        count: cython.Py_ssize_t = active.shape[0]
        threshold: cython.double = INFINITY
        first: Vector = np.asarray(self.w)[self._held]
        last_gain: cython.double = 0
        k: cython.Py_ssize_t
        most_visits += self.visits
        while True:
            self._worst = self._gain = self._squares = self._moves = 0
            gap: cython.double = self._pass(active, count, threshold)
            gain: cython.double = self._gain
            threshold = min(self._worst, PRESSING * sqrt(self._squares / max(self._moves, 1)))
            if not self._moves:  # so the centre is all that moves, and any row may soon feel it
                threshold = INFINITY
            kept: cython.Py_ssize_t = 0
            for k in range(count):
                active[kept] = active[k]
                kept += active[k] >= 0
            count = kept
            self._chase(active, count, _OUTLYING * gap / max(self._moves, 1))
            rate: cython.double = min(sqrt(gain / last_gain), 1) if last_gain > 0 else 1.0
            if last_gain > 0:
                # Young's rule: the slower the passes converge, the further each move overshoots.
                self._relaxation = min(2 / (1 + sqrt(1 - rate)), _MOST_RELAXATION)
            last_gain = self._gain = gain
            gap = gap * rate + self._recentre()
            moved: cython.double = 0
            for k in range(self._held.shape[0]):
                moved += (reach[k] * (self._centre[k] - first[k])) ** 2
            if not gap > goal or moved > 1 or self.visits >= most_visits:
                return gap

    @cython.cfunc
    @cython.exceptval(check=False)
    def _pass(
        self, active: Indices, count: cython.Py_ssize_t, threshold: cython.double
    ) -> cython.double:
        """Returns the sum of the rows' gaps before their moves. Dropped rows become -1."""
        length: cython.Py_ssize_t = max(min(count // _LEAST_RUNS, _LONGEST_RUN), 1)
        runs: cython.Py_ssize_t = (count + length - 1) // length
        self._shuffle(runs)
        gap: cython.double = 0
        run: cython.Py_ssize_t
        k: cython.Py_ssize_t
        for run in range(runs):
            first: cython.Py_ssize_t = self._runs[run] * length
            for k in range(first, min(first + length, count)):
                own: cython.double = self._update(active[k], threshold)
                self._gaps[active[k]] = own
                if own < 0:
                    active[k] = -1
                else:
                    gap += own
        self.visits += count * self._row_length + 1
        return gap

    @cython.cfunc
    @cython.exceptval(check=False)
    def _chase(
        self, active: Indices, count: cython.Py_ssize_t, outlying: cython.double
    ) -> cython.void:
        """Visits the few rows with outlying gaps until they are calm. Near twins need many."""
        rows: cython.p_int = cython.address(self._runs[0])
        size: cython.Py_ssize_t = 0
        k: cython.Py_ssize_t
        for k in range(count):
            rows[size] = active[k]
            size += self._gaps[active[k]] > outlying
        left: cython.double = _CHASING * count
        calm: cython.double = _CALM * outlying
        while 0 < size <= left:
            left -= size
            self.visits += size * self._row_length
            kept: cython.Py_ssize_t = 0
            for k in range(size):
                rows[kept] = rows[k]
                kept += self._update(rows[k], INFINITY) > calm
            size = kept

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _update(self, i: cython.Py_ssize_t, threshold: cython.double) -> cython.double:
        """Returns the row's part of the gap before its move, or -1 to drop it."""
        u: cython.double = self.slopes[i]
        softness: cython.double = self._softness[i]
        least: cython.double = self._least[i]
        greatest: cython.double = self._greatest[i]
        product: cython.double = self._product(i)
        ascent: cython.double = product + (self._offset[i] - softness * u)
        # A branch on the ascent's sign would be a coin's toss, and known only after the product.
        if max(ascent * (greatest != u), -ascent * (least != u)) <= 0:
            self.products[i] = product
            return -1.0 if fabs(ascent) > threshold else 0.0
        self._worst = max(self._worst, fabs(ascent))
        self._squares, self._moves = self._squares + ascent * ascent, self._moves + 1
        response: cython.double = self._response(i)
        give: cython.double = self._relaxation / (softness + response)
        new: cython.double = min(max(u + give * ascent, least), greatest)
        change: cython.double = new - u
        self._move(i, change)
        self.slopes[i], self.products[i] = new, product - change * response
        self._gain += change * ascent
        change = min(max(u + ascent / softness, least), greatest) - u
        return change * (ascent - softness * change / 2)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _product(self, i: cython.Py_ssize_t) -> cython.double:
        start: cython.int = self._starts[i]
        length: cython.int = self._ends[i] - start
        entries = cython.address(self._entries[0]) + start
        w: cython.p_double = cython.address(self.w[0])
        if self._dense:
            return _dense_dot(length, entries, w)
        columns = cython.address(self._columns[0]) + start
        total: cython.double = 0
        k: cython.Py_ssize_t
        for k in range(length):
            total += entries[k] * w[columns[k]]
        return total

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _response(self, i: cython.Py_ssize_t) -> cython.double:
        if self._responses[i] >= 0:
            return self._responses[i]
        start: cython.int = self._starts[i]
        length: cython.int = self._ends[i] - start
        entries = cython.address(self._entries[0]) + start
        columns = cython.address(self._columns[0]) + start
        total: cython.double = 0
        k: cython.Py_ssize_t
        if self._plain and length > 2:
            total = self._even_give * _dense_dot(length - 2, entries + 1, entries + 1)
            total += self._give[columns[0]] * entries[0] ** 2
            total += self._give[columns[length - 1]] * entries[length - 1] ** 2
        else:
            for k in range(length):
                total += self._give[columns[k]] * entries[k] ** 2
        self._responses[i] = total
        return total

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _move(self, i: cython.Py_ssize_t, change: cython.double) -> cython.void:
        start: cython.int = self._starts[i]
        last: cython.int = self._ends[i] - start - 1
        entries = cython.address(self._entries[0]) + start
        columns = cython.address(self._columns[0]) + start
        w: cython.p_double = cython.address(self.w[0])
        k: cython.Py_ssize_t
        if not self._plain or last < 1:
            for k in range(last + 1):
                if self._plain:
                    w[columns[k]] -= change * entries[k] * self._give[columns[k]]
                else:
                    self._pulls[columns[k]] -= change * entries[k]
                    self._respond(columns[k])
            return
        step: cython.double = -change * self._even_give
        w[columns[0]] -= change * entries[0] * self._give[columns[0]]
        if self._dense:
            count: cython.int = last - 1
            scale: cython.double = step
            one: cython.int = 1
            inner, stride = cython.cast(cython.p_double, entries + 1), cython.address(one)
            daxpy(cython.address(count), cython.address(scale), inner, stride, w + 1, stride)
        else:
            for k in range(1, last):
                w[columns[k]] += step * entries[k]
        w[columns[last]] -= change * entries[last] * self._give[columns[last]]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _respond(self, j: cython.Py_ssize_t) -> cython.void:
        pull: cython.double = self._pulls[j]
        if self._plain:
            self.w[j] = pull * self._give[j]
            return
        pull -= min(max(pull, -self._l1[j]), self._l1[j])
        self.w[j] = min(max(pull * self._give[j], self._lower[j]), self._upper[j])

    @cython.cfunc
    @cython.exceptval(check=False)
    def _recentre(self) -> cython.double:
        """Moves the centre unless a pass still gains far more. Returns the doubt that it casts."""
        term: cython.double = 0
        doubt: cython.double = 0
        j: cython.int
        k: cython.Py_ssize_t
        for k in range(self._held.shape[0]):
            j = self._held[k]
            slope: cython.double = self._proximity[k] * (self.w[j] - self._centre[k])
            term += slope * (self.w[j] - self._centre[k])
            if self._ridge[j] > 0:
                doubt += slope * slope / (2 * self._ridge[j])
            else:
                doubt += fabs(slope * self.w[j])
        if self._gain <= _RECENTRING * term:
            for k in range(self._held.shape[0]):
                j = self._held[k]
                shift: cython.double = self.w[j] - self._centre[k]
                self._centre[k] = self.w[j]
                if self._plain:
                    self.w[j] += shift * self._proximity[k] * self._give[j]
                else:
                    self._pulls[j] += self._proximity[k] * shift
                    self._respond(j)
        return term + doubt

    @cython.cfunc
    @cython.exceptval(check=False)
    def _shuffle(self, count: cython.Py_ssize_t) -> cython.void:
        """Puts so many runs in a new order: Fisher and Yates's, on a xorshift generator."""
        state: cython.ulonglong = self._random
        k: cython.Py_ssize_t
        for k in range(count):
            state ^= state << 13
            state ^= state >> 7
            state ^= state << 17
            other: cython.Py_ssize_t = ((state >> 32) * (k + 1)) >> 32
            self._runs[k] = self._runs[other]
            self._runs[other] = k
        self._random = state


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _dense_dot(
    count: cython.int, x: cython.p_const_double, y: cython.p_const_double
) -> cython.double:
    one: cython.int = 1
    step = cython.address(one)
    left, right = cython.cast(cython.p_double, x), cython.cast(cython.p_double, y)
    return ddot(cython.address(count), left, step, right, step)
