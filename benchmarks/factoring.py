"""The sparse factorisation's GFlop/s on one thread, as a share of this machine's dgemm."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from timeit import repeat

import numpy as np
from scipy.linalg.blas import dgemm

from convexdsl.formats import read_problem
from convexdsl.program import Program
from convexdsl_ipm.kkt.planning import Plan
from convexdsl_ipm.layout import lay_out
from convexdsl_ipm.linalg.graph import adjacency
from convexdsl_ipm.linalg.ldl import LDL
from convexdsl_ipm.linalg.ordering import best_ordering
from convexdsl_ipm.linalg.system import Kinds, System
from convexdsl_ipm.linalg.threads import blas_threads
from convexdsl_ipm.presolve import presolve


def factoring(program: Program) -> tuple[int, int, float]:
    """The entries of L, the flops and the seconds for the presolved program's Newton system.
    The zeros that pad a panel are not counted."""
    program = presolve(program).program
    plan = Plan(program, lay_out(program, fold_cones=True).placements, threads=1, stable=False)
    triangle, kinds = plan.triangle, Kinds(plan.nodes.signs, plan.nodes.weak, plan.nodes.weak)
    graph = adjacency(triangle.starts, triangle.rows)
    ordering = best_ordering(graph, kinds)
    lengths = np.append(np.diff(graph.start)[ordering.leading], ordering.lengths).astype(np.int64)
    solver = LDL(System(triangle.starts, triangle.rows, triangle.values, kinds), best_ordering, 1)
    diagonal = kinds.signs * (1 + np.abs(triangle.values).max(initial=0))
    return int(lengths.sum()), int(lengths @ (lengths + 2)), _best(lambda: solver.factor(diagonal))


def _dgemm_rate(order: int) -> float:
    a = np.asfortranarray(np.random.default_rng(0).normal(size=(order, order)))
    with blas_threads(1):
        return 2 * order**3 / _best(lambda: dgemm(1, a, a))


def _best(job: Callable[[], object]) -> float:
    return min(repeat(job, number=1, repeat=5))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.factoring", description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="linear or quadratic problems")
    parser.add_argument("--order", type=int, default=1500, help="of dgemm's matrices (%(default)s)")
    options = parser.parse_args(arguments)
    peak = _dgemm_rate(options.order)
    print(f"dgemm: {peak / 1e9:.0f} GFlop/s\n")
    print("| Problem | Entries of L | Flops | ms | GFlop/s | Share |\n|---|--:|--:|--:|--:|--:|")
    for path in options.files:
        entries, flops, seconds = factoring(read_problem(path).program)
        speeds = f"{1e3 * seconds:.2f} | {flops / seconds / 1e9:.1f} | {flops / seconds / peak:.0%}"
        print(f"| {path.name.split('.')[0]} | {entries:,} | {flops:,} | {speeds} |")


if __name__ == "__main__":
    main()
