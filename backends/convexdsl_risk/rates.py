"""How long a method looks set to take."""

from math import inf, log


def passes_left(gaps: list[float], goal: float) -> float:
    """At the mean rate of these."""
    if gaps[-1] <= goal:
        return 0.0
    if not gaps[0] > gaps[-1] > goal > 0:
        return inf
    return (len(gaps) - 1) * log(gaps[-1] / goal) / log(gaps[0] / gaps[-1])
