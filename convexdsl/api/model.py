"""The model that users hold: a .cvx text or an exchange file, ready to solve or check."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter
from typing import TYPE_CHECKING, Any

from convexdsl.api import integers, registry, solving
from convexdsl.api.analysis import Analysis
from convexdsl.api.compiled import Compiler, Given
from convexdsl.api.log import IterationLog
from convexdsl.api.result import Result, expand_names
from convexdsl.checking import Outcome
from convexdsl.collector import collector_paused
from convexdsl.data.files import FilePath
from convexdsl.errors import ModelError, Place
from convexdsl.formats import is_problem_file
from convexdsl.importing import importing_sparingly
from convexdsl.notebooks import Typeset
from convexdsl.program import Program
from convexdsl.reuse import Latest
from convexdsl.settings import Settings, validated

if TYPE_CHECKING:
    from convexdsl.api.sweep import Sweep
    from convexdsl.duality.kkt import Conditions
    from convexdsl.duality.lagrangian import Lagrangian
    from convexdsl.verification.verdict import Verification


@importing_sparingly()
@collector_paused()
def load(path: FilePath) -> "Model":
    """Reads a .cvx model, or an MPS, QPS, LP, SDPA or CBF file."""
    started = perf_counter()
    compiler: Compiler
    if is_problem_file(path):
        from convexdsl.api.exchange import ExchangeCompiler

        compiler = ExchangeCompiler(path)
    else:
        from convexdsl.api.written import TextCompiler, read_text

        compiler = TextCompiler(read_text(path), os.fspath(path))
    return Model(compiler, perf_counter() - started)


@importing_sparingly()
@collector_paused()
def parse(text: str, name: str = "<model>") -> "Model":
    """Reads a model's text. Messages call it `name`, and `load` paths start from its folder."""
    from convexdsl.api.written import TextCompiler

    started = perf_counter()
    compiler = TextCompiler(text, name)
    return Model(compiler, perf_counter() - started)


