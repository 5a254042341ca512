"""The cones of the CBF format, spelt with those of a Program.

A cone's entries are *sources*: numbered affine expressions, to which new columns may be added.
Each rule takes the sources of many cones of one size, a cone a row, and adds their rows.
"""

from collections import defaultdict
from collections.abc import Callable
from math import isqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from convexdsl.cones import Exponential, Power, RotatedSecondOrder, SecondOrder, Semidefinite
from convexdsl.program import ConvexSet, Floats
from convexdsl.ragged import Indices
from convexdsl.sparse import sparse_matrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NONNEGATIVE = "nonnegative"
# In the order of their rows, with how each batch is made from one number a member.
_BATCHES: dict[Any, Callable[[Any], ConvexSet]] = {
    SecondOrder: lambda sizes: SecondOrder(sizes.astype(np.int32)),
    RotatedSecondOrder: lambda sizes: RotatedSecondOrder(sizes.astype(np.int32)),
    Exponential: lambda sizes: Exponential(len(sizes)),
    Power: Power,
    Semidefinite: lambda orders: Semidefinite(orders.astype(np.int32)),
}

Term = tuple[Indices, Floats | float]


class ConeRows:
    """Rows as combinations of sources, gathered by kind of cone."""

    def __init__(self, sources: int) -> None:
        self.sources = sources
        self.counts: dict[Any, int] = defaultdict(int)
        self._members: dict[Any, list[Any]] = defaultdict(list)
        self._entries: dict[Any, list[list[Any]]] = defaultdict(list)

    def new_columns(self, count: int, each: int) -> Indices:
        self.sources += count * each
        return np.arange(self.sources - count * each, self.sources).reshape(count, each)

    def add(self, kind: Any, *terms: Term, member: Any = None) -> None:
        """Rows Σ scale · source, shaped as the first term; a wider term is summed into them."""
        count, size = terms[0][0].shape
        rows = self.counts[kind] + np.arange(count * size).reshape(count, size)
        self.counts[kind] += rows.size
        self.declare(kind, np.broadcast_to(size if member is None else member, count))
        for term in terms:
            self._entries[kind].append([part.ravel() for part in np.broadcast_arrays(rows, *term)])

    def declare(self, kind: Any, members: Any) -> None:
        """Members of a batch, by size, exponent or order."""
        if len(members):
            self._members[kind].append(members)

    def sets(self) -> tuple[ConvexSet, ...]:
        members = self._members
        return tuple(
            make(np.hstack(members[kind])) for kind, make in _BATCHES.items() if members[kind]
        )

    def combinations(self) -> "csr_array":
        """A row for each row added, the nonnegative ones first, and a column for each source."""
        entries, start = [[np.zeros(0)] * 3], 0
        for kind in (NONNEGATIVE, *_BATCHES):
            entries += [[start + rows, *rest] for rows, *rest in self._entries[kind]]
            start += self.counts[kind]
        rows, sources, scales = map(np.concatenate, zip(*entries, strict=True))
        return sparse_matrix(rows, sources, scales, (start, self.sources))


def second_order(rows: ConeRows, cones: Indices) -> None:
    rows.add(SecondOrder if cones.shape[1] > 1 else NONNEGATIVE, (cones, 1.0))


def _rotated(rows: ConeRows, cones: Indices) -> None:
    rows.add(RotatedSecondOrder if cones.shape[1] > 2 else NONNEGATIVE, (cones, 1.0))


def _exponential(rows: ConeRows, cones: Indices) -> None:
    """(t, s, r) with t ≥ s exp(r / s)."""
    rows.add(Exponential, (cones[:, ::-1], 1.0))


def _dual_exponential(rows: ConeRows, cones: Indices) -> None:
    """(t, s, r) with t ≥ -r exp(s / r - 1), which puts (r - s, -r, t) in the exponential cone."""
    main = cones[:, [2, 2, 0]], np.array([1.0, -1.0, 1.0])
    rows.add(Exponential, main, (cones[:, [1]], np.array([-1.0, 0.0, 0.0])))


def _vectorised_semidefinite(rows: ConeRows, cones: Indices) -> None:
    """The lower triangle by columns, off-diagonals times √2."""
    order = isqrt(2 * cones.shape[1])
    by_rows = np.lexsort(np.triu_indices(order))
    rows.add(Semidefinite, (cones[:, by_rows], 1.0), member=order)


