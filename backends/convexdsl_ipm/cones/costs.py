"""Predicted nanoseconds in one semidefinite iteration, for orders or arrays of them."""

from typing import Any


def cone_cost(order: Any) -> Any:
    """The scaling, the congruences and the step lengths of one block."""
    return (0.18 * order + 45) * order * order + 3000


def dense_cost(order: Any) -> Any:
    """Forming and factoring a Schur complement."""
    return (order / 260 + 1.5) * order * order


def listed_cost(order: Any) -> Any:
    """What it adds to hand the complement to the sparse solver, entry by entry."""
    return 8.0 * order * order
