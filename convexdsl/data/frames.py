"""Tables from cells that already have types: data frames, sheets and JSON records."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convexdsl.data.spelling import Spelling
from convexdsl.data.table import Table, code_texts
from convexdsl.errors import Place
from convexdsl.program import Floats, Integers


@dataclass(frozen=True)
class TypedCells:
    source: str
    columns: Sequence[NDArray[Any]]  # of numbers or of objects, with None for an empty cell
    row_numbers: Sequence[int]

    @property
    def rows(self) -> int:
        return len(self.row_numbers)

    def values(self, column: int) -> Floats:
        cells = self.columns[column]
        if cells.dtype.kind in "biuf":
            return cells.astype(float)
        spellings = self._spelling, Spelling()
        is_text = np.array([isinstance(cell, str) for cell in cells], bool)
        values = np.empty(len(cells))
        for spelling, which in zip(spellings, (is_text, ~is_text), strict=True):
            plain = (int(c) if isinstance(c, bool | np.bool_) else c for c in cells[which])
            values[which] = spelling.values(list(map(cell_text, plain)))
        return values

    def texts(self, column: int) -> list[str]:
        return list(map(cell_text, self.columns[column].tolist()))

    def coded(self, column: int) -> tuple[list[str], Integers]:
        return code_texts(self.texts(column))

    def is_blank(self, column: int) -> bool:
        return not any(map(cell_text, self.columns[column]))

    def locate(self, row: int, column: int) -> tuple[int, Place]:
        return self.row_numbers[row], Place(self.source)

    def advice(self, text: str) -> str:
        return self._spelling.advice(text)

    @cached_property
    def _spelling(self) -> Spelling:
        """Of the numbers that are stored as text."""
        mixed = (cells for cells in self.columns if cells.dtype.kind not in "biuf")
        return Spelling.of(
            [[c.strip() for c in cells if isinstance(c, str)] for cells in mixed], "."
        )


def cell_text(cell: object) -> str:
    """What a text file would hold: 3 for 3.0, a date without midnight, nothing for None."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell)


def objects(cells: Sequence[object]) -> NDArray[np.object_]:
    return np.fromiter(cells, object, len(cells))


def table_from(value: object, name: str) -> Table | None:
    """None unless it is a table or a data frame. A frame's named index counts as columns."""
    if isinstance(value, Table):
        return value
    pandas: Any = sys.modules.get("pandas")
    if pandas is None or not isinstance(value, pandas.DataFrame):
        return None
    levels = [level for level in value.index.names if level is not None and level not in value]
    series = [(level, value.index.get_level_values(level)) for level in levels] + [*value.items()]
    columns = [
        cells.to_numpy()
        if cells.dtype.kind in "biuf" and not cells.hasnans
        else np.where(cells.isna(), np.array(None), cells.to_numpy(object))
        for _, cells in series
    ]
    header = [cell_text(label) for label, _ in series]
    return Table.of(name, header, TypedCells(name, columns, range(1, len(value) + 1)))
