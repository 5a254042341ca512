# cython: infer_types=True
"""Gives a layout its own entries, by rows and by columns, and changes them as pivots are taken."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import fabs
from cython.cimports.libc.string import memmove

from convexdsl.program import Floats, Integers
from convexdsl_ipm.presolve import tolerances
from convexdsl_ipm.presolve.layout import Layout

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Given: Any = cython.typedef(cython.const[cython.double][::1])
GivenIndices: Any = cython.typedef(cython.const[cython.int][::1])

ROUNDING = cython.declare(cython.double, tolerances.ROUNDING)
# The longest line that may hold a pivot, or be rewritten whole.
LONGEST = cython.declare(cython.int, 64)
# A new entry in a long line shifts many others, so all such moves share a budget.
MOVES_PER_PLACE = cython.declare(cython.longlong, 128)


@cython.final
@cython.cclass
class Matrix:
    """Each entry is stored twice, in one pool. A line that outgrows its place moves to the end."""

    start: Indices
    end: Indices
    room: Indices  # how far the end may go
    size: Indices
    crossing: Indices
    value: Vector
    used: cython.int
    moves_left: cython.longlong
    # The changes to one line, and the lines that cross it there.
    changes = cython.declare(cython.double[65])
    changed = cython.declare(cython.int[65])

    def __init__(self, lines: Layout) -> None:
        entries: cython.Py_ssize_t = len(lines.value)
        if 2 * entries >= INT_MAX:
            raise MemoryError("the matrix has too many entries")
        capacity: cython.Py_ssize_t = min(5 * entries // 2 + 16 * len(lines.size), INT_MAX)
        crossing, value = np.empty(capacity, np.int32), np.empty(capacity)
        crossing[:entries], value[:entries] = lines.crossing, lines.value
        self.crossing, self.value = lines.crossing, lines.value = crossing, value
        self.end = lines.end = lines.end.copy()
        self.start, self.size = lines.start, lines.size
        self.used, self.moves_left = entries, MOVES_PER_PLACE * capacity
        self._transpose(lines.columns)
        self.room = lines.end.copy()

    def tidy(self) -> None:
        """Drops the entries that linger."""
        for line in range(self.size.shape[0]):
            if 0 <= self.size[line] < self.end[line] - self.start[line]:
                self._compact(line)

    def eliminate(self, i: cython.int, j: cython.int, pivot: float) -> bool:
        """Subtracts column j times row i over the pivot from the rest, if there is room and time.
        The caller must then remove the column."""
        self._compact(j)
        self._compact(i)
        height, width = self.size[j], self.size[i]
        needed = self._room_to_fill(j, width - 1) + self._room_to_fill(i, height - 1)
        has_room: cython.bint = needed <= self.value.shape[0] - self.used
        if not has_room or self.moves_left < 0 or max(height, width) > LONGEST:
            return False
        self._subtract(i, j, height - 1, pivot)
        self.size[j] = -1  # so that its entries make way
        self._subtract(j, i, width - 1, pivot)
        self.size[j] = height
        return True

    @cython.cfunc
    @cython.exceptval(check=False)
    def _transpose(self, columns: cython.int) -> cython.void:
        start, end = cython.address(self.start[0]), cython.address(self.end[0])
        crossing, value = cython.address(self.crossing[0]), cython.address(self.value[0])
        size = cython.address(self.size[0])
        for entry in range(self.used):
            size[crossing[entry]] += 1
        for j in range(columns):
            start[j] = end[j] = self.used
            self.used += size[j]
        for i in range(columns, self.size.shape[0]):
            for entry in range(start[i], end[i]):
                place = end[crossing[entry]]
                end[crossing[entry]] = place + 1
                crossing[place], value[place] = i, value[entry]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _room_to_fill(self, line: cython.int, added: cython.int) -> cython.longlong:
        """At most, if each line that crosses this one gains so many entries."""
        needed: cython.longlong = 0
        for entry in range(self.start[line], self.end[line]):
            target = self.crossing[entry]
            if added > self.room[target] - self.end[target]:
                needed += _generous(self.size[target], added)
        return needed

    @cython.cfunc
    @cython.exceptval(check=False)
    def _subtract(
        self, line: cython.int, source: cython.int, added: cython.int, pivot: float
    ) -> cython.void:
        """From each line that crosses the first. Both copies of an entry get the same bits."""
        for entry in range(self.start[line], self.end[line]):
            target = self.crossing[entry]
            if target == source:
                continue
            count: cython.int = 0
            for other in range(self.start[source], self.end[source]):
                change = -(self.value[entry] * self.value[other]) / pivot
                self.changed[count], self.changes[count] = self.crossing[other], change
                count += (self.crossing[other] != line) & (change != 0)
            if self.end[target] - self.start[target] <= LONGEST:
                self._merge(target, count)
                continue
            if added > self.room[target] - self.end[target]:
                self._make_room(target, added)
            for k in range(count):
                self._add(target, self.changed[k], self.changes[k])

    @cython.cfunc
    @cython.exceptval(check=False)
    def _merge(self, line: cython.int, count: cython.int) -> cython.void:
        """Writes a short line afresh with the changes, and without what lingers."""
        crossing, value = cython.address(self.crossing[0]), cython.address(self.value[0])
        size, end = cython.address(self.size[0]), self.end[line]
        others = cython.declare(cython.int[129])
        values = cython.declare(cython.double[129])
        own: cython.int = self.start[line]
        length: cython.int = 0
        gained: cython.int = 0
        self.changed[count] = INT_MAX
        for k in range(count + 1):
            other = self.changed[k]
            while own < end and crossing[own] < other:
                others[length], values[length] = crossing[own], value[own]
                length += size[crossing[own]] >= 0
                own += 1
            if k < count:
                is_there: cython.bint = own < end and crossing[own] == other
                total = _changed(value[own], self.changes[k]) if is_there else self.changes[k]
                others[length], values[length] = other, total
                length, gained = length + (total != 0), gained + (total != 0) - is_there
                own += is_there
        if length > self.room[line] - self.start[line]:
            self._relocate(line, _generous(size[line], gained))
        own = self.start[line]
        for k in range(length):
            crossing[own + k], value[own + k] = others[k], values[k]
        self.end[line] = own + length
        size[line] += gained

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add(self, line: cython.int, other: cython.int, change: float) -> cython.void:
        """Changes a long line in place."""
        place, end = self._find(line, other), self.end[line]
        if place == end or self.crossing[place] != other:
            self._move(place, place + 1, end - place)
            self.crossing[place], self.value[place] = other, change
            self.end[line] += 1
            self.size[line] += 1
        elif (total := _changed(self.value[place], change)) == 0:
            self._move(place + 1, place, end - place - 1)
            self.end[line] -= 1
            self.size[line] -= 1
        else:
            self.value[place] = total

    @cython.cfunc
    @cython.exceptval(check=False)
    def _find(self, line: cython.int, other: cython.int) -> cython.int:
        """Where the entry is, or would go."""
        place: cython.int = self.start[line]
        count = self.end[line] - place
        while count > 1:
            half = count >> 1
            place += half * (self.crossing[place + half] <= other)
            count -= half
        return place + (count > 0 and self.crossing[place] < other)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _make_room(self, line: cython.int, added: cython.int) -> cython.void:
        self._compact(line)
        length = self.end[line] - self.start[line]
        self.moves_left -= length
        if added + length // 32 > self.room[line] - self.end[line]:
            self._move(self.start[line], self.used, length)
            self._relocate(line, _generous(length, added))
            self.end[line] = self.start[line] + length

    @cython.cfunc
    @cython.exceptval(check=False)
    def _relocate(self, line: cython.int, capacity: cython.int) -> cython.void:
        self.start[line] = self.used
        self.room[line] = self.used = self.used + capacity

    @cython.cfunc
    @cython.exceptval(check=False)
    def _compact(self, line: cython.int) -> cython.void:
        crossing, value = cython.address(self.crossing[0]), cython.address(self.value[0])
        size = cython.address(self.size[0])
        place: cython.int = self.start[line]
        for entry in range(place, self.end[line]):
            other = crossing[entry]
            crossing[place], value[place] = other, value[entry]
            place += size[other] >= 0
        self.end[line] = place

    @cython.cfunc
    @cython.exceptval(check=False)
    def _move(self, source: cython.int, target: cython.int, count: cython.int) -> cython.void:
        crossing, value = cython.address(self.crossing[0]), cython.address(self.value[0])
        memmove(crossing + target, crossing + source, count * cython.sizeof(cython.int))
        memmove(value + target, value + source, count * cython.sizeof(cython.double))
        self.moves_left -= count // 4


@cython.cfunc
@cython.exceptval(check=False)
def _changed(value: float, change: float) -> float:
    return 0 if fabs(value + change) < ROUNDING * fabs(change) else value + change


@cython.cfunc
@cython.exceptval(check=False)
def _generous(length: cython.longlong, added: cython.longlong) -> cython.longlong:
    return length + length // 2 + added + 2


def renumbered(size: Indices) -> Integers:
    """Each line's place among those that are left, or -1."""
    result = np.empty(size.shape[0], np.int32)
    places: Indices = result
    count: cython.int = 0
    for line in range(size.shape[0]):
        places[line] = count if size[line] >= 0 else -1
        count += size[line] >= 0
    return result


def gathered(
    start: GivenIndices, end: GivenIndices, crossing: GivenIndices, value: Given, places: Indices
) -> tuple[Floats, Integers, Integers]:
    """CSR arrays of these rows, with column j as places[j], or left out where that is negative."""
    capacity: cython.Py_ssize_t = 1
    for i in range(start.shape[0]):
        capacity += end[i] - start[i]
    arrays = np.empty(capacity), np.empty(capacity, np.int32), np.empty(len(start) + 1, np.int32)
    data: Vector = arrays[0]
    indices: Indices = arrays[1]
    starts: Indices = arrays[2]
    filled: cython.int = 0
    starts[0] = 0
    for i in range(start.shape[0]):
        for entry in range(start[i], end[i]):
            place: cython.int = places[crossing[entry]]
            data[filled], indices[filled] = value[entry], place
            filled += place >= 0
        starts[i + 1] = filled
    return arrays[0][:filled], arrays[1][:filled], arrays[2]
