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
RELATIVES = cython.declare(cython.int, 8)


def count_parallel_rows(lines: Layout) -> int:
    return len(_Multiples(lines).among(lines.columns, lines.linear_end)[0])


def merge_parallel(work: Workspace) -> None:
    work.matrix.tidy()
    lines = work.lines
    multiples: _Multiples = _Multiples(lines)
    rows = multiples.among(lines.columns, lines.linear_end)
    _Trades(work).make(*multiples.among(0, lines.columns))
    for i, kept, ratio in zip(*(part.tolist() for part in rows), strict=True):
        work.merge_rows(i, kept, ratio)


@cython.final
@cython.cclass
class _Trades:
    """Where the costs of parallel columns are not in the same ratio, trading one for the other
    pays, and may drive one of them to a bound."""

    work: Workspace
    size: Indices
    cost: Vector
    lower: Vector
    upper: Vector

    def __init__(self, work: Workspace) -> None:
        self.work, lines = work, work.lines
        self.size, self.cost = lines.size, lines.cost
        self.lower, self.upper = lines.lower, lines.upper

    def make(self, columns: Indices, firsts: Indices, ratios: Vector) -> None:
        """Each column meets the first of its family, and then the latest few that are left."""
        if not columns.shape[0]:
            return
        # For a family's first column, its latest survivor; for a survivor, the one before it.
        earlier: cython.int[::1] = np.zeros(self.cost.shape[0], np.int32)  # a place plus one
        k: cython.int
        for k in range(columns.shape[0]):
            j: cython.int = columns[k]
            self._trade(j, firsts[k], ratios[k])
            other: cython.int = earlier[firsts[k]] - 1
            for _ in range(RELATIVES):
                if other < 0 or self.size[j] < 0:
                    break
                self._trade(j, columns[other], ratios[k] / ratios[other])
                other = earlier[columns[other]] - 1
            if self.size[j] >= 0:
                earlier[j], earlier[firsts[k]] = earlier[firsts[k]], k + 1

    @cython.cfunc
    def _trade(self, j: cython.int, kept: cython.int, ratio: float) -> cython.void:
        if self.size[kept] < 0:
            return
        extra_cost: float = self.cost[j] - ratio * self.cost[kept]
        move = -1.0 if extra_cost > 0 else 1.0
        stop: float = self.upper[j] if move > 0 else self.lower[j]
        kept_stop: float = self.lower[kept] if move * ratio > 0 else self.upper[kept]
        if fabs(extra_cost) <= ROUNDING * fabs(self.cost[j]):
            self.work.merge_columns(j, kept, ratio)
        elif isinf(stop) and isinf(kept_stop):
            self.work.descend({j: move, kept: -move * ratio})
        elif isinf(kept_stop):
            self.work.fix(j, stop)
        elif isinf(stop):
            self.work.fix(kept, kept_stop)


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

    def among(self, first: cython.int, last: cython.int) -> tuple:
        """The lines that are multiples of earlier ones, their families' firsts, and the ratios."""
        slots: Key = 1
        for line in range(first, last):
            slots += 2 * self._is_eligible(line)
        # A slot holds the low half of a key, and then its line plus one.
        table: cython.uint[:, ::1] = np.zeros((slots, 2), np.uint32)
        found = np.empty(slots // 2, np.int32), np.empty(slots // 2, np.int32), np.empty(slots // 2)
        multiples: cython.int[::1] = found[0]
        firsts: cython.int[::1] = found[1]
        ratios: cython.double[::1] = found[2]
        count: cython.int = 0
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
                multiples[count], firsts[count], ratios[count] = line, table[slot, 1] - 1, ratio
                count += 1
        return tuple(part[:count] for part in found)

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
