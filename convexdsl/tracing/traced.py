"""An array that records what is done with it.

It is no ndarray, so NumPy must ask before using it. What has no instruction is recorded as a call,
and handing out the plain array leaves a guard on every entry: no use escapes the tape.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from convexdsl.errors import ModelError
from convexdsl.program import Floats
from convexdsl.tracing import machine
from convexdsl.tracing.tape import Cells, Tape, reader, require_room

_INSTRUCTIONS: dict[Any, int] = {
    np.add: machine.ADD,
    np.subtract: machine.SUBTRACT,
    np.multiply: machine.MULTIPLY,
    np.divide: machine.DIVIDE,
    np.minimum: machine.LEAST,
    np.maximum: machine.GREATEST,
    np.bitwise_and: machine.LEAST,
    np.bitwise_or: machine.GREATEST,
    np.less: machine.BELOW,
    np.less_equal: machine.AT_MOST,
    np.equal: machine.EQUAL,
    np.not_equal: machine.UNEQUAL,
}
_NEUTRAL: dict[Any, float] = {np.add: 0.0, np.multiply: 1.0}
_SUMS = (np.add, np.subtract, np.minimum, np.maximum)
_IN_OTHER_TERMS: dict[Any, Callable[..., Any]] = {
    np.negative: lambda a: 0.0 - a,
    np.absolute: lambda a: np.maximum(a, 0.0 - a),
    np.invert: lambda a: a == 0,
    np.greater: lambda a, b: np.less(b, a),
    np.greater_equal: lambda a, b: np.less_equal(b, a),
    np.isfinite: lambda a: np.isfinite(a.numbers),
    np.isinf: lambda a: np.isinf(a.numbers),
    np.isnan: lambda a: np.isnan(a.numbers),
    np.append: lambda a, b: np.concatenate([np.ravel(a), np.ravel(b)]),
    np.ndim: lambda a: a.ndim,
    np.shape: lambda a: a.shape,
    np.flatnonzero: lambda a: a.nonzero_entries(),
    np.array_equal: lambda a, b: np.shape(a) == np.shape(b) and bool((a == b).all()),
}
# These move the entries of their first argument, or of the arrays in it, and may add zeros.
_MOVES = {np.broadcast_to, np.concatenate, np.diag, np.moveaxis, np.ravel, np.repeat, np.tile}
_MOVING_METHODS = {"copy", "diagonal", "ravel", "repeat", "reshape", "swapaxes", "take"}
_READING_METHODS = {"argmax", "argmin", "cumsum", "item", "nonzero", "tolist"}
_WRITERS = (np.copyto, np.fill_diagonal, np.place, np.put, np.putmask)
_LARGEST_COPY = 100_000  # a larger argument of a call is data, which nothing writes to


class Traced(NDArrayOperatorsMixin):
    """Floats or truth values, which never change, and the cell of each."""

    def __init__(self, tape: Tape, numbers: NDArray[Any], cells: Cells) -> None:
        self.tape, self.numbers, self.cells = tape, numbers, cells
        self.shape, self.ndim, self.size = numbers.shape, numbers.ndim, numbers.size
        self.dtype, self.flags = numbers.dtype, numbers.flags

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        moving = self.cells != 0
        self.tape.guard(self.cells[moving], self.numbers[moving])
        return np.array(self.numbers, dtype)

    def __bool__(self) -> bool:
        return bool(np.asarray(self != 0))

    def __float__(self) -> float:
        return float(np.asarray(self))

    def __format__(self, specification: str) -> str:
        return format(np.asarray(self), specification)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        index = _plain(index)
        return self._moved(lambda array: array[index])

    def __getattr__(self, name: str) -> Any:
        if name in _MOVING_METHODS:
            return lambda *a, **k: self._moved(lambda array: getattr(array, name)(*a, **k))
        if name in _READING_METHODS:
            return partial(called, getattr(np.ndarray, name), self)
        raise AttributeError(name)

    @property
    def T(self) -> Any:
        return self._moved(np.transpose)

    @property
    def flat(self) -> Any:
        return self.ravel()

    def _moved(self, move: Callable[[Any], Any]) -> Any:
        return _joined(self.tape, move(self.numbers), move(self.cells))

    def nonzero_entries(self) -> NDArray[np.intp]:
        moving, is_zero = self.cells != 0, self.numbers == 0
        self.tape.guard(self.cells[moving & is_zero], self.numbers[moving & is_zero])
        self.tape.guard_nonzero(self.cells[moving & ~is_zero])
        return np.flatnonzero(self.numbers)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        return self if self.dtype == dtype else called(np.ndarray.astype, self, dtype)

    def sum(self, axis: Any = None) -> Any:
        if self.dtype != float:
            return called(np.sum, self, axis)
        shape = self.numbers.sum(axis, keepdims=True).shape
        groups = np.broadcast_to(np.arange(np.prod(shape)).reshape(shape), self.shape)
        totals = _reduced(np.add, self.ravel(), groups.ravel(), np.zeros(shape).ravel())
        return totals.reshape(self.numbers.sum(axis).shape)

    def min(self, *, initial: float = np.inf) -> Any:
        return self._extreme(np.minimum, float(initial))

    def max(self, *, initial: float = -np.inf) -> Any:
        return self._extreme(np.maximum, float(initial))

    def all(self) -> Any:
        return (self if self.dtype == bool else self != 0)._extreme(np.minimum, True)

    def any(self) -> Any:
        return (self if self.dtype == bool else self != 0)._extreme(np.maximum, False)

    def _extreme(self, ufunc: np.ufunc, start: float) -> Any:
        return _reduced(ufunc, self.ravel(), np.zeros(self.size, int), np.array([start]))[0]

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if method == "at" or "out" in options:
            return getattr(ufunc, method)(*_plain(operands), **_plain(options))
        if method == "__call__" and not options:
            if ufunc in _INSTRUCTIONS:
                return _entrywise(self.tape, ufunc, *operands)
            if ufunc in _IN_OTHER_TERMS:
                return _IN_OTHER_TERMS[ufunc](*operands)
        return called(getattr(ufunc, method), *operands, **options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        first, *rest = arguments
        if function in _MOVES:
            rest, options = _plain(rest), _plain(options)
            listed = function is np.concatenate
            both = zip(*map(_split, first), strict=True) if listed else _split(first)
            return _joined(self.tape, *(function(part, *rest, **options) for part in both))
        if function in _IN_OTHER_TERMS and not options:
            return _IN_OTHER_TERMS[function](*arguments)
        if function is np.bincount and len(rest) == 2 and type(first) is np.ndarray:
            zeros = np.zeros(max(rest[1], first.max(initial=-1) + 1))
            return _reduced(np.add, rest[0], first, zeros)
        if function in _WRITERS or "out" in options or Traced not in map(type, arguments):
            return function(*_plain(arguments), **_plain(options))
        return called(function, *arguments, **options)


def traced(tape: Tape, numbers: Floats) -> tuple[slice, Any]:
    """Where an input is to be put among the cells, and the array that stands for it."""
    place, cells = tape.admit(numbers)
    return place, _joined(tape, numbers, cells)


def called(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Calls a function that changes nothing. If an argument is traced, the tape will call it again.

    Floats that it returns are traced. Anything else must be the same the next time.
    """
    if Traced not in map(type, arguments):
        return function(*arguments, **options)
    inputs = {k: argument for k, argument in enumerate(arguments) if type(argument) is Traced}
    tape, options = next(iter(inputs.values())).tape, _plain(options)
    given = [a.numbers if k in inputs else _private(_plain(a)) for k, a in enumerate(arguments)]
    readers = {k: reader(argument.numbers, argument.cells) for k, argument in inputs.items()}
    result = function(*given, **options)
    is_floats = isinstance(result, np.ndarray | float) and np.result_type(result).char == "d"
    expected: Any = None if is_floats else deepcopy(result)
    shape = np.shape(result) if is_floats else None

    def step(cells: Floats) -> bool:
        current = [readers[k](cells) if k in readers else a for k, a in enumerate(given)]
        try:
            with np.errstate(all="ignore"):
                found = function(*current, **options)
        except (ValueError, ArithmeticError, ModelError):
            return False
        if not is_floats or found is None or np.shape(found) != shape:
            return not is_floats and np.array_equal(found, expected)
        cells[place] = np.ravel(found)
        return True

    tape.add_step(step)
    if is_floats:
        place, result = traced(tape, np.asarray(result))
    return result


