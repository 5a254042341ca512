"""Text tables. The csv module splits any of them, and `tidy` reads the usual kind faster."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from convexdsl.data.files import FilePath, ending, read_utf8
from convexdsl.data.layout import (
    SAMPLE_ROWS,
    extent,
    find_block,
    find_header,
    is_all_numbers,
    refuse_totals,
    usual,
)
from convexdsl.data.spelling import Spelling, looks_numeric
from convexdsl.data.table import Table, code_texts
from convexdsl.data.tidy import TidyCells, tidy_spans
from convexdsl.errors import ModelError, Place
from convexdsl.program import Floats, Integers

_DELIMITERS = "\t;|,"  # a tie goes to the earlier, since the later ones also occur inside cells
_SPACE = " "
_EMPTY_CELL = '""'
_BLANK = f'{_DELIMITERS}" \n\f\v\u00a0\x1a'
_COMMENT = re.compile(rf"\s*#(#* +[^{_DELIMITERS} ]|\s*$)")  # and not a spreadsheet's #N/A


class Line(NamedTuple):
    number: int
    start: int  # among the file's bytes
    text: str


def read_delimited(path: FilePath, has_header: bool) -> Table:
    """Without a header the columns have empty names."""
    file, text = str(path), read_utf8(path)
    top = _below_comments(text, file, has_header)
    sample = [line.text for line in islice(_filled_lines(text, top), SAMPLE_ROWS)]
    delimiter = _find_delimiter(sample, has_header, ending(path) == ".txt")
    whole = TextCells(file, text, top, delimiter, width=0)
    lines, rows = zip(*islice(whole.records(), SAMPLE_ROWS + 1), strict=True)
    find = find_header if has_header else find_block
    first = find(rows[:SAMPLE_ROWS], [line.number for line in lines], file)
    header = rows[first] if has_header else [""] * len(rows[first])
    body = (*lines, Line(0, len(text), ""))[first + has_header]
    cells = TextCells(file, text, body, delimiter, len(header))
    has_gaps = len(header) == 1 and _EMPTY_CELL.encode() in text
    spans = None if has_gaps else tidy_spans(text, body.start, delimiter, len(header))
    table = Table.of(file, header, TidyCells(*spans, cells.locate) if spans else cells)
    refuse_totals(table, _last_filled_line(text))
    return table


def _last_filled_line(text: bytes) -> str:
    line, end = "", len(text)
    while end > 0 and not line.lstrip(_BLANK):
        start = text.rfind(b"\n", 0, end) + 1
        line, end = text[start:end].decode(), start - 1
    return line


def _filled_lines(text: bytes, top: Line, is_column: bool = False) -> Iterator[Line]:
    """In a single column `""` is no empty row: it is how a missing value is written."""
    number, start = top.number, top.start
    while start < len(text):
        end = text.find(b"\n", start) + 1 or len(text)
        line = text[start:end].decode().removesuffix("\n")
        if line.lstrip(_BLANK) or (is_column and line == _EMPTY_CELL):
            yield Line(number, start, line)
        number, start = number + 1, end


def _below_comments(text: bytes, file: str, has_header: bool) -> Line:
    comment = None
    for line in _filled_lines(text, Line(1, 0, "")):
        if _COMMENT.match(line.text):
            comment = line
        elif comment and has_header and is_all_numbers(re.split(rf"[{_DELIMITERS} ]", line.text)):
            names = comment.text.lstrip("# ")  # NumPy writes a header as a comment
            return Line(comment.number, comment.start + len(comment.text) - len(names), names)
        else:
            return line
    raise ModelError("the file has no data", Place(file))


def _find_delimiter(lines: Sequence[str], has_header: bool, is_txt: bool) -> str:
    """The one that gives most lines the same number of cells."""
    agreeing = {}
    for delimiter in _DELIMITERS:
        counts = [re.sub('"[^"]*"', "", line).count(delimiter) for line in lines]
        count = usual(counts)
        if count and (delimiter != "\t" or counts.count(count) >= min(2, len(lines))):
            agreeing[delimiter] = counts.count(count)
    if agreeing:
        best = max(agreeing, key=agreeing.__getitem__)
        under_one_name = has_header and best == "," and "," not in lines[0]
        return ";" if under_one_name and all(map(looks_numeric, lines[1:])) else best
    # Spaces also occur inside labels, so they part cells only on further evidence.
    rows = [line.split() for line in lines]
    regular = len(set(map(len, rows))) == 1 and (is_txt or any(map(looks_numeric, rows[-1])))
    if usual(map(len, rows)) > 1 and (regular or is_all_numbers(rows[-1])):
        return _SPACE
    # One column, or rows cut short. A comma is a decimal mark only under a name that has none.
    return "," if not has_header or all("," in line for line in lines[:2]) else "\t"


@dataclass(frozen=True)
class TextCells:
    file: str
    text: bytes
    top: Line
    delimiter: str
    width: int

    @property
    def rows(self) -> int:
        return len(self._columns[0])

    def values(self, column: int) -> Floats:
        return self._spelling.values(self._columns[column])

    def texts(self, column: int) -> list[str]:
        return self._columns[column]

    def coded(self, column: int) -> tuple[list[str], Integers]:
        return code_texts(self.texts(column))

    def is_blank(self, column: int) -> bool:
        return not any(self._columns[column])

    def advice(self, text: str) -> str:
        return self._spelling.advice(text)

    def locate(self, row: int, column: int) -> tuple[int, Place]:
        (number, _, line), cells = deque(islice(self.records(), row + 1), maxlen=1)[0]
        at = 0
        for cell in cells[:column]:
            at = line.find(self.delimiter, max(line.find(cell, at), at) + len(cell)) + 1
        text = "".join(cells[column : column + 1]).strip()
        return number, Place(self.file, number, max(line.find(text, at), at) + 1, len(text), line)

    def records(self) -> Iterator[tuple[Line, list[str]]]:
        """Each row's first line and its cells. A quoted cell may run over several lines."""
        taken: list[Line] = []

        def feed() -> Iterator[str]:
            for line in _filled_lines(self.text, self.top, self.width == 1):
                taken.append(line)
                spaced = self.delimiter == _SPACE
                yield (line.text.strip().replace("\t", _SPACE) if spaced else line.text) + "\n"
            if taken:
                raise csv.Error("a quote is never closed")

        try:
            for cells in csv.reader(feed(), delimiter=self.delimiter, skipinitialspace=True):
                if len(taken) > 2 and any(map(self._is_whole_row, taken[1:-1])):
                    raise csv.Error("a quote encloses whole rows")
                yield taken[0], cells
                taken.clear()
        except csv.Error as error:
            raise self._error(taken[0], f"cannot be split ({error})", "check its quotes") from None

    def _is_whole_row(self, line: Line) -> bool:
        return line.text.count(self.delimiter) + 1 == self.width > 1

    def _error(self, line: Line, message: str, hint: str) -> ModelError:
        place = Place(self.file, line.number, line_text=line.text)
        return ModelError(f"row {line.number} {message}", place, hint)

    @cached_property
    def _columns(self) -> list[list[str]]:
        flat: list[str] = []
        for line, cells in self.records():
            if not len(cells) >= self.width >= extent(cells):
                hint = "give each row one cell a column, and quote a cell that holds the separator"
                count = f"{len(cells)} cell{'s' * (len(cells) > 1)}"
                message = f"has {count}, but the first row has {self.width}"
                if len(cells) == 1:
                    hint = f"if it is a note, delete it; or else {hint}"
                raise self._error(line, message, hint)
            flat += cells[: self.width]
        return [list(map(str.strip, flat[at :: self.width])) for at in range(self.width)]

    @cached_property
    def _spelling(self) -> Spelling:
        return Spelling.of(self._columns, usual="," if self.delimiter == ";" else ".")
