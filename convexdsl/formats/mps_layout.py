"""The layout of an MPS file: its sections, and the fields of the fixed format."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from convexdsl import ragged
from convexdsl.data.words import Lines, Words
from convexdsl.errors import ModelError
from convexdsl.ragged import Indices

QUADRATIC_SECTIONS = ("QUADOBJ", "QMATRIX", "QSECTION")
_SECTIONS = (
    *("NAME", "OBJSENSE", "OBJNAME", "ROWS", "COLUMNS", "RHS", "RANGES", "BOUNDS", "ENDATA"),
    *QUADRATIC_SECTIONS,
)
_UNSUPPORTED = {
    "QCMATRIX": "quadratic constraints",
    "CSECTION": "cones",
    "SOS": "special ordered sets",
    "SETS": "special ordered sets",
    "INDICATORS": "indicator constraints",
    "GENCONS": "general constraints",
    "PWLOBJ": "piecewise-linear objectives",
    "LAZYCONS": "lazy constraints",
    "USERCUTS": "user cuts",
}
SENSES = ("MIN", "MINIMIZE", "MINIMISE", "MAX", "MAXIMIZE", "MAXIMISE")
KEYWORDS = (*_SECTIONS, *_UNSUPPORTED, *SENSES)

# Columns from 0. A name lies within one of these spans, and may have spaces in it.
_NAME_FIELDS = ((4, 12), (14, 22), (39, 47))
_GAPS = (3, 12, 13, 22, 23, 38)
_COMMENT_COLUMNS = (14, 39)
_SEQUENCE_NUMBERS = 72


class Section(NamedTuple):
    """A section's lines within one piece of a file."""

    name: str
    words: Words
    lines: Lines
    header: int = 0  # the word that names it, or else the piece's first
    argument: int | None = None  # the next word on that line


def sections(pieces: Iterable[Words], whole: bool) -> Iterator[Section]:
    """The sections up to ENDATA. Those of a piece come with the ones that declare names first."""
    seen: list[str] = []
    for words in pieces:
        found = _split(words, seen)
        if "ENDATA" not in seen and whole:
            raise words.error_at_end("the file ends without ENDATA")
        yield from sorted(found, key=lambda section: _SECTIONS.index(section.name))
        if "ENDATA" in seen:
            return
    raise ModelError("the file ends without ENDATA")


def _split(words: Words, seen: list[str]) -> list[Section]:
    """Adds the name of each section that starts here to those seen."""
    lines, headers = words.lines, _header_lines(words)
    found, ends = [], np.append(headers, len(lines))
    if ends[0]:
        if not seen:
            raise words.error(lines.firsts[0], "expected NAME or ROWS at the start of an MPS file")
        found.append(Section(seen[-1], words, lines[: ends[0]]))
    for line, end in zip(headers, ends[1:], strict=True):
        header = int(lines.firsts[line])
        _check_header(words, header, seen)
        seen.append(words[header].upper())
        if seen[-1] == "ENDATA":
            break
        argument = header + 1 if lines.counts[line] > 1 else None
        found.append(Section(seen[-1], words, lines[line + 1 : end], header, argument))
    return found


def _header_lines(words: Words) -> Indices:
    lines = words.lines
    starts = words.starts[lines.firsts]
    unindented = (starts == 0) | np.isin(words.characters[starts - 1], list(b"\r\n"))
    candidates = np.flatnonzero(unindented | (lines.counts == 1))
    codes = words.keywords(lines.firsts[candidates], KEYWORDS)
    counts = lines.counts[candidates]
    # Free files need not indent their data, so a keyword with a whole entry after it is a name.
    known = (codes >= 0) & (codes < len(KEYWORDS) - len(SENSES))
    may_be_set_name = np.isin(codes, [KEYWORDS.index("RHS"), KEYWORDS.index("RANGES")])
    is_header = known & ~(may_be_set_name & (counts > 2))
    return candidates[is_header | ((codes < 0) & (counts == 1) & unindented[candidates])]


def _check_header(words: Words, header: int, seen: list[str]) -> None:
    name = words[header].upper()
    if name in _UNSUPPORTED:
        message = f"{_UNSUPPORTED[name]} (section {name}) are not supported in MPS files"
        raise words.error(header, message)
    if name not in _SECTIONS:
        hint = f"the sections are {', '.join(_SECTIONS)}"
        raise words.error(header, f"unknown section {words.quoted(header)}", hint)
    if name in seen:
        raise words.error(header, f"there is already a {name} section")
    if name in QUADRATIC_SECTIONS and (earlier := set(QUADRATIC_SECTIONS).intersection(seen)):
        raise words.error(header, f"{earlier.pop()} already gave Q")


def pair_words(lines: Lines) -> tuple[Indices, Indices]:
    """The line and first word of each pair of name and value. An odd word out comes first."""
    line = ragged.owners(lines.counts // 2)
    word = (lines.firsts + lines.counts % 2)[line]
    word[1:] += 2 * (line[1:] == line[:-1])
    return line, word


def in_fixed_columns(words: Words) -> Words | None:
    """The words with each name field joined and without trailing comments; None if not fixed."""
    breaks = np.append(-1, np.flatnonzero(np.isin(words.characters, list(b"\r\n"))))
    margins = breaks[np.searchsorted(breaks, words.starts) - 1] + 1
    left, right = words.starts - margins, words.ends - margins
    dollar = (words.characters[words.starts] == ord("$")) & np.isin(left, _COMMENT_COLUMNS)
    lines = words.before(dollar | (left >= _SEQUENCE_NUMBERS))
    which, line = lines.words(), ragged.owners(lines.counts)
    starts, ends, left, right = (part[which] for part in (words.starts, words.ends, left, right))
    is_data = left[ragged.starts(lines.counts)][line] > 0
    in_gap = np.searchsorted(_GAPS, left) < np.searchsorted(_GAPS, right)
    if (in_gap & is_data & (starts < words.text.find(b"ENDATA"))).any():
        return None

    joins = np.zeros(len(line) + 1, bool)  # whether a word continues the one before it
    for low, high in _NAME_FIELDS:
        joins[1:-1] |= (left[:-1] >= low) & (right[1:] <= high) & (line[1:] == line[:-1])
    _, firsts, counts = np.unique(line[~joins[:-1]], return_index=True, return_counts=True)
    return replace(
        words, starts=starts[~joins[:-1]], ends=ends[~joins[1:]], lines=Lines(firsts, counts)
    )
