"""Dual coordinate descent, for a ridge: on the hinge, and on other losses of one margin each."""

from math import inf

import numpy as np

from convexdsl.atoms.calculus import Ramp
from convexdsl.program import Floats
from convexdsl_risk.methods.dual_sweeps import PRESSING, DualSweeper
from convexdsl_risk.monitor import Monitor
from convexdsl_risk.problem import Problem, Start
from convexdsl_risk.rates import passes_left
from convexdsl_risk.risk import Evaluation, LocalRisk

# Where it is used.
_MOST_FREE = 2  # columns with no ridge
_MOST_STIFFNESS = 100  # for a thin problem with a kink
_LEAST_PASSES, _NEWTON_STEPS = 6, 6  # that a smooth problem takes, by this method and by Newton's
_ROW_VISITS = 30  # what a row costs beside its entries

# How it goes.
_GAP_REDUCTION = 0.003  # among the active rows, before all are looked at again
_PASSES_A_ROUND = 20
_LEAST_VISITS, _MOST_VISITS = 1e6, 1e8  # of entries in a round
_LEAST_ACTIVE = 0.05  # of the rows
_HELD_STIFFNESS = 1.5
_REACH = 0.2  # of the centre's move, that a margin is taken to feel

# When it hands over.
_ROUNDS, _THIN_ROUNDS = 30, 5  # the latter at their full length
_THIN_PASSES, _WIDE_PASSES = (8, 30), (120, 3000)  # the least that it tries, and the most


def suits(problem: Problem) -> bool:
    """It needs a ridge on all but a few columns, and slopes that each act on a margin alone.

    With few columns, Newton's steps are cheap, and the ridge must be strong enough to beat them.
    """
    penalty, risk = problem.regulariser.penalty, problem.risk
    if not isinstance(risk, LocalRisk) or penalty.groups or problem.quadratic is not None:
        return False
    free = problem.width - np.count_nonzero(penalty.ridge > 0)
    if free > min(_MOST_FREE, problem.width / 2) or risk.slope_limits is None:
        return False
    if not _is_thin(risk):
        return True
    stiffness = problem.scales.stiffness
    if not risk.traits.smooth:
        return stiffness <= _MOST_STIFFNESS
    each = 2 * risk.columns.pass_cost + _ROW_VISITS * risk.design.height
    # A free column is slow to settle if others can stand in for it, as one-hot groups can.
    passes = _LEAST_PASSES * (4 if free else 1) + stiffness
    return bool(passes * each <= _NEWTON_STEPS * (risk.traits.hessian_cost + each))


def _is_thin(risk: LocalRisk) -> bool:
    """Whether a Hessian has no more cells than a pass has visits."""
    design = risk.design
    return design.width**2 <= design.nnz + _ROW_VISITS * design.height


def solve(problem: Problem, start: Start, monitor: Monitor) -> Start | None:
    """If it is slow, it returns a start for a method whose Newton steps mind that less."""
    ascent = _Ascent(problem, start, monitor)
    if ascent.report():
        return None
    return ascent.by_tangents(start) if problem.risk.traits.smooth else ascent.by_rounds(start)


class _Ascent:
    def __init__(self, problem: Problem, start: Start, monitor: Monitor) -> None:
        risk = problem.risk
        assert isinstance(risk, LocalRisk) and risk.slope_limits is not None
        self._risk, self._monitor, design = risk, monitor, risk.design
        slopes = np.zeros(design.height) if start.slopes is None else start.slopes
        self._sizes, proximity = np.zeros(0), np.zeros(problem.width)
        # With a kink, a weak ridge and many more rows than columns, the slopes would creep.
        creeps = _is_thin(risk) and not risk.traits.smooth
        if creeps or not problem.regulariser.penalty.ridge.all():
            scales = problem.scales
            proximity = scales.proximities(_HELD_STIFFNESS if creeps else inf)
            self._sizes = np.sqrt(scales.squares[proximity > 0])
        start_at = start.w, np.clip(slopes, *risk.slope_limits)
        self._sweeper = DualSweeper(
            design, problem.regulariser, proximity, start_at, monitor.settings.seed
        )

    def report(self) -> bool:
        risk, sweeper = self._risk, self._sweeper
        w, slopes = np.array(sweeper.w), np.array(sweeper.slopes)
        value = risk.value_of(risk.margins(w))
        return self._monitor.report(Evaluation(w, value, slopes, sweeper.gradient()))

    def by_rounds(self, start: Start) -> Start | None:
        """For a ramp with a kink. Each round sweeps the rows that may yet move."""
        risk, monitor = self._risk, self._monitor
        assert risk.only_ramp is not None
        ramp = risk.only_ramp.ramp
        self._sweeper.set_rows(ramp, risk.offset)
        visits = min(max(_PASSES_A_ROUND * risk.design.nnz, _LEAST_VISITS), _MOST_VISITS)
        for _ in range(_ROUNDS):
            at = monitor.latest.at
            goal = max(monitor.wanted_gap / 2, _GAP_REDUCTION * monitor.latest.gap)
            active, worst = _active(ramp, risk.margins(at.w), at.slopes)
            # From zero, one pass often settles most rows, and the report shows which.
            most = visits if at.slopes.any() else 0
            self._sweeper.sweep(active, goal, most, _REACH * self._sizes / (worst or 1e-300))
            if self.report():
                return None
            if _is_thin(risk) and self._sweeper.visits > _THIN_ROUNDS * visits:
                break
        return monitor.latest.start_or(start)

    def by_tangents(self, start: Start) -> Start | None:
        """For a smooth loss. Each pass sees a row as its quadratic model where the last left it."""
        risk, monitor, sweeper = self._risk, self._monitor, self._sweeper
        margins, gaps = risk.margins(monitor.latest.at.w), [monitor.latest.gap]
        first, (least, most) = monitor.latest, _THIN_PASSES if _is_thin(risk) else _WIDE_PASSES
        while True:
            ramp, shift = risk.losses[0].tangent(margins)
            sweeper.set_rows(ramp, risk.offset + shift)
            gaps.append(sweeper.sweep(np.arange(len(margins), dtype=np.int32), 0, 0, self._sizes))
            margins, count = sweeper.products + risk.offset, len(gaps)
            left = passes_left(gaps[count // 2 :], monitor.wanted_gap)
            is_slow = count >= least and count + left > most
            is_slow |= not np.isfinite(gaps[-1])
            is_near = passes_left(gaps[-2:], monitor.wanted_gap) <= 1
            if is_near or is_slow or count % _PASSES_A_ROUND == 0 or monitor.must_stop():
                if self.report():
                    return None
                if is_slow:
                    gained = monitor.latest.objective < first.objective
                    return Start(monitor.latest.at.w) if gained else start


def _active(ramp: Ramp, margins: Floats, slopes: Floats) -> tuple[np.ndarray, float]:
    """All rows but those that press hard on a limit, and how hard that is."""
    ascent = margins - ramp.softness * slopes
    sizes = np.abs(ascent)
    can_move = ((ascent > 0) & (slopes < ramp.upper)) | ((ascent < 0) & (slopes > ramp.lower))
    errors, rank = sizes * can_move, int(_LEAST_ACTIVE * len(sizes))
    typical = np.sqrt(errors @ errors / max(np.count_nonzero(can_move), 1))
    worst = min(errors.max(initial=0), PRESSING * typical)
    if np.count_nonzero(sizes <= worst) <= rank:
        worst = np.partition(sizes, rank)[rank]
    return np.flatnonzero((sizes <= worst) | can_move).astype(np.int32), worst
