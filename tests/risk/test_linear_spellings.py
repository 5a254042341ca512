"""Losses and norms as a textbook's linear or quadratic program has them."""

import pytest

from tests.risk.learning import agrees, data, model

SQUARES = "sum_squares(z - target)"
PARTS = "var u[m] >= 0\nvar v[m] >= 0"


@pytest.mark.parametrize(
    ("objective", "constraints", "declarations"),
    [
        ("0.3 * sum(u) + 0.7 * sum(v)", ["z - target == u - v"], PARTS),
        (
            "sum(u + v) + norm(w, 1)",
            ["z + 2 * u - 3 * v == target"],
            "var u[m] >= 1\nvar v[m] >= -2",
        ),
        ("sum(u + v)", ["z - target == u - v", "u >= 0", "v >= 0"], "var u[m]\nvar v[m]"),
        (f"{SQUARES} + 5 * sum(t)", ["-t <= w <= t"], "var t[n] >= 0"),
        (f"{SQUARES} + 5 * sum(t)", ["-t <= w <= t", "t >= 0"], "var t[n]"),
        ("sum(t) + sum_squares(w)", ["-t <= z - target <= t"], "var t[m] >= 0"),
        (SQUARES, ["-t <= w <= t", "sum(t) <= 1"], "var t[n]"),
        (SQUARES, ["-t <= w <= t", "weight' * t <= 1"], "var t[n] >= 0"),
        ("quad_form(z - target, diag(count + 1)) + 9 * norm(w, 1)", [], ""),
        ("quad_form(z - target, diag(count + 1)) + quad_form(w, diag(weight))", ["w >= 0"], ""),
    ],
)
def test_it_is_solved_with_the_multipliers_of_the_model_as_written(
    objective, constraints, declarations
):
    problem = model(objective, constraints, declarations)
    result = problem.solve(data(), "risk")
    assert result.status == "optimal"
    assert agrees(result, problem.solve(data(), "ipm"))
