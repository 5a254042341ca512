"""Conflicts, repairs and runaway variables, against worked cases and against HiGHS."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import convexdsl
from convexdsl.explaining import failures

# A model's lines, its conflict, and the total of its least repair.
CASES = {
    "bounds": (
        "var x[3] >= 0, <= 4; minimize sum(x); subject to; need: x[1] + x[3] >= 10",
        ["need", "x.upper[1]", "x.upper[3]"],
        2,
    ),
    "crossed bounds": ("var x[2] >= [0, 3], <= 2", ["x.lower[2]", "x.upper[2]"], 1),
    "equations": (
        "var x; var y; subject to; a: x + y == 1; d: x <= 9; b: x - y == 1; c: x == 2",
        ["a", "b", "c"],
        1,
    ),
    "a chain": ("var x; subject to; r: 1 <= x <= 2; far: x >= 5", ["r.upper", "far"], 3),
    "no variables": ("var x >= 0; minimize x; subject to; never: 0 * x >= 1", ["never"], 1),
    "a ball": (
        "var x[3]; subject to; ball: norm(x) <= 1; a: x[2] >= 0; b: x[1] >= 2; c: x[3] <= 5",
        ["ball", "b"],
        1,
    ),
    "exponentials": (
        "var x; var y; subject to; a: exp(x) <= y; b: log(y) >= -9; c: x >= 0; d: y <= 0.5",
        ["a", "c", "d"],
        0.5,
    ),
    "a matrix": (
        "var X[2, 2] psd; subject to; off: X[1, 2] == 2; t: trace(X) <= 2; s: X[1, 1] <= 7",
        ["off", "t", "X.psd"],
        1,
    ),
    "a matrix, in order": (
        "var x; subject to; m: [x, 0; 0, 1] << eye(2); big: x >= 3; other: x <= 8",
        ["m", "big"],
        2,
    ),
    "the objective's domain": (
        "var x; var y; maximize log(x) - y; subject to; a: x <= -1; b: y >= 0",
        ["a"],
        1,
    ),
    "a sign that was proved": (
        "var x >= 0; var y >= 0; subject to; a: x^3 <= -8; b: y <= 1",
        ["a", "x.lower"],
        8,
    ),
    "integers": (
        "var n integer; var m integer; subject to; a: 2 * n >= 1; c: m <= n; b: 2 * n <= 1.5",
        ["a", "b"],
        0.5,
    ),
}


def parse(lines):
    return convexdsl.parse(lines.replace("; 0", ";0").replace("; ", "\n"))


@pytest.mark.parametrize("name", CASES)
def test_worked_conflict(name):
    lines, conflict, total = CASES[name]
    why = parse(lines).solve().explanation
    assert (list(why.conflict), why.irreducible) == (conflict, name != "a sign that was proved")
    assert sum(map(abs, why.repair.values())) == pytest.approx(total, rel=1e-4)
    assert why.uses_domain == (name == "the objective's domain")
    assert why.uses_integers == (name == "integers")


def test_a_repair_is_for_the_right_hand_side_as_written():
    model = parse("var x >= 0, <= 2; var y >= 0, <= 3; subject to; area: x * y >= 9")
    assert model.solve().explanation.repair == pytest.approx({"area": -3}, rel=1e-4)
    model = parse("var x >= 3; subject to; m: [x, 0; 0, 1] << eye(2)")
    assert model.solve().explanation.repair == pytest.approx({"m": 2}, rel=1e-4)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6))
def test_random_conflicts_are_irreducible_and_repairs_least(seed):
    random = np.random.default_rng(seed)
    rows, columns = 24, random.integers(2, 7)
    matrix = random.integers(-3, 4, (rows, columns)) * 1.0
    limits = random.integers(-5, 3, rows) * 1.0

    def feasible(chosen, change=0):
        bounds = (limits + change)[chosen]
        return linprog(np.zeros(columns), matrix[chosen], bounds, bounds=(None, None)).status == 0

    def row(name):
        return int(name[2:-1]) - 1

    model = parse("param A[m, n]; param b[m]; var x[n]; subject to; r: A * x <= b")
    result = model.solve({"A": matrix, "b": limits})
    assert (result.status == "optimal") == feasible(slice(None))
    if result.status == "optimal":
        return
    members = list(map(row, result.conflict))
    assert result.explanation.irreducible and not feasible(members)
    assert all(len(members) == 1 or feasible([k for k in members if k != gone]) for gone in members)
    change = np.zeros(rows)
    for name, amount in result.explanation.repair.items():
        change[row(name)] = amount
    least = linprog(
        [0] * columns + [1] * rows,
        np.hstack([matrix, -np.eye(rows)]),
        limits,
        bounds=[(None, None)] * columns + [(0, None)] * rows,
    )
    assert feasible(slice(None), change + 1e-5)
    assert change.sum() == pytest.approx(least.fun, rel=1e-5)


def test_a_long_linear_conflict_takes_a_few_solves(monkeypatch):
    from convexdsl.api import registry

    solves, run = [], registry.run
    monkeypatch.setattr(registry, "run", lambda *arguments: solves.append(1) or run(*arguments))
    why = (
        parse(
            "var x[500] >= 0; subject to; step: x[t + 1] >= x[t] + 1 for t in 1..499; "
            "end: x[500] <= 498"
        )
        .solve()
        .explanation
    )
    assert (len(why.conflict), why.irreducible) == (501, True)
    assert why.conflict[-3:] == ("step[499]", "end", "x.lower[1]")
    assert len(solves) <= 8


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(failures, "_BUDGET_SECONDS", -1e9)
    result = parse(CASES["bounds"][0]).solve()
    assert set(result.conflict) >= {"need", "x.upper[1]", "x.upper[3]"}
    assert not result.explanation.irreducible
    assert "may not be irreducible" in result.warnings[0]


def test_an_exchange_file_is_explained_in_its_own_names(command, write):
    path = write(
        "minimize\n x + y\nsubject to\n need: x + y >= 9\n cap: x <= 2\nbounds\n y <= 3\nend\n",
        "a.lp",
    )
    conflict = command("solve", path, "--json").json["conflict"]
    assert conflict == ['rows["need"]', 'rows["cap"]', 'x.upper["y"]']
    for name in [*conflict, "cap", "x.upper"]:
        assert command("solve", path, "--drop", name).code == 0


@pytest.mark.parametrize(
    ("lines", "rates"),
    [
        (
            "var x[2] >= 0; var idle >= 0; maximize x[1]; subject to; x[1] <= 2 * x[2]; idle >= 1",
            {"x[1]": 1, "x[2]": 0.5},
        ),
        ("var x; var y; var z >= 0; minimize abs(y - 1) + 0.5 * x; subject to; x <= z", {"x": -1}),
        (
            "var x; var y; var z >= 1; minimize square(y) + max(x, 2 * x); subject to; z >= y",
            {"x": -1},
        ),
    ],
)
def test_only_what_must_run_away_is_named(lines, rates):
    assert parse(lines).solve().to_dict()["runaway"] == pytest.approx(rates, rel=1e-4)


def test_a_long_conflict_is_printed_by_family(command, write):
    text = "var x[30]\nsubject to\n need: x >= 1\n budget: sum(x) <= 29"
    assert "  need[1] to need[30]: 30 entries\n  budget\n" in command("solve", write(text)).out
