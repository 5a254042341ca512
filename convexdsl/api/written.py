"""Takes a .cvx text and values to a Program."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from convexdsl import model
from convexdsl.api.analysis import Analysis, Sizes
from convexdsl.api.compiled import Given, Numeric
from convexdsl.api.result import expand_names
from convexdsl.api.stages import Stager, Stages
from convexdsl.api.symbolic_class import symbolic_class
from convexdsl.convexity import certify
from convexdsl.data.files import FilePath, read_bytes
from convexdsl.errors import ModelError, Place, Source, Span
from convexdsl.explaining.suspicions import suspicions
from convexdsl.lowering.answer import check_lets, read_answer
from convexdsl.lowering.binding import Binding, bind
from convexdsl.lowering.facts import DataFacts
from convexdsl.lowering.labelled import Answer, Labelled, Pricing
from convexdsl.lowering.listing import expanded_rows
from convexdsl.lowering.placing import pricings
from convexdsl.lowering.sources import file_rank
from convexdsl.lowering.supplied import rank_of
from convexdsl.lowering.values import MissingValue, Values
from convexdsl.program import Floats
from convexdsl.syntax import parse_constant, read
from convexdsl.syntax.statements import declared_names

if TYPE_CHECKING:
    from convexdsl.explaining.families import Family


@dataclass(frozen=True)
class Constant:
    """A value written in the language, as `--set` gives it."""

    text: str


class _CompiledText:
    def __init__(self, bound: Binding, dropped_entries: Collection[str]) -> None:
        self._bound = bound
        self.program, self.sense = bound.program, bound.sense
        self.declared_columns = bound.declared_columns
        if dropped_entries:
            from convexdsl.explaining.loosening import loosened

            self.program = loosened(self.program, self.families(), dropped_entries)

    @property
    def problem_class(self) -> str:
        return self._bound.problem_class

    @property
    def coefficient_range(self) -> tuple[float, float]:
        return self._bound.coefficient_range

    def answer(
        self, x: Floats, y: Floats | None, z: Floats | None, optimum: float | None = None
    ) -> Answer:
        return read_answer(self._bound, x, y, z, optimum)

    def variable_columns(self) -> dict[str, Labelled]:
        variables = self._bound.layout.variables
        return {name: Labelled(v.columns[0, ...], v.axes) for name, v in variables.items()}

    def pricings(self, values: Floats, answer: Answer) -> dict[str, Pricing]:
        return pricings(self._bound, answer)

    def row_name(self, row: int, side: str) -> str:
        return self._bound.row_name(row, side)

    def families(self) -> "list[Family]":
        from convexdsl.explaining.families import bound_families

        return bound_families(self._bound)

    def sign_premises(self, constraint: str) -> list[str]:
        from convexdsl.explaining.dropping import sign_premises

        return sign_premises(self._bound.values, constraint)

    def unused_variables(self) -> list[str]:
        return self._bound.model.unused_variables

    def data_warnings(self) -> list[str]:
        return self._bound.data_warnings

    def names(self) -> tuple[list[str], list[str]]:
        from convexdsl.api.naming import column_names, row_names

        return column_names(self._bound), row_names(self._bound)

    def integer_place(self) -> Span | None:
        variables = self._bound.model.variables.values()
        return next(v.span for v in variables if v.attributes & {"integer", "binary"})


def read_text(path: FilePath) -> str:
    return read_bytes(path).decode(errors="replace")


class TextCompiler:
    warnings = ()

    def __init__(self, text: str, name: str, carried: Given | None = None) -> None:
        self.text, self.name = text, name
        self._carried = carried or {}  # values that the text cannot hold
        self._document = read(text, name)
        if not self._document.statements:
            hint = "a model has lines such as `var x >= 1` and `minimize x`"
            raise ModelError("the model is empty", Place(name), hint)
        self._open_ranks = self._document.open_ranks
        self._absolute_name = os.path.abspath(name)
        self._folder = None if os.path.isabs(name) else os.getcwd()
        self._last_model: tuple[Any, model.Model] | None = None
        self._stager = Stager()
        self._dropped: tuple[str, ...] = ()
        self.dropped_entries: tuple[str, ...] = ()
        self._plain = self._resolve_without_data()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process reads the text again, and finds its files from any folder."""
        dropped = (*self._dropped, *self.dropped_entries)
        return _restored, (self.text, self._absolute_name, self._carried, dropped)

    @property
    def parameters(self) -> tuple[str, ...]:
        kinds = ("parameter", "set", "table")
        statements = [part for part in self._document.statements if part.type in kinds]
        return tuple(name.value for name in declared_names(statements))

    def reported_names(self, given: Given) -> list[str]:
        written, _ = self.interpret(given)
        bounds = [
            f"{name}.{end}" for name in written.variables for end in ("lower", "upper", "psd")
        ]
        return [*written.variables, *written.lets, *(c.name for c in written.constraints), *bounds]

    def written(self, given: Given) -> model.Model:
        written, overrides = self.interpret(given)
        declarations = [
            replace(part, value=as_written(overrides[part.name]))
            if isinstance(part, model.Parameter) and part.name in overrides
            else part
            for part in written.declarations
            if isinstance(part, model.Parameter) or part.name not in overrides
        ]
        return replace(written, declarations=tuple(declarations))

    def without(self, names: Collection[str]) -> "TextCompiler":
        reduced = self._copy()
        reduced._dropped += tuple(name for name in names if "[" not in name)
        reduced.dropped_entries += tuple(name for name in names if "[" in name)
        reduced._stager, reduced._last_model = Stager(reduced.dropped_entries), None
        reduced._plain = reduced._resolve_without_data()
        return reduced

    def numeric_parameters(self, given: Given) -> dict[str, Numeric]:
        values = self.certified(given).values
        found = {}
        for name, parameter in values.model.parameters.items():
            if (
                parameter.size_of
                or parameter.within
                or parameter.attributes & {"integer", "binary"}
            ):
                continue
            with suppress(ModelError):  # of one that the solve did not need, or too large to list
                if (value := values.labelled(name)).array.dtype.kind == "f":
                    found[name] = Numeric(value, "symmetric" in parameter.attributes)
        return found

    def compile(self, given: Given) -> _CompiledText:
        return _CompiledText(self._stager.bound(*self.interpret(given)), self.dropped_entries)

    def for_sweep(self, swept: Collection[str]) -> "TextCompiler":
        other = self._copy()
        other._stager = Stager(self.dropped_entries, swept)
        return other

    def _copy(self) -> "TextCompiler":
        other = object.__new__(TextCompiler)
        vars(other).update(vars(self))
        return other

    def compile_other(self, written: model.Model, overrides: Given) -> _CompiledText:
        """A model that was made from this text's."""
        values = Values(written, overrides)
        return _CompiledText(bind(certify(written, DataFacts(values)).model, values), ())

    def analyse(self, given: Given, show: Collection[str]) -> Analysis:
        stages = self.certified(given)
        values, certified, written = stages.values, stages.certified, stages.values.model
        constraints = [constraint.name for constraint in written.constraints]
        data = [*written.parameters, *written.sets]
        shown = expand_names(show, [*data, *constraints])
        rows = [name for name in shown if name in constraints]
        values.check_attributes()
        try:
            bound = bind(certified.model, values)
        except MissingValue:
            if rows:
                raise
            analysis = Analysis(symbolic_class(certified.model), None, _missing(written, given))
        else:
            check_lets(bound)
            compiled = _CompiledText(bound, self.dropped_entries)
            analysis = Analysis(
                bound.problem_class,
                Sizes.of(compiled.program, bound.layout.count),
                warnings=tuple(suspicions(compiled)),
                rows={name: list(expanded_rows(bound, name)) for name in rows},
            )
        return replace(
            analysis,
            rewrites=tuple(map(str, certified.rewrites)),
            domains=tuple(map(str, certified.domains)),
            assumptions=tuple(map(str, certified.assumptions)),
            data={name: values.labelled(name) for name in shown if name in data},
        )

    def certified(self, given: Given) -> Stages:
        return self._stager.certified(*self.interpret(given))

    def interpret(self, given: Given) -> tuple[model.Model, dict[str, Any]]:
        """The model at the ranks of these values, and the values with any text in them parsed."""
        given = {**self._carried, **given}
        ranks = {
            name: rank_of(_parsed(name, given[name])) for name in self._open_ranks if name in given
        }
        written = self._model(ranks)
        for name in written.tables:
            if isinstance(given.get(name), str):
                given[name] = Path(given[name])
        if Constant in map(type, given.values()):
            declared = written.parameters
            given = {n: _parsed(n, value, declared.get(n)) for n, value in given.items()}
        return written, given

    def _model(self, ranks: dict[str, int]) -> model.Model:
        source, plain = self._document.source, self._plain
        if self._folder is not None and self._folder != os.getcwd():
            source = replace(source, name=self._absolute_name)  # the working folder has changed
        elif plain and all(len(plain.parameters[name].axes) == ranks[name] for name in ranks):
            return plain
        if self._last_model is None or self._last_model[0] != (ranks, source.name):
            self._last_model = ((ranks, source.name), self._resolve(ranks, source))
        return self._last_model[1]

    def _resolve(self, ranks: Mapping[str, int], source: Source) -> model.Model:
        unreadable: list[ModelError] = []

        def rank_in_file(load: model.Load) -> int:
            """A file that cannot be read is an error only if the model turns out to need it."""
            try:
                return file_rank(load, source)
            except ModelError as error:
                unreadable.append(error)
                return 2

        try:
            return self._reduced(
                replace(self._document.resolve(ranks, rank_in_file), source=source)
            )
        except model.ShapeError as error:
            raise (unreadable[0] if unreadable else error) from None

    def _resolve_without_data(self) -> model.Model | None:
        """Raises the faults of the text alone. None if its shapes must wait for data."""
        waiting: list[model.Load] = []

        def unknown_rank(load: model.Load) -> int:
            waiting.append(load)
            return 2

        try:
            written = self._document.resolve({}, unknown_rank)
        except model.ShapeError:
            if waiting or self._document.unshaped:
                return None
            raise
        return None if waiting else self._reduced(written)

    def _reduced(self, written: model.Model) -> model.Model:
        if not self._dropped:
            return written
        from convexdsl.explaining.dropping import without

        return without(written, self._dropped)


def _restored(text: str, name: str, carried: Given, dropped: Collection[str]) -> TextCompiler:
    return TextCompiler(text, name, carried).without(dropped)


def _parsed(name: str, value: Any, parameter: model.Parameter | None = None) -> Any:
    if not isinstance(value, Constant):
        return value
    axes = parameter.axes if parameter and parameter.declared_axes else None
    return parse_constant(value.text, f"--set {name}", axes)


def as_written(value: Any) -> model.Expr | None:
    if isinstance(value, int | float):
        return model.Number(float(value))
    return value if isinstance(value, model.Expr) else None


def _missing(written: model.Model, given: Given) -> tuple[str, ...]:
    return tuple(
        name
        for name, parameter in written.parameters.items()
        if parameter.value is None and not parameter.size_of and name not in given
    )
