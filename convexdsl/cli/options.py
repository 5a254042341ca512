"""Options that several commands share, and what they mean to the Python API."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from convexdsl import activity
from convexdsl.cli.printing import warn
from convexdsl.errors import ModelError
from convexdsl.settings import Settings

if TYPE_CHECKING:
    from convexdsl.api.model import Model


def add_model(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a .cvx model, or an MPS, QPS, LP, SDPA or CBF file")
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="give a parameter a constant expression, or @FILE; may be repeated",
    )
    add(
        "--data",
        action="append",
        default=[],
        metavar="FILE",
        help="a .npz, .mat or .json file whose parts name parameters",
    )
    add(
        "--drop",
        action="extend",
        type=_constraint_names,
        default=[],
        metavar="CONSTRAINT",
        help="leave out a constraint, a bound such as x.upper, or one entry such as need[iron]",
    )
    add("--relax", action="store_true", help="ignore integrality")
    add_json(parser)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print strict JSON")


def add_show(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument(
        "--show", action="extend", type=comma_separated, default=[], metavar="NAMES", help=meaning
    )


def add_backend(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--backend",
        default="auto",
        metavar="NAME",
        help="auto, ipm, risk[:METHOD], highs, cvxpy[:SOLVER]; `convexdsl backends` lists all",
    )


def add_repair(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--repair",
        action="extend",
        type=comma_separated,
        default=[],
        metavar="CONSTRAINTS",
        help="if it is infeasible, let the repair move only these",
    )


def add_sensitivity(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--sensitivity",
        action="store_true",
        help="add the optimal value's derivative in each parameter",
    )


def add_settings(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--tol", type=float, default=Settings.tol, help="relative tolerance (default: %(default)g)")
    add(
        "--mip-gap", type=float, metavar="GAP", help="an integer plan's relative gap (default: tol)"
    )
    add("--max-iter", type=int, metavar="N", help="stop after N iterations, or nodes of a search")
    add("--time-limit", type=float, metavar="SECONDS", help="stop after this long")
    add("--threads", type=int, metavar="N", help="use at most N threads")
    add("-v", "--verbose", action="store_true", help="log each iteration to standard error")


def add_cluster(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--workers", type=int, metavar="N", help="start a Dask cluster of N local processes")
    add("--scheduler", metavar="ADDRESS", help="join the Dask cluster at this address")


def comma_separated(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _constraint_names(text: str) -> list[str]:
    """Split at the commas outside square brackets."""
    return [name.strip() for name in re.split(r",(?![^\[]*\])", text) if name.strip()]


def solve_keywords(options: Namespace) -> dict[str, Any]:
    names = ("relax", "tol", "mip_gap", "max_iter", "time_limit", "threads", "verbose")
    cluster = ("workers", "scheduler") if "workers" in options else ()
    return {name: getattr(options, name) for name in (*names, *cluster)}


def model_and_values(options: Namespace) -> "tuple[Model, dict[str, Any]]":
    """The time that reading takes comes off the time limit in `options`."""
    from convexdsl.api.solving import Clock
    from convexdsl.interruption import within

    limit = getattr(options, "time_limit", None)
    if limit is None or not limit >= 0:
        return _read(options)
    clock = Clock(limit)
    with activity.doing("reading"):
        found = within(limit, lambda: _read(options))
    options.time_limit = clock.left
    return found


def _read(options: Namespace) -> "tuple[Model, dict[str, Any]]":
    """`--set` overrides `--data`, and a later one of either overrides an earlier one."""
    from convexdsl.api.model import load

    model = load(options.file)
    if options.drop:
        model = model.without(*options.drop)
    values: dict[str, Any] = {}
    for path in options.data:
        values |= _container_values(path, model.parameters)
    return model, values | dict(map(_assignment, options.set))


def _assignment(text: str) -> tuple[str, Any]:
    from convexdsl.api.written import Constant

    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value.lstrip("@"):
        raise ModelError(
            f"--set needs NAME=VALUE, not {text!r}", hint="--set lambda=0.5, or --set A=@A.csv"
        )
    if value.startswith("@"):
        return name, Path(value[1:]).expanduser()
    return name, Constant(value)


def _container_values(path: str, parameters: tuple[str, ...]) -> dict[str, Any]:
    from convexdsl.data import read_container

    container = read_container(path)
    values = {name: container[name] for name in container if name in parameters}
    unused = ", ".join(name for name in container if name not in values)
    if not values:
        hint = f"it has {unused or 'no parts'}; the model takes {', '.join(parameters) or 'none'}"
        raise ModelError(f"no part of {path} names a parameter of the model", hint=hint)
    if unused:
        warn(f"{path}: no parameter takes {unused}")
    return values
