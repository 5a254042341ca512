"""Data from files, tables and dictionaries, laid out along a parameter's axes."""

from collections.abc import Callable, Sequence
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from convexdsl import data, model
from convexdsl.errors import ModelError
from convexdsl.lowering import algebra, blocks, sets, sources
from convexdsl.lowering.arrays import (
    Axes,
    Labels,
    Numbers,
    Value,
    accumulate,
    as_labels,
    is_textual,
    keys_of,
    labels_from,
    locate,
    shape_of,
)
from convexdsl.lowering.axes import Listed, anonymous, entry_name, show_label
from convexdsl.lowering.frames import Frame
from convexdsl.lowering.indexing import nearest_label
from convexdsl.lowering.joins import (
    ABSENT,
    Indices,
    first_occurrences,
    has_repeats,
    require_entries,
    require_numbering,
)

if TYPE_CHECKING:
    from convexdsl.lowering.evaluator import Evaluator

# Makes the error for a row and one of its keys, from a message and a hint.
Complaint = Callable[[int, int, str, str], ModelError]


def load(evaluator: "Evaluator", node: model.Load, _: Frame) -> Value:
    content = evaluator.values.files.content(node)
    return sources.with_rank(sources.as_value(content, node.path), node.rank, node.path)


def column(evaluator: "Evaluator", node: model.Column, _: Frame) -> Value:
    numbers = evaluator.values.table(node.table).column(node.name).numbers()
    return Numbers(numbers[None], (anonymous(len(numbers)),))


def columns(evaluator: "Evaluator", node: model.Columns, _: Frame) -> Value:
    table = evaluator.values.table(node.table)
    names: Sequence[str] = [table.column(name).name for name in node.names]
    if node.dropped:
        names = [name for name in table.names if name not in names]
    matrix = table.matrix(names)
    return Numbers(matrix[None], (anonymous(table.rows), anonymous(len(names))))


def column_names(evaluator: "Evaluator", node: model.ColumnNames, _: Frame) -> Value:
    names = evaluator.values.table(node.table).names
    return labels_from(np.array([names], str), (anonymous(len(names)),))


def column_keys(table: data.Table, name: str) -> Labels:
    distinct, codes = table.column(name).coded()
    members = Listed(len(distinct), distinct)
    return Labels(codes.astype(np.int64)[None], members, (anonymous(table.rows),))


def keyed(
    evaluator: "Evaluator", node: model.Keyed, frame: Frame, within: model.Set | None = None
) -> Value:
    table, axes = evaluator.values.table(node.table), evaluator.known_axes(node.target)
    keys = [evaluator.values.keys(node.table, name) for name in node.keys]
    default = evaluator.evaluate(node.default, frame) if node.default else None
    if node.values is None:
        return wide(table, node.keys, keys, default, axes)
    cells = (evaluator.labels if within else evaluator.evaluate)(node.values, frame)
    if within and isinstance(node.values, model.Column):
        members = evaluator.axis(within)
        if (strangers := locate(members, cells) == ABSENT).any():
            row = int(strangers.argmax())
            message = f"{show_label(keys_of(cells).item(row))} is not in {members}"
            raise table.column(node.values.name).error(row, message)
    if cells.shape[1:] not in ((), (table.rows,)):
        raise ModelError(
            f"`by` needs one value for each of the {table.rows} rows of {table.source}"
        )
    return long(table, node.keys, keys, cells, default, axes)


def long(
    table: data.Table,
    names: Sequence[str],
    keys: Sequence[Value],
    cells: Value,
    default: Value | None,
    axes: Axes,
) -> Value:
    """A table with one row for each entry."""
    entries = place(keys, axes, _at_cell(table, names))
    cells = algebra.flatten(algebra.broadcast(cells, 1, (anonymous(table.rows),)))
    return fill(entries, cells, default, axes, table.source)


def wide(
    table: data.Table,
    names: Sequence[str],
    keys: Sequence[Value],
    default: Value | None,
    axes: Axes,
) -> Value:
    """A table with a column for each member of the last axis."""
    rows = place(keys, axes[:-1], _at_cell(table, names))
    headers = [str(label) for label in axes[-1].labels()]
    present = [
        k for k, header in enumerate(headers) if not default or table.find(header) is not None
    ]
    cells = table.matrix([headers[k] for k in present])
    entries = rows[:, None] * len(headers) + np.array(present, np.int64)
    return fill(entries.reshape(-1), Numbers(cells.reshape(-1)), default, axes, table.source)


