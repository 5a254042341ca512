"""Reads the files that a model loads, and turns arrays from outside into values."""

import sys
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from convexdsl import data, model
from convexdsl.data import shards
from convexdsl.data.files import ending
from convexdsl.errors import ModelError, Source
from convexdsl.lowering.arrays import Compressed, Numbers, Value, labels_from, sparse_from
from convexdsl.lowering.axes import anonymous, describe, entry_name

# Nanoseconds. A file written this recently could change again and keep its time stamp.
_CLOCK_TICK = 20_000_000


def path_of(load: model.Load, source: Source | None) -> Path:
    """Paths are relative to the model's file."""
    return Path(source.name if source else "").parent / load.path


def version(path: Path) -> tuple[int, ...] | None:
    """Changes when the file does. None if there is no such file."""
    if shards.is_pattern(path):
        return tuple(number for shard in shards.matches(path) for number in version(shard) or ())
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    now = time.time_ns()
    stamp = now if 0 <= now - status.st_mtime_ns < _CLOCK_TICK else status.st_mtime_ns
    return status.st_dev, status.st_ino, status.st_size, stamp


def read(reader: Callable[..., Any], path: Path, *options: Any) -> Any:
    """Finding a file's rank and then its value reads it once, unless it has changed."""
    return _read_version(reader, path, options, version(path))


@lru_cache(maxsize=4)
def _read_version(reader: Callable[..., Any], path: Path, options: tuple[Any, ...], _: Any) -> Any:
    return reader(path, *options)


def read_part(load: model.Load, path: Path) -> Any:
    if shards.is_pattern(path):
        return read(shards.read_pattern, path, load.part)
    if load.empty is not None:
        hint = 'read a file that has a header with table t = load("...", empty = 0)'
        raise ModelError("only a table takes `empty`", hint=hint)
    if load.part is None or ending(path) == ".xlsx":
        return read(data.read_array, path, load.part)
    if data.is_container(path):
        return read(data.read_container, path).part(load.part)
    return read(data.read_table, path).column(load.part).numbers()


def read_table(load: model.Load, path: Path) -> Any:
    if shards.is_pattern(path):
        hint = f'take a column of the shards with `param y = load("{load.path}").y`'
        raise ModelError("a table comes from one file, and not from a pattern", hint=hint)
    if load.part is not None and data.is_container(path):
        return read(data.read_container, path).part(load.part)
    return data.read_table(path, load.part)


def file_rank(load: model.Load, source: Source | None) -> int:
    """The rank of what a file holds, where a lone row or column is a vector."""
    try:
        if shards.is_pattern(path := path_of(load, source)):
            return shards.pattern_rank(path, load.part)
        return content_rank(read_part(load, path))
    except ModelError as error:
        error.place = error.place or (load.span.place() if load.span else None)
        raise


def content_rank(content: Any) -> int:
    if isinstance(content, dict):
        return 1
    shape = (content.rows, len(content.names)) if isinstance(content, data.Table) else content.shape
    return sum(size != 1 for size in shape) if len(shape) == 2 else len(shape)


def is_sparse(content: Any) -> bool:
    sparse: Any = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(content)


def as_value(content: Any, name: str) -> Value:
    """Numbers, labels, lists, arrays, sparse matrices and tables, by position."""
    if isinstance(content, data.Table):
        content = content.matrix(content.names)
    array = content if is_sparse(content) else _as_array(content, name)
    axes = tuple(map(anonymous, array.shape))
    if array.dtype.kind == "U":
        return labels_from(array[None], axes)
    if array.dtype.kind not in "biuf":
        raise ModelError(f"{name} must hold real numbers or labels, and it holds {array.dtype}")
    if _is_compressed(array) and not _has_nan(array.data):
        return Compressed(array, axes)
    if is_sparse(array):
        sparse = sparse_from(array.reshape((1, -1)) if array.ndim != 2 else array, 1, axes)
        value: Value = sparse
        wrong = sparse.entries[np.isnan(sparse.numbers)]
    else:
        value = Numbers(np.asarray(array, float)[None], axes)
        wrong = np.flatnonzero(np.isnan(value.array) if _has_nan(value.array) else [])
    if len(wrong):
        raise ModelError(f"{entry_name(name, axes, int(wrong[0]))} is NaN, and a number is needed")
    return value


def _is_compressed(array: Any) -> bool:
    return (
        getattr(array, "format", "") in ("csr", "csc") and array.ndim == 2 and array.dtype == float
    )


def _has_nan(numbers: Any) -> bool:
    return bool(np.isnan(numbers.max(initial=0)))


def _as_array(content: Any, name: str) -> Any:
    if "numpy.ma" in sys.modules and isinstance(content, np.ma.MaskedArray):
        content = np.ma.filled(content.astype(float), np.nan)
    try:
        # A series is copied, as an array has been, since its owner may change it.
        array = np.asarray(content) if isinstance(content, np.ndarray) else np.array(content)
        if array.dtype.kind not in "OT":
            return array
        is_text = array.size and all(isinstance(cell, str) for cell in array.flat)
        return np.array(array.tolist(), str) if is_text else array.astype(float)
    except (TypeError, ValueError, OverflowError):
        kind = type(content).__name__
        raise ModelError(
            f"{name} must be a number or a rectangular array, and this {kind} is not"
        ) from None


def with_rank(value: Value, rank: int, name: str) -> Value:
    """A lone row or column may fill a vector, and a lone entry a scalar."""
    axes = value.axes
    if len(axes) > rank:
        long = tuple(axis for axis in axes if axis.size != 1)
        axes = long if long or not rank else axes[:1]
    if len(axes) != rank:
        wanted = (
            ("a scalar", "a vector", "a matrix")[rank] if rank < 3 else f"an array with {rank} axes"
        )
        raise ModelError(f"{name} must be {wanted}, and its data is {describe(value.axes)}")
    return value.reshape(1, axes) if axes != value.axes else value
