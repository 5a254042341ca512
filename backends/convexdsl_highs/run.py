"""One run of HiGHS, in a thread of its own.

HiGHS can go for seconds without looking at the clock or at a request to stop. So the caller waits
here instead, keeps what the callbacks reported, and walks away when a limit or Ctrl-C comes.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from math import inf
from time import perf_counter
from typing import Any

import highspy
import numpy as np

from convexdsl.checking.products import product
from convexdsl.program import Floats, Program

Status = highspy.HighsModelStatus
_Callback = highspy.cb.HighsCallbackType

SMALLEST_ENTRY = 1e-12  # HiGHS reads a coefficient up to this as zero, and allows no lower setting
_USUAL_SMALLEST_ENTRY = 1e-9  # also the search's own epsilon, so it is lowered only at need
_POLL_SECONDS = 0.05
_OVERTIME_SECONDS = 0.1  # for HiGHS to notice its own time limit and hand over its point
_SMALL_ROW = 2.0**-6
_LARGE_COST = 2.0**30


@dataclass(frozen=True)
class Found:
    """What a run has so far, in the program's own units."""

    status: Any = Status.kTimeLimit  # until HiGHS says otherwise
    x: Floats | None = None
    y: Floats | None = None
    farkas: Floats | None = None
    ray: Floats | None = None
    objective: float = inf
    bound: float = -inf  # of a search
    steps: int = 0  # nodes of a search, or else simplex iterations


def _row_scales(program: Program) -> Floats:
    """HiGHS's tolerances are absolute, so a row of small coefficients is raised to about 1."""
    largest = product(program.matrix, np.zeros(program.columns))[2]
    return np.where(largest < _SMALL_ROW, _normaliser(largest), 1.0)


def scaled_entries(program: Program) -> Floats:
    return np.repeat(_row_scales(program), np.diff(program.matrix.indptr)) * program.matrix.data


def cost_scale(program: Program) -> float:
    largest = np.abs(program.cost).max(initial=0)
    if largest > _LARGE_COST:
        return float(_normaliser(largest / _LARGE_COST))
    return max(1.0, float(_normaliser(largest)))


def _normaliser(sizes: Floats) -> Floats:
    """The power of two that takes each size into [1, 2), and so changes no digit."""
    return np.ldexp(1.0, np.minimum(1 - np.frexp(sizes)[1], 900))


class Run:
    """`found` is replaced whole by the solver's thread, so it may be read at any time."""

    def __init__(self, program: Program, options: dict[str, Any]) -> None:
        self.found = Found()
        self._program = program
        self._rows, self._weight = _row_scales(program), cost_scale(program)
        self._options = {"output_flag": False} | options
        self._abandoned = False

    def finish(self, seconds: float, watch: Callable[[Found], None] | None = None) -> Found:
        """`watch` is called at intervals, and once more however the wait ends."""
        self._options["time_limit"] = max(seconds, 0.0)
        deadline = perf_counter() + self._options["time_limit"] + _OVERTIME_SECONDS
        pool = ThreadPoolExecutor(1)
        try:
            solving = pool.submit(self._solve)
            while not wait([solving], _POLL_SECONDS).done and perf_counter() < deadline:
                if watch:
                    watch(self.found)
            if solving.done():
                solving.result()  # raises what the thread raised
                pool.shutdown()
        finally:
            self._abandoned = True
            pool.shutdown(wait=False)
            if watch:
                watch(self.found)
        return self.found

    def _solve(self) -> None:
        highs = highspy.Highs()
        for name, value in self._options.items():
            if highs.setOptionValue(name, value) == highspy.HighsStatus.kError:
                raise ValueError(f"HiGHS refuses {name} = {value}")
        if self._load(highs) == highspy.HighsStatus.kError:
            self.found = Found(Status.kModelError)
            return
        searching = self._program.integer is not None
        highs.setCallback(self._report, None)
        for callback in (
            (_Callback.kCallbackMipImprovingSolution, _Callback.kCallbackMipInterrupt)
            if searching
            else (_Callback.kCallbackSimplexInterrupt,)
        ):
            highs.startCallback(callback)
        highs.run()
        self.found = self._search_result(highs) if searching else self._simplex_result(highs)

    def _load(self, highs: highspy.Highs) -> Any:
        program, matrix = self._program, self._program.matrix
        entries = scaled_entries(program)
        if (np.abs(entries) <= _USUAL_SMALLEST_ENTRY).any():
            highs.setOptionValue("small_matrix_value", SMALLEST_ENTRY)
        integer = np.zeros(program.columns) if program.integer is None else program.integer
        return highs.passModel(
            program.columns,
            program.rows,
            matrix.nnz,
            int(highspy.MatrixFormat.kRowwise),
            int(highspy.ObjSense.kMinimize),
            self._weight * program.constant,
            self._weight * program.cost,
            program.lower,
            program.upper,
            self._rows * program.row_lower,
            self._rows * program.row_upper,
            matrix.indptr,
            matrix.indices,
            entries,
            integer.astype(np.int32),
        )

    def _report(self, kind: Any, message: str, state: Any, reply: Any, context: None) -> None:
        if kind == int(_Callback.kCallbackMipImprovingSolution):
            objective = state.objective_function_value / self._weight
            self.found = replace(self.found, x=np.array(state.mip_solution), objective=objective)
            return
        reply.user_interrupt = self._abandoned
        if kind == int(_Callback.kCallbackMipInterrupt):
            bound, nodes = state.mip_dual_bound / self._weight, state.mip_node_count
            if (bound, nodes) != (self.found.bound, self.found.steps):
                self.found = replace(self.found, bound=bound, steps=nodes)

    def _search_result(self, highs: highspy.Highs) -> Found:
        status, info, solution = highs.getModelStatus(), highs.getInfo(), highs.getSolution()
        found = replace(self.found, status=status, steps=max(info.mip_node_count, 0))
        if solution.value_valid:
            objective = info.objective_function_value / self._weight
            found = replace(found, x=np.array(solution.col_value), objective=objective)
        if status in (Status.kOptimal, Status.kTimeLimit, Status.kSolutionLimit):
            return replace(found, bound=info.mip_dual_bound / self._weight)
        if status == Status.kInterrupt:
            return found
        return replace(found, bound=inf if status == Status.kInfeasible else -inf)

    def _simplex_result(self, highs: Any) -> Found:
        status, solution = highs.getModelStatus(), highs.getSolution()
        found = Found(status, steps=max(highs.getInfo().simplex_iteration_count, 0))
        if solution.value_valid:
            duals = np.array(solution.row_dual) if solution.dual_valid else 0.0
            x, y = np.array(solution.col_value), duals * self._rows / self._weight
            found = replace(found, x=x, y=y)
        if status in (Status.kInfeasible, Status.kUnboundedOrInfeasible):
            _, exists, farkas = highs.getDualRay()
            found = replace(found, farkas=farkas * self._rows if exists else None)
        if status in (Status.kUnbounded, Status.kUnboundedOrInfeasible):
            _, exists, ray = highs.getPrimalRay()
            found = replace(found, ray=np.array(ray) if exists else None)
        return found
