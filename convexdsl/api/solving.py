"""One solve from start to finish: compile, run a backend, read the answer and explain it."""

from collections.abc import Collection
from dataclasses import replace
from math import nan
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

from convexdsl import activity
from convexdsl.api import integers, registry
from convexdsl.api.compiled import Compiled, Compiler, Given
from convexdsl.api.log import IterationLog
from convexdsl.api.result import FIGURES, Result, Seconds, expand_names
from convexdsl.checking import Outcome
from convexdsl.errors import ModelError
from convexdsl.explaining.explanation import Explanation
from convexdsl.explaining.suspicions import suspicions
from convexdsl.interruption import INTERRUPTED, OutOfTime, within
from convexdsl.lowering.labelled import Answer
from convexdsl.program import Floats, Program
from convexdsl.settings import Settings

if TYPE_CHECKING:
    from convexdsl.cluster.shards import Shards

_DIFFERENCE_TOL = 1e-9  # for optimal values that are subtracted from each other


class Request(NamedTuple):
    given: Given
    backend: str
    relax: bool
    explain: bool
    sensitivity: bool | Collection[str]
    memory: registry.Memory
    repair: Collection[str] = ()  # the constraints that a repair may move; any if there are none


class Clock:
    """The one time limit of everything that a call does."""

    def __init__(self, limit: float | None) -> None:
        self._limit, self._started = limit, perf_counter()

    @property
    def elapsed(self) -> float:
        return perf_counter() - self._started

    @property
    def left(self) -> float | None:
        return None if self._limit is None else max(0.0, self._limit - self.elapsed)

    def stop(self) -> None:
        self._limit = 0.0


def solve(
    compiler: Compiler, request: Request, settings: Settings, read_seconds: float
) -> tuple[Result, tuple[Floats, Floats] | None]:
    """The result, and the point from which a solve with nearby values may start."""
    clock = Clock(settings.time_limit)
    if settings.cluster:
        from convexdsl.cluster.compiling import backend_for

        request = request._replace(backend=backend_for(request.backend))
    try:
        with activity.doing("compiling"):
            compiled, shards, warnings = within(
                clock.left, lambda: _compiled(compiler, request, settings)
            )
    except OutOfTime:
        seconds = Seconds(read_seconds, clock.elapsed, 0.0, 0.0)
        return Result.unsolved("the time limit came while compiling", seconds), None
    program = integers.to_solve(compiled, request.relax, request.backend == "auto")
    if request.sensitivity and program.integer is not None:
        message = "an integer model's optimal value has no derivatives"
        raise ModelError(message, compiled.integer_place(), integers.RELAX_HINT)
    warnings += [*compiler.warnings, *(() if shards else suspicions(compiled))]
    kind = shards.problem_class if shards else compiled.problem_class
    kind = kind.removeprefix("MI") if request.relax else kind
    compile_seconds = clock.elapsed

    with activity.doing("solving") as tell:
        log = IterationLog(compiled.sense, program.integer is not None, settings.verbose, tell)
        if shards or settings.time_limit is not None:
            settings = replace(settings, time_limit=clock.left, shards=shards)
        name, outcome = registry.run(program, request.backend, settings, log, request.memory)
    if INTERRUPTED in outcome.warnings:
        clock.stop()

    answer = _answer(compiled, outcome, bool(shards))
    fractional = integers.fractional_count(compiled.program, outcome) if request.relax else None
    warnings += [*integers.remarks(compiled.program, outcome, fractional, name), *outcome.warnings]
    inquiry = _Inquiry(compiled, program, outcome, settings, clock)
    explanation = inquiry.explanation(request.repair) if request.explain else Explanation()
    sensitivity, remarks = inquiry.sensitivity(compiler, request)
    result = Result(
        status=outcome.status,
        backend=name,
        problem_class=kind,
        iterations=outcome.iterations,
        nodes=outcome.nodes,
        fractional=fractional,
        history=tuple(log.history),
        **dict(zip(FIGURES, _figures(outcome, compiled.sense, answer), strict=True)),
        answer=answer,
        explanation=explanation,
        derivatives=sensitivity,
        warnings=(*warnings, *explanation.warnings, *remarks),
        seconds=Seconds(
            read_seconds, compile_seconds, outcome.solve_seconds, outcome.verify_seconds
        ),
    )
    return result, None if outcome.x is None or outcome.y is None else (outcome.x, outcome.y)


