"""A record of arithmetic on numbered cells, which all hold finite numbers unless they are fixed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, repeat
from operator import call
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convexdsl.program import Floats
from convexdsl.tracing import machine

Cells = NDArray[np.int32]  # 0 stands for an entry that depends on no input
Step = Callable[[Floats], bool]  # works on the cells, and says whether the record still holds

MOST_CELLS = 2_000_000  # a longer tape saves too little for its memory


class TooLong(Exception):
    """The tape is full."""


def require_room(cells: int) -> None:
    if cells > MOST_CELLS:
        raise TooLong


class Tape:
    def __init__(self) -> None:
        self._size = 1  # cell 0 holds 0, which is also what a guard writes there
        self._fixed: list[tuple[Cells, Floats]] = []
        self._steps: list[Cells | Step] = []

    def new_cells(self, count: int) -> Cells:
        self._size += count
        require_room(self._size)
        return np.arange(self._size - count, self._size, dtype=np.int32)

    def holding(self, numbers: Floats, cells: Cells) -> Cells:
        """The same cells, with one of its own for each entry that is fixed and not 0."""
        lacking = (cells == 0) & (numbers != 0)
        if not lacking.any():
            return cells
        fixed, cells = numbers[lacking].astype(float), cells.copy()
        fixed = fixed[:1] if (fixed == fixed[0]).all() else fixed
        cells[lacking] = own = self.new_cells(len(fixed))
        self._fixed.append((own, fixed))
        return cells

    def compute(self, operation: int, left: Cells, right: Cells) -> Cells:
        """The cells of the results."""
        if len(left) > 1 and (left == left[0]).all() and (right == right[0]).all():
            return self.compute(operation, left[:1], right[:1]).repeat(len(left))
        results = self.new_cells(len(left))
        self._write(operation, results, left, right)
        return results

    def fold(self, operation: int, starts: Cells, terms: Cells, lengths: Any) -> Cells:
        """For each start, the result of taking in the next so many terms, one after another."""
        results, ends = self.new_cells(len(terms)), lengths.cumsum()
        earlier = results - 1
        earlier[ends - lengths] = starts
        self._write(operation, results, earlier, terms)
        return results[ends - 1]

    def guard(self, cells: Cells, numbers: Floats) -> None:
        """The record holds only while these cells have these numbers."""
        nowhere = np.zeros_like(cells)
        self._write(machine.GUARD, nowhere, cells, self.holding(numbers, nowhere))

    def guard_nonzero(self, cells: Cells) -> None:
        """0 / x is finite unless x is 0."""
        cells = np.unique(cells)
        self._write(machine.DIVIDE, np.zeros_like(cells), np.zeros_like(cells), cells)

    def admit(self, numbers: Floats) -> tuple[slice, Cells]:
        """Where numbers from outside are to be put, and their cells. Infinities must stay."""
        flat, start = numbers.reshape(-1), self._size
        own, finite = self.new_cells(len(flat)), np.isfinite(flat)
        self.guard(own[~finite], flat[~finite])
        self._write(machine.ADD, own[finite], own[finite], np.zeros_like(own[finite]))
        return slice(start, start + len(flat)), (own * finite).reshape(numbers.shape)

    def add_step(self, step: Step) -> None:
        self._steps.append(step)

    def _write(self, operation: int, results: Cells, left: Cells, right: Cells) -> None:
        if len(results):
            code = np.empty((len(results), 4), np.int32)
            code[:, 0], code[:, 1], code[:, 2], code[:, 3] = operation, results, left, right
            self._steps.append(code)

    def finished(self) -> "Player":
        blank = np.zeros(self._size)
        for cells, numbers in self._fixed:
            blank[cells] = numbers
        steps: list[Step] = []
        for is_code, run in groupby(self._steps, lambda step: isinstance(step, np.ndarray)):
            parts: list[Any] = list(run)
            steps += [partial(machine.run, np.concatenate(parts))] if is_code else parts
        self._fixed, self._steps = [], []
        return Player(blank, steps)


@dataclass(frozen=True)
class Player:
    blank: Floats  # the cells, to be copied and given the inputs
    steps: Sequence[Step]

    def play(self, cells: Floats) -> bool:
        """Fills in the cells. False if the record does not hold for their inputs."""
        return all(map(call, self.steps, repeat(cells)))


def reader(numbers: NDArray[Any], cells: Cells) -> Callable[[Floats], Any]:
    """Gives a new array like this one, from the cells of a tape that has been played."""
    moving = np.flatnonzero(cells)
    sources = cells.reshape(-1)[moving].astype(np.intp)
    if len(moving) == cells.size and numbers.dtype == float:
        sources = sources.reshape(cells.shape)
        return lambda played: played[sources]
    fixed = numbers.copy()

    def read(played: Floats) -> Any:
        array = fixed.copy()
        array.put(moving, played[sources])
        return array

    return read
