"""Loads NumPy and SciPy without the parts that a solve does not need, which outweigh a small one.

Each such part has a stand-in, which loads it on first use. The stand-ins last only for a call, and
only in a process with no other thread, so the caller's own code finds both libraries as they are.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

OWN_THREAD = "convexdsl watch"  # the name of one that imports nothing, and so does not count

# scipy.sparse copies every name in numpy, which makes numpy load all of its lazy subpackages.
_NUMPY_EXTRAS = ("ctypeslib", "f2py", "fft", "ma", "polynomial", "random", "testing")
# Compiled code calls these two extension modules, and needs nothing else in scipy.linalg.
_LINALG_TABLES = ("scipy.linalg.cython_blas", "scipy.linalg.cython_lapack")
_TIMEOUT = "OPENBLAS_THREAD_TIMEOUT"


class _NumpyExtra(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return _is_masked if name == "is_masked" else getattr(import_module(self.__name__), name)


def _is_masked(array: Any) -> bool:
    """np.unique asks this of its argument. Nothing is masked before numpy.ma loads."""
    return "numpy.ma" in sys.modules and import_module("numpy.ma").is_masked(array)


class _LinalgTable(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return getattr(_without_its_package(self.__name__), name)


@cache
def _without_its_package(name: str) -> ModuleType:
    folders = [f"{folder}/linalg" for folder in import_module("scipy").__path__]
    spec = PathFinder.find_spec(name, folders)
    if not (spec and spec.loader):
        sys.modules.pop(name, None)
        return import_module(name)
    with _drowsy_threads():
        spec.loader.exec_module(module := module_from_spec(spec))
    return module


@contextmanager
def _drowsy_threads() -> Iterator[None]:
    """An OpenBLAS that loads now lets its idle threads sleep after 2^20 cycles.

    Otherwise they spin for a tenth of a second, and take the processor from the imports.
    """
    is_ours = _TIMEOUT not in os.environ
    os.environ.setdefault(_TIMEOUT, "20")
    try:
        yield
    finally:
        if is_ours:
            os.environ.pop(_TIMEOUT, None)


_EXTRAS = {name: _NumpyExtra(f"numpy.{name}") for name in _NUMPY_EXTRAS}
_TABLES = {name: _LinalgTable(name) for name in _LINALG_TABLES}


@contextmanager
def importing_sparingly() -> Iterator[None]:
    """Within a call that is already sparing, this changes nothing."""
    is_settled = "scipy.linalg" in sys.modules or _LINALG_TABLES[0] in sys.modules
    if is_settled or sum(thread.name != OWN_THREAD for thread in threading.enumerate()) > 1:
        yield
        return
    if "numpy" not in sys.modules:
        with _drowsy_threads():
            import_module("numpy")
    numpy = vars(import_module("numpy"))
    for name, extra in _EXTRAS.items():
        numpy.setdefault(name, extra)
    sys.modules.update(_TABLES)
    try:
        yield
    finally:
        for name, extra in _EXTRAS.items():
            if numpy.get(name) is extra:
                del numpy[name]
        for name in _TABLES:
            sys.modules.pop(name, None)
            if "scipy.linalg" in sys.modules:
                import_module(name)  # binds it to the package, which loaded beside the stand-in
