"""Sums, entrywise products and rearrangements of values, whatever they hold."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

import numpy as np

from convexdsl.errors import ModelError
from convexdsl.lowering.arrays import (
    Affine,
    Axes,
    Compressed,
    Labels,
    Numbers,
    Shape,
    Sparse,
    Value,
    accumulate,
    as_labels,
    as_sparse,
    is_textual,
    labels_from,
    numbered,
    shape_of,
    zeros,
)
from convexdsl.lowering.axes import Axis, Interval, describe, show_label
from convexdsl.lowering.joins import ABSENT, Indices, require_entries, require_numbering
from convexdsl.program import Floats
from convexdsl.tracing.traced import add_at

Move = Callable[[Indices], Indices]  # from a part's entries to the whole's


def matching_order(target: Axis, source: Axis) -> Indices | None:
    """Where the target's members are in a source of the same size; None if nothing moves."""
    if target is source or not (target.declared and source.declared):
        return None
    if (
        isinstance(target, Interval)
        and isinstance(source, Interval)
        and target.start == source.start
    ):
        return None
    positions = np.arange(target.size)
    order = source.translate(target, positions)
    if (order == ABSENT).any():
        stranger = show_label(target.label(int(np.argmin(order))))
        raise ModelError(
            f"the axes {target} and {source} have different members: only the first has {stranger}",
            hint="write the indices out, or take a slice a..b, which fits any axis of its length",
        )
    return None if np.array_equal(order, positions) else order


def align(value: Value, dimension: int, target: Axis) -> Value:
    """The value with one of its axes put in the order of the target's labels."""
    order = matching_order(target, value.axes[dimension])
    if order is None:
        return value
    axes = (*value.axes[:dimension], target, *value.axes[dimension + 1 :])
    if isinstance(value, Sparse):
        indices = list(np.unravel_index(value.entries, value.shape))
        indices[dimension + 1] = np.argsort(order)[indices[dimension + 1]]
        return Sparse(np.ravel_multi_index(indices, value.shape), value.numbers, value.shape, axes)
    return value.take(numbered(value.shape).take(order, dimension + 1), axes)


def common_axes(values: Sequence[Value]) -> Axes:
    """The axes of an entrywise operation: only scalars broadcast."""
    axes: Axes = ()
    for value in values:
        if not axes:
            axes = value.axes
        elif value.axes and value.axes != axes:
            if value.shape[1:] != shape_of(1, axes)[1:]:
                raise ModelError(
                    f"the shapes differ: {describe(axes)} and {describe(value.axes)}",
                    hint="only scalars broadcast, so the shapes must be the same",
                )
            pairs = zip(axes, value.axes, strict=True)
            axes = tuple(b if b.declared and not a.declared else a for a, b in pairs)
    return axes


def aligned(values: Sequence[Value]) -> tuple[list[Value], int, Axes]:
    """The operands of an entrywise operation in one order, with its batch and axes."""
    axes = common_axes(values)
    results = []
    for value in values:
        if value.axes != axes:
            for dimension in range(len(value.axes)):
                value = align(value, dimension, axes[dimension])
        results.append(value)
    return results, max(value.shape[0] for value in values), axes


def padded(array: Floats, rank: int) -> Floats:
    """A scalar's array with dimensions of length 1, so that NumPy broadcasts it."""
    return array if array.ndim > rank else array.reshape(-1, *[1] * rank)


def broadcast(value: Value, batch: int, axes: Axes) -> Value:
    """Repeats a value that all members share, or a scalar over the axes."""
    shape = shape_of(batch, axes)
    if value.shape == shape:
        return value if value.axes == axes else value.reshape(batch, axes)
    if isinstance(value, Sparse) and value.axes:
        require_entries(2 * batch * len(value.entries))
        entries = (np.arange(batch)[:, None] * prod(shape[1:]) + value.entries).reshape(-1)
        return Sparse(entries, np.tile(value.numbers, batch), shape, axes)
    require_entries(prod(shape))
    if isinstance(value, Numbers):
        return Numbers(np.broadcast_to(padded(value.array, len(axes)), shape), axes)
    entries = np.empty(shape, np.int64)
    entries[...] = numbered(value.shape if value.axes else (value.shape[0], *[1] * len(axes)))
    return value.take(entries, axes)


