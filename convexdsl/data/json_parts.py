"""JSON files: numbers, nested lists, labels, labelled numbers and lists of records."""

import json
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from convexdsl.data.binary import check_declared, checked
from convexdsl.data.container import Loaders
from convexdsl.data.files import FilePath, read_utf8, reading
from convexdsl.data.frames import TypedCells, objects
from convexdsl.data.spelling import looks_numeric
from convexdsl.data.table import Table
from convexdsl.errors import ModelError, Place


def read_json(path: FilePath) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members:
                raise ModelError(f"the key {key!r} is repeated", Place(str(path)))
            members[key] = value
        return members

    text = read_utf8(path).decode()
    with reading(path, "JSON"):
        try:
            return json.loads(text, object_pairs_hook=unique)
        except json.JSONDecodeError as error:
            line = text.split("\n")[error.lineno - 1]
            place = Place(str(path), error.lineno, error.colno, line_text=line)
            raise ModelError(f"this is not JSON: {error.msg}", place) from None


def json_parts(path: FilePath) -> Loaders:
    """The members of an object. Any other document is the one part `value`."""
    document = read_json(path)
    if not isinstance(document, dict):
        return {"value": partial(json_value, document, str(path))}
    return {name: partial(json_value, value, f"{path}[{name}]") for name, value in document.items()}


def json_value(value: Any, source: str) -> Any:
    if table := json_table(value, source):
        return table
    if isinstance(value, dict):
        with reading(source, "labelled values"):
            return _labelled(value, source, "key ")
    with reading(source, "an array"):
        cells = np.array(value, object)
        types = set(map(type, cells.ravel()))
        if types == {str}:
            return cells.astype(str)
        if list in types:
            raise ModelError("the rows of this array differ in length", Place(source))
        if cells.ndim == 2 and str in types and all(map(_are_keys, cells.T)):
            return cells
        if not types <= {int, float, bool}:
            for index, item in np.ndenumerate(cells):
                _number(item, source, f"entry {[position + 1 for position in index or [0]]}")
        return checked(cells.astype(float), source)


def _labelled(members: dict[str, Any], source: str, where: str) -> dict[str, Any]:
    """Numbers or labels by key, with a level of objects for each further key."""
    if members and all(isinstance(item, dict) for item in members.values()):
        return {key: _labelled(item, source, f"{where}{key!r}, ") for key, item in members.items()}
    if _are_labels(members.values()):
        return members
    return {key: _number(item, source, f"{where}{key!r}") for key, item in members.items()}


def _are_labels(items: Collection[Any]) -> bool:
    """Numbers in quotes are more often a slip."""
    return set(map(type, items)) == {str} and not all(map(looks_numeric, items))


def _are_keys(items: Collection[Any]) -> bool:
    return set(map(type, items)) == {int} or _are_labels(items)


def _number(item: object, source: str, where: str) -> float:
    if not isinstance(item, int | float) or item != item:
        message = f"{where}: expected a number, found {json.dumps(item)[:60]}"
        raise ModelError(message, Place(source))
    return float(str(item)) if type(item) is int else float(item)


def json_table(value: Any, source: str) -> Table | None:
    """From a list of records, or from an object whose members are lists of one length."""
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        names = dict.fromkeys(name for row in value for name in row)
        check_declared(len(names) * len(value), source)
        value = {name: [row.get(name) for row in value] for name in names}
    if not isinstance(value, dict) or not all(isinstance(cells, list) for cells in value.values()):
        return None
    lengths = set(map(len, value.values()))
    if len(lengths) != 1:
        return None
    cells = TypedCells(source, list(map(objects, value.values())), range(1, lengths.pop() + 1))
    return Table.of(source, list(value), cells)
