"""Groups the columns of a factor into the pieces that are computed as one.

The *fringe* is the short columns at the bottom of the elimination tree; they come first and go one
at a time. The others form supernodes, padded with zeros where that saves time, and cut into dense
*panels* of limited width.
"""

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
WIDTH, HEIGHT = 1, 4

NONE = cython.declare(cython.int, -1)
LONGEST_IN_FRINGE = cython.declare(cython.int, 17)
WIDEST_PANEL = cython.declare(cython.int, 32)


@cython.final
@cython.cclass
class Partition:
    """Rows and columns are positions in `order`. Each piece has a list of rows, and its entries.

    A fringe column has those below the diagonal, at the same place among the rows and the entries.
    A row of `runs` is (the first of some fringe columns, their common length, that place, the place
    of their pairs of rows), and a last one ends them. A row of `panels` is a `Panel`. Its rows
    start with its own columns, and each has `stride` entries."""

    order = cython.declare(object, visibility="readonly")
    runs = cython.declare(Table, visibility="readonly")
    panels = cython.declare(Table, visibility="readonly")
    leader = cython.declare(Indices, visibility="readonly")  # the first panel of the same supernode
    # The totals so far.
    rows = cython.declare(Size, visibility="readonly")
    entries = cython.declare(Size, visibility="readonly")
    pairs = cython.declare(Size, visibility="readonly")
    size: Size
    parent: Indices
    count: Indices
    scratch: Table

    def __init__(self, ordering: Any, start: Indices) -> None:
        nodes: Indices = ordering.nodes
        leading: Indices = ordering.leading
        self.parent, self.count, self.size = ordering.parent, ordering.lengths, len(nodes)
        self.scratch = np.empty((5, self.size + 32), np.int32)
        self.order = np.empty(len(start) - 1, np.int32)
        order: Indices = self.order
        columns: cython.p_int = cython.address(self.scratch[0, 0])
        fringe: Size = self._list_fringe(columns)
        top: cython.p_int = self._amalgamate(columns + fringe, self.size - fringe)
        self._sort(columns + fringe, self.size - fringe, top, self.size)
        lengths: Indices = order  # until the runs are found
        k: Size
        for k in range(len(leading)):
            lengths[k] = start[leading[k] + 1] - start[leading[k]]
        for k in range(fringe):
            lengths[len(leading) + k] = self.count[columns[k]]
        self._find_runs(lengths, len(leading) + fringe)
        self._cut_panels(columns + fringe, self.size - fringe, top, len(leading) + fringe)
        for k in range(len(leading)):
            order[k] = leading[k]
        for k in range(self.size):
            order[len(leading) + k] = nodes[columns[k]]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _list_fringe(self, columns: cython.p_int) -> Size:
        """Lists the fringe and then the other columns, and returns the fringe's size. It goes by
        height above the leaves and then by length, so that neighbours' loops overlap."""
        level: cython.p_int = cython.address(self.scratch[1, 0])
        fringe: Size = 0
        j: Size
        for j in range(self.size):
            level[j] = 0
        for j in range(self.size):
            if self.count[j] > LONGEST_IN_FRINGE:
                level[j] = NONE
            above: cython.int = self.parent[j]
            if above != NONE and level[above] != NONE:
                level[above] = NONE if level[j] == NONE else max(level[above], level[j] + 1)
            columns[fringe] = j
            fringe += level[j] != NONE
        listed: Size = fringe
        for j in range(self.size):
            columns[listed] = j
            listed += level[j] == NONE
        self._sort(columns, fringe, cython.address(self.count[0]), LONGEST_IN_FRINGE + 1)
        self._sort(columns, fringe, level, fringe)
        return fringe

    @cython.cfunc
    @cython.exceptval(check=False)
    def _sort(self, items: cython.p_int, count: Size, key: cython.p_int, keys: Size) -> cython.void:
        """A stable counting sort by key[item], which is below `keys`."""
        cursor: cython.p_int = cython.address(self.scratch[3, 0])
        unsorted: cython.p_int = cython.address(self.scratch[4, 0])
        k: Size
        for k in range(keys + 1):
            cursor[k] = 0
        for k in range(count):
            unsorted[k] = items[k]
            cursor[key[items[k]] + 1] += 1
        for k in range(keys):
            cursor[k + 1] += cursor[k]
        for k in range(count):
            items[cursor[key[unsorted[k]]]] = unsorted[k]
            cursor[key[unsorted[k]]] += 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def _amalgamate(self, columns: cython.p_int, count: Size) -> cython.p_int:
        """The last column of each column's supernode. Chains that need no zeros merge first."""
        top: cython.p_int = cython.address(self.scratch[1, 0])
        width: cython.p_int = cython.address(self.scratch[2, 0])
        padding: Size
        k: Size
        for k in range(count):
            top[columns[k]], width[columns[k]] = columns[k], 1
        for padding in range(2):
            for k in range(count):
                j: cython.int = columns[k]
                if top[j] != j or self.parent[j] == NONE:
                    continue
                above: cython.int = top[self.parent[j]]
                if (
                    _merging_pays(width[j], self.count[j], width[above] + self.count[above])
                    if padding
                    else width[above] == 1 and self.count[j] == self.count[above] + 1
                ):
                    top[j] = above
                    width[above] += width[j]
            for k in range(count - 1, -1, -1):
                top[columns[k]] = top[top[columns[k]]]
        return top

    @cython.cfunc
    def _find_runs(self, lengths: Indices, fringe: Size) -> cython.void:
        count: Size = 0
        j: Size
        for j in range(fringe):
            count += j == 0 or lengths[j] != lengths[j - 1]
        self.runs = np.empty((count + 1, 4), np.int32)
        count = 0
        for j in range(fringe + 1):
            length: Size = lengths[j] if j < fringe else 0
            if j == 0 or j == fringe or length != lengths[j - 1]:
                self.runs[count, 0], self.runs[count, 1] = j, length
                self.runs[count, 2], self.runs[count, 3] = self.rows, self.pairs
                count += 1
            self.rows += length
            self.pairs += length * (length - 1) // 2
        self.entries = self.rows

    @cython.cfunc
    def _cut_panels(
        self, columns: cython.p_int, count: Size, top: cython.p_int, first: Size
    ) -> cython.void:
        widths: cython.p_int = cython.address(self.scratch[2, 0])
        panels: Size = 0
        k: Size
        for k in range(count):
            if top[columns[k]] == columns[k]:
                panels += (widths[columns[k]] - 1) // WIDEST_PANEL + 1
        self.panels, self.leader = np.empty((panels, 6), np.int32), np.empty(panels, np.int32)
        panels = 0
        for k in range(count):
            left: Size = widths[columns[k]] if top[columns[k]] == columns[k] else 0
            leader: Size = panels
            while left:
                width: Size = min(left, WIDEST_PANEL)
                self.leader[panels] = leader
                self._add_panel(panels, first, width, left + self.count[columns[k]])
                panels, first, left = panels + 1, first + width, left - width

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add_panel(self, s: Size, first: Size, width: Size, height: Size) -> cython.void:
        """It starts on a cache line, and its rows are whole vectors."""
        stride: Size = width if width <= 2 else (width + 3) & -4
        offset: Size = (self.entries + 7) & -8
        panel: Panel = Panel(first, width, stride, self.rows, height, offset)
        cython.cast(cython.pointer[Panel], cython.address(self.panels[s, 0]))[0] = panel
        self.rows += height
        self.entries = offset + height * stride


@cython.cfunc
@cython.exceptval(check=False)
def _merging_pays(width: cython.double, below: cython.double, padded: cython.double) -> cython.bint:
    """Compares nanoseconds: the zeros in solves and products, against one more panel's updates."""
    zeros: cython.double = width * (padded - below)
    cost: cython.double = zeros * (1.5 + (padded + below + width) / 50)
    return cost < 50 + below * (3 + 0.02 * below / (1 + width / 32))
