"""The scaling of Helmberg, Kojima and Monteiro on a list of blocks: K(A) = sym(VAU⁻¹).

Of a pair of matrices, U is the one that is a combination of the data, and so often sparse: the
slack of a matrix inequality, or the multiplier of a matrix variable. V is the other.

A sum of terms sym(LAU⁻¹) is gathered as ΣLA, which is cheap where A is sparse, and is then
multiplied by U⁻¹ once: in whole, or only for the entries that are wanted.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from convexdsl import dense
from convexdsl.program import Floats
from convexdsl_ipm.cones.blocks import Blocks
from convexdsl_ipm.vectors import combine, dot, view

_ALL = np.empty(0, dtype=np.uint8)


class Outer(NamedTuple):
    """The matrix share·bb' in one block."""

    block: int
    vector: Floats
    share: float


class MatrixScaling:
    def __init__(self, blocks: Blocks) -> None:
        self.blocks = blocks
        self.sharp = False  # whether to pay for accuracy
        # V = D'D and U⁻¹ = GG', with triangular factors.
        squares = np.zeros((5, blocks.square_starts[-1]))
        self.v, self.v_factor, self.inverse, self.inverse_factor, self._sum = map(view, squares)
        self.is_identity = self.is_empty = True  # K, and the sum

    def update(self, u: Floats, v: Floats) -> None:
        blocks = self.blocks
        self.is_empty = True
        self.is_identity = u[0] == v[0] == 1 and self._are_identities(u, v)
        blocks.unpack_whole(self.v, v)
        if self.is_identity:
            self.v_factor[:] = self.inverse[:] = self.inverse_factor[:] = self.v
            return
        blocks.cholesky(self.v_factor, v)
        blocks.cholesky(self.inverse_factor, u)
        blocks.invert(self.inverse, self.inverse_factor)

    def _are_identities(self, *packed: Floats) -> bool:
        diagonal = self.blocks.packed_diagonal
        return all(
            np.count_nonzero(a) == len(diagonal) and (a[diagonal] == 1).all()
            for a in map(np.asarray, packed)
        )

    @property
    def is_direct(self) -> bool:
        """Whether K goes round the sum. It then takes no `Outer`."""
        return self.sharp or self.is_identity

    def subtract_direct(self, out: Floats, packed: Floats) -> None:
        """out -= K(A). Through the factors, rounding stays small beside V's small eigenvalues."""
        if self.is_identity:
            combine(out, 1, out, -1, packed)
        else:
            self.blocks.subtract_framed(out, self.v_factor, True, packed, self.inverse_factor)

    def gather(self, left: Floats, packed: Floats) -> None:
        """Adds a term to the sum."""
        self.blocks.multiply(self._sum, not self.is_empty, left, packed)
        self.is_empty = False

    def subtract_outers(self, out: Floats, left: Floats, outers: Sequence[Outer]) -> None:
        """Terms whose A is bb'. In the sum, rounding would swamp U⁻¹b where that is small."""
        for block, vector, share in outers:
            first, second = (self._times(a, block, vector) for a in (left, self.inverse))
            self.blocks.subtract_outer(out, block, share * first, second)

    def _times(self, square: Floats, block: int, vector: Floats) -> Floats:
        """A'b"""
        return dense.times(self.blocks.matrix(square, block), vector, transposed=True)

    def sample(self, out: Floats, wanted: NDArray[np.uint8]) -> None:
        """Subtracts the sum, at least in the wanted entries."""
        self.blocks.subtract_product(out, self._sum, self.inverse, wanted)

    def trace_with(self, outer: Outer) -> float:
        """Of the sum."""
        block, vector, share = outer
        first, second = (self._times(a, block, vector) for a in (self._sum, self.inverse))
        return share * dot(first, second)

    def flush(self, out: Floats) -> None:
        """Subtracts the sum, and empties it."""
        if not self.is_empty:
            self.blocks.subtract_product(out, self._sum, self.inverse, _ALL)
        self.is_empty = True
