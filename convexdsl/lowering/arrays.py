"""The values of expressions: one array for each member of the enclosing generators.

Every value has a first dimension, the batch, before those of its axes. The batch is the number of
members, or 1 if they all share the value. Entries are counted by rows, the batch first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from convexdsl.compressing import Triplets, compress
from convexdsl.errors import ModelError
from convexdsl.lowering.axes import Axis, LabelArray, Listed, factorize, is_text, show_label
from convexdsl.lowering.joins import (
    ABSENT,
    Indices,
    Lookup,
    require_entries,
    require_numbering,
    runs,
)
from convexdsl.program import Floats
from convexdsl.sparse import with_entries
from convexdsl.tracing.traced import Traced, add_at, support

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Axes = tuple[Axis, ...]
Shape = tuple[int, ...]

# Below this many entries a dense array costs less than the bookkeeping of a sparse one.
SPARSE_FROM = 10_000


def shape_of(batch: int, axes: Sequence[Axis]) -> Shape:
    return (batch, *[axis.size for axis in axes])


def zeros(shape: Shape) -> Floats:
    require_entries(prod(shape))
    return np.zeros(shape)


def numbered(shape: Shape) -> Indices:
    """Each entry's number."""
    require_entries(prod(shape))
    return np.arange(prod(shape)).reshape(shape)


@dataclass(eq=False)
class Numbers:
    array: Floats
    axes: Axes = ()

    @property
    def shape(self) -> Shape:
        return self.array.shape

    def take(self, entries: Indices, axes: Axes) -> "Numbers":
        if self.array.flags.c_contiguous:
            return Numbers(self.array.reshape(-1)[entries], axes)
        return Numbers(self.array.flat[entries], axes)

    def reshape(self, batch: int, axes: Axes) -> "Numbers":
        return Numbers(self.array.reshape(shape_of(batch, axes)), axes)


@dataclass(eq=False)
class Sparse:
    """Numbers that are zero outside some distinct entries."""

    entries: Indices
    numbers: Floats
    shape: Shape
    axes: Axes

    @property
    def array(self) -> Floats:
        return add_at(zeros(self.shape).reshape(-1), self.entries, self.numbers).reshape(self.shape)

    def take(self, entries: Indices, axes: Axes) -> Numbers:
        found = self._lookup.find(entries).reshape(-1)
        stored = np.flatnonzero(found != ABSENT)
        array = add_at(np.zeros(len(found)), stored, self.numbers[found[stored]])
        return Numbers(array.reshape(entries.shape), axes)

    def reshape(self, batch: int, axes: Axes) -> "Sparse":
        return Sparse(self.entries, self.numbers, shape_of(batch, axes), axes)

    def with_numbers(self, numbers: Floats) -> "Sparse":
        return Sparse(self.entries, numbers, self.shape, self.axes)

    def matrix(self) -> "csr_array":
        """With a column for each member of the last axis."""
        from scipy.sparse import csr_array

        width = self.shape[-1]
        shape = (prod(self.shape[:-1]), width)
        require_entries(max(shape))
        if 0 < width < 2**31 and (self.entries[1:] > self.entries[:-1]).all():
            starts = np.searchsorted(self.entries, np.arange(shape[0] + 1) * width)
            columns = np.empty(len(self.entries), np.int32)
            np.remainder(self.entries, width, out=columns, casting="unsafe")
            return csr_array((self.numbers.copy(), columns, starts.astype(np.int32)), shape=shape)
        return csr_array((self.numbers, np.divmod(self.entries, max(width, 1))), shape=shape)

    @property
    def stored(self) -> Floats:
        """The numbers in any order, perhaps split into terms."""
        return self.numbers

    def operator(self) -> Any:
        """`matrix` in any of SciPy's forms, which may be shared and so must not be changed."""
        return self.matrix()

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.entries)


