"""Times the default solve, with its check, against scikit-learn and skglm at one duality gap.

Each peer gets its data in the layout that it prefers, a first run that warms its compiler, the
better of one thread and all, and the loosest tolerance at which its model reaches the gap. Finding
that tolerance takes longest, so `--results` keeps it, and every figure, for later runs.
"""

import argparse
import ctypes
import json
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter, process_time, sleep
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import convexdsl
from benchmarks.learners import Fit, peers
from benchmarks.learning_cases import Case, cases
from convexdsl.api import registry
from convexdsl.api.written import TextCompiler
from convexdsl.program import Floats
from convexdsl.settings import Settings
from convexdsl_risk.shape import recognise

Record = dict[str, Any]  # one case's figures

GAP = 1e-6
_TOLERANCES = np.logspace(-1, -13, 25)
_BEHIND = 1.5  # a peer is dropped once it is this much slower than one that has reached the gap
_HOPELESS = 3  # or than we are
_REPEATS, _ENOUGH_SECONDS = 10, 0.4
_SPINNING_SECONDS = 0.2  # for which a peer's idle BLAS threads still hold a core


def _best_time(work: Callable[[], float]) -> float:
    """The least of a few results, each a number of seconds."""
    seconds = [work()]
    while len(seconds) < _REPEATS and sum(seconds) < _ENOUGH_SECONDS:
        seconds.append(work())
    return min(seconds)


def ours(case: Case, threads: int | None = None) -> tuple[float, float]:
    """Seconds to solve and check every point as a sweep does, and the last dual objective."""
    compiler, memory = TextCompiler(case.text, case.name).for_sweep(["lambda"]), registry.Memory()
    seconds, start = 0.0, None
    for weight in case.lambdas:
        program = compiler.compile(case.values(weight)).program
        settings, started = Settings(GAP, threads=threads, start=start), perf_counter()
        _, outcome = registry.run(program, "auto", settings, None, memory)
        seconds += perf_counter() - started
        if outcome.status != "optimal" or outcome.x is None or outcome.dual_objective is None:
            return np.inf, np.nan
        start, bound = (outcome.x, outcome.y), outcome.dual_objective
    return seconds, bound


def thread_speed_up(case: Case) -> float:
    """Of the default solve, from one thread to two."""
    return _best_time(lambda: ours(case, 1)[0]) / _best_time(lambda: ours(case, 2)[0])


def sgd_speed_up(case: Case) -> float:
    """Of a pass, likewise."""
    program = case.program(case.lambdas[-1])

    def a_pass(threads: int) -> float:
        settings = Settings(1e-12, max_iter=8, threads=threads)
        outcome = registry.run(program, "risk:sgd", settings, None)[1]
        return outcome.solve_seconds / outcome.iterations

    return _best_time(partial(a_pass, 1)) / _best_time(partial(a_pass, 2))


def peak_memory(case: Case) -> float:
    """The growth of a new process's resident size in a whole solve from the text, on Linux.

    It is a multiple of the features' size, and comes on top of them.
    """
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        grown = pool.submit(_growth, case).result()
    features = case.features
    return grown / (12 * features.nnz if sparse.issparse(features) else features.nbytes)


def _growth(case: Case) -> int:
    def resident(key: str) -> int:
        return 1024 * int(Path("/proc/self/status").read_text().split(key)[1].split()[0])

    sample = _sample(case)
    convexdsl.parse(case.text).solve(sample.values(sample.lambdas[-1]), "risk")  # for the imports
    ctypes.CDLL(None).malloc_trim(0)  # or the solve would reuse freed pages unseen
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = resident("VmRSS:")
    convexdsl.parse(case.text).solve(case.values(case.lambdas[-1]))
    return resident("VmHWM:") - before