def add_at(totals: Floats, places: NDArray[Any], numbers: Floats) -> Floats:
    """The totals with the numbers added at these places. Plain ones are changed in place."""
    if Traced in (type(totals), type(numbers)):
        return totals + np.bincount(places, numbers, len(totals))
    np.add.at(totals, places, numbers)
    return totals


def support(vector: Any) -> NDArray[np.intp]:
    """The entries that are not zero, or for other inputs might not be."""
    if type(vector) is Traced:
        return np.flatnonzero((vector.numbers != 0) | (vector.cells != 0))
    return np.flatnonzero(vector)


def _joined(tape: Tape, numbers: Any, cells: Any) -> Any:
    """What depends on no input is a plain array."""
    return Traced(tape, np.asarray(numbers), np.asarray(cells)) if cells.any() else numbers


def _split(array: Any) -> tuple[NDArray[Any], Cells]:
    if type(array) is Traced:
        return array.numbers, array.cells
    return np.asarray(array), np.zeros(np.shape(array), np.int32)


def _plain(item: Any) -> Any:
    if type(item) in (list, tuple):
        return type(item)(map(_plain, item))
    if type(item) is dict:
        return {key: _plain(part) for key, part in item.items()}
    return np.asarray(item) if type(item) is Traced else item


def _private(item: Any) -> Any:
    return item.copy() if isinstance(item, np.ndarray) and item.size <= _LARGEST_COPY else item


