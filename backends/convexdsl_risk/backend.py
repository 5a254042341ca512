"""From a Program to a method and back."""

from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain
from math import inf
from typing import Any

import numpy as np

from convexdsl.backend import Referee, Unsupported
from convexdsl.program import Program
from convexdsl_ipm.linalg.threads import blas_threads
from convexdsl_risk.costs import trial_for
from convexdsl_risk.methods import METHODS, choose
from convexdsl_risk.monitor import Allowance, Monitor, Offer
from convexdsl_risk.problem import Bound, Problem, Start
from convexdsl_risk.shape import Shape, recognise


class RiskBackend:
    accepts = f"losses plus a regulariser over a simple set; risk:{', :'.join(METHODS)}"
    variants = tuple(METHODS)
    # Below this size every pass is short, and the caller's thread can reuse what compiling freed.
    long_calls_from = 5_000_000

    def __init__(self, variant: str = "") -> None:
        if variant and variant not in METHODS:
            raise Unsupported(f"there is no method '{variant}'; there are {', '.join(METHODS)}")
        self._variant = variant
        self._shape: Shape | None = None  # the last one, whose work the next point of a path keeps

    def solve(self, program: Program, referee: Referee) -> None:
        with _blas_limited(referee):
            if referee.settings.cluster:  # whose answers may be long in coming
                referee.shield(lambda: self._solve(program, referee))
            else:
                self._solve(program, referee)

    @np.errstate(all="ignore")
    def _solve(self, program: Program, referee: Referee) -> None:
        offer = None
        if referee.settings.cluster:
            from convexdsl_risk.cluster.problems import on_cluster

            shape, offer = on_cluster(program, referee.settings.cluster, referee)
        else:
            shape = self._recognise(program, referee)
        name = choose(shape.problem, self._variant)
        _run(program, shape, name, referee, METHODS[name].allowance, offer)

    @np.errstate(all="ignore")
    def attempt(self, program: Program, referee: Referee) -> bool:
        """Tries for as long as that promises to beat the interior-point solver.

        Returns whether the solve is over, with an accepted answer or at one of the user's limits.
        """
        try:
            with _blas_limited(referee):
                shape = self._recognise(program, referee)
                name = choose(shape.problem)
                trial = trial_for(program, shape.problem, name)
                allowance = replace(METHODS[name].allowance, iterations=inf, trial=trial)
                return trial is not None and (
                    _run(program, shape, name, referee, allowance) or referee.must_stop()
                )
        except (Unsupported, ArithmeticError, np.linalg.LinAlgError):
            return False

    def _recognise(self, program: Program, referee: Referee) -> Shape:
        earlier, self._shape = self._shape, None
        shape = recognise(program, earlier)
        self._shape = shape if _is_on_path(referee) else None
        return shape


def _is_on_path(referee: Referee) -> bool:
    return referee.settings.start is not None


def _blas_limited(referee: Referee) -> AbstractContextManager[Any]:
    """Most products here are of vectors, where waking BLAS's threads costs more than they save."""
    return blas_threads(referee.settings.threads or 1)


def _run(
    program: Program,
    shape: Shape,
    name: str,
    referee: Referee,
    allowance: Allowance,
    offer: Offer | None = None,
) -> bool:
    """Returns whether the checker accepted an answer."""

    def offer_here(bound: Bound) -> bool:
        if not _is_on_path(referee):
            shape.reading.risk.drop_work()  # which leaves its room to the checker
        return referee.offer_solution(*shape.answer(bound, bound.at.slopes))

    problem = shape.problem
    monitor = Monitor(problem, referee, offer or offer_here, allowance)
    referee.if_cut_off(monitor.finish)
    METHODS[name].solve(problem, _start(problem, _earlier(shape, program, referee)), monitor)
    monitor.finish()
    return monitor.accepted


def _earlier(shape: Shape, program: Program, referee: Referee) -> Start | None:
    if referee.settings.start is None:
        return None
    x, y = referee.settings.start
    fits = len(x) == program.columns and (y is None or len(y) == program.rows)
    return shape.start(x, y) if fits else None


def _start(problem: Problem, earlier: Start | None) -> Start:
    """The first of the earlier answer, zeros and ones whose projection has a finite loss."""
    cold = (Start(np.full(problem.width, value)) for value in (0.0, 1.0))
    for start in chain([earlier] if earlier else [], cold):
        w = problem.regulariser.project(start.w)
        if problem.risk.admits(w) and np.isfinite(problem.beside_risk(w)):
            return Start(w, start.slopes)
    raise Unsupported("it needs a start at which the loss is finite, and zeros and ones are not")
