"""What a solve found, in the model's own names."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from math import isfinite
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from convexdsl.backend import Progress
from convexdsl.checking import Status
from convexdsl.data.files import FilePath
from convexdsl.data.table import unknown_name
from convexdsl.errors import ModelError
from convexdsl.explaining.explanation import Explanation
from convexdsl.lowering.labelled import Answer, Labelled, Priced

if TYPE_CHECKING:
    from pandas import DataFrame

JSON_VERSION = 1
FIGURES = (
    "objective",
    "dual_objective",
    "gap",
    "relative_gap",
    "primal_residual",
    "dual_residual",
)
_CONSTRAINT_PARTS = ("multiplier", "shadow_price", "slack")

Entry = TypeVar("Entry")


class UnknownName(ModelError, KeyError):
    """Also a KeyError, as a failed `result[name]` should be."""


@dataclass(frozen=True)
class Seconds:
    read: float
    compile: float
    solve: float
    verify: float


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Figures are for the objective as written, and None where the solve established none."""

    status: Status | Literal["error"]  # the last for a point of a sweep that is bad input
    backend: str
    problem_class: str
    iterations: int
    objective: float | None
    dual_objective: float | None
    gap: float | None
    relative_gap: float | None
    primal_residual: float | None
    dual_residual: float | None
    answer: Answer  # empty if there is no point
    explanation: Explanation  # of an infeasible or unbounded problem
    warnings: tuple[str, ...]
    seconds: Seconds
    nodes: int | None = None  # of an integer search, whose bound is then `dual_objective`
    fractional: int | None = None  # integer variables that a relaxation left fractional
    history: tuple[tuple[int, Progress], ...] = ()  # the backend's log, by iteration
    derivatives: dict[str, Labelled | None] | None = None  # by parameter, if they were asked for
    parameters: dict[str, Any] = field(default_factory=dict)  # at a point of a sweep

    @staticmethod
    def unsolved(reason: str, seconds: Seconds) -> "Result":
        """For work that was stopped before any backend had it."""
        figures: dict[str, Any] = dict.fromkeys(FIGURES)
        return Result(
            status="limit",
            backend="",
            problem_class="",
            iterations=0,
            **figures,
            answer=Answer(None, {}, {}, {}),
            explanation=Explanation(),
            warnings=(reason,),
            seconds=seconds,
        )

    @property
    def conflict(self) -> tuple[str, ...]:
        """The constraints and bounds of an infeasible problem that cannot all hold."""
        return self.explanation.conflict

    @property
    def sensitivity(self) -> dict[str, Any]:
        """The optimal value's derivative in each parameter: a float, an array, or None."""
        return {name: _value(entry) for name, entry in (self.derivatives or {}).items()}

    @property
    def variables(self) -> dict[str, Any]:
        return {name: _value(entry) for name, entry in self.answer.variables.items()}

    @property
    def expressions(self) -> dict[str, Any]:
        return {name: _value(entry) for name, entry in self.answer.expressions.items()}

    def __getitem__(self, name: str) -> Any:
        """A variable or a `let`: a float, or an array."""
        return _value(self.answer.variables.get(name) or self._find(name, self._values(), "value"))

    def __iter__(self) -> Iterator[str]:
        return iter(self._values())

    def multiplier(self, name: str) -> Any:
        return _value(self._constraint(name).multiplier)

    def shadow_price(self, name: str) -> Any:
        """The change in the optimal value per unit added to the constraint's right-hand side."""
        return _value(self._constraint(name).shadow_price)

    def slack(self, name: str) -> Any:
        return _value(self._constraint(name).slack)

    def frame(self, name: str) -> "DataFrame":
        """A variable, a `let` or else a constraint, indexed by its labels."""
        from convexdsl.api.frames import long_frame, value_frame

        entries: dict[str, Labelled | Priced] = {**self.answer.constraints, **self._values()}
        entry = self._find(name, entries, "name")
        if isinstance(entry, Priced):
            return long_frame(constraint_parts(entry))
        return value_frame(name, entry)

    def to_dict(self) -> dict[str, Any]:
        """The form that `--json` prints: plain lists, and None for what is not finite."""
        values = self._values()
        constraints = self.answer.constraints
        arrays = {name: priced.slack for name, priced in constraints.items()} | values
        arrays = {name: d for name, d in (self.derivatives or {}).items() if d} | arrays
        document = {
            "version": JSON_VERSION,
            "status": self.status,
            "backend": self.backend,
            "problem_class": self.problem_class,
            "iterations": self.iterations,
            **{name: finite(getattr(self, name)) for name in FIGURES},
            "variables": {name: plain(entry) for name, entry in self.answer.variables.items()},
            "expressions": {name: plain(entry) for name, entry in self.answer.expressions.items()},
            "constraints": {
                name: _plain_constraint(priced, with_axes=name in values)
                for name, priced in constraints.items()
            },
            "axes": {name: plain_axes(entry) for name, entry in arrays.items() if entry.axes},
            "warnings": list(self.warnings),
            "seconds": {name: round(time, 6) for name, time in asdict(self.seconds).items()},
        }
        if self.nodes is not None:
            bound = document["dual_objective"]
            document |= {"bound": bound, "nodes": self.nodes, "prices": "integers fixed"}
        if self.fractional is not None:
            document["fractional"] = self.fractional
        why = self.explanation
        if self.status == "infeasible":
            document["conflict"] = list(why.conflict)
            document |= {"irreducible": why.irreducible, "repair": dict(why.repair)}
        if self.status == "unbounded":
            document["runaway"] = dict(why.runaway)
        if self.derivatives is not None:
            document["sensitivity"] = {name: plain(d) for name, d in self.derivatives.items()}
        if self.parameters:
            document["parameters"] = {
                name: finite_or_none(np.asarray(value)).tolist()
                for name, value in self.parameters.items()
            }
        return document

    def save(self, path: FilePath) -> None:
        """Writes .json, .npz or .csv, by the path's ending."""
        from convexdsl.api.saving import save

        save(self, path)

    def __str__(self) -> str:
        from convexdsl.api.display import describe

        return describe(self)

    def __repr__(self) -> str:
        return f"Result(status={self.status!r}, objective={self.objective}, gap={self.gap})"

    def _values(self) -> dict[str, Labelled]:
        return self.answer.variables | self.answer.expressions

    def _constraint(self, name: str) -> Priced:
        return self._find(name, self.answer.constraints, "constraint")

    def _find(self, name: str, entries: dict[str, Entry], kind: str) -> Entry:
        if name in entries:
            return entries[name]
        if not (self._values() or self.answer.constraints):
            raise UnknownName(f"{name!r} has no value, since the status is {self.status}")
        error = unknown_name("the result", kind, str(name), list(entries))
        raise UnknownName(error.message, hint=error.hint)


