"""Evaluated sets. Each is ordered, so it can label an axis of an array."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convexdsl.data.vocabulary import number_distinct
from convexdsl.lowering.joins import (
    ABSENT,
    Indices,
    Lookup,
    combine,
    first_occurrences,
    require_entries,
)

Label = int | str | tuple[int | str, ...]
LabelArray = NDArray[Any]  # of whole numbers, or of text

_FEW = 1000  # texts, which a dictionary finds sooner than a pass over the whole set
_NO_INTEGER = -(2**62)  # stands for a key that is not a whole number, and is in no set


def show_label(label: Any) -> str:
    """As an index is written, with no brackets round a tuple."""
    if isinstance(label, tuple):
        return ", ".join(map(show_label, label))
    if isinstance(label, str):
        return json.dumps(label, ensure_ascii=False)
    return str(label).removesuffix(".0")


def is_text(keys: LabelArray) -> bool:
    return keys.dtype.kind == "U"


def _integers(keys: LabelArray) -> Indices:
    if keys.dtype.kind == "i":
        return keys
    if is_text(keys):
        # A column that mixes 7 and "seven" is text, and its 7 still names the integer.
        digits = np.strings.lstrip(keys, "-")
        plain = np.strings.isdecimal(digits) & (np.strings.str_len(keys) < 19)
        plain &= np.strings.str_len(keys) - np.strings.str_len(digits) < 2
        integers = np.where(plain, keys, "0").astype(np.int64)
        return np.where(integers.astype(str) == keys, integers, _NO_INTEGER)
    whole = (np.abs(keys) < 2**62) & (keys == np.rint(keys))
    return np.where(whole, keys, _NO_INTEGER).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Axis:
    """An axis that is not `declared` counts from 1 and fits any other of its size."""

    size: int
    name: str = field(default="", kw_only=True)
    declared: bool = field(default=True, kw_only=True)

    @property
    def parts(self) -> "tuple[Axis, ...]":
        """The sets that the components of a member come from."""
        return (self,)

    @property
    def is_plain(self) -> bool:
        """Whether the labels are 1..size."""
        return False

    def codes(self, part: int, positions: Indices) -> Indices:
        """Where one component of these members is in its part."""
        return positions

    def keys(self, positions: Indices) -> LabelArray:
        """The labels of these members, which are not tuples."""
        raise NotImplementedError

    def find(self, keys: LabelArray) -> Indices:
        """The positions of these labels, or ABSENT."""
        raise NotImplementedError

    def find_codes(self, codes: Sequence[Indices]) -> Indices:
        """The positions of the members whose components have these codes, or ABSENT."""
        return codes[0]

    def labels(self, positions: Indices | None = None) -> list[Label]:
        chosen = np.arange(self.size) if positions is None else positions
        columns = [part.keys(self.codes(k, chosen)).tolist() for k, part in enumerate(self.parts)]
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

    def label(self, position: int) -> Label:
        return self.labels(np.array([position]))[0]

    def translate(self, source: "Axis", positions: Indices) -> Indices:
        """Where these members of another set are in this one, or ABSENT."""
        if source is self:
            return positions
        if len(source.parts) != len(self.parts):
            return np.full(positions.shape, ABSENT)
        if len(self.parts) > 1:
            pairs = enumerate(zip(self.parts, source.parts, strict=True))
            return self.find_codes(
                [a.translate(b, source.codes(k, positions)) for k, (a, b) in pairs]
            )
        if positions.size > source.size:
            return self.find(source.keys(np.arange(source.size)))[positions]
        return self.find(source.keys(positions))

    def __str__(self) -> str:
        if self.name:
            return self.name
        shown = [
            f"({show_label(label)})" if isinstance(label, tuple) else show_label(label)
            for label in self.labels(np.arange(min(self.size, 3)))
        ]
        return f"[{', '.join(shown)}{', ...' if self.size > 3 else ''}]"


@dataclass(frozen=True, eq=False)
class Interval(Axis):
    start: int = 1

    @property
    def is_plain(self) -> bool:
        return self.start == 1

    def keys(self, positions: Indices) -> LabelArray:
        return positions + self.start

    def find(self, keys: LabelArray) -> Indices:
        positions = _integers(keys) - self.start
        return np.where((positions >= 0) & (positions < self.size), positions, ABSENT)

    def __str__(self) -> str:
        written = f"{self.start}..{self.start + self.size - 1}"
        return f"{self.name} = {written}" if self.name else written


@dataclass(frozen=True, eq=False)
class Listed(Axis):
    members: LabelArray

    def keys(self, positions: Indices) -> LabelArray:
        return self.members[positions]

    def find(self, keys: LabelArray) -> Indices:
        if not is_text(self.members):
            return self._lookup.find(_integers(keys))
        texts = keys if is_text(keys) else _integers(keys).astype(str)
        if keys.size > max(self.size // 4, _FEW):
            codes = _number_texts(np.append(self.members, texts))[0][self.size :]
            return np.where(codes < self.size, codes, ABSENT).reshape(keys.shape)
        found = map(self._positions.get, texts.ravel().tolist(), repeat(ABSENT))
        return np.fromiter(found, np.int64, keys.size).reshape(keys.shape)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.members)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return dict(zip(self.members.tolist(), range(self.size), strict=True))


@dataclass(frozen=True, eq=False)
class Tuples(Axis):
    components: tuple[Axis, ...]
    columns: tuple[Indices, ...]  # a member's position in each component

    @property
    def parts(self) -> tuple[Axis, ...]:
        return self.components

    def codes(self, part: int, positions: Indices) -> Indices:
        return self.columns[part][positions]

    def find_codes(self, codes: Sequence[Indices]) -> Indices:
        if all(map(np.array_equal, codes, self.columns)):
            return np.arange(self.size)
        found = self._lookup.find(combine(codes, [part.size for part in self.parts]))
        for column in codes:
            found = np.where(column == ABSENT, ABSENT, found)
        return found

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(combine(self.columns, [part.size for part in self.parts]))


def anonymous(size: int) -> Axis:
    return Interval(size, declared=False)


UNIT = anonymous(1)  # the first axis of a row


def factorize(keys: LabelArray) -> tuple[Axis, Indices]:
    """The distinct labels in order of first appearance, and each key's position among them."""
    flat = keys.ravel()
    if not is_text(keys):
        members = flat[first_occurrences(flat)]
        axis = Listed(len(members), members)
        return axis, axis.find(keys)
    codes, firsts = _number_texts(flat)
    return Listed(len(firsts), flat[firsts]), codes.reshape(keys.shape)


