"""The dual and the KKT conditions of a model that users hold."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from convexdsl import data, model
from convexdsl.api.compiled import Compiler, Given
from convexdsl.api.model import Model, parse
from convexdsl.api.written import TextCompiler, as_written
from convexdsl.duality import measuring
from convexdsl.duality.derivation import Derivation
from convexdsl.duality.dual import dual
from convexdsl.duality.kkt import Conditions, kkt
from convexdsl.errors import ModelError, Place
from convexdsl.lowering.labelled import Answer
from convexdsl.syntax import show

_LOADED = re.compile(r'(?<=\bload\(")[^"]*')


def derivation(compiler: Compiler, given: Given, relax: bool) -> Derivation:
    if not isinstance(compiler, TextCompiler):
        hint = "`solve` gives its multipliers as numbers"
        raise ModelError("only a .cvx model has a symbolic dual", Place(compiler.name), hint)
    for entry in compiler.dropped_entries:
        hint = "drop the whole constraint, or give it a condition in the model"
        raise ModelError(f"a symbolic dual cannot leave out the one entry {entry}", hint=hint)
    stages = compiler.certified(given)
    return Derivation(stages.certified, stages.values, relax)


def dual_compiler(compiler: Compiler, given: Given, relax: bool, name: str | None) -> TextCompiler:
    """The given values go into the dual's text, or along with it if no text can hold them."""
    start = derivation(compiler, given, relax)
    derived, overrides = dual(start), start.values.overrides
    folder = os.path.dirname(start.written.source.name if start.written.source else "")
    declarations, carried = [], {}
    for part in derived.model.declarations:
        if part.name in overrides:
            embedded = _with_value(part, overrides[part.name], folder)
            if embedded is None:
                value = overrides[part.name]  # a large one is still its caller's to change
                carried[part.name] = value.copy() if hasattr(value, "copy") else value
            part = embedded or (
                replace(part, value=None) if isinstance(part, model.Parameter) else part
            )
        declarations.append(part)
    notes = [f"Give {', '.join(carried)} the values that the primal was given."] * bool(carried)
    changed = replace(derived.model, declarations=tuple(declarations))
    text = str(replace(derived, model=changed, notes=(*derived.notes, *notes)))
    if name is None:
        name = os.path.join(folder, f"<dual of {os.path.basename(compiler.name)}>")
    else:
        text = _LOADED.sub(lambda path: _seen_from(name, os.path.join(folder, path[0])), text)
    return TextCompiler(text, name, carried)


def _seen_from(name: str, path: str) -> str:
    here = os.path.realpath(os.path.dirname(name))
    there = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    is_far = os.path.commonpath([here, there]) == os.path.abspath(os.sep)
    return Path(there if is_far else os.path.relpath(there, here)).as_posix()


def _with_value(part: model.Declaration, value: Any, folder: str) -> model.Declaration | None:
    source = (
        model.Load(_seen_from(os.path.join(folder, "."), str(value)))
        if isinstance(value, Path)
        else None
    )
    match part:
        case model.Table() if source:
            return replace(part, source=replace(source, empty=part.source.empty))
        case model.Parameter() if source and _is_plain_array(value):
            return replace(part, value=source)
        case model.Parameter() if written := as_written(value):
            return replace(part, value=written)
        case model.SetDeclaration() if isinstance(value, model.Set):
            return replace(part, body=value)
        case model.SetDeclaration() if isinstance(value, model.Expr) and value.rank == 1:
            return replace(part, body=model.Distinct((value,)))
    return None


def _is_plain_array(path: Path) -> bool:
    """Or else it holds values by label, which `load` does not read."""
    try:
        data.read_array(path, None)
    except ModelError:
        return False
    return True


def conditions(
    primal: Model,
    compiler: Compiler,
    given: Given,
    solve: bool,
    slater: bool,
    keywords: Mapping[str, Any],
) -> Conditions:
    start = derivation(compiler, given, keywords["relax"])
    system = kkt(start)
    found = system.conditions

    def run(problem: model.Model, values: Mapping[str, Any]) -> tuple[str, Answer]:
        name = start.written.source.name if start.written.source else compiler.name
        result = parse(show(problem), name).solve({**start.values.overrides, **values}, relax=True)
        return result.status, result.answer

    if slater:
        found = replace(found, strong_duality=measuring.slater(start, system, run))
    if solve:
        result = primal.solve(given, **keywords)
        found = replace(found, status=result.status)
        is_priced = all(part.multiplier for part in result.answer.constraints.values())
        if (
            result.answer.variables
            and is_priced
            and result.status not in ("infeasible", "unbounded")
        ):
            found = replace(found, residuals=measuring.residuals(start, system, result.answer, run))
    return found
