"""Our interior-point solver as one of cvxpy's, with every status checked."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from cvxpy import settings as keys
from cvxpy.constraints import SOC, ExpCone, PowCone3D, SvecPSD
from cvxpy.error import SolverError
from cvxpy.reductions.solution import Solution, failure_solution
from cvxpy.reductions.solvers import utilities
from cvxpy.reductions.solvers.conic_solvers.conic_solver import ConicSolver
from cvxpy.utilities.psd_utils import TriangleKind

from convexdsl import __version__, ragged
from convexdsl.api.log import IterationLog
from convexdsl.api.registry import Memory, run
from convexdsl.checking import Outcome
from convexdsl.compressing import Triplets, compress
from convexdsl.cones import Exponential, Power, SecondOrder, Semidefinite
from convexdsl.program import ConvexSet, Floats, Program
from convexdsl.settings import Settings, validated
from convexdsl.sparse import canonical

_STATUSES = {
    "optimal": keys.OPTIMAL,
    "infeasible": keys.INFEASIBLE,
    "unbounded": keys.UNBOUNDED,
    "inaccurate": keys.OPTIMAL_INACCURATE,
    "limit": keys.USER_LIMIT,
    "unknown": keys.SOLVER_ERROR,
}
_OPTIONS = ("tol", "max_iter", "time_limit", "threads")


class InteriorPoint(ConicSolver):
    """`problem.solve(solver=InteriorPoint())`. Options go here or, with priority, to `solve`."""

    SUPPORTED_CONSTRAINTS: ClassVar = [
        *ConicSolver.SUPPORTED_CONSTRAINTS,
        *(SOC, SvecPSD, ExpCone, PowCone3D),
    ]
    EXP_CONE_ORDER: ClassVar = [0, 1, 2]
    PSD_TRIANGLE_KIND = TriangleKind.UPPER  # by columns, which is our lower triangle by rows
    PSD_SQRT2_SCALING = True

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self._options = options
        _settings(options, verbose=False)

    def name(self) -> str:
        return "CONVEXDSL"

    def import_solver(self) -> None:
        """It is imported with this module."""

    def supports_quad_obj(self) -> bool:
        return True

    def cite(self, data: Any) -> str:
        return f"@misc{{convexdsl, title = {{convexdsl {__version__}}}}}"

    def can_solve(self, problem_form: Any) -> bool:
        """Also decides whether bounds arrive as bounds, or as rows for presolve to turn back.

        For a solver that takes bounds, cvxpy infers some for the variables that expand a function,
        and in 1.10 they can be wrong: it fixes pos(1 - multiply(y, A @ w)) at 1.
        """
        problem = getattr(problem_form, "_problem", None)
        self.BOUNDED_VARIABLES = problem is not None and all(
            side.is_affine()
            for part in (problem.objective, *problem.constraints)
            for side in part.args
        )
        return super().can_solve(problem_form)

    def apply(self, problem: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The objective's constant goes to the solver too, since the gap is relative to it."""
        data, inverse_data = super().apply(problem)
        return data | {keys.OFFSET: inverse_data[keys.OFFSET]}, inverse_data

    def solve_via_data(
        self,
        data: dict[str, Any],
        warm_start: bool,
        verbose: bool,
        solver_opts: dict[str, Any] | None,
        solver_cache: Any = None,
    ) -> Outcome:
        settings = _settings(self._options | (solver_opts or {}), verbose)
        log = IterationLog(1, searching=False, verbose=True) if verbose else None
        # A problem's cache keeps the set-up of a small program for its next values.
        is_kept = warm_start and solver_cache is not None
        memory = solver_cache.setdefault(self.name(), Memory()) if is_kept else None
        outcome = run(_program(data), "ipm", settings, log, memory)[1]
        if "interrupted" in outcome.warnings:
            raise KeyboardInterrupt  # the caller may be in a loop of solves
        return outcome

    def invert(self, outcome: Outcome, inverse_data: Any) -> Solution:
        status = _STATUSES[outcome.status]
        statistics = {
            keys.SOLVE_TIME: outcome.solve_seconds + outcome.verify_seconds,
            keys.NUM_ITERS: outcome.iterations,
            keys.EXTRA_STATS: outcome,
        }
        if outcome.farkas is not None:
            return failure_solution(status, statistics, self._duals(outcome.farkas, inverse_data))
        if status in keys.SOLUTION_PRESENT and outcome.y is not None:
            point, duals = (
                {inverse_data[self.VAR_ID]: outcome.x},
                self._duals(outcome.y, inverse_data),
            )
            return Solution(status, outcome.objective, point, duals, statistics)
        return failure_solution(
            status if status == keys.UNBOUNDED else keys.SOLVER_ERROR, statistics
        )

    def _duals(self, y: Floats, inverse_data: Any) -> dict[int, Any]:
        constraints = inverse_data[self.EQ_CONSTR] + inverse_data[self.NEQ_CONSTR]
        return utilities.get_dual_values(y, utilities.extract_dual_value, constraints)