def entrywise(function: Callable[..., Floats], values: Sequence[Value]) -> Numbers | Sparse:
    """A function of data. A sparse argument stays sparse if its zeros stay zero."""
    values, batch, axes = aligned(values)
    varying = [value for value in values if value.shape != (1,)]
    if len(varying) == 1 and isinstance(sparse := varying[0], Sparse):
        numbers = np.append(sparse.numbers, 0.0)
        results = function(*[numbers if value is sparse else value.array for value in values])
        if results[-1] == 0:
            return sparse.with_numbers(results[:-1])
    require_entries(prod(shape_of(batch, axes)))
    results = function(*[padded(value.array, len(axes)) for value in values])
    return Numbers(results.astype(float, copy=False), axes)


def negate(value: Value) -> Value:
    if isinstance(value, Sparse):
        return value.with_numbers(-value.numbers)
    if isinstance(value, Affine):
        return Affine(
            value.rows,
            value.columns,
            -value.coefficients,
            -value.array,
            value.axes,
            value.one_term_each,
        )
    return Numbers(-value.array, value.axes)


def add(values: Sequence[Value]) -> Value:
    values, batch, axes = aligned(values)
    if all(isinstance(value, Sparse) for value in values):
        return scatter([(broadcast(value, batch, axes), _stay) for value in values], batch, axes)
    constant = zeros(shape_of(batch, axes))
    for value in values:
        constant = constant + padded(value.array, len(axes))
    spread = [broadcast(value, batch, axes) for value in values if isinstance(value, Affine)]
    parts = [part for part in spread if isinstance(part, Affine)]
    if not parts:
        return Numbers(constant, axes)
    total = _joined(parts, [part.rows for part in parts], constant, axes)
    total.one_term_each = len(parts) == 1 and parts[0].one_term_each
    return total


def subtract(left: Value, right: Value) -> Value:
    return add([left, negate(right)])


def multiply(left: Value, right: Value) -> Value:
    """The entrywise product, where at least one side is data."""
    (left, right), batch, axes = aligned([left, right])
    if isinstance(right, Affine) or (isinstance(right, Sparse) and not isinstance(left, Affine)):
        left, right = right, left
    if not isinstance(left, Affine | Sparse):
        return entrywise(np.multiply, [left, right])
    left = broadcast(left, batch, axes)
    if isinstance(left, Sparse):
        return left.with_numbers(left.numbers * _factors(right, left.entries, left.shape))
    assert isinstance(left, Affine)
    factors = padded(right.array, len(axes))
    if not np.isfinite(factors).all():
        raise ModelError("a variable is multiplied by an infinite number")
    if left.one_term_each:
        coefficients = (left.coefficients.reshape(left.shape) * factors).reshape(-1)
    else:
        coefficients = left.coefficients * _factors(right, left.rows, left.shape)
    return Affine(
        left.rows, left.columns, coefficients, left.array * factors, axes, left.one_term_each
    )


def _factors(value: Value, entries: Indices, shape: Shape) -> Floats:
    """What a value holds at these entries of the shape that it broadcasts to."""
    if value.shape == (1,):
        return value.array
    size = prod(shape[1:])
    if value.shape != shape:
        entries = entries % size if value.axes else entries // size
    return value.take(entries, ()).array


def _stay(entries: Indices) -> Indices:
    return entries


