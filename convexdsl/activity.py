"""Says what is being done, to whoever shows progress."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

# Each is called with the phases under way, outermost first; with none when the work is over.
watchers: list[Callable[[list[str]], None]] = []
_phases: list[str] = []


def unheard(detail: str) -> None:
    """What `doing` gives while nobody watches."""


_UNWATCHED = nullcontext(unheard)


def doing(phase: str) -> AbstractContextManager[Callable[[str], None]]:
    """Gives a function that adds the latest detail to the phase's name."""
    return _watched(phase) if watchers else _UNWATCHED


@contextmanager
def _watched(phase: str) -> Iterator[Callable[[str], None]]:
    depth = len(_phases)

    def show(*texts: str) -> None:
        _phases[depth:] = texts
        for watcher in watchers:
            watcher(_phases)

    # Work that was abandoned may go on reporting for a while.
    is_open = True
    show(phase)
    try:
        yield lambda detail: show(f"{phase} {detail}") if is_open else None
    finally:
        is_open = False
        show()
