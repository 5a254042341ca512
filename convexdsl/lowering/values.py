"""A model's parameters, sets and tables, each worked out when it is first needed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from convexdsl import data, model
from convexdsl.errors import ModelError
from convexdsl.lowering import algebra, attributes, sets, sources, supplied, tables
from convexdsl.lowering.arrays import (
    Axes,
    Labels,
    Numbers,
    Value,
    is_textual,
    keys_of,
    scalar,
    shape_of,
)
from convexdsl.lowering.axes import Axis, Tuples, anonymous, describe, show_label
from convexdsl.lowering.evaluator import Evaluator, blaming
from convexdsl.lowering.files import Files
from convexdsl.lowering.joins import ABSENT, require_members
from convexdsl.lowering.labelled import Labelled
from convexdsl.lowering.snapshots import Snapshot, Watch, snapshot, unwatched

T = TypeVar("T")


class MissingValue(ModelError):
    """A parameter that is needed has no value."""


class Values:
    """`overrides` replace what the model says. `previous` lends all that they do not touch."""

    def __init__(
        self,
        model: model.Model,
        overrides: Mapping[str, Any] | None = None,
        previous: "Values | None" = None,
        watch: Watch = Watch.COMPARED,
    ) -> None:
        self.model = model
        earlier = previous.snapshots if previous else {}
        self.snapshots: dict[str, Snapshot] = {
            name: snapshot(given, earlier.get(name), watch)
            for name, given in (overrides or {}).items()
        }
        self.overrides = {name: taken.value for name, taken in self.snapshots.items()}
        self._check_names()
        self._known: dict[tuple[str, str], Any] = {}  # by name, and by what is known about it
        self._pending: set[tuple[str, str]] = set()
        self._axes: dict[Any, tuple[Axis, frozenset[str]]] = {}  # with the names it uses
        self._uses: dict[str, frozenset[str]] = {}
        self.files = Files(model.source)
        if previous is not None and previous.model is model and previous.files.are_unchanged():
            self._inherit(previous)

    def _inherit(self, previous: "Values") -> None:
        changed, known = self._changes_from(previous), previous._known.copy()
        self._known = {key: value for key, value in known.items() if key[0] not in changed}
        axes = previous._axes.copy()
        self._axes = {key: axis for key, axis in axes.items() if axis[1].isdisjoint(changed)}
        self.files.inherit(previous.files, self._replaced(previous))

    def varied(self, overrides: Mapping[str, Any]) -> "Values":
        """With new values for these names, and the files as they were when they were read."""
        snapshots = self.snapshots | {name: unwatched(value) for name, value in overrides.items()}
        values = Values(self.model, snapshots)
        values._inherit(self)
        return values

    def for_model(self, reduced: "model.Model") -> "Values":
        """The same data, for the same model with fewer constraints or bounds."""
        values = copy(self)
        values.model = reduced
        return values

    @property
    def _evaluator(self) -> Evaluator:
        """A new one each time: keeping it would make a cycle, which holds on to large arrays."""
        return Evaluator(self)

    def _check_names(self) -> None:
        problem = self.model
        names = [*problem.parameters, *problem.sets, *problem.tables]
        for name in self.overrides:
            if name in problem.variables or name in problem.lets:
                raise ModelError(f"{name} is not data, so it can't be given a value")
            if name not in names:
                nearest = get_close_matches(str(name), names, 1)
                hint = (
                    f"did you mean {nearest[0]}?"
                    if nearest
                    else f"it has {', '.join(names[:20]) or 'none'}"
                )
                raise ModelError(
                    f"the model has no parameter, set or table named {name}", hint=hint
                )
            if (parameter := problem.parameters.get(name)) and parameter.size_of:
                owner = parameter.size_of[0]
                message = f"{name} is a size of {owner}, which its data settles, so it can't be set"
                raise ModelError(message, parameter.span, f"give {owner} a new value")

    def renewed(self, previous: "Values") -> set[str]:
        """The names that are given here, and not as they were there."""
        return {n for n, taken in self.snapshots.items() if taken is not previous.snapshots.get(n)}

    def has_kept(self, names: Iterable[str], previous: "Values") -> bool:
        """Whether these names have the values that they have there."""
        is_heir = previous.model is self.model and previous.files.are_unchanged()
        return is_heir and self._changes_from(previous).isdisjoint(names)

    @property
    def is_light(self) -> bool:
        """Whether all that was given has been copied, so that it is small and cannot change."""
        return not any(taken.is_shared for taken in self.snapshots.values())

    def _replaced(self, previous: "Values") -> set[str]:
        return self.renewed(previous) | (previous.overrides.keys() - self.overrides.keys())

    def _changes_from(self, previous: "Values") -> set[str]:
        """The names whose values may differ from those there."""
        old, new, changed = previous.overrides, self.overrides, self._replaced(previous)
        # New numbers in an array of the same shape leave the sizes that it settles as they were.
        steady = {
            name
            for name, parameter in self.model.parameters.items()
            if parameter.size_of
            and _same_shape(old.get(parameter.size_of[0]), new.get(parameter.size_of[0]))
        }
        self._uses = self._uses or previous._uses or _uses(self.model)
        while more := {n for n, uses in self._uses.items() if uses & changed} - changed - steady:
            changed |= more
        return changed

    def _once(self, declaration: model.Declaration, aspect: str, compute: Callable[[], T]) -> T:
        key = (declaration.name, aspect)
        if key not in self._known:
            if key in self._pending:
                raise ModelError(
                    f"the size of {declaration.name} can't come from data that it places",
                    declaration.span,
                    "declare its set or its size first",
                )
            self._pending.add(key)
            try:
                with blaming(declaration):
                    self._known[key] = compute()
            finally:
                self._pending.remove(key)
        return self._known[key]

    def _override(self, name: str) -> Any:
        """A parameter's or a set's, with a file's content in place of its path."""
        if isinstance(given := self.overrides[name], Path):
            return self.files.once(name, lambda: supplied.read(given))
        return given

    def table(self, name: str) -> data.Table:
        declaration = self.model.tables[name]

        def read() -> data.Table:
            if name in self.overrides:
                return supplied.table(self.overrides[name], name)
            with blaming(declaration.source):
                return supplied.table(
                    sources.read_table(declaration.source, self.files.path(declaration.source)),
                    name,
                )

        return self._once(declaration, "value", lambda: read().with_empty(declaration.source.empty))

    def keys(self, table: str, column: str) -> Labels:
        """A column as labels."""
        found = self.table(table)
        found.column(column)  # so that an unknown column is blamed where it is named
        return self._once(
            self.model.tables[table], f"keys of {column}", lambda: tables.column_keys(found, column)
        )

    def axis(self, members: model.Set) -> Axis:
        """A set that depends on no index."""
        if isinstance(members, model.SetRef):
            declaration = self.model.sets[members.name]
            return self._once(declaration, "value", lambda: self._declared_set(declaration))
        if (known := self._axes.get(members)) is None:
            with blaming(members):
                axis = sets.fixed_set(self._evaluator, members)
            known = self._axes[members] = axis, frozenset(names_in(members))
        return known[0]

    def _declared_set(self, declaration: model.SetDeclaration) -> Axis:
        name, body = declaration.name, declaration.body
        if name in self.overrides:
            axis = supplied.members(self._evaluator, self._override(name), declaration)
        else:
            axis = self.axis(body)
        if declaration.within:
            axis = self._within(axis, declaration)
        return replace(axis, name=name)

    def _within(self, axis: Axis, declaration: model.SetDeclaration) -> Axis:
        """The same members, as positions in the sets that they are declared to come from."""
        parts = [part for members in declaration.within for part in self.axis(members).parts]
        require_members(axis.size, declaration.name)
        codes = axis.columns if isinstance(axis, Tuples) else [np.arange(axis.size)]
        if len(parts) != len(axis.parts):
            raise ModelError(f"a member of {declaration.name} must have {len(parts)} indices")
        start, columns = 0, []
        for whole in map(self.axis, declaration.within):
            span = range(start, start + len(whole.parts))
            items = [Labels(codes[k], axis.parts[k]) for k in span]
            positions = sets.find_members(whole, items)
            if (positions == ABSENT).any():
                label = tuple(item.keys.item(int(positions.argmin())) for item in items)
                raise self._stranger(declaration, start, label, whole)
            columns += [whole.codes(k, positions) for k in range(len(span))]
            start = span.stop
        return Tuples(axis.size, tuple(parts), tuple(columns)) if len(parts) > 1 else axis

    def _stranger(
        self, declaration: model.SetDeclaration, part: int, label: tuple[Any, ...], whole: Axis
    ) -> ModelError:
        message = (
            f"{declaration.name} has a member with {show_label(label)}, which is not in {whole}"
        )
        body = declaration.body
        if isinstance(body, model.Distinct) and declaration.name not in self.overrides:
            column = body.columns[part]
            if isinstance(column, model.Column):
                row = int(np.argmax(self.keys(column.table, column.name).keys == label[0]))
                return self.table(column.table).column(column.name).error(row, message)
        return ModelError(message)

    def parameter(self, name: str) -> Value:
        if (known := self._known.get((name, "value"))) is not None:
            return known
        declaration = self.model.parameters[name]
        return self._once(declaration, "value", lambda: self._checked(declaration))

    def check_attributes(self) -> None:
        """Even of parameters that nothing needs, if that takes no file."""
        for name, parameter in self.model.parameters.items():
            is_due = parameter.attributes and (name, "value") not in self._known
            if is_due and not self._needs_a_file(name):
                with suppress(MissingValue):
                    self.parameter(name)

    def _needs_a_file(self, name: str) -> bool:
        uses = self._uses = self._uses or _uses(self.model)
        needed = {name}
        while more := {used for user in needed for used in uses.get(user, ())} - needed:
            needed |= more
        texts = [self.model.sets[n].body for n in needed & self.model.sets.keys()] + [
            self.model.parameters[n].value or model.ZERO
            for n in needed & self.model.parameters.keys()
        ]
        return not needed.isdisjoint(self.model.tables) or any(
            isinstance(node, model.Load) for text in texts for node in model.walk(text)
        )

    def empty_tables(self) -> list[str]:
        """Among those that were read."""
        read = {name: self._known.get((name, "value")) for name in self.model.tables}
        return [name for name, table in read.items() if table is not None and not table.rows]

    def _checked(self, declaration: model.Parameter) -> Value:
        if declaration.size_of:
            owner = self.model.parameters[declaration.size_of[0]]
            with blaming(owner):
                given = sources.with_rank(self.given(owner), len(owner.axes), owner.name)
            return scalar(given.axes[declaration.size_of[1]].size)
        value = self._fitted(self.given(declaration), declaration)
        if declaration.within:
            value = attributes.as_members(value, self.axis(declaration.within), declaration.name)
        return attributes.checked(value, declaration)

    def given(self, declaration: model.Parameter) -> Value:
        """Before it is fitted to its axes and checked."""
        return self._once(declaration, "given", lambda: self._unfitted(declaration))

    def _unfitted(self, declaration: model.Parameter) -> Value:
        name, value, evaluator = declaration.name, declaration.value, self._evaluator
        if name in self.overrides:
            return supplied.parameter(evaluator, self._override(name), declaration)
        if value is None:
            hint = f"write `= ...` after it, or give one with --set {name}=... or --data FILE"
            raise MissingValue(f"the parameter {name} has no value", hint=hint)
        with blaming(value):
            if isinstance(value, model.Load):
                if value.part is None and data.is_container(Path(value.path)):
                    content = self.files.once(name, lambda: supplied.read(self.files.path(value)))
                    return supplied.parameter(evaluator, content, declaration)
                return supplied.parameter(evaluator, self.files.content(value), declaration)
            if declaration.within and isinstance(value, model.Keyed):
                return tables.keyed(evaluator, value, evaluator.root, declaration.within)
        return (evaluator.labels if declaration.within else evaluator.evaluate)(
            value, evaluator.root
        )

    def _fitted(self, value: Value, declaration: model.Parameter) -> Value:
        name = declaration.name
        if not declaration.declared_axes:
            value = sources.with_rank(value, len(declaration.axes), name)
            pairs = zip(declaration.axes, value.axes, strict=True)
            axes: Axes = tuple(
                self.axis(a) if a is model.UNIT or model.is_declared(a) else b for a, b in pairs
            )
        else:
            axes = self._evaluator.known_axes(declaration.axes)
        if not value.axes:
            return algebra.broadcast(value, 1, axes)
        value = sources.with_rank(value, len(axes), name)
        if value.shape != shape_of(1, axes):
            raise ModelError(
                f"{name} must be {describe(axes)}, and its data is {describe(value.axes)}",
                hint=self._origin_of_sizes(declaration),
            )
        for dimension, axis in enumerate(axes):
            value = algebra.align(value, dimension, axis)
        return value.reshape(1, axes)

    def _origin_of_sizes(self, declaration: model.Parameter) -> str:
        sizes = [
            node.declaration
            for axis in declaration.axes
            for node in model.walk(axis)
            if isinstance(node, model.Param)
        ]
        return "; ".join(
            f"{size.name} = {self.parameter(size.name).array[0]:g} comes from {size.size_of[0]}"
            for size in dict.fromkeys(sizes)
            if size.size_of
        )

    def labelled(self, name: str) -> Labelled:
        """A parameter's entries, or a set's members."""
        if name in self.model.sets:
            axis = self.axis(self.model.sets[name].reference)
            return Labelled(np.fromiter(axis.labels(), object, axis.size), (anonymous(axis.size),))
        value = self.parameter(name)
        with blaming(self.model.parameters[name]):
            return Labelled(
                (keys_of(value) if is_textual(value) else value.array)[0, ...], value.axes
            )


