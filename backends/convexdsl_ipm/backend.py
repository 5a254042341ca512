"""From any Program to the interior-point method and back."""

from dataclasses import replace
from typing import Any

from convexdsl.backend import Referee, Reformulation, Unsupported
from convexdsl.cones.cone import Cone
from convexdsl.program import Program
from convexdsl.reuse import Latest
from convexdsl_ipm.attempts import Attempts
from convexdsl_ipm.driver import Ending
from convexdsl_ipm.resolving import Resolver
from convexdsl_ipm.semidefinite import has_blocks
from convexdsl_ipm.strategy import STRATEGIES


class InteriorPointBackend:
    """One that is used again keeps its set-up for as long as the structure stays."""

    accepts = "every continuous model"

    def __init__(self, variant: str = "") -> None:
        if variant:
            raise Unsupported(f"the ipm backend has no variant '{variant}'")
        self._expansion: Latest[Any] = Latest()
        self._resolver = Resolver()

    def solve(self, program: Program, referee: Referee) -> None:
        if program.integer is not None:
            raise Unsupported("the interior-point solver takes no integer variables")
        cones = _as_cones(program, self._expansion)
        polishing = _polishing(program, cones.program)
        if self._resolver.settles(program, cones, referee, replace(STRATEGIES[0], **polishing)):
            return
        attempts = Attempts(cones, referee)
        for strategy in STRATEGIES:
            try:
                if attempts.make(replace(strategy, **polishing)) is not Ending.STALLED:
                    return
            except MemoryError:
                # A retry may need more room than the first attempt, whose best point stands.
                if strategy is STRATEGIES[0]:
                    raise
        if not cones.program.sets:
            attempts.refute_by_least_violation()


def _has_only_cones(program: Program) -> bool:
    return all(isinstance(batch, Cone) for batch in program.sets)


def _polishing(written: Program, conic: Program) -> dict[str, Any]:
    """A model with a 1-norm is solved for its zeros, and one with bounds for those that bind."""
    if _has_only_cones(written):
        return {}
    from convexdsl.atoms.norms import Norm1

    has_zeros = any(isinstance(batch, Norm1) for batch in written.sets)
    return {"polish_cones": not has_blocks(conic), "seek_zeros": has_zeros}


def _as_cones(program: Program, latest: Latest[Any]) -> Reformulation:
    if _has_only_cones(program):
        return Reformulation.identity(program)
    # Imported late, since it brings the compiler, which an exchange file doesn't need.
    from convexdsl.lowering.conic import conic

    return conic(program, latest)