def _settings(options: dict[str, Any], verbose: bool) -> Settings:
    own = {name: value for name, value in options.items() if name != "use_quad_obj"}  # cvxpy's
    for name in own.keys() - _OPTIONS:
        raise TypeError(f"InteriorPoint has no option {name!r}; it has {', '.join(_OPTIONS)}")
    return validated(Settings(**own, verbose=verbose))


def _program(data: dict[str, Any]) -> Program:
    """cvxpy has b - Ax in the cones. With our rows as -Ax + b, its multipliers are our y."""
    dims, cost, offset = data[ConicSolver.DIMS], data[keys.C], np.array(data[keys.B], float)
    columns, linear = len(cost), dims.zero + dims.nonneg
    matrix = _by_rows(data[keys.A])
    matrix.data *= -1
    quadratic = _symmetric(data[keys.P]) if keys.P in data else compress([], (columns, columns))
    row_lower = 0.0 - offset[:linear]
    offset[:linear] = 0.0
    finite = (cost, offset, matrix.data, quadratic.data, row_lower[: dims.zero])
    if not all(np.isfinite(part).all() for part in finite) or not (row_lower < np.inf).all():
        raise SolverError("the problem's data holds NaN, or an infinity that is not a free limit")
    lower, upper = data.get(keys.LOWER_BOUNDS), data.get(keys.UPPER_BOUNDS)
    return Program(
        quadratic=quadratic,
        cost=np.array(cost, float),
        constant=float(data[keys.OFFSET]),
        lower=np.full(columns, -np.inf if lower is None else lower, float),
        upper=np.full(columns, np.inf if upper is None else upper, float),
        matrix=matrix,
        offset=offset,
        row_lower=row_lower,
        row_upper=np.append(row_lower[: dims.zero], np.full(dims.nonneg, np.inf)),
        sets=_cones(dims),
    )


def _by_rows(matrix: Any) -> Any:
    """A canonical copy."""
    matrix = matrix.tocsc()
    columns = ragged.owners(np.diff(matrix.indptr))
    entries = Triplets(matrix.indices[: len(columns)], columns, matrix.data[: len(columns)])
    return compress([entries], matrix.shape)


def _symmetric(matrix: Any) -> Any:
    """cvxpy lets a quadratic form be asymmetric by rounding."""
    rows, columns = _by_rows(matrix), matrix.tocsc()
    parts = ("indptr", "indices", "data")
    exact = all(np.array_equal(getattr(rows, part), getattr(columns, part)) for part in parts)
    return rows if exact else canonical((rows + rows.T) / 2)


def _cones(dims: Any) -> tuple[ConvexSet, ...]:
    kinds: list[tuple[Any, Callable[[Any], ConvexSet]]] = [
        (dims.soc, lambda sizes: SecondOrder(np.array(sizes, np.int32))),
        (dims.psd, lambda orders: Semidefinite(np.array(orders, np.int32))),
        (dims.exp, Exponential),
        (dims.p3d, lambda exponents: Power(np.array(exponents, float))),
    ]
    return tuple(make(described) for described, make in kinds if described)
