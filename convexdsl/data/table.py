"""Tables whose columns are read as numbers or as keys, whichever the model needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol
from unicodedata import is_normalized, normalize

import numpy as np
from numpy.typing import NDArray

from convexdsl.errors import ModelError, Place
from convexdsl.limits import MAX_FILE_BYTES
from convexdsl.program import Floats, Integers

_INTEGER_LINES = re.compile(r"(?:(?:-?[1-9][0-9]{0,17}|0)(?:[.,]0)?\n)*+")  # pandas writes 3 as 3.0
_NAMES_LISTED = 12
_EMPTY_HINT = 'fill it in, or say what one is worth, as in table t = load("...", empty = 0)'
_LABELS_HINT = (
    "if these are labels, name their set, as in `param kind[S] in Kinds`; "
    "to leave them out of a matrix, name the column in `drop`"
)
_TRUTHS = ("true", "false", "yes", "no")
_TOO_LONG = "this label is too long for so large a table"


class Cells(Protocol):
    """A rectangle of cells below any header. Rows and columns count from 0."""

    @property
    def rows(self) -> int: ...

    def values(self, column: int) -> Floats:
        """NaN where a cell is no number."""

    def texts(self, column: int) -> list[str]:
        """Without padding."""

    def coded(self, column: int) -> tuple[list[str], Integers]:
        """As `code_texts` gives for the column's texts."""

    def is_blank(self, column: int) -> bool: ...

    def locate(self, row: int, column: int) -> tuple[int, Place]:
        """The row's number as its user sees it, and the cell's place."""

    def advice(self, text: str) -> str:
        """Why a cell with this text was not taken for a number, if there is more to say."""


@dataclass(frozen=True)
class Column:
    name: str
    cells: Cells
    position: int
    empty: float | None = None  # what an empty cell is worth, if the model says

    def numbers(self, rows: NDArray[np.integer[Any]] | None = None) -> Floats:
        """All the column's numbers, or those in `rows`; only those are checked."""
        values = self.cells.values(self.position)
        if self.empty is not None and np.isnan(values).any():
            texts, codes = self.cells.coded(self.position)
            if "" in texts:
                values = np.where(codes == texts.index(""), self.empty, values)
        values = values if rows is None else values[rows]
        if (wrong := np.isnan(values)).any():
            row = int(wrong.argmax() if rows is None else rows[wrong].min())
            text = self.cells.texts(self.position)[row]
            found = repr(text[:60]) if text else "an empty cell"
            raise self.error(row, f"expected a number, found {found}", self._advice(text))
        return values

    def _advice(self, text: str) -> str:
        if self.name and not text:
            return _EMPTY_HINT
        if text.startswith("="):
            return "this formula has no saved value: open the file in a spreadsheet and save it"
        if text.casefold() in _TRUTHS:
            return "write 1 for true and 0 for false"
        advice = self.cells.advice(text)
        is_wordy = text[:1].isalpha() or not advice
        if self.name and is_wordy and np.isnan(self.cells.values(self.position)).all():
            return _LABELS_HINT
        return advice or "put a number in this cell"

    def keys(self) -> NDArray[Any]:
        """Integers if every cell is one without leading zeros, and otherwise text."""
        distinct, codes = self.coded()
        if distinct.itemsize * len(codes) > MAX_FILE_BYTES:
            row = int((codes == np.strings.str_len(distinct).argmax()).argmax())
            raise self.error(row, _TOO_LONG)
        return distinct[codes]

    def coded(self) -> tuple[NDArray[Any], Integers]:
        """The distinct keys in order of first appearance, and each row's position among them."""
        texts, codes = self.cells.coded(self.position)
        if "" in texts:
            row = int((codes == texts.index("")).argmax())
            hint = "give every row its label, also where cells were merged"
            raise self.error(row, "expected a label, found an empty cell", hint)
        joined = "\n".join([*texts, ""])
        if not is_normalized("NFC", joined):  # é as one character and as two is one label
            first = {normalize("NFC", text): text for text in reversed(texts)}
            texts, merged = code_texts([first[normalize("NFC", text)] for text in texts])
            codes = merged[codes]
        if joined.count("\n") == len(texts) and _INTEGER_LINES.fullmatch(joined):
            if "." in joined or "," in joined:
                texts, merged = code_texts(re.sub("[.,]0", "", joined).split())
                codes = merged[codes]
            return np.array(texts, np.int64), codes
        longest = max(texts, key=len)
        if 4 * len(longest) * len(texts) > MAX_FILE_BYTES:
            raise self.error(int((codes == texts.index(longest)).argmax()), _TOO_LONG)
        return np.array(texts, f"U{len(longest)}"), codes

    @property
    def is_numeric(self) -> bool:
        """Whether every cell that isn't empty is a number."""
        gaps = int(np.isnan(self.cells.values(self.position)).sum())
        return not gaps or self.cells.texts(self.position).count("") == gaps

    def error(self, row: int, message: str, hint: str = "") -> ModelError:
        number, place = self.cells.locate(row, self.position)
        column = repr(self.name) if self.name else self.position + 1
        return ModelError(f"row {number}, column {column}: {message}", place, hint)


