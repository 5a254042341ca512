"""Calls of the language's functions and of the user's own."""

from dataclasses import replace

from convexdsl.atoms import ATOMS, NAMES, Atom, Curvature, Kind, Parameter, Shape, lookup
from convexdsl.errors import ModelError
from convexdsl.model import (
    Applied,
    Call,
    Cardinality,
    Comprehension,
    Expr,
    Key,
    Node,
    Number,
    Reduce,
    Set,
    constant_value,
    describe,
    length_of,
    multiply,
    transpose,
)
from convexdsl.syntax.domains import generated, whole_number
from convexdsl.syntax.parser import Phrase
from convexdsl.syntax.phrases import ungrouped
from convexdsl.syntax.scope import Function, Rule, Scope
from convexdsl.syntax.special import DIM_HINT, SPECIAL_FUNCTIONS, Arguments
from convexdsl.syntax.words import nearest

# What other tools call some functions.
_ELSEWHERE = {
    "maximum": "max(a, b)",
    "minimum": "min(a, b)",
    "norm1": "norm(x, 1)",
    "norm2": "norm(x)",
    "norm_inf": "norm(x, inf)",
    "pnorm": "norm(x, p)",
    "normNuc": 'norm(X, "nuc")',
    "sigma_max": 'norm(X, "op")',
    "multiply": "a .* b",
    "transpose": "A'",
    "pow": "x^p",
    "ln": "log(x)",
    "tr": "trace(X)",
    "det": "log_det(X)",
    "length": "len(x)",
    "range": "1..n",
    "relu": "pos(x)",
    "prod": "geo_mean(x) or sum(log(x)), which have the same maximiser",
    "round": "floor(x + 0.5)",
    "log2": "log(x) / log(2)",
    "log10": "log(x) / log(10)",
    "tan": "sin(x) / cos(x)",
    "card": "len(S)",
    "avg": "mean(x)",
    "average": "mean(x)",
    "sumproduct": "dot(a, x)",
    "variance": "mean((x - mean(x))^2)",
}
# How to say, of variables, what a function of data would.
_OF_VARIABLES = {
    "inv": "write trace(inv(X)) as tr_inv(X), and a' * inv(X) * a as matrix_frac(a, X)",
    "std": "write norm(x - mean(x)) / sqrt(len(x))",
}
_TERMWISE = ("sum", "mean", "max", "min")


def _call(phrase: Phrase, scope: Scope) -> Expr:
    name = phrase.children[0]
    arguments = Arguments.of(phrase, scope)
    declared = scope.declaration(name.value)
    if isinstance(declared, Function):
        return _apply(declared, arguments, scope)
    if name.value in SPECIAL_FUNCTIONS:
        return SPECIAL_FUNCTIONS[name.value](arguments, scope)
    check_function(name, scope)
    return _call_atom(arguments, scope)


def check_function(name: Phrase, scope: Scope) -> None:
    word = name.value
    if word in NAMES or word in SPECIAL_FUNCTIONS or isinstance(scope.declaration(word), Function):
        return
    if scope.find(word):
        hint = f"write {word}[i] to index, or {word} * (...) to multiply"
        raise scope.error(f"`{word}` is not a function", name, hint)
    if word in scope.resolution.upcoming:
        raise scope.unknown(name)
    declared = scope.resolution.declared.items()
    own = [key for key, (_, meaning) in declared if isinstance(meaning, Function)]
    hint = nearest(word, [*NAMES, *SPECIAL_FUNCTIONS, *own]) or "define it first, with def"
    if word in _ELSEWHERE:
        hint = f"write {_ELSEWHERE[word]}"
    raise scope.error(f"unknown function `{word}`", name, hint)


def _apply(function: Function, arguments: Arguments, scope: Scope) -> Expr:
    names = function.parameters
    given = arguments.by_name(names, len(names), scope)
    values: dict[str, Node] = {}
    for name in names:
        meaning = scope.resolve(given[name])
        keep = isinstance(meaning, Set | Key)
        values[name] = meaning if keep else scope.as_value(meaning, given[name])
    try:
        body = replace(scope, local=values, function=function).value(function.body)
    except ModelError as error:
        if scope.function or not error.place:
            raise
        line = scope.resolution.source.text.count("\n", 0, arguments.call.start_pos) + 1
        message = f"{error.message} (in the call of `{function.name}` in line {line})"
        raise type(error)(message, error.place, error.hint) from None
    return Applied(function.name, body, tuple(values.values()), span=scope.span(arguments.call))


def _call_atom(arguments: Arguments, scope: Scope) -> Expr:
    atom, arguments = _chosen_atom(arguments, scope)
    given = _bound(atom, arguments, scope)
    dim, seed = given.pop("dim", None) if atom.key != "size" else None, given.pop("seed", None)
    phrases = list(given.values())
    span = scope.span(arguments.call)
    if atom.shape is Shape.REDUCTION and ungrouped(phrases[0]).type == "generator":
        return _reduce(atom, phrases, dim, scope).at(span)
    values = [_argument(atom, atom.parameter(k), part, scope) for k, part in enumerate(phrases)]
    along = _dim(dim, scope) if dim else None
    if values[0].is_row and along is None and _reads_rows_as_vectors(atom):
        values[0] = transpose(values[0], values[0].span)
        if atom.key in ("cumsum", "diff"):
            return transpose(Call(atom, tuple(values), span=span), span)
    if atom.key == "norm" and values[0].rank > 1 and along is None:
        hint = 'say which: norm(X, "fro"), "nuc" or "op"; norm(X, dim = 2) by rows; norm(vec(X), 1)'
        raise scope.shape_error("a matrix has several norms", arguments.call, hint)
    if atom.key == "quad_form" and values[1].has_variables:
        return multiply(multiply(transpose(values[0], span), values[1], span), values[0], span)
    if along == 1 and values[0].rank == 1:
        along = None
    seed_value = whole_number(scope.value(seed), seed, scope, "the seed") if seed else None
    call = Call(atom, tuple(values), along, seed_value, span=span)
    return _size_of_variables(call, arguments, scope) if atom.key == "size" else call


