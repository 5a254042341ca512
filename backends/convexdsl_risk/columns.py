"""Some of a design's columns: their copies, their products and their Gram matrix."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial, reduce
from operator import iadd

import numpy as np
from scipy.sparse import csr_array

from convexdsl.cores import threads_for, together
from convexdsl.dense import add_gram
from convexdsl.program import Floats
from convexdsl.ragged import Indices
from convexdsl_risk.design import DENSE_VISIT, Band, Design, is_dense
from convexdsl_risk.gathering import Gatherer
from convexdsl_risk.squares import mirrored, moved

FACTORISING = 1 / 60  # visits for each cube of a Gram matrix's size
# BLAS multiplies this many times faster than a loop over stored entries does.
_BLAS_SPEEDUP = 20
_BLOCK_ENTRIES, _BLOCK_ROWS = 1 << 16, 256  # the least that are made dense at a time
_SPARE, _MOST_SPARE = 0.5, 0.12  # of the entries that a store is made for, and of all


class ColumnStore:
    """Copies each column when it is first asked for, and starts afresh when it runs out of room."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.clear()

    def clear(self) -> None:
        self._rows, self._entries, self._used = np.empty(0, np.int32), np.empty(0), 0

    @cached_property
    def counts(self) -> Indices:
        """Of each column's entries."""
        return reduce(np.add, self._band_counts[1])

    @cached_property
    def _band_counts(self) -> tuple[list[Band], Indices]:
        bands = self.design.bands()
        return bands, self.design.column_counts(bands)

    def transposed(self, columns: Indices) -> Design:
        """A design whose rows are these increasing columns."""
        counts = self.counts[columns]
        needed = counts.sum(where=self._starts[columns] < 0) if self._used else counts.sum()
        if not self._used or self._used + needed >= len(self._entries):
            spare = min(_SPARE * counts.sum(), _MOST_SPARE * self.design.nnz)
            self._allot(min(int(counts.sum() + spare), self.design.nnz) + 1)
        is_new = self._starts[columns] < 0
        if is_new.any():
            new, ends = columns[is_new], self._used + np.cumsum(counts[is_new])
            self._starts[new], self._used = ends - counts[is_new], int(ends[-1])
            self._copy(new)
        starts = self._starts[columns]
        return Design(starts, starts + counts, self._rows, self._entries, self.design.height)

    def _copy(self, columns: Indices) -> None:
        starts, jobs = self._starts[columns], []
        for band, counts in zip(*self._band_counts, strict=True):
            copy = Gatherer(self.design, columns).copy_columns
            jobs.append(partial(copy, starts, self._rows, self._entries, *band))
            starts = starts + counts[columns]
        together(jobs, self.design.pass_cost)

    def _allot(self, room: int) -> None:
        design = self.design
        full = design.dense and is_dense(design.width, design.height, design.nnz)
        self.clear()  # before more is taken
        self._rows, self._entries = np.empty(0 if full else room, np.int32), np.empty(room)
        self._starts = np.full(design.width, -1, np.int32)


class Columns:
    """The increasing columns `kept`, or all. They are copied only when `transposed` is read."""

    def __init__(self, store: ColumnStore, kept: Indices | None = None) -> None:
        self._store, self._design = store, store.design
        self.whole = kept is None or len(kept) == store.design.width
        self._kept = None if self.whole else kept
        self.nnz = store.design.nnz if self.whole else int(store.counts[kept].sum())

    @property
    def kept(self) -> Indices:
        return np.arange(self._design.width) if self._kept is None else self._kept

    @cached_property
    def transposed(self) -> Design:
        return self._store.transposed(self.kept)

    @cached_property
    def matrix(self) -> csr_array:
        return Gatherer(self._design, self.kept).matrix()

    @property
    def are_copied(self) -> bool:
        return "transposed" in vars(self)

    def drop_copies(self) -> None:
        vars(self).pop("transposed", None)
        self._store.clear()

    def product(self, w: Floats) -> Floats:
        by_rows = self.whole and not self.are_copied
        return self._design.product(w) if by_rows else self.transposed.pull(w)

    def pull(self, u: Floats) -> Floats:
        return self._design.pull(u) if self.whole else self.transposed.product(u)

    @property
    def gram_cost(self) -> float:
        """In visits of an entry."""
        return min(self._gram_costs) + (self.nnz if self._design.dense else self._design.nnz)

    @property
    def pass_cost(self) -> float:
        return self.nnz * (DENSE_VISIT if self._design.dense else 1)

    @cached_property
    def _gram_costs(self) -> tuple[float, float]:
        """Entry by entry, and by BLAS."""
        design = self._design
        lengths = design.lengths().astype(float)
        pairs = float(lengths @ lengths) * (self.nnz / max(design.nnz, 1)) ** 2 / 2
        return pairs, design.height * len(self.kept) ** 2 / 2 / _BLAS_SPEEDUP

    def gram(self, weights: Floats) -> Floats:
        """A' diag(weights) A as a dense matrix, for weights ≥ 0."""
        if self._suits_blas:
            return mirrored(self._summed(_gram_by_blas, weights)).T  # so that it lies by rows
        return mirrored(self._summed(Gatherer.lower_gram, weights))

    def gram_from(self, weights: Floats, known_columns: Indices, known: Floats) -> Floats:
        """The same, given that of some other columns, which it may overwrite."""
        places = np.minimum(np.searchsorted(known_columns, self.kept), len(known_columns) - 1)
        is_known = known_columns[places] == self.kept
        new = np.flatnonzero(~is_known)
        if 2 * len(new) > len(places):
            return self.gram(weights)
        part = _lines_by_blas if self._suits_blas else Gatherer.gram_lines
        lines = self._summed(part, weights, new)
        result = moved(known, places[is_known], is_known, len(places))
        result[new], result[:, new] = lines, lines.T
        return result

    def _summed(self, part: Callable[..., Floats], *arguments: Floats | Indices) -> Floats:
        """Each thread makes a matrix of its own, and together these stay well below the data."""
        design, cost = self._design, self.gram_cost
        count = max(1, min(threads_for(cost), design.nnz // (3 * len(self.kept) ** 2)))
        gatherers = [(Gatherer(design, self.kept), band) for band in design.divided(count)]
        jobs = [partial(part, gatherer, *arguments, *band) for gatherer, band in gatherers]
        return reduce(iadd, together(jobs, cost))

    @property
    def _suits_blas(self) -> bool:
        return self._gram_costs[1] < self._gram_costs[0]


def _gram_by_blas(gatherer: Gatherer, weights: Floats, first: int, end: int) -> Floats:
    lower = np.zeros((gatherer.size, gatherer.size), order="F")
    for block in _blocks(gatherer, weights, first, end):
        add_gram(lower, 1, block.T, transposed=False)
    return lower


def _lines_by_blas(
    gatherer: Gatherer, weights: Floats, chosen: Indices, first: int, end: int
) -> Floats:
    lines = np.zeros((len(chosen), gatherer.size))
    for block in _blocks(gatherer, weights, first, end):
        lines += block[:, chosen].T @ block
    return lines


def _blocks(gatherer: Gatherer, weights: Floats, first: int, end: int) -> Iterator[Floats]:
    """Of these rows of diag(√weights) A. Each overwrites the last."""
    rows = (first + np.flatnonzero(weights[first:end])).astype(np.int32)
    step = max(_BLOCK_ENTRIES // gatherer.size, _BLOCK_ROWS)
    room = np.empty((min(step, len(rows)), gatherer.size))
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        gatherer.write_rows(some, np.sqrt(weights[some]), room[: len(some)])
        yield room[: len(some)]
