"""Products of matrices, and whether a matrix of data is semidefinite."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from convexdsl.atoms import Sign
from convexdsl.convexity.algebra import Monomial, monomial, ratio
from convexdsl.convexity.facts import Scope
from convexdsl.convexity.signs import Signs
from convexdsl.definiteness import negative_curvature
from convexdsl.model import (
    Call,
    Expr,
    Index,
    MatMul,
    Negate,
    Number,
    Param,
    Range,
    Sum,
    Transpose,
    is_declared,
    multiply,
    negate,
    see_through,
    transpose,
)
from convexdsl.tracing.traced import called


@dataclass(frozen=True)
class Chain:
    """A scalar weight times a product of matrices and vectors, none of them a product itself."""

    weight: Monomial
    links: tuple[Expr, ...]

    def __mul__(self, other: "Chain") -> "Chain":
        return Chain(self.weight * other.weight, self.links + other.links)

    def transposed(self) -> "Chain":
        return Chain(self.weight, tuple(map(transpose, reversed(self.links))))

    def mirrored(self) -> tuple[Monomial, Expr, Expr | None] | None:
        """The w, r and M, if the chain is w * r' * M * r with M data or absent."""
        weight, links = self.weight, self.links
        depth = 0
        while 2 * depth + 2 <= len(links):
            scale = ratio(transpose(links[depth]), links[-1 - depth])
            if scale is None:
                break
            weight *= monomial(Number(scale))
            depth += 1
        middle = links[depth : len(links) - depth]
        if not depth or any(link.has_variables for link in middle):
            return None
        return weight, _multiplied(links[-depth:]), _multiplied(middle) if middle else None


def chain(expression: Expr) -> Chain:
    opened = see_through(expression)
    if isinstance(opened, MatMul):
        return chain(opened.left) * chain(opened.right)
    if isinstance(opened, Transpose):
        return chain(opened.operand).transposed()
    product = monomial(opened)
    arrays = [part for part in product.constants + product.factors if part[0].rank]
    scalars = Monomial(product.sign, tuple(part for part in product.constants if not part[0].rank))
    is_scaled = len(arrays) == 1 and arrays[0][1] == 1 and arrays[0][0] is not opened
    if is_scaled and all(base.rank for base, _ in product.factors):
        return Chain(scalars, ()) * chain(arrays[0][0])
    return Chain(Monomial(), (expression,))


def inner_sides(expression: Expr) -> tuple[Expr, Expr] | None:
    """The two arrays of an inner product, whether it is written dot(x, y) or x' * y."""
    match expression:
        case Call(key="dot", arguments=(left, right)):
            return left, right
        case MatMul(row, right) if not expression.rank:
            column = chain(row).transposed()
            return column.weight.times(_multiplied(column.links)), right
    return None


def _multiplied(links: tuple[Expr, ...]) -> Expr:
    """From the right, so that a vector there keeps each step a vector."""
    return reduce(lambda right, left: multiply(left, right), reversed(links))


class Definiteness:
    """Whether the symmetric part of a matrix is positive (1) or negative (-1) semidefinite."""

    def __init__(self, signs: Signs) -> None:
        self.signs = signs
        self._known: dict[tuple[Expr, Scope, int], bool] = {}

    def orientation(self, matrix: Expr, scope: Scope) -> int:
        """0 if neither is proved."""
        if not _lines_up(matrix):
            return 0
        for use_data in (False, True):
            for side in (1, -1):
                if self._holds(matrix, side, scope, use_data):
                    return side
        return 0

    def _holds(self, matrix: Expr, side: int, scope: Scope, use_data: bool) -> bool:
        if not matrix.rank:
            return self._is_signed(matrix, side, scope)
        if self._by_structure(see_through(matrix), side, scope, use_data):
            return True
        if not use_data:
            return False
        if scope and isinstance(matrix, Param) and self._holds(matrix, side, (), True):
            return True
        key = (matrix, scope, side)
        if key not in self._known:
            self._known[key] = self._by_data(matrix, side, scope)
        return self._known[key]

    def _is_signed(self, data: Expr, side: int, scope: Scope) -> bool:
        return self.signs.of(data, scope) in (Sign.NONNEG if side > 0 else Sign.NONPOS)

    def _by_structure(self, matrix: Expr, side: int, scope: Scope, use_data: bool) -> bool:
        def holds(part: Expr, sign: int = side) -> bool:
            return self._holds(part, sign, scope, use_data)

        match matrix:
            case Param(declaration):
                return side > 0 and not declaration.attributes.isdisjoint({"psd", "pd"})
            case Index(Param() as family, (*outer, rows, columns)) if rows == columns:
                is_member = all(isinstance(part, Expr) and not part.rank for part in outer)
                return is_member and self._by_structure(family, side, scope, False)
            case Transpose(operand):
                return holds(operand)
            case Negate(operand):
                return holds(operand, -side)
            case Sum(parts):
                # A part that fails says nothing of the whole, so data is kept for the whole.
                return all(self._holds(part, side, scope, False) for part in parts)
            case Call(key="eye" | "cov" | "ones" | "zeros" | "sqrtm"):
                return side > 0
            case Call(key="diag", arguments=(entries,)):
                return self._is_signed(entries, side, scope)
            case Call(key="inv" | "pinv", arguments=(inner,)):
                return holds(inner)
        product = chain(matrix)
        if mirrored := product.mirrored():
            weight, _, middle = mirrored
        elif len(product.links) == 1 and product.links[0] != matrix:
            weight, middle = product.weight, product.links[0]
        else:
            return False
        side *= self.signs.orientation(weight.expression(), scope)
        if middle is None or not side:
            return side > 0
        return _lines_up(middle) and holds(middle, side)

    def _by_data(self, matrix: Expr, side: int, scope: Scope) -> bool:
        evidence = self.signs.evidence
        data = evidence.data(matrix, scope)
        if data is not None:
            found = called(_is_semidefinite, side * data)
        elif isinstance(matrix, Param) and matrix.declaration.value is not None:
            found = self._holds(matrix.declaration.value, side, (), True)
        else:
            found = False
        if found:
            evidence.assume(matrix if side > 0 else negate(matrix), scope, "psd")
        return found


def _lines_up(matrix: Expr) -> bool:
    """Whether row k and column k are sure to have one label, as a test on the numbers needs."""
    labelled = any(is_declared(axis) and not isinstance(axis, Range) for axis in matrix.axes)
    return not labelled or len(set(matrix.axes)) == 1


def _is_semidefinite(data: Any) -> bool:
    """For a sparse matrix or a stack of dense ones, which are tested as the blocks of one."""
    if data.shape[-1] != data.shape[-2]:
        return False
    if isinstance(data, np.ndarray):
        if not data.size or not np.isfinite(data).all():
            return not data.size
        data = data[0] if len(data) == 1 else _block_diagonal(data)
    return negative_curvature(data + data.T) is None


def _block_diagonal(stack: Any) -> Any:
    from scipy.sparse import bsr_array

    peaks = abs(stack).max(axis=(1, 2), keepdims=True)
    places = np.arange(len(stack) + 1)
    return bsr_array((stack / np.where(peaks > 0, peaks, 1.0), places[:-1], places)).tocsr()
