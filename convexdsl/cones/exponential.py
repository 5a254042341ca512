"""Exponential cones."""

from dataclasses import dataclass

import numpy as np

from convexdsl.cones import repairs
from convexdsl.cones.cone import Cone
from convexdsl.program import Floats, Integers


@dataclass(frozen=True, eq=False)
class Exponential(Cone):
    """Rows (x, y, z) with y exp(x / y) ≤ z and y > 0, or on the face x ≤ 0, y = 0, z ≥ 0."""

    count: int

    @property
    def sizes(self) -> Integers:
        return np.full(self.count, 3, dtype=np.int32)

    def repair(self, point: Floats) -> Floats:
        return repairs.exponential(point, dual=False)

    def repair_dual(self, multiplier: Floats) -> tuple[Floats, float]:
        return repairs.exponential(multiplier, dual=True), 0.0
