"""Grades runs against the published answers, and compares our times with each peer's."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median

from benchmarks.records import Reference
from benchmarks.running import Run
from benchmarks.solvers import OURS, SOLVERS

SHIFT = 0.01
GRADES = ("right", "wrong", "unsolved", "unchecked")
_VERDICTS = ("optimal", "infeasible", "unbounded")
_COLUMNS = ("solver", *GRADES, "iterations", "time ms", "ours ms", "speed-up")


@dataclass(frozen=True)
class Rules:
    tolerance: float
    time_limit: float
    any_status: bool = False  # a right value counts even if its solver gave no verdict


def grade(run: Run, reference: Reference | None, rules: Rules) -> str:
    confident = run.status in _VERDICTS
    if reference is None:
        return "unchecked" if confident else "unsolved"
    if reference.objective is None or reference.status != "optimal":
        right = run.status == reference.status
    else:
        allowed = max(rules.tolerance * max(1.0, abs(reference.objective)), reference.precision)
        close = run.objective is not None and abs(run.objective - reference.objective) <= allowed
        right = close and (run.status == "optimal" or (rules.any_status and not confident))
    return "right" if right else "wrong" if confident else "unsolved"


def consensus(runs: Sequence[Run], rules: Rules) -> Reference | None:
    """For a problem with no published answer: a verdict that two solvers share."""
    for run in runs:
        claim = Reference(run.status, run.objective)
        if run.status in _VERDICTS and sum(grade(r, claim, rules) == "right" for r in runs) > 1:
            return claim
    return None


def shifted_mean(seconds: Sequence[float]) -> float:
    return geometric_mean(time + SHIFT for time in seconds) - SHIFT


class Report:
    def __init__(self, runs: Sequence[Run], published: Mapping[str, Reference], rules: Rules):
        self.runs, self.rules = runs, rules
        self.references = {
            problem: published.get(problem)
            or consensus([run for run in runs if run.problem == problem], rules)
            for problem in {run.problem for run in runs}
        }
        self.grades = {run: grade(run, self.references[run.problem], rules) for run in runs}
        self.ours = {run.problem: run for run in runs if run.solver == OURS}

    def lines(self, worst: int) -> Iterator[str]:
        present = {run.solver for run in self.runs}
        for row in [_COLUMNS, *(self._row(solver) for solver in SOLVERS if solver in present)]:
            yield f"{row[0]:<10}" + "".join(f"{cell:>11}" for cell in row[1:])
        yield (
            f"Times are geometric means shifted by {SHIFT * 1000:g} ms over the problems that the "
            f"row's solver got right; a failure of ours counts as {self.rules.time_limit:g} s."
        )
        yield from self._failures()
        yield from self._worst_ratios(worst)
        yield from self._memory(worst)

    def _charged(self, problem: str) -> float:
        run = self.ours[problem]
        return run.seconds if self.grades[run] == "right" else self.rules.time_limit

    def _row(self, solver: str) -> tuple[str, ...]:
        runs = [run for run in self.runs if run.solver == solver]
        counts = Counter(self.grades[run] for run in runs)
        right = [run for run in runs if self.grades[run] == "right"]
        iterations = [run.iterations for run in right if run.iterations is not None]
        cells = [solver, *(str(counts[name]) for name in GRADES)]
        cells.append(f"{median(iterations):g}" if iterations else "-")
        shared = [run for run in right if run.problem in self.ours or not self.ours]
        if shared:
            theirs = shifted_mean([run.seconds for run in shared])
            cells.append(f"{1000 * theirs:.1f}")
            if self.ours and solver != OURS:
                ours = shifted_mean([self._charged(run.problem) for run in shared])
                cells += [f"{1000 * ours:.1f}", f"{theirs / ours:.2f}"]
        return tuple(cells)

    def _failures(self) -> Iterator[str]:
        for name in GRADES[1:]:
            failed = [run for run in self.ours.values() if self.grades[run] == name]
            if failed:
                yield f"\nOurs, {name}:"
            for run in failed:
                known = self.references[run.problem]
                expected = f"; expected {known.status} {known.objective}" if known else ""
                yield f"  {run.problem:<24}{run.status} {run.objective}{expected}"

    def _beside_fastest(self) -> list[tuple[Run, Run]]:
        """Each of our right runs, with the fastest right peer's."""
        right = [run for run in self.runs if self.grades[run] == "right"]
        slowest_first = sorted(right, key=lambda run: -run.seconds)
        fastest = {run.problem: run for run in slowest_first if run.solver != OURS}
        return [(r, fastest[r.problem]) for r in right if r.solver == OURS and r.problem in fastest]

    def _worst_ratios(self, count: int) -> Iterator[str]:
        pairs = self._beside_fastest()
        pairs.sort(key=lambda pair: (pair[1].seconds + SHIFT) / (pair[0].seconds + SHIFT))
        if pairs[:count]:
            yield "\nOur worst times against the fastest right peer:"
        for ours, peer in pairs[:count]:
            yield f"  {ours.problem:<24}{_effort(ours)}   {peer.solver:<9}{_effort(peer)}"

    def _memory(self, count: int) -> Iterator[str]:
        pairs = self._beside_fastest()
        sizes = [(a.megabytes, b.megabytes, b) for a, b in pairs if a.megabytes and b.megabytes]
        sizes.sort(key=lambda size: -max(size[:2]))
        if sizes[:count]:
            yield "\nThe most memory, against the fastest right peer:"
        for ours, theirs, peer in sizes[:count]:
            yield f"  {peer.problem:<24}{ours:9.0f} MB   {peer.solver:<9}{theirs:9.0f} MB"


def _effort(run: Run) -> str:
    return f"{1000 * run.seconds:9.1f} ms {run.iterations or 0:6} iterations"
