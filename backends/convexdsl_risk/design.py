"""The data matrix: chosen rows of a sparse matrix, read where they lie."""

from typing import Any

import cython
import numpy as np
from cython.cimports.scipy.linalg.cython_blas import daxpy, ddot
from scipy.sparse import csr_array

from convexdsl.program import Floats

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Given: Any = cython.typedef(cython.const[cython.double][::1])
GivenIndices: Any = cython.typedef(cython.const[cython.int][::1])

DENSE_VISIT = 0.25  # what an entry costs in BLAS, beside one in a loop over stored entries
_LONG = cython.declare(cython.int, 32)  # a longer row with no gaps is worth a call of BLAS
_AHEAD = cython.declare(cython.int, 1024)  # the most rows, and about the most entries, read ahead
_STRIP = cython.declare(cython.int, 64)  # dense rows that are transposed together


@cython.final
@cython.cclass
class Design:
    """Row i has the entries starts[i]:ends[i], with increasing columns that are below `width`.

    A design is `dense` if its rows are full and long. Its `columns` are then never read.
    """

    starts = cython.declare(GivenIndices, visibility="readonly")
    ends = cython.declare(GivenIndices, visibility="readonly")
    columns = cython.declare(GivenIndices, visibility="readonly")
    entries = cython.declare(Given, visibility="readonly")
    height = cython.declare(cython.Py_ssize_t, visibility="readonly")
    width = cython.declare(cython.Py_ssize_t, visibility="readonly")
    nnz = cython.declare(cython.Py_ssize_t, visibility="readonly")
    dense = cython.declare(cython.bint, visibility="readonly")

    def __init__(self, starts: Any, ends: Any, columns: Any, entries: Any, width: int) -> None:
        self.starts, self.ends, self.columns, self.entries = starts, ends, columns, entries
        self.height, self.width, self.nnz = len(starts), width, 0
        i: cython.Py_ssize_t
        for i in range(self.height):
            self.nnz += self.ends[i] - self.starts[i]
        self.dense = is_dense(self.height, self.width, self.nnz)

    def __reduce__(self) -> tuple[Any, ...]:
        return design_of, (self.matrix(),)

    def lengths(self) -> np.ndarray:
        return np.subtract(self.ends, self.starts)

    def select(self, rows: np.ndarray | slice) -> Any:
        starts, ends = np.asarray(self.starts)[rows], np.asarray(self.ends)[rows]
        return Design(starts, ends, self.columns, self.entries, self.width)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _run_from(self, start: cython.int, length: cython.int) -> cython.int:
        """The first column of a row that is long and has no gaps, or else -1."""
        if self.dense:
            return 0
        first: cython.int = self.columns[start] if length > _LONG else -1
        # The first test spares most sparse rows a look at their far end.
        is_run: cython.bint = first >= 0 and self.columns[start + 8] == first + 8
        if is_run and self.columns[start + length - 1] == first + length - 1:
            return first
        return -1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _dot(self, i: cython.Py_ssize_t, w: cython.p_const_double) -> cython.double:
        start: cython.int = self.starts[i]
        length: cython.int = self.ends[i] - start
        entries = cython.cast(cython.p_double, cython.address(self.entries[0])) + start
        first: cython.int = self._run_from(start, length)
        if first >= 0:
            count: cython.int = length
            one: cython.int = 1
            step = cython.address(one)
            part = cython.cast(cython.p_double, w + first)
            return ddot(cython.address(count), entries, step, part, step)
        columns = cython.address(self.columns[0]) + start
        even: cython.double = 0
        odd: cython.double = 0
        k: cython.Py_ssize_t
        for k in range(1, length, 2):
            even += entries[k - 1] * w[columns[k - 1]]
            odd += entries[k] * w[columns[k]]
        if length & 1:
            even += entries[length - 1] * w[columns[length - 1]]
        return even + odd

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _add(self, i: cython.Py_ssize_t, factor: cython.double, to: cython.p_double) -> cython.void:
        start: cython.int = self.starts[i]
        length: cython.int = self.ends[i] - start
        entries = cython.cast(cython.p_double, cython.address(self.entries[0])) + start
        first: cython.int = self._run_from(start, length)
        if first >= 0:
            count: cython.int = length
            scale: cython.double = factor
            one: cython.int = 1
            step = cython.address(one)
            daxpy(cython.address(count), cython.address(scale), entries, step, to + first, step)
            return
        columns = cython.address(self.columns[0]) + start
        k: cython.Py_ssize_t
        for k in range(length):
            to[columns[k]] += factor * entries[k]

    def product(self, w: Given) -> Floats:
        """Aw."""
        assert w.shape[0] == self.width
        result = np.empty(self.height)
        sums: Vector = result
        i: cython.Py_ssize_t
        with cython.nogil:
            for i in range(self.height):
                sums[i] = self._dot(i, cython.address(w[0]))
        return result

    def pull(self, u: Given) -> Floats:
        """A'u."""
        assert u.shape[0] == self.height
        result = np.zeros(self.width)
        sums: Vector = result
        i: cython.Py_ssize_t
        with cython.nogil:
            for i in range(self.height):
                if u[i] != 0:
                    self._add(i, u[i], cython.address(sums[0]))
        return result

    def curve(self, weights: Given, w: Given) -> Floats:
        """A' diag(weights) A w, reading each row once."""
        assert weights.shape[0] == self.height and w.shape[0] == self.width
        result = np.zeros(self.width)
        sums: Vector = result
        i: cython.Py_ssize_t
        with cython.nogil:
            for i in range(self.height):
                if weights[i] != 0:
                    factor: cython.double = weights[i] * self._dot(i, cython.address(w[0]))
                    self._add(i, factor, cython.address(sums[0]))
        return result

    def column_squares(self, weights: Given) -> Floats:
        """The diagonal of A' diag(weights) A."""
        assert weights.shape[0] == self.height
        result = np.zeros(self.width)
        sums: Vector = result
        columns: GivenIndices = self.columns
        entries: Given = self.entries
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        for i in range(self.height):
            weight: cython.double = weights[i]
            start: cython.Py_ssize_t = self.starts[i]
            if self.dense:
                for k in range(self.width):
                    sums[k] += weight * entries[start + k] * entries[start + k]
            else:
                for k in range(start, self.ends[i]):
                    sums[columns[k]] += weight * entries[k] * entries[k]
        return result

    def column_counts(self) -> np.ndarray:
        if self.dense:
            return np.full(self.width, self.height, np.int32)
        result = np.zeros(self.width, np.int32)
        counts: Indices = result
        columns: GivenIndices = self.columns
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        for i in range(self.height):
            for k in range(self.starts[i], self.ends[i]):
                counts[columns[k]] += 1
        return result

    def matrix(self, kept: Any = None) -> csr_array:
        """A copy of the increasing columns `kept`, or of all."""
        kept = np.arange(self.width) if kept is None else kept
        row: _Row = _Row(self, kept)
        room = min(self.nnz, len(kept) * self.height)
        pointers: Indices = np.zeros(self.height + 1, np.int32)
        columns: Indices = np.empty(room, np.int32)
        entries: Vector = np.empty(room)
        count: cython.Py_ssize_t = 0
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        for i in range(self.height):
            for k in range(row.read(i)):
                columns[count], entries[count] = row.places[k], row.entries[k]
                count += 1
            pointers[i + 1] = count
        arrays = np.asarray(entries)[:count], np.asarray(columns)[:count], np.asarray(pointers)
        return csr_array(arrays, shape=(self.height, len(kept)))

    def copy_columns(self, kept: Any, starts: Any, rows: Indices, entries: Vector) -> None:
        """Writes column kept[j] from starts[j] on. The rows of full columns may be left out."""
        places: Indices = starts.astype(np.int32)
        row: _Row = _Row(self, kept)
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        if self.dense and is_dense(self.width, self.height, self.nnz):
            self._copy_dense_columns(row.kept, places, entries)
            return
        for i in range(self.height):
            for k in range(row.read(i)):
                place: cython.int = places[row.places[k]]
                rows[place], entries[place] = i, row.entries[k]
                places[row.places[k]] = place + 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def _copy_dense_columns(self, kept: Indices, starts: Indices, entries: Vector) -> cython.void:
        """A strip of rows is gathered first, so that memory is both read and written in runs."""
        size: cython.Py_ssize_t = kept.shape[0]
        strip: Vector = np.empty(_STRIP * size + 1)
        i: cython.Py_ssize_t
        j: cython.Py_ssize_t
        first: cython.Py_ssize_t = 0
        while first < self.height:
            count: cython.Py_ssize_t = min(_STRIP, self.height - first)
            for i in range(count):
                source = cython.address(self.entries[self.starts[first + i]])
                for j in range(size):
                    strip[i * size + j] = source[kept[j]]
            for j in range(size):
                target = cython.address(entries[starts[j] + first])
                for i in range(count):
                    target[i] = strip[i * size + j]
            first += count

    def lower_gram(self, weights: Given, kept: Any) -> Floats:
        """The lower triangle of A' diag(weights) A in the columns `kept`."""
        assert weights.shape[0] == self.height
        row: _Row = _Row(self, kept)
        size: cython.Py_ssize_t = len(kept)
        result = np.zeros((size, size))
        sums: Vector = result.reshape(-1)
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        other: cython.Py_ssize_t
        for i in range(self.height):
            if weights[i] != 0:
                count: cython.Py_ssize_t = row.read(i)
                places, entries = row.places, row.entries
                if count & 1:
                    sums[places[0] * (size + 1)] += weights[i] * entries[0] * entries[0]
                # Two lines at a time, since the loops are short and their ends are mispredicted.
                for k in range(count & 1, count, 2):
                    line: cython.p_double = cython.address(sums[places[k] * size])
                    next_line: cython.p_double = cython.address(sums[places[k + 1] * size])
                    factor: cython.double = weights[i] * entries[k]
                    next_factor: cython.double = weights[i] * entries[k + 1]
                    for other in range(k + 1):
                        entry: cython.double = entries[other]
                        line[places[other]] += factor * entry
                        next_line[places[other]] += next_factor * entry
                    next_line[places[k + 1]] += next_factor * entries[k + 1]
        return result

    def gram_lines(self, weights: Given, kept: Any, chosen: Any) -> Floats:
        """The rows `chosen` of the matrix that is A' diag(weights) A in the columns `kept`."""
        assert weights.shape[0] == self.height
        row: _Row = _Row(self, kept)
        numbering = np.full(len(kept), -1, np.int32)
        numbering[chosen] = np.arange(len(chosen))
        line_of: Indices = numbering
        lines: cython.double[:, ::1] = np.zeros((len(chosen), len(kept)))
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        other: cython.Py_ssize_t
        for i in range(self.height):
            count: cython.Py_ssize_t = row.read(i)
            places, entries = row.places, row.entries
            for k in range(count):
                if line_of[places[k]] >= 0:
                    line: cython.p_double = cython.address(lines[line_of[places[k]], 0])
                    factor: cython.double = weights[i] * entries[k]
                    for other in range(count):
                        line[places[other]] += factor * entries[other]
        return np.asarray(lines)

    def block(self, factors: Given, kept: Any) -> Floats:
        """diag(factors) A in the columns `kept`, as an array."""
        assert factors.shape[0] == self.height
        row: _Row = _Row(self, kept)
        result = np.zeros((self.height, len(kept)))
        cells: cython.double[:, ::1] = result
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        for i in range(self.height):
            for k in range(row.read(i)):
                cells[i, row.places[k]] = factors[i] * row.entries[k]
        return result