def _same_shape(old: Any, new: Any) -> bool:
    shapes = [_positional_shape(given) for given in (old, new)]
    return shapes[0] is not None and shapes[0] == shapes[1]


def _positional_shape(given: Any) -> tuple[int, ...] | None:
    if isinstance(given, Numbers):
        return given.shape[1:]
    return given.shape if isinstance(given, np.ndarray) else None


def _uses(problem: model.Model) -> dict[str, frozenset[str]]:
    """The names that each piece of data is computed from."""
    uses = {}
    for name, parameter in problem.parameters.items():
        owner = parameter.size_of[:1] if parameter.size_of else ()
        uses[name] = frozenset(
            [*owner, *names_in(parameter.value, parameter.within, *parameter.axes)]
        )
    for name, members in problem.sets.items():
        uses[name] = frozenset(names_in(members.body, *members.within))
    return uses


def names_in(*roots: model.Node | None) -> Iterator[str]:
    """Of the parameters, sets and tables that these nodes use."""
    for node in (node for root in roots if root is not None for node in model.walk(root)):
        if isinstance(node, model.Param | model.SetRef | model.Extent):
            yield node.name
        elif isinstance(node, model.Var):
            yield from names_in(*node.axes)
        elif isinstance(node, model.Column | model.Columns | model.ColumnNames | model.Keyed):
            yield node.table
