"""MPS and QPS files, free and fixed.

A file is read in pieces, so that its text is never in memory at once. If that fails it is read
again as one piece, in which sections may come in any order and every fault has its place.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import compress as selected
from typing import TYPE_CHECKING

import numpy as np

from convexdsl.compressing import Triplets, compress
from convexdsl.data.files import FilePath
from convexdsl.data.vocabulary import Vocabulary
from convexdsl.data.words import Lines, Mask, Words
from convexdsl.errors import ModelError, Place
from convexdsl.formats.mps_layout import SENSES, Section, in_fixed_columns, pair_words, sections
from convexdsl.formats.mps_limits import FREE, ROW_TYPES, Limits
from convexdsl.formats.problem import Problem, check_convex
from convexdsl.program import Floats, Program
from convexdsl.ragged import Indices

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def read(path: FilePath) -> Problem:
    problem = None
    with suppress(ModelError):
        problem = _read(Words.pieces(path, comments=b"*"), str(path), whole=False)
    problem = problem or _read_whole(Words.read(path, comments=b"*"))
    check_convex(problem, str(path))
    return problem


def _read_whole(words: Words) -> Problem:
    """A fixed file reads as a free one unless it has spaces in names or trailing comments."""
    try:
        return _read([words], words.file, whole=True)
    except ModelError as as_free:
        if (fixed := in_fixed_columns(words)) is None:
            raise
        try:
            return _read([fixed], words.file, whole=True)
        except ModelError as as_fixed:
            further = max(as_free, as_fixed, key=lambda error: getattr(error.place, "line", 0))
            raise further from None


def _read(pieces: Iterable[Words], file: str, whole: bool) -> Problem:
    reader = _Reader(file)
    for section in sections(pieces, whole):
        reader.take(section)
    return reader.problem()


class _Entries:
    """A matrix's entries, piece by piece."""

    def __init__(self) -> None:
        self.parts: list[Triplets] = []
        self._latest: tuple[Words, Indices]

    def add(self, entries: Triplets, words: Words, word: Indices) -> None:
        self.parts.append(entries)
        self._latest = words, word

    def refuse_repeats(self, message: str, hint: str = "") -> None:
        keys = np.empty(sum(len(part.rows) for part in self.parts), np.int64)
        end = 0
        for part in self.parts:
            start, end = end, end + len(part.rows)
            keys[start:end] = (part.columns.astype(np.int64) << 32) + part.rows
        if len(self.parts) == 1:
            words, word = self._latest
            words.refuse_repeats(keys, word, message, hint)
        keys.sort()
        if (keys[1:] == keys[:-1]).any():
            raise ModelError(message)

    def refuse_asymmetry(self, matrix: "csr_array", message: str, hint: str) -> None:
        for part in self.parts:
            if len(part.rows) and (wrong := matrix[part.columns, part.rows] != part.numbers).any():
                if len(self.parts) == 1:
                    words, word = self._latest
                    words.refuse(wrong, word, message, hint)
                raise ModelError(message)


