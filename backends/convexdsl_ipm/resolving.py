"""Solves a small program that has the structure of the one before it, without setting up again.

Presolve does the least that it can, and the units, the ordering and the workspaces stay. The last
optimum is corrected first. What that does not settle is left to a solve from scratch.
"""

import numpy as np

from convexdsl.backend import Referee, Reformulation
from convexdsl.cones.cone import Cone
from convexdsl.program import Floats, Program
from convexdsl.ragged import starts
from convexdsl.reuse import (
    Likeness,
    Traits,
    is_small,
    key_of,
    key_of_entries,
    key_of_pattern,
    key_of_sets,
)
from convexdsl_ipm.presolve import presolve
from convexdsl_ipm.rerun import Patience, Rerun, Workspace
from convexdsl_ipm.semidefinite import has_blocks
from convexdsl_ipm.strategy import Strategy


class Resolver:
    def __init__(self) -> None:
        self._last: Program | None = None
        self._likeness: Likeness | None = None
        self._workspace: Workspace | None = None
        # Fixed columns and empty rows must go each time, and what is left must be alike too.
        self._reduced: Likeness | None = None
        self._patience = Patience()

    def settles(
        self, written: Program, cones: Reformulation, referee: Referee, strategy: Strategy
    ) -> bool:
        """Whether the referee accepted an optimum. A limit on iterations, or a log of them, asks
        for the plain method."""
        settings, workspace, self._workspace = referee.settings, self._workspace, None
        if not self._is_familiar(cones.program):
            return False
        if settings.max_iter is not None or settings.verbose or not self._patience.may_try():
            return False
        if workspace is None or self._reduced:
            reduced = presolve(cones.program, minimal=True)
            if reduced.found_farkas is not None or reduced.found_ray is not None:
                return self._patience.record(False)
            is_reduced, cones = reduced.program is not cones.program, cones.then(reduced)
            if not (workspace and self._reduced and self._reduced.holds(cones.program)):
                workspace = Workspace(cones.program, strategy, _own_columns(written))
                self._reduced = (
                    Likeness(cones.program, _traits(cones.program)) if is_reduced else None
                )
        if Rerun(cones, referee, strategy, workspace).settles():
            self._workspace = workspace
        return self._patience.record(self._workspace is not None)

    def _is_familiar(self, program: Program) -> bool:
        """Whether it has the structure of the last one. A first solve only keeps its program."""
        if self._last is not None:
            self._likeness = self._likeness or Likeness(self._last, _traits(self._last))
            if self._likeness.holds(program):
                return True
        self._last = program if is_small(program) and not has_blocks(program) else None
        self._likeness = None
        return False


def _traits(program: Program) -> Traits:
    """A cone that is folded onto columns keeps its rows' lone entries."""
    in_cones = program.matrix.indptr[program.linear_rows :]
    lone = in_cones[:-1][np.diff(in_cones) == 1]
    return {
        ("sets",): key_of_sets,
        ("matrix",): lambda matrix: key_of_entries(matrix, lone),
        ("quadratic",): key_of_pattern,
        ("lower", "upper"): _kinds_of_limit,
        ("row_lower", "row_upper"): _kinds_of_limit,
    }


def _kinds_of_limit(lower: Floats, upper: Floats) -> list[bytes]:
    return key_of(np.isinf(lower), np.isinf(upper), lower == upper, lower > upper)


def _own_columns(written: Program) -> int:
    """Those before the first t of an epigraph, which is loose if its constraint doesn't bind."""
    matrix, first = written.matrix, written.columns
    for batch, rows in written.blocks():
        if not isinstance(batch, Cone):
            t_entries = matrix.indptr[rows.start + starts(batch.sizes)]
            first = matrix.indices[t_entries].min(initial=first)
    return first
