"""The supernodal LDL' of a full positive definite matrix that its owner writes into the panels.

A border of further rows may follow, which is divided by the factor but left to another solver. The
panels take half the memory of a square, and their kernels outrun LAPACK's Cholesky factorisation.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from convexdsl.program import Floats
from convexdsl_ipm.linalg.factor import Factor, Panels
from convexdsl_ipm.linalg.schedule import Schedule
from convexdsl_ipm.linalg.substitution import Substitution
from convexdsl_ipm.linalg.threads import Team

WIDTH = 32  # of every panel: the last is filled up with nodes that nothing touches
MOST_BYTES = 16e9  # so that 32 bits can count the entries
_WORTH_SHARING = 1e7  # nanoseconds


class _Layout:
    """What `layout.Layout` would find."""

    def __init__(self, count: int, size: int) -> None:
        firsts = WIDTH * np.arange(count)
        areas = WIDTH * (size - firsts)
        self.size = int(areas.sum())
        self.rows = np.arange(size, dtype=np.int32)
        self.order = self.rows[: WIDTH * count]
        self.runs, self.pair_slots = np.zeros((1, 4), np.int32), np.empty(0, np.int32)
        self.panels = np.full((count, 6), WIDTH, np.int32)
        self.panels[:, 0] = self.panels[:, 3] = firsts
        self.panels[:, 4], self.panels[:, 5] = size - firsts, areas.cumsum() - areas
        self.parent = np.array([*range(1, count), -1], np.int32)
        self.update_start = np.array([k * (k - 1) // 2 for k in range(count + 1)], np.int32)
        updates = [(s, WIDTH * (k - s)) for k in range(count) for s in range(k)]
        self.updates = np.array(updates, np.int32).reshape(-1, 2)


class FullLDL:
    """Entry (i, j), with j in the matrix and no greater than i, is at offsets[j] + WIDTH·places[i]
    in `entries`."""

    def __init__(self, order: int, border: int, threads: int, cost: float) -> None:
        self._order, self._count = order, -(-order // WIDTH)
        padded = WIDTH * self._count
        self._layout = layout = _Layout(self._count, padded + border)
        self._numbers = numbers = Factor(
            layout, np.empty(0), layout.pair_slots, np.ones(padded, np.int8)
        )
        self.entries = np.asarray(numbers.entries)
        self.places = np.append(np.arange(order), np.arange(padded, padded + border))
        firsts, starts = layout.panels[:, 0], layout.panels[:, 5].astype(np.longlong)
        self.offsets = (starts - (WIDTH + 1) * firsts).repeat(WIDTH)[:order] + layout.rows[:order]
        self._diagonal = self.offsets + WIDTH * layout.rows[:order]
        self._pivots = np.asarray(numbers.diagonal)[: 2 * padded].reshape(-1, 2)  # and magnitudes
        self.pivots = np.ones(order)

        team = Team(cost, threads if cost > _WORTH_SHARING else 1)
        self._workers = [Panels(layout, numbers, border) for _ in range(team.size)]
        self._schedule = Schedule(layout, team) if team.size > 1 else None
        self._sweeps = Substitution(layout, numbers, layout.rows)
        self._side = np.zeros(padded + border)

    def diagonal(self) -> Floats:
        return self.entries[self._diagonal]

    def add_to_diagonal(self, values: Floats) -> None:
        self.entries[self._diagonal] += values

    def add(self, lower: Floats) -> None:
        """A square stored by columns, with zeros above its diagonal."""
        for first, panel in self._panels():
            part = lower[first:, first : first + WIDTH]
            panel[: len(part), : part.shape[1]] += part

    def rows(self, top: int) -> Floats:
        """The lower triangle from this row down, stored by columns."""
        places = self.places[top:]
        out = np.zeros((len(places), WIDTH * self._count), order="F")
        for first, panel in self._panels():
            skipped = max(first - top, 0)
            out[skipped:, first : first + WIDTH] = np.tril(
                panel[places[skipped:] - first], top + skipped - first
            )
        return out[:, : self._order]

    def _panels(self) -> list[tuple[int, Floats]]:
        return [
            (first, self.entries[start : start + WIDTH * height].reshape(height, WIDTH))
            for first, _, _, _, height, start in self._layout.panels.tolist()
        ]

    def factor(self, diagonal: Floats, is_diagonal: bool) -> bool:
        """With this diagonal in place of its own. False unless every pivot is positive."""
        self._pivots[:] = 1, 0
        self._pivots[: self._order, 0] = diagonal
        if is_diagonal:
            replaced = not (diagonal > 0).all()
            np.divide(1, self._pivots[:, 0], out=np.asarray(self._numbers.reciprocals))
        elif self._schedule:
            replaced = self._schedule.run(self._workers) > 0
        else:
            replaced = self._workers[0].complete(0, self._count) > 0
        self.pivots[:] = self._pivots[: self._order, 0]
        return not replaced

    def between_sweeps(self, solve: Callable[[Floats, Floats], Any]) -> None:
        """`solve` gets L⁻¹ times the right-hand side: the matrix's part, and the border's."""
        work = np.asarray(self._sweeps.work)[: len(self._side)]
        parts = work[: self._order], work[WIDTH * self._count :]
        self._sweeps.between = (partial(solve, *parts),)

    def solve(self, side: Floats) -> Floats:
        self._side[self.places] = side
        self._sweeps.solve(self._side)
        return self._side[self.places]
