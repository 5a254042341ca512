"""What every batch of cones shares."""

from abc import ABC, abstractmethod

from convexdsl.program import Floats


class Cone(ABC):
    """A cone is its own recession cone, and inf y's over it is 0 on its dual cone."""

    @abstractmethod
    def repair(self, point: Floats) -> Floats:
        """A nearby point of the cone."""

    def repair_ray(self, direction: Floats) -> Floats:
        return self.repair(direction)

    def repair_dual(self, multiplier: Floats) -> tuple[Floats, float]:
        """As for a self-dual cone."""
        return self.repair(multiplier), 0.0