@dataclass(frozen=True)
class Table:
    source: str
    columns: tuple[Column, ...]

    @classmethod
    def of(cls, source: str, header: Sequence[str], cells: Cells) -> "Table":
        """Leaves out the columns that have neither a name nor any content."""
        columns = [Column(name.strip(), cells, position) for position, name in enumerate(header)]
        return cls(source, tuple(c for c in columns if c.name or not cells.is_blank(c.position)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def rows(self) -> int:
        return self.columns[0].cells.rows if self.columns else 0

    def with_empty(self, worth: float | None) -> "Table":
        """The same table, whose empty cells are read as this number."""
        return replace(self, columns=tuple(replace(c, empty=worth) for c in self.columns))

    def find(self, name: str) -> int | None:
        """The position of the column of that name, or else of that name in another case."""
        matches = self._by_folded_name.get(fold(name), [])
        matches = [position for position in matches if self.names[position] == name] or matches
        if len(matches) > 1:
            first, second = (self.columns[position].position + 1 for position in matches[:2])
            message = f"columns {first} and {second} of {self.source} are both named {name!r}"
            raise ModelError(message, hint="give each column its own name")
        return matches[0] if matches else None

    def column(self, name: str) -> Column:
        position = self.find(name)
        if position is None:
            raise unknown_name(self.source, "column", name, self.names)
        return self.columns[position]

    def matrix(self, names: Sequence[str]) -> Floats:
        if "" in names:
            message = f"column {self.column('').position + 1} of {self.source} has no name"
            hint = 'name it in the header, or if it only numbers the rows, drop it as ""'
            raise ModelError(message, hint=hint)
        return side_by_side([self.column(name) for name in names], self.rows)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(fold(name), []).append(position)
        return positions


def code_texts(texts: Sequence[str]) -> tuple[list[str], Integers]:
    """The distinct texts in order of first appearance, and each text's position among them."""
    position = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return list(position), np.fromiter(map(position.__getitem__, texts), np.int32, len(texts))


def side_by_side(columns: Sequence[Column], rows: int) -> Floats:
    stacked = np.array([column.numbers() for column in columns]).reshape(len(columns), rows)
    return np.ascontiguousarray(stacked.T)


def fold(name: str) -> str:
    return " ".join(name.split()).casefold()


def unknown_name(source: str, kind: str, name: str, names: Sequence[str]) -> ModelError:
    from difflib import get_close_matches

    listed = ", ".join(repr(known[:40]) for known in names[:_NAMES_LISTED])
    hint = f"its {kind}s are {listed}{', ...' if len(names) > _NAMES_LISTED else ''}"
    if nearest := get_close_matches(name, names, n=1):
        hint = f"did you mean {nearest[0]!r}? ({hint})"
    return ModelError(f"{source} has no {kind} {name!r}", hint=hint if names else "")
