"""Shares work among the cores. The jobs are compiled loops that let go of Python's lock."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Result = TypeVar("Result")

# Waking a thread takes about a quarter as long as visiting this many entries of a sparse matrix.
_VISITS_A_THREAD = 300_000


def usable_threads(most: int | None) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(most or cores or 1, cores or 1)


class Crew:
    """The calling thread, and others that start when they are first needed."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._pool: ThreadPoolExecutor | None = None

    def run(self, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        """None is still running when this returns or raises."""
        if self.size == 1 or len(jobs) == 1:
            return [job() for job in jobs]
        if self._pool is None:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(self.size - 1)
        others = [(self._pool.submit(job), job) for job in jobs[1:]]
        try:
            # On a busy machine another thread may not even have begun, and is not waited for.
            return [jobs[0](), *(job() if run.cancel() else run.result() for run, job in others)]
        finally:
            for run, _ in others:
                if not (run.done() or run.cancel()):
                    run.exception()

    def disband(self) -> None:
        self.size = 1
        if self._pool is not None:
            self._pool.shutdown()


_ALONE = Crew(1)
_crew = ContextVar("crew", default=_ALONE)


@contextmanager
def using_threads(most: int | None) -> Iterator[None]:
    """Outside this context, the functions below keep to the calling thread."""
    crew = Crew(usable_threads(most))
    token = _crew.set(crew)
    try:
        yield
    finally:
        _crew.reset(token)
        crew.disband()


def threads_for(visits: float) -> int:
    """How many are worth waking, for work that visits so many entries."""
    return max(1, min(_crew.get().size, int(visits / _VISITS_A_THREAD)))


def together(jobs: Sequence[Callable[[], Result]], visits: float) -> list[Result]:
    return (_crew.get() if threads_for(visits) > 1 else _ALONE).run(jobs)
