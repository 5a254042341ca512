"""Gets control back at a time limit or Ctrl-C, even from the middle of a compiled call.

Python raises KeyboardInterrupt only between bytecodes, so the work goes to a thread, and the caller
waits where it can be woken.
"""

import ctypes
import sys
import threading
from collections.abc import Callable
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")

INTERRUPTED = "interrupted"  # the warning of a result that Ctrl-C cut short

# Work has this long beyond its time limit to stop by itself,
_OVERRUN_SECONDS = 0.4
# and once it is interrupted, this long to unwind.
_GRACE_SECONDS = 0.15


class OutOfTime(Exception):
    """A time limit or a budget has ended the work."""


def promptly(work: Callable[[], T], seconds: float | None) -> T:
    """Raises OutOfTime or KeyboardInterrupt; the work then ends when its current call returns."""
    results: list[T] = []
    failures: list[BaseException] = []
    finished = threading.Event()

    context = copy_context()  # which holds NumPy's error state

    def run() -> None:
        try:
            results.append(context.run(work))
        except BaseException as failure:
            failures.append(failure)
        finished.set()

    worker = threading.Thread(target=_quietly, args=[run], name="convexdsl")
    wait = None if seconds is None else min(seconds + _OVERRUN_SECONDS, threading.TIMEOUT_MAX)
    output = sys.stdout
    try:
        worker.start()
        while not finished.wait(wait):
            if not _is_importing(worker):
                raise OutOfTime
            wait = _GRACE_SECONDS
    except (KeyboardInterrupt, OutOfTime):
        if worker.is_alive() and worker.ident:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(worker.ident), ctypes.py_object(KeyboardInterrupt)
            )
            worker.join(_GRACE_SECONDS)
        sys.stdout = output  # which abandoned work may have silenced
        raise
    worker.join()
    if failures:
        raise failures.pop()
    return results[0]


def within(seconds: float | None, work: Callable[[], T]) -> T:
    """For work whose calls are short enough for Ctrl-C as it is."""
    return work() if seconds is None else promptly(work, seconds)


def _is_importing(worker: threading.Thread) -> bool:
    """A module whose import is cut short may be of no use for the rest of the process."""
    frame = sys._current_frames().get(worker.ident or 0)
    while frame and "importlib._bootstrap" not in frame.f_code.co_filename:
        frame = frame.f_back
    return frame is not None


def _quietly(run: Callable[[], None]) -> None:
    """The interruption may arrive just after the work is done."""
    try:
        run()
    except KeyboardInterrupt:
        return
