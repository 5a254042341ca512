"""Where each entry of the factor is stored, and which panels update which."""

from typing import Any

import cython
import numpy as np

Indices: Any = cython.typedef(cython.int[::1])
Table: Any = cython.typedef(cython.int[:, ::1])
Size: Any = cython.typedef(cython.Py_ssize_t)
Panel: Any = cython.struct(
    first=cython.int, width=cython.int, stride=cython.int,
    row_start=cython.int, height=cython.int, offset=cython.int,
)  # fmt: skip
# A fringe column or a panel, while its rows are traced. `mate` is a fringe column's next pair, and
# a panel's leader.
Piece: Any = cython.struct(
    newest=cython.int, start=cython.int, end=cython.int, mate=cython.int, parent=cython.int
)

NONE = cython.declare(cython.int, -1)


@cython.final
@cython.cclass
class Layout:
    """A `Partition` with its lists of rows. To save memory it uses up the graph: each edge to an
    earlier pivot is left holding its entry's slot, and each other edge -1."""

    order = cython.declare(Indices, visibility="readonly")
    runs = cython.declare(Table, visibility="readonly")
    panels = cython.declare(Table, visibility="readonly")
    size = cython.declare(Size, visibility="readonly")  # in entries
    rows = cython.declare(Indices, visibility="readonly")
    # The slot of each pair of rows of a fringe column.
    pair_slots = cython.declare(Indices, visibility="readonly")
    parent = cython.declare(Indices, visibility="readonly")  # of each panel
    # Panel s takes the updates update_start[s]:update_start[s + 1], each a row (source panel,
    # the first of the source's rows that is a column of s).
    update_start = cython.declare(Indices, visibility="readonly")
    updates = cython.declare(Table, visibility="readonly")
    fringe: cython.int
    # Scratch: the pieces, each column's piece, and each node's position.
    pieces: cython.pointer[Piece]
    piece: cython.p_int
    base: cython.p_int  # column j of a piece's newest row is stored at its base + j
    place: cython.p_int

    def __init__(self, graph: Any, partition: Any) -> None:
        self.order, self.runs, self.panels = partition.order, partition.runs, partition.panels
        self.size, self.fringe = partition.entries, self.runs[len(self.runs) - 1, 0]
        self.rows = np.empty(partition.rows, np.int32)
        self.pair_slots = np.empty(partition.pairs, np.int32)
        n: Size = len(self.order)
        count: Size = self.fringe + len(self.panels)
        scratch: Indices = np.empty(3 * n + 6 * count + 1, np.int32)
        self.piece = cython.address(scratch[0])
        self.place, self.base = self.piece + n, self.piece + 2 * n
        self.pieces = cython.cast(cython.pointer[Piece], self.base + count)
        self._start_pieces(partition.leader)
        self._trace_rows(graph.start, graph.neighbours, self.base + 6 * count)
        self._list_updates()

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _panel(self, s: Size) -> Panel:
        return cython.cast(cython.pointer[Panel], cython.address(self.panels[s, 0]))[0]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _start_pieces(self, leader: Indices) -> cython.void:
        s: Size
        j: cython.int
        for j in range(len(self.order)):
            self.place[self.order[j]] = self.piece[j] = j
        for s in range(len(self.runs) - 1):
            length: cython.int = self.runs[s, 1]
            for j in range(self.runs[s, 0], self.runs[s + 1, 0]):
                at: cython.int = self.runs[s, 2] + (j - self.runs[s, 0]) * length
                pair: cython.int = self.runs[s, 3] + (j - self.runs[s, 0]) * (
                    length * (length - 1) // 2
                )
                self.pieces[j], self.base[j] = Piece(j, at, at, pair, NONE), at - 1 - j
        for s in range(len(self.panels)):
            panel: Panel = self._panel(s)
            self.base[self.fringe + s] = panel.offset - panel.stride - panel.first
            at = panel.row_start
            first: cython.int = self.fringe + leader[s]
            self.pieces[self.fringe + s] = Piece(NONE, at, at, first, NONE)
            for j in range(panel.first, panel.first + panel.width):
                self.piece[j] = self.fringe + s

    @cython.cfunc
    @cython.exceptval(check=False)
    def _trace_rows(
        self, start: Indices, neighbours: Indices, reached: cython.p_int
    ) -> cython.void:
        """Row i is in the pieces on the tree's paths from its entries up to its own piece."""
        pieces: cython.pointer[Piece] = self.pieces
        fringe: Size = self.fringe
        i: cython.int
        p: Size
        s: Size
        for i in range(len(self.order)):
            own: Size = self.piece[i]
            leader: Size = own if own < fringe else pieces[own].mate
            for s in range(leader, own + (own >= fringe)):
                self._add_row(s, i)
                pieces[s].parent = s + 1 if s < own else NONE
            count: Size = 0
            for p in range(start[self.order[i]], start[self.order[i] + 1]):
                j: Size = self.place[neighbours[p]]
                if j > i:
                    neighbours[p] = NONE
                    continue
                s = j if j < fringe else pieces[self.piece[j]].mate
                while pieces[s].newest != i:
                    self._add_row(s, i)
                    reached[count] = s
                    count += s < fringe
                    if pieces[s].parent == NONE:
                        pieces[s].parent = leader
                    s = pieces[s].parent
                neighbours[p] = self.base[self.piece[j]] + j
            for p in range(count):
                self._pair_with_newest_row(pieces + reached[p])

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _add_row(self, s: Size, i: cython.int) -> cython.void:
        self.rows[self.pieces[s].end] = self.pieces[s].newest = i
        self.pieces[s].end += 1
        self.base[s] += 1 if s < self.fringe else self._panel(s - self.fringe).stride

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _pair_with_newest_row(self, piece: cython.pointer[Piece]) -> cython.void:
        rows: cython.p_int = cython.address(self.rows[piece.start])
        slots: cython.p_int = cython.address(self.pair_slots[0]) + piece.mate
        earlier: Size = piece.end - piece.start - 1
        k: Size
        piece.mate += earlier
        for k in range(earlier):
            slots[k] = self.base[self.piece[rows[k]]] + rows[k]

    @cython.cfunc
    def _list_updates(self) -> cython.void:
        count: Size = len(self.panels)
        s: Size
        self.parent = np.empty(count, np.int32)
        self.update_start = np.zeros(count + 2, np.int32)
        self._walk_updates(False)
        for s in range(count):
            self.parent[s] = max(self.pieces[self.fringe + s].parent - self.fringe, NONE)
            self.update_start[s + 2] += self.update_start[s + 1]
        self.updates = np.empty((self.update_start[count + 1], 2), np.int32)
        self._walk_updates(True)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _walk_updates(self, record: cython.bint) -> cython.void:
        """The two passes of a counting sort by target: count, then record."""
        s: Size
        k: Size
        for s in range(len(self.panels)):
            panel: Panel = self._panel(s)
            target: Size = s
            for k in range(panel.width, panel.height):
                if self.piece[self.rows[panel.row_start + k]] - self.fringe != target:
                    target = self.piece[self.rows[panel.row_start + k]] - self.fringe
                    if record:
                        at: Size = self.update_start[target + 1]
                        self.updates[at, 0], self.updates[at, 1] = s, k
                    self.update_start[target + 2 - record] += 1
