"""Composes a solver that suits a system's structure."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from convexdsl.program import Floats, Integers
from convexdsl_ipm.linalg.border import split_at_border
from convexdsl_ipm.linalg.bordered import Bordered
from convexdsl_ipm.linalg.graph import check_triangle
from convexdsl_ipm.linalg.ldl import LDL
from convexdsl_ipm.linalg.ordering import best_ordering
from convexdsl_ipm.linalg.system import Flags, Kinds, Solver, System


def plan(
    indptr: Integers,
    indices: Integers,
    values: Floats,
    signs: NDArray[np.int8],
    weak: Flags,
    varying: Flags,
    threads: int,
    stable: bool = False,
) -> Solver:
    """A solver for the symmetric matrix with this strict lower triangle, in CSC form.

    `signs` are those of the pivots, and `weak` marks nodes whose diagonal is only regularisation.
    Between factorisations the caller may overwrite the `values` that `varying` marks.
    `stable` asks for positive nodes to be eliminated first, even at many times the cost.
    Raises MemoryError if the factor would not fit.
    """
    check_triangle(indptr, indices)
    if not len(values) == len(varying) == len(indices) or {len(signs), len(weak)} != {
        len(indptr) - 1
    }:
        raise ValueError("the arrays' lengths do not match the pattern")
    system = System(indptr, indices, values, Kinds(signs, weak, weak))
    inner = partial(LDL, choose=partial(best_ordering, stable=stable), threads=threads)
    split = split_at_border(indptr, indices)
    if split and _is_mostly_data(system, varying):
        return Bordered(system, varying, split, inner, threads)
    return inner(system)


def _is_mostly_data(system: System, varying: Flags) -> bool:
    """Entries that vary between nodes of one sign are Schur complements, which suit supernodes."""
    entries = varying.nonzero()[0]
    columns = np.searchsorted(system.indptr, entries, side="right") - 1
    alike = system.kinds.signs[columns] == system.kinds.signs[system.indices[entries]]
    return 2 * int(np.count_nonzero(alike)) < len(varying)
