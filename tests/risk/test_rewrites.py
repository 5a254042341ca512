"""Losses, norms and sets that are recognised only after a rewrite."""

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
        (SQUARES, ["max(w) <= 0.1"], ""),
        (SQUARES, ["min(w) >= -0.1", "2 * max(w - weight / 10) <= 0.1"], ""),
        (SQUARES, ["max(abs(w)) <= 0.1"], ""),
        (SQUARES, ["norm(weight .* w) <= 0.5"], ""),
        (SQUARES, ["2 * norm(w) <= 1", "-0.2 <= w <= 0.1"], ""),
        (f"{SQUARES} + 5 * (norm(w[1..3]) + norm(w[4..n]))", ["norm(w) <= 0.3"], ""),
        (f"{SQUARES} + sum_squares(weight .* w)", ["norm(w) <= 100"], ""),
        ("sum(min(label .* z - 1, 0).^2) + sum_squares(w)", [], ""),
        ("sum(huber(2 * min(label .* z - 1, 0))) + sum_squares(w)", [], ""),
        ("sum(abs(A) * w + 0.1 - count .* log(abs(A) * w + 0.1))", ["w >= 0"], ""),
        ("sum(abs(A) * w + b - count .* log(abs(A) * w + b))", ["w >= 0", "b >= 0"], ""),
        (SQUARES, ["w >= 0", "sum(w) <= 0.3", "weight' * w >= 0"], ""),
    ],
)
def test_it_is_solved_with_the_multipliers_of_the_model_as_written(
    objective, constraints, declarations
):
    problem = model(objective, constraints, declarations)
    result = problem.solve(data(), "risk")
    assert result.status == "optimal"
    assert agrees(result, problem.solve(data(), "ipm"))
