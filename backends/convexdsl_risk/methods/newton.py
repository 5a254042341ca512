"""Newton's method, with equations from an infeasible start.

Each step comes from projected conjugate gradients. Their preconditioner is the Hessian itself where
that is cheap to factorise, so that one iteration is enough, and otherwise its diagonal.
A large problem's first steps come from secants instead, which cost one product and often suffice.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve, pinvh
from scipy.sparse import diags_array

from convexdsl.program import Floats
from convexdsl_risk.columns import FACTORISING
from convexdsl_risk.methods.backtracking import most_halvings
from convexdsl_risk.methods.secants import Secants
from convexdsl_risk.monitor import Monitor
from convexdsl_risk.problem import Problem, Start
from convexdsl_risk.risk import Evaluation, LocalRisk

Operator = Callable[[Floats], Floats]

_LARGEST_DENSE = 3000
_PRODUCTS_A_HESSIAN = 30  # how many Hessian products a dense Hessian may cost
_ALWAYS_DENSE = 1e7  # visits of an entry
_SINGULAR = 1e-10
_DATA_SHARE, _SECANT_SHARE = 1e-2, 1e-5
_SECANT_STEPS = 80
_MOST_PRODUCTS = 500
_HALVINGS = 60
_ARMIJO = 1e-3
_ROUNDING = 1e-14


def solve(problem: Problem, start: Start, monitor: Monitor) -> None:
    at, step, equations = problem.risk.evaluate(start.w), 1.0, problem.equations
    multipliers = None if equations is None else np.zeros(len(equations.values))
    dense = _is_dense(problem)
    secants = None if dense or equations else Secants(curvatures(problem, at.w, _SECANT_SHARE))
    while not monitor.report(at, step, multipliers):
        gradient, prices = problem.gradient(at), np.zeros(0)
        if monitor.is_flagging:
            secants = None
        if secants and secants.count < _SECANT_STEPS and step > 0:
            direction = secants.direction(at.w, gradient, problem)
        else:
            reduction = 1e-6 if dense else _forcing(monitor)
            direction, prices = _System(problem, at.w, dense).step(gradient, reduction, monitor)
        at, step = _search(problem, at, gradient, direction, prices)
        multipliers = None if equations is None else prices


def _forcing(monitor: Monitor) -> float:
    """How far to reduce a step's residual. With a ridge, the gap falls as the square of that."""
    bound = monitor.latest
    relative = bound.gap / (abs(bound.objective) or 1.0)
    return min(0.2, float(np.sqrt(max(relative, np.divide(monitor.wanted_gap, 4 * bound.gap)))))


def is_direct(problem: Problem) -> bool:
    """Whether one cheap factorisation solves it."""
    loss = problem.risk.only_ramp if isinstance(problem.risk, LocalRisk) else None
    return loss is not None and loss.quadratic and _is_dense(problem)


def _is_dense(problem: Problem) -> bool:
    traits = problem.risk.traits
    cost = traits.hessian_cost + FACTORISING * problem.width**3
    affordable = max(_ALWAYS_DENSE, _PRODUCTS_A_HESSIAN * 2 * traits.entries)
    return problem.width <= _LARGEST_DENSE and cost <= affordable


def curvatures(problem: Problem, w: Floats, share: float = _DATA_SHARE) -> Floats:
    """Scales for the columns, from the Hessian's diagonal.

    The ridge gives one eigenvalue to all directions that the data barely see, and scaling would
    spread it out. So the data count for less.
    """
    diagonal, ridge = problem.risk.hessian_diagonal(w), problem.regulariser.penalty.ridge
    if problem.quadratic is not None:
        diagonal = diagonal + problem.quadratic.diagonal()
    return _positive(np.where(ridge > 0, ridge + share * diagonal, diagonal))


def _positive(diagonal: Floats) -> Floats:
    return np.where(diagonal > 0, diagonal, diagonal.mean() or 1.0)


