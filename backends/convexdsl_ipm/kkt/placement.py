"""How a batch of pairs enters the reduced system.

With g = target - weight·residual, a batch's equations are ds = (its rows)·dx + weight·residual
and (its rows)·dx + H dz = g.
"""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from convexdsl.program import Floats, Integers
from convexdsl.ragged import Indices
from convexdsl_ipm.point import Point, Residual


def _no_items() -> Integers:
    return np.empty(0, dtype=np.int32)


class Complement(Protocol):
    """A semidefinite matrix on some items, too large to list entry by entry if it can be helped."""

    items: Integers
    sign: int  # with which it enters the system
    packed_size: int

    def add_to(self, out: Floats, offsets: Indices, stride: int) -> None:
        """Adds its lower triangle, without its sign: entry (i, j) at offsets[j] + stride·i."""

    def add_products(self, out: Floats, rows: Floats) -> None:
        """Adds the rows times it. Once it is sharp, this loses less than forming it would."""

    def sharpen(self) -> bool:
        """From now on, spends more on each solve to lose less to rounding. False if it did."""

    def listed(self) -> "Footprint":
        """The footprint that lists it after all, so that `fill` writes it."""


@dataclass(frozen=True)
class Footprint:
    """What a placement does to the matrix's pattern, in items."""

    rows: Integers = field(default_factory=_no_items)  # of its entries; repeats add up
    columns: Integers = field(default_factory=_no_items)
    firm: Integers = field(default_factory=_no_items)  # whose diagonal it makes a safe pivot
    dropped: Integers = field(default_factory=_no_items)  # that it eliminates itself
    extra_signs: NDArray[np.int8] = field(default_factory=lambda: np.empty(0, dtype=np.int8))
    factor_cost: float = 0  # nanoseconds that it adds to a factorisation
    corrector_cost: float = 0
    complement: Complement | None = None  # adds to the matrix, though no entry is listed


class Placement(Protocol):
    def footprint(self, first_extra: int) -> Footprint:
        """Called once. Its extra nodes are the items from `first_extra` on."""

    def fill(self, diagonal: Floats, entries: Floats) -> None:
        """Adds to the items' diagonal, and writes the entries that its footprint lists."""

    def reduce(self, items: Floats, target: Floats, weight: float, residual: Residual) -> None:
        """Adds to the right-hand side."""

    def recover(
        self, out: Point, items: Floats, target: Floats, weight: float, residual: Residual
    ) -> None:
        """Writes its pairs, from the solution in `items`."""
