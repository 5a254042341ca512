"""The Conic Benchmark Format, versions 1 to 4.

The columns are the scalar variables, the packed semidefinite variables, and then any that
`cbf_cones` adds. Its sources are the scalar constraints followed by all the columns.
"""

import re
from typing import TYPE_CHECKING

import numpy as np

from convexdsl import ragged
from convexdsl.cones import Semidefinite
from convexdsl.data.files import FilePath
from convexdsl.data.words import Mask
from convexdsl.formats.cbf_cones import NONNEGATIVE, RULES, ConeRows, power
from convexdsl.formats.cbf_layout import Layout, Scalars
from convexdsl.formats.problem import Problem, triangle, zero_matrix
from convexdsl.program import Floats, Program
from convexdsl.ragged import Indices
from convexdsl.sparse import sparse_matrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LINEAR = {"F": (-np.inf, np.inf), "L+": (0.0, np.inf), "L-": (-np.inf, 0.0), "L=": (0.0, 0.0)}
_POWER = re.compile(r"@([0-9]{1,9}):POW(H?)(\*?)")
_ORDER_WARNING = "SVECPSD is read as MOSEK has it, the lower triangle by columns; QICS goes by rows"


def read(path: FilePath) -> Problem:
    return _Reader(Layout(path)).problem()


