"""The use of cores. In a factorisation BLAS runs on the calling thread, and ours share the work."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from ctypes import CDLL
from functools import cache
from importlib import import_module
from typing import Any

from convexdsl.cores import Crew

# OpenBLAS keeps a product of fewer multiplications than this on the calling thread.
_UNTHREADED_PRODUCT = 400_000
# Changing the number of BLAS threads can start them, which only a factorisation of this many
# nanoseconds earns back. A smaller one cuts its products short instead.
_WORTH_LIMITING = 4e6
# The least work, in nanoseconds, that is worth waking another thread for.
_WORTH_A_THREAD = 1e6
_LINKED = (("scipy.linalg.cython_blas", ""), ("numpy._core._multiarray_umath", "64_"))


class Team(Crew):
    """The threads for a job of the given predicted cost."""

    def __init__(self, cost: float, threads: int) -> None:
        super().__init__(max(1, min(threads, int(cost / _WORTH_A_THREAD))))
        self._limits_blas = cost > _WORTH_LIMITING
        self.largest_product = 2**60 if self._limits_blas else _UNTHREADED_PRODUCT

    def serial_blas(self) -> AbstractContextManager[Any]:
        """A context in which no product up to `largest_product` starts threads of its own."""
        return blas_threads(1) if self._limits_blas else nullcontext()


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """A context in which BLAS has this many threads, or as many as it started with if fewer."""
    before = [(change, read(), min(count, most)) for read, change, most in _pools()]
    changes = [pool for pool in before if pool[1] != pool[2]]
    for change, _, wanted in changes:
        change(wanted)
    try:
        yield
    finally:
        for change, previous, _ in changes:
            change(previous)


@cache
def _pools() -> list[tuple[Callable[[], int], Callable[[int], Any], int]]:
    """For each BLAS, how to read and change its number of threads, and the number at first."""
    try:
        # The wheels' own OpenBLAS is found through the modules that link it, 50 times sooner.
        pools = [_openblas(name, suffix) for name, suffix in _LINKED]
    except (AttributeError, ImportError, OSError):
        from threadpoolctl import ThreadpoolController

        libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        pools = [(library.get_num_threads, library.set_num_threads) for library in libraries]
    return [(read, change, read() or 1) for read, change in pools]


def _openblas(module: str, suffix: str) -> tuple[Any, Any]:
    library = CDLL(import_module(module).__file__)
    read, change = (library[f"scipy_openblas_{v}_num_threads{suffix}"] for v in ("get", "set"))
    return read, change
