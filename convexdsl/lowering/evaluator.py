"""Evaluates expressions for all the members of a frame at once.

This class knows data. Its subclasses say what a variable is: columns of a program, or numbers.
No expression is ever evaluated in an empty frame, so filters apply before bodies.
"""

from collections.abc import Callable
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from convexdsl import model
from convexdsl.atoms import ATOMS, Atom
from convexdsl.errors import ModelError
from convexdsl.lowering import (
    algebra,
    blocks,
    calls,
    epigraphs,
    families,
    indexing,
    products,
    sets,
    sums,
    tables,
)
from convexdsl.lowering.arrays import (
    Affine,
    Axes,
    Labels,
    Numbers,
    Sparse,
    Value,
    labels_from,
    scalar,
    shape_of,
    whole_numbers,
    zeros,
)
from convexdsl.lowering.axes import Axis, anonymous
from convexdsl.lowering.frames import Frame, Ragged
from convexdsl.program import Floats
from convexdsl.tracing.traced import called

if TYPE_CHECKING:
    from convexdsl.lowering.values import Values

_SEEN = object()
_UNKNOWN_LENGTH = model.Positions()


def blame(error: ModelError, culprit: Any) -> None:
    """Gives an error the place of a node or a statement, unless it has a closer one."""
    if error.place is None and culprit.span is not None:
        error.place = culprit.span.place()


class blaming:
    """Places the errors raised inside. Infinities and NaN are checked for, so NumPy keeps quiet."""

    def __init__(self, culprit: Any) -> None:
        self._culprit, self._quiet = culprit, np.errstate(all="ignore")

    def __enter__(self) -> None:
        self._quiet.__enter__()

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        self._quiet.__exit__(kind, error, trace)
        if isinstance(error, ModelError):
            blame(error, self._culprit)
        elif isinstance(error, MemoryError):
            raise ModelError("there is not enough memory for this", self._culprit.span) from None


