"""The cells of a tidy text table, read straight from its bytes with no Python object for each."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from convexdsl.data.decimals import read_numbers
from convexdsl.data.scanning import find_cells, find_words
from convexdsl.data.spelling import Spelling
from convexdsl.data.vocabulary import Vocabulary
from convexdsl.errors import Place
from convexdsl.program import Floats, Integers

_RARE_SPACE = re.compile(r"[^\S \t\n]")


@dataclass(frozen=True)
class TidyCells:
    text: bytes
    starts: Integers  # a row of these for each column
    ends: Integers
    locate: Callable[[int, int], tuple[int, Place]]

    @property
    def rows(self) -> int:
        return self.starts.shape[1]

    def values(self, column: int) -> Floats:
        values = read_numbers(self.text, self.starts[column], self.ends[column], fortran=False)
        if np.isnan(values).any():  # perhaps numbers in another spelling
            texts, codes = self.coded(column)
            return Spelling().values(texts)[codes]
        return values

    def texts(self, column: int) -> list[str]:
        texts, codes = self.coded(column)
        return np.array(texts, object)[codes].tolist()

    def coded(self, column: int) -> tuple[list[str], Integers]:
        names = Vocabulary()
        codes = names.add(self.text, self.starts[column], self.ends[column])[0]
        return names.strings(), codes

    def is_blank(self, column: int) -> bool:
        return np.array_equal(self.starts[column], self.ends[column])

    def advice(self, text: str) -> str:
        return Spelling().advice(text)


def tidy_spans(
    text: bytes, start: int, delimiter: str, width: int
) -> tuple[bytes, Integers, Integers] | None:
    """Bytes and the cells' spans; None if a row, a quote or a decimal mark needs more care."""
    if delimiter == ";" or (not text.isascii() and _RARE_SPACE.search(text[start:].decode())):
        return None
    if delimiter != " ":
        spans = find_cells(text, start, ord(delimiter), width)
        return spans and (text, *spans)
    data = text[start:]
    starts, ends, firsts = find_words(data, b"")
    if b'"' in data or b"," in data or (np.diff(firsts, append=len(starts)) != width).any():
        return None
    return data, starts.reshape(-1, width).T.copy(), ends.reshape(-1, width).T.copy()
