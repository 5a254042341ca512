"""Replaces a program's epigraphs by linear rows, cones and terms of the quadratic objective.

The graphs state new rows as T·(old rows, new columns) + constants, and the old columns are X times
the new program's. So x comes back through X, and multipliers come back through T'.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from convexdsl import ragged
from convexdsl.atoms.epigraph import Epigraph, Penalty
from convexdsl.atoms.graph import Affine, Cones, Graph, Weighted, stack
from convexdsl.backend import Reformulation
from convexdsl.compressing import Triplets, compress, sandwich, times, times_transposed
from convexdsl.cones import Exponential, Power, RotatedSecondOrder, SecondOrder, Semidefinite
from convexdsl.lowering.uses import Uses
from convexdsl.program import ConvexSet, Floats, Program
from convexdsl.ragged import Indices
from convexdsl.reuse import Latest, Likeness
from convexdsl.sparse import from_parts, sparse_matrix, with_entries

if TYPE_CHECKING:
    from scipy.sparse import csr_array


# A graph that was scaled by one program's constants is kept while they stay within this factor.
_DRIFT = 8


def conic(program: Program) -> Reformulation:
    """An equivalent program whose sets are cones, with at most one batch of each kind."""
    kinds = [type(batch) for batch in program.sets]
    if len(set(kinds)) == len(kinds) and not any(issubclass(kind, Epigraph) for kind in kinds):
        return Reformulation.identity(program)
    return Expansion(program).applied(program)


def class_of_sets(program: Program) -> str:
    """The class that the expanded sets call for; empty if they become linear rows."""
    lone_cost, is_squared = cache(lambda: Uses(program).lone_cost), False
    graph = Graph(np.zeros(program.rows), np.zeros(0, int))
    for batch, rows in program.blocks():
        if not isinstance(batch, Epigraph):
            _keep_cones(graph, batch, Affine.of_slots(np.arange(rows.start, rows.stop)))
            continue
        if isinstance(batch, Penalty):
            is_penalised = lone_cost()[rows.start + batch.t_rows] > 0
            is_squared = is_squared or bool(is_penalised.any())
            batch = batch.select(~is_penalised)
        if len((batch := _typical(batch)).lengths):
            batch.graph(graph, Affine.of_slots(batch.t_rows), Affine.of_slots(batch.z_rows))
    beyond = {"SDP": graph.semidefinite, "EXP": graph.exponential, "POW": graph.power}
    name = "+".join(name for name, cones in beyond.items() if cones.rows)
    if not name and (graph.second_order.rows or graph.rotated.rows):
        name = "SOCP"
    return name or ("QP" if is_squared else "")


def _typical(batch: Epigraph) -> Epigraph:
    """One that needs the same kinds of cone, and is small if the members have no data."""
    if len(fields(batch)) > 1:
        return batch
    lengths = np.flatnonzero(np.bincount(np.minimum(batch.lengths, 3)))
    return type(batch)(lengths)


def objective_weights(program: Program) -> Floats:
    """At each row t whose column appears in no other row, that column's cost; elsewhere 0."""
    return Uses(program).lone_cost


@dataclass(frozen=True)
class _Penalised:
    """Members of an epigraph batch that went into the objective, with their rows."""

    batch: Penalty
    t_rows: Indices
    z_rows: Indices


def _trace(program: Program, uses: Uses) -> tuple[Graph, list[_Penalised]]:
    graph, penalised = Graph(uses.magnitudes(), np.diff(program.matrix.indptr)), []
    for batch, rows in program.blocks():
        if not isinstance(batch, Epigraph):
            _keep_cones(graph, batch, Affine.of_slots(np.arange(rows.start, rows.stop)))
            continue
        t, z = rows.start + batch.t_rows, rows.start + batch.z_rows
        if isinstance(batch, Penalty) and (members := uses.lone_cost[t] > 0).any():
            entries = batch.spread(members)
            part = _Penalised(batch.select(members), t[members], z[entries])
            part.batch.penalise(graph, part.t_rows, Affine.of_slots(part.z_rows))
            penalised.append(part)
            batch, t, z = batch.select(~members), t[~members], z[~entries]
        if len(t):
            batch.graph(graph, Affine.of_slots(t), Affine.of_slots(z))
    return graph, penalised


