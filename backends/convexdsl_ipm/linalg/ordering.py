"""Chooses the pivot order, trying dearer methods only while they could earn back their time."""

from typing import NamedTuple

import numpy as np

from convexdsl.program import Integers
from convexdsl_ipm.linalg.graph import degree_summary
from convexdsl_ipm.linalg.minimum_degree import minimum_degree
from convexdsl_ipm.linalg.precedence import cheap_precedence, strict_precedence
from convexdsl_ipm.linalg.schur import complement, independent_pivots
from convexdsl_ipm.linalg.system import Graph, Kinds
from convexdsl_ipm.linalg.tree import column_totals, elimination_tree

# What a typical solve asks for.
_FACTORISATIONS = 18
_SOLVES = 70
# How many times dearer an order may be for taking weak nodes late, or all negative nodes late.
_PRICE_OF_PRECEDENCE = 1.5
_PRICE_OF_STABILITY = 30
# Independent pivots are taken apart among this many nodes, if they are this share of them.
_LEAST_SIZE = 300
_LEAST_SHARE = 0.2


class Ordering(NamedTuple):
    """Nodes in a postorder of the elimination tree; the other arrays go by position in it."""

    nodes: Integers
    parent: Integers  # -1 for a root
    lengths: Integers  # a column's entries below the diagonal
    factor_cost: float
    solve_cost: float
    leading: Integers = np.empty(0, np.int32)  # independent pivots that go before all of those

    @property
    def cost(self) -> float:
        return _FACTORISATIONS * self.factor_cost + _SOLVES * self.solve_cost


def analyse(graph: Graph, nodes: Integers) -> Ordering:
    nodes, parent, lengths = elimination_tree(graph.start, graph.neighbours, nodes)
    entries, flops = column_totals(lengths)
    factor_cost = 3 * len(nodes) + 2.2 * entries + flops / 80
    return Ordering(nodes, parent, lengths, factor_cost, 2.5 * len(nodes) + 0.3 * entries)


def best_ordering(graph: Graph, kinds: Kinds, stable: bool = False) -> Ordering:
    """Takes independent pivots first, if there are many. With a linear program's columns as those,
    what remains to be ordered is the normal equations."""
    size = len(kinds.signs)
    if size < _LEAST_SIZE:
        return sparse_ordering(graph, kinds, stable)
    barred = kinds.weak | (kinds.signs < 0) if stable else kinds.weak
    pivots, entries, pairs = independent_pivots(graph, kinds.signs, barred)
    if len(pivots) < _LEAST_SHARE * size:
        return sparse_ordering(graph, kinds, stable)
    rest, remainder, bare = complement(graph, pivots, kinds.bare, pairs)
    inner = sparse_ordering(remainder, kinds.of(rest)._replace(bare=bare), stable)
    sweep = 2 * len(pivots) + 0.7 * entries
    costs = inner.factor_cost + sweep + 0.4 * pairs, inner.solve_cost + sweep
    return Ordering(rest.take(inner.nodes), inner.parent, inner.lengths, *costs, pivots)


def sparse_ordering(graph: Graph, kinds: Kinds, stable: bool = False) -> Ordering:
    """With `stable`, pay much more for an order that takes the positive nodes first."""
    size, edges = len(kinds.signs), len(graph.neighbours)
    nearly_full = max(16, int(10 * size**0.5))
    longest, squares = degree_summary(graph.start, nearly_full)
    precedes = cheap_precedence(graph, kinds)
    best = analyse(graph, minimum_degree(graph, kinds.bare, precedes, longest, by_fill=True))
    # Each test sets the likely saving against the method's time, both in nanoseconds.
    sparse = 2 * edges < size**2
    if sparse and 0.05 * best.cost > 300 * size + 30 * edges + squares / 4 + 10 * best.solve_cost:
        nodes = minimum_degree(graph, 0 * kinds.bare, 0 * precedes, nearly_full, by_fill=False)
        constrained = kinds.bare.any() or precedes.any()
        best = _cheaper(best, analyse(graph, nodes), _PRICE_OF_PRECEDENCE if constrained else 1)
    if sparse and 0.3 * best.cost > 1e7 + 3000 * size + 400 * edges:
        best = _cheaper(best, analyse(graph, _dissection(graph)), 1)
    if stable:
        precedes = strict_precedence(graph, kinds)
        nodes = minimum_degree(graph, kinds.bare, precedes, nearly_full, by_fill=True)
        best = _cheaper(analyse(graph, nodes), best, _PRICE_OF_STABILITY)
    return best


def _cheaper(preferred: Ordering, other: Ordering, price: float) -> Ordering:
    return other if price * other.cost < preferred.cost else preferred


def _dissection(graph: Graph) -> Integers:
    import pymetis

    index = pymetis.zero_copy_dtype()
    adjacency = pymetis.CSRAdjacency(graph.start.astype(index), graph.neighbours.astype(index))
    options = pymetis.Options(pfactor=60)  # nodes of six times the mean degree go last
    return np.asarray(pymetis.nested_dissection(adjacency, options=options)[0], np.int32)
