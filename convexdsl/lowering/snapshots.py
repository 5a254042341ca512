"""Tells whether a value that a caller gives is the one that it gave before.

The caller may have changed it in place meanwhile. A small value is copied. A large one is used
where it is, and if it is an array, known again by its checksum.
"""

import pickle
from collections.abc import Callable, Sized
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from convexdsl import model
from convexdsl.lowering import sources

_LARGEST_COPY = 50_000  # entries
_IMMUTABLE = (int, float, str, range, np.number, np.bool_, model.Node)
_CONTAINERS = (list, tuple, dict, set, frozenset)


class Watch(Enum):
    GLANCED = auto()  # nothing large is looked at, since it may never come again
    COMPARED = auto()
    HELD = auto()  # the caller waits until all the solves are done, so nothing changes in place


@dataclass(eq=False, slots=True)
class Snapshot:
    value: Any  # to be used in place of what was given
    matches: Callable[[Any], bool]
    is_shared: bool = False  # with the caller, who may change it once the call is over


def snapshot(given: Any, earlier: Snapshot | None, watch: Watch) -> Snapshot:
    """The earlier one if it still holds."""
    if type(given) is Snapshot:
        return given
    if earlier is not None and earlier.matches(given):
        return earlier
    taken = _taken(given, watch is Watch.COMPARED)
    if watch is not Watch.HELD:
        return taken
    return Snapshot(taken.value, lambda new: new is given or taken.matches(new), taken.is_shared)


def unwatched(value: Any) -> Snapshot:
    """For one that nobody changes while it is in use, and that is not expected again."""
    return Snapshot(value, _never)


def _taken(given: Any, is_thorough: bool) -> Snapshot:
    kind = type(given)
    if isinstance(given, _IMMUTABLE):
        return Snapshot(given, lambda new: type(new) is kind and new == given)
    if isinstance(given, Path):
        seen = given, sources.version(given)
        return Snapshot(
            given, lambda new: type(new) is kind and (new, sources.version(new)) == seen
        )
    shared = given.view() if isinstance(given, np.ndarray) else given  # a view keeps its shape
    if _size(given) > _LARGEST_COPY:
        if (sums := _checksums(given) if is_thorough else None) is None:
            return Snapshot(shared, _never, is_shared=True)
        return Snapshot(shared, lambda new: new is given and _checksums(new) == sums, True)
    if kind is np.ndarray:
        form, contents = (given.shape, given.dtype), given.tobytes()
        return Snapshot(
            given.copy(),
            lambda new: (
                type(new) is kind and (new.shape, new.dtype) == form and new.tobytes() == contents
            ),
        )
    if (known := _pickled(given)) is None:
        return Snapshot(shared, _never, is_shared=True)
    value = given.copy() if hasattr(given, "ndim") else pickle.loads(known)
    return Snapshot(value, lambda new: type(new) is kind and _pickled(new) == known)


def _never(_: Any) -> bool:
    return False


def _size(given: Any, depth: int = 3) -> int:
    """Of nested containers, as the first item of each suggests."""
    if isinstance(size := getattr(given, "size", None), int | np.integer):
        return int(size)
    if type(given) in _CONTAINERS and given and depth:
        first = next(iter(given.values() if type(given) is dict else given))
        return len(given) * _size(first, depth - 1)
    return len(given) if isinstance(given, Sized) and not isinstance(given, str) else 1


def _pickled(given: Any) -> bytes | None:
    """Equal only for equal containers, though not for all of them. None for any other object."""
    is_container = type(given) in _CONTAINERS or sources.is_sparse(given)
    if not (is_container or type(given).__module__.startswith("pandas")):
        return None
    try:
        return pickle.dumps(given)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError):
        return None


def _checksums(array: Any) -> list[Any] | None:
    """None unless plain arrays of numbers hold all of it."""
    if type(array) is np.ndarray:
        parts = [array.T if array.flags.f_contiguous else array]
    elif getattr(array, "format", "") in ("csr", "csc"):
        parts = [array.data, array.indices, array.indptr]
    elif getattr(array, "format", "") == "coo":
        parts = [array.data, *array.coords]
    else:
        return None
    if any(part.dtype.kind not in "biuf" for part in parts):
        return None
    return [array.shape, *[(p.dtype, crc32(np.ascontiguousarray(p).data)) for p in parts]]
