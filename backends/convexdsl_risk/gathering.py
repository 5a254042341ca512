"""Compiled passes that pick some columns out of a design's rows."""

from typing import Any

import cython
import numpy as np
from scipy.sparse import csr_array

from convexdsl.program import Floats

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Given: Any = cython.typedef(cython.const[cython.double][::1])
GivenIndices: Any = cython.typedef(cython.const[cython.int][::1])
Size: Any = cython.typedef(cython.Py_ssize_t)

_AHEAD = cython.declare(cython.int, 1024)  # the most rows, and about the most entries, read ahead
_STRIP = cython.declare(cython.int, 64)  # dense rows that are transposed together


@cython.final
@cython.cclass
class Gatherer:
    """Reads a design's increasing columns `kept`, a row at a time.

    Rows are read ahead, so that the waits for their scattered entries overlap.
    """

    size = cython.declare(Size, visibility="readonly")
    _kept: Indices
    _row_places: cython.p_const_int  # among the kept columns
    _row_entries: cython.p_const_double
    _starts: GivenIndices
    _ends: GivenIndices
    _columns: GivenIndices
    _source: Given
    _height: Size
    _width: Size
    _dense: cython.bint
    _nnz: Size
    _is_kept: cython.char[::1]
    _place_of: Indices
    _places: Indices
    _entries: Vector
    _bounds: Indices  # of the rows in those two, from `_first` up to `_end`
    _first: Size
    _end: Size

    def __init__(self, design: Any, kept: np.ndarray) -> None:
        place_of, is_kept = np.empty(design.width, np.int32), np.zeros(design.width, np.int8)
        place_of[kept], is_kept[kept] = np.arange(len(kept)), 1
        self.size, self._place_of, self._is_kept = len(kept), place_of, is_kept
        self._starts, self._ends = design.starts, design.ends
        self._columns, self._source = design.columns, design.entries
        self._height, self._width = design.height, design.width
        self._dense, self._nnz = design.dense, design.nnz
        self._kept, self._bounds = kept.astype(np.int32), np.zeros(_AHEAD + 1, np.int32)
        self._places = np.arange(len(kept) + _AHEAD, dtype=np.int32)
        self._entries, self._first, self._end = np.empty(len(kept) + _AHEAD), 0, 0

    def matrix(self) -> csr_array:
        """A copy."""
        room = min(self._nnz, self.size * self._height)
        pointers: Indices = np.zeros(self._height + 1, np.int32)
        columns: Indices = np.empty(room, np.int32)
        entries: Vector = np.empty(room)
        count: Size = 0
        i: Size
        k: Size
        for i in range(self._height):
            for k in range(self._read(i)):
                columns[count], entries[count] = self._row_places[k], self._row_entries[k]
                count += 1
            pointers[i + 1] = count
        arrays = np.asarray(entries)[:count], np.asarray(columns)[:count], np.asarray(pointers)
        return csr_array(arrays, shape=(self._height, self.size))

    def copy_columns(
        self, starts: Any, rows: Indices, entries: Vector, first: Size, end: Size
    ) -> None:
        """Writes column kept[j] of these rows from starts[j] on.

        If `rows` is empty, the design must be dense.
        """
        places: Indices = starts.astype(np.int32)
        assert places.shape[0] == self.size and 0 <= first <= end <= self._height
        i: Size
        k: Size
        if not rows.shape[0]:
            assert self._dense
            self._copy_dense_columns(
                np.subtract(places, first, dtype=np.int32), entries, first, end
            )
            return
        with cython.nogil:
            for i in range(first, end):
                for k in range(self._read(i)):
                    place: cython.int = places[self._row_places[k]]
                    rows[place], entries[place] = i, self._row_entries[k]
                    places[self._row_places[k]] = place + 1

    @cython.cfunc
    def _copy_dense_columns(
        self, starts: Indices, entries: Vector, first: Size, end: Size
    ) -> cython.void:
        """A strip of rows is gathered first, so that memory is both read and written in runs."""
        size: Size = self.size
        strip: Vector = np.empty(_STRIP * size + 1)
        i: Size
        j: Size
        with cython.nogil:
            while first < end:
                count: Size = min(_STRIP, end - first)
                for i in range(count):
                    source = cython.address(self._source[self._starts[first + i]])
                    for j in range(size):
                        strip[i * size + j] = source[self._kept[j]]
                for j in range(size):
                    target = cython.address(entries[starts[j] + first])
                    for i in range(count):
                        target[i] = strip[i * size + j]
                first += count

    def lower_gram(self, weights: Given, first: Size, end: Size) -> Floats:
        """The lower triangle of A' diag(weights) A, over these rows."""
        assert 0 <= first <= end <= weights.shape[0] == self._height
        size: Size = self.size
        result = np.zeros((size, size))
        sums: Vector = result.reshape(-1)
        lines = cython.declare(cython.p_double[4])
        factors = cython.declare(cython.double[4])
        i: Size
        k: Size
        other: Size
        lane: Size
        with cython.nogil:
            for i in range(first, end):
                weight: cython.double = weights[i]
                count: Size = self._read(i) if weight != 0 else 0
                places, entries = self._row_places, self._row_entries
                for k in range(count % 4):
                    for other in range(k + 1):
                        sums[places[k] * size + places[other]] += (
                            weight * entries[k] * entries[other]
                        )
                # Four lines at a time, since the loops are short and their ends are mispredicted.
                for k in range(count % 4, count, 4):
                    for lane in range(4):
                        lines[lane] = cython.address(sums[places[k + lane] * size])
                        factors[lane] = weight * entries[k + lane]
                        for other in range(1, lane + 1):
                            lines[lane][places[k + other]] += factors[lane] * entries[k + other]
                    for other in range(k + 1):
                        entry: cython.double = entries[other]
                        for lane in range(4):
                            lines[lane][places[other]] += factors[lane] * entry
        return result

    def gram_lines(self, weights: Given, chosen: Any, first: Size, end: Size) -> Floats:
        """The lines `chosen` of A' diag(weights) A, over these rows."""
        assert 0 <= first <= end <= weights.shape[0] == self._height
        numbering = np.full(self.size, -1, np.int32)
        numbering[chosen] = np.arange(len(chosen))
        line_of: Indices = numbering
        lines: cython.double[:, ::1] = np.zeros((len(chosen), self.size))
        i: Size
        k: Size
        other: Size
        with cython.nogil:
            for i in range(first, end):
                count: Size = self._read(i)
                places, entries = self._row_places, self._row_entries
                for k in range(count):
                    if line_of[places[k]] >= 0:
                        line: cython.p_double = cython.address(lines[line_of[places[k]], 0])
                        factor: cython.double = weights[i] * entries[k]
                        for other in range(count):
                            line[places[other]] += factor * entries[other]
        return np.asarray(lines)

    def write_rows(self, rows: Indices, factors: Given, cells: cython.double[:, ::1]) -> None:
        """These increasing rows, each times its factor."""
        assert rows.shape[0] == factors.shape[0] == cells.shape[0]
        assert cells.shape[1] == self.size
        i: Size
        k: Size
        with cython.nogil:
            for i in range(rows.shape[0]):
                count: Size = self._read(rows[i])
                line, factor = cython.address(cells[i, 0]), factors[i]
                places, entries = self._row_places, self._row_entries
                if self._dense:
                    for k in range(count):
                        line[k] = factor * entries[k]
                else:
                    cells[i, :] = 0
                    for k in range(count):
                        line[places[k]] = factor * entries[k]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _read(self, i: Size) -> Size:
        """Points at a row's entries, and returns how many there are."""
        start: cython.int = self._starts[i]
        if self.size == self._width:
            self._row_entries = cython.address(self._source[0]) + start
            self._row_places = cython.address(self._places[0])
            if not self._dense:
                self._row_places = cython.address(self._columns[0]) + start
            return self._ends[i] - start
        if not self._first <= i < self._end:
            self._read_from(i)
        start = self._bounds[i - self._first]
        self._row_places = cython.address(self._places[start])
        self._row_entries = cython.address(self._entries[start])
        return self._bounds[i - self._first + 1] - start

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _read_from(self, i: Size) -> cython.void:
        source, columns = cython.address(self._source[0]), cython.address(self._columns[0])
        places, entries = cython.address(self._places[0]), cython.address(self._entries[0])
        place_of, is_kept = cython.address(self._place_of[0]), cython.address(self._is_kept[0])
        count: Size = 0
        k: Size
        self._first = i
        before: Size = self._kept[self.size - 1] + 1 if self.size else 0
        after: Size = self._width - self._kept[0] if self.size else 0
        if self._dense:
            for k in range(self.size):
                entries[k] = source[self._starts[i] + self._kept[k]]
            self._end, self._bounds[1] = i + 1, self.size
            return
        while count < _AHEAD and i < min(self._first + _AHEAD, self._height):
            # The first or last few columns, such as an intercept's, can only be at a row's ends.
            start: Size = self._starts[i]
            end: Size = self._ends[i]
            # Each position is written, and kept by counting it: a branch would be a coin's toss.
            for k in range(max(start, end - after), min(end, start + before)):
                places[count] = k
                count += is_kept[columns[k]]
            i += 1
            self._bounds[i - self._first] = count
        self._end = i
        for k in range(count):
            entries[k], places[k] = source[places[k]], place_of[columns[places[k]]]