def _reads_rows_as_vectors(atom: Atom) -> bool:
    if atom.key in ("cumsum", "diff", "diag", "tv"):
        return True
    return atom.shape is Shape.REDUCTION


def _chosen_atom(arguments: Arguments, scope: Scope) -> tuple[Atom, Arguments]:
    """The atom that the name and any "option" mean, and the arguments without the option."""
    name, parts = arguments.name, arguments.positional
    options = [f'"{atom.option}"' for atom in ATOMS.values() if atom.name == name and atom.option]
    keywords = dict(arguments.keywords)
    last = keywords.get("p") or (parts[-1] if len(parts) > 1 else None)
    if not (options and last and last.type == "STRING"):
        if name in ("reshape", "ones", "zeros") and parts and parts[-1].type == "tuple":
            parts = parts[:-1] + parts[-1].children[1:-1]
        atom = lookup(name, len(parts))
        assert atom is not None
        return atom, replace(arguments, positional=parts)
    if last.value not in options:
        hint = f"write a number, inf or one of {', '.join(options)}"
        raise scope.error(f"there is no {last.value} {name}", last, hint)
    atom = lookup(name, option=last.value[1:-1])
    assert atom is not None
    parts = parts if keywords.pop("p", None) else parts[:-1]
    return atom, replace(arguments, positional=parts, keywords=keywords)


def _bound(atom: Atom, arguments: Arguments, scope: Scope) -> dict[str, Phrase]:
    """The arguments by name, in the atom's order."""
    names = [part.name for part in atom.parameters if not part.keyword_only]
    needed = sum(not part.optional for part in atom.parameters)
    if atom.variadic:
        names += [str(position) for position in range(len(names), len(arguments.positional))]
    keywords = [part.name for part in atom.parameters if part.keyword_only]
    return arguments.by_name(names, needed, scope, keywords)


def _argument(atom: Atom, parameter: Parameter, phrase: Phrase, scope: Scope) -> Expr:
    role = f"the argument {parameter.name} of {atom.name}"
    if atom.variadic and ungrouped(phrase).type == "generator":
        hint = f"pass it the arrays themselves: {atom.name}(a, b), where a may be [e for i in S]"
        raise scope.error(f"{atom.name} takes no generator here", phrase, hint)
    meaning = scope.resolve(phrase)
    if parameter.kind is Kind.SIZE and isinstance(meaning, Set):
        return Cardinality(meaning, span=scope.span(phrase))
    value = scope.as_number(meaning, phrase)
    if parameter.kind is Kind.SIZE:
        return whole_number(value, phrase, scope, role)
    if atom.curvature is Curvature.DATA and atom.key != "size":
        hint = f"{atom.name} is neither convex nor concave here, and works on data only"
        hint = _OF_VARIABLES.get(atom.key, hint)
        scope.data(value, phrase, f"the argument of {atom.name}", hint)
    elif parameter.data and atom.key != "quad_form":
        scope.data(value, phrase, role)
    if value.is_row and (parameter.kind is Kind.VECTOR or atom.key == "dot"):
        return transpose(value, value.span)
    return value


def _dim(phrase: Phrase, scope: Scope) -> int:
    dim = constant_value(scope.value(phrase))
    if dim is None or dim < 1 or not dim.is_integer():
        raise scope.error("dim must be a plain whole number, counting from 1", phrase, DIM_HINT)
    return int(dim)


def _reduce(atom: Atom, phrases: list[Phrase], dim: Phrase | None, scope: Scope) -> Expr:
    generator = ungrouped(phrases[0])
    if dim:
        raise scope.error("a generator is reduced whole", dim, "leave out dim")
    terms = scope.as_value(generated(generator, scope), generator)
    assert isinstance(terms, Comprehension)
    scope.as_number(terms.body, generator.children[0])
    if atom.curvature is Curvature.DATA:
        scope.data(terms, generator, f"the argument of {atom.name}")
    others = [_argument(atom, atom.parameter(k), phrases[k], scope) for k in range(1, len(phrases))]
    if atom.key not in _TERMWISE and terms.body.rank:
        message = (
            f"{atom.name} takes a generator of scalars, but each is {describe(terms.body.axes)}"
        )
        raise scope.shape_error(message, generator, "add one index for each axis")
    is_ragged = bool(terms.domain.free_indices) and not any(other.rank for other in others)
    if atom.key in _TERMWISE or is_ragged or terms.rank > 1:
        return Reduce(atom.key, terms.body, terms.domain, tuple(others))
    return Call(atom, (terms, *others), span=terms.span)


def _size_of_variables(call: Call, arguments: Arguments, scope: Scope) -> Expr:
    """size(x, 1) is data even if x is not, so it becomes the length of the axis."""
    array, *which = call.arguments
    if not which and array.rank > 1:
        hint = "write size(A, 1) for its rows or size(A, 2) for its columns"
        raise scope.shape_error("a matrix has two sizes", arguments.call, hint)
    if not array.has_variables:
        return call
    dim = constant_value(which[0]) if which else 1
    length = dim and (length_of(array.axes[int(dim) - 1]) if dim <= array.rank else Number(1.0))
    if not isinstance(length, Expr):
        hint = "take the size of a parameter, or the len of a set"
        raise scope.error("the declarations do not settle this size", arguments.call, hint)
    return length.at(call.span)


RULES: dict[str, Rule] = {"call": _call}
