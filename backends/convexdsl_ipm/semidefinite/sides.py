"""Chooses the side of each block, and gives those on the variables' side columns of their own.

As a matrix inequality, a block leaves a Schur complement on the columns that it touches. As a
matrix variable it leaves one on the rows that touch it. For that each entry must be a plain column
that lives nowhere else in a block: any other entry gets a new column, linked to it by an equation.
"""

from dataclasses import replace

import numpy as np

from convexdsl.backend import Reformulation
from convexdsl.program import Floats, Program
from convexdsl.sparse import canonical, sparse_matrix
from convexdsl_ipm.semidefinite.definitions import definitions, substitute
from convexdsl_ipm.semidefinite.entries import Entries, Mask, has_blocks, terms, with_free_columns

_GAIN = 0.8  # a rewriting must shrink the complement's order to this share


def choose_sides(program: Program) -> Reformulation:
    way = Reformulation.identity(program)
    if not has_blocks(program) or not len((entries := Entries(program)).plain):
        return way
    sides = entries.sides()
    worth = _GAIN * np.minimum(sides.as_inequality, sides.as_variable)
    # Each equation defines one column at most.
    if (
        sides.as_inequality - np.count_nonzero(program.row_lower == program.row_upper) < worth
    ).any():
        rows, columns, left = definitions(program, entries, sides.homes, sides.as_inequality)
        if (chosen := (left < worth)[sides.homes[columns]]).any():
            way = substitute(program, rows[chosen], columns[chosen])
            entries = Entries(way.program)
            sides = entries.sides()
    variables = sides.as_variable < np.where(sides.links, _GAIN, 1) * sides.as_inequality
    links = sides.links[variables].sum()
    # Blocks that share their columns share one complement as inequalities, but not their links.
    if links and links < _GAIN * np.count_nonzero(_touched(way.program, entries, variables)):
        way = way.then(_link(way.program, entries, variables))
    return way


def matrix_variables(entries: Entries) -> Mask:
    """The blocks that are matrix variables as they stand, and cheaper so."""
    if len(entries.plain) < entries.sizes.min():
        return np.zeros(len(entries.sizes), dtype=bool)
    sides = entries.sides()
    return (sides.links == 0) & (sides.as_variable < sides.as_inequality)


def _touched(program: Program, entries: Entries, blocks: Mask) -> Mask:
    """The columns that these blocks use."""
    used = terms(program.matrix, entries.rows[blocks.repeat(entries.sizes)]).columns
    return np.bincount(used, minlength=program.columns) > 0


def _link(program: Program, entries: Entries, variables: Mask) -> Reformulation:
    """A column that only these blocks use stays in one of its plain entries."""
    homes = np.full(program.columns, -1)
    homes[entries.plain_columns] = entries.plain
    homes[_touched(program, entries, ~variables)] = -1
    moves = variables[entries.blocks]
    moves[homes[homes >= 0]] = False
    moved, linear, columns = entries.rows[moves], program.linear_rows, program.columns
    count = len(moved)

    # Each moved row becomes the equation (its terms) - w = -offset, and w takes its place.
    wide = with_free_columns(program, count)
    places = np.arange(program.rows) + count * (np.arange(program.rows) >= linear)
    targets = places.copy()
    targets[moved] = links = linear + np.arange(count)
    shape = program.rows + count, program.rows
    move = sparse_matrix(targets, np.arange(program.rows), np.ones(program.rows), shape)
    fresh = sparse_matrix(
        np.concatenate([places[moved], links]),
        columns + np.tile(np.arange(count), 2),
        np.repeat([1.0, -1.0], count),
        (shape[0], wide.columns),
    )
    offset = move @ program.offset
    offset[links] = 0
    linked = replace(
        wide,
        matrix=canonical(move @ wide.matrix + fresh),
        offset=offset,
        row_lower=np.append(program.row_lower, -program.offset[moved]),
        row_upper=np.append(program.row_upper, -program.offset[moved]),
    )

    def multipliers(y: Floats) -> Floats:
        return y[places]

    return Reformulation(
        linked, lambda x, y: (x[:columns], multipliers(y)), multipliers, lambda ray: ray[:columns]
    )
