"""Semidefinite cones. In the terms of matrix_scaling.py, a direction has

    dV + K(dU) = target,

so for a matrix inequality the target is the usual one times the inverse of H. A target's product
term is not written out: it waits in the scaling's sum, for the solve that follows.
"""

from collections.abc import Callable, Sequence

import numpy as np

from convexdsl.program import Floats, Integers
from convexdsl_ipm.cones.blocks import Blocks
from convexdsl_ipm.cones.costs import cone_cost
from convexdsl_ipm.cones.lanczos import Lanczos
from convexdsl_ipm.cones.matrix_scaling import MatrixScaling, Outer
from convexdsl_ipm.vectors import clear, combine, peak, rescale, view


class SemidefiniteBatch:
    def __init__(self, first: int, orders: Integers, variable: bool) -> None:
        self.blocks = blocks = Blocks(orders)
        self.degree = int(orders.sum())
        self.size = int(blocks.packed_starts[-1])
        self.pairs = slice(first, first + self.size)
        self.scaling = MatrixScaling(blocks)
        self.cost = float(cone_cost(orders).sum())
        self.variable = variable
        # Writes a dU as outer products and a rest that may be sparse. The placement knows them.
        self.split: Callable[[Floats], tuple[Floats, Sequence[Outer]]] = lambda du: (du, ())
        self._lanczos = Lanczos(orders)
        self._square, self._packed = (
            view(np.zeros(size)) for size in (blocks.square_starts[-1], self.size)
        )

    def sides(self, s: Floats, z: Floats) -> tuple[Floats, Floats]:
        """U's and V's parts of pair vectors."""
        s, z = s[self.pairs], z[self.pairs]
        return (z, s) if self.variable else (s, z)

    def margins(self, s: Floats, z: Floats) -> tuple[float, float]:
        identity, factor = np.zeros(self.size), np.zeros(len(self._square))
        identity[self.blocks.packed_diagonal] = 1
        self.blocks.unpack(factor, identity)

        def margin(packed: Floats) -> float:
            size = peak(packed) or 1.0
            rescale(self._packed, 1 / size, packed)
            return size * self._smallest(self._packed, identity, factor, inverted=True)

        return margin(s[self.pairs]), margin(z[self.pairs])

    def shift(self, s: Floats, z: Floats, primal: float, dual: float) -> None:
        s[self.pairs][self.blocks.packed_diagonal] += primal
        z[self.pairs][self.blocks.packed_diagonal] += dual

    def scale(self, s: Floats, z: Floats) -> None:
        self.u, self.v = map(view, self.sides(s, z))
        self.scaling.update(self.u, self.v)

    def affine(self, target: Floats) -> None:
        rescale(target[self.pairs], -1, self.v)
        self._lanczos.rough = True  # the affine step only sets σ

    def aim(self, target: Floats, mu: float, ds: Floats, dz: Floats, weight: float) -> None:
        du, dv = self.sides(ds, dz)
        self._lanczos.rough = False
        rescale(self._packed, weight, dv)
        self._centre(view(target[self.pairs]), mu, du)

    def recentre(
        self, target: Floats, mu: float, ds: Floats, dz: Floats, primal: float, dual: float
    ) -> None:
        # Pulling every product to μ does as well as a band, and needs no eigenvalues.
        du, dv = self.sides(ds, dz)
        u_step, v_step = (dual, primal) if self.variable else (primal, dual)
        combine(self._packed, u_step, self.v, u_step * v_step, dv)
        self._centre(own := view(target[self.pairs]), mu, du)
        combine(own, 1, own, -v_step, dv)

    def _centre(self, target: Floats, mu: float, du: Floats) -> None:
        """Towards μU⁻¹ - V - sym(L dU U⁻¹), where L is in `_packed`."""
        blocks, scaling, packed = self.blocks, self.scaling, self._packed
        blocks.pack(target, scaling.inverse)
        combine(target, mu, target, -1, self.v)
        blocks.unpack_whole(self._square, packed)
        if scaling.is_direct:
            blocks.subtract_framed(target, self._square, False, du, scaling.inverse_factor)
            return
        rest, outers = self.split(du)
        scaling.subtract_outers(target, self._square, outers)
        clear(packed)
        blocks.add_denoised(packed, 1, rest, self.u)
        scaling.gather(self._square, packed)

    def blocking(self, ds: Floats, dz: Floats) -> tuple[float, float]:
        du, dv = self.sides(ds, dz)
        u_rate = max(0, -self._smallest(du, self.u, self.scaling.inverse_factor, inverted=True))
        v_rate = max(0, -self._smallest(dv, self.v, self.scaling.v_factor, inverted=False))
        return (v_rate, u_rate) if self.variable else (u_rate, v_rate)

    def _smallest(self, change: Floats, start: Floats, factor: Floats, inverted: bool) -> float:
        self.blocks.unpack(self._square, change)
        return self._lanczos.smallest(self._square, start, factor, inverted)
