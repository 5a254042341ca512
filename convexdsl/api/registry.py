"""Finds backends through their entry points, and imports one only when it is chosen."""

from functools import cache
from importlib import import_module
from typing import Any

from convexdsl.api.integers import RELAX_HINT
from convexdsl.backend import Backend, Referee, Unsupported
from convexdsl.checking import Outcome, judge
from convexdsl.checking.referee import Log
from convexdsl.collector import collector_paused
from convexdsl.cones.cone import Cone
from convexdsl.errors import ModelError
from convexdsl.program import Program
from convexdsl.reuse import is_small
from convexdsl.settings import Settings

GROUP = "convexdsl.backends"
AUTOMATIC = "ipm"
AUTOMATIC_FOR_INTEGERS = "highs"
AUTOMATIC_FOR_LEARNING = "risk"
# Searching every installed package for their entry points takes longer than a small solve.
_AUTOMATIC_CLASSES = {AUTOMATIC: "InteriorPointBackend", AUTOMATIC_FOR_INTEGERS: "HighsBackend"}

_BRIEF_SECONDS = 0.02
_FEW_ENTRIES = 50_000
_ENTRIES_A_ROW, _ENTRIES_A_CURVED_ROW = 20, 60  # that cost the interior-point solver as much


class BackendError(ModelError):
    """The chosen backend is broken or does not take the problem; another one may."""


class Unfit(BackendError):
    """The backend works, but not on this kind of problem."""


def installed() -> list[str]:
    """The backends' names, with the automatic choice first."""
    from importlib.metadata import entry_points

    return sorted(entry_points(group=GROUP).names, key=lambda name: (name != AUTOMATIC, name))


def methods() -> list[str]:
    """The methods for losses, as choices of a backend."""
    learner: Any = create(AUTOMATIC_FOR_LEARNING)
    return [f"{AUTOMATIC_FOR_LEARNING}:{variant}" for variant in learner.variants]


def create(choice: str) -> Backend:
    """The backend for `NAME` or `NAME:VARIANT`."""
    name, _, variant = choice.partition(":")
    try:
        return _backend_class(name)(variant)
    except (ModelError, MemoryError):
        raise
    except Unsupported as refusal:
        raise BackendError(f"backend {choice}: {refusal}") from None
    except Exception as failure:
        raise _broken(choice, "could not be loaded", failure) from failure


class Memory:
    """What one model's solves leave for the next. A copy starts empty."""

    def __init__(self) -> None:
        self.idle: dict[str, Backend] = {}  # taken out while it works, so threads never share one
        self.is_brief = False  # whether the last solve took no time that anyone would notice

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Memory, ()


def run(
    program: Program, choice: str, settings: Settings, log: Log | None, memory: Memory | None = None
) -> tuple[str, Outcome]:
    """Solves under the checker, and returns the name of the backend that did it."""
    automatic = AUTOMATIC if program.integer is None else AUTOMATIC_FOR_INTEGERS
    name = automatic if choice == "auto" else choice
    is_race = choice == "auto" and _may_be_learning(program)
    keeps_work = name.partition(":")[0] in (AUTOMATIC, AUTOMATIC_FOR_LEARNING)
    idle, key = memory.idle if memory and keeps_work else {}, choice if is_race else name
    backend = idle.pop(key, None) or (_RiskFirst("") if is_race else create(name))
    try:
        outcome = judge(program, backend, settings, log)
        if memory:
            memory.is_brief = outcome.solve_seconds < _BRIEF_SECONDS and is_small(program)
        if outcome.status != "limit":  # one that was cut off may still be at work
            idle[key] = backend
        return backend.last if isinstance(backend, _RiskFirst) else name, outcome
    except (ModelError, MemoryError, BrokenPipeError):
        raise
    except Unsupported as refusal:
        hint = "`convexdsl backends` lists what each one accepts"
        if program.integer is not None:
            other = "" if name == automatic else f"--backend {automatic} takes integers; "
            hint = other + RELAX_HINT
        raise Unfit(f"backend {name} does not take this problem: {refusal}", hint=hint) from None
    except Exception as failure:
        name = backend.last if isinstance(backend, _RiskFirst) else name
        raise _broken(name, "failed while solving", failure) from failure


def _may_be_learning(program: Program) -> bool:
    """A test that costs nothing: it is not small, and has functions but no cones of its own."""
    sets, missing = program.sets, _FEW_ENTRIES - len(program.matrix.data)
    if not sets or program.integer is not None or _ENTRIES_A_CURVED_ROW * program.rows < missing:
        return False
    if any(isinstance(batch, Cone) for batch in sets):
        return False
    from convexdsl.atoms.calculus import is_curved, is_ramped

    has_curves = any(is_curved(batch) and not is_ramped(batch) for batch in sets)
    return has_curves or _ENTRIES_A_ROW * program.rows >= missing


class _RiskFirst:
    """Lets the methods for losses try while they promise to be faster, and then falls back."""

    accepts = "every continuous model"

    def __init__(self, variant: str) -> None:
        self.last = AUTOMATIC_FOR_LEARNING
        self._learner: Any = create(AUTOMATIC_FOR_LEARNING)
        self._fallback: Backend | None = None  # which keeps its set-up for the next solve
        self.long_calls_from: int = getattr(self._learner, "long_calls_from", 0)

    def solve(self, program: Program, referee: Referee) -> None:
        self.last = AUTOMATIC_FOR_LEARNING
        if not self._learner.attempt(program, referee):
            self.last, self._learner = AUTOMATIC, create(AUTOMATIC_FOR_LEARNING)  # frees its work
            fallback = self._fallback = self._fallback or create(AUTOMATIC)
            referee.shield(lambda: fallback.solve(program, referee))


@cache
@collector_paused()
def _backend_class(name: str) -> type[Backend]:
    if name in _AUTOMATIC_CLASSES:
        return getattr(import_module(f"convexdsl_{name}"), _AUTOMATIC_CLASSES[name])
    from importlib.metadata import entry_points

    for entry in entry_points(group=GROUP, name=name):
        return entry.load()
    choices = ", ".join(["auto", *installed()])
    raise ModelError(f"there is no backend called {name!r}", hint=f"the choices are {choices}")


def _broken(name: str, stage: str, failure: Exception) -> BackendError:
    return BackendError(
        f"backend {name} {stage}: {type(failure).__name__}: {failure}",
        hint="the fault is in that backend's package, not in the model; try another --backend",
    )
