"""Solves a system whose dense data all touches a few nodes, the border:

    [S  0  B]     S = L D L' is the interior, which is sparse and mostly falls into small parts.
    [0  T  E]     B is dense. What is left, with C - B' inverse(S) B in the place of C, goes to
    [B' E' C]     another solver.

For a support vector machine the border is the weights, and S pairs each sample with its slack. An
ℓ1 penalty on the weights would be in T.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from convexdsl.program import Floats, Integers
from convexdsl_ipm.linalg.border import Split, entries_within, fill_block
from convexdsl_ipm.linalg.coupling import Coupling, reach
from convexdsl_ipm.linalg.gram import Gram
from convexdsl_ipm.linalg.ldl import LDL
from convexdsl_ipm.linalg.ordering import Ordering, analyse, sparse_ordering
from convexdsl_ipm.linalg.substitution import Substitution
from convexdsl_ipm.linalg.system import Flags, Graph, Kinds, Solver, System
from convexdsl_ipm.linalg.threads import Team

_LONG = 32


class Bordered:
    def __init__(
        self,
        system: System,
        varying: Flags,
        split: Split,
        inner: Callable[[System], Solver],
        threads: int,
    ) -> None:
        self._values = system.values
        self._interior, self._rest = split.interior, np.append(split.outside, split.border)
        self._width = width = len(split.border)
        self._sparse = self._plan_interior(system, split, threads)
        order = np.append(split.interior[self._sparse.order], self._rest).astype(np.int32)
        self._coupling = self._plan_coupling(system, varying, split, order)
        self.inner = inner(self._complement(system))

        height = len(self._block)
        products = height * width * (width / 45 + 1)
        self.factor_cost = self._sparse.factor_cost + self.inner.factor_cost + products
        self.factor_cost += 0.3 * len(self._links) * width
        self.solve_cost = self._sparse.solve_cost + self.inner.solve_cost + 0.25 * height * width
        self._gram = Gram(self._coupling, Team(products, threads))
        self.reload()
        sweep = Substitution(self._sparse.layout, self._sparse.numbers, order)
        work, size = np.asarray(sweep.work), len(order)
        sweep.between = (
            self._crossing(work[:size, None], self.inner.solve),
            self._crossing(work[: 2 * size].reshape(size, 2), self.inner.solve_pair),
        )
        self.solve, self.solve_pair = sweep.solve, sweep.solve_pair

    def _plan_interior(self, system: System, split: Split, threads: int) -> LDL:
        rows, columns, self._interior_sources = entries_within(system, split.interior)
        interior = _part(system, split.interior, rows, columns)
        interior.kinds.bare[split.touched] = True
        self._interior_values = interior.values
        return LDL(interior, partial(_interior_ordering, split.touched), threads)

    def _plan_coupling(
        self, system: System, varying: Flags, split: Split, order: Integers
    ) -> Coupling:
        reached = split.touched[self._sparse.order].view(np.uint8)
        links = reach(self._sparse.layout, reached)
        positions = np.flatnonzero(reached).astype(np.int32)
        negative = system.kinds.signs[order[positions]] < 0
        positions = positions[np.argsort(negative, kind="stable")]
        row_of, column_of = np.full((2, system.size), -1, np.int32)
        row_of[order[positions]] = np.arange(len(positions))
        column_of[split.border] = np.arange(self._width)
        links[:, :2] = row_of[order[links[:, :2]]]
        self._block = block = np.zeros((len(positions), self._width))
        self._fill_block = partial(fill_block, system, varying, row_of, column_of, block)
        self._links = links[:, :2]
        return Coupling(block, positions, int(np.sum(~negative)), links, self._sparse.numbers)

    def _complement(self, system: System) -> System:
        """The entries of T and E, and then the whole triangle on the border."""
        width, outside = self._width, len(self._rest) - self._width
        rows, columns, sources = entries_within(system, self._rest)
        cut = np.searchsorted(columns, outside)
        self._outside_sources, self._corner_sources = sources[:cut], sources[cut:]
        self._corner_slots = (columns[cut:] - outside) * np.intp(width) + rows[cut:] - outside
        full_columns, full_rows = np.triu_indices(width, 1)
        self._triangle = full_columns * width + full_rows
        complement = _part(
            system,
            self._rest,
            np.append(rows[:cut], full_rows + outside),
            np.append(columns[:cut], full_columns + outside),
        )
        complement.kinds.bare[outside:] = False
        self._outside_values, self._corner_values = np.split(complement.values, [cut])
        return complement

    def reload(self) -> None:
        """Copies B from the system's values, of which only the varying ones are read again."""
        self._block_slots, self._block_sources = self._fill_block()
        self._gram.expect(self._block, self._block_slots, self._links)

    def factor(self, diagonal: Floats, magnitudes: Floats | None = None) -> int:
        if len(diagonal) != len(self._interior) + len(self._rest):
            raise ValueError("the diagonal has the wrong length")
        magnitudes = np.abs(diagonal) if magnitudes is None else magnitudes
        self._interior_values[:] = self._values[self._interior_sources]
        self._outside_values[:] = self._values[self._outside_sources]
        self._block.put(self._block_slots, self._values[self._block_sources])
        replaced = self._sparse.factor(diagonal[self._interior], magnitudes[self._interior])
        gram, gram_magnitudes = self._gram.form()
        gram.reshape(-1)[self._corner_slots] += self._values[self._corner_sources]
        gram.take(self._triangle, out=self._corner_values, mode="clip")
        diagonal, magnitudes = diagonal[self._rest], magnitudes[self._rest]
        diagonal[-self._width :] += gram.diagonal()
        magnitudes[-self._width :] += gram_magnitudes
        return replaced + self.inner.factor(diagonal, magnitudes)

    def _crossing(self, x: Floats, solve_inner: Callable[..., None]) -> Callable[[], None]:
        """What happens to the right-hand sides, the columns of x, between the sweeps over S."""
        coupling, width = self._coupling, self._width
        sides, border = tuple(x[len(self._interior) :].T), x[-width:].T
        packed = np.empty(border.shape)

        def cross() -> None:
            packed[:] = border
            coupling.forward(x, packed)
            border[:] = packed
            solve_inner(*sides)
            packed[:] = border
            coupling.backward(x, packed)

        return cross


def _interior_ordering(touched: NDArray[np.bool_], graph: Graph, kinds: Kinds) -> Ordering:
    """A node eliminated after a touched one gets a dense row too, so those should go last. Only the
    long nodes must still follow them, or they would join them all to each other."""
    ordering = sparse_ordering(graph, kinds)
    stage = np.where(np.diff(graph.start) > _LONG, 2, touched)
    late = analyse(graph, ordering.nodes[np.argsort(stage[ordering.nodes], kind="stable")])
    return late if late.cost <= 2 * ordering.cost else ordering


def _part(system: System, nodes: Integers, rows: Integers, columns: Integers) -> System:
    """A system on these nodes with this pattern, and room for its values."""
    indptr = np.searchsorted(columns, np.arange(len(nodes) + 1)).astype(np.int32)
    return System(indptr, rows.astype(np.int32), np.empty(len(rows)), system.kinds.of(nodes))
