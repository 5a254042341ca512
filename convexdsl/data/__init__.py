"""Data files, read to checked values. The caller says whether it wants a table, array or parts."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from convexdsl.data.container import Container
from convexdsl.data.files import FilePath, ending
from convexdsl.data.frames import table_from
from convexdsl.data.table import Column, Table, side_by_side
from convexdsl.errors import ModelError

__all__ = [
    "Column",
    "Container",
    "Table",
    "is_container",
    "read_array",
    "read_container",
    "read_table",
    "table_from",
]

_GRIDS = (".csv", ".tsv", ".txt", ".xlsx")
_ARRAYS = {".npy": ("binary", "read_npy"), ".mtx": ("matrix_market", "read_mtx")}
_CONTAINERS = {
    ".npz": ("binary", "npz_parts"),
    ".mat": ("binary", "mat_parts"),
    ".json": ("json_parts", "json_parts"),
    ".libsvm": ("libsvm", "libsvm_parts"),
}


def read_table(path: FilePath, sheet: str | None = None) -> Table:
    kind = _kind(path, sheet)
    if kind in _GRIDS:
        return _read_grid(path, sheet, has_header=True)
    if kind == ".json":
        from convexdsl.data.json_parts import json_table, read_json

        if table := json_table(read_json(path), str(path)):
            return table
    hint = f"a table is a {', '.join(_GRIDS)} file with a header row, or a JSON list of records"
    raise ModelError(f"{path} holds no table", hint=hint)


def read_array(path: FilePath, sheet: str | None = None) -> Any:
    """A dense or CSR array. A block of cells has two axes, whatever its size."""
    kind = _kind(path, sheet)
    if kind in _GRIDS:
        block = _read_grid(path, sheet, has_header=False)
        first, last = block.columns[0], block.columns[-1]  # an empty column between them is a gap
        span = range(first.position, last.position + 1)
        return side_by_side([replace(first, position=position) for position in span], block.rows)
    if kind in _ARRAYS:
        return _reader(*_ARRAYS[kind])(path)
    parts = read_container(path)
    if len(parts) != 1:
        hint = f'name one, as in load("{Path(path).name}").{next(iter(parts), "A")}'
        raise ModelError(f"{path} has {len(parts)} parts: {', '.join(parts)[:200]}", hint=hint)
    (value,) = parts.values()
    if isinstance(value, Table | dict):
        hint = "read records with a table statement, or name the part"
        raise ModelError(f"{path} holds labelled data and no plain array", hint=hint)
    return value


def is_container(path: FilePath) -> bool:
    return ending(path) in _CONTAINERS


def read_container(path: FilePath) -> Container:
    kind = _kind(path, None)
    if kind not in _CONTAINERS:
        raise ModelError(f"{path} has no named parts", hint=f"{', '.join(_CONTAINERS)} files do")
    return Container(str(path), _reader(*_CONTAINERS[kind])(path))


def _kind(path: FilePath, sheet: str | None) -> str:
    kind, kinds = ending(path), (*_GRIDS, *_ARRAYS, *_CONTAINERS)
    if kind not in kinds:
        hint = f"the endings are {', '.join(kinds)}, each with or without .gz"
        raise ModelError(f"cannot tell the format of {path} from its ending", hint=hint)
    if sheet is not None and kind != ".xlsx":
        raise ModelError(f"{path} has no sheets", hint="only an .xlsx file takes a sheet's name")
    return kind


def _read_grid(path: FilePath, sheet: str | None, has_header: bool) -> Table:
    if ending(path) == ".xlsx":
        from convexdsl.data.sheets import read_sheet

        return read_sheet(path, sheet, has_header)
    from convexdsl.data.delimited import read_delimited

    return read_delimited(path, has_header)


def _reader(module: str, function: str) -> Any:
    """Imported late, so that a model with CSV data pays for no other format."""
    return getattr(import_module(f"{__name__}.{module}"), function)
