"""A symmetric quasi-definite matrix, and the contract that its solvers keep."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from convexdsl.program import Floats, Integers

Flags = NDArray[np.uint8]


class Graph(NamedTuple):
    """Node i is joined to neighbours[start[i]:start[i + 1]]."""

    start: Integers
    neighbours: Integers


class Kinds(NamedTuple):
    """What is known of each node's pivot."""

    signs: NDArray[np.int8]
    weak: Flags  # nodes whose diagonal is only regularisation, and so poor early pivots
    bare: Flags  # weak nodes to whose diagonal no earlier pivot has added

    def of(self, nodes: Integers) -> "Kinds":
        return Kinds(self.signs.take(nodes), self.weak.take(nodes), self.bare.take(nodes))


class System(NamedTuple):
    """All but the diagonal, which comes with each factorisation."""

    indptr: Integers  # the strict lower triangle, by columns
    indices: Integers
    values: Floats  # read again at each factorisation
    kinds: Kinds

    @property
    def size(self) -> int:
        return len(self.indptr) - 1


class Solver(Protocol):
    """Solves in place, with the latest factorisation. Costs are predicted nanoseconds."""

    factor_cost: float
    solve_cost: float

    def solve(self, rhs: Floats, /) -> None: ...

    def solve_pair(self, rhs1: Floats, rhs2: Floats, /) -> None:
        """Both in one sweep over the factor."""

    def factor(self, diagonal: Floats, magnitudes: Floats | None = None) -> int:
        """Returns the number of pivots that had the wrong sign or were lost to cancellation, and
        were replaced. If the diagonal is a sum, `magnitudes` sums its terms' absolute values."""
