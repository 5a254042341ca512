"""Calls of functions that are not affine: their values on data, their epigraphs on variables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from convexdsl import model
from convexdsl.atoms import Atom, Domain, Kind, Shape
from convexdsl.errors import ModelError
from convexdsl.lowering import algebra, epigraphs, products, quadratics, rearranging, symmetry
from convexdsl.lowering.arrays import Affine, Axes, Numbers, Sparse, Value, as_affine
from convexdsl.lowering.axes import anonymous, describe, entry_name
from convexdsl.lowering.epigraphs import Uses
from convexdsl.lowering.frames import Frame
from convexdsl.lowering.joins import Indices, Mask, runs
from convexdsl.syntax import instantiate

if TYPE_CHECKING:
    from convexdsl.lowering.evaluator import Evaluator

Arguments = Sequence[model.Expr]

# Closed ends are allowed: there a function takes its limit.
LOWEST = {Domain.NONNEG: 0.0, Domain.POSITIVE: 0.0, Domain.ABOVE_MINUS_ONE: -1.0}
_SAME_WITH_ONE_ZERO = ("norm", "norm_fro", "sum_squares", "max", "min")


@dataclass(frozen=True)
class Groups:
    """Scalars in consecutive groups, one group for each entry of a result."""

    entries: Value
    lengths: Indices
    batch: int
    axes: Axes


def call(evaluator: "Evaluator", node: model.Call, frame: Frame) -> Value:
    atom = node.atom
    if function := rearranging.FUNCTIONS.get(atom.key):
        return function(evaluator, node, frame)
    if atom.key == "quad_form":
        return _quadratic_form(evaluator, node, frame)
    if text := _definition(evaluator, node):
        names = [parameter.name for parameter in atom.parameters]
        return evaluator.evaluate(
            instantiate(text, dict(zip(names, node.arguments, strict=False))), frame
        )
    if atom.shape is Shape.ENTRYWISE:
        return entrywise(evaluator, atom, node.arguments, frame)
    if atom.shape is Shape.REDUCTION:
        return _reduction(evaluator, node, frame)
    return _of_matrices(evaluator, node, frame)


def _definition(evaluator: "Evaluator", node: model.Call) -> str:
    atom = node.atom
    if atom.value and not (node.has_variables and evaluator.variables_are_columns):
        return ""
    if atom.data_definition and not node.arguments[-1].has_variables:
        return atom.data_definition
    return (
        atom.matrix_definition
        if atom.matrix_definition and node.arguments[0].rank == 2
        else atom.definition
    )


def place_of(wrong: Mask, value: Value, node: model.Expr, frame: Frame) -> str:
    """Words for the first entry that is wrong, for the end of a message."""
    row, entry = divmod(int(wrong.argmax()), prod(wrong.shape[1:]))
    within = f" at entry {entry_name('', value.axes, entry)}" if value.axes else ""
    return within + (frame.describe(row, node.free_indices) if len(wrong) == frame.count else "")


def require_domain(
    value: Value, atom: Atom, position: int, node: model.Expr, frame: Frame | None
) -> None:
    parameter = atom.parameter(position)
    if parameter.domain not in LOWEST:
        return
    lowest = LOWEST[parameter.domain]
    if (wrong := (value.numbers if isinstance(value, Sparse) else value.array) < lowest).any():
        array = value.array
        wrong = array < lowest
        place = place_of(wrong, value, node, frame) if frame else ""
        raise ModelError(
            f"{atom.name} needs {parameter.name} to be {parameter.domain.value}, "
            f"and it is {array[wrong][0]:.6g}{place}",
            node.span,
        )


def _operands(
    evaluator: "Evaluator", atom: Atom, arguments: Arguments, frame: Frame, start: int = 0
) -> list[Value]:
    values = []
    for position, argument in enumerate(arguments[start:], start):
        value = evaluator.evaluate(argument, frame)
        if not isinstance(value, Affine):
            evaluator.check_argument(value, atom, position, argument, frame)
        values.append(value)
    return values


def _defaults(atom: Atom, given: int) -> list[Any]:
    return [
        parameter.default for parameter in atom.parameters[given:] if not parameter.keyword_only
    ]


def entrywise(evaluator: "Evaluator", atom: Atom, arguments: Arguments, frame: Frame) -> Value:
    values = _operands(evaluator, atom, arguments, frame)
    defaults = _defaults(atom, len(values))
    if not any(isinstance(value, Affine) for value in values):
        return algebra.entrywise(lambda *arrays: evaluator.apply(atom, *arrays, *defaults), values)
    values, batch, axes = algebra.aligned(values)
    flat = [algebra.flatten(evaluator.spread(value, batch, axes)) for value in values]
    varying = [value for k, value in enumerate(flat) if not atom.parameter(k).data]
    data = [value.array for k, value in enumerate(flat) if atom.parameter(k).data]
    count, width = flat[0].shape[0], len(varying)
    entries = varying[0]
    if width > 1:
        moves = [lambda entries, k=k: entries * width + k for k in range(width)]
        entries = algebra.scatter(list(zip(varying, moves, strict=True)), count * width, ())
    return _lowered(
        evaluator, atom, Groups(entries, np.full(count, width), batch, axes), data + defaults
    )


def _reduction(evaluator: "Evaluator", node: model.Call, frame: Frame) -> Value:
    atom = node.atom
    value = evaluator.evaluate(node.arguments[0], frame)
    if any(argument.free_indices for argument in node.arguments[1:]):
        value = evaluator.spread(value, frame.count, value.axes)
    if node.dim:
        value = algebra.move_axis(value, node.dim - 1, -1)
    axes = value.axes[:-1] if node.dim else ()
    count, length = prod(value.shape[: len(axes) + 1]), prod(value.shape[len(axes) + 1 :])
    if atom.needs_entries and count and not length:
        raise ModelError(f"this {atom.name} is over no entries, so it has no value")
    groups = Groups(algebra.flatten(value), np.full(count, length), value.shape[0], axes)
    if isinstance(value, Sparse) and atom.key in _SAME_WITH_ONE_ZERO:
        groups = _without_zeros(value, length, groups)
    return reduce_groups(evaluator, atom, groups, node.arguments, frame, value.axes[len(axes) :])


def _without_zeros(value: Sparse, length: int, groups: Groups) -> Groups:
    """The non-zeros of each group, and one zero if it has any."""
    owners = value.entries // length
    padded = np.flatnonzero(np.bincount(owners, minlength=len(groups.lengths)) < length)
    owners, numbers = np.append(owners, padded), np.append(value.numbers, np.zeros(len(padded)))
    entries = Numbers(numbers[np.argsort(owners, kind="stable")])
    return replace(groups, entries=entries, lengths=np.bincount(owners))


def reduce_groups(
    evaluator: "Evaluator",
    atom: Atom,
    groups: Groups,
    arguments: Arguments,
    frame: Frame,
    reduced: Axes = (),
) -> Value:
    """A reduction whose first argument has been laid out in groups, along the `reduced` axes."""
    if not isinstance(groups.entries, Affine | Sparse):
        evaluator.check_argument(groups.entries, atom, 0, arguments[0], None)
    others = [
        _one_an_entry(value, groups, reduced)
        if atom.parameter(position).kind is Kind.VECTOR
        else algebra.flatten(algebra.broadcast(value, groups.batch, groups.axes))
        for position, value in enumerate(_operands(evaluator, atom, arguments, frame, 1), 1)
    ]
    defaults = _defaults(atom, len(arguments))
    if not any(isinstance(value, Affine) for value in (groups.entries, *others)):
        data = [value.array for value in others] + defaults
        result = evaluator.apply(atom, groups.entries.array, groups.lengths, *data)
        return Numbers(result).reshape(groups.batch, groups.axes)
    data = [value.array for k, value in enumerate(others, 1) if atom.parameter(k).data]
    for position, value in enumerate(others, 1):
        if not atom.parameter(position).data:
            groups = _appended(groups, value)
    return _lowered(evaluator, atom, groups, data + defaults)


def _one_an_entry(weights: Value, groups: Groups, reduced: Axes) -> Value:
    length = prod(weights.shape[1:])
    if (groups.lengths != length).any():
        raise ModelError(f"there are {length} weights for {groups.lengths.max()} entries")
    if len(reduced) == len(weights.axes) == 1:
        weights = algebra.align(weights, 0, reduced[0])
    by_member = weights.array.reshape(weights.shape[0], 1, length)
    shape = (groups.batch, len(groups.lengths) // groups.batch, length)
    return Numbers(np.broadcast_to(by_member, shape).reshape(-1))


def _appended(groups: Groups, last: Value) -> Groups:
    """One more entry at the end of each group."""
    lengths = groups.lengths + 1
    ends = np.cumsum(lengths)
    places = runs(ends - lengths, groups.lengths)[1]
    parts = [(groups.entries, places.__getitem__), (last, (ends - 1).__getitem__)]
    return replace(groups, entries=algebra.scatter(parts, int(lengths.sum()), ()), lengths=lengths)


def _lowered(evaluator: "Evaluator", atom: Atom, groups: Groups, data: list[Any]) -> Value:
    uses = Uses(as_affine(groups.entries), groups.lengths, data)
    return epigraphs.bound(evaluator, atom, uses).reshape(groups.batch, groups.axes)


def _quadratic_form(evaluator: "Evaluator", node: model.Call, frame: Frame) -> Value:
    vector, matrix = (evaluator.evaluate(argument, frame) for argument in node.arguments)
    matrix, vector = products.as_factors(rearranging.square(products.as_matrix(matrix)), vector)
    if isinstance(vector, Affine):
        return evaluator.quadratic_form(vector, matrix)
    mapped = products.matmul(matrix, vector)
    return algebra.sum_last(
        algebra.multiply(vector, mapped.reshape(mapped.shape[0], vector.axes)), 2
    )


def _of_matrices(evaluator: "Evaluator", node: model.Call, frame: Frame) -> Value:
    """A function of whole vectors and matrices."""
    atom = node.atom
    values = _operands(evaluator, atom, node.arguments, frame)
    kinds = [atom.parameter(position).kind for position in range(len(values))]
    for k, kind in enumerate(kinds):
        if kind not in (Kind.SCALAR, Kind.SIZE):
            values[k] = products.as_matrix(values[k])
        if kind in (Kind.SQUARE, Kind.SYMMETRIC):
            values[k] = rearranging.square(values[k])
    if kinds[:1] == [Kind.VECTOR] and len(values) == 2 and values[1].axes:
        values[0] = products.as_factors(values[1], values[0])[1]
    if any(isinstance(value, Affine) for value in values):
        return _matrix_epigraph(evaluator, atom, values, kinds)
    if atom.key == "psd_root" and isinstance(values[0], Sparse) and values[0].shape[0] == 1:
        return quadratics.sparse_root(values[0])
    result = evaluator.apply(atom, *(value.array for value in values))
    axes = {
        "inv": values[0].axes[::-1],
        "pinv": values[0].axes[::-1],
        "cov": values[0].axes[1:] * 2,
        "psd_root": (*(anonymous(axis.size) for axis in values[0].axes[:1]), *values[0].axes[1:]),
    }
    return Numbers(result, axes.get(atom.key, values[0].axes)[: node.rank])


def _matrix_epigraph(
    evaluator: "Evaluator", atom: Atom, values: list[Value], kinds: list[Kind]
) -> Value:
    batch = max(value.shape[0] for value in values)
    pieces, data = [], []
    for position, (value, kind) in enumerate(zip(values, kinds, strict=True)):
        value = evaluator.spread(value, batch, value.axes)
        if atom.parameter(position).data:
            data.append(value.array)
        elif kind is Kind.SYMMETRIC:
            value = evaluator.written_out(as_affine(value))
            pieces.append(symmetry.packed(value, f"the argument of {atom.name}"))
        else:
            pieces.append(as_affine(value.reshape(batch, (anonymous(prod(value.shape[1:])),))))
    sizes = [piece.shape[1] for piece in pieces]
    if not all(sizes):
        raise ModelError(f"{atom.name} has no value for {describe(values[0].axes)}")
    total = sum(sizes)
    moves = [
        lambda entries, size=size, start=start: entries // size * total + start + entries % size
        for size, start in zip(sizes, np.cumsum([0, *sizes]), strict=False)
    ]
    z = algebra.scatter(list(zip(pieces, moves, strict=True)), batch * total, ())
    heights = np.full(batch, values[0].shape[1])
    return _lowered(evaluator, atom, Groups(z, np.full(batch, total), batch, ()), [heights, *data])
