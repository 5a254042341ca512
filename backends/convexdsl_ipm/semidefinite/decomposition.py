"""Replaces sparse blocks by smaller ones, on cliques that cover their patterns.

A block can be sparse in two ways:

- Entries are zero. It is then a sum of semidefinite matrices on the cliques, and new columns move
  weight between a clique and its parent where they overlap. The multiplier needs completing.
- Entries are open: each is a column that appears nowhere else. It is then enough that each clique's
  submatrix be semidefinite, and the open columns come from completing the matrix.

A clique of order 1 becomes a linear row, and one of order 2 a rotated second-order cone.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from convexdsl import ragged
from convexdsl.backend import Reformulation
from convexdsl.compressing import Triplets, compress
from convexdsl.cones import RotatedSecondOrder, Semidefinite
from convexdsl.cones.semidefinite import pack, place, positions, unpack
from convexdsl.program import ConvexSet, Floats, Program
from convexdsl.ragged import Indices
from convexdsl.sparse import sparse_matrix
from convexdsl_ipm.cones.costs import cone_cost
from convexdsl_ipm.linalg.graph import adjacency
from convexdsl_ipm.semidefinite.cliques import Cliques, Uses, components, cover
from convexdsl_ipm.semidefinite.completion import complete
from convexdsl_ipm.semidefinite.entries import (
    Entries,
    Mask,
    has_blocks,
    require_room,
    terms,
    with_free_columns,
)

_MOST_DENSITY = 0.7  # a fuller pattern is left whole
_WORTH_OVERLAP = (
    1.2e6  # nanoseconds in an iteration, below which completing costs more than it saves
)
_GAIN = 0.9  # of the work on the cones, above which the rewriting is not worth its own


def decompose(program: Program, overlap: bool) -> Reformulation:
    """Without `overlap`, blocks are only split where they are block-diagonal."""
    if not has_blocks(program):
        return Reformulation.identity(program)
    pattern = _Pattern(program)
    orders = pattern.entries.orders
    has_small = orders.min() <= 2
    if not (has_small or pattern.sparse.any()):
        require_room(orders)
        return Reformulation.identity(program)
    cost = cone_cost(orders).sum()
    cliques = pattern.cliques(overlap and cost > _WORTH_OVERLAP)
    pieces = np.bincount(cliques.cliques)
    require_room(pieces)
    if not has_small and cone_cost(pieces[pieces > 2]).sum() > _GAIN * cost:
        return Reformulation.identity(program)
    parts = _Decomposition(program, pattern, cliques)
    return Reformulation(
        parts.program,
        solution=lambda x, y: (parts.point(x, 1), parts.multipliers(y)),
        farkas=parts.multipliers,
        ray=lambda direction: parts.point(direction, 0),
    )


class _Pattern:
    """Each block's pattern, in the way that leaves it sparser. Vertices run through all blocks."""

    def __init__(self, program: Program) -> None:
        self.entries = entries = Entries(program)
        self.absent, self.is_open, counts = entries.absent()
        self.sparse = counts > (1 - _MOST_DENSITY) * entries.sizes
        self._program = program

    @cached_property
    def first_entries(self) -> Indices:
        return ragged.starts(self.entries.sizes)

    @cached_property
    def first_vertices(self) -> Indices:
        return ragged.starts(self.entries.orders)

    @cached_property
    def vertex_blocks(self) -> Indices:
        return ragged.owners(self.entries.orders)

    def entry(self, rows: Indices, columns: Indices) -> Indices:
        """Of two vertices in one block, of which the column is not the later."""
        blocks = self.vertex_blocks[rows]
        rows, columns = rows - self.first_vertices[blocks], columns - self.first_vertices[blocks]
        return self.first_entries[blocks] + place(rows, columns)

    def cliques(self, overlap: bool) -> Cliques:
        """A block that is not sparse is one clique."""
        if not (overlap and self.sparse.any()):
            absent = self.absent & self.sparse.repeat(self.entries.sizes)
            return components(absent, self.entries.orders)
        sparse = self.sparse[self.vertex_blocks]
        whole = np.flatnonzero(~sparse)
        numbers = (np.cumsum(~self.sparse) - 1)[self.vertex_blocks[whole]]
        rest = Cliques(numbers, whole, sparse[whole], np.full(np.count_nonzero(~self.sparse), -1))
        found = self._cover(sparse)
        rest = rest._replace(cliques=numbers + len(found.parents))
        return Cliques(*map(np.concatenate, zip(found, rest, strict=True)))

    def _cover(self, sparse: Mask) -> Cliques:
        vertices, numbers = np.flatnonzero(sparse), np.cumsum(sparse) - 1
        present = np.flatnonzero(self.sparse.repeat(self.entries.sizes) & ~self.absent)
        blocks = self.first_entries.searchsorted(present, "right") - 1
        firsts = numbers[self.first_vertices[blocks]]
        rows, columns = (firsts + ends for ends in positions(present - self.first_entries[blocks]))
        triangle = sparse_matrix(
            columns, rows, (rows > columns).astype(float), (len(vertices),) * 2
        )
        places, unknowns = self._unknowns(present, self.is_open[blocks])
        uses = Uses(rows[places], columns[places], unknowns)
        found = cover(adjacency(triangle.indptr, triangle.indices), uses)
        return found._replace(vertices=vertices[found.vertices])

    def _unknowns(self, present: Indices, in_open: Mask) -> tuple[Indices, Indices]:
        """An entry brings its columns into the complement of an inequality, and the rows that
        touch it into that of a variable. Returns places in `present`, and those columns or rows."""
        entries = self.entries
        places, columns, _ = terms(self._program.matrix, entries.rows[present])
        if not in_open.any():
            return places, columns
        plain = np.isin(present, entries.plain, kind="table")
        own, links = np.flatnonzero(in_open & plain), np.flatnonzero(in_open & ~plain)
        outside = self._program.matrix[entries.outside].T.tocsr()
        members, rows = outside[columns[places.searchsorted(own)]].tocoo().coords
        closed = ~in_open[places]
        return (
            np.concatenate([places[closed], own[members], links]),
            np.concatenate([columns[closed], rows, outside.shape[1] + links]),
        )