class _Reader:
    """Rows are numbered as in ROWS, free ones included, until `problem` drops those."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._maximize = self._inside_markers = False
        self._objective_name: Section | None = None
        self._rows, self._columns = Vocabulary(), Vocabulary()
        self._row_types: list[Indices] = []
        self._marked: list[Indices] = []  # the columns between INTORG and INTEND
        self._entries, self._squares = _Entries(), _Entries()
        self._quadratic_section = "QUADOBJ"

    def take(self, section: Section) -> None:
        words, lines = section.words, section.lines
        match section.name:
            case "NAME":
                words.refuse(lines.counts > 1, lines.firsts, "expected a section's name, found {}")
                self._maximize |= words.text.startswith(b"*SENSE:Max")  # PuLP's only sign of it
            case "OBJSENSE":
                sense = words.keywords(word := _setting(section), SENSES)
                words.refuse(sense < 0, word, "expected MIN or MAX, found {}")
                self._maximize = SENSES[sense[0]].startswith("MAX")
            case "OBJNAME":
                if self._marked:
                    raise words.error(section.header, "OBJNAME comes after COLUMNS")
                self._objective_name = section
            case "ROWS":
                self._add_rows(words, lines)
            case "COLUMNS":
                self._add_columns(words, lines)
            case "RHS" | "RANGES":
                self._limits.add_row_values(section)
            case "BOUNDS":
                self._limits.add_bounds(section)
            case _:
                self._add_squares(section)

    def problem(self) -> Problem:
        limits, objective, kept = self._limits, self._objective, self._types != FREE
        sign = -1.0 if self._maximize else 1.0
        cost, matrix = self._coefficients(kept)
        row_lower, row_upper = limits.of_rows()
        lower, upper = limits.of_columns()
        program = Program(
            quadratic=sign * self._quadratic(),
            cost=sign * cost + 0.0,
            constant=float(-sign * row_lower[objective]) + 0.0 if objective >= 0 else 0.0,
            lower=lower,
            upper=upper,
            matrix=matrix,
            offset=np.zeros(matrix.shape[0]),
            row_lower=row_lower[kept],
            row_upper=row_upper[kept],
            integer=limits.integer if limits.integer.any() else None,
        )
        names = self._columns.strings(), list(selected(self._rows.strings(), kept.tolist()))
        return Problem(program, self._maximize, *names, limits.warnings())

    def _joined(self, parts: list[Indices], section: str) -> Indices:
        if not parts:
            raise ModelError(f"the file has no {section} section", Place(self._file))
        return np.concatenate(parts)

    @cached_property
    def _types(self) -> Indices:
        return self._joined(self._row_types, "ROWS")

    @cached_property
    def _objective(self) -> int:
        """The row that OBJNAME names, else the first N row, else -1."""
        is_free = self._types == FREE
        if section := self._objective_name:
            named = section.words.positions(word := _setting(section), self._rows, "row")
            section.words.refuse(~is_free[named], word, "the objective {} is no N row")
            return int(named[0])
        return int(is_free.argmax()) if is_free.any() else -1

    @cached_property
    def _limits(self) -> Limits:
        objective, marked = self._objective, np.zeros(len(self._columns), bool)
        marked[self._joined(self._marked, "COLUMNS")] = True
        return Limits(self._rows, self._types, objective, self._columns, marked)

    def _add_rows(self, words: Words, lines: Lines) -> None:
        words.expect_counts(lines, [2], "a row's type and name")
        types = words.keywords(lines.firsts, ROW_TYPES)
        words.refuse(types < 0, lines.firsts, "unknown row type {}", "the types are N, E, L and G")
        expected = len(self._rows) + np.arange(len(lines))
        codes = words.distinct(lines.firsts + 1, self._rows)[0]
        words.refuse(codes != expected, lines.firsts + 1, "there is already a row {}")
        self._row_types.append(types)

    def _add_columns(self, words: Words, lines: Lines) -> None:
        _ = self._objective  # the rows are settled first
        words.expect_counts(lines, [3, 5], "a column and one or two pairs of row and value")
        lines, marked = self._without_markers(words, lines)
        columns = words.distinct(lines.firsts, self._columns)[0]
        self._marked.append(columns[marked])
        line, word = pair_words(lines)
        rows = words.positions(word, self._rows, "row")
        self._entries.add(Triplets(rows, columns[line], words.numbers(word + 1)), words, word)

    def _without_markers(self, words: Words, lines: Lines) -> tuple[Lines, Mask]:
        """The entries, and whether each lies between INTORG and INTEND."""
        quoted = np.flatnonzero(words.characters[words.starts[lines.firsts + 1]] == ord("'"))
        markers = quoted[words.keywords(lines.firsts[quoted] + 1, ["'MARKER'"]) == 0]
        if not len(markers):
            return lines, np.full(len(lines), self._inside_markers)
        kind_words = lines.firsts[markers] + 2
        kinds = words.keywords(kind_words, ["'INTEND'", "'INTORG'"])
        words.refuse(kinds < 0, kind_words, "expected 'INTORG' or 'INTEND', found {}")
        states = np.append(self._inside_markers, kinds > 0)
        inside = states.repeat(np.diff(markers, prepend=0, append=len(lines)))
        self._inside_markers = states[-1]
        is_entry = np.ones(len(lines), bool)
        is_entry[markers] = False
        return lines[is_entry], inside[is_entry]

    def _coefficients(self, kept: Mask) -> tuple[Floats, "csr_array"]:
        self._entries.refuse_repeats("this column already has an entry in row {}")
        cost, parts = np.zeros(len(self._columns)), self._entries.parts
        places = np.cumsum(kept, dtype=np.int32) - np.int32(1)
        for index, (rows, columns, values, *_) in enumerate(parts):
            in_objective, in_matrix = rows == self._objective, kept[rows]
            cost[columns[in_objective]] = values[in_objective]
            parts[index] = Triplets(places[rows[in_matrix]], columns[in_matrix], values[in_matrix])
        matrix = compress(parts, (int(kept.sum()), len(cost)))
        parts.clear()
        return cost, matrix

    def _add_squares(self, section: Section) -> None:
        """Q of ½x'Qx. QMATRIX lists all of it, and the other sections one triangle."""
        words, lines, self._quadratic_section = section.words, section.lines, section.name
        if section.name == "QSECTION" and section.argument is not None:
            word = np.array([section.argument])
            wrong = words.positions(word, self._rows, "row") != self._objective
            words.refuse(wrong, word, "quadratic constraints are not supported in MPS files")
        words.expect_counts(lines, [3, 5], "two columns and a value")
        line, word = pair_words(lines)
        both = np.concatenate([lines.firsts[line], word])
        rows, columns = np.split(words.positions(both, self._columns, "column"), 2)
        values = words.numbers(word + 1)
        if section.name != "QMATRIX":
            mirrored = rows != columns
            rows, columns = np.append(rows, columns[mirrored]), np.append(columns, rows[mirrored])
            values, word = np.append(values, values[mirrored]), np.append(word, word[mirrored])
        self._squares.add(Triplets(rows, columns, values), words, word)

    def _quadratic(self) -> "csr_array":
        name, size = self._quadratic_section, len(self._columns)
        hint = f"{name} lists one triangle of Q, and QMATRIX lists both" * (name != "QMATRIX")
        self._squares.refuse_repeats("this entry of Q is given twice", hint)
        matrix = compress(self._squares.parts, (size, size))
        if name == "QMATRIX":
            hint = "QMATRIX lists both triangles of Q, and QUADOBJ lists one"
            self._squares.refuse_asymmetry(matrix, "Q is not symmetric here", hint)
        return matrix


def _setting(section: Section) -> Indices:
    """The one word that follows a section's name, on its line or on the next."""
    found = section.lines.words()
    found = found if section.argument is None else np.append(section.argument, found)
    if len(found) != 1:
        raise section.words.error(section.header, f"expected one word after {section.name}")
    return found
