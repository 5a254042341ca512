"""When a method should give way to the interior-point solver."""

from bisect import bisect
from math import inf
from time import perf_counter, thread_time

from convexdsl_risk.rates import passes_left

_LEAD = 0.7  # of the rival's time, within which a method must look set to finish
_LATEST = 1.5  # times the rival's time


class Deadline:
    """It is put off for as long as the gap falls fast enough to beat a rival that starts afresh.

    Seconds are of this thread's own work, so that a busy machine changes no choice.
    """

    def __init__(self, seconds: float, rival_seconds: float) -> None:
        self._seconds, self._rival_seconds = seconds, rival_seconds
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
        if self._seconds == inf:
            return
        if not self._times:
            self._start()  # anew, since imports and set-up say nothing of the rate
        now = thread_time() - self._started
        self._times.append(now)
        self._gaps.append(min([gap, *self._gaps[-1:]]))
        half = max(bisect(self._times, now / 2) - 1, 0)
        spans = passes_left([self._gaps[half], self._gaps[-1]], wanted_gap)
        lead = _LEAD * self._rival_seconds
        if spans * (now - self._times[half]) < lead:
            self._seconds = max(self._seconds, min(now + lead, _LATEST * self._rival_seconds))
