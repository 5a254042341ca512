"""What the writers share. Each yields a file's text in pieces, with numbers at full precision."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from convexdsl.data.words import Mask
from convexdsl.errors import ModelError
from convexdsl.formats.names import filled
from convexdsl.formats.problem import Problem
from convexdsl.ragged import Indices

_PIECE = 2**16


def lines(form: str, *fields: Any) -> Iterator[str]:
    """`form` filled from each position of some arrays. A float's str is its shortest exact one."""
    for start in range(0, len(fields[0]), _PIECE):
        parts = (field[start : start + _PIECE].tolist() for field in fields)
        yield "".join(map(form.__mod__, zip(*parts, strict=True)))


def require_linear_rows(problem: Problem, kind: str) -> None:
    if problem.program.sets:
        raise ModelError(
            f"{kind} file holds linear constraints and a quadratic objective, "
            "and this problem needs cones",
            hint="a .cbf file holds every cone",
        )


def with_plain_rows(problem: Problem, split: Mask) -> Problem:
    """Names everything, drops the rows with no limit, and makes each row in `split` into two."""
    program = problem.program
    limited = np.isfinite(program.row_lower) | np.isfinite(program.row_upper)
    rows = np.repeat(np.arange(program.rows), limited.astype(int) + split)
    lower, upper = program.row_lower[rows], program.row_upper[rows]
    names = np.array(filled(problem.row_names, program.rows, "_r"), object)[rows]
    firsts = np.flatnonzero(rows[1:] == rows[:-1])
    upper[firsts], lower[firsts + 1] = np.inf, -np.inf
    names[firsts] += ".lower"
    names[firsts + 1] += ".upper"
    plain = replace(
        program,
        matrix=program.matrix[rows],
        offset=program.offset[rows],
        row_lower=lower,
        row_upper=upper,
    )
    columns = filled(problem.column_names, program.columns, "_x")
    return replace(problem, program=plain, column_names=columns, row_names=names.tolist())


def owners(starts: Indices) -> Indices:
    """The row of each entry of a CSR matrix, from its `indptr`."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))
