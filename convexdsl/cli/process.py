"""What a command owes its process: a prompt Ctrl-C, any terminal or pipe, and no traceback."""

import gc
import io
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from convexdsl.cli.exits import Exit
from convexdsl.importing import OWN_THREAD

# After Ctrl-C the solver has this long to hand over its best point.
_GRACE_SECONDS = 0.9


def supervise(command: Callable[[], int]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Imports make few cycles, yet collecting during them is a tenth of a small model's time.
    gc.set_threshold(200_000)
    try:
        _enforce_interrupts()
        code = command()
        print(end="", flush=True)
        _leave_solver_threads(code)
        return code
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return Exit.INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return Exit.CLOSED_PIPE
    except OSError as failure:
        print(f"error: {failure.strerror or failure}", file=sys.stderr)
        _discard_output()
        return Exit.BAD_INPUT
    except Exception as failure:
        print(_internal_error(failure), file=sys.stderr)
        return Exit.INTERNAL_ERROR
    finally:
        gc.freeze()  # spares the collections at exit


def _leave_solver_threads(code: int) -> None:
    """Python would wait for a solver that was cut off to notice, which may take it seconds."""
    if sum(not thread.daemon for thread in threading.enumerate()) > 1:
        os._exit(code)


def _discard_output() -> None:
    """Python flushes standard output at exit, and would fail there a second time."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _enforce_interrupts() -> None:
    """Python raises KeyboardInterrupt only once a compiled call returns, which may be minutes."""
    if sys.platform == "win32":
        return
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)

    def watch() -> None:
        while os.read(reader, 1)[0] != signal.SIGINT:
            pass
        time.sleep(_GRACE_SECONDS)
        os.write(2, b"interrupted\n")
        os._exit(Exit.INTERRUPTED)

    threading.Thread(target=watch, name=OWN_THREAD, daemon=True).start()


def _internal_error(failure: Exception) -> str:
    from traceback import extract_tb

    frame = extract_tb(failure.__traceback__)[-1]
    return (
        f"error: internal fault at {Path(frame.filename).name}:{frame.lineno}: "
        f"{type(failure).__name__}: {failure}\n"
        "hint: this is a bug in convexdsl; please report it with the model"
    )
