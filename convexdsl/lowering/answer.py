"""The way back: from a point and its multipliers to the model as it was written."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from convexdsl import model
from convexdsl.cones.semidefinite import unpack
from convexdsl.lowering import algebra
from convexdsl.lowering.arrays import Axes, Numbers, Value, is_textual, keys_of, shape_of
from convexdsl.lowering.binding import Binding
from convexdsl.lowering.constraints import Sides, Stated, is_semidefinite
from convexdsl.lowering.domains import credit_constraints
from convexdsl.lowering.evaluator import blaming
from convexdsl.lowering.joins import Indices
from convexdsl.lowering.labelled import Answer, Labelled, Priced
from convexdsl.lowering.layout import Placed
from convexdsl.lowering.points import SolutionEvaluator
from convexdsl.program import Floats

# The program's y is the least value's rate of change in a right-hand side. This is multiplier / y.
MULTIPLIER_SIGN = {">=": 1.0, ">>": 1.0, "<=": -1.0, "<<": -1.0, "==": -1.0}
BOUND_RELATIONS = {"lower": ">=", "upper": "<="}


def read_answer(
    bound: Binding,
    x: Floats,
    y: Floats | None = None,
    z: Floats | None = None,
    optimum: float | None = None,
) -> Answer:
    """Slacks and `let`s come from the written model at x, never from the added columns."""
    answer = _Unfolding(bound, x, y, z)
    if optimum is not None and bound.model.objective:
        vars(answer)["objective"] = optimum
    if not bound.is_light:
        return answer.whole()
    answer.check_lets()
    return answer


def check_lets(bound: Binding) -> None:
    _Unfolding(bound, np.zeros(bound.layout.count), None, None).check_lets()


class _Unfolding(Answer):
    """Works out each part when it is asked for, and until then holds on to the binding."""

    def __init__(self, bound: Binding, x: Floats, y: Floats | None, z: Floats | None) -> None:
        self._bound, self._point, self._written = bound, (x, y, z), bound.model

    def check_lets(self) -> None:
        """Raises the faults of those that nothing uses. No other part can fail."""
        for name, let in self._written.lets.items():
            if name not in self._bound.sound_lets:
                self._value(let.reference)

    @cached_property
    def _evaluator(self) -> SolutionEvaluator:
        return SolutionEvaluator(self._bound.values, self._bound.layout, self._point[0])

    @cached_property
    def variables(self) -> dict[str, Labelled]:  # type: ignore[override]
        x = self._point[0] + 0.0  # no negative zero
        return {
            name: Labelled(x[placed.columns][0, ...], placed.axes)
            for name, placed in self._bound.variables.items()
        }

    @cached_property
    def expressions(self) -> dict[str, Labelled]:  # type: ignore[override]
        return {name: self._value(let.reference) for name, let in self._written.lets.items()}

    def whole(self) -> Answer:
        return Answer(self.objective, self.variables, self.expressions, self.constraints)

    def __reduce__(self) -> tuple[Any, ...]:
        return Answer, tuple(vars(self.whole()).values())

    @cached_property
    def objective(self) -> float | None:  # type: ignore[override]
        written = self._written.objective
        value = float(self._value(written.expression).array) if written else np.nan
        return value if np.isfinite(value) else None

    @cached_property
    def constraints(self) -> dict[str, Priced]:  # type: ignore[override]
        bound, evaluator, (x, y, z) = self._bound, self._evaluator, self._point
        if y is not None and z is not None:
            y, z = credit_constraints(bound.program, bound.domain_rows, x, y, z)
        priced = {}
        for constraint in self._written.constraints:
            with blaming(constraint):
                slack = _slack(evaluator, constraint)
            priced[constraint.name] = _from_rows(bound, bound.stated[constraint.name], slack, y)
        for placed in bound.layout.variables.values():
            priced.update(_declared(bound, placed, evaluator.variable(placed.declaration), y, z))
        return priced

    def _value(self, expression: model.Expr) -> Labelled:
        with blaming(expression):
            return _labelled(self._evaluator.evaluate(expression, self._evaluator.root))


def _labelled(value: Value) -> Labelled:
    array = keys_of(value) if is_textual(value) else value.array + 0.0
    return Labelled(array[0, ...], value.axes)


def _slack(evaluator: SolutionEvaluator, constraint: model.Constraint) -> Value:
    sides, relation = Sides.of(evaluator, constraint), constraint.relation
    gap = sides.difference(evaluator, is_semidefinite(relation))
    array = np.abs(gap.array) if relation == "==" else MULTIPLIER_SIGN[relation] * gap.array
    return Numbers(array).reshape(1, (*sides.outer, *gap.axes))


def _from_rows(bound: Binding, stated: Stated, slack: Value, y: Floats | None) -> Priced:
    if y is None:
        return Priced(None, None, _labelled(slack))
    own = y[stated.rows.start : stated.rows.start + stated.rows.count]
    if stated.entries is not None and stated.slots is not None:
        rates = _shared(own, stated.entries, stated.slots, stated.relation, stated.axes)
    else:
        matrices = unpack(own.reshape(-1, stated.triangle), stated.order)
        rates = Numbers(MULTIPLIER_SIGN[stated.relation] * matrices).reshape(1, stated.axes)
    return _priced(rates, stated.relation, bound.sense, slack)


def _shared(duals: Floats, entries: Indices, slots: Indices, relation: str, axes: Axes) -> Value:
    """Each entry's share of its slot's dual. Of a range's dual, each side takes its own sign."""
    if relation != "==":
        duals = np.maximum(duals, 0) if relation == ">=" else np.minimum(duals, 0)
    rates = np.zeros(shape_of(1, axes))
    rates.reshape(-1)[entries] = duals[slots] / np.bincount(slots)[slots]
    return Numbers(rates, axes)


def _priced(rates: Value, relation: str, sense: int, slack: Value) -> Priced:
    rates = algebra.aligned([slack, rates])[0][1]
    multiplier, price = (
        Numbers(sign * rates.array, slack.axes) for sign in (MULTIPLIER_SIGN[relation], sense)
    )
    return Priced(_labelled(multiplier), _labelled(price), _labelled(slack))


def _declared(
    bound: Binding, placed: Placed, value: Value, y: Floats | None, z: Floats | None
) -> Iterator[tuple[str, Priced]]:
    """x.lower, x.upper and X.psd."""
    name = placed.declaration.name
    for side, relation in BOUND_RELATIONS.items():
        if (limits := bound.layout.limits(placed, side)) is None:
            continue
        slack = Numbers(MULTIPLIER_SIGN[relation] * (value.array - limits), placed.axes)
        if z is None:
            yield f"{name}.{side}", Priced(None, None, _labelled(slack))
            continue
        entries = bound_entries(bound, placed, side, limits)
        own = z[placed.start : placed.start + placed.count]
        slots = placed.columns.reshape(-1)[entries] - placed.start
        rates = _shared(own, entries, slots, relation, placed.axes)
        yield f"{name}.{side}", _priced(rates, relation, bound.sense, slack)
    if "psd" in placed.declaration.attributes:
        yield f"{name}.psd", _from_rows(bound, bound.stated[f"{name}.psd"], value, y)


def bound_entries(bound: Binding, placed: Placed, side: str, limits: Floats) -> Indices:
    """Those whose limit is their column's: of two mirrored entries, only the tighter one's is."""
    own = getattr(bound.program, side)[placed.columns]
    return np.flatnonzero((limits == own) & np.isfinite(limits))
