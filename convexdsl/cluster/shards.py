"""Compiles a model whose rows are in shard files. Each worker reads and binds its own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from dask.sizeof import sizeof

from convexdsl import model
from convexdsl.api.compiled import Compiled, Given
from convexdsl.api.written import TextCompiler
from convexdsl.cluster.connection import Cluster, Future
from convexdsl.cluster.separation import Entangled, Separation
from convexdsl.data import shards as files
from convexdsl.errors import ModelError
from convexdsl.lowering import sources
from convexdsl.lowering.classes import problem_class, widest_class
from convexdsl.program import Program

Pattern = tuple[Path, str | None]  # with the part of each file
Rows = dict[str, list[files.Shard]]  # a worker's, by parameter


@dataclass(frozen=True, eq=False)
class Shards:
    """The objective is that of the client's program plus those of these."""

    programs: list[Future]
    width: int  # so many first columns, the model's variables, are the same in them all
    problem_class: str
    unreported: list[str]  # the lets that have rows


def patterns_of(compiler: Any, given: Given) -> dict[str, Pattern]:
    """By the parameters that they are the values of."""
    if not isinstance(compiler, TextCompiler):
        return {}
    written, overrides = compiler.interpret(given)
    found: dict[str, Pattern] = {}
    for name, parameter in written.parameters.items():
        value = overrides.get(name, parameter.value)
        if isinstance(value, model.Load):
            found[name] = sources.path_of(value, written.source).absolute(), value.part
        elif isinstance(value, Path):
            found[name] = value.absolute(), None
    return {name: pattern for name, pattern in found.items() if files.is_pattern(pattern[0])}


def compile_sharded(
    cluster: Cluster, compiler: Any, given: Given, patterns: Mapping[str, Pattern]
) -> tuple[Compiled, Shards]:
    """Raises Entangled for a model that needs its rows in one place."""
    written, overrides = compiler.interpret(given)
    if compiler.dropped_entries:
        raise Entangled("an entry of a constraint is dropped")
    Separation(written, patterns, overrides, 1).common()  # before anything is read
    held, wholes = _read(cluster, patterns)
    height = next(iter(wholes.values())).shape[0]
    common = Separation(written, patterns, overrides, height).common()
    # The client needs the shards' widths, and never looks at these rows.
    blanks = {name: np.zeros((2, *whole.shape[1:])) for name, whole in wholes.items()}
    compiled = compiler.compile_other(common, overrides | blanks)
    job = cluster.send((compiler, given))
    programs = [cluster.submit(_summand, rows, job, tuple(wholes.items())) for rows in held]
    classes = cluster.gather([cluster.submit(_class_of, program) for program in programs])
    widest = widest_class([problem_class(compiled.program), *classes])
    unreported = [name for name in written.lets if name not in common.lets]
    return compiled, Shards(programs, compiled.declared_columns, widest, unreported)


def _read(
    cluster: Cluster, patterns: Mapping[str, Pattern]
) -> tuple[list[Future], dict[str, files.Extent]]:
    """Each worker's rows, and the extent of each parameter. The last ones read are kept."""
    key = tuple(patterns.items())
    if key not in cluster.kept:
        paths = [files.matches(pattern) for pattern, _ in patterns.values()]
        if len(set(map(len, paths))) > 1:
            raise Entangled("their patterns match different numbers of files")
        parts = tuple((name, part) for name, (_, part) in patterns.items())
        workers = cluster.workers()
        hands = _dealt(list(zip(*paths, strict=True)), len(workers))
        held = [
            cluster.submit(_read_rows, parts, hand, near=worker)
            for hand, worker in zip(hands, workers, strict=False)
        ]
        surveys = cluster.gather([cluster.submit(_extents, rows) for rows in held])
        extents = {name: [e for survey in surveys for e in survey[name]] for name in patterns}
        if len({tuple(e.shape[0] for e in each) for each in extents.values()}) > 1:
            raise Entangled("their files have different numbers of rows")
        heights = [sum(e.shape[0] for e in survey[parts[0][0]]) for survey in surveys]
        held = list(compress(held, heights)) or held
        cluster.kept = {key: (held, {n: files.whole_extent(each) for n, each in extents.items()})}
    return cluster.kept[key]


def _dealt(shards: list[tuple[Path, ...]], count: int) -> list[list[tuple[Path, ...]]]:
    """At most so many hands, of about the same number of bytes."""
    sizes = {
        paths: sum((sources.version(path) or (0, 0, 0))[2] for path in paths) for paths in shards
    }
    hands: list[list[tuple[Path, ...]]] = [[] for _ in shards[:count]]
    loads = np.zeros(len(hands))
    for paths in sorted(shards, key=lambda paths: -sizes[paths]):
        hands[lightest := int(loads.argmin())].append(paths)
        loads[lightest] += sizes[paths] + 1
    return hands


def _read_rows(
    parts: Sequence[tuple[str, str | None]], hand: Iterable[tuple[Path, ...]]
) -> "_Held":
    rows: Rows = {name: [] for name, _ in parts}
    for paths in hand:
        for path in dict.fromkeys(paths):
            own = dict(part for part, other in zip(parts, paths, strict=True) if other == path)
            for name, shard in zip(own, files.read_shards(path, [*own.values()]), strict=True):
                rows[name].append(shard)
    return _Held(rows)


@dataclass(frozen=True, eq=False)
class _Held:
    rows: Rows

    def __sizeof__(self) -> int:
        """By this the scheduler knows to bring the tasks to the data."""
        return sum(8 * shard.rows.size for each in self.rows.values() for shard in each)


@np.errstate(all="ignore")
def _class_of(program: Program) -> str:
    return problem_class(program)


@sizeof.register(Program)
def _program_bytes(program: Program) -> int:
    return sizeof(program.matrix.data) + sizeof(program.matrix.indices)


def _extents(held: _Held) -> dict[str, list[files.Extent]]:
    return {name: [shard.extent for shard in each] for name, each in held.rows.items()}


def _summand(
    held: _Held, job: tuple[TextCompiler, Given], wholes: Sequence[tuple[str, files.Extent]]
) -> Program:
    compiler, given = job
    written, overrides = compiler.interpret(given)
    own = {name: files.stacked(held.rows[name], whole) for name, whole in wholes}
    name, whole = wholes[0]
    if not own[name].shape[0]:
        raise ModelError(f"the shard {held.rows[name][0].extent.path} has no rows")
    summand = Separation(written, own, overrides, whole.shape[0]).summand(own[name].shape[0])
    return compiler.compile_other(summand, overrides | own).program
