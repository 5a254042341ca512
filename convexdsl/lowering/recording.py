"""The way from new values of some parameters to the Program, recorded while it was bound once."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np

from convexdsl import model
from convexdsl.compressing import magnitudes
from convexdsl.errors import ModelError
from convexdsl.lowering import sources
from convexdsl.lowering.arrays import Numbers, Value
from convexdsl.lowering.axes import Axis
from convexdsl.lowering.binding import Binding
from convexdsl.lowering.classes import problem_class
from convexdsl.lowering.layout import Layout
from convexdsl.lowering.values import Values
from convexdsl.program import Floats
from convexdsl.reuse import Latest
from convexdsl.sparse import with_entries
from convexdsl.tracing.tape import Tape, reader, require_room
from convexdsl.tracing.traced import Traced, traced

Reader = Callable[[Floats], Any]

_CELLS_AN_INPUT = 8  # about what one number comes to, so that a hopeless recording ends early


class NotNumbers(Exception):
    """Sets, tables, labels and sparse matrices decide a program's pattern, so they can't move."""


@dataclass(frozen=True)
class _Input:
    place: slice  # among the cells
    shape: tuple[int, ...]
    axes: tuple[Axis, ...]
    is_positional: bool  # whether a plain array of this shape has these axes

    def value(self, cells: Floats) -> Numbers:
        return Numbers(cells[self.place].reshape(1, *self.shape), self.axes)


class Recording:
    """Holds while the other values stay and the moving ones pass the tape's guards.

    Every check of the data, the proof of convexity included, is on the tape. Parts of the Program
    that depend on no moving value are the same objects each time.
    """

    def __init__(
        self, values: Values, moving: Collection[str], bind: Callable[[Values], Binding]
    ) -> None:
        tape, self._inputs, overrides = Tape(), {}, {}
        for name in moving:
            declaration = values.model.parameters.get(name)
            if not (declaration and isinstance(value := values.given(declaration), Numbers)):
                raise NotNumbers
            require_room(_CELLS_AN_INPUT * value.array.size)
            place, array = traced(tape, value.array)
            is_positional = not any(axis.declared for axis in value.axes)
            self._inputs[name] = _Input(place, value.shape[1:], value.axes, is_positional)
            overrides[name] = Numbers(array, value.axes)
        self._values = values.varied(overrides)
        self._bound = bound = bind(self._values)
        self._fixed = {n: taken for n, taken in values.snapshots.items() if n not in moving}
        self._read = _reader(bound.program) or (lambda _: bound.program)
        self._shared = vars(bound) | {name: getattr(bound, name) for name in _Replayed.SHARED}
        for name in ("program", "values", "layout"):
            del self._shared[name]
        self._class, self._range = Latest(), Latest()
        self._player = tape.finished()

    def replay(self, written: model.Model, overrides: Mapping[str, Any]) -> Binding | None:
        """None if the record does not hold for these values."""
        base = self._values
        if written is not base.model or overrides.keys() != base.overrides.keys():
            return None
        for name, taken in self._fixed.items():
            if not taken.matches(overrides[name]):
                return None
        cells = self._player.blank.copy()
        if base.files.are_unchanged() and self._put(overrides, cells) and self._player.play(cells):
            return _Replayed(self, cells)
        return None

    def _put(self, overrides: Mapping[str, Any], cells: Floats) -> bool:
        values = None
        for name, wanted in self._inputs.items():
            given = overrides[name]
            if isinstance(given, float) and not wanted.shape:
                cells[wanted.place.start] = given
            elif type(given) is np.ndarray and given.dtype == float and wanted.is_positional:
                if given.shape != wanted.shape:
                    return False
                cells[wanted.place] = given.ravel()
            else:
                values = values or self._values.varied({n: overrides[n] for n in self._inputs})
                try:
                    value = values.given(values.model.parameters[name])
                except ModelError:
                    return False
                if not _is_like(value, wanted):
                    return False
                cells[wanted.place] = value.array.ravel()
        return True


class _Replayed(Binding):
    """Its values and layout are made if they are needed, which for most solves they are not."""

    SHARED = ("model", "variables", "declared_columns", "is_light", "data_warnings")
    _recording: Recording
    _cells: Floats

    def __init__(self, recording: Recording, cells: Floats) -> None:
        own = {"program": recording._read(cells), "_recording": recording, "_cells": cells}
        vars(self).update(recording._shared, **own)

    @cached_property
    def values(self) -> Values:  # type: ignore[override]
        recording = self._recording
        moved = {name: wanted.value(self._cells) for name, wanted in recording._inputs.items()}
        return recording._values.varied(moved)

    @property
    def problem_class(self) -> str:  # type: ignore[override]
        """The guards keep the pattern and the weights' signs, so only other sets can change it."""
        return self._recording._class.get(lambda _: problem_class(self.program), self.program.sets)

    @property
    def coefficient_range(self) -> tuple[float, float]:
        return self._recording._range.get(magnitudes, self.program.matrix.data)

    @cached_property
    def layout(self) -> Layout:  # type: ignore[override]
        return self._recording._bound.layout.for_values(self.values)


def _is_like(value: Value, wanted: _Input) -> bool:
    if not isinstance(value, Numbers) or value.shape[1:] != wanted.shape:
        return False
    return all(
        new is old or not (new.declared or old.declared)
        for new, old in zip(value.axes, wanted.axes, strict=True)
    )


def _reader(item: Any) -> Reader | None:
    """Gives a Program, or a part of one, from the cells. None if nothing in it is traced."""
    if type(item) is Traced:
        read = reader(item.numbers, item.cells)
        return read if item.ndim else lambda cells: float(read(cells))
    if sources.is_sparse(item):
        entries = _reader(item.data)
        return entries and (lambda cells: with_entries(item, entries(cells)))
    if type(item) is tuple:
        parts: dict[Any, Any] = dict(enumerate(item))
    elif is_dataclass(item):
        parts = {field.name: getattr(item, field.name) for field in fields(item)}
    else:
        return None
    readers = [(key, own) for key, part in parts.items() if (own := _reader(part))]
    make = (lambda *parts: parts) if type(item) is tuple else type(item)

    def whole(cells: Floats) -> Any:
        current = parts.copy()
        for key, read in readers:
            current[key] = read(cells)
        return make(*current.values())

    return whole if readers else None
