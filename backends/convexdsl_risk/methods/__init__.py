"""The methods, what each one needs of a problem, and the choice among them."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from convexdsl.backend import Unsupported
from convexdsl_risk.methods import (
    bundle,
    dual_cd,
    dual_gradients,
    gradient,
    multipliers,
    newton,
    proximal_newton,
    quasi_newton,
    sgd,
    subgradient,
)
from convexdsl_risk.monitor import Allowance, Monitor
from convexdsl_risk.problem import Problem, Start
from convexdsl_risk.risk import LocalRisk

Objection = Callable[[Problem], str]  # why a problem doesn't fit, or "" if it does

_FEW_ENTRIES = 50_000


@dataclass(frozen=True)
class Method:
    solve: Callable[[Problem, Start, Monitor], None]
    allowance: Allowance
    objections: tuple[Objection, ...]

    def objection(self, problem: Problem) -> str:
        return next(filter(None, (objection(problem) for objection in self.objections)), "")


def _kinked_loss(problem: Problem) -> str:
    return "" if problem.risk.traits.smooth else "it needs a smooth loss, and this one has a kink"


def _kinked_penalty(problem: Problem) -> str:
    return (
        "it needs a smooth penalty, and a norm has a kink" * problem.regulariser.penalty.has_kinks
    )


def _box(problem: Problem) -> str:
    return "it takes no bounds" * problem.regulariser.boxed


def _inequality(problem: Problem) -> str:
    budget = problem.regulariser.budget
    return "it takes no ball or inequality" * (budget is not None and not budget.exact)


def _budget(problem: Problem) -> str:
    return "it takes no simplex, ball or equation" * (problem.regulariser.budget is not None)


def _equations(problem: Problem) -> str:
    several = problem.equations is not None and problem.regulariser.budget is None
    return "it takes no system of equations" * several


def _form(problem: Problem) -> str:
    return "it takes no quadratic form" * (problem.quadratic is not None)


def _not_by_coordinates(problem: Problem) -> str:
    risk = problem.risk
    if not isinstance(risk, LocalRisk):
        return "it needs the data in one process"
    if not risk.traits.smooth and risk.only_ramp is None:
        return "a loss with a kink must be piecewise quadratic, and may not be mixed with others"
    too_wide = problem.width > proximal_newton.LARGEST_GRAM
    return "its quadratic form is too large" * (too_wide and problem.quadratic is not None)


def _coordinate_descent(problem: Problem, start: Start, monitor: Monitor) -> None:
    smooth, by_dual = problem.risk.traits.smooth, _is_for_dual(problem)
    later: Start | None = start
    if by_dual:
        later = dual_cd.solve(problem, start, monitor)
    elif dual_gradients.suits(problem, start):
        later = dual_gradients.solve(problem, start, monitor)
    if later is not None:
        finish = newton if smooth and by_dual else proximal_newton if smooth else multipliers
        monitor.hand_over()
        finish.solve(problem, later, monitor)


def _is_for_dual(problem: Problem) -> bool:
    """With a smooth loss, it is for the large problems that Newton's method could take too."""
    if not problem.risk.traits.smooth:
        return dual_cd.suits(problem)
    is_large = problem.risk.traits.entries >= _FEW_ENTRIES and problem.equations is None
    fits_newton = not METHODS["newton"].objection(problem)
    return is_large and fits_newton and dual_cd.suits(problem) and not newton.is_direct(problem)


_SMOOTH = _kinked_loss, _kinked_penalty
_NO_ROWS = _budget, _equations

METHODS = {
    "cd": Method(_coordinate_descent, Allowance(30, 2000), (*_NO_ROWS, _not_by_coordinates)),
    "newton": Method(newton.solve, Allowance(20, 500), (*_SMOOTH, _box, _inequality)),
    "lbfgs": Method(quasi_newton.solve_lbfgs, Allowance(200, 10_000), (*_SMOOTH, *_NO_ROWS)),
    "cg": Method(quasi_newton.solve_cg, Allowance(200, 10_000), (*_SMOOTH, _box, *_NO_ROWS)),
    "gradient": Method(gradient.solve, Allowance(1000, 20_000), (_kinked_loss, _equations)),
    "subgradient": Method(subgradient.solve, Allowance(inf, 1000), (_equations,)),
    "bundle": Method(bundle.solve, Allowance(100, 1000), (_box, *_NO_ROWS)),
    "sgd": Method(sgd.solve, Allowance(inf, 500), (_equations, _form)),
}
_PREFERENCE = ("newton", "cd", "gradient", "bundle", "subgradient")


def choose(problem: Problem, name: str = "") -> str:
    """The named method if it fits, or with no name the best that does."""

    def fits(key: str) -> bool:
        return not METHODS[key].objection(problem)

    if not name and fits("cd") and _is_for_dual(problem):
        return "cd"
    if chosen := next(filter(fits, [name] if name else _PREFERENCE), ""):
        return chosen
    if fitting := ", ".join(filter(fits, METHODS)):
        raise Unsupported(f"{METHODS[name].objection(problem)} (these fit: {fitting})")
    raise Unsupported("only newton takes equations, and " + METHODS["newton"].objection(problem))
