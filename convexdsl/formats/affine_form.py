"""A Program as CBF and SDPA hold it: a linear objective, and affine rows in cones."""

from dataclasses import dataclass, replace
from math import sqrt
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from convexdsl.atoms import ATOMS
from convexdsl.cones import RotatedSecondOrder
from convexdsl.errors import ModelError
from convexdsl.formats.problem import triangle, zero_matrix
from convexdsl.limits import MAX_FACTORED_ORDER
from convexdsl.program import Floats, Program
from convexdsl.ragged import Indices
from convexdsl.sparse import canonical


@dataclass(frozen=True)
class Limits:
    """Rows [A b] for Ax + b: the linear rows and the bounds, each side by itself."""

    zero: Any
    nonnegative: Any

    @staticmethod
    def of(program: Program) -> "Limits":
        parts = [program.matrix[: program.linear_rows], sparse.eye_array(program.columns)]
        rows = sparse.vstack(parts, format="csr")
        lower = np.append(program.row_lower, program.lower)
        upper = np.append(program.row_upper, program.upper)
        equal = lower == upper
        below, above = np.isfinite(lower) & ~equal, np.isfinite(upper) & ~equal
        sides = [affine(rows[below], -lower[below]), affine(-rows[above], upper[above])]
        return Limits(affine(rows[equal], -lower[equal]), sparse.vstack(sides, format="csr"))


def affine(matrix: Any, offset: Floats) -> Any:
    """The matrix with the offset as one more column."""
    return canonical(sparse.hstack([matrix, sparse.csr_array(offset[:, None])], format="csr"))


def with_linear_objective(program: Program) -> Program:
    """½ x'Px becomes a new last column t, with 2·t·1 ≥ |Fx|² and F'F = P."""
    if not program.quadratic.nnz:
        return program
    root = _root(program.quadratic)
    head = sparse.csr_array(np.array([[1.0], [0.0]]))
    matrix = sparse.block_array([[program.matrix, None], [None, head], [root, None]])
    return replace(
        program,
        quadratic=zero_matrix(program.columns + 1),
        cost=np.append(program.cost, 1.0),
        lower=np.append(program.lower, -np.inf),
        upper=np.append(program.upper, np.inf),
        matrix=canonical(matrix),
        offset=np.concatenate([program.offset, [0.0, 1.0], np.zeros(root.shape[0])]),
        sets=(*program.sets, RotatedSecondOrder(np.array([2 + root.shape[0]], np.int32))),
        integer=None if program.integer is None else np.append(program.integer, False),
    )


def _root(quadratic: Any) -> Any:
    """Each group of columns that P couples is factored as a dense matrix."""
    _, groups = connected_components(quadratic, directed=False)
    sizes = np.bincount(groups)
    if sizes.max() > MAX_FACTORED_ORDER:
        message = f"the quadratic objective couples {sizes.max():,} variables"
        hint = "an .mps or .lp file holds it as it is"
        raise ModelError(f"{message}, and a cone can be made of {MAX_FACTORED_ORDER:,}", hint=hint)
    picks, diagonal = sparse.eye_array(len(groups), format="csr"), quadratic.diagonal()
    alone = np.flatnonzero((sizes[groups] == 1) & (diagonal > 0))
    parts = [picks[alone] * np.sqrt(diagonal[alone, None])]
    order, ends, factor = (
        np.argsort(groups, kind="stable"),
        np.cumsum(sizes),
        ATOMS["psd_root"].value,
    )
    assert factor is not None
    for group in np.flatnonzero(sizes > 1):
        coupled = order[ends[group] - sizes[group] : ends[group]]
        block = quadratic[coupled][:, coupled].toarray()
        try:
            root = factor(block)
        except ValueError:
            raise ModelError(
                "the quadratic objective is too near nonconvex to make a cone"
            ) from None
        parts.append(sparse.csr_array(root[root.any(axis=1)]) @ picks[coupled])
    return sparse.vstack(parts, format="csr")


def members(sizes: Indices, rows: Indices) -> tuple[Indices, Indices]:
    """The member of a batch that each row is in, and the row's place in that member."""
    ends = np.cumsum(sizes, dtype=np.int64)
    member = np.searchsorted(ends, rows, side="right")
    return member, rows - (ends - sizes)[member]


def unpacked(places: Indices, values: Floats) -> tuple[Indices, Indices, Floats]:
    """The row, column and value in the lower triangle, of entries that `Semidefinite` packs."""
    rows = ((np.sqrt(8.0 * places + 1) - 1) // 2).astype(np.int64)
    columns = places - triangle(rows)
    return rows, columns, np.where(rows == columns, values, values / sqrt(2))
