"""Look-ups, joins and duplicates on columns of integer codes."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convexdsl import ragged
from convexdsl.errors import ModelError
from convexdsl.limits import MAX_ENTRIES, MAX_MEMBERS

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Keys = NDArray[Any]  # integers, or opaque bytes that can only be sorted and compared

ABSENT = -1
_LARGEST_KEY = 2**62


def require_members(count: float, what: str = "this generator", unit: str = "members") -> None:
    if count > MAX_MEMBERS:
        raise ModelError(
            f"{what} has {count:.3g} {unit}, and the limit is {MAX_MEMBERS:,}",
            hint="index by a set of tuples that holds only the combinations in use",
        )


def require_entries(count: float) -> None:
    if count > MAX_ENTRIES:
        raise ModelError(f"this needs {count:.3g} numbers, and the limit is {MAX_ENTRIES:,}")


def require_numbering(count: int) -> None:
    """Even a sparse array must be able to number its entries."""
    if count >= _LARGEST_KEY:
        raise ModelError(f"an array of {count:.3g} entries is too large, however sparse")


def combine(columns: Sequence[Indices], sizes: Sequence[int]) -> Keys:
    """One key a row, equal where the rows are. Column k holds codes in range(sizes[k])."""
    if prod(sizes) >= _LARGEST_KEY:
        rows = np.stack(np.broadcast_arrays(*columns), axis=-1)
        return rows.view(f"V{rows.itemsize * len(columns)}")[..., 0]
    keys = columns[0]
    for column, size in zip(columns[1:], sizes[1:], strict=True):
        keys = keys * size + column
    return keys


def has_repeats(keys: Keys) -> bool:
    ordered = np.sort(keys)
    return bool((ordered[1:] == ordered[:-1]).any())


def first_occurrences(keys: Keys) -> Indices:
    """The rows that hold a key for the first time, in order."""
    if not has_repeats(keys):
        return np.arange(len(keys))
    if span := _compact_span(keys):
        first = np.full(len(span), len(keys))
        first[keys[::-1] - span.start] = np.arange(len(keys))[::-1]
        return np.sort(first[first < len(keys)])
    return np.sort(np.unique(keys, return_index=True)[1])


def runs(starts: Indices, lengths: Indices) -> tuple[Indices, Indices]:
    """The ranges starts[k] + (0, 1, ..., lengths[k] - 1) end to end: each one's k, and itself."""
    owners, members = ragged.owners(lengths), ragged.ranges(starts, lengths)
    return np.asarray(owners, np.int64), np.asarray(members, np.int64)


def _compact_span(keys: Keys) -> range | None:
    """The range of the keys, if a table over it costs little more than they do."""
    if keys.dtype.kind != "i" or not len(keys):
        return None
    low, high = int(keys.min()), int(keys.max())
    return range(low, high + 1) if high - low <= 8 * len(keys) + 1024 else None


class Lookup:
    """Finds where keys are among some distinct ones."""

    def __init__(self, keys: Keys) -> None:
        self._span = _compact_span(keys)
        if self._span:
            # The last slot answers for every key outside the span.
            self._positions = np.full(len(self._span) + 1, ABSENT)
            self._positions[keys - self._span.start] = np.arange(len(keys))
        else:
            self._positions = np.argsort(keys)
            self._sorted = keys[self._positions]

    def find(self, keys: Keys) -> Indices:
        if self._span:
            return self._positions[np.clip(keys - self._span.start, -1, len(self._span))]
        if not len(self._sorted):
            return np.full(keys.shape, ABSENT)
        slots = np.minimum(np.searchsorted(self._sorted, keys), len(self._sorted) - 1)
        return np.where(self._sorted[slots] == keys, self._positions[slots], ABSENT)


def equal_pairs(left: Keys, right: Keys) -> tuple[Indices, Indices]:
    """Every (i, j) with left[i] == right[j], in no particular order."""
    if len(left) > len(right):
        return equal_pairs(right, left)[::-1]
    if not has_repeats(left):
        found = Lookup(left).find(right)
        matched = np.flatnonzero(found != ABSENT)
        return found if len(matched) == len(found) else found[matched], matched
    order = np.argsort(left, kind="stable")
    ordered = left[order]
    starts = np.searchsorted(ordered, right, side="left")
    lengths = np.searchsorted(ordered, right, side="right") - starts
    require_entries(4 * int(lengths.sum()))
    matched, slots = runs(starts, lengths)
    return order[slots], matched
