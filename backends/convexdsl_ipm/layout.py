"""Gives each of a program's cones its pairs, its batch and its place in the Newton system."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from convexdsl.backend import Unsupported
from convexdsl.cones import Exponential, Power, RotatedSecondOrder, SecondOrder, Semidefinite
from convexdsl.program import ConvexSet, Floats, Integers, Program
from convexdsl_ipm.cones.barriers import ExponentialBarrier, PowerBarrier
from convexdsl_ipm.cones.nonsymmetric import NonsymmetricBatch
from convexdsl_ipm.cones.orthant import Orthant
from convexdsl_ipm.cones.protocol import ConeBatch, SparseScaling
from convexdsl_ipm.cones.second_order import SecondOrderBatch
from convexdsl_ipm.cones.semidefinite import SemidefiniteBatch
from convexdsl_ipm.embedding import Embedding
from convexdsl_ipm.kkt.limits import Limits
from convexdsl_ipm.kkt.placement import Placement
from convexdsl_ipm.kkt.schur import MatrixInequalities, MatrixVariables
from convexdsl_ipm.kkt.sparse_cones import OnColumns, OnRows
from convexdsl_ipm.semidefinite import Entries, has_blocks, matrix_variables

Mask = NDArray[np.bool_]


class _SparseCone(ConeBatch, SparseScaling, Protocol): ...


@dataclass(frozen=True)
class Layout:
    embedding: Embedding
    orthant: Orthant  # the first of the cones
    cones: list[ConeBatch]
    placements: list[Placement]


@dataclass(frozen=True)
class _Part:
    """Some of a set's rows, and how to build their batch once its first pair is known."""

    rows: Integers
    build: Callable[[int], tuple[ConeBatch, Placement]]


def lay_out(program: Program, fold_cones: bool) -> Layout:
    parts = _parts(program, fold_cones) if program.sets else []
    cone_rows = np.concatenate(
        [np.empty(0, np.int32), *(part.rows for part in parts)], dtype=np.int32
    )
    embedding = Embedding(program, cone_rows)
    first = embedding.limits
    orthant = Orthant(first)
    limits: list[Placement] = [Limits(embedding, orthant.stiffness)] if first or not parts else []
    layout = Layout(embedding, orthant, [orthant], limits)
    for part in parts:
        cone, placement = part.build(first)
        layout.cones.append(cone)
        layout.placements.append(placement)
        first += len(part.rows)
    return layout


def _parts(program: Program, fold_cones: bool) -> list[_Part]:
    # The columns of matrix variables leave the system, so no other cone can be folded onto them.
    taken = np.zeros(program.columns, dtype=bool)
    blocks = [(batch, np.arange(r.start, r.stop, dtype=np.int32)) for batch, r in program.blocks()]
    matrix_parts = list(_matrix_parts(program, taken))
    taken |= not fold_cones
    return [
        part
        for batch, rows in blocks
        if not isinstance(batch, Semidefinite)
        for part in _sparse_parts(program, batch, rows, taken)
    ] + matrix_parts


def _matrix_parts(program: Program, taken: Mask) -> Iterator[_Part]:
    def inequalities(orders: Integers, rows: Integers, first: int) -> tuple[ConeBatch, Placement]:
        cone = SemidefiniteBatch(first, orders, variable=False)
        return cone, MatrixInequalities(cone, program, rows)

    def variables(orders: Integers, rows: Integers, first: int) -> tuple[ConeBatch, Placement]:
        cone = SemidefiniteBatch(first, orders, variable=True)
        return cone, MatrixVariables(cone, program, rows, *_single_entries(program, rows))

    if not has_blocks(program):
        return
    entries = Entries(program)
    rows, is_variable = entries.rows, matrix_variables(entries)
    for members, build in ((~is_variable, inequalities), (is_variable, variables)):
        if members.any():
            own = rows if members.all() else rows[members.repeat(entries.sizes)]
            if build is variables:
                taken[_single_entries(program, own)[0]] = True
            yield _Part(own, partial(build, entries.orders[members], own))


def _sparse_parts(
    program: Program, batch: ConvexSet, rows: Integers, taken: Mask
) -> Iterator[_Part]:
    """Cones on single columns leave the system; the others keep their rows."""

    def on_rows(members: Mask, own: Integers, first: int) -> tuple[ConeBatch, Placement]:
        cone = _sparse_cone(batch, members, first)
        return cone, OnRows(cone, first, program.columns + own)

    def on_columns(members: Mask, own: Integers, first: int) -> tuple[ConeBatch, Placement]:
        cone = _sparse_cone(batch, members, first)
        return cone, OnColumns(cone, first, program.columns + own, *_single_entries(program, own))

    single = _on_single_columns(program, batch.sizes, rows, taken)
    for members, build in ((single, on_columns), (~single, on_rows)):
        if members.any():
            own = rows[np.repeat(members, batch.sizes)]
            yield _Part(own, partial(build, members, own))


def _sparse_cone(batch: ConvexSet, members: Mask, first: int) -> _SparseCone:
    if isinstance(batch, SecondOrder | RotatedSecondOrder):
        return SecondOrderBatch(first, batch.sizes[members], isinstance(batch, RotatedSecondOrder))
    if isinstance(batch, Exponential):
        return NonsymmetricBatch(first, ExponentialBarrier(int(members.sum())))
    if isinstance(batch, Power):
        return NonsymmetricBatch(first, PowerBarrier(batch.exponents[members]))
    raise Unsupported(f"the interior-point solver has no {type(batch).__name__} cone")


def _single_entries(program: Program, rows: Integers) -> tuple[Integers, Floats]:
    """The column and value of each row's first entry; both are 0 for an empty row."""
    matrix = program.matrix
    filled = matrix.indptr[rows + 1] > matrix.indptr[rows]
    columns, factors = np.zeros(len(rows), np.int32), np.zeros(len(rows))
    columns[filled] = matrix.indices[matrix.indptr[rows[filled]]]
    factors[filled] = matrix.data[matrix.indptr[rows[filled]]]
    return columns, factors


def _on_single_columns(program: Program, sizes: Integers, rows: Integers, taken: Mask) -> Mask:
    """Which cones have at most one entry in each row, and no column twice or taken."""
    counts = program.matrix.indptr[rows + 1] - program.matrix.indptr[rows]
    members = np.repeat(np.arange(len(sizes)), sizes)
    single = np.bincount(members, counts > 1, len(sizes)) == 0
    candidates = single[members] & (counts == 1)
    columns, owners = _single_entries(program, rows[candidates])[0], members[candidates]
    single[owners[taken[columns]]] = False
    keys = np.sort(owners * program.columns + columns)
    single[keys[1:][keys[1:] == keys[:-1]] // max(program.columns, 1)] = False
    return single & (np.bincount(members, counts, len(sizes)) > 0)