@cython.final
@cython.cclass
class _Row:
    """One row's entries in the increasing columns `kept`, and their places among those.

    Rows are read ahead, so that the waits for their scattered entries overlap.
    """

    kept: Indices
    places: cython.p_const_int
    entries: cython.p_const_double
    _design: Design
    _is_kept: cython.char[::1]
    _place_of: Indices
    _places: Indices
    _entries: Vector
    _bounds: Indices  # of the rows in those two, from `_first` up to `_end`
    _first: cython.Py_ssize_t
    _end: cython.Py_ssize_t

    def __init__(self, design: Design, kept: np.ndarray) -> None:
        place_of, is_kept = np.empty(design.width, np.int32), np.zeros(design.width, np.int8)
        place_of[kept], is_kept[kept] = np.arange(len(kept)), 1
        self._design, self._place_of, self._is_kept = design, place_of, is_kept
        self.kept, self._bounds = kept.astype(np.int32), np.zeros(_AHEAD + 1, np.int32)
        self._places = np.arange(len(kept) + _AHEAD, dtype=np.int32)
        self._entries, self._first, self._end = np.empty(len(kept) + _AHEAD), 0, 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def read(self, i: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Returns how many there are."""
        design: Design = self._design
        start: cython.int = design.starts[i]
        if self.kept.shape[0] == design.width:
            self.entries = cython.address(design.entries[0]) + start
            self.places = cython.address(self._places[0])
            if not design.dense:
                self.places = cython.address(design.columns[0]) + start
            return design.ends[i] - start
        if not self._first <= i < self._end:
            self._read_from(i)
        start = self._bounds[i - self._first]
        self.places = cython.address(self._places[start])
        self.entries = cython.address(self._entries[start])
        return self._bounds[i - self._first + 1] - start

    @cython.cfunc
    @cython.exceptval(check=False)
    def _read_from(self, i: cython.Py_ssize_t) -> cython.void:
        design: Design = self._design
        source, columns = cython.address(design.entries[0]), cython.address(design.columns[0])
        places, entries = cython.address(self._places[0]), cython.address(self._entries[0])
        place_of, is_kept = cython.address(self._place_of[0]), cython.address(self._is_kept[0])
        count: cython.Py_ssize_t = 0
        k: cython.Py_ssize_t
        self._first = i
        before: cython.Py_ssize_t = (
            self.kept[self.kept.shape[0] - 1] + 1 if self.kept.shape[0] else 0
        )
        after: cython.Py_ssize_t = design.width - self.kept[0] if self.kept.shape[0] else 0
        if design.dense:
            for k in range(self.kept.shape[0]):
                entries[k] = source[design.starts[i] + self.kept[k]]
            self._end, self._bounds[1] = i + 1, self.kept.shape[0]
            return
        while count < _AHEAD and i < min(self._first + _AHEAD, design.height):
            # The first or last few columns, such as an intercept's, can only be at a row's ends.
            start, end = design.starts[i], design.ends[i]
            # Each position is written, and kept by counting it: a branch would be a coin's toss.
            for k in range(max(start, end - after), min(end, start + before)):
                places[count] = k
                count += is_kept[columns[k]]
            i += 1
            self._bounds[i - self._first] = count
        self._end = i
        for k in range(count):
            entries[k], places[k] = source[places[k]], place_of[columns[places[k]]]


def is_dense(height: int, width: int, nnz: int) -> bool:
    return width > _LONG and nnz == height * width


def mirrored(lower: cython.double[:, ::1]) -> Floats:
    """Fills a square matrix's upper triangle from its lower one, in place."""
    size: cython.Py_ssize_t = min(lower.shape[0], lower.shape[1])
    first: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    j: cython.Py_ssize_t
    while first < size:
        for i in range(first + 1, size):
            for j in range(first, min(first + _STRIP, i)):
                lower[j, i] = lower[i, j]
        first += _STRIP
    return np.asarray(lower)


def principal(square: cython.double[:, ::1], chosen: Any) -> Floats:
    """These rows and columns."""
    places: Indices = np.arange(min(square.shape[0], square.shape[1]), dtype=np.int32)[chosen]
    result: cython.double[:, ::1] = np.empty((places.shape[0], places.shape[0]))
    i: cython.Py_ssize_t
    j: cython.Py_ssize_t
    for i in range(places.shape[0]):
        for j in range(places.shape[0]):
            result[i, j] = square[places[i], places[j]]
    return np.asarray(result)


def design_of(matrix: csr_array) -> Design:
    """Shares the arrays of a CSR matrix that has no duplicates."""
    matrix.sort_indices()
    pointers = matrix.indptr.astype(np.int32, copy=False)
    columns = matrix.indices.astype(np.int32, copy=False)
    height, width = matrix.shape
    return Design(pointers[:height], pointers[1:], columns, matrix.data, width)