def _number_texts(texts: LabelArray) -> tuple[Indices, Indices]:
    """A code for each text, in order of first appearance, and each code's first text."""
    characters = np.ascontiguousarray(texts).view(np.uint32)
    content = characters.astype(np.uint8) if characters.max(initial=0) < 256 else characters
    require_entries(content.nbytes // 8)
    starts = np.arange(len(texts) + 1, dtype=np.int32) * (content.nbytes // max(len(texts), 1))
    codes, firsts = number_distinct(content.tobytes(), starts[:-1], starts[1:])
    return codes.astype(np.int64), firsts


def from_codes(parts: Sequence[Axis], columns: Sequence[Indices]) -> Axis:
    """The set whose members are the distinct rows of these columns, in order."""
    kept = first_occurrences(combine(columns, [part.size for part in parts]))
    if len(parts) == 1:
        return Listed(len(kept), parts[0].keys(columns[0][kept]))
    if len(kept) < len(columns[0]):
        columns = [column[kept] for column in columns]
    return Tuples(len(kept), tuple(parts), tuple(columns))


def describe(axes: Sequence[Axis]) -> str:
    sizes = " × ".join(str(axis.size) for axis in axes)
    if len(axes) < 2:
        return f"a vector of length {sizes}" if axes else "a scalar"
    if axes[0] is UNIT:
        return f"a row of length {axes[1].size}"
    return f"a {sizes} {'matrix' if len(axes) == 2 else 'array'}"


def entry_name(name: str, axes: Sequence[Axis], entry: int) -> str:
    """Such as ship["a", "b"], for an entry counted by rows."""
    if not axes:
        return name
    positions = np.unravel_index(entry, [axis.size for axis in axes])
    pairs = zip(axes, positions, strict=True)
    return f"{name}[{', '.join(show_label(a.label(int(p))) for a, p in pairs if a is not UNIT)}]"
