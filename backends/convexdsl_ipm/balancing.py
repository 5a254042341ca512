"""Evens out cones whose entries have turned out to differ by many orders of magnitude.

In t ≥ z⁴ with z near 1e5, the cone holds (1e20, 1, 1e5), and no scaling that treats its rows alike
helps. But x^a y^(1-a) ≥ |z| is unchanged by the factors (α, β, α^a β^(1-a)), and so is a rotated
cone, with a = ½. The exponential cone is unchanged by (x, y, z) → (x - cy, y, z/e^c). A
second-order cone is a rotated one in the sum and the difference of its head and any other entry.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array, diags_array

from convexdsl import ragged
from convexdsl.backend import Reformulation
from convexdsl.cones import Exponential, Power, RotatedSecondOrder, SecondOrder
from convexdsl.program import Floats, Integers, Program
from convexdsl.ragged import Indices
from convexdsl.sparse import canonical

_LOPSIDED = np.log(1e6)
_BOOSTED = 1e3, 1e13  # sum over difference; beyond, the difference is rounding


def balanced(program: Program, x: Floats) -> Reformulation | None:
    """The program with those cones' entries near 1 at x; None if no batch is lopsided."""
    sizes = (np.abs(program.matrix) @ np.abs(x) + np.abs(program.offset)).clip(1e-60, 1e60)
    rows, shears = np.ones(program.rows), np.zeros(program.rows)
    partners = np.arange(program.rows)  # of which each row gains its shear's multiple
    for batch, block in program.blocks():
        heads = block.start + ragged.starts(batch.sizes)
        if isinstance(batch, Power | RotatedSecondOrder):
            first, second = sizes[heads], sizes[heads + 1]
            if np.median(np.abs(np.log(first / second))) > _LOPSIDED:
                share = batch.exponents if isinstance(batch, Power) else 0.5
                rows[block] = np.repeat(first**-share * second ** (share - 1), batch.sizes)
                rows[heads], rows[heads + 1] = 1 / first, 1 / second
        elif isinstance(batch, Exponential):
            shifts = np.log(sizes[heads + 2] / sizes[heads + 1])
            if np.median(shifts) > _LOPSIDED:
                shears[heads], rows[heads + 2] = -shifts, np.exp(-shifts)
                partners[heads] += 1
        elif isinstance(batch, SecondOrder):
            values = (program.matrix @ x + program.offset)[block]
            head, other, ratio = _largest_tails(values, batch.sizes)
            head, other = block.start + head, block.start + other
            # The sum shrinks by √|ratio| and the difference grows by it.
            root = np.sqrt(np.abs(ratio))
            rows[head] = rows[other] = (root + 1 / root) / 2
            shears[head] = shears[other] = np.sign(ratio) * (1 / root - root) / 2
            partners[head], partners[other] = other, head
    if (rows == 1).all() or not np.isfinite(rows).all():
        return None
    places = np.arange(program.rows), partners
    change = canonical(diags_array(rows) + coo_array((shears, places), shape=(program.rows,) * 2))
    return Reformulation(
        replace(program, matrix=canonical(change @ program.matrix), offset=change @ program.offset),
        solution=lambda x, y: (x, change.T @ y),
        farkas=lambda y: change.T @ y,
        ray=lambda direction: direction,
    )


@np.errstate(all="ignore")
def _largest_tails(values: Floats, sizes: Integers) -> tuple[Indices, Indices, Floats]:
    """Of the lopsided cones: the head t, the largest other entry z, and ±(t + |z|)/(t - |z|) with
    the sign of z. The difference is the one that would put the point on the boundary."""
    heads, owners = ragged.starts(sizes), ragged.owners(sizes)
    squares = values**2
    squares[heads] = -1
    others = np.lexsort((-squares, owners))[heads]
    squares[heads] = squares[others] = 0
    ratios = (values[heads] + np.abs(values[others])) ** 2 / np.bincount(owners, squares)
    lopsided = (sizes > 2) & (_BOOSTED[0] < ratios) & (ratios < _BOOSTED[1])
    return heads[lopsided], others[lopsided], np.copysign(ratios, values[others])[lopsided]
