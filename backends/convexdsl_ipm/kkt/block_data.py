"""Products with the data matrices B of semidefinite blocks.

A dense matrix of rank one, such as that of sum(X), would make every combination dense. So if a
block has just one, that is kept apart, as a vector.
"""

import numpy as np

from convexdsl.program import Floats
from convexdsl_ipm.cones.matrix_scaling import Outer
from convexdsl_ipm.cones.semidefinite import SemidefiniteBatch
from convexdsl_ipm.kkt.matrices import Matrices, PackedMap
from convexdsl_ipm.vectors import clear, rescale

_DENSE = 0.02  # of n², in entries of a triangle
_LEAST_ENTRIES = 1000
_SAMPLES = 15


class _Apart:
    def __init__(self, matrices: Matrices, i: int, order: int) -> None:
        self.item = matrices.items[i]
        self.outer = Outer(matrices.blocks[i], *matrices.root(i, order))
        self.matrix = PackedMap(matrices, np.array([i]), np.zeros(1, dtype=np.int32))
        first, end = matrices.starts[i : i + 2]
        samples = np.linspace(first, end, _SAMPLES + 2, dtype=int)[1:-1]
        self.places, self.values = matrices.places[samples], matrices.values[samples]

    def times(self, share: float) -> Outer:
        return self.outer._replace(share=share * self.outer.share)


class BlockData:
    def __init__(self, matrices: Matrices, cone: SemidefiniteBatch) -> None:
        self._scaling = cone.scaling
        orders, sizes = cone.blocks.orders[matrices.blocks], matrices.sizes
        apart = (matrices.rank_one >= 0) & (sizes > _LEAST_ENTRIES + _DENSE * orders * orders)
        apart &= (np.bincount(matrices.blocks, apart) == 1)[matrices.blocks]
        self.whole = PackedMap(matrices, np.arange(len(apart)), matrices.items)
        self._rest = PackedMap(matrices, (~apart).nonzero()[0], matrices.items[~apart])
        self._apart = [_Apart(matrices, i, orders[i]) for i in apart.nonzero()[0].tolist()]
        self._pattern = np.zeros(cone.size, dtype=np.uint8)  # of the rest
        self._pattern[matrices.places[(~apart).repeat(sizes)]] = 1

    def combine(self, rest: Floats, items: Floats) -> list[Outer]:
        """Writes B·items, but for the terms that it returns."""
        clear(rest)
        self._rest.add_combination(rest, items)
        return [apart.times(items[apart.item]) for apart in self._apart]

    def add_apart(self, packed: Floats, items: Floats) -> None:
        """Adds those terms."""
        for apart in self._apart:
            apart.matrix.add_combination(packed, items[apart.item : apart.item + 1])

    def split(self, packed: Floats) -> tuple[Floats, list[Outer]]:
        """Finds them in a combination, from entries that mostly have no other term."""
        rest, outers = packed.copy() if self._apart else packed, []
        for apart in self._apart:
            share = np.sort(packed[apart.places] / apart.values)[_SAMPLES // 2]
            apart.matrix.add_combination(rest, np.array([-share]))
            outers.append(apart.times(share))
        return rest, outers

    def add_traces(self, items: Floats, sign: int, packed: Floats, room: Floats) -> None:
        """items += sign·B'(packed - the scaling's sum)"""
        if self._scaling.is_empty:
            self.whole.add_traces(items, sign, packed)
            return
        rescale(room, 1, packed)
        self._scaling.sample(room, self._pattern)
        self._rest.add_traces(items, sign, room)
        for apart in self._apart:
            apart.matrix.add_traces(items[apart.item : apart.item + 1], sign, packed)
            items[apart.item] -= sign * self._scaling.trace_with(apart.outer)
