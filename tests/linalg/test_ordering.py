"""The symbolic steps, against elimination carried out on a dense pattern."""

import numpy as np
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from convexdsl_ipm.linalg.graph import adjacency
from convexdsl_ipm.linalg.minimum_degree import minimum_degree
from convexdsl_ipm.linalg.ordering import analyse, best_ordering
from convexdsl_ipm.linalg.schur import complement, independent_pivots
from convexdsl_ipm.linalg.system import Kinds


def graph_of(pattern):
    lower = sp.csc_array(np.tril(pattern, -1))
    return adjacency(lower.indptr.astype(np.int32), lower.indices.astype(np.int32))


def random_pattern(random, size, density):
    upper = np.triu(random.random((size, size)) < density, 1)
    return upper | upper.T


def filled(pattern, nodes):
    result = pattern[np.ix_(nodes, nodes)]
    for j in range(len(nodes)):
        below = j + 1 + np.flatnonzero(result[j + 1 :, j])
        result[np.ix_(below, below)] = True
    return np.tril(result, -1)


def free_order(graph, by_fill=True):
    size = len(graph.start) - 1
    marks = np.zeros(size, np.uint8), np.zeros(len(graph.neighbours), np.uint8)
    return minimum_degree(graph, *marks, size, by_fill)


patterns = given(st.integers(0, 2**32), st.integers(1, 90), st.sampled_from([0.01, 0.05, 0.3]))


@settings(derandomize=True, deadline=None)
@patterns
def test_tree_and_counts_are_those_of_the_factor(seed, size, density):
    random = np.random.default_rng(seed)
    pattern, nodes = random_pattern(random, size, density), random.permutation(size)
    ordering = analyse(graph_of(pattern), nodes.astype(np.int32))
    factor = filled(pattern, ordering.nodes)
    assert factor.sum() == filled(pattern, nodes).sum()
    assert np.array_equal(ordering.lengths, factor.sum(axis=0))
    assert np.array_equal(ordering.parent, np.where(factor.any(axis=0), factor.argmax(axis=0), -1))


@settings(derandomize=True, deadline=None)
@patterns
def test_the_order_is_a_permutation_that_keeps_precedence(seed, size, density):
    random = np.random.default_rng(seed)
    graph, waits = graph_of(random_pattern(random, size, density)), random.random(size) < 0.5
    near, far = np.repeat(np.arange(size), np.diff(graph.start)), graph.neighbours
    precedes = ~waits[near] & waits[far]
    nodes = minimum_degree(graph, waits.view(np.uint8), precedes.view(np.uint8), size, True)
    assert sorted(nodes) == list(range(size))
    place = np.argsort(nodes)
    assert (place[near] < place[far])[precedes].all()


def test_a_tree_is_ordered_without_fill():
    random = np.random.default_rng(0)
    pattern = np.zeros((200, 200), bool)
    pattern[np.arange(1, 200), random.integers(0, np.arange(1, 200))] = True
    pattern |= pattern.T
    assert filled(pattern, free_order(graph_of(pattern), by_fill=False)).sum() == 199


def test_a_grid_fills_less_than_half_of_its_band():
    path = np.eye(40, k=1) + np.eye(40, k=-1)
    graph = graph_of(np.kron(path, np.eye(40)) + np.kron(np.eye(40), path))
    assert analyse(graph, free_order(graph)).lengths.sum() < 40**3 / 2


def test_a_band_is_eliminated_from_both_ends_without_fill():
    band = sum(np.eye(400, k=k) for k in (-2, -1, 1, 2))
    ordering = analyse(graph_of(band), free_order(graph_of(band)))
    depth = np.zeros(401, int)
    for j in reversed(range(400)):
        depth[j] = depth[ordering.parent[j]] + 1
    assert ordering.lengths.sum() == band.sum() / 2
    assert depth.max() < 210


@settings(derandomize=True, deadline=None)
@patterns
def test_independent_pivots_leave_their_schur_complement(seed, size, density):
    random = np.random.default_rng(seed)
    pattern, barred = random_pattern(random, size, density), random.random(size) < 0.3
    graph, signs = graph_of(pattern), random.choice(np.array([-1, 1], np.int8), size)
    pivots, entries, pairs = independent_pivots(graph, signs, barred.view(np.uint8))
    assert not barred[pivots].any()
    assert not pattern[np.ix_(pivots, pivots)].any()
    assert entries == pattern[pivots].sum()
    rest, remainder, bare = complement(graph, pivots, barred.view(np.uint8), pairs)
    links = pattern[np.ix_(rest, pivots)]
    expected = (pattern[np.ix_(rest, rest)] | links @ links.T) & ~np.eye(len(rest), dtype=bool)
    for i, neighbours in enumerate(np.split(remainder.neighbours, remainder.start[1:])[:-1]):
        assert sorted(neighbours) == list(np.flatnonzero(expected[i]))
    assert np.array_equal(bare, barred[rest] & ~links.any(axis=1))


def test_a_linear_program_is_reduced_to_its_normal_equations_but_for_a_dense_column():
    matrix = np.random.default_rng(0).random((200, 500)) < 0.02
    matrix[:, 0] = True
    pattern = sp.block_array([[None, sp.csr_array(matrix.T)], [sp.csr_array(matrix), None]])
    is_row = (np.arange(700) >= 500).view(np.uint8)
    kinds = Kinds(1 - 2 * is_row.view(np.int8), is_row, is_row)
    assert sorted(best_ordering(graph_of(pattern.toarray()), kinds).leading) == list(range(1, 500))