class Evaluator:
    blaming = staticmethod(blaming)
    variables_are_columns = False

    def __init__(self, values: "Values") -> None:
        self.values = values
        self.root = Frame()
        self._token = object()  # keys the memos; the evaluator itself would make a cycle

    def evaluate(self, node: model.Expr, frame: Frame) -> Value:
        if leaf := _LEAVES.get(type(node)):
            try:
                return leaf(self, node, frame)
            except ModelError as error:
                blame(error, node)
                raise
        if not node.free_indices:
            frame = self.root
        # A value is kept from its second use on, so that sharing costs neither time nor memory.
        # What makes columns, or has a name, is kept from its first.
        known = frame.memo.get((self._token, node))
        if known is not None and known is not _SEEN:
            return known
        value = self._compute(node, frame)
        keep = known is _SEEN or self.is_kept(node)
        if keep and isinstance(value, Affine):
            value = value.compacted()
        frame.memo[self._token, node] = value if keep else _SEEN
        return value

    def named(self, let: model.LetRef) -> Value:
        return self.evaluate(let.body, self.root)

    def is_kept(self, node: model.Expr) -> bool:
        return isinstance(node, model.LetRef)

    def _compute(self, node: model.Expr, frame: Frame) -> Value:
        try:
            value = _OPERATIONS[type(node)](self, node, frame)
            if not node.has_variables and isinstance(node, _ARITHMETIC):
                _refuse_nan(value, node, frame)
            return value
        except ModelError as error:
            blame(error, node)
            if not isinstance(error, Ragged) or node.rank:
                raise
            groups = error.groups(frame)
        parts = [(self.for_each(node, Frame(frame, rows)), rows.__getitem__) for rows in groups]
        return algebra.scatter(parts, frame.count, ())

    def for_each(self, node: model.Expr, frame: Frame) -> Value:
        """The value with an array for every row, even if they are all the same."""
        value = self.evaluate(node, frame)
        return self.spread(value, frame.count, value.axes)

    def labels(self, node: model.Expr, frame: Frame) -> Value:
        """The value where labels are wanted, so that a table's column is not read as numbers."""
        with blaming(node):
            if isinstance(node, model.Column):
                return self.values.keys(node.table, node.name)
            if isinstance(node, model.Index) and isinstance(node.base, model.Column):
                return indexing.select(self, self.labels(node.base, frame), node, frame)
        return self.evaluate(node, frame)

    def axis(self, members: model.Set) -> Axis:
        return self.values.axis(members)

    def size(self, node: model.Expr, frame: Frame) -> int:
        """A whole number that fixes a shape."""
        with blaming(node):
            sizes = whole_numbers(self.evaluate(node, frame), "a size")
            if (sizes != sizes[0]).any():
                raise Ragged(frame, sizes)
            if sizes[0] < 0:
                raise ModelError(f"a size can't be negative, and this is {sizes[0]}")
        return int(sizes[0])

    def known_axes(self, axes: tuple[model.Set, ...]) -> Axes:
        """The axes of something that is not evaluated; empty where only its value would tell."""
        return tuple(
            anonymous(0) if axis.free_indices or axis == _UNKNOWN_LENGTH else self.axis(axis)
            for axis in axes
        )

    def spread(self, value: Value, batch: int, axes: Axes) -> Value:
        if isinstance(value, Affine):
            value = self.before_copying(
                value, prod(shape_of(batch, axes)) // max(value.array.size, 1)
            )
        return algebra.broadcast(value, batch, axes)

    def add(self, values: list[Value]) -> Value:
        return algebra.add(self._before_broadcasting(values))

    def _before_broadcasting(self, values: list[Value]) -> list[Value]:
        size = max(value.shape[0] for value in values) * max(prod(v.shape[1:]) for v in values)
        return [
            self.before_copying(value, size // value.array.size)
            if isinstance(value, Affine) and 0 < value.array.size < size
            else value
            for value in values
        ]

    def before_copying(self, value: Affine, copies: int) -> Affine:
        """An equal value, which may be cheaper to repeat."""
        return value

    def written_out(self, terms: Affine) -> Affine:
        """An equal value, whose entries are equal only if their terms are."""
        return terms

    def variable(self, declaration: model.Variable) -> Value:
        """Only its size can matter to data."""
        axes = self.known_axes(declaration.axes)
        return Numbers(zeros(shape_of(1, axes)), axes)

    def multiply(self, left: Value, right: Value) -> Value:
        if isinstance(left, Affine) and isinstance(right, Affine):
            raise ModelError("this multiplies variables by variables")
        return algebra.multiply(*self._before_broadcasting([left, right]))

    def divide(
        self, numerator: Value, denominator: Value, node: model.Quotient, frame: Frame
    ) -> Value:
        if isinstance(denominator, Affine):
            raise ModelError("this divides by a variable")
        divisors = denominator.array
        if not divisors.all():
            place = calls.place_of(divisors == 0, denominator, node.denominator, frame)
            raise ModelError(f"division by zero{place}", node.denominator.span)
        if isinstance(numerator, Affine):
            return self.multiply(numerator, Numbers(1 / divisors, denominator.axes))
        return algebra.entrywise(np.divide, [numerator, denominator])

    def matmul(self, left: Value, right: Value) -> Value:
        """Of two matrices that fit."""
        if not (isinstance(left, Affine) and isinstance(right, Affine)):
            return products.matmul(left, right)
        return algebra.sum_last(self.multiply(*products.paired_entries(left, right)), 1)

    def cumulative(self, value: Affine) -> Affine:
        """Running sums along the last axis."""
        return products.running_sums(value)

    def check_argument(
        self, value: Value, atom: Atom, position: int, node: model.Expr, frame: Frame | None
    ) -> None:
        """An argument without variables, which must be in the function's domain."""
        calls.require_domain(value, atom, position, node, frame)

    def apply(self, atom: Atom, *arguments: Any) -> Floats:
        return called(_value_of, atom, *arguments)

    def epigraph(self, atom: Atom, uses: epigraphs.Uses) -> Affine:
        """A t for each use, with (t, z) in the atom's epigraph."""
        raise ModelError(f"{atom.name} is not affine")

    def quadratic(self, node: model.Quadratic, frame: Frame) -> Value:
        if node.root:
            return self.evaluate(model.Call(ATOMS["sqrt"], (node.body,), span=node.span), frame)
        return self.evaluate(node.body, frame)

    def quadratic_form(self, vector: Affine, matrix: Value) -> Value:
        """x'Px, for a one-column x."""
        return algebra.sum_last(self.multiply(vector, products.matmul(matrix, vector)), 2)


def _value_of(atom: Atom, *arguments: Any) -> Floats:
    return np.asarray(epigraphs.attempt(atom, atom.value, *arguments), float)


def _refuse_nan(value: Value, node: model.Expr, frame: Frame) -> None:
    if isinstance(value, Labels):
        return
    if np.isnan(value.numbers if isinstance(value, Sparse) else value.array).any():
        place = calls.place_of(np.isnan(value.array), value, node, frame)
        hint = "inf - inf, 0 * inf and a fractional power of a negative number have no value"
        if isinstance(node, model.Call) and node.atom.value:
            hint = f"an argument is outside the domain of {node.atom.name}"
        raise ModelError(f"this is not a number{place}", hint=hint)


def _matmul(evaluator: Evaluator, node: model.MatMul, frame: Frame) -> Value:
    left, right = evaluator.evaluate(node.left, frame), evaluator.evaluate(node.right, frame)
    product = evaluator.matmul(*products.as_factors(left, right))
    return product.reshape(product.shape[0], product.axes[: node.rank])


def _transpose(evaluator: Evaluator, node: model.Transpose, frame: Frame) -> Value:
    value = evaluator.evaluate(node.operand, frame)
    if not node.rank:
        return value
    flipped = algebra.transpose(products.as_matrix(value))
    return flipped.reshape(flipped.shape[0], flipped.axes[: node.rank])


def _quotient(evaluator: Evaluator, node: model.Quotient, frame: Frame) -> Value:
    numerator = evaluator.evaluate(node.numerator, frame)
    return evaluator.divide(numerator, evaluator.evaluate(node.denominator, frame), node, frame)


def _power(evaluator: Evaluator, node: model.Power, frame: Frame) -> Value:
    return calls.entrywise(evaluator, ATOMS["power"], (node.base, node.exponent), frame)


def _array(_: Evaluator, node: model.Array, __: Frame) -> Value:
    return Numbers(node.values[None], tuple(map(anonymous, node.values.shape)))


Handler = Callable[[Evaluator, Any, Frame], Value]

_ARITHMETIC = (
    model.Sum,
    model.Product,
    model.Quotient,
    model.Power,
    model.MatMul,
    model.Call,
    model.Reduce,
)

_LEAVES: dict[type, Handler] = {
    model.Number: lambda _, node, __: scalar(node.value),
    model.Text: lambda _, node, __: labels_from(np.array([node.value])),
    model.Array: _array,
    model.IndexName: lambda _, node, frame: frame.index(node.name),
    model.Extent: lambda e, node, _: scalar(e.values.parameter(node.name).shape[node.dim]),
    model.Param: lambda e, node, _: e.values.parameter(node.name),
    model.Var: lambda e, node, _: e.variable(node.declaration),
}

_OPERATIONS: dict[type, Handler] = {
    model.Sum: lambda e, node, frame: e.add(sums.terms(e, node, frame)),
    model.Negate: lambda e, node, frame: algebra.negate(e.evaluate(node.operand, frame)),
    model.Product: lambda e, n, frame: e.multiply(
        e.evaluate(n.left, frame), e.evaluate(n.right, frame)
    ),
    model.Quotient: _quotient,
    model.Power: _power,
    model.MatMul: _matmul,
    model.Transpose: _transpose,
    model.Index: lambda e, n, frame: indexing.select(e, e.evaluate(n.base, frame), n, frame),
    model.Call: calls.call,
    model.Quadratic: lambda e, node, frame: e.quadratic(node, frame),
    model.LetRef: lambda e, node, _: e.named(node),
    model.Applied: lambda e, node, frame: e.evaluate(node.body, frame),
    model.Conditional: families.conditional,
    model.Reduce: families.reduce,
    model.Comprehension: families.comprehension,
    model.Vector: blocks.vector,
    model.Block: blocks.block,
    model.Cardinality: sets.cardinality,
    model.Member: sets.member,
    model.Load: tables.load,
    model.Column: tables.column,
    model.Columns: tables.columns,
    model.ColumnNames: tables.column_names,
    model.Keyed: tables.keyed,
    model.Labelled: tables.dictionary,
}