def _answer(compiled: Compiled, outcome: Outcome, is_partial: bool) -> Answer:
    """A partial objective lacks the rows that a cluster's workers hold."""
    if outcome.x is None:
        return Answer(None, {}, {}, {})
    least = outcome.objective if outcome.status == "optimal" else None
    answer = compiled.answer(outcome.x, outcome.y, outcome.z, least and compiled.sense * least)
    if is_partial:
        return Answer(None, answer.variables, answer.expressions, answer.constraints)
    return answer


def _compiled(
    compiler: Compiler, request: Request, settings: Settings
) -> "tuple[Compiled, Shards | None, list[str]]":
    if not settings.cluster:
        return compiler.compile(request.given), None, []
    from convexdsl.cluster.compiling import compile_for

    return compile_for(settings.cluster, compiler, request.given, bool(request.sensitivity))


class _Inquiry(NamedTuple):
    """What is asked once the backend is done. Further solves go to the automatic one."""

    compiled: Compiled
    program: Program
    outcome: Outcome
    settings: Settings
    clock: Clock

    def explanation(self, repair: Collection[str]) -> Explanation:
        if self.outcome.status not in ("infeasible", "unbounded"):
            return Explanation()
        from convexdsl.explaining.failures import explain

        known = [family.name for family in self.compiled.families()] if repair else []
        movable = expand_names(repair, known, "constraint")
        with activity.doing(f"{self.outcome.status}; finding out why"):
            return explain(self.compiled, self.program, self.outcome, self._run, movable)

    def sensitivity(self, compiler: Compiler, request: Request) -> tuple[Any, list[str]]:
        outcome = self.outcome
        if not request.sensitivity:
            return None, []
        if (
            outcome.status != "optimal"
            or outcome.x is None
            or outcome.y is None
            or outcome.z is None
        ):
            return {}, ["only an optimal value has a sensitivity"]
        from convexdsl.explaining.ledger import Ledger
        from convexdsl.explaining.sensitivity import Subject, sensitivities

        def compile_with(name: str, value: Floats) -> Program:
            if self.clock.left == 0:
                raise OutOfTime
            tell(f"to {name}")
            given = {**request.given, name: value if value.ndim else float(value)}
            return replace(compiler.compile(given).program, integer=None)

        def least_value(program: Program) -> float:
            solved = self._run(program, None, _DIFFERENCE_TOL)
            return (
                solved.objective
                if solved.status == "optimal" and solved.objective is not None
                else nan
            )

        ledger = Ledger(self.program, outcome.x, outcome.y, outcome.z)
        subject = Subject(ledger, self.compiled.sense, compile_with, least_value, self.program)
        insisted = () if isinstance(request.sensitivity, bool) else request.sensitivity
        with activity.doing("sensitivity") as tell:
            return sensitivities(subject, compiler.numeric_parameters(request.given), insisted)

    def _run(self, program: Program, seconds: float | None, tol: float = Settings.tol) -> Outcome:
        limit = min((s for s in (seconds, self.clock.left) if s is not None), default=None)
        if limit is not None and limit <= 0:
            raise OutOfTime
        settings = Settings(tol, time_limit=limit, threads=self.settings.threads)
        outcome = registry.run(program, "auto", settings, None)[1]
        if INTERRUPTED in outcome.warnings:
            self.clock.stop()
        if outcome.status == "limit":
            raise OutOfTime
        return outcome


def _figures(outcome: Outcome, sense: int, answer: Answer) -> tuple[Any, ...]:
    """In the order of `FIGURES`."""
    objective, dual = outcome.objective, outcome.dual_objective
    objective = None if objective is None else sense * objective + 0.0
    dual = None if dual is None else sense * dual + 0.0
    gap, relative_gap = outcome.gap, outcome.relative_gap
    # Short of the optimum, an epigraph's t is not yet the value of its function.
    if outcome.status != "optimal" and objective is not None and answer.objective is not None:
        objective = answer.objective
        if dual is not None:
            gap = abs(objective - dual)
            relative_gap = gap / (max(abs(objective), abs(dual)) or 1.0)
    return objective, dual, gap, relative_gap, outcome.primal_residual, outcome.dual_residual
