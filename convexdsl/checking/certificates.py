"""The tests of a Farkas vector and of a ray.

Residuals are judged against their own terms, with no floor, so that scaling a row or a column
changes no verdict. A solver's vector carries noise where it should be zero, and noise alone never
cancels. So each test also tries the vector with its noise removed, and returns the one that passed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from convexdsl.checking.duals import admissible
from convexdsl.checking.noise import Sums, specks
from convexdsl.checking.products import product, transposed_product
from convexdsl.checking.sums import dot, priced_limits
from convexdsl.program import Floats, Program
from convexdsl.ragged import starts

# A certificate is exact for some data within this relative distance of the program's.
_RESIDUAL = 1e-8
# Its margin, as a share of the terms that sum to it, must beat rounding and its own residuals.
_ROUNDING = 1e-13
_RESIDUAL_PER_MARGIN = 1e-3
_LAST_DIGITS = 1e-15
_NOISE_LEVELS = (0.0, 1e-13, 1e-11, 1e-9, 1e-7, 1e-5)
_CLEANING_ROUNDS = 8
_SMALLEST = np.finfo(float).tiny  # below it, products lose digits


@dataclass(frozen=True)
class _Trial:
    """A repaired vector with a positive margin, and the entries that spoil it, if any."""

    vector: Floats
    spoilers: np.ndarray
    margin: float
    sums: Sequence[Callable[[], Sums]]  # worked out only for a vector that passes


def check_farkas(program: Program, y: Floats) -> Floats | None:
    """A vector near y for which inf y'Ax over the rows exceeds sup y'Ax over the bounds."""
    if program.has_crossed_limits:
        return np.zeros(program.rows)  # a pair of crossed limits is its own proof
    _, _, row_sizes = product(program.matrix, np.zeros(program.columns))
    return _cleaned(y, row_sizes, lambda vector: _try_farkas(program, vector))


def check_ray(program: Program, direction: Floats) -> Floats | None:
    """A direction d near the given one that stays feasible for ever, with Pd = 0 and q'd < 0."""
    _, _, column_sizes = transposed_product(program.matrix, np.zeros(program.rows))
    return _cleaned(direction, column_sizes, lambda vector: _try_ray(program, vector))


@np.errstate(all="ignore")
def _cleaned(
    vector: Floats, sizes: Floats, attempt: Callable[[Floats], _Trial | None]
) -> Floats | None:
    peak = np.abs(vector).max(initial=0)
    if not 0 < peak < np.inf:
        return None
    vector = vector / peak
    weights = np.abs(vector) * sizes
    tried = -1
    for level in _NOISE_LEVELS:
        kept = (weights >= level * weights.max()) | (sizes == 0)
        if kept.sum() == tried:
            continue
        tried = kept.sum()
        candidate = vector * kept
        for _ in range(_CLEANING_ROUNDS):
            trial = attempt(candidate)
            if trial is None:
                break
            if not trial.spoilers.any():
                if _rests_on_specks(trial, attempt):
                    break
                return trial.vector
            candidate = np.where(trial.spoilers, 0.0, trial.vector)
    return None


def _rests_on_specks(trial: _Trial, attempt: Callable[[Floats], _Trial | None]) -> bool:
    found = specks(trial.vector, [make() for make in trial.sums])
    if not found.any():
        return False
    solid = attempt(np.where(found, 0.0, trial.vector))
    return solid is None or solid.margin < trial.margin / 2


def _sums(matrix: Any, errors: Floats, sizes: Floats, transposed: bool = False) -> Sums:
    entries = matrix.tocoo()
    places = (entries.row, entries.col) if transposed else (entries.col, entries.row)
    return Sums(entries.data, *places, np.abs(errors) + _LAST_DIGITS * sizes)


def _try_farkas(program: Program, y: Floats) -> _Trial | None:
    y, row_bound, row_size = admissible(program, y)
    pull, sizes, _ = transposed_product(program.matrix, y)
    z, bounds = priced_limits(-pull, program.lower, program.upper)
    # Noise priced at a far bound would swamp the margin; then it counts as a residual instead.
    for prices in (z, np.where(np.abs(z) <= _RESIDUAL * sizes, 0.0, z)):
        bound_sizes = (sizes * np.abs(bounds))[prices != 0]
        margin = row_bound + dot(prices, bounds)[0]
        if allowed := _allowed_residual(margin, row_size + bound_sizes.sum()):
            failed = ~(np.abs(pull + prices) <= allowed * sizes)
            failed |= _out_of_range(sizes, transposed_product, program.matrix, y)
            spoilers = product(program.matrix, failed.astype(float))[1] > 0
            sums = partial(_sums, program.matrix, pull + prices, sizes, transposed=True)
            return _Trial(y, spoilers, margin, [sums])
    return None


def _try_ray(program: Program, direction: Floats) -> _Trial | None:
    direction = _receding(direction, program.lower, program.upper)
    descents = -program.cost * direction
    allowed = _allowed_residual(descents.sum(), np.abs(descents).sum())
    if not allowed:
        return None
    change, sizes, _ = product(program.matrix, direction)
    nearest = np.concatenate(
        [
            _receding(change[: program.linear_rows], program.row_lower, program.row_upper),
            *(batch.repair_ray(change[rows]) for batch, rows in program.blocks()),
        ]
    )
    failed = ~(np.abs(change - nearest) <= allowed * sizes)
    if (failed & (sizes == 0)).any():
        return None
    failed |= _out_of_range(sizes, product, program.matrix, direction)
    # A small eigenvalue is still curvature, so Pd must vanish almost to rounding.
    curvature, curvature_sizes, _ = product(program.quadratic, direction)
    curved = ~(np.abs(curvature) <= allowed * curvature_sizes)
    curved |= _out_of_range(curvature_sizes, product, program.quadratic, direction)
    form, form_terms = (direction * curvature).sum(), (np.abs(direction) * curvature_sizes).sum()
    if not curved.any() and form > _ROUNDING * form_terms:
        return None
    spoilers = transposed_product(program.matrix, failed.astype(float))[1]
    spoilers += transposed_product(program.quadratic, curved.astype(float))[1]

    def on_rows() -> Sums:
        errors = np.abs(change - nearest)
        for batch, rows in program.blocks():  # a set's repair may move any of its rows
            worst = np.maximum.reduceat(errors[rows], starts(batch.sizes))
            errors[rows] = worst.repeat(batch.sizes)
        return _sums(program.matrix, errors, sizes)

    on_curvature = partial(_sums, program.quadratic, curvature, curvature_sizes)
    return _Trial(direction, spoilers > 0, descents.sum(), [on_rows, on_curvature])


def _out_of_range(
    sizes: Floats, multiply: Callable[[Any, Floats], Floats], matrix: Any, vector: Floats
) -> np.ndarray:
    """Where the terms of a product overflow or underflow, so that any residual would pass."""
    found = sizes < _SMALLEST
    if found.any():
        found &= multiply(matrix, (vector != 0).astype(float))[1] > 0
    return found | (sizes == np.inf)


def _allowed_residual(margin: float, terms: float) -> float:
    """The relative residual that this margin can bear; 0 if it proves nothing."""
    if not margin > _ROUNDING * terms + _SMALLEST:
        return 0.0
    return min(_RESIDUAL, _RESIDUAL_PER_MARGIN * margin / terms)


def _receding(change: Floats, lower: Floats, upper: Floats) -> Floats:
    """The change, without the parts that run into a finite limit."""
    return np.where(np.isinf(np.where(change > 0, upper, lower)), change, 0.0)
