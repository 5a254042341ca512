"""The one exception for bad input, and the places that it points at."""

from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class Source:
    """A model's text and the name that messages give it."""

    name: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Place:
    """Where an error is. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0
    width: int = 1
    line_text: str = ""


class Span(NamedTuple):
    """The characters source.text[start:end]."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def place(self) -> Place:
        text = self.source.text
        line_start = text.rfind("\n", 0, self.start) + 1
        line_text = text[line_start:].partition("\n")[0]
        column = self.start - line_start
        width = max(1, min(self.end - self.start, len(line_text) - column))
        line = text.count("\n", 0, line_start) + 1
        return Place(self.source.name, line, column + 1, width, line_text)


class ModelError(Exception):
    """Bad input: prints as `FILE:LINE:COLUMN: error: message`, the line, a caret and a hint."""

    def __init__(self, message: str, where: Span | Place | None = None, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.place = where.place() if isinstance(where, Span) else where
        self.hint = hint

    def __str__(self) -> str:
        lines = [f"error: {self.message}"]
        if place := self.place:
            position = [str(number) for number in (place.line, place.column) if number]
            lines = [":".join([place.file, *position, f" {lines[0]}"]), *_excerpt(place)]
        if self.hint:
            lines.append(f"hint: {self.hint}")
        return "\n".join(lines)


_EXCERPT_WIDTH = 160


def _excerpt(place: Place) -> list[str]:
    """The line, cut to a window around the column, and a caret under the place."""
    if not place.line_text:
        return []
    column = max(place.column - 1, 0)
    start = max(0, column - _EXCERPT_WIDTH // 2) if len(place.line_text) > _EXCERPT_WIDTH else 0
    window = place.line_text[start : start + _EXCERPT_WIDTH]
    shown = "".join(character if character.isprintable() else " " for character in window)
    caret = " " * (column - start) + "^" * max(1, min(place.width, len(shown) - column + start))
    return [f"  {shown.rstrip()}", *([f"  {caret}"] if place.column else [])]
