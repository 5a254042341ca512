"""Whether a method is likely to beat the interior-point solver, and how long it may try."""

import numpy as np

from convexdsl.program import Program
from convexdsl_risk.design import Design
from convexdsl_risk.methods import dual_cd
from convexdsl_risk.problem import Problem
from convexdsl_risk.risk import LocalRisk

# Seconds of an interior-point solve, for each row, entry, and multiplication in a factorisation.
_A_ROW, _AN_ENTRY, _A_PRODUCT = 3e-6, 1.2e-7, 5e-10
_EXPONENTIAL = 3  # how much longer it takes over losses that are not piecewise quadratic
# For each method: the interior-point time below which its extra digits are worth more than the
# saving, and the share of that time that the method gets, by how sure it is to converge.
_TERMS = {"newton": (0.02, 1.0), "cd": (0.02, 1.0), "gradient": (1.0, 0.3)}
_DUAL_SHARE, _MULTIPLIERS_SHARE = 0.5, 0.2  # for a kink, by which of cd's methods takes it
_DIRECT_SHARE = 0.2  # for a quadratic, which takes the interior-point solver one factorisation
_SHORT_ROW = 4  # rows this short come from a grid or a graph, whose factor stays sparse
_NARROW = 0.01  # a band this narrow is cheap to factorise, and slow to cross by coordinates
_SAMPLE = 1000  # rows


def seconds_to_try(program: Program, problem: Problem, method: str) -> float:
    """Zero if the interior-point solver should start at once."""
    risk = problem.risk
    assert isinstance(risk, LocalRisk)
    design = risk.design
    order = float(min(design.height, design.width))
    band = min(order, _band(design))
    if method not in _TERMS or band <= _NARROW * order:
        return 0.0
    # Of the smaller of A'A and AA'.
    products = order * band**2 / 6 + band * design.nnz / 10
    if design.lengths().max() <= _SHORT_ROW:
        products = min(products, 100 * order**1.5)
    seconds = _A_ROW * program.rows + _AN_ENTRY * program.matrix.nnz + _A_PRODUCT * products
    seconds *= 1 if risk.only_ramp else _EXPONENTIAL
    quick, share = _TERMS[method]
    return 0.0 if seconds < quick else seconds * share * _own_share(problem, risk)


def _own_share(problem: Problem, risk: LocalRisk) -> float:
    if not risk.traits.smooth:
        return _DUAL_SHARE if dual_cd.suits(problem) else _MULTIPLIERS_SHARE
    regulariser, loss = problem.regulariser, risk.only_ramp
    is_free = not (regulariser.boxed or regulariser.budget or regulariser.penalty.has_kinks)
    return _DIRECT_SHARE if is_free and loss and loss.quadratic else 1.0


def _band(design: Design) -> float:
    """The widest of some rows, but for its last entry, which may be an intercept's."""
    design = design.select(np.arange(0, design.height, 1 + design.height // _SAMPLE))
    lengths, columns = design.lengths(), np.asarray(design.columns)
    firsts, lengths = np.asarray(design.starts)[lengths > 0], lengths[lengths > 0]
    lasts = firsts + np.maximum(lengths - 1 - (lengths > 2), 0)
    return float((columns[lasts] - columns[firsts]).max(initial=0) + 2)
