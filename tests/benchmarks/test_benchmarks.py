import time

import pytest

from benchmarks import factoring, profiles, running
from benchmarks.__main__ import main
from benchmarks.records import Reference, read_references, read_runs
from benchmarks.report import Report, Rules, grade
from benchmarks.running import Limits, Run
from benchmarks.solvers import Solver
from convexdsl.formats import read_problem

RULES = Rules(tolerance=1e-6, time_limit=20)
# Maximise x + 2y + 1 with x + y <= 4 and y <= 3.
LP = (
    "OBJSENSE MAX\nROWS\n N f\n L r\nCOLUMNS\n x f 1 r 1\n y f 2 r 1\n"
    "RHS\n r 4 f -1\nBOUNDS\n UP y 3\nENDATA\n"
)


@pytest.mark.parametrize(
    ("status", "objective", "reference", "expected"),
    [
        ("optimal", 100.00001, Reference("optimal", 100), "right"),
        ("optimal", 100.001, Reference("optimal", 100), "wrong"),
        ("optimal", 100.001, Reference("optimal", 100, 0.01), "right"),
        ("inaccurate", 100, Reference("optimal", 100), "unsolved"),
        ("infeasible", 100, Reference("optimal", 100), "wrong"),
        ("optimal", 1, Reference("infeasible"), "wrong"),
        ("infeasible", None, Reference("infeasible"), "right"),
        ("optimal", 1, None, "unchecked"),
    ],
)
def test_grades(status, objective, reference, expected):
    assert grade(Run("p", "s", status, 1, objective), reference, RULES) == expected


def test_precision_follows_the_digits_printed(tmp_path):
    (tmp_path / "optima.csv").write_text("name,status,objective\na,optimal,3.73e+01\nb,,\n")
    assert read_references(tmp_path / "optima.csv") == {"a": Reference("optimal", 37.3, 0.1)}


def test_our_failures_are_charged_the_limit():
    runs = [Run("p", "convexdsl", "unknown", 0.1), Run("p", "piqp", "optimal", 2, 1.0)]
    _, _, peer, *_ = Report(runs, {"p": Reference("optimal", 1)}, RULES).lines(worst=1)
    assert peer.split()[-3:] == ["2000.0", "20000.0", "0.10"]


def test_the_profile_counts_only_right_answers(monkeypatch):
    monkeypatch.setattr(profiles, "line_plot", lambda x, series, **labels: series)
    times = {("p", "piqp"): 1, ("p", "clarabel"): 3, ("q", "piqp"): 1, ("q", "clarabel"): 2}
    runs = [
        Run(*key, "optimal", t, 5.0 if key == ("q", "piqp") else 1.0) for key, t in times.items()
    ]
    known = dict.fromkeys("pq", Reference("optimal", 1))
    shares = profiles.performance_profile(Report(runs, known, RULES))
    assert shares["piqp"][[0, -1]].tolist() == [0.5, 0.5]
    assert shares["clarabel"][[0, -1]].tolist() == [0.5, 1]


def test_a_run_is_saved_and_summarised_again(tmp_path, capsys):
    (tmp_path / "lp.mps").write_text(LP)
    (tmp_path / "optima.csv").write_text("name,status,objective\nlp,optimal,8\n")
    saved = tmp_path / "runs.csv"
    main([str(tmp_path), "--solvers", "convexdsl,clarabel", "--save", str(saved)])
    first = capsys.readouterr().out
    assert [run.objective for run in read_runs(saved)] == pytest.approx([8, 8])
    main([str(tmp_path), "--load", str(saved)])
    assert capsys.readouterr().out == first


def test_a_slow_solver_is_killed(tmp_path, monkeypatch):
    def prepare(module, program):
        return lambda: time.sleep(600 if program.columns == 2 else 0)

    (tmp_path / "lp.mps").write_text(LP)
    monkeypatch.setitem(running.SOLVERS, "slow", Solver("time", bool, prepare))
    problem = read_problem(tmp_path / "lp.mps")
    assert running.run("lp", problem, "slow", Limits(0.1, 8)).status == "limit"


def test_the_flops_of_a_full_factor_are_counted(tmp_path, capsys):
    columns = "".join(f" x{j} f 1\n" for j in range(4))
    entries = "".join(f" x{j} x{i} {1 + 4 * (i == j)}\n" for j in range(4) for i in range(j, 4))
    (tmp_path / "qp.mps").write_text(f"ROWS\n N f\nCOLUMNS\n{columns}QUADOBJ\n{entries}ENDATA\n")
    factoring.main([str(tmp_path / "qp.mps"), "--order", "10"])
    assert "| qp | 6 | 26 |" in capsys.readouterr().out  # columns of 3, 2 and 1 entries
