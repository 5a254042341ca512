"""Second-order cones, plain and rotated."""

from dataclasses import dataclass

import numpy as np

from convexdsl import ragged
from convexdsl.cones import repairs
from convexdsl.cones.cone import Cone
from convexdsl.program import Floats, Integers


@dataclass(frozen=True, eq=False)
class SecondOrder(Cone):
    """Rows (t, z) with t ≥ ‖z‖."""

    sizes: Integers

    def repair(self, point: Floats) -> Floats:
        return repairs.second_order(point, self.sizes)

    def repair_ray(self, direction: Floats) -> Floats:
        """Where the head stands still, what is left in the tail is rounding."""
        heads = ragged.starts(self.sizes)
        return self.repair(direction * np.repeat(direction[heads] > 0, self.sizes))


@dataclass(frozen=True, eq=False)
class RotatedSecondOrder(Cone):
    """Rows (u, v, z) with 2uv ≥ ‖z‖² and u, v ≥ 0."""

    sizes: Integers

    def repair(self, point: Floats) -> Floats:
        return repairs.rotated(point, self.sizes)
