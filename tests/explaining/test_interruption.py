"""Ctrl-C and the time limit end work that would not stop by itself; a terminal sees progress."""

import os
import pty
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import convexdsl
from convexdsl.api import stages, written
from convexdsl_ipm.leads import Leads

LARGE = "param b[n]\nvar x[n] >= 0\nminimize sum_squares(x - b)\nsubject to\n  x <= sum(x) / n + 1"
VALUES = {"b": np.random.default_rng(0).normal(size=40_000)}


@pytest.fixture
def stall():
    """A call that, like a factorisation, no exception can end."""
    released = threading.Event()
    yield lambda *_: released.wait(60)
    released.set()


@pytest.mark.parametrize("by_signal", [False, True])
def test_a_stuck_solver_gives_its_best_point(monkeypatch, stall, by_signal):
    def step(*_):
        if by_signal:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        stall()

    model = convexdsl.parse(LARGE)
    convexdsl.parse(LARGE).solve(VALUES, "ipm", max_iter=0)  # does the imports
    monkeypatch.setattr(Leads, "note", step)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = model.solve(VALUES, "ipm", time_limit=None if by_signal else 1)
    finally:
        signal.signal(signal.SIGINT, before)
    assert (result.status, "interrupted" in result.warnings) == ("limit", by_signal)
    assert (result["x"] >= 0).all()


@pytest.mark.parametrize(("step", "phase"), [("read", "reading"), ("bind", "compiling")])
def test_the_time_limit_ends_any_phase(command, write, monkeypatch, stall, step, phase):
    monkeypatch.setattr(written if step == "read" else stages, step, stall)
    finished = command("solve", write("var x"), "--time-limit", 0, "--json")
    assert (finished.code, finished.json["status"]) == (5, "limit")
    assert f"while {phase}" in finished.err


def test_a_terminal_sees_a_line_that_is_taken_back():
    script = (
        "from convexdsl import activity\nfrom convexdsl.cli import progress\n"
        "with progress.shown(True), activity.doing('solving') as tell:\n"
        "    tell('at length' + '!' * 200)\n    input()"
    )
    screen, terminal = pty.openpty()
    arguments = [sys.executable, "-c", script]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=terminal) as process:
        seen = b""
        while b"!" not in seen:
            seen += os.read(screen, 4096)
        process.communicate(b"\n")
    os.write(terminal, b"end")
    while not seen.endswith(b"end"):
        seen += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    *lines, blank, _ = seen.decode().split("\r")
    assert " s  solving at length!" in lines[-1]
    assert max(map(len, lines)) < 80
    assert blank.isspace() and len(blank) >= len(lines[-1])
