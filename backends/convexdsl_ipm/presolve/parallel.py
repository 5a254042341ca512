# cython: infer_types=True
"""Finds rows, and columns, that are multiples of one another, and merges them."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs, isinf
from cython.cimports.libc.string import memcpy

from convexdsl_ipm.presolve import layout, tolerances
from convexdsl_ipm.presolve.layout import Layout
from convexdsl_ipm.presolve.workspace import Workspace

Vector: Any = cython.typedef(cython.const[cython.double][::1])
Indices: Any = cython.typedef(cython.const[cython.int][::1])
Flags: Any = cython.typedef(cython.uchar[::1])
Key: Any = cython.typedef(cython.ulonglong)

ROUNDING = cython.declare(cython.double, tolerances.ROUNDING)
PLAIN = cython.declare(cython.int, layout.PLAIN)
# 2^64 over the golden ratio, which spreads consecutive integers evenly.
SPREAD = cython.declare(cython.ulonglong, 0x9E3779B97F4A7C15)
# A hash reads only this many entries of a line, so that a dense block costs little.
HASHED_ENTRIES = cython.declare(cython.int, 24)


def parallel_rows(lines: Layout) -> list[tuple[int, int, float]]:
    return _Multiples(lines).among(lines.columns, lines.linear_end)


def merge_parallel(work: Workspace) -> None:
    work.matrix.tidy()
    lines = work.lines
    rows, columns = parallel_rows(lines), _Multiples(lines).among(0, lines.columns)
    _merge_columns(work, columns)
    for i, kept, ratio in rows:
        work.merge_rows(i, kept, ratio)


def _merge_columns(work: Workspace, multiples: list[tuple[int, int, float]]) -> None:
    """Where the costs are not in the same ratio, trading one column for the other pays, and may
    drive one of them to a bound."""
    size: Indices = work.lines.size
    cost: Vector = work.lines.cost
    lower: Vector = work.lines.lower
    upper: Vector = work.lines.upper
    j: cython.int
    kept: cython.int
    ratio: float
    for j, kept, ratio in multiples:
        if size[kept] < 0:
            continue
        extra_cost: float = cost[j] - ratio * cost[kept]
        move = -1.0 if extra_cost > 0 else 1.0
        stop: float = upper[j] if move > 0 else lower[j]
        kept_stop: float = lower[kept] if move * ratio > 0 else upper[kept]
        if fabs(extra_cost) <= ROUNDING * fabs(cost[j]):
            work.merge_columns(j, kept, ratio)
        elif isinf(stop) and isinf(kept_stop):
            work.descend({j: move, kept: -move * ratio})
        elif isinf(kept_stop):
            work.fix(j, stop)
        elif isinf(stop):
            work.fix(kept, kept_stop)


@cython.final
@cython.cclass
class _Multiples:
    """No entry may linger in the lines."""

    start: Indices
    size: Indices
    crossing: Indices
    value: Vector
    roles: Flags

    def __init__(self, lines: Layout) -> None:
        self.start, self.size, self.roles = lines.start, lines.size, lines.roles
        self.crossing, self.value = lines.crossing, lines.value

    def among(self, first: cython.int, last: cython.int) -> list[tuple[int, int, float]]:
        """Each line that is a multiple of an earlier one, with that one and the ratio."""
        slots: Key = 1
        for line in range(first, last):
            slots += 2 * self._is_eligible(line)
        # A slot holds the low half of a key, and then its line plus one.
        table: cython.uint[:, ::1] = np.zeros((slots, 2), np.uint32)
        found = []
        for line in range(first, last):
            if not self._is_eligible(line):
                continue
            key = self._hash(line)
            slot: Key = (key >> 32) * slots >> 32
            while table[slot, 1] and table[slot, 0] != cython.cast(cython.uint, key):
                slot = slot + 1 if slot + 1 < slots else 0
            if not table[slot, 1]:
                table[slot, 0], table[slot, 1] = key, line + 1
            elif (ratio := self._ratio(line, table[slot, 1] - 1)) != 0:
                found.append((line, table[slot, 1] - 1, ratio))
        return found

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _is_eligible(self, line: cython.int) -> cython.bint:
        return self.size[line] > 0 and (line >= self.roles.shape[0] or self.roles[line] == PLAIN)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _hash(self, line: cython.int) -> Key:
        """Of the entries over the first one, in single precision, which hides rounding errors."""
        key: Key = self.size[line]
        bits: cython.uint = 0
        first: cython.int = self.start[line]
        scale: float = 1 / self.value[first]
        entry: cython.int
        for entry in range(first, first + min(self.size[line], HASHED_ENTRIES)):
            share: cython.float = scale * self.value[entry]
            memcpy(cython.address(bits), cython.address(share), cython.sizeof(bits))
            mixed: Key = ((cython.cast(Key, bits) << 32) + self.crossing[entry]) * SPREAD
            key = (key << 7 | key >> 57) + (mixed ^ mixed >> 32)
        return key * SPREAD

    @cython.cfunc
    @cython.exceptval(check=False)
    def _ratio(self, line: cython.int, other: cython.int) -> float:
        """line / other, or zero if they are not multiples."""
        if self.size[line] != self.size[other]:
            return 0
        a: cython.int = self.start[line]
        b: cython.int = self.start[other]
        ratio: float = self.value[a] / self.value[b]
        k: cython.int
        for k in range(self.size[line]):
            error: float = fabs(self.value[a + k] - ratio * self.value[b + k])
            is_close: cython.bint = error <= ROUNDING * fabs(self.value[a + k])
            if not is_close or self.crossing[a + k] != self.crossing[b + k]:
                return 0
        return ratio
