"""Lets a stage of a small solve keep its work for the next solve that has the same inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from operator import attrgetter, is_
from typing import Any, TypeVar

from numpy.typing import NDArray

from convexdsl.program import ConvexSet, Program

Kept = TypeVar("Kept")
# From the names of some of a Program's fields, to a function of them whose results can be compared.
Traits = Mapping[tuple[str, ...], Callable[..., Any]]

# Past this many numbers, set-up is a small share of a solve, and not worth the memory to keep.
_MOST_KEPT = 100_000


def is_small(program: Program) -> bool:
    entries = len(program.matrix.data) + len(program.quadratic.data)
    return entries + len(program.offset) + len(program.cost) <= _MOST_KEPT


def key_of(*arrays: NDArray[Any]) -> list[bytes]:
    """Equal for arrays of the same types with the same entries."""
    return [array.tobytes() for array in arrays]


def key_of_pattern(matrix: Any) -> list[bytes]:
    return key_of(matrix.indptr, matrix.indices)


def key_of_entries(matrix: Any, places: NDArray[Any]) -> list[bytes]:
    """Of its pattern, and of the stored entries at these places if it has so many."""
    chosen = [matrix.data.take(places, mode="clip")] if len(matrix.data) else []
    return key_of(matrix.indptr, matrix.indices, *chosen)


def key_of_sets(sets: Sequence[ConvexSet]) -> list[Any]:
    batches: Sequence[Any] = sets
    return [(type(batch), *_described(batch)) for batch in batches]


def _described(batch: Any) -> list[Any]:
    values = [getattr(batch, field.name) for field in fields(batch)]
    return [value if isinstance(value, int) else value.tobytes() for value in values]


class Likeness:
    """Whether other programs have the traits of one. Fields that they share are not looked into.

    Traits are tested in order, so a later one may rely on the sizes that an earlier one fixed.
    """

    def __init__(self, program: Program, traits: Traits) -> None:
        self._tests = [_Test(names, trait, program) for names, trait in traits.items()]

    def holds(self, program: Program) -> bool:
        for test in self._tests:
            parts = test.read(program)
            if not (all(map(is_, parts, test.passed)) or test.passes(parts)):
                return False
        return True


class _Test:
    def __init__(self, names: tuple[str, ...], trait: Callable[..., Any], program: Program) -> None:
        self.read = attrgetter(*names, "sets")  # with one more, even a lone field comes in a tuple
        self.passed = self.read(program)[:-1]
        self._trait, self._wanted = trait, None

    def passes(self, parts: tuple[Any, ...]) -> bool:
        if self._wanted is None:
            self._wanted = self._trait(*self.passed)
        if is_alike := self._trait(*parts[:-1]) == self._wanted:
            self.passed = parts[:-1]
        return bool(is_alike)


class Latest:
    """What was last made, and from which objects."""

    _last: tuple[tuple[Any, ...], Any] | None = None

    def get(self, make: Callable[..., Kept], *sources: Any) -> Kept:
        """make(*sources), unless these are the very objects of last time."""
        last = self._last
        if last is None or not all(map(is_, sources, last[0])):
            last = self._last = sources, make(*sources)
        return last[1]
