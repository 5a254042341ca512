"""How many cores a solve may use."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from convexdsl.cones import Semidefinite
from convexdsl.program import Program
from convexdsl.settings import Settings
from convexdsl_ipm.linalg.threads import blas_threads

_LARGE_BLOCK = 300  # the order from which BLAS gains from threads


def usable_threads(settings: Settings) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(settings.threads or cores or 1, cores or 1)


def threads_for_blocks(program: Program, settings: Settings) -> AbstractContextManager[Any]:
    """A context in which BLAS has the threads that suit the semidefinite blocks."""
    orders = [s.orders.max(initial=0) for s in program.sets if isinstance(s, Semidefinite)]
    if not orders:
        return nullcontext()
    return blas_threads(usable_threads(settings) if max(orders) >= _LARGE_BLOCK else 1)
