"""The cone seam: all the cones of one kind at once.

A batch owns the pairs from `first` on, and is handed whole pair vectors. Its scaling H is positive
definite with Hz = s, and a direction satisfies ds + H dz = target. Only a batch and its placement
read its target, so they may agree on any linear image of it. One solve follows each `aim` or
`recentre`, so a batch may also hold part of that target back until then.
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from convexdsl.program import Floats, Integers


class ConeBatch(Protocol):
    @property
    def degree(self) -> float:
        """s'z / μ on the central path."""

    def margins(self, s: Floats, z: Floats) -> tuple[float, float]:
        """The largest a and b that leave s - a·e and z - b·e in their cones, e being central."""

    def shift(self, s: Floats, z: Floats, primal: float, dual: float) -> None:
        """Adds primal·e to s and dual·e to z."""

    def scale(self, s: Floats, z: Floats) -> None:
        """Takes the iterate that the methods below refer to. Raises Breakdown if it is outside."""

    def affine(self, target: Floats) -> None:
        """Towards μ = 0, which is -s."""

    def aim(self, target: Floats, mu: float, ds: Floats, dz: Floats, weight: float) -> None:
        """Towards the central point at μ, less `weight` times the curvature along the affine
        direction (ds, dz)."""

    def recentre(
        self, target: Floats, mu: float, ds: Floats, dz: Floats, primal: float, dual: float
    ) -> None:
        """Gondzio's correction: pulls the products after these steps into a band around μ."""

    def blocking(self, ds: Floats, dz: Floats) -> tuple[float, float]:
        """The reciprocals of the longest primal and dual steps; 0 if there is no end."""


class Separable(Protocol):
    """Pairs that can be recovered from their differences v = s - z, by projection."""

    def separate(self, s: Floats, z: Floats) -> float:
        """Makes the pairs complementary, and keeps v. Returns about how far v is from a kink,
        as a share of its size if that is above 1."""

    def linearise(self, s: Floats, z: Floats, mu: float) -> None:
        """Sets H so that ds + H dz = 0 along such pairs, with the kinks rounded over about √μ.

        Each pair adds to μ the share ROUNDED of the product of its two sizes.
        """


class SparseScaling(Protocol):
    """A scaling as the Schur complement, onto the batch's own rows, of a sparse matrix with extra
    nodes after them. Vectors here hold the batch's rows alone."""

    def pattern(self) -> tuple[Integers, Integers, NDArray[np.int8]]:
        """Rows and columns of the entries on one side of the diagonal; the extra pivots' signs."""

    def fill(self, diagonal: Floats, entries: Floats, inverse: bool) -> None:
        """The matrix for H, or for its inverse."""

    def multiply(self, out: Floats, vector: Floats, inverse: bool) -> None:
        """out = H·vector, or with the inverse."""


class Breakdown(ArithmeticError):
    """Rounding has left the iterate or the direction unusable."""


# Less leaves too few digits in a cone's scaling, and more would hide a tie behind false curvature.
ROUNDED = 3e-7

# Gondzio's band for the products, as multiples of μ.
BAND_LOW = 0.1
BAND_HIGH = 10.0
