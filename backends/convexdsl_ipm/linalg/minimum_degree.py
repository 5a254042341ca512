"""A greedy fill-reducing order, on the quotient graph of Amestoy, Davis and Duff (1996).

An eliminated node becomes an *element*: the clique of the *variables* next to it. Variables with
the same neighbours merge into one of greater weight. Degrees are upper bounds, and the next pivot
has the least approximate fill for each node eliminated (Rothberg and Eisenstat, 1998).
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import sqrtf

Indices: Any = cython.typedef(cython.int[::1])
Flags: Any = cython.typedef(cython.uchar[::1])

NONE = cython.declare(cython.int, -1)
UNQUEUED = cython.declare(cython.int, -1)
SHORT = cython.declare(cython.int, 4)
ABSORBED = cython.declare(cython.longlong, 0)


def minimum_degree(graph: Any, bare: Flags, precedes: Flags, longest: int, by_fill: bool) -> Any:
    """The nodes in pivot order, by least degree or least fill.

    A `bare` node waits until some neighbour has gone, and the far end of an edge marked in
    `precedes` waits for the near end. Nodes of degree above `longest` come last regardless.
    """
    quotient: QuotientGraph = QuotientGraph(graph.start, graph.neighbours, precedes, longest)
    quotient.by_fill = by_fill
    ordered: cython.int = quotient.remaining
    order = quotient.eliminate_all(bare)
    if ordered < len(order):
        last = order[ordered:]
        last[:] = last[np.lexsort((np.asarray(bare)[last], np.diff(graph.start)[last]))]
    return order


@cython.final
@cython.cclass
class QuotientGraph:
    n: cython.int
    by_fill: cython.bint
    remaining: cython.int  # the total weight of the variables
    # Node i lists pool[start[i]:][:length[i]]. A variable lists its elements first.
    pool: Indices
    pool_used: cython.int
    table: Indices
    start: cython.p_int
    length: cython.p_int
    elements: cython.p_int
    weight: cython.p_int  # zero unless a variable; negated while in the pivot's clique
    degree: cython.p_int  # of a variable, its neighbours' weight; of an element, its clique's
    # mark[e] - stamp is the weight of element e outside the pivot's clique.
    mark: cython.longlong[::1]
    stamp: cython.longlong
    # The queue is a doubly linked list for each score.
    score: cython.p_int
    head: cython.p_int
    after: cython.p_int
    before: cython.p_int
    lowest: cython.int
    hashed: cython.p_int
    hash_mask: cython.uint
    # A variable heads the list of the nodes that it stands for.
    following: cython.p_int
    last: cython.p_int
    edge_start: Indices
    neighbours: Indices
    precedes: Flags
    waits: cython.int  # the sum of `pending`
    pending: cython.p_int  # how many nodes a variable still waits for

    def __init__(
        self, start: Indices, neighbours: Indices, precedes: Flags, longest: cython.int
    ) -> None:
        n: cython.int = len(start) - 1
        i: cython.int
        self.n = self.remaining = n
        self.edge_start = start
        self.neighbours = neighbours
        self.precedes = precedes
        self.table = np.full(14 * (n + 1), NONE, np.int32)
        self.start = self._row(0)
        self.length = self._row(1)
        self.elements = self._row(2)
        self.weight = self._row(3)
        self.degree = self._row(4)
        self.score = self._row(5)
        self.after = self._row(6)
        self.before = self._row(7)
        self.following = self._row(8)
        self.hashed = self._row(9)
        self.pending = self._row(10)
        self.last = self._row(11)
        self.head = self._row(12)
        self.hash_mask = (1 << max(int(n).bit_length() - 1, 0)) - 1
        self.mark = np.ones(n, np.longlong)
        self.stamp = 2
        self.pool = np.empty(len(neighbours) * 3 // 2 + 2 * n + 1, np.int32)
        for i in range(n):
            self.weight[i] = start[i + 1] - start[i] <= longest
            self.remaining -= 1 - self.weight[i]
            self.pending[i] = 0
        for i in range(n):
            self._load(i)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _row(self, index: cython.Py_ssize_t) -> cython.p_int:
        return cython.address(self.table[index * (self.n + 1)])

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _load(self, i: cython.int) -> cython.void:
        p: cython.int
        end: cython.int = self.pool_used
        if self.weight[i]:
            for p in range(self.edge_start[i], self.edge_start[i + 1]):
                j: cython.int = self.neighbours[p]
                self.pool[end] = j
                end += self.weight[j]
                self.pending[j] += self.precedes[p]
                self.waits += self.precedes[p]
        self.start[i] = self.pool_used
        self.length[i] = self.degree[i] = end - self.pool_used
        self.elements[i] = 0
        self.last[i] = i
        self.pool_used = end

    @cython.cfunc
    def eliminate_all(self, bare: Flags) -> Any:
        result = np.empty(self.n, np.int32)
        order: Indices = result
        done: cython.int = 0
        last: cython.int = self.n
        i: cython.int
        for i in range(self.n - 1, -1, -1):
            if not self.weight[i]:
                last -= 1
                order[last] = i
            elif not (bare[i] or self.pending[i]):
                self._enqueue(i, 0)
        while self.remaining:
            pivot: cython.int = self._best()
            if self.pool_used + self.remaining > len(self.pool):
                self._compact()
            self._eliminate(pivot)
            i = pivot
            while i != NONE:
                order[done] = i
                done += 1
                i = self.following[i]
        return result

    @cython.cfunc
    @cython.exceptval(check=False)
    def _best(self) -> cython.int:
        i: cython.int
        while self.head[self.lowest] == NONE:
            self.lowest += 1
            if self.lowest > 2 * self.n:  # only bare nodes are left
                for i in range(self.n):
                    if self.weight[i]:
                        self.pending[i] = 0
                        self._enqueue(i, 0)
        return self.head[self.lowest]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _enqueue(self, i: cython.int, clique: cython.float) -> cython.void:
        """Of the d²/2 pairs of neighbours, those within one clique are joined already. Trusting
        that, and the weight, only in part gave the least fill on the public problems."""
        score: cython.int = self.degree[i]
        is_short: cython.bint = score <= SHORT
        if self.by_fill:
            d: cython.float = score
            clique = max(score - 1, 0) if is_short else clique
            pairs: cython.float = 4 * d * d - 3.2 * clique * clique
            if self.weight[i] > 1:
                pairs /= sqrtf(self.weight[i])
            score = min(cython.cast(cython.int, sqrtf(pairs)), 2 * score)
        # Short nodes go by degree alone, and second in their list, so a band is eaten from both
        # ends in turn. The two chains of dependent arithmetic then overlap.
        ahead: cython.int = self.head[score] if is_short else NONE
        link: cython.p_int = self.head + score if ahead == NONE else self.after + ahead
        following: cython.int = link[0]
        self.score[i] = score
        self.after[i] = following
        self.before[i] = ahead
        self.before[following if following != NONE else self.n] = i
        link[0] = i
        self.lowest = min(self.lowest, score)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _dequeue(self, i: cython.int) -> cython.void:
        if self.score[i] == UNQUEUED:
            return
        following: cython.int = self.after[i]
        self.before[following if following != NONE else self.n] = self.before[i]
        if self.before[i] == NONE:
            self.head[self.score[i]] = following
        else:
            self.after[self.before[i]] = following

    @cython.cfunc
    def _compact(self) -> cython.void:
        """Copy the live lists to a fresh pool. Together they never outgrow the first graph."""
        fresh: Indices = np.empty(len(self.pool), np.int32)
        i: cython.int
        p: cython.int
        self.pool_used = 0
        for i in range(self.n):
            if self.mark[i] != ABSORBED:
                for p in range(self.length[i]):
                    fresh[self.pool_used + p] = self.pool[self.start[i] + p]
                self.start[i] = self.pool_used
                self.pool_used += self.length[i]
        self.pool = fresh

    @cython.cfunc
    @cython.exceptval(check=False)
    def _eliminate(self, pivot: cython.int) -> cython.void:
        k: cython.int
        self._dequeue(pivot)
        self.remaining -= self.weight[pivot]
        self.weight[pivot] = 0
        clique: cython.p_int = cython.address(self.pool[self.pool_used])
        size: cython.int = self._gather_clique(pivot, clique)
        self._release(pivot)
        self._weigh_elements(clique, size)
        for k in range(size):
            self._update_variable(clique[k], pivot)
        self.stamp += self.n + 1
        for k in range(size):
            if self.weight[clique[k]]:
                self._merge_twins(self.score[clique[k]])
        kept: cython.int = 0
        for k in range(size):
            i: cython.int = clique[k]
            if self.weight[i]:
                self.weight[i] = -self.weight[i]
                inside: cython.int = self.degree[pivot] - self.weight[i]
                self.degree[i] = min(self.degree[i] + inside, self.remaining - self.weight[i])
                if self.pending[i] > 0:
                    self.score[i] = UNQUEUED
                else:
                    self._enqueue(i, inside)
                clique[kept] = i
                kept += 1
        self.start[pivot] = self.pool_used
        self.length[pivot] = kept
        self.pool_used += kept

    @cython.cfunc
    @cython.exceptval(check=False)
    def _gather_clique(self, pivot: cython.int, clique: cython.p_int) -> cython.int:
        """Unite the pivot's variables with those of its elements, which it absorbs."""
        own: cython.p_int = cython.address(self.pool[self.start[pivot]])
        elements: cython.int = self.elements[pivot]
        weight: cython.p_int = self.weight
        size: cython.int = 0
        total: cython.int = 0
        k: cython.int
        p: cython.int
        for k in range(elements + 1):
            members: cython.p_int = own + elements
            count: cython.int = self.length[pivot] - elements
            if k < elements:
                members = cython.address(self.pool[self.start[own[k]]])
                count = self.length[own[k]]
                self.mark[own[k]] = ABSORBED
            for p in range(count):
                i: cython.int = members[p]
                if weight[i] > 0:
                    total += weight[i]
                    weight[i] = -weight[i]
                    clique[size] = i
                    size += 1
                    self._dequeue(i)
        self.degree[pivot] = total
        return size

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _release(self, i: cython.int) -> cython.void:
        """Nothing need wait any longer for the nodes that i stands for."""
        p: cython.int
        while self.waits and i != NONE:
            for p in range(self.edge_start[i], self.edge_start[i + 1]):
                self.pending[self.neighbours[p]] -= self.precedes[p]
                self.waits -= self.precedes[p]
            i = self.following[i]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _weigh_elements(self, clique: cython.p_int, size: cython.int) -> cython.void:
        mark: cython.p_longlong = cython.address(self.mark[0])
        stamp: cython.longlong = self.stamp
        k: cython.int
        p: cython.int
        for k in range(size):
            i: cython.int = clique[k]
            own: cython.p_int = cython.address(self.pool[self.start[i]])
            weight: cython.int = -self.weight[i]
            for p in range(self.elements[i]):
                e: cython.int = own[p]
                old: cython.longlong = mark[e]
                fresh: cython.longlong = stamp + self.degree[e]
                fresh = old if old >= stamp else fresh
                mark[e] = fresh - weight if old != ABSORBED else old

    @cython.cfunc
    @cython.exceptval(check=False)
    def _update_variable(self, i: cython.int, pivot: cython.int) -> cython.void:
        """Prune i's list, bound its degree outside the clique, and file it under a hash."""
        own: cython.p_int = cython.address(self.pool[self.start[i]])
        mark: cython.p_longlong = cython.address(self.mark[0])
        stamp: cython.longlong = self.stamp
        weight: cython.p_int = self.weight
        outside: cython.longlong = 0
        digest: cython.uint = 0
        kept: cython.int = 0
        p: cython.int
        for p in range(self.elements[i]):
            e: cython.int = own[p]
            if mark[e] > stamp:
                outside += mark[e] - stamp
                digest += e
                own[kept] = e
                kept += 1
            else:
                mark[e] = ABSORBED
        elements: cython.int = kept
        for p in range(self.elements[i], self.length[i]):
            j: cython.int = own[p]
            live: cython.int = weight[j] > 0
            outside += max(weight[j], 0)
            digest += j & -live
            own[kept] = j
            kept += live
        if kept == 0 and self.pending[i] <= 0:  # with no other neighbour, it goes with the pivot
            self._release(i)
            self.degree[pivot] += self.weight[i]
            self.remaining += self.weight[i]
            self._join(pivot, i)
            return
        # There is room for the pivot: the list has lost it, or an element that it absorbed.
        own[kept] = own[elements]
        own[elements] = own[0]
        own[0] = pivot
        self.elements[i] = elements + 1
        self.length[i] = kept + 1
        self.degree[i] = min(self.degree[i], outside)
        # While i is out of the queue, its links serve the hash table.
        self.score[i] = digest & self.hash_mask
        self.after[i] = self.hashed[self.score[i]]
        self.hashed[self.score[i]] = i

    @cython.cfunc
    @cython.exceptval(check=False)
    def _merge_twins(self, bucket: cython.int) -> cython.void:
        """Merge the variables of one hash bucket that have the same lists, and empty it."""
        i: cython.int = self.hashed[bucket]
        p: cython.int
        self.hashed[bucket] = NONE
        while i != NONE and self.after[i] != NONE:
            for p in range(self.start[i] + 1, self.start[i] + self.length[i]):
                self.mark[self.pool[p]] = self.stamp
            previous: cython.int = i
            j: cython.int = self.after[i]
            while j != NONE:
                if (
                    self.length[j] == self.length[i]
                    and self._all_marked(j)
                    and max(self.pending[i], self.pending[j]) <= 0
                ):
                    self.weight[i] += self.weight[j]
                    self._join(i, j)
                    self.after[previous] = self.after[j]
                else:
                    previous = j
                j = self.after[j]
            self.stamp += 1
            i = self.after[i]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _all_marked(self, j: cython.int) -> cython.bint:
        p: cython.int = self.start[j] + 1
        end: cython.int = self.start[j] + self.length[j]
        while p < end and self.mark[self.pool[p]] == self.stamp:
            p += 1
        return p == end

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _join(self, leader: cython.int, i: cython.int) -> cython.void:
        self.weight[i] = self.length[i] = 0
        self.following[self.last[leader]] = i
        self.last[leader] = self.last[i]
