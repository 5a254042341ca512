"""Random programs around a known solution, full of the structures that presolve looks for."""

from dataclasses import replace

import numpy as np

from convexdsl.cones import SecondOrder
from tests.programs import INF, build, objective, row_groups, scaled


def with_optimum(rng, kind, size=14):
    """A program of the kind "lp", "qp" or "socp", and its optimal value."""
    m, n = rng.integers(size // 14, size, 2)
    sizes = rng.integers(2, 5, rng.integers(1, 3) if kind == "socp" else 0).astype(np.int32)
    matrix = _matrix(rng, m + sizes.sum(), n, (14 / size) ** 1.3)
    x = rng.integers(-3, 4, n) / 2
    lower, upper, z = _limits_around(rng, x, equal=0.08)
    row_lower, row_upper, y = _limits_around(rng, matrix[:m] @ x, equal=0.4)
    slacks = np.zeros(0)
    for size in sizes:
        slack, multiplier = _complementary_pair(rng, size)
        slacks, y = np.append(slacks, slack), np.append(y, multiplier)
    factor = rng.integers(-2, 3, (3, n)) * (rng.random(n) < (0.4 if kind == "qp" else 0))
    quadratic = factor.T @ factor
    program = build(
        matrix.T @ y + z - quadratic @ x,
        list(zip(row_lower, matrix[:m], row_upper, strict=True)),
        lower,
        upper,
        quadratic,
        list(zip(matrix[m:], slacks - matrix[m:] @ x, strict=True)),
        [SecondOrder(sizes)] if len(sizes) else [],
    )
    return program, objective(program, x)


def disturbed(rng, kind):
    """Such a program with some limits and costs moved, so that it often has no optimum."""
    program, _ = with_optimum(rng, kind)
    shift, tilt = (
        rng.integers(-4, 5, count) * (rng.random(count) < 0.3) * rng.integers(2)
        for count in (program.linear_rows, program.columns)
    )
    return replace(
        program,
        row_lower=program.row_lower + shift,
        row_upper=program.row_upper + shift,
        cost=program.cost + tilt,
    )


def wildly_scaled(rng, program):
    """The program across twelve orders of magnitude, and the factor on its objective."""
    rows = 10 ** rng.uniform(-6, 6, program.rows)[row_groups(program)]
    weight = 10 ** rng.uniform(-9, 3)
    return scaled(program, rows, 10 ** rng.uniform(-6, 6, program.columns), weight), weight


def _matrix(rng, m, n, thinning):
    """Small integers, so that sums cancel, with short lines and lines that are multiples."""
    entries, draws = rng.integers(-3, 4, (m, n)), rng.random((m, n))
    matrix = entries * (draws < thinning * rng.uniform(0.15, 0.6)) * 1.0
    for lines in (matrix, matrix.T):
        for _ in range(rng.integers(3)):
            target, source = rng.integers(len(lines), size=2)
            lines[target] = lines[source] * rng.choice([-2, -1, 1, 0.5])
    return matrix


def _limits_around(rng, values, equal):
    """Limits that hold the values, and multipliers that are complementary to them."""
    count = len(values)
    gaps = rng.choice([0, 1, 4, INF], (2, count), p=[0.3, 0.1, 0.15, 0.45])
    gaps[:, rng.random(count) < equal] = 0
    prices = rng.integers(0, 3, (2, count)) * (gaps == 0)
    return values - gaps[0], values + gaps[1], (prices[0] - prices[1]) * 1.0


def _complementary_pair(rng, size):
    tail = np.zeros(size - 1)
    tail[rng.integers(size - 1)] = rng.choice([-1, 1])
    if rng.random() < 0.3:
        return np.append(2, tail), np.zeros(size)
    return np.append(1, tail), np.append(1, -tail)
