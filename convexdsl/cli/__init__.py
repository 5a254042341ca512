"""The `convexdsl` command.

A command is a module with a docstring, `EXAMPLES`, `add_options(parser)` and `run(options)`, which
returns the exit code. It imports the compiler inside `run`, so that `--help` is instant.
"""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

from convexdsl import __version__
from convexdsl.cli import (
    backends,
    check,
    compare,
    convert,
    dual,
    kkt,
    lagrangian,
    process,
    progress,
    report,
    solve,
    sweep,
    verify,
)
from convexdsl.cli.exits import Exit
from convexdsl.cli.printing import print_json, warn
from convexdsl.errors import ModelError
from convexdsl.importing import importing_sparingly
from convexdsl.interruption import OutOfTime

COMMANDS = {
    "solve": solve,
    "check": check,
    "lagrangian": lagrangian,
    "dual": dual,
    "kkt": kkt,
    "compare": compare,
    "verify": verify,
    "sweep": sweep,
    "report": report,
    "convert": convert,
    "backends": backends,
}

_EPILOG = """\
examples:
  convexdsl solve diet.cvx
  convexdsl solve lasso.cvx --set lambda=0.5 --json
  convexdsl check portfolio.cvx
  convexdsl solve --help

exit codes:
  0 optimal   2 bad input   3 infeasible   4 unbounded   5 inaccurate, limit or unknown
"""


def main() -> int:
    """The entry point: `run`, as a whole process."""
    return process.supervise(lambda: run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    """Runs one command line and returns its exit code."""
    try:
        options = _parser().parse_args(arguments)
        with importing_sparingly(), progress.shown(not getattr(options, "verbose", False)):
            return options.run(options)
    except OutOfTime:
        return _out_of_time(options)
    except ModelError as error:
        print(error, file=sys.stderr)
    except MemoryError as error:
        detail = f": {error}" if str(error) else ""
        print(f"error: not enough memory{detail}", file=sys.stderr)
    return Exit.BAD_INPUT


def _out_of_time(options: argparse.Namespace) -> int:
    from convexdsl.api.result import Result, Seconds

    reason = "the time limit came while reading"
    result = Result.unsolved(reason, Seconds(options.time_limit, 0.0, 0.0, 0.0))
    if options.json:
        print_json(result.to_dict())
    else:
        print(result)
    warn(reason)
    return Exit.UNSETTLED


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ModelError(message, hint=f"`{self.prog} --help` has the options and examples")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="convexdsl",
        description="Solves convex problems, and checks each answer against a dual bound.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"convexdsl {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            epilog=f"examples:\n{module.EXAMPLES}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_options(command)
        command.set_defaults(run=module.run)
    return parser
