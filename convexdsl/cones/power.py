"""Three-dimensional power cones."""

from dataclasses import dataclass

import numpy as np

from convexdsl.cones import repairs
from convexdsl.cones.cone import Cone
from convexdsl.program import Floats, Integers


@dataclass(frozen=True, eq=False)
class Power(Cone):
    """Rows (x, y, z) with x^a y^(1-a) ≥ |z| and x, y ≥ 0, for each exponent a in (0, 1)."""

    exponents: Floats

    @property
    def sizes(self) -> Integers:
        return np.full(len(self.exponents), 3, dtype=np.int32)

    def repair(self, point: Floats) -> Floats:
        return repairs.power(point, self.exponents, dual=False)

    def repair_dual(self, multiplier: Floats) -> tuple[Floats, float]:
        return repairs.power(multiplier, self.exponents, dual=True), 0.0
