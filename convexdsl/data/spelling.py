"""Numbers as people spell them: with a decimal point or comma, and marks between thousands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import numpy as np

from convexdsl.program import Floats

_SPACES = " '’\u00a0\u2009\u202f"
_SIGN = "[-+−]?"
_EITHER_WAY = re.compile(rf"{_SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}")


def _pattern(decimal: str, thousands: str) -> str:
    """A number with a decimal mark or with marks between its thousands."""
    fraction = rf"[{decimal}][0-9]*(?:[eE][-+]?[0-9]+)?"
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+"
    return rf"{_SIGN}(?=.?[0-9])(?:[0-9]*{fraction}|{grouped}(?:{fraction})?)"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_SPELLED = {mark: re.compile(pattern) for mark, pattern in _PATTERNS.items()}
_ONLY_WITH = {
    mark: rf"(?m)^(?=.*[.,])(?!{_EITHER_WAY.pattern}$){pattern}$"
    for mark, pattern in _PATTERNS.items()
}
_TO_PLAIN = {
    ".": str.maketrans("−", "-", f",{_SPACES}"),
    ",": str.maketrans("−,", "-.", f".{_SPACES}"),
}


@dataclass(frozen=True)
class Spelling:
    """One table's decimal mark. The other mark parts thousands only if the table proves it."""

    decimal: str = "."
    proved: bool = False

    @classmethod
    def of(cls, columns: Sequence[Sequence[str]], usual: str) -> "Spelling":
        """By the cells that can be read only one way; `usual` if none or both kinds are there."""
        joined = "\n".join("\n".join(column) for column in columns)
        marks = [mark for mark in ".," if mark in joined and re.search(_ONLY_WITH[mark], joined)]
        return cls(marks[0], proved=True) if len(marks) == 1 else cls(usual)

    def values(self, texts: Sequence[str]) -> Floats:
        """NaN for a text that is no number."""
        joined = "\n".join(texts)
        if self._other not in joined and "_" not in joined:
            try:
                plain = texts if self.decimal == "." else joined.replace(",", ".").split("\n")
                return np.array(plain, float).reshape(len(texts))
            except ValueError:
                pass
        distinct = {text: self.value(text) for text in set(texts)}
        return np.fromiter(map(distinct.__getitem__, texts), float, len(texts))

    def value(self, text: str) -> float:
        if self._other in text and not self.proved:
            return nan
        if _SPELLED[self.decimal].fullmatch(text):
            return float(text.translate(_TO_PLAIN[self.decimal]))
        try:
            return nan if self._other in text or "_" in text else float(text.replace("−", "-"))
        except ValueError:
            return nan

    def advice(self, text: str) -> str:
        if _EITHER_WAY.fullmatch(text):
            whole, fraction = re.split("[.,]", text)
            return (
                f"it is ambiguous whether {self._other!r} is a decimal mark or parts thousands; "
                f"write {whole}{fraction} or {whole}{self.decimal}{fraction}"
            )
        if _SPELLED[self._other].fullmatch(text):
            return f"this table's decimal mark is {self.decimal!r}; use one mark throughout"
        if re.search("[0-9]", text):
            return "write a plain number, without units, currency or percent signs"
        return ""

    @property
    def _other(self) -> str:
        return "," if self.decimal == "." else "."


def looks_numeric(text: str) -> bool:
    """Whether it is a number in some table's spelling."""
    return any(not np.isnan(Spelling(mark, True).value(text.strip())) for mark in ".,")
