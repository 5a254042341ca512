"""When a method should give way to the interior-point solver."""

from bisect import bisect
from dataclasses import dataclass
from math import inf
from time import perf_counter, thread_time

from convexdsl_risk.rates import passes_left


@dataclass(frozen=True)
class Trial:
    """Seconds of this thread's own work, so that a busy machine changes no choice."""

    least: float  # whatever the method's progress
    ahead: float  # after that, it must look set to finish within these
    most: float


class Deadline:
    """With no trial it never passes."""

    def __init__(self, trial: Trial | None) -> None:
        self._trial, self._seconds = trial, trial.least if trial else inf
        self._times: list[float] = []
        self._gaps: list[float] = []  # the least so far
        self._start()

    def _start(self) -> None:
        self._started, self._started_by_wall = thread_time(), perf_counter()

    def is_past(self) -> bool:
        may_be = perf_counter() - self._started_by_wall > self._seconds  # a cheaper clock
        return may_be and thread_time() - self._started > self._seconds

    def note(self, gap: float, wanted_gap: float) -> None:
        """The rate is that of the later half of the time."""
        if (trial := self._trial) is None:
            return
        if not self._times:
            self._start()  # anew, since imports and set-up say nothing of the rate
        now = thread_time() - self._started
        self._times.append(now)
        self._gaps.append(min([gap, *self._gaps[-1:]]))
        half = max(bisect(self._times, now / 2) - 1, 0)
        spans = passes_left([self._gaps[half], self._gaps[-1]], wanted_gap)
        is_promising = spans * (now - self._times[half]) < trial.ahead
        self._seconds = max(trial.least, min(now + trial.ahead, trial.most) * is_promising)
