"""Row and column factors that bring a program's entries near 1. A group's rows share a factor.

Ruiz's method levels the largest entries. Curtis and Reid's, for a program written in wild units,
is least squares on the entries' logarithms, which gives the same result whatever the units were.
Costs, curvatures, bounds and right-hand sides join in as anchors. They tie each line to a common
level directly, where the matrix alone would pass it along a chain.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, sqrt
from cython.cimports.libc.string import memcpy

from convexdsl import ragged
from convexdsl.program import Floats, Program

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])

_PASSES = 3
# Bits between a typical row's largest and smallest entries, beyond which the units are suspect.
_WILD = 4.0
_MOST_PASSES = 40
_SETTLED = 0.1  # the mean change of a factor, in bits
_ANCHOR_WEIGHT = cython.declare(cython.double, 0.5)  # of an entry's
# A double's bits, read as an integer, are about 2⁵²·(log₂ + 1023).
_OCTAVE = cython.declare(cython.double, 2.0**52)


def equilibrate(program: Program, trust_units: bool) -> tuple[Floats, Floats]:
    """Powers of two, so that scaling by them rounds nothing."""
    starts, sizes = program.matrix.indptr, None
    if program.sets:
        sizes = np.concatenate(
            [np.ones(program.linear_rows, np.int32), *[batch.sizes for batch in program.sets]]
        )
        starts = starts[np.concatenate([[0], np.cumsum(sizes)])]
    lines = _Lines(starts, program.matrix.indices, program.matrix.data, program.columns)
    spread: float = lines.level_peaks(_PASSES)
    curvature = _diagonal(program.quadratic)
    if not trust_units and max(spread, _curvature_spread(curvature, lines.columns)) > _WILD:
        constants = _nearer(program.row_lower, program.row_upper, program.offset)
        if sizes is not None:
            constants = np.maximum.reduceat(constants, ragged.starts(sizes))
        bounds = _nearer(program.lower, program.upper, program.lower)
        lines.fit_logarithms(constants, program.cost, bounds, curvature)
        lines.level_peaks(1)
    rows, columns = _round(lines.rows), _round(lines.columns)
    return rows if sizes is None else np.repeat(rows, sizes), columns


@cython.final
@cython.cclass
class _Anchor:
    """Asks that |size|^power·factor be about the same on every line that has a size."""

    weights: Vector
    logs: Vector
    level: float

    def __init__(self, sizes: Vector, power: float, counts: Vector = None) -> None:
        """With `counts`, it weighs a little more than that many entries."""
        self.weights, self.logs = np.zeros(sizes.shape[0]), np.zeros(sizes.shape[0])
        i: cython.Py_ssize_t
        for i in range(sizes.shape[0]):
            if 0 < fabs(sizes[i]) < INFINITY:
                self.weights[i] = _ANCHOR_WEIGHT if counts is None else counts[i] + 1
                self.logs[i] = power * _log2(fabs(sizes[i]))

    @cython.cfunc
    @cython.exceptval(check=False)
    def settle(self, factors: Vector) -> cython.void:
        total: float = 0
        weight: float = 1e-9
        i: cython.Py_ssize_t
        for i in range(factors.shape[0]):
            total += self.weights[i] * (self.logs[i] + factors[i])
            weight += self.weights[i]
        self.level = total / weight

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def pull(self, i: cython.Py_ssize_t) -> float:
        return self.weights[i] * (self.logs[i] - self.level)


@cython.final
@cython.cclass
class _Lines:
    """A CSR matrix whose rows are the groups, and its factors."""

    starts: Indices
    places: Indices
    entries: Vector
    rows: Vector
    columns: Vector
    by_column: Vector  # scratch

    def __init__(self, starts: Indices, places: Indices, entries: Vector, columns: int) -> None:
        self.starts, self.places, self.entries = starts, places, entries
        self.rows = np.empty(starts.shape[0] - 1)
        self.columns, self.by_column = np.empty(columns), np.empty(columns)
        self.rows[:] = 1
        self.columns[:] = 1

    @cython.cfunc
    def level_peaks(self, passes: cython.int) -> float:
        """Moves the factors until each line's largest entry is near 1. Returns the mean ratio,
        over the entries, of a row's largest entry to its smallest, in bits."""
        starts: Indices = self.starts
        places: Indices = self.places
        entries: Vector = self.entries
        rows: Vector = self.rows
        columns: Vector = self.columns
        peaks: Vector = self.by_column
        spread: float = 0
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        for _ in range(passes):
            peaks[:] = 0
            spread = 0
            for i in range(rows.shape[0]):
                count: float = starts[i + 1] - starts[i]
                if not count:
                    continue
                low: float = 1e300
                high: float = 0
                for k in range(starts[i], starts[i + 1]):
                    size: float = fabs(entries[k]) * columns[places[k]]
                    low, high = min(low, size), max(high, size)
                factor: float = _levelled(rows[i], high)
                rows[i] = factor
                for k in range(starts[i], starts[i + 1]):
                    peaks[places[k]] = max(peaks[places[k]], fabs(entries[k]) * factor)
                spread += cython.cast(cython.int, _log2(high) - _log2(low)) * count
            for k in range(columns.shape[0]):
                columns[k] = _levelled(columns[k], peaks[k])
        return spread / max(entries.shape[0], 1)

    @cython.cfunc
    def fit_logarithms(
        self, constants: Floats, cost: Floats, bounds: Floats, curvature: Floats
    ) -> cython.void:
        """Alternates between the rows and the columns. Meanwhile the factors are logarithms."""
        rows: Vector = self.rows
        columns: Vector = self.columns
        row_logs: Vector = np.zeros(rows.shape[0])
        column_logs: Vector = np.zeros(columns.shape[0])
        counts: Vector = np.zeros(columns.shape[0])
        self._sum_logarithms(row_logs, column_logs, counts)
        sides = _Anchor(constants, 1)
        costs, limits = _Anchor(cost, 1), _Anchor(bounds, -1)
        curves = _Anchor(curvature, 0.5, counts)
        rows[:] = 0
        columns[:] = 0
        j: cython.Py_ssize_t
        for _ in range(_MOST_PASSES):
            sides.settle(rows)
            costs.settle(columns)
            limits.settle(columns)
            curves.settle(columns)
            self._fit_rows(row_logs, sides)
            change: float = 0
            for j in range(columns.shape[0]):
                pull: float = column_logs[j] + self.by_column[j]
                pull += costs.pull(j) + limits.pull(j) + curves.pull(j)
                weight: float = counts[j] + costs.weights[j] + limits.weights[j] + curves.weights[j]
                fitted: float = -pull / max(weight, 1e-9)
                change += fabs(fitted - columns[j])
                columns[j] = fitted
            if change <= _SETTLED * columns.shape[0]:
                break
        for j in range(rows.shape[0]):
            rows[j] = _exp2(rows[j])
        for j in range(columns.shape[0]):
            columns[j] = _exp2(columns[j])

    @cython.cfunc
    def _sum_logarithms(self, by_row: Vector, by_column: Vector, counts: Vector) -> cython.void:
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        for i in range(by_row.shape[0]):
            total: float = 0
            for k in range(self.starts[i], self.starts[i + 1]):
                logarithm: float = _log2(fabs(self.entries[k]))
                total += logarithm
                by_column[self.places[k]] += logarithm
                counts[self.places[k]] += 1
            by_row[i] = total

    @cython.cfunc
    def _fit_rows(self, logs: Vector, anchor: _Anchor) -> cython.void:
        """Also sums the new factors down each column."""
        starts: Indices = self.starts
        places: Indices = self.places
        columns: Vector = self.columns
        sums: Vector = self.by_column
        sums[:] = 0
        i: cython.Py_ssize_t
        k: cython.Py_ssize_t
        for i in range(logs.shape[0]):
            pull: float = logs[i] + anchor.pull(i)
            for k in range(starts[i], starts[i + 1]):
                pull += columns[places[k]]
            fitted: float = -pull / max(starts[i + 1] - starts[i] + anchor.weights[i], 1e-9)
            self.rows[i] = fitted
            for k in range(starts[i], starts[i + 1]):
                sums[places[k]] += fitted


