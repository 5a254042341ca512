"""Writes CPLEX LP, in the spellings that every reader knows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from convexdsl.formats.lp import FIRST_WORDS
from convexdsl.formats.names import Names, legal_names
from convexdsl.formats.problem import Problem
from convexdsl.formats.writing import lines, owners, require_linear_rows, with_plain_rows
from convexdsl.program import Floats, Program
from convexdsl.ragged import Indices

_LINE_WIDTH, _NUMBER_WIDTH = 120, 16
_PARENTHESES = str.maketrans("[]", "()")


def write(problem: Problem) -> Iterator[str]:
    require_linear_rows(problem, "an LP")
    lower, upper = problem.program.row_lower, problem.program.row_upper
    problem = with_plain_rows(problem, np.isfinite(upper - lower) & (lower != upper))
    program, columns = problem.program, _legal(problem.column_names or [])
    rows = _legal([*(problem.row_names or []), "objective"])
    per_line = max(1, _LINE_WIDTH // (max(map(len, columns)) + _NUMBER_WIDTH))

    yield f"{'Maximize' if problem.maximize else 'Minimize'}\n {rows[-1]}:"
    yield from _objective(program, problem.sign, columns, per_line)
    yield "\nSubject To\n"
    yield from _constraints(program, columns, rows[:-1], per_line)
    yield from _bounds(program, columns)
    if program.integer is not None:
        yield "Generals\n"
        yield from lines(" %s\n", columns[program.integer])
    yield "End\n"


def _legal(names: Sequence[str]) -> Names:
    """No name may start as a number does, and some readers take inflow for inf."""
    names = [name.translate(_PARENTHESES) for name in names]
    forbidden, numeric = r"[^A-Za-z0-9!#$%&(),.?@_{}|~]", r"[0-9.]|e[0-9]|inf|nan"
    return legal_names(names, forbidden, numeric, [*FIRST_WORDS, "free"])


def _terms(places: Indices, values: Floats, per_line: int) -> tuple[Any, Any, Floats]:
    """For each term, by its place in its sum: any line break before it, its sign and its size."""
    wraps = (places % per_line == 0) & (places > 0)
    breaks = np.array(["", "\n   "], object)[wraps.astype(int)]
    return breaks, np.where(values < 0, "-", "+"), np.abs(values)


def _objective(program: Program, sign: float, columns: Names, per_line: int) -> Iterator[str]:
    """Every column is listed, since the first mention of each gives their order."""
    places = np.arange(program.columns)
    yield from lines("%s %s %s %s", *_terms(places, sign * program.cost, per_line), columns)
    if constant := sign * float(program.constant):
        yield f"\n    {'-' if constant < 0 else '+'} {abs(constant)}"
    if program.quadratic.nnz:
        entries = sparse.triu(program.quadratic, format="coo")
        square = entries.row == entries.col
        values = sign * np.where(square, 1, 2) * entries.data
        terms = _terms(np.arange(entries.nnz), values, max(1, per_line // 2))
        factors = np.where(square, " ^ 2", " * " + columns[entries.col])
        yield "\n    + ["
        yield from lines("%s %s %s %s%s", *terms, columns[entries.row], factors)
        yield " ] / 2"


def _constraints(program: Program, columns: Names, rows: Names, per_line: int) -> Iterator[str]:
    """A row with no entries gets a 0 for the first column."""
    matrix, lower, upper = program.matrix, program.row_lower, program.row_upper
    empty = np.diff(matrix.indptr) == 0
    indices, values = (
        np.insert(part, matrix.indptr[:-1][empty], 0) for part in (matrix.indices, matrix.data)
    )
    starts = matrix.indptr + np.append(0, np.cumsum(empty))
    breaks, *terms = _terms(np.arange(len(values)) - starts[owners(starts)], values, per_line)
    breaks[starts[:-1]] = " " + rows + ":"
    relations = np.where(lower == upper, "=", np.where(np.isfinite(lower), ">=", "<="))
    limits = np.where(np.isfinite(lower), lower, upper) + 0.0
    endings = np.full(len(values), "", object)
    endings[starts[1:] - 1] = "".join(lines(" %s %s\n", relations, limits)).splitlines(True)
    return lines("%s %s %s %s%s", breaks, *terms, columns[indices], endings)


def _bounds(program: Program, columns: Names) -> Iterator[str]:
    lower, upper = program.lower, program.upper
    free, capped, fixed = np.isinf(lower) & np.isinf(upper), np.isfinite(upper), lower == upper
    floored, boxed = ~free & ~capped & (lower != 0), capped & ~fixed
    yield "Bounds\n"
    yield from lines(" %s free\n", columns[free])
    yield from lines(" %s = %s\n", columns[fixed], lower[fixed])
    yield from lines(" %s >= %s\n", columns[floored], lower[floored])
    yield from lines(" %s <= %s <= %s\n", lower[boxed], columns[boxed], upper[boxed])
