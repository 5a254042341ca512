"""The checker's sums over rows that lie elsewhere, for a program that no process holds whole."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from convexdsl.checking.findings import Remainder
from convexdsl.checking.optimality import assess, worst_ratio
from convexdsl.checking.products import product, transposed_product
from convexdsl.program import Floats, Program

_SUMMED = ("slope", "terms", "objective", "dual_objective", "hidden")


def remainder_of(program: Program, x: Floats, y: Floats, shared: int, tol: float) -> Remainder:
    """Of a summand whose first columns are shared. Their bounds are left to the final test."""
    lower, upper = program.lower.copy(), program.upper.copy()
    lower[:shared], upper[:shared] = -np.inf, np.inf
    found = assess(replace(program, lower=lower, upper=upper), x, y, tol)
    _, curvature_terms, largest_curvature = product(program.quadratic, found.x)
    _, pull_terms, largest_entries = transposed_product(program.matrix, found.y)
    slope, own_residuals = np.split(found.residuals, [shared])
    cost_sizes = np.maximum(np.abs(program.cost), largest_curvature)
    return Remainder(
        slope=slope,
        terms=(curvature_terms + np.abs(program.cost) + pull_terms)[:shared],
        largest_entries=largest_entries[:shared],
        cost_sizes=cost_sizes[:shared],
        largest_cost=float(cost_sizes.max(initial=0)),
        objective=found.objective,
        dual_objective=found.dual_objective,
        hidden=abs(found.hidden - float(np.abs(slope * found.x[:shared]).sum())),
        primal_residual=found.primal_residual,
        dual_residual=float(np.abs(own_residuals).max(initial=0)),
        primal_excess=found.primal_excess,
        dual_excess=worst_ratio(own_residuals, found.dual_allowances[shared:]),
    )


def combined(remainders: Sequence[Remainder]) -> Remainder:
    """Sums add up, and of sizes and errors the largest counts."""
    return Remainder(
        *(
            (np.sum if field.name in _SUMMED else np.max)(
                [getattr(remainder, field.name) for remainder in remainders], axis=0
            )
            for field in fields(Remainder)
        )
    )