def expand_names(names: Iterable[str], known: list[str], kind: str = "name") -> list[str]:
    """Each name that is known, with a chain's name standing for its two halves."""
    expanded = []
    for name in names:
        halves = [half for half in (f"{name}.lower", f"{name}.upper") if half in known]
        if name not in known and not halves:
            raise unknown_name("the model", kind, name, known)
        expanded += [name] if name in known else halves
    return expanded


def constraint_parts(priced: Priced) -> dict[str, Labelled]:
    """Those of its multiplier, shadow price and slack that are known."""
    parts = {part: getattr(priced, part) for part in _CONSTRAINT_PARTS}
    return {part: entry for part, entry in parts.items() if entry is not None}


def plain(entry: Labelled | None) -> Any:
    """Nested lists for JSON."""
    return None if entry is None else finite_or_none(entry.array).tolist()


def finite_or_none(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind != "f":
        return array
    array = np.asarray(array + 0.0)  # no negative zero
    known = np.isfinite(array)
    return array if known.all() else np.where(known, array, np.array(None))


def plain_axes(entry: Labelled) -> list[list[Any]]:
    return [
        axis.labels() if len(axis.parts) == 1 else list(map(list, axis.labels()))  # type: ignore[arg-type]
        for axis in entry.axes
    ]


def _plain_constraint(priced: Priced, with_axes: bool) -> dict[str, Any]:
    """A constraint may share its name with a variable, which then keeps the entry in `axes`."""
    parts = {part: plain(getattr(priced, part)) for part in _CONSTRAINT_PARTS}
    return parts | {"axes": plain_axes(priced.slack)} if with_axes else parts


def _value(entry: Labelled | None) -> Any:
    if entry is None:
        return None
    return entry.array if entry.axes else entry.array.item()


def finite(figure: float | None) -> float | None:
    return figure if figure is not None and isfinite(figure) else None
