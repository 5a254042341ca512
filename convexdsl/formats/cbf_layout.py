"""The sections of a CBF file, as arrays whose counts and ranges are checked."""

from dataclasses import dataclass

import numpy as np

from convexdsl import ragged
from convexdsl.data.files import FilePath
from convexdsl.data.words import Lines, Words
from convexdsl.errors import ModelError, Place
from convexdsl.formats.problem import packed, triangle
from convexdsl.limits import MAX_DECLARED_SIZE
from convexdsl.program import Floats
from convexdsl.ragged import Indices

_SECTIONS = (
    *("VER", "POWCONES", "POW*CONES", "OBJSENSE", "PSDVAR", "VAR", "INT", "PSDCON", "CON"),
    *("OBJFCOORD", "OBJACOORD", "OBJBCOORD", "FCOORD", "ACOORD", "BCOORD", "HCOORD", "DCOORD"),
)
_NEWEST_VERSION = 4


@dataclass(frozen=True)
class Scalars:
    """The scalar variables or constraints, which a list of cones divides among them."""

    count: int
    cones: Indices  # the word that names each
    sizes: Indices


@dataclass(frozen=True)
class Matrices:
    """The semidefinite variables or constraints, packed one after another."""

    count: int  # of packed entries
    orders: Indices


class Layout:
    def __init__(self, path: FilePath) -> None:
        self.words = Words.read(path, comments=b"#")
        self.warnings: list[str] = []
        self.sections = self._split()
        self.words.integers(self.single("VER"), "a version", 1, _NEWEST_VERSION)

    def _split(self) -> dict[str, Lines]:
        """Each section's lines, the first of which is its name."""
        words, lines = self.words, self.words.lines
        if not len(lines):
            raise words.error_at_end("the file has no sections")
        if words[lines.firsts[0]] != "VER":
            raise words.error(lines.firsts[0], "expected VER at the start of a CBF file")
        initials = words.characters[words.starts[lines.firsts]]
        is_name = (lines.counts == 1) & (initials >= ord("A")) & (initials <= ord("Z"))
        is_name[is_name] = words.keywords(lines.firsts[is_name], ["MIN", "MAX"]) < 0
        names = np.flatnonzero(is_name)
        sections: dict[str, Lines] = {}
        for start, end in zip(names, np.append(names, len(lines))[1:], strict=True):
            word = lines.firsts[start]
            if words[word] == "CHANGE":
                self.warnings.append("the file holds a sequence of problems; this is the first")
                break
            if words[word] not in _SECTIONS:
                raise words.error(word, f"unknown section {words.quoted(word)}")
            if words[word] in sections:
                raise words.error(word, f"there is already a {words[word]} section")
            sections[words[word]] = lines[start:end]
        return sections

    def single(self, name: str) -> Indices:
        """The one word of a section."""
        if name not in self.sections:
            raise ModelError(f"the file has no {name} section", Place(self.words.file))
        header, word = np.split(self.sections[name].words(), [1])
        if len(word) != 1:
            raise self.words.error(header[0], f"expected one value after {name}")
        return word

    def _counts(self, name: str, how_many: int) -> tuple[list[int], Lines]:
        """The counts that open a section, and its other lines. All are 0 if it is absent."""
        if name not in self.sections:
            return [0] * how_many, self.words.lines[:0]
        lines = self.sections[name]
        if len(lines) < 2:
            raise self.words.error(lines.firsts[0], f"the {name} section is empty")
        self.words.expect_counts(
            lines[1:2], [how_many], "two counts" if how_many > 1 else "a count"
        )
        counts = self.words.integers(lines[1:2].words(), "a count", 0, MAX_DECLARED_SIZE)
        return counts.tolist(), lines[2:]

    def _expect_total(self, name: str, stated: int, found: int, things: str) -> None:
        if stated != found:
            message = f"{name} states {stated} {things}, but has {found}"
            raise self.words.error(self.sections[name].firsts[1], message)

    def items(self, name: str, fields: int, form: str) -> Indices:
        """The first word of each line of a counted list."""
        (count,), lines = self._counts(name, 1)
        self.words.expect_counts(lines, [fields], form)
        self._expect_total(name, count, len(lines), "lines")
        return lines.firsts

    def scalars(self, name: str) -> Scalars:
        (count, cones), lines = self._counts(name, 2)
        self.words.expect_counts(lines, [2], "a cone and its size")
        self._expect_total(name, cones, len(lines), "cones")
        sizes = self.words.integers(lines.firsts + 1, "a cone's size", 1, MAX_DECLARED_SIZE)
        self._expect_total(name, count, int(sizes.sum()), "entries in its cones")
        return Scalars(count, lines.firsts, sizes)

    def matrices(self, name: str) -> Matrices:
        which = self.items(name, 1, "a matrix's order")
        orders = self.words.integers(which, "a matrix's order", 1, MAX_DECLARED_SIZE)
        self.words.check_total(triangle(orders), which)
        return Matrices(int(triangle(orders).sum()), orders)

    def weights(self, name: str) -> list[Floats]:
        """The weights of each power cone: their number, and then one a line."""
        words = self.words
        (count, total), lines = self._counts(name, 2)
        words.expect_counts(lines, [1], "one number")
        self._expect_total(name, count + total, len(lines), "lines")
        values = words.numbers(lines.firsts)
        words.refuse(values <= 0, lines.firsts, "expected a positive number, found {}")
        found, at = [], 0
        while at < len(values):
            room = len(values) - at - 1
            (length,) = words.integers(lines.firsts[at : at + 1], "a number of weights", 1, room)
            found.append(values[at + 1 : at + 1 + length])
            at += 1 + length
        self._expect_total(name, count, len(found), "cones")
        return found

    def coordinates(
        self, name: str, rows: Scalars | Matrices | None, columns: Scalars | Matrices | None
    ) -> tuple[Indices, Indices, Floats]:
        """Rows, columns and values. An axis that is None has no field, and its index is 0.

        A line has an index for each axis, then the place in the matrix if an axis is of matrices.
        """
        words, axes = self.words, [axis for axis in (rows, columns) if axis is not None]
        fields = len(axes) + 2 * any(isinstance(axis, Matrices) for axis in axes)
        first = self.items(name, fields + 1, f"{fields} indices and a value")
        values, found = words.numbers(first + fields), []
        for field, axis in enumerate(axes):
            if isinstance(axis, Scalars):
                found.append(words.integers(first + field, "an index", 0, axis.count - 1))
                continue
            matrix = words.integers(first + field, "a matrix's index", 0, len(axis.orders) - 1)
            down = words.integers(first + fields - 2, "a row", 0, axis.orders[matrix] - 1)
            across = words.integers(first + fields - 1, "a column", 0, axis.orders[matrix] - 1)
            within, values = packed(down, across, values)
            sizes = triangle(axis.orders)
            found.append(ragged.starts(sizes)[matrix] + within)
        zeros = np.zeros(len(first), np.int64)
        row, column = zeros if rows is None else found[0], zeros if columns is None else found[-1]
        words.refuse_repeats(row * MAX_DECLARED_SIZE + column, first, "this entry is given twice")
        return row, column, values