def _bound_magnitudes(rows: ConeRows, bounds: Indices, entries: Indices) -> None:
    for sign in (1.0, -1.0):
        rows.add(NONNEGATIVE, (entries, sign), (bounds, 1.0))


def _infinity_norm(rows: ConeRows, cones: Indices) -> None:
    rows.add(NONNEGATIVE, (cones[:, :1], 1.0))
    _bound_magnitudes(rows, cones[:, :1], cones[:, 1:])


def _one_norm(rows: ConeRows, cones: Indices) -> None:
    magnitudes = rows.new_columns(len(cones), cones.shape[1] - 1)
    _bound_magnitudes(rows, magnitudes, cones[:, 1:])
    rows.add(NONNEGATIVE, (cones[:, :1], 1.0), (magnitudes, -1.0))


def power(rows: ConeRows, cones: Indices, weights: Floats, dual: bool, hypograph: bool) -> None:
    """(p, x) with G(p) ≥ |x|, or G(p) ≥ x for a hypograph, where G is the weighted geometric mean.

    The dual cones have G(p / weights) for G(p), and the hypograph's also has x ≤ 0.
    """
    weights = weights / weights.sum()
    factors, rest = np.split(cones, [len(weights)], axis=1)
    if rest.shape[1] == 0:
        rows.add(NONNEGATIVE, (factors, 1.0))
        return
    bound = rest
    if hypograph and dual:
        rows.add(NONNEGATIVE, (rest, -1.0))
    elif hypograph:
        bound = rows.new_columns(len(cones), 1)
        rows.add(NONNEGATIVE, (bound, 1.0), (rest, -1.0))
    elif rest.shape[1] > 1:
        bound = rows.new_columns(len(cones), 1)
        second_order(rows, np.hstack([bound, rest]))
    _geometric_mean(rows, factors, 1 / weights if dual else np.ones(len(weights)), weights, bound)


def _geometric_mean(
    rows: ConeRows, factors: Indices, scales: Floats, weights: Floats, bound: Indices
) -> None:
    """G(scales · factors) ≥ |bound|, by replacing pairs of factors with their own means."""
    count = len(factors)
    if len(weights) == 1:
        second_order(rows, np.hstack([factors, bound]))
    while len(weights) > 1:
        pairs = len(weights) // 2
        left, right, rest = slice(pairs), slice(pairs, 2 * pairs), slice(2 * pairs, None)
        means = bound if len(weights) == 2 else rows.new_columns(count, pairs)
        ones, joint = np.ones(pairs), weights[left] + weights[right]
        triples = np.stack([factors[:, left], factors[:, right], means], axis=2).reshape(-1, 3)
        factor_scales = np.tile(np.column_stack([scales[left], scales[right], ones]), (count, 1))
        rows.add(Power, (triples, factor_scales), member=np.tile(weights[left] / joint, count))
        factors = np.hstack([factors[:, rest], means])
        scales, weights = np.append(scales[rest], ones), np.append(weights[rest], joint)


def _mean(dual: bool, hypograph: bool) -> Callable[[ConeRows, Indices], None]:
    return lambda rows, cones: power(rows, cones, np.ones(cones.shape[1] - 1), dual, hypograph)


# Each cone that takes no parameters: its rule, and which sizes it can have.
RULES: dict[str, tuple[Callable[[ConeRows, Indices], None], Callable[[int], bool]]] = {
    "Q": (second_order, lambda size: True),
    "QR": (_rotated, lambda size: size >= 2),
    "EXP": (_exponential, lambda size: size == 3),
    "EXP*": (_dual_exponential, lambda size: size == 3),
    "SVECPSD": (_vectorised_semidefinite, lambda size: isqrt(8 * size + 1) ** 2 == 8 * size + 1),
    "INFNORM": (_infinity_norm, lambda size: True),
    "ONENORM": (_one_norm, lambda size: True),
    "GMEANABS": (_mean(dual=False, hypograph=False), lambda size: size >= 2),
    "GMEANABS*": (_mean(dual=True, hypograph=False), lambda size: size >= 2),
    "GMEAN": (_mean(dual=False, hypograph=True), lambda size: size >= 2),
    "GMEAN*": (_mean(dual=True, hypograph=True), lambda size: size >= 2),
}
