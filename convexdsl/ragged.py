"""Reductions over consecutive groups of a flat array, group g having lengths[g] entries."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs, frexp, isnan, ldexp, sqrt
from numpy.typing import NDArray

from convexdsl.program import Floats

Lengths = NDArray[np.integer[Any]]
Indices = NDArray[np.integer[Any]]

Vector: Any = cython.typedef(cython.double[::1])
Given: Any = cython.typedef(cython.const[cython.double][::1])
Counts: Any = cython.typedef(cython.const[cython.longlong][::1])
Entries: Any = cython.typedef(cython.pointer[cython.const[cython.double]])
Size: Any = cython.typedef(cython.Py_ssize_t)

_TOTAL = cython.declare(cython.int, 0)
_LARGEST = cython.declare(cython.int, 1)
_NORM = cython.declare(cython.int, 2)

_contiguous, _empty = np.ascontiguousarray, np.empty


def starts(lengths: Lengths) -> Indices:
    return lengths.cumsum() - lengths


def owners(lengths: Lengths) -> Indices:
    """The group of each entry."""
    return np.arange(len(lengths)).repeat(lengths)


def ranges(firsts: Indices, lengths: Lengths) -> Indices:
    """The runs firsts[g], firsts[g] + 1, ... of the given lengths, end to end."""
    counts: Counts = _contiguous(lengths, np.longlong)
    heads: Counts = _contiguous(firsts, np.longlong)
    if heads.shape[0] != counts.shape[0]:
        raise ValueError("there must be one first entry for each run")
    result = _empty(lengths.sum(), np.int64)
    _require_cover(counts, len(result))
    out: cython.longlong[::1] = result
    place: Size = 0
    g: Size
    k: Size
    for g in range(counts.shape[0]):
        for k in range(counts[g]):
            out[place + k] = heads[g] + k
        place += counts[g]
    return result


def totals(entries: Floats, lengths: Lengths) -> Floats:
    return _reduced(entries, lengths, _TOTAL)


def largest(entries: Floats, lengths: Lengths) -> Floats:
    return _reduced(entries, lengths, _LARGEST)


def smallest(entries: Floats, lengths: Lengths) -> Floats:
    return -largest(np.negative(entries, dtype=float), lengths)


def norms(entries: Floats, lengths: Lengths) -> Floats:
    """Euclidean."""
    return _reduced(entries, lengths, _NORM)


@cython.cfunc
def _reduced(entries: Any, lengths: Any, kind: cython.int) -> Any:
    numbers: Given = _contiguous(entries, float)
    counts: Counts = _contiguous(lengths, np.longlong)
    _require_cover(counts, numbers.shape[0])
    result = _empty(counts.shape[0])
    out: Vector = result
    start: Size = 0
    g: Size
    for g in range(counts.shape[0]):
        first: Entries = cython.address(numbers[start])
        if kind == _TOTAL:
            out[g] = _total(first, counts[g])
        else:
            out[g] = _largest(first, counts[g]) if kind == _LARGEST else _norm(first, counts[g])
        start += counts[g]
    return result


@cython.cfunc
def _require_cover(counts: Counts, size: Size) -> cython.void:
    g: Size
    for g in range(counts.shape[0]):
        if not 0 <= counts[g] <= size:
            raise ValueError("the groups have more entries than the array")
        size -= counts[g]
    if size:
        raise ValueError("the groups have fewer entries than the array")


@cython.cfunc
@cython.exceptval(check=False)
def _total(entries: Entries, count: Size) -> cython.double:
    """By halves, so that rounding grows slowly."""
    if count > 32:
        return _total(entries, count // 2) + _total(entries + count // 2, count - count // 2)
    total: cython.double = 0
    k: Size
    for k in range(count):
        total += entries[k]
    return total


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _largest(entries: Entries, count: Size) -> cython.double:
    """NaN wins."""
    most: cython.double = -INFINITY
    k: Size
    for k in range(count):
        most = entries[k] if entries[k] > most or isnan(entries[k]) else most
    return most


@cython.cfunc
@cython.exceptval(check=False)
def _norm(entries: Entries, count: Size) -> cython.double:
    """Dividing by a power of two near the largest entry is exact, and nothing overflows."""
    peak: cython.double = 0
    total: cython.double = 0
    exponent: cython.int = 0
    k: Size
    for k in range(count):
        peak = max(peak, fabs(entries[k]))
    frexp(peak if peak < INFINITY else 1, cython.address(exponent))
    unit: cython.double = ldexp(0.5, exponent)
    for k in range(count):
        total += (entries[k] / unit) * (entries[k] / unit)
    return unit * sqrt(total)


def split(rows: Floats, lengths: Lengths) -> tuple[Floats, Floats]:
    """Of rows in which each group follows a head: the heads, and the groups' entries."""
    counts: Counts = _contiguous(lengths, np.longlong)
    heads, entries = _empty(counts.shape[0]), _empty(len(rows) - counts.shape[0])
    _interleave(_contiguous(rows, float), heads, entries, counts, False)
    return heads, entries


def join(heads: Floats, entries: Floats, lengths: Lengths) -> Floats:
    """Undoes `split`."""
    rows, counts = _empty(len(heads) + len(entries)), _contiguous(lengths, np.longlong)
    _interleave(rows, _contiguous(heads, float), _contiguous(entries, float), counts, True)
    return rows


@cython.cfunc
def _interleave(
    rows: Given, heads: Given, entries: Given, counts: Counts, to_rows: cython.bint
) -> cython.void:
    _require_cover(counts, entries.shape[0])
    if not counts.shape[0] == heads.shape[0] == rows.shape[0] - entries.shape[0]:
        raise ValueError("there must be one head for each group")
    row = cython.cast(cython.p_double, cython.address(rows[0]))
    head = cython.cast(cython.p_double, cython.address(heads[0]))
    entry = cython.cast(cython.p_double, cython.address(entries[0]))
    g: Size
    k: Size
    for g in range(counts.shape[0]):
        if counts[g] == 1 and to_rows:
            row[0], row[1] = head[g], entry[0]
        elif counts[g] == 1:
            head[g], entry[0] = row[0], row[1]
        elif to_rows:
            row[0] = head[g]
            for k in range(counts[g]):
                row[k + 1] = entry[k]
        else:
            head[g] = row[0]
            for k in range(counts[g]):
                entry[k] = row[k + 1]
        row, entry = row + counts[g] + 1, entry + counts[g]


def is_near(new: Floats, old: Floats, share: cython.double) -> bool:
    """Whether no entry has moved by more than this share of itself."""
    a: Given = _contiguous(new, float)
    b: Given = _contiguous(old, float)
    k: Size
    for k in range(min(a.shape[0], b.shape[0])):
        if not fabs(a[k] - b[k]) <= share * fabs(b[k]):
            return False
    return a.shape[0] == b.shape[0]


def one_each(value: Floats | float, lengths: Lengths) -> Floats:
    """A scalar, or one number a group, as one number a group."""
    return np.broadcast_to(np.add(value, 0.0), lengths.shape)


def quotient(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, and 0 where top is 0."""
    if not type(top) is type(bottom) is np.ndarray or top.shape != bottom.shape:
        top, bottom = np.broadcast_arrays(top, bottom)
    result = _empty(top.shape)
    a: Given = _contiguous(top, float).ravel()
    b: Given = _contiguous(bottom, float).ravel()
    out: Vector = result.ravel()
    k: Size
    for k in range(out.shape[0]):
        out[k] = 0 if a[k] == 0 else a[k] / b[k]
    return result
