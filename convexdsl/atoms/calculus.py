"""What a method that works with derivatives may ask of a batch of epigraphs.

A batch takes part by having the methods of one of these protocols.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeGuard

import numpy as np

from convexdsl.program import Floats

_HARDEST = 1e-200


@dataclass(frozen=True, eq=False)
class Ramp:
    """Functions of one entry each, max uz - ½·softness·u² over lower ≤ u ≤ upper.

    The slope ramps from one limit to the other, or jumps if the softness is zero. So this states
    the value, the derivatives, the conjugate and the proximal map at once.
    """

    lower: Floats
    upper: Floats
    softness: Floats

    @classmethod
    def of(
        cls, count: int, lower: Floats | float, upper: Floats | float, softness: float
    ) -> "Ramp":
        return cls(
            *(np.broadcast_to(np.add(part, 0.0), count) for part in (lower, upper, softness))
        )

    @cached_property
    def stiffness(self) -> Floats:
        return 1 / np.maximum(self.softness, _HARDEST)

    def times(self, weights: Floats) -> "Ramp":
        return Ramp(self.lower * weights, self.upper * weights, self.softness / weights)

    def select(self, entries: np.ndarray) -> "Ramp":
        return Ramp(self.lower[entries], self.upper[entries], self.softness[entries])

    def slopes(self, z: Floats | float) -> Floats:
        return np.minimum(np.maximum(z * self.stiffness, self.lower), self.upper)


class Ramped(Protocol):
    def ramp(self) -> Ramp:
        """The terms that sum to f."""


class Sloped(Protocol):
    def gradient(self, z: Floats) -> Floats:
        """A subgradient of each member."""


class Curved(Sloped, Protocol):
    def curvature(self, z: Floats) -> tuple[Floats, Floats | None]:
        """d and v, where each member's Hessian is diag(d) - vv'. None stands for v = 0."""


# isinstance on a protocol takes hundreds of times as long as these.
def is_ramped(batch: object) -> TypeGuard[Ramped]:
    return hasattr(batch, "ramp")


def is_sloped(batch: object) -> TypeGuard[Sloped]:
    return hasattr(batch, "gradient")


def is_curved(batch: object) -> TypeGuard[Curved]:
    return hasattr(batch, "curvature")
