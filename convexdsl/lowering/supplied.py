"""Values that replace a model's own: from Python, from the command line or from a file."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from convexdsl import data, model
from convexdsl.data import shards
from convexdsl.data.frames import TypedCells, objects
from convexdsl.data.spelling import looks_numeric
from convexdsl.errors import ModelError
from convexdsl.lowering import sets, sources, tables
from convexdsl.lowering.arrays import Axes, Labels, Numbers, Value, as_labels
from convexdsl.lowering.axes import Axis, Interval, anonymous, from_codes
from convexdsl.lowering.joins import ABSENT

if TYPE_CHECKING:
    from convexdsl.lowering.evaluator import Evaluator


def rank_of(given: Any) -> int:
    """The rank that a value gives to a parameter that was declared without axes."""
    if isinstance(given, float | int):
        return 0
    if isinstance(given, Path):
        if shards.is_pattern(given):
            return shards.pattern_rank(given, None)
        return sources.content_rank(read(given))
    if isinstance(given, model.Expr):
        return given.rank
    if isinstance(given, model.Set) or _is_dictionary(given):
        return 1
    if isinstance(given, data.Table):
        return sources.content_rank(given)
    return given.ndim if hasattr(given, "ndim") else len(sources.as_value(given, "the value").axes)


def read(path: Path) -> Any:
    """A plain array, or else values by label, or else a table."""
    if shards.is_pattern(path):
        return sources.read(shards.read_pattern, path, None)
    try:
        return sources.read(data.read_array, path, None)
    except ModelError as error:
        if data.is_container(path) and (parts := _labelled_parts(path)):
            return parts
        try:
            found = data.read_table(path)
        except ModelError:
            raise error from None
        if not found.names or looks_numeric(found.names[0]):
            raise error from None  # the first row is no header, so a cell is at fault
        return found


def _labelled_parts(path: Path) -> dict[str, Any] | None:
    """The parts of a file such as {"oats": 3, "milk": 9}."""
    try:
        parts = dict(data.read_container(path))
    except ModelError:
        return None
    simple = all(
        isinstance(part, dict) or getattr(part, "shape", None) == () for part in parts.values()
    )
    return parts if simple else None


def _is_dictionary(given: Any) -> TypeGuard[Mapping[Any, Any]]:
    """SciPy's dok_array is a mapping too, but stands for a matrix."""
    return isinstance(given, Mapping) and not hasattr(given, "tocsr")


