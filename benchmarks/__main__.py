"""Runs a folder of problems with our solver and its peers, and prints how they compare."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path

from benchmarks.profiles import performance_profile
from benchmarks.records import read_references, read_runs, write_runs
from benchmarks.report import Report, Rules
from benchmarks.running import Limits, Run, run
from benchmarks.solvers import SOLVERS
from convexdsl.errors import ModelError
from convexdsl.formats import is_problem_file, read_problem


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="problem files, and optima.csv with name, status and objective")
    add("--solvers", type=_names, help=f"some of {','.join(SOLVERS)} (default: all that fit)")
    add("--problems", type=_names, default=["*"], help="names or patterns, such as afiro,ship*")
    add("--skip", type=_names, default=[], help="names or patterns to leave out")
    add("--time-limit", type=float, default=20, help="seconds a run (default: %(default)s)")
    add("--memory-limit", type=float, default=8, help="GiB a run (default: %(default)s)")
    add("--memory", action="store_true", help="also measure memory, which slows small solves")
    add("--tol", type=float, default=1e-6, help="relative error of a right value (%(default)s)")
    add("--any-status", action="store_true", help="count a right value without a verdict as right")
    add("--save", type=Path, metavar="CSV", help="write the runs to this file as they finish")
    add("--load", type=Path, metavar="CSV", help="start from saved runs; repeat only --solvers")
    add("--worst", type=int, default=10, help="how many of our worst times to list (%(default)s)")
    add("--third", action="store_true", help="summarise only every third problem, by name")
    add("--plot", type=Path, metavar="SVG", help="write a performance profile")
    add("-v", "--verbose", action="store_true", help="print each run")
    return parser


def _names(text: str) -> list[str]:
    return text.split(",")


def _is_chosen(name: str, options: argparse.Namespace) -> bool:
    wanted = any(fnmatch(name, pattern) for pattern in options.problems)
    return wanted and not any(fnmatch(name, pattern) for pattern in options.skip)


def _installed(names: Sequence[str]) -> list[str]:
    missing = [name for name in names if find_spec(SOLVERS[name].module) is None]
    if missing:
        print(f"not installed: {', '.join(missing)}; see the extra `benchmarks`", file=sys.stderr)
    return [name for name in names if name not in missing]


def _runs(solvers: Sequence[str], options: argparse.Namespace) -> Iterator[Run]:
    limits = Limits(options.time_limit, options.memory_limit, options.memory)
    for path in sorted(filter(is_problem_file, options.folder.iterdir())):
        name = Path(path.name.removesuffix(".gz")).stem
        if not solvers or not _is_chosen(name, options):
            continue
        try:
            problem = read_problem(path)
        except ModelError as error:
            print(f"left out {name}: {error.message}", file=sys.stderr)
            continue
        for solver in solvers:
            if SOLVERS[solver].accepts(problem.program):
                yield run(name, problem, solver, limits)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    solvers = options.solvers or ([] if options.load else list(SOLVERS))
    if unknown := set(solvers) - set(SOLVERS):
        parser.error(f"unknown solver {min(unknown)!r}; choose from {', '.join(SOLVERS)}")
    try:
        optima = options.folder / "optima.csv"
        published = read_references(optima) if optima.exists() else {}
        saved = read_runs(options.load) if options.load else []
        runs = {(done.problem, done.solver): done for done in saved}
        for done in _runs(_installed(solvers), options):
            runs[done.problem, done.solver] = done
            if options.verbose:
                print(done, file=sys.stderr)
            if options.save:
                write_runs(options.save, runs.values())
    except OSError as error:
        parser.error(str(error))
    chosen = [done for done in runs.values() if _is_chosen(done.problem, options)]
    rules = Rules(options.tol, options.time_limit, options.any_status)
    if options.third:
        third = sorted({done.problem for done in chosen})[2::3]
        chosen = [done for done in chosen if done.problem in third]
    report = Report(chosen, published, rules)
    print(*report.lines(options.worst), sep="\n")
    if options.plot:
        options.plot.write_text(performance_profile(report), encoding="utf-8")


if __name__ == "__main__":
    main()
