"""A model as written to one that the rules accept, with an account of how."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from convexdsl.atoms import ATOMS, Domain
from convexdsl.convexity.algebra import as_power, is_affine
from convexdsl.convexity.bounds import scope_of
from convexdsl.convexity.facts import Assumption, Evidence, Facts
from convexdsl.convexity.notes import Note, Restriction, Rewrite, Unproved, excerpt
from convexdsl.convexity.products import product_bound
from convexdsl.convexity.rules import AFFINE, CONCAVE, CONVEX, OPPOSITE, Prover
from convexdsl.convexity.signs import Signs
from convexdsl.model import ZERO, Call, Constraint, Expr, Model, Node, Objective, Reduce, subtract


@dataclass(frozen=True)
class Certified:
    """A convex model with the optimum, the constraints and the multipliers of the written one.

    Terms may have moved between a constraint's sides, so slacks come from the written model.
    """

    model: Model
    rewrites: tuple[Note, ...]
    domains: tuple[Note, ...]
    assumptions: tuple[Assumption, ...]
    parameters: frozenset[str]  # whose values were read; the proof holds while they stay


def certify(model: Model, facts: Facts) -> Certified:
    """Raises ModelError if the model is not convex, or is not proved to be."""
    evidence = Evidence(facts)
    prover = Prover(Signs(model, evidence))
    statement: Objective | Constraint
    objective, constraints = None, []
    try:
        if model.objective:
            statement = model.objective
            need = CONVEX if statement.sense == "minimize" else CONCAVE
            objective = replace(statement, expression=prover.whole(statement.expression, need, ()))
        for statement in model.constraints:
            constraints.append(_constraint(statement, prover))
    except Unproved as fault:
        from convexdsl.convexity.refusal import refusal

        raise refusal(fault, statement, prover.signs) from None
    convex = replace(model, objective=objective, constraints=tuple(constraints))
    nodes = list(_curved_nodes(convex))
    rewrites = [prover.rewrites[id(node)][1] for node in nodes if id(node) in prover.rewrites]
    domains = [note for node in nodes for note in _restrictions(node)]
    assumptions, names = tuple(evidence.assumptions), frozenset(evidence.names)
    return Certified(convex, _distinct(rewrites), _distinct(domains), assumptions, names)


def _constraint(constraint: Constraint, prover: Prover) -> Constraint:
    left, right, scope = constraint.left, constraint.right, scope_of(constraint)
    if is_affine(left) and is_affine(right):
        return constraint
    need = {"<=": CONVEX, ">=": CONCAVE}.get(constraint.relation, AFFINE)
    try:
        sides = prover.whole(left, need, scope), prover.whole(right, OPPOSITE[need], scope)
    except Unproved as fault:
        if need is AFFINE:
            raise
        sides = _both_sides(constraint, prover, fault)
    return replace(constraint, left=sides[0], right=sides[1])


def _both_sides(constraint: Constraint, prover: Prover, fault: Unproved) -> tuple[Expr, Expr]:
    """For an inequality that is convex only as a whole."""
    scope, is_upper = scope_of(constraint), constraint.relation == "<="
    small, large = (constraint.left, constraint.right)[:: 1 if is_upper else -1]
    slack = subtract(large, small, constraint.span)
    try:
        bound = product_bound(slack, scope, prover.signs)
    except Unproved as reason:
        raise Unproved(fault.expression, reason.problem, reason.hint) from None
    try:
        if bound:
            written = large if large.has_variables else small
            mean = prover.whole(bound[0], CONCAVE, scope).at(written.span)
            reading = f"a geometric mean, in {excerpt(mean)} >= {excerpt(bound[1])}"
            prover.rewrites[id(mean)] = mean, Rewrite(written, reading)
            return (bound[1], mean) if is_upper else (mean, bound[1])
        if not is_affine(small) and not is_affine(large):
            difference = subtract(constraint.left, constraint.right, constraint.span)
            return prover.whole(difference, CONVEX if is_upper else CONCAVE, scope), ZERO
    except Unproved:
        pass
    raise fault


def _curved_nodes(model: Model) -> Iterator[Node]:
    """The nodes that are not affine, in the order of the text."""
    sides = [side for part in model.constraints for side in (part.left, part.right)]
    pending: list[Node] = [
        *reversed(sides),
        *([model.objective.expression] if model.objective else []),
    ]
    seen: dict[int, Node] = {}
    while pending:
        node = pending.pop()
        if id(node) not in seen:
            seen[id(node)] = node
            yield node
            if not is_affine(node):
                pending.extend(_placed(child, node) for child in reversed(node.children()))


def _placed(child: Node, parent: Node) -> Node:
    """What a rewrite built has no place in the text but its parent's."""
    return child if child.span or not parent.span or is_affine(child) else child.at(parent.span)


def _restrictions(node: Node) -> Iterator[Note]:
    if not isinstance(node, Expr) or is_affine(node):
        return
    if power := as_power(node):
        base, exponent = power
        if exponent < 0 or not exponent.is_integer():
            yield Restriction(node, base, Domain.POSITIVE if exponent < 0 else Domain.NONNEG)
    elif isinstance(node, Call | Reduce):
        atom = node.atom if isinstance(node, Call) else ATOMS[node.operation]
        for position, argument in enumerate(
            node.arguments if isinstance(node, Call) else [node.body]
        ):
            domain = atom.parameter(position).domain
            if argument.has_variables and domain is not Domain.ANY:
                yield Restriction(node, argument, domain)


def _distinct(notes: Iterable[Note]) -> tuple[Note, ...]:
    return tuple(dict.fromkeys(notes))
