"""What a solve established about a Program."""

from dataclasses import dataclass
from typing import Literal

from convexdsl.program import Floats

Status = Literal["optimal", "infeasible", "unbounded", "inaccurate", "limit", "unknown"]


@dataclass
class Outcome:
    """The point is the accepted one, the best one offered, or for `unbounded` a feasible one."""

    status: Status
    iterations: int = 0
    nodes: int | None = None  # of an integer search, whose own bound is then `dual_objective`
    x: Floats | None = None
    y: Floats | None = None
    z: Floats | None = None
    objective: float | None = None
    dual_objective: float | None = None
    gap: float | None = None
    relative_gap: float | None = None
    primal_residual: float | None = None
    dual_residual: float | None = None
    farkas: Floats | None = None
    ray: Floats | None = None
    warnings: tuple[str, ...] = ()
    solve_seconds: float = 0.0
    verify_seconds: float = 0.0