class Compressed(Sparse):
    """One matrix as SciPy holds it, by rows or by columns. Products need no copy of it."""

    def __init__(self, source: Any, axes: Axes) -> None:
        self.source, self.shape, self.axes = source, shape_of(1, axes), axes

    @cached_property
    def _listed(self) -> Sparse:
        return sparse_from(self.source, 1, self.axes)

    @property
    def entries(self) -> Indices:  # type: ignore[override]
        return self._listed.entries

    @property
    def numbers(self) -> Floats:  # type: ignore[override]
        return self._listed.numbers

    @property
    def stored(self) -> Floats:
        return self.source.data

    def operator(self) -> Any:
        return self.source

    def reshape(self, batch: int, axes: Axes) -> Sparse:
        if shape_of(batch, axes) == self.shape:
            return Compressed(self.source, axes)
        return super().reshape(batch, axes)


@dataclass(eq=False)
class Labels:
    """Members of a set, given by their positions in it."""

    codes: Indices
    members: Axis
    axes: Axes = ()

    @property
    def shape(self) -> Shape:
        return self.codes.shape

    @property
    def keys(self) -> LabelArray:
        return self.members.keys(self.codes)

    @property
    def array(self) -> Floats:
        keys = self.keys
        if is_text(keys) and keys.size:
            raise ModelError(f"{show_label(keys.item(0))} is a label, and a number is needed here")
        return keys.astype(float)

    def take(self, entries: Indices, axes: Axes) -> "Labels":
        return Labels(self.codes.reshape(-1)[entries], self.members, axes)

    def reshape(self, batch: int, axes: Axes) -> "Labels":
        return Labels(self.codes.reshape(shape_of(batch, axes)), self.members, axes)


@dataclass(eq=False)
class Affine:
    """Term k adds coefficients[k] * x[columns[k]] to entry rows[k] of the constant `array`."""

    rows: Indices
    columns: Indices
    coefficients: Floats
    array: Floats
    axes: Axes = ()
    one_term_each: bool = False  # rows is 0, 1, 2, ... to the last entry

    @property
    def shape(self) -> Shape:
        return self.array.shape

    def take(self, entries: Indices, axes: Axes) -> "Affine":
        flat = entries.reshape(-1)
        if self.one_term_each:
            rows, terms = np.arange(len(flat)), flat
        else:
            order, starts = self._by_row
            lengths = starts[flat + 1] - starts[flat]
            require_entries(3 * int(lengths.sum()))
            rows, slots = runs(starts[flat], lengths)
            terms = order[slots]
        constant = self.array.reshape(-1)[entries]
        columns, coefficients = self.columns[terms], self.coefficients[terms]
        return Affine(rows, columns, coefficients, constant, axes, self.one_term_each)

    def reshape(self, batch: int, axes: Axes) -> "Affine":
        constant = self.array.reshape(shape_of(batch, axes))
        return Affine(
            self.rows, self.columns, self.coefficients, constant, axes, self.one_term_each
        )

    def matrix(self, width: int) -> "csr_array":
        """The coefficients in canonical form, with a row for each entry."""
        return canonical(self.rows, self.columns, self.coefficients, (self.array.size, width))

    def compacted(self) -> "Affine":
        """The same with one term for each entry and column."""
        if len(self.rows) <= max(2 * self.array.size, 100):
            return self
        return affine_from(self.matrix(int(self.columns.max()) + 1), self.array, self.axes)

    @cached_property
    def _by_row(self) -> tuple[Indices, Indices]:
        starts = np.zeros(self.array.size + 1, np.int64)
        np.cumsum(np.bincount(self.rows, minlength=self.array.size), out=starts[1:])
        return np.argsort(self.rows, kind="stable"), starts


Data = Numbers | Sparse | Labels
Value = Data | Affine


def scalar(number: float) -> Numbers:
    return Numbers(np.array([number], float))


def labels_from(keys: LabelArray, axes: Axes = ()) -> Labels:
    members, codes = factorize(keys)
    return Labels(codes, members, axes)


def as_labels(value: Value) -> Labels:
    if isinstance(value, Labels):
        return value
    return labels_from(whole_numbers(value, "a label"), value.axes)