class _Reader:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.words = layout, layout.words
        self.variables, self.constraints = layout.scalars("VAR"), layout.scalars("CON")
        self.psd_variables, self.psd_rows = layout.matrices("PSDVAR"), layout.matrices("PSDCON")
        self.weights = {False: layout.weights("POWCONES"), True: layout.weights("POW*CONES")}
        self.own_columns = self.variables.count + self.psd_variables.count
        self.cones = ConeRows(self.constraints.count + self.own_columns)
        self._add_cones(self.variables, first_source=self.constraints.count)
        self._add_cones(self.constraints, first_source=0)
        self._add_semidefinite_cones()
        self.columns = self.cones.sources - self.constraints.count

    def problem(self) -> Problem:
        sense = self.layout.single("OBJSENSE")
        senses = self.words.keywords(sense, ["MIN", "MAX"])
        self.words.refuse(senses < 0, sense, "expected MIN or MAX, found {}")
        sign = -1.0 if senses[0] else 1.0
        has_constant = "OBJBCOORD" in self.layout.sections
        constant = self.words.numbers(self.layout.single("OBJBCOORD"))[0] if has_constant else 0.0
        lower, upper = self._limits(self.variables, self.columns)
        matrix, offset, row_lower, row_upper = self._rows()
        program = Program(
            quadratic=zero_matrix(self.columns),
            cost=sign * self._linear_map("OBJACOORD", "OBJFCOORD", None).toarray()[0] + 0.0,
            constant=float(sign * constant) + 0.0,
            lower=lower,
            upper=upper,
            matrix=matrix,
            offset=offset,
            row_lower=row_lower,
            row_upper=row_upper,
            sets=self.cones.sets(),
            integer=self._integer(),
        )
        warnings, added = tuple(self.layout.warnings), self.columns - self.own_columns
        return Problem(program, sign < 0, warnings=warnings, added_columns=added)

    def _limits(self, scalars: Scalars, length: int) -> tuple[Floats, Floats]:
        """What the linear cones say of each entry; the others, and any beyond, are left free."""
        kinds = np.maximum(self.words.keywords(scalars.cones, list(_LINEAR)), 0)
        kinds = np.pad(np.repeat(kinds, scalars.sizes), (0, length - scalars.count))
        lower, upper = np.array(list(_LINEAR.values())).T
        return lower[kinds], upper[kinds]

    def _add_cones(self, scalars: Scalars, first_source: int) -> None:
        """The cones of each name and size go together."""
        starts = first_source + ragged.starts(scalars.sizes)
        nonlinear = np.flatnonzero(self.words.keywords(scalars.cones, list(_LINEAR)) < 0)
        names, sizes = self.words.distinct(scalars.cones[nonlinear])[0], scalars.sizes[nonlinear]
        for group in _groups(sizes * len(names) + names):
            sources = starts[nonlinear[group], None] + np.arange(sizes[group[0]])
            self._add_group(scalars.cones[nonlinear[group[0]]], sources)

    def _add_group(self, word: int, sources: Indices) -> None:
        name, size = self.words[word], sources.shape[1]
        wrong_size = f"a {name} cone cannot have size {size}"
        if name in RULES:
            rule, allows = RULES[name]
            if not allows(size):
                raise self.words.error(word + 1, wrong_size)
            rule(self.cones, sources)
            if name == "SVECPSD" and size > 3 and _ORDER_WARNING not in self.layout.warnings:
                self.layout.warnings.append(_ORDER_WARNING)
            return
        if not (match := _POWER.fullmatch(name)):
            hint = f"the cones are {', '.join([*_LINEAR, *RULES])}, @k:POW, @k:POWH and their duals"
            raise self.words.error(word, f"unknown cone {self.words.quoted(word)}", hint)
        index, hypograph, dual = int(match[1]), bool(match[2]), bool(match[3])
        if index >= len(self.weights[dual]):
            raise self.words.error(word, f"POW{match[3]}CONES has no cone {index}")
        weights = self.weights[dual][index]
        if size < len(weights) or (hypograph and size != len(weights) + 1):
            raise self.words.error(word + 1, wrong_size, f"it has {len(weights)} weights")
        power(self.cones, sources, weights, dual, hypograph)

    def _add_semidefinite_cones(self) -> None:
        """Those of PSDCON come last, since `_rows` appends their rows as they are."""
        orders = self.psd_variables.orders
        sizes = triangle(orders)
        starts = self.constraints.count + self.variables.count + ragged.starts(sizes)
        for group in _groups(orders):
            sources = starts[group, None] + np.arange(sizes[group[0]])
            self.cones.add(Semidefinite, (sources, 1.0), member=orders[group])
        self.cones.declare(Semidefinite, self.psd_rows.orders)

    def _linear_map(self, on_scalars: str, on_matrices: str, rows: Scalars | None) -> "csr_array":
        shape = rows.count if rows else 1, self.columns
        row, column, values = self.layout.coordinates(on_matrices, rows, self.psd_variables)
        matrix_part = sparse_matrix(row, column + self.variables.count, values, shape)
        entries = self.layout.coordinates(on_scalars, rows, self.variables)
        return sparse_matrix(*entries, shape) + matrix_part

    def _rows(self) -> tuple["csr_array", Floats, Floats, Floats]:
        """The matrix, the offset, and the limits of the linear rows."""
        from scipy.sparse import eye_array, vstack

        layout, count = self.layout, self.constraints.count
        scalar_rows = self._linear_map("ACOORD", "FCOORD", self.constraints)
        constants = np.zeros(self.cones.sources)
        where, _, values = layout.coordinates("BCOORD", self.constraints, None)
        constants[where] = values
        lower, upper = self._limits(self.constraints, count)
        linear = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))

        combinations = self.cones.combinations()
        cone_rows = combinations @ vstack([scalar_rows, eye_array(self.columns)], format="csr")
        cone_rows.sort_indices()
        entries = layout.coordinates("HCOORD", self.psd_rows, self.variables)
        psd_rows = sparse_matrix(*entries, (self.psd_rows.count, self.columns))
        matrix = vstack([scalar_rows[linear], cone_rows, psd_rows], format="csr")

        offset = np.append(constants[linear], combinations @ constants)
        where, _, values = layout.coordinates("DCOORD", self.psd_rows, None)
        offset = np.pad(offset, (0, self.psd_rows.count))
        offset[len(offset) - self.psd_rows.count + where] = values

        added = self.cones.counts[NONNEGATIVE]
        moved = offset[: len(linear) + added]
        row_lower = np.append(lower[linear], np.zeros(added)) - moved
        row_upper = np.append(upper[linear], np.full(added, np.inf)) - moved
        moved[:] = 0.0
        return matrix, offset, row_lower, row_upper

    def _integer(self) -> Mask | None:
        which = self.layout.items("INT", 1, "a variable's index")
        integer = np.zeros(self.columns, bool)
        integer[self.words.integers(which, "an index", 0, self.variables.count - 1)] = True
        return integer if len(which) else None


def _groups(keys: Indices) -> list[Indices]:
    """The positions that have each key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []
