"""Makes a dual point exactly feasible on the columns that have no penalty, such as an intercept.

Scaling can't do that, and a slope left over there lets the dual objective overstate its bound.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from convexdsl.program import Floats
from convexdsl_risk.columns import Columns, ColumnStore
from convexdsl_risk.design import design_of
from convexdsl_risk.gathering import Gatherer
from convexdsl_risk.problem import Bound, Problem
from convexdsl_risk.risk import LocalRisk

_NEGLIGIBLE = 1e-4  # of the gap
_SMALL_GAP, _ROUNDING = 1e-6, 1e-13  # of the objective
_CANCELLED = 1e-15  # of a sum's terms
_ROUNDS, _SMOOTH_ROUNDS = 10, 2
_MOST_NEWTON_COLUMNS = 12
_MOST_COLUMNS = 500


def is_balanced(bound: Bound) -> bool:
    if not bound.sums.residual:
        return True
    size = np.abs(bound.at.w).max(initial=1)
    objective = abs(bound.objective)
    allowed = _NEGLIGIBLE * min(bound.gap, _SMALL_GAP * objective) + _ROUNDING * objective
    return bool(size * bound.sums.residual <= allowed)


def balanced(problem: Problem, bound: Bound) -> Bound:
    """At the same model. It is left as it is where balancing is too dear, or fails."""
    if is_balanced(bound) or bound.multipliers is not None or bound.gap == np.inf:
        return bound
    risk, attempts = problem.risk, list[Iterator[Bound]]()
    if isinstance(risk, LocalRisk) and risk.slope_limits is not None:
        attempts.append(_by_projection(problem, risk, risk.slope_limits, bound))
    if risk.traits.smooth:
        attempts.append(_by_newton(problem, bound))
    return next((new for new in chain(*attempts) if is_balanced(new) and new.gap < np.inf), bound)


def trivial(problem: Problem, bound: Bound) -> Bound | None:
    """The bound from slopes of zero, if that is one."""
    if not problem.risk.traits.floored or problem.quadratic is not None:
        return None
    slopes = problem.risk.blend([bound.at.slopes], [0.0])
    multipliers = None if bound.multipliers is None else 0 * bound.multipliers
    at = replace(bound.at, slopes=slopes, gradient=np.zeros(problem.width))
    found = problem.bound(at, multipliers)
    return None if found.sums.residual else found


def _by_newton(problem: Problem, bound: Bound) -> Iterator[Bound]:
    """With the slopes after each Newton step in the columns that have had a residual."""
    columns, at, w = np.zeros(0, np.intp), bound.at, bound.at.w
    for _ in range(_ROUNDS):
        residual = bound.split().residual
        columns = np.union1d(columns, np.flatnonzero(residual))
        if len(columns) > _MOST_NEWTON_COLUMNS or bound.gap == np.inf:
            return
        units = np.zeros((len(columns), problem.width))
        units[np.arange(len(columns)), columns] = 1
        hessian = np.array([problem.risk.hessian_product(w, unit)[columns] for unit in units])
        step = np.linalg.lstsq(np.nan_to_num(hessian), residual[columns])[0]
        w = w + step @ units / bound.scale
        bound = problem.bound(replace(problem.risk.evaluate(w), w=at.w, value=at.value))
        yield bound


def _by_projection(
    problem: Problem, risk: LocalRisk, limits: tuple[Floats, Floats], bound: Bound
) -> Iterator[Bound]:
    """With the least change of the slopes, each weighted by its curvature or its room to move."""
    columns, slopes, smooth = np.zeros(0, np.intp), bound.at.slopes, risk.traits.smooth
    for attempt in range(_SMOOTH_ROUNDS if smooth else _ROUNDS):
        residual = bound.split().residual
        columns = np.union1d(columns, np.flatnonzero(residual))
        if (
            len(columns) > (_MOST_NEWTON_COLUMNS if smooth else _MOST_COLUMNS)
            or bound.gap == np.inf
        ):
            return
        matrix = Gatherer(risk.design, columns).matrix()
        part = Columns(ColumnStore(design_of(matrix)))
        residual = residual[columns] / bound.scale
        if smooth:
            room = risk.losses[0].curvature(risk.margins(bound.at.w))[0]
        else:
            below, above = np.clip(
                [slopes - limits[0], limits[1] - slopes], 0, np.abs(slopes).max()
            )
            # Slopes at a limit cost the gap most, so they move only if the others can't do it.
            room = np.minimum(below, above)
            if attempt:
                room = np.where(part.product(residual) > 0, above, below)
        step = np.linalg.lstsq(part.gram(room), residual)[0].astype(float)
        change = room * part.product(step)
        slopes = np.clip(slopes + change, *limits)
        gradient = risk.design.pull(slopes)
        # A sum that cancels down to its rounding can get no smaller, however large the variable.
        cancels = np.abs(gradient[columns]) <= _CANCELLED * (np.abs(slopes) @ abs(matrix))
        gradient[columns[cancels]] = 0
        bound = problem.bound(replace(bound.at, slopes=slopes, gradient=gradient))
        yield bound
