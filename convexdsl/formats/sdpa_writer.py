"""Writes SDPA's sparse format: minimise c'x subject to Σ x_k F_k - F_0 ⪰ 0."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from convexdsl.cones import RotatedSecondOrder, SecondOrder, Semidefinite
from convexdsl.errors import ModelError
from convexdsl.formats.affine_form import Limits, affine, members, unpacked, with_linear_objective
from convexdsl.formats.problem import Problem
from convexdsl.formats.writing import lines
from convexdsl.program import Program
from convexdsl.ragged import Indices

Entries = tuple[Any, ...]  # arrays: column of [A b], block, row and column in it, and value


def write(problem: Problem) -> Iterator[str]:
    _require_fit(problem.program)
    program = with_linear_objective(problem.program)
    columns, cost = program.columns, program.cost
    limits = Limits.of(program)
    diagonal = sparse.vstack([limits.zero, -limits.zero, limits.nonnegative], format="coo")
    if not diagonal.shape[0] and not program.sets:
        diagonal = affine(sparse.csr_array((1, columns)), np.ones(1)).tocoo()  # 1 ≥ 0
    size = diagonal.shape[0]
    found = [(diagonal.col, 0 * diagonal.row, diagonal.row, diagonal.row, diagonal.data)]
    if program.constant:
        # The format has no constant, so one more variable is held at or above it.
        cost = np.append(cost, 1.0)
        places = [size, size]
        found.append(([columns + 1, columns], [0, 0], places, places, [1, -program.constant]))
        size += 1
    orders = [-size] if size else []
    for batch, span in program.blocks():
        rows = affine(program.matrix[span], program.offset[span])
        blocks = _semidefinite if isinstance(batch, Semidefinite) else _arrows
        added, (column, block, *rest) = blocks(batch, rows)
        found.append((column, block + len(orders), *rest))  # type: ignore[arg-type]
        orders += added.tolist()

    column, block, row, across, value = map(np.concatenate, zip(*found, strict=True))
    matrix = np.where(column == columns, 0, np.minimum(column, columns) + 1)
    fields = matrix, block + 1, row + 1, across + 1, np.where(matrix == 0, -value, value)
    order = np.lexsort(fields[3::-1])
    if problem.maximize:
        yield '" The objective is negated: the maximum is minus this minimum.\n'
    yield f"{len(cost)}\n{len(orders)}\n{' '.join(map(str, orders))}\n"
    yield " ".join(map(str, cost.tolist())) + "\n"
    yield from lines("%s %s %s %s %s\n", *(field[order] for field in fields))


def _require_fit(program: Program) -> None:
    if program.integer is not None:
        hint = "a .cbf file keeps them, and --relax drops integrality"
        raise ModelError("an SDPA file cannot hold integer variables", hint=hint)
    if not all(
        isinstance(b, Semidefinite | SecondOrder | RotatedSecondOrder) for b in program.sets
    ):
        hint = "a .cbf file holds every cone"
        raise ModelError("an SDPA file cannot hold exponential or power cones", hint=hint)


def _semidefinite(batch: Any, rows: Any) -> tuple[Indices, Entries]:
    entries = rows.tocoo()
    block, place = members(batch.sizes, entries.row)
    down, across, values = unpacked(place, entries.data)
    return batch.orders, (entries.col, block, across, down, values)


def _arrows(batch: Any, rows: Any) -> tuple[Indices, Entries]:
    """t ≥ |z| as [t z'; z tI] ⪰ 0, and 2uv ≥ |z|² as [u z'; z 2vI] ⪰ 0."""
    rotated = int(isinstance(batch, RotatedSecondOrder))
    orders = np.maximum(batch.sizes - rotated, 1 + rotated)
    block, place = members(batch.sizes, np.arange(rows.shape[0]))
    in_top = np.flatnonzero((place == 0) | (place > rotated))
    below, depth = members(orders - 1, np.arange((orders - 1).sum()))
    sources = np.append(in_top, np.flatnonzero(place == rotated)[below])
    block = np.append(block[in_top], below)
    down = np.append(np.zeros_like(in_top), depth + 1)
    across = np.append(np.maximum(place[in_top] - rotated, 0), depth + 1)
    entries = rows[sources].tocoo()
    at = entries.row
    values = np.where(down[at] > 0, 1 + rotated, 1) * entries.data
    return orders, (entries.col, block[at], down[at], across[at], values)
