"""Large data times a variable, without copying the data until the program's matrix is filled.

Each entry of the product gets a column, which later steps scale and move like any other. At the
end a term on such a column is replaced by that row of the data.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from convexdsl.compressing import Factor, Triplets
from convexdsl.errors import ModelError
from convexdsl.lowering.arrays import Affine, Numbers, Sparse, Value
from convexdsl.lowering.joins import Indices, require_entries
from convexdsl.program import Floats

_LARGE = 20_000  # entries, below which the bookkeeping costs more than the copies
_SAMPLE = 100  # rows


@dataclass(frozen=True, eq=False)
class Borrowed:
    """Entry (i, j) of matrix · x[columns] is column start + i·width + j."""

    matrix: Any  # dense or sparse
    peak: float  # its largest magnitude
    columns: Indices
    start: int

    @property
    def count(self) -> int:
        return int(self.matrix.shape[0] * self.columns.shape[1])

    def cost(self, weights: Floats) -> Affine:
        """The terms of this weighted sum of the entries."""
        slopes = self.matrix.T @ np.asarray(weights).reshape(-1, self.columns.shape[1])
        rows = np.zeros(slopes.size, np.int64)
        return Affine(rows, self.columns.reshape(-1), slopes.reshape(-1), np.zeros(1))

    def holds(self, columns: Any) -> Any:
        return (columns >= self.start) & (columns < self.start + self.count)


def borrowed(data: Value, variable: Affine, start: int) -> Borrowed | None:
    """None unless the data is one large matrix, and the other side's entries are plain columns."""
    if not (data.shape[0] == variable.shape[0] == 1 and data.shape[1] > 1):
        return None
    numbers = data.stored if isinstance(data, Sparse) else data.array
    is_plain = variable.one_term_each and type(numbers) is np.ndarray
    if not is_plain or numbers.size < _LARGE or (variable.coefficients != 1).any():
        return None
    if isinstance(data, Numbers) and _is_mostly_zero(numbers[0]):
        return None
    peak = max(numbers.max(initial=0), -numbers.min(initial=0))
    if not np.isfinite(peak):
        raise ModelError("a variable is multiplied by an infinite number")
    matrix = data.operator() if isinstance(data, Sparse) else numbers[0]
    return Borrowed(matrix, float(peak), variable.columns.reshape(variable.shape[1:]), start)


def _is_mostly_zero(matrix: Floats) -> bool:
    """Judged from a sample of the rows."""
    sample = matrix[:: 1 + len(matrix) // _SAMPLE]
    return 4 * int(np.count_nonzero(sample)) < sample.size


def substituted(parts: Sequence[Triplets], products: Sequence[Borrowed]) -> list[Triplets]:
    """The same entries without borrowed columns, in the order that most often sorts each row."""
    in_order = sorted(products, key=lambda product: product.columns.flat[0])
    factors: dict[Borrowed, Factor] = {}
    return [piece for part in parts for piece in _pieces(part, in_order, factors)]


def _pieces(
    part: Triplets, products: Sequence[Borrowed], factors: dict[Borrowed, Factor]
) -> Iterator[Triplets]:
    used = [(product, own) for product in products if (own := product.holds(part.columns)).any()]
    if not used:
        yield part
        return
    rest = ~np.any([own for _, own in used], axis=0)
    for product, own in used:
        earlier = rest & (part.columns < product.columns.flat[0])
        rest &= ~earlier
        yield _chosen(part, earlier)
        if product not in factors:
            factors[product] = Factor.of(product.matrix, product.columns)
        terms = _chosen(part, own)
        terms = terms._replace(columns=terms.columns - product.start, factor=factors[product])
        require_entries(2 * factors[product].lengths(terms.columns).sum(dtype=float))
        if not np.isfinite(product.peak * np.abs(terms.numbers).max()):
            raise ModelError("a coefficient is too large to represent", hint="rescale the model")
        yield terms
    yield _chosen(part, rest)


def _chosen(part: Triplets, mask: Any) -> Triplets:
    """Neighbours, as they mostly are, need no copy."""
    first, count = int(mask.argmax()), np.count_nonzero(mask)
    some = slice(first, first + count) if mask[first : first + count].all() else mask
    rows, columns, numbers = part.rows[some], part.columns[some], part.numbers[some]
    return part._replace(rows=rows, columns=columns, numbers=numbers)
