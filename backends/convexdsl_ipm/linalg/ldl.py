"""The supernodal factorisation of a whole system."""

from collections.abc import Callable

import numpy as np

from convexdsl.limits import MAX_FACTOR_ENTRIES
from convexdsl.program import Floats, Integers
from convexdsl_ipm.linalg.factor import Factor, Panels
from convexdsl_ipm.linalg.graph import adjacency, by_entry
from convexdsl_ipm.linalg.layout import Layout
from convexdsl_ipm.linalg.ordering import Ordering
from convexdsl_ipm.linalg.schedule import Schedule
from convexdsl_ipm.linalg.substitution import Substitution
from convexdsl_ipm.linalg.supernodes import Partition
from convexdsl_ipm.linalg.system import Graph, Kinds, System
from convexdsl_ipm.linalg.threads import Team
from convexdsl_ipm.memory import require

Chooser = Callable[[Graph, Kinds], Ordering]

# Below this many nanoseconds, threads lose more in waiting for each other's panels than they gain.
_WORTH_SHARING = 5e6


class LDL:
    def __init__(self, system: System, choose: Chooser, threads: int) -> None:
        layout, slots, self.factor_cost, self.solve_cost = _analyse(system, choose)
        self.layout, self.order, self._panels = layout, np.asarray(layout.order), len(layout.panels)
        self.numbers = Factor(layout, system.values, slots, system.kinds.signs.take(self.order))
        is_shared = self._panels and self.factor_cost > _WORTH_SHARING
        team = Team(self.factor_cost, threads if is_shared else 1)
        self._workers = [Panels(layout, self.numbers) for _ in range(team.size)]
        self._schedule = Schedule(layout, team) if team.size > 1 else None
        substitution = Substitution(layout, self.numbers, layout.order)
        self.solve, self.solve_pair = substitution.solve, substitution.solve_pair

    def factor(self, diagonal: Floats, magnitudes: Floats | None = None) -> int:
        replaced = self.numbers.begin(diagonal, magnitudes)
        if self._schedule:
            return replaced + self._schedule.run(self._workers)
        return replaced + self._workers[0].complete(0, self._panels)


def _analyse(system: System, choose: Chooser) -> tuple[Layout, Integers, float, float]:
    """The layout, the slots of the matrix's entries, and the costs. The graph ends here, so that
    the factor can have its memory."""
    graph = adjacency(system.indptr, system.indices)
    ordering = choose(graph, system.kinds)
    pieces = Partition(ordering, graph.start)
    purpose = f"factoring a linear system of order {system.size:,}"
    require(8 * (pieces.entries + pieces.pairs), purpose, most=8 * MAX_FACTOR_ENTRIES)
    layout = Layout(graph, pieces)
    slots = by_entry(system.indptr, system.indices, graph)
    return layout, slots, ordering.factor_cost, ordering.solve_cost