class _System:
    """Hd + g = E'y and E(w + d) = f."""

    def __init__(self, problem: Problem, w: Floats, dense: bool) -> None:
        self._problem, self._w = problem, w
        self._product: Operator
        self._inverse: Operator
        self._schur_inverse: Operator
        (self._factorise if dense else self._approximate)()

    def _factorise(self) -> None:
        problem = self._problem
        hessian = problem.risk.hessian(self._w) + np.diag(problem.regulariser.penalty.ridge)
        if problem.quadratic is not None:
            hessian += problem.quadratic.toarray()
        hessian += np.diag(_SINGULAR * _positive(hessian.diagonal()))
        definite, matrix = hessian, np.zeros((0, problem.width))
        if problem.equations is not None:
            # E'E vanishes along the equations, and gives a curvature across them.
            matrix = problem.equations.matrix.toarray()
            definite = hessian + hessian.trace() / np.square(matrix).sum() * (matrix.T @ matrix)
        try:
            factor = cho_factor(definite, check_finite=False)
        except np.linalg.LinAlgError:
            self._approximate()
            return
        self._product = hessian.dot
        self._inverse = lambda vector: cho_solve(factor, vector, check_finite=False)
        if len(matrix):
            self._schur_inverse = pinvh(matrix @ self._inverse(matrix.T), check_finite=False).dot

    def _approximate(self) -> None:
        problem, w = self._problem, self._w
        diagonal = curvatures(problem, w)
        damping = _SINGULAR * diagonal
        self._product = lambda direction: problem.curve(w, direction) + damping * direction
        self._inverse = lambda vector: vector / diagonal
        if problem.equations is not None:
            from scipy.sparse.linalg import splu

            matrix = problem.equations.matrix
            schur = matrix @ diags_array(1 / diagonal) @ matrix.T
            schur += diags_array(_ROUNDING * _positive(schur.diagonal()))
            self._schur_inverse = splu(schur.tocsc(), permc_spec="MMD_AT_PLUS_A").solve

    def step(self, gradient: Floats, reduction: float, monitor: Monitor) -> tuple[Floats, Floats]:
        """d and y."""
        equations, step, residual = (
            self._problem.equations,
            np.zeros(len(gradient)),
            gradient.copy(),
        )
        prices = np.zeros(0 if equations is None else len(equations.values))
        if equations is not None:
            missing = equations.values - equations.matrix @ self._w
            step = self._inverse(self._schur_inverse(missing) @ equations.matrix)
            residual += self._product(step)
        direction, previous, goal = np.zeros(len(step)), np.inf, None
        for _ in range(_MOST_PRODUCTS):
            if equations is not None:
                change = self._schur_inverse(equations.matrix @ self._inverse(residual))
                prices += change
                residual -= change @ equations.matrix
            scaled = self._inverse(residual)
            size = float(residual @ scaled)
            goal = reduction**2 * size if goal is None else goal
            if not size > goal or monitor.must_stop():
                break
            direction, previous = size / previous * direction - scaled, size
            effect = self._product(direction)
            length = size / (direction @ effect)
            if not 0 < length < np.inf:
                break
            step += length * direction
            residual += length * effect
        return step, prices


def _search(
    problem: Problem, at: Evaluation, gradient: Floats, direction: Floats, prices: Floats
) -> tuple[Evaluation, float]:
    """Backtracks on the objective plus an exact penalty for the equations."""
    objective, penalty = problem.objective(at), 0.0
    if (equations := problem.equations) is not None:
        errors = np.abs(equations.matrix @ at.w - equations.values)
        penalty = 2 * max(np.abs(prices) @ errors, errors.any() * (gradient @ direction))
    promised = gradient @ direction - penalty
    allowed = objective + _ROUNDING * (abs(objective) + abs(at.value))
    for step in 0.5 ** np.arange(most_halvings(direction, _HALVINGS)):
        new = problem.risk.evaluate(at.w + step * direction)
        if problem.objective(new) - step * penalty <= allowed + _ARMIJO * step * promised:
            return new, float(step)
    return at, 0.0