def _is_pandas(given: Any, kind: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(given, getattr(pandas, kind))


def table(given: Any, name: str) -> data.Table:
    if isinstance(given, Path):
        return data.read_table(given)
    if isinstance(given, Mapping):
        columns = [objects(np.ravel(cells).tolist()) for cells in given.values()]
        if len({len(cells) for cells in columns}) != 1:
            raise ModelError(f"the columns given for the table {name} must have one length")
        cells = TypedCells(name, columns, range(1, len(columns[0]) + 1))
        return data.Table.of(name, list(map(str, given)), cells)
    if (found := data.table_from(given, name)) is None:
        hint = f"give a data frame, a dict of columns, or a file as in --set {name}=@new.csv"
        raise ModelError(f"{name} is a table, and the value given for it is not", hint=hint)
    return found


def members(evaluator: "Evaluator", given: Any, declaration: model.SetDeclaration) -> Axis:
    name, arity = declaration.name, declaration.body.arity
    if isinstance(given, model.Set):
        return sets.fixed_set(evaluator, given)
    if isinstance(given, range) and given.step == 1:
        return Interval(max(given.stop - given.start, 0), given.start)
    if found := data.table_from(given, name):
        columns = [tables.column_keys(found, column) for column in found.names]
    else:
        columns = _columns(evaluator, given, name, arity)
    if len(columns) != arity:
        raise ModelError(
            f"a member of {name} has {arity} indices, and those given have {len(columns)}"
        )
    return from_codes([c.members for c in columns], [c.codes.reshape(-1) for c in columns])


def _columns(evaluator: "Evaluator", given: Any, name: str, arity: int) -> list[Labels]:
    if isinstance(given, set | frozenset):
        given = sorted(given, key=lambda member: (type(member).__name__, member))
    if isinstance(given, model.Expr):
        value = evaluator.evaluate(given, evaluator.root)
    elif arity > 1 and isinstance(given, np.ndarray) and given.dtype == object and given.ndim:
        return _key_columns(given.tolist(), name, arity)
    elif arity > 1 and not isinstance(given, np.ndarray) and np.iterable(given):
        return _key_columns(list(given), name, arity)
    else:
        value = sources.as_value(list(given) if isinstance(given, Mapping) else given, name)
    if len(value.axes) < 2 or arity == 1:
        return [as_labels(sources.with_rank(value, min(len(value.axes), 1), name))]
    labels = as_labels(value)
    return [Labels(column, labels.members) for column in labels.codes[0].T]


def _key_columns(keys: list[Any], name: str, arity: int) -> list[Labels]:
    rows = [key if isinstance(key, tuple | list) else (key,) for key in keys]
    if len(set(map(len, rows))) > 1:
        raise ModelError(f"the keys given for {name} have different numbers of indices")
    columns = zip(*rows, strict=True) if rows else [()] * arity
    return [as_labels(sources.as_value(column, f"a key of {name}")) for column in columns]


def parameter(evaluator: "Evaluator", given: Any, declaration: model.Parameter) -> Value:
    """The value, not yet fitted to the declared axes unless it has labels."""
    name, root = declaration.name, evaluator.root
    if isinstance(given, Numbers):
        return given
    if given is None:
        raise ModelError(f"the value given for {name} is None", hint="leave the name out instead")
    if isinstance(given, model.Labelled):
        return tables.dictionary(evaluator, given, root, _target(evaluator, declaration))
    if isinstance(given, model.Expr):
        return evaluator.evaluate(given, root)
    if isinstance(given, model.Set):
        axis = evaluator.axis(given)
        return Labels(np.arange(axis.size)[None], axis, (anonymous(axis.size),))
    if _is_dictionary(given):
        return _from_mapping(evaluator, given, declaration)
    if _is_pandas(given, "Series") or _is_pandas(given, "DataFrame"):
        given = _with_keys_as_columns(given, declaration)
    if found := data.table_from(given, name):
        return _from_table(evaluator, found, declaration)
    return sources.as_value(given, name)


def _is_named(axis: model.Set) -> bool:
    """Whether the axis is more than the positions 1..n."""
    return model.is_declared(axis) and not (
        isinstance(axis, model.Range) and axis.low == model.Number(1.0)
    )


def is_labelled(axis: model.Set) -> bool:
    """Whether the axis is more than a range, so that a table meets it only through keys."""
    while isinstance(axis, model.SetRef):
        axis = axis.body
    return model.is_declared(axis) and not isinstance(axis, model.Range)


def _target(evaluator: "Evaluator", declaration: model.Parameter) -> Axes:
    if not declaration.axes or not all(map(model.is_declared, declaration.axes)):
        name = declaration.name
        raise ModelError(f"{name} has no axes for these labels", hint=f"declare it as {name}[S]")
    return evaluator.known_axes(declaration.axes)


def _default(evaluator: "Evaluator", declaration: model.Parameter) -> Value | None:
    """A declared default covers the entries that a new value leaves out too."""
    default = getattr(declaration.value, "default", None)
    return default and evaluator.evaluate(default, evaluator.root)


def _flattened(given: Mapping[Any, Any], prefix: tuple[Any, ...] = ()) -> Iterator[tuple[Any, Any]]:
    for key, item in given.items():
        full = (*prefix, *key) if isinstance(key, tuple) else (*prefix, key)
        yield from _flattened(item, full) if isinstance(item, Mapping) else [(full, item)]


def _from_mapping(
    evaluator: "Evaluator", given: Mapping[Any, Any], declaration: model.Parameter
) -> Value:
    name, axes = declaration.name, _target(evaluator, declaration)
    items = list(_flattened(given))
    keys = _key_columns([key for key, _ in items], name, sum(len(axis.parts) for axis in axes))
    entries = tables.place(
        keys, axes, lambda _, __, text, hint: ModelError(f"{name}: {text}", hint=hint)
    )
    cells = sources.as_value([item for _, item in items], f"the values of {name}")
    if len(cells.axes) != 1:
        raise ModelError(f"each key given for {name} needs one value")
    default = _default(evaluator, declaration)
    return tables.fill(
        entries, cells.reshape(len(items), ()), default, axes, f"the value given for {name}"
    )


def _with_keys_as_columns(given: Any, declaration: model.Parameter) -> Any:
    """A series or a frame, whose index counts where the parameter's axes have names."""
    is_series = given.ndim == 1
    numbered = type(given.index).__name__ == "RangeIndex" and given.index.name is None
    if not any(map(_is_named, declaration.axes)) or (numbered and given.index.start == 0):
        return (
            given.to_frame("value").reset_index(drop=True)
            if is_series
            else given.reset_index(drop=True)
        )
    frame = given.to_frame("value") if is_series else given
    names = [
        f"key {level + 1}" if name is None or name in frame.columns else name
        for level, name in enumerate(frame.index.names)
    ]
    if (
        given.index.names == [None]
        and given.index.dtype.kind == "i"
        and _names_its_keys(frame, declaration)
    ):
        return frame.reset_index(drop=True)
    return frame.rename_axis(names).reset_index()


def _names_its_keys(frame: Any, declaration: model.Parameter) -> bool:
    value = declaration.value
    return isinstance(value, model.Keyed) and all(key in frame.columns for key in value.keys)


def _from_table(evaluator: "Evaluator", given: data.Table, declaration: model.Parameter) -> Value:
    """Read as the declaration reads its own table; failing that, the keys are the first columns."""
    written = declaration.value
    source = written.values if isinstance(written, model.Keyed) else written
    named = (
        source.name
        if isinstance(source, model.Column) and given.find(source.name) is not None
        else None
    )
    keys = _key_names(evaluator, given, declaration)
    if not keys:
        return sources.as_value(given.column(named).numbers() if named else given, declaration.name)
    axes, default = _target(evaluator, declaration), _default(evaluator, declaration)
    labels = [tables.column_keys(given, key) for key in keys]
    if len(keys) < sum(len(axis.parts) for axis in axes):
        return tables.wide(given, keys, labels, default, axes)
    rest = [name for name in given.names if name not in keys]
    if named is None and len(rest) != 1:
        hint = "give the key columns first, and then one column of values"
        raise ModelError(
            f"cannot tell which column of {given.source} holds {declaration.name}", hint=hint
        )
    name = named or rest[0]
    cells = (
        tables.column_keys(given, name)
        if declaration.within
        else Numbers(given.column(name).numbers()[None], (anonymous(given.rows),))
    )
    return tables.long(given, keys, labels, cells, default, axes)


def _key_names(
    evaluator: "Evaluator", given: data.Table, declaration: model.Parameter
) -> tuple[str, ...]:
    """The key columns; none if the table is to be read by position."""
    written = declaration.value
    if isinstance(written, model.Keyed) and all(
        given.find(key) is not None for key in written.keys
    ):
        return tuple(given.column(key).name for key in written.keys)
    arity = sum(axis.arity for axis in declaration.axes)
    has_index = bool(given.names) and (given.names[0] == "key 1" or not given.columns[0].is_numeric)
    if not any(map(is_labelled, declaration.axes)):
        is_long = arity == 1 and len(given.names) == 2
        if not (any(map(_is_named, declaration.axes)) and (has_index or is_long)):
            return ()
    if len(given.names) < 2:
        hint = (
            "give a dict, a series with the labels as its index, or a plain list in the set's order"
        )
        raise ModelError(f"the column given for {declaration.name} has no keys", hint=hint)
    last = evaluator.axis(declaration.axes[-1])
    is_wide = len(declaration.axes) > 1 and len(given.names) >= arity and len(last.parts) == 1
    is_wide = is_wide and last.find(np.array([given.names[-1]]))[0] != ABSENT
    return given.names[: arity - is_wide]