def whole_numbers(value: Value, role: str) -> Indices:
    array = value.array
    wrong = ~(np.abs(array) < 2**62) | (array != np.rint(array))
    if wrong.any():
        number = float(array[wrong][0])
        if np.isfinite(number) and abs(number) >= 2**62:
            raise ModelError(f"{number:.3g} is too large for {role}")
        raise ModelError(f"{role} must be a whole number, and this is {number!r}")
    return array.astype(np.int64)


def locate(axis: Axis, value: Value) -> Indices:
    """The positions in a set of these labels or numbers, or ABSENT."""
    if isinstance(value, Labels):
        return axis.translate(value.members, value.codes)
    return axis.find(value.array)


def is_textual(value: Value) -> bool:
    members = value.members if isinstance(value, Labels) else None
    return isinstance(members, Listed) and is_text(members.members)


def keys_of(value: Value) -> LabelArray:
    return value.keys if isinstance(value, Labels) else value.array


def as_sparse(value: Value) -> Sparse:
    if isinstance(value, Sparse):
        return value
    flat = value.array.reshape(-1)
    entries = support(flat)
    return Sparse(entries, flat[entries], value.shape, value.axes)


def sparse_from(matrix: Any, batch: int, axes: Axes) -> Sparse:
    """A SciPy matrix whose entries, by rows, are the result's."""
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    entries = np.repeat(np.arange(rows.shape[0]) * rows.shape[1], np.diff(rows.indptr))
    entries += rows.indices
    return Sparse(entries, rows.data.astype(float), shape_of(batch, axes), axes)


def accumulate(entries: Indices, numbers: Floats, batch: int, axes: Axes) -> Numbers | Sparse:
    """The array that has these numbers added into these entries."""
    shape = shape_of(batch, axes)
    size = prod(shape)
    require_numbering(size)
    if size < max(SPARSE_FROM, 4 * len(entries)):
        array = np.bincount(entries, numbers, size).astype(float, copy=False)
        return Numbers(array.reshape(shape), axes)
    distinct, slots = np.unique(entries, return_inverse=True)
    return Sparse(
        distinct, np.bincount(slots, numbers, len(distinct)).astype(float, copy=False), shape, axes
    )


def columns_at(columns: Indices, axes: Axes) -> Affine:
    """The value whose entries are these columns of the program."""
    size = columns.size
    return Affine(
        np.arange(size), columns.reshape(-1), np.ones(size), np.zeros(columns.shape), axes, True
    )


def as_affine(value: Value) -> Affine:
    if isinstance(value, Affine):
        return value
    nothing = np.zeros(0, np.int64)
    return Affine(nothing, nothing, np.zeros(0), value.array, value.axes)


def affine_from(matrix: "csr_array", constant: Floats, axes: Axes = ()) -> Affine:
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    return Affine(rows, matrix.indices.astype(np.int64), matrix.data, constant, axes)


def canonical(rows: Indices, columns: Indices, numbers: Floats, shape: Shape) -> "csr_array":
    """Sorted, with int32 indices and no duplicate or stored zero."""
    return compressed([Triplets(rows, columns, numbers)], (shape[0], shape[1]))


def compressed(parts: Sequence[Triplets], shape: tuple[int, int]) -> "csr_array":
    """The canonical matrix. If any numbers are traced, so are its entries."""
    if Traced not in [type(part.numbers) for part in parts] or any(p.factor for p in parts):
        return compress(parts, shape)
    rows = [p.first_row + (p.rows if p.places is None else p.places[p.rows]) for p in parts]
    places = np.concatenate(rows) * shape[1] + np.concatenate([part.columns for part in parts])
    distinct, slots = np.unique(places, return_inverse=True)
    numbers: Any = np.bincount(
        slots, np.concatenate([part.numbers for part in parts]), len(distinct)
    )
    kept = np.flatnonzero(numbers)
    pattern = compress([Triplets(*np.divmod(distinct[kept], shape[1]), np.ones(len(kept)))], shape)
    return with_entries(pattern, numbers[kept])