class _Decomposition:
    def __init__(self, program: Program, pattern: _Pattern, cliques: Cliques) -> None:
        self._original, self._pattern, self._cliques = program, pattern, cliques
        self._orders = np.bincount(cliques.cliques).astype(np.int32)
        self._first_members = ragged.starts(self._orders)
        self._blocks = pattern.vertex_blocks[cliques.vertices[self._first_members]]

        # The cliques' packed entries: each one's clique, its two members, and its old entry.
        sizes = Semidefinite(self._orders).sizes
        owners = ragged.owners(sizes)
        within = np.arange(len(owners)) - ragged.starts(sizes)[owners]
        first, second = (self._first_members[owners] + ends for ends in positions(within))
        sources = pattern.entry(cliques.vertices[first], cliques.vertices[second])
        moved = cliques.shared[first] & cliques.shared[second]
        moved &= ~pattern.is_open[self._blocks[owners]]
        keys = owners << 32 | sources
        children = np.flatnonzero(moved)
        parents = keys.searchsorted(cliques.parents[owners[children]] << 32 | sources[children])
        self._open = pattern.absent & pattern.is_open.repeat(pattern.entries.sizes)
        self._open[sources] = False

        outside = np.flatnonzero(pattern.entries.outside)
        outside_rows, rows = self._new_rows(len(outside), self._orders[owners], within)
        height = len(outside) + len(rows)
        old = np.concatenate([outside, pattern.entries.rows[sources[~moved]]])
        new = np.concatenate([outside_rows, rows[~moved]])
        self._old, self._new = old, new  # an open block's row may have several new ones
        self.program = self._build(height, rows[children], rows[parents])

    def _new_rows(self, others: int, orders: Indices, within: Indices) -> tuple[Indices, Indices]:
        """Of the rows outside the blocks, and of the cliques' entries. They run: linear rows,
        cliques of order 1, other cones, cliques of order 2, larger cliques."""
        ranking = np.argsort(np.minimum(orders, 3).astype(np.int8), kind="stable")
        rows = np.empty(len(orders), dtype=np.int64)
        rows[ranking] = np.arange(len(orders))
        linear = self._original.linear_rows
        rows += np.where(orders == 1, linear, others)
        # (a, √2·b, c) is semidefinite where (a, c, √2·b) is in the rotated cone.
        rows[orders == 2] += np.array([0, 1, -1])[within[orders == 2]]
        outside = np.arange(others)
        outside[linear:] += np.count_nonzero(orders == 1)
        return outside, rows

    def _build(self, height: int, child_rows: Indices, parent_rows: Indices) -> Program:
        program, orders, count = self._original, self._orders, len(child_rows)
        wide = with_free_columns(program, count)
        kept = Triplets(*terms(program.matrix, self._old), places=self._new)
        transfers = Triplets(
            np.concatenate([child_rows, parent_rows]),
            program.columns + np.tile(np.arange(count), 2),
            np.repeat([1.0, -1.0], count),
        )
        offset = np.zeros(height)
        offset[self._new] = program.offset[self._old]
        scalars = slice(program.linear_rows, program.linear_rows + np.count_nonzero(orders == 1))
        floors, offset[scalars] = -offset[scalars], 0
        sets: list[ConvexSet] = [s for s in program.sets if not isinstance(s, Semidefinite)]
        small = RotatedSecondOrder(orders[orders == 2] + 1), Semidefinite(orders[orders > 2])
        return replace(
            wide,
            matrix=compress([kept, transfers], (height, wide.columns)),
            offset=offset,
            row_lower=np.append(program.row_lower, floors),
            row_upper=np.append(program.row_upper, np.full(len(floors), np.inf)),
            sets=(*sets, *(batch for batch in small if len(batch.sizes))),
        )

    def multipliers(self, y: Floats) -> Floats:
        whole: Any = np.bincount(self._old, y[self._new], self._original.rows)
        self._complete(whole, ~self._pattern.is_open)
        return whole

    def point(self, x: Floats, offset_weight: float) -> Floats:
        """A point with weight 1, and a direction with weight 0."""
        program, entries = self._original, self._pattern.entries
        x = x[: program.columns].copy()
        if self._open.any():
            rows = entries.rows[self._open]
            _, columns, factors = terms(program.matrix, rows)
            values = program.matrix @ x + offset_weight * program.offset
            values[rows] = 0
            self._complete(values, self._pattern.is_open)
            wanted = values[rows] - offset_weight * program.offset[rows]
            x[columns] = wanted / factors
        return x

    def _complete(self, values: Floats, blocks: Mask) -> None:
        """Fills in those of the blocks whose cliques overlap, in a vector over the old rows."""
        pattern, cliques, entries = self._pattern, self._cliques, self._pattern.entries
        overlapping = entries.tally(self._blocks[cliques.parents >= 0]) > 0
        for block in np.flatnonzero(blocks & overlapping):
            members = []
            for clique in np.flatnonzero(self._blocks == block)[::-1]:
                span = self._first_members[clique] + np.arange(self._orders[clique])
                vertices, shared = cliques.vertices[span], cliques.shared[span]
                vertices = vertices - pattern.first_vertices[block]
                members.append((vertices[~shared], vertices[shared]))
            first = entries.rows[pattern.first_entries[block]]
            rows = slice(first, first + entries.sizes[block])
            matrix = unpack(values[rows], entries.orders[block])
            complete(matrix, members)
            values[rows] = pack(matrix)