def _concatenate(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _joined(
    parts: Sequence[Affine], rows: Sequence[Indices], constant: Floats, axes: Axes
) -> Affine:
    require_entries(3 * sum(map(len, rows)))
    columns = _concatenate([part.columns for part in parts])
    coefficients = _concatenate([part.coefficients for part in parts])
    return Affine(_concatenate(rows), columns, coefficients, constant, axes)


def scatter(parts: Sequence[tuple[Value, Move]], batch: int, axes: Axes) -> Value:
    """Adds each part's entries into an array of zeros, at the places that they move to."""
    if any(is_textual(part) for part, _ in parts):
        return _scatter_labels(parts, batch, axes)
    require_numbering(prod(shape_of(batch, axes)))
    constants = [(as_sparse(part), move) for part, move in parts]
    entries = _concatenate([move(constant.entries) for constant, move in constants])
    numbers = _concatenate([constant.numbers for constant, _ in constants])
    affine = [(part, move) for part, move in parts if isinstance(part, Affine)]
    if not affine:
        return accumulate(entries, numbers, batch, axes)
    shape = shape_of(batch, axes)
    constant = add_at(zeros(shape).reshape(-1), entries, numbers).reshape(shape)
    rows = [move(part.rows) for part, move in affine]
    return _joined([part for part, _ in affine], rows, constant, axes)


def _scatter_labels(parts: Sequence[tuple[Value, Move]], batch: int, axes: Axes) -> Labels:
    if any(isinstance(part, Affine) for part, _ in parts):
        raise ModelError("labels and variables can't share an array")
    entries = np.concatenate([move(numbered(part.shape).reshape(-1)) for part, move in parts])
    keys = np.concatenate([as_labels(part).keys.astype(str).reshape(-1) for part, _ in parts])
    shape = shape_of(batch, axes)
    if len(entries) != prod(shape) or len(np.unique(entries)) != len(entries):
        raise ModelError(f"{show_label(keys.item(0))} is a label, and a number is needed here")
    return labels_from(keys[np.argsort(entries)].reshape(shape), axes)


def stack(values: Sequence[Value]) -> Value:
    """All their entries, one after another."""
    starts = np.cumsum([0, *(prod(value.shape) for value in values)])
    parts = [(value, partial(np.add, start)) for value, start in zip(values, starts, strict=False)]
    return scatter(parts, int(starts[-1]), ()) if parts else Numbers(np.zeros(0))


def same_terms(left: Affine, right: Affine) -> bool:
    parts = ("rows", "columns", "coefficients")
    return all(np.array_equal(getattr(left, part), getattr(right, part)) for part in parts)


def to_members(members: Indices, size: int) -> Move:
    """Moves the k-th array of a batch, of this many entries, to place members[k]."""
    if size == 1:
        return members.__getitem__
    return lambda entries: members[entries // size] * size + entries % size


def transpose(value: Value) -> Value:
    """Swaps the last two axes."""
    axes = (*value.axes[:-2], value.axes[-1], value.axes[-2])
    height, width = value.shape[-2:]
    if height == 1 or width == 1:
        return value.reshape(value.shape[0], axes)
    if isinstance(value, Numbers):
        return Numbers(value.array.swapaxes(-1, -2), axes)
    if isinstance(value, Compressed):
        return Compressed(value.source.T, axes)
    if isinstance(value, Labels):
        return Labels(value.codes.swapaxes(-1, -2), value.members, axes)
    if isinstance(value, Affine) and value.one_term_each:
        return value.take(numbered(value.shape).swapaxes(-1, -2), axes)
    entries = value.entries if isinstance(value, Sparse) else value.rows
    row, column = np.divmod(entries, max(width, 1))
    matrix, row = np.divmod(row, max(height, 1))
    moved = (matrix * width + column) * height + row
    if isinstance(value, Sparse):
        return Sparse(moved, value.numbers, shape_of(value.shape[0], axes), axes)
    constant = value.array.swapaxes(-1, -2).copy()
    return Affine(moved, value.columns, value.coefficients, constant, axes)


def move_axis(value: Value, source: int, destination: int) -> Value:
    """Both count from 0, or from the end if negative."""
    rank = len(value.axes)
    source, destination = source % rank, destination % rank
    if source == destination:
        return value
    if {source, destination} == {rank - 2, rank - 1}:
        return transpose(value)
    axes = list(value.axes)
    axes.insert(destination, axes.pop(source))
    return value.take(np.moveaxis(numbered(value.shape), source + 1, destination + 1), tuple(axes))


def flatten(value: Value) -> Value:
    """Every entry as a scalar of its own."""
    return value.reshape(prod(value.shape), ())


def sum_last(value: Value, count: int) -> Value:
    """Sums over the last `count` axes."""
    kept = len(value.axes) - count
    axes = value.axes[:kept]
    size = max(prod(value.shape[kept + 1 :]), 1)
    if isinstance(value, Sparse):
        return accumulate(value.entries // size, value.numbers, value.shape[0], axes)
    constant = value.array.sum(axis=tuple(range(kept + 1, len(value.shape))))
    if isinstance(value, Affine):
        return Affine(value.rows // size, value.columns, value.coefficients, constant, axes)
    return Numbers(constant, axes)
