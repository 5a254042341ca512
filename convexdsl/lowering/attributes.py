"""Checks a parameter's data against what its declaration promises."""

from typing import Any

import numpy as np

from convexdsl import model
from convexdsl.definiteness import is_positive_definite, negative_curvature
from convexdsl.errors import ModelError
from convexdsl.lowering import algebra
from convexdsl.lowering.arrays import Labels, Sparse, Value, as_sparse, keys_of, locate, scalar
from convexdsl.lowering.axes import Axis, describe, entry_name, show_label
from convexdsl.lowering.joins import ABSENT
from convexdsl.lowering.rearranging import square
from convexdsl.tracing.traced import called

_ASYMMETRY = 1e-8  # relative to the largest entry
_MISMATCH_HINT = "correct the data, or remove the attribute"

_ENTRY_TESTS = {
    "nonneg": lambda numbers: numbers >= 0,
    "nonpos": lambda numbers: numbers <= 0,
    "positive": lambda numbers: numbers > 0,
    "integer": lambda numbers: numbers == np.rint(numbers),
    "binary": lambda numbers: (numbers == 0) | (numbers == 1),
}


def as_members(value: Value, members: Axis, name: str) -> Labels:
    codes = locate(members, value)
    if (codes == ABSENT).any():
        entry = int(np.argmax(codes == ABSENT))
        label = show_label(keys_of(value).item(entry))
        raise ModelError(
            f"{entry_name(name, value.axes, entry)} is {label}, which is not in {members}"
        )
    return Labels(codes, members, value.axes)


def checked(value: Value, declaration: model.Parameter) -> Value:
    """The value, made exactly symmetric if it is declared so and is so but for rounding."""
    name, attributes = declaration.name, declaration.attributes
    for attribute in sorted(attributes & _ENTRY_TESTS.keys()):
        _check_entries(value, name, attribute)
    if "symmetric" in attributes:
        value = _symmetric(value, name)
    for attribute in attributes & {"psd", "pd"}:
        _check_definite(square(value), name, attribute)
    return value


def _check_entries(value: Value, name: str, attribute: str) -> None:
    test = _ENTRY_TESTS[attribute]
    if isinstance(value, Sparse) and test(0.0):
        wrong = value.entries[~test(value.numbers)]
    else:
        wrong = np.flatnonzero(~test(value.array))
    if len(wrong):
        raise ModelError(
            f"{name} is declared {attribute}, but {_entry(value, name, int(wrong.min()))}",
            hint=_MISMATCH_HINT,
        )


def _entry(value: Value, name: str, entry: int) -> str:
    number = value.take(np.array([entry]), ()).array[0]
    return f"{entry_name(name, value.axes, entry)} is {number:.12g}"


def _symmetric(value: Value, name: str) -> Value:
    if len(value.axes) < 2 or value.shape[-1] != value.shape[-2]:
        raise ModelError(f"{name} is declared symmetric, but it is {describe(value.axes)}")
    matrix = square(value)
    mirror = algebra.transpose(matrix).reshape(1, matrix.axes)
    gaps = as_sparse(algebra.subtract(matrix, mirror))
    sizes = np.abs(gaps.numbers)
    numbers = np.abs(as_sparse(matrix).numbers)
    if (sizes > _ASYMMETRY * numbers[np.isfinite(numbers)].max(initial=0)).any():
        entry = int(gaps.entries[np.nanargmax(sizes)])
        *family, row, column = np.unravel_index(entry, matrix.shape)
        mirrored = int(np.ravel_multi_index((*family, column, row), matrix.shape))
        found = f"{_entry(matrix, name, entry)} and {_entry(matrix, name, mirrored)}"
        raise ModelError(f"{name} is declared symmetric, but {found}", hint=_MISMATCH_HINT)
    if type(sizes) is np.ndarray and not (sizes > 0).any():
        return value
    average = algebra.multiply(algebra.add([matrix, mirror]), scalar(0.5))
    return (
        algebra.align(average, len(value.axes) - 1, value.axes[-1])
        if matrix is not value
        else average
    )


def _check_definite(value: Value, name: str, attribute: str) -> None:
    order = value.shape[-1]
    if not order:
        return
    is_sparse = isinstance(value, Sparse) and len(value.axes) == 2
    matrices: Any = (
        [as_sparse(value).matrix()] if is_sparse else value.array.reshape(-1, order, order)
    )
    if not np.isfinite(as_sparse(value).numbers).all():
        raise ModelError(f"{name} is declared {attribute}, but it has an infinite entry")
    suspects = list(range(len(matrices)))
    if len(matrices) > 1:
        spectra = np.linalg.eigvalsh(matrices)
        suspects = np.flatnonzero(spectra[:, 0] <= _ASYMMETRY * spectra[:, -1]).tolist()
    for member in suspects:
        matrix, which = matrices[member], entry_name(name, value.axes[:-2], member)
        if (direction := called(negative_curvature, matrix)) is not None:
            curvature = direction @ (matrix @ direction)
            raise ModelError(
                f"{name} is declared {attribute}, "
                f"but d' * {which} * d = {curvature:.3g} for a unit vector d",
                hint="an estimated covariance may need its negative eigenvalues raised to zero",
            )
        if attribute == "pd" and not called(is_positive_definite, matrix):
            raise ModelError(
                f"{name} is declared pd, but {which} is singular", hint="declare it psd"
            )
