"""Solves a model at each point of a grid. One that fails does not stop the others."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from time import time
from typing import Any

from convexdsl import activity
from convexdsl.api import solving
from convexdsl.api.compiled import Compiler
from convexdsl.api.result import Result, Seconds
from convexdsl.api.workers import mapped, usable_cores
from convexdsl.errors import ModelError
from convexdsl.interruption import INTERRUPTED
from convexdsl.settings import Settings

Point = dict[str, Any]

_WORTH_WORKERS = 0.25  # seconds of work left; starting them takes some hundredths
_MOST_UNREACHED = 1000  # points that are listed after a stop, which must be prompt
# Other backends keep threads, which a forked worker would wait for in vain.
_FORKABLE = ("ipm", "risk")


def sweep(
    compiler: Compiler, points: list[Point], request: solving.Request, settings: Settings
) -> list[Result]:
    """The time limit is for them all. Raises only if every point is bad input."""
    solver = _PointSolver(compiler.for_sweep(points[0] if points else ()), request, settings)
    results: list[Result] = []
    reason = "the time limit came before this point"
    with activity.doing("point") as tell, closing(_solved(solver, points)) as solved:
        try:
            tell(f"1 of {len(points)}")
            while solver.clock.left != 0 and (result := next(solved, None)) is not None:
                results.append(result)
                if INTERRUPTED in result.warnings:
                    raise KeyboardInterrupt
                tell(f"{min(len(results) + 1, len(points))} of {len(points)}")
        except KeyboardInterrupt:
            reason = INTERRUPTED
    unreached = _unsolved(reason)
    rest = points[len(results) :][:_MOST_UNREACHED]
    results += [replace(unreached, parameters=_plain(point)) for point in rest]
    if solver.first_error and all(result.status == "error" for result in results):
        raise solver.first_error
    return results


def _solved(solver: "_PointSolver", points: list[Point]) -> Generator[Result, None, None]:
    """In turn, until it is known that the rest are worth spreading over the cores."""
    if solver.settings.cluster:
        yield from solver.on_cluster(points)
        return
    cores = min(usable_cores(), solver.settings.threads or len(points))
    for done, point in enumerate(points, 1):
        yield (result := solver(point))
        rest = points[done:]
        # The first point's compiling includes reading the data, which the others are spared.
        seconds = result.seconds.solve + result.seconds.verify + (done > 1) * result.seconds.compile
        if (
            min(cores, len(rest)) > 1
            and seconds * len(rest) > _WORTH_WORKERS
            and result.backend.partition(":")[0] in _FORKABLE
            and not solver.settings.verbose
        ):
            solver.settings = replace(solver.settings, threads=1)
            yield from mapped(solver, rest, min(cores, len(rest)))
            return


class _PointSolver:
    """Starts each point from the last answer that it found."""

    def __init__(self, compiler: Compiler, request: solving.Request, settings: Settings) -> None:
        self._compiler, self._request, self.settings = compiler, request, settings
        self.clock = solving.Clock(settings.time_limit)
        self.first_error: ModelError | None = None

    def __call__(self, point: Point) -> Result:
        request = self._request._replace(given={**self._request.given, **point})
        settings = replace(self.settings, time_limit=self.clock.left)
        try:
            result, start = solving.solve(self._compiler, request, settings, 0.0)
        except ModelError as error:
            self.first_error = self.first_error or error
            return replace(_unsolved(error.message), status="error", parameters=_plain(point))
        self.settings = replace(self.settings, start=start or self.settings.start)
        return replace(result, parameters=_plain(point))

    def on_cluster(self, points: list[Point]) -> Iterator[Result]:
        """Each worker takes whole points, unless each has only some of the rows."""
        from convexdsl.cluster.shards import patterns_of

        cluster, left = self.settings.cluster, self.clock.left
        try:
            sharded = bool(patterns_of(self._compiler, {**self._request.given, **points[0]}))
        except ModelError:
            sharded = False  # the point will say so itself
        if sharded or not cluster:
            yield from map(self, points)
            return
        alone = replace(self.settings, cluster=None, threads=self.settings.threads or 1)
        solver = _PointSolver(self._compiler, self._request, alone)
        deadline = None if left is None else time() + left
        for result, error in cluster.mapped(_solve_by, (solver, deadline), points):
            self.first_error = self.first_error or error
            yield result


def _solve_by(
    job: tuple[_PointSolver, float | None], point: Point
) -> tuple[Result, ModelError | None]:
    """On a worker, which shares no clock with the client but the time of day."""
    solver, deadline = job
    solver.clock = solving.Clock(deadline and max(0.0, deadline - time()))
    return solver(point), solver.first_error


def _unsolved(reason: str) -> Result:
    return Result.unsolved(reason, Seconds(0.0, 0.0, 0.0, 0.0))


def _plain(point: Point) -> Point:
    return {name: getattr(value, "text", value) for name, value in point.items()}