@cython.cfunc
def _diagonal(matrix: Any) -> Floats:
    starts: Indices = matrix.indptr
    places: Indices = matrix.indices
    entries: Vector = matrix.data
    result = np.zeros(starts.shape[0] - 1)
    diagonal: Vector = result
    i: cython.Py_ssize_t
    k: cython.Py_ssize_t
    for i in range(diagonal.shape[0]):
        for k in range(starts[i], starts[i + 1]):
            if places[k] == i:
                diagonal[i] = entries[k]
    return result


@cython.cfunc
def _curvature_spread(curvature: Vector, columns: Vector) -> float:
    """The standard deviation of the scaled diagonal of P, in bits."""
    count: float = 0
    total: float = 0
    squares: float = 0
    j: cython.Py_ssize_t
    for j in range(columns.shape[0]):
        if curvature[j]:
            logarithm: float = _log2(fabs(curvature[j])) + 2 * _log2(columns[j])
            count, total, squares = count + 1, total + logarithm, squares + logarithm * logarithm
    return sqrt(max(squares * count - total * total, 0)) / max(count, 1)


@cython.cfunc
def _nearer(lower: Vector, upper: Vector, rest: Vector) -> Floats:
    """The size of the smaller limit that is not zero, and past the limits the size of `rest`."""
    result = np.empty(rest.shape[0])
    sizes: Vector = result
    i: cython.Py_ssize_t
    for i in range(lower.shape[0]):
        sizes[i] = min(fabs(lower[i]) or INFINITY, fabs(upper[i]) or INFINITY)
    for i in range(lower.shape[0], rest.shape[0]):
        sizes[i] = fabs(rest[i])
    return result


@cython.cfunc
def _round(factors: Vector) -> Floats:
    """To the nearest powers of two, in place."""
    i: cython.Py_ssize_t
    for i in range(factors.shape[0]):
        # √2 is 0.414 of the way up its octave.
        factors[i] = _exp2(cython.cast(cython.int, _log2(factors[i]) + 1023.586) - 1023)
    return factors.base


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _levelled(factor: float, peak: float) -> float:
    return sqrt(factor / peak) if 1e-100 < peak < 1e100 else factor


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _log2(size: float) -> float:
    """Exact at powers of two, and linear between them."""
    bits: cython.longlong = 0
    memcpy(cython.address(bits), cython.address(size), 8)
    return bits / _OCTAVE - 1023


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _exp2(logarithm: float) -> float:
    """The inverse of `_log2`, kept among the normal numbers."""
    bits: cython.longlong = cython.cast(
        cython.longlong, min(max(logarithm + 1023, 1), 2046) * _OCTAVE
    )
    size: float = 0
    memcpy(cython.address(size), cython.address(bits), 8)
    return size
