"""Lists, matrices and {"label": value} tables written in the model."""

import re
from collections.abc import Iterator

import numpy as np

from convexdsl.model import (
    Array,
    Axes,
    Block,
    Distinct,
    Expr,
    Key,
    Labelled,
    Number,
    Set,
    Vector,
    describe,
    static_length,
    transpose,
)
from convexdsl.syntax.domains import member
from convexdsl.syntax.parser import Phrase
from convexdsl.syntax.scope import Rule, Scope

_RAGGED_HINT = "every row needs the same number of items"


def _numbers(run: Phrase, scope: Scope) -> Array:
    text = re.sub("#.*", "", run.value[1:-1]).rstrip()
    rows = [row.split(",") for row in text.rstrip(",;").split(";")]
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            message = (
                f"row {number} of this matrix has {len(row)} items, but row 1 has {len(rows[0])}"
            )
            raise scope.error(message, run, _RAGGED_HINT)
    values = np.array(rows, dtype=float)
    if np.isinf(values).any():
        raise scope.error("a number in this list is too large", run, "write inf for no bound")
    is_vector = ";" not in text or len(rows[0]) == 1
    return Array(values.ravel() if is_vector else values, span=scope.span(run))


def _list(phrase: Phrase, scope: Scope) -> Expr | Set:
    row = phrase.find("row")
    return _listed(row.children if row else [], phrase, scope)


def _listed(parts: list[Phrase], phrase: Phrase, scope: Scope) -> Expr | Set:
    span = scope.span(phrase)
    if len(parts) == 1 and parts[0].type == "range":
        return scope.resolve(parts[0])
    if parts and all(part.type == "tuple" for part in parts):
        tuples = [member(part, scope, "a member of a set") for part in parts]
        for part, items in zip(parts, tuples, strict=True):
            if len(items) != len(tuples[0]):
                raise scope.error("this tuple differs in length from the first", part, _RAGGED_HINT)
        columns = zip(*tuples, strict=True)
        return Distinct(tuple(Vector(column, span=span) for column in columns), span=span)
    values = [scope.value(part) for part in parts]
    if parts and all(part.type in ("NUMBERS", "list", "comprehension") for part in parts):
        return _from_rows(values, parts, phrase, scope)
    if values and all(isinstance(value, Number) for value in values):
        return Array(
            np.array([value.value for value in values if isinstance(value, Number)]), span=span
        )
    return Vector(tuple(values), span=span)


def _from_rows(rows: list[Expr], parts: list[Phrase], phrase: Phrase, scope: Scope) -> Expr:
    """[[1, 2], [3, 4]]."""
    for row, part in zip(rows, parts, strict=True):
        if row.rank != 1:
            hint = "a literal has at most two axes: load a larger array, or give it by formula"
            raise scope.shape_error(f"a row cannot be {describe(row.axes)}", part, hint)
        lengths = static_length(row.axes[0]), static_length(rows[0].axes[0])
        if None not in lengths and lengths[0] != lengths[1]:
            message = f"this row has {lengths[0]} items, but the first has {lengths[1]}"
            raise scope.error(message, part, _RAGGED_HINT)
    span = scope.span(phrase)
    arrays = [row.values for row in rows if isinstance(row, Array)]
    if len(arrays) == len(rows):
        return Array(np.array(arrays), span=span)
    blocks = [
        row.items if isinstance(row, Vector) and row.items else (transpose(row, row.span),)
        for row in rows
    ]
    is_column = all(len(row) == 1 and not row[0].rank for row in blocks)
    return Block(tuple(blocks), as_matrix=is_column, span=span)


def _matrix(phrase: Phrase, scope: Scope) -> Expr:
    rows = tuple(tuple(map(scope.number, row.children)) for row in phrase.all("row"))
    block = Block(rows, span=scope.span(phrase))
    numbers = [item.value for row in rows for item in row if isinstance(item, Number)]
    if all(isinstance(item, Number) for row in rows for item in row):
        values = np.array(numbers)
        return Array(values.reshape(len(rows), -1) if block.rank == 2 else values, span=block.span)
    return block


def is_labelled(phrase: Phrase) -> bool:
    """Whether the phrase is {key: value, ...}, and not the set {a, b}."""
    return phrase.type == "braces" and all(len(entry.children) == 2 for entry in _entries(phrase))


def _entries(braces: Phrase) -> list[Phrase]:
    entries = braces.find("entries")
    return entries.children if entries else []


def _braces(phrase: Phrase, scope: Scope) -> Expr | Set:
    if is_labelled(phrase):
        return labelled(phrase, None, None, scope)
    entries = _entries(phrase)
    if any(len(entry.children) == 2 for entry in entries):
        raise scope.error("some of these keys have no value", phrase, 'write {"a": 1, "b": 2}')
    listed = _listed([entry.children[0] for entry in entries], phrase, scope)
    if isinstance(listed, Expr) and listed.rank != 1:
        raise scope.error("a set cannot hold lists", phrase, "write a tuple as (1, 2)")
    return listed if isinstance(listed, Set) else Distinct((listed,), span=listed.span)


def labelled(phrase: Phrase, axes: Axes | None, default: Expr | None, scope: Scope) -> Labelled:
    """{"oats": 3}, {("a", "b"): 3} or {"a": {"b": 3}}. Without axes, its keys are the axis."""
    entries: dict[tuple[Expr, ...], Expr] = {}
    arity = None if axes is None else sum(axis.arity for axis in axes)
    for key, place, value in _flattened(phrase, (), scope):
        arity = len(key) if arity is None else arity
        if len(key) != arity:
            hint = 'give one label for each index, as in {"a": 1} or {("a", "b"): 1}'
            raise scope.error(f"this key has {len(key)} of the {arity} labels needed", place, hint)
        if key in entries:
            raise scope.error(f"the key {scope.text(place)} is repeated", place, "keep one of them")
        entries[key] = value
    span = scope.span(phrase)
    if axes is None:
        columns = tuple(Vector(column) for column in zip(*entries, strict=True))
        axes = (Distinct(columns or (Vector(()),), span=span),)
    keys = tuple(key[0] if arity == 1 else Key(key, span=key[-1].span) for key in entries)
    return Labelled(keys, tuple(entries.values()), default, axes, span=span)


def _flattened(
    braces: Phrase, prefix: tuple[Expr, ...], scope: Scope
) -> Iterator[tuple[tuple[Expr, ...], Phrase, Expr]]:
    for entry in _entries(braces):
        place, value = entry.children
        key = prefix + member(place, scope, "a key")
        if is_labelled(value):
            yield from _flattened(value, key, scope)
        else:
            yield key, place, scope.scalar_data(scope.value(value), value, "the value of a key")


RULES: dict[str, Rule] = {"NUMBERS": _numbers, "list": _list, "matrix": _matrix, "braces": _braces}
