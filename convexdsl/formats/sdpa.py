"""SDPA's sparse format: minimise c'x subject to Σ x_k F_k - F_0 ⪰ 0, block by block."""

import re

import numpy as np

from convexdsl.cones import Semidefinite
from convexdsl.data.files import FilePath
from convexdsl.data.words import Lines, Mask, Words
from convexdsl.errors import ModelError, Place
from convexdsl.formats.problem import Problem, packed, triangle, zero_matrix
from convexdsl.limits import MAX_DECLARED_SIZE
from convexdsl.program import Floats, Program
from convexdsl.ragged import Indices
from convexdsl.sparse import sparse_matrix

_INTEGERS = re.compile(rb"\*INTEGER\*?((?:\s+\* ?[0-9]+)*+)")


def read(path: FilePath) -> Problem:
    """Diagonal blocks, and blocks of order 1, become linear rows."""
    words = Words.read(path, comments=b'"*', separators=b",(){}=")
    limit = MAX_DECLARED_SIZE
    which, lines = _take(words, words.lines, 1, "the number of variables")
    (columns,) = words.integers(which, "a number of variables", 1, limit).tolist()
    which, lines = _take(words, lines, 1, "the number of blocks")
    (blocks,) = words.integers(which, "a number of blocks", 1, limit).tolist()
    size_words, lines = _take(words, lines, blocks, "the blocks' sizes")
    orders = words.integers(size_words, "a block's size", -limit, limit)
    words.refuse(orders == 0, size_words, "a block cannot have size 0")
    which, lines = _take(words, lines, columns, "the objective")
    cost = words.numbers(which)

    is_linear = orders <= 1
    sizes = np.where(is_linear, abs(orders), triangle(orders))
    words.check_total(sizes, size_words)
    linear_rows, total = int(sizes[is_linear].sum()), int(sizes.sum())
    starts = np.where(
        is_linear, np.cumsum(sizes * is_linear), linear_rows + np.cumsum(sizes * ~is_linear)
    )
    matrices, rows, values = _entries(words, lines, columns, orders, starts - sizes)

    constant = matrices == 0
    offset = np.zeros(total)
    offset[rows[constant]] = -values[constant]
    row_lower = 0.0 - offset[:linear_rows]
    offset[:linear_rows] = 0.0
    entries = rows[~constant], matrices[~constant] - 1, values[~constant]
    program = Program(
        quadratic=zero_matrix(columns),
        cost=cost,
        constant=0.0,
        lower=np.full(columns, -np.inf),
        upper=np.full(columns, np.inf),
        matrix=sparse_matrix(*entries, (total, columns)),
        offset=offset,
        row_lower=row_lower,
        row_upper=np.full(linear_rows, np.inf),
        sets=() if is_linear.all() else (Semidefinite(orders[~is_linear].astype(np.int32)),),
        integer=_integer(words, columns),
    )
    return Problem(program)


def _integer(words: Words, columns: int) -> Mask | None:
    """SCIP-SDP's extension: the comment *INTEGER, and then comments such as *3."""
    section = _INTEGERS.search(words.text)
    numbers = np.array(re.findall(rb"[0-9]+", section[1]) if section else [], float)
    if ((numbers < 1) | (numbers > columns)).any():
        raise ModelError(f"*INTEGER names a variable outside 1 to {columns}", Place(words.file))
    return np.isin(np.arange(1, columns + 1), numbers) if len(numbers) else None


def _take(words: Words, lines: Lines, count: int, what: str) -> tuple[Indices, Lines]:
    """The next `count` words, and the lines after them. A remark may end their last line."""
    totals = np.cumsum(lines.counts[:count])
    last = int(np.searchsorted(totals, count))
    if last == len(totals):
        raise words.error_at_end(f"the file ends before the end of {what}")
    taken, rest = np.split(lines[: last + 1].words(), [count])
    if len(rest) and not np.isnan(words.values(rest[:1])[0]):
        raise words.error(rest[0], f"too many numbers for {what}: expected {count}")
    return taken, lines[last + 1 :]


def _entries(
    words: Words, lines: Lines, columns: int, orders: Indices, starts: Indices
) -> tuple[Indices, Indices, Floats]:
    """Each entry's matrix, its row in the program, and its value there."""
    words.expect_counts(lines, [5], "a matrix, a block, a row, a column and a value")
    first = lines.firsts
    matrices = words.integers(first, "a matrix's number", 0, columns)
    blocks = words.integers(first + 1, "a block's number", 1, len(orders)) - 1
    order = orders[blocks]
    rows = words.integers(first + 2, "a row", 1, abs(order)) - 1
    across = words.integers(first + 3, "a column", 1, abs(order)) - 1
    message = "this entry is off the diagonal of a diagonal block"
    words.refuse((order < 0) & (rows != across), first + 3, message)
    within, values = packed(rows, across, words.numbers(first + 4))
    rows = starts[blocks] + np.where(order < 0, rows, within)
    keys = rows * (columns + 1) + matrices
    words.refuse_repeats(keys, first, "this entry is given twice", "list one triangle only")
    return matrices, rows, values
