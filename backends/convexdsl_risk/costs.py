"""How long the interior-point solver would take, and how long a method may try to beat it."""

import numpy as np

from convexdsl.program import Program
from convexdsl_risk.deadline import Trial
from convexdsl_risk.design import Design
from convexdsl_risk.problem import Problem
from convexdsl_risk.risk import LocalRisk

# Seconds of an interior-point solve, fitted to the tuning cases of benchmarks/choosing.py.
_SET_UP, _AN_ENTRY, _A_KINK, _A_PRODUCT = 4e-3, 1e-7, 6e-6, 5e-10
_A_RAMP, _A_CURVE = 3e-6, 2e-5  # for a row whose loss is piecewise quadratic, or is not
# A squared loss takes it fewer iterations, and with nothing else only one factorisation.
_SQUARED, _DIRECT = 0.6, 0.23

# Below this time its extra digits are worth more than the saving.
_QUICK = 0.01
_QUICK_FOR_GRADIENT, _QUICK_QP_FOR_GRADIENT = 0.1, 1.0
# Trials, as shares of its time. The gap's fall speeds up with Newton's steps. It slows at a kink,
# and in the dual sweeps of a ridge regression.
_SMOOTH, _GRADIENT, _SLOWING = (0.5, 1.5, 1.5), (0.25, 1.0, 1.5), (0.25, 0.45, 1.5)

_SHORT_ROW = 4  # rows this short come from a grid or a graph, whose factor stays sparse
_NARROW = 0.01  # a band this narrow is cheap to factorise, and slow to cross by coordinates
_SAMPLE = 1000  # rows


def trial_for(program: Program, problem: Problem, method: str) -> Trial | None:
    """None if the interior-point solver should start at once."""
    risk = problem.risk
    assert isinstance(risk, LocalRisk)
    band = _band(risk.design)
    is_banded = band <= _NARROW * min(risk.design.height, risk.design.width)
    if is_banded or method not in ("newton", "cd", "gradient"):
        return None
    slows = not risk.traits.smooth or (method == "cd" and _is_direct(problem, risk))
    quick, shares = _QUICK, _SLOWING if slows else _SMOOTH
    if method == "gradient":
        quick = _QUICK_QP_FOR_GRADIENT if _is_squared(risk) else _QUICK_FOR_GRADIENT
        shares = _GRADIENT
    seconds = _interior_point_seconds(program, problem, risk, band)
    return Trial(*(share * seconds for share in shares)) if seconds >= quick else None


def _interior_point_seconds(
    program: Program, problem: Problem, risk: LocalRisk, band: float
) -> float:
    design, regulariser = risk.design, problem.regulariser
    # A loss that is written as a maximum of pieces has its rows in the program once for each.
    copies = max(1, round((program.matrix.nnz - program.rows) / max(design.nnz, 1)))
    height, entries = copies * design.height, copies * design.nnz
    order = float(min(height, design.width))
    band = min(order, copies * band)
    # Forming and factorising the smaller of A'A and AA'.
    products = band * entries + order * band**2 / 7
    if design.lengths().max() <= _SHORT_ROW:
        products = min(products, 100 * order**1.5)
    seconds = _SET_UP + _AN_ENTRY * entries + _A_PRODUCT * products
    seconds += (_A_RAMP if risk.only_ramp else _A_CURVE) * height
    seconds += _A_KINK * design.width * regulariser.penalty.has_kinks
    return seconds * (
        _DIRECT if _is_direct(problem, risk) else _SQUARED if _is_squared(risk) else 1
    )


def _is_direct(problem: Problem, risk: LocalRisk) -> bool:
    regulariser = problem.regulariser
    is_free = not (regulariser.boxed or regulariser.budget or regulariser.penalty.has_kinks)
    return is_free and _is_squared(risk)


def _is_squared(risk: LocalRisk) -> bool:
    return risk.only_ramp is not None and risk.only_ramp.quadratic


def _band(design: Design) -> float:
    """The widest of some rows, but for its last entry, which may be an intercept's."""
    design = design.select(np.arange(0, design.height, 1 + design.height // _SAMPLE))
    lengths, columns = design.lengths(), np.asarray(design.columns)
    firsts, lengths = np.asarray(design.starts)[lengths > 0], lengths[lengths > 0]
    lasts = firsts + np.maximum(lengths - 1 - (lengths > 2), 0)
    return float((columns[lasts] - columns[firsts]).max(initial=0) + 2)