def _keep_cones(graph: Graph, batch: ConvexSet, rows: Affine) -> None:
    match batch:
        case SecondOrder():
            graph.second_order.add(rows, batch.sizes)
        case RotatedSecondOrder():
            graph.rotated.add(rows, batch.sizes)
        case Semidefinite():
            graph.semidefinite.add(rows, batch.orders)
        case Exponential():
            graph.exponential.add(rows, batch.sizes)
        case Power():
            graph.power.add(rows, batch.exponents)
        case _:
            raise TypeError(f"{type(batch).__name__} has no conic graph")


def _cone_batches(graph: Graph) -> tuple[tuple[ConvexSet, ...], Affine]:
    kinds: list[tuple[Cones, Callable[[np.ndarray], ConvexSet]]] = [
        (graph.second_order, lambda sizes: SecondOrder(sizes.astype(np.int32))),
        (graph.rotated, lambda sizes: RotatedSecondOrder(sizes.astype(np.int32))),
        (graph.semidefinite, lambda orders: Semidefinite(orders.astype(np.int32))),
        (graph.exponential, lambda members: Exponential(len(members))),
        (graph.power, Power),
    ]
    sets = tuple(build(np.concatenate(cones.descriptions)) for cones, build in kinds if cones.rows)
    return sets, stack([rows for cones, _ in kinds for rows in cones.rows])


