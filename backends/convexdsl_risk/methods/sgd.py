"""Stochastic gradient descent. An iteration is a pass over the examples."""

from itertools import count

import numpy as np

from convexdsl.cores import usable_threads
from convexdsl.program import Floats
from convexdsl_risk.methods.averaging import Average, polyak_step
from convexdsl_risk.monitor import Monitor
from convexdsl_risk.passes import Plan
from convexdsl_risk.problem import Problem, Start
from convexdsl_risk.risk import Evaluation

_LEAST_BATCHES = 16
_BATCH_ENTRIES = 20_000  # enough to hide the cost of starting a step
_POWER_ITERATIONS = 5
_ROUNDING = 1e-13


def solve(problem: Problem, start: Start, monitor: Monitor) -> None:
    at = problem.risk.evaluate(start.w)
    if not monitor.report(at):
        (_reduced if problem.risk.traits.smooth else _averaged)(problem, at, monitor)


def _batches(problem: Problem) -> int:
    traits = problem.risk.traits
    return max(1, min(traits.examples, max(_LEAST_BATCHES, traits.entries // _BATCH_ENTRIES)))


def _plan(problem: Problem, monitor: Monitor, number: int, lengths: Floats) -> Plan:
    # Threads make the answer vary from run to run, so they must be asked for.
    threads = usable_threads(monitor.settings.threads or 1)
    return Plan(problem.regulariser, lengths, 1.0, (monitor.settings.seed, number), threads)


def _reduced(problem: Problem, at: Evaluation, monitor: Monitor) -> None:
    """SVRG, with a constant step that is cut after a pass that does harm."""
    batches = _batches(problem)
    length = 1 / _expected_curvature(problem, at, problem.risk.traits.examples / batches)
    for number in count():
        plan = _plan(problem, monitor, number, np.full(batches, length))
        new, objective = problem.risk.descend(at.w, plan, at), problem.objective(at)
        if problem.objective(new) <= objective + _ROUNDING * abs(objective):
            at, length = new, 1.1 * length
        else:
            length /= 2
        if monitor.report(at):
            return


def _expected_curvature(problem: Problem, at: Evaluation, batch_size: float) -> float:
    """The whole risk's largest, plus what sampling adds."""
    diagonal = problem.risk.hessian_diagonal(at.w)
    vector = diagonal
    for _ in range(_POWER_ITERATIONS):
        vector = problem.risk.hessian_product(at.w, vector / (np.linalg.norm(vector) or 1.0))
    return float(np.linalg.norm(vector) + 2 * diagonal.sum() / batch_size) or 1.0


def _averaged(problem: Problem, at: Evaluation, monitor: Monitor) -> None:
    """Steps of 1/t where the penalty is strongly convex, and of 1/√t elsewhere."""
    batches, first = _batches(problem), polyak_step(problem, at)
    convexity, average = problem.regulariser.penalty.ridge.min(), Average(problem)
    for number in count():
        t = np.arange(number * batches, (number + 1) * batches)
        lengths = first / (1 + first * convexity * t if convexity else np.sqrt(1 + t))
        at = problem.risk.descend(at.w, _plan(problem, monitor, number, lengths), None)
        average.add(at)
        if monitor.report_bound(average.bound()):
            return
