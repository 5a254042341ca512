"""Shares the panels of a factorisation among threads.

A task is a whole subtree, or one panel near the root. Threads take tasks from one queue and wait
only when they need a panel that is not finished. A panel's updates always come in the same order,
so the result does not depend on the timing.
"""

from functools import partial
from threading import Event
from typing import Any

import numpy as np

from convexdsl_ipm.linalg.supernodes import HEIGHT, WIDTH
from convexdsl_ipm.linalg.threads import Team
from convexdsl_ipm.linalg.tree import subtree_sums

_TASKS_A_THREAD = 8


class Schedule:
    def __init__(self, layout: Any, team: Team) -> None:
        self._team = team
        parent, panels = layout.parent, np.asarray(layout.panels)
        own = panels[:, WIDTH] * panels[:, HEIGHT].astype(float) ** 2
        work = subtree_sums(parent, own)
        large = work > own.sum() / (_TASKS_A_THREAD * team.size)
        # In postorder a subtree ends at its root. Small neighbours share a task.
        roots = np.flatnonzero(large | np.append(large, True)[parent])
        share = np.cumsum(own)[roots] * (_TASKS_A_THREAD * team.size) // own.sum()
        joins_next = (share[:-1] == share[1:]) & ~large[roots[:-1]] & ~large[roots[1:]]
        ends = roots[~np.append(joins_next, False)] + 1
        self._bounds = np.append(0, ends).tolist()
        self._task_of = np.repeat(np.arange(len(ends)), np.diff(self._bounds))
        task_work = np.add.reduceat(own, np.append(0, ends[:-1]))
        # Subtrees first, largest first; then panels, each after everything below it.
        rank = np.where(large[ends - 1], work[ends - 1], -task_work)
        self._queue = np.argsort(rank, kind="stable").tolist()
        self._done = [Event() for _ in self._queue]

    def run(self, workers: list[Any]) -> int:
        """Factor every panel with these `Panels`; returns the number of pivots replaced."""
        for event in self._done:
            event.clear()
        queue = self._queue[::-1]
        return sum(self._team.run([partial(self._work, worker, queue) for worker in workers]))

    def _work(self, worker: Any, queue: list[int]) -> int:
        replaced = 0
        try:
            while (task := _take(queue)) is not None:
                replaced += worker.complete(self._bounds[task], self._bounds[task + 1], self._wait)
                self._done[task].set()
        except BaseException:  # such as Ctrl-C: the other threads must not wait for this one
            queue.clear()
            for event in self._done:
                event.set()
            raise
        return replaced

    def _wait(self, panel: int) -> int:
        task = self._task_of[panel]
        self._done[task].wait()
        while self._done[task].is_set() and task + 1 < len(self._done):
            task += 1
        return self._bounds[task]


def _take(queue: list[int]) -> int | None:
    try:
        return queue.pop()
    except IndexError:
        return None
