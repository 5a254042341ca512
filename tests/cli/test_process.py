"""The command as a process: its streams, its signals and what it imports."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import convexdsl

COMMAND = [sys.executable, "-m", "convexdsl"]
DIET = Path(__file__).parents[2] / "problems" / "diet.cvx"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    return set(subprocess.run([sys.executable, "-c", script], check=True, **PIPES).stderr.split())


def supervised(body):
    script = (
        f"import sys\nfrom convexdsl.cli.process import supervise\ndef command():\n    {body}\n"
        "sys.exit(supervise(command))"
    )
    return subprocess.Popen([sys.executable, "-c", script], **PIPES)


def test_importing_the_package_is_light():
    assert "numpy" not in modules_after("import convexdsl.cli")
    assert "convexdsl.syntax" not in modules_after("import convexdsl.program")


def test_every_public_name_exists():
    assert all(getattr(convexdsl, name) for name in convexdsl.__all__)


@pytest.mark.parametrize(
    "code", ["convexdsl.cli.run(['solve', diet])", "convexdsl.load(diet).solve()"]
)
def test_small_model_imports_no_heavy_library(code):
    modules = modules_after(f"import convexdsl.cli\ndiet = {str(DIET)!r}\n{code}")
    assert "convexdsl_ipm" in modules
    assert not {"pandas", "cvxpy", "scipy.io", "scipy.linalg", "pymetis", "numpy.f2py"} & modules


def test_a_solve_leaves_numpy_and_scipy_as_they_always_are():
    modules = modules_after(
        f"import convexdsl\nconvexdsl.load({str(DIET)!r}).solve()\n"
        "import numpy, scipy.linalg.cython_blas\n"
        "assert numpy.ma is sys.modules['numpy.ma'] and scipy.linalg.cython_blas.__file__\n"
        "numpy.testing.assert_allclose(scipy.linalg.sqrtm([[4.0]]), [[2]])"
    )
    assert "numpy.testing" in modules


def test_another_thread_never_meets_a_stand_in():
    modules = modules_after(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "from convexdsl.importing import importing_sparingly\n"
        "(pool := ThreadPoolExecutor(1)).submit(int).result()\n"
        "with importing_sparingly():\n"
        "    names = pool.submit(lambda: dir(__import__('numpy').random)).result()\n"
        "assert 'normal' in names"
    )
    assert "numpy.random" in modules


def test_what_is_skipped_loads_on_first_use():
    modules = modules_after(
        "from convexdsl.importing import importing_sparingly\nwith importing_sparingly():\n"
        "    import numpy, scipy.linalg\n"
        "    numpy.testing.assert_allclose(scipy.linalg.sqrtm([[4.0]]), [[2]])"
    )
    assert {"numpy.testing", "scipy.linalg.cython_lapack"} <= modules


@pytest.mark.parametrize("arguments", [[], ["solve"], ["check"], ["compare"], ["backends"]])
def test_help_has_examples(command, capsys, arguments):
    with pytest.raises(SystemExit, match="0"):
        command(*arguments, "--help")
    assert "examples:\n  convexdsl " in capsys.readouterr().out


def test_closed_pipe_is_silent():
    reader, writer = os.pipe()
    os.close(reader)
    finished = subprocess.run([*COMMAND, "solve", DIET], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (141, b"")


def test_ascii_terminal_gets_escapes(write):
    arguments = [*COMMAND, "solve", write("var λ >= 2\nminimize λ")]
    finished = subprocess.run(arguments, env=os.environ | {"PYTHONIOENCODING": "ascii"}, **PIPES)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert "\\u03bb" in finished.stdout


def test_lack_of_memory_is_exit_2(command, monkeypatch):
    def exhaust(*_):
        raise MemoryError("it needs 90 GB")

    monkeypatch.setattr("convexdsl.api.registry.judge", exhaust)
    finished = command("solve", DIET)
    assert finished.code == 2
    assert "not enough memory: it needs 90 GB" in finished.err


@pytest.mark.parametrize(
    "work",
    [
        "import time; time.sleep(600)",
        "import hashlib; hashlib.pbkdf2_hmac('sha256', b'', b'', 2_000_000_000)",
    ],
    ids=["python", "one long compiled call"],
)
def test_ctrl_c_ends_any_work(work):
    with supervised(f"print(flush=True); {work}") as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
            process.send_signal(signal.SIGINT)
            assert (process.wait(30), process.stderr.read()) == (130, "interrupted\n")
        finally:
            process.kill()


def test_internal_fault_is_a_message():
    with supervised("return 1 / 0") as process:
        _, complaint = process.communicate()
    assert process.returncode == 70
    assert "ZeroDivisionError" in complaint
    assert "Traceback" not in complaint