def _entrywise(tape: Tape, ufunc: np.ufunc, left: Any, right: Any) -> Any:
    require_room(np.broadcast(*(_numbers(side) for side in (left, right))).size)
    (a, a_cells), (b, b_cells) = _split(left), _split(right)
    result = np.asarray(ufunc(a, b))
    is_arithmetic = _INSTRUCTIONS[ufunc] <= machine.DIVIDE
    if result.dtype != float and (is_arithmetic or result.dtype != bool):
        return called(ufunc, left, right)
    a, a_cells, b, b_cells = (
        np.broadcast_to(part, result.shape).ravel() for part in (a, a_cells, b, b_cells)
    )
    cells, is_open = np.zeros(result.size, np.int32), (a_cells | b_cells) != 0
    if not (is_finite := np.isfinite(result).ravel()).all():
        # A fixed infinity absorbs any finite term. Any other one is for these very inputs.
        is_absorbed = (ufunc in _SUMS) & ~(np.isfinite(a) & np.isfinite(b))
        for numbers, own in ((a, a_cells), (b, b_cells)):
            pinned = ~is_finite & ~is_absorbed & (own != 0)
            tape.guard(own[pinned], numbers[pinned])
        is_open &= is_finite
    for fixed, fixed_cells, other in ((b, b_cells, a_cells), (a, a_cells, b_cells)):
        if ufunc in _NEUTRAL:
            is_same = is_open & (fixed_cells == 0) & (fixed == _NEUTRAL[ufunc])
            cells[is_same], is_open = other[is_same], is_open & ~is_same
        if ufunc is np.multiply:
            is_open &= (fixed_cells != 0) | (fixed != 0)
    operands = (tape.holding(x[is_open], own[is_open]) for x, own in ((a, a_cells), (b, b_cells)))
    cells[is_open] = tape.compute(_INSTRUCTIONS[ufunc], *operands)
    return _joined(tape, result, cells.reshape(result.shape))


def _numbers(array: Any) -> Any:
    return array.numbers if type(array) is Traced else array


def _reduced(ufunc: np.ufunc, terms: Traced, groups: NDArray[Any], starts: NDArray[Any]) -> Any:
    """For each group, its start combined with each of its terms."""
    tape, moving = terms.tape, np.flatnonzero(terms.cells)
    fixed = starts.copy()
    ufunc.at(fixed, groups[terms.cells == 0], terms.numbers[terms.cells == 0])
    result = fixed.copy()
    ufunc.at(result, groups[moving], terms.numbers[moving])
    # Where a fixed infinity decides the result, no instruction is needed. An overflow is pinned.
    if (np.isfinite(fixed) & ~np.isfinite(result)).any():
        np.asarray(terms)
    moving = moving[np.isfinite(result)[groups[moving]]]
    moving = moving[groups[moving].argsort(kind="stable")]
    owners, lengths = np.unique(groups[moving], return_counts=True)
    cells = np.zeros(len(starts), np.int32)
    is_lone = (lengths == 1) & (fixed[owners] == _NEUTRAL.get(ufunc, np.nan))
    in_lone = is_lone.repeat(lengths)
    cells[owners[is_lone]] = terms.cells[moving[in_lone]]
    owners, lengths, others = owners[~is_lone], lengths[~is_lone], terms.cells[moving[~in_lone]]
    firsts = tape.holding(fixed[owners], cells[owners])
    cells[owners] = tape.fold(_INSTRUCTIONS[ufunc], firsts, others, lengths)
    return _joined(tape, result, cells)
