"""`auto`, warm starts and `compare`."""

from xml.etree import ElementTree

import pytest

from convexdsl_risk import backend, deadline
from tests.risk.learning import LOSSES, data, model

LASSO = f"{LOSSES['squared']} + lambda * norm(w, 1)"
WEIGHT = "param lambda nonneg = 0.005"
LARGE = data(m=600, n=4000, density=0.02)


def test_a_small_model_keeps_the_interior_point_solver():
    assert model(LASSO, [], WEIGHT).solve(data()).backend == "ipm"


def test_a_large_one_goes_to_the_methods():
    result = model(LASSO, [], WEIGHT).solve(LARGE)
    assert (result.backend, result.status) == ("risk", "optimal")


def test_a_method_that_runs_out_of_time_hands_over(monkeypatch):
    problem = model(LASSO, [], WEIGHT)
    expected = problem.solve(LARGE).objective
    monkeypatch.setattr(backend, "trial_for", lambda *_: deadline.Trial(1e-9, 0, 1e-9))
    result = problem.solve(LARGE)
    assert (result.backend, result.status) == ("ipm", "optimal")
    assert result.objective == pytest.approx(expected, rel=1e-6)


def test_a_curved_loss_goes_to_the_methods_at_a_smaller_size():
    values, penalty = data(m=1000, n=10), "0.01 * norm(w, 1)"
    assert model(f"{LOSSES['logistic']} + {penalty}").solve(values).backend == "risk"
    assert model(f"{LOSSES['squared']} + {penalty}").solve(values).backend == "ipm"


@pytest.mark.parametrize(
    ("gap_at", "earliest", "latest"),
    [
        (lambda t: 1.0, 0.2, 0.25),  # it makes no progress
        (lambda t: 10 ** (-2 * t), 0.2, 0.25),  # it would take too long
        (lambda t: 10 ** (-10 * min(t, 0.3)), 0.4, 0.6),  # it starts well, and stalls
        (lambda t: 1e-6, 1.5, 1.55),  # it looks done, but the checker refuses
    ],
)
def test_only_a_promising_rate_puts_off_the_deadline(monkeypatch, gap_at, earliest, latest):
    now = 0.0
    for clock in ("thread_time", "perf_counter"):
        monkeypatch.setattr(deadline, clock, lambda: now)
    watch = deadline.Deadline(deadline.Trial(least=0.2, ahead=0.7, most=1.5))
    while not watch.is_past():
        watch.note(gap_at(now), 1e-6)
        now += 0.01
    assert earliest <= now <= latest


@pytest.mark.parametrize(
    ("objective", "constraints", "status"),
    [
        (LASSO, ["w >= 1", "sum(w) <= 1"], "infeasible"),
        ("mean(logistic(z)) + sum_squares(w) - 2 * b", [], "unbounded"),
    ],
)
def test_certificates_still_come_from_the_default(objective, constraints, status):
    values = data(m=1000, n=20)
    assert model(objective, constraints, WEIGHT).solve(values, explain=False).status == status


@pytest.mark.parametrize(
    "objective", [LASSO, f"{LOSSES['hinge']} + lambda * sum_squares(w) + b^2 / 100"]
)
def test_a_sweep_starts_each_point_at_the_last(objective):
    first, again = model(objective, [], WEIGHT).sweep({"lambda": [0.005, 0.005]}, LARGE, "risk")
    assert first.iterations > 0
    assert (again.status, again.iterations) == ("optimal", 0)


def test_compare_lists_the_methods_that_fit_and_plots_them(tmp_path, command):
    path, plot = tmp_path / "lasso.cvx", tmp_path / "gaps.svg"
    path.write_text(
        "param A[20, 3] = randn(20, 3, seed = 1)\nvar x[3]\n"
        "minimize sum_squares(A * x - 1) + norm(x, 1)"
    )
    document = command("compare", path, "--json", "--plot", plot).json
    assert document["agree"]
    assert {"ipm", "risk:cd", "risk:sgd"} <= {result["backend"] for result in document["results"]}
    assert "smooth penalty" in document["skipped"]["risk:newton"]
    assert "risk:cd" in ElementTree.parse(plot).getroot().itertext()


@pytest.mark.parametrize(
    "objective",
    [
        LASSO,
        f"{LOSSES['logistic']} + lambda * norm(w, 1) + 0.001 * sum_squares(w)",
        f"(100 * lambda + 0.1) * {LOSSES['huber']} + 0.005 * norm(w, 1) + 0.01 * sum_squares(w)",
    ],
)
def test_a_path_that_keeps_its_work_gives_the_answers_of_separate_solves(objective):
    problem, values = model(objective, [], WEIGHT), data(m=300, n=500, density=0.1)
    weights = [0.05, 0.02, 0.01, 0.005, 0.0, 0.03]
    for weight, result in zip(
        weights, problem.sweep({"lambda": weights}, values, "risk", threads=1), strict=True
    ):
        alone = model(objective, [], WEIGHT).solve({**values, "lambda": weight}, "risk")
        assert result.status == alone.status
        assert result.objective == pytest.approx(alone.objective, rel=2e-6, abs=1e-9)
