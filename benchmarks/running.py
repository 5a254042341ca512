"""One solver on one problem, in a forked process that is killed at the time limit."""

import ctypes
import gc
import multiprocessing
import os
import resource
import sys
from dataclasses import dataclass, replace
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter

from benchmarks.conic_forms import miniature
from benchmarks.solvers import SOLVERS
from convexdsl.formats import Problem

_PREPARATION_SECONDS = 30  # on top of the time limit, for a peer to compile itself
MAXRSS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


@dataclass(frozen=True)
class Limits:
    seconds: float
    gigabytes: float
    weigh: bool = False  # measure memory, which makes the solver fault its pages in again


@dataclass(frozen=True)
class Run:
    problem: str
    solver: str
    status: str
    seconds: float
    objective: float | None = None
    iterations: int | None = None
    megabytes: float | None = None  # growth of the peak resident size while the clock runs


def run(name: str, problem: Problem, solver: str, limits: Limits) -> Run:
    import_module(SOLVERS[solver].module)  # here, so that each fork has it already
    gc.freeze()  # or a collection in the fork would copy every page
    failed = Run(name, solver, "limit", limits.seconds)
    context = multiprocessing.get_context("fork")
    inbox, outbox = context.Pipe(duplex=False)
    child = context.Process(target=_work, args=(failed, problem, limits, outbox))
    child.start()
    outbox.close()
    try:
        if not inbox.poll(_PREPARATION_SECONDS + limits.seconds):
            return failed
        return inbox.recv() or (inbox.recv() if inbox.poll(limits.seconds) else failed)
    except EOFError:
        return replace(failed, status="crashed")
    finally:
        child.kill()
        child.join()
        inbox.close()


def _work(blank: Run, problem: Problem, limits: Limits, outbox: Connection) -> None:
    """Sends None when the clock starts, and then the Run."""
    silence = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(silence, stream)
    solver, program = SOLVERS[blank.solver], replace(problem.program, integer=None)
    module = import_module(solver.module)
    try:
        resource.setrlimit(resource.RLIMIT_DATA, (int(limits.gigabytes * 2**30),) * 2)
        # Warmed up here and not before the fork, which a solver's threads would not survive.
        solver.prepare(module, miniature(program))()
        solve = solver.prepare(module, program)
        before = _forget_peak() if limits.weigh else None
        outbox.send(None)
        started = perf_counter()
        answer = solve()
        seconds = answer.seconds or perf_counter() - started
    except Exception as error:
        outbox.send(replace(blank, status=f"crashed: {error!r}"[:200]))
        return
    sign = -1 if problem.maximize else 1
    objective = None if answer.objective is None else sign * float(answer.objective)
    megabytes = None if before is None else round(_peak_megabytes() - before, 1)
    measured = seconds, objective, answer.iterations, megabytes
    outbox.send(Run(blank.problem, blank.solver, answer.status, *measured))


def _forget_peak() -> float:
    """Also gives freed pages back, or the solver would reuse them unseen."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return _peak_megabytes()


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MAXRSS_PER_MEGABYTE
