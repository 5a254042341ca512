"""Which columns of the program each declared variable has, and their declared bounds."""

from bisect import bisect_right
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from convexdsl import model
from convexdsl.errors import ModelError
from convexdsl.limits import MAX_PSD_ENTRIES
from convexdsl.lowering import algebra
from convexdsl.lowering.arrays import Affine, Axes, Numbers, columns_at, numbered, shape_of
from convexdsl.lowering.axes import describe, entry_name
from convexdsl.lowering.evaluator import Evaluator, blaming
from convexdsl.lowering.joins import Indices, Mask, require_members
from convexdsl.lowering.symmetry import triangle_numbers
from convexdsl.lowering.values import Values
from convexdsl.program import Floats


@dataclass(frozen=True, eq=False)
class Placed:
    """A variable's columns. A symmetric matrix has one for each entry of its lower triangle."""

    declaration: model.Variable
    axes: Axes
    start: int

    @property
    def is_symmetric(self) -> bool:
        return not self.declaration.attributes.isdisjoint(("symmetric", "psd"))

    @property
    def count(self) -> int:
        entries = prod(shape_of(1, self.axes))
        if not (self.is_symmetric and entries):
            return entries
        order = self.axes[-1].size
        return entries // order * (order + 1) // 2

    @cached_property
    def columns(self) -> Indices:
        """Each entry's, shaped as a value."""
        shape = shape_of(1, self.axes)
        if not self.is_symmetric:
            return np.arange(self.start, self.start + self.count).reshape(shape)
        order = shape[-1]
        triangle = triangle_numbers(order)
        if (permutation := algebra.matching_order(self.axes[-1], self.axes[-2])) is not None:
            triangle = triangle[:, permutation]
        return self.start + numbered((*shape[:-2], 1, 1)) * (order * (order + 1) // 2) + triangle

    @cached_property
    def value(self) -> Affine:
        return columns_at(self.columns, self.axes)

    def entry_name(self, column: int) -> str:
        entry = column - self.start
        if self.is_symmetric:
            entry = int(np.argmax(self.columns == column))
        return entry_name(self.declaration.name, self.axes, entry)


class Layout:
    def __init__(self, values: Values) -> None:
        self.variables: dict[str, Placed] = {}
        self.count = 0
        self._evaluator = Evaluator(values)
        for name, declaration in values.model.variables.items():
            with blaming(declaration):
                placed = Placed(
                    declaration, self._evaluator.known_axes(declaration.axes), self.count
                )
                shape = shape_of(1, placed.axes)
                if placed.is_symmetric and (len(shape) < 3 or shape[-1] != shape[-2]):
                    raise ModelError(f"{name} must be square, and it is {describe(placed.axes)}")
                require_members(prod(shape), f"the variable {name}", "entries")
                if "psd" in declaration.attributes and prod(shape) > MAX_PSD_ENTRIES:
                    raise ModelError(
                        f"{name} is too large for memory: it has {prod(shape):.3g} entries, "
                        f"and the limit for a psd variable is {MAX_PSD_ENTRIES:,}"
                    )
                self.count += placed.count
                require_members(self.count, "the model", "variables")
            self.variables[name] = placed
        self._in_order = list(self.variables.values())
        symmetric = [placed for placed in self._in_order if placed.is_symmetric]
        self._symmetric_ends = np.ravel([(v.start, v.start + v.count) for v in symmetric])

    def for_values(self, values: Values) -> "Layout":
        """For values that give each variable the same axes."""
        layout = copy(self)
        layout._evaluator = Evaluator(values)
        vars(layout).pop("bounds", None)
        return layout

    def release(self) -> None:
        """Frees the arrays that lowering needed. They are made again if they are read."""
        vars(self).pop("bounds", None)
        for placed in self._in_order:
            vars(placed).pop("value", None)

    def has_mirrored(self, terms: Affine) -> bool:
        """Whether any term is an entry of a symmetric variable."""
        ends = self._symmetric_ends
        return bool(len(ends) and (np.searchsorted(ends, terms.columns, side="right") % 2).any())

    def has_only_own(self, terms: Affine) -> bool:
        """Whether there are terms, each an entry of a variable that has a column to itself."""
        return 0 <= terms.columns.max(initial=-1) < self.count and not self.has_mirrored(terms)

    def owner(self, column: int) -> Placed:
        return self._in_order[bisect_right(self._in_order, column, key=lambda v: v.start) - 1]

    def limits(self, placed: Placed, side: str) -> Floats | None:
        """The "lower" or "upper" bound on each entry, shaped as a value; None if there is none."""
        declaration, is_lower = placed.declaration, side == "lower"
        attributes = declaration.attributes
        implied = {"nonneg": 0.0, "binary": 0.0} if is_lower else {"nonpos": 0.0, "binary": 1.0}
        found: list[float | Floats] = [
            limit for word, limit in implied.items() if word in attributes
        ]
        if written := declaration.lower if is_lower else declaration.upper:
            with blaming(written):
                found.append(self._bound(written, placed, np.inf if is_lower else -np.inf))
        if not found:
            return None
        limits = np.broadcast_to(np.add(found.pop(), 0.0), shape_of(1, placed.axes))
        for limit in found:
            limits = (np.maximum if is_lower else np.minimum)(limits, limit)
        return limits

    def _bound(self, written: model.Expr, placed: Placed, impossible: float) -> Floats:
        whole = Numbers(np.broadcast_to(0.0, shape_of(1, placed.axes)), placed.axes)
        value = algebra.aligned([whole, self._evaluator.evaluate(written, self._evaluator.root)])[
            0
        ][1]
        if (wrong := value.array == impossible).any():
            name = entry_name(placed.declaration.name, value.axes, int(wrong.argmax()))
            raise ModelError(f"no value of {name} can meet a bound of {impossible}")
        return algebra.padded(value.array, len(placed.axes))

    @cached_property
    def integers(self) -> Mask | None:
        """The columns that must be whole; None if there are none."""
        integer = np.zeros(self.count, bool)
        for placed in self.variables.values():
            if not placed.declaration.attributes.isdisjoint(("integer", "binary")):
                integer[placed.start : placed.start + placed.count] = True
        return integer if integer.any() else None

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """Of the columns."""
        return self._tightest("lower", np.maximum, -np.inf), self._tightest(
            "upper", np.minimum, np.inf
        )

    def _tightest(self, side: str, tighter: np.ufunc, absent: float) -> Floats:
        parts: list[Floats] = [np.zeros(0)]
        for placed in self.variables.values():
            limits = self.limits(placed, side)
            if limits is None or placed.is_symmetric:
                parts.append(np.broadcast_to(absent, placed.count))
            else:
                parts.append(limits.reshape(-1))
            if limits is not None and placed.is_symmetric:
                parts[-1] = parts[-1].copy()
                tighter.at(parts[-1], placed.columns.reshape(-1) - placed.start, limits.reshape(-1))
        return np.concatenate(parts)