class Model(Typeset):
    """Made by `load` or `parse`. Values hold for the one call that they are given to."""

    def __init__(self, compiler: Compiler, read_seconds: float) -> None:
        self._compiler = compiler
        self._read_seconds = read_seconds
        self._memory, self._settings = registry.Memory(), Latest()

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names that may be given values."""
        return self._compiler.parameters

    def solve(
        self,
        values: Given | None = None,
        backend: str = "auto",
        *,
        relax: bool = False,
        tol: float = Settings.tol,
        mip_gap: float | None = None,
        max_iter: int | None = None,
        time_limit: float | None = None,
        threads: int | None = None,
        verbose: bool = False,
        seed: int = Settings.seed,
        explain: bool = True,
        repair: Collection[str] = (),
        sensitivity: bool | Collection[str] = False,
        workers: int | None = None,
        scheduler: str | None = None,
        client: Any = None,
    ) -> Result:
        """Solves, and checks the answer. Only bad input raises: look at the result's status.

        `explain` looks for a conflict and a repair, or for the variables that run away.
        `repair` names the only constraints that a repair may move.
        `sensitivity` may name the parameters whose derivatives are wanted however long they take.
        `workers` starts a local Dask cluster; a `scheduler`'s address or a `client` joins one.
        """
        settings = self._settings.get(
            _settings, tol, max_iter, time_limit, threads, verbose, mip_gap, seed
        )
        movable = [repair] if isinstance(repair, str) else repair
        request = solving.Request(
            _given(values), backend, relax, explain, sensitivity, self._memory, movable
        )
        if self._memory.is_brief and workers is scheduler is client is None:
            return solving.solve(self._compiler, request, settings, self._read_seconds)[0]
        with importing_sparingly(), _on_cluster(settings, workers, scheduler, client) as settings:
            return solving.solve(self._compiler, request, settings, self._read_seconds)[0]

    def sweep(
        self,
        grid: Mapping[str, Any],
        values: Given | None = None,
        backend: str = "auto",
        *,
        relax: bool = False,
        explain: bool = True,
        sensitivity: bool | Collection[str] = False,
        workers: int | None = None,
        scheduler: str | None = None,
        client: Any = None,
        **settings: Any,
    ) -> "Sweep":
        """Solves for each combination of the grid's lists, or texts such as "geom:0.01:10:50"."""
        from convexdsl.api.grids import grid_points
        from convexdsl.api.sweep import Sweep
        from convexdsl.api.sweeping import sweep

        request = solving.Request(
            _given(values), backend, relax, explain, sensitivity, self._memory
        )
        checked, points = validated(Settings(**settings)), grid_points(grid)
        with _on_cluster(checked, workers, scheduler, client) as checked:
            return Sweep(tuple(sweep(self._compiler, points, request, checked)))

    def without(self, *constraints: str) -> "Model":
        """The model with these dropped: `budget`, `x.upper`, or an entry, `need["iron"]`."""
        return Model(self._compiler.without(constraints), self._read_seconds)

    def check(
        self, values: Given | None = None, *, relax: bool = False, show: Collection[str] = ()
    ) -> Analysis:
        """Proves convexity or raises, and solves nothing. `show` names data or constraints."""
        analysis = self._compiler.analyse(_given(values), [show] if isinstance(show, str) else show)
        if relax:
            return replace(analysis, problem_class=analysis.problem_class.removeprefix("MI"))
        return analysis

    def verify(
        self,
        answer: Mapping[str, Any] | Result | FilePath,
        values: Given | None = None,
        backend: str = "auto",
        *,
        relax: bool = False,
        **settings: Any,
    ) -> "Verification":
        """Judges an answer in the JSON form, or its file. The settings are those of `solve`."""
        from convexdsl.verification.claim import opened
        from convexdsl.verification.verifier import verify

        checked = validated(Settings(**settings))
        document, source = opened(answer)
        clock = solving.Clock(checked.time_limit)
        compiled = self._compiler.compile(_given(values))

        def solve(program: Program, wanted: Settings) -> Outcome:
            log = IterationLog(compiled.sense, program.integer is not None, wanted.verbose)
            return registry.run(program, backend, replace(wanted, time_limit=clock.left), log)[1]

        program = integers.to_solve(compiled, relax, backend == "auto")
        return verify(compiled, program, document, source, solve, checked)

    def lagrangian(self, values: Given | None = None, *, relax: bool = False) -> "Lagrangian":
        from convexdsl.api.derived import derivation
        from convexdsl.duality.lagrangian import lagrangian

        return lagrangian(derivation(self._compiler, _given(values), relax))

    def dual(
        self, values: Given | None = None, *, relax: bool = False, name: str | None = None
    ) -> "Model":
        """A model that keeps these values. Its `load` paths start from the folder of `name`."""
        from convexdsl.api.derived import dual_compiler

        started = perf_counter()
        compiler = dual_compiler(self._compiler, _given(values), relax, name and os.fspath(name))
        return Model(compiler, perf_counter() - started)

    def kkt(
        self,
        values: Given | None = None,
        *,
        relax: bool = False,
        solve: bool = False,
        slater: bool = False,
        **keywords: Any,
    ) -> "Conditions":
        """`solve` adds residuals, and takes its keywords; `slater` tests strict feasibility."""
        from convexdsl.api.derived import conditions

        keywords["relax"] = relax
        return conditions(self, self._compiler, _given(values), solve, slater, keywords)

    def __str__(self) -> str:
        """The text of a .cvx model."""
        return getattr(self._compiler, "text", self._compiler.name)

    def convert(
        self, path: FilePath, values: Given | None = None, *, relax: bool = False
    ) -> tuple[str, ...]:
        """Writes .mps, .lp, .cbf or .dat-s, by the path's ending, and returns any warnings."""
        from convexdsl.api.conversion import convert

        compiled = self._compiler.compile(_given(values))
        return (*self._compiler.warnings, *convert(compiled, path, relax))

    def report(
        self, path: FilePath, values: Given | None = None, backend: str = "auto", **keywords: Any
    ) -> Result:
        """Solves as `solve` does, and writes one self-contained HTML page."""
        from convexdsl.api.saving import check_destination, replacing
        from convexdsl.report.page import page

        check_destination(path, (".html", ".htm"))
        result = self.solve(values, backend, **keywords)
        written = self._compiler.written(_given(values))
        relax = keywords.get("relax", False)
        formulas = {
            "Model": lambda: self.latex(values),
            "Dual": lambda: self.dual(values, relax=relax).latex(),
            "KKT conditions": lambda: self.kkt(values, relax=relax).latex(),
        }
        text = page(
            os.path.basename(self._compiler.name), result, written, formulas if written else {}
        )
        with replacing(path) as stream:
            stream.write(text.encode(errors="replace"))
        return result

    def latex(self, values: Given | None = None) -> str:
        """An `aligned` block for math mode."""
        from convexdsl.syntax.latex import latex

        if written := self._compiler.written(_given(values)):
            return latex(written)
        raise ModelError("only a .cvx model can be typeset", Place(self._compiler.name))

    def reported(self, names: Collection[str], values: Given | None = None) -> list[str]:
        """These names as a result has them, a chain by its two halves; raises if one is unknown."""
        return expand_names(names, self._compiler.reported_names(_given(values))) if names else []


@contextmanager
def _on_cluster(
    settings: Settings, workers: int | None, scheduler: str | None, client: Any
) -> Iterator[Settings]:
    if workers is None and scheduler is None and client is None:
        yield settings
        return
    from convexdsl.cluster.connection import connected

    with connected(workers, scheduler, client) as cluster:
        yield replace(settings, cluster=cluster)


def _settings(*options: Any) -> Settings:
    return validated(Settings(*options))


def _given(values: Given | None) -> Given:
    if values is None or isinstance(values, dict | Mapping):
        return values or {}
    raise ModelError(f"values must be a dict by parameter name, not a {type(values).__name__}")
