"""The test of an integer program's point. docs/integers.md gives the rule in words."""

from dataclasses import dataclass, replace

import numpy as np

from convexdsl.checking.findings import Feasibility
from convexdsl.checking.optimality import assess, feasibility
from convexdsl.checking.products import product
from convexdsl.program import Floats, Program

_ROUNDING = 1e-14
_GAP_FLOOR = 0.01  # of the largest cost or 1, for an objective whose own size is zero


@dataclass(frozen=True)
class Plan:
    """A feasible point with exact integers, and maybe its multipliers with the integers fixed."""

    x: Floats
    objective: float
    primal_residual: float
    y: Floats | None = None
    z: Floats | None = None
    dual_residual: float | None = None


def with_integers_fixed(program: Program, x: Floats) -> Program:
    """The continuous program that is left once the integer columns are x's, rounded."""
    assert program.integer is not None
    lower, upper = np.where(program.integer, np.rint(x) + 0.0, [program.lower, program.upper])
    return replace(program, lower=lower, upper=upper, integer=None)


def objective_floor(program: Program) -> float:
    """What a relative gap adds to |objective|, so that an optimum of zero can be reached."""
    return _GAP_FLOOR * min(1.0, float(np.abs(program.cost).max(initial=0)) or 1.0)


@np.errstate(all="ignore")
def plan_feasibility(program: Program, x: Floats, tol: float) -> Feasibility:
    """Rounds x, and judges the rest with the integers' terms moved to the right-hand sides.

    Left among a row's terms, a big M would lend the row an allowance of M times the tolerance.
    """
    assert program.integer is not None
    whole, linear = np.where(program.integer, np.rint(x), 0.0), program.linear_rows
    moved, terms, _ = product(program.matrix, whole)
    room = _room(terms[:linear], tol)
    rest = replace(
        with_integers_fixed(program, np.zeros_like(x)),
        row_lower=program.row_lower - moved[:linear] - room,
        row_upper=program.row_upper - moved[:linear] + room,
        offset=np.concatenate([np.zeros(linear), program.offset[linear:] + moved[linear:]]),
    )
    return feasibility(rest, x, tol)


@np.errstate(all="ignore")
def check_plan(program: Program, x: Floats, y: Floats | None, tol: float) -> Plan | None:
    """None unless x, with its integers rounded, is feasible."""
    integer = program.integer
    assert integer is not None
    whole = np.where(integer, np.rint(x), 0.0) + 0.0
    outside = np.maximum(program.lower - whole, whole - program.upper)
    if not (outside <= _room(np.abs(whole), tol))[integer].all():
        return None
    found = plan_feasibility(program, x, tol)
    if not found.excess <= 1:
        return None
    x = found.x + whole
    priced = assess(
        with_integers_fixed(program, x), x, np.zeros(program.rows) if y is None else y, tol
    )
    plan = Plan(x, priced.objective, priced.primal_residual)
    if y is None or not priced.optimal:
        return plan
    z = np.where(integer, 0.0, priced.z)  # a fixed column does not feel its own bounds
    return replace(plan, y=priced.y, z=z, dual_residual=priced.dual_residual)


def _room(terms: Floats, tol: float) -> Floats:
    """What integer terms of this size may be off by: never much more than tol itself."""
    return tol * np.minimum(terms, 1) + _ROUNDING * terms
