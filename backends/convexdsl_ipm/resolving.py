"""Solves a small program that has the structure of the one before it, without setting up again.

Presolve does the least that it can, and the units, the ordering and the workspaces stay. The last
optimum is corrected first. Only a unique optimum is offered, since that is the one that a solve from
scratch finds too; anything else is left to such a solve.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexdsl.backend import Referee, Reformulation
from convexdsl.cones.cone import Cone
from convexdsl.program import Floats, Program
from convexdsl.ragged import starts
from convexdsl.reuse import Likeness, Traits, is_small, key_of, key_of_pattern, key_of_sets
from convexdsl_ipm.cones.protocol import Breakdown
from convexdsl_ipm.driver import Ending, Run
from convexdsl_ipm.following import Follower, can_follow
from convexdsl_ipm.measures import Measures
from convexdsl_ipm.presolve import presolve
from convexdsl_ipm.scaling import Scaled, choose_units, scale
from convexdsl_ipm.semidefinite import has_blocks
from convexdsl_ipm.stepper import Stepper
from convexdsl_ipm.strategy import Strategy
from convexdsl_ipm.vectors import peak

_GUESSES = 6
_MOST_ITERATIONS = 30
# An answer of another size than this shows that the units no longer fit.
_SMALLEST, _LARGEST = 1e-3, 1e5
_EXACT = 1e-11  # the error that a right guess leaves
_HANDOVER = 1e-3
_LONGEST_REST = 32


class Resolver:
    def __init__(self) -> None:
        self._last: Program | None = None
        self._likeness: Likeness | None = None
        self._workspace: _Workspace | None = None
        self._patience = _Patience()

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
        if workspace is None or workspace.reduced_likeness:
            reduced = presolve(cones.program, minimal=True)
            if reduced.found_farkas is not None or reduced.found_ray is not None:
                return self._patience.record(False)
            is_reduced, cones = reduced.program is not cones.program, cones.then(reduced)
            if not (workspace and workspace.reduced_likeness.holds(cones.program)):
                workspace = _Workspace(cones.program, strategy, _own_columns(written), is_reduced)
        if _Rerun(cones, referee, strategy, workspace).settles():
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
    in_cones = program.matrix.indptr[program.linear_rows]
    return {
        ("sets",): key_of_sets,
        ("matrix",): lambda matrix: (key_of_pattern(matrix), matrix.data[in_cones:].tobytes()),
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


@dataclass
class _Patience:
    """Sits out more turns after each failure in a row."""

    _failures: int = 0
    _rest: int = 0

    def may_try(self) -> bool:
        self._rest -= 1
        return self._rest < 0

    def record(self, success: bool) -> bool:
        self._failures = 0 if success else self._failures + 1
        self._rest = min(max(self._failures - 1, 0) ** 2, _LONGEST_REST)
        return success


class _Workspace:
    def __init__(
        self, program: Program, strategy: Strategy, own_columns: int, is_reduced: bool
    ) -> None:
        # Fixed columns and empty rows must go each time, and what is left must be alike too.
        self.reduced_likeness: Any = is_reduced and Likeness(program, _traits(program))
        self.own_columns = own_columns
        self._units = choose_units(program, strategy.trust_units)
        self._loaded = program
        self.stepper = Stepper(scale(program, self._units).program, 1, strategy)
        # A polyhedron's last face is the polisher's to correct, and anything else the follower's.
        is_polyhedral = self.stepper.can_polish and not program.sets
        self.follower = (
            Follower(self.stepper) if can_follow(program) and not is_polyhedral else None
        )
        self.has_optimum = False  # whether one of them holds the last one
        self.guessing = _Patience()

    def load(self, program: Program) -> Scaled:
        scaled = scale(program, self._units)
        before, self._loaded = self._loaded, program
        is_same = _same(before.matrix, program.matrix) and _same(
            before.quadratic, program.quadratic
        )
        self.stepper.load(scaled.program, not is_same)
        return scaled


def _same(first: Any, second: Any) -> bool:
    """Of two matrices with one pattern."""
    return first is second or first.data.tobytes() == second.data.tobytes()


class _Doubtful(Exception):
    """A solve from scratch might give another answer."""


class _Rerun(Run):
    def __init__(
        self, way: Reformulation, referee: Referee, strategy: Strategy, workspace: _Workspace
    ) -> None:
        self._workspace, self._iterations, self._has_handed_over = workspace, 0, False
        super().__init__(way, referee, strategy)

    def _prepare(self, program: Program, strategy: Strategy) -> tuple[Scaled, Stepper]:
        return self._workspace.load(program), self._workspace.stepper

    def settles(self) -> bool:
        if not self._has_objective or self._referee.must_stop():
            return False
        try:
            return self._guess() or self._iterate() is Ending.SETTLED
        except (Breakdown, _Doubtful):
            return False

    def _guess(self) -> bool:
        """Corrects the last optimum, which counts as one iteration."""
        workspace = self._workspace
        if not (workspace.has_optimum and workspace.guessing.may_try()):
            return False
        return workspace.guessing.record(self._corrects())

    def _corrects(self) -> bool:
        stepper, follower = self._stepper, self._workspace.follower
        try:
            found = follower.follow() if follower else stepper.repolished(_GUESSES)
        except Breakdown:
            return False
        if found is None or not self._error(found[1]) <= min(self._goal, _EXACT):
            return False
        point, measures = found
        self._referee.count(1, self._progress(measures, 1.0))
        is_clear = stepper.polisher.is_strict() and (not follower or follower.is_strict(point))
        return is_clear and self._offer(point.x, point.y)

    def _offer_polished(self, measures: Measures, error: float) -> bool:
        """The follower has one try at finishing what the iterations began."""
        follower = self._workspace.follower
        if follower and error < _HANDOVER and not self._has_handed_over:
            self._has_handed_over = True
            follower.keep(self._stepper.iterate)
            if self._corrects():
                return True
            for cone in self._stepper.layout.cones:  # back to the iterate's own scaling
                cone.scale(self._stepper.iterate.s, self._stepper.iterate.z)
        return super()._offer_polished(measures, error)

    def _offer(self, x: Floats, y: Floats) -> bool:
        workspace, stepper, polisher = self._workspace, self._stepper, self._stepper.polisher
        is_polished, is_curved = x is polisher.point.x, bool(self._way.program.sets)
        is_clear = polisher.is_strict() if is_polished else is_curved or not stepper.can_polish
        point = polisher.point if is_polished else stepper.iterate
        # Once polished, multipliers may rightly all be zero: the test of uniqueness sees to scale.
        in_scale = _SMALLEST < peak(x) < _LARGEST and peak(point.dual) < _LARGEST
        in_scale = in_scale and (is_polished or peak(point.dual) > _SMALLEST)
        is_unique = is_clear and polisher.is_unique(workspace.own_columns)
        if not (is_unique and in_scale) or self._watch.running_off():
            raise _Doubtful
        workspace.has_optimum = bool(workspace.follower) or (is_polished and not is_curved)
        if workspace.follower:
            workspace.follower.keep(point)
        return super()._offer(x, y)

    def _offer_certificates(self, m: Measures) -> Ending | None:
        """Gives up where a certificate would be looked for."""
        self._iterations += 1
        is_lost = max(m.primal_size, m.dual_size) > _LARGEST or self._iterations > _MOST_ITERATIONS
        return Ending.STALLED if is_lost else None