def _at_cell(table: data.Table, names: Sequence[str]) -> Complaint:
    return lambda row, key, message, hint: table.column(names[key]).error(row, message, hint)


def dictionary(
    evaluator: "Evaluator", node: model.Labelled, frame: Frame, axes: Axes | None = None
) -> Value:
    axes = evaluator.known_axes(node.target) if axes is None else axes
    rows = [key.items if isinstance(key, model.Key) else (key,) for key in node.keys]
    if len({len(row) for row in rows}) > 1:
        raise ModelError("every key of a dictionary needs the same number of indices")
    parts = zip(*rows, strict=True) if rows else [()] * sum(len(axis.parts) for axis in axes)
    keys = [blocks.vector(evaluator, model.Vector(tuple(part)), frame) for part in parts]
    entries = place(
        keys, axes, lambda row, _, text, hint: ModelError(text, node.keys[row].span, hint)
    )
    cells = algebra.flatten(blocks.vector(evaluator, model.Vector(node.values), frame))
    default = evaluator.evaluate(node.default, frame) if node.default else None
    return fill(entries, cells, default, axes, "this dictionary")


def place(keys: Sequence[Value], axes: Axes, complaint: Complaint) -> Indices:
    """The entry that each row of keys names. None may be unknown, or named twice."""
    needed = sum(len(axis.parts) for axis in axes)
    if len(keys) != needed or not needed:
        raise ModelError(f"an entry of this parameter has {needed} keys, and {len(keys)} are given")
    require_numbering(prod(axis.size for axis in axes))
    keys = [algebra.flatten(key) for key in keys]
    entries, start = np.zeros(keys[0].shape, np.int64), 0
    for axis in axes:
        own = keys[start : start + len(axis.parts)]
        positions = sets.find_members(axis, own)
        if (positions == ABSENT).any():
            row = int(np.argmax(positions == ABSENT))
            label = keys_of(own[0]).item(row)
            hint = nearest_label(label, axis) if isinstance(label, str) else ""
            hint = hint or "add it to the set, or remove it from the data"
            raise complaint(row, start, f"the key {_key_text(own, row)} is not in {axis}", hint)
        entries, start = entries * axis.size + positions, start + len(own)
    if has_repeats(entries):
        row = int(np.setdiff1d(np.arange(len(entries)), first_occurrences(entries))[0])
        hint = (
            "give each key one value, or name more key columns after `by`; to add up repeats, "
            "declare `param key[m] in S = t.key` and sum t.value[r] for r in 1..m if key[r] == s"
        )
        raise complaint(row, 0, f"the key {_key_text(keys, row)} is repeated", hint)
    return entries


def _key_text(keys: Sequence[Value], row: int) -> str:
    text = show_label(tuple(keys_of(key).item(row) for key in keys))
    return text if len(keys) == 1 else f"({text})"


def fill(entries: Indices, cells: Value, default: Value | None, axes: Axes, source: str) -> Value:
    """The array with these cells at these entries, and the default at the rest."""
    shape = shape_of(1, axes)
    if len(entries) < prod(shape) and default is None:
        gaps = np.flatnonzero(np.sort(entries) != np.arange(len(entries)))
        missing = entry_name("", axes, int(gaps[0]) if len(gaps) else len(entries))
        raise ModelError(
            f"{source} has no value for {missing[1:-1]}",
            hint="add it, or say what a missing one is worth, as in `default 0`",
        )
    if is_textual(cells) or (default and is_textual(default)):
        require_entries(prod(shape))
        labels = np.append(
            as_labels(cells).keys, as_labels(default).keys if default else np.zeros(0, str)
        )
        slots = np.full(shape, -1)
        slots.reshape(-1)[entries] = np.arange(len(entries))
        return labels_from(labels).take(slots, axes)
    if default is None or not default.array.any():
        return accumulate(entries, cells.array, 1, axes)
    require_entries(prod(shape))
    array = np.full(shape, default.array.item())
    array.reshape(-1)[entries] = cells.array
    return Numbers(array, axes)