class Expansion:
    """T and X, and where each weight goes: all that holds for every program of one structure."""

    def __init__(self, original: Program) -> None:
        self._uses, self._height = Uses(original), original.rows
        graph, self._penalised = _trace(original, self._uses)
        self._first = original
        self._scales = self._uses.scales(original) if graph.uses_magnitudes else None
        self._direct_owners, self._direct_rows, added_squares = self._place_squares(graph)
        self._replaced_rows, replacements = self._place_definitions(graph)
        self._gone_rows = np.concatenate(
            [self._replaced_rows, *(p.t_rows for p in self._penalised)]
        )
        self._gone_columns = self._uses.column[self._gone_rows]
        self._kept = np.delete(np.arange(original.columns), self._gone_columns)
        self._width = len(self._kept) + graph.slots - original.rows
        self._to_original = self._column_map(replacements)
        self._added_costs = self._by_weight(graph.costs) if graph.costs else None
        self._curvature = _Curvature(
            original.quadratic, self._kept, self._square_map(added_squares)
        )
        self._lower = np.concatenate([np.zeros(0), *graph.lower])
        self._place_rows(graph, original.linear_rows)
        self._objectives, self._bounds = Latest(), Latest()
        self._matrices, self._limits = Latest(), Latest()

    def suits(self, program: Program) -> bool:
        if not self._likeness.holds(program):
            return False
        if self._scales is None:
            return True
        scales = self._uses.scales(program)
        return bool(((scales <= _DRIFT * self._scales) & (self._scales <= _DRIFT * scales)).all())

    def is_scaled_for_another(self, program: Program) -> bool:
        return self._scales is not None and program is not self._first

    @cached_property
    def _likeness(self) -> Likeness:
        return Likeness(self._first, self._uses.traits())

    def _place_squares(self, graph: Graph) -> tuple[Indices, Indices, Weighted]:
        """The squared rows that are multiples of a column, with their t's, and the new columns.

        Any other row gets a column and an equation: expanding it would square its condition.
        """
        owners = np.concatenate([np.zeros(0, int), *(owners for owners, _ in graph.squares)])
        slots = stack([z for _, z in graph.squares]).slots
        direct = slots < self._height
        indirect = direct.copy()
        direct[direct] = self._uses.column[slots[direct]] >= 0
        indirect &= ~direct
        residuals = graph.free(int(indirect.sum()))
        graph.equal(residuals, Affine.of_slots(slots[indirect]))
        slots[indirect] = residuals.slots
        return owners[direct], slots[direct], (owners[~direct], Affine.of_slots(slots[~direct]))

    def _place_definitions(self, graph: Graph) -> tuple[Indices, Affine]:
        """The rows t whose columns are replaced, and by what. The rest become equations."""
        t = stack([t for t, _ in graph.definitions])
        values = stack([value for _, value in graph.definitions])
        replaced = self._uses.fresh[t.slots]
        # A sum is cheaper as a column of its own if it is squared, or long and in several rows.
        columns = self._uses.column[t.slots[replaced]]
        terms = np.bincount(values.entries, minlength=len(values))[replaced]
        squared = np.isin(columns, self._uses.column[self._direct_rows]) & (terms > 1)
        replaced[replaced] = ~squared & ((terms <= 2) | (self._uses.counts[columns] <= 2))
        stay = np.flatnonzero(~replaced)
        graph.equal(t[stay], values[stay])
        return t.slots[replaced], values[np.flatnonzero(replaced)]

    def _column_of(self, slots: Indices) -> Indices:
        return slots - self._height + len(self._kept)

    def _column_map(self, replacements: Affine) -> "csr_array":
        kept, replaced = self._kept, self._uses.column[self._replaced_rows]
        columns = self._column_of(replacements.slots)
        parts = [
            Triplets(kept, np.arange(len(kept)), np.ones(len(kept))),
            Triplets(replaced[replacements.entries], columns, replacements.coefficients),
        ]
        return compress(parts, (len(self._uses.counts), self._width))

    def _by_weight(self, terms: list[Weighted]) -> "csr_array":
        """From the original costs to the coefficients of these terms in new columns."""
        weights = self._uses.column
        parts = [
            Triplets(self._column_of(z.slots), weights[owners[z.entries]], z.coefficients)
            for owners, z in terms
        ]
        return compress(parts, self._to_original.shape[::-1])

    def _square_map(self, added: Weighted) -> "csr_array":
        """From the original costs to what the squares add to the diagonal of P."""
        uses, mapping, rows = self._uses, self._to_original, self._direct_rows
        terms = mapping.indptr[uses.column[rows]]  # a squared column is replaced by one at most
        factors = (uses.factor[rows] * mapping.data[terms]) ** 2
        slots = mapping.indices[terms] - len(self._kept) + self._height
        direct = self._direct_owners, factors * Affine.of_slots(slots)
        return self._by_weight([(owners, 2.0 * z) for owners, z in (direct, added)])

    def _place_rows(self, graph: Graph, linear_rows: int) -> None:
        self._sets, cone_rows = _cone_batches(graph)
        linear = Affine.of_slots(np.arange(linear_rows))
        rows = stack([linear, *graph.equations, *graph.inequalities, cone_rows])
        old, count = rows.slots < self._height, len(rows)
        self._of_rows = sparse_matrix(
            rows.entries[old], rows.slots[old], rows.coefficients[old], (count, self._height)
        )
        self._of_added = sparse_matrix(
            rows.entries[~old],
            self._column_of(rows.slots[~old]),
            rows.coefficients[~old],
            (count, self._width),
        )
        self._constants = rows.constant
        self._added_rows = slice(linear_rows, count - len(cone_rows))
        added = np.arange(self._added_rows.stop - linear_rows)
        self._room = np.where(added < sum(map(len, graph.equations)), 0, np.inf)

    def applied(self, original: Program) -> Reformulation:
        """A part that comes from the same objects as last time is the same object."""
        limits = original.offset, original.row_lower, original.row_upper
        bounds = original.lower, original.upper, original.integer
        quadratic, cost = self._objectives.get(self._objective, original.quadratic, original.cost)
        lower, upper, integer = self._bounds.get(self._bounded, *bounds)
        program = Program(
            quadratic,
            cost,
            original.constant,
            lower,
            upper,
            self._matrices.get(self._expanded, original.matrix),
            *self._limits.get(self._limited, *limits),
            self._sets,
            integer,
        )
        return Reformulation(
            program,
            solution=partial(self._solution, original),
            farkas=lambda y: self._priced(
                times_transposed(self._of_rows, y), original.matrix, 0 * original.cost
            ),
            ray=partial(self._ray, original),
        )

    def _objective(self, quadratic: "csr_array", cost: Floats) -> tuple["csr_array", Floats]:
        new_cost = times_transposed(self._to_original, cost)
        if self._added_costs is not None:
            new_cost += times(self._added_costs, cost)
        return self._curvature.of(quadratic, cost), new_cost

    def _bounded(self, lower: Floats, upper: Floats, integer: Any) -> tuple[Floats, Floats, Any]:
        kept, added = self._kept, len(self._lower)
        return (
            np.concatenate([lower[kept], self._lower]),
            np.concatenate([upper[kept], np.full(added, np.inf)]),
            None if integer is None else np.pad(integer[kept], (0, added)),
        )

    def _limited(
        self, offset: Floats, lower: Floats, upper: Floats
    ) -> tuple[Floats, Floats, Floats]:
        offset = times(self._of_rows, offset) + self._constants
        limits = -offset[self._added_rows]
        offset[: self._added_rows.stop] = 0
        return offset, np.concatenate([lower, limits]), np.concatenate([upper, limits + self._room])

    def _expanded(self, matrix: "csr_array") -> "csr_array":
        return sandwich(self._of_rows, matrix, self._to_original, self._of_added)

    def _solution(self, original: Program, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        x, y = times(self._to_original, x), times_transposed(self._of_rows, y)
        if self._penalised:
            rows, column = times(original.matrix, x) + original.offset, self._uses.column
            for part in self._penalised:
                x[column[part.t_rows]] = part.batch.value(rows[part.z_rows])
            if len(direct := self._direct_rows):
                y[direct] = -2 * original.cost[column[self._direct_owners]] * rows[direct]
        return x, self._priced(y, original.matrix, original.cost)

    def _ray(self, original: Program, direction: Floats) -> Floats:
        direction = self._to_original @ direction
        for part in self._penalised:
            change = (original.matrix @ direction)[part.z_rows]
            slopes, _ = part.batch.recede(np.zeros(len(part.t_rows)), change)
            direction[self._uses.column[part.t_rows]] = slopes
        return direction

    def _priced(self, y: Floats, matrix: "csr_array", cost: Floats) -> Floats:
        """Prices each row t whose column is gone, from that column's stationarity."""
        if len(self._gone_rows):
            y[self._gone_rows] += (cost - times_transposed(matrix, y))[self._gone_columns]
        return y


class _Curvature:
    """The new P: the old one, none of whose columns is gone, and the squares on the diagonal."""

    def __init__(self, quadratic: "csr_array", kept: Indices, squares: "csr_array") -> None:
        places, width = np.zeros(quadratic.shape[0], int), squares.shape[0]
        places[kept] = np.arange(len(kept))
        rows, columns = places[ragged.owners(np.diff(quadratic.indptr))], places[quadratic.indices]
        squared = np.diff(squares.indptr).nonzero()[0]
        # Each entry's number tells its origins: 1 for the old P, 2 for a square, 3 for both.
        parts = [
            Triplets(rows, columns, np.ones(len(rows))),
            Triplets(squared, squared, np.full(len(squared), 2.0)),
        ]
        self._pattern = pattern = compress(parts, (width, width))
        self._old = np.flatnonzero(pattern.data != 2)
        # From the costs to the new P's entries.
        lengths = np.zeros(len(pattern.data) + 1, np.int32)
        lengths[1:][pattern.data != 1] = np.diff(squares.indptr)[squared]
        shape = len(pattern.data), squares.shape[1]
        self._squares = from_parts(
            squares.data, squares.indices, lengths.cumsum(dtype=np.int32), shape
        )

    def of(self, quadratic: "csr_array", cost: Floats) -> "csr_array":
        if not len(self._pattern.data):
            return self._pattern
        entries = times(self._squares, cost)
        if len(self._old):
            entries[self._old] += quadratic.data
        return with_entries(self._pattern, entries)
