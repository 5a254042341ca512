"""The pattern of the reduced matrix, and the solver that suits it."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from convexdsl.program import Integers, Program
from convexdsl_ipm.kkt.assembly import Nodes, assemble
from convexdsl_ipm.kkt.core import Core, plan_core
from convexdsl_ipm.kkt.placement import Footprint, Placement
from convexdsl_ipm.linalg import Solver, plan
from convexdsl_ipm.linalg.bordered import Bordered


class Plan:
    """Costs are predicted nanoseconds."""

    def __init__(
        self, program: Program, placements: Sequence[Placement], threads: int, stable: bool
    ) -> None:
        self._footprints: list[Footprint] = []
        items = program.columns + program.rows
        for placement in placements:
            self._footprints.append(placement.footprint(items))
            items += len(self._footprints[-1].extra_signs)
        self.nodes = Nodes(program.columns, program.rows, items, self._footprints)
        self._complements = [f.complement for f in self._footprints if f.complement]
        self._core = self._plan_core(program, threads, stable) if self._complements else None
        self.solver: Solver = self._core or self._plan_sparse(program, threads, stable)

        self.solve_cost = self.solver.solve_cost
        self.factor_cost = self.solver.factor_cost + sum(f.factor_cost for f in self._footprints)
        self.corrector_cost = self.solve_cost + sum(f.corrector_cost for f in self._footprints)
        self.entries = np.empty(len(self.triangle.slots))  # that the placements write
        ends = accumulate((len(footprint.rows) for footprint in self._footprints), initial=0)
        self.entry_parts = [self.entries[start:end] for start, end in pairwise(ends)]

    def _plan_core(self, program: Program, threads: int, stable: bool) -> Core | None:
        """The largest complement stays whole if the rest is small beside it."""
        largest = max(self._complements, key=lambda complement: len(complement.items))
        self._footprints = [f if f.complement is largest else _listed(f) for f in self._footprints]
        self.triangle = assemble(program, self.nodes, self._footprints)
        self._core_items = largest.items
        firm_signs = np.where(self.nodes.weak, 0, self.nodes.signs)
        core_nodes = self.nodes.of_item[largest.items]
        return plan_core(self.triangle, largest, core_nodes, firm_signs, threads, stable)

    def _plan_sparse(self, program: Program, threads: int, stable: bool) -> Solver:
        self._footprints = [_listed(footprint) for footprint in self._footprints]
        self.triangle = triangle = assemble(program, self.nodes, self._footprints)
        pattern = triangle.starts, triangle.rows, triangle.values
        return plan(*pattern, self.nodes.signs, self.nodes.weak, triangle.varying, threads, stable)

    def load(self, program: Program) -> None:
        """Takes new entries of P and A. The placements keep theirs, so cones' rows can't change."""
        triangle = assemble(program, self.nodes, self._footprints)
        self.triangle.values[:] = triangle.values  # the array that the solver reads
        self.triangle = triangle._replace(values=self.triangle.values)
        if isinstance(self.solver, Bordered):
            self.solver.reload()

    def spared(self) -> Integers | None:
        """The items that take no regularisation."""
        return self._core_items[self._core.cholesky.independent] if self._core else None

    def sharpen(self) -> bool:
        """Switches to dearer and more accurate arithmetic. False if there is none left."""
        sharpened = [complement.sharpen() for complement in self._complements]
        return any(sharpened) or bool(self._core and self._core.cholesky.sharpen())


def _listed(footprint: Footprint) -> Footprint:
    return footprint.complement.listed() if footprint.complement else footprint