def _sample(case: Case) -> Case:
    rows = slice(0, None, len(case.labels) // 100)
    features, labels = case.features[rows, :100], case.labels[rows]
    return replace(case, features=features, labels=labels, lambdas=case.lambdas[-2:] / 10)


def _warmed(case: Case, name: str) -> Fit:
    prepare = peers(case.task, case.features.shape[1])[name]
    sample = _sample(case)
    prepare(sample.features, sample.labels, sample.lambdas)(1e-4)
    return prepare(case.features, case.labels, case.lambdas)


def _gap_test(case: Case, optimum: float) -> Callable[[Floats], bool]:
    problem = recognise(case.program(case.lambdas[-1])).problem

    @np.errstate(all="ignore")
    def reaches(w: Floats) -> bool:
        bound = problem.bound(problem.risk.evaluate(np.ascontiguousarray(w)))
        # The hinge's slopes at a model prove little, so a peer may borrow our dual objective.
        gap = bound.objective - optimum if case.task == "svm" else bound.gap
        return gap <= GAP * bound.objective

    return reaches


@threadpool_limits.wrap(1)
def tolerances(case: Case) -> dict[str, tuple[float, bool, float]]:
    """Each contender's last tolerance, whether that reached the gap, and its processor time.

    The peer whose last run was shortest tries its next tolerance, until all are out of the race.
    """
    started = process_time()
    reaches = _gap_test(case, ours(case, 1)[1])
    limit = _HOPELESS * (process_time() - started)
    fits = {name: _warmed(case, name) for name in peers(case.task, case.features.shape[1])}
    untried = {name: list(_TOLERANCES) for name in fits}
    seconds, found = dict.fromkeys(fits, 0.0), {}
    while racing := [name for name in fits if untried[name] and seconds[name] < limit]:
        name = min(racing, key=seconds.__getitem__)
        tol, started = untried[name].pop(0), process_time()
        w = fits[name](tol)
        seconds[name] = process_time() - started
        found[name] = float(tol), bool(reaches(w)), seconds[name]
        if found[name][1]:
            untried[name], limit = [], min(limit, _BEHIND * seconds[name])
    return {name: found[name] for name in found if found[name][1]} or found


def _time_peer(fit: Fit, tol: float) -> float:
    def once(threads: int | None) -> float:
        with threadpool_limits(threads):
            started = perf_counter()
            fit(tol)
            return perf_counter() - started

    return min(_best_time(partial(once, threads)) for threads in (1, None))


_RATIOS = {"memory": peak_memory, "threads": thread_speed_up, "sgd": sgd_speed_up}


def measure(case: Case, parts: list[str], record: Record) -> None:
    if "tolerances" in parts or ("peers" in parts and "tolerances" not in record):
        record["tolerances"] = tolerances(case)
    if "peers" in parts:
        record["peers"] = {
            name: _time_peer(_warmed(case, name), tol) if reached else seconds
            for name, (tol, reached, seconds) in record["tolerances"].items()
        }
        sleep(_SPINNING_SECONDS)
    for part, model in (("ours", case), ("intercept", replace(case, intercept=True))):
        if part in parts:
            record[part] = _best_time(lambda: ours(model)[0])  # noqa: B023
    record |= {part: figure(case) for part, figure in _RATIOS.items() if part in parts}


def described(name: str, record: Record) -> str:
    """A peer that was given up on before it reached the gap gives a lower bound, marked >."""
    line = f"{name:26} {1000 * record.get('ours', np.nan):8.1f} ms"
    if times := record.get("peers"):
        best = min(times, key=times.get)
        mark = " " if record["tolerances"][best][1] else ">"
        ratio = times[best] / record.get("ours", np.nan)
        line += f"  speed-up {mark}{ratio:4.1f}  {best:>17} {mark}{1000 * times[best]:7.1f} ms"
    if "intercept" in record:
        line += f"  with an intercept {1000 * record['intercept']:7.1f} ms"
    return line + "".join(f"  {k} {record[k]:.1f}" for k in _RATIOS if k in record)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.learning", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="has a9a.libsvm.gz and news20.libsvm.gz")
    add("patterns", nargs="*", default=["*"], help="cases, such as 'news20/*/weak'")
    parts = ["ours", "peers", "tolerances", "intercept", *_RATIOS]
    add("--measure", nargs="*", choices=parts, default=parts[:2], help="default: ours peers")
    add("--results", type=Path, help="a JSON file that keeps the figures between runs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    path = options.results
    records = json.loads(path.read_text()) if path and path.exists() else {}
    for case in cases(options.folder, options.patterns):
        measure(case, options.measure, records.setdefault(case.name, {}))
        print(described(case.name, records[case.name]), flush=True)
        if path:
            path.write_text(json.dumps(records, indent=1))


if __name__ == "__main__":
    main()
