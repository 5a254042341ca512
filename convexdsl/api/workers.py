"""Spreads independent pieces of work over the cores."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import Any, TypeVar

from convexdsl import activity
from convexdsl.cores import usable_threads

Item = TypeVar("Item")
Done = TypeVar("Done")

_AHEAD = 16  # items queued for each worker, so that one slow item does not idle the others

_function: Callable[[Any], Any]  # of this worker


def usable_cores() -> int:
    """Workers inherit the model and its data by a fork, which only Linux does well."""
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    return usable_threads(None) if can_fork else 1


def mapped(function: Callable[[Item], Done], items: Sequence[Item], workers: int) -> Iterator[Done]:
    """In order, each as soon as it is done. The items and the results must pickle."""
    if workers <= 1:
        yield from map(function, items)
        return
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _begin, (function,))
    try:
        pending: deque[Future[Done]] = deque()
        for item in items:
            pending.append(pool.submit(_call, item))
            if len(pending) > _AHEAD * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor:
        raise MemoryError from None  # the usual reason for a worker to vanish
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown()


def _begin(function: Callable[[Any], Any]) -> None:
    from threadpoolctl import threadpool_limits

    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    activity.watchers.clear()
    threadpool_limits(1)  # each core has a worker already
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(item: Any) -> Any:
    return _function(item)
