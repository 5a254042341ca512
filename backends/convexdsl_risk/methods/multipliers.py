"""The method of multipliers, for a loss with a kink: coordinate descent on smoothed problems.

Adding ½μ(u - u₀)² to a ramp's conjugate makes it a softer ramp, of the margin z + μu₀. The slopes
at that problem's optimum are the next u₀.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from convexdsl.program import Floats
from convexdsl_risk.losses import RampLoss
from convexdsl_risk.methods import primal_dual
from convexdsl_risk.methods.proximal_newton import Descent
from convexdsl_risk.monitor import Monitor
from convexdsl_risk.problem import Problem, Start
from convexdsl_risk.risk import Evaluation, LocalRisk

_MOST_STEPS = 20
_EASY_STEPS = 6  # a problem that took no more may be followed by a harder one
_HARDENING = 2
_MOVE_SHARE, _GAP_SHARE = 0.1, 0.03  # of the slopes' move or the last gap, as an inner gap
_WARM = 0.03  # of the first smoothing, at a start that is near


def solve(problem: Problem, start: Start, monitor: Monitor) -> None:
    """A model that turns out to have many non-zeros is first left to primal-dual steps."""
    if _iterate(problem, start, monitor, partial(primal_dual.suits, problem)):
        return
    if later := primal_dual.solve(problem, monitor):
        _iterate(problem, later, monitor, lambda _: False)


def _iterate(
    problem: Problem, start: Start, monitor: Monitor, leaves_at: Callable[[Floats], bool]
) -> bool:
    """Returns whether the monitor ended it."""
    risk = problem.risk
    assert isinstance(risk, LocalRisk) and risk.only_ramp is not None
    ramp, at = risk.only_ramp.ramp, risk.evaluate(start.w)
    centre = np.zeros(len(at.slopes))
    smoothing = (ramp.softness == 0) * risk.typical_margin / (ramp.upper - ramp.lower)
    if start.slopes is not None:
        centre, smoothing = np.clip(start.slopes, ramp.lower, ramp.upper), _WARM * smoothing
        at = replace(at, slopes=centre, gradient=risk.design.pull(centre))
    stop = monitor.report(at)
    while not (stop or leaves_at(at.w)):
        softer = RampLoss(replace(ramp, softness=ramp.softness + smoothing))
        smooth = LocalRisk(risk.design, risk.offset + smoothing * centre, [softer])
        smooth.store = risk.store
        inner = replace(problem, risk=smooth)
        descent, bound = Descent(inner, monitor), inner.bound(smooth.evaluate(at.w))
        for steps in range(_MOST_STEPS):
            moved = smoothing @ (bound.at.slopes - centre) ** 2
            goal = max(_MOVE_SHARE * moved, _GAP_SHARE * monitor.latest.gap, monitor.wanted_gap / 4)
            if (steps and bound.gap <= goal) or leaves_at(bound.at.w) or monitor.must_stop():
                break
            bound = inner.bound(smooth.evaluate(descent.step(bound, goal)))
        w, centre = bound.at.w, bound.at.slopes
        at = Evaluation(w, risk.value_of(risk.margins(w)), centre, bound.at.gradient)
        stop = monitor.report(at)
        if steps <= _EASY_STEPS:
            smoothing = smoothing / _HARDENING
    return stop
