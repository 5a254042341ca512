"""Write a convex problem as on paper; get an answer with a checked primal/dual gap."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from convexdsl.collector import collector_paused
from convexdsl.errors import ModelError
from convexdsl.importing import importing_sparingly

if TYPE_CHECKING:
    from convexdsl.api.analysis import Analysis
    from convexdsl.api.model import Model, load, parse
    from convexdsl.api.result import Result
    from convexdsl.api.sweep import Sweep
    from convexdsl.verification.verdict import Verification

__all__ = ["Analysis", "Model", "ModelError", "Result", "Sweep", "Verification", "load", "parse"]
__version__ = "0.3.0"

# Imported on first use: backends import this package, and need neither the parser nor the API.
_HOMES = {
    "Analysis": "api.analysis",
    "Model": "api.model",
    "Result": "api.result",
    "Verification": "verification.verdict",
    "Sweep": "api.sweep",
    "load": "api.model",
    "parse": "api.model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with collector_paused(), importing_sparingly():
        return getattr(import_module(f"convexdsl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
