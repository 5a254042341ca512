"""Chooses among the builds of a compiled module, by the vector instructions of this processor."""

import sys
from importlib import import_module
from importlib.util import find_spec

from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

# Each suffix that setup.py gives a build, widest first, and what that build needs.
_NEEDS = {"avx512": ("AVX512F", "AVX512VL", "AVX512DQ", "FMA3"), "avx2": ("AVX2", "FMA3")}


def usable_builds(module: str) -> list[str]:
    """The names of the module's wider builds that exist and can run here, widest first."""
    features = _multiarray_umath.__cpu_features__
    return [
        f"{module}_{suffix}"
        for suffix, needs in _NEEDS.items()
        if all(map(features.get, needs)) and find_spec(f"{module}_{suffix}")
    ]


def use_widest_build(module: str) -> None:
    """Makes later imports of the module find its widest usable build."""
    if builds := usable_builds(module):
        sys.modules[module] = import_module(builds[0])
