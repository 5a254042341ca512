"""How many cores BLAS may use on semidefinite blocks."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from convexdsl.cones import Semidefinite
from convexdsl.cores import usable_threads
from convexdsl.program import Program
from convexdsl.settings import Settings
from convexdsl_ipm.linalg.threads import blas_threads

_LARGE_BLOCK = 300  # the order from which BLAS gains from threads


def threads_for_blocks(program: Program, settings: Settings) -> AbstractContextManager[Any]:
    """A context in which BLAS has the threads that suit the semidefinite blocks."""
    orders = [s.orders.max(initial=0) for s in program.sets if isinstance(s, Semidefinite)]
    if not orders:
        return nullcontext()
    return blas_threads(usable_threads(settings.threads) if max(orders) >= _LARGE_BLOCK else 1)
