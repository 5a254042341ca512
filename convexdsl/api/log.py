"""The record of a solve's iterations."""

import sys
from collections.abc import Callable
from time import perf_counter

from convexdsl.activity import unheard
from convexdsl.backend import Progress


class IterationLog:
    """Keeps each iteration's progress, with the objective as written, and may print it."""

    def __init__(
        self, sense: int, searching: bool, verbose: bool, tell: Callable[[str], None] = unheard
    ) -> None:
        self._tell, self._started = tell, perf_counter()
        self._sense, self._searching, self._verbose = sense, searching, verbose
        self.history: list[tuple[int, Progress]] = []
        if verbose:
            print(
                "    nodes        incumbent            bound"
                if searching
                else "iteration        objective   dual objective   primal     dual  step",
                file=sys.stderr,
            )

    def __call__(self, iteration: int, progress: Progress) -> None:
        objective, dual = self._sense * progress.objective, self._sense * progress.dual_objective
        seconds = perf_counter() - self._started
        residuals = progress.primal_residual, progress.dual_residual
        self.history.append(
            (iteration, Progress(objective, dual, *residuals, progress.step, seconds))
        )
        if self._tell is not unheard:
            step = "node" if self._searching else "iteration"
            self._tell(f"at {step} {iteration:,}: objective {objective:.6g}, bound {dual:.6g}")
        if self._verbose:
            line = f"{iteration:9d} {objective:16.8e} {dual:16.8e}"
            errors = f" {progress.primal_residual:8.1e} {progress.dual_residual:8.1e}"
            print(
                line if self._searching else f"{line}{errors} {progress.step:5.2f}", file=sys.stderr
            )
