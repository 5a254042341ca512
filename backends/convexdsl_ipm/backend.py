"""From any Program to the interior-point method and back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from convexdsl.backend import Referee, Reformulation, Unsupported
from convexdsl.cones import Semidefinite
from convexdsl.cones.cone import Cone
from convexdsl.program import ConvexSet, Program
from convexdsl.reuse import Latest, is_small
from convexdsl_ipm.attempts import Attempts
from convexdsl_ipm.driver import Ending
from convexdsl_ipm.resolving import Resolver
from convexdsl_ipm.strategy import STRATEGIES, Strategy

if TYPE_CHECKING:
    from convexdsl.lowering.conic import Expansion

Sets = tuple[ConvexSet, ...]


class InteriorPointBackend:
    """One that is used again keeps its set-up for as long as the structure stays."""

    accepts = "every continuous model"
    long_calls_from = 150_000  # below this size only a factorisation is long, and a run knows it

    def __init__(self, variant: str = "") -> None:
        if variant:
            raise Unsupported(f"the ipm backend has no variant '{variant}'")
        self._expansion: Expansion | None = None
        self._strategies = Latest()
        self._resolver = Resolver()

    @np.errstate(all="ignore")  # an overflow stalls the attempt, and needs no warning
    def solve(self, program: Program, referee: Referee) -> None:
        if program.integer is not None:
            raise Unsupported("the interior-point solver takes no integer variables")
        cones = self._as_cones(program)
        strategies = self._strategies.get(_strategies_for, program.sets, cones.program.sets)
        if self._resolver.settles(program, cones, referee, strategies[0]):
            return
        if self._expansion and self._expansion.is_scaled_for_another(program):
            cones = _expansion_of(program).applied(program)  # to break ties as a first solve does
        attempts = Attempts(cones, referee)
        for strategy in strategies:
            try:
                if attempts.make(strategy) is not Ending.STALLED:
                    return
            except MemoryError:
                # A retry may need more room than the first attempt, whose best point stands.
                if strategy is strategies[0]:
                    raise
        attempts.refute_by_least_violation()

    def _as_cones(self, program: Program) -> Reformulation:
        expansion = self._expansion
        if expansion is None or not expansion.suits(program):
            self._expansion = None
            if _are_cones(program.sets):
                return Reformulation.identity(program)
            expansion = _expansion_of(program)
            self._expansion = expansion if is_small(program) else None
        return expansion.applied(program)


def _expansion_of(program: Program) -> "Expansion":
    # Imported late, since it brings the compiler, which an exchange file doesn't need.
    from convexdsl.lowering.conic import Expansion

    return Expansion(program)


def _are_cones(sets: Sets) -> bool:
    return all(isinstance(batch, Cone) for batch in sets)


def _strategies_for(written: Sets, conic: Sets) -> Sequence[Strategy]:
    """A model with a 1-norm is solved for its zeros, and one with bounds for those that bind."""
    if _are_cones(written):
        return STRATEGIES
    from convexdsl.atoms.norms import Norm1

    has_zeros = any(isinstance(batch, Norm1) for batch in written)
    has_blocks = any(isinstance(batch, Semidefinite) for batch in conic)
    return [replace(s, polish_cones=not has_blocks, seek_zeros=has_zeros) for s in STRATEGIES]
