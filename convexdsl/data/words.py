"""A text as arrays of words, so that a reader handles a whole section at once."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convexdsl import ragged
from convexdsl.data.decimals import read_numbers
from convexdsl.data.files import FilePath, read_bytes, read_chunks
from convexdsl.data.scanning import find_words
from convexdsl.data.vocabulary import Vocabulary
from convexdsl.errors import ModelError, Place
from convexdsl.limits import MAX_DECLARED_SIZE
from convexdsl.program import Floats
from convexdsl.ragged import Indices

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Lines:
    """Some lines of a text: line k is the `counts[k]` words from `firsts[k]` on."""

    firsts: Indices
    counts: Indices

    def __len__(self) -> int:
        return len(self.firsts)

    def __getitem__(self, which: slice | Indices | Mask) -> "Lines":
        return Lines(self.firsts[which], self.counts[which])

    def words(self) -> Indices:
        return ragged.ranges(self.firsts, self.counts)


@dataclass(frozen=True)
class Words:
    """Word k is text[starts[k]:ends[k]]. Methods take arrays of such k."""

    file: str
    text: bytes
    starts: Indices
    ends: Indices
    lines: Lines  # without blank lines and comments
    lines_before: int = 0  # in the file, which errors count too

    @classmethod
    def read(cls, path: FilePath, comments: bytes, separators: bytes = b"") -> "Words":
        """A line is a comment if its first word starts with one of the bytes in `comments`."""
        return cls._of(str(path), read_bytes(path), comments, separators)

    @classmethod
    def pieces(cls, path: FilePath, comments: bytes, separators: bytes = b"") -> Iterator["Words"]:
        """The file as runs of whole lines. Errors count lines from the start of their piece."""
        pending: list[bytes] = []
        for chunk in read_chunks(path):
            if cut := (chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1):
                yield cls._of(str(path), b"".join([*pending, chunk[:cut]]), comments, separators)
                pending.clear()
            pending.append(chunk[cut:])
        if rest := b"".join(pending):
            yield cls._of(str(path), rest, comments, separators)

    @classmethod
    def _of(cls, file: str, text: bytes, comments: bytes, separators: bytes) -> "Words":
        text = text.removeprefix(codecs.BOM_UTF8)
        starts, ends, firsts = find_words(text, separators)
        lines = Lines(firsts, np.diff(firsts, append=np.int32(len(starts))))
        initials = np.frombuffer(text, np.uint8)[starts[firsts]]
        is_comment = np.isin(initials, list(comments))
        return cls(file, text, starts, ends, lines[~is_comment] if is_comment.any() else lines)

    @cached_property
    def characters(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.text, np.uint8)

    def __getitem__(self, word: int | np.integer[Any]) -> str:
        return self.text[self.starts[word] : self.ends[word]].decode(errors="replace")

    def line_ends(self, end: int) -> int:
        """How many the text has before this byte."""
        return self.text.count(b"\n", 0, end) or self.text.count(b"\r", 0, end)

    def strings(self, which: Indices) -> list[str]:
        spans = zip(self.starts[which].tolist(), self.ends[which].tolist(), strict=True)
        return [self.text[start:end].decode(errors="replace") for start, end in spans]

    def before(self, stops: Mask) -> Lines:
        """Each line up to its first word that is marked in `stops`."""
        marked = np.append(np.flatnonzero(stops), len(stops))
        firsts = self.lines.firsts
        counts = np.minimum(self.lines.counts, marked[np.searchsorted(marked, firsts)] - firsts)
        return Lines(firsts, counts)[counts > 0]

    def distinct(self, which: Indices, names: Vocabulary | None = None) -> tuple[Indices, Indices]:
        """Each word's code among the names, to which it is added, and the words that were new."""
        names = Vocabulary() if names is None else names
        codes, new = names.add(self.text, self.starts[which], self.ends[which])
        return codes, which[new]

    def find(self, which: Indices, names: Vocabulary) -> Indices:
        """Each word's code among the names; -1 if it has none."""
        return names.find(self.text, self.starts[which], self.ends[which])

    def positions(self, which: Indices, names: Vocabulary, kind: str) -> Indices:
        found = self.find(which, names)
        self.refuse(found < 0, which, f"unknown {kind} {{}}")
        return found

    def keywords(self, which: Indices, choices: Sequence[str]) -> Indices:
        """Where each word is among the upper-case `choices`, in any case; -1 if it is not."""
        codes, firsts = self.distinct(which)
        position = {choice: index for index, choice in enumerate(choices)}
        found = [position.get(word.upper(), -1) for word in self.strings(firsts)]
        return np.array(found, np.int32)[codes]

    def values(self, which: Indices) -> Floats:
        """NaN for a word that is no number."""
        return read_numbers(self.text, self.starts[which], self.ends[which])

    def numbers(self, which: Indices, allow_infinite: bool = False) -> Floats:
        values = self.values(which)
        self.refuse(np.isnan(values), which, "expected a number, found {}")
        if not allow_infinite:
            self.refuse(np.isinf(values), which, "expected a finite number, found {}")
        return values

    def integers(self, which: Indices, what: str, low: int, high: int | Indices) -> Indices:
        """Whole numbers from low to high, both included; `high` may have one entry a word."""
        values = self.values(which)
        wrong = ~((values >= low) & (values <= high) & (values == np.floor(values)))
        if wrong.any():
            first = wrong.argmax()
            limit = np.broadcast_to(high, wrong.shape)[first]
            message = f"expected {what} from {low} to {limit}, found {self.quoted(which[first])}"
            raise self.error(which[first], message)
        return values.astype(np.int64)

    def expect_counts(self, lines: Lines, counts: Sequence[int], form: str) -> None:
        self.refuse(~np.isin(lines.counts, counts), lines.firsts, f"expected a line with {form}")

    def check_total(self, sizes: Indices, which: Indices) -> None:
        message = f"the sizes up to {{}} pass the limit of {MAX_DECLARED_SIZE:,} entries"
        self.refuse(np.cumsum(sizes, dtype=float) > MAX_DECLARED_SIZE, which, message)

    def refuse_repeats(self, keys: Indices, which: Indices, message: str, hint: str = "") -> None:
        """Refuses the first word whose key an earlier one had."""
        if np.diff(np.sort(keys)).all():
            return
        repeated = np.ones(len(keys), bool)
        repeated[np.unique(keys, return_index=True)[1]] = False
        self.refuse(repeated, which, message, hint)

    def refuse(self, wrong: Mask, which: Indices, message: str, hint: str = "") -> None:
        """Raises at the first wrong word, if any, which is quoted in place of {} in the message."""
        if wrong.any():
            word = which[wrong].min()
            raise self.error(word, message.replace("{}", self.quoted(word)), hint)

    def quoted(self, word: int | np.integer[Any]) -> str:
        return repr(self[word][:60])

    def error(self, word: int | np.integer[Any], message: str, hint: str = "") -> ModelError:
        text, start = self.text, int(self.starts[word])
        line_start = max(text.rfind(b"\n", 0, start), text.rfind(b"\r", 0, start)) + 1
        line = self.lines_before + self.line_ends(start) + 1
        before = text[line_start:start].decode(errors="replace")
        after = text[start : start + 200].splitlines()[0].decode(errors="replace")
        place = Place(self.file, line, len(before) + 1, len(self[word]), before + after)
        return ModelError(message, place, hint)

    def error_at_end(self, message: str) -> ModelError:
        if not len(self.starts):
            return ModelError("the file is empty", Place(self.file))
        return self.error(len(self.starts) - 1, message, "the file may have been cut short")
